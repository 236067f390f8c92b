"""CPU seconds of ``surelabel clean --batch`` on 200,000 rows of probabilities, as its answers grow.

Each run is a process of its own, which takes a filled batch, may refit, and writes the next batch and the table so far.
"""

import argparse
import contextlib
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

ROWS = 200_000
CLASSES = 10
NOISE = 0.12


def write_table(with_ids):
    """Returns the true labels."""
    rng = np.random.default_rng(0)
    true = rng.integers(CLASSES, size=ROWS)
    given = np.where(rng.random(ROWS) < NOISE, (true + rng.integers(1, CLASSES, ROWS)) % CLASSES, true)
    probs = np.exp(2.5 * np.eye(CLASSES)[true] + rng.normal(size=(ROWS, CLASSES)))
    np.save("probs.npy", (probs / probs.sum(axis=1, keepdims=True)).astype(np.float32))
    table = pd.DataFrame({"text": [f"ticket number {n}" for n in rng.integers(10**9, size=ROWS)], "label": given})
    if with_ids:
        table.insert(0, "id", [f"r{row}" for row in range(ROWS)])
    table.to_csv("table.csv", index=False)
    return true


def cpu_seconds(command):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "surelabel", *command.split()], check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ids", action="store_true", help="Name the rows by a column of ids.")
    parser.add_argument("--batch", type=int, default=5000)
    parser.add_argument("--keep", type=Path, help="Work in this folder, and leave the job there.")
    options = parser.parse_args()
    command = f"clean table.csv --label label --probs probs.npy --target 0.01 --out job --batch {options.batch}"
    if options.ids:
        command += " --id id"
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(options.keep or scratch):
        true = write_table(options.ids)
        batch = Path("job/to_check.csv")
        print("answers  CPU seconds")
        while True:
            seconds = cpu_seconds(command)
            print(f"{json.loads(Path('job/summary.json').read_text())['checks']:7,}  {seconds:.1f}", flush=True)
            if not batch.exists():
                return
            lines = pd.read_csv(batch, dtype=str)
            lines.assign(verified_label=true[lines["row"].str.lstrip("r").astype(int)]).to_csv(batch, index=False)


if __name__ == "__main__":
    main()
