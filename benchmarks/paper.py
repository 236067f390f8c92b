"""Any cell of the Conf-MWN paper's tables, beside the paper's figure. A killed run resumes where it stopped.

The defaults are the paper's scale (ResNet-32, every image, 120 epochs), which needs a GPU. Two cores can run

    python benchmarks/paper.py DATA --network small --rows 5000 --epochs 30 --one-cycle --noise sym40 worst

Table 1's CIFAR-10 cells, five minutes at a time, are this command, repeated until its status is 0 and not 75:

    python benchmarks/paper.py DATA --noise sym40 worst --methods ce ce_mwn conf_mwn --minutes 5

CIFAR's images are held on the GPU. Each network is trained once, for the first alpha, and measured at every alpha.
"""

import ast
import itertools
import sys
import time
import warnings
from dataclasses import asdict, replace

import image_data
import numpy as np
import pandas as pd
import torch
from common import cached, over_splits, parser, place, show, spread, synthetic
from matplotlib.figure import Figure
from paper_figures import paper_size
from sklearn.metrics import average_precision_score
from torch import nn

import surelabel as sl
from surelabel.training.batches import Source, logits_of
from surelabel.training.networks import CIFAR_COLOURS, Standardize
from surelabel.training.seeding import seeded
from surelabel.training.trainer import META_LOSSES

BATCH = 100
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
UNFINISHED = 75  # the exit status for "try again"
NETWORKS = ("small", "resnet8", "resnet20", "resnet32", "resnet18", "resnet34", "resnet50")


def arguments(argv=None):
    found = parser(__doc__)
    option = found.add_argument
    option("--dataset", choices=["cifar10", "cifar100", "food101n"], default="cifar10")
    option("--network", choices=NETWORKS, default="resnet32")
    option("--pretrained", action="store_true", help="for ResNet-18, -34 and -50")
    option(
        "--noise", nargs="+", default=["sym40"], help="clean, sym20, pair40, ... or a human label set, such as worst"
    )
    option("--methods", nargs="+", default=["ce", "gce", "ce_mwn", "conf_mwn"], help="train's, and conf_mwn_literal")
    option("--alphas", type=float, nargs="+", default=[0.01, 0.05, 0.1])
    option("--scores", nargs="+", default=["hps"])
    option(
        "--calibration", nargs="+", choices=["clean", "noisy", "nacp"], default=["clean"], help="noisy: as in training"
    )
    option("--temperature", type=float)
    option("--recipe", nargs="+", default=[], metavar="FIELD=VALUE", help="such as every=1 layers=None")
    option("--meta-rows", type=int, default=1000)
    option("--calibration-rows", type=int, help="of the test set; half by default")
    option("--rows", type=int, help="train on this many images only")
    option("--epochs", type=int, default=120)
    option("--warmup-epochs", type=int, default=0)
    option("--learning-rate", type=float, default=0.1)
    option("--weight-decay", type=float, default=5e-4)
    option("--one-cycle", action="store_true", help="in place of the paper's two steps down; better for short runs")
    option("--mixed-precision", action="store_true")
    option("--held-out", action="store_true", help="judge on held-out training images, for tuning")
    option("--minutes", type=float, default=np.inf, help="stop after the epoch in which this time runs out")
    return found.parse_args(argv)


def small_network(n_classes):
    """Four convolutions, the first of which halves the image. One core trains it on over 1,000 images a second."""

    def layer(inputs, outputs, size=3, stride=1):
        return nn.Conv2d(inputs, outputs, size, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()

    body = (*layer(3, 32, 4, 2), nn.MaxPool2d(2), *layer(32, 64), *layer(64, 64), nn.MaxPool2d(2), *layer(64, 128))
    head = (nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, n_classes))
    return nn.Sequential(Standardize(*CIFAR_COLOURS), *body, *head)


def network(name, n_classes, *, pretrained, seed):
    if name == "small":
        with seeded(seed, torch.device("cpu")):
            return small_network(n_classes)
    depth = int(name.removeprefix("resnet"))
    if depth in (18, 34, 50):
        return sl.nets.resnet(depth, n_classes, pretrained=pretrained, seed=seed)
    return sl.nets.cifar_resnet(depth, n_classes, seed=seed)


def recipe_of(args, method):
    recipe = sl.Recipe.literal() if method.endswith("_literal") else sl.Recipe()
    if args.temperature:
        recipe = replace(recipe, set_size=replace(recipe.set_size, temperature=args.temperature))
    changes = (change.split("=") for change in args.recipe)
    return replace(recipe, **{name: value if value.islower() else ast.literal_eval(value) for name, value in changes})


def train_and_predict(args, noise, method, seed, recipe, checkpoint, deadline):
    def stop_if_late(row):
        if time.monotonic() > deadline:
            print(f"Stopped in {noise}, {method}, seed {seed}, after epoch {row['epoch']}. Run it again to go on.")
            sys.exit(UNFINISHED)

    sizes = {"n_meta": args.meta_rows, "n_rows": args.rows, "seed": seed}
    if args.dataset == "food101n":
        data = image_data.food(args.data, **sizes)
    else:
        data = image_data.cifar(args.data, args.dataset, noise, held_out=args.held_out, device=DEVICE, **sizes)
    module = network(args.network, data.n_classes, pretrained=args.pretrained, seed=seed)
    optimizer = torch.optim.SGD(module.parameters(), args.learning_rate, 0.9, weight_decay=args.weight_decay)
    if args.one_cycle:
        steps = args.epochs * round(len(data.noisy) / BATCH)
        scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, args.learning_rate, steps, pct_start=0.15)
    else:
        scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [args.epochs * 2 // 3, args.epochs * 5 // 6])
    result = sl.train(
        module,
        data.noisy,
        data.meta,
        epochs=args.epochs,
        method=method.removesuffix("_literal"),
        alpha=args.alphas[0],
        optimizer=optimizer,
        scheduler=scheduler,
        seed=seed,
        recipe=recipe,
        meta_given=data.meta_given,
        noise_rate=data.noise_rate,
        warmup_epochs=args.warmup_epochs,
        batch_size=BATCH,
        augment=sl.nets.crop_and_flip,
        mixed_precision=args.mixed_precision,
        channels_last=True,
        device=DEVICE,
        checkpoint=checkpoint,
        on_epoch=stop_if_late,
    )
    with torch.no_grad():
        batches = Source(data.test, BATCH).in_order()
        parts = [(logits_of(module, x.to(DEVICE)).softmax(1).cpu(), y.cpu()) for x, y in batches]
    probs, labels = (torch.cat(part).numpy() for part in zip(*parts, strict=True))
    curves = np.empty(0) if result.weight_curves is None else result.weight_curves.to_numpy()
    run = {"probs": probs, "labels": labels, "weight_curves": curves}
    if data.wrong is not None and data.wrong.any():
        run["ranking"] = average_precision_score(
            data.wrong, result.losses if result.p_wrong is None else result.p_wrong
        )
    return run


def trained(args, noise, method, seed, deadline):
    recipe = recipe_of(args, method)
    unrelated = ("data", "results", "seeds", "noise", "methods", "alphas", "scores", "recipe", "temperature", "minutes")
    settings = {key: value for key, value in vars(args).items() if key not in unrelated and "calibration" not in key}
    settings |= {"noise": noise, "method": method, "seed": seed}
    if method.removesuffix("_literal") in META_LOSSES or "conftr" in method:
        settings |= {"recipe": asdict(recipe), "alpha": args.alphas[0]}
    checkpoint = place(args.results, "paper", settings, ".checkpoint")
    run = cached(
        args.results,
        "paper",
        settings,
        lambda: train_and_predict(args, noise, method, seed, recipe, checkpoint, deadline),
    )
    checkpoint.unlink(missing_ok=True)
    return run


def measure(args, run, noise, score, alpha, calibration):
    options = {"noise": 0, "tune": score in ("raps", "saps")}
    if calibration != "clean":
        transition = synthetic(noise, run["probs"].shape[1], image_data.PAIRS.get(args.dataset))
        if transition is None:
            raise SystemExit(f"Noisy calibration needs synthetic noise: the test images have no {noise} labels.")
        options["given"] = lambda split: sl.noise.corrupt(run["labels"], transition, seed=split)
        options |= {"noise": transition, "margin": "none"} if calibration == "nacp" else {}
    figures = over_splits(run["probs"], run["labels"], alpha, n=args.calibration_rows, nonconformity=score, **options)
    return figures | {"AP of wrong labels": run.get("ranking", np.nan)}


def draw_scores(runs, path):
    """The paper's Figures 3 and 5: the true label's HPS and APS score, by method and noise, for the first seed."""
    methods = list(dict.fromkeys(method for _, method in runs))
    figure = Figure(figsize=(3.2 * len(methods), 5), layout="constrained")
    axes = figure.subplots(2, len(methods), squeeze=False, sharex=True, sharey="row")
    for (noise, method), (run, *_) in runs.items():
        own = np.arange(len(run["labels"])), run["labels"]
        for row, (name, scores) in enumerate({"HPS": 1 - run["probs"], "APS": sl.scores.APS()(run["probs"])}.items()):
            axis = axes[row, methods.index(method)]
            axis.hist(scores[own], np.linspace(0, 1, 41), density=True, histtype="step", label=noise)
            axis.set(title=method, xlabel=f"{name} score of the true label")
    axes[0, 0].legend()
    figure.savefig(path)
    print(f"Score histograms: {path}")


def main(args):
    warnings.simplefilter("ignore", sl.SurelabelWarning)
    deadline = time.monotonic() + 60 * args.minutes
    runs = {cell: [] for cell in itertools.product(args.noise, args.methods)}
    for seed, cell in itertools.product(args.seeds, runs):
        runs[cell].append(trained(args, *cell, seed, deadline))
    rows = []
    for noise, calibration, score, alpha, method in itertools.product(
        args.noise, args.calibration, args.scores, args.alphas, args.methods
    ):
        figures = pd.DataFrame(measure(args, run, noise, score, alpha, calibration) for run in runs[noise, method])
        paper = paper_size(
            args.dataset,
            noise,
            method,
            score,
            alpha,
            calibration,
            temperature=args.temperature,
            n=args.calibration_rows,
        )
        cell = {"noise": noise, "calibration": calibration, "score": score, "alpha": str(alpha), "method": method}
        rows.append(
            cell
            | figures.mean().to_dict()
            | {"size": spread(figures["size"]), "paper's size": paper and f"{paper:.2f}"}
        )
    print(f"{args.dataset}, {args.network}, {args.rows or 'all'} images, {args.epochs} epochs, seeds {args.seeds}.")
    print("The paper's sizes are for ResNet-32 and 120 epochs (Food-101N: a pretrained ResNet-50 and 30).\n")
    show(pd.DataFrame(rows))
    draw_scores(runs, args.results / "paper" / "scores.png")


if __name__ == "__main__":
    main(arguments())
