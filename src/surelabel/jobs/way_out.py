"""The ways from a withheld certificate to a true one. Each runs as printed, and one of them is enough."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from surelabel.cleaning.checkers import resting_on
from surelabel.cleaning.progress import Progress
from surelabel.cleaning.promises import PRECISION, RECALL, strictest
from surelabel.core.errors import counted
from surelabel.jobs.commands import Commands, Step, shell_line, unused
from surelabel.jobs.runs import CORRECTIONS
from surelabel.tables.source import Source

WAY_OUT = "Take back the answers that you doubt, and have someone whom you trust check those rows."
MOST_OFFERED = 5  # checkers


@dataclass(frozen=True)
class _Checker:
    """One person's part in the job. The name is "" for the answers that have none.

    Attributes:
        alone: the answers that nobody else gave.
        changed: how many of those differ from the given label.
        second_looks: the deliberate ones that they gave.
        contested: their answers that another look went against.
    """

    name: str
    alone: int
    changed: int
    second_looks: int
    contested: int

    @classmethod
    def of(cls, progress: Progress, name: str) -> "_Checker":
        looks = progress.looks
        rows = resting_on(looks, name)
        seconds = [comparison for comparison in looks.compared.values() if comparison.look.by == name]
        contested = sum(comparison.differed for comparison in seconds)
        for row, seen in looks.of_row.items():
            differed = row in looks.compared and looks.compared[row].differed
            contested += sum(look.by == name and (differed or look.code != progress.answers[row]) for look in seen)
        changed = int(np.sum(progress.answers[rows] != progress.given[rows]))
        return cls(name, len(rows), changed, len(seconds), contested)

    @property
    def words(self) -> str:
        parts = []
        if self.alone:
            parts.append(f"{counted(self.alone, 'answer')}, which changed {counted(self.changed, 'label')}")
        if self.second_looks:
            parts.append(counted(self.second_looks, "second look"))
        whose = f"Those by {self.name}" if self.name else "Those without a name"
        return f"{whose}: {', and '.join(parts)}."


def ways_out(
    progress: Progress, reasons: Collection[str], source: Source, job: Path, batch: int | None = None
) -> list[Step]:
    """The likeliest comes first. ``batch`` is the size of the job's batches, if it works by them."""
    resume = shell_line("clean", job, batch=batch)
    ways = []
    for name, words in _doubted(progress, reasons).items():
        whose = {"all": True} if name is None else {"by": name} if name else {"unnamed": True}
        ways.append(Step(words, [shell_line("recheck", job, **whose), resume]))
    if "sample_refutes" in reasons and progress.draw is None:
        ways.append(_without_the_sample(progress, source, job, batch))
    return ways


def ways_out_in_python(progress: Progress, reasons: Collection[str]) -> list[Step]:
    """For a job without a folder."""
    return [
        Step(words, ["job.recheck()" if name is None else f"job.recheck({name!r})", "surelabel.open_page(job)"])
        for name, words in _doubted(progress, reasons).items()
    ]


def choice_of(ways: list[Step]) -> str:
    """What to say before listing them."""
    return f"{WAY_OUT} Choose one of these. The likeliest is first." if len(ways) > 1 else WAY_OUT


def _doubted(progress: Progress, reasons: Collection[str]) -> dict[str | None, str]:
    """Whose answers could be taken back, as ``Cleaning.recheck`` names them, and those answers in words."""
    checkers = _likeliest_first(progress, reasons)
    doubted: dict[str | None, str] = {}
    if len(checkers) > 1:
        doubted = {checker.name: checker.words for checker in checkers[:MOST_OFFERED]}
    return doubted | {None: f"All {counted(int(progress.checked.sum()), 'answer')}."}


def _likeliest_first(progress: Progress, reasons: Collection[str]) -> list[_Checker]:
    """Wrong labels were missed by whoever changed the fewest. Slips are by whoever was contradicted most."""
    looks = progress.looks
    names = {look.by for seen in looks.of_row.values() for look in seen}
    names |= {comparison.look.by for comparison in looks.compared.values()}
    everyone = (_Checker.of(progress, name) for name in sorted(names))
    checkers = [checker for checker in everyone if checker.alone or checker.second_looks]
    if "sample_refutes" in reasons:
        return sorted(checkers, key=lambda checker: (checker.changed + 1) / (checker.alone + 1))
    return sorted(checkers, key=lambda checker: (-checker.contested, -checker.alone))


def _without_the_sample(progress: Progress, source: Source, job: Path, batch: int | None) -> Step:
    goal = progress.goal
    commands = Commands.of(replace(source, job=None)).with_sample(None)
    line = commands.line(
        "clean",
        "probs",
        "classes",
        "embeddings",
        "evidence",
        corrections=job / CORRECTIONS if (job / CORRECTIONS).exists() else None,
        target=goal.target,
        **_promise_options(progress),
        confidence=goal.confidence,
        relabel=goal.relabel or None,
        batch=batch,
        out=unused(str(job)),
    )
    return Step("None, if the sample that you brought wasn't random: start a job that draws its own.", [line])


def _promise_options(progress: Progress) -> dict[str, Any]:
    names = progress.classes.tolist()
    promises = strictest(progress.promises)
    return {
        kind: [f"{names[promise.code]}={promise.share}" for promise in promises if promise.kind == kind]
        for kind in (PRECISION, RECALL)
    }


def as_advice(ways: list[Step]) -> str:
    """In one text, for a guarantee."""
    each = (f"{way.words} Run " + ", then ".join(f"`{command}`" for command in way.commands) + "." for way in ways)
    return " ".join([WAY_OUT, *each])
