"""Measures of prediction sets, and what to expect of them from a number of calibration rows."""

from surelabel.audit.true_figures import true_accuracy, true_coverage
from surelabel.conformal.metrics import (
    accuracy,
    cov_gap,
    coverage,
    coverage_by_class,
    coverage_interval,
    empty_share,
    evaluate,
    mean_size,
    single_share,
    size_histogram,
    sscv,
)
from surelabel.conformal.planning import coverage_range, expected_size, expected_size_from_accuracy, rows_needed

__all__ = [
    "accuracy",
    "cov_gap",
    "coverage",
    "coverage_by_class",
    "coverage_interval",
    "coverage_range",
    "empty_share",
    "evaluate",
    "expected_size",
    "expected_size_from_accuracy",
    "mean_size",
    "rows_needed",
    "single_share",
    "size_histogram",
    "sscv",
    "true_accuracy",
    "true_coverage",
]
