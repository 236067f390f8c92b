"""What a job's promises may cost, before the model has learned from any answer."""

from dataclasses import replace

from surelabel.cleaning.forecast import forecast
from surelabel.cleaning.job import Cleaning

AT_BEST = 0.01  # of the model's first doubts, which are far too great if the labels are good


def first_price(job: Cleaning) -> str:
    """A wide range in words, from labels that are all but right to labels as bad as the model fears. It is empty for
    a job without promises."""
    progress = job.history.progress
    if not progress.promises:
        return ""
    opinion = job._current_opinion()
    feared = forecast(progress, opinion, with_options=False)
    hoped = forecast(progress, replace(opinion, risks=AT_BEST * opinion.risks), with_options=False)
    if hoped.warning:
        return hoped.warning
    low, high = sorted(min(each.checks, each.rows) for each in (hoped, feared))
    count = f"{low:,} to {high:,}" if low < high else f"{low:,}"
    words = f"At a first guess, about {count} of the {feared.rows:,} rows will need checking."
    if feared.warning:
        words += " That may be nearly every row, unless the labels turn out to be good."
    return words
