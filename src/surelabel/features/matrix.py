"""A table of numbers, categories, dates, text and images as a matrix, with no work from the user."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from surelabel.core.errors import CoarseImagesWarning, InputError, quoted, warn
from surelabel.core.schema import Stored
from surelabel.features.columns import LENGTH, Categories, Numbers, Text, Wide
from surelabel.features.embedding import embed
from surelabel.features.encoders import DEFAULTS, Encoder
from surelabel.features.inputs import Rows
from surelabel.features.kinds import check_width, column_kind, is_flat
from surelabel.features.readings import Notation, Reading, new_dates, new_numbers, readings_of
from surelabel.features.times import calendar

MOST_DENSE_COLUMNS = 1024  # a sparse matrix with more is reduced
MOST_PLAIN = 127  # more columns of numbers are taken for a vector, such as an embedding or pixels
VECTOR_START = 32


@dataclass(frozen=True)
class Span:
    """A block's columns in the dense features.

    Attributes:
        plain: they are a few numbers, a date or a category, each with a meaning of its own; not a vector.
        gaps: for numbers, those that have a flag for a missing value. The flags come last.
    """

    width: int
    plain: bool
    category: bool
    gaps: np.ndarray


@dataclass(frozen=True)
class Matrix:
    """Features in the forms that learners take.

    Attributes:
        dense: a few hundred columns at most from each block, for a network.
        wide: if there is text or a wide sparse matrix, all features before reduction, for a linear model.
        skipped: the rows that have nothing but an unreadable image.
    """

    dense: np.ndarray
    wide: sparse.csr_matrix | None
    skipped: np.ndarray
    spans: list[Span]

    def __getitem__(self, rows: np.ndarray | slice) -> "Matrix":
        return Matrix(self.dense[rows], None if self.wide is None else self.wide[rows], self.skipped[rows], self.spans)

    @property
    def plain(self) -> bool:
        return all(span.plain for span in self.spans)

    @property
    def partly_plain(self) -> bool:
        return any(span.plain for span in self.spans)

    def for_trees(self) -> tuple[np.ndarray, list[int]]:
        """Numbers with their gaps as NaN, and each category as one column of codes; and which columns those are.

        Beside plain columns, a vector gives only its first entries, which for text are its leading directions.
        """
        parts, categories = list[np.ndarray](), []
        most = VECTOR_START if self.partly_plain else None
        ends = np.cumsum([span.width for span in self.spans])
        for span, cells in zip(self.spans, np.split(self.dense, ends[:-1], axis=1), strict=True):
            if span.category:
                categories.append(sum(part.shape[1] for part in parts))
                parts.append(np.where(cells.any(axis=1), cells.argmax(axis=1), np.nan)[:, None])
            elif span.plain and len(span.gaps):
                numbers, flags = np.split(cells.copy(), [-len(span.gaps)], axis=1)
                numbers[:, span.gaps] = np.where(flags, np.nan, numbers[:, span.gaps])
                parts.append(numbers)
            else:
                parts.append(cells if span.plain else cells[:, :most])
        return np.hstack(parts, dtype=np.float32), categories


@dataclass(frozen=True)
class Block(Stored):
    """Some columns of one kind, by position, and their fitted transformation.

    Attributes:
        styles: for each column that was read from text, the style of its ``Reading``.
    """

    kind: str
    positions: list[int]
    encoder: Encoder | None
    transform: Any = None
    styles: list[str | None] | None = None

    def values(self, X: Rows) -> Any:
        """The block's cells in the form that its transformation takes."""
        if self.kind == "wide":
            return sparse.csr_matrix(X)
        if not isinstance(X, pd.DataFrame):
            X = X.toarray() if sparse.issparse(X) else X
            if self.kind == "number" and len(self.positions) == X.shape[1]:
                return X
            X = pd.DataFrame(X)
        column, styles = X.iloc[:, self.positions[0]], self.styles or [None] * len(self.positions)
        if self.kind == "number":
            numbers = X.iloc[:, self.positions]
            if any(dtype.kind not in "biuf" for dtype in numbers.dtypes):
                return new_numbers(numbers, styles)
            return numbers.to_numpy(np.float64, na_value=np.nan)
        if self.encoder or self.kind == "image":
            return self._stacked(column.name, embed(column, self.encoder))
        width = len(self.transform.mean) if isinstance(self.transform, Numbers) else None
        if self.kind == "vector":
            column = Reading("vector")(column, length=width) if is_flat(column) else column
            return self._stacked(column.name, [cell if np.ndim(cell) else None for cell in column])
        if self.kind == "date":
            parts, placeholder = calendar(new_dates(column, styles[0], Notation.of(X)))
            return np.column_stack([parts, placeholder])[:, : width or parts.shape[1] + placeholder.any()]
        return np.zeros((len(column), 1)) if self.kind == "url" else column.to_numpy(dtype=object)

    def span(self, width: int) -> Span:
        plain = self.kind in ("category", "date") or (self.kind == "number" and len(self.positions) <= MOST_PLAIN)
        return Span(width, plain, self.kind == "category", getattr(self.transform, "flagged", np.empty(0, np.intp)))

    def _stacked(self, name: object, vectors: list[Any]) -> np.ndarray:
        first = self.transform.mean if self.transform else next((cell for cell in vectors if cell is not None), None)
        if first is None:
            raise InputError(f"Column {name!r} has no readable {self.kind}.")
        check_width(len(first), f"The {self.kind} in column {name!r}")
        try:
            rows = [np.full(len(first), np.nan) if cell is None else cell for cell in vectors]
            return np.array(rows, dtype=np.float32).reshape(len(rows), len(first))
        except (TypeError, ValueError):
            raise InputError(f"Column {name!r} must hold a list of {len(first):,} numbers in every row.") from None


def _transformation(kind: str, encoder: Encoder | None) -> Any:
    return Numbers if encoder else {"category": Categories, "text": Text, "wide": Wide}.get(kind, Numbers)


@dataclass(frozen=True)
class Features(Stored):
    blocks: list[Block]

    @classmethod
    def fit(cls, X: Rows, encoders: Mapping[str, Encoder]) -> tuple["Features", Matrix]:
        """The fitted features, and those of ``X``. ``encoders`` has at most one for ``text`` and one for ``image``."""
        blank = [replace(block, encoder=encoders.get(block.kind)) for block in _layout(X)]
        values = [block.values(X) for block in blank]
        fitted = cls(
            [
                replace(block, transform=_transformation(block.kind, block.encoder).fit(cells))
                for block, cells in zip(blank, values, strict=True)
            ]
        )
        return fitted, fitted._matrix(values)

    def __call__(self, X: Rows) -> Matrix:
        return self._matrix([block.values(X) for block in self.blocks])

    def _matrix(self, values: list[Any]) -> Matrix:
        pairs = list(zip(self.blocks, values, strict=True))
        pairs = [(block, cells) for block, cells in pairs if block.kind != "url"] or pairs
        parts = [block.transform(cells) for block, cells in pairs]
        dense = np.hstack([part for part, _ in parts], dtype=np.float32)
        skipped = np.ones(len(dense), dtype=bool)
        for block, cells in pairs:
            skipped &= block.kind == "image" and np.isnan(cells[:, 0])
        spans = [block.span(part.shape[1]) for (block, _), (part, _) in zip(pairs, parts, strict=True)]
        if all(wide is None for _, wide in parts):
            return Matrix(dense, None, skipped, spans)
        wide = [sparse.csr_matrix(part) if wide is None else LENGTH * wide for part, wide in parts]
        return Matrix(dense, sparse.hstack(wide, format="csr", dtype=np.float32), skipped, spans)

    def kinds(self) -> list[str]:
        """The kind of each input column."""
        return [kind for _, kind in sorted((at, block.kind) for block in self.blocks for at in block.positions)]


def plain_matrix(X: Any) -> Matrix | None:
    """The features of a table's numbers, categories and dates alone, if it has any."""
    if isinstance(X, pd.DataFrame):
        X = X.iloc[:, [at for own in _layout(X) if own.kind in ("number", "category", "date") for at in own.positions]]
    return Features.fit(X, {})[1] if X.ndim == 2 and 0 < X.shape[1] <= MOST_PLAIN else None


def encoders_for(X: Rows, names: Any) -> dict[str, Encoder]:
    """The encoders that a user named, by what they take. ``auto`` stands for the defaults that X has a use for."""
    blocks = _layout(X)
    _warn_of_urls(X, blocks)
    kinds = {block.kind for block in blocks} & set(DEFAULTS)
    names = [] if names is None else [names] if isinstance(names, str | os.PathLike) else list(names)
    if names and not kinds:
        raise InputError("An encoder was named, but no column holds text or images.")
    found: dict[str, Encoder] = {}
    for encoder in map(Encoder.named, [DEFAULTS[kind] for kind in sorted(kinds)] if names == ["auto"] else names):
        if encoder.takes not in kinds or encoder.takes in found:
            fault = "no column holds any" if encoder.takes not in kinds else "another encoder does already"
            raise InputError(f"The encoder {encoder.name!r} takes {encoder.takes}s, but {fault}.")
        found[encoder.takes] = encoder
    if "image" in kinds - set(found):
        warn(
            "Without an encoder, images are read as a few coarse pixels. `--encoder auto` does far better on photos.",
            CoarseImagesWarning,
        )
    return found


def _layout(X: Rows) -> list[Block]:
    """Blocks that aren't fitted yet. Numbers form one, and every other column its own."""
    if not sparse.issparse(X):
        check_width(X.shape[1])
    if not isinstance(X, pd.DataFrame):
        wide = sparse.issparse(X) and X.shape[1] > MOST_DENSE_COLUMNS
        return [Block("wide" if wide else "number", list(range(X.shape[1])), None)]
    readings = readings_of(X)
    kinds = [reading.kind if reading else column_kind(X.iloc[:, at]) for at, reading in enumerate(readings)]
    styles = [reading.style if reading else None for reading in readings]
    numbers = [at for at, kind in enumerate(kinds) if kind == "number"]
    groups = [numbers] * bool(numbers) + [[at] for at, kind in enumerate(kinds) if kind != "number"]
    return [Block(kinds[own[0]], own, None, styles=[styles[at] for at in own]) for own in groups]


def _warn_of_urls(X: Rows, blocks: list[Block]) -> None:
    if names := [X.columns[block.positions[0]] for block in blocks if block.kind == "url"]:
        fault = f"Images on the web, as in {quoted(names)}, are never fetched. Download them, and give their paths."
        if len(names) == len(blocks):
            raise InputError(fault)
        warn(f"{fault} Until then the model learns from the other columns.")
