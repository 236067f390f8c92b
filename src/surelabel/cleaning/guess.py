"""The guess of how many wrong labels are left. It carries no guarantee.

A model learns mostly from suspects, so it can be far off on the other rows. The walk's answers show by how much, and
correct it. The rows that will calibrate sets have no say, since the guess sways which other rows are checked.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from surelabel.cleaning.progress import Progress
from surelabel.cleaning.risk import Opinion
from surelabel.core.labels import MISSING

# How far a model's log odds are off before any answer shows it, as standard deviations
DOUBT_OF_ALL = 0.4
DOUBT_OF_SAFE = 0.85
STEPS = np.linspace(-4, 4, 25)  # the errors that are weighed, in those units
LOG_ODDS = np.linspace(-12, 12, 97)  # the risks at which they are worked out


@dataclass(frozen=True)
class Correction:
    """Ways in which a model's risks may be off, each with its weight in the light of the answers.

    A row's real log odds are the model's, plus ``of_all``, plus ``of_safe`` as far as its risk is below the ``usual``.
    """

    usual: float
    of_all: np.ndarray
    of_safe: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, progress: Progress, risks: np.ndarray, proposals: np.ndarray) -> "Correction":
        """By the answers to walked rows."""
        rows = np.flatnonzero(progress.walked & progress.checked & progress.teaches)
        wrong = (progress.answers[rows] != proposals[rows]).astype(np.float64)
        unsettled = progress.settled_answers[rows] == MISSING
        if unsettled.any():
            wrong[unsettled] *= chance_to_stand(progress)
        return cls.fitted(float(risks.mean()), risks[rows], wrong)

    @classmethod
    def fitted(cls, usual: float, risks: np.ndarray, wrong: np.ndarray) -> "Correction":
        """By some answered rows' risks, and whether each was ``wrong``."""
        of_all, of_safe = (steps.ravel() for steps in np.meshgrid(STEPS, STEPS))
        log_prior = -(of_all**2 + of_safe**2) / 2
        prior = cls(usual, DOUBT_OF_ALL * of_all, DOUBT_OF_SAFE * of_safe, special.softmax(log_prior))
        levels = _level(risks)
        n_wrong = np.bincount(levels, wrong, len(LOG_ODDS))
        n_right = np.bincount(levels, 1 - wrong, len(LOG_ODDS))
        real = prior.each(special.expit(LOG_ODDS))
        log_likelihood = np.log(real) @ n_wrong + np.log1p(-real) @ n_right
        return cls(prior.usual, prior.of_all, prior.of_safe, special.softmax(log_prior + log_likelihood))

    def each(self, risks: np.ndarray) -> np.ndarray:
        """The real risks, with a line for each way."""
        safety = self.usual / (self.usual + risks + 1e-12)
        return special.expit(_log_odds(risks) + self.of_all[:, None] + self.of_safe[:, None] * safety)

    def likely(self, risks: np.ndarray) -> np.ndarray:
        """The real risks, if they are off by the mean of these ways."""
        of_all, of_safe = (np.array([self.weights @ errors]) for errors in (self.of_all, self.of_safe))
        return Correction(self.usual, of_all, of_safe, np.ones(1)).each(risks)[0].astype(np.float32)

    def drawn(self, n: int) -> "Correction":
        """``n`` ways of equal weight, spread evenly over these."""
        picks = np.searchsorted(np.cumsum(self.weights), (np.arange(n) + 0.5) / n)
        return Correction(self.usual, self.of_all[picks], self.of_safe[picks], np.full(n, 1 / n))


def chances_of_wrong(progress: Progress, opinion: Opinion) -> np.ndarray:
    """For each row, that the label which it has now is wrong."""
    risks, proposals = risks_and_proposals(progress, opinion)
    chances = Correction.of(progress, risks, proposals).likely(risks) * ~progress.checked
    if walk := progress.walk:
        passed = walk.rows[: n_passed(progress)]
        n_caught = int(np.searchsorted(progress.catches, len(passed)))
        chances[passed] = _scaled_to_catches(chances[passed], walk.chances, n_caught)
    for walk in progress.earlier_walks:
        n_caught = len(walk.catches(progress.answers))
        chances[walk.rows] = _scaled_to_catches(chances[walk.rows], walk.chances, n_caught)
    return chances


def n_passed(progress: Progress) -> int:
    """How many rows the walk has ahead of the first one that its coin picked, and that has no settled answer."""
    walk = progress.walk
    if not walk:
        return 0
    is_picked = walk.coins < walk.row_chances(progress.catches)
    is_waiting = is_picked & (progress.settled_answers[walk.rows] == MISSING)
    return int(np.append(is_waiting, True).argmax())


def risks_and_proposals(progress: Progress, opinion: Opinion) -> tuple[np.ndarray, np.ndarray]:
    """The model's risk for the label that each row keeps unless it is checked, and that label. A walked row keeps the
    one that it had when its coin was read, even if the model has changed its mind since."""
    line = int(progress.goal.relabel)
    risks = opinion.risks[line].copy()
    proposals = opinion.proposals[line].copy()
    for walk in progress.walks:
        outdated = walk.rows[walk.proposals != proposals[walk.rows]]
        proposals[walk.rows] = walk.proposals
        risks[outdated] = 1 - opinion.belief(outdated, proposals[outdated], len(progress.classes))
    return risks, proposals


def chance_to_stand(progress: Progress) -> float:
    """That a second look agrees with a doubted answer, going by those so far."""
    repeated = [seen for row, seen in progress.looks.of_row.items() if len(seen) > 1 and progress.teaches[row]]
    agreed = [seen[0].code == seen[1].code for seen in repeated]
    return (sum(agreed) + 1.5) / (len(agreed) + 2)


def _scaled_to_catches(risks: np.ndarray, chances: np.ndarray, n_caught: int) -> np.ndarray:
    """Among the rows that a walk has passed, each catch stands for (1 − chance) / chance missed labels."""
    missed = np.sum(1 / chances[:n_caught] - 1)
    prior = 1 / max(chances.min(initial=1), 1e-9)  # the risks count as much as one catch
    scale = (missed + prior) / (risks.sum() + prior)
    # A model that sees no wrong label, as in a table that has the job's own fixes, can't explain the catches away.
    least = missed * n_caught / (n_caught + 1) / max(risks.sum(), 1e-9)
    return (risks * max(scale, least)).clip(max=1)


def _log_odds(risks: np.ndarray) -> np.ndarray:
    return special.logit(risks.clip(0, 1)).clip(LOG_ODDS[0], LOG_ODDS[-1])


def _level(risks: np.ndarray) -> np.ndarray:
    """The nearest place in LOG_ODDS."""
    return np.interp(_log_odds(risks), LOG_ODDS, np.arange(len(LOG_ODDS))).round().astype(np.intp)
