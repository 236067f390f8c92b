import numpy as np
import pytest
from worlds import noisy, revealed

import surelabel as sl
from surelabel.core.intervals import clopper_pearson


@pytest.mark.slow
@pytest.mark.parametrize("learned", [False, True])
def test_the_intervals_cover_and_are_never_wider_than_the_samples_own(learned):
    given, probs, true = noisy(0, 2000, rate=0.1, signal=2)
    predicted, other = probs.argmax(axis=1), noisy(0, 2000, signal=1.7)[1].argmax(axis=1)
    given = np.where(np.arange(2000) % 20, predicted, given) if learned else given
    accuracy, held, widths = np.mean(predicted == true), [], []
    for seed in range(50):
        verified = revealed(true, 150, seed)
        alone, lead = (sl.metrics.true_accuracy(predicted, given, verified, versus) for versus in (None, other))
        truths = [(alone, accuracy), (lead, accuracy - np.mean(other == true))]
        held += [found.interval[0] <= truth <= found.interval[1] for found, truth in truths]
        widths.append(np.ptp(alone.interval) / np.ptp(clopper_pearson(np.sum(verified == predicted), 150)))
    assert np.mean(held) >= 0.89
    assert max(widths) <= 1 + 1e-9
    assert learned or np.mean(widths) < 0.8


def test_checking_every_row_gives_the_exact_figures():
    given, probs, true = noisy(0, 300, signal=2)
    predicted, sets = probs.argmax(axis=1), sl.calibrate(true, probs, noise=0, alpha=0.1).predict(probs)
    for found, truth in [
        (sl.metrics.true_accuracy(predicted, given, true, probs=probs), np.mean(predicted == true)),
        (sl.metrics.true_accuracy(predicted, given, true, given), np.mean(predicted == true) - np.mean(given == true)),
        (sl.metrics.true_accuracy(predicted, given, true, predicted), 0),
        (sl.metrics.true_coverage(sets, given, true), sl.metrics.coverage(sets, true)),
    ]:
        assert [found.value, *found.interval] == pytest.approx([truth] * 3)
        assert found.guarantee.level == "exact"


def test_checking_only_the_disagreements_earns_nothing():
    given, probs, true = noisy(0, 2000, rate=0.05, signal=2)
    predicted = probs.argmax(axis=1)
    found = sl.metrics.true_accuracy(predicted, given, np.where(predicted != given, true, None))
    assert (found.guarantee.reasons, found.interval) == (("not_random",), (0, 1))
    with pytest.raises(sl.InputError, match="need verified test rows"):
        sl.metrics.true_accuracy(predicted, given, None)
