"""What can be asked of the true labels: each class's share, a model's accuracy, and its lead over another."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from surelabel.cleaning.design import Outcome
from surelabel.cleaning.looks import NO_LABEL_CODES
from surelabel.core.errors import InputError
from surelabel.core.labels import MISSING, UNKNOWN, Column, warn_if_misaligned, with_lookalikes
from surelabel.kinds.answers import STANDS
from surelabel.kinds.numbers import NumberKind
from surelabel.kinds.tags import TagsKind

SHARE = "share"
TAG_SHARE = TagsKind.averaged
MEAN = NumberKind.averaged
RIGHT_SHARE = "share of right labels"
ACCURACY = "accuracy"
LEAD = "difference in accuracy"
BLANK = "(blank)"  # the segment of the rows that have no value
MOST_SEGMENTS = 100
MOST_DIFFERENCES = 500_000
LISTED = {SHARE: "class", TAG_SHARE: "tag"}  # the subjects that have a figure for each of those


@dataclass(frozen=True)
class Segments:
    """Each row's place among the ``names``. The whole table is one segment, and has no names."""

    codes: np.ndarray
    names: list[Any] | None = None

    @classmethod
    def of(cls, by: Any, n_rows: int, name: str = "by") -> Self:
        if by is None:
            return cls(np.zeros(n_rows, np.intp))
        if isinstance(by, str):
            raise InputError(f"by takes a value for each row, such as frame[{by!r}], and not the name of a column.")
        column = Column.of(by, name, length=n_rows)
        if len(column.values) > MOST_SEGMENTS:
            raise InputError(
                f"{name} has {len(column.values):,} different values, and at most {MOST_SEGMENTS} segments can be "
                "compared. Put its values into a few groups, such as months or price bands, in a new column."
            )
        names = column.sorted_classes()
        codes = column.codes(names).astype(np.intp)
        if (codes >= 0).all():
            return cls(codes, names.tolist())
        return cls(np.where(codes < 0, len(names), codes), [*names.tolist(), BLANK])

    def __len__(self) -> int:
        return 1 if self.names is None else len(self.names)

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self))


@dataclass(frozen=True)
class Question:
    """The mean of each outcome in each segment. Outcomes lie from ``least`` to 1.

    Attributes:
        subject: SHARE, TAG_SHARE, MEAN, RIGHT_SHARE, ACCURACY or LEAD.
        among: the rows whose true label matters. The others' outcome is 0.
        models: the codes of each model's predictions.
        codes: what the outcomes take for each row's answer, if not its code in the job.
        origin, span: a mean's figure is the origin, plus the span times that of the outcome.
    """

    subject: str
    outcomes: dict[Any, Outcome]
    segments: Segments
    among: np.ndarray
    least: float = 0
    models: list[np.ndarray] = field(default_factory=list)
    codes: np.ndarray | None = None
    origin: float = 0
    span: float = 1

    def __post_init__(self) -> None:
        if len(self.outcomes) * len(self.segments) * (len(self.segments) - 1) // 2 > MOST_DIFFERENCES:
            raise InputError(
                f"{len(self.outcomes):,} shares in {len(self.segments)} segments have over {MOST_DIFFERENCES:,} "
                "differences. Put the segments into fewer groups."
            )

    @classmethod
    def of_shares(cls, classes: np.ndarray, answers: np.ndarray, segments: Segments) -> Self:
        """An answer that is no class has a share too, once somebody has given it."""
        codes = {name: code for code, name in enumerate(classes.tolist())}
        for no_label, code in NO_LABEL_CODES.items():
            if (answers == code).any():
                codes[no_label.value] = code
        outcomes: dict[Any, Outcome] = {name: partial(_is, code) for name, code in codes.items()}
        return cls(SHARE, outcomes, segments, np.ones(len(answers), bool))

    @classmethod
    def of_models(cls, predicted: np.ndarray, versus: np.ndarray | None, segments: Segments) -> Self:
        if versus is None:
            outcomes: dict[Any, Outcome] = {ACCURACY: partial(_is_right, predicted)}
            return cls(ACCURACY, outcomes, segments, np.ones(len(predicted), bool), models=[predicted])
        outcomes = {LEAD: partial(_lead, predicted, versus)}
        return cls(LEAD, outcomes, segments, predicted != versus, least=-1, models=[predicted, versus])

    @classmethod
    def of_right_labels(cls, segments: Segments) -> Self:
        """For labels that aren't classes."""
        return cls(RIGHT_SHARE, {RIGHT_SHARE: partial(_is, STANDS)}, segments, np.ones(len(segments.codes), bool))

    def plus_or_minus(self, within: float) -> str:
        if self.subject == MEAN:
            return f"±{within:.6g}"
        return f"±{100 * within:.6g} point{'' if within == 0.01 else 's'}"

    def of_the_whole(self) -> Self:
        return replace(self, segments=Segments.of(None, len(self.among)))


@dataclass(frozen=True)
class Asked:
    """A user's arguments, and what messages call each. With no ``subject``, it is the usual one for the kind."""

    by: Any = None
    predictions: Any = None
    versus: Any = None
    names: tuple[str, str, str] = ("by", "predictions", "versus")
    subject: str | None = None

    def segments(self, n_rows: int) -> Segments:
        warn_if_misaligned(by=self.by, predictions=self.predictions, versus=self.versus)
        return Segments.of(self.by, n_rows, self.names[0])

    def question(self, classes: np.ndarray, answers: np.ndarray) -> Question:
        """For labels that are classes."""
        _, first, second = self.names
        segments = self.segments(len(answers))
        if self.predictions is None and self.versus is None:
            return Question.of_shares(classes, answers, segments)
        if self.predictions is None:
            raise InputError(f"{second} is for a comparison, which needs the other model's predictions too.")
        predicted = _coded(self.predictions, classes, len(answers), first)
        versus = None if self.versus is None else _coded(self.versus, classes, len(answers), second)
        return Question.of_models(predicted, versus, segments)


def _is(code: int, _: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return codes == code


def _is_right(predicted: np.ndarray, rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return predicted[rows] == codes


def _lead(predicted: np.ndarray, versus: np.ndarray, rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return (predicted[rows] == codes).astype(np.int8) - (versus[rows] == codes)


def _coded(predictions: Any, classes: np.ndarray, n_rows: int, name: str) -> np.ndarray:
    column = Column.of(predictions, name, length=n_rows)
    codes = column.codes(classes)
    if (codes == UNKNOWN).any():
        strays = with_lookalikes(column.names(codes == UNKNOWN), classes.tolist())
        raise InputError(
            f"In {np.sum(codes == UNKNOWN):,} of its rows, {name} has what is no class of this job: {strays}. A "
            "prediction is the name of one class, spelled as in the labels."
        )
    if (codes == MISSING).any():
        blank = np.flatnonzero(codes == MISSING)
        raise InputError(
            f"{name} has no prediction for {len(blank):,} of the {n_rows:,} rows, the first at position {blank[0]:,}. "
            "Every row needs one."
        )
    return codes
