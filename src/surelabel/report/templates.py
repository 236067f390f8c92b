"""The pages' templates, in which users' text stays text."""

import jinja2


def template(name: str) -> jinja2.Template:
    loader = jinja2.PackageLoader("surelabel", "")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    return environment.get_template(f"report/assets/{name}")
