import copy

import pytest
import torch
from torch import nn
from torch.func import functional_call
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

import surelabel as sl
from surelabel.training import seeding

RATE, ALPHA = 0.3, 0.1


class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        self.frozen, self.unused = nn.Linear(4, 4).requires_grad_(False), nn.Linear(2, 2)
        self.layer, self.head = nn.TransformerEncoderLayer(4, 2, 8, dropout=0.2, batch_first=True), nn.Linear(4, 3)

    def forward(self, x):
        return self.head(self.layer(self.frozen(x.view(-1, 4, 4))).mean(dim=1))


def convolutional():
    body = nn.Conv2d(1, 3, 3), nn.BatchNorm2d(3), nn.Tanh(), nn.Flatten(), nn.Dropout(0.3), nn.Linear(12, 3)
    return nn.Sequential(nn.Unflatten(1, (1, 4, 4)), *body)


def problem(build):
    torch.manual_seed(0)
    batches = [(torch.randn(n, 16, dtype=torch.float64), torch.randint(3, (n,))) for n in (12, 20)]
    return build().double(), *batches


def by_double_backward(module, weight_net, batch, meta_batch, meta_loss, reach):
    """The textbook step: differentiate through the virtual update."""
    parameters = {name: value for name, value in module.named_parameters() if value.requires_grad}
    with sdpa_kernel(SDPBackend.MATH):
        losses = functional.cross_entropy(module(batch[0]), batch[1], reduction="none")
        weighted = (weight_net(losses.detach(), functional.one_hot(batch[1], 3).double()) * losses).mean()
        steps = torch.autograd.grad(weighted, list(parameters.values()), create_graph=True, materialize_grads=True)
        rate = (reach * weighted / sum(step.square().sum() for step in steps)).item() if reach else RATE
        virtual = {name: value - rate * step for (name, value), step in zip(parameters.items(), steps, strict=True)}
        for part in module.modules():
            part.training = isinstance(part, nn.BatchNorm2d)
        loss = meta_loss(functional_call(module, virtual, meta_batch[0]), meta_batch[1])
    return torch.cat([g.ravel() for g in torch.autograd.grad(loss, list(weight_net.parameters()))])


def both_gradients(build, method, recipe):
    module, batch, meta_batch = problem(build)
    optimizer = torch.optim.SGD(module.parameters(), RATE)
    weighter = sl.MetaWeighter(module, optimizer, alpha=ALPHA, method=method, recipe=recipe)
    order = torch.randperm(20, generator=torch.Generator().manual_seed(seeding.derived(0, 0)))

    def meta_loss(logits, labels):
        if method == "ce_mwn":
            return functional.cross_entropy(logits, labels)
        if recipe.weight_net == "falling":
            return recipe.set_size.of_all(logits, labels, ALPHA)
        return recipe.set_size(logits[order], labels[order], ALPHA)

    torch.manual_seed(1)
    expected = by_double_backward(
        copy.deepcopy(module), copy.deepcopy(weighter.weight_net), batch, meta_batch, meta_loss, recipe.reach
    )
    torch.manual_seed(1)
    weighter.loss(batch, meta_batch)
    return torch.cat([value.grad.ravel() for value in weighter.weight_net.parameters()]), expected


@pytest.mark.parametrize("build", [convolutional, Attending])
@pytest.mark.parametrize("method", ["conf_mwn", "ce_mwn"])
@pytest.mark.parametrize(
    "recipe", [sl.Recipe(weight_net="free"), sl.Recipe(weight_net="free", reach=0.4), sl.Recipe.literal()]
)
def test_the_meta_gradient_equals_double_backward(build, method, recipe):
    ours, expected = both_gradients(build, method, recipe)
    assert (ours - expected).abs().max() < 1e-9 * expected.abs().max()


@pytest.mark.parametrize("build", [convolutional, Attending])
def test_the_default_follows_the_same_gradient_at_unit_scale(build):
    ours, expected = both_gradients(build, "conf_mwn", sl.Recipe())
    assert (ours / ours.norm() - expected / expected.norm()).abs().max() < 1e-9


def test_a_long_virtual_step_survives_a_learning_rate_of_zero():
    module, batch, meta_batch = problem(convolutional)
    weighter = sl.MetaWeighter(module, torch.optim.SGD(module.parameters(), 0.0), recipe=sl.Recipe(reach=0.5))
    assert weighter.loss(batch, meta_batch).isfinite()
    assert weighter.weight_net.log_slopes.isfinite().all()


def test_finite_differences_come_close():
    ours, expected = both_gradients(Attending, "ce_mwn", sl.Recipe(weight_net="free", gradient="finite_difference"))
    assert (ours - expected).abs().max() < 1e-4 * expected.abs().max()


def test_looking_at_the_last_layer_equals_freezing_the_others():
    def head_only():
        module = convolutional().requires_grad_(False)
        module[-1].requires_grad_(True)
        return module

    ours, _ = both_gradients(convolutional, "conf_mwn", sl.Recipe(weight_net="free", layers=1))
    _, expected = both_gradients(head_only, "conf_mwn", sl.Recipe(weight_net="free"))
    assert (ours - expected).abs().max() < 1e-9 * expected.abs().max()


def test_running_statistics_are_those_of_the_training_batch_alone():
    module, batch, meta_batch = problem(convolutional)
    twin = copy.deepcopy(module)
    sl.MetaWeighter(module, torch.optim.SGD(module.parameters(), RATE)).loss(batch, meta_batch).backward()
    twin(batch[0])
    torch.testing.assert_close(module.state_dict(), twin.state_dict(), rtol=0, atol=0)
