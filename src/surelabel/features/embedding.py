"""A column of texts or images as vectors: in batches, and through a cache that survives interruption."""

import hashlib
import os
import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import platformdirs
from PIL import Image

from surelabel.core.errors import warn
from surelabel.core.progress import track
from surelabel.features.encoders import Encoder
from surelabel.features.images import UnreadableImage, image_bytes, open_image

BATCH = 32
PIXEL_SIDE = 12  # without an encoder, images shrink to this size
DECODED_SIDE = 512  # no encoder in common use looks at more pixels
MOST_NAMED = 10  # the unreadable images that a warning names
_TOKEN = re.compile(r"[a-z]{1,9}|[A-Z][a-z]{0,5}|\S")  # roughly what a tokeniser would make

Vectors = list[np.ndarray | None]
Faults = dict[int, str]  # for each row with an unreadable image, the reason


def content_key(cell: Any, takes: str) -> bytes | None:
    """A digest of a text or of an image's file; None if there is no such file."""
    if takes == "text":
        return hashlib.sha256(_text(cell).encode()).digest()
    with suppress(UnreadableImage):
        return hashlib.sha256(image_bytes(cell)).digest()
    return None


def _text(cell: Any) -> str:
    return "" if pd.isna(cell) else " ".join(str(cell).split())


def embed(column: pd.Series, encoder: Encoder | None) -> Vectors:
    """Each cell's vector, or None for an unreadable image, which a warning names.

    Without an encoder, images become their pixels at a tiny size.
    """
    vectors, faults = _as_pixels(column) if encoder is None else _encoded(column, encoder)
    if faults:
        _warn_of_unreadable(column, faults)
    return vectors


def _as_pixels(column: pd.Series) -> tuple[Vectors, Faults]:
    vectors: Vectors = [None] * len(column)
    faults = {}
    for row, cell in enumerate(column.tolist()):
        try:
            image = open_image(cell, least_side=PIXEL_SIDE * 4)
        except UnreadableImage as error:
            faults[row] = str(error)
        else:
            tiny = image.resize((PIXEL_SIDE, PIXEL_SIDE), Image.Resampling.BOX)
            vectors[row] = np.asarray(tiny, dtype=np.float32).ravel()
    return vectors, faults


def _encoded(column: pd.Series, encoder: Encoder) -> tuple[Vectors, Faults]:
    """Encode the cells that the cache lacks, and then read every vector from the cache."""
    cells = column.tolist()
    keys = [content_key(cell, encoder.takes) for cell in cells]
    faults = {}
    with closing(_open_cache(encoder)) as cache:
        # One row for each new content. A missing file has no key, so each such row stays, and is reported.
        new_contents = {key or row: row for row, key in enumerate(keys) if _cached(cache, key) is None}
        new_rows = list(new_contents.values())
        if encoder.takes == "text":
            new_rows.sort(key=lambda row: _token_count(cells[row]))  # a batch of like lengths needs little padding
        title = f"Encoding {column.name}" if len(new_rows) > 4 * BATCH else None
        for start in track(range(0, len(new_rows), BATCH), title):
            batch = {}
            for row in new_rows[start : start + BATCH]:
                try:
                    batch[row] = _encoder_input(cells[row], encoder.takes)
                except UnreadableImage as error:
                    faults[row] = str(error)
            if batch:
                _add_to_cache(cache, [keys[row] for row in batch], encoder(list(batch.values())))
        return [_cached(cache, key) for key in keys], faults


def _token_count(cell: Any) -> int:
    return len(_TOKEN.findall(_text(cell)[:4000]))


def _encoder_input(cell: Any, takes: str) -> str | Image.Image:
    return _text(cell) if takes == "text" else open_image(cell, least_side=DECODED_SIDE)


def _warn_of_unreadable(column: pd.Series, faults: Faults) -> None:
    first_faults = sorted(faults.items())[:MOST_NAMED]
    listed = ", ".join(f"{_image_name(column, row)} ({reason})" for row, reason in first_faults)
    if len(faults) > MOST_NAMED:
        listed += f" and {len(faults) - MOST_NAMED:,} more"
    warn(f"Unreadable images were skipped: {listed}.")


def _image_name(column: pd.Series, row: int) -> str:
    cell = column.iloc[row]
    return str(cell) if isinstance(cell, str | Path) else f"row {column.index[row]}"


def _open_cache(encoder: Encoder) -> sqlite3.Connection:
    folder = Path(os.environ.get("SURELABEL_CACHE") or platformdirs.user_cache_dir("surelabel"))
    folder.mkdir(parents=True, exist_ok=True)
    name = hashlib.sha256(f"{encoder.name} {encoder.revision} {encoder.pooling}".encode()).hexdigest()[:16]
    cache = sqlite3.connect(folder / f"vectors-{name}.sqlite", timeout=60)
    cache.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
    return cache


def _add_to_cache(cache: sqlite3.Connection, keys: list[bytes | None], vectors: np.ndarray) -> None:
    entries = [(key, vector.tobytes()) for key, vector in zip(keys, vectors, strict=True)]
    with cache:
        cache.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", entries)


def _cached(cache: sqlite3.Connection, key: bytes | None) -> np.ndarray | None:
    found = cache.execute("SELECT vector FROM vectors WHERE key = ?", (key,)).fetchone()
    return None if found is None else np.frombuffer(found[0], dtype=np.float32)
