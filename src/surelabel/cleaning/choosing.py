"""Which rows a job asks about next: the listed ones, then the walk's, and then those of its promises."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from surelabel.cleaning import rounds
from surelabel.cleaning.history import History
from surelabel.cleaning.risk import Opinion
from surelabel.cleaning.round_trips import probably_due

LEFT_OVER = 0.2  # of a round may be unanswered when the next begins


@dataclass(frozen=True)
class Chooser:
    """It records each choice in the ``history``. The job lends it the model.

    Attributes:
        opinion: gives the model's latest.
        learn: refits the model if that is due, and says whether the opinion is now up to date.
        plan_ahead: lists about so many suspects, or begins the walk, or plans it anew.
    """

    history: History
    opinion: Callable[[], Opinion]
    learn: Callable[[], bool]
    plan_ahead: Callable[[int], None]

    def first_looks(self, n: int, besides: np.ndarray) -> np.ndarray:
        progress = self.history.progress
        rows = self._listed(besides)
        n_waiting = len(without(np.fromiter(progress.listed, np.intp), besides))
        if len(rows) >= n or (len(rows) and n_waiting > LEFT_OVER * progress.round_size):
            return np.append(rows, progress.to_ask(progress.due, besides))[:n]
        if progress.open.any():
            was_walking = progress.walk is not None
            self.plan_ahead(n - len(rows))
            rows = self._listed(besides)
            if not was_walking and progress.walked.any():  # the walk has begun with a first stretch of its own
                return np.append(rows, progress.to_ask(progress.due, besides))[:n]
        if progress.walk is not None and len(rows) < n:
            rows = np.append(rows, self._walk_on(n - len(rows), besides))
        if progress.walk is not None and progress.claims and len(rows) < n:
            rows = np.append(rows, self._for_promises(n - len(rows), np.append(besides, rows)))
        return rows[:n]

    def filling(self, batch: np.ndarray, size: int, besides: np.ndarray) -> np.ndarray:
        """Once every coin is read, a batch with room is filled."""
        progress = self.history.progress
        all_are_read = progress.walk is not None and not progress.open.any()
        if not (all_are_read and 0 < len(batch) < size):
            return batch[:0]
        likely = probably_due(progress, self.opinion(), size)
        rows = without(likely, np.append(besides, batch))[: size - len(batch)]
        self.history.ask_early(rows)
        return rows

    def _listed(self, besides: np.ndarray) -> np.ndarray:
        progress = self.history.progress
        return progress.to_ask(np.fromiter(progress.listed, np.intp), besides)

    def _for_promises(self, n: int, besides: np.ndarray) -> np.ndarray:
        """Once the table's walk is over: suspects, or the rows of the promises' walks, or rows to make them fit."""
        progress = self.history.progress
        while claim := progress.claim_to_begin:
            if self.learn():
                rounds.step_for_claim(self.history, self.opinion(), claim, n)
            else:
                rounds.list_meanwhile(self.history, self.opinion(), n)
            if not progress.is_walked(claim):
                break
        rows = np.append(self._listed(besides), progress.to_ask(progress.due, besides))
        if len(rows) or not progress.walk_is_over:
            return rows
        walked = [claim for claim in progress.claims if progress.is_walked(claim)]
        helpful = [claim.to_mend(progress.labels(), progress.answers) for claim in walked]
        most = min(n, max(rounds.LEAST_ROUND, int(rounds.ROUND_SHARE * progress.checked.sum())))
        rows = without(pd.unique(np.concatenate([rows, *helpful])), besides)[:most]
        self.history.ask_early(rows)
        return rows

    def _walk_on(self, n: int, besides: np.ndarray) -> np.ndarray:
        """The walk's due rows. Coins are read only as far as ``n`` of them need."""
        progress = self.history.progress
        assert progress.walk is not None
        rows = progress.to_ask(progress.due_in_walk, besides)
        if len(rows) >= n or not progress.open.any():
            return rows
        opinion = self.opinion()
        ahead = opinion.safest_first(progress.open, progress.goal.relabel)
        if not progress.tossing:
            return np.append(progress.to_ask(ahead[::-1], besides)[:n], rows)
        reach = progress.walk.reach(ahead, len(progress.catches), n - len(rows))
        ahead = ahead[:reach].copy()
        self.history.record("read_coins", rows=ahead, proposals=opinion.proposals[int(progress.goal.relabel), ahead])
        return progress.to_ask(progress.due_in_walk, besides)


def without(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    return rows[~np.isin(rows, others)]
