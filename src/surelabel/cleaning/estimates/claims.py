"""What an estimate rests on, and the signs that a model or a segment has seen the answers."""

from dataclasses import replace

import numpy as np
from scipy import special

from surelabel.audit.rate import CONFIDENCE
from surelabel.audit.true_figures import COUNTED, RIGHT_ANSWERS
from surelabel.checks.job_checks import JobChecks
from surelabel.checks.reasons import Reason, weakened, withdrawing
from surelabel.cleaning.design import Design
from surelabel.cleaning.estimates.questions import MEAN, Question
from surelabel.core.guarantee import Guarantee, percent
from surelabel.core.labels import MISSING, Column

FALSE_ALARM = 1e-3  # the most often that a model's predictions seem to follow the coins by chance
THE_SAME = 0.995  # of their predictions agree, if two columns are from one model
THE_LABELS = 0.999  # of the unchecked rows have their label for a prediction, if it is a copy of the cleaned labels
MOSTLY = 0.9
SEVERAL = 5  # answers that overturned a label

UNSEEN = "No model was trained or chosen with this job's answers or its cleaned labels."
PERFECT = (
    "Beware: a model here matches every answer, even where the label was wrong. If it has learned from those answers, "
    "or was corrected with them, its figures are far too good and have no guarantee."
)
FIXED_SEGMENTS = "The segments weren't made from this job's answers or its cleaned labels."
NO_RANDOM_CHECK = Reason(
    "no_random_check",
    "none",
    "No random rows for these figures are checked, or many are skipped, so they go by the labels as they stand.",
    "Answer the rows that the job has asked about, or have it draw some: `surelabel estimate JOB --within 0.05`.",
)
SEEN_SEGMENTS = Reason(
    "segments_saw_answers",
    "none",
    "The segments follow the cleaned labels, so the checks themselves have decided which rows are in which.",
    "Use a column that was there before the checks.",
)


def _trained(sign: str) -> Reason:
    return Reason(
        "trained_on_answers",
        "none",
        f"{sign} A model that has learned from the answers looks better on these rows than it is.",
        "Measure it on rows that it never saw, with `surelabel evaluate`.",
    )


def claim_for(question: Question, design: Design, answers: np.ndarray, checks: JobChecks) -> Guarantee:
    answered = answers != MISSING
    doubts = list(checks.refutations)
    for predicted in question.models:
        if sign := _sign_of_training(predicted, design, answered, checks):
            doubts.append(_trained(sign))
    unknown = question.among & ~answered
    if not unknown.any():
        return weakened(COUNTED, doubts)
    if _follows_cleaned_labels(question.segments.codes, checks):
        doubts.append(SEEN_SEGMENTS)
    if not (design.chances[unknown].any() and design.by_chance.any()):
        unusable = "".join(f" {reason.words}" for reason in withdrawing(design.reasons))
        doubts.append(replace(NO_RANDOM_CHECK, words=NO_RANDOM_CHECK.words + unusable))
    doubts += design.reasons
    statement = (
        f"Each interval holds the true {question.subject} in about {percent(CONFIDENCE)} of jobs. It is about these "
        f"{len(answers):,} rows, of which {answered.sum():,} were checked, and not about rows to come."
    )
    if uncovered := np.sum(unknown & (design.chances == 0)):
        statement += f" {uncovered:,} rows have had no chance of a check, so it allows for any label in those."
    if any(_matches_every_answer(predicted, answers, checks) for predicted in question.models):
        statement += f" {PERFECT}"
    assumptions = [RIGHT_ANSWERS]
    if question.subject == MEAN:
        span = f"{question.origin:.6g} to {question.origin + question.span:.6g}"
        assumptions.append(f"The unchecked rows' true numbers lie from {span}, as the labels and the answers do.")
    if question.models:
        assumptions.append(UNSEEN)
    if question.segments.names is not None:
        assumptions.append(FIXED_SEGMENTS)
    return weakened(Guarantee("approximate", statement, "true labels", CONFIDENCE, tuple(assumptions)), doubts)


def _sign_of_training(predicted: np.ndarray, design: Design, answered: np.ndarray, checks: JobChecks) -> str:
    for rows, predictions in checks.trained:
        theirs = Column.of(predictions, "predictions").codes(checks.classes)
        if len(rows) and np.mean(predicted[rows] == theirs) >= THE_SAME:
            return "These are the predictions of a model that was trained on this job."
    if answered.all():
        return ""
    mended = answered & (checks.cleaned != checks.proposals) & (checks.cleaned >= 0)
    is_label = predicted == checks.cleaned
    if mended.any() and is_label[mended].mean() >= MOSTLY and is_label[~answered].mean() >= THE_LABELS:
        return "These predictions are the job's cleaned labels."
    # A model that knows nothing of the checks departs from the labels as often where chance picked as elsewhere.
    departs = (predicted != design.hints.labels) & (design.chances < 1)
    n_picked = np.sum(departs & design.picked)
    if n_picked and special.pdtrc(n_picked - 1, design.chances[departs].sum()) < FALSE_ALARM:
        return "These predictions depart from the labels mainly in the rows that were checked."
    return ""


def _matches_every_answer(predicted: np.ndarray, answers: np.ndarray, checks: JobChecks) -> bool:
    """So does a flawless model, which nothing tells from a copy of the answers. So this withdraws no guarantee."""
    has_class = answers >= 0
    n_overturned = np.sum(has_class & (answers != checks.given))
    return bool(n_overturned >= SEVERAL and np.mean((predicted == answers)[has_class]) >= THE_SAME)


def _follows_cleaned_labels(segments: np.ndarray, checks: JobChecks) -> bool:
    """Whether each cleaned label has one segment, although a label's rows had several before their checks."""

    def is_decided_by(labels: np.ndarray) -> bool:
        segment_of = np.zeros(len(checks.classes) + 1, np.intp)
        segment_of[labels.clip(MISSING)] = segments
        return bool((segment_of[labels.clip(MISSING)] == segments).all())

    return is_decided_by(checks.cleaned) and not is_decided_by(checks.proposals)
