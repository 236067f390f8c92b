"""A plot as an image inside a page."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from surelabel.tables.display import data_uri


def drawn(plot: Callable[..., Any], *inputs: Any, height: float = 3.2, width: float = 4.8) -> str:
    """A plot as an SVG image. Its text stays text, so that the browser can show any alphabet."""
    figure = Figure((width, height), layout="constrained")
    file = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "surelabel"}), warnings.catch_warnings():
        # Matplotlib warns of letters that its own font lacks, and gives those warnings no class of their own.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        plot(*inputs, figure.subplots())
        figure.savefig(file, format="svg", metadata={"Date": None}, transparent=True)
    return data_uri(file.getvalue(), "svg+xml")
