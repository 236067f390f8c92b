"""Which format a file or folder has, and how its text is opened."""

import codecs
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from pandas.io.common import get_handle

from surelabel.core.errors import InputError
from surelabel.features.images import is_image

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zip": "zip"}
FORMATS = {
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json", ".manifest"), "json"),
    **dict.fromkeys((".xlsx", ".xlsm"), "excel"),
    **dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers", ".npy", ".npz", ".arrow", ".feather", ".pkl"), "other"),
    **dict.fromkeys((".tar", ".tgz", ".7z", ".rar", ".zst", ".lz4"), "packed"),
}
_DATABASE = re.compile(
    rb"SQLite format 3|.{8}DUCK|.{4}Standard (?:Jet|ACE) DB|PGDMP", re.DOTALL
)  # by their first bytes
METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")  # Hugging Face's tables in a folder of images
SAVED_STATE = "state.json"  # this and the next mark a folder that Hugging Face's save_to_disk wrote
SAVED_SPLITS = "dataset_dict.json"
BATCH_IMAGES = "to_check_images"  # a job's copies, which are no data even if the job lies among the images


def format_of(path: Path) -> str:
    """One of ``text``, ``json``, ``excel``, ``parquet`` and ``folder``; or ``packed`` or ``other``, which aren't read.

    A ``folder`` holds images, and one of Parquet or Arrow parts is ``parquet``. An unknown ending means ``text``.
    """
    if is_saved_dataset(path):
        return "parquet"
    if path.is_dir():
        has_parts = any(parquet_parts(path))
        return "parquet" if has_parts and not any(map(is_image, files_in(path))) else "folder"
    kind = FORMATS.get(inner_suffix(path), "text")
    return "packed" if _compression(path) and kind not in ("text", "json") else kind


def inner_suffix(path: Path) -> str:
    """``.csv`` for both data.CSV and data.csv.gz. A zip file's only member may say that it isn't text."""
    if _compression(path) == "zip" and path.is_file():
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            suffixes = [Path(name).suffix.lower() for name in archive.namelist()]
            if len(suffixes) == 1 and suffixes[0] in FORMATS:
                return suffixes[0]
    return (path.with_suffix("") if _compression(path) else path).suffix.lower()


def is_saved_dataset(path: Path) -> bool:
    return (path / SAVED_SPLITS).is_file() or ((path / SAVED_STATE).is_file() and any(path.glob("*.arrow")))


def is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_DATABASE.match(file.read(32)))


def own_suffix(path: Path) -> str:
    """The ending of a file that holds this table in its own format."""
    if path.is_dir():
        return ".csv" if format_of(path) == "folder" else ".parquet"
    return inner_suffix(path) + path.suffix if _compression(path) else path.suffix


def _compression(path: Path) -> str | None:
    return COMPRESSIONS.get(path.suffix.lower())


def relative(path: Path, start: Path) -> Path:
    try:
        return Path(os.path.relpath(path, start))
    except ValueError:  # on Windows, another drive
        return path.absolute()


def files_in(folder: Path) -> Iterator[Path]:
    """The paths within the folder, at any depth, of the files that aren't hidden."""
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".") and name not in ("__MACOSX", BATCH_IMAGES)]
        within = Path(parent).relative_to(folder)
        yield from (within / name for name in names if not name.startswith("."))


def parquet_parts(folder: Path) -> Iterator[Path]:
    """Spark and Dask keep their own files under names that begin with an underscore."""
    for path in files_in(folder):
        if FORMATS.get(path.suffix.lower()) == "parquet" and not any(part.startswith("_") for part in path.parts):
            yield path


_SPLIT = re.compile(
    r"(?:(?:seg|data|images?)[-_ ])?(train(?:ing)?|test(?:ing)?|val(?:id(?:ation)?)?|dev|eval(?:uation)?|holdout)"
    r"(?:[-_ ]?(?:set|data|images?|imgs?|split|\d+)|[-.].*)?"
)


def split_in(name: str) -> str | None:
    """``train`` for a file or folder named Train, train_set or train-00001.parquet; and so on for test and the rest."""
    found = _SPLIT.fullmatch(name.lower())
    return found[1] if found else None


def codec(encoding: str | None) -> str:
    """Python's own name for a text encoding, which is UTF-8 by default."""
    try:
        "a".encode(encoding or "utf-8")
    except LookupError:
        raise InputError(f"--encoding {encoding} isn't an encoding that Python knows.") from None
    return codecs.lookup(encoding or "utf-8").name


@contextmanager
def open_text(path: Path, mode: str, encoding: str | None) -> Iterator[IO[str]]:
    """With its line ends as they are, and compressed as its name says."""
    with get_handle(path.absolute(), mode, encoding=codec(encoding), compression=_compression(path)) as opened:
        yield opened.handle


def text_lines(path: Path, encoding: str | None) -> Iterator[str]:
    try:
        with open_text(path, "r", encoding) as file:
            first = file.readline().removeprefix("\ufeff")
            if "\0" in first or first.startswith("ï»¿"):  # UTF-16, or UTF-8's byte-order mark, read as something else
                raise UnicodeError
            yield first
            yield from file
    except (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if not _compression(path) or isinstance(error, UnicodeError | InputError):
            raise
        raise InputError(f"{path} is damaged, or isn't one compressed table. Unpack it yourself. ({error})") from None
