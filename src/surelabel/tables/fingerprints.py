"""What a check file says its rows hold: the ``row_key`` column, or in a file without one, the cells that it shows.

Users' files hold these keys, so the arithmetic and the choice of columns for the whole row can't change.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surelabel.core.hashing import row_keys, text_keys, uniforms
from surelabel.core.labels import spelling_key
from surelabel.features.kinds import is_flat
from surelabel.tables.reading import Table, name_key
from surelabel.tables.spreadsheet import MOST_CONTEXT_CHARACTERS, from_text

KEY_COLUMN = "row_key"
MOST_COLUMNS, MOST_PARTS, GLANCE = 200, 4, 300
FILE_START = 2**14  # bytes
WHOLE, SPACE = "", 2**40  # the tag of the whole row, and the number of different hashes
_KEY = re.compile(r"key-(\d{1,12})-([0-9a-f]{10}(?:-[0-9a-f]{16})*)")  # as text, so that no spreadsheet rounds it


def _hashes(cells: pd.Series, decimal: str) -> np.ndarray:
    """A number from 1 for each cell. It ignores case, spacing, and how a file's format writes a number."""
    if not is_flat(cells):
        keys = text_keys(map(_digest, cells))
    elif cells.dtype.kind in "iuf":
        keys = _number_keys(cells.to_numpy(np.float64, na_value=np.nan))
    else:
        index, distinct = pd.factorize(cells)
        texts = pd.Series([*(str(cell).removesuffix(" 00:00:00") for cell in distinct), ""], dtype=object)
        numbers = pd.to_numeric(texts.str.replace(decimal, "."), errors="coerce").to_numpy(np.float64)
        keys, words = _number_keys(numbers), np.isnan(numbers) & (texts != "").to_numpy()
        keys[words] = text_keys(map(spelling_key, texts[words]))
        keys = keys[index]
    return _narrowed(keys, "cell")


def _number_keys(numbers: np.ndarray) -> np.ndarray:
    """Seven digits, and the last ones of a whole number too."""
    numbers = np.where(np.abs(numbers) < 1e38, numbers, -1e38)
    return row_keys(np.column_stack([numbers, np.where(numbers % 1 == 0, numbers % 2**24, 0)]))


def _digest(cell: Any) -> str:
    if isinstance(cell, Path):  # an image is known by its content, because files get renumbered
        try:
            with cell.open("rb") as file:
                return f"{cell.stat().st_size} {_digest(file.read(FILE_START))}"
        except OSError:
            return cell.name
    if isinstance(cell, dict):
        return " ".join(map(_digest, cell.values()))
    if isinstance(cell, np.ndarray) and cell.dtype.kind in "iuf":
        cell = cell.astype("<f4").tobytes()
    return hashlib.blake2b(cell).hexdigest() if isinstance(cell, bytes) else str(cell)


def _narrowed(keys: np.ndarray, purpose: str) -> np.ndarray:
    return 1 + (uniforms(keys, 0, purpose) * (SPACE - 1)).astype(np.int64)


def joint(hashes: np.ndarray) -> np.ndarray:
    """One hash for each row of a matrix of them."""
    return sum((_narrowed(part, f"place {at}") for at, part in enumerate(hashes.T)), np.zeros(len(hashes), int)) % SPACE


@dataclass(frozen=True)
class Signs:
    """What some lines say that their rows hold, beside what every row holds now.

    Attributes:
        lines, rows: a column of hashes for each part of a row, with 0 where a line doesn't give it.
        whole: which of those columns stands for the whole row.
        keyed: they come from keys, which people and spreadsheets leave alone, and not from shown cells.
        gone: the table no longer has one of the columns.
    """

    lines: np.ndarray
    rows: np.ndarray
    whole: np.ndarray
    keyed: bool
    gone: bool = False


class Fingerprints:
    """The keys of a table's rows: its length, a hash of the whole row, and one of each of its most telling cells.

    The whole row's hash survives the renaming of a column, and the cells' survive a column that comes or goes.
    """

    def __init__(self, table: Table, label: str, pictures: dict[str, pd.Series]) -> None:
        self.table, self.pictures = table, pictures
        self.names = [name for name in table.frame if name != label][:MOST_COLUMNS]
        self._keys: dict[int, str] = {}

    def keys(self, rows: np.ndarray) -> list[str]:
        if new := [row for row in rows.tolist() if row not in self._keys]:
            tags = [WHOLE, *map(_tag, self._telling(self.names))]
            parts = [[f"{tag}{number:010x}" for number in self._part(tag, new).tolist()] for tag in tags]
            start = f"key-{len(self.table)}"
            self._keys |= {row: "-".join([start, *own]) for row, *own in zip(new, *parts, strict=True)}
        return [self._keys[row] for row in rows.tolist()]

    def marks(self) -> np.ndarray:
        """A short hash of every row, to tell later how many have changed."""
        return (
            joint(np.column_stack([self._part(tag, slice(None)) for tag in (WHOLE, *map(_tag, self._serials))])) % 2**16
        )

    @cached_property
    def needed(self) -> bool:
        """Whether the cells that a file shows may fail to tell the rows apart."""
        columns = [self.table.frame[name] for name in self.names]
        if self.pictures or not all(map(is_flat, columns)):
            return True
        return any(
            (_start(cells).str.len() == MOST_CONTEXT_CHARACTERS).any() for cells in columns if cells.dtype.kind == "O"
        )

    def unchanged(self, file: Table, rows: np.ndarray, own: Collection[str]) -> bool:
        """Whether the file's lines plainly describe these rows, which spares hashing the whole table."""
        if length_in(file) is not None:
            return file.frame[file.find(KEY_COLUMN)].tolist() == self.keys(rows)
        pairs = ((file.frame[name], self.table.frame[name].iloc[rows]) for name in self._shown(file, own))
        return all(np.array_equal(*(_start(cells).str.lstrip("'").fillna("") for cells in pair)) for pair in pairs)

    def signs(self, file: Table, own: Collection[str]) -> Signs:
        """``own`` are the file's columns that show no cell of the table."""
        keyed = length_in(file) is not None
        if keyed:
            parts = (found[2].split("-") if found else [] for found in _parsed_keys(file))
            said = pd.DataFrame([{part[:-10]: int(part[-10:], 16) for part in line} for line in parts])
            counters = [_tag(name) for name in self._serials if self._counts(name)]
            said = said.drop(columns=counters, errors="ignore").fillna(0).astype(np.int64)
            held = {tag: self._part(tag, slice(None)) for tag in said if tag == WHOLE or tag in self._by_tag}
        else:
            names, frame = self._shown(file, own), self.table.frame
            said = pd.DataFrame(
                {name: _hashes(_start(file.frame[name].map(from_text)), file.decimal) for name in names}
            )
            held = {name: _hashes(_start(frame[name]), self.table.decimal) for name in names}
        lines = said[list(held)].to_numpy(np.int64).reshape(len(file), len(held))
        rows = np.array(list(held.values()), np.int64).reshape(len(held), len(self.table)).T
        return Signs(lines, rows, np.array([tag == WHOLE for tag in held], bool), keyed, len(held) < said.shape[1])

    def _shown(self, file: Table, own: Collection[str]) -> list[str]:
        names = [name for name in self.names if name in file.frame and name_key(name) not in map(name_key, own)]
        return self._telling([name for name in names if not (name in self._serials and self._counts(name))])

    def _part(self, tag: str, rows: list[int] | slice) -> np.ndarray:
        def hashes(name: str) -> np.ndarray:
            if name in self.pictures:
                return _narrowed(text_keys(map(_digest, self.pictures[name].iloc[rows])), "cell")
            return _hashes(self.table.frame[name].iloc[rows], self.table.decimal)

        if tag != WHOLE:
            return hashes(self._by_tag[tag])
        whole = np.ones(len(self.table.frame.index[rows]), np.int64)
        for name in (name for name in self.names if name not in self._serials):
            whole = joint(np.column_stack([whole, hashes(name)]))
        return whole

    def _telling(self, names: list[str]) -> list[str]:
        return sorted(names, key=lambda name: -self._variety[name])[:MOST_PARTS]

    @cached_property
    def _by_tag(self) -> dict[str, str]:
        return {_tag(name): name for name in self.names}

    @cached_property
    def _glance(self) -> pd.DataFrame:
        return self.table.frame[self.names].iloc[:: 1 + len(self.table) // GLANCE]

    @cached_property
    def _variety(self) -> dict[str, int]:
        return {name: len(np.unique(_hashes(cells, self.table.decimal))) for name, cells in self._glance.items()}

    @cached_property
    def _serials(self) -> list[str]:
        """Columns of whole numbers that never repeat. A program may write them anew, so the whole row omits them."""
        flat = (name for name, cells in self._glance.items() if is_flat(cells))
        digits = (name for name in flat if all(str(cell).isdecimal() for cell in self._glance[name]))
        return [name for name in digits if self.table.frame[name].is_unique]

    def _counts(self, name: str) -> bool:
        """Whether the column says no more than a row's position does."""
        return bool((pd.to_numeric(self.table.frame[name], errors="coerce").diff().iloc[1:] == 1).all())


def _tag(name: str) -> str:
    return f"{text_keys([name_key(name)])[0]:016x}"[:6]


def _start(cells: pd.Series) -> pd.Series:
    """As much of each cell as a file shows."""
    return cells.astype("string").str[:MOST_CONTEXT_CHARACTERS]


def _parsed_keys(file: Table) -> list[re.Match[str] | None]:
    column = file.find(KEY_COLUMN)
    return [_KEY.fullmatch(str(cell).strip()) for cell in file.frame[column]] if column else []


def length_in(file: Table) -> int | None:
    """How many rows the table had when the file was written, if it has keys."""
    lengths = Counter(int(found[1]) for found in _parsed_keys(file) if found)
    return lengths.most_common(1)[0][0] if lengths else None
