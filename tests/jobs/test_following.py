"""Answers follow their rows when the table changes, or the run stops with the cause. None lands on another row."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

ROWS, SAMPLE = 600, 80
EXPORT = "export t.csv --label y --verified s.csv --out clean.csv"


def table_of(kind):
    """Sorted by label, so that a shifted row mostly has the label that its line expects."""
    rng = np.random.default_rng(0)
    columns = {
        "text": {"text": [f"message {row} about something" for row in range(ROWS)]},
        "numbers": {name: rng.normal(size=ROWS).round(4) for name in "abcdef"},
        "categories": {name: rng.choice(list("pqrstuvw"), ROWS) for name in "abc"},
        "long text": {"text": [f"{'the same start ' * 200}{row}" for row in range(ROWS)]},
    }
    return pd.DataFrame(columns[kind]).assign(y=np.repeat(["a", "b", "c"], ROWS // 3))


def checked(cli, table, *naming, keyed=True):
    """Write the table and a sample in which every answer changes the label. Returns the right label of each row."""
    table.to_csv("t.csv", index=False)
    cli(f"sample t.csv --label y -n {SAMPLE} --out s.csv", *naming)
    sample = pd.read_csv("s.csv", dtype=str)
    sample["verified_label"] = sample["given_label"].map({"a": "b", "b": "c", "c": "a"})
    (sample if keyed else sample.drop(columns="row_key")).to_csv("s.csv", index=False)
    right = table["y"].copy()
    right.iloc[sample["row"].astype(int)] = sample["verified_label"].to_numpy()
    return right


def edited(table):
    row = int(pd.read_csv("s.csv")["row"].iloc[0])
    table.iloc[row, 0] = "new words" if table.dtypes.iloc[0].kind == "O" else 9.5
    return table


CHANGES = {
    "one deleted": lambda table: table.drop(index=table.index.difference(pd.read_csv("s.csv")["row"])[100]),
    "a tenth deleted": lambda table: table.sample(frac=0.9, random_state=0).sort_index(),
    "shuffled": lambda table: table.sample(frac=1, random_state=0),
    "sorted again": lambda table: table[::-1].sort_values("y", kind="stable"),
    "a cell edited": edited,
    "a column added": lambda table: table.assign(note="x"),
    "a column renamed": lambda table: table.rename(columns={table.columns[0]: "other"}),
    "columns reordered": lambda table: table.iloc[:, ::-1],
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(
    ("kind", "keyed"), [("text", True), ("text", False), ("numbers", True), ("numbers", False), ("long text", True)]
)
def test_answers_follow_their_rows(cli, kind, keyed, change):
    right = checked(cli, table_of(kind), keyed=keyed)
    table = CHANGES[change](table_of(kind))
    table.to_csv("t.csv", index=False)
    said = cli(EXPORT).err
    if change == "a cell edited" and keyed and kind != "numbers":  # nothing is left of the row that was checked
        row = pd.read_csv("s.csv")["row"].iloc[0]
        assert f"can't be told from others: '{row}'" in said
        right[row] = table["y"][row]
    assert pd.read_csv("clean.csv")["y"].tolist() == right[table.index].tolist()


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("keyed", [True, False])
def test_among_rows_that_repeat_an_answer_reaches_only_a_row_like_its_own(cli, keyed, change):
    before = table_of("categories")
    right = checked(cli, before, keyed=keyed)
    table = CHANGES[change](before.copy())
    table.to_csv("t.csv", index=False)
    outcome = cli(EXPORT, code=None)
    if outcome.code:
        assert "rows have shifted" in outcome.err
        assert not Path("clean.csv").exists()
    else:
        now = pd.read_csv("clean.csv")["y"].set_axis(table.index)
        changed = now != table["y"]
        assert now[changed].tolist() == right[table.index][changed].tolist()
        assert changed.sum() == (right != before["y"])[table.index].sum() or "aren't used" in outcome.err


def test_a_table_of_labels_alone_stops_when_it_loses_a_row(cli):
    table = table_of("text")[["y"]]
    checked(cli, table)
    cli(EXPORT)
    table.drop(index=5).to_csv("t.csv", index=False)
    assert "had 600 rows and now has 599" in cli(EXPORT, code=1).err


def test_ids_that_were_numbered_anew_do_not_mislead(cli):
    table = table_of("text").assign(id=range(ROWS))
    right = checked(cli, table, "--id", "id")
    table = table.drop(index=3).assign(id=range(ROWS - 1))
    table.to_csv("t.csv", index=False)
    cli(f"{EXPORT} --id id")
    assert pd.read_csv("clean.csv")["y"].tolist() == right[table.index].tolist()


def test_the_line_of_a_deleted_row_is_kept_until_the_row_comes_back(cli):
    table = table_of("text")
    right = checked(cli, table)
    gone = pd.read_csv("s.csv")["row"].iloc[2]
    table.drop(index=gone).to_csv("t.csv", index=False)
    assert "rows that were deleted" in cli(f"sample t.csv --label y -n {SAMPLE + 20} --out s.csv").err
    assert f"was {gone}" in pd.read_csv("s.csv")["row"].tolist()
    table.to_csv("t.csv", index=False)
    cli(EXPORT)
    assert pd.read_csv("clean.csv")["y"].tolist() == right.tolist()


@pytest.mark.parametrize("kind", ["text", "long text"])
def test_a_runs_flags_follow_their_rows_too(cli, kind):
    table = table_of(kind)
    table.to_csv("t.csv", index=False)
    true = np.repeat([0, 1, 2], ROWS // 3)
    true[::10] = (true[::10] + 1) % 3
    np.save("p.npy", 0.85 * np.eye(3)[true] + 0.05)
    cli("audit t.csv --label y --probs p.npy --rule argmax --out run")
    table.drop(index=15).to_csv("t.csv", index=False)
    cli("export t.csv --label y --run run --flagged relabel --out clean.csv")
    assert pd.read_csv("clean.csv")["y"].tolist() == np.array(list("abc"))[np.delete(true, 15)].tolist()


@pytest.mark.parametrize("keyed", [True, False])
def test_a_file_whose_headers_were_retyped_keeps_its_rows_and_its_draw(cli, keyed):
    right = checked(cli, table_of("text"), keyed=keyed)
    before = pd.read_csv("s.csv")
    before.rename(columns=lambda name: name.replace("_", " ").title()).to_csv("s.csv", index=False)
    table_of("text")[::-1].to_csv("t.csv", index=False)
    cli(f"sample t.csv --label y -n {SAMPLE} --out s.csv")
    assert pd.read_csv("s.csv")["sample_draw"].equals(before["sample_draw"])
    cli(EXPORT)
    assert pd.read_csv("clean.csv")["y"].tolist() == right[::-1].tolist()


def test_a_file_for_other_data_is_refused(cli):
    checked(cli, table_of("text"))
    table_of("text").assign(text=[f"other {row}" for row in range(ROWS)]).to_csv("t.csv", index=False)
    assert "is for other data" in cli(EXPORT, code=1).err


def test_new_ids_for_rows_that_look_alike_stop_the_run(cli):
    table = table_of("categories").assign(id=range(ROWS))
    checked(cli, table, "--id", "id")
    table.drop(index=3).assign(id=range(ROWS - 1)).to_csv("t.csv", index=False)
    assert "rows have shifted" in cli(f"{EXPORT} --id id", code=1).err


@pytest.mark.parametrize("keyed", [True, False])
def test_the_last_checked_row_leaves_its_answer_to_no_successor(cli, keyed):
    table = table_of("text").assign(channel="email")
    right = checked(cli, table, keyed=keyed)
    table = pd.concat([table, table[-1:].assign(text="a new one")], ignore_index=True)
    table = table.drop(index=pd.read_csv("s.csv")["row"].max())
    table.to_csv("t.csv", index=False)
    cli(EXPORT)
    assert pd.read_csv("clean.csv")["y"].tolist() == right.reindex(table.index, fill_value="c").tolist()


def test_answers_follow_images_that_were_renumbered(cli):
    rng = np.random.default_rng(0)
    for number in range(40):
        Path(f"photos/{'ab'[number // 20]}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(255, size=(8, 8), dtype="u1")).save(f"photos/{'ab'[number // 20]}/{number:02}.png")
    cli("sample photos -n 16 --out s.csv")
    sample = pd.read_csv("s.csv")
    sample.assign(verified_label="b").to_csv("s.csv", index=False)
    Path("photos/a/00.png").unlink()
    for number in range(1, 20):
        Path(f"photos/a/{number:02}.png").rename(f"photos/a/{number - 1:02}.png")
    cli("export photos --verified s.csv --out clean.csv")
    moved = {int(name[-6:-4]) + 1 for name in pd.read_csv("clean.csv").query("label == 'b'")["path"] if "a/" in name}
    assert moved == {int(name[-6:-4]) for name in sample["row"] if "a/" in name} - {0} != set()


def test_answers_follow_rows_that_were_edited_and_sorted_at_once(cli):
    table = table_of("text").assign(desk=np.resize(["north", "south", "west"], ROWS))
    right = checked(cli, table)
    table = table.replace("north", "east")[::-1]
    table.to_csv("t.csv", index=False)
    cli(EXPORT)
    assert pd.read_csv("clean.csv")["y"].tolist() == right[table.index].tolist()
