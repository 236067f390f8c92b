import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score
from torch.nn import functional
from torch.utils.data import ChainDataset, DataLoader, TensorDataset
from training import tiny

import surelabel as sl
from surelabel.training.correction import MEMORY, estimate_transition

MOSTLY_WRONG = np.array([[0.4, 0.6, 0], [0, 1, 0], [0, 0, 1]])  # class 0 is more often filed under 1 than under 0
(CLEAN, TRUE), (META, META_TRUE), (TEST, TEST_TRUE) = tiny.data(600, 0), tiny.data(150, 1), tiny.data(500, 2)
GIVEN, META_GIVEN = (sl.noise.corrupt(true, MOSTLY_WRONG) for true in (TRUE, META_TRUE))
NOISY = TensorDataset(CLEAN.tensors[0], torch.tensor(GIVEN))


def accuracy(module):
    return np.mean(module(TEST.tensors[0]).argmax(dim=1).numpy() == TEST_TRUE)


def trained(method="correct", noisy=NOISY, epochs=12, **options):
    module, options = tiny.network(), {"meta_given": META_GIVEN, "device": "cpu"} | options
    return module, sl.train(module, noisy, META, method=method, epochs=epochs, **options)


@pytest.mark.parametrize("method", ["correct", "correct_conf_mwn"])
def test_correction_undoes_a_mistake_that_most_of_a_class_shares(method):
    module, result = trained(method)
    assert accuracy(trained("ce")[0]) < 0.8 < 0.92 < accuracy(module)
    assert average_precision_score(GIVEN != TRUE, result.p_wrong) > 0.95
    assert result.p_wrong.mean() == pytest.approx(np.mean(GIVEN != TRUE), abs=0.07)
    assert np.mean(result.probs.argmax(axis=1) == TRUE) > 0.92


def test_a_shuffling_loader_keeps_each_rows_predictions_apart():
    _, result = trained(noisy=DataLoader(NOISY, 100, shuffle=True), warmup_epochs=1)
    assert average_precision_score(GIVEN != TRUE, result.p_wrong) > 0.95


def test_ones_own_loop_gives_what_train_gives():
    module = tiny.network()
    optimizer = torch.optim.SGD(module.parameters(), 0.1)
    result = sl.train(
        module,
        DataLoader(NOISY, 100),
        META,
        method="correct",
        meta_given=META_GIVEN,
        epochs=2,
        optimizer=optimizer,
        device="cpu",
    )
    own, corrector = tiny.network(), sl.LabelCorrector(600, 3, meta_true=META_TRUE, meta_given=META_GIVEN)
    optimizer = torch.optim.SGD(own.parameters(), 0.1)
    for rows in 2 * torch.arange(600).split(100):
        inputs, labels = NOISY[rows]
        logits = own(inputs)
        optimizer.zero_grad()
        functional.cross_entropy(logits, corrector.targets(rows, labels)).backward()
        optimizer.step()
        corrector.observe(rows, logits)
    torch.testing.assert_close(own.state_dict(), module.state_dict())
    assert corrector.p_wrong(range(600), NOISY.tensors[1]).numpy() == pytest.approx(result.p_wrong, abs=1e-5)


def test_a_target_by_hand():
    corrector = sl.LabelCorrector(3, 2, meta_true=[0, 1], meta_given=[0, 1])
    corrector.transition = torch.tensor([[0.9, 0.1], [0.3, 0.7]])
    corrector.observe([2], torch.tensor([[50.0, 0]]))
    doubt = MEMORY / 2
    joint = np.array([(1 - doubt) * 0.1, doubt * 0.7])
    targets = corrector.targets([0, 2, 1], torch.tensor([0, 1, -100]))
    assert targets.numpy() == pytest.approx(np.array([[0.75, 0.25], joint / joint.sum(), [0, 0]]))


@pytest.mark.parametrize("truth", [sl.noise.symmetric(20, 0.4), sl.noise.pair_flip(20, 0.4)])
def test_the_transition_is_shrunk_as_far_as_the_mistakes_are_random(truth):
    true = np.arange(600) % 20
    given = sl.noise.corrupt(true, truth)
    counted = np.histogram2d(true, given, [range(21)] * 2)[0] / 30
    errors = [np.square(each - truth).sum() for each in (estimate_transition(true, given, 20), counted)]
    assert errors[0] < (0.1 if truth.all() else 1.2) * errors[1]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"meta_given": None}, "before they were checked"),
        ({"meta_given": META_GIVEN[1:]}, "149 labels for 150 meta rows"),
        ({"meta_given": META_GIVEN + 1}, "from 0 to 2"),
        ({"noisy": ChainDataset([])}, "a length and an index"),
        ({"noisy": TensorDataset(NOISY.tensors[0], NOISY.tensors[1] + 1)}, "label 3, but the module has 3 outputs"),
    ],
)
def test_what_correction_cannot_use_is_named(options, words):
    with pytest.raises(sl.InputError, match=words):
        trained(**options)


def test_a_checkpoint_with_other_meta_labels_is_refused(tmp_path):
    trained(epochs=1, checkpoint=tmp_path / "run.pt")
    with pytest.raises(sl.InputError, match="another meta_given"):
        trained(epochs=1, checkpoint=tmp_path / "run.pt", meta_given=META_TRUE)
