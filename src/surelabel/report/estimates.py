"""A job's estimates as tables and sentences, for the terminal, the report, the page and JSON alike."""

import json
import math
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from surelabel.cleaning.estimates.figures import NO_GUARANTEE, Estimator, Figures
from surelabel.cleaning.estimates.questions import LEAD, LISTED, MEAN, RIGHT_SHARE, Asked, Question
from surelabel.cleaning.state import cleaned_texts
from surelabel.core.errors import without_warnings
from surelabel.core.guarantee import Guarantee
from surelabel.core.schema import encode
from surelabel.jobs.commands import naming_job

MOST_LINES = 60  # of a table or a plot
FEW_DIFFERENCES = 12


@dataclass(frozen=True)
class Listing:
    """A table of text. Its first ``n_names`` columns hold names, and the others figures."""

    title: str
    header: list[str]
    lines: list[list[str]]
    n_names: int
    remark: str = ""


@dataclass(frozen=True)
class Estimates:
    """``by``, ``model`` and ``rival`` are what the user called the columns.

    Attributes:
        asked: the figures for each segment, or those of the ``whole`` table if there is none.
        counted: each figure by the labels as they stand, where that means something.
        accuracies: in a comparison, each model's own, if the checks bear on all rows.
        right: beside a mean or the tags' shares, the share of the given labels that were right.
    """

    job: Path
    by: str | None
    model: str | None
    rival: str | None
    whole: Figures
    asked: Figures
    counted: np.ndarray
    accuracies: dict[str, Figures]
    n_checked: int
    right: "Estimates | None" = None

    @classmethod
    def of(cls, estimator: Estimator, asked: Asked, job: Path, names: tuple[str | None, ...]) -> Self:
        by, model, rival = names
        question = estimator.question(asked)
        figures = estimator.figures(question)
        whole = estimator.figures(question.of_the_whole()) if by else figures
        accuracies = {}
        if model and rival:
            for name, predictions in ((model, asked.predictions), (rival, asked.versus)):
                own = estimator.answer(Asked(predictions=predictions))
                if not own.uncovered:
                    accuracies[name] = own
        right = None
        if question.codes is not None:
            right = cls.of(estimator, replace(asked, subject=RIGHT_SHARE), job, names)
        counted = _counted(estimator, question)
        return cls(job, by, model, rival, whole, figures, counted, accuracies, int(estimator.answered.sum()), right)

    @property
    def subject(self) -> str:
        return self.asked.question.subject

    @property
    def guarantee(self) -> Guarantee:
        return replace(self.asked.guarantee, advice=naming_job(self.asked.guarantee.advice, self.job))

    @property
    def lead(self) -> str:
        """The answer in a sentence, if it is one figure."""
        if self.subject in LISTED:
            return ""
        found = self.whole.estimate()
        low, high = found.interval
        if not self.model and (found.guarantee.level == "none" or math.isnan(found.value)):
            return f"These checks can't tell the true {self.subject}."
        if self.subject == MEAN:
            return f"The true mean is {_written(self.whole, found.value)} ({_range(self.whole, low, high)})."
        if self.subject == RIGHT_SHARE:
            return f"Of the table's own labels, {found.value:.1%} are right ({_range(self.whole, low, high)})."
        if found.guarantee.level == "none":
            return f"These checks can't tell {'which model is better' if self.rival else 'how accurate the model is'}."
        if not self.rival:
            return f"{self.model} is right for {found.value:.1%} of the rows ({_range(self.whole, low, high)})."
        n_differ = int(self.whole.question.among.sum())
        if not n_differ:
            return f"{self.model} and {self.rival} predict the same for every row."
        differ = f"They differ on {n_differ:,} of {len(self.whole.question.among):,} rows."
        if low == high == 0:
            return f"{self.model} and {self.rival} are right equally often. {differ}"
        if low <= 0 <= high:
            points = _written(self.whole, found.value, signed=True)
            gap = f"{points} points ({_range(self.whole, low, high, signed=True)})"
            return f"These checks can't tell which is better: {self.model} minus {self.rival} is {gap}. {differ}"
        better, worse = (self.model, self.rival) if low > 0 else (self.rival, self.model)
        least, most = sorted([100 * abs(low), 100 * abs(high)])
        span = "exactly" if low == high else f"95% interval {least:.1f} to {most:.1f}"
        return f"{better} is better than {worse}, by {100 * abs(found.value):.1f} points of accuracy ({span}). {differ}"

    @property
    def listings(self) -> list[Listing]:
        listings = [self._of_the_whole()]
        if self.by:
            listings.append(self._of_segments())
            if self.asked.guarantee.level != "none" and len(self.asked.question.segments) > 1:
                listings.append(self._of_differences())
        return listings + (self.right.listings if self.right else [])

    @property
    def _title(self) -> str:
        if self.subject in LISTED:
            return "True share"
        if not self.model:
            return "True mean" if self.subject == MEAN else "Share of right labels"
        return f"Lead of {self.model} over {self.rival}" if self.rival else f"True accuracy of {self.model}"

    def _of_the_whole(self) -> Listing:
        frame = _frame(self.whole)
        if self.subject == RIGHT_SHARE:
            line = ["All rows", *_cells(self.whole, next(frame.itertuples()))]
            return Listing(self._title, ["", "Estimate", "95% interval"], [line], 1)
        if not self.model:
            listed = LISTED.get(self.subject, "")
            lines = [
                [str(line.Index) if listed else "All rows", *_cells(self.whole, line), _written(self.whole, counted)]
                for line, counted in zip(frame.itertuples(), self.counted, strict=True)
            ]
            header = [listed.capitalize(), self._title, "95% interval", "By the labels"]
            return _shortened(Listing(f"Each {listed}'s true share" if listed else self._title, header, lines, 1))
        lines = [[f"Accuracy of {name}", *_cells(own, next(_frame(own).itertuples()))] for name, own in self._models]
        if self.rival:
            lines.append([f"{self._title}, in points", *_cells(self.whole, next(frame.itertuples()))])
        return Listing("By the true labels", ["", "Estimate", "95% interval"], lines, 1)

    @property
    def _models(self) -> list[tuple[str | None, Figures]]:
        return [*self.accuracies.items()] if self.rival else [(self.model, self.whole)]

    def _of_segments(self) -> Listing:
        segments = self.asked.question.segments
        n_outcomes = len(self.asked.question.outcomes)
        lines = []
        for number, line in enumerate(_frame(self.asked).itertuples()):
            at = number // n_outcomes
            counts = [f"{segments.sizes[at]:,}", f"{self.asked.checked[at]:,}"]
            lines.append([*_names(line.Index), *_cells(self.asked, line), *counts])
        names = self._headings(self.by)
        header = [*names, "Points" if self.rival else "Estimate", "95% interval", "Rows", "Checked"]
        return _shortened(Listing(f"{self._title}, by {self.by}", header, lines, len(names)))

    def _headings(self, *first: str | None) -> list[str]:
        return [*map(str, first), LISTED[self.subject].capitalize()] if self.subject in LISTED else [*map(str, first)]

    def _of_differences(self) -> Listing:
        gaps = self.asked.differences()
        clear = gaps[(gaps["low"] > 0) | (gaps["high"] < 0)]
        remark = f"Clear differences, whose intervals exclude 0: {len(clear):,} of {len(gaps):,}."
        shown = gaps
        if len(gaps) > FEW_DIFFERENCES:
            shown = clear.iloc[np.argsort(-clear["value"].abs().to_numpy(), kind="stable")[:FEW_DIFFERENCES]]
            remark += " The largest of those are listed, and --json has all." if len(clear) else " --json has all."
        if len(gaps) > 1 and self.asked.guarantee.level != "exact":
            remark += " About 1 interval in 20 misses, so one that you pick from many for its size may mislead."
        lines = [[*_names(line.Index), *_cells(self.asked, line, signed=True)] for line in shown.itertuples()]
        names = self._headings(self.by, "Minus")
        header = [*names, "Difference" if self.subject == MEAN else "Points", "95% interval"]
        title = f"{self._title}: differences" if self.subject == RIGHT_SHARE else "Differences between segments"
        return Listing(title, header, lines, len(names), remark)

    def plot(self) -> str | None:
        """None for figures without a guarantee, which have no intervals."""
        from surelabel.report import plots  # Matplotlib is slow to load
        from surelabel.report.drawing import drawn

        if self.asked.guarantee.level == "none":
            return None
        frame = _frame(self.asked)[:MOST_LINES]
        if self.subject not in LISTED and not self.by:
            frame = frame.set_axis([self.model or "All rows"])
        height = 1 + 0.24 * len(frame)
        return drawn(
            partial(plots.intervals, label=self._title, shares=self.subject != MEAN), frame, height=height, width=6.4
        )

    def summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = {
            "subject": self.subject,
            "rows": len(self.asked.question.among),
            "checks": self.n_checked,
            "by": self.by,
            "prediction": self.model,
            "versus": self.rival,
            "guarantee": encode(self.guarantee, tagged=False),
            "estimates": _records(_frame(self.whole)),
        }
        if self.by:
            segments = self.asked.question.segments
            sizes = pd.DataFrame({"rows": segments.sizes, "checked": self.asked.checked})
            each = sizes.loc[sizes.index.repeat(len(self.asked.question.outcomes))]
            summary["segments"] = _records(_frame(self.asked).assign(**each.to_dict("list")))
            with without_warnings():
                summary["differences"] = _records(self.asked.differences())
        summary["accuracies"] = [
            {"prediction": name, **_records(_frame(own))[0], "guarantee": encode(own.guarantee, tagged=False)}
            for name, own in self.accuracies.items()
        ]
        if self.right:
            summary["right"] = self.right.summary()
        return summary


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    lines = frame.reset_index().drop(columns="figure", errors="ignore")
    return list(json.loads(lines.to_json(orient="records", double_precision=12)))


def _counted(estimator: Estimator, question: Question) -> np.ndarray:
    rows = np.arange(len(estimator.answers))
    labels = np.where(estimator.answered, estimator.answers, estimator.checks.cleaned)
    if estimator.written is None or question.codes is None:
        return np.array([outcome(rows, labels).mean() for outcome in question.outcomes.values()])
    texts = cleaned_texts(estimator.written, labels, estimator.values)
    labelled = pd.notna(texts)
    totals = np.ravel(estimator.written.kind.amounts(texts[labelled]).sum(axis=0))
    if question.subject == MEAN:
        return totals / (labelled.sum() or np.nan)
    return np.append(totals, np.sum(~labelled))[: len(question.outcomes)] / len(rows)


def _names(index: Any) -> list[str]:
    return [str(name) for name in (index if isinstance(index, tuple) else [index])]


def _frame(figures: Figures) -> pd.DataFrame:
    with without_warnings():  # whatever is printed has the guarantee beside it
        return figures.to_frame()


def _written(figures: Figures, value: float, *, signed: bool = False) -> str:
    """A share as a percentage, a difference of shares in points, and a mean to a thousandth of the labels' span."""
    sign = "+" if signed else ""
    if math.isnan(value):
        return "no number"
    if figures.question.subject == MEAN:
        digits = max(0, 3 - round(math.log10(figures.question.span)))
        return f"{value:{sign}z,.{digits}f}"
    return f"{100 * value:+z.1f}" if signed else f"{value:.1%}"


def _span(figures: Figures, low: float, high: float, *, signed: bool) -> str:
    return " to ".join(_written(figures, end, signed=signed) for end in (low, high))


def _range(figures: Figures, low: float, high: float, *, signed: bool = False) -> str:
    if figures.guarantee.level == "exact":
        return "exactly"
    return f"95% interval {_span(figures, low, high, signed=signed)}"


def _cells(figures: Figures, line: Any, *, signed: bool = False) -> list[str]:
    signed = signed or figures.question.subject == LEAD
    value = _written(figures, line.value, signed=signed)
    if figures.guarantee.level == "none":
        return [value, NO_GUARANTEE]
    if math.isnan(line.value):
        return [value, ""]
    return [value, "exact" if line.low == line.high else _span(figures, line.low, line.high, signed=signed)]


def _shortened(listing: Listing) -> Listing:
    if len(listing.lines) <= MOST_LINES:
        return listing
    remark = f"These are the first {MOST_LINES} of {len(listing.lines):,} lines. --json has all."
    return replace(listing, lines=listing.lines[:MOST_LINES], remark=remark)
