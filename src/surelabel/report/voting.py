"""The annotators in a run's report and files."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from surelabel.audit.result import Audit
from surelabel.tables.dataset import Dataset
from surelabel.tables.spreadsheet import with_context

MOST_ITEMS = 5000
LEAST_GAIN = 0.005  # in the chance of a right consensus, for an item to be worth another vote
BEST_SHOWN = 10  # of many annotators, the report shows only the best and the worst
WORST_SHOWN = 20


@dataclass(frozen=True)
class Voting:
    """The two tables of a run on votes.

    Attributes:
        annotators: the rows of annotators.csv. The best come first, and the unranked last.
        more_votes: the rows of more_votes.csv. They show no label, because the next annotator will see them.
        gain: how many more labels those votes should put right. A checked item's is right already.
    """

    annotators: pd.DataFrame
    more_votes: pd.DataFrame
    gain: float

    @classmethod
    def of(cls, audit: Audit, data: Dataset) -> "Voting":
        items = audit.more_votes(MOST_ITEMS).query(f"gain >= {LEAST_GAIN}")
        gain = float(items["gain"][~audit.checked[items.index]].sum())
        return cls(_annotators_frame(audit), _more_votes_frame(items, data), gain)

    def section(self) -> dict[str, Any]:
        """What the report's section on votes shows."""
        everyone = self.annotators
        ranked = everyone[everyone["rank"].notna()]
        if len(everyone) <= BEST_SHOWN + WORST_SHOWN:
            shown = everyone
        elif len(ranked):
            shown = pd.concat([ranked[:BEST_SHOWN], ranked[BEST_SHOWN:][-WORST_SHOWN:]])
        else:
            shown = everyone[:BEST_SHOWN]
        return {
            "annotators": shown.to_dict("records"),
            "count": len(everyone),
            "unranked": len(everyone) - len(ranked),
            "measured": int((everyone["rests_on"] == "checks").sum()),
            "items": len(self.more_votes),
            "gain": self.gain,
        }


def _annotators_frame(audit: Audit) -> pd.DataFrame:
    table = audit.annotators
    assert table is not None
    table = table.sort_values(["rank", "votes"], ascending=[True, False], kind="stable").reset_index()
    table["confusions"] = [_in_words(confusions) for confusions in table["confusions"]]
    table["rank"] = table["rank"].astype(object).where(table["rank"].notna(), None)
    return table.round(4)


def _in_words(confusions: list[tuple[Any, Any, int]]) -> str:
    return "; ".join(f"{true} as {given} ({count:,})" for true, given, count in confusions)


def _more_votes_frame(items: pd.DataFrame, data: Dataset) -> pd.DataFrame:
    items = items.assign(row=data.row_names[items.index], gain=items["gain"].astype(float).round(3), new_vote=None)
    return with_context(items, data.context)
