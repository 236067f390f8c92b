"""JSON Lines, and a JSON array of objects."""

import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from surelabel.core.errors import InputError
from surelabel.features.kinds import check_width
from surelabel.tables.formats import inner_suffix, text_lines
from surelabel.tables.headers import column_names, filled, in_frames
from surelabel.tables.label_studio import Tasks

_FORMS = 'Save the rows as JSON Lines or as one array of objects, as pandas does with orient="records".'
_BEFORE_KEY = re.compile(r"[\s{,]*")
_COLON = re.compile(r"\s*:\s*")
_HALF_A_CHARACTER = re.compile(r"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)


def json_frames(
    path: Path, encoding: str | None, wanted: Collection[str]
) -> tuple[Tasks | None, Iterator[pd.DataFrame]]:
    """The tasks, if the file is Label Studio's export; and the rows."""
    array = _array(path, encoding) if is_array(path, encoding) else None
    tasks = Tasks.among(array or [], wanted)
    return tasks, _frames(path, encoding, tasks.rows(wanted) if tasks else array)


def _frames(path: Path, encoding: str | None, array: list[dict[str, Any]] | None) -> Iterator[pd.DataFrame]:
    """JSON Lines are indexed by line number, and an array's objects by their place in it, from 1."""

    def objects() -> Iterator[tuple[int, dict[str, Any]]]:
        return _line_objects(path, encoding) if array is None else enumerate(array, 1)

    names: dict[str, None] = {}
    for _, row in objects():  # a key may first appear anywhere
        names.update(dict.fromkeys(row))
        check_width(len(names), path)

    def cells(row: dict[str, Any]) -> list[Any]:
        return [cell if filled(cell) else None for cell in map(row.get, names)]

    records = ((line, cells(row)) for line, row in objects())
    yield from in_frames(records, column_names(path, names))


def tasks_in(path: Path, encoding: str | None, wanted: Collection[str]) -> Tasks | None:
    return Tasks.among(_array(path, encoding), wanted) if is_array(path, encoding) else None


def _parsed(text: str) -> Any:
    """A text that was cut in the middle of an emoji ends in half a character, which can't be written anywhere."""
    if "\\ud" in text or "\\uD" in text:
        text = _HALF_A_CHARACTER.sub(lambda found: found[1] or "\ufffd", text)
    return json.loads(text)


def is_array(path: Path, encoding: str | None) -> bool:
    first_line = next((line for line in text_lines(path, encoding) if line.strip()), "")
    return first_line.lstrip().startswith("[")


def _array(path: Path, encoding: str | None) -> list[dict[str, Any]]:
    try:
        rows = _parsed("".join(text_lines(path, encoding)))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: this isn't one whole JSON array. {_FORMS}") from None
    if not all(isinstance(row, dict) for row in rows):
        raise InputError(f"{path} is an array, but not of objects that name their columns. {_FORMS}")
    return list(rows)


def _line_objects(path: Path, encoding: str | None) -> Iterator[tuple[int, dict[str, Any]]]:
    count = 0
    for line, text in enumerate(text_lines(path, encoding), 1):
        if not text.strip():
            continue
        try:
            row = _parsed(text)
        except ValueError:
            row = None
        if not isinstance(row, dict):
            raise InputError(f"{path}, line {line}: this isn't one whole JSON object. {_FORMS}")
        count += 1
        yield line, row
    if count == 1 and inner_suffix(path) == ".json" and _wraps_a_table(list(row.values())):
        raise InputError(f"{path} is a single JSON object with a table inside. {_FORMS}")


def _wraps_a_table(values: list[Any]) -> bool:
    holds_columns = len(values) > 1 and all(isinstance(value, dict | list) for value in values)
    holds_rows = any(isinstance(value, list) and value and isinstance(value[0], dict) for value in values)
    return holds_columns or holds_rows


def object_spans(text: str) -> list[tuple[int, int]]:
    """Where each object of an array starts and ends, in text that has been read as one."""
    decoder = json.JSONDecoder()
    spans = []
    start = text.find("{", text.index("["))
    while start >= 0:
        _, end = decoder.raw_decode(text, start)
        spans.append((start, end))
        start = text.find("{", end)
    return spans


def with_value(text: str, name: str, value: Any) -> str:
    """An object's text with a new value for one key, and all else as it was written."""
    decoder = json.JSONDecoder()
    new = json.dumps(value, ensure_ascii=text.isascii())
    value_end = 0
    key_start = _after(_BEFORE_KEY, text, 0)
    while text[key_start] != "}":
        key, key_end = decoder.raw_decode(text, key_start)
        value_start = _after(_COLON, text, key_end)
        _, value_end = decoder.raw_decode(text, value_start)
        if key.strip() == name:
            return text[:value_start] + new + text[value_end:]
        key_start = _after(_BEFORE_KEY, text, value_end)
    added = f"{json.dumps(name)}: {new}"
    if value_end:
        return f"{text[:value_end]}, {added}{text[value_end:]}"
    return text[:key_start] + added + text[key_start:]  # the object was empty


def _after(pattern: re.Pattern[str], text: str, start: int) -> int:
    return next(pattern.finditer(text, start)).end()
