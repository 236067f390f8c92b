"""A label that is one of some classes. A job's codes are then the classes themselves, and no verdicts."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from surelabel.core.labels import RIGHT, UNCLEAR, UNKNOWN, WRONG, Column, class_array, spelling_key, with_lookalikes
from surelabel.kinds.answers import NO_LABEL_CODES, Answers, no_label_meant, sign_in
from surelabel.kinds.contract import Kind


@dataclass(frozen=True)
class ClassKind(Kind):
    """A class is its own text."""

    name = "class"
    shows_label = False

    names: tuple[Any, ...] = ()

    @classmethod
    def of(cls, cells: list[Any], *, tolerance: float | None, names: Any) -> Self:
        return cls(tuple(Column.of(cells, "labels").sorted_classes().tolist() if names is None else names))

    def text(self, cell: Any) -> Any:
        return cell

    def value(self, text: str) -> Any:
        return text

    def differs(self, label: str, answer: str) -> bool:
        return spelling_key(label) != spelling_key(answer)

    @property
    def wrong_when(self) -> str:
        return "A label is wrong if its row belongs to another class."

    @property
    def how_to_answer(self) -> str:
        return 'Give a class, "unclear" if nobody can tell, or "no class" if none fits.'

    def control(self) -> dict[str, Any]:
        return {}

    @property
    def classes(self) -> np.ndarray:
        return class_array(self.names)

    @property
    def choices(self) -> list[Any]:
        return list(self.names)

    def coded(self, answers: Any, labels: np.ndarray) -> Answers:
        """RIGHT names the given class. After WRONG the true class is as unknown as after UNCLEAR."""
        classes = self.classes
        column = Column.of(answers, "answers", length=len(labels))
        codes = column.codes(classes)
        for at, value in enumerate(column.values):
            strays = (codes == UNKNOWN) & (column.index == at)
            meant = UNCLEAR if sign_in(value) is WRONG else no_label_meant(value)
            if meant:
                codes[strays] = NO_LABEL_CODES[meant]
            elif sign_in(value) is RIGHT:
                given = Column.of(labels[strays], "labels").codes(classes)
                codes[strays] = np.where(given >= 0, given, UNKNOWN)
        names = with_lookalikes(column.names(codes == UNKNOWN), self.names)
        problem = names and f"These answers are no class: {names}. {self.how_to_answer}"
        return Answers(codes, np.full(len(codes), None), problem)
