"""Start the checking page, and work it as a person does."""

import contextlib
import re
import subprocess
import sys
import threading
from pathlib import Path

import pandas as pd
from playwright.sync_api import expect

from surelabel.review.desk import Desk
from surelabel.review.file_queues import open_queue
from surelabel.review.server import create_app, create_server
from surelabel.tables.source import Source

HOSTILE = "<img src=x onerror=alert(1)>{{ 7 * 7 }}</script>"
KEYS = {"money": "1", "space": "2", "sport": "3"}
expect.set_options(timeout=30_000)


@contextlib.contextmanager
def command(arguments, port=0):
    """The real command in its own process, which is killed at the end. Gives its address, and its further output.

    It starts deaf to Ctrl-C, as a script's background job does.
    """
    line = ["sh", "-c", 'trap "" INT; exec "$@"', "sh"]
    line += [sys.executable, "-m", "surelabel", *arguments.split(), "--port", str(port), "--no-browser"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\S+", server.stdout.readline())[0], server.stdout
        finally:
            server.kill()


def sample_app(data="train.csv", label="topic", **options):
    return create_app(Desk(open_queue(Source(Path(data), label), Path("v.csv"), None, None)), **options)


def served(app):
    """The address of a server in a thread, which ends with the tests."""
    server = create_server(app, 0)
    threading.Thread(target=server.run, daemon=True).start()
    return f"http://127.0.0.1:{server.effective_port}/"


def press(page, key, counts):
    page.keyboard.press("Shift")  # the same key twice in a blink would count once
    page.keyboard.press(key)
    expect(page.locator("#counts")).to_contain_text(counts)


def shown_row(page):
    expect(page.locator("#work:not(.waiting) #name")).to_be_visible()
    return int(page.inner_text("#name").split()[1])


def saved(name="v.csv", column="verified_label"):
    return pd.read_csv(name).dropna(subset="verified_label").set_index("row")[column].to_dict()
