"""report.html: one offline file, whose size doesn't depend on the number of rows."""

import io
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from surelabel.audit.result import Audit
from surelabel.files.display import data_uri, fields_of, pictures_of
from surelabel.report import plots
from surelabel.report.findings import findings, next_steps
from surelabel.report.run import Preview, Run
from surelabel.report.templates import template

SUSPECTS = 50
EXAMPLES = 8
THUMBNAIL = 96


def render(run: Run, out: Path) -> str:
    training = run.model and run.model.training_
    return template("report.html").render(
        run=run,
        findings=findings(run),
        steps=next_steps(run, out),
        audit=run.audit and _audit_section(run, run.audit),
        sets=run.preview and _sets_section(run, run.preview),
        weights=training and training.weight_curves is not None and _drawn(plots.weight_curve, training),
    )


def _drawn(plot: Callable[..., Any], *inputs: Any, rows: int = 0) -> str:
    """A plot as an SVG image, tall enough for ``rows`` class names. The browser sets its text, in any script."""
    figure, file = (
        Figure((5.6, max(3.4, 1.6 + 0.19 * min(rows, plots.MOST_CLASSES))), layout="constrained"),
        io.BytesIO(),
    )
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "surelabel"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        plot(*inputs, figure.subplots())
        figure.savefig(file, format="svg", metadata={"Date": None})
    return data_uri(file.getvalue(), "svg+xml")


def _row(run: Run, row: int) -> dict[str, Any]:
    return {
        "name": run.data.row_names[row],
        "fields": fields_of(run.data, row, most=8, longest=300),
        "pictures": pictures_of(run.data, row, THUMBNAIL)[0],
    }


def _audit_section(run: Run, audit: Audit) -> dict[str, Any]:
    suspects = [
        _row(run, row)
        | {
            "given": run.data.labels[row],
            "suggested": audit.suggested[row],
            "p_wrong": audit.p_wrong[row],
            "flagged": audit.flagged[row],
        }
        for row in audit.suspects[:SUSPECTS]
    ]
    return {
        "suspects": suspects,
        "confusion": _drawn(plots.confusion, audit, rows=len(audit.classes) + 3),
        "curve": _drawn(plots.review_curve, audit),
        "classes": audit.noise_by_class().nlargest(10, "noise_rate").reset_index().to_dict("records"),
    }


def _sets_section(run: Run, preview: Preview) -> dict[str, Any]:
    by_size = np.argsort(preview.sets.sizes, kind="stable")
    chosen = by_size[np.unique((np.linspace(0.1, 1, EXAMPLES) ** 0.5 * (len(by_size) - 1)).astype(int))]
    examples = [_row(run, preview.rows[at]) | {"label": preview.labels[at], "set": preview.sets[at]} for at in chosen]
    noisy = getattr(run.predictor, "calibration", "") == "noisy"  # its sets aren't meant to hold the given labels
    coverage = not noisy and _drawn(
        plots.coverage_by_class, preview.sets, preview.labels, rows=len(preview.sets.classes)
    )
    return {"sizes": _drawn(plots.set_sizes, preview.sets), "coverage": coverage, "examples": examples}
