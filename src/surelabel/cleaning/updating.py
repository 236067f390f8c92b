"""``Cleaning.update``: knowing again the rows of a table that is held in memory."""

from typing import Any

import numpy as np
import pandas as pd

from surelabel.cleaning.matching import Moves, RowKeys, id_keys, match, score_keys
from surelabel.cleaning.progress import Progress
from surelabel.cleaning.setting_up import Start
from surelabel.core.arrays import to_numpy_or_pandas
from surelabel.core.errors import InputError
from surelabel.core.labels import MISSING, UNKNOWN, Column
from surelabel.core.probs import Probs
from surelabel.kinds.labels import label_keys
from surelabel.model.arguments import coded_labels

Known = dict[str, Any]  # the fields of RowKeys, and the names of the ``columns`` that the contents cover


def coded_again(earlier: np.ndarray, labels: Any, probs: Probs | None, classes: Any) -> tuple[np.ndarray, np.ndarray]:
    """As ``coded_labels``. The ``earlier`` classes stay, even if no label has one now."""
    if classes is not None or (probs is not None and (probs.names is not None or probs.n_classes != len(earlier))):
        return coded_labels(labels, probs, classes)
    column = Column.of(labels, "labels")
    strays = column.names(column.codes(earlier) == UNKNOWN)
    if strays and probs is None:
        earlier = Column.of([*earlier.tolist(), *strays], "labels").sorted_classes()
    return coded_labels(labels, probs, earlier)


def known_by(ids: Any, X: Any, probs: Probs | None, estimator: Any, columns: list[str] | None = None) -> Known:
    """If X has all the ``columns``, its others don't count."""
    known = {"ids": id_keys(ids), "contents": None, "scores": None, "columns": None}
    if X is None:
        return known | {"scores": score_keys(probs) if known["ids"] is None else None}
    from surelabel.features.inputs import content_keys  # scikit-learn is slow to load
    from surelabel.model.table import rows_for

    X = to_numpy_or_pandas(X)
    if isinstance(X, pd.DataFrame):
        X = X.rename(columns=str)
        if columns and set(columns) < set(X.columns):
            X = X[columns]
        known["columns"] = X.columns.tolist()
    return known | {"contents": content_keys(rows_for(X, estimator))}


def earlier_label_keys(old: Progress) -> list[np.ndarray]:
    """The ``old_labels`` of ``match``, for labels that aren't classes."""
    return [label_keys(old.given_names()), label_keys(old.label_names(old.labels()))]


def moves_between(old: Progress, then: Known, now: Known, start: Start) -> Moves:
    before, after = (RowKeys(known.get("ids"), known.get("contents"), known.get("scores")) for known in (then, now))
    if start.written is None:
        codes = np.append(Column.of(old.classes, "classes").codes(start.classes), MISSING)
        moves = match(before, after, [codes[old.given], codes[old.labels()]], start.given)
    else:
        moves = match(before, after, earlier_label_keys(old), label_keys(start.written.texts))
    if then.get("ids") is not None and moves.edited > moves.kept.sum():
        raise InputError(
            "Most rows with one of the job's ids have other content, so this looks like another table, and nothing was "
            "changed. If only the features were computed anew, call update with the ids and without X first."
        )
    if (n_copies := _answered_copies(old, before, after, moves)) and moves.kept.any():
        raise InputError(
            f"{n_copies:,} answered rows have copies in X or probs, and can't be told from those, so nothing was "
            "changed. Give the rows ids: call update with the table as it was and its ids, and then with the new one."
        )
    if moves.kept.any():
        return moves
    raise InputError(
        "None of the job's rows can be found in this table, so nothing was changed. Pass the whole table as it is now. "
        "Its rows are known by their ids, if the job began with ids, or else by X or probs, or else by their order."
    )


def _answered_copies(old: Progress, before: RowKeys, after: RowKeys, moves: Moves) -> int:
    """How many answers would be lost although a row like theirs is there."""
    if before.ids is not None and after.ids is not None:
        return 0
    then, now = (keys.scores if keys.contents is None else keys.contents for keys in (before, after))
    if then is None or now is None:
        return 0
    return int(np.isin(then[old.checked & ~moves.kept], np.delete(now, moves.to[moves.kept])).sum())
