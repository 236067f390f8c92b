"""The classes that the accepted predictions hardly ever find, although their bound holds."""

import numpy as np
from scipy import special

from surelabel.conformal.acceptance import Trial
from surelabel.core.errors import quoted
from surelabel.core.labels import class_counts

HARDLY_EVER = 1 / 4  # of the share of all rows that get a right accepted prediction
BY_CHANCE = 0.01  # a class that is no worse off than the others looks this bad at most so often


def overlooked(trial: Trial, true: np.ndarray, threshold: float, classes: np.ndarray) -> str:
    """A warning about the classes that are hardly ever among the right accepted predictions, if there are any.

    Args:
        true: the code of each row's true label.
    """
    accepted = trial.sureness >= threshold
    right = accepted & ~trial.wrong
    members = class_counts(true, len(classes))
    found = class_counts(true[right], len(classes))
    is_seldom = found <= HARDLY_EVER * right.mean() * members
    codes = np.flatnonzero(is_seldom & (special.bdtr(found, members, right.mean()) <= BY_CHANCE))
    if not len(codes):
        return ""
    code, *others = codes[np.argsort(-members[codes], kind="stable")]
    mistaken = int(np.sum(accepted & trial.wrong & (true == code)))
    left = int(np.sum(~accepted & (true == code)))
    also = f" The same goes for {quoted(classes[others], most=5)}." if others else ""
    return (
        f"The accepted predictions hardly ever find {quoted(classes[[code]])}. Of its {members[code]:,} calibration "
        f"rows, they got {found[code]:,} right and {mistaken:,} wrong, and left {left:,} "
        f"to a person.{also} The bound is for all classes together, so don't rely on it to find that class. With "
        "--by-class (by_class=True), the sets have a promise for each class."
    )
