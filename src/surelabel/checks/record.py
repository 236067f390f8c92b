"""The record of checks: the one object that knows how each checked row was chosen."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from surelabel.checks import reasons, roles
from surelabel.checks.answers import Checked, Checks, reached
from surelabel.checks.copies import Copies
from surelabel.checks.drawing import CALIBRATION_SHARE, assign_folds, names_of, role_draws
from surelabel.checks.randomness import sampling_fault, surer_of_the_rest
from surelabel.checks.reasons import Reason
from surelabel.checks.roles import Roles
from surelabel.core.errors import InputError, quoted, warn
from surelabel.core.hashing import uniforms
from surelabel.core.labels import MISSING, UNKNOWN, Column


@dataclass(frozen=True)
class CheckRecord:
    """All that is known of a table's labels. It hands out the roles, and gives the reasons that weaken a claim.

    Attributes:
        given: every row's label as a code, or MISSING.
        meta, calibration: the verified rows, by role. Code that trains, tunes or scores never gets ``calibration``.
        corrections: the rows checked for any other reason.
        strays: for each verified row whose answer is outside the class list, that answer.
        skipped: how many rows of the sample were passed over.
        together: equal for rows that must stay on one side of any split.
    """

    classes: np.ndarray
    given: np.ndarray
    meta: Checked
    calibration: Checked
    corrections: Checked
    strays: dict[int, Any]
    skipped: int
    seed: int
    together: np.ndarray
    copies: Copies | None = None

    @classmethod
    def of(
        cls, classes: np.ndarray, given: np.ndarray, *, verified: Any, corrections: Any = None, ids: Any, seed: int
    ) -> "CheckRecord":
        drawn, picked = Checks.of(verified, "verified", len(given)), Checks.of(corrections, "corrections", len(given))
        if classes.dtype != bool and len(drawn.rows) == len(given) and all(isinstance(a, bool) for a in drawn.answers):
            raise InputError(
                "verified is a mask. It must hold each checked row's true label, and None or NaN elsewhere."
            )
        sample, strays = _coded(drawn, classes)
        if strays:
            names = quoted(dict.fromkeys(strays.values()))
            if len(strays) == len(sample):
                raise InputError(f"None of the verified labels ({names}) is one of the classes ({quoted(classes)}).")
            warn(
                f"Verified labels that are not among the classes: {names}. Their {len(strays):,} rows count as "
                "wrongly labelled, and as missed by every set."
            )
        fixes, unknown = _coded(picked, classes)
        if names := quoted(dict.fromkeys(name for row, name in unknown.items() if row not in sample.rows)):
            raise InputError(f"The corrections name classes that no given label has: {names}.")
        calibrates = role_draws(names_of(sample.rows, ids, len(given)), seed) < CALIBRATION_SHARE
        skipped = reached(pd.notna(drawn.answers)) - len(sample) + drawn.missing
        fixes = fixes.where(~np.isin(fixes.rows, sample.rows))
        return cls(
            classes,
            given,
            sample.where(~calibrates),
            sample.where(calibrates),
            fixes,
            strays,
            skipped,
            seed,
            np.arange(len(given)),
        )

    def with_copies(self, numbers: np.ndarray, *, keep: bool) -> "CheckRecord":
        """``numbers`` are equal for rows with the same features."""
        unverified = min(roles.HELD_OUT_SHARE, roles.ENOUGH_HELD_OUT / np.sum(self.given != MISSING))
        copies = Copies.of(numbers, CALIBRATION_SHARE * len(self.sample) / len(numbers) or unverified, keep=keep)
        return replace(self, copies=copies, together=self.together if copies.kept else numbers)

    @property
    def sample(self) -> Checked:
        """All verified rows in table order, for estimates that feed nothing else."""
        return self.meta.merged(self.calibration)

    def split_roles(self, *, tune: bool, least: int | None = None) -> Roles:
        """Without verified rows the given labels calibrate: all of them, or for a model that is yet to be trained,
        a share with ``least`` rows at least."""
        if self.sample:
            return self._roles(self.calibration, self.meta)
        labelled = Checked.of(self.given)
        held_out = labelled if least is None else roles.held_out_rows(labelled, least, self.seed)
        tunes = tune & (uniforms(held_out.rows, self.seed, "tuning") < roles.TUNING_SHARE)
        whole = self._roles(held_out, self.meta)
        return replace(whole, calibration=held_out.where(~tunes), tuning=held_out.where(tunes))

    @property
    def cv_plus_rows(self) -> Checked:
        """Under CV+ every verified row calibrates, or else every labelled one."""
        return self.sample or Checked.of(self.given)

    def cv_plus_roles(self, n_folds: int) -> list[Roles]:
        """Each fold's rows calibrate its own model, and may teach the others."""
        rows = self.cv_plus_rows
        folds = assign_folds(self.together[rows.rows], n_folds, self.seed)
        return [self._roles(rows.where(folds == fold), self.sample) for fold in np.unique(folds)]

    def _roles(self, calibration: Checked, meta: Checked) -> Roles:
        usable = ~np.isin(self.together, self.together[calibration.rows])
        meta = meta.where(usable[meta.rows])
        return Roles(calibration, meta, meta, usable)

    def sample_reasons(self, p_given: np.ndarray | None) -> list[Reason]:
        """What weakens any claim that rests on the sample. ``p_given`` is out of sample for every row."""
        fault = sampling_fault(self.sample.rows, self.given, p_given)
        return self._history() + [reasons.not_random(fault)] * bool(fault)

    def held_out_reasons(self, calibration: Checked, p_given: np.ndarray) -> list[Reason]:
        """The same for a user's model, which may have trained on all rows but ``calibration``. It is rightly surer
        of the meta rows, so those aren't compared."""
        others = self.given.copy()
        others[np.setdiff1d(self.sample.rows, calibration.rows)] = MISSING
        fault = sampling_fault(calibration.rows, others, p_given)
        if fault and surer_of_the_rest(calibration.rows, others, p_given, len(self.classes)):
            return [*self._history(), reasons.TRAINED_ON_OTHERS]
        return self._history() + [reasons.not_random(fault)] * bool(fault)

    def _history(self) -> list[Reason]:
        return [reasons.skipped(self.skipped)] * bool(self.skipped)

    def set_reasons(self, alpha: float) -> list[Reason]:
        """What else weakens a claim about new rows."""
        return self.copies.reasons(alpha) if self.copies else []


def _coded(checks: Checks, classes: np.ndarray) -> tuple[Checked, dict[int, Any]]:
    """The answered rows in table order, and the answers that are no class, by row."""
    codes = Column.of(checks.answers, "answers").codes(classes)
    strays = dict(sorted(zip(checks.rows[codes == UNKNOWN].tolist(), checks.answers[codes == UNKNOWN], strict=True)))
    return Checked(checks.rows, codes).where(codes != MISSING).merged(Checked.nobody()), strays


def split_verified(verified: Any, *, ids: Any = None, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the meta rows and of the calibration rows, about half of the verified rows each.

    A row's role depends only on the seed and on its position (or its entry in ``ids``), so a sample can grow. Train
    and tune on the meta rows. Keep the calibration rows out of training altogether.

    Args:
        verified: a true label for each checked row, None or NaN elsewhere; or a ``Checks``.
    """
    checks = Checks.of(verified, "verified", None)
    rows = np.sort(checks.rows[pd.notna(checks.answers)])
    n_rows = None if isinstance(verified, Checks) else len(verified)
    calibrates = role_draws(names_of(rows, ids, n_rows), seed) < CALIBRATION_SHARE
    return rows[~calibrates], rows[calibrates]
