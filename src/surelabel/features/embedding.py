"""A column of texts or images as vectors: in batches, and through a cache that survives interruption."""

import hashlib
import os
import re
import sqlite3
from collections.abc import Iterator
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
PIXEL_SIDE = 12
DECODED_SIDE = 512  # no encoder in common use looks at more pixels
MOST_NAMED = 10
_PIECE = re.compile(r"[a-z]{1,9}|[A-Z][a-z]{0,5}|\S")  # about a token


def content_key(cell: Any, takes: str) -> bytes | None:
    """A digest of a text or of an image's file; None if there is no such file."""
    if takes == "text":
        return hashlib.sha256(_text(cell).encode()).digest()
    with suppress(UnreadableImage):
        return hashlib.sha256(image_bytes(cell)).digest()
    return None


def _text(cell: Any) -> str:
    return "" if pd.isna(cell) else " ".join(str(cell).split())


def embed(column: pd.Series, encoder: Encoder | None) -> list[np.ndarray | None]:
    """Each cell's vector; None for an unreadable image, which a warning names. Without an encoder, images become
    their pixels at a tiny size."""
    cells, faults = column.tolist(), dict[int, str]()

    def opened(rows: list[int], side: int) -> Iterator[tuple[int, Any]]:
        for row in rows:
            try:
                yield (
                    row,
                    _text(cells[row])
                    if encoder and encoder.takes == "text"
                    else open_image(cells[row], least_side=side),
                )
            except UnreadableImage as error:
                faults[row] = str(error)

    if encoder is None:
        found = {row: _pixels(image) for row, image in opened(list(range(len(cells))), PIXEL_SIDE * 4)}
        vectors = [found.get(row) for row in range(len(cells))]
    else:
        keys = [content_key(cell, encoder.takes) for cell in cells]
        with closing(_cache(encoder)) as cache:
            new = list({key or row: row for row, key in enumerate(keys) if _cached(cache, key) is None}.values())
            if encoder.takes == "text":
                new.sort(
                    key=lambda row: len(_PIECE.findall(_text(cells[row])[:4000]))
                )  # like lengths need little padding
            for start in track(range(0, len(new), BATCH), f"Encoding {column.name}" if len(new) > 4 * BATCH else None):
                if batch := dict(opened(new[start : start + BATCH], DECODED_SIDE)):
                    entries = zip(
                        (keys[row] for row in batch), map(np.ndarray.tobytes, encoder([*batch.values()])), strict=True
                    )
                    with cache:
                        cache.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", entries)
            vectors = [_cached(cache, key) for key in keys]
    if faults:
        named = [f"{_name(column, row)} ({reason})" for row, reason in sorted(faults.items())[:MOST_NAMED]]
        more = f" and {len(faults) - MOST_NAMED:,} more" * (len(faults) > MOST_NAMED)
        warn(f"Unreadable images were skipped: {', '.join(named)}{more}.")
    return vectors


def _name(column: pd.Series, row: int) -> str:
    cell = column.iloc[row]
    return str(cell) if isinstance(cell, str | Path) else f"row {column.index[row]}"


def _pixels(image: Image.Image) -> np.ndarray:
    return np.asarray(image.resize((PIXEL_SIDE, PIXEL_SIDE), Image.Resampling.BOX), dtype=np.float32).ravel()


def _cache(encoder: Encoder) -> sqlite3.Connection:
    folder = Path(os.environ.get("SURELABEL_CACHE") or platformdirs.user_cache_dir("surelabel"))
    folder.mkdir(parents=True, exist_ok=True)
    name = hashlib.sha256(f"{encoder.name} {encoder.revision} {encoder.pooling}".encode()).hexdigest()[:16]
    cache = sqlite3.connect(folder / f"vectors-{name}.sqlite", timeout=60)
    cache.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
    return cache


def _cached(cache: sqlite3.Connection, key: bytes | None) -> np.ndarray | None:
    found = cache.execute("SELECT vector FROM vectors WHERE key = ?", (key,)).fetchone()
    return None if found is None else np.frombuffer(found[0], dtype=np.float32)
