"""A table with the check files and probabilities that go with it."""

import csv
import hashlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surelabel.checks.answers import Checks, Shaping
from surelabel.checks.drawing import split_name, was_drawn_from
from surelabel.checks.masks import refuse_mask
from surelabel.cleaning.certifying import checksum
from surelabel.core.errors import InputError, quoted, warn
from surelabel.core.labels import UNCLEAR, Column
from surelabel.core.probs import Probs
from surelabel.features.kinds import warn_of_unnamed_groups
from surelabel.jobs.check_file import DRAW, RANKED_WITH, CheckFile
from surelabel.jobs.check_reading import checks_in_column, read_checks
from surelabel.jobs.sampling import Origins, added_by_hand, lost_answers, reusing, unlisted, unlisted_before_move
from surelabel.kinds.labels import CLASS, refuse_class_options
from surelabel.model.judging import as_texts
from surelabel.tables.dataset import ANSWERS, IGNORED, Dataset
from surelabel.tables.hugging_face import ClassNames
from surelabel.tables.probabilities import read_probabilities, read_transition
from surelabel.tables.shaping import cleaned_by_a_job, shaping_of
from surelabel.tables.source import Source
from surelabel.tables.spellings import cell_text

DIGEST_ROWS = 200


@dataclass(frozen=True)
class Inputs:
    """A data set with its checked rows. Where no file was named, the checks are empty.

    Attributes:
        verified: the sample, as far as a person has come.
        missing: how many more rows belong in it.
    """

    source: Source
    data: Dataset
    verified: CheckFile
    corrections: CheckFile
    missing: int = 0

    @classmethod
    def read(
        cls, source: Source, *, known: Sequence[Any] | None = None, class_names: ClassNames | None = None
    ) -> "Inputs":
        """The options are ``Dataset.read``'s, from a job or a model that is to be used with the table."""
        kind = source.kind or CLASS
        refuse_class_options(kind, probs=source.probs is not None)
        data = Dataset.read(
            source.path,
            source.label,
            annotator=source.annotator,
            id_column=source.id_column,
            group=source.group,
            ignore=source.ignore or (),
            evidence=source.evidence or (),
            encoding=source.encoding,
            kind=kind,
            tolerance=source.tolerance,
            known=known or (_names_in(source.classes) if source.classes else None),
            class_names=class_names,
        )
        data, verified = _read_sample(source, data)
        corrections = CheckFile.empty()
        if source.corrections is not None:
            corrections = read_checks(source.corrections, data, encoding=source.encoding)
        if not data.has_classes:
            verified = _without_void_verdicts(verified, "verified", data)
            corrections = _without_void_verdicts(corrections, "corrections", data)
        _warn_of_disagreements(verified, corrections, data, source)
        verified, corrections = _sorted_out(verified, corrections, data, source)
        return cls(source, data, verified.where(~verified.held), corrections, _missing(verified, data, source))

    def check_classes(self) -> None:
        """One given class is enough where --classes or the probabilities name the others."""
        if len(self.data.classes) != 1 or not (self.source.classes or self.source.probs):
            self.data.check_classes()

    def has_labels(self, labels: Any) -> bool:
        """Whether these are the table's, as text."""
        given = np.asarray(labels, dtype=object)
        if given.shape != self.data.labels.shape:
            return False
        return [cell_text(label) for label in given] == [cell_text(label) for label in self.data.labels]

    @property
    def skipped(self) -> int:
        """How many rows belong in the sample and have no answer."""
        return self._sample().skipping(UNCLEAR).skipped

    @property
    def unclear(self) -> int:
        """How many of those were answered, as rows that nobody can judge."""
        return int(np.sum(self.verified.answers == UNCLEAR))

    @cached_property
    def shaped(self) -> Shaping | None:
        noted = shaping_of(self.source.path)
        if noted:
            return noted
        cleaned = cleaned_by_a_job(self.source.path, len(self.data), lambda: checksum(self.data.labels))
        return "cleaned" if cleaned else None

    @property
    def digest(self) -> str:
        """A hash of some rows, to know the table again under another name or with mended labels.

        Where the features are in another file, the labels must help.
        """
        rows = np.arange(0, len(self.data), 1 + len(self.data) // DIGEST_ROWS)
        labels = self.data.labels[rows].tolist() if self.source.embeddings else []
        return hashlib.sha256(repr([self.data.fingerprints.short_keys(rows), labels]).encode()).hexdigest()[:16]

    def checks(self, *, regrown: bool = False) -> dict[str, Any]:
        """The library's arguments for the sample, and for which row is which."""
        return {"verified": replace(self._sample(), regrown=regrown), "ids": self.data.ids, "groups": self.data.groups}

    def _sample(self) -> Checks:
        origins = Origins.of(self.verified, self.data)
        return replace(
            _as_checks(self.verified),
            missing=self.missing,
            names=origins.names,
            shaped=self.shaped,
            relabelled=self._unchecked_labels_changed(origins.standing),
        )

    def _unchecked_labels_changed(self, draws: list[int]) -> bool:
        """Whether labels changed in the sample and elsewhere too. A draw's number is a digest of the labels then."""
        now = self.data.labels
        sample = self.verified
        if not draws or self.missing or (sample.labels == now[sample.rows]).all():
            return False
        sample_put_back = now.copy()
        sample_put_back[sample.rows] = sample.labels
        all_put_back = sample_put_back.copy()
        all_put_back[self.corrections.rows] = self.corrections.labels
        return not any(
            was_drawn_from(max(draws), self.data.row_names, then) for then in (sample_put_back, all_put_back)
        )

    @property
    def picked(self) -> Checks:
        """The corrections, as the library takes them."""
        return _as_checks(self.corrections.where(self.corrections.answered))

    def split(self, seed: int) -> str:
        """The name of the division into roles that this seed gives."""
        grouped = self.data.groups is not None and not pd.Series(self.data.groups).dropna().is_unique
        return split_name(seed, by_id=self.data.ids is not None, grouped=grouped)

    def warn_of_unnamed_groups(self, besides: Iterable[str] = ()) -> None:
        """A column that no model learns from can mark groups too."""
        roles = [name for name, role in self.data.reserved.items() if role != IGNORED]
        if self.data.groups is None:
            warn_of_unnamed_groups(self.data.table.frame.drop(columns=[*roles, *besides], errors="ignore"))

    @property
    def named_classes(self) -> list[Any] | None:
        """Those of --classes, spelled as the table has them."""
        if not self.source.classes:
            return None
        as_in_table = {str(name): name for name in self.data.classes}
        return [as_in_table.get(str(name), name) for name in _names_in(self.source.classes)] or None

    def probs(self) -> tuple[Probs, list[Any] | None]:
        """The user's probabilities, and the classes that --classes gives their columns."""
        assert self.source.probs is not None
        classes = self.named_classes
        numbered = self.data.class_names
        columns = classes or numbered.in_order(self.data.classes)
        probs = read_probabilities(self.source.probs, self.data, columns, encoding=self.source.encoding)
        if numbered and not classes and probs.names is None:
            classes = list(numbered.names) if probs.n_classes == len(numbered.names) else columns
        return probs, classes


def _names_in(typed: str) -> list[str | None]:
    return [cell_text(cell) for cell in next(csv.reader([typed]))]


def _without_void_verdicts(file: CheckFile, name: str, data: Dataset) -> CheckFile:
    return replace(file, answers=as_texts(_as_checks(file), name, data.given).answers)


def _read_sample(source: Source, data: Dataset) -> tuple[Dataset, CheckFile]:
    """The sample of --verified. If that names a column, the data comes back with it reserved."""
    if source.verified is None:
        return data, CheckFile.empty()
    if os.path.isfile(source.verified):
        sample = read_checks(Path(source.verified), data, encoding=source.encoding)
    else:
        column = data.table.find(source.verified)
        if not column or column == data.label:
            raise InputError(f"--verified {source.verified} is neither a file nor another column of {source.path}.")
        if column in data.evidence_columns:
            raise InputError(f"Column {column!r} holds the verified labels, so it can't be evidence too.")
        sample = checks_in_column(data, column)
        refuse_mask(Column.of(sample.aligned(len(data)), column), f"Column {column!r}", data.labels)
        data = data.reserving(column, ANSWERS)
    if not sample.reach:
        raise InputError(f"{source.verified} has no verified_label filled in yet. `surelabel review` helps.")
    return data, sample


def _warn_of_disagreements(sample: CheckFile, corrections: CheckFile, data: Dataset, source: Source) -> None:
    others = corrections.by_row()
    differing = [row for row, answer in sample.by_row().items() if others.get(row, answer) != answer]
    if differing:
        warn(
            f"{source.verified} and {source.corrections} disagree on {len(differing):,} rows, such as "
            f"{quoted(data.row_names[differing], most=3)}. The sample's answers count: mend them there if need be."
        )


def _sorted_out(
    sample: CheckFile, corrections: CheckFile, data: Dataset, source: Source
) -> tuple[CheckFile, CheckFile]:
    """The sample's drawn lines as far as a person has come, and the corrections with every other answer."""
    added = added_by_hand(sample, data)
    if added.any():
        warn(f"{added.sum():,} lines of {source.verified} were added by hand, so they count as corrections.")
        corrections = corrections.answering(sample.where(added).by_row(), data)
        sample = sample.where(~added)
    reached = np.arange(len(sample.rows)) < sample.reach
    corrections = corrections.answering(sample.where(~reached).by_row(), data)
    sample = reusing(sample.where(reached), corrections, data)
    n_blank = np.sum(~sample.answered & ~sample.held)
    if n_blank:
        warn(
            f"{n_blank:,} sampled rows were left blank ahead of the last answer. That biases the sample, so its "
            "guarantees are approximate until they are filled in."
        )
    return sample, corrections


def _as_checks(file: CheckFile) -> Checks:
    return Checks(file.rows, file.answers, labels=file.labels, ranked_with=set(file.column(RANKED_WITH)) - {""})


def _missing(sample: CheckFile, data: Dataset, source: Source) -> int:
    """How many rows belong in the sample and have no line in its file."""
    due = unlisted(sample, data)
    unknown = unlisted_before_move(sample, data)
    if len(due):
        warn(
            f"{len(due):,} rows belong in the sample and have no answer in {source.verified}: the table has grown, or "
            "lines were deleted or sorted. They count as skipped until they are checked; `surelabel sample` adds them. "
            f"If you only renamed its rows, delete its {DRAW} column."
        )
    if unknown:
        warn(
            f"About {unknown:,} rows belong in the sample and aren't in {source.verified}: the table has grown, or "
            "lines were deleted. They count as skipped. As rows have moved too, only a new sample mends that."
        )
    return len(due) + unknown + lost_answers(sample, data, due)


def read_noise(text: str, classes: list[Any], class_names: ClassNames) -> Any:
    """A share, or the transition matrix in a file, which has numbered classes in the order of their numbers."""
    if os.path.isfile(text):
        in_file = class_names.in_order(classes)
        matrix = read_transition(Path(text), in_file)
        places = [in_file.index(name) for name in classes]
        return matrix[np.ix_(places, places)] if matrix.shape == (len(places), len(places)) else matrix
    try:
        return float(text)
    except ValueError:
        raise InputError(f"--noise {text} is neither a share, such as 0.2, nor a file.") from None
