import numpy as np
import pandas as pd
import pytest
from worlds import noisy, revealed

import surelabel as sl


@pytest.mark.parametrize("names", [["cat", "dog"], [1, 2], [False, True], ["NA", "None"]])
@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.Categorical])
def test_labels_come_back_as_they_went_in(names, container):
    given, probs, _ = noisy(0, 200, 2)
    plain, audit = (sl.find_label_errors(y, probs) for y in (given, container([names[code] for code in given])))
    assert audit.suggested.tolist() == [names[code] for code in plain.suggested]
    assert type(audit.suggested.tolist()[0]) is type(names[0])


def test_a_missing_label_keeps_its_place_and_gets_a_suggestion():
    given, probs, true = noisy(0, 400)
    audit = sl.find_label_errors([None, *given[1:]], probs, verified=[None, *revealed(true[1:], 150)])
    assert (audit.flagged[0], audit.p_wrong[0], audit.suggested[0]) == (False, 0, probs[0].argmax())


def test_a_rare_class_is_named_once_and_not_flagged():
    given, probs, _ = noisy(0, 400)
    given[given == 3], given[:2], probs[:2] = 0, 3, [0.97, 0.01, 0.01, 0.01]
    with pytest.warns(sl.SurelabelWarning, match="flags them: class 3 with 2 rows") as caught:
        audit = sl.find_label_errors(given, probs)
    assert len(caught) == 1
    assert not audit.flagged[:2].any()


def test_a_verified_spelling_is_the_same_class_and_a_stray_is_named():
    given, probs, true = noisy(0, 400, 2)
    names = np.array(["cat", "dog"], dtype=object)
    verified = revealed(names[true], 150)
    respelled = [label and f" {label.upper()}" for label in verified]
    plain, audit = (sl.find_label_errors(names[given], probs, verified=v) for v in (verified, respelled))
    assert np.array_equal(audit.p_wrong, plain.p_wrong)
    with pytest.warns(sl.SurelabelWarning, match="'fox'"):
        audit = sl.find_label_errors(names[given], probs, verified=["fox", *verified[1:]])
    assert (audit.flagged[0], audit.suggested[0]) == (True, "fox")


def test_forms_of_probabilities_give_one_result():
    given, probs, _ = noisy(0, 300, 2)
    names = np.array(["a", "b"])[given]
    expected = sl.find_label_errors(names, probs).flagged
    for form in (probs[:, 1], probs[:, 1:], probs.astype(np.float32), pd.DataFrame(probs[:, ::-1], columns=["b", "a"])):
        assert np.array_equal(sl.find_label_errors(names, form).flagged, expected)
    assert np.mean(sl.find_label_errors(names, (1.015 * probs).astype(np.float16)).flagged == expected) > 0.99


@pytest.mark.parametrize(("row", "words"), [([np.nan, 1], "NaN"), ([2.5, -1.5], "logits"), ([0.4, 0.4], "sums to 0.8")])
@pytest.mark.parametrize("function", [sl.find_label_errors, sl.calibrate])
def test_the_first_bad_row_is_named(function, row, words):
    given, probs, _ = noisy(0, 100, 2)
    probs[[41, 77]] = row
    with pytest.raises(sl.InputError, match=f"Row 41 .*{words}"):
        function(given, probs)


def test_columns_in_the_wrong_order_are_noticed():
    given, probs, _ = noisy(0, 500)
    with pytest.warns(sl.SurelabelWarning, match="another order"):
        sl.find_label_errors(given, np.roll(probs, 1, axis=1))


def test_a_list_of_one_label_is_that_label_and_several_are_warned_of():
    probs = np.eye(3)[np.arange(30) % 3] * 0.7 + 0.1
    assert sl.find_label_errors(pd.Series([["a"], ["b"], ["c"]] * 10), probs).classes.tolist() == ["a", "b", "c"]
    with pytest.warns(sl.SurelabelWarning, match="--kind tags"):
        sl.find_label_errors(["a", "a|b", "b"] * 10, probs)
