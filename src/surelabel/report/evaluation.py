"""A saved model on a test set: its figures, which labels they are about, and why they may differ from its promise."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from surelabel.audit.true_figures import Estimate, true_accuracy, true_accuracy_of_sets, true_coverage
from surelabel.checks.drawing import advised_size
from surelabel.checks.reasons import TRAINED_ON, weakened
from surelabel.conformal import metrics
from surelabel.conformal.predictor import SetPredictor
from surelabel.conformal.sets import PredictionSets
from surelabel.core.guarantee import percent
from surelabel.core.intervals import clopper_pearson
from surelabel.core.labels import MISSING, Column
from surelabel.core.schema import encode
from surelabel.jobs.inputs import Inputs
from surelabel.report.commands import Commands, unused
from surelabel.report.findings import covers_each_class

NOISY = 0.01  # of the training labels: with more wrong, the test labels are suspect too
SHAPED = "A model has dropped or relabelled rows of this table, so it flatters models. Test on the table as it was."
Figure = tuple[float, float, float]  # a value and its interval's ends


@dataclass(frozen=True)
class Evaluation:
    """The sets of a run's ``predictor`` on the ``inputs``.

    Attributes:
        noise: the share of the run's own labels that it found wrong, if it looked.
        versus: another run's name and sets.
        seen: a model was trained on these very rows.
    """

    inputs: Inputs
    predictor: SetPredictor
    sets: PredictionSets
    noise: float | None
    versus: tuple[str, PredictionSets] | None = None
    seen: bool = False

    @cached_property
    def given(self) -> dict[str, Any]:
        """The figures by the test set's labels as they are."""
        figures = metrics.evaluate(self.sets, self.inputs.data.labels)
        if self.predictor.acceptance:
            right = self._right(self.sets)[self.sets.accepted[self._labelled]]
            ends = [*map(float, clopper_pearson(np.sum(~right), len(right)))]
            error = {"accepted_error": float(np.mean(~right)), "accepted_error_interval": ends} if len(right) else {}
            figures |= {"accepted_share": float(self.sets.accepted.mean()), **error}
        if self.versus:
            figures["accuracy_lead"] = figures["accuracy"] - float(self._right(self.versus[1]).mean())
        return figures

    @cached_property
    def true(self) -> dict[str, Estimate]:
        """The estimates by true labels, if any test row is verified."""
        if not self.inputs.source.verified:
            return {}
        sets, checks = self.sets, (self.inputs.data.given, self.inputs.checks()["verified"])
        found = {"accuracy": true_accuracy_of_sets(sets, *checks), "coverage": true_coverage(sets, *checks)}
        if sets.accepted.any():
            right = true_accuracy_of_sets(sets, *checks, sets.accepted)
            found["accepted_error"] = Estimate(
                1 - right.value, (1 - right.interval[1], 1 - right.interval[0]), right.guarantee
            )
        if self.versus:
            own, other = (part.classes[part.likeliest] for part in (sets, self.versus[1]))
            found["accuracy_lead"] = true_accuracy(own, *checks, versus=other)
        reasons = [TRAINED_ON] * self.seen
        return {name: replace(part, guarantee=weakened(part.guarantee, reasons)) for name, part in found.items()}

    @property
    def measured(self) -> bool:
        return bool(self.true) and self.true["accuracy"].guarantee.level != "none"

    @property
    def suspect(self) -> bool:
        return not self.measured and (self.noise or 0) > NOISY

    @property
    def _labelled(self) -> np.ndarray:
        return Column.of(self.inputs.data.labels, "labels").index != MISSING

    def _right(self, sets: PredictionSets) -> np.ndarray:
        return (sets.likeliest == Column.of(self.inputs.data.labels, "labels").codes(sets.classes))[self._labelled]

    def as_json(self) -> dict[str, Any]:
        return self.given | {
            "guarantee": encode(self.sets.guarantee, tagged=False),
            "about": "given labels",
            "true": encode(self.true, tagged=False) or None,
            "notes": self.remarks(),
        }

    def tables(self) -> dict[str, list[tuple[str, str]]]:
        """Named figures under each heading."""
        given, shown = self.given, "{:.1%} (95% interval {:.1%} to {:.1%})".format
        worst = min(given["coverage_by_class"], key=lambda part: (part["high"], part["coverage"]))
        lines = [
            ("Accuracy", f"{given['accuracy']:.1%} of the likeliest labels match"),
            ("Coverage", f"{shown(given['coverage'], *given['coverage_interval'])} of the sets hold the label"),
            ("Worst class", f"{worst['class']}, held in {worst['coverage']:.1%} of its {worst['rows']:,} rows"),
            (
                "Set size",
                f"{given['mean_size']:.2f} ({given['single_share']:.0%} single, {given['empty_share']:.0%} empty)",
            ),
        ]
        if "accepted_share" in given:
            lines.append(("Accepted", f"{given['accepted_share']:.1%} of the rows"))
        if "accepted_error" in given:
            lines.append(("Mistakes", f"{shown(given['accepted_error'], *given['accepted_error_interval'])} of those"))
        if self.versus:
            lines.append(("Lead", f"{100 * given['accuracy_lead']:+.1f} points of accuracy over {self.versus[0]}"))
        tables = {f"By the labels in {self.inputs.source.path}, right or wrong ({given['rows']:,} rows)": lines}
        if self.measured:
            names = {"accuracy": "Accuracy", "coverage": "Coverage", "accepted_error": "Mistakes"}
            lines = [
                (names[key], str(found) + " of the accepted" * ("error" in key))
                for key, found in self.true.items()
                if key in names
            ]
            tables[f"By the true labels, estimated from {self.inputs.verified.answered.sum():,} checked rows"] = lines
        return tables

    def remarks(self) -> list[str]:
        claim, rule = self.sets.guarantee, self.predictor.acceptance
        lines = [
            self._on_labels(),
            SHAPED * bool(self.inputs.shaped),
            self._on_versus(),
            f"The sets: {claim.headline}. {claim.statement}",
            *self._on_coverage(),
        ]
        if rule:
            lines += [
                f"The accepted predictions: {rule.guarantee.headline}. {rule.guarantee.statement}",
                self._on_mistakes(),
            ]
        return [*filter(None, lines)]

    @property
    def new_sample(self) -> str:
        return unused("test-verified.csv")

    def commands(self) -> list[str]:
        """Those that draw and check a sample of the test set, if it needs one."""
        if self.measured or self.seen or not (self.suspect or self.versus or self.true):
            return []
        return Commands.of(self.inputs.source).sampling(advised_size(len(self.sets)), self.new_sample)

    def _figure(self, key: str) -> Figure:
        if self.measured:
            return self.true[key].value, *self.true[key].interval
        return self.given[key], *self.given[f"{key}_interval"]

    def _on_labels(self) -> str:
        if self.true:
            claim = self.true["accuracy"].guarantee
            lead = (
                "Go by the true figures, as some of the table's labels may be wrong"
                if self.measured
                else "There are no true figures"
            )
            return f"{lead}. {claim.headline}. {claim.statement} {claim.advice}".strip()
        if self.seen:
            return f"{TRAINED_ON.words} {TRAINED_ON.advice}"
        if self.suspect:
            return (
                f"These figures are probably off: about {self.noise:.0%} of the training labels were found wrong, and "
                "test labels from the same source would be too. That usually makes a model look worse than it is, or "
                "better if it has learned the same mistakes."
            )
        return "These figures take the test labels as true. If some may be wrong, check a sample and pass --verified."

    def _on_versus(self) -> str:
        if not self.versus:
            return ""
        if not self.measured:
            return "Wrong labels can favour either model, so only checked rows can say which is really better."
        lead, other = self.true["accuracy_lead"], self.versus[0]
        low, high = (100 * end for end in lead.interval)
        verdict = (
            "This model is really better"
            if low > 0
            else f"{other} is really better"
            if high < 0
            else "The checks can't tell which model is better"
        )
        return (
            f"{verdict}: this one's true accuracy less that of {other} is {100 * lead.value:+.1f} points (95% interval "
            f"{low:+.1f} to {high:+.1f})."
        )

    def _on_coverage(self) -> list[str]:
        claim, (value, _, high), stray = self.sets.guarantee, self._figure("coverage"), self.predictor.coverage_range()
        if not claim.bound:
            return []
        lines, promised = (
            ["That promise is about whole sets, so the accuracy of single labels can be lower."],
            percent(claim.bound),
        )
        if self.given["coverage"] < claim.bound <= value:
            lines.append(f"Coverage by the table's labels is below {promised} because some of those labels are wrong.")
        if value < claim.bound:
            lines.append(f"The coverage here is below {promised}. {self._why_below(high, claim.bound, stray)}")
        elif self.given["coverage_by_class"] and not covers_each_class(self.predictor):
            lines.append("It is an average over all classes; --by-class promises it for each.")
        return lines

    def _why_below(self, high: float, bound: float, stray: tuple[float, float] | None) -> str:
        about_true = self.sets.guarantee.about == "true labels"
        if self.measured and not about_true:
            return "The promise is about given labels only: for one about true labels, fit with verified rows."
        if self.suspect and about_true:
            return "The promise is about true labels, and a set that misses a wrong test label counts as a miss here."
        if high >= bound:
            return "The gap is within the chance of so few test rows."
        if stray and high >= stray[0]:
            return f"The promise is an average, and one model's is likely {stray[0]:.1%} to {stray[1]:.1%}."
        wrong = "" if self.measured else "some test labels are wrong, "
        return (
            f"That is more than chance usually gives. Perhaps {wrong}the test rows come from another source, or an "
            "assumption in the run's report fails."
        )

    def _on_mistakes(self) -> str:
        rule = self.predictor.acceptance
        if not rule or "accepted_error" not in self.given:
            return ""
        value, low, _ = self._figure("accepted_error")
        above = f"The mistakes by the table's labels are above {percent(rule.max_error)}"
        if value <= rule.max_error:
            return f"{above} because some of those labels are wrong." * (self.given["accepted_error"] > rule.max_error)
        if self.suspect:
            return f"{above}, but the bound is about true labels, and a wrong test label counts as a mistake here."
        above = f"The mistakes here are above {percent(rule.max_error)}"
        if low <= rule.max_error:
            return f"{above}, by no more than the chance of so few rows."
        return (
            f"{above} by more than chance. Perhaps {'some test labels are wrong, ' * (not self.measured)}the test rows "
            f"come from another source, or this calibration is among the {percent(1 - rule.confidence)} that fail."
        )
