"""Rows of the user's table for the report, as many as its size allows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from markupsafe import escape

from surelabel.audit.result import Audit
from surelabel.report.run import Preview, Run
from surelabel.tables.display import fields_of, pictures_of

LEAST_SUSPECTS, MOST_SUSPECTS, MOST_WITH_PICTURES = 100, 2000, 400
LEAST_CHANCE = 0.02  # of being wrong, for an unflagged row beyond the first few
MOST_BYTES, MARKUP = 3_500_000, 400  # of all the suspects, and what each takes besides its text
MOST_FIELDS, LONGEST_TEXT, LONGEST_NAME = 30, 20_000, 200
EXAMPLES, THUMBNAIL = 8, 96


def _rows(run: Run, rows: np.ndarray, longest: int) -> Iterator[dict[str, Any]]:
    data, lines = run.data, run.sheet_lines
    for row, fields in zip(rows, fields_of(data, rows, most=MOST_FIELDS, longest=longest), strict=True):
        pictures, faults = pictures_of(data, row, THUMBNAIL)
        yield {
            "name": str(data.row_names[row])[:LONGEST_NAME],
            "line": None if lines is None else lines[row],
            "position": row,
            "fields": fields,
            "pictures": pictures,
            "faults": faults,
        }


def suspects(run: Run, audit: Audit) -> list[dict[str, Any]]:
    """Likeliest wrong first. A suggestion that is the row's own label is left out."""
    rows, shown, size = audit.suspects, [], 0
    rows = rows[audit.flagged[rows] | (audit.p_wrong[rows] >= LEAST_CHANCE) | (np.arange(len(rows)) < LEAST_SUSPECTS)]
    rows = rows[: MOST_WITH_PICTURES if run.data.pictures else MOST_SUSPECTS]
    for row, cells in zip(rows, _rows(run, rows, LONGEST_TEXT), strict=True):
        given, suggested = (str(names[row])[:LONGEST_NAME] for names in (run.data.labels, audit.suggested))
        cells |= {"given": given, "suggested": suggested * (suggested != given)}
        size += MARKUP + len(escape(str(cells)).encode(errors="replace"))
        if size > MOST_BYTES:
            break
        shown.append(cells | {"chance": audit.p_wrong[row], "flagged": audit.flagged[row]})
    return shown


def examples(run: Run, preview: Preview) -> list[dict[str, Any]]:
    """A few predictions, from small sets to the largest."""
    by_size = np.argsort(preview.sets.sizes, kind="stable")
    chosen = by_size[np.unique((np.linspace(0.1, 1, EXAMPLES) ** 0.5 * (len(by_size) - 1)).astype(int))]
    shown = _rows(run, preview.rows[chosen], LONGEST_TEXT // 10)
    return [row | {"label": preview.labels[at], "set": preview.sets[at]} for at, row in zip(chosen, shown, strict=True)]
