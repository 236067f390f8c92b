"""``predict`` and ``evaluate``: a saved model on new rows, a chunk at a time."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from surelabel.cleaning.by_class import without_python
from surelabel.cli.terminal import noting, say
from surelabel.conformal.acceptance import Acceptance
from surelabel.conformal.drift import Drift
from surelabel.conformal.predictor import SetPredictor
from surelabel.conformal.sets import PredictionSets
from surelabel.core.errors import InputError, without_warnings
from surelabel.core.progress import track
from surelabel.core.schema import encode
from surelabel.jobs.commands import shell_line
from surelabel.jobs.inputs import Inputs
from surelabel.jobs.runs import LABELS, read_summary
from surelabel.report.evaluation import Evaluation, Rival
from surelabel.tables.hugging_face import ClassNames
from surelabel.tables.new_rows import NewRows, load_model, repeats_in, sets_frame, sets_of
from surelabel.tables.reading import read_chunks, with_label_studios_votes
from surelabel.tables.source import Source
from surelabel.tables.spreadsheet import write_csv
from surelabel.tables.targets import check_csv, check_targets


@dataclass
class _Totals:
    """What the sets written so far add up to. ``unfamiliar`` is None if the model can't tell."""

    rows: int = 0
    labels: int = 0
    accepted: int = 0
    unfamiliar: int | None = None

    def add(self, sets: PredictionSets) -> None:
        self.rows += len(sets)
        self.labels += int(sets.sizes.sum())
        self.accepted += int(sets.accepted.sum())
        if sets.strangeness is not None:
            self.unfamiliar = (self.unfamiliar or 0) + int(sets.unfamiliar.sum())


def predict(run: Path, source: Source, out: Path, *, as_json: bool = False) -> None:
    check_csv(out)
    check_targets([out], [*source.files, run / LABELS])
    totals = _Totals()
    with noting() as notes:
        model = load_model(run, source)
        new_rows = NewRows(model, source, _training_data(run).get("id"))
        rule = _predictor(model).acceptance

        def frames() -> Iterator[pd.DataFrame]:
            for names, sets in track(new_rows, "Predicting"):
                yield sets_frame(names, sets, accepting=bool(rule))
                totals.add(sets)

        write_csv(out, frames())
        drift = new_rows.drift()
    advice = _how_to_measure(run, source, takes_probs=isinstance(model, SetPredictor))
    guarantee = drift.applied_to(_predictor(model).guarantee, advice)
    of_accepted = rule and drift.applied_to(rule.guarantee, advice)
    if as_json:
        figures = {"rows": totals.rows, "mean_size": totals.labels / totals.rows, "unfamiliar": totals.unfamiliar}
        claims = {"guarantee": guarantee, "drifted": drift.drifted, "drift": drift, "accepted_guarantee": of_accepted}
        print(json.dumps(figures | {"accepted": totals.accepted, "notes": notes} | encode(claims, tagged=False)))
        return
    say(f"Wrote {totals.rows:,} sets to {out}, with {totals.labels / totals.rows:.2f} labels on average.")
    if drift.drifted:
        say(f"No guarantee. {drift}", style="bold red")
        say(advice)
    else:
        say(f"{guarantee.headline}. {guarantee.statement}")
    if not drift.drifted and (drift.differences or not drift.can_tell):
        say(str(drift))
    if totals.unfamiliar:
        share = f"{totals.unfamiliar / totals.rows:.1%}, where up to about 1% is usual"
        say(f"Marked as unfamiliar, being far from all that the model learned from: {totals.unfamiliar:,} ({share}).")
    if rule:
        _tell_of_accepted(rule, totals, drift)


def _how_to_measure(run: Path, source: Source, *, takes_probs: bool) -> str:
    trained_on = _training_data(run)
    label = (None if trained_on.get("votes") else trained_on.get("label")) or "label"
    files = {"probs": source.probs, "embeddings": source.embeddings, "encoding": source.encoding}
    if takes_probs:
        files["probs"] = source.probs or source.path
    command = shell_line("evaluate", run, "CHECKED", label=label, **files)
    return (
        "If that is a fault in the data, mend it. To measure the harm, make a copy CHECKED of the table, write the "
        f"true label of 100 random rows in a column {label!r}, leave the others blank, and run `{command}`. If the "
        "rows have really changed, fit again on rows like the new ones."
    )


def _tell_of_accepted(rule: Acceptance, totals: _Totals, drift: Drift) -> None:
    accepted = f"{totals.accepted:,} predictions ({totals.accepted / totals.rows:.0%})"
    if drift.drifted:
        say(f"{accepted} are marked as accepted, but for these rows nothing bounds their mistakes.", style="red")
        return
    say(f"{accepted} are accepted. The other rows need a person.")
    if rule.warning:
        say(without_python(rule.warning), style="yellow")
    say(f"{rule.guarantee.headline}. {rule.guarantee.statement}")


def evaluate(run: Path, source: Source, versus: Path | None, *, as_json: bool) -> None:
    with noting():
        model = load_model(run, source)
        trained_on = _training_data(run)
        source = replace(source, label=source.label or _usual_label(source, trained_on))
        class_names = ClassNames(tuple(trained_on.get("class_names") or ()))
        source = with_label_studios_votes(source)
        inputs = Inputs.read(source, known=_predictor(model).classes.tolist(), class_names=class_names)
        sets = sets_of(model, inputs.data, source, trained_on.get("id"))
        rival = None
        digests = [trained_on.get("digest")]
        if versus is not None:
            rival = _rival(versus, inputs, source)
            digests.append(_training_data(versus).get("digest"))
        audit = getattr(model, "audit_", None)
        evaluation = Evaluation(
            inputs,
            _predictor(model),
            sets,
            noise=audit.noise_rate if audit else trained_on.get("wrong_share"),
            noise_basis=_basis_of_noise(trained_on, has_audit=audit is not None),
            rival=rival,
            trained_on_these=any(digests) and inputs.digest in digests,
            repeats=repeats_in(model, inputs.data, source, trained_on),
        )
        figures = evaluation.as_json()
    if as_json:
        print(json.dumps(figures, allow_nan=False))
        return
    for heading, lines in evaluation.tables().items():
        say(heading, style="bold")
        for name, words in lines:
            say(f"{name:12}{words}", indent=2)
    say()
    for remark in figures["notes"]:
        say(remark)
    if commands := evaluation.commands():
        say("To find out, check a random sample of the test rows, and evaluate again:")
        options = {"label": source.label, "id": source.id_column, "versus": versus, "verified": evaluation.new_sample}
        options |= {"probs": source.probs, "embeddings": source.embeddings, "encoding": source.encoding}
        for command in [*commands, shell_line("evaluate", run, source.path, **options)]:
            say(command, indent=2, wrap=False)


def _usual_label(source: Source, trained_on: dict[str, Any]) -> str | None:
    """A run on votes named its consensus itself, so only an export of votes has that column."""
    label = trained_on.get("label")
    if not trained_on.get("votes"):
        return label
    with without_warnings():
        return next(read_chunks(source.path, expect=[label], encoding=source.encoding)).find(label)


def _basis_of_noise(trained_on: dict[str, Any], *, has_audit: bool) -> str:
    if trained_on.get("verified"):
        return "judging by the checks"
    return "by a model's guess" if has_audit else "as --noise stated"


def _rival(run: Path, inputs: Inputs, source: Source) -> Rival:
    source = replace(source, probs=None)  # those are the first model's
    model = load_model(run, source)
    if isinstance(model, SetPredictor):
        raise InputError(f"--versus needs a model from fit, and {run} has only a calibration.")
    return Rival(str(run), sets_of(model, inputs.data, source, None))


def _training_data(run: Path) -> dict[str, Any]:
    """What a run's summary says of the table that the run was made from."""
    return read_summary(run).get("data", {})


def _predictor(model: Any) -> SetPredictor:
    return model if isinstance(model, SetPredictor) else model.predictor_
