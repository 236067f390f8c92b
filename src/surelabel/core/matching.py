"""Match a table's probability columns to the class names."""

from numbers import Real
from typing import Any

import numpy as np

from surelabel.core.errors import InputError, quoted, warn
from surelabel.core.labels import UNKNOWN, Column, class_array, class_counts, spelling_key
from surelabel.core.probs import Probs


def match_labels(labels: Any, probs: Probs, classes: Any) -> tuple[np.ndarray, np.ndarray]:
    """The names of the probability columns, and each row's label as a column number (or MISSING)."""
    column = Column.of(labels, "labels", length=probs.n_rows)
    names = _column_names(column, probs, classes)
    if len(names) != probs.n_classes:
        raise InputError(
            f"The probabilities have {probs.n_classes} columns, but there are {len(names)} classes ({quoted(names)}). "
            "Name the class of each column."
        )
    if len(set(names.tolist())) < len(names):
        raise InputError(f"Two probability columns have the same class among {quoted(names)}.")
    check_lone_column(probs, names)
    codes = column.codes(names)
    if (codes == UNKNOWN).any():
        strays = column.names(codes == UNKNOWN)
        raise InputError(f"No probability column for the labels {quoted(strays)}. The columns are {quoted(names)}.")
    return names, codes


def _column_names(column: Column, probs: Probs, classes: Any) -> np.ndarray:
    if classes is not None:
        if probs.names is not None and list(classes) != probs.names and set(classes) == set(probs.names):
            raise InputError(
                f"classes ({quoted(classes)}) is in another order than the columns ({quoted(probs.names)})."
            )
        return class_array(classes)
    if probs.names is not None:  # where a column is another spelling of a label, the label's spelling is kept
        labels = Column.of(column.values, "labels")
        spelling = dict(zip(labels.codes(class_array(probs.names)).tolist(), labels.values, strict=True))
        return class_array(
            name if name in labels.values else spelling.get(i, name) for i, name in enumerate(probs.names)
        )
    if all(isinstance(v, Real) and not isinstance(v, bool) and v in range(probs.n_classes) for v in column.values):
        return np.arange(probs.n_classes)
    return column.sorted_classes()


def check_lone_column(probs: Probs, classes: np.ndarray) -> None:
    if probs.lone is not None and spelling_key(probs.lone) == spelling_key(classes[0]):
        raise InputError(
            f"A single column is the probability of the second class, {quoted(classes[1:])}, but this one is named "
            f"{probs.lone!r}. Pass both columns."
        )


def class_order(names: list[Any], classes: np.ndarray) -> np.ndarray | slice:
    """The position of each class among some columns. Columns of which none is a class are taken in order."""
    codes = Column.of(names, "columns").codes(classes)
    if (codes < 0).all() or np.array_equal(codes, np.arange(len(codes))):
        return slice(None)
    if not np.array_equal(np.sort(codes), np.arange(len(codes))):
        raise InputError(f"The columns ({quoted(names)}) aren't the classes ({quoted(classes)}).")
    return np.argsort(codes)


def warn_if_at_chance(codes: np.ndarray, predicted: np.ndarray, p_given: np.ndarray, n_classes: int) -> None:
    """Warn when the log-loss is no better than the class shares'. An overconfident model's can be worse though it
    has learned much, so its likeliest class must be at chance too."""
    labelled = codes >= 0
    n = int(labelled.sum())
    if n < 50:
        return
    shares = class_counts(codes, n_classes) / n
    gains = np.log((p_given[labelled].clip(0) + 1e-6) / (shares[codes[labelled]] + 1e-6))
    if gains.mean() > 1e-4 + gains.std() / np.sqrt(n):
        return
    agreement = np.count_nonzero(codes == predicted) / n
    chance = shares @ class_counts(predicted[labelled], n_classes) / n
    if chance < 1 and agreement <= chance + 2 * np.sqrt(chance * (1 - chance) / n):
        warn(
            f"The likeliest class matches the label in {agreement:.0%} of rows, and chance gives {chance:.0%}. "
            "Either the model has learned nothing, or its columns or rows are in another order than the labels'."
        )
