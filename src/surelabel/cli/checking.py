"""``sample``, ``review`` and ``export``: the human loop."""

import contextlib
import logging
import shlex
import threading
import webbrowser
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from surelabel.cli.reading import Inputs, check_csv, check_targets
from surelabel.cli.request import Source
from surelabel.cli.terminal import noting, say
from surelabel.conformal.planning import coverage_range, rows_needed
from surelabel.core.errors import InputError, check_choice, check_share, warn
from surelabel.core.guarantee import percent
from surelabel.core.intervals import clopper_pearson
from surelabel.core.verified import CALIBRATION_SHARE
from surelabel.data import export as exporting
from surelabel.data.checks import Checks, read_checks
from surelabel.data.dataset import Dataset
from surelabel.data.sampling import extended
from surelabel.data.spreadsheet import write_csv
from surelabel.report import review
from surelabel.report.findings import data_arguments
from surelabel.report.queue import Queue
from surelabel.report.run import LABELS, read_summary

TYPICAL_NOISE = 0.2


def sample(source: Source, size: int, out: Path, earlier: Path | None, alpha: float, seed: int) -> None:
    check_csv(out)
    check_share("alpha", alpha)
    check_targets([out], source.files)
    if earlier is not None and out.exists() and not (earlier.exists() and out.samefile(earlier)):
        raise InputError(f"{out} exists and may hold answers. Choose another --out, or extend that file.")
    with noting():
        data = Inputs.read(source).data
        data.check_classes()
        checks = _checks(earlier or out, data, source, may_lack=earlier is None)
        had, checks = len(checks.rows), extended(checks, data, size, seed)
        write_csv(out, [checks.to_frame(data)], encoding=source.encoding)
    n = len(checks.rows)
    kept = f" The {had:,} rows of the earlier sample and their answers are kept." if had else ""
    say(f"Wrote {n:,} random rows of {len(data):,} to {out}.{kept}")
    _say_what_it_buys(n, alpha)
    say("Fill in verified_label from the top down, in a spreadsheet or with")
    say(f"surelabel review {data_arguments(data)} --verified {shlex.quote(str(out))}", indent=2, wrap=False)


def _say_what_it_buys(n: int, alpha: float) -> None:
    low, high = clopper_pearson(round(TYPICAL_NOISE * n), n)
    calibrating, level = int(CALIBRATION_SHARE * n), percent(1 - alpha)
    least, most = coverage_range(calibrating, alpha)
    say("Checking them buys:")
    say(
        f"A noise rate good to about ±{50 * (high - low):.1f} points or better, if it is near {TYPICAL_NOISE:.0%}.",
        indent=2,
    )
    if least < 1:
        say(f"{level} sets whose real coverage is likely between {least:.1%} and {most:.1%}.", indent=2)
    else:
        say(f"No useful {level} sets: those need {rows_needed(alpha) / CALIBRATION_SHARE:,.0f} rows or more.", indent=2)
    shortest = 1 / (0.1 * (calibrating + 1))
    if shortest < 1:
        say(f"A list with at most 10% false flags, if {shortest:.1%} of the rows or more are plainly wrong.", indent=2)


def _checks(path: Path, data: Dataset, source: Source, *, may_lack: bool) -> Checks:
    if may_lack and not path.exists():
        return Checks.blank(np.empty(0, dtype=np.intp))
    return read_checks(path, data, encoding=source.encoding)


def _ranked(run: Path, data: Dataset) -> Checks:
    """A run's rows, likeliest wrong first, with their suggested labels as answers."""
    if not (run / LABELS).is_file():
        raise InputError(f"{run} has no {LABELS}. Name a folder that audit or fit wrote.")
    return read_checks(run / LABELS, data, answer_in="suggested_label")


def _marked(ranked: Checks, column: str) -> np.ndarray:
    if column not in ranked.others:
        raise InputError(f"The run's {LABELS} has lost its {column} column.")
    return ranked.others[column].str.lower().isin(["true", "1"]).to_numpy()


def review_queue(source: Source, verified: Path | None, run: Path | None, corrections: Path | None) -> Queue:
    path = verified or corrections
    if path is None or (run is None) != (corrections is None) or (verified and corrections):
        raise InputError("Pass either --verified FILE (the random sample), or --run DIR --corrections FILE (suspects).")
    check_csv(path)
    check_targets([path], [*source.files, *([run / LABELS] if run else [])])
    if verified and not verified.exists():
        raise InputError(f"There is no file {verified}. `surelabel sample` draws the rows to check.")
    with noting():
        data = Inputs.read(source).data
        checks = _checks(path, data, source, may_lack=True)
        if run is None:
            return Queue(data, path, checks, encoding=source.encoding)
        ranked, sampled = _ranked(run, data), read_summary(run).get("data", {}).get("verified_file")
        if sampled and path.exists() and Path(sampled).exists() and path.samefile(sampled):
            raise InputError(
                f"{path} is the random sample, and suspects would spoil it. Give them a file of their own."
            )
        open_rows = ~_marked(ranked, "checked") & pd.notna(data.labels[ranked.rows])
        suspects = replace(ranked, rows=ranked.rows[open_rows], answers=ranked.answers[open_rows])
        return Queue(data, path, checks, suspects, encoding=source.encoding)


def serve(queue: Queue, *, show_label: bool, port: int, browser: bool) -> None:
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    server = review.create_server(review.create_app(queue, show_label=show_label), port)
    address = f"http://{review.LOOPBACK}:{server.effective_port}/"
    say(f"Reviewing at {address}", wrap=False)
    say(f"Each answer is saved to {queue.path} at once. Press Ctrl-C to stop.")
    if browser:
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    with contextlib.suppress(KeyboardInterrupt):
        server.run()
    say(f"{queue.path} has {queue.checks.answered.sum():,} answers; {len(queue.skipped):,} rows were skipped.")


def export(source: Source, out: Path, run: Path | None, flagged: str) -> None:
    check_choice("--flagged", flagged, ("keep", "drop", "relabel"))
    if flagged != "keep" and run is None:
        raise InputError(f"--flagged {flagged} needs --run, the folder with the flags.")
    if not (source.verified or source.corrections or run):
        raise InputError("There is nothing to apply. Pass --verified, --corrections, or --run with --flagged.")
    check_targets([out], [*source.files, *([run / LABELS] if run else [])])
    with noting():
        inputs = Inputs.read(source)
        data, labels, suspects = inputs.data, {}, {}
        if run is not None:
            ranked = _ranked(run, data)
            checked, marked = _marked(ranked, "checked"), _marked(ranked, "flagged")
            labels, suspects = ranked.by_row(checked), ranked.by_row(marked & ~checked)
        labels |= inputs.corrections.by_row() | inputs.verified.by_row()
        suspects = {row: label for row, label in suspects.items() if row not in labels}
        changes = {row: label for row, label in labels.items() if label != data.labels[row]}
        relabelled, dropped = (suspects if flagged == action else {} for action in ("relabel", "drop"))
        exporting.export(data, changes | relabelled, dropped, out, encoding=source.encoding)
        if flagged != "keep" and suspects:
            warn("Don't calibrate or test on this table: the model has shaped it, so sets would cover too seldom.")
    fate = {"keep": "kept as they are (see --flagged)", "drop": "dropped", "relabel": "given their suggested label"}[
        flagged
    ]
    say(
        f"Wrote {len(data) - len(dropped):,} rows to {out}. {len(changes):,} of {len(labels):,} checked labels changed."
    )
    if run is not None:
        say(f"{len(suspects):,} flagged rows that nobody checked were {fate}.")
