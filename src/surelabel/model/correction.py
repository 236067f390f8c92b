"""Label correction: a soft true label for every row, from a model of the mistakes that the meta rows show."""

import numpy as np

from surelabel.audit.hints import Context
from surelabel.audit.posterior import Posterior
from surelabel.audit.support import LabelSupport
from surelabel.checks.answers import CodedAnswers
from surelabel.core.labels import RARE_ROWS, class_counts
from surelabel.core.probs import Probs

ENOUGH_TO_CORRECT = 20  # meta rows: with fewer, the model of the mistakes is little more than its prior


def support_of(probs: np.ndarray, given: np.ndarray) -> LabelSupport:
    return LabelSupport.of(Probs.of(probs), given, class_counts(given, probs.shape[1]) <= RARE_ROWS)


def soft_labels(
    probs: np.ndarray, given: np.ndarray, counts: np.ndarray, checked: CodedAnswers, context: Context
) -> tuple[np.ndarray, np.ndarray]:
    """P(true label | out-of-sample probabilities, given label), and the rows for which that can be judged."""
    table, support = Probs.of(probs), support_of(probs, given)
    checked = checked.where(support.judged[checked.rows])
    hints = context.hints(table, support, checked)
    posterior = Posterior.fit(table, support, counts, checked, hints)
    return table.rowwise(posterior, given.clip(0), hints.on_label, hints.on_class).astype(np.float32), support.judged
