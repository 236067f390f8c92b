"""The pages' templates, in which users' text stays text."""

import base64
import hashlib
from importlib import resources

import jinja2

from surelabel.core.guarantee import percent


def template(name: str) -> jinja2.Template:
    loader = jinja2.PackageLoader("surelabel", "")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"count": "{:,.0f}".format, "share": "{:.0%}".format, "percent": percent}
    return environment.get_template(f"report/assets/{name}")


def script(name: str) -> dict[str, str]:
    """A script's text, and its hash, by which the page's security policy allows this script and no other."""
    text = (resources.files("surelabel.report") / "assets" / name).read_text(encoding="utf-8")
    digest = hashlib.sha256(text.encode()).digest()
    return {"text": text, "hash": base64.b64encode(digest).decode()}
