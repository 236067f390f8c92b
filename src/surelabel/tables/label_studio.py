"""Label Studio's JSON export: an array of tasks, each with its data and the choices that people made."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from surelabel.core.errors import warn
from surelabel.tables.headers import name_key

NOBODY = "(nobody named)"
Row = dict[str, Any]


@dataclass(frozen=True)
class Tasks:
    """Each task's data become columns. So does each question, which is a ``Choices`` tag, under the tag's name."""

    tasks: list[Row]

    @classmethod
    def among(cls, rows: list[Row], wanted: Collection[str]) -> "Tasks | None":
        """In the order in which they were imported. None if these are other rows, or a task's own key is wanted."""
        if not rows or not all(isinstance(row.get("data"), dict) and _annotations_key(row) for row in rows):
            return None
        own_keys = set(map(name_key, rows[0])) - {"id", *map(name_key, rows[0]["data"])}
        if not own_keys.isdisjoint(wanted):
            return None
        is_numbered = all(isinstance(row.get("id"), int) for row in rows)
        return cls(sorted(rows, key=lambda row: row["id"]) if is_numbered else rows)

    @cached_property
    def questions(self) -> list[str]:
        return list(dict.fromkeys(name for task in self.tasks for _, choices in _answers(task) for name in choices))

    @cached_property
    def _fields(self) -> set[str]:
        return {name_key(name) for task in self.tasks for name in task["data"]} | set(map(name_key, self.questions))

    @property
    def id_column(self) -> str:
        return "task_id" if "id" in self._fields else "id"

    @property
    def annotator_column(self) -> str:
        return "completed_by" if "annotator" in self._fields else "annotator"

    def rows(self, wanted: Collection[str]) -> list[Row]:
        """A row for each vote, if the column of annotators is ``wanted``. Otherwise a row for each task."""
        if name_key(self.annotator_column) in wanted:
            return list(self._votes([name for name in self.questions if name_key(name) in wanted] or self.questions))
        return list(self._majorities())

    def _content(self) -> Iterator[tuple[Row, Row]]:
        for place, task in enumerate(self.tasks, 1):
            yield task, {self.id_column: task.get("id", place)} | task["data"]

    def _votes(self, questions: list[str]) -> Iterator[Row]:
        for task, content in self._content():
            answers: list[tuple[str | None, Row]]
            answers = [(who, choices) for who, choices in _answers(task) if choices.keys() & set(questions)]
            for who, choices in answers or [(None, {})]:
                yield content | {self.annotator_column: who} | {name: choices.get(name) for name in questions}

    def _majorities(self) -> Iterator[Row]:
        """The annotator is one who gave the majority's answer."""
        n_tied = 0
        for task, content in self._content():
            row = content | {self.annotator_column: None} | dict.fromkeys(self.questions)
            for question in self.questions:
                votes = [(who, choices[question]) for who, choices in _answers(task) if question in choices]
                counts = Counter(str(choice) for _, choice in votes)
                winners = [(who, choice) for who, choice in votes if 2 * counts[str(choice)] > len(votes)]
                if winners:
                    row[self.annotator_column], row[question] = winners[0]
                n_tied += bool(votes and not winners)
            yield row
        if n_tied:
            warn(f"On {n_tied:,} of Label Studio's tasks no answer has a majority, so they count as unanswered.")


def _annotations_key(task: Row) -> str | None:
    return next((key for key in ("annotations", "completions") if isinstance(task.get(key), list)), None)


def _answers(task: Row) -> Iterator[tuple[str, Row]]:
    """Each annotation's author, and their choices by question. Drafts and a model's predictions are no votes."""
    for annotation in task[str(_annotations_key(task))]:
        if not isinstance(annotation, dict) or annotation.get("was_cancelled") or annotation.get("skipped"):
            continue
        choices = {}
        for result in annotation.get("result") or ():
            match result:
                case {"type": "choices", "from_name": str(question), "value": {"choices": [first, *others]}}:
                    choices[question] = sorted(map(str, [first, *others])) if others else first
        yield _author(annotation.get("completed_by")), choices


def _author(user: Any) -> str:
    if isinstance(user, dict):
        user = user.get("email") or user.get("id")
    return NOBODY if user is None else str(user)
