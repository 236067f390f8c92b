"""The predictions that need no person, as a run's report shows them."""

import numpy as np
import pandas as pd

from surelabel.conformal.acceptance import Trial
from surelabel.core.intervals import clopper_pearson
from surelabel.core.labels import Column, class_counts
from surelabel.core.probs import Probs
from surelabel.report.run import Run

LEAST_ROWS = 20


def trial_of(run: Run) -> Trial | None:
    """The predictions for the meta rows, since looking at those spends no guarantee; or else those of the preview."""
    if run.predictor and run.predictor.rehearsal and len(run.predictor.rehearsal) >= LEAST_ROWS:
        return run.predictor.rehearsal
    if not run.preview:
        return None
    sets = run.preview.sets
    codes = Column.of(run.preview.labels, "labels").codes(sets.classes)
    return Trial.of(Probs.of(sets.probabilities), np.arange(len(codes)), codes)


def by_class(trial: Trial, threshold: float, classes: np.ndarray) -> pd.DataFrame:
    """For each predicted class: its rows, those accepted, the mistakes among those, and an interval for their share.

    The classes whose mistakes are most clearly frequent come first.
    """
    accepted = trial.sureness >= threshold
    counts = {
        "rows": class_counts(trial.predicted, len(classes)),
        "accepted": class_counts(trial.predicted[accepted], len(classes)),
        "mistakes": class_counts(trial.predicted[accepted & trial.wrong], len(classes)),
    }
    low, high = clopper_pearson(counts["mistakes"], counts["accepted"])
    table = pd.DataFrame({"label": classes, **counts, "low": low, "high": high})
    return table[table["rows"] > 0].sort_values(["low", "rows"], ascending=False)
