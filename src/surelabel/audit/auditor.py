"""The audit, from a record of checks and out-of-sample probabilities."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from surelabel.audit import annotators, joint, pruning, rate
from surelabel.audit import fdr as selection
from surelabel.audit.conformalized import Conformalized, check_old
from surelabel.audit.health import alike_pairs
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
# For votes without verified rows, auto means this rule: flag each plurality that the consensus overrules.
CONSENSUS = "consensus"

HEURISTIC = Guarantee(
    "none",
    "The flags are a model's best guess: nothing bounds the share of false ones.",
    advice="For a bound, pass a checked random sample (`surelabel sample`) as --verified (verified=), and leave "
    "--rule (rule=) at auto.",
)
FDR_NEEDS_SAMPLE = "The fdr rule needs verified rows. `surelabel sample` draws the rows to check."
UNSEEN = "Without verified rows, mistakes that follow from the features, as a rule's or an LLM's do, can't be seen."
SHARED = "Without verified rows, the mistakes that annotators share can't be seen."
BLIND = "Evidence alone shows which labels are doubtful, not what they should be: don't rely on the suggested labels."
CORRECTED = (
    "It is for the whole list of flags, corrected rows included: {:,} of those are on it. The flags still unchecked "
    "are its doubtful end, and have no bound of their own."
)

Halves = list[tuple[CodedAnswers, LabelEstimate]]  # of the verified rows, each with an estimate that never saw it


@dataclass(frozen=True)
class Flags:
    """A rule's list of wrong labels and its claim, with the p-values or cells of the rules that have them."""

    flagged: np.ndarray
    claim: Guarantee
    p_values: np.ndarray | None = None
    cells: np.ndarray | None = None


@dataclass(frozen=True)
class _Noise:
    """The share of wrong labels. ``by_class`` has each class's rate, its interval's ends, and the rows checked."""

    rate: float
    interval: tuple[float, float] | None
    claim: Guarantee
    by_class: np.ndarray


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
            raise InputError(FDR_NEEDS_SAMPLE)
        if rule == "auto":
            rule = "fdr" if record.sample else _unverified_rule(record)
        elif rule == "conformalized":
            rule = Conformalized()
        return cls(rule, fdr, rank_by)

    def run(
        self, probs: Probs, record: CheckRecord, context: Context, *, sharper: Callable[[], Probs] | None = None
    ) -> tuple[Audit, list[Reason]]:
        """The audit, and the reasons that it finds to doubt the sample.

        Corrected rows are tested like any other, and only then does their answer replace the verdict.

        Args:
            sharper: gives out-of-sample probabilities of the true labels, which learned from the meta rows. They serve
                ``p_wrong`` alone; whatever needs the meta rows to be ordinary rows uses ``probs``.
        """
        if context.evidence is not None and not record.sample:
            warn("The evidence isn't used: only verified rows can show what it means.")
        classes = record.classes
        given = record.given
        if not (given >= 0).any():
            raise InputError("There are no labels to audit: all are missing.")
        rare = rare_classes(given, classes)
        support = LabelSupport.of(probs, given, rare)
        if not context.blind:
            warn_if_at_chance(given, support.predicted, support.p_given, len(classes))
        counts = joint.calibrated_counts(support)

        reasons = record.sample_reasons(support.p_given)
        faults = withdrawing(reasons)
        rule = self.rule
        heuristic_claim = HEURISTIC
        if faults:  # such a sample would teach and calibrate nonsense
            withdrawn = weakened(HEURISTIC, faults)
            warn(str(withdrawn))
            heuristic_claim = replace(withdrawn, statement=f"{withdrawn.statement} {HEURISTIC.statement}")
            if rule == "fdr":
                rule = _unverified_rule(record)
            record = record.without_sample()
            sharper = None

        best_probs = sharper() if sharper else probs
        best_support = LabelSupport.of(best_probs, given, rare) if sharper else support
        estimate = learned_estimate(best_probs, best_support, counts, record.meta, context)

        if isinstance(rule, Conformalized):
            verdict = check_old(rule, probs, support)
            flags = Flags(verdict.flagged, verdict.guarantee, cells=verdict.cells)
        elif rule == "fdr":
            flags = fdr_flags(support.judged, estimate.p_wrong, record, self.fdr, reasons)
        else:
            flagged = estimate.overruled if rule == CONSENSUS else pruning.RULES[rule](probs, support, counts)
            pruning.warn_if_gutted(flagged, given, classes)
            flags = Flags(flagged, heuristic_claim)
        claim = _explained_claim(flags, record, context)

        # From here on the calibration rows' labels settle their own rows and enter estimates.
        halves = []
        if record.sample:
            # Each half corrects an estimate that was fitted on the other. The swapped estimate feeds nothing else.
            swapped = learned_estimate(probs, support, counts, record.calibration, context)
            halves = [(record.calibration, estimate), (record.sample.without(record.calibration), swapped)]
            noise = _measured_noise(halves, support)
        else:
            noise = _guessed_noise(counts if context.votes is None else estimate.joint, support.used)
        if any(fault.name == "spent" for fault in faults):
            noise = replace(noise, interval=(0.0, 1.0))

        if record.meta and record.corrections and (context.features is not None or context.votes is not None):
            # No calibration row can be a suspect, so what learns from suspects serves the ranking and not the flags.
            teachers = record.meta.merged(record.corrections)
            estimate = learned_estimate(best_probs, best_support, counts, teachers, context)

        checked = record.sample.merged(record.corrections)
        is_checked = np.zeros(len(given), dtype=bool)
        is_checked[checked.rows] = True
        flags.flagged[checked.rows] = checked.wrong(given)
        estimate.p_wrong[checked.rows] = checked.wrong(given)
        suggested = _suggested(flags.flagged, estimate, checked, record, context)
        audit = Audit(
            classes=classes,
            rule=rule if isinstance(rule, str) else "conformalized",
            flagged=flags.flagged,
            p_wrong=estimate.p_wrong,
            checked=is_checked,
            p_values=flags.p_values,
            cells=flags.cells,
            guarantee=claim,
            noise_rate=noise.rate,
            noise_interval=noise.interval,
            noise_guarantee=weakened(noise.claim, reasons + record.label_reasons()),
            thresholds=support.thresholds,
            _joint=estimate.joint,
            _confident_joint=joint.confident_joint(support),
            _given=given,
            _alike=None if context.blind else alike_pairs(probs, given),
            _suggested=suggested,
            _strays=list(record.strays.values()),
            _suspicion=self._suspicion(probs, support, estimate.p_wrong, checked),
            _class_rates=noise.by_class,
            _panel=_panel(context, probs, estimate, suggested, checked, halves),
        )
        return audit, reasons

    def _suspicion(self, probs: Probs, support: LabelSupport, p_wrong: np.ndarray, checked: CodedAnswers) -> np.ndarray:
        if self.rank_by == "p_wrong":
            return p_wrong
        suspicion = np.where(support.judged, RANKINGS[self.rank_by](probs, support), -np.inf)
        suspicion[checked.rows] = np.where(p_wrong[checked.rows], np.inf, -np.inf)
        return suspicion


def _unverified_rule(record: CheckRecord) -> str:
    return "prune_by_noise_rate" if record.votes is None else CONSENSUS


def fdr_flags(
    judged: np.ndarray, suspicion: np.ndarray, record: CheckRecord, level: float, reasons: list[Reason]
) -> Flags:
    """The tested rows and the calibration rows are drawn from the same rows: the judged ones."""
    tested = judged.copy()
    tested[record.sample.rows] = False
    calibration = record.calibration.where(judged[record.calibration.rows])
    p = np.ones(len(tested))
    p[tested] = selection.p_values(suspicion[tested], suspicion[calibration.rows], ~calibration.wrong(record.given))
    flagged = np.zeros(len(tested), dtype=bool)
    flagged[tested] = selection.benjamini_hochberg(p[tested], level)
    claim = selection.fdr_claim(p[tested], flagged[tested], len(calibration), level)
    return Flags(flagged, weakened(claim, reasons + record.flag_reasons()), p_values=p)


def _explained_claim(flags: Flags, record: CheckRecord, context: Context) -> Guarantee:
    """The rule's claim, with what this audit couldn't see, and with the corrected rows that its bound covers."""
    claim = flags.claim
    if not record.sample:
        blind_spot = UNSEEN if context.votes is None else SHARED
        claim = replace(claim, advice=f"{blind_spot} {claim.advice}")
    if context.blind and context.votes is None:
        claim = replace(claim, advice=f"{claim.advice} {BLIND}".strip())
    return with_corrected(claim, flags.flagged, record)


def with_corrected(claim: Guarantee, flagged: np.ndarray, record: CheckRecord) -> Guarantee:
    """``flagged`` is the rule's own list, before any answer has settled its row."""
    corrected_flags = flagged[record.corrections.rows].sum()
    if claim.bound and corrected_flags:
        claim = replace(claim, statement=f"{CORRECTED.format(corrected_flags)} {claim.statement}")
    return claim


def _guessed_noise(counts: np.ndarray, used: np.ndarray) -> _Noise:
    shares = np.zeros(len(counts))
    shares[used] = 1 - counts[joint.diagonal(used)] / counts.sum(axis=0)
    by_class = np.array([(share, 0, 1, 0) for share in shares], dtype=np.float64)
    return _Noise(joint.wrong_share(counts, used), None, rate.UNCHECKED, by_class)


def _measured_noise(halves: Halves, support: LabelSupport) -> _Noise:
    given = support.given
    folds = [rate.Fold(half.rows, half.wrong(given), estimate.p_wrong) for half, estimate in halves]
    overall = rate.noise_rate(folds, np.flatnonzero(given >= 0))
    class_rates = [rate.noise_rate(folds, rows) for rows in rows_by_class(given, support.n_classes)]
    by_class = np.array([(each.estimate, each.low, each.high, each.checked) for each in class_rates])
    return _Noise(overall.estimate, (overall.low, overall.high), overall.claim(), by_class)


def _suggested(
    flagged: np.ndarray, estimate: LabelEstimate, checked: CodedAnswers, record: CheckRecord, context: Context
) -> np.ndarray:
    """Each row's best label, as a code into the classes followed by the record's strays."""
    unlabelled = record.given < 0
    replaced = flagged | (estimate.p_wrong > 0.5) if context.votes is None else estimate.overruled
    suggested = np.where(replaced | unlabelled, estimate.alternative, record.given)
    if context.blind and context.votes is not None:  # nothing at all is known of an item with no vote
        suggested[unlabelled] = MISSING
    suggested[checked.rows] = checked.codes
    suggested[list(record.strays)] = len(record.classes) + np.arange(len(record.strays))
    return suggested


def _panel(
    context: Context,
    probs: Probs,
    estimate: LabelEstimate,
    suggested: np.ndarray,
    checked: CodedAnswers,
    halves: Halves,
) -> annotators.Panel | None:
    votes = context.votes
    chances = estimate.chances
    if votes is None or chances is None:
        return None
    p_suggested = chances[np.arange(len(chances)), suggested.clip(0, probs.n_classes - 1)]
    p_suggested[suggested < 0] = 0
    p_suggested[checked.rows] = 1
    opinions = [(half, opinion.chances) for half, opinion in halves if opinion.chances is not None]
    consensus = context.consensus(probs)
    return annotators.Panel(
        names=[name if isinstance(name, int | str) else str(name) for name in votes.annotators.tolist()],
        figures=annotators.figures_of(votes, consensus, chances, checked, opinions),
        agreement=annotators.agreement(votes),
        counts=votes.counts,
        gains=consensus.gain_of_a_vote(),
        p_suggested=p_suggested,
    )
