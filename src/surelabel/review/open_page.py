"""A checking page that is being served, in a thread of its own."""

import logging
import secrets
import socket
import threading
import webbrowser
from collections.abc import Callable
from typing import Any, Self

from waitress import wasyncore

from surelabel.review.desk import Desk
from surelabel.review.queue import Queue
from surelabel.review.results import Writer
from surelabel.review.server import LOOPBACK, create_app, create_server

LAST_WORD = 2.5  # seconds in which every open page hears that the job is done
HEARTBEAT = 0.2  # seconds: on Windows, Ctrl-C doesn't interrupt a wait


class OpenPage:
    """It closes by itself once its job is done.

    Attributes:
        address: where to open it on this machine.
        shared_address: the link for teammates, if it is shared.
    """

    def __init__(
        self,
        queue: Queue,
        *,
        port: int,
        share: bool,
        guidance: dict[str, str],
        show_label: bool = False,
        after: Callable[[], None] | None = None,
        write_results: Writer | None = None,
    ) -> None:
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._queue = queue
        self._after = after
        self._error: Exception | None = None
        self._closed = threading.Event()
        self._last_word = threading.Timer(LAST_WORD, self._stop)
        self._channels: dict[int, Any] = {}
        self._stopping = threading.Lock()
        self._waking = threading.Lock()
        secret = secrets.token_urlsafe(16) if share else ""
        app = create_app(
            Desk(queue),
            show_label=show_label,
            guidance=guidance,
            secret=secret,
            on_done=self._on_done,
            write_results=write_results,
        )
        self._server = create_server(app, port, shared=share, channels=self._channels)
        port = self._server.effective_port
        queue.announce(f"http://{LOOPBACK}:{port}/")
        fragment = f"#{secret}" if share else ""
        self.address = f"http://{LOOPBACK}:{port}/{fragment}"
        self.shared_address = f"http://{socket.gethostname()}:{port}/{fragment}" if share else None
        threading.Thread(target=self._serve, daemon=True).start()

    def show(self) -> None:
        """Open it in a browser."""
        threading.Thread(target=webbrowser.open, args=[self.address], daemon=True).start()

    def wait(self) -> None:
        """Until it closes by itself, or Ctrl-C closes it."""
        try:
            while not self._closed.wait(HEARTBEAT):
                pass
        except KeyboardInterrupt:
            pass
        self.close()

    def close(self) -> None:
        """Every answer that the page has acknowledged is kept."""
        self._stop()
        self._closed.wait()
        error, self._error = self._error, None
        if error:
            raise error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<The checking page{', closed' if self._closed.is_set() else f' at {self.address}'}>"

    def _on_done(self) -> None:
        if self._queue.ends and not self._last_word.ident:
            self._last_word.start()

    def _stop(self) -> None:
        """The server's own thread closes its sockets, which ends its loop."""
        if self._stopping.acquire(blocking=False):
            self._last_word.cancel()
            with self._waking:
                self._server.trigger.pull_trigger(self._close_sockets)

    def _close_sockets(self) -> None:
        """A request may wake the loop before ``_stop`` has written to the trigger, which must stay open till then."""
        with self._waking:
            wasyncore.close_all(self._channels)

    def _serve(self) -> None:
        try:
            try:
                self._server.run()
                self._server.task_dispatcher.shutdown()
            finally:
                if self._after:
                    self._after()
        except Exception as error:
            self._error = error
        finally:
            self._closed.set()
