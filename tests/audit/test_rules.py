"""Annotators that give one class or abstain."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from worlds import blobs, noisy, voted

import surelabel as sl
from surelabel.audit.consensus import Consensus
from surelabel.core.probs import Probs


def ruled(shares, n=3000):
    """The true classes, three rules for each class, and the best possible consensus of those."""
    rng = np.random.default_rng(0)
    classes = np.arange(len(shares))
    true = rng.choice(classes, n, p=shares)
    labels = np.tile(classes, 3)
    rates = np.where(labels[:, None] == classes, 0.5, 0.04)
    fires = rng.random((n, len(labels))) < rates.T[true]
    best = (np.log(shares) + fires @ np.log(rates) + ~fires @ np.log(1 - rates)).argmax(axis=1)
    return true, pd.DataFrame(np.where(fires, labels, np.nan)).add_prefix("rule "), best


@pytest.mark.filterwarnings("ignore::surelabel.SurelabelWarning")
@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.25] * 4, [0.85, 0.1, 0.05]])
def test_the_consensus_of_rules_is_nearly_the_best_possible(shares):
    true, frame, best = ruled(shares)
    votes = sl.Votes(frame)
    audit = sl.find_label_errors(votes)
    has_vote = votes.counts > 0
    assert np.mean((audit.suggested == true)[has_vote]) > np.mean((best == true)[has_vote]) - 0.02
    precisions = [np.mean(true[cells.notna()] == cells.dropna()) for _, cells in frame.items()]
    assert audit.annotators["accuracy"].tolist() == pytest.approx(precisions, abs=0.12)


def test_snorkels_minus_one_is_no_vote(cli):
    _, frame, _ = ruled([0.5, 0.3, 0.2], n=600)
    matrix = frame.fillna(-1).astype(int)
    with pytest.warns(sl.SurelabelWarning, match="−1 is taken for no vote"):
        votes = sl.Votes(matrix)
    assert votes.classes.tolist() == [0, 1, 2]
    assert votes.plurality.tolist() == sl.Votes(frame).plurality.tolist()
    matrix.set_axis(list("abcdefghi"), axis=1).to_csv("votes.csv", index=False)
    cli("sample votes.csv -n 600 --out v.csv", *(f"--label={name}" for name in "abcdefghi"))
    assert set(pd.read_csv("v.csv")["given_label"].dropna()) == {0, 1, 2}


def test_minus_one_stays_a_class_among_peoples_votes():
    assert sl.Votes({"ann": [-1, 1, 1], "bo": [-1, -1, 1]}).classes.tolist() == [-1, 1]
    with pytest.warns(sl.SurelabelWarning, match="is taken for a class"):
        assert sl.Votes({"ann": [-1, 0, 1], "bo": [-1, 1, 0]}).classes.tolist() == [-1, 0, 1]


def test_rules_help_beside_people():
    true, frame, _ = ruled([0.25] * 4)
    people = pd.DataFrame(voted(true, [0.7, 0.6])).add_prefix("person ")
    alone, both = (sl.find_label_errors(sl.Votes(each)).suggested for each in (people, people.join(frame)))
    assert np.mean(both == true) > np.mean(alone == true) + 0.1


def test_people_with_few_votes_among_many_classes_are_no_rules():
    rng = np.random.default_rng(0)
    items = np.repeat(np.arange(1500), 2)
    votes = sl.Votes.from_long(items, np.arange(3000) % 251, rng.integers(50, size=1500)[items])
    assert not len(Consensus.fit(votes, Probs.of(np.full((1500, 50), 0.02))).rules)


def test_a_consensus_that_overrules_most_unanimous_votes_is_not_delivered():
    true = np.arange(300) % 2
    misled = Probs.of(special.softmax(30.0 * np.eye(2)[1 - true], axis=1))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("surelabel.audit.consensus.ALIKE", 1e6)  # the votes then weigh nothing
        patch.setattr("surelabel.audit.consensus.ROUNDS", 1)
        patch.setattr("surelabel.audit.consensus._Prior.closer_to", lambda prior, _: prior)
        with pytest.warns(sl.SurelabelWarning, match="overrule most of the items on which all votes agree"):
            found = Consensus.fit(sl.Votes({"ann": true, "bo": true}), misled)
    assert found.chances.argmax(axis=1).tolist() == true.tolist()


@pytest.mark.filterwarnings("ignore:The flags take")
def test_six_odd_rows_in_a_class_of_their_own_add_few_wrong_labels():
    given, probs, true = noisy(0, 240, 3, rate=0.1)
    given[::40] = 3
    odd = np.random.default_rng(0).uniform(0.01, 0.04, (240, 1))
    audit = sl.find_label_errors(given, np.hstack([probs * (1 - odd), odd]))
    assert audit.noise_rate < np.mean(given != true) + 0.08


def test_trees_manage_a_fold_without_any_usable_column():
    _, given, _ = blobs(0, 300)
    with pytest.warns(sl.SurelabelWarning) as notes:
        sl.find_label_errors(given, X=pd.DataFrame({"a": np.r_[4.5, np.zeros(299)]}), learner="trees")
    assert "the model has learned nothing" in str(notes[0].message)
