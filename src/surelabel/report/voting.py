"""The annotators in a run's report and files."""

from typing import Any

import pandas as pd

from surelabel.audit.result import Audit
from surelabel.tables.dataset import Dataset
from surelabel.tables.spreadsheet import with_context

MOST_ITEMS = 5000
WORTH_A_VOTE = 0.005  # the least gain in the chance of a right consensus
BEST, WORST = 10, 20  # annotators in the report, if there are more


def annotators_frame(audit: Audit) -> pd.DataFrame:
    """Best first, and the unranked last."""
    assert audit.annotators is not None
    table = audit.annotators.sort_values(["rank", "votes"], ascending=[True, False], kind="stable").reset_index()
    words = ["; ".join(f"{true} as {given} ({count:,})" for true, given, count in top) for top in table["confusions"]]
    return table.assign(confusions=words, rank=table["rank"].astype(object).where(table["rank"].notna(), None)).round(4)


def more_votes_frame(audit: Audit, data: Dataset) -> pd.DataFrame:
    """It shows no label, as it is for the next annotator."""
    items = audit.more_votes(MOST_ITEMS).query(f"gain >= {WORTH_A_VOTE}")
    items = items.assign(row=data.row_names[items.index], gain=items["gain"].astype(float).round(3))
    return with_context(items, data.context)


def section(audit: Audit, data: Dataset) -> dict[str, Any]:
    table, items = annotators_frame(audit), more_votes_frame(audit, data)
    ranked, shown = table[table["rank"].notna()], table
    if len(table) > BEST + WORST:
        shown = pd.concat([ranked[:BEST], ranked[BEST:][-WORST:]]) if len(ranked) else table[:BEST]
    return {
        "annotators": shown.to_dict("records"),
        "count": len(table),
        "unranked": len(table) - len(ranked),
        "measured": int((table["rests_on"] == "checks").sum()),
        "items": len(items),
        "gain": items["gain"].sum(),
    }
