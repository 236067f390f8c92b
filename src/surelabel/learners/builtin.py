"""The built-in learners, and the choice among them. Those chosen are cross-fitted and blended."""

from functools import partial
from itertools import combinations

import numpy as np
from scipy import special

from surelabel.features.matrix import Matrix
from surelabel.learners.contract import Learner, thinned
from surelabel.learners.crossfit import fit_blend, held_out_output, run_fits
from surelabel.learners.linear import LinearLearner
from surelabel.learners.network import NetworkLearner
from surelabel.learners.trees import TreeLearner

LEARNERS = (TreeLearner, NetworkLearner, LinearLearner)
LEAST_TRIAL, MOST_TRIAL = 1500, 30_000  # rows: with fewer, a trial is mostly chance and every learner is quick
PRICE = 0.002  # the log-loss a row that each unit of a learner's cost must save


def learner_names() -> list[str]:
    return ["auto", *(kind.name for kind in LEARNERS)]


def learners_for(name: str, inputs: Matrix, targets: np.ndarray, held_out: np.ndarray, seed: int) -> list[Learner]:
    """Under ``auto``, those that suit the columns. Which does best on plain columns can't be told in advance, so
    there each is tried on the rows of the mask ``held_out``, and those that earn their cost stay."""
    every = (kind(seed) for kind in LEARNERS)
    able: list[Learner] = [
        each for each in every if (each.suits(inputs, targets) if name == "auto" else each.name == name)
    ]
    rows = np.flatnonzero(targets.any(axis=1))
    kept, weights = thinned(targets.argmax(axis=1)[rows], MOST_TRIAL, seed)
    inputs, targets, held_out = inputs[rows[kept]], targets[rows[kept]] * weights[:, None], held_out[rows[kept]]
    if held_out.all() or not held_out.any():
        return able
    able = list(run_fits([partial(each.tuned, inputs, targets, held_out) for each in able], able, None))
    if len(able) == 1 or len(targets) < LEAST_TRIAL or not inputs.partly_plain:
        return able
    outputs = list(run_fits([partial(held_out_output, each, inputs, targets, held_out) for each in able], able, None))

    def priced(team: tuple[int, ...]) -> float:
        loss = _loss_under_noise([outputs[at] for at in team], targets[held_out])
        return loss + PRICE * sum(able[at].cost for at in team)

    places = range(len(able))
    cheapest = min(places, key=lambda at: able[at].cost)  # it steadies the others, which given labels don't show
    teams = (team for size in places for team in combinations(places, size + 1) if cheapest in team)
    return [able[at] for at in min(teams, key=priced)]


def _loss_under_noise(outputs: list[np.ndarray], targets: np.ndarray) -> float:
    """The blend's log-loss a row, once it is sharpened and mixed with random labels as best suits it. A learner then
    earns nothing by modelling random noise, which correction removes anyway."""
    logs, shares = fit_blend(outputs, outputs, targets).combine(outputs), targets.sum(axis=0) / targets.sum()
    rows, codes = np.nonzero(targets)
    sharpened = (special.softmax(power * logs, axis=1)[rows, codes] for power in (1, 1.2, 1.5, 2, 3))
    mixed = ((1 - rate) * probs + rate * shares[codes] for probs in sharpened for rate in np.linspace(0.001, 0.6, 13))
    return min(-float(targets[rows, codes] @ np.log(probs)) for probs in mixed) / len(targets)
