"""A table with the check files and probabilities that go with it."""

import csv
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from surelabel.checks.answers import Checks
from surelabel.core.errors import InputError, warn
from surelabel.core.probs import Probs
from surelabel.files.check_file import CheckFile, checks_in_column, read_checks
from surelabel.files.dataset import Dataset
from surelabel.files.probabilities import read_probabilities, read_transition
from surelabel.files.sampling import DRAW_COLUMN, passed_over
from surelabel.files.source import Source
from surelabel.files.spellings import cell_text


@dataclass(frozen=True)
class Inputs:
    """A data set with its checked rows. Where no file was named, the checks are empty.

    Attributes:
        skipped: how many rows of the random sample were passed over.
    """

    source: Source
    data: Dataset
    verified: CheckFile
    corrections: CheckFile
    skipped: int = 0

    @classmethod
    def read(cls, source: Source) -> "Inputs":
        data = Dataset.read(
            source.path, source.label, id_column=source.id_column, ignore=source.ignore or (), encoding=source.encoding
        )
        verified = corrections = CheckFile.empty()
        if source.verified is not None:
            if os.path.isfile(source.verified):
                verified = read_checks(Path(source.verified), data, encoding=source.encoding)
            elif (column := data.table.find(source.verified)) and column != data.label:
                data, verified = data.reserving(column, "the verified labels"), checks_in_column(data, column)
            else:
                raise InputError(f"--verified {source.verified} is neither a file nor another column of {source.path}.")
            if not verified.answered.any():
                raise InputError(f"{source.verified} has no verified_label filled in yet. `surelabel review` helps.")
        if source.corrections is not None:
            corrections = read_checks(source.corrections, data, encoding=source.encoding)
        skipped = passed_over(verified, data)
        if blank := np.isin(skipped, verified.rows).sum():
            warn(
                f"{blank:,} sampled rows were left blank ahead of the last answer. That biases the sample, so its "
                "guarantees are approximate until they are filled in."
            )
        if len(skipped) > blank:
            warn(
                f"{len(skipped) - blank:,} rows belong in the sample and aren't in {source.verified}: the table has "
                "grown, or lines were deleted. They count as skipped until `surelabel sample` adds them to that file "
                f"and they are checked. If you only renamed its rows, delete its {DRAW_COLUMN} column."
            )
        return cls(source, data, verified, corrections, len(skipped))

    @property
    def checks(self) -> dict[str, Any]:
        """The library's arguments."""
        answered = self.verified.where(self.verified.answered)
        return {"verified": Checks(answered.rows, answered.answers, missing=self.skipped), "ids": self.data.ids}

    @property
    def picked(self) -> Checks:
        return Checks(self.corrections.rows, self.corrections.answers)

    def probs(self) -> tuple[Probs, list[Any] | None]:
        """The user's probabilities, and the classes that --classes gives their columns."""
        source, own = self.source, {str(name): name for name in self.data.classes}
        assert source.probs is not None
        named = source.classes and [cell_text(cell) for cell in next(csv.reader([source.classes]))]
        classes = [own.get(str(name), name) for name in named] if named else None
        return read_probabilities(
            source.probs, self.data, classes or self.data.classes, encoding=source.encoding
        ), classes


def read_noise(text: str, classes: list[Any]) -> Any:
    """A share, or the transition matrix in a file."""
    if os.path.isfile(text):
        return read_transition(Path(text), classes)
    try:
        return float(text)
    except ValueError:
        raise InputError(f"--noise {text} is neither a share, such as 0.2, nor a file.") from None
