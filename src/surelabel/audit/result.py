"""What ``find_label_errors`` returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from surelabel.audit import joint as matrices
from surelabel.audit.annotators import Panel
from surelabel.audit.health import Health
from surelabel.audit.rate import best_guess
from surelabel.core.errors import InputError
from surelabel.core.guarantee import Guarantee
from surelabel.core.labels import class_array, class_counts, decode
from surelabel.core.notebook import SHOWN_ROWS, joined, view
from surelabel.core.schema import Stored


class Ranked:
    """What every audit says of the order of its rows. ``_given`` is negative where a row has no label."""

    p_wrong: np.ndarray
    checked: np.ndarray
    flagged: np.ndarray
    guarantee: Guarantee
    noise_rate: Any
    noise_guarantee: Guarantee
    _given: np.ndarray
    _suspicion: np.ndarray
    _health: Health | None

    @property
    def _labels(self) -> np.ndarray:
        raise NotImplementedError

    def to_frame(self, data: Any = None) -> pd.DataFrame:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        headline = f"{self.flagged.sum():,} of {len(self.flagged):,} rows flagged"
        remarks = []
        if self.noise_rate is not None:
            remarks.append(f"About {self.noise_rate:.1%} of the labels are wrong. {self.noise_guarantee.headline}.")
        suspects = self.to_frame().loc[self.suspects[:SHOWN_ROWS]].drop(columns="row")
        return view(headline, self.guarantee, suspects, remarks=remarks)

    @property
    def duplicates(self) -> pd.DataFrame | None:
        """The rows that have a copy or a near-copy, by ``set``, with the sets whose ``labels_disagree`` first. The
        ``distance`` to the ``nearest`` is a share of the usual one, and 0 for a copy. It is None without ``X``."""
        return self._health.duplicates(self._labels) if self._health else None

    @property
    def outliers(self) -> pd.DataFrame | None:
        """Every row, the farthest from its neighbours first. That ``distance`` is a multiple of the usual one, and
        those that stand out are ``flagged``. It is None without ``X``."""
        return self._health.outliers(self._labels) if self._health else None

    @cached_property
    def ranking(self) -> np.ndarray:
        """Row positions, likeliest wrong first."""
        return np.argsort(-self._suspicion, kind="stable")

    @property
    def suspects(self) -> np.ndarray:
        """The ranking without the rows that are checked or have no label."""
        is_open = ~self.checked & (self._given >= 0)
        return self.ranking[is_open[self.ranking]]

    def review_curve(self) -> pd.DataFrame:
        """What reviewing the unchecked rows in ranked order should find, by ``p_wrong``. It carries no guarantee.

        At each ``depth``: ``precision``, the wrong share of the rows so far, and ``recall``, their share of all
        the wrong labels still unchecked.
        """
        found = np.cumsum(self.p_wrong[self.suspects])
        depth = np.arange(1, len(found) + 1)
        return pd.DataFrame({"depth": depth, "precision": found / depth, "recall": found / found.max(initial=1e-300)})


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Audit(Ranked, Stored):
    """The verdict on a data set's labels. Per-row arrays follow the input; matrices have rows true and columns given.

    Attributes:
        rule: the rule that chose the flags.
        flagged: the rows listed as wrong. A verified row is flagged if its check found it wrong.
        p_wrong: each label's chance of being wrong; 0 or 1 where it was verified, and 0 where there is none.
        checked: which rows were verified or corrected.
        p_values: under the ``fdr`` rule, each row's p-value (1 for rows that weren't tested); else None.
        cells: under the conformalized rule, the (n, K) cells that each row is in; else None.
        guarantee: what ``flagged`` rests on.
        noise_rate, noise_interval: the share of wrong labels and its 95% interval, which is None without a random
            sample, and 0 to 1 from one that is spent.
        noise_guarantee: what those rest on.
        thresholds: Confident Learning's t_j.
    """

    classes: np.ndarray
    rule: str
    flagged: np.ndarray
    p_wrong: np.ndarray
    checked: np.ndarray
    p_values: np.ndarray | None
    cells: np.ndarray | None
    guarantee: Guarantee
    noise_rate: float
    noise_interval: tuple[float, float] | None
    noise_guarantee: Guarantee
    thresholds: np.ndarray
    _joint: np.ndarray  # this and the next are narrow matrices (see joint.py), or square ones in format 1
    _confident_joint: np.ndarray
    _given: np.ndarray
    _suggested: np.ndarray  # codes into the classes followed by _strays
    _strays: list[Any]  # verified labels outside the class list
    _suspicion: np.ndarray
    _class_rates: np.ndarray  # for each class: the rate, its interval's ends, and the rows checked
    _panel: Panel | None = None
    _health: Health | None = None
    _alike: np.ndarray | None = None  # as alike_pairs gives them

    @property
    def _labels(self) -> np.ndarray:
        return decode(self._given, self.classes)

    @property
    def alike_classes(self) -> pd.DataFrame | None:
        """Pairs of classes that the model can't tell apart, though it can tell others. ``told_apart`` is how often it
        ranks a row of each rightly, where 0.5 is chance. Merge them, or write a guide. It is None without a model."""
        if self._alike is None:
            return None
        first, second = self.classes[self._alike[:, :2].astype(np.intp)].T
        return pd.DataFrame({"first": first, "second": second, "told_apart": self._alike[:, 2]})

    @cached_property
    def suggested(self) -> np.ndarray:
        """Each row's best label: the verified one; the likeliest other if it is flagged, probably wrong or
        unlabelled; and otherwise its own. With votes it is the consensus, the likeliest label of all."""
        return decode(self._suggested, class_array([*self.classes.tolist(), *self._strays]))

    @property
    def p_suggested(self) -> np.ndarray | None:
        """With votes, the chance that each row's consensus is right."""
        return self._panel.p_suggested if self._panel else None

    @property
    def annotators(self) -> pd.DataFrame | None:
        """With votes, a row for each annotator, in the votes' order.

        It has their ``votes``, how many of those were on ``checked`` rows, their ``accuracy`` with a 95% interval from
        ``low`` to ``high``, their ``rank`` (missing under 20 votes), their commonest ``confusions`` as (true, given,
        votes), and a ``remark``. ``rests_on`` is ``checks`` from 30 votes on verified rows. Otherwise it is
        ``agreement``, which is blind to the mistakes that annotators share.
        """
        return self._panel.frame(self.classes) if self._panel else None

    @property
    def agreement(self) -> float | None:
        """Krippendorff's α of the votes: 1 if they always agree, and 0 if by chance alone. None without any to pair."""
        return self._panel.agreement if self._panel else None

    def more_votes(self, n: int = 100) -> pd.DataFrame:
        """The rows where one more vote is worth most, with their ``votes`` so far and the ``gain`` in the chance of a
        right consensus.

        The checks don't affect this list, and verified rows are listed like any other. If they got no further votes,
        they would no longer be a fair sample of the table.
        """
        if not self._panel:
            raise InputError("This audit is of single labels. Pass surelabel.Votes as the labels.")
        rows = np.argsort(-self._panel.gains, kind="stable")[:n]
        return pd.DataFrame({"row": rows, "votes": self._panel.counts[rows], "gain": self._panel.gains[rows]}, rows)

    @property
    def joint(self) -> np.ndarray:
        """The estimated share of rows in each cell. With verified rows it comes from the model behind ``p_wrong``;
        without, it is Confident Learning's calibrated confident joint."""
        return matrices.square(self._joint, self._used)

    @property
    def confident_joint(self) -> np.ndarray:
        """Confident Learning's counts before calibration."""
        return matrices.square(self._confident_joint, self._used)

    @property
    def _used(self) -> np.ndarray:
        """The given label of each column that is held."""
        n_classes, n_columns = self._joint.shape
        if n_columns == n_classes:
            return np.arange(n_classes)
        return np.flatnonzero(class_counts(self._given, n_classes))

    @property
    def transition(self) -> np.ndarray:
        """P(given = column | true = row)."""
        return matrices.transition(self.joint)

    @property
    def inverse(self) -> np.ndarray:
        """P(true = row | given = column)."""
        return matrices.inverse(self.joint)

    @property
    def priors(self) -> np.ndarray:
        """Each class's share of the true labels."""
        return self._joint.sum(axis=1)

    def confused_pairs(self, *, most: int = 10) -> pd.DataFrame:
        """The commonest mistakes: ``true``, ``given``, the estimated ``rows`` and their ``share`` of the class."""
        used = self._used
        mistakes = self._joint.copy()
        mistakes[matrices.diagonal(used)] = 0
        cells = np.argsort(-mistakes, axis=None, kind="stable")[: min(most, np.count_nonzero(mistakes))]
        true, columns = np.divmod(cells, len(used))
        share_of_table = mistakes[true, columns]
        return pd.DataFrame(
            {
                "true": self.classes[true],
                "given": self.classes[used[columns]],
                "rows": share_of_table * np.count_nonzero(self._given >= 0),
                "share": share_of_table / self.priors[true],
            }
        )

    def transition_among(self, codes: np.ndarray) -> np.ndarray:
        """Some classes' rows and columns of ``transition``, by their positions, without making the whole of it."""
        cells = self._joint[codes] @ (self._used[:, None] == codes)
        priors = self.priors[codes, None]
        return np.divide(cells, priors, out=np.eye(len(codes)), where=priors > 0)

    def noise_by_class(self) -> pd.DataFrame:
        """For each given label: its ``rows``, how many were ``checked`` and ``flagged``, and the share that is wrong
        (``noise_rate``) with a 95% interval from ``low`` to ``high``, which is 0 to 1 without checked rows."""
        rate, low, high, checked = self._class_rates.T
        columns = {
            "rows": class_counts(self._given, len(self.classes)),
            "checked": checked.astype(int),
            "flagged": class_counts(self._given[self.flagged], len(self.classes)),
            "noise_rate": rate,
            "low": low,
            "high": high,
        }
        return pd.DataFrame(columns, index=pd.Index(self.classes, name="given_label"))

    def least_reliable(self) -> pd.DataFrame:
        """``noise_by_class`` for the labels in use, worst first by ``best_guess``, which is steadier than
        ``noise_rate``: it leans on the class's mean ``p_wrong`` where checks are few."""
        table = self.noise_by_class()
        labelled = self._given >= 0
        expected = np.bincount(self._given[labelled], self.p_wrong[labelled], len(table))
        guess = best_guess(table["noise_rate"], expected / table["rows"].clip(1), table["checked"])
        table = table.assign(best_guess=guess.clip(table["low"], table["high"]))
        return table[table["rows"] > 0].sort_values("best_guess", ascending=False, kind="stable")

    def to_frame(self, data: Any = None) -> pd.DataFrame:
        """Every row, likeliest wrong first, indexed by its position.

        Args:
            data: the rows that went in, whose index it then has and whose columns it joins; or only their index.
        """
        columns = {
            "row": np.arange(len(self._given)),
            "given_label": self._labels,
            "suggested_label": self.suggested,
            "p_wrong": self.p_wrong,
            "flagged": self.flagged,
        }
        if self._panel:
            columns["p_suggested"] = self._panel.p_suggested
        return joined(pd.DataFrame(columns), data).iloc[self.ranking]

    def __repr__(self) -> str:
        return (
            f"<Audit: {self.flagged.sum():,} of {len(self.flagged):,} rows flagged by {self.rule}; "
            f"about {self.noise_rate:.1%} of labels wrong. {self.guarantee.headline}.>"
        )
