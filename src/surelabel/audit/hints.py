"""What bears on a label besides the probabilities: votes, evidence, and a model of true labels from the features.

A rule or an LLM errs as a function of the features, so a model of the given labels learns its mistakes too.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import special

from surelabel.audit.consensus import Consensus
from surelabel.audit.support import LabelSupport
from surelabel.checks.answers import CodedAnswers
from surelabel.core.blocks import in_threads, row_blocks
from surelabel.core.probs import Probs
from surelabel.core.votes import Votes

LEAST_ROWS = 20  # checked ones, to grow a forest
MOST_ROWS = 20_000
MOST_CLASSES = 30  # with more, the forest learns only whether a label is wrong
LEAST_TREES, MOST_TREES = 40, 150
WORK = 1_200_000  # rows times trees: a long table gets fewer trees
FLOOR, LEAST_CHANCE = 0.02, 1e-5


@dataclass(frozen=True)
class Hints:
    """Numbers for every row. The posterior finds their weights.

    Attributes:
        on_label: (n, hints). Each moves the odds that the given label is right.
        on_class: (n, hints, K). Each moves the odds of every class.
        led: the first on the classes is a whole opinion, the log-chances of the consensus.
    """

    on_label: np.ndarray
    on_class: np.ndarray
    led: bool


@dataclass(frozen=True)
class Context:
    """What is known of the rows besides their probabilities, each None if there is none.

    Attributes:
        features: plain columns, as numbers.
        evidence: standardised.
        blind: no model has seen the rows, so the probabilities are only the class shares.
    """

    features: np.ndarray | None = None
    evidence: np.ndarray | None = None
    seed: int = 0
    blind: bool = False
    votes: Votes | None = None
    _fitted: list[tuple[Any, Consensus]] = field(default_factory=list)

    def consensus(self, probs: Probs) -> Consensus:
        """No check shapes it, so the last two are kept."""
        assert self.votes is not None
        for values, found in self._fitted:
            if values is probs.values:
                return found
        self._fitted[:] = [*self._fitted[-1:], (probs.values, found := Consensus.fit(self.votes, probs))]
        return found

    def hints(self, probs: Probs, support: LabelSupport, checked: CodedAnswers) -> Hints:
        """From the true labels of ``checked``. Those rows get the opinion of the trees that didn't see them."""
        given, n_classes, on_class = support.given.clip(0), support.n_classes, []
        rows, wrong = np.arange(len(given)), checked.wrong(given)
        on_label = np.empty((len(given), 0), np.float32) if self.evidence is None else self.evidence
        known = [on_label, support.p_given, support.p_other]
        if self.votes is not None:
            consensus = self.consensus(probs)
            on_class = [np.log(consensus.chances + LEAST_CHANCE), consensus.evidence.clip(-12) / 4, consensus.shares]
            known += [consensus.chances[rows, given], consensus.shares[rows, given]]
        if self.features is not None and len(checked) >= LEAST_ROWS and wrong.any() and not wrong.all():
            few = n_classes <= MOST_CLASSES
            labels = [given[:, None] == np.arange(n_classes), support.other] if few else []
            taught = CodedAnswers(checked.rows, checked.codes if few else ~wrong)
            shares = _forest_shares([self.features, *known, *labels], taught, self.seed)
            shares = np.pad(shares, [(0, 0), (0, max(0, n_classes * few - shares.shape[1]))])
            odds = special.logit(FLOOR + (1 - 2 * FLOOR) * shares[rows, given if few else 1]) / 2
            on_label, on_class = np.column_stack([on_label, odds]), on_class + [np.log(shares + FLOOR)] * few
        stacked = np.stack(on_class, axis=1) if on_class else np.empty((len(given), 0, n_classes), np.float32)
        return Hints(on_label, stacked, self.votes is not None)


def _forest_shares(columns: list[np.ndarray], taught: CodedAnswers, seed: int) -> np.ndarray:
    from sklearn.ensemble import ExtraTreesClassifier  # slow to load, and of no use to an audit of probabilities

    def table(rows: Any) -> np.ndarray:
        return np.column_stack([part[rows] for part in columns]).astype(np.float32)

    taught = taught.where(slice(None, None, 1 + len(taught) // MOST_ROWS))
    trees = int(np.clip(WORK // len(columns[0]), LEAST_TREES, MOST_TREES))
    forest = ExtraTreesClassifier(trees, max_features=0.5, bootstrap=True, oob_score=True, random_state=seed)
    forest.fit(table(taught.rows), taught.codes)
    seen = forest.classes_.astype(int)
    shares = np.zeros((len(columns[0]), seen.max() + 1), np.float32)
    spans = row_blocks(len(shares), 8)
    shares[:, seen] = np.vstack(in_threads(lambda span: forest.predict_proba(table(span)).astype(np.float32), spans))
    shares[taught.rows[:, None], seen] = forest.oob_decision_function_
    return shares
