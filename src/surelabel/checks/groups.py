"""Rows that resemble one another for a reason other than their class: a group, such as one customer's, or copies.

If copies are duplicated records, a calibration row with one in training is unlike any new row, so they must go. If rows
repeat by nature, new rows have copies in training too, and only keeping them is exact. The table can't tell which.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from surelabel.checks.answers import CodedAnswers
from surelabel.checks.drawing import CALIBRATION_SHARE, role_draws
from surelabel.checks.reasons import Reason, such_as
from surelabel.core.errors import InputError, warn
from surelabel.core.labels import MISSING, Column, rows_by_class

ENOUGH_GROUPS = 100  # so many are held out where nothing is verified, if there are that many
TOLERATED_LOSS = 0.2  # this times alpha is the coverage that may be lost at worst, which is one point at 95%
MOST_SHARED = 0.1  # beyond this, fewer than ten groups count, whatever alpha is
LEAST_LEFT = 0.1  # this share of the rows must survive the removal of the calibration rows' copies
FEW_COPIES = 0.2  # up to this times alpha of the rows may have copies, for those to pass as stray duplicates

SEPARATE_OBSERVATIONS = "Rows with the same features are separate observations, not duplicates."
NO_NEW_COPIES = "New rows aren't copies of the table's rows."
COPIES_ADVICE = (
    "Delete duplicated records before sampling. If rows repeat by nature, pass --keep-copies (keep_copies=True)."
)
REPEATED_IDS = (
    "Some ids repeat, so the rows that share one are taken as a group, and rows are named by position. If that is "
    "right, name the column with --group (groups=) instead. If each row is one person's vote, add --annotator."
)


@dataclass(frozen=True)
class Spread:
    """How calibration rows are spread over groups.

    If a group's rows are all alike, ``shared`` is also about the coverage that counting them as independent loses.

    Attributes:
        shared: the chance that two of them, drawn at random, are different rows of one group.
    """

    rows: int
    shared: float

    @property
    def effective_groups(self) -> float:
        """The number of equal groups that would be as good."""
        return self.rows / (1 + self.rows * self.shared)

    def too_few(self, alpha: float) -> bool:
        return self.shared > min(alpha, MOST_SHARED)

    def aim(self, alpha: float) -> float:
        """The miss rate to calibrate for. It never makes sets full that otherwise wouldn't be."""
        margin = 0 if self.too_few(alpha) else max(0, (1 - alpha) * self.shared - TOLERATED_LOSS * alpha)
        return min(alpha, max(alpha - margin, 1.001 / (self.rows + 1)))


@dataclass(frozen=True)
class Groups:
    """Each has an entry for every row.

    Attributes:
        numbers: equal within a group.
        draws: a random number that belongs to the group's name.
        calibrates: the group's checked rows calibrate sets. Such groups hold half of the table at most.
    """

    numbers: np.ndarray
    draws: np.ndarray
    calibrates: np.ndarray

    @classmethod
    def of(cls, groups: Any, repeated_ids: Any, n_rows: int | None, seed: int) -> "Groups | None":
        """None if every row is alone. A row with no group's name is a group of its own."""
        named = {"groups": groups, "ids": repeated_ids}
        columns = [Column.of(part, name, length=n_rows) for name, part in named.items() if part is not None]
        if not columns:
            return None
        numbers = linked(*(column.index for column in columns))
        _, firsts, sizes = np.unique(numbers, return_index=True, return_counts=True)
        if len(sizes) == len(numbers):
            return None
        if len(sizes) == 1:
            raise InputError("Every row is in one group, so none can be held out. Two groups or more are needed.")
        names = np.where(columns[0].index[firsts] == MISSING, firsts, columns[0].at(firsts))
        draws = role_draws(names, seed)
        order = np.argsort(draws)
        room = CALIBRATION_SHARE * len(numbers)
        calibrates = (draws < CALIBRATION_SHARE) & (sizes <= room)
        calibrates[order] &= np.cumsum((sizes * calibrates)[order]) <= room
        return cls(numbers, draws[numbers], calibrates[numbers])

    def held_out(self, labelled: CodedAnswers, size: int) -> CodedAnswers:
        """Whole groups with about ``size`` of these rows; more if that makes too few groups."""
        free = labelled.where(self.calibrates[labelled.rows])
        rising = np.sort(self.draws[free.rows])
        enough_rows = rising[:size].max(initial=0)
        enough_groups = np.unique(rising)[:ENOUGH_GROUPS].max(initial=0)
        return free.where(self.draws[free.rows] <= max(enough_rows, enough_groups))

    def spread(self, calibration: CodedAnswers, least_of_a_class: int | None) -> Spread:
        """The least even spread of these rows, and of the whole table, whose largest groups they may have missed.

        With ``least_of_a_class``, each class that has so many of these rows is looked at too.
        """
        calibrating = self.numbers[calibration.rows]
        parts = [self.numbers, calibrating]
        if least_of_a_class is not None and len(calibration):
            classes = rows_by_class(calibration.codes, max(1, int(calibration.codes.max()) + 1))
            parts += [calibrating[rows] for rows in classes if len(rows) >= least_of_a_class]
        return Spread(len(calibration), max(_shared(part) for part in parts if len(part)))


def _shared(numbers: np.ndarray) -> float:
    """The chance that two of these rows, drawn at random, are different rows of one group."""
    sizes = np.unique(numbers, return_counts=True)[1]
    return float(sizes @ (sizes - 1) / sizes.sum() ** 2)


def linked(*indexes: np.ndarray) -> np.ndarray:
    """Numbers from 0, equal for rows that are joined by equal entries in any index. MISSING joins nothing."""
    n_rows = len(indexes[0])
    rows = []
    entries = []  # in the graph, each index's entries are nodes that follow those of the rows
    for place, index in enumerate(indexes, 1):
        filled = np.flatnonzero(index != MISSING)
        rows.append(filled)
        entries.append(index[filled] + n_rows * place)
    edges = (np.concatenate(rows), np.concatenate(entries))
    n_nodes = n_rows * (len(indexes) + 1)
    graph = sparse.coo_array((np.ones(len(edges[0]), dtype=bool), edges), shape=(n_nodes, n_nodes))
    components = connected_components(graph, directed=False)[1]
    return np.unique(components[:n_rows], return_inverse=True)[1]


def ids_and_groups(ids: Any, groups: Any, n_rows: int | None, seed: int) -> tuple[Any, Groups | None]:
    """Ids that repeat name no rows, and are taken as groups."""
    index = np.empty(0, np.intp) if ids is None else Column.of(ids, "ids", length=n_rows).index
    if np.bincount(index[index != MISSING]).max(initial=0) <= 1:
        return ids, Groups.of(groups, None, n_rows, seed)
    warn(REPEATED_IDS)
    return None, Groups.of(groups, ids, n_rows, seed)


@dataclass(frozen=True)
class Copies:
    """What becomes of rows with the same features.

    Attributes:
        share: of the rows have a copy.
        declared: the user says that they are separate observations.
        too_many: the features take so few values that holding out every copy would leave next to nothing. That
            depends on how many rows are verified, and not on which.
        example: two rows that are copies, if there are any.
    """

    share: float
    declared: bool
    too_many: bool
    example: np.ndarray

    @classmethod
    def of(cls, numbers: np.ndarray, groups: np.ndarray, held_out: float, *, keep: bool) -> "Copies":
        """``numbers`` are equal for copies, and the share ``held_out`` of the rows calibrate.

        Copies within one of the ``groups`` stay together anyway, and count as one row.
        """
        pairs = np.unique(numbers.astype(np.int64) * len(groups) + groups)  # of a set of copies and a group
        sizes = np.bincount(pairs // len(groups))[numbers]
        left = np.mean((1 - held_out) ** sizes)
        example = np.flatnonzero(numbers == numbers[np.argmax(sizes > 1)])[:2]
        return cls(float(np.mean(sizes > 1)), declared=keep, too_many=bool(left < LEAST_LEFT), example=example)

    @property
    def kept(self) -> bool:
        """Whether a calibration row's copies stay in training."""
        return self.declared or self.too_many

    def reasons(self, alpha: float) -> list[Reason]:
        assumption = SEPARATE_OBSERVATIONS if self.kept else NO_NEW_COPIES
        stray = not self.too_many and self.share <= FEW_COPIES * alpha
        if self.declared or stray:
            return [Reason("copies", "exact", assumption)] if self.share else []
        fate = "so many that they had to stay in training" if self.too_many else "which new rows may have too"
        advice = f"{self.share:.1%} of the rows have a copy ({such_as([self.example])}), {fate}. {COPIES_ADVICE}"
        return [Reason("copies", "approximate", assumption, advice)]
