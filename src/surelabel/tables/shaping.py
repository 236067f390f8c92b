"""The note beside a table that a model has shaped. Later commands go by its name; its words are for people."""

import os
from pathlib import Path

from surelabel.checks import reasons
from surelabel.checks.answers import Shaping
from surelabel.core.writing import replacing

NOTES: dict[Shaping, tuple[str, str]] = {  # the graver first
    "rows": ("rows-dropped.txt", reasons.THINNED.words),
    "labels": ("model-labels.txt", reasons.MODEL_LABELS.words),
}


def note_of(table: Path, shaping: Shaping) -> Path:
    return Path(f"{os.path.abspath(table)}.{NOTES[shaping][0]}")


def shaping_of(table: Path) -> Shaping | None:
    return next((shaping for shaping in NOTES if os.path.exists(note_of(table, shaping))), None)


def note_shaping(table: Path, *shapings: Shaping | None) -> Path | None:
    """Leave the note for the gravest of these beside a table that was just written, and no other."""
    gravest = next((shaping for shaping in NOTES if shaping in shapings), None)
    if gravest:
        with replacing(note_of(table, gravest)) as target:
            words = f"{NOTES[gravest][1]}\nsurelabel looks for this file: move and rename it with its table.\n"
            target.write_text(words, encoding="utf-8")
    for other in NOTES:
        if other != gravest and os.path.exists(note_of(table, other)):
            note_of(table, other).unlink()
    return gravest and note_of(table, gravest)
