"""How good each annotator is, and how far they agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from surelabel.audit import rate
from surelabel.audit.consensus import Habits, summed
from surelabel.checks.answers import CodedAnswers
from surelabel.core.labels import rows_by_class
from surelabel.core.schema import Stored
from surelabel.core.votes import Votes

LEAST_VOTES = 20  # to rank an annotator, or to remark on them
LEAST_CHECKED = 30  # votes on verified rows, for an interval that rests on those alone
CONFUSIONS = 3
GUESSING, ONE_CLASS = 0.15, 0.95  # of the way from guessing to faultless; and of an annotator's votes
TAILS = np.array([[(1 - rate.CONFIDENCE) / 2], [(1 + rate.CONFIDENCE) / 2]])

Opinion = tuple[CodedAnswers, np.ndarray]  # some verified rows, and every row's chances, fitted without those rows


@dataclass(frozen=True, eq=False, kw_only=True)
class Panel(Stored):
    """What an audit of votes adds.

    Attributes:
        figures: an array for each column of ``frame``, or what that is made from.
        counts, gains, p_suggested: for each item, its number of votes, what one more is worth, and the chance that
            its consensus is right.
    """

    names: list[Any]
    figures: dict[str, np.ndarray]
    agreement: float | None
    counts: np.ndarray
    gains: np.ndarray
    p_suggested: np.ndarray

    def frame(self, classes: np.ndarray) -> pd.DataFrame:
        figures, names = self.figures, classes.tolist()
        table = pd.DataFrame({name: figures[name] for name in ("votes", "checked", "accuracy", "low", "high")})
        enough = table["votes"] >= LEAST_VOTES
        table["rank"] = table["accuracy"][enough].rank(ascending=False, method="min").astype("Int64")
        table["rests_on"] = np.where(figures["measured"], "checks", "agreement")
        table["confusions"] = [
            [(names[true], names[given], count) for true, given, count in top if count]
            for top in figures["confusions"].tolist()
        ]
        remarks = {
            "no votes": table["votes"] == 0,
            "too few votes to rank": ~enough,
            "nearly always gives one class": figures["guessing"] & figures["one_class"],
            "no better than guessing": figures["guessing"],
        }
        table["remark"] = np.select([*remarks.values()], [*remarks], "")
        return table.set_axis(pd.Index(self.names, name="annotator", tupleize_cols=False))


def agreement(votes: Votes) -> float | None:
    """Krippendorff's α for classes: 1 − the disagreement within items / that among all the votes that can be paired."""
    (rows, codes, numbers), counts = votes.tallies(), votes.counts
    paired = counts[rows] > 1
    rows, totals, numbers = rows[paired], np.bincount(codes[paired], numbers[paired]), numbers[paired]
    within, n = np.sum(numbers * (counts[rows] - numbers) / (counts[rows] - 1)), totals.sum()
    return float(1 - (n - 1) * within / among) if (among := n**2 - totals @ totals) else None


def figures_of(
    votes: Votes, agreed: np.ndarray, chances: np.ndarray, checked: CodedAnswers, halves: Sequence[Opinion]
) -> dict[str, np.ndarray]:
    """``agreed`` are the rows' chances by agreement alone, and ``chances`` the best ones. ``checked`` rows count by
    their true labels, and the ``halves`` of a random sample correct the other rows."""
    n_annotators, truths = len(votes.annotators), checked.codes[:, None] == np.arange(chances.shape[1])
    settled, made = chances.copy(), np.bincount(votes.who, minlength=n_annotators)
    settled[checked.rows] = truths
    seen, guess = np.isin(votes.rows, checked.rows), _of_votes(votes, agreed)
    accuracy, ends = _by_agreement(np.where(seen, _of_votes(votes, settled), guess), votes.who, made)
    measured = np.zeros(n_annotators, dtype=bool)
    if halves:
        unseen = np.bincount(votes.who, ~seen, n_annotators) / made.clip(1)
        accuracy, ends, measured = _corrected(votes, halves, guess, unseen, accuracy, ends)
    nothing = np.where(made, 1, np.nan)
    return {
        "votes": made,
        "checked": np.bincount(votes.who[seen], minlength=n_annotators),
        "accuracy": accuracy.clip(*ends) * nothing,
        "low": ends[0] * nothing,
        "high": ends[1] * nothing,
        "measured": measured,
    } | _habits(votes, settled)


def _of_votes(votes: Votes, chances: np.ndarray) -> np.ndarray:
    """Each vote's chance of being right."""
    known = votes.codes < chances.shape[1]
    return chances[votes.rows, votes.codes * known].astype(np.float64) * known


def _by_agreement(right: np.ndarray, who: np.ndarray, made: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Accuracies, with one average vote added, and their intervals' ends. A vote on an item in doubt tells less."""
    hits, doubt = (np.bincount(who, part, len(made)) for part in (right, right * (1 - right)))
    accuracy = (hits + right.mean()) / (made + 1)
    worth = (1 - doubt / (made * accuracy * (1 - accuracy)).clip(1e-9)).clip(0, 1)
    return accuracy, stats.beta.ppf(TAILS, worth * hits + 1, worth * (made - hits).clip(0) + 1)


def _corrected(
    votes: Votes,
    halves: Sequence[Opinion],
    guess: np.ndarray,
    unseen: np.ndarray,
    accuracy: np.ndarray,
    ends: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Everyone's ``unseen`` share of votes moves by what the checks show the ``guess`` to be off. An annotator with
    enough checked votes gets the noise rate's interval, which holds whatever mistakes are shared."""
    true, half = np.zeros((2, len(votes)), dtype=int)
    for number, (checked, _) in enumerate(halves, 1):
        true[checked.rows], half[checked.rows] = checked.codes, number
    wrong, half = votes.codes != true[votes.rows], half[votes.rows]
    p_wrong = np.stack([1 - _of_votes(votes, chances) for _, chances in halves])
    at = np.flatnonzero(half)
    if len(at):
        residuals = ~wrong[at] - guess[at]
        shift = residuals.mean()
        by_item = np.bincount(votes.rows[at], residuals - shift)  # an item's votes are off together
        margin = stats.norm.ppf(TAILS[1]) * np.sqrt(by_item @ by_item + 1) / len(at)
        accuracy, reach = accuracy + unseen * shift, np.hypot(ends - accuracy, unseen * margin)
        ends = (accuracy + [[-1], [1]] * reach).clip(0, 1)
    measured = np.bincount(votes.who[at], minlength=len(accuracy)) >= LEAST_CHECKED
    for who, own in enumerate(rows_by_class(votes.who, len(accuracy))):
        if measured[who]:
            parts = [np.flatnonzero(half[own] == number + 1) for number in range(len(halves))]
            folds = [rate.Fold(part, wrong[own][part], p[own]) for part, p in zip(parts, p_wrong, strict=True)]
            found = rate.noise_rate(folds, np.arange(len(own)))
            accuracy[who] = rate.best_guess(1 - found.estimate, accuracy[who], found.checked)
            ends[:, who] = 1 - found.high, 1 - found.low
    return accuracy, ends, measured


def _habits(votes: Votes, chances: np.ndarray) -> dict[str, np.ndarray]:
    """Each annotator's commonest confusions as (true, given, votes), and whether their votes tell nothing."""
    habits, n_annotators = Habits.of(votes, chances.shape[1]), len(votes.annotators)
    counts, own = habits.counts(chances), (np.arange(len(habits.who)), habits.label)
    used, seen = counts.sum(axis=1), summed(counts, habits.who, n_annotators)
    made, most = seen.sum(axis=1), np.zeros(n_annotators)
    np.maximum.at(most, habits.who, used)
    lucky = np.bincount(habits.who, used * seen[habits.who, habits.label], n_annotators) / made.clip(1)
    hits = np.bincount(habits.who, counts[own], n_annotators)
    counts[own] = 0
    confusions = np.zeros((n_annotators, CONFUSIONS, 3), dtype=int)
    for who, pairs in enumerate(rows_by_class(habits.who, n_annotators)):
        pair, true = np.divmod(np.argsort(-counts[pairs], axis=None, kind="stable")[:CONFUSIONS], counts.shape[1])
        found = np.column_stack([true, habits.label[pairs[pair]], np.rint(counts[pairs[pair], true])])
        confusions[who, : len(found)] = found
    room = made - lucky  # with hardly any, an annotator saw one class only, and rightly gave it
    return {
        "confusions": confusions,
        "guessing": (hits - lucky < GUESSING * room) & (room >= 3),
        "one_class": most >= ONE_CLASS * made,
    }
