"""report.html: one offline file, whose size doesn't depend on the number of rows."""

from pathlib import Path
from typing import Any

from surelabel.audit.result import Audit
from surelabel.audit.verdicts import KindAudit
from surelabel.conformal.predictor import SetPredictor
from surelabel.report import accepting, plots, shown_rows
from surelabel.report.drawing import drawn
from surelabel.report.findings import findings, least_covered, method_words, unsaid
from surelabel.report.run import Preview, Run
from surelabel.report.steps import next_steps
from surelabel.report.templates import script, template

MOST_LINES = 12  # of a table of classes
MOST_FOR_HEAT_MAP = 12
WEIGHTING_METHODS = ("blend", "conf_mwn", "ce_mwn")


def render(run: Run, out: Path) -> str:
    found = findings(run)
    said = " ".join(f"{finding.warning} {finding.guarantee}" for finding in found)
    return template("report.html").render(
        run=run,
        findings=found,
        notes=[*filter(None, (unsaid(note, said) for note in run.notes))],
        steps=next_steps(run, out),
        audit=_audit_section(run, run.audit) if run.audit and run.unchecked else None,
        health=shown_rows.of_health(run, run.health) if run.health and run.health.sentences else None,
        voting=run.voting.section() if run.voting else None,
        sets=_sets_section(run, run.preview) if run.preview else None,
        accepting=_accepting_section(run, run.predictor) if run.predictor else None,
        weights=_weights_plot(run.model) if run.model else None,
        method_words=method_words,
        script=script("report.js"),
    )


def _audit_section(run: Run, audit: Audit | KindAudit) -> dict[str, Any]:
    if isinstance(audit, KindAudit):
        return {"suspects": shown_rows.suspects(run, audit), "classes": []}
    pairs = audit.confused_pairs(most=MOST_LINES).query("rows >= 1")
    classes = audit.least_reliable()
    legible = 2 < len(audit.classes) <= MOST_FOR_HEAT_MAP and plots.fit_whole(audit.classes)
    expected_wrong = audit.p_wrong[audit.suspects].sum()
    return {
        "suspects": shown_rows.suspects(run, audit),
        "pairs": pairs.to_dict("records"),
        "confusion": drawn(plots.confusion, audit, height=4) if legible and len(pairs) else None,
        "curve": drawn(plots.review_curve, audit) if expected_wrong >= 1 else None,
        "classes": classes[:MOST_LINES].reset_index().to_dict("records"),
        "n_classes": len(classes),
    }


def _sets_section(run: Run, preview: Preview) -> dict[str, Any]:
    coverage = least_covered(run)
    n_classes = 0 if coverage is None else len(coverage)
    if coverage is not None and n_classes > MOST_LINES:
        coverage = coverage[coverage["coverage"] < 1]
    return {
        "sizes": drawn(plots.set_sizes, preview.sets),
        "classes": [] if coverage is None else coverage[:MOST_LINES].to_dict("records"),
        "n_classes": n_classes,
        "examples": shown_rows.examples(run, preview),
    }


def _accepting_section(run: Run, predictor: SetPredictor) -> dict[str, Any] | None:
    rule = predictor.acceptance
    trial = accepting.trial_of(run)
    if trial is None:
        return None
    curve = None
    if trial is predictor.rehearsal and predictor.guarantee.level != "none":
        curve = drawn(plots.acceptance_curve, predictor)
    classes = []
    if rule and rule.threshold is not None:
        classes = accepting.by_class(trial, rule.threshold, predictor.classes).to_dict("records")
    if not (curve or classes):
        return None
    return {"curve": curve, "classes": classes[:MOST_LINES], "n_classes": len(classes), "rows": len(trial)}


def _weights_plot(model: Any) -> str | None:
    if model.method_ in WEIGHTING_METHODS and model.training_ and model.training_.weight_curves is not None:
        return drawn(plots.weight_curve, model.training_)
    return None
