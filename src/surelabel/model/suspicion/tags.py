"""The suspicion of a list of tags, from a chance for each tag that it is missing or extra."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import optimize, sparse, special

from surelabel.kinds.tags import TagsKind
from surelabel.model.suspicion.contract import ENOUGH, Suspicion, Taught
from surelabel.model.suspicion.fits import fit_logits, out_of_fold, side_by_side

MOST_WEIGHTS = 2_000_000  # beyond this, the reduced features stand in for the wide ones
MOST_CELLS = 12_000_000  # rows times tags, that the model of the tags learns from
MOST_TAUGHT_CELLS = 300_000
BLOCK_CELLS = 1_000_000
MANY_ANSWERS = 300
FEW_CELLS = 100_000  # with more, fitting the tags to the answers would hold up every round
PENALTIES = (8.0, 32.0, 128.0)
# A cell's log odds of being wrong has a weight for each of _cell_features, apart for tags that are there and not
USUAL_WEIGHTS = np.array([[-2.0, 1, 0.5, 0, 0], [-2.5, 1, -0.5, 0, 0]])
OF_SHARED = 1.0  # this and the next are the precisions of those weights, and of each tag's own
OF_TAG = 2.0


@dataclass(frozen=True)
class _CellWeights:
    """Each has a line for tags that a label lacks, and one for those that it has."""

    shared: np.ndarray
    of_tag: np.ndarray


class TagsSuspicion(Suspicion):
    """A *cell* is one row and one tag."""

    @property
    def _kind(self) -> TagsKind:
        assert isinstance(self.labels.kind, TagsKind)
        return self.labels.kind

    @cached_property
    def _has(self) -> sparse.csr_matrix:
        return self._kind.amounts(self.labels.texts)

    @property
    def _seen(self) -> Any:
        """The features from which tags are predicted."""
        assert self.inputs is not None
        return self.words if self.words.shape[1] * len(self._kind.tags) <= MOST_WEIGHTS else self.inputs.dense

    @cached_property
    def _logits(self) -> np.ndarray:
        """Each cell's log odds of having its tag, out of sample."""
        n_rows, n_tags = self._has.shape
        rows = np.flatnonzero(self.labels.filled)
        rows = rows[:: 1 + len(rows) * n_tags // MOST_CELLS]
        has = self._has[rows].toarray()
        base = special.logit((has.sum(axis=0) + 0.5) / (len(rows) + 1)).astype(np.float32)
        if self.inputs is None or len(rows) < ENOUGH:
            return np.broadcast_to(base, (n_rows, n_tags))
        x = self._seen
        held_out = self.folds[rows] == self.folds[rows[0]]

        def trial(penalty: float) -> tuple[float, float, float]:
            """The loss on one fold after the best stretch of the log odds, which a penalty shrinks; and that."""
            moves = fit_logits(x[rows[~held_out]], has[~held_out], penalty)(x[rows[held_out]]) - base
            signs = np.where(has[held_out], np.float32(-1), np.float32(1))
            found = optimize.minimize_scalar(
                lambda stretch: np.logaddexp(0, signs * (base + np.float32(stretch) * moves)).sum(dtype=np.float64),
                bounds=(0, 3),
                options={"xatol": 0.03},
            )
            return found.fun, penalty, found.x

        _, penalty, stretch = min(map(trial, PENALTIES))
        logits = out_of_fold(lambda places: fit_logits(x[rows[places]], has[places], penalty), x, rows, self.folds)
        logits *= stretch
        logits += (1 - stretch) * base
        return logits

    def _cell_features(self, rows: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """Which tags the rows have, and numbers for each cell."""
        has = self._has[rows].toarray()
        logits = self._logits[rows].clip(-12, 8)
        chances = special.expit(logits)
        counts = has.sum(axis=1, keepdims=True).astype(np.float32)
        of_others = (chances * has).sum(axis=1, keepdims=True) - chances * has  # how well the row's other tags fit it
        against = np.where(has, -logits, logits)
        return has, [np.ones_like(counts), against, counts - has == 0, 2 * of_others.clip(max=1), np.log1p(counts)]

    def _cell_logits(self, has: np.ndarray, features: list[np.ndarray], weights: _CellWeights) -> np.ndarray:
        lacking, having = (
            sum(map(np.multiply, shared.astype(np.float32), features), of_tag.astype(np.float32))
            for shared, of_tag in zip(weights.shared, weights.of_tag, strict=True)
        )
        return np.where(has, having, lacking)

    @property
    def _usual_weights(self) -> _CellWeights:
        return _CellWeights(USUAL_WEIGHTS, np.zeros((2, len(self._kind.tags))))

    def _fitted_weights(self, taught: Taught) -> _CellWeights:
        known = taught.with_values(self.labels)
        known = known.where(self.labels.filled[known.rows])
        known = known.where(slice(None, None, 1 + len(known) * len(self._kind.tags) // MOST_TAUGHT_CELLS))
        if len(known) < ENOUGH:
            return self._usual_weights
        has, features = self._cell_features(known.rows)
        wrong = has != self._kind.amounts(known.values).toarray()
        precisions = np.repeat([OF_SHARED, OF_TAG], [USUAL_WEIGHTS.size, 2 * has.shape[1]])

        def weights_of(moves: np.ndarray) -> _CellWeights:
            shared, of_tag = np.split(moves, [USUAL_WEIGHTS.size])
            return _CellWeights(USUAL_WEIGHTS + shared.reshape(2, -1), of_tag.reshape(2, -1))

        def loss_and_gradient(moves: np.ndarray) -> tuple[float, np.ndarray]:
            chances = special.expit(self._cell_logits(has, features, weights_of(moves)))
            loss = -np.log(np.where(wrong, chances, 1 - chances) + 1e-7).sum(dtype=np.float64)
            errors = [(chances - wrong) * side for side in (~has, has)]
            shared = [np.sum(error * feature) for error in errors for feature in features]
            gradient = np.concatenate([shared, *(error.sum(axis=0) for error in errors)])
            return loss + precisions @ moves**2 / 2, gradient + precisions * moves

        start = np.zeros(len(precisions))
        return weights_of(optimize.minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", tol=1e-5).x)

    def _blocks(self, rows: np.ndarray, weights: _CellWeights) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For some of the rows at a time, which tags they have, and each cell's log odds of being wrong."""
        for block in np.array_split(rows, 1 + len(rows) * len(self._kind.tags) // BLOCK_CELLS):
            has, features = self._cell_features(block)
            yield has, self._cell_logits(has, features, weights)

    def _any_wrong(self, weights: _CellWeights) -> np.ndarray:
        """Each row's log odds that some cell is wrong."""
        blocks = self._blocks(np.arange(len(self.labels)), weights)
        return np.concatenate([_any_of(logits) for _, logits in blocks])

    @cached_property
    def first(self) -> np.ndarray:
        return self._any_wrong(self._usual_weights)

    @cached_property
    def signs(self) -> list[np.ndarray]:
        counts = self._has.getnnz(axis=1)
        return [counts == 0, counts == 1, np.log1p(counts)]

    def learned(self, taught: Taught) -> list[np.ndarray]:
        """The cells' weights are so few that a row's own answer hardly moves them."""
        by_cells = self._any_wrong(self._fitted_weights(taught))
        known = taught.with_values(self.labels)
        is_small = np.prod(self._has.shape) <= FEW_CELLS
        if self.inputs is None or len(known) < MANY_ANSWERS or not is_small:
            return [by_cells]
        return [by_cells, self._by_true_tags(known)]

    def _by_true_tags(self, known: Taught) -> np.ndarray:
        """Many answers can show which words the labellers misread, which the labels themselves never do."""
        has = self._has.toarray()
        true = self._kind.amounts(known.values).toarray()
        x = side_by_side(self._seen, 3 * self._logits.clip(-8, 8), 10 * has)
        logits = out_of_fold(
            lambda places: fit_logits(x[known.rows[places]], true[places], PENALTIES[1]), x, known.rows, self.folds
        )
        return _any_of(np.where(has, -logits, logits))

    def guesses(self, taught: Taught) -> np.ndarray:
        """The likeliest wrong cell is turned, and so is any other that is probably wrong."""
        parts = []
        for has, logits in self._blocks(np.arange(len(self.labels)), self._fitted_weights(taught)):
            turned = (logits > 0) | (logits.argmax(axis=1)[:, None] == np.arange(has.shape[1]))
            parts.append(sparse.csr_matrix(has ^ turned))
        return self._texts_of(sparse.vstack(parts, format="csr"))

    def explained(self, suggested: np.ndarray) -> dict[str, np.ndarray]:
        cells = self._kind.amounts(suggested)
        return {"missing_tags": self._texts_of(cells > self._has), "extra_tags": self._texts_of(cells < self._has)}

    def _texts_of(self, cells: sparse.csr_matrix) -> np.ndarray:
        tags = np.array(self._kind.tags, dtype=object)
        return np.array([self._kind.text(own) for own in np.split(tags[cells.indices], cells.indptr[1:-1])], object)


def _any_of(logits: np.ndarray) -> np.ndarray:
    """For each line of independent events, the log odds that some happen."""
    hazards = np.log1p(np.exp(logits.clip(max=20))).sum(axis=1, dtype=np.float64)
    return np.log(np.expm1(hazards.clip(1e-6, 20)))
