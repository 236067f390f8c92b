"""The models that ``fit`` has trained on a job, each known by some of its predictions.

Each has a file of its own and no step in the store, so that ``fit`` needs no lock and can run beside an open page.
"""

import hashlib
import json
from pathlib import Path

import numpy as np

from surelabel.checks.job_checks import Trained
from surelabel.cleaning.matching import GONE
from surelabel.core.errors import warn
from surelabel.core.writing import replacing
from surelabel.jobs.ledger import Ledger

TRAINED = "trained"


def keep_trained(folder: Path, job_id: str, version: int, trained: Trained) -> None:
    fields = {"job": job_id, "version": version, "rows": trained.rows.tolist()}
    text = json.dumps(fields | {"predictions": trained.predictions.tolist()})
    try:
        (folder / TRAINED).mkdir(exist_ok=True)
        with replacing(folder / TRAINED / f"{hashlib.sha256(text.encode()).hexdigest()[:12]}.json") as scratch:
            scratch.write_text(text, encoding="utf-8")
    except OSError as error:
        warn(
            f"The job's folder can't note this model ({error.strerror}). Don't measure its accuracy on the job's own "
            "rows: it has learned from their answers."
        )


def trained_models(folder: Path, ledger: Ledger) -> list[Trained]:
    """With their rows' positions in the table as it is now."""
    models = []
    for path in sorted((folder / TRAINED).glob("*.json")):
        try:
            fields = json.loads(path.read_text(encoding="utf-8"))
            is_known = fields["job"] == ledger.job["id"] and fields["version"] <= ledger.version
            moves = ledger.moves_since(fields["version"]) if is_known else None
            if moves is not None:
                rows = moves[np.array(fields["rows"], np.intp)]
                models.append(Trained(rows[rows != GONE], np.array(fields["predictions"], object)[rows != GONE]))
        except (ValueError, LookupError, TypeError):
            warn(f"{path} is damaged, so the job no longer knows one of the models that were trained on it.")
    return models
