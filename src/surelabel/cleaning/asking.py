"""``clean``: the whole job, with a function that answers."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from surelabel.cleaning.goals import USUAL_CONFIDENCE
from surelabel.cleaning.job import Cleaning
from surelabel.cleaning.repeats import keep_answers
from surelabel.cleaning.result import Cleaned
from surelabel.core.errors import InputError, check_share, warn
from surelabel.core.labels import Column
from surelabel.kinds.contract import cells_of
from surelabel.kinds.labels import CLASS

BATCH = 100


def clean(
    labels: Any,
    ask: Callable[[np.ndarray], Any],
    *,
    target: float | None = None,
    confidence: float = USUAL_CONFIDENCE,
    precision: Any = None,
    recall: Any = None,
    X: Any = None,
    probs: Any = None,
    evidence: Any = None,
    relabel: bool = False,
    verified: Any = None,
    corrections: Any = None,
    ids: Any = None,
    groups: Any = None,
    encoder: Any = None,
    estimator: Any = None,
    learner: str = "auto",
    classes: Any = None,
    seed: int = 0,
    second_look: float | None = None,
    confirm: bool = False,
    ask_once: bool = False,
    kind: str = CLASS,
    tolerance: float | None = None,
) -> Cleaned:
    """Ask about as few rows as it takes to certify that at most ``target`` of the labels are wrong.

    The certificate holds for any model, noise and order of rows. It assumes only that the answers are right. If
    anything is raised on the way, the error's ``job`` is the ``Cleaning`` with every answer so far.

    Args:
        labels: the given labels, or ``Votes``. A row with none gets the model's label, under the same certificate.
        ask: gets an array of positions, and returns their true labels: a class, ``UNCLEAR`` if nobody can tell, or
            ``NO_CLASS`` if none fits. ``RIGHT`` lets the given label stand, and ``WRONG`` removes it. None stops the
            job, which then returns the table so far with no certificate.
        target: by default 0.02. With a promise, there is none unless it is given.
        confidence: the chance that the target and all promises are true together. Trying seeds and keeping the
            cheapest run voids it.
        precision: promises such as ``{"yes": 0.95}``: of the rows labelled yes, at least 95% really are. A bare share
            is for every class.
        recall: promises such as ``{"yes": 0.9}``: the rows labelled yes hold at least 90% of all real ones.
        X, probs, evidence, classes, ids, groups, encoder, estimator, learner: as in ``find_label_errors``. All are
            optional, and the better they predict the wrong labels, the fewer checks are needed.
        relabel: let the model replace given labels too. Without it, only an answer changes one.
        verified, corrections: earlier checks, which aren't asked again.
        second_look: a share of the answered rows to ask again at the end, to see how often answers differ.
        confirm: ask again, in a later call, about each row whose answer is surprising. A third look settles a
            disagreement. Turn it on whenever people answer: their slips cost checks, and can make a certificate false.
        ask_once: rows that are exactly the same in ``X`` share one check. The certificate then assumes that they have
            the same true label. With ``confirm``, an answer that changes several rows is asked for again.
        kind, tolerance: as in ``find_label_errors``, for labels that are ``tags``, a ``number`` or a ``text``. No model
            fills in or replaces such a label.

    Examples:
        >>> true = np.arange(1000) % 2
        >>> result = clean(np.where(np.arange(1000) < 10, 0, true), lambda rows: true[rows], target=0.05)
        >>> result.certificate["most_wrong"]
        50
    """
    if not callable(ask):
        raise InputError("ask must be a function that takes an array of row positions and returns their true labels.")
    if second_look is not None:
        check_share("second_look", second_look)
    job = Cleaning(
        labels,
        target=target,
        confidence=confidence,
        precision=precision,
        recall=recall,
        X=X,
        probs=probs,
        evidence=evidence,
        relabel=relabel,
        verified=verified,
        corrections=corrections,
        ids=ids,
        groups=groups,
        encoder=encoder,
        estimator=estimator,
        learner=learner,
        classes=classes,
        seed=seed,
        confirm=confirm,
        ask_once=ask_once,
        kind=kind,
        tolerance=tolerance,
    )
    try:
        _ask_until_done(job, ask)
        if second_look and job.done:
            _asked(job, ask, job.second_rows(second_look), second_look=True)
        return job.result()
    except BaseException as error:
        error.job = job  # type: ignore[attr-defined]
        error.add_note(
            "No answer is lost. This error's `job` (sys.last_value.job at a prompt) holds them: save it, or go on with "
            "its next_rows and answer."
        )
        raise


def _ask_until_done(job: Cleaning, ask: Callable[[np.ndarray], Any]) -> None:
    """It stops early if ``ask`` leaves a row without an answer."""
    is_first = True
    if job.history.progress.promises and (warning := job.forecast(options=False).warning):
        warn(warning)  # a small class's size alone shows that, before any answer
        is_first = False
    while len(rows := job.next_rows(BATCH)):
        if not _asked(job, ask, rows):
            return
        if is_first and (warning := job.forecast(options=False).warning):
            warn(warning)
        is_first = False


def _asked(job: Cleaning, ask: Callable[[np.ndarray], Any], rows: np.ndarray, *, second_look: bool = False) -> bool:
    """Whether every row got an answer."""
    start = time.monotonic()
    answers = ask(rows.copy())
    if answers is None:
        return False
    if job.kind.name == CLASS:
        Column.of(answers, "What ask returned", length=len(rows))
    else:
        cells_of(answers, "What ask returned", len(rows))
    return keep_answers(job.history, rows, answers, seconds=time.monotonic() - start, second_look=second_look)
