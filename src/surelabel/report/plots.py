"""The report's plots. Each draws on ``ax``, or on pyplot's current axis, and returns the axis."""

import unicodedata
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from surelabel.audit.result import Audit
from surelabel.conformal import metrics
from surelabel.conformal.acceptance import CONFIDENCE, expected_shares
from surelabel.conformal.predictor import SetPredictor
from surelabel.conformal.sets import PredictionSets
from surelabel.core.errors import InputError
from surelabel.core.guarantee import percent

if TYPE_CHECKING:
    from surelabel.training.monitor import TrainingResult

BLUE = "#2563a8"
ORANGE = "#c8601a"
GREY = "#667085"
MOST_CLASSES = 20
FEW_CLASSES = 12  # with no more, there is room for larger names and a figure in each cell
LONGEST_NAME = 18  # in Latin letters, of which a Chinese or Japanese one takes two
CURVE_POINTS = 300


def _axis(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.gca()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def fit_whole(names: Iterable[object]) -> bool:
    """Whether an axis shows these names uncut."""
    return all(_width(str(name)) <= LONGEST_NAME for name in names)


def _cut(text: str) -> str:
    if fit_whole([text]):
        return text
    half = (LONGEST_NAME - 1) * len(text) // (2 * _width(text))
    return f"{text[:half]}…{text[-half:]}"


def _shared_start(names: list[str]) -> int:
    """How many letters all the names start with, if that is more than a few."""
    for at, letters in enumerate(zip(*names, strict=False)):
        if len(set(letters)) > 1:
            return at if at > 3 else 0
    return 0


def _short_names(names: list[str]) -> list[str]:
    """Long names lose the start and the end that all share, then their middle. Any twins that remain are numbered."""
    if not fit_whole(names) and len(names) > 1:
        start = _shared_start(names)
        end = _shared_start([name[::-1] for name in names])
        before = "…" if start else ""
        after = "…" if end else ""
        names = [before + name[start : len(name) - end] + after for name in names]
    short = [_cut(name) for name in names]
    return [f"{name} ({at})" if short.count(name) > 1 else name for at, name in enumerate(short, 1)]


def _name_ticks(axis: Any, names: Iterable[object], **style: Any) -> None:
    short = _short_names([str(name) for name in names])
    size = 9 if len(short) <= FEW_CLASSES else 8
    axis.set_ticks(range(len(short)), short, parse_math=False, fontsize=size, **style)


def _most_confused(audit: Audit, most: int) -> np.ndarray:
    """The rising codes of the classes in the commonest mistakes, and of other classes while there is room."""
    names = audit.confused_pairs(most=most * most)[["true", "given"]].to_numpy().ravel()
    codes = {name: code for code, name in enumerate(audit.classes.tolist())}
    confused = [codes[name] for name in names]
    in_order = list(dict.fromkeys([*confused, *range(len(audit.classes))]))
    return np.sort(in_order[:most])


def confusion(audit: Audit, ax: Axes | None = None, *, most: int = MOST_CLASSES) -> Axes:
    """A heat map of the mistakes, as shares of each true class. With many classes, those of the commonest mistakes.

    Examples:
        >>> import surelabel as sl
        >>> audit = sl.find_label_errors(["a"] * 6 + ["b"] * 4, [[0.9, 0.1]] * 5 + [[0.1, 0.9]] * 5)
        >>> confusion(audit).get_xlabel()
        'Given label'
    """
    ax = _axis(ax)
    n_classes = len(audit.classes)
    shown = _most_confused(audit, most)
    shares = np.ma.masked_array(audit.transition_among(shown), np.eye(len(shown), dtype=bool))
    top = max(shares.max(), 0.01)
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=top, aspect="auto", interpolation="none")
    slant: dict[str, Any]
    if len(shown) > FEW_CLASSES:
        slant = {"rotation": 90}
        ax.figure.colorbar(image, ax=ax, format=PercentFormatter(1), label="Share of the true class")
    else:
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        for true, given in np.argwhere(shares.filled(0) >= 0.005):
            colour = "white" if shares[true, given] > 0.6 * top else "black"
            ax.text(given, true, f"{shares[true, given]:.0%}", ha="center", va="center", fontsize=8, color=colour)
    _name_ticks(ax.xaxis, audit.classes[shown], **slant)
    _name_ticks(ax.yaxis, audit.classes[shown])
    ax.set(xlabel="Given label", ylabel="True class")
    if len(shown) < n_classes:
        ax.set_title(f"The {len(shown)} most confused of {n_classes:,} classes", fontsize=10)
    return ax


def review_curve(audit: Audit, ax: Axes | None = None) -> Axes:
    """Estimated precision and recall against the number of rows reviewed.

    Examples:
        >>> import surelabel as sl
        >>> audit = sl.find_label_errors(["a"] * 6 + ["b"] * 4, [[0.9, 0.1]] * 5 + [[0.1, 0.9]] * 5)
        >>> _ = review_curve(audit).set_title("How far to check")
    """
    ax = _axis(ax)
    curve = audit.review_curve()
    curve = curve[: max(20, int(3 * audit.noise_rate * len(curve)))]
    curve = curve[:: max(1, len(curve) // CURVE_POINTS)]
    ax.plot(curve["depth"], curve["precision"], color=BLUE, label="Share of those rows that are wrong")
    ax.plot(curve["depth"], curve["recall"], color=ORANGE, label="Share of all wrong labels found")
    if flagged := int(np.sum(audit.flagged & ~audit.checked)):
        ax.axvline(flagged, color=GREY, linestyle=":", label="Number flagged")
    ax.set(xlabel="Rows checked, from the top of the list", ylim=(0, 1.03))
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(frameon=False, fontsize=9)
    return ax


def set_sizes(sets: Any, ax: Axes | None = None) -> Axes:
    """The share of sets of each size.

    Examples:
        >>> _ = set_sizes(np.array([[True, False], [True, True]])).set_title("Set sizes")
    """
    ax = _axis(ax)
    counts = np.trim_zeros(metrics.size_histogram(sets), "b")
    sizes = np.flatnonzero(counts)
    ax.bar(sizes, counts[sizes] / counts.sum(), color=BLUE)
    ax.set(xlabel="Labels in the set", ylabel="Share of rows", xlim=(-0.6, max(len(counts), 3) - 0.4))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return ax


def coverage_by_class(sets: PredictionSets, labels: Any, ax: Axes | None = None, *, most: int = MOST_CLASSES) -> Axes:
    """Each class's coverage with its 95% interval, against the target. With many classes, the least covered.

    Examples:
        >>> import surelabel as sl
        >>> predictor = sl.calibrate(["a", "b"] * 20, [[0.8, 0.2], [0.3, 0.7]] * 20, noise=0, alpha=0.1)
        >>> sets = predictor.predict([[0.9, 0.1], [0.2, 0.8]])
        >>> _ = coverage_by_class(sets, ["a", "b"]).set_title("Coverage")
    """
    ax = _axis(ax)
    table = metrics.coverage_by_class(sets, labels).dropna()
    shown = table.sort_values(["coverage", "high"])[:most]
    errors = [shown["coverage"] - shown["low"], shown["high"] - shown["coverage"]]
    ax.errorbar(shown["coverage"], range(len(shown)), xerr=errors, fmt="o", color=BLUE, ecolor="#a9c2e0")
    ax.axvline(1 - sets.alpha, color=ORANGE, linestyle=":")
    _name_ticks(ax.yaxis, shown.index)
    ax.set(xlabel=f"Sets that hold the label (target {percent(1 - sets.alpha)})", ylim=(len(shown) - 0.5, -0.5))
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    if len(shown) < len(table):
        ax.set_title(f"The {len(shown)} least covered of {len(table):,} classes", fontsize=10)
    return ax


def weight_curve(result: "TrainingResult", ax: Axes | None = None) -> Axes:
    """The weight that a row gets for its loss: after the first epoch, halfway and at the end.

    Examples:
        >>> import torch, surelabel as sl
        >>> rows = torch.utils.data.TensorDataset(torch.eye(2).repeat(100, 1), torch.arange(200) % 2)
        >>> result = sl.train(torch.nn.Linear(2, 2), rows, rows, epochs=2, alpha=0.1)
        >>> _ = weight_curve(result).set_title("Learned weights")
    """
    curves = result.weight_curves
    if curves is None:
        raise InputError("Only conf_mwn and ce_mwn learn a weight curve.")
    ax = _axis(ax)
    opacities = {0: 0.25, len(curves) // 2: 0.55, len(curves) - 1: 1.0}
    for at, opacity in opacities.items():
        ax.plot(curves.columns, curves.iloc[at], color=BLUE, alpha=opacity, label=f"After pass {curves.index[at]}")
    ax.set(xlabel="How much the model disputes the label (its loss)", ylabel="Weight", ylim=(0, 1.03))
    ax.legend(frameon=False, fontsize=9)
    return ax


def acceptance_curve(predictor: SetPredictor, ax: Axes | None = None) -> Axes:
    """The share of predictions that would be accepted, against the share of mistakes allowed. It comes from the meta
    rows alone, so choosing ``max_error`` by it spends no guarantee.

    Examples:
        >>> import surelabel as sl
        >>> probs = np.random.default_rng(0).dirichlet([0.2, 0.2], 1000)
        >>> true = (np.random.default_rng(1).random(1000) < probs[:, 1]).astype(int)
        >>> _ = acceptance_curve(sl.calibrate(true, probs, verified=true)).set_title("Choose max_error")
    """
    meta = predictor.rehearsal
    rule = predictor.acceptance
    if not meta:
        raise InputError("This plot needs verified rows and, for a classifier, max_error or the method auto.")
    ax = _axis(ax)
    allowed = rule.max_error if rule else 0
    top = float(np.clip(1.5 * max(meta.wrong.mean(), allowed), 0.05, 0.99))
    errors = np.linspace(0, top, 21)[1:]
    rows = int(predictor.effective_groups or predictor.n_calibration)
    shares = expected_shares(meta, rows, errors, rule.confidence if rule else CONFIDENCE)
    ax.plot([0, *errors], [0, *shares], color=BLUE, alpha=0.4 if rule else 1, label="A forecast, before calibration")
    if rule:
        share = meta.share_accepted(rule.threshold)
        label = f"Yours: {share:.0%}, with at most {percent(rule.max_error)} wrong"
        ax.plot(rule.max_error, share, "o", color=ORANGE, markersize=9, clip_on=False, label=label)
        ax.legend(frameon=False, fontsize=9)
    ax.set(xlabel="Mistakes allowed among the accepted", ylabel="Predictions accepted", xlim=(0, top), ylim=(0, 1.03))
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    return ax


def intervals(frame: pd.DataFrame, ax: Axes | None = None, *, label: str = "True share", shares: bool = True) -> Axes:
    """A dot and a bar for each line of ``result.shares()``. With segments, each class has a block of them.

    For ``result.mean()``, pass a ``label`` and ``shares=False``.

    Examples:
        >>> import surelabel as sl
        >>> labels = np.arange(1000) % 3
        >>> _ = intervals(sl.clean(labels, lambda rows: labels[rows], target=0.05).shares()).set_title("Classes")
    """
    ax = _axis(ax)
    if frame.index.nlevels > 1:
        frame = frame.iloc[np.argsort(pd.factorize(frame.index.get_level_values(-1))[0], kind="stable")]
    levels = [[str(name) for name in frame.index.get_level_values(level)] for level in range(frame.index.nlevels)]
    short = [dict(zip(dict.fromkeys(names), _short_names([*dict.fromkeys(names)]), strict=True)) for names in levels]
    names = [": ".join(cut[name] for cut, name in zip(short, line, strict=True)) for line in zip(*levels, strict=True)]
    blocks = pd.factorize(frame.index.get_level_values(-1))[0] * (frame.index.nlevels > 1)
    heights = np.arange(len(frame)) + blocks / 2
    colours = [ORANGE if block % 2 else BLUE for block in blocks]
    ax.hlines(heights, frame["low"], frame["high"], colours, linewidth=5, alpha=0.35)
    ax.scatter(frame["value"], heights, 20, colours, zorder=3)
    ax.set_yticks(heights, names, parse_math=False, fontsize=9)
    ax.set_ylim(heights[-1] + 0.7, -0.7)
    if shares:
        ax.axvline(0, color=GREY, linewidth=0.8)
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(axis="x", alpha=0.25)
    ax.set_xlabel(f"{label}, with its 95% interval")
    return ax
