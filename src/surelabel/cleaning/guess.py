"""The guess of how many wrong labels are left. It carries no guarantee."""

import numpy as np

from surelabel.cleaning.progress import Progress
from surelabel.cleaning.risk import Opinion


def chances_of_wrong(progress: Progress, opinion: Opinion) -> np.ndarray:
    """For each row, that the label which it has now is wrong."""
    risks = opinion.risks[int(progress.goal.relabel)] * ~progress.checked
    if progress.walk:
        risks[progress.walk.rows] = _walked_risks(progress, risks)
    return risks


def _walked_risks(progress: Progress, risks: np.ndarray) -> np.ndarray:
    """The model's risks, scaled to what the catches show: each stands for (1 − chance) / chance missed labels."""
    walk = progress.walk
    assert walk is not None
    walked = risks[walk.rows]
    missed = np.sum(1 / walk.chances[: len(progress.catches)] - 1)
    prior = 1 / max(walk.chances.min(initial=1), 1e-9)  # the model's view counts as much as one catch
    return (walked * (missed + prior) / (walked.sum() + prior)).clip(max=1)
