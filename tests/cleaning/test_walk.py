"""The walk's rule against brute force, and its chance of failure against the exact law."""

import itertools

import numpy as np
import pytest
from scipy import stats

from surelabel.cleaning.plan import RiskCurve, plan, simulate
from surelabel.cleaning.walk import Walk, failure_chance


def walk_with(coins, chances):
    walk = Walk(np.array(chances), 0)
    walk._toss = lambda rows: np.array(coins)[rows]
    return walk


def one_at_a_time(wrong, coins, chances):
    checked, caught = [], 0
    for is_wrong, coin in zip(wrong, coins, strict=True):
        checked.append(caught == len(chances) or coin < chances[caught])
        caught += checked[-1] and is_wrong and caught < len(chances)
    return checked


def test_answers_in_any_order_check_the_rows_that_walking_one_at_a_time_would():
    chances, rng = [0.3, 0.6], np.random.default_rng(0)
    for wrong, coins in itertools.product(
        itertools.product([0, 1], repeat=5), itertools.product([0.1, 0.5, 0.9], repeat=5)
    ):
        walk, answers = walk_with(coins, chances), np.full(5, -1)
        walk.read(np.arange(5), np.zeros(5, int))
        while len(due := walk.due(answers, walk.catches(answers))):
            answers[row] = wrong[row := rng.choice(due)]
        assert (answers >= 0).tolist() == one_at_a_time(wrong, coins, chances)


def test_the_failure_chance_is_that_of_the_worst_table():
    sides = {0.1: 0.3, 0.5: 0.3, 0.9: 0.4}  # a coin of each kind, and its chance

    def failures(wrong):
        return sum(
            np.prod([sides[coin] for coin in coins])
            * (np.dot(wrong, np.logical_not(one_at_a_time(wrong, coins, [0.3, 0.6]))) > 2)
            for coins in itertools.product(sides, repeat=5)
        )

    assert max(map(failures, itertools.product([0, 1], repeat=5))) == pytest.approx(failure_chance([0.3, 0.6], 2))
    assert failure_chance([0.2] * 7, 40) == pytest.approx(stats.nbinom.sf(40, 7, 0.2))


@pytest.mark.parametrize("delta", [1e-6, 0.05, 0.5, 0.99])
@pytest.mark.parametrize("allowed", [1, 7, 300, 2999])
@pytest.mark.parametrize("power", [0, 1, 8, 1000])
def test_every_plan_keeps_its_chance_of_failure_and_never_lowers_a_chance(delta, allowed, power):
    chances = plan(RiskCurve.of(np.linspace(0, 1, 3000) ** power), allowed, delta)
    assert failure_chance(chances, allowed) <= delta
    assert (np.diff(chances) >= 0).all()


def test_simulated_walks_cost_what_real_ones_do():
    risks, rng = 0.4 * np.linspace(0, 1, 3000) ** 3, np.random.default_rng(0)
    chances = plan(RiskCurve.of(risks), 60, 0.05)
    real = [sum(one_at_a_time(rng.random(3000) < risks, rng.random(3000), chances)) for _ in range(100)]
    assert simulate(chances, RiskCurve.of(risks), doubt=0.001).checks.mean() == pytest.approx(np.mean(real), rel=0.04)
