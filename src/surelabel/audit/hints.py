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
LEAST_TREES = 40
MOST_TREES = 150
WORK = 1_200_000  # rows times trees: a long table gets fewer trees
FLOOR = 0.02  # keeps the forest's shares away from 0 and 1
MOST_WEIGHED = 20  # annotators who get a weight each,
MOST_WEIGHED_CELLS = 20_000_000  # as long as items times annotators times classes are no more than this
LEAST_CHANCE = 1e-5  # and the consensus's chances away from 0


@dataclass(frozen=True)
class Hints:
    """Numbers for every row. The posterior finds their weights.

    Attributes:
        on_label: (n, hints). Each moves the odds that the given label is right.
        on_class: (n, hints, K). Each moves the odds of every class.
        from_votes: the first hint on the classes is a whole opinion, the log-chances of the votes' consensus.
    """

    on_label: np.ndarray
    on_class: np.ndarray
    from_votes: bool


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
        """The consensus of the votes and these probabilities. No check affects it, so the last two are cached."""
        assert self.votes is not None
        for values, found in self._fitted:
            if values is probs.values:
                return found
        found = Consensus.fit(self.votes, probs)
        self._fitted.append((probs.values, found))
        del self._fitted[:-2]
        return found

    def hints(self, probs: Probs, support: LabelSupport, checked: CodedAnswers) -> Hints:
        """From the true labels of ``checked``. Those rows get the opinion of the trees that didn't see them."""
        given = support.given.clip(0)
        rows = np.arange(len(given))
        on_label = np.empty((len(given), 0), np.float32) if self.evidence is None else self.evidence
        on_class = []
        forest_inputs = [on_label, support.p_given, support.p_other]
        if self.votes is not None:
            consensus = self.consensus(probs)
            on_class = [np.log(consensus.chances + LEAST_CHANCE), consensus.evidence.clip(-12) / 4, consensus.shares]
            on_class += _each_annotators_votes(self.votes, support.n_classes) if len(checked) else []
            forest_inputs += [consensus.chances[rows, given], consensus.shares[rows, given]]

        wrong = checked.wrong(given)
        if self.features is not None and len(checked) >= LEAST_ROWS and wrong.any() and not wrong.all():
            forest_inputs = [self.features, *forest_inputs]
            if support.n_classes <= MOST_CLASSES:
                forest_inputs += [given[:, None] == np.arange(support.n_classes), support.other]
                shares = _forest_shares(forest_inputs, checked, support.n_classes, self.seed)
                on_class.append(np.log(shares + FLOOR))
                p_right = shares[rows, given]
            else:
                p_right = _forest_shares(forest_inputs, CodedAnswers(checked.rows, ~wrong), 2, self.seed)[:, 1]
            log_odds = special.logit(FLOOR + (1 - 2 * FLOOR) * p_right) / 2
            on_label = np.column_stack([on_label, log_odds])

        stacked = np.stack(on_class, axis=1) if on_class else np.empty((len(given), 0, support.n_classes), np.float32)
        return Hints(on_label, stacked, from_votes=self.votes is not None)


def _each_annotators_votes(votes: Votes, n_classes: int) -> list[np.ndarray]:
    """Agreement takes a bloc that errs together for the better annotators. Only checks can show who really is."""
    n_annotators = len(votes.annotators)
    if n_annotators > MOST_WEIGHED or n_annotators * len(votes) * n_classes > MOST_WEIGHED_CELLS:
        return []
    known = votes.codes < n_classes
    cast = np.zeros((n_annotators, len(votes), n_classes), np.float32)
    cast[votes.who[known], votes.rows[known], votes.codes[known]] = 1
    return list(cast)


def _forest_shares(columns: list[np.ndarray], taught: CodedAnswers, n_classes: int, seed: int) -> np.ndarray:
    """For every row, the share of the trees that vote for each class."""
    from sklearn.ensemble import ExtraTreesClassifier  # slow to load, and of no use to an audit of probabilities

    def table(rows: Any) -> np.ndarray:
        return np.column_stack([part[rows] for part in columns]).astype(np.float32)

    n_rows = len(columns[0])
    taught = taught.where(slice(None, None, 1 + len(taught) // MOST_ROWS))
    trees = int(np.clip(WORK // n_rows, LEAST_TREES, MOST_TREES))
    forest = ExtraTreesClassifier(trees, max_features=0.5, bootstrap=True, oob_score=True, random_state=seed)
    forest.fit(table(taught.rows), taught.codes)
    blocks = in_threads(lambda span: forest.predict_proba(table(span)).astype(np.float32), row_blocks(n_rows, 8))
    learned_classes = forest.classes_.astype(int)
    shares = np.zeros((n_rows, n_classes), np.float32)
    shares[:, learned_classes] = np.vstack(blocks)
    shares[taught.rows[:, None], learned_classes] = forest.oob_decision_function_
    return shares
