"""Rows of the user's table for the report, as many as its size allows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import escape

from surelabel.audit.result import Audit
from surelabel.audit.verdicts import KindAudit
from surelabel.report.health import TableHealth
from surelabel.report.run import Preview, Run
from surelabel.tables.display import fields_of, pictures_of

LEAST_SUSPECTS = 100
MOST_SUSPECTS = 2000
MOST_WITH_PICTURES = 400
LEAST_CHANCE = 0.02  # of being wrong, for an unflagged row beyond the first few
MOST_BYTES = 3_500_000  # of all the suspects together
MARKUP_BYTES = 400  # what each suspect takes besides its text
MOST_FIELDS = 30
LONGEST_TEXT = 20_000
SHORT_TEXT = 600
LONGEST_NAME = 200
EXAMPLES = 8
OF_A_SET = 3
THUMBNAIL_PIXELS = 96


def suspects(run: Run, audit: Audit | KindAudit) -> list[dict[str, Any]]:
    """Likeliest wrong first. A suggestion that is the row's own label is left out."""
    rows = audit.suspects
    among_the_first = np.arange(len(rows)) < LEAST_SUSPECTS
    rows = rows[audit.flagged[rows] | (audit.p_wrong[rows] >= LEAST_CHANCE) | among_the_first]
    most = MOST_WITH_PICTURES if run.data.pictures else MOST_SUSPECTS
    rows = rows[:most]
    suggestions = audit.suggested_texts if isinstance(audit, KindAudit) else audit.suggested
    shown = []
    size = 0
    for row, cells in zip(rows, _contents(run, rows, LONGEST_TEXT), strict=True):
        given = str(run.data.labels[row])[: LONGEST_NAME if run.data.has_classes else LONGEST_TEXT]
        suggested = "" if suggestions[row] is None else _cut(suggestions[row])
        cells["given"] = given
        cells["suggested"] = "" if suggested == given else suggested
        size += MARKUP_BYTES + len(escape(str(cells)).encode(errors="replace"))
        if size > MOST_BYTES:
            break
        shown.append(cells | {"chance": audit.p_wrong[row], "flagged": audit.flagged[row]})
    return shown


def of_health(run: Run, health: TableHealth) -> dict[str, Any]:
    """The first sets of copies, and the first outliers."""

    def labelled(rows: np.ndarray) -> list[dict[str, Any]]:
        labels = ("no label" if pd.isna(label) else _cut(label) for label in run.data.labels[rows])
        return [row | {"given": label} for row, label in zip(_contents(run, rows, SHORT_TEXT), labels, strict=True)]

    sets = [{"rows": labelled(rows[:OF_A_SET]), "more": len(rows[OF_A_SET:])} for rows in health.shown_sets()]
    flagged = [] if health.outliers is None else health.outliers.query("flagged")["row"][:EXAMPLES]
    return {"sets": sets, "outliers": labelled(np.array(flagged, np.intp))}


def examples(run: Run, preview: Preview) -> list[dict[str, Any]]:
    """A few predictions, from small sets to the largest."""
    by_size = np.argsort(preview.sets.sizes, kind="stable")
    quantiles = np.linspace(0.1, 1, EXAMPLES) ** 0.5
    places = (quantiles * (len(by_size) - 1)).astype(int)
    chosen = by_size[np.unique(places)]
    shown = _contents(run, preview.rows[chosen], LONGEST_TEXT // 10)
    return [row | {"label": preview.labels[at], "set": preview.sets[at]} for at, row in zip(chosen, shown, strict=True)]


def _contents(run: Run, rows: np.ndarray, longest: int) -> Iterator[dict[str, Any]]:
    """What the report shows of each row, whatever its label."""
    data = run.data
    for row, fields in zip(rows, fields_of(data, rows, most=MOST_FIELDS, longest=longest), strict=True):
        pictures, faults = pictures_of(data, row, THUMBNAIL_PIXELS)
        yield {
            "name": _cut(data.row_names[row]),
            "line": None if run.sheet_lines is None else run.sheet_lines[row],
            "position": row,
            "fields": fields,
            "pictures": pictures,
            "faults": faults,
        }


def _cut(name: object) -> str:
    return str(name)[:LONGEST_NAME]
