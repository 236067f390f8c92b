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
LEAST_TRIAL_ROWS = 1500  # with fewer, a trial is mostly chance and every learner is quick
MOST_TRIAL_ROWS = 30_000
PRICE = 0.002  # each unit of a learner's cost must lower the mean log-loss by this much


def learner_names() -> list[str]:
    return ["auto", *(kind.name for kind in LEARNERS)]


def learners_for(name: str, inputs: Matrix, targets: np.ndarray, held_out: np.ndarray, seed: int) -> list[Learner]:
    """The learner of this name, or under ``auto`` those that suit the columns, with their settings tuned.

    Which does best on plain columns can't be told in advance. So there each is tried on the rows of the mask
    ``held_out``, and those that earn their cost stay.
    """
    learners: list[Learner] = [kind(seed) for kind in LEARNERS]
    if name == "auto":
        learners = [learner for learner in learners if learner.suits(inputs, targets)]
    else:
        learners = [learner for learner in learners if learner.name == name]

    labelled = np.flatnonzero(targets.any(axis=1))
    kept, weights = thinned(targets.argmax(axis=1)[labelled], MOST_TRIAL_ROWS, seed)
    rows = labelled[kept]
    inputs = inputs[rows]
    targets = targets[rows] * weights[:, None]
    held_out = held_out[rows]
    if held_out.all() or not held_out.any():
        return learners

    tunings = [partial(learner.tuned, inputs, targets, held_out) for learner in learners]
    learners = list(run_fits(tunings, learners, None))
    if len(learners) == 1 or len(targets) < LEAST_TRIAL_ROWS or not inputs.partly_plain:
        return learners
    trials = [partial(held_out_output, learner, inputs, targets, held_out) for learner in learners]
    outputs = list(run_fits(trials, learners, None))
    return _best_team(learners, outputs, targets[held_out])


def _best_team(learners: list[Learner], outputs: list[np.ndarray], targets: np.ndarray) -> list[Learner]:
    """The learners whose blend has the least loss, once their cost is added to it.

    The cheapest is always among them. It steadies the others, which a loss on given labels doesn't show.
    """

    def loss_with_cost(team: tuple[int, ...]) -> float:
        loss = _loss_under_noise([outputs[member] for member in team], targets)
        return loss + PRICE * sum(learners[member].cost for member in team)

    members = range(len(learners))
    cheapest = min(members, key=lambda member: learners[member].cost)
    sizes = range(1, len(learners) + 1)
    teams = [team for size in sizes for team in combinations(members, size) if cheapest in team]
    return [learners[member] for member in min(teams, key=loss_with_cost)]


def _loss_under_noise(outputs: list[np.ndarray], targets: np.ndarray) -> float:
    """The blend's mean log-loss, once it is sharpened and mixed with random labels as best suits it.

    A learner then earns nothing by modelling random noise, which correction removes anyway.
    """
    logs = fit_blend(outputs, outputs, targets).combine(outputs)
    class_shares = targets.sum(axis=0) / targets.sum()
    rows, codes = np.nonzero(targets)
    losses = []
    for power in (1, 1.2, 1.5, 2, 3):
        sharpened = special.softmax(power * logs, axis=1)[rows, codes]
        for noise_rate in np.linspace(0.001, 0.6, 13):
            mixed = (1 - noise_rate) * sharpened + noise_rate * class_shares[codes]
            losses.append(-float(targets[rows, codes] @ np.log(mixed)))
    return min(losses) / len(targets)
