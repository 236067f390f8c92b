"""How each kind reads labels and answers, and when two differ."""

import json

import numpy as np
import pandas as pd
import pytest

import surelabel as sl
from surelabel.kinds.labels import Labels, kind_from

STANDS, FALLS, NOTHING, NO_ANSWER, UNCLEAR = 0, 1, -1, -2, -3


def verdicts(labels, answers):
    return labels.kind.coded(answers, labels.texts).codes.tolist()


def test_a_number_is_wrong_only_beyond_the_tolerance():
    labels = Labels.read("number", [0.8, 0.8, 3, "2,5", np.float32(0.1), None], tolerance=0.25)
    assert labels.texts.tolist() == ["0.8", "0.8", "3", "2.5", "0.1", None]
    assert verdicts(labels, [0.55, 0.5499, "3.0", sl.WRONG, "unclear", 7]) == [0, 1, 0, 1, UNCLEAR, FALLS]


def test_tags_differ_by_their_members_alone():
    labels = Labels.read("tags", [["a", "b"], ["a", "b"], [], [], ["b"], None])
    assert labels.texts.tolist() == ["a|b", "a|b", "[]", "[]", "b", None]
    assert verdicts(labels, ["B, a", ["a"], "no tags", ["a"], [], None]) == [0, 1, 0, 1, 1, NOTHING]


@pytest.mark.parametrize(
    "cells",
    [
        [["a", "b c"], [], ["a"]],
        [[2, 10], [], [2]],
        ["a|b c", "[]", "a"],
        ["a, b c", "[]", "a"],
        ["a;b,c", "[]", "a"],
        ['["a", "b|c"]', "[]", '["a"]'],
        ["['a', 'b c']", "[]", "['a']"],
    ],
)
def test_tags_are_written_back_in_their_own_form(cells):
    labels = Labels.read("tags", cells)
    assert len(labels.kind.tags) == 2
    assert labels.kind.values(labels.texts).tolist() == cells
    assert verdicts(labels, labels.texts) == verdicts(labels, cells) == [STANDS] * 3
    assert kind_from(json.loads(json.dumps(labels.kind.record()))) == labels.kind


def test_a_tag_is_never_taken_for_a_verdict():
    labels = Labels.read("tags", [["left"], ["left"], ["right"]])
    assert verdicts(labels, ["right", sl.RIGHT, "wrong"]) == [FALLS, STANDS, FALLS]
    assert '"(right)"' in labels.kind.how_to_answer


def test_an_unknown_tag_is_no_answer_unless_it_was_named():
    labels = Labels.read("tags", [["billing"], ["login"]])
    answers = labels.kind.coded(["biling", "login"], labels.texts)
    assert answers.codes.tolist() == [NO_ANSWER, STANDS]
    assert "'biling' (a slip for 'billing'?)" in answers.problem
    assert verdicts(Labels.read("tags", [["billing"], ["login"]], names=["spam"]), ["spam", "login"]) == [FALLS, STANDS]


def test_a_text_is_wrong_if_the_checker_says_so_or_rewrites_it():
    labels = Labels.read("text", ["Paris"] * 6)
    answers = labels.kind.coded([" Paris ", "paris", "Right", "wrong", '"wrong"', True], labels.texts)
    assert answers.codes.tolist() == [STANDS, FALLS, STANDS, FALLS, FALLS, NO_ANSWER]
    assert labels.kind.values(answers.values).tolist() == ["Paris", "paris", None, None, "wrong", None]


def test_a_word_that_is_a_label_and_a_verdict_is_refused():
    labels = Labels.read("text", ["left", "left", "Right"])
    assert labels.kind.values(labels.texts).tolist() == ["left", "left", "Right"]
    assert verdicts(labels, ["right", sl.RIGHT, '"Right"']) == [NO_ANSWER, STANDS, STANDS]


def test_json_is_compared_by_its_meaning():
    labels = Labels.read("text", [{"a": 1, "b": np.array([2]), "c": None}] * 4 + [["x"]])
    answers = ['{"b": [2.0], "a": 1}', {"a": True, "b": [2]}, "{not json", "right", '["right"]']
    assert verdicts(labels, answers) == [STANDS, FALLS, NO_ANSWER, STANDS, FALLS]


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ([1, 2], {"kind": "number"}, "need --tolerance"),
        ([1, 2], {"kind": "number", "tolerance": -1}, "from 0"),
        ([1, 2], {"tolerance": 1}, "--kind number"),
        ([1, "five", "six"], {"kind": "number", "tolerance": 1}, "row 1: 'five' isn't a number.* 2 rows"),
        ([1, "1,234"], {"kind": "number", "tolerance": 1}, "write 1234 or 1.234"),
        ([[0, 1, 0], [1, 1, 0]], {"kind": "tags"}, "a 0 or a 1 for each tag"),
        (pd.DataFrame({"a": [0, 1]}), {"kind": "tags"}, "one entry a row"),
        ([[{"start": 1}], ["a"]], {"kind": "tags"}, "--kind text"),
        ([None, ""], {"kind": "text"}, "no label at all"),
        (["a", "b"], {"kind": "text", "probs": np.eye(2)}, "probs is for labels that are classes"),
        (["a", "b"], {"kind": "text", "rule": "argmax"}, "rule is for labels that are classes"),
        (["a", "b"], {"kind": "label"}, "'class', 'tags', 'number', 'text'"),
        (np.linspace(0, 1, 50), {"X": np.eye(50)}, "--kind number"),
        ([f"answer {row}" for row in range(50)], {"X": np.eye(50)}, "--kind text"),
        ([{"a": 1}, {"a": 2}], {"X": np.eye(2)}, "--kind text"),
    ],
)
def test_bad_input_gets_a_message(labels, options, message):
    with pytest.raises(sl.InputError, match=message):
        sl.find_label_errors(labels, **options)
