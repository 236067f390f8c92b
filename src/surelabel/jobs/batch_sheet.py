"""What a batch shows of its rows. It hides their evidence, why they are asked about, and any label that it can."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from surelabel.core.errors import quoted, warn
from surelabel.core.labels import spelling_key
from surelabel.core.writing import naming
from surelabel.features.images import GLANCE, UnreadableImage, holds_image_urls, holds_images, thumbnail
from surelabel.jobs.check_file import ANSWER, ANSWERED_BY, GIVEN, HISTORY, JOB_MARK, ROW, TO_JUDGE, neutral_names
from surelabel.jobs.importer import LOOK, SECOND
from surelabel.jobs.marks import SECOND_LOOK, Mark
from surelabel.tables.dataset import Dataset
from surelabel.tables.fingerprints import KEY_COLUMN
from surelabel.tables.formats import BATCH_IMAGES
from surelabel.tables.spreadsheet import with_context

IMAGE_COPY = "image_copy"
LONGEST_SIDE = 2048  # pixels


class Sheet:
    """Its lines come in the order of their neutral names, since a table may be sorted by its labels or its evidence."""

    def __init__(self, rows: np.ndarray, data: Dataset) -> None:
        neutral = neutral_names(data.row_names[rows])
        order = np.argsort(neutral)
        self.rows = rows[order]
        self._neutral = neutral[order]
        self._data = data
        self.kind = data.kind

    @property
    def names(self) -> np.ndarray:
        """What the column ``row`` holds."""
        return self._neutral if _ids_tell_labels(self._data) else self._data.row_names[self.rows]

    @cached_property
    def copies(self) -> dict[str, list[str]]:
        """For each of the batch's columns of images, where the copies lie in the job's folder."""
        endings = ["" if number == 1 else f"_{number}" for number in range(1, len(self._data.pictures) + 1)]
        return {
            IMAGE_COPY + ending: [f"{BATCH_IMAGES}/{name}{ending}.jpg" for name in self._neutral] for ending in endings
        }

    def copy_images(self, folder: Path) -> None:
        """Encoded anew, so that neither a file's format nor its metadata is passed on."""
        unreadable = []
        for paths, column in zip(self.copies.values(), self._data.pictures.values(), strict=True):
            (folder / BATCH_IMAGES).mkdir(exist_ok=True)
            for row, path in zip(self.rows, paths, strict=True):
                try:
                    with naming(folder / path):
                        (folder / path).write_bytes(thumbnail(column.iloc[row], LONGEST_SIDE))
                except UnreadableImage:
                    unreadable.append(row)
        if unreadable:
            warn(
                f"{len(unreadable):,} of the batch's images can't be read, so it has no copy of them: those of the "
                f"rows {quoted(self._data.row_names[unreadable], most=5)}."
            )

    def frame(self, mark: Mark) -> pd.DataFrame:
        data = self._data
        context = data.context
        if data.pictures:
            context = context[[name for name in context if not holds_images(context[name])]]
        shown = {TO_JUDGE: data.labels[self.rows]} if data.kind.shows_label else {}
        columns = {ROW: self.names, **shown, ANSWER: None, ANSWERED_BY: None, **self.copies}
        first = pd.DataFrame(columns, self.rows, dtype=object)
        frame = with_context(first, context, taken=[GIVEN, *HISTORY, KEY_COLUMN, LOOK])
        _note_paths(frame.drop(columns=list(self.copies)))
        frame[JOB_MARK] = str(mark)
        frame[KEY_COLUMN] = data.fingerprints.blind_keys(self.rows, shown=context.columns)
        if mark.held == SECOND_LOOK:
            frame[LOOK] = SECOND
        return frame


def _ids_tell_labels(data: Dataset) -> bool:
    """As an image's path does, or a name such as cat.12."""
    if data.ids is None or not data.pictures:
        return False
    if holds_images(data.table.frame[data.id_column]):
        return True
    step = 1 + len(data) // GLANCE
    pairs = zip(data.labels[::step], data.ids[::step], strict=True)
    return bool(np.mean([spelling_key(label) in spelling_key(name) for label, name in pairs]) > 0.9)


def _note_paths(frame: pd.DataFrame) -> None:
    """Where there is nothing to copy, a path or an address is a checker's only way to the image."""
    columns = [name for name, cells in frame.items() if holds_images(cells) or holds_image_urls(cells)]
    if columns:
        warn(
            f"The batch's column {quoted(columns)} names images that aren't here to copy. If those names give the "
            "labels away, put the images where the table says, or give it local paths."
        )
