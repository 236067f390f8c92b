"""What a check file says its rows hold: the ``row_key`` column, or in a file without one, the cells that it shows.

Users' files hold these keys, so the arithmetic and the choice of columns for the whole row can't change.
"""

import hashlib
import re
import string
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surelabel.core.hashing import row_keys, text_keys, uniforms
from surelabel.core.labels import spelling_key
from surelabel.features import written
from surelabel.features.kinds import is_flat
from surelabel.tables.headers import name_key
from surelabel.tables.reading import Table
from surelabel.tables.spreadsheet import MOST_CONTEXT_CHARACTERS, from_text
from surelabel.tables.useless import INDEX_NAME, is_id

KEY_COLUMN = "row_key"
MOST_COLUMNS = 200  # that a row's hash covers
MOST_PARTS = 4  # cells that have a hash of their own in a key
GLANCE = 300  # rows by which the columns are judged
FILE_START = 2**14  # bytes by which an image is known
SPACE = 2**40  # the number of different hashes
HASH_DIGITS = 10
WHOLE_TAG = ""  # in a key, a cell's hash follows its column's tag, and the whole row's has none
_STARTS_NO_NUMBER = frozenset(string.ascii_letters) - set("iI")  # inf is a number
_KEY = re.compile(r"key-(\d{1,12})-([0-9a-f]{10}(?:-[0-9a-f]{16})*)")  # as text, so that no spreadsheet rounds it


class Part(Enum):
    """What a hash stands for."""

    ROW = auto()  # all the row's cells, evidence included
    SHOWN = auto()  # all the cells that the file shows, without evidence
    CELL = auto()
    NAME = auto()  # an id, which another table could have too
    EVIDENCE = auto()  # it may change with the label
    COUNTER = auto()  # a number that rises by one a row, and that a program may have written anew
    INDEX = auto()  # such a number that pandas wrote


@dataclass(frozen=True)
class Signs:
    """What some lines say that their rows hold, beside what every row holds now.

    Attributes:
        lines, rows: a column of hashes for each part of a row, with 0 where a line doesn't give it.
        parts: what each of those columns stands for.
        keyed: they come from keys, which people and spreadsheets leave alone, and not from shown cells.
        gone: the table no longer has one of the columns.
    """

    lines: np.ndarray
    rows: np.ndarray
    parts: np.ndarray
    keyed: bool
    gone: bool = False

    def are(self, *parts: Part) -> np.ndarray:
        return np.array([part in parts for part in self.parts], dtype=bool)

    def where(self, keep: np.ndarray) -> "Signs":
        return replace(self, lines=self.lines[:, keep], rows=self.rows[:, keep], parts=self.parts[keep])

    def only(self, *parts: Part) -> "Signs":
        return self.where(self.are(*parts))

    def taking_as_names(self, part: Part) -> "Signs":
        return replace(self, parts=np.where(self.are(part), np.array(Part.NAME), self.parts))


Sign = tuple[Part, np.ndarray, np.ndarray]  # the lines' hashes, and the rows'


class Fingerprints:
    """The keys of a table's rows: its length, a hash of the whole row, and one of each of its most telling cells.

    The whole row's hash survives the renaming of a column, and the cells' survive a column that comes or goes. Where
    evidence takes the place of telling cells, those follow as further parts, because evidence may change.
    """

    def __init__(
        self,
        table: Table,
        label: str,
        pictures: dict[str, pd.Series],
        *,
        evidence: Collection[str] = (),
        id_column: str | None = None,
    ) -> None:
        self.table = table
        self.pictures = pictures
        self.names = [name for name in table.frame if name != label][:MOST_COLUMNS]
        self._evidence = [name for name in self.names if name in evidence]
        self._id_column = id_column
        self._keys: dict[int, str] = {}
        self._hashed_columns: dict[str, np.ndarray] = {}

    def keys(self, rows: np.ndarray) -> list[str]:
        wanted = rows.tolist()
        new = [row for row in wanted if row not in self._keys]
        if new:
            self._keys.update(zip(new, self._new_keys(new), strict=True))
        return [self._keys[row] for row in wanted]

    def short_keys(self, rows: np.ndarray) -> list[str]:
        """The keys without their further parts, and so the same whichever columns are named as evidence."""
        return ["-".join(key.split("-")[: 3 + MOST_PARTS]) for key in self.keys(rows)]

    def blind_keys(self, rows: np.ndarray, shown: Collection[str]) -> list[str]:
        """The keys without the parts for hidden cells that repeat, which would show what rows share a value."""
        repeating = (name for name in self.names if 2 * self._variety[name] <= len(self._glance))
        hidden = {_tag(name) for name in repeating if name not in shown}
        parts = (key.split("-") for key in self.keys(rows))
        return ["-".join(part for part in key if part[:-HASH_DIGITS] not in hidden) for key in parts]

    def _new_keys(self, rows: list[int]) -> list[str]:
        hashes = self._cell_hashes(self.names, rows)
        content = [name for name in self.names if name not in self._evidence]
        telling = list(dict.fromkeys(self._telling(self.names) + self._telling(content)))
        form = f"key-{len(self.table)}-%010x" + "".join(f"-{_tag(name)}%010x" for name in telling)
        columns = [self._row_hashes(hashes, len(rows)), *(hashes[name] for name in telling)]
        return [form % numbers for numbers in zip(*(column.tolist() for column in columns), strict=True)]

    def marks(self) -> np.ndarray:
        """A short hash of every row, evidence included, to tell later how many have changed."""
        hashes = self._cell_hashes(self.names)
        columns = [self._row_hashes(hashes, len(self.table)), *(hashes[name] for name in self._serials)]
        return joint(np.column_stack(columns)) % 2**16

    def content_marks(self, names: list[str]) -> np.ndarray:
        """A hash of every row's cells in these columns, as an int64 below 2**40.

        It depends on no other row, and not on the columns' order. It does depend on their names, and covers ids.
        """
        marks = np.zeros(len(self.table), np.int64)
        for name, hashes in self._cell_hashes(names[:MOST_COLUMNS]).items():
            marks += _narrowed(hashes, f"column {name_key(name)}")
        return marks % SPACE

    @cached_property
    def needed(self) -> bool:
        """Whether the cells that a file shows may fail to tell the rows apart."""
        columns = [self.table.frame[name] for name in self.names]
        if self.pictures or not all(map(is_flat, columns)):
            return True
        texts = (cells for cells in columns if cells.dtype.kind == "O")
        return any((_shown_text(cells).str.len() == MOST_CONTEXT_CHARACTERS).any() for cells in texts)

    def unchanged(self, file: Table, rows: np.ndarray, results: Collection[str]) -> bool:
        """Whether the file's lines plainly describe these rows, which spares hashing the whole table."""
        column = file.find(KEY_COLUMN)
        if column is not None and length_in(file) is not None:
            keys = file.frame[column].tolist()
            return keys == self.keys(rows) or keys == self.blind_keys(rows, self._shown(file, results))

        def text(cells: pd.Series) -> pd.Series:
            return _shown_text(cells).str.lstrip("'").fillna("")

        return all(
            np.array_equal(text(file.frame[name]), text(self.table.frame[name].iloc[rows]))
            for name in self._compared(file, results)
        )

    def signs(self, file: Table, results: Collection[str]) -> Signs:
        """``results`` are the file's columns that show no cell of the table."""
        keyed = length_in(file) is not None
        gone = False
        if keyed:
            found, gone = self._signs_in_keys(file)
        else:
            found = [self._sign_in_cells(file, name) for name in self._compared(file, results)]
        if keyed and self._evidence:
            found.append(self._sign_in_all_cells(file, results))
        lines = np.array([sign[1] for sign in found], np.int64).reshape(len(found), len(file))
        rows = np.array([sign[2] for sign in found], np.int64).reshape(len(found), len(self.table))
        return Signs(lines.T, rows.T, np.array([sign[0] for sign in found], dtype=object), keyed, gone)

    def _signs_in_keys(self, file: Table) -> tuple[list[Sign], bool]:
        """The signs, and whether the keys name a column that the table lacks."""
        lines = [key[2].split("-") if key else [] for key in _parsed_keys(file)]
        if len({len(line) for line in lines if line}) > 1:  # further parts count only if every key has them
            lines = [line[: 1 + MOST_PARTS] for line in lines]
        by_tag = [{part[:-HASH_DIGITS]: int(part[-HASH_DIGITS:], 16) for part in line} for line in lines]
        in_keys = pd.DataFrame(by_tag).fillna(0).astype(np.int64)
        names = {_tag(name): name for name in self.names}
        hashes = self._cell_hashes(self.names)
        found = [(Part.ROW, in_keys.pop(WHOLE_TAG).to_numpy(), self._row_hashes(hashes, len(self.table)))]
        present = [tag for tag in in_keys if tag in names]
        found += [(self._part(names[tag]), in_keys[tag].to_numpy(), hashes[names[tag]]) for tag in present]
        return found, len(present) < len(in_keys.columns)

    def _sign_in_cells(self, file: Table, name: str) -> Sign:
        lines = _hashes(_shown_text(file.frame[name].map(from_text)), file.decimal)
        rows = _hashes(_shown_text(self.table.frame[name]), self.table.decimal)
        return self._part(name), lines, rows

    def _sign_in_all_cells(self, file: Table, results: Collection[str]) -> Sign:
        """It stands in for the key's hash of the whole row, which new evidence changes."""
        lines = np.ones(len(file), np.int64)
        rows = np.ones(len(self.table), np.int64)
        for name in self._shown(file, results):
            if self._part(name) is Part.CELL and name not in self.pictures:
                _, in_file, in_table = self._sign_in_cells(file, name)
                lines = joint(np.column_stack([lines, in_file]))
                rows = joint(np.column_stack([rows, in_table]))
        return Part.SHOWN, lines, rows

    def _shown(self, file: Table, results: Collection[str]) -> list[str]:
        """The table's columns that the file shows."""
        taken = set(map(name_key, results))
        return [name for name in self.names if name in file.frame and name_key(name) not in taken]

    def _compared(self, file: Table, results: Collection[str]) -> list[str]:
        """The shown columns by which a file without keys is compared with the table."""
        shown = self._shown(file, results)
        changeable = [name for name in shown if name in self._evidence or self._counts(name)]
        return self._telling([name for name in shown if name not in changeable]) + self._telling(changeable)

    def _part(self, name: str) -> Part:
        if name in self._evidence:
            return Part.EVIDENCE
        if self._counts(name):
            return Part.INDEX if INDEX_NAME.fullmatch(name_key(name)) else Part.COUNTER
        if name in self.pictures:
            return Part.CELL
        if name == self._id_column or self._looks_like_ids(name):
            return Part.NAME
        return Part.CELL

    def _looks_like_ids(self, name: str) -> bool:
        cells = self._glance[name].dropna()
        if not is_flat(cells) or cells.dtype.kind in "mM":
            return False
        numbers = written.numbers(cells, self.table.decimal)
        return is_id(numbers.dropna() if numbers.notna().any() else cells)

    def _cell_hashes(self, names: list[str], rows: list[int] | None = None) -> dict[str, np.ndarray]:
        """By column, for some rows or for all."""
        return {name: self._column_hashes(name, rows) for name in names}

    def _column_hashes(self, name: str, rows: list[int] | None) -> np.ndarray:
        chosen = slice(None) if rows is None else rows
        if name in self._hashed_columns:
            return self._hashed_columns[name][chosen]
        if name in self.pictures:
            hashes = _narrowed(text_keys(map(_digest, self.pictures[name].iloc[chosen])), "cell")
        else:
            hashes = _hashes(self.table.frame[name].iloc[chosen], self.table.decimal)
        if rows is None:
            self._hashed_columns[name] = hashes
        return hashes

    def _row_hashes(self, cell_hashes: dict[str, np.ndarray], n_rows: int) -> np.ndarray:
        whole = np.ones(n_rows, np.int64)
        for name, hashes in cell_hashes.items():
            if name not in self._serials:
                whole = joint(np.column_stack([whole, hashes]))
        return whole

    def _telling(self, names: list[str]) -> list[str]:
        """The few columns with the most different values."""
        return sorted(names, key=lambda name: -self._variety[name])[:MOST_PARTS]

    @cached_property
    def _glance(self) -> pd.DataFrame:
        return self.table.frame.iloc[:: 1 + len(self.table) // GLANCE][self.names]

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
        return name in self._serials and counts_up(self.table.frame[name])


def counts_up(cells: pd.Series) -> bool:
    """Whether the cells are numbers that rise by one a row."""
    return bool((pd.to_numeric(cells, errors="coerce").diff().iloc[1:] == 1).all())


def length_in(file: Table) -> int | None:
    """How many rows the table had when the file was written, if it has keys."""
    lengths = Counter(int(key[1]) for key in _parsed_keys(file) if key)
    return lengths.most_common(1)[0][0] if lengths else None


def content_of(key: str) -> str:
    """A row's key without the table's length and the hashes of single cells; "" for text that is no key."""
    found = _KEY.fullmatch(key.strip())
    return found[2][:HASH_DIGITS] if found else ""


def joint(hashes: np.ndarray) -> np.ndarray:
    """One hash for each row of a matrix of them."""
    total = np.zeros(len(hashes), np.int64)
    for place, column in enumerate(hashes.T):
        total += _narrowed(column, f"place {place}")
    return total % SPACE


def _hashes(cells: pd.Series, decimal: str) -> np.ndarray:
    """A number from 1 for each cell. It ignores case, spacing, and how a file's format writes a number."""
    if not is_flat(cells):
        keys = text_keys(map(_digest, cells))
    elif cells.dtype.kind in "iuf":
        keys = _number_keys(cells.to_numpy(np.float64, na_value=np.nan))
    else:
        index, distinct = pd.factorize(cells)
        texts = [str(cell).removesuffix(" 00:00:00") for cell in distinct.tolist()]
        keys = _text_cell_keys(np.array([*texts, ""], dtype=object), decimal)[index]
    return _narrowed(keys, "cell")


def _text_cell_keys(texts: np.ndarray, decimal: str) -> np.ndarray:
    numbers = np.full(len(texts), np.nan)
    tried = np.array([text[:1] not in _STARTS_NO_NUMBER for text in texts], dtype=bool)  # failing to parse is slow
    with_points = np.array([text.replace(decimal, ".") for text in texts[tried]], dtype=object)
    numbers[tried] = pd.to_numeric(with_points, errors="coerce")
    keys = _number_keys(numbers)
    words = np.isnan(numbers) & (texts != "")
    keys[words] = text_keys(map(_word_key, texts[words]))
    return keys


def _word_key(text: str) -> str:
    """``spelling_key``, by a shorter way for plain text that starts with a letter."""
    return " ".join(text.lower().split()) if text.isascii() and text[0].isalpha() else spelling_key(text)


def _number_keys(numbers: np.ndarray) -> np.ndarray:
    """Keys that depend on a number's first seven digits, and on the last ones of a whole number too."""
    numbers = np.where(np.abs(numbers) < 1e38, numbers, -1e38)
    return row_keys(np.column_stack([numbers, np.where(numbers % 1 == 0, numbers % 2**24, 0)]))


def _digest(cell: Any) -> str:
    """Text that stands for an image, a list or an object."""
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


def _tag(name: str) -> str:
    return f"{text_keys([name_key(name)])[0]:016x}"[:6]


def _shown_text(cells: pd.Series) -> pd.Series:
    """As much of each cell as a file shows."""
    return cells.astype("string").str[:MOST_CONTEXT_CHARACTERS]


def _parsed_keys(file: Table) -> list[re.Match[str] | None]:
    column = file.find(KEY_COLUMN)
    return [_KEY.fullmatch(str(cell).strip()) for cell in file.frame[column].tolist()] if column else []
