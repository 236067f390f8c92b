"""The table as a cleaning job leaves it, and what can be said of it."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from surelabel.checks.answers import Checks
from surelabel.cleaning.progress import Progress, answer_names
from surelabel.cleaning.risk import Opinion
from surelabel.cleaning.walk import allowed_wrong
from surelabel.core.errors import quoted
from surelabel.core.guarantee import Guarantee, percent
from surelabel.core.labels import MISSING, class_counts, decode
from surelabel.core.schema import Stored

ANSWERS_RIGHT = "The answers given in the checks are right."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Cleaned(Stored):
    """What ``clean`` returns. Arrays have an entry for each row.

    Attributes:
        labels: the cleaned labels, with None where a check found none.
        checked, changed: which rows a person answered, and which labels differ from the given ones.
        guarantee: the certificate, or that there is none yet.
        certificate: its figures, or None.
        p_wrong: each label's estimated chance of being wrong. The estimates carry no guarantee.
        warnings: what the certificate doesn't say, and a reader should know.
    """

    classes: np.ndarray
    checked: np.ndarray
    guarantee: Guarantee
    certificate: dict[str, Any] | None
    p_wrong: np.ndarray
    warnings: list[str]
    _given: np.ndarray
    _codes: np.ndarray
    _answers: np.ndarray
    _sample: np.ndarray

    @property
    def labels(self) -> np.ndarray:
        return decode(self._codes, self.classes)

    @property
    def changed(self) -> np.ndarray:
        return self._codes != self._given

    @property
    def estimated_wrong(self) -> float:
        return float(self.p_wrong.sum(dtype=np.float64))

    @property
    def verified(self) -> Checks:
        """The random sample, for ``fit`` on the labels as they were given."""
        return self._checks(self._sample)

    @property
    def corrections(self) -> Checks:
        """The other checks, likewise."""
        return self._checks(np.setdiff1d(np.flatnonzero(self.checked), self._sample))

    def _checks(self, rows: np.ndarray) -> Checks:
        answers = answer_names(self._answers[rows], self.classes)
        return Checks(rows, answers, labels=decode(self._given[rows], self.classes))

    def by_class(self) -> pd.DataFrame:
        """For each cleaned label: its ``rows``, how many were ``checked``, and the ``wrong`` ones to expect, also as a
        ``share``."""
        return _by_class(self.classes, self._codes, self.checked, self.p_wrong)

    def __repr__(self) -> str:
        return f"<Cleaned: {self.guarantee.headline}. {self.guarantee.statement}>"


def _by_class(classes: np.ndarray, codes: np.ndarray, checked: np.ndarray, p_wrong: np.ndarray) -> pd.DataFrame:
    rows, seen = class_counts(codes, len(classes)), class_counts(codes[checked], len(classes))
    wrong = np.bincount(codes.clip(0), p_wrong, len(classes))
    columns = {"rows": rows, "checked": seen, "wrong": wrong, "share": wrong / rows.clip(1)}
    return pd.DataFrame(columns, pd.Index(classes, name="label"))


def checksum(labels: np.ndarray) -> str:
    """SHA-256 of the labels in the table's order, in UTF-8, each followed by a line feed."""
    return hashlib.sha256(
        "".join(f"{'' if label is None else label}\n" for label in labels.tolist()).encode()
    ).hexdigest()


def result_of(progress: Progress, opinion: Opinion, *, done: bool) -> Cleaned:
    goal, walk, checked, classes = progress.goal, progress.walk, progress.checked, progress.classes
    codes, risks = opinion.proposals[int(goal.relabel)].copy(), opinion.risks[int(goal.relabel)] * ~checked
    if walk:
        codes[walk.rows], risks[walk.rows] = walk.proposals, _walked_risks(progress, opinion)
    codes[checked] = progress.answers[checked].clip(MISSING)
    certificate = _certificate(progress, codes) if done else None
    counts = f"{checked.sum():,} of {len(codes):,} rows were checked"
    if certificate:
        claim = "rows have a wrong label" if certificate["without_label"] else "labels are wrong"
        statement = (
            f"At most {percent(goal.target)} of these {claim}, with {percent(certificate['confidence'])} "
            f"confidence; {counts}."
        )
        guarantee = Guarantee("exact", statement, "true labels", goal.target, (ANSWERS_RIGHT,))
    else:
        statement = (
            f"The job isn't finished, so there is no certificate. {counts}, and about {risks.sum():,.0f} wrong labels "
            f"({risks.mean():.1%}) may be left. That is a model's guess, and it can be far off."
        )
        guarantee = Guarantee("none", statement, advice="Answer the remaining rows.", reasons=("unfinished",))
    by_class = _by_class(classes, codes, checked, risks)
    return Cleaned(
        classes=classes,
        checked=checked,
        guarantee=guarantee,
        certificate=certificate,
        p_wrong=risks,
        warnings=[text for text in _warnings(certificate, by_class) if text] if certificate else [],
        _given=progress.given,
        _codes=codes,
        _answers=progress.answers.copy(),
        _sample=progress.sample,
    )


def _walked_risks(progress: Progress, opinion: Opinion) -> np.ndarray:
    """The model's risks, scaled to what the catches show: each stands for (1 − chance) / chance missed labels."""
    walk = progress.walk
    assert walk is not None
    catches, relabel = walk.catches(progress.answers), int(progress.goal.relabel)
    risks = opinion.risks[relabel, walk.rows] * ~progress.checked[walk.rows]
    seen, prior = (
        np.sum(1 / walk.chances[: len(catches)] - 1),
        1 / max(walk.chances.min(initial=1), 1e-9),
    )  # worth one catch
    return (risks * (seen + prior) / (risks.sum() + prior)).clip(max=1)


def _certificate(progress: Progress, codes: np.ndarray) -> dict[str, Any]:
    checked, changed, given = progress.checked, codes != progress.given, progress.given
    return {
        "bound": progress.goal.target,
        "confidence": round(1 - sum(progress.spent or [progress.next_delta]), 10),
        "checks": int(checked.sum()),
        "checksum": checksum(decode(codes, progress.classes)),
        "rows": len(codes),
        "most_wrong": allowed_wrong(progress.goal.target, len(codes)),
        "without_label": int(np.sum(codes < 0)),
        "changed_by_people": int(np.sum(changed & checked)),
        "changed_by_model": int(np.sum(changed & ~checked & (given >= 0))),
        "filled_by_model": int(np.sum(~checked & (given < 0))),
        "walks": len(progress.spent),
        "second_looks": len(progress.second),
        "second_looks_differed": sum(progress.second.values()),
    }


def _warnings(certificate: dict[str, Any], by_class: pd.DataFrame) -> list[str]:
    most, looks, differed = (certificate[name] for name in ("most_wrong", "second_looks", "second_looks_differed"))
    open_rows, slips = by_class["rows"] - by_class["checked"], certificate["checks"] * differed / max(1, 2 * looks)
    small = by_class[np.minimum(open_rows, most) > by_class["rows"] / 4].sort_values("share", ascending=False)
    heavy = by_class[(by_class["share"] > 3 * certificate["bound"]) & (by_class["wrong"] >= 3)]
    return [
        f"The bound is for the whole table. All {most:,} wrong labels could be in one class, which would be over a "
        "quarter "
        f"of a small one such as {quoted(small.index, most=5)}." * bool(len(small)),
        f"The wrong labels that are left seem to gather in {quoted(heavy.nlargest(5, 'share').index)}: up to "
        f"{heavy['share'].max():.0%} of such a class." * bool(len(heavy)),
        f"The second looks suggest that about {slips:,.0f} answers are wrong. Those come on top of the {most:,} wrong "
        "labels that the certificate allows." * (slips > most / 10),
        f"This was walk {certificate['walks']}. Each earlier one used up some confidence." * (certificate["walks"] > 1),
    ]
