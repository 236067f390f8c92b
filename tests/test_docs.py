"""Each page's Python examples and surelabel commands run, in order, and its links lead somewhere."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from kind_worlds import KINDS, world
from PIL import Image
from worlds import answer_on_page, articles, noisy, voted

import surelabel as sl
from surelabel.cleaning.by_class import PROMISE_COLUMNS
from surelabel.cleaning.checkers import CHECKER_FIGURES
from surelabel.cli.example import ROWS
from surelabel.cli.tickets import tickets

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def examples(page):
    """Python blocks whole, and the surelabel commands one by one."""
    for language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        parts = [text] if language == "python" else re.findall(r"^surelabel (.*?)(?: +#.*)?$", text, re.MULTILINE)
        yield from ((language, part) for part in parts)


@pytest.fixture
def a_users_files(tmp_path, monkeypatch):
    """The files that the examples name, and someone who answers the review page correctly."""
    frame, true = articles(0)
    for name, probs_name in (("train", "probs"), ("test", "test_probs"), ("new", "new_probs")):
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
        _, probs, _ = noisy(0, len(frame), 3, signal=0)
        probs[np.arange(len(frame)), np.unique(true, return_inverse=True)[1]] += 2
        np.save(tmp_path / f"{probs_name}.npy", probs / 3)

    codes, names = pd.factorize(true)
    votes = pd.DataFrame(names[voted(codes, [0.9, 0.8, 0.7]).astype(int)], columns=["ann", "bo", "cy"])
    votes.assign(text=frame["text"]).to_csv(tmp_path / "votes.csv", index=False)

    frame.assign(confidence=np.where(frame["topic"] == true, 0.9, 0.6)).to_csv(tmp_path / "llm.csv", index=False)
    frame.assign(customer=np.arange(len(frame)) // 2).to_csv(tmp_path / "grouped.csv", index=False)
    for row, name in enumerate(true[:60]):
        (tmp_path / "photos" / name).mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8), int(80 * codes[row] + row)).save(tmp_path / "photos" / name / f"{row}.png")

    others = {kind: world(kind, n=150) for kind in KINDS}
    others["text"].table.rename(columns={"label": "answer"}).to_json("answers.jsonl", orient="records", lines=True)
    others["number"].table.rename(columns={"label": "stars"}).to_csv("reviews.csv", index=False)
    others["tags"].table.rename(columns={"label": "tags"}).to_parquet("posts.parquet")

    def serve(queue, *_, **__):
        if not queue.data.has_classes:
            answer_on_page(queue, others[queue.kind.name].true, 20)
            return
        labels = queue.data.labels if queue.data.pictures else true
        answer_on_page(queue, labels, 5 if hasattr(queue, "suspects") else None)

    monkeypatch.setattr("surelabel.cli.serving.serve", serve)


def shown_output(page):
    """The lines of output that a page shows."""
    blocks = re.findall(r"^```text\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    return [line for block in blocks for line in block.splitlines() if line.strip() != "..."]


def outline(text):
    """Figures vary a little with the machine, and words don't."""
    return re.sub(r"\d+(?:[.,]\d+)*", "#", " ".join(text.split()))


def serve_a_few(queue, *_, **__):
    answer_on_page(queue, tickets(ROWS)[1], 10)


def page_case(page):
    return pytest.param(page, id=page.name, marks=() if page.name == "tutorial.md" else pytest.mark.slow)


@pytest.mark.parametrize("page", [page_case(page) for page in PAGES if any(examples(page))])
def test_the_examples_run(page, cli, request, monkeypatch):
    names = {}
    if ("sh", "example") in examples(page):  # it needs nothing but an empty folder
        monkeypatch.setattr("surelabel.cli.serving.serve", serve_a_few)
    else:
        request.getfixturevalue("a_users_files")
    printed = []
    for language, text in examples(page):
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
        else:
            printed.append(cli(text).out)
    if ("sh", "example") in examples(page):
        printed += [path.read_text(encoding="utf-8") for path in Path().glob("*.csv")]
        assert [part for part in shown_output(page) if outline(part) not in outline(" ".join(printed))] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.is_file(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def test_the_api_page_lists_every_public_name():
    text = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    names = [*sl.__all__, *sl.scores.__all__]
    assert [name for name in names if not re.search(rf"[`. ]{name}\b", text)] == []


def test_the_files_page_explains_every_key_of_a_jobs_summary(cli, a_users_files):
    cli("clean train.csv --label topic --probs probs.npy --target 0.1 --out job")
    summary = json.loads(Path("job/summary.json").read_text(encoding="utf-8"))
    keys = [*summary, *summary["certificate"], *summary["by_class"][0], *CHECKER_FIGURES, *PROMISE_COLUMNS]
    text = (ROOT / "docs" / "files.md").read_text(encoding="utf-8")
    assert [key for key in keys if f"`{key}`" not in text] == []
