"""All the checks of one cleaning job, each with the way in which its row was chosen."""

from dataclasses import dataclass

import numpy as np

from surelabel.checks.answers import Checks


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class JobChecks:
    """What ``result.checks`` holds. Pass it as ``checks=``, with the labels as they were given.

    Arrays have an entry for each row. Codes are places in ``classes``, and negative where there is no class.

    Attributes:
        sample: the uniformly random rows in the order drawn, as far as a person has come.
        others: every other answer.
        given: the codes of the labels that the job began with.
        cleaned: the codes of the labels that it has now.
        proposals: the code that each row keeps unless it is checked. For a walked row it froze with the coin.
        chances: each row's chance of being checked, fixed before its coin was read, and 1 outside the walk. None
            until the job is finished.
        picked: whether the row's coin said to check it. A row that was answered although its coin said no isn't.
        taught: whether the row's answer has helped to choose other rows to check.
        seed: the job's. With the sample's ``names`` it decides which of those rows calibrate.
    """

    sample: Checks
    others: Checks
    classes: np.ndarray
    given: np.ndarray
    cleaned: np.ndarray
    proposals: np.ndarray
    chances: np.ndarray | None
    picked: np.ndarray
    taught: np.ndarray
    seed: int
