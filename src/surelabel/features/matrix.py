"""A table of numbers, categories, dates, text and images as a matrix, with no work from the user."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from surelabel.core.errors import CoarseImagesWarning, InputError, quoted, warn
from surelabel.core.schema import Stored
from surelabel.features.columns import REDUCED_LENGTH, Categories, Numbers, Text, Wide
from surelabel.features.embedding import embed
from surelabel.features.encoders import DEFAULTS, Encoder
from surelabel.features.inputs import Rows
from surelabel.features.kinds import check_width, column_kind, is_flat
from surelabel.features.readings import Notation, Reading, new_dates, new_numbers, readings_of
from surelabel.features.times import calendar

MOST_DENSE_COLUMNS = 1024  # a sparse matrix with more is reduced
MOST_PLAIN = 127  # more columns of numbers are taken for a vector, such as an embedding or pixels
VECTOR_START = 32  # beside plain columns, trees see only this many of a vector's first entries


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
        wide = None if self.wide is None else self.wide[rows]
        return Matrix(self.dense[rows], wide, self.skipped[rows], self.spans)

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
        parts: list[np.ndarray] = []
        categories = []
        vector_entries = VECTOR_START if self.partly_plain else None
        ends = np.cumsum([span.width for span in self.spans])
        for span, cells in zip(self.spans, np.split(self.dense, ends[:-1], axis=1), strict=True):
            if span.category:
                categories.append(sum(part.shape[1] for part in parts))
                codes = np.where(cells.any(axis=1), cells.argmax(axis=1), np.nan)
                parts.append(codes[:, None])
            elif not span.plain:
                parts.append(cells[:, :vector_entries])
            elif len(span.gaps):
                numbers, flags = np.split(cells.copy(), [-len(span.gaps)], axis=1)
                numbers[:, span.gaps] = np.where(flags, np.nan, numbers[:, span.gaps])
                parts.append(numbers)
            else:
                parts.append(cells)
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
            if sparse.issparse(X):
                X = X.toarray()
            if self.kind == "number" and len(self.positions) == X.shape[1]:
                return X
            X = pd.DataFrame(X)
        styles = self.styles or [None] * len(self.positions)
        if self.kind == "number":
            numbers = X.iloc[:, self.positions]
            if any(dtype.kind not in "biuf" for dtype in numbers.dtypes):
                return new_numbers(numbers, styles)
            return numbers.to_numpy(np.float64, na_value=np.nan)

        column = X.iloc[:, self.positions[0]]
        if self.encoder or self.kind == "image":
            return self._stacked(column.name, embed(column, self.encoder))
        if self.kind == "vector":
            if is_flat(column):  # the vectors are written as text
                column = Reading("vector")(column, length=self._fitted_width)
            return self._stacked(column.name, [cell if np.ndim(cell) else None for cell in column])
        if self.kind == "date":
            return self._date_columns(new_dates(column, styles[0], Notation.of(X)))
        if self.kind == "url":
            return np.zeros((len(column), 1))
        return column.to_numpy(dtype=object)

    def fitted(self, values: Any) -> "Block":
        """This block, with a transformation that is fitted to its ``values``."""
        by_kind: dict[str, Any] = {"category": Categories, "text": Text, "wide": Wide}
        transformation = Numbers if self.encoder else by_kind.get(self.kind, Numbers)
        return replace(self, transform=transformation.fit(values))

    def span(self, width: int) -> Span:
        plain = self.kind in ("category", "date") or (self.kind == "number" and len(self.positions) <= MOST_PLAIN)
        gaps = self.transform.flagged if isinstance(self.transform, Numbers) else np.empty(0, np.intp)
        return Span(width, plain, category=self.kind == "category", gaps=gaps)

    @property
    def _fitted_width(self) -> int | None:
        """How many numbers a row had in training. None until the block is fitted."""
        return len(self.transform.mean) if isinstance(self.transform, Numbers) else None

    def _date_columns(self, dates: pd.Series) -> np.ndarray:
        """Placeholders such as 9999-12-31 get a column of their own if the training rows had any."""
        parts, placeholders = calendar(dates)
        width = self._fitted_width
        if width is None:
            width = parts.shape[1] + 1 if placeholders.any() else parts.shape[1]
        return np.column_stack([parts, placeholders])[:, :width]

    def _stacked(self, name: object, vectors: list[Any]) -> np.ndarray:
        """The vectors as one array, with a row of NaN for each None."""
        width = self._fitted_width
        if width is None:
            width = next((len(vector) for vector in vectors if vector is not None), None)
        if width is None:
            raise InputError(f"Column {name!r} has no readable {self.kind}.")
        check_width(width, f"The {self.kind} in column {name!r}")
        try:
            rows = [np.full(width, np.nan) if vector is None else vector for vector in vectors]
            return np.array(rows, dtype=np.float32).reshape(len(rows), width)
        except (TypeError, ValueError):
            raise InputError(f"Column {name!r} must hold a list of {width:,} numbers in every row.") from None


class Part(NamedTuple):
    """One block of some rows: its cells as they were read, and its share of a ``Matrix``."""

    block: Block
    cells: Any
    dense: np.ndarray
    wide: sparse.csr_matrix | None

    def at(self, rows: np.ndarray) -> "Part":
        return Part(self.block, self.cells[rows], self.dense[rows], None if self.wide is None else self.wide[rows])

    def followed_by(self, other: "Part") -> "Part":
        return Part(self.block, *(_stacked(*pair) for pair in zip(self[1:], other[1:], strict=True)))


def _stacked(first: Any, second: Any) -> Any:
    if sparse.issparse(first):
        return sparse.vstack([first, second], format="csr")
    return None if first is None else np.concatenate([first, second])


@dataclass(frozen=True)
class Features(Stored):
    blocks: list[Block]

    @classmethod
    def fit(cls, X: Rows, encoders: Mapping[str, Encoder]) -> tuple["Features", Matrix]:
        """The fitted features, and those of ``X``. ``encoders`` has at most one for ``text`` and one for ``image``."""
        blocks = [replace(block, encoder=encoders.get(block.kind)) for block in _layout(X)]
        values = [block.values(X) for block in blocks]
        features = cls([block.fitted(cells) for block, cells in zip(blocks, values, strict=True)])
        return features, matrix_of(features._parts(values))

    def __call__(self, X: Rows) -> Matrix:
        return matrix_of(self.parts(X))

    def parts(self, X: Rows) -> list[Part]:
        return self._parts([block.values(X) for block in self.blocks])

    def _parts(self, values: list[Any]) -> list[Part]:
        """``values`` holds each block's cells. Blocks of URLs are left out, unless there is nothing else."""
        pairs = list(zip(self.blocks, values, strict=True))
        pairs = [(block, cells) for block, cells in pairs if block.kind != "url"] or pairs
        return [Part(block, cells, *block.transform(cells)) for block, cells in pairs]

    def kinds(self) -> list[str]:
        """The kind of each input column."""
        kind_at = {position: block.kind for block in self.blocks for position in block.positions}
        return [kind_at[position] for position in sorted(kind_at)]


def matrix_of(parts: list[Part]) -> Matrix:
    dense = np.hstack([part.dense for part in parts], dtype=np.float32)
    spans = [part.block.span(part.dense.shape[1]) for part in parts]
    skipped = np.zeros(len(dense), dtype=bool)
    if all(part.block.kind == "image" for part in parts):
        skipped = np.all([np.isnan(part.cells[:, 0]) for part in parts], axis=0)
    if all(part.wide is None for part in parts):
        return Matrix(dense, None, skipped, spans)
    wide = [sparse.csr_matrix(part.dense) if part.wide is None else REDUCED_LENGTH * part.wide for part in parts]
    return Matrix(dense, sparse.hstack(wide, format="csr", dtype=np.float32), skipped, spans)


def plain_matrix(X: Any) -> Matrix | None:
    """The features of a table's numbers, categories and dates alone, if it has any."""
    if isinstance(X, pd.DataFrame):
        blocks = [block for block in _layout(X) if block.kind in ("number", "category", "date")]
        X = X.iloc[:, [position for block in blocks for position in block.positions]]
    if X.ndim != 2 or not 0 < X.shape[1] <= MOST_PLAIN:
        return None
    _, matrix = Features.fit(X, {})
    return matrix


def encoders_for(X: Rows, names: Any) -> dict[str, Encoder]:
    """The encoders that a user named, by what they take. ``auto`` stands for the defaults that X has a use for."""
    blocks = _layout(X)
    _warn_of_urls(X, blocks)
    kinds = {block.kind for block in blocks} & set(DEFAULTS)
    names = _as_list(names)
    if names and not kinds:
        raise InputError("An encoder was named, but no column holds text or images.")
    if names == ["auto"]:
        names = [DEFAULTS[kind] for kind in sorted(kinds)]
    found: dict[str, Encoder] = {}
    for encoder in map(Encoder.named, names):
        if encoder.takes not in kinds:
            raise InputError(f"The encoder {encoder.name!r} takes {encoder.takes}s, but no column holds any.")
        if encoder.takes in found:
            raise InputError(f"The encoder {encoder.name!r} takes {encoder.takes}s, but another encoder does already.")
        found[encoder.takes] = encoder
    if "image" in kinds and "image" not in found:
        warn(
            "Without an encoder, images are read as a few coarse pixels. `--encoder auto` does far better on photos.",
            CoarseImagesWarning,
        )
    return found


def _as_list(names: Any) -> list[Any]:
    if names is None:
        return []
    return [names] if isinstance(names, str | os.PathLike) else list(names)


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
    blocks = []
    if numbers:
        blocks.append(Block("number", numbers, None, styles=[styles[at] for at in numbers]))
    for at, kind in enumerate(kinds):
        if kind != "number":
            blocks.append(Block(kind, [at], None, styles=[styles[at]]))
    return blocks


def _warn_of_urls(X: Rows, blocks: list[Block]) -> None:
    names = [X.columns[block.positions[0]] for block in blocks if block.kind == "url"]
    if not names:
        return
    fault = f"Images on the web, as in {quoted(names)}, are never fetched. Download them, and give their paths."
    if len(names) == len(blocks):
        raise InputError(fault)
    warn(f"{fault} Until then the model learns from the other columns.")
