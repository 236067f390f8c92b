"""A saved model on a test set: its figures, which labels they are about, and why they may differ from its promise."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from surelabel.audit.true_figures import CheckedRows, Estimate, with_interval
from surelabel.checks.drawing import advised_size
from surelabel.checks.reasons import TRAINED_ON, weakened
from surelabel.conformal import metrics
from surelabel.conformal.acceptance import Acceptance
from surelabel.conformal.predictor import SetPredictor
from surelabel.conformal.sets import PredictionSets
from surelabel.core.errors import and_more
from surelabel.core.guarantee import percent
from surelabel.core.intervals import clopper_pearson
from surelabel.core.labels import MISSING, Column
from surelabel.core.schema import encode
from surelabel.jobs.commands import Commands, unused
from surelabel.jobs.inputs import Inputs
from surelabel.report.findings import covers_each_class

NOISY = 0.01  # of the training labels: with more wrong, the test labels are suspect too
SHAPED = "A model has had a say in this table's rows or labels, so it flatters models. Test on the table as it was."
Figure = tuple[float, float, float]  # a value and its interval's ends
Line = tuple[str, str]  # a figure's name, and its value in words


@dataclass(frozen=True)
class Rival:
    """Another run's name, and its sets for the same test rows."""

    name: str
    sets: PredictionSets


@dataclass(frozen=True)
class Evaluation:
    """The sets of a run's ``predictor`` on the ``inputs``.

    Attributes:
        noise: the share of the run's own labels that are wrong, if it has one.
        noise_basis: where that figure comes from, in words.
        rival: the run to compare with, if any.
        trained_on_these: one of the models was trained on these very rows.
        repeats: the rows that are copies or near-copies of training rows, or None if nothing shows that.
    """

    inputs: Inputs
    predictor: SetPredictor
    sets: PredictionSets
    noise: float | None
    noise_basis: str
    rival: Rival | None = None
    trained_on_these: bool = False
    repeats: pd.DataFrame | None = None

    @cached_property
    def given(self) -> dict[str, Any]:
        """The figures by the test set's labels as they are."""
        figures = metrics.evaluate(self.sets, self.inputs.data.labels)
        if self.predictor.acceptance:
            figures["accepted_share"] = float(self.sets.accepted.mean())
            wrong = ~self._matches(self.sets)[self.sets.accepted[self._labelled]]
            if len(wrong):
                figures["accepted_error"] = float(wrong.mean())
                figures["accepted_error_interval"] = [float(end) for end in clopper_pearson(wrong.sum(), len(wrong))]
        if self.rival:
            figures["accuracy_lead"] = figures["accuracy"] - float(self._matches(self.rival.sets).mean())
        return figures

    @cached_property
    def true(self) -> dict[str, Estimate]:
        """The estimates by true labels, if any test row is verified."""
        if not self.inputs.source.verified:
            return {}
        verified = self.inputs.checks()["verified"]
        versus = self.rival.sets if self.rival else None
        rows = CheckedRows.of_sets(self.sets, self.inputs.data.given, verified, versus=versus)
        found = {"accuracy": rows.accuracy(), "coverage": rows.coverage(self.sets)}
        if self.sets.accepted.any():
            right = rows.accuracy(among=self.sets.accepted)
            low, high = right.interval
            found["accepted_error"] = Estimate(1 - right.value, (1 - high, 1 - low), right.guarantee)
        if self.rival:
            # The comparison goes by the two models' predictions alone, as ``true_accuracy`` does by default.
            found["accuracy_lead"] = rows.without_probabilities().lead()
        reasons = [TRAINED_ON] if self.trained_on_these else []
        return {name: replace(part, guarantee=weakened(part.guarantee, reasons)) for name, part in found.items()}

    @property
    def has_true_figures(self) -> bool:
        return bool(self.true) and self.true["accuracy"].guarantee.level != "none"

    @property
    def labels_in_doubt(self) -> bool:
        """Whether the figures rest on test labels of which many are probably wrong."""
        return not self.has_true_figures and (self.noise or 0) > NOISY

    @cached_property
    def _labels(self) -> Column:
        return Column.of(self.inputs.data.labels, "labels")

    @property
    def _labelled(self) -> np.ndarray:
        return self._labels.index != MISSING

    def _matches(self, sets: PredictionSets) -> np.ndarray:
        """For each labelled row, whether the likeliest class is its given label."""
        return (sets.likeliest == self._labels.codes(sets.classes))[self._labelled]

    def as_json(self) -> dict[str, Any]:
        return self.given | {
            "guarantee": encode(self.sets.guarantee, tagged=False),
            "about": "given labels",
            "true": encode(self.true, tagged=False) or None,
            "drift": encode(self.sets.drift, tagged=False),
            "repeats": None if self.repeats is None else self.repeats.to_dict("records"),
            "notes": self.remarks(),
        }

    def tables(self) -> dict[str, list[Line]]:
        """Named figures under each heading."""
        heading = f"By the labels in {self.inputs.source.path}, right or wrong ({self.given['rows']:,} rows)"
        tables = {heading: self._given_lines()}
        if self.has_true_figures:
            heading = f"By the true labels, estimated from {self.inputs.verified.answered.sum():,} checked rows"
            tables[heading] = self._true_lines()
        return tables

    def _given_lines(self) -> list[Line]:
        given = self.given
        coverage = with_interval(given["coverage"], given["coverage_interval"])
        worst = min(given["coverage_by_class"], key=lambda part: (part["high"], part["coverage"]))
        size = f"{given['mean_size']:.2f} ({given['single_share']:.0%} single, {given['empty_share']:.0%} empty)"
        lines = [
            ("Accuracy", f"{given['accuracy']:.1%} of the likeliest labels match"),
            ("Coverage", f"{coverage} of the sets hold the label"),
            ("Worst class", f"{worst['class']}, held in {worst['coverage']:.1%} of its {worst['rows']:,} rows"),
            ("Set size", size),
        ]
        if "accepted_share" in given:
            lines.append(("Accepted", f"{given['accepted_share']:.1%} of the rows"))
        if "accepted_error" in given:
            mistakes = with_interval(given["accepted_error"], given["accepted_error_interval"])
            lines.append(("Mistakes", f"{mistakes} of those"))
        if self.rival:
            lines.append(("Lead", f"{100 * given['accuracy_lead']:+.1f} points of accuracy over {self.rival.name}"))
        return lines

    def _true_lines(self) -> list[Line]:
        lines = [("Accuracy", str(self.true["accuracy"])), ("Coverage", str(self.true["coverage"]))]
        if "accepted_error" in self.true:
            lines.append(("Mistakes", f"{self.true['accepted_error']} of the accepted"))
        return lines

    def remarks(self) -> list[str]:
        lines = [self._on_labels()]
        if self.inputs.shaped:
            lines.append(SHAPED)
        if self.repeats is not None and len(self.repeats) and not self.trained_on_these:
            lines.append(self._on_repeats(self.repeats))
        if self.rival:
            lines.append(self._on_rival(self.rival.name))
        claim = self.sets.guarantee
        lines.append(f"The sets: {claim.headline}. {claim.statement}")
        if claim.bound:
            lines += self._on_coverage(claim.bound)
        if rule := self.predictor.acceptance:
            lines.append(f"The accepted predictions: {rule.guarantee.headline}. {rule.guarantee.statement}")
            if remark := self._on_mistakes(rule):
                lines.append(remark)
        return lines

    @property
    def new_sample(self) -> str:
        return unused("test-verified.csv")

    def commands(self) -> list[str]:
        """The commands that draw and check a sample of the test set, if it needs one."""
        if self.has_true_figures or self.trained_on_these:
            return []
        sample_was_unusable = bool(self.true)
        if not (self.labels_in_doubt or self.rival or sample_was_unusable):
            return []
        return Commands.of(self.inputs.source).sampling(advised_size(len(self.sets)), self.new_sample)

    def _best_figure(self, key: str) -> Figure:
        """By the true labels if there are such figures, and otherwise by the given ones."""
        if self.has_true_figures:
            return self.true[key].value, *self.true[key].interval
        return self.given[key], *self.given[f"{key}_interval"]

    def _on_labels(self) -> str:
        if self.true:
            claim = self.true["accuracy"].guarantee
            if self.has_true_figures:
                opening = "Go by the true figures, as some of the table's labels may be wrong."
            else:
                opening = "There are no true figures."
            return f"{opening} {claim.headline}. {claim.statement} {claim.advice}".strip()
        if self.trained_on_these:
            return f"{TRAINED_ON.words} {TRAINED_ON.advice}"
        if self.labels_in_doubt:
            return (
                f"These figures are probably off: {self.noise_basis}, about {self.noise:.0%} of the training labels "
                "are wrong, and test labels from the same source would be too. "
                "That usually makes a model look worse than it is, or better if it has learned the same mistakes."
            )
        return "These figures take the test labels as true. If some may be wrong, check a sample and pass --verified."

    def _on_repeats(self, repeats: pd.DataFrame) -> str:
        pairs = ", ".join(
            f"{row} (like {nearest})" for row, nearest in repeats[["row", "nearest"]][:5].to_numpy(object)
        )
        return (
            f"{len(repeats):,} of the test rows ({len(repeats) / len(self.sets):.1%}) repeat a training row, or "
            f"nearly: {pairs}{and_more(len(repeats) - 5)}. --json lists all. Unless new rows repeat old ones as often, "
            "those flatter the model."
        )

    def _on_rival(self, name: str) -> str:
        if not self.has_true_figures:
            return "Wrong labels can favour either model, so only checked rows can say which is really better."
        lead = self.true["accuracy_lead"]
        low, high = (100 * end for end in lead.interval)
        if low > 0:
            verdict = "This model is really better"
        elif high < 0:
            verdict = f"{name} is really better"
        else:
            verdict = "The checks can't tell which model is better"
        return (
            f"{verdict}: this one's true accuracy less that of {name} is {100 * lead.value:+.1f} points "
            f"(95% interval {low:+.1f} to {high:+.1f})."
        )

    def _on_coverage(self, bound: float) -> list[str]:
        value, _, high = self._best_figure("coverage")
        promised = percent(bound)
        lines = ["That promise is about whole sets, so the accuracy of single labels can be lower."]
        if self.given["coverage"] < bound <= value:
            lines.append(f"Coverage by the table's labels is below {promised} because some of those labels are wrong.")
        if value < bound:
            lines.append(f"The coverage here is below {promised}. {self._why_below(high, bound)}")
        elif self.given["coverage_by_class"] and not covers_each_class(self.predictor):
            lines.append("It is an average over all classes; --by-class promises it for each.")
        return lines

    def _why_below(self, high: float, bound: float) -> str:
        """Why the coverage, whose interval ends at ``high``, may be below the promised ``bound``."""
        about_true = self.sets.guarantee.about == "true labels"
        if self.has_true_figures and not about_true:
            return "The promise is about given labels only: for one about true labels, fit with verified rows."
        if self.labels_in_doubt and about_true:
            return "The promise is about true labels, and a set that misses a wrong test label counts as a miss here."
        if high >= bound:
            return "The gap is within the chance of so few test rows."
        likely = self.predictor.coverage_range()
        if likely and high >= likely[0]:
            return f"The promise is an average, and one model's is likely {likely[0]:.1%} to {likely[1]:.1%}."
        return (
            "That is more than chance usually gives. "
            f"Perhaps {self._faults_of_test_rows()}, or an assumption in the run's report fails."
        )

    def _on_mistakes(self, rule: Acceptance) -> str | None:
        """Why the accepted predictions hold more mistakes than the rule allows, if they do."""
        if "accepted_error" not in self.given:
            return None
        value, low, _ = self._best_figure("accepted_error")
        above = f"The mistakes by the table's labels are above {percent(rule.max_error)}"
        if value <= rule.max_error:
            if self.given["accepted_error"] > rule.max_error:
                return f"{above} because some of those labels are wrong."
            return None
        if self.labels_in_doubt:
            return f"{above}, but the bound is about true labels, and a wrong test label counts as a mistake here."
        above = f"The mistakes here are above {percent(rule.max_error)}"
        if low <= rule.max_error:
            return f"{above}, by no more than the chance of so few rows."
        return (
            f"{above} by more than chance. Perhaps {self._faults_of_test_rows()}, "
            f"or this calibration is among the {percent(1 - rule.confidence)} that fail."
        )

    def _faults_of_test_rows(self) -> str:
        if self.has_true_figures:
            return "the test rows come from another source"
        return "some test labels are wrong, the test rows come from another source"
