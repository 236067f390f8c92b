"""A run's results in plain words, for the terminal and the top of the report."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from surelabel.audit.result import Audit
from surelabel.conformal import metrics
from surelabel.conformal.acceptance import Acceptance
from surelabel.conformal.predictor import SetPredictor
from surelabel.core.errors import quoted
from surelabel.core.guarantee import Guarantee, percent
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
AGREED = Guarantee(
    "none",
    "It rests on agreement alone. People share mistakes, and only verified rows reveal those.",
    advice="`surelabel clean --relabel` gives a consensus with a certificate.",
)
CORRECTED = replace(AGREED, statement="It is an estimate, which has learned from the verified rows.")


@dataclass(frozen=True)
class Finding:
    """A question, its answer as one figure and in words, and what that rests on.

    Attributes:
        gist: the answer in one sentence.
        surety: how sure that is, in one more.
        more: whatever else a reader needs beside them.
    """

    question: str
    figure: str
    gist: str
    surety: str
    more: list[str]
    guarantee: Guarantee

    @property
    def sentences(self) -> list[str]:
        return [*filter(None, [self.gist, self.surety, *self.more])]


def findings(run: Run) -> list[Finding]:
    found = []
    if run.audit:
        found = [_how_many(run, run.audit), _which(run, run.audit)] if run.unchecked else [_all_checked(run, run.audit)]
        found += [_consensus(run, run.audit)] if run.data.votes is not None and run.unchecked else []
    if run.predictor:
        found.append(_how_good(run, run.predictor))
        found += [_accepted(run, run.predictor.acceptance)] if run.predictor.acceptance else []
    return found


def method_words(name: str) -> str:
    return f"{METHOD_WORDS.get(name, 'your own method')} (--method {name})"


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'s' * (round(number) != 1)}"


def _found(audit: Audit) -> int:
    return int(np.sum(audit.flagged & audit.checked))


def _left(run: Run, audit: Audit, rate: float) -> float:
    """The wrong labels that no check has found, if this share of all labels is wrong."""
    return float(np.clip(rate * run.labelled - _found(audit), 0, run.unchecked))


def _all_checked(run: Run, audit: Audit) -> Finding:
    found, share = _found(audit), f"{_found(audit) / run.labelled:.1%}"
    gist = f"Checks found {found:,} of the {run.labelled:,} labels wrong ({share})."
    surety = "Every label was checked, so the number is a count and no estimate."
    return Finding("How many labels are wrong?", share, gist, surety, [], ALL_CHECKED)


def _how_many(run: Run, audit: Audit) -> Finding:
    found, left = _found(audit), _left(run, audit, audit.noise_rate)
    share = f"{left / run.labelled:.1%}"
    labels = "labels" if run.data.votes is None else "labels with the most votes"
    gist = f"About {left:,.0f} of the {run.labelled:,} {labels} ({share}) are wrong"
    gist += f", besides the {found:,} that checks have found." if found else "."
    if audit.noise_interval and audit.noise_guarantee.level != "none":
        low, high = (_left(run, audit, rate) for rate in audit.noise_interval)
        surety = (
            f"Judging by {counted(run.verified, 'random row')} that were checked, the wrong ones very likely number "
            f"between {low:,.0f} and {high:,.0f}"
        )
        surety += f", unless the {counted(run.inputs.skipped, 'skipped row')} differ." if run.inputs.skipped else "."
    else:
        surety = "The number of wrong labels is a model's rough guess with no guarantee, and may be far off."
    more = [f"In all, about {(left + found) / run.labelled:.1%} of the table's labels are wrong."] * bool(found)
    return Finding("How many wrong labels are left to find?", share, gist, surety, more, audit.noise_guarantee)


def _which(run: Run, audit: Audit) -> Finding:
    listed = audit.flagged & ~audit.checked
    flagged, left = int(listed.sum()), _left(run, audit, audit.noise_rate)
    caught = round(min(float(audit.p_wrong[listed].sum()), left))
    missed = round(left) - caught
    gist = f"The flags mark {counted(flagged, 'unchecked row')} as probably wrong." if flagged else "No row is flagged."
    surety = f"Perhaps {caught:,} of those really are, and the others are false alarms." * (caught < flagged)
    more = []
    if missed:
        which = "Most of the wrong labels" if missed > caught else "Some wrong labels"
        more.append(f"{which}, perhaps {missed:,}, have no flag, because they are too hard to tell from right ones.")
    for pair in audit.confused_pairs(most=1).itertuples():
        if pair.rows >= 2:
            more.append(f"The commonest mistake seems to be “{pair.true}” labelled as “{pair.given}”.")
    return Finding("Which ones?", f"{flagged:,} flagged", gist, surety, more, audit.guarantee)


def _consensus(run: Run, audit: Audit) -> Finding:
    table = audit.annotators
    assert table is not None
    changed = int(np.sum((audit.suggested != run.data.labels)[audit.suspects]))
    gist = (
        f"The consensus weighs each vote by its annotator's record, and overrules the most votes on "
        f"{counted(changed, 'unchecked item')}."
    )
    ranked, more = table.dropna(subset="rank"), []
    if len(ranked) > 1:
        low, high = ranked["accuracy"].agg(["min", "max"])
        more.append(f"The annotators are right about {low:.0%} to {high:.0%} of the time.")
    if len(poor := ranked.index[ranked["remark"] != ""]):
        more.append(f"These do no better than guessing, and the consensus allows for that: {quoted(poor)}.")
    measured = audit.noise_guarantee.level != "none"
    return Finding(
        "What do the votes come to?", f"{changed:,} overruled", gist, "", more, CORRECTED if measured else AGREED
    )


def _how_good(run: Run, predictor: SetPredictor) -> Finding:
    claim, level = predictor.guarantee, percent(1 - predictor.alpha)
    figure, more = f"{level} sets", []
    if run.preview:
        sets = run.preview.sets
        figure = f"{metrics.mean_size(sets):.2f} labels a set"
        more.append(f"{metrics.single_share(sets):.0%} of the sets have just one of the {len(sets.classes):,} classes.")
    held = "the label that your labellers would give" if claim.about == "given labels" else "the true label"
    gist = f"Each prediction is a set of possible labels, which aims to hold {held} {level} of the time."
    if claim.level == "none":
        return Finding(
            "How far can I trust a prediction?",
            figure,
            gist,
            "Nothing shows that the sets reach their aim.",
            more,
            claim,
        )
    surety = _surety(run, predictor)
    return Finding("How far can I trust a prediction?", figure, gist, surety, _by_class(run, predictor) + more, claim)


def _accepted(run: Run, rule: Acceptance) -> Finding:
    question, trial = "Which predictions need no person?", trial_of(run)
    if rule.threshold is None:
        gist = f"With at most {percent(rule.max_error)} mistakes allowed, every row has to go to a person."
        return Finding(question, "None", gist, "", [], rule.guarantee)
    share = f"About {np.mean(trial.sureness >= rule.threshold):.0%}" if trial else "Some"
    which = f"those to which the model gives a chance of {rule.threshold:.1%} or more" if rule.threshold else "all"
    gist = f"{share} of new rows' predictions should be accepted: {which}."
    return Finding(question, share, gist, "", ["They are marked in the column accepted."], rule.guarantee)


def _surety(run: Run, predictor: SetPredictor) -> str:
    if predictor.guarantee.about == "given labels":
        return "No row was verified, so how often a set holds the true label is unknown."
    if run.noisy_sets:
        return "The sets reach their aim only if the labels are wrong as often and as randomly as --noise says."
    basis = "the rows that were checked" if run.verified else "your labels, all taken as true (--noise 0)"
    if (stray := predictor.coverage_range()) and stray[0] < 1:
        return f"Judging by {basis}, this model's sets likely reach {stray[0]:.1%} to {stray[1]:.1%}."
    return f"The promise rests on {basis}."


def least_covered(run: Run) -> pd.DataFrame | None:
    """The classes' coverage in the preview, first those for which the rows most clearly show it to be low."""
    if not run.preview or run.noisy_sets:  # such sets aren't meant to hold the given labels
        return None
    table = metrics.coverage_by_class(run.preview.sets, run.preview.labels).dropna()
    return table.sort_values(["high", "coverage"]).reset_index()


def _by_class(run: Run, predictor: SetPredictor) -> list[str]:
    if getattr(predictor, "calibration", "") == "by_class" or getattr(predictor, "by_class", False):
        return []
    words = ["That rate is an average over all classes, and some may fare far worse."]
    if (table := least_covered(run)) is not None and (worst := table.iloc[0])["coverage"] < 1:
        words.append(
            f"The worst seems to be “{worst['class']}”, at {worst['coverage']:.0%} of {counted(worst['rows'], 'row')}."
        )
    return [*words, f"--by-class promises the rate for each class{', from verified rows' * run.noisy_sets}."]
