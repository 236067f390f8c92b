"""A list of wrong labels with a bounded false-discovery rate (conformal selection, Jin and Candès 2023)."""

import math

import numpy as np

from surelabel.core.guarantee import RANDOM_SAMPLE, Guarantee, percent


def p_values(suspicion: np.ndarray, calibration_suspicion: np.ndarray, calibration_right: np.ndarray) -> np.ndarray:
    """(1 + the calibration rows that are right and at least as suspect) / (n + 1), with n counting all of them."""
    right = np.sort(calibration_suspicion[calibration_right])
    return (1 + len(right) - np.searchsorted(right, suspicion)) / (len(calibration_suspicion) + 1)


def _levels(p: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The p-values in rising order, and the level at which a list could end at each: m · p / its rank."""
    rising = np.sort(p)
    return rising, len(p) * rising / np.arange(1, len(p) + 1)


def benjamini_hochberg(p: np.ndarray, level: float) -> np.ndarray:
    """Which p-values are selected: the r smallest, for the largest r whose r-th is at most level · r / m."""
    rising, levels = _levels(p)
    return p <= rising[levels <= level * (1 + 1e-12)].max(initial=-1)


def fdr_claim(p: np.ndarray, selected: np.ndarray, n: int, level: float) -> Guarantee:
    """The guarantee for n calibration rows. An empty list says why."""
    statement = (
        f"On average, at most {percent(level)} of this table's flagged rows have a right label. That is an average "
        "over all the samples that you could have drawn, in which an empty list counts as faultless, so this one list "
        f"can be worse. It was worked out on {n:,} verified rows that were kept from the model."
    )
    assumptions = (
        RANDOM_SAMPLE,
        f"The sample's size and the {percent(level)} were chosen before anyone saw the list, and the model wasn't told "
        "which rows would test it.",
    )
    advice = _why_empty(p, n, level) if len(p) and not selected.any() else ""
    return Guarantee("exact", statement, "true labels", level, assumptions, advice)


def _why_empty(p: np.ndarray, n: int, level: float) -> str:
    _, levels = _levels(p)
    least_false = levels.min()
    shortest = math.ceil(len(p) / ((n + 1) * level))
    reason = (
        "No unchecked row is flagged, because the checks can't show that any list of the top suspects has at most "
        f"{percent(level)} false flags."
    )
    if least_false < 1:
        reason += f" The best such list may have {least_false:.0%}."
    if shortest > len(p):  # no answers could have given a list, so looking has cost nothing yet
        return (
            f"{reason} Too few rows were checked to prove any list. "
            "Choose the sample's final size now, and check it all before you look again."
        )
    return (
        f"{reason} With {n:,} calibration rows, a list shorter than {shortest:,} rows can't be proved. "
        "Start from the top of the suspects instead, which needs no guarantee. "
        "Don't enlarge the sample or raise --fdr to get a list: trying until one appears breaks the bound."
    )
