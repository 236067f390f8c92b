"""``Cleaning``: which rows to check next, and when to stop."""

import copy
import math
import os
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from surelabel.cleaning import goals, repeats, rounds
from surelabel.cleaning.certifying import standing
from surelabel.cleaning.checkers import check_checker, resting_on
from surelabel.cleaning.choosing import LEFT_OVER, Chooser, without
from surelabel.cleaning.estimates.questions import Asked
from surelabel.cleaning.forecast import Forecast, forecast
from surelabel.cleaning.growth import Growth
from surelabel.cleaning.history import History
from surelabel.cleaning.narrowing import Narrowing
from surelabel.cleaning.progress import Progress
from surelabel.cleaning.result import Cleaned, result_of
from surelabel.cleaning.risk import Opinion, Ranker
from surelabel.cleaning.setting_up import Start, risk_model, verdict_codes
from surelabel.cleaning.sharing import Sharing
from surelabel.cleaning.updating import Known, coded_again, known_by, moves_between
from surelabel.core import store
from surelabel.core.errors import InputError, check_share, warn
from surelabel.core.hashing import uniforms
from surelabel.core.labels import MISSING, warn_if_misaligned
from surelabel.core.notebook import view
from surelabel.core.probs import Probs
from surelabel.core.schema import Stored
from surelabel.kinds.contract import Kind
from surelabel.kinds.labels import CLASS, Labels, check_kind
from surelabel.model.arguments import coded_labels

MILESTONES = (0.5, 0.8)  # of the catches, at which the model learns from the walk


class Cleaning(Stored):
    """``clean`` a step at a time. It takes the same arguments, without ``ask``.

    A small random sample comes first, then the likeliest wrong labels in rounds that teach the model, and then the walk
    that earns the certificate.

    Attributes:
        background: set it to refit in a thread. ``next_rows`` then never waits, and its rows vary from run to run.

    Examples:
        >>> true = np.arange(1000) % 2
        >>> job = Cleaning(np.where(np.arange(1000) < 10, 0, true), target=0.05)
        >>> while not job.done:
        ...     rows = job.next_rows(100)
        ...     job.answer(rows, true[rows])
        >>> job.result().guarantee.level
        'exact'
    """

    background = False
    _model: Ranker | None = None
    _opinion: Opinion | None = None
    _pending: "Future[Opinion] | None" = None
    _shown: Any = None  # the rows, for the checking page
    _known: Known | None = None  # by which ``update`` finds the rows again
    _modelling: dict[str, Any] | None = None
    _decided = -1  # the stage of the last opinion that was acted on

    def __init__(
        self,
        labels: Any,
        *,
        target: float | None = None,
        confidence: float = goals.USUAL_CONFIDENCE,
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
        confirm: bool = False,
        ask_once: bool = False,
        kind: str = CLASS,
        tolerance: float | None = None,
    ) -> None:
        check_kind(kind, tolerance)
        goals.refuse_class_goals(kind, precision, recall, relabel)
        inputs = {"X": X, "evidence": evidence, "groups": groups}
        warn_if_misaligned(labels=labels, verified=verified, corrections=corrections, ids=ids, **inputs)
        table = None if probs is None else Probs.of(probs)
        written = None
        if kind == CLASS:
            classes, given = coded_labels(labels, table, classes)
        else:
            labels = written = Labels.read(kind, labels, tolerance=tolerance, names=classes)
            classes, given = verdict_codes(written)
        asked = goals.asked_promises(classes, precision, recall)
        goal = goals.first_goal(asked, target=target, confidence=confidence, relabel=relabel).checked(len(given))
        sharing = Sharing.of(X, written) if ask_once else None
        self.history = Start(classes, given, goal, ids, groups, seed, written, sharing).history(verified, corrections)
        goals.aim(self.history, asked)
        self.confirm = confirm
        self._shown = X
        self._model = risk_model(
            classes,
            given,
            seed,
            labels=labels,
            probs=table,
            encoder=encoder,
            estimator=estimator,
            learner=learner,
            **inputs,
        )
        self._modelling = {"encoder": encoder, "estimator": estimator, "learner": learner}
        self._known = known_by(ids, X, table, estimator)

    @property
    def _progress(self) -> Progress:
        return self.history.progress

    @property
    def classes(self) -> np.ndarray:
        """For labels that aren't classes, these are the two verdicts, RIGHT and WRONG."""
        return self._progress.classes

    @property
    def kind(self) -> Kind:
        """What a label is. Its ``name`` is as it was passed."""
        return self._progress.kind

    @property
    def walking(self) -> bool:
        """Whether the walk has begun. The first answer to one of its rows fixes the goal."""
        return self._progress.walk is not None

    @property
    def done(self) -> bool:
        """Whether nothing is left to check. The table then has its certificate, unless the answers refute it."""
        return self._progress.done

    @property
    def confirm(self) -> bool:
        """Whether surprising answers are asked for again. It may be set, and then holds for the answers to come."""
        return self._progress.looks.confirming

    @confirm.setter
    def confirm(self, on: bool) -> None:
        self._set_confirming(bool(on))

    @property
    def target(self) -> float | None:
        """It may be set until a row of the walk is answered. A job with promises may have None."""
        return self._progress.goal.target

    @target.setter
    def target(self, target: float | None) -> None:
        self.aim(target=target)

    def aim(self, *, restart: bool = False, precision: Any = None, recall: Any = None, **goal: Any) -> None:
        """Change ``target``, ``confidence`` or ``relabel``. Once a row of the walk is answered, that takes a
        ``restart``: the answers stay, but a new walk begins, and the certificate's confidence pays for both.

        ``precision`` and ``recall`` replace that kind's unfinished promises, and ``{}`` drops those. A promise that
        comes once the goal is fixed is a claim of its own, with its own confidence, and needs no restart.
        """
        goals.refuse_class_goals(self.kind.name, precision, recall, goal.get("relabel"))
        goals.aim(self.history, goals.asked_promises(self.classes, precision, recall), restart=restart, **goal)

    def next_rows(self, n: int = 100, *, besides: Any = ()) -> np.ndarray:
        """The positions of up to ``n`` rows to check. They come again until they are answered, unless they are among
        those ``besides``. No rows mean that only those are left.

        With ``confirm``, rows that have an answer may be among them, and nothing shows which.
        """
        self._judge()
        return repeats.deal(self.history, n, besides, self._chooser.first_looks, self._chooser.filling)

    def narrow(self, within: float, *, by: Any = None, predictions: Any = None, versus: Any = None) -> Narrowing:
        """More random checks, until each interval is at most ``within`` wide on either side, on average.

        It is about ``result.shares(by=by)`` and their differences, or with ``predictions`` about
        ``result.accuracy``. Take rows from its ``next_rows`` until it is ``done``, and answer them here. The job
        needn't be finished, or even begun. For numbers it is about their ``mean``, and ``within`` is in their unit.
        """
        return self.narrow_for(within, Asked(by, predictions, versus))

    def narrow_for(self, within: float, asked: Asked) -> Narrowing:
        return Narrowing(self._judged_history, self._opinion_for_survey, within, asked)

    def for_others(self, name: str, present: Collection[str]) -> np.ndarray:
        """The rows that await another look, and that one of the others ``present`` should give. Pass them as
        ``besides`` when you fetch rows for ``name``."""
        self._judge()
        return self._progress.looks.for_others(name, present)

    def answer(
        self, rows: Any, answers: Any, *, seconds: float | None = None, by: str = "", second_look: bool = False
    ) -> None:
        """Record true labels, ``RIGHT``, ``WRONG``, ``UNCLEAR`` or ``NO_CLASS``, in any order. A row answered before
        gets the new answer, and None leaves a row as it is. If some answers can't be read, the others are kept.

        An answer is a further look only if ``next_rows`` has handed its row out again since the last one.

        Args:
            seconds: the time that they took, for the forecast.
            by: who gave them.
            second_look: they are for the rows of ``second_rows``, and are only compared with the first answers.
        """
        rows = self._positions(rows)
        repeats.keep_answers(self.history, rows, answers, seconds=seconds, by=by, second_look=second_look)
        self._walk_to_next_check()

    def update(
        self,
        labels: Any,
        *,
        X: Any = None,
        probs: Any = None,
        evidence: Any = None,
        ids: Any = None,
        groups: Any = None,
        classes: Any = None,
        **modelling: Any,
    ) -> str:
        """Go on with the whole table as it is now: longer, sorted, edited or labelled anew. It returns what has
        changed and what the job does about it, in words. Positions are in the new table from here on.

        Every answer is kept whose row has the same content. Rows are known by their ``ids``, or else by ``X`` or
        ``probs``, or else by their order. The ``encoder``, ``estimator`` and ``learner`` stay unless they are passed.
        """
        inputs = {"X": X, "evidence": evidence, "groups": groups}
        warn_if_misaligned(labels=labels, ids=ids, **inputs)
        self._judge()
        old = self._progress
        table = None if probs is None else Probs.of(probs)
        written = None
        if old.written is None:
            classes, given = coded_again(old.classes, labels, table, classes)
        else:
            tolerance = old.kind.options.get("tolerance")
            labels = written = Labels.read(old.kind.name, labels, tolerance=tolerance, names=classes).after(old.written)
            classes, given = verdict_codes(written)
        if X is not None:
            modelling = (self._modelling or {}) | modelling
        model = risk_model(classes, given, old.seed, labels=labels, probs=table, **inputs, **modelling)
        sharing = old.sharing and Sharing.of(X, written)
        start = Start(classes, given, old.goal.checked(len(given)), ids, groups, old.seed, written, sharing)
        then = self._known or {}
        now = known_by(ids, X, table, modelling.get("estimator"), then.get("columns"))
        growth = Growth(old, moves_between(old, then, now, start), start)
        self.resume(growth.history(model))
        self._model = model
        self._modelling = modelling or self._modelling
        self._known = now
        self._shown = X
        news = growth.news(self._progress)
        if growth.costs_confidence:
            warn(news)
        return news

    def resume(self, history: History) -> None:
        """Go on from another history of the same labels."""
        self.history = history
        self._opinion = None
        self._pending = None
        self._decided = -1

    def withdraw(self, rows: Any, *, second_look: bool = False) -> None:
        """Take back these rows' answers."""
        rows = self._positions(rows)
        self.history.record("answer_again" if second_look else "answer", rows=rows, codes=np.full(len(rows), MISSING))

    def recheck(self, by: str | None = None) -> np.ndarray:
        """Take back the answers that rest on one checker alone, so that their rows come again, and return those rows.

        Args:
            by: the checker's name; "" for the answers that have none; None for every answer.
        """
        check_checker(self._progress.looks, by)
        rows = resting_on(self._progress.looks, by)
        if len(rows):
            self.withdraw(rows)
        compared = self._progress.looks.compared
        void = [row for row, (look, _) in compared.items() if look.by == by or row not in self._progress.by]
        if void:
            self.withdraw(void, second_look=True)
        if self._progress.refuted_before and (len(rows) or void):
            self.history.record("stay_refuted", reasons=[])
        return rows

    def second_rows(self, share: float = 0.05) -> np.ndarray:
        """Those of a random share of the answered rows that still await a blind second look."""
        check_share("The share of second looks", share)
        progress = self._progress
        rows = np.flatnonzero(progress.checked & ~progress.inherited)
        shuffled = rows[np.argsort(uniforms(rows, progress.seed, "second look"))]
        chosen = shuffled[: math.ceil(share * len(rows))]
        return without(chosen, np.fromiter(progress.looks.compared, np.intp))

    def forecast(self, *, options: bool = True) -> Forecast:
        """The checks that the job is likely to take; with ``options``, for other goals too."""
        opinion = self._opinion_for_forecast()
        return forecast(self._progress, opinion, with_options=options)

    def forecaster(self, *, options: bool = True) -> Callable[[], Forecast]:
        """``forecast`` as of now, to be called in another thread."""
        opinion = self._opinion_for_forecast()
        return partial(forecast, copy.deepcopy(self._progress), opinion, with_options=options)

    @property
    def informed(self) -> bool:
        """Whether the model has learned from the first answers. Until then a forecast is a wild guess."""
        if self._opinion and self._opinion.stage > 0:
            return True
        if self.background and self._opinion:
            return bool(self._pending and self._pending.done())
        return self._round_is_over()

    def result(self) -> Cleaned:
        """The table so far. It has a certificate once the job is done."""
        self._walk_to_next_check()
        return result_of(self._progress, self._current_opinion())

    def __repr__(self) -> str:
        return f"<Cleaning: {standing(self._progress)}>"

    def _repr_html_(self) -> str:
        """It fits no model and changes nothing."""
        return view(standing(self._progress), "next_rows() gives the rows to check, and result() the table so far.")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a folder that ``Cleaning.load`` and ``surelabel.load`` read. It holds no features."""
        self._judge()
        self._current_opinion()
        store.save(path, self)

    @classmethod
    def load(cls, path: str | os.PathLike[str], **inputs: Any) -> "Cleaning":
        """A saved job. Pass its ``X``, ``probs``, ``evidence`` and the like again, and votes as ``labels``, for it to
        go on learning. Without them it keeps its last ranking, which costs checks and not validity."""
        job = store.load(path)
        if not isinstance(job, Cleaning):
            raise InputError(f"{path} holds a model, not a cleaning job.")
        if inputs:
            if job._progress.written is not None:
                inputs["labels"] = job._progress.written
            job._model = risk_model(job.classes, job._progress.given, job._progress.seed, **inputs)
            job._shown = inputs.get("X")
            job._modelling = {name: inputs[name] for name in ("encoder", "estimator", "learner") if name in inputs}
            job._known = job._known or known_by(None, inputs.get("X"), None, inputs.get("estimator"))
        return job

    def _opinion_for_forecast(self) -> Opinion:
        self._judge()
        return self._current_opinion()

    def _judged_history(self) -> History:
        self._judge()
        return self.history

    def _opinion_for_survey(self, taught: bool) -> Opinion | None:
        """One that the answers so far have ``taught``, or one that none has."""
        if taught:
            return self._latest_opinion()
        if self._model is None:
            return None
        return self._model.opinion(self._progress.taught.where(slice(0)), -1)

    def _positions(self, rows: Any) -> np.ndarray:
        rows = np.asarray(rows, None if np.size(rows) else np.intp)
        n_rows = len(self._progress.given)
        if rows.ndim != 1 or rows.dtype.kind not in "iu" or ((rows < 0) | (rows >= n_rows)).any():
            raise InputError(f"rows must be a list of positions from 0 to {n_rows - 1:,}.")
        return rows.astype(np.intp)

    def _set_confirming(self, on: bool) -> None:
        if on != self.confirm:
            self.history.record("confirm", on=on)

    def _judge(self) -> None:
        """By the opinion that the rows were asked with, so before any refit."""
        if self._progress.looks.unjudged:
            repeats.judge(self.history, self._latest_opinion())

    @property
    def _chooser(self) -> Chooser:
        return Chooser(self.history, self._latest_opinion, self._learn, self._plan_ahead)

    def _walk_to_next_check(self) -> None:
        """If the coins that are left pick no row, the job is done once they are read."""
        progress = self._progress
        self._judge()
        if self.walking and progress.open.any() and not progress.listed and not len(progress.due_in_walk):
            self._read_to_next_check()

    def _read_to_next_check(self) -> None:
        self._chooser.first_looks(1, np.empty(0, np.intp))

    def _stage(self) -> int:
        """It rises whenever enough has been answered for a refit."""
        progress = self._progress
        if not progress.walk:
            return progress.rounds
        caught = len(progress.catches) / max(1, len(progress.walk.chances))
        return progress.rounds + sum(caught >= share for share in MILESTONES)

    def _round_is_over(self) -> bool:
        progress = self._progress
        if len(progress.listed) > LEFT_OVER * progress.round_size:
            return False
        return bool(progress.open.any()) or progress.claim_to_begin is not None

    def _latest_opinion(self) -> Opinion:
        """Without a refit, if there is one."""
        return self._opinion or self._current_opinion()

    def _current_opinion(self) -> Opinion:
        if self._round_is_over():
            self._learn()
        self._take_refit()
        if self._opinion is None:
            assert self._model is not None
            self._opinion = self._model.opinion(self._progress.taught, -1)
        return self._opinion

    def _take_refit(self) -> None:
        finished = self._pending
        if finished and finished.done():
            self._pending = None
            self._opinion = finished.result()

    def _learn(self) -> bool:
        """Whether the opinion is now up to date."""
        stage = self._stage()
        self._take_refit()
        if self._opinion and self._opinion.stage == stage:
            return True
        if self._model is None:
            assert self._opinion is not None
            self._opinion = replace(self._opinion, stage=stage)
            return True
        if self.background and self._opinion:
            if not self._pending:
                self._pending = ThreadPoolExecutor(1).submit(self._model.opinion, self._progress.taught, stage)
            return False
        self._opinion = self._model.opinion(self._progress.taught, stage)
        return True

    def _plan_ahead(self, wanted: int) -> None:
        progress = self._progress
        if self.walking and not progress.tossing:
            return
        up_to_date = self._learn()
        opinion = self._opinion
        assert opinion is not None
        if self.walking and (not up_to_date or self._decided == opinion.stage):
            return
        if not up_to_date:
            rounds.list_meanwhile(self.history, opinion, wanted)
            return
        rounds.step_for_table(self.history, opinion, wanted)
        self._decided = opinion.stage


def resumed(history: History, model: Ranker | None, opinion: Opinion | None) -> Cleaning:
    """The job of a stored history. It needs a model, or an earlier opinion to keep to."""
    job = object.__new__(Cleaning)
    job.history = history
    job._model = model
    job._opinion = opinion
    return job
