"""The audit, from a record of checks and out-of-sample probabilities."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surelabel.audit import annotators, joint, pruning, rate
from surelabel.audit import fdr as selection
from surelabel.audit.conformalized import Conformalized, check_old
from surelabel.audit.hints import Context
from surelabel.audit.label_estimate import LabelEstimate, learned_estimate
from surelabel.audit.result import Audit
from surelabel.audit.support import RANKINGS, LabelSupport
from surelabel.checks.answers import CodedAnswers
from surelabel.checks.reasons import Reason, weakened, withdrawing
from surelabel.checks.record import CheckRecord
from surelabel.core.errors import InputError, check_choice, check_share, warn
from surelabel.core.guarantee import Guarantee
from surelabel.core.labels import MISSING, rare_classes, rows_by_class
from surelabel.core.plausibility import warn_if_at_chance
from surelabel.core.probs import Probs

RULES = ("auto", "fdr", "conformalized", *pruning.RULES)
CONSENSUS = "consensus"  # what auto is for votes without verified rows: flag a plurality that the consensus overrules

HEURISTIC = Guarantee(
    "none",
    "The flags are a model's best guess: nothing bounds the share of false ones.",
    advice="For a bound, pass a checked random sample (`surelabel sample`) as verified, and leave the rule at auto.",
)
UNSEEN = "Without verified rows, mistakes that follow from the features, as a rule's or an LLM's do, can't be seen."
SHARED = "Without verified rows, the mistakes that annotators share can't be seen."
BLIND = "Evidence alone shows which labels are doubtful, not what they should be: don't rely on the suggested labels."
CORRECTED = (
    "It is for the whole list of flags, corrected rows included: {:,} of those are on it. The flags still unchecked "
    "are its doubtful end, and have no bound of their own."
)

Halves = list[tuple[CodedAnswers, LabelEstimate]]  # of the verified rows, each with an estimate that never saw it


@dataclass(frozen=True)
class Auditor:
    """The settings of one audit."""

    rule: str | Conformalized
    fdr: float
    rank_by: str

    @classmethod
    def of(cls, record: CheckRecord, *, rule: str | Conformalized, fdr: float, rank_by: str = "p_wrong") -> "Auditor":
        """Check a user's options, before any work is spent on them."""
        check_share("fdr", fdr)
        check_choice("rank_by", rank_by, ("p_wrong", *RANKINGS))
        if not isinstance(rule, Conformalized):
            check_choice("rule", rule, RULES)
        if rule == "fdr" and not record.sample:
            raise InputError("The fdr rule needs verified rows. `surelabel sample` draws the rows to check.")
        if rule == "auto":
            rule = "fdr" if record.sample else _unverified_rule(record)
        return cls(Conformalized() if rule == "conformalized" else rule, fdr, rank_by)

    def run(
        self, probs: Probs, record: CheckRecord, context: Context, *, sharper: Callable[[], Probs] | None = None
    ) -> tuple[Audit, list[Reason]]:
        """The audit, and what it shows against the sample. Corrected rows are tested like any other, then overridden.

        Args:
            sharper: gives out-of-sample probabilities of the true labels, which learned from the meta rows. They serve
                ``p_wrong`` alone; whatever needs the meta rows to be ordinary rows uses ``probs``.
        """
        if context.evidence is not None and not record.sample:
            warn("The evidence isn't used: only verified rows can show what it means.")
        classes, given, rule = record.classes, record.given, self.rule
        if not (given >= 0).any():
            raise InputError("There are no labels to audit: all are missing.")
        rare = rare_classes(given, classes)
        support = LabelSupport.of(probs, given, rare)
        if not context.blind:
            warn_if_at_chance(given, support.predicted, support.p_given, len(classes))
        counts, heuristic = joint.calibrated_counts(support), HEURISTIC
        reasons = record.sample_reasons(support.p_given)
        if faults := withdrawing(reasons):  # such a sample would teach and calibrate nonsense
            heuristic = weakened(HEURISTIC, faults)
            warn(str(heuristic))
            heuristic = replace(heuristic, statement=f"{heuristic.statement} {HEURISTIC.statement}")
            record, rule, sharper = record.without_sample(), _unverified_rule(record) if rule == "fdr" else rule, None
        teaching = sharper() if sharper else probs
        seen = LabelSupport.of(teaching, given, rare) if sharper else support
        estimate = learned_estimate(teaching, seen, counts, record.meta, context)

        p_values = cells = None
        if isinstance(rule, Conformalized):
            verdict = check_old(rule, probs, support)
            flagged, cells, claim = verdict.flagged, verdict.cells, verdict.guarantee
        elif rule == "fdr":
            flagged, p_values, claim = _select(support, estimate.p_wrong, record, self.fdr)
            claim = weakened(claim, reasons + record.flag_reasons())
        else:
            flagged = estimate.overruled if rule == CONSENSUS else pruning.RULES[rule](probs, support, counts)
            claim = heuristic
            pruning.warn_if_gutted(flagged, given, classes)

        # From here on the calibration rows' labels settle their own rows and enter estimates.
        halves = []
        if record.sample:  # each half corrects an estimate that was fitted on the other. The second feeds nothing else
            swapped = learned_estimate(probs, support, counts, record.calibration, context)
            halves = [(record.calibration, estimate), (record.sample.without(record.calibration), swapped)]
        guess = counts if context.votes is None else estimate.joint
        noise = _measured_noise(halves, support) if halves else _guessed_noise(guess, support.used)
        if any(fault.name == "spent" for fault in faults):
            noise["noise_interval"] = (0.0, 1.0)
        noise["noise_guarantee"] = weakened(noise["noise_guarantee"], reasons + record.label_reasons())
        if not record.sample:
            claim = replace(claim, advice=f"{UNSEEN if context.votes is None else SHARED} {claim.advice}")
        if context.blind and context.votes is None:
            claim = replace(claim, advice=f"{claim.advice} {BLIND}".strip())
        if claim.bound and (settled := flagged[record.corrections.rows].sum()):
            claim = replace(claim, statement=f"{CORRECTED.format(settled)} {claim.statement}")
        if record.meta and record.corrections and (context.features is not None or context.votes is not None):
            # No calibration row can be a suspect, so what learns from suspects serves the ranking and not the flags.
            estimate = learned_estimate(teaching, seen, counts, record.meta.merged(record.corrections), context)
        checked = record.sample.merged(record.corrections)
        p_wrong = estimate.p_wrong
        flagged[checked.rows] = p_wrong[checked.rows] = checked.wrong(given)
        replaced = flagged | (p_wrong > 0.5) if context.votes is None else estimate.overruled
        suggested = np.where(replaced | (given < 0), estimate.alternative, given)
        if context.blind and context.votes is not None:  # nothing at all is known of an item with no vote
            suggested[given < 0] = MISSING
        suggested[checked.rows] = checked.codes
        suggested[list(record.strays)] = len(classes) + np.arange(len(record.strays))
        is_checked = np.zeros(len(given), dtype=bool)
        is_checked[checked.rows] = True
        return Audit(
            classes=classes,
            rule=rule if isinstance(rule, str) else "conformalized",
            flagged=flagged,
            p_wrong=p_wrong,
            checked=is_checked,
            p_values=p_values,
            cells=cells,
            guarantee=claim,
            _joint=estimate.joint,
            thresholds=support.thresholds,
            _confident_joint=joint.confident_joint(support),
            _given=given,
            _suggested=suggested,
            _strays=list(record.strays.values()),
            _suspicion=self._suspicion(probs, support, p_wrong, checked),
            _panel=_panel(context, probs, estimate, suggested, checked, halves),
            **noise,
        ), reasons

    def _suspicion(self, probs: Probs, support: LabelSupport, p_wrong: np.ndarray, checked: CodedAnswers) -> np.ndarray:
        if self.rank_by == "p_wrong":
            return p_wrong
        suspicion = np.where(support.judged, RANKINGS[self.rank_by](probs, support), -np.inf)
        suspicion[checked.rows] = np.where(p_wrong[checked.rows], np.inf, -np.inf)
        return suspicion


def _unverified_rule(record: CheckRecord) -> str:
    return "prune_by_noise_rate" if record.votes is None else CONSENSUS


def _panel(
    context: Context,
    probs: Probs,
    estimate: LabelEstimate,
    suggested: np.ndarray,
    checked: CodedAnswers,
    halves: Halves,
) -> annotators.Panel | None:
    votes, chances = context.votes, estimate.chances
    if votes is None or chances is None:
        return None
    p_suggested = chances[np.arange(len(chances)), suggested.clip(0, probs.n_classes - 1)] * (suggested >= 0)
    p_suggested[checked.rows] = 1
    opinions = [(half, opinion.chances) for half, opinion in halves if opinion.chances is not None]
    return annotators.Panel(
        names=[name if isinstance(name, int | str) else str(name) for name in votes.annotators.tolist()],
        figures=annotators.figures_of(votes, context.consensus(probs).fitted, chances, checked, opinions),
        agreement=annotators.agreement(votes),
        counts=votes.counts,
        gains=context.consensus(probs).gain_of_a_vote(),
        p_suggested=p_suggested,
    )


def _select(
    support: LabelSupport, suspicion: np.ndarray, record: CheckRecord, level: float
) -> tuple[np.ndarray, np.ndarray, Guarantee]:
    """Flags and p-values. The tested rows and the calibration rows are drawn from the same rows: the judged ones."""
    tested = support.judged.copy()
    tested[record.sample.rows] = False
    calibration = record.calibration.where(support.judged[record.calibration.rows])
    flagged, p = np.zeros(len(tested), dtype=bool), np.ones(len(tested))
    p[tested] = selection.p_values(suspicion[tested], suspicion[calibration.rows], ~calibration.wrong(support.given))
    flagged[tested] = selection.benjamini_hochberg(p[tested], level)
    return flagged, p, selection.fdr_claim(p[tested], flagged[tested], len(calibration), level)


def _guessed_noise(counts: np.ndarray, used: np.ndarray) -> dict[str, Any]:
    by_class = np.zeros(len(counts))
    by_class[used] = 1 - counts[joint.diagonal(used)] / counts.sum(axis=0)
    return {
        "noise_rate": joint.wrong_share(counts, used),
        "noise_interval": None,
        "noise_guarantee": rate.UNCHECKED,
        "_class_rates": np.array([(share, 0, 1, 0) for share in by_class], dtype=np.float64),
    }


def _measured_noise(halves: Halves, support: LabelSupport) -> dict[str, Any]:
    given = support.given
    folds = [rate.Fold(half.rows, half.wrong(given), opinion.p_wrong) for half, opinion in halves]
    overall = rate.noise_rate(folds, np.flatnonzero(given >= 0))
    by_class = [rate.noise_rate(folds, rows) for rows in rows_by_class(given, support.n_classes)]
    return {
        "noise_rate": overall.estimate,
        "noise_interval": (overall.low, overall.high),
        "noise_guarantee": overall.claim(),
        "_class_rates": np.array([(r.estimate, r.low, r.high, r.checked) for r in by_class]),
    }
