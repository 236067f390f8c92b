"""A run's results in plain words, for the terminal and the top of the report."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from surelabel.audit.result import Audit
from surelabel.audit.verdicts import KindAudit
from surelabel.cleaning import certifying
from surelabel.cleaning.by_class import promise_figures, without_python
from surelabel.cleaning.checkers import checking_figures
from surelabel.cleaning.progress import Progress
from surelabel.conformal import metrics
from surelabel.conformal.acceptance import Acceptance
from surelabel.conformal.predictor import SetPredictor
from surelabel.core.errors import counted, quoted
from surelabel.core.guarantee import Guarantee, percent
from surelabel.kinds.texts import TextKind
from surelabel.report.accepting import trial_of
from surelabel.report.run import Run

METHOD_WORDS = {
    "ce": "plain training, which takes every label as right",
    "prune": "training without the rows that look wrong",
    "correct": "training on labels that were corrected by what the checks or votes show",
    "conf_mwn": "training that gives doubtful rows less weight, so as to keep the sets small",
    "ce_mwn": "training that gives doubtful rows less weight",
    "blend": "a mix of two models, one trained on corrected labels and one that gives doubtful rows less weight",
    "gce": "training that limits the harm that any one row can do",
    "co_teaching": "two networks that pick trustworthy rows for each other",
    "conftr": "training that aims at small sets",
    "ce_conftr": "plain training that also aims at small sets",
}
ALL_CHECKED = Guarantee("exact", "Every label was checked.", assumptions=("The answers are right.",))
BY_AGREEMENT = Guarantee(
    "none",
    "It rests on agreement alone. People share mistakes, and only verified rows reveal those.",
    advice="`surelabel clean --relabel` gives a consensus with a certificate.",
)
BY_VERIFIED_ROWS = replace(BY_AGREEMENT, statement="It is an estimate, which has learned from the verified rows.")


@dataclass(frozen=True)
class Finding:
    """A question, its answer as one figure and in words, and what that rests on.

    Attributes:
        gist: the answer in one sentence.
        surety: one sentence on how sure that answer is.
        more: any further sentences that a reader needs.
        warning: what must be said first, since the figure alone would mislead.
        lead: the sentence that the report's opening repeats, unless this is the first finding.
    """

    question: str
    figure: str
    gist: str
    surety: str
    more: list[str]
    guarantee: Guarantee
    warning: str = ""
    lead: str = ""

    @property
    def sentences(self) -> list[str]:
        return [sentence for sentence in (self.gist, self.surety, *self.more) if sentence]


def findings(run: Run) -> list[Finding]:
    found = []
    if run.audit and not run.unchecked:
        found.append(_all_checked(run, run.audit))
    elif run.audit and run.job and run.job.has_bound:
        found.append(_certified(run.job.progress))
    elif run.audit and run.audit.noise_rate is None:
        found.append(_only_ranked(run, run.audit))
    elif run.audit and run.audit.noise_rate is not None:
        found.append(_how_many(run, run.audit, run.audit.noise_rate))
        found.append(_which_ones(run, run.audit, run.audit.noise_rate))
        if isinstance(run.audit, Audit) and run.data.votes is not None:
            found.append(_consensus(run, run.audit))
    if run.predictor:
        found.append(_trust_in_sets(run, run.predictor))
        if run.predictor.acceptance:
            found.append(_accepted(run, run.predictor.acceptance))
    said = ""
    for at, finding in enumerate(found):
        claim = run.worded(finding.guarantee)
        found[at] = replace(finding, guarantee=replace(claim, advice=unsaid(claim.advice, said)))
        said += claim.advice
    return found


def unsaid(text: str, said: str) -> str:
    """The sentences of a text that haven't been said. A lead such as "Every set holds every class:" counts as one."""
    parts = re.split(r"(?<=[.:]) ", text)
    if all(part.rstrip(".:") in said for part in parts):
        return ""
    return " ".join(sentence for sentence in re.split(r"(?<=\.) ", text) if sentence not in said)


def method_words(name: str) -> str:
    return f"{METHOD_WORDS.get(name, 'your own method')} (--method {name})"


def covers_each_class(predictor: SetPredictor) -> bool:
    """Whether the sets were calibrated for each class, and not only for rows on average."""
    return getattr(predictor, "calibration", "") == "by_class" or getattr(predictor, "by_class", False)


def least_covered(run: Run) -> pd.DataFrame | None:
    """Each class's coverage in the preview. The classes whose coverage is most clearly low come first."""
    if not run.preview or run.noisy_sets:  # such sets aren't meant to hold the given labels
        return None
    table = metrics.coverage_by_class(run.preview.sets, run.preview.labels).dropna()
    return table.sort_values(["high", "coverage"]).reset_index()


def _found_by_checks(audit: Audit | KindAudit) -> int:
    return int(np.sum(audit.flagged & audit.checked))


def _left_to_find(run: Run, audit: Audit | KindAudit, rate: float) -> float:
    """The number of wrong labels that no check has found, if ``rate`` is the wrong share of all labels."""
    return float(np.clip(rate * run.labelled - _found_by_checks(audit), 0, run.unchecked))


def _all_checked(run: Run, audit: Audit | KindAudit) -> Finding:
    found = _found_by_checks(audit)
    share = f"{found / run.labelled:.1%}"
    gist = f"Checks found {found:,} of the {run.labelled:,} labels wrong ({share})."
    surety = "Every label was checked, so the number is a count and no estimate."
    return Finding("How many labels are wrong?", share, gist, surety, [], ALL_CHECKED)


def _certified(progress: Progress) -> Finding:
    """A job's certificate says far more than its small random sample does."""
    promises = promise_figures(progress, refuted=False)
    certificate = certifying.figures(progress, progress.labels(), checking_figures(progress), promises)
    changed = certificate["changed_by_people"] + certificate["changed_by_model"]
    gist = (
        f"The job changed {counted(changed, 'label')}, and its certificate allows at most "
        f"{counted(certificate['most_wrong'], 'wrong one')} in the cleaned table."
    )
    figure = f"At most {percent(certificate['bound'])}"
    question = "How many wrong labels are left to find?"
    return Finding(question, figure, gist, "", [], certifying.certified(progress, certificate))


def _only_ranked(run: Run, audit: Audit | KindAudit) -> Finding:
    gist = f"The {counted(run.unchecked, 'unchecked label')} are ranked, with the likeliest wrong first."
    more = []
    if run.data.kind.name == TextKind.name and not run.data.evidence_columns:
        more.append("Little shows whether a text is right, so this order is next to random. --evidence would help.")
    return Finding("Which labels are wrong?", "A ranking", gist, audit.noise_guarantee.statement, more, audit.guarantee)


def _how_many(run: Run, audit: Audit | KindAudit, rate: float) -> Finding:
    found = _found_by_checks(audit)
    left = _left_to_find(run, audit, rate)
    share = f"{left / run.labelled:.1%}"
    labels = "labels" if run.data.votes is None else "labels with the most votes"
    gist = f"About {left:,.0f} of the {run.labelled:,} {labels} ({share}) are wrong"
    more = []
    if found:
        gist += f", besides the {found:,} that checks have found"
        more.append(f"In all, about {(left + found) / run.labelled:.1%} of the table's labels are wrong.")
    question = "How many wrong labels are left to find?"
    return Finding(question, share, f"{gist}.", _surety_of_count(run, audit), more, audit.noise_guarantee)


def _surety_of_count(run: Run, audit: Audit | KindAudit) -> str:
    if not audit.noise_interval or audit.noise_guarantee.level == "none":
        return "The number of wrong labels is a model's rough guess with no guarantee, and may be far off."
    low, high = (_left_to_find(run, audit, rate) for rate in audit.noise_interval)
    surety = (
        f"Judging by {counted(run.verified, 'random row')} that were checked, "
        f"the wrong ones very likely number between {low:,.0f} and {high:,.0f}"
    )
    if run.inputs.skipped:
        surety += f", unless the {counted(run.inputs.skipped, 'skipped row')} differ"
    return f"{surety}."


def _which_ones(run: Run, audit: Audit | KindAudit, rate: float) -> Finding:
    listed = audit.flagged & ~audit.checked
    flagged = int(listed.sum())
    left = _left_to_find(run, audit, rate)
    caught = round(min(float(audit.p_wrong[listed].sum()), left))
    missed = round(left) - caught
    is_probable = flagged and audit.p_wrong[listed].min() >= 0.5 and 2 * caught >= flagged
    verdict = "probably wrong" if is_probable else "worth a check"
    gist = f"The flags mark {counted(flagged, 'unchecked row')} as {verdict}." if flagged else "No row is flagged."
    surety = ""
    if caught < flagged:
        surety = f"Perhaps {caught:,} of those really are wrong, and the others are false alarms."
    more = [_on_unflagged(audit, missed, caught)] if missed else []
    for pair in audit.confused_pairs(most=1).itertuples() if isinstance(audit, Audit) else ():
        if pair.rows >= 2 and audit.noise_guarantee.level != "none":
            more.append(f"The commonest mistake seems to be “{pair.true}” labelled as “{pair.given}”.")
        elif pair.rows >= 2:
            more.append(f"“{pair.true}” and “{pair.given}” seem to be mixed up most. Only checks can show which way.")
    return Finding("Which ones?", f"{flagged:,} flagged", gist, surety, more, audit.guarantee)


def _on_unflagged(audit: Audit | KindAudit, missed: int, caught: int) -> str:
    which = "Most of the wrong labels" if missed > caught else "Some wrong labels"
    likely = int(np.sum(audit.p_wrong[~audit.flagged & ~audit.checked] > 0.5))
    if not likely:
        return f"{which}, perhaps {missed:,}, have no flag, because they are too hard to tell from right ones."
    return (
        f"{which}, perhaps {missed:,}, have no flag. The model takes {counted(likely, 'unflagged row')} for likelier "
        "wrong than right, so check from the top of the ranking, flagged or not."
    )


def _consensus(run: Run, audit: Audit) -> Finding:
    annotators = audit.annotators
    assert annotators is not None
    overruled = int(np.sum((audit.suggested != run.data.labels)[audit.suspects]))
    gist = (
        "The consensus weighs each vote by its annotator's record, "
        f"and overrules the most votes on {counted(overruled, 'unchecked item')}."
    )
    more = []
    lead = ""
    ranked = annotators.dropna(subset="rank")
    if len(ranked) > 1:
        accuracy = ranked["accuracy"].sort_values(kind="stable")
        worst, best = (f"“{name}” at about {share:.0%}" for name, share in accuracy.iloc[[0, -1]].items())
        lead = f"The annotator who seems right most often is {best}, and least often {worst}."
        more.append(lead)
    guessers = ranked.index[ranked["remark"] != ""]
    if len(guessers):
        more.append(f"These do no better than guessing, and the consensus allows for that: {quoted(guessers)}.")
    claim = BY_AGREEMENT if audit.noise_guarantee.level == "none" else BY_VERIFIED_ROWS
    return Finding("What do the votes come to?", f"{overruled:,} overruled", gist, "", more, claim, lead=lead)


def _trust_in_sets(run: Run, predictor: SetPredictor) -> Finding:
    claim = predictor.guarantee
    level = percent(1 - predictor.alpha)
    held = "the label that your labellers would give" if claim.about == "given labels" else "the true label"
    gist = f"Each prediction is a set of possible labels, which aims to hold {held} {level} of the time."
    if run.sets_are_full:
        warning = "Every set holds every class, so the sets tell nothing yet."
        return Finding("How far can I trust a prediction?", "Every class", gist, "", [], claim, warning)
    if claim.level == "none":
        surety = "Nothing shows that the sets reach their aim."
        more = []
    else:
        surety = _surety_of_sets(run, predictor)
        more = _remarks_on_classes(run, predictor)
    figure = f"{level} sets"
    if run.preview:
        sets = run.preview.sets
        figure = f"{metrics.mean_size(sets):.2f} labels a set"
        more.append(f"{metrics.single_share(sets):.0%} of the sets have just one of the {len(sets.classes):,} classes.")
    return Finding("How far can I trust a prediction?", figure, gist, surety, more, claim)


def _surety_of_sets(run: Run, predictor: SetPredictor) -> str:
    if predictor.guarantee.about == "given labels":
        return "No row was verified, so how often a set holds the true label is unknown."
    if run.noisy_sets:
        return "The sets reach their aim only if the labels are wrong as often and as randomly as --noise says."
    if run.by_chances:
        return "The promise rests on the job's checks, each of which stands for the rows that chance passed over."
    basis = "the rows that were checked" if run.verified else "your labels, all taken as true (--noise 0)"
    likely = predictor.coverage_range()
    if likely and likely[0] < 1:
        return f"Judging by {basis}, this model's sets likely reach {likely[0]:.1%} to {likely[1]:.1%}."
    return f"The promise rests on {basis}."


def _remarks_on_classes(run: Run, predictor: SetPredictor) -> list[str]:
    """A warning that single classes may be covered less often, unless each class has its own promise."""
    if covers_each_class(predictor):
        return []
    remarks = ["That rate is an average over all classes, and some may fare far worse."]
    table = least_covered(run)
    if table is not None:
        worst = table.head(1).to_dict("records")[0]
        if worst["coverage"] < 1:
            rows = counted(worst["rows"], "row")
            remarks.append(f"The worst seems to be “{worst['class']}”, at {worst['coverage']:.0%} of {rows}.")
    if run.noisy_sets:
        remarks.append("--by-class promises the rate for each class, from verified rows.")
    else:
        remarks.append("--by-class promises the rate for each class.")
    return remarks


def _accepted(run: Run, rule: Acceptance) -> Finding:
    question = "Which predictions need no person?"
    if rule.threshold is None:
        gist = f"With at most {percent(rule.max_error)} mistakes allowed, every row has to go to a person."
        return Finding(question, "None", gist, "", [], rule.guarantee, lead=gist)
    trial = trial_of(run)
    share = f"About {trial.share_accepted(rule.threshold):.0%}" if trial else "Some"
    gist = (
        f"{share} of new rows' predictions should be accepted, and with {percent(rule.confidence)} confidence at most "
        f"{percent(rule.max_error)} of those are wrong."
    )
    which = f"Those to which the model gives a chance of {rule.threshold:.1%} or more" if rule.threshold else "All"
    more = [f"{which} are marked in the column accepted."]
    return Finding(question, share, gist, "", more, rule.guarantee, without_python(rule.warning), gist)
