"""Label cells that hold a list: of one label, which is that label, or of several, which isn't supported."""

import ast
import re
from contextlib import suppress
from typing import Any

import numpy as np

JOINT = "|"
_LIST = re.compile(r"""\[\s*(?:['"].*['"]|\d+)?\s*\]""", re.DOTALL)  # [0, 10] may be an interval


def is_list(cell: Any) -> bool:
    return isinstance(cell, list | tuple | np.ndarray)


def unlisted(cell: Any) -> Any:
    """The label of a cell that holds a list: its only label, None if it is empty, or its sorted labels joined.

    The list may be written as text, as a CSV holds it. Any other cell stays as it is.
    """
    if isinstance(cell, str) and len(cell) < 2000 and _LIST.fullmatch(cell.strip()):
        with_commas = re.sub(r"""(?<=['"])\s+(?=['"])""", ",", cell.strip())  # NumPy prints none
        with suppress(ValueError, SyntaxError):
            cell = ast.literal_eval(with_commas)
    if not is_list(cell) or any(is_list(part) or isinstance(part, dict | bytes) for part in cell):
        return cell
    labels = {part.item() if isinstance(part, np.generic) else part for part in cell} - {None}
    if len(labels) > 1:
        return JOINT.join(sorted(map(str, labels)))
    return next(iter(labels), None)
