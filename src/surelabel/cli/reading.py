"""From options to the data that they name, and the checks on where results may go."""

import csv
import os
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from surelabel.cli.request import SetOptions, Source
from surelabel.conformal.scores import as_score
from surelabel.core.errors import InputError, warn
from surelabel.core.probs import Probs
from surelabel.data.checks import Checks, checks_in_column, read_checks
from surelabel.data.dataset import Dataset
from surelabel.data.probabilities import read_probabilities, read_transition
from surelabel.data.sampling import DRAW_COLUMN, passed_over
from surelabel.data.spellings import cell_text


@dataclass(frozen=True)
class Inputs:
    """A data set with its checked rows. Where no file was named, the checks are empty.

    Attributes:
        skipped: how many rows of the random sample were passed over.
    """

    source: Source
    data: Dataset
    verified: Checks
    corrections: Checks
    skipped: int = 0

    @classmethod
    def read(cls, source: Source) -> "Inputs":
        data = Dataset.read(
            source.path, source.label, id_column=source.id_column, ignore=source.ignore or (), encoding=source.encoding
        )
        verified = corrections = Checks.blank(np.empty(0, dtype=np.intp))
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

    def aligned(self, checks: Checks) -> np.ndarray | None:
        return checks.aligned(len(self.data)) if checks.answered.any() else None

    def probs(self) -> tuple[Probs, list[Any] | None]:
        """The user's probabilities, and the classes that --classes gives their columns."""
        source, own = self.source, {str(name): name for name in self.data.classes}
        assert source.probs is not None
        named = source.classes and [cell_text(cell) for cell in next(csv.reader([source.classes]))]
        classes = [own.get(str(name), name) for name in named] if named else None
        return read_probabilities(
            source.probs, self.data, classes or self.data.classes, encoding=source.encoding
        ), classes


def set_settings(options: SetOptions, classes: list[Any]) -> dict[str, Any]:
    """The arguments that ``calibrate`` and ``SureClassifier`` share."""
    score: Any = as_score(options.score)
    wanted = {
        "penalty": options.penalty,
        "free_ranks": options.free_ranks,
        "randomized": False if options.unrandomized else None,
    }
    changes = {name: value for name, value in wanted.items() if value is not None}
    for name in set(changes) - {field.name for field in fields(score)}:
        raise InputError(f"The {score.name} score has no {name.replace('_', '-')} setting.")
    return {
        "alpha": options.alpha,
        "nonconformity": replace(score, **changes),
        "tune": options.tune,
        "by_class": options.by_class,
        "never_empty": options.never_empty,
        "noise": options.noise and _noise(options.noise, classes),
        "margin": options.margin,
    }


def _noise(text: str, classes: list[Any]) -> Any:
    if os.path.isfile(text):
        return read_transition(Path(text), classes)
    try:
        return float(text)
    except ValueError:
        raise InputError(f"--noise {text} is neither a share, such as 0.2, nor a file.") from None


def check_targets(targets: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Stop before the work if a result couldn't be written, or would replace an input."""
    present = [path for path in inputs if path.exists()]
    for target in targets:
        if target.is_dir():
            raise InputError(f"{target} is a folder, and a file is to be written there.")
        if target.exists() and any(target.samefile(path) for path in present):
            raise InputError(f"{target} is an input, which is never overwritten. Choose another --out.")
        folder = next(parent for parent in target.resolve().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise InputError(f"Can't write {target}: {folder} isn't a folder that you may write in.")


def check_csv(path: Path) -> None:
    if path.suffix.lower() != ".csv":
        raise InputError(f"{path} would be written as CSV, so its name must end in .csv.")
