"""How good each annotator is, and how far they agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy  # scipy.stats is slow to load, and this way loads on first use

from surelabel.audit import rate
from surelabel.audit.consensus import Consensus, Habits, sums_by_group
from surelabel.checks.answers import CodedAnswers
from surelabel.core.labels import rows_by_class
from surelabel.core.schema import Stored
from surelabel.core.votes import Votes

LEAST_VOTES = 20  # to rank an annotator, or to remark on them
LEAST_CHECKED = 30  # votes on verified rows, for an interval that rests on those alone
CONFUSIONS = 3  # listed for each annotator
LEAST_SKILL = 0.15  # of the way from guessing to faultless: an annotator below this counts as guessing
ONE_CLASS = 0.95  # the share of an annotator's votes from which they nearly always give one class
TAILS = np.array([[(1 - rate.CONFIDENCE) / 2], [(1 + rate.CONFIDENCE) / 2]])

Opinion = tuple[CodedAnswers, np.ndarray]  # some verified rows, and every row's chances, fitted without those rows


@dataclass(frozen=True, eq=False, kw_only=True)
class Panel(Stored):
    """What an audit of votes adds.

    Attributes:
        figures: an array for each column of ``frame``, or what that is made from.
        counts: each item's number of votes.
        gains: what one more vote on each item is worth.
        p_suggested: the chance that each item's consensus is right.
    """

    names: list[Any]
    figures: dict[str, np.ndarray]
    agreement: float | None
    counts: np.ndarray
    gains: np.ndarray
    p_suggested: np.ndarray

    def frame(self, classes: np.ndarray) -> pd.DataFrame:
        figures = self.figures
        names = classes.tolist()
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
        table["remark"] = np.select(list(remarks.values()), list(remarks), "")
        return table.set_axis(pd.Index(self.names, name="annotator", tupleize_cols=False))


def agreement(votes: Votes) -> float | None:
    """Krippendorff's α for classes: 1 − the disagreement within items / that among all the votes that can be paired."""
    rows, codes, numbers = votes.tallies()
    on_item = votes.counts[rows]
    paired = on_item > 1
    numbers = numbers[paired]
    on_item = on_item[paired]
    by_class = np.bincount(codes[paired], numbers)
    n = by_class.sum()
    within = np.sum(numbers * (on_item - numbers) / (on_item - 1))
    among = n**2 - by_class @ by_class
    if not among:
        return None
    return float(1 - (n - 1) * within / among)


def figures_of(
    votes: Votes, consensus: Consensus, chances: np.ndarray, checked: CodedAnswers, halves: Sequence[Opinion]
) -> dict[str, np.ndarray]:
    """The ``figures`` of a ``Panel``.

    Args:
        consensus: by the annotators' agreement alone.
        chances: each row's of each class, by all that is known.
        checked: rows that count by their true labels.
        halves: those of a random sample, which correct the guess for the other rows.
    """
    n_annotators = len(votes.annotators)
    n_votes = np.bincount(votes.who, minlength=n_annotators)
    settled = chances.copy()
    settled[checked.rows] = checked.codes[:, None] == np.arange(chances.shape[1])
    on_checked_row = np.isin(votes.rows, checked.rows)
    guess = _chance_right(votes, consensus.fitted)
    p_right = np.where(on_checked_row, _chance_right(votes, settled), guess)
    accuracy, ends = _by_agreement(p_right, votes.who, n_votes)
    measured = np.zeros(n_annotators, dtype=bool)
    if halves:
        unchecked_share = np.bincount(votes.who, ~on_checked_row, n_annotators) / n_votes.clip(1)
        accuracy, ends, measured = _corrected(votes, halves, guess, unchecked_share, accuracy, ends)
    low, high = ends
    voted = n_votes > 0
    figures = {
        "votes": n_votes,
        "checked": np.bincount(votes.who[on_checked_row], minlength=n_annotators),
        "accuracy": np.where(voted, accuracy.clip(low, high), np.nan),
        "low": np.where(voted, low, np.nan),
        "high": np.where(voted, high, np.nan),
        "measured": measured,
    }
    return figures | _habits(votes, settled, consensus.rules)


def _chance_right(votes: Votes, chances: np.ndarray) -> np.ndarray:
    """Each vote's chance of being right. A vote for a label that is no class has none."""
    known = votes.codes < chances.shape[1]
    columns = np.where(known, votes.codes, 0)
    return np.where(known, chances[votes.rows, columns].astype(np.float64), 0)


def _by_agreement(p_right: np.ndarray, who: np.ndarray, n_votes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Accuracies, with one average vote added, and their intervals' ends. A vote on an item in doubt tells less."""
    hits = np.bincount(who, p_right, len(n_votes))
    doubt = np.bincount(who, p_right * (1 - p_right), len(n_votes))
    accuracy = (hits + p_right.mean()) / (n_votes + 1)
    variance = (n_votes * accuracy * (1 - accuracy)).clip(1e-9)
    vote_weight = (1 - doubt / variance).clip(0, 1)
    misses = (n_votes - hits).clip(0)
    return accuracy, scipy.stats.beta.ppf(TAILS, vote_weight * hits + 1, vote_weight * misses + 1)


def _corrected(
    votes: Votes,
    halves: Sequence[Opinion],
    guess: np.ndarray,
    unchecked_share: np.ndarray,
    accuracy: np.ndarray,
    ends: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The accuracies and their intervals' ends, corrected by the sample; and who had enough votes in it.

    The sample shows how far the ``guess`` is off on average, and everyone's unchecked votes move by that much. An
    annotator with enough checked votes gets the noise rate's interval, which holds whatever mistakes are shared.
    """
    true = np.zeros(len(votes), dtype=int)
    half_of_row = np.full(len(votes), -1)
    for number, (checked, _) in enumerate(halves):
        true[checked.rows] = checked.codes
        half_of_row[checked.rows] = number
    wrong = votes.codes != true[votes.rows]
    half_of_vote = half_of_row[votes.rows]
    sampled = np.flatnonzero(half_of_vote >= 0)

    if len(sampled):
        residuals = ~wrong[sampled] - guess[sampled]
        shift = residuals.mean()
        by_item = np.bincount(votes.rows[sampled], residuals - shift)  # an item's votes are off together
        margin = scipy.stats.norm.ppf(TAILS[1]) * np.sqrt(by_item @ by_item + 1) / len(sampled)
        reach = np.hypot(ends - accuracy, unchecked_share * margin)
        accuracy = accuracy + unchecked_share * shift
        ends = np.stack([accuracy - reach[0], accuracy + reach[1]]).clip(0, 1)

    p_wrong_by_half = [1 - _chance_right(votes, chances) for _, chances in halves]
    measured = np.bincount(votes.who[sampled], minlength=len(accuracy)) >= LEAST_CHECKED
    for who, their_votes in enumerate(rows_by_class(votes.who, len(accuracy))):
        if not measured[who]:
            continue
        folds = []
        for number, p_wrong in enumerate(p_wrong_by_half):
            in_half = np.flatnonzero(half_of_vote[their_votes] == number)
            folds.append(rate.Fold(in_half, wrong[their_votes][in_half], p_wrong[their_votes]))
        found = rate.noise_rate(folds, np.arange(len(their_votes)))
        accuracy[who] = rate.best_guess(1 - found.estimate, accuracy[who], found.checked)
        ends[:, who] = 1 - found.high, 1 - found.low
    return accuracy, ends, measured


def _habits(votes: Votes, chances: np.ndarray, rules: np.ndarray) -> dict[str, np.ndarray]:
    """Each annotator's commonest confusions, whether they do no better than guessing, and whether by one class.

    One of the ``rules`` chooses its items, so its luck is that of votes on any items.
    """
    habits = Habits.of(votes, chances.shape[1])
    n_annotators = habits.n_annotators
    counts = habits.counts(chances)
    pair_votes = counts.sum(axis=1)
    by_true_class = sums_by_group(counts, habits.who, n_annotators)
    n_votes = by_true_class.sum(axis=1)
    favourite_votes = np.zeros(n_annotators)
    np.maximum.at(favourite_votes, habits.who, pair_votes)

    right = (np.arange(len(habits.who)), habits.label)
    hits = np.bincount(habits.who, counts[right], n_annotators)
    coincidences = pair_votes * by_true_class[habits.who, habits.label]
    lucky_hits = np.bincount(habits.who, coincidences, n_annotators) / n_votes.clip(1)
    lucky_hits[rules] = np.bincount(habits.who, pair_votes * chances.mean(axis=0)[habits.label], n_annotators)[rules]
    # An annotator with hardly any room above luck saw one class only, and rightly gave it.
    room = n_votes - lucky_hits
    counts[right] = 0
    return {
        "confusions": _commonest_confusions(habits, counts),
        "guessing": (hits - lucky_hits < LEAST_SKILL * room) & (room >= 3),
        "one_class": favourite_votes >= ONE_CLASS * n_votes,
    }


def _commonest_confusions(habits: Habits, mistakes: np.ndarray) -> np.ndarray:
    """For each annotator, a few rows of (true, given, votes). ``mistakes`` has a row a pair and a column a class."""
    confusions = np.zeros((habits.n_annotators, CONFUSIONS, 3), dtype=int)
    for who, pairs in enumerate(rows_by_class(habits.who, habits.n_annotators)):
        largest = np.argsort(-mistakes[pairs], axis=None, kind="stable")[:CONFUSIONS]
        places, true = np.divmod(largest, mistakes.shape[1])
        found = np.column_stack([true, habits.label[pairs[places]], np.rint(mistakes[pairs[places], true])])
        confusions[who, : len(found)] = found
    return confusions
