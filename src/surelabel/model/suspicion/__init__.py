"""The models of suspicion for labels that aren't classes. A new kind lists its own in ``MODELS``."""

import re
from typing import Any

import numpy as np
import pandas as pd

from surelabel.checks.drawing import assign_folds
from surelabel.checks.record import CheckRecord
from surelabel.core.arrays import to_numpy_or_pandas
from surelabel.core.errors import InputError
from surelabel.features.evidence import evidence_matrix
from surelabel.features.inputs import copy_numbers
from surelabel.features.matrix import Features, encoders_for
from surelabel.kinds.labels import Labels
from surelabel.learners.crossfit import fold_count
from surelabel.model.suspicion.contract import Suspicion
from surelabel.model.suspicion.numbers import NumberSuspicion
from surelabel.model.suspicion.tags import TagsSuspicion
from surelabel.model.suspicion.texts import TextSuspicion
from surelabel.model.table import rows_for

MODELS: dict[str, type[Suspicion]] = {"number": NumberSuspicion, "tags": TagsSuspicion, "text": TextSuspicion}
RISES_WITH_DOUBT = re.compile("doubt|entrop|error|loss|perplex|risk|suspic|uncertain|wrong|disagree", re.IGNORECASE)


def suspicion_of(
    labels: Labels, record: CheckRecord, *, X: Any = None, evidence: Any = None, encoder: Any = None
) -> Suspicion:
    """Its folds keep the record's groups together, and the copies in X. Its models are fitted on first use."""
    features = inputs = None
    if X is not None:
        X = rows_for(X, None)
        if X.shape[0] != len(labels):
            raise InputError(f"X has {X.shape[0]:,} rows for {len(labels):,} labels.")
        record = record.with_copies(copy_numbers(X), keep=False)
        features, inputs = Features.fit(X, encoders_for(X, encoder))
    evidence = to_numpy_or_pandas(evidence)
    matrix = evidence_matrix(evidence, len(labels))
    folds = assign_folds(record.together, fold_count(len(labels)), record.seed)
    return MODELS[labels.kind.name](
        labels, features, inputs, matrix, _leaning(evidence, len(labels)), folds, record.seed
    )


def _leaning(evidence: Any, n_rows: int) -> np.ndarray:
    """A column of numbers is taken for a confidence, unless its name says that it measures doubt."""
    leanings = []
    for name, column in pd.DataFrame(evidence).infer_objects().items():
        ranks = evidence_matrix(column, n_rows) if column.dtype.kind in "biuf" else None
        if ranks is not None and column.nunique() > 1:
            leanings.append(ranks[:, 0] if RISES_WITH_DOUBT.search(str(name)) else -ranks[:, 0])
    return np.mean(leanings, axis=0) if leanings else np.zeros(n_rows)
