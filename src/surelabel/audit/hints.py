"""What bears on a label besides the probabilities: evidence, and a model of the true label that sees the features.

A rule or an LLM errs as a function of the features, so a model of the given labels learns its mistakes too.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from surelabel.audit.support import LabelSupport
from surelabel.checks.answers import Checked
from surelabel.core.blocks import in_threads, row_blocks

LEAST_ROWS = 20  # checked ones, to grow a forest
MOST_ROWS = 20_000
MOST_CLASSES = 30  # with more, the forest learns only whether a label is wrong
LEAST_TREES, MOST_TREES = 40, 150
VOTES = 1_200_000  # rows times trees: a long table gets fewer trees
FLOOR = 0.02


@dataclass(frozen=True)
class Hints:
    """Columns with an entry for every row. The posterior finds their weights.

    Attributes:
        on_label: each moves the odds that the given label is right.
        on_class: log-probabilities of the true classes, or no columns.
    """

    on_label: np.ndarray
    on_class: np.ndarray

    @classmethod
    def none(cls, n_rows: int) -> "Hints":
        return cls(np.empty((n_rows, 0), np.float32), np.empty((n_rows, 0), np.float32))


@dataclass(frozen=True)
class Context:
    """What is known of the rows, each as a matrix of numbers or None.

    Attributes:
        evidence: standardised.
        blind: no model has seen the rows, so the probabilities are only the class shares.
    """

    features: np.ndarray | None = None
    evidence: np.ndarray | None = None
    seed: int = 0
    blind: bool = False

    def hints(self, support: LabelSupport, checked: Checked) -> Hints:
        """From the true labels of ``checked``. Those rows get the votes of the trees that didn't see them."""
        given, n_classes, nothing = support.given.clip(0), support.n_classes, Hints.none(len(support.given))
        evidence = nothing.on_label if self.evidence is None else self.evidence
        wrong = checked.wrong(given)
        if self.features is None or len(checked) < LEAST_ROWS or wrong.all() or not wrong.any():
            return Hints(evidence, nothing.on_class)
        few = n_classes <= MOST_CLASSES
        labels = [given[:, None] == np.arange(n_classes), support.other] if few else []
        columns = [self.features, evidence, support.p_given, support.p_other, *labels]
        votes = _forest_votes(columns, Checked(checked.rows, checked.codes if few else ~wrong), self.seed)
        votes = np.pad(votes, [(0, 0), (0, max(0, n_classes * few - votes.shape[1]))])
        right = votes[np.arange(len(given)), given if few else 1]
        odds = special.logit(FLOOR + (1 - 2 * FLOOR) * right) / 2
        return Hints(np.column_stack([evidence, odds]), np.log(votes + FLOOR) if few else nothing.on_class)


def _forest_votes(columns: list[np.ndarray], taught: Checked, seed: int) -> np.ndarray:
    from sklearn.ensemble import ExtraTreesClassifier  # slow to load, and of no use to an audit of probabilities

    def table(rows: Any) -> np.ndarray:
        return np.column_stack([part[rows] for part in columns]).astype(np.float32)

    taught = taught.where(slice(None, None, 1 + len(taught) // MOST_ROWS))
    trees = int(np.clip(VOTES // len(columns[0]), LEAST_TREES, MOST_TREES))
    forest = ExtraTreesClassifier(trees, max_features=0.5, bootstrap=True, oob_score=True, random_state=seed)
    forest.fit(table(taught.rows), taught.codes)
    seen = forest.classes_.astype(int)
    votes = np.zeros((len(columns[0]), seen.max() + 1), np.float32)
    spans = row_blocks(len(votes), 8)
    votes[:, seen] = np.vstack(in_threads(lambda span: forest.predict_proba(table(span)).astype(np.float32), spans))
    votes[taught.rows[:, None], seen] = forest.oob_decision_function_
    return votes
