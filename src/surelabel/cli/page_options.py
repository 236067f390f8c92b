"""The options of the checking page, for ``review`` and ``clean``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from surelabel.cli.options import PAGE, bundle

Guide = Annotated[
    Path | None,
    Option(metavar="FILE", help="A table with the columns class and guidance, to show.", rich_help_panel=PAGE),
]
Share = Annotated[
    bool,
    Option("--share", help="Let teammates on your network in, by a secret link. Unencrypted.", rich_help_panel=PAGE),
]
Port = Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes any free port.", rich_help_panel=PAGE)]
Browser = Annotated[bool, Option(help="Open the page in a browser.", rich_help_panel=PAGE)]


@dataclass(frozen=True)
class PageFlags:
    guide: Guide = None
    share: Share = False
    port: Port = 8765
    browser: Browser = True


page = bundle("page", PageFlags, **PageFlags.__annotations__)
