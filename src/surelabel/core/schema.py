"""The stored format: each kind of record, the names of its fields, and the class that holds it today.

Saved folders, pickles, checkpoints and summary.json all take their names from ``RECORDS``, never from a class. To move
a class, change its path here. To rename an attribute, write ``stored_name=new_name``. The stored names never change.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from surelabel.core.moved import class_at

FORMAT_VERSION = 3
KIND = "$record"  # the key under which an encoded record names its kind
TUPLE = "$tuple"  # the key that tells an encoded tuple from a list

State = dict[str, Any]  # JSON values and NumPy arrays, nested freely


@dataclass(frozen=True)
class Record:
    """A class by its path in the package, which is imported only when such a record is read; and its fields."""

    path: str
    fields: str = ""

    @cached_property
    def attributes(self) -> dict[str, str]:
        """The attribute that holds each stored field."""
        return {field.split("=")[0]: field.split("=")[-1] for field in self.fields.split()}

    def holder(self) -> Any:
        return class_at(self.path)


_PREDICTOR = (
    "classes score alpha never_empty seed n_calibration guarantee rounding effective_groups acceptance rehearsal "
    "outputs"
)

RECORDS = {
    "classifier": Record(
        "model.classifier.SureClassifier",
        "alpha method estimator learner encoder random_state audit rule fdr nonconformity by_class never_empty tune "
        "noise margin cv_plus keep_copies progress max_error confidence "
        "_scorers predictor_ audit_ classes_ method_ comparison_ training_ calibration_rows_ n_features_in_ "
        "feature_names_in_ _watch",
    ),
    "guarantee": Record("core.guarantee.Guarantee", "level statement about bound assumptions advice reasons"),
    "audit": Record(
        "audit.result.Audit",
        "classes rule flagged p_wrong checked p_values cells guarantee noise_rate noise_interval noise_guarantee "
        "joint=_joint thresholds confident_joint=_confident_joint _given _suggested _strays _suspicion _class_rates "
        "_panel _health _alike",
    ),
    "health": Record("audit.health.Health", "rows sets partners distances disagree isolation"),
    "panel": Record("audit.annotators.Panel", "names figures agreement counts gains p_suggested"),
    "conformalized": Record("audit.conformalized.Conformalized", "alpha"),
    # Cleaning. cleaning/progress.py has the events
    "cleaning": Record("cleaning.job.Cleaning", "history _opinion _decided _known"),
    "history": Record("cleaning.history.History", "events"),
    "opinion": Record("cleaning.risk.Opinion", "proposals risks stage others p_others"),
    # Sets
    "split predictor": Record("conformal.predictor.SplitPredictor", f"{_PREDICTOR} thresholds pooled calibration"),
    "cv+ predictor": Record("conformal.predictor.CVPlusPredictor", f"{_PREDICTOR} scores codes folds n_folds by_class"),
    "acceptance": Record("conformal.acceptance.Acceptance", "max_error confidence threshold guarantee warning"),
    "trial": Record("conformal.acceptance.Trial", "sureness predicted wrong"),
    "hps": Record("conformal.scores.HPS"),
    "zero_one": Record("conformal.scores.ZeroOne"),
    "aps": Record("conformal.scores.APS", "randomized"),
    "raps": Record("conformal.scores.RAPS", "randomized penalty free_ranks"),
    "saps": Record("conformal.scores.SAPS", "randomized penalty"),
    # What new rows are compared with
    "outputs": Record("conformal.drift.Outputs", "sureness predicted clump"),
    "histogram": Record("conformal.gauges.Histogram", "shares worth cuts levels median"),
    "level": Record("conformal.gauges.Level", "mean spread worth"),
    "likeness": Record("conformal.gauges.Likeness", "usual worth"),
    "watch": Record("model.watch.watch.Watch", "names columns reliances familiarity strangeness clump features kept"),
    "plain column": Record("model.watch.columns.PlainColumn", "histogram moves_on is_even names"),
    "text column": Record("model.watch.columns.TextColumn", "blanks unknown likeness"),
    "vector column": Record("model.watch.columns.VectorColumn", "mean whitening likeness"),
    "familiarity": Record("model.watch.familiarity.Familiarity", "used centres means spreads limit"),
    # Fitted models
    "scorer": Record("learners.fitted.Scorer", "features model known"),
    "network": Record("learners.fitted.Network", "view layers"),
    "trees": Record("learners.trees.Trees", "text prior"),
    "blend": Record("learners.fitted.Blend", "members weights"),
    "constant": Record("learners.fitted.Constant", "logs"),
    # Fitted features
    "features": Record("features.matrix.Features", "blocks"),
    "block": Record("features.matrix.Block", "kind positions encoder transform styles"),
    "encoder": Record("features.encoders.Encoder", "name revision takes pooling"),
    "numbers": Record("features.columns.Numbers", "mean scale flagged"),
    "categories": Record("features.columns.Categories", "levels"),
    "wide": Record("features.columns.Wide", "directions centre"),
    "text": Record("features.columns.Text", "vocabulary weights directions centre"),
    # A checkpoint holds these two to tell whether a run may resume
    "recipe": Record(
        "training.recipe.Recipe", "set_size weight_net learning_rate every layers gradient size_weight reach"
    ),
    "set size": Record("training.losses.SetSize", "score temperature quantile width"),
    # In pickles only
    "estimator": Record("learners.fitted.External", "estimator n_classes columns"),
    "custom score": Record("conformal.scores.Custom", "function"),
    "sets": Record(
        "conformal.sets.PredictionSets",
        "mask classes alpha guarantee _probs _columns _accepted drift strangeness _unfamiliar",
    ),
    "drift": Record("conformal.drift.Drift", "differences can_tell"),
    "difference": Record("conformal.drift.Difference", "column words matters"),
    "estimate": Record("audit.true_figures.Estimate", "value interval guarantee"),
    "probabilities": Record("core.probs.Probs", "values names first lone strict"),
    "cells": Record("audit.conformalized.Cells", "cells flagged guarantee"),
    "labels": Record("kinds.labels.Labels", "kind texts"),
    "number kind": Record("kinds.numbers.NumberKind", "tolerance scale"),
    "tags kind": Record("kinds.tags.TagsKind", "tags form"),
    "text kind": Record("kinds.texts.TextKind", "nested taken"),
    "kind audit": Record(
        "audit.verdicts.KindAudit",
        "kind flagged p_wrong checked p_values guarantee noise_rate noise_interval noise_guarantee _given _suspicion "
        "_texts _suggestions _health",
    ),
    "cleaned": Record(
        "cleaning.result.Cleaned",
        "classes checked guarantee certificate p_wrong warnings _given _codes _answers _sample _job_checks _checking "
        "_promises _missing _written _values _estimator",
    ),
    "estimator of a job": Record("cleaning.estimates.figures.Estimator", "answers checks designs written values"),
    "design": Record("cleaning.design.Design", "chances picked hints slack reasons source"),
    "hints": Record("cleaning.design.Hints", "labels p_labels others p_others"),
    "training": Record("training.monitor.TrainingResult", "history weight_curves losses weights p_wrong probs"),
}
_KINDS = {f"surelabel.{record.path}": kind for kind, record in RECORDS.items()}


def _kind_of(holder: type) -> str | None:
    return _KINDS.get(f"{holder.__module__}.{holder.__name__}")


def encode(value: Any, *, tagged: bool = True) -> Any:
    """Every record in ``value`` as a dict of its stored fields. Without tags it is for reading, not for ``decode``."""
    if kind := _kind_of(type(value)):
        names = RECORDS[kind].attributes.items()
        fields = {stored: getattr(value, name) for stored, name in names if hasattr(value, name)}
        if tagged:
            fields = {KIND: kind} | fields
        return encode(fields, tagged=tagged)
    if type(value) is dict:
        return {key: encode(part, tagged=tagged) for key, part in value.items()}
    if type(value) in (list, tuple):
        parts = [encode(part, tagged=tagged) for part in value]
        return {TUPLE: parts} if tagged and type(value) is tuple else parts
    return value


def decode(state: Any) -> Any:
    """The inverse of ``encode``. It makes no class but those of ``RECORDS``, and sets no field but theirs."""
    if type(state) is list:
        return [decode(part) for part in state]
    if type(state) is not dict:
        return state
    fields = {key: decode(part) for key, part in state.items()}
    if KIND not in fields:
        return tuple(fields[TUPLE]) if TUPLE in fields else fields
    record = RECORDS[fields.pop(KIND)]
    made = object.__new__(record.holder())
    vars(made).update({record.attributes[stored]: value for stored, value in fields.items()})
    return made


def unpickled(version: int, state: State) -> Any:
    """Pickles name this function and none of the classes, so it stays where it is."""
    if version > FORMAT_VERSION:
        raise ValueError(f"This pickle has format {version}, newer than this surelabel's. Upgrade surelabel.")
    return decode(state)


class Stored:
    """The base of every class in ``RECORDS``, which makes pickling go through them."""

    def __reduce_ex__(self, protocol: Any) -> Any:
        kind = _kind_of(type(self))
        if kind is None:  # a user's subclass
            return super().__reduce_ex__(protocol)
        recorded = RECORDS[kind].attributes.values()
        others = {name: value for name, value in vars(self).items() if name not in recorded}
        return unpickled, (FORMAT_VERSION, encode(self)), others

    def __setstate__(self, fields: State) -> None:
        """Set the attributes that the record doesn't list. A format 1 pickle sets all, under their stored names."""
        kinds = (_kind_of(base) for base in type(self).__mro__)
        kind = next((kind for kind in kinds if kind), None)
        names = RECORDS[kind].attributes if kind else {}
        vars(self).update({names.get(stored, stored): value for stored, value in fields.items()})
