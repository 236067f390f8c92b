"""The audit of labels that aren't classes. Its formulas need to know only whether each checked label was wrong."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from surelabel.audit import rate
from surelabel.audit.auditor import Flags, fdr_flags, with_corrected
from surelabel.audit.health import Health
from surelabel.audit.result import Ranked
from surelabel.checks.answers import CodedAnswers
from surelabel.checks.reasons import Reason, weakened, withdrawing
from surelabel.checks.record import CheckRecord
from surelabel.core.errors import warn
from surelabel.core.guarantee import Guarantee
from surelabel.core.notebook import joined
from surelabel.core.schema import Stored
from surelabel.kinds.contract import Kind

SAMPLE_ADVICE = "Check a random sample (`surelabel sample`) and pass it as --verified (verified=)."
ONLY_RANKED = Guarantee(
    "none",
    "No unchecked row is flagged. The ranking is a model's best guess, and can't see mistakes that follow a pattern.",
    advice=SAMPLE_ADVICE,
)
NO_SHARE = Guarantee("none", "Only a random sample can show the share of wrong labels.", advice=SAMPLE_ADVICE)

Chances = Callable[[CodedAnswers], np.ndarray]  # that each label is wrong, by a model that has seen only these answers


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class KindAudit(Ranked, Stored):
    """The verdict on labels that are tags, numbers or texts. Per-row arrays follow the input.

    Attributes:
        kind: what the labels are. Its ``name`` is as it was passed.
        flagged: the rows listed as wrong. Without a random sample, only checks flag a row.
        p_wrong: each label's chance of being wrong; 0 or 1 where it was checked, and 0 where there is none. Without
            checks, only its order means anything.
        checked: which rows were verified or corrected.
        p_values: with a random sample, each row's p-value (1 for rows that weren't tested); else None.
        guarantee: what ``flagged`` rests on.
        noise_rate, noise_interval: the share of wrong labels and its 95% interval, or None without a random sample.
        noise_guarantee: what those rest on.
    """

    kind: Kind
    flagged: np.ndarray
    p_wrong: np.ndarray
    checked: np.ndarray
    p_values: np.ndarray | None
    guarantee: Guarantee
    noise_rate: float | None
    noise_interval: tuple[float, float] | None
    noise_guarantee: Guarantee
    _given: np.ndarray
    _suspicion: np.ndarray
    _texts: np.ndarray
    _suggestions: dict[str, np.ndarray]  # columns of texts
    _health: Health | None = None

    @property
    def _labels(self) -> np.ndarray:
        return self.kind.values(self._texts)

    @property
    def rule(self) -> str:
        return "none" if self.p_values is None else "fdr"

    @property
    def suggested(self) -> np.ndarray:
        """What each label probably should be if it is wrong, or else what its check gave. Texts get no guess."""
        return self.kind.values(self.suggested_texts)

    @property
    def suggested_texts(self) -> np.ndarray:
        """The same as files have them."""
        return self._suggestions["suggested_label"]

    def to_frame(self, data: Any = None, *, as_text: bool = False) -> pd.DataFrame:
        """Every row, likeliest wrong first, indexed by its position.

        For tags, ``missing_tags`` and ``extra_tags`` say what is amiss if the label is wrong.

        Args:
            data: the rows that went in, whose index it then has and whose columns it joins; or only their index.
            as_text: write the labels as files have them, and not in their column's own form.
        """
        labels = {"given_label": self._texts, **self._suggestions}
        if not as_text:
            labels = {name: self.kind.values(texts) for name, texts in labels.items()}
        columns = {"row": np.arange(len(self._texts)), **labels, "p_wrong": self.p_wrong, "flagged": self.flagged}
        return joined(pd.DataFrame(columns), data).iloc[self.ranking]

    def __repr__(self) -> str:
        share = "" if self.noise_rate is None else f"; about {self.noise_rate:.1%} of labels wrong"
        flags = f"{self.flagged.sum():,} of {len(self.flagged):,} rows flagged"
        return f"<KindAudit: {flags}{share}. {self.guarantee.headline}.>"


def audit_by_verdicts(record: CheckRecord, chances: Chances, fdr: float) -> dict[str, Any]:
    """The fields of a ``KindAudit`` that don't depend on the kind. The record's classes are the two verdicts."""
    labelled = record.given >= 0
    p_wrong = chances(CodedAnswers.nobody())
    reasons = record.sample_reasons(1 - p_wrong)
    faults = withdrawing(reasons)
    if faults:  # such a sample would calibrate nonsense
        warn(str(weakened(rate.UNCHECKED, faults)))
        record = record.without_sample()
    flags = Flags(np.zeros(len(labelled), bool), _explained(ONLY_RANKED, faults))
    noise: dict[str, Any] = {
        "noise_rate": None,
        "noise_interval": None,
        "noise_guarantee": _explained(NO_SHARE, faults),
    }
    if record.sample:
        p_wrong = chances(record.meta)
        flags = fdr_flags(labelled, p_wrong, record, fdr, reasons)
        noise = _measured_noise(record, p_wrong, chances(record.calibration), reasons)
    claim = with_corrected(flags.claim, flags.flagged, record)
    if record.corrections:  # no calibration row can be a suspect, so these serve the ranking and not the flags
        p_wrong = chances(record.meta.merged(record.corrections))
    checked = record.sample.merged(record.corrections)
    p_wrong = p_wrong * labelled
    p_wrong[checked.rows] = checked.wrong(record.given)
    flags.flagged[checked.rows] = checked.wrong(record.given)
    return noise | {
        "flagged": flags.flagged,
        "p_wrong": p_wrong,
        "checked": np.isin(np.arange(len(labelled)), checked.rows),
        "p_values": flags.p_values,
        "guarantee": claim,
        "_given": record.given,
        "_suspicion": p_wrong,
    }


def _explained(claim: Guarantee, faults: list[Reason]) -> Guarantee:
    if not faults:
        return claim
    withdrawn = weakened(claim, faults)
    return replace(withdrawn, statement=f"{withdrawn.statement} {claim.statement}")


def _measured_noise(
    record: CheckRecord, by_meta: np.ndarray, by_calibration: np.ndarray, reasons: list[Reason]
) -> dict[str, Any]:
    """Each half of the sample corrects the chances that were fitted on the other."""
    halves = [(record.calibration, by_meta), (record.sample.without(record.calibration), by_calibration)]
    folds = [rate.Fold(half.rows, half.wrong(record.given), p_wrong) for half, p_wrong in halves]
    found = rate.noise_rate(folds, np.flatnonzero(record.given >= 0))
    return {
        "noise_rate": found.estimate,
        "noise_interval": (found.low, found.high),
        "noise_guarantee": weakened(found.claim(), reasons),
    }
