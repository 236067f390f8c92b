"""The checking page's server. It answers only its own page, and only on loopback unless it has a secret."""

import mimetypes
import os
import secrets
import socket
import threading
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

import flask
import waitress

from surelabel.cleaning.looks import MOST_LOOKS
from surelabel.core.errors import InputError
from surelabel.core.labels import spelling_key, with_lookalikes
from surelabel.features.written import NO_VALUE
from surelabel.kinds.answers import no_label_meant
from surelabel.kinds.contract import Kind, Unreadable
from surelabel.review.desk import NOT_ASKED, Desk, Seat
from surelabel.review.queue import Queue, Refused
from surelabel.review.results import Results, Writer
from surelabel.review.views import Views, fault_in_words
from surelabel.tables.spellings import cell_text

LOOPBACK = "127.0.0.1"
EVERYWHERE = "0.0.0.0"
LONGEST_NAME = 80
IN_MEMORY = 2**26  # bytes of a response. The rest would go by the disk, which may be full
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html"}  # Windows' registry may differ


def create_app(
    desk: Desk,
    *,
    show_label: bool = False,
    guidance: dict[str, str] | None = None,
    secret: str = "",
    on_done: Callable[[], None] = lambda: None,
    write_results: Writer | None = None,
) -> flask.Flask:
    """With a ``secret`` it answers under any host name, and gives data only to requests that hold the secret."""
    for ending, kind in MEDIA_TYPES.items():
        mimetypes.add_type(kind, ending)
    app = flask.Flask(__name__, static_folder="assets", static_url_path="/assets")
    app.config.update(TRUSTED_HOSTS=None if secret else [LOOPBACK, "localhost"], MAX_CONTENT_LENGTH=2**20)
    lock = threading.Lock()
    views = Views(desk, show_label=show_label, guidance=guidance or {})
    results = Results(write_results)
    request = flask.request
    user = "" if secret else os.environ.get("USER") or os.environ.get("USERNAME", "")

    @app.before_request
    def refuse_strangers() -> None:
        if not request.path.startswith("/api/"):
            return
        if not _is_from_own_page(request):
            flask.abort(403)
        if secret and not secrets.compare_digest(request.headers.get("X-Secret", "").encode(), secret.encode()):
            flask.abort(403)

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        response.headers.update(HEADERS)
        return response

    @app.get("/")
    def page() -> flask.Response:
        return app.send_static_file("review.html")

    @app.get("/assets/base.css")
    def shared_style() -> flask.Response:
        return flask.send_file("../base.css")

    def seat() -> Seat:
        name = " ".join(request.args.get("name", "").split())
        return desk.seat(request.args.get("tab", ""), name[:LONGEST_NAME], chooses="chooses" in request.args)

    def state(problem: str = "", *, again: bool = False) -> dict[str, Any]:
        """``problem`` is why the request's act wasn't done, and ``again`` whether trying again may help."""
        with lock:
            found = views.state(seat())
            if found["finished"]:
                results.write_once()
                found["results"] = results.for_page(is_owner=_is_from_this_machine(request))
                on_done()
        return found | {"problem": problem or found["stalled"], "again": again, "shared": bool(secret), "user": user}

    @app.get("/api/state")
    def current_state() -> tuple[dict[str, Any], int]:
        found = state()
        return found, 507 if found["stalled"] else 200

    @app.get("/api/answers")
    def answers() -> dict[str, Any]:
        with lock:
            return views.answers(request.args.get("search", ""), max(0, request.args.get("start", 0, type=int)))

    @app.get("/api/rows/<int:row>")
    def answered_row(row: int) -> dict[str, Any]:
        with lock:
            if row not in desk.queue.answered_rows():
                flask.abort(404)
            return views.row(row)

    @app.get("/api/results/<name>")
    def result(name: str) -> flask.Response:
        paths = [path for path in results.files if path.name == name and _is_from_this_machine(request)]
        if not paths:
            flask.abort(404)
        return flask.send_file(paths[0].absolute(), "application/octet-stream", as_attachment=True)

    @app.post("/api/leave")
    def leave() -> dict[str, Any]:
        request.get_json()
        with lock:
            desk.leave(seat())
        return {}

    actions: dict[str, Callable[[Any], None]] = {
        "answer": lambda body: _answer(desk, seat(), views, body),
        "undo": lambda body: _undo(desk, seat(), views, body if isinstance(body, dict) else {}),
        "goal": lambda body: desk.choose(seat(), _goal(body["goal"]), _goal(body["was"])),
        "revisit": lambda _: desk.revisit(seat()),
        "take_over": lambda _: desk.take_over(),
    }

    @app.post("/api/<any(answer, undo, goal, revisit, take_over):action>")
    def act(action: str) -> tuple[dict[str, Any], int]:
        body = request.get_json()  # JSON only, which a form on another site can't send
        try:
            with lock:
                actions[action](body)
        except (KeyError, TypeError):
            flask.abort(400)
        except InputError as error:
            return state(str(error), again=not isinstance(error, Refused)), 409
        except OSError as error:
            return state(fault_in_words(error, desk.queue), again=True), 507
        return state(), 200

    return app


def _is_from_own_page(request: flask.Request) -> bool:
    """Behind a proxy the page's address isn't the server's, so the browser's own word counts where it gives one."""
    site = request.headers.get("Sec-Fetch-Site", "none")
    if site != "none":
        return site == "same-origin"
    return urlsplit(request.headers.get("Origin", request.host_url)).netloc == request.host


def _is_from_this_machine(request: flask.Request) -> bool:
    page = urlsplit(request.referrer or request.host_url)
    return request.remote_addr == LOOPBACK and page.hostname in (LOOPBACK, "localhost")


def _answer(desk: Desk, seat: Seat, views: Views, body: dict[str, Any]) -> None:
    queue = desk.queue
    row = body["position"]
    seconds = body.get("seconds")
    if not isinstance(row, int) or (seconds is not None and not seconds >= 0):
        raise TypeError
    turn = _turn_meant(desk, seat, views, body)
    if turn is None:
        raise Refused(NOT_ASKED)
    answer = _meant(body["label"], queue) if queue.data.has_classes else _meant_of_kind(body, queue.kind)
    added_before = set(queue.added)
    desk.answer(seat, row, turn, answer, was=body.get("was"), seconds=seconds)
    if answer in set(queue.added) - added_before:
        queue.tell(f"Saved as a new class: {with_lookalikes([answer], queue.classes)}. If it is a slip, undo it.")


def _turn_meant(desk: Desk, seat: Seat, views: Views, body: dict[str, Any]) -> int | None:
    """With the row's key, any row may be answered. Without, only the current one."""
    row = body["position"]
    if "key" not in body:
        return desk.queue.turn(row) if desk.deal(seat)[:1] == [row] else None
    if not desk.queue.takes(row):
        return None
    return next((turn for turn in range(MOST_LOOKS) if body["key"] == views.key(row, turn)), None)


def _undo(desk: Desk, seat: Seat, views: Views, body: dict[str, Any]) -> None:
    """A request that names its step undoes no other when it is sent twice."""
    if not seat.steps:
        return
    step = seat.steps[-1]
    if body.get("position") in (None, step.row) and body.get("key") in (None, views.key(step.row, step.turn)):
        desk.undo(seat)


def _goal(sent: dict[str, Any]) -> tuple[float, bool]:
    if not isinstance(sent["target"], float) or not isinstance(sent["relabel"], bool):
        raise TypeError
    return sent["target"], sent["relabel"]


def _meant(text: str | None, queue: Queue) -> Any:
    """The answer of this name. In the sample, a name that no row was given stands for itself."""
    if text is None:
        return None
    for name in [*queue.classes, *queue.added]:
        if spelling_key(name) == spelling_key(text):
            return name
    no_label = no_label_meant(text)
    if no_label:
        return no_label
    if not queue.takes_new_classes or spelling_key(text) in NO_VALUE:
        raise Refused(f"{text!r} isn't one of the classes.")
    return cell_text(str(text))


def _meant_of_kind(body: dict[str, Any], kind: Kind) -> Any:
    """What was ``edited`` is a label, even if it is a word such as right."""
    text = body["label"]
    if text is None:
        return None
    if not isinstance(text, str) or not text.strip():
        raise TypeError
    try:
        return kind.edited(text) if body.get("edited") else kind.answer(text)
    except Unreadable as fault:
        raise Refused(f"{fault} The answer wasn't saved.") from None


def create_server(app: flask.Flask, port: int, *, shared: bool = False, channels: dict[int, Any] | None = None) -> Any:
    """A server that is already listening; ``run()`` serves until interrupted. Port 0 takes any free one."""
    try:  # waitress's own socket would take a busy port on Windows
        listening = socket.create_server((EVERYWHERE if shared else LOOPBACK, port))
    except OSError as error:
        raise InputError(
            f"Can't listen on port {port} ({os.strerror(error.errno or 0)}). Choose another with --port."
        ) from None
    return waitress.create_server(app, sockets=[listening], map=channels, outbuf_overflow=IN_MEMORY)
