"""The checking page, from its address in the terminal until Ctrl-C."""

import _thread
import contextlib
import logging
import secrets
import signal
import socket
import threading
import webbrowser

from surelabel.cli.options import PageFlags
from surelabel.cli.terminal import noting, say
from surelabel.review.desk import Desk
from surelabel.review.queue import Queue
from surelabel.review.server import LOOPBACK, create_app, create_server
from surelabel.tables.guidance import read_guidance

LAST_WORD = 2.5  # seconds in which every open page hears that the job is done


def serve(queue: Queue, page: PageFlags, *, encoding: str | None, show_label: bool = False) -> None:
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    with noting():
        guidance = read_guidance(page.guide, queue.classes, encoding) if page.guide else {}
    secret, stop = secrets.token_urlsafe(16) * page.share, threading.Timer(LAST_WORD, _thread.interrupt_main)

    def on_done() -> None:
        if queue.ends and not stop.ident:
            stop.start()

    app = create_app(Desk(queue), show_label=show_label, guidance=guidance, secret=secret, on_done=on_done)
    server = create_server(app, page.port, shared=page.share)
    rest = f":{server.effective_port}/" + f"#{secret}" * page.share
    queue.announce(f"http://{LOOPBACK}:{server.effective_port}/")
    say(f"Reviewing at http://{LOOPBACK}{rest}", wrap=False)
    if page.share:
        say(f"For teammates: http://{socket.gethostname()}{rest}", wrap=False)
        say(
            "Whoever has that link can read the rows and change answers. The traffic is unencrypted, so share it only "
            "on a network that you trust. If the link doesn't open, try this machine's IP address for its name.",
            style="yellow",
        )
    say(f"Each answer is saved to {queue.path} at once. Press Ctrl-C to stop.")
    if page.browser:
        threading.Thread(target=webbrowser.open, args=[f"http://{LOOPBACK}{rest}"], daemon=True).start()
    if queue.ends and signal.getsignal(signal.SIGINT) is signal.SIG_IGN:  # a background job: ``stop`` would do nothing
        signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with contextlib.suppress(KeyboardInterrupt):
            server.run()
    finally:
        stop.cancel()
        server.close()
