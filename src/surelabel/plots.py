"""The report's plots, as functions that draw on a Matplotlib axis."""

from surelabel.report.plots import (
    acceptance_curve,
    confusion,
    coverage_by_class,
    intervals,
    review_curve,
    set_sizes,
    weight_curve,
)

__all__ = [
    "acceptance_curve",
    "confusion",
    "coverage_by_class",
    "intervals",
    "review_curve",
    "set_sizes",
    "weight_curve",
]
