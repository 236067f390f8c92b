"""Label Studio's JSON export, as its manual describes it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from batching import BATCH, GIVEN, RESUME, START, TRUE, WRONG, summary, write_table


def annotation(who, choice, question="topic", **more):
    note = {"from_name": "why", "to_name": "text", "type": "textarea", "value": {"text": ["a note"]}}
    chosen = {"from_name": question, "to_name": "text", "type": "choices", "value": {"choices": [choice]}}
    return {"id": 1, "completed_by": who, "result": [note, chosen], "was_cancelled": False, **more}


def write_export(path, data, annotations):
    """The newest task comes first."""
    tasks = [
        {"id": 1000 + at, "data": cells, "annotations": made, "drafts": [], "predictions": [annotation(None, "model")]}
        for at, (cells, made) in enumerate(zip(data, annotations, strict=True))
    ]
    Path(path).write_text(json.dumps(tasks[::-1]))


def test_each_annotation_is_its_authors_vote(cli):
    ana = {"id": 2, "email": "ana@example.org"}
    votes = [[annotation(1, GIVEN[at]), annotation(ana, TRUE[at]), annotation(3, TRUE[at])] for at in range(90)]
    votes[0].append(annotation(4, WRONG[0], was_cancelled=True))
    write_export(
        "t.json",
        [{"text": f"this is about a {name} of age {at}", "id": f"d{at}"} for at, name in enumerate(TRUE[:91])],
        [*votes, []],
    )
    assert "Name one of its Choices with --label: 'topic'" in cli("audit t.json --label y --out run", code=1).err
    cli("fit t.json --label topic --learner linear --out run")
    assert pd.read_csv("run/annotators.csv").set_index("annotator")["votes"].to_dict() == {
        "1": 90,
        "3": 90,
        ana["email"]: 90,
    }
    cli("export t.json --label topic --run run --out o.csv")
    items = pd.read_csv("o.csv")
    assert items["consensus"].tolist()[:90] == TRUE[:90].tolist()
    assert items["id"].tolist() == [f"d{at}" for at in range(91)]
    cli("predict run t.json --out sets.csv")
    assert pd.read_csv("sets.csv")["row"].tolist() == list(range(1000, 1091))
    assert "Name one of its Choices" in cli("evaluate run t.json", code=1).err
    cli("evaluate run o.csv")
    cli("evaluate run t.json --label topic")


def test_an_export_by_one_person_is_cleaned(cli):
    write_export(
        "t.json",
        [{"text": f"a {name} of age {at}"} for at, name in enumerate(TRUE[:200])],
        [[annotation(1, name)] for name in GIVEN[:200]],
    )
    cli("clean t.json --label topic --learner linear --target 5% --batch 200 --out job")
    while BATCH.exists():
        lines = pd.read_csv(BATCH)
        lines.assign(verified_label=TRUE[lines["row"] - 1000]).to_csv(BATCH, index=False)
        cli(RESUME)
    assert np.mean(pd.read_parquet("job/cleaned.parquet")["consensus"] != TRUE[:200]) <= 0.05


def label_the_batch(answers):
    """Label Studio reads a CSV file with pandas, and fills the gaps with empty text."""
    lines = pd.read_csv(BATCH).astype(object).fillna("").to_dict("records")
    write_export("job/to_check.json", lines, [answers(line["row"], at) for at, line in enumerate(lines)])
    return len(lines)


def test_a_batch_comes_back_as_its_export(cli):
    write_table()
    cli(START)
    ties = [annotation(1, "cat"), annotation(2, "dog")]
    n_lines = label_the_batch(lambda row, at: {0: [], 1: ties}.get(at, [annotation(7, TRUE[row])]))
    said = cli(RESUME)
    assert f"Took {n_lines - 2} answers from job/to_check.json" in said.out
    assert "On 1 of Label Studio's tasks no answer has a majority" in said.err
    while BATCH.exists():
        label_the_batch(lambda row, _: [annotation(7, TRUE[row], "verified_label")])
        cli(RESUME)
    assert summary()["certificate"]
    assert set(pd.read_csv("job/verified.csv")["answered_by"]) == {7}
    assert np.mean(pd.read_csv("job/cleaned.csv")["kind"] != TRUE) <= 0.05
