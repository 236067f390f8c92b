"""How results show themselves in a notebook, and how their rows join the user's own."""

from html import escape
from typing import Any

import pandas as pd
from scipy import sparse

from surelabel.core.arrays import to_numpy_or_pandas
from surelabel.core.errors import InputError

SHOWN_ROWS = 5
LONGEST_CELL = 60  # characters


def view(headline: str, claim: object, rows: pd.DataFrame | None = None, *, remarks: Any = ()) -> str:
    """HTML without styles of its own, so that it suits any theme."""
    parts = [f"<p><b>{escape(headline)}</b></p>", *(f"<p>{escape(str(text))}</p>" for text in (claim, *remarks))]
    if rows is not None and len(rows):
        parts.append(rows.head(SHOWN_ROWS).map(_short).to_html(border=0))
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _short(cell: Any) -> str:
    text = f"{cell:.3g}" if isinstance(cell, float) and abs(cell) < 1 else str(cell)
    return text if len(text) <= LONGEST_CELL else f"{text[:LONGEST_CELL]}…"


def joined(results: pd.DataFrame, data: Any) -> pd.DataFrame:
    """Results in the input's order, with the index and the columns of ``data``, which may be only an index."""
    if data is None:
        return results
    data = to_numpy_or_pandas(data)
    if sparse.issparse(data) or getattr(data, "ndim", 1) > 2:
        raise InputError("data must be a table, a column or an index. Images and sparse matrices can't be joined.")
    data = pd.DataFrame(index=data) if isinstance(data, pd.Index) else pd.DataFrame(data)
    if len(data) != len(results):
        raise InputError(f"data has {len(data):,} rows, and this result has {len(results):,}.")
    taken = {*results.columns, *data.columns}
    data = data.rename(columns={name: _prefixed(name, taken) for name in results.columns})
    return pd.concat([results, data.set_axis(results.index)], axis=1).set_axis(data.index)


def _prefixed(name: str, taken: set[Any]) -> str:
    while name in taken:
        name = f"data_{name}"
    return name
