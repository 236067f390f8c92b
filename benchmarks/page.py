"""The checking page and the report on a long table: the time until the next row is drawn, and the report's size."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import fake_probabilities, parser, show
from playwright.sync_api import sync_playwright

import surelabel as sl

TABLE = "t.csv --label y"
PAGES = {
    "sample": f"review {TABLE} --verified v.csv",
    "suspects": f"review {TABLE} --run run --corrections c.csv",
    "clean": f"clean {TABLE} --probs p.npy --out job",
}
ANSWER = """(key) => new Promise((done) => {
  const name = document.getElementById("name"), before = name.textContent, start = performance.now();
  document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  const look = () => (name.textContent !== before ? done(performance.now() - start) : requestAnimationFrame(look));
  requestAnimationFrame(look);
})"""


def started(command, folder):
    line = [sys.executable, "-m", "surelabel", *command.split()]
    return subprocess.Popen(line, cwd=folder, stdout=subprocess.PIPE, text=True)


def waits(page, address, true, answers):
    """Milliseconds from the key to the next row, for someone who answers twice a second."""
    page.goto(address)
    for _ in range(answers):
        page.wait_for_selector("#work:not(.waiting) #name", timeout=300_000)
        page.wait_for_timeout(500)
        yield page.evaluate(ANSWER, str(true[int(page.inner_text("#name").split()[1])] + 1))


def main():
    arguments = parser(__doc__, data=False, seeds=False)
    arguments.add_argument("--rows", type=int, default=1_000_000)
    arguments.add_argument("--answers", type=int, default=120)
    options, lines = arguments.parse_args(), {}
    probs, true = fake_probabilities(options.rows, 8, 0)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        texts = [f"Message {row} is about one of eight things, and is of the usual length." for row in range(len(true))]
        given = sl.noise.corrupt(true, sl.noise.symmetric(8, 0.1))
        pd.DataFrame({"text": texts, "y": np.array([*"abcdefgh"])[given]}).to_csv(Path(folder, "t.csv"), index=False)
        np.save(Path(folder, "p.npy"), probs)
        for command in (f"sample {TABLE} --out v.csv", f"audit {TABLE} --probs p.npy --out run"):
            started(command, folder).communicate()
        print(f"The report takes {Path(folder, 'run', 'report.html').stat().st_size / 1e6:.1f} MB.")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, command in PAGES.items():
            with started(f"{command} --port 0 --no-browser", folder) as server, browser.new_page() as page:
                try:
                    times = [*waits(page, re.search(r"http\S+", server.stdout.readline())[0], true, options.answers)]
                finally:
                    server.kill()
            lines[name] = dict(zip(("median ms", "95%", "longest"), np.percentile(times, [50, 95, 100]), strict=True))
    show(pd.DataFrame(lines).T.rename_axis("page"), digits=0)


if __name__ == "__main__":
    main()
