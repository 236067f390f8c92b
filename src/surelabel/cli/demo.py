"""``demo``: the whole job on scikit-learn's handwritten digits, with noise that it adds itself."""

import shutil
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.datasets import load_digits

from surelabel.checks.drawing import sample_rows
from surelabel.cli.cleaning import answered
from surelabel.cli.options import SetFlags
from surelabel.cli.running import fitted
from surelabel.cli.terminal import noting, say
from surelabel.conformal import metrics
from surelabel.core import noise
from surelabel.core.errors import CoarseImagesWarning, InputError
from surelabel.jobs.check_file import CheckFile
from surelabel.jobs.inputs import Inputs
from surelabel.jobs.locks import is_job
from surelabel.jobs.runs import REPORT
from surelabel.jobs.settings import Settings
from surelabel.report.folder import write_run
from surelabel.report.run import Run
from surelabel.tables.dataset import Dataset
from surelabel.tables.source import Source
from surelabel.tables.spreadsheet import write_csv

NOISE = 0.4
TEST_ROWS = 450
VERIFIED_ROWS = 400
ALPHA = 0.02
TARGET = 0.05
METHODS = {"ce": "Cross-entropy", "conf_mwn": "Conf-MWN"}
DATA_FOLDER = "digits"
JOB_FOLDER = "demo-cleaning"


def run(out: Path, seed: int) -> None:
    folder = out / DATA_FOLDER
    if out.exists() and not folder.is_dir() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} holds something else. Give the demo a folder of its own with --out.")
    true = _write_data(folder, seed)
    inputs = Inputs.read(Source(folder / "train.csv", "digit", verified=str(folder / "verified.csv")))
    wrong = inputs.data.labels != true
    say(
        f"The demo gave {wrong.sum():,} of {len(true):,} handwritten digits ({wrong.mean():.0%}) a random wrong label, "
        f"and revealed the true label of {VERIFIED_ROWS} random rows, as if you had checked them. Training..."
    )
    with noting() as notes:
        warnings.simplefilter("ignore", CoarseImagesWarning)  # these images have only 64 pixels
        options: dict[str, Any] = {"sets": SetFlags(ALPHA), "notes": notes, "random_state": seed}
        runs = {method: fitted(inputs, method=method, audit=method == "conf_mwn", **options) for method in METHODS}
        write_run(replace(runs["conf_mwn"], typed={"alpha": ALPHA, "method": "conf_mwn", "seed": seed}), out)
    _compare(runs, Dataset.read(folder / "test.csv", "digit"))
    _say_found(runs["conf_mwn"], wrong)
    _clean(inputs.source, true, out / JOB_FOLDER, seed)
    say()
    say(f"Open {out / JOB_FOLDER / REPORT} and {out / REPORT}. The data is in {folder}, to try the other commands on.")


def _say_found(run: Run, wrong: np.ndarray) -> None:
    audit = run.audit
    assert audit is not None
    flagged = audit.flagged & ~audit.checked
    hidden = wrong & ~audit.checked
    found = int(np.sum(flagged & wrong))
    false_share = 1 - found / max(1, flagged.sum())
    say("Wrong labels found", style="bold")
    say(
        f"{found:,} of the {hidden.sum():,} among the unchecked rows, with {flagged.sum() - found:,} false flags "
        f"({false_share:.0%}; the promise is 10% at most on average). "
        f"The estimated noise rate is {audit.noise_rate:.1%}.",
        indent=2,
    )


def _clean(source: Source, true: np.ndarray, out: Path, seed: int) -> None:
    if is_job(out):  # an earlier demo's
        shutil.rmtree(out)
    with noting() as notes:
        warnings.simplefilter("ignore", CoarseImagesWarning)
        goal = {"target": TARGET, "relabel": True}
        result = answered(Settings(replace(source, verified=None), seed=seed), out, goal, true, notes).result
    say()
    say("Cleaning, with the demo answering from the known labels in place of a person", style="bold")
    say(f"{result.guarantee.statement} In fact {np.mean(result.labels != true):.1%} are wrong now.", indent=2)


def _write_data(folder: Path, seed: int) -> np.ndarray:
    """The files that a user would have. Returns the training rows' true labels."""
    digits = load_digits()
    test, train = np.split(np.random.default_rng(seed).permutation(len(digits.target)), [TEST_ROWS])
    given = noise.corrupt(digits.target, noise.symmetric(10, NOISE), seed=seed)
    (folder / "images").mkdir(parents=True, exist_ok=True)
    for number, pixels in enumerate(digits.images):
        Image.fromarray((255 - pixels * 15.9).astype(np.uint8)).save(folder / "images" / f"{number}.png")
    for name, rows, labels in (("train", train, given), ("test", test, digits.target)):
        frame = pd.DataFrame({"image": [f"images/{row}.png" for row in rows], "digit": labels[rows]})
        write_csv(folder / f"{name}.csv", [frame])
    true = digits.target[train]
    rows = sample_rows(len(train), VERIFIED_ROWS, seed=seed)
    checks = CheckFile(rows, true[rows].astype(object), given[train][rows].astype(object))
    write_csv(folder / "verified.csv", [checks.to_frame(Dataset.read(folder / "train.csv", "digit"))])
    return true


def _compare(runs: dict[str, Run], test: Dataset) -> None:
    X, _ = test.features()
    figures = [metrics.evaluate(run.model.predict_set(X), test.labels) for run in runs.values()]
    lines = {
        f"Coverage (target {1 - ALPHA:.0%})": ("coverage", ".1%"),
        "Mean set size": ("mean_size", ".2f"),
        "Accuracy": ("accuracy", ".1%"),
    }
    say()
    say(f"On {len(test)} test images".ljust(26) + "".join(name.rjust(15) for name in METHODS.values()), style="bold")
    for title, (key, form) in lines.items():
        say(title.ljust(24) + "".join(format(part[key], form).rjust(15) for part in figures), indent=2)
    if any(part["coverage"] < 1 - ALPHA for part in figures):
        say(
            "The target is for the average model. With so few checked rows and test images, one can fall short.",
            indent=2,
        )
    say()
