"""The instructions beside a batch, for a checker who has nothing else; and the guide that a job remembers for them."""

import textwrap
from pathlib import Path

import numpy as np

from surelabel.core.errors import warn
from surelabel.jobs.batch_sheet import Sheet
from surelabel.jobs.check_file import ANSWER, ANSWERED_BY, TO_JUDGE
from surelabel.jobs.importer import BATCH
from surelabel.jobs.settings import found_by, ways_to
from surelabel.jobs.store import Store
from surelabel.kinds.contract import Kind
from surelabel.kinds.labels import CLASS
from surelabel.tables.formats import BATCH_IMAGES
from surelabel.tables.rewritten import Rewrites

INSTRUCTIONS = "to_check_instructions.txt"
WORKBOOK = "to_check.xlsx"
WIDTH = 100  # characters


def instructions(sheet: Sheet, classes: np.ndarray, guidance: dict[str, str], *, second_look: bool) -> str:
    """They are the same for every batch of a job, but for the number of rows and a deliberate second look."""
    steps = [f"Open {BATCH} in a spreadsheet. Each of its {len(sheet.rows):,} lines is one item to judge."]
    if sheet.copies:
        steps.append(
            f"Look at each line's image. The column {' and '.join(sheet.copies)} names its file in the folder "
            f"{BATCH_IMAGES}, where the files are in the order of the lines."
        )
    steps += [
        *_answering(sheet.kind),
        *filter(None, [Rewrites(classes.tolist()).advice(ANSWER)]),
        f"Write your name in the column {ANSWERED_BY}. Once is enough if you fill in the file alone. If you share it, "
        "each of you writes their name on every line that they answer.",
        "Don't change or delete the other columns: they tie each answer to its item. You may sort whole lines, and "
        "add a column for notes.",
        f"Save the file as {BATCH}, or as an Excel workbook named {WORKBOOK}, and send it back.",
    ]
    manner = "Judge each item by itself, without looking at other files or at anyone's answers."
    if second_look:
        manner += " These items have been checked before. Answer as if nobody had seen them."
    numbered = [_wrapped(step, f"{number}. ") for number, step in enumerate(steps, 1)]
    parts = [f"How to fill in {BATCH}", "\n".join(numbered), _wrapped(manner, "")]
    heading, names = ("The classes", classes.tolist()) if sheet.kind.name == CLASS else ("The tags", sheet.kind.choices)
    if names:
        parts += [heading, "\n".join(_class_lines(str(name), guidance) for name in names)]
    return "\n\n".join(parts) + "\n"


def _answering(kind: Kind) -> list[str]:
    blank = "Don't guess. A line that you leave blank is asked about again."
    if kind.name == CLASS:
        return [
            f"In the column {ANSWER}, write the one class that fits the item, from the list below.",
            'If you can\'t tell which class is right, write "unclear". If none of them fits, write "no class". '
            f"{blank}",
        ]
    judging = f"Judge the label in the column {TO_JUDGE} by the rest of its line. " if kind.shows_label else ""
    return [f"{judging}Answer in the column {ANSWER}. {kind.how_to_answer}", blank]


def _class_lines(name: str, guidance: dict[str, str]) -> str:
    if name not in guidance:
        return f"  {name}"
    return f"  {name}\n{_wrapped(guidance[name], ' ' * 6)}"


def _wrapped(text: str, lead: str) -> str:
    return textwrap.fill(
        text,
        WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )


def remember_guide(store: Store, guide: Path) -> None:
    """By its place, so that later edits to it count."""
    store.add(guide=ways_to(guide, store.path.parent))


def remembered_guide(store: Store) -> Path | None:
    ways = store.kept("guide")
    if ways is None:
        return None
    guide = found_by(store.path.parent, ways)
    if guide.is_file():
        return guide
    warn(f"The job's guide, {guide}, isn't there, so checkers won't see it. Put it back, or name another with --guide.")
    return None
