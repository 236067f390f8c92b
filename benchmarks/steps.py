"""The cost of a training step on ResNet-32 with batches of 100, side by side. Run it on a quiet machine.

A mode that takes a meta step every k steps costs one meta step and k − 1 weighted steps, which are timed apart.
"""

import time
from functools import partial

import pandas as pd
import torch
from common import best_time, parser, show
from torch.func import functional_call
from torch.nn import functional
from torch.profiler import ProfilerActivity, profile

import surelabel as sl
from surelabel.training.weight_net import FreeWeightNet

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
RATE, ALPHA = 0.1, 0.05


def batch_of(n):
    images = torch.rand(n, 3, 32, 32, device=DEVICE).contiguous(memory_format=torch.channels_last)
    return images, torch.randint(10, (n,), device=DEVICE)


def textbook(module, weight_net, adam, batch, meta_batch):
    """Meta-Weight-Net's own step: backward through the virtual update, then a new pass for the real one."""
    parameters = dict(module.named_parameters())
    losses = functional.cross_entropy(module(batch[0]), batch[1], reduction="none")
    steps = torch.autograd.grad(
        (weight_net(losses.detach()) * losses).mean(), list(parameters.values()), create_graph=True
    )
    virtual = {name: value - RATE * step for (name, value), step in zip(parameters.items(), steps, strict=True)}
    adam.zero_grad()
    meta_loss = sl.SetSize()(functional_call(module, virtual, meta_batch[0]), meta_batch[1], ALPHA)
    meta_loss.backward(inputs=list(weight_net.parameters()))
    adam.step()
    losses = functional.cross_entropy(module(batch[0]), batch[1], reduction="none")
    return (weight_net(losses.detach()).detach() * losses).mean()


def peak_megabytes(step):
    if DEVICE.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
        step()
        return torch.cuda.max_memory_allocated() / 1e6
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        step()
    events = sorted(profiler.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    return torch.tensor([event.nbytes() for event in events if event.name() == "[memory]"]).cumsum(0).max().item() / 1e6


def main(args):
    torch.manual_seed(0)
    module = sl.nets.cifar_resnet(32, 10).to(DEVICE, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(module.parameters(), RATE / 100, 0.9)
    batch, meta_batch, default_meta_batch = batch_of(100), batch_of(100), batch_of(200)
    weight_net = FreeWeightNet().to(DEVICE)

    def step(loss):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
        if DEVICE.type == "cuda":
            torch.cuda.synchronize()

    def ours(meta=meta_batch, **recipe):
        return partial(
            sl.MetaWeighter(module, optimizer, alpha=ALPHA, recipe=sl.Recipe(**{"every": 1} | recipe)).loss, batch, meta
        )

    corrector = sl.LabelCorrector(50_000, 10, meta_true=range(10), meta_given=range(10), device=DEVICE)

    def corrected():
        rows, logits = torch.arange(100), module(batch[0])
        loss = functional.cross_entropy(logits, corrector.targets(rows, batch[1]))
        corrector.observe(rows, logits)
        return loss

    losses = {
        "plain": lambda: functional.cross_entropy(module(batch[0]), batch[1]),
        "textbook double backward": partial(
            textbook, module, weight_net, torch.optim.Adam(weight_net.parameters()), batch, meta_batch
        ),
        "exact": ours(),
        "finite difference": ours(gradient="finite_difference"),
        "last layer only": ours(layers=1),
        "exact, meta batch of 200": ours(default_meta_batch),
        "between meta steps": ours(every=10**9),
        "label correction": corrected,
    }
    steps = {name: partial(step, loss) for name, loss in losses.items()}
    steps["between meta steps"]()  # its one meta step
    memory = {name: peak_megabytes(work) for name, work in steps.items()}  # which also warms each up
    alone = DEVICE.type == "cpu" and torch.get_num_threads() == 1  # then other programs' time can be left out
    clock = time.process_time if alone else time.perf_counter
    rounds = [{name: 1000 * best_time(work, 1, clock) for name, work in steps.items()} for _ in range(args.rounds)]
    frame = pd.DataFrame({"ms": pd.DataFrame(rounds).min(), "peak MB": memory}).rename_axis("step")
    every, meta = sl.Recipe().every, frame.loc["exact, meta batch of 200"]
    mean = (meta["ms"] + (every - 1) * frame.loc["between meta steps", "ms"]) / every
    frame.loc[f"default (every {every}th)"] = mean, meta["peak MB"]
    print(f"{DEVICE.type}, {torch.get_num_threads()} threads, the least of {args.rounds} rounds\n")
    show(frame.round().astype(int).assign(**{"plain steps": frame["ms"] / frame.loc["plain", "ms"]}), digits=2)


if __name__ == "__main__":
    found = parser(__doc__, data=False, seeds=False)
    found.add_argument("--rounds", type=int, default=5)
    main(found.parse_args())
