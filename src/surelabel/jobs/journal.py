"""The journal of a job from surelabel 0.2, as a store. The journal itself is left as it is.

It has a line of JSON for each entry, after the line's CRC-32. A ``table`` entry comes first, and ``written`` says that
the check files held every answer so far. The job's own events are as they are today.
"""

import hashlib
import json
import zlib
from pathlib import Path

from surelabel.core.errors import InputError
from surelabel.jobs.locks import JOURNAL, STORE
from surelabel.jobs.store import Entry, Store

VERSION = 1


def read_store(folder: Path) -> Store:
    """The job's store, which is only in memory if the job has just a journal."""
    if (folder / STORE).exists():
        return Store.read(folder / STORE)
    table, start, *events = _entries(folder / JOURNAL)
    if table["version"] > VERSION:
        raise InputError(f"The job in {folder} is from a newer surelabel. Upgrade surelabel.")
    identity = hashlib.sha256(json.dumps([table, start]).encode()).hexdigest()[:8]
    steps = [{"kind": "job", "id": identity, "label": table["label"], "id_column": table["id"]}, start]
    written = 0
    for event in events:
        if event["kind"] == "written":
            written = len(steps)
        elif event["kind"] == "answer":
            steps.append(_with_labels(event, start))
        elif event["kind"] != "brought":
            steps.append(event)
    store = Store(folder / STORE)
    store.add(
        steps,
        table={"digest": None, "evidence": None, "marks": table["marks"]},
        views={"step": written, "sampled": len(start["sample"]), "digests": {}},
    )
    return store


def _entries(path: Path) -> list[Entry]:
    """A last line without its end was torn by a kill, and never counted."""
    content = path.read_bytes()
    lines = content[: content.rfind(b"\n") + 1].splitlines()
    for number, line in enumerate(lines, 1):
        if line[:8] != b"%08x" % zlib.crc32(line[9:]):
            raise InputError(f"{path} is damaged in line {number:,}. Restore it from a copy.")
    entries = [json.loads(line[9:]) for line in lines]
    if {"kind": "written"} not in entries:
        raise InputError(f"{path} is damaged: it was cut short. Restore it from a copy.")
    return entries


def _with_labels(answer: Entry, start: Entry) -> Entry:
    """Its lines have a row's name and key. Today's have the row's label too."""
    codes = [start["given"][row] for row in answer["rows"]]
    labels = [start["classes"][code] if code >= 0 else None for code in codes]
    return answer | {"lines": [[*line, label] for line, label in zip(answer["lines"], labels, strict=True)]}
