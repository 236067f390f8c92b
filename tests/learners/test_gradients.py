"""Each hand-written gradient equals the slope of its own loss."""

import numpy as np
import pytest
from scipy import optimize, special
from worlds import articles, noisy, revealed

import surelabel as sl
from surelabel.features.matrix import Features
from surelabel.learners.crossfit import fit_blend
from surelabel.learners.linear import fit_linear
from surelabel.learners.network import dropout_mask, gradients


def soft_targets(rng, n):
    return rng.dirichlet(np.ones(3), n) * rng.uniform(0.5, 2, (n, 1))


def linear(rng, columns):
    _, inputs = Features.fit(articles(0, 60)[0][columns], {})
    fit_linear(inputs, soft_targets(rng, 60).astype(np.float32), 2.0)


def blend(rng):
    fit_blend([None] * 3, list(special.log_softmax(rng.normal(size=(3, 40, 3)), axis=2)), soft_targets(rng, 40))


def posterior(k):
    given, probs, true = noisy(0, 60 * k, k)
    sl.find_label_errors(given, probs, verified=revealed(true, 200))


FITS = {
    "linear": lambda rng: linear(rng, ["length", "desk"]),
    "linear on words": lambda rng: linear(rng, ["text"]),
    "blend": blend,
    "posterior": lambda _: posterior(4),
    "posterior of many classes": lambda _: posterior(35),
}


@pytest.mark.parametrize("name", FITS)
def test_a_gradient_matches_central_differences(name, monkeypatch):
    rng, minimize, problems = np.random.default_rng(0), optimize.minimize, []

    def recording(function, start, args=(), *more, **options):
        problems.append((lambda point: function(point, *args), start))
        return minimize(function, start, args, *more, **options)

    monkeypatch.setattr(optimize, "minimize", recording)
    FITS[name](rng)
    function, start = problems[0]
    point, step = start + 0.3 * rng.normal(size=len(start)), 0.004
    axes = np.eye(len(point))[np.unique(np.linspace(0, len(point) - 1, 60).astype(int))]
    slopes = [(function(point + step * axis)[0] - function(point - step * axis)[0]) / (2 * step) for axis in axes]
    assert axes @ function(point)[1] == pytest.approx(slopes, rel=1e-3, abs=2e-3)


def test_the_network_s_gradient_matches_central_differences():
    rng = np.random.default_rng(0)
    layers = [[rng.normal(size=shape), rng.normal(size=shape[1])] for shape in ((4, 5), (5, 5), (5, 3))]
    batch = rng.normal(size=(9, 4)), soft_targets(rng, 9), [dropout_mask(rng, (9, width), 0.25) for width in (4, 5, 5)]
    for layer, slopes in zip(layers, gradients(layers, *batch)[1], strict=True):
        for values, slope in zip(layer, slopes, strict=True):
            direction, losses = 1e-6 * rng.normal(size=values.shape), []
            for move in (direction, -2 * direction):
                values += move
                losses.append(gradients(layers, *batch)[0])
            values += direction
            assert np.vdot(slope, direction) == pytest.approx((losses[0] - losses[1]) / 2, rel=1e-4)
