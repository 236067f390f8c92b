"""Images as files, bytes or Parquet cells, opened as a person would see them."""

import io
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image, ImageOps

SUFFIXES = (".jpg", ".jpeg", ".png", ".gif", ".bmp", ".webp", ".tif", ".tiff")
FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF")  # EPS is left out: Pillow runs Ghostscript on it
MOST_PIXELS = 150_000_000
GLANCE = 200  # this many cells decide what a column holds
_ANY_SUFFIX = "|".join(map(re.escape, SUFFIXES))
_IMAGE_START = re.compile(rb"\xff\xd8\xff|\x89PNG|GIF8|BM|RIFF....WEBP|II[*+]\0|MM\0[*+]", re.DOTALL)
_IMAGE_URL = re.compile(rf"[a-z][a-z\d+]+://[^?#]*(?:{_ANY_SUFFIX})(?:[?#]\S*)?")


class UnreadableImage(ValueError):
    """Its message is the reason."""


def is_image(cell: Any) -> bool:
    """Whether a cell stands for an image: bytes, a Hugging Face image struct, or a path with an image's ending."""
    if isinstance(cell, str | Path):
        return str(cell).strip().lower().endswith(SUFFIXES)
    return isinstance(cell, bytes | Image.Image) or (isinstance(cell, dict) and "bytes" in cell)


def _is_image_url(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_IMAGE_URL.fullmatch(cell.strip().lower()))


def holds_images(column: pd.Series) -> bool:
    return _holds_mostly(column, _is_no_other_file)


def holds_files(column: pd.Series) -> bool:
    """Images, or bytes of any other kind, such as sound."""
    return _holds_mostly(column, is_image)


def _is_no_other_file(cell: Any) -> bool:
    """Bytes are known by how they begin."""
    if isinstance(cell, dict) and "bytes" in cell:
        cell = cell["bytes"] or cell.get("path")
    return bool(_IMAGE_START.match(cell)) if isinstance(cell, bytes) else is_image(cell)


def holds_image_urls(column: pd.Series) -> bool:
    """Whether the cells name images on the web or in a bucket, which are never fetched."""
    return _holds_mostly(column, _is_image_url)


def _holds_mostly(column: pd.Series, fits: Callable[[Any], bool]) -> bool:
    if column.dtype.kind != "O":
        return False
    cells = column.dropna().iloc[:GLANCE]
    return sum(map(fits, cells)) > len(cells) / 2


def image_bytes(cell: Any) -> bytes:
    """The file that a cell holds or names."""
    if isinstance(cell, dict):
        cell = cell.get("bytes") or cell.get("path")
    if isinstance(cell, Image.Image):
        file = io.BytesIO()
        _as_seen(cell).save(file, "BMP")
        return file.getvalue()
    if isinstance(cell, bytes):
        return cell
    if not isinstance(cell, str | Path):
        raise UnreadableImage("there is no image")
    try:
        return Path(cell).read_bytes()
    except OSError as error:
        raise UnreadableImage(error.strerror) from None


def open_image(cell: Any, *, least_side: int | None = None) -> Image.Image:
    """The image in RGB, upright, and on white where it is transparent.

    A JPEG may be decoded at a smaller size that keeps ``least_side`` pixels a side, which is several times as fast.
    """
    content = image_bytes(cell)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            image = Image.open(io.BytesIO(content), formats=FORMATS)
        if image.width * image.height > MOST_PIXELS:
            raise Image.DecompressionBombError
        if least_side:
            image.draft(None, (least_side, least_side))
        return _as_seen(image)
    except Image.DecompressionBombError:
        raise UnreadableImage(f"it has more than {MOST_PIXELS:,} pixels") from None
    except (OSError, SyntaxError, ValueError):
        raise UnreadableImage("it is damaged, or isn't JPEG, PNG, GIF, BMP, WebP or TIFF") from None


def _as_seen(image: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # 16-bit grey, which convert() would clip to white
        image = image.convert("I").point(lambda value: value * (1 / 257)).convert("L")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def thumbnail(cell: Any, side: int) -> bytes:
    """A JPEG of at most ``side`` pixels a side."""
    image = open_image(cell, least_side=side)
    image.thumbnail((side, side))
    file = io.BytesIO()
    image.save(file, "JPEG", quality=88)
    return file.getvalue()
