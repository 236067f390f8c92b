"""Figures as they stand in a sentence, and a job's remarks as the terminal, the report and the page give them."""

import numpy as np
import pandas as pd

from surelabel.cleaning.by_class import without_python
from surelabel.cleaning.promises import PRECISION, RECALL
from surelabel.cleaning.result import Cleaned
from surelabel.core.errors import counted, quoted
from surelabel.kinds.labels import CLASS

MOST_CLASSES = 3


def remarks_of(result: Cleaned) -> list[str]:
    """Its warnings, for someone who works with commands."""
    return [without_python(warning) for warning in result.warnings]


def class_guesses(result: Cleaned) -> pd.DataFrame:
    """``by_class``, with the classes first that seem worst off for their size. A kept promise settles what a model
    can only guess, so there the figure is NaN."""
    table = result.by_class()
    promises = result.promises
    for kind, column, mirror in ((PRECISION, "wrong", "missing"), (RECALL, "missing", "wrong")):
        is_promised = table.index.isin(promises["label"][promises["kept"] & (promises["kind"] == kind)])
        table.loc[is_promised, column] = np.nan
        if len(table) == 2:  # one class's wrong labels are the other's missing members
            table.loc[is_promised[::-1], mirror] = np.nan
    harm = table[["wrong", "missing"]].sum(axis=1) / table["rows"].clip(lower=1)
    return table.iloc[np.argsort(-harm.to_numpy(), kind="stable")].reset_index()


def class_lines(result: Cleaned) -> list[str]:
    """A heading, and a line for each of the worst classes. It is empty if no class seems to lack anything."""
    if result.kind.name != CLASS:
        return []
    lines = []
    for guess in class_guesses(result).to_dict("records"):
        parts = []
        if guess["wrong"] > 0.5:
            parts.append(f"about {guess['wrong']:,.0f} wrongly labelled")
        if guess["missing"] > 0.5:
            parts.append(f"about {guess['missing']:,.0f} more hidden under other labels")
        if parts:
            lines.append(f"{quoted([guess['label']])} has {counted(guess['rows'], 'row')}, with {' and '.join(parts)}.")
    if not lines:
        return []
    which = "In each class" if len(lines) <= MOST_CLASSES else "In the classes that are worst off"
    return [f"{which}, by a model's guess that can be far too low:", *lines[:MOST_CLASSES]]
