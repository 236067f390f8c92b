"""``find_label_errors``: the audit from any model's out-of-sample probabilities."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surelabel.audit import fdr as selection
from surelabel.audit import joint, pruning, rate
from surelabel.audit.belief import Belief, learned_belief
from surelabel.audit.conformalized import Conformalized, check_old
from surelabel.audit.evidence import Evidence
from surelabel.audit.rankings import RANKINGS
from surelabel.audit.result import Audit
from surelabel.core.errors import InputError, check_choice, check_share, warn
from surelabel.core.guarantee import Guarantee
from surelabel.core.labels import rare_classes, rows_by_class, warn_if_misaligned
from surelabel.core.matching import match_labels, warn_if_at_chance
from surelabel.core.probs import Probs
from surelabel.core.randomness import sampling_fault, unless_biased
from surelabel.core.verified import Checked, Verified

RULES = ("auto", "fdr", "conformalized", *pruning.RULES)

HEURISTIC = Guarantee(
    "none",
    "The flags are Confident Learning's best guess: nothing bounds the share of false ones.",
    advice="For a bounded share, check a few hundred random rows (`surelabel sample`) and use the fdr rule.",
)
CORRECTED = (
    "The bound is for the whole list, corrected rows included: among the rows still unchecked, more may be false."
)


def find_label_errors(
    labels: Any,
    probs: Any,
    *,
    verified: Any = None,
    classes: Any = None,
    rule: str | Conformalized = "auto",
    fdr: float = 0.1,
    seed: int = 0,
    rank_by: str = "p_wrong",
    ids: Any = None,
) -> Audit:
    """Find the wrong labels, estimate how many there are, and say what each answer rests on.

    Args:
        labels: the given labels; None or NaN for a row without one.
        probs: (n, K) out-of-sample probabilities, made without regard to which rows are verified: an array, a
            DataFrame, a Dask array, or the path of a .npy or Parquet file.
        verified: true labels of a uniformly random sample of the rows, None or NaN elsewhere.
        classes: the name of each column of ``probs``. By default a DataFrame's columns, 0..K−1 for integer labels in
            that range, or else the sorted labels.
        rule: ``fdr`` bounds the share of false flags, and needs verified rows. ``prune_by_noise_rate``,
            ``prune_by_class``, ``both``, ``confident_joint`` and ``argmax`` are Confident Learning's;
            ``conformalized`` (or a ``Conformalized``) is its conformal variant. ``auto`` is ``fdr`` with verified
            rows and ``prune_by_noise_rate`` without.
        fdr: the allowed share of false flags. Choose it before looking at the list.
        rank_by: the order of ``ranking`` and ``to_frame``: ``p_wrong``, ``self_confidence``, ``normalized_margin``
            or ``confidence_weighted_entropy``. It doesn't change the flags.
        ids: row ids that decide the verified rows' roles in place of their positions.

    Example:
        >>> probs = [[0.9, 0.1]] * 5 + [[0.1, 0.9]] * 5
        >>> audit = find_label_errors(["a"] * 6 + ["b"] * 4, probs)
        >>> audit.flagged.nonzero()[0].tolist(), audit.suggested[5]
        ([5], 'b')
    """
    warn_if_misaligned(labels=labels, verified=verified, ids=ids)
    table = Probs.of(probs)
    names, given = match_labels(labels, table, classes)
    checked = Verified.of(verified, names, table.n_rows, ids=ids, seed=seed)
    return Auditor.of(checked, rule=rule, fdr=fdr, rank_by=rank_by).run(table, names, given, checked)


@dataclass(frozen=True)
class Auditor:
    """The settings of one audit."""

    rule: str | Conformalized
    fdr: float
    rank_by: str

    @classmethod
    def of(
        cls, verified: Verified, *, rule: str | Conformalized = "auto", fdr: float, rank_by: str = "p_wrong"
    ) -> "Auditor":
        """Check a user's options, before any work is spent on them."""
        check_share("fdr", fdr)
        check_choice("rank_by", rank_by, ("p_wrong", *RANKINGS))
        if not isinstance(rule, Conformalized):
            check_choice("rule", rule, RULES)
        if rule == "fdr" and not len(verified):
            raise InputError("The fdr rule needs verified rows. `surelabel sample` draws the rows to check.")
        if rule == "auto":
            rule = "fdr" if len(verified) else "prune_by_noise_rate"
        return cls(Conformalized() if rule == "conformalized" else rule, fdr, rank_by)

    def run(
        self,
        probs: Probs,
        classes: np.ndarray,
        given: np.ndarray,
        verified: Verified,
        *,
        corrections: Checked | None = None,
        sharper: Probs | None = None,
    ) -> Audit:
        """Audit the labels.

        Args:
            corrections: true labels of unverified rows. Those rows are tested like any other, then overridden.
            sharper: out-of-sample probabilities of the true labels, which learned from the meta rows. They serve
                ``p_wrong`` alone; whatever needs the meta rows to be ordinary rows uses ``probs``.
        """
        if not (given >= 0).any():
            raise InputError("There are no labels to audit: all are missing.")
        rare = rare_classes(given, classes)
        evidence = Evidence.of(probs, given, rare)
        warn_if_at_chance(given, evidence.predicted, len(classes))
        counts = joint.calibrated_counts(evidence)
        if sharper is None:
            belief = learned_belief(probs, evidence, counts, verified.meta)
        else:
            belief = learned_belief(sharper, Evidence.of(sharper, given, rare), counts, verified.meta)
        checked = verified.both()
        fault = sampling_fault(checked.rows, given, evidence.p_given)
        if fault:
            warn(str(unless_biased(HEURISTIC, fault)))

        p_values = cells = None
        if isinstance(self.rule, Conformalized):
            verdict = check_old(self.rule, probs, evidence)
            flagged, cells, claim = verdict.flagged, verdict.cells, verdict.guarantee
        elif self.rule == "fdr":
            flagged, p_values, claim = _select(evidence, belief.p_wrong, verified, self.fdr)
            claim = unless_biased(claim, fault)
        else:
            flagged, claim = pruning.RULES[self.rule](probs, evidence, counts), HEURISTIC

        # From here on the calibration rows' labels settle their own rows and enter estimates.
        measured = len(verified) and not fault
        noise = (
            _measured_noise(probs, evidence, counts, belief, verified) if measured else _guessed_noise(counts, fault)
        )
        if corrections:
            checked = checked.merged(corrections)
            claim = replace(claim, advice=f"{claim.advice} {CORRECTED}".strip()) if claim.bound else claim
        p_wrong = belief.p_wrong
        flagged[checked.rows] = p_wrong[checked.rows] = _wrong(checked, given) & (given[checked.rows] >= 0)
        suggested = np.where(flagged | (p_wrong > 0.5) | (given < 0), belief.alternative, given)
        suggested[checked.rows] = checked.codes
        suggested[list(verified.strays)] = len(classes) + np.arange(len(verified.strays))
        is_checked = np.zeros(len(given), dtype=bool)
        is_checked[checked.rows] = True
        return Audit(
            classes=classes,
            rule=self.rule if isinstance(self.rule, str) else "conformalized",
            flagged=flagged,
            p_wrong=p_wrong,
            checked=is_checked,
            p_values=p_values,
            cells=cells,
            guarantee=claim,
            joint=belief.joint,
            thresholds=evidence.thresholds,
            confident_joint=joint.confident_joint(evidence),
            _given=given,
            _suggested=suggested,
            _strays=list(verified.strays.values()),
            _suspicion=self._suspicion(probs, evidence, p_wrong, checked),
            _sampling_fault=fault,
            **noise,
        )

    def _suspicion(self, probs: Probs, evidence: Evidence, p_wrong: np.ndarray, checked: Checked) -> np.ndarray:
        if self.rank_by == "p_wrong":
            return p_wrong
        suspicion = np.where(evidence.judged, RANKINGS[self.rank_by](probs, evidence), -np.inf)
        suspicion[checked.rows] = np.where(p_wrong[checked.rows], np.inf, -np.inf)
        return suspicion


def _wrong(checked: Checked, given: np.ndarray) -> np.ndarray:
    return checked.codes != given[checked.rows]


def _select(
    evidence: Evidence, suspicion: np.ndarray, verified: Verified, level: float
) -> tuple[np.ndarray, np.ndarray, Guarantee]:
    """Flags and p-values. The tested rows and the calibration rows are drawn from the same rows: the judged ones."""
    tested = evidence.judged.copy()
    tested[verified.both().rows] = False
    calibration = verified.calibration.where(evidence.judged[verified.calibration.rows])
    flagged, p = np.zeros(len(tested), dtype=bool), np.ones(len(tested))
    p[tested] = selection.p_values(suspicion[tested], suspicion[calibration.rows], ~_wrong(calibration, evidence.given))
    flagged[tested] = selection.benjamini_hochberg(p[tested], level)
    return flagged, p, selection.fdr_claim(p[tested], flagged[tested], len(calibration), level)


def _guessed_noise(counts: np.ndarray, fault: str) -> dict[str, Any]:
    by_class = 1 - joint.inverse(counts).diagonal()
    return {
        "noise_rate": float(1 - np.trace(counts) / counts.sum()),
        "noise_interval": None,
        "noise_guarantee": unless_biased(rate.UNCHECKED, fault),
        "_class_rates": np.array([(share, 0, 1, 0) for share in by_class], dtype=np.float64),
    }


def _measured_noise(
    probs: Probs, evidence: Evidence, counts: np.ndarray, belief: Belief, verified: Verified
) -> dict[str, Any]:
    """Each half of the verified rows corrects a p_wrong fitted on the other half. The second fit feeds nothing else."""
    given, swapped = evidence.given, learned_belief(probs, evidence, counts, verified.calibration)
    halves = ((verified.calibration, belief), (verified.meta, swapped))
    folds = [rate.Fold(half.rows, _wrong(half, given), opinion.p_wrong) for half, opinion in halves]
    overall = rate.noise_rate(folds, np.flatnonzero(given >= 0))
    by_class = [rate.noise_rate(folds, rows) for rows in rows_by_class(given, probs.n_classes)]
    return {
        "noise_rate": overall.estimate,
        "noise_interval": (overall.low, overall.high),
        "noise_guarantee": overall.claim(),
        "_class_rates": np.array([(r.estimate, r.low, r.high, r.checked) for r in by_class]),
    }
