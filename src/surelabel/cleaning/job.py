"""``Cleaning``: which rows to check next, and when to stop."""

import copy
import hashlib
import math
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from surelabel.cleaning.forecast import Forecast, forecast, outlook
from surelabel.cleaning.progress import LATER_WALK, Goal, History, Progress
from surelabel.cleaning.result import Cleaned, result_of
from surelabel.cleaning.risk import Opinion, RiskModel
from surelabel.cleaning.setting_up import coded_answers, coded_labels, first_events, risk_model
from surelabel.core import store
from surelabel.core.errors import InputError, check_count, check_share
from surelabel.core.guarantee import percent
from surelabel.core.hashing import uniforms
from surelabel.core.labels import MISSING, UNKNOWN, warn_if_misaligned
from surelabel.core.probs import Probs
from surelabel.core.schema import Stored

LEFT_OVER = 0.2  # of a round may be unanswered when the next begins
SURE = 0.1  # a suspect is checked ahead of the walk if its chance of being walked past is below this
LEAST_ROUND, FIRST_ROUND = 20, 100
ROUND_SHARE = 0.08  # of the checks so far: a smaller round isn't worth a refit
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
    _model: RiskModel | None = None
    _opinion: Opinion | None = None
    _pending: "Future[Opinion] | None" = None
    _decided = -1  # the stage of the last opinion that was acted on

    def __init__(
        self,
        labels: Any,
        *,
        target: float = 0.02,
        confidence: float = 0.95,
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
    ) -> None:
        inputs = {"X": X, "evidence": evidence, "groups": groups}
        warn_if_misaligned(labels=labels, verified=verified, corrections=corrections, ids=ids, **inputs)
        table = None if probs is None else Probs.of(probs)
        classes, given = coded_labels(labels, table, classes)
        goal = Goal(target, confidence, relabel).checked(len(given))
        self.history = first_events(classes, given, goal, verified, corrections, ids, groups, seed)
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

    @property
    def _progress(self) -> Progress:
        return self.history.progress

    @property
    def classes(self) -> np.ndarray:
        return self._progress.classes

    @property
    def walking(self) -> bool:
        """Whether the walk has begun, which fixes the goal."""
        return self._progress.walk is not None

    @property
    def done(self) -> bool:
        """Whether the table has earned its certificate."""
        return not len(self.next_rows(1)) if self.walking else bool(self._progress.checked.all())

    @property
    def target(self) -> float:
        """It may be set until the walk begins."""
        return self._progress.goal.target

    @target.setter
    def target(self, target: float) -> None:
        self.aim(target=target)

    def aim(self, *, restart: bool = False, **goal: Any) -> None:
        """Change ``target``, ``confidence`` or ``relabel``. Once the walk has begun, that takes a ``restart``: the
        answers stay, but a new walk begins, and the certificate's confidence pays for both."""
        old = self._progress.goal
        new = replace(old, **goal).checked(len(self._progress.given))
        spent = sum(self._progress.spent)
        if spent and new.confidence > old.confidence:
            raise InputError(
                f"A walk has begun, and has spent {percent(spent)} of the confidence. It can't be raised now."
            )
        if new != old and self.walking and not restart:
            left = 1 - spent - (1 - new.confidence) * LATER_WALK ** len(self._progress.spent)
            raise InputError(
                f"The walk has begun, so its goal is fixed: target {old.target:g}, "
                f"{'with' if old.relabel else 'without'} relabelling. To change it, pass --restart (restart=True in "
                f"aim). Every answer is kept, but a new walk begins, and the confidence becomes {percent(left)}."
            )
        if new != old:
            self.history.record("aim", **vars(new))

    def next_rows(self, n: int = 100, *, besides: Any = ()) -> np.ndarray:
        """The positions of up to ``n`` rows to check. They come again until they are answered, unless they are among
        those ``besides``. No rows mean that only those are left."""
        check_count("The number of rows", n)
        progress, besides = self._progress, np.asarray(besides, np.intp)
        rows = self._without(np.fromiter(progress.listed, np.intp), besides)
        if len(rows) >= n or len(rows) > LEFT_OVER * progress.round_size:
            return rows[:n]
        if progress.open.any():
            self._plan_ahead(n - len(rows))
        rows = self._without(np.fromiter(progress.listed, np.intp), besides)
        return np.append(rows, self._walk_on(n - len(rows), besides) if self.walking and len(rows) < n else rows[:0])[
            :n
        ]

    def answer(
        self, rows: Any, answers: Any, *, seconds: float | None = None, by: str = "", second_look: bool = False
    ) -> None:
        """Record true labels, ``UNCLEAR`` or ``NO_CLASS``, in any order. A row answered before gets the new answer, and
        None leaves a row as it is. If some answers are no class, the others are kept.

        Args:
            seconds: the time that they took, for the forecast.
            by: who gave them.
            second_look: they are for the rows of ``second_rows``, and are only compared with the first answers.
        """
        rows = self._positions(rows)
        codes, problem = coded_answers(answers, self.classes, len(rows))
        usable = (codes != MISSING) & (codes != UNKNOWN)
        if second_look and not self._progress.checked[rows].all():
            raise InputError("A second look is for rows that have an answer.")
        if usable.any() and second_look:
            self.history.record("answer_again", rows=rows[usable], codes=codes[usable])
        elif usable.any():
            self.history.record("answer", rows=rows[usable], codes=codes[usable], seconds=seconds, by=by)
        if problem:
            raise InputError(f"{problem} The other answers were kept.")

    def resume(self, history: History) -> None:
        """Go on from another history of the same labels."""
        self.history, self._opinion, self._pending, self._decided = history, None, None, -1

    def withdraw(self, rows: Any, *, second_look: bool = False) -> None:
        """Take back these rows' answers."""
        rows = self._positions(rows)
        self.history.record("answer_again" if second_look else "answer", rows=rows, codes=np.full(len(rows), MISSING))

    def second_rows(self, share: float = 0.05) -> np.ndarray:
        """Those of a random share of the answered rows that still await a blind second look."""
        check_share("The share of second looks", share)
        progress = self._progress
        rows = np.flatnonzero(progress.checked)
        rows = rows[np.argsort(uniforms(rows, progress.seed, "second look"))][: math.ceil(share * len(rows))]
        return self._without(rows, np.fromiter(progress.second, np.intp))

    def forecast(self, *, options: bool = True) -> Forecast:
        """The checks that the job is likely to take; with ``options``, for other goals too."""
        return self.forecaster(options=options)()

    def forecaster(self, *, options: bool = True) -> Callable[[], Forecast]:
        """``forecast`` as of now, to be called in another thread."""
        opinion = self._current_opinion()
        return partial(forecast, copy.deepcopy(self._progress), opinion, with_options=options)

    @property
    def informed(self) -> bool:
        """Whether the model has learned from the first answers. Until then a forecast is a wild guess."""
        return self._current_opinion().stage > 0

    def result(self) -> Cleaned:
        """The table so far. It has a certificate once the job is done."""
        done = self.done
        return result_of(self._progress, self._current_opinion(), done=done)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a folder that ``Cleaning.load`` and ``surelabel.load`` read. It holds no features."""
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
            job._model = risk_model(job.classes, job._progress.given, job._progress.seed, **inputs)
        return job

    def _positions(self, rows: Any) -> np.ndarray:
        rows, n_rows = np.asarray(rows, None if np.size(rows) else np.intp), len(self._progress.given)
        if rows.ndim != 1 or rows.dtype.kind not in "iu" or ((rows < 0) | (rows >= n_rows)).any():
            raise InputError(f"rows must be a list of positions from 0 to {n_rows - 1:,}.")
        return rows.astype(np.intp)

    @staticmethod
    def _without(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        return rows[~np.isin(rows, others)]

    def _stage(self) -> int:
        """It rises whenever enough has been answered for a refit."""
        progress, walk = self._progress, self._progress.walk
        caught = len(walk.catches(progress.answers)) / max(1, len(walk.chances)) if walk else 0
        return progress.rounds + sum(caught >= share for share in MILESTONES)

    def _current_opinion(self) -> Opinion:
        progress = self._progress
        if len(progress.listed) <= LEFT_OVER * progress.round_size and progress.open.any():
            self._learn()
        if self._opinion is None:
            assert self._model is not None
            self._opinion = self._model.opinion(progress.taught, -1)
        return self._opinion

    def _learn(self) -> bool:
        """Whether the opinion is now up to date."""
        stage, opinion = self._stage(), self._opinion
        if self._pending and self._pending.done():
            pending, self._pending = self._pending, None
            self._opinion = opinion = pending.result()
        if opinion and opinion.stage == stage:
            return True
        if self._model is None:
            assert opinion is not None
            self._opinion = replace(opinion, stage=stage)
        elif not (self.background and opinion):
            self._opinion = self._model.opinion(self._progress.taught, stage)
        else:
            self._pending = self._pending or ThreadPoolExecutor(1).submit(
                self._model.opinion, self._progress.taught, stage
            )
            return False
        return True

    def _plan_ahead(self, wanted: int) -> None:
        """List the suspects that the walk would surely not pass, as they teach for nothing. With too few, walk."""
        progress, walk = self._progress, self._progress.walk
        if walk and len(walk.catches(progress.answers)) == len(walk.chances):
            return
        fresh, opinion = self._learn(), self._opinion
        assert opinion is not None
        if walk and (not fresh or self._decided == opinion.stage):
            return
        suspects = opinion.safest_first(progress.open, progress.goal.relabel)[::-1]
        if not fresh:
            return self.history.record("enlist", rows=suspects[:wanted].copy(), new_round=False)
        chances, outcomes = outlook(progress, opinion, progress.goal)
        sure, made = int(np.quantile(outcomes.tail, SURE)), int(progress.checked.sum())
        if sure >= max(LEAST_ROUND, ROUND_SHARE * made):
            size = max(min(sure * 2 // 3, max(FIRST_ROUND, made)), min(sure, wanted), LEAST_ROUND)
            self.history.record("enlist", rows=suspects[:size].copy(), new_round=True)
        elif not walk:
            self.history.record("begin_walk", chances=chances, key=self._coin_key(), delta=progress.next_delta)
        self._decided = opinion.stage

    def _coin_key(self) -> int:
        """With the seed alone, cleaning a cleaned table would pick the very rows that are already right."""
        progress = self._progress
        seen = np.where(progress.teaches | ~progress.checked, progress.answers, UNKNOWN)
        digest = hashlib.sha256(
            f"{progress.seed} {len(progress.spent)}".encode() + progress.given.tobytes() + seen.tobytes()
        )
        return int.from_bytes(digest.digest()[:6])

    def _walk_on(self, n: int, besides: np.ndarray) -> np.ndarray:
        """The walk's due rows. Coins are read only as far as ``n`` of them need."""
        progress, walk = self._progress, self._progress.walk
        assert walk is not None
        catches = walk.catches(progress.answers)
        rows = self._without(walk.due(progress.answers, catches), besides)
        if len(rows) >= n or not (among := progress.open).any():
            return rows
        opinion, relabel = self._opinion or self._current_opinion(), progress.goal.relabel
        ahead = opinion.safest_first(among, relabel)
        if len(catches) == len(walk.chances):
            return np.append(self._without(ahead[::-1][: n + len(besides)], besides), rows)
        ahead = ahead[: walk.reach(ahead, len(catches), n - len(rows))].copy()
        self.history.record("read_coins", rows=ahead, proposals=opinion.proposals[int(relabel), ahead])
        return self._without(walk.due(progress.answers, catches), besides)
