"""The review page's server. It listens on loopback only, and answers only its own page."""

import threading
from typing import Any

import flask
import waitress

from surelabel.core.errors import InputError
from surelabel.core.labels import spelling_key
from surelabel.files.cells import NO_VALUE
from surelabel.files.display import data_uri, fields_of, pictures_of
from surelabel.files.spellings import cell_text
from surelabel.review.cleaning_queue import CleaningQueue
from surelabel.review.queue import Queue, as_text

LOOPBACK = "127.0.0.1"
PICTURE_SIDE = 900
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def create_app(queue: Queue | CleaningQueue, *, show_label: bool = False) -> flask.Flask:
    """The sample's given labels are hidden unless ``show_label``: people tend to agree with what they are shown."""
    app = flask.Flask(__name__, static_folder="assets", static_url_path="/assets")
    app.config.update(TRUSTED_HOSTS=[LOOPBACK, "localhost"], MAX_CONTENT_LENGTH=2**20)
    lock = threading.Lock()

    @app.before_request
    def refuse_other_sites() -> None:
        request = flask.request
        own = request.headers.get("Origin", request.host_url).rstrip("/") == request.host_url.rstrip("/")
        if not own or request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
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

    @app.get("/api/state")
    def state(problem: str = "") -> dict[str, Any]:
        with lock:
            return _state(queue, show_label) | {"problem": problem}

    @app.post("/api/<any(answer, undo, revisit):action>")
    def act(action: str) -> tuple[dict[str, Any], int]:
        body = flask.request.get_json()  # JSON only, which a form on another site can't send
        try:
            with lock:
                if action == "answer":
                    queue.answer(body["position"], _label(body["label"], queue.classes, new=queue.takes_new_classes))
                else:
                    getattr(queue, action)()
        except (KeyError, TypeError):
            flask.abort(400)
        except InputError as error:
            return state(str(error)), 409
        except OSError as error:
            return state(f"Not saved: {error.strerror} ({queue.path}). Is the file open in a spreadsheet?"), 507
        return state(), 200

    return app


def _label(text: str | None, classes: list[Any], *, new: bool) -> Any:
    """The class of this name. In the sample, a name that no row was given stands for itself."""
    if text is None:
        return None
    known = next((name for name in classes if spelling_key(name) == spelling_key(text)), None)
    if known is None and (not new or spelling_key(text) in NO_VALUE):
        raise InputError(f"{text!r} isn't one of the classes.")
    return cell_text(str(text)) if known is None else known


def _state(queue: Queue | CleaningQueue, show_label: bool) -> dict[str, Any]:
    data, row = queue.data, queue.current
    state = {"sample": queue.takes_new_classes, "file": queue.path.name, "notice": "", "row": None} | queue.status()
    if row is not None:
        opinion = queue.opinion(row)
        state["row"] = opinion | {
            "position": row,
            "name": None if data.id_column in data.pictures and not opinion else str(data.row_names[row]),
            "fields": fields_of(data, row, most=200, longest=20_000),
            "pictures": [data_uri(picture, "jpeg") for picture in pictures_of(data, row, PICTURE_SIDE)],
            "given": as_text(data.labels[row]) if show_label or opinion else None,
        }
    return state


def create_server(app: flask.Flask, port: int) -> Any:
    """A server that is already listening; ``run()`` serves until interrupted. Port 0 takes any free one."""
    try:
        return waitress.create_server(app, host=LOOPBACK, port=port)
    except OSError as error:
        raise InputError(f"Can't listen on port {port} ({error.strerror}). Choose another with --port.") from None
