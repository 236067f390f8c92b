import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from worlds import noisy


def test_a_sample_grows_and_keeps_answers_and_notes(cli, news):
    assert "95% sets that really hold the true label" in cli("sample train.csv --label topic -n 60 --out s.csv").out
    first = pd.read_csv("s.csv")
    first.assign(verified_label="space", remark="=hm").to_csv("s.csv", index=False, sep=";")
    cli("sample train.csv --label topic -n 90 --out s.csv")
    cli("sample train.csv --label topic -n 90 --out direct.csv")
    grown = pd.read_csv("s.csv")
    assert grown["row"].tolist() == pd.read_csv("direct.csv")["row"].tolist()
    assert grown["verified_label"].notna().tolist() == grown["remark"].notna().tolist() == [True] * 60 + [False] * 30
    assert grown["text"].tolist() == news[0]["text"][grown["row"]].tolist()
    cli("sample train.csv --label topic -n 10 --out s.csv")
    assert pd.read_csv("s.csv").equals(grown)


@pytest.mark.parametrize("command", ["sample", "export --verified verified.csv"])
def test_the_input_is_never_overwritten(cli, news, command):
    Path("link.csv").symlink_to("train.csv")
    assert "never overwritten" in cli(f"{command} train.csv --label topic --out link.csv", code=1).err


@pytest.fixture
def verdicts(tmp_path):
    """Row 1 was checked and is 'a'; row 2 is flagged, with the suggestion 'b'; row 0 is flagged but was found right."""
    (tmp_path / "run").mkdir()
    header = "row,given_label,suggested_label,p_wrong,flagged,checked\n"
    (tmp_path / "run/labels.csv").write_text(
        header + "2,a,b,0.9,True,False\n0,a,b,0.8,True,False\n3,b,b,0,False,False\n"
    )
    (tmp_path / "c.csv").write_text("row,given_label,verified_label\n1,b,a\n0,a,a\n")
    return "--label y --corrections c.csv --run run --flagged"


@pytest.mark.parametrize(("action", "third"), [("keep", "3;a;x\r\n"), ("relabel", "3;b;x\r\n"), ("drop", "")])
def test_export_changes_no_other_byte(cli, verdicts, action, third):
    text = '\ufeffTitle\r\n\r\nn;y;note\r\n007; a ;=1+1\r\n"1,50";"{}";"two\nlines; ""é"""\r\n\r\n{}4;b'
    Path("data.csv").write_bytes(text.format("b", "3;a;x\r\n").replace(" a ", "a").encode())
    cli(f"export data.csv {verdicts} {action} --out out.csv")
    assert Path("out.csv").read_bytes() == text.format("a", third).replace(" a ", "a").encode()


def test_export_keeps_other_formats_and_their_types(cli, verdicts):
    frame = pd.DataFrame({"n": pd.array([1, None, 3, 4], "Int64"), "y": pd.Categorical(["a", "b", "a", "b"])})
    expected = frame.drop(index=2).assign(y=pd.Categorical(["a", "a", "b"])).reset_index(drop=True)
    frame.to_parquet("data.parquet", index=False)
    frame.to_json("data.jsonl", orient="records", lines=True)
    with pd.ExcelWriter("data.xlsx") as book:
        pd.DataFrame({"about": ["this"]}).to_excel(book, sheet_name="Notes", index=False)
        frame.to_excel(book, sheet_name="Rows", index=False, startrow=1)
    for kind in ("parquet", "jsonl", "xlsx"):
        cli(f"export data.{kind} {verdicts} drop --out out.{kind}")
    assert pd.read_parquet("out.parquet").equals(expected)
    assert Path("out.jsonl").read_text() == expected.to_json(orient="records", lines=True)
    book = openpyxl.load_workbook("out.xlsx")
    assert list(book["Rows"].values)[1:] == [("n", "y"), (1, "a"), (None, "a"), (4, "b")]
    assert book["Notes"]["A2"].value == "this"
    cli(f"export data.parquet {verdicts} drop --out out.csv")
    assert Path("out.csv").read_text() == "n,y\n1,a\n,a\n4,b\n"


@pytest.mark.slow
def test_formulas_stay_text_in_every_result_and_read_back(cli, news):
    frame, _ = news
    names = {"sport": "=SUM(A1)", "money": "@x", "space": "-1+2"}
    frame.assign(topic=frame["topic"].map(names), **{"+c": "=cmd()"}).to_csv("train.csv", index=False)
    cli("sample train.csv --label topic -n 100 --out s.csv")
    sample = pd.read_csv("s.csv")
    sample.assign(verified_label=sample["given_label"]).to_csv("s.csv", index=False)
    cli("fit train.csv --label topic --verified s.csv --method prune --out run")
    cli("predict run train.csv --out sets.csv")
    for name in ("s.csv", "run/labels.csv", "sets.csv"):
        cells = pd.read_csv(name, header=None, dtype=str).stack().dropna()
        assert not cells.str.match(r"[=+@]|-1\+").any()
    summary = json.loads(Path("run/summary.json").read_text())
    assert (summary["audit"]["noise_rate"], summary["data"]["classes"]) == (0, sorted(names.values()))


def answered(true, path="s.csv"):
    sample = pd.read_csv(path)
    sample.assign(verified_label=true[sample["row"]]).to_csv(path, index=False)
    return sample["row"]


def audited(cli, table, *more):
    outcome = cli(f"audit {table} --label y --probs p.npy --verified s.csv --out run", *more)
    return json.loads(Path("run/summary.json").read_text())["audit"]["guarantee"]["level"], outcome.out + outcome.err


@pytest.fixture
def scored(tmp_path):
    given, probs, true = noisy(0, 1000)
    pd.DataFrame({"id": range(1000), "y": given}).to_csv(tmp_path / "all.csv", index=False)
    np.save(tmp_path / "p.npy", probs)
    return true


def test_a_cleaned_table_is_not_sampled_at_the_rows_that_were_corrected(cli, scored):
    cli("sample all.csv --label y -n 100 --out s.csv")
    first = answered(scored)
    cli("export all.csv --label y --verified s.csv --out clean.csv")
    cli("sample clean.csv --label y -n 100 --out again.csv")
    assert len(set(first) & set(pd.read_csv("again.csv")["row"])) < 25


@pytest.mark.parametrize("naming", [(), ("--id", "id")])
def test_rows_added_after_the_draw_get_their_share_of_the_sample(cli, scored, naming):
    pd.read_csv("all.csv")[:600].to_csv("early.csv", index=False)
    cli("sample early.csv --label y -n 150 --out s.csv", *naming)
    first = answered(scored)
    level, said = audited(cli, "all.csv", *naming)
    assert (level, "grown" in said) == ("approximate", True)
    cli("sample all.csv --label y -n 151 --out s.csv", *naming)
    assert audited(cli, "all.csv", *naming)[0] == "approximate"
    rows = answered(scored)
    assert rows[:150].equals(first)
    assert 0.3 < np.mean(rows >= 600) < 0.5
    assert audited(cli, "all.csv", *naming)[0] == "exact"


def test_a_deleted_line_of_the_sample_counts_as_skipped_and_stopping_early_does_not(cli, scored):
    cli("sample all.csv --label y -n 150 --out s.csv")
    answered(scored)
    sample = pd.read_csv("s.csv")
    sample[:120].sort_values("row").to_csv("s.csv", index=False)
    assert audited(cli, "all.csv")[0] == "exact"
    sample.drop(index=[3, 50]).to_csv("s.csv", index=False)
    level, said = audited(cli, "all.csv")
    assert (level, "2 rows belong in the sample" in said) == ("approximate", True)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_sample_is_written_in_the_datas_encoding_and_reads_back(cli, news, encoding):
    frame, _ = news
    frame.assign(topic=frame["topic"] + "é").to_csv("train.csv", index=False, encoding=encoding)
    for n in (20, 30):
        cli(f"sample train.csv --label topic -n {n} --out s.csv --encoding {encoding}")
    sample = pd.read_csv("s.csv", encoding=encoding)
    assert (len(sample), set(sample["given_label"].str[-1])) == (30, {"é"})
    sample.to_csv("s.csv", index=False, encoding="utf-8-sig")
    assert "one encoding" in cli(f"sample train.csv --label topic --out s.csv --encoding {encoding}", code=1).err


def test_probabilities_follow_a_shared_id_but_not_a_pandas_index(cli, scored):
    table, probs = pd.read_csv("all.csv"), pd.DataFrame(np.load("p.npy")).add_prefix("p_")
    order = np.random.default_rng(0).permutation(len(table))
    probs.assign(id=table["id"]).iloc[order].to_csv("keyed.csv", index=False)
    table.set_axis(order).to_csv("indexed.csv")
    probs.to_csv("plain.csv")
    cli("calibrate all.csv --label y --probs p.npy --alpha 0.3 --out run")
    pairs = [("all.csv", "p.npy"), ("all.csv", "keyed.csv"), ("indexed.csv", "plain.csv")]
    assert len({cli(f"evaluate run {data} --probs {path} --json").out for data, path in pairs}) == 1


def test_what_an_earlier_run_left_in_the_folder_is_named(cli, scored):
    assert "earlier run" not in str(cli("audit all.csv --label y --probs p.npy --out run"))
    assert "labels.csv is left" in str(cli("calibrate all.csv --label y --probs p.npy --out run"))
