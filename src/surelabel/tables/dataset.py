"""A user's labelled table: its labels, its row names, and the columns worth learning from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surelabel.checks.groups import REPEATED_IDS, linked
from surelabel.core.errors import InputError, quoted, warn
from surelabel.core.labels import check_class_count
from surelabel.core.probs import open_array
from surelabel.core.votes import Votes
from surelabel.features.images import holds_files, holds_image_urls, holds_images
from surelabel.features.kinds import check_width, is_flat
from surelabel.features.readings import Notation
from surelabel.kinds.classes import ClassKind
from surelabel.kinds.contract import Kind
from surelabel.kinds.labels import CLASS, Labels, check_kind, for_classes_only
from surelabel.kinds.tags import TagsKind
from surelabel.tables import image_folders
from surelabel.tables.fingerprints import Fingerprints
from surelabel.tables.headers import name_key
from surelabel.tables.hugging_face import ClassNames
from surelabel.tables.image_folders import LABEL, PATH
from surelabel.tables.kind_columns import read_column
from surelabel.tables.reading import Table, read_table
from surelabel.tables.spellings import merged_labels, names_in
from surelabel.tables.useless import INDEX_NAME, copies_label, is_id, why_useless
from surelabel.tables.vote_tables import CONSENSUS, PROBABILITY, SOURCE, items_of

ID = "the id"  # this and the next two are reasons that a column is reserved
GROUP = "the group"
EVIDENCE = "evidence"
IGNORED = "ignored"
ANSWERS = "the verified labels"
EMBEDDINGS = "(embeddings)"  # the column that a file of embeddings becomes


@dataclass(frozen=True)
class Dataset:
    """A table with a label column.

    Attributes:
        labels: one a row, with None where missing.
        ids: each row's id as text, if an id column was named.
        reserved: the columns that have a role or are ignored, each with the reason that it isn't a feature.
        groups: each row's group, if a column of them was named.
        evidence_columns: those that bear on the labels. One may mark the groups too, as an annotator's name does.
        votes: if the file holds several annotators' labels. The table then has one row an item, and their plurality.
        kind: what a label is. Unless that is a class, the ``labels`` are the kind's texts.
        class_names: if the file holds the classes' numbers. The table and the labels then have their names.
    """

    table: Table
    label: str
    labels: np.ndarray
    ids: np.ndarray | None
    reserved: dict[str, str]
    groups: np.ndarray | None = None
    evidence_columns: tuple[str, ...] = ()
    votes: Votes | None = None
    kind: Kind = field(default_factory=ClassKind)
    class_names: ClassNames = field(default_factory=ClassNames)

    @classmethod
    def read(
        cls,
        path: Path,
        label: str | Sequence[str] | None,
        *,
        annotator: str | None = None,
        id_column: str | None = None,
        group: str | None = None,
        ignore: Sequence[str] = (),
        evidence: Sequence[str] = (),
        encoding: str | None = None,
        kind: str = CLASS,
        tolerance: float | None = None,
        known: Sequence[Any] | None = None,
        class_names: ClassNames | None = None,
    ) -> "Dataset":
        """``known`` are the classes or tags that the caller knows of. ``class_names`` serve if the file has none."""
        check_kind(kind, tolerance)
        label_columns = [label] if isinstance(label, str) else list(dict.fromkeys(label or ()))
        if kind != CLASS and (annotator or len(label_columns) > 1):
            raise for_classes_only("Several annotators' voting", kind)
        label = label_columns[0] if label_columns else None
        with_roles = [*filter(None, [id_column, group]), *ignore, *evidence]
        expected = [*label_columns, *filter(None, [annotator]), *with_roles]
        table = read_table(path, expect=expected, encoding=encoding, label=label)
        if table.of_images:
            id_column = PATH
        _check_question(table, label)
        class_names = _class_names(table, label_columns, kind) or class_names or ClassNames()
        class_names = class_names.for_one_who_knows(known or ())
        table = table.with_names(label_columns, class_names)
        votes = None
        if label_columns and (annotator or len(label_columns) > 1):
            table, label, votes = items_of(table, label_columns, annotator, id_column, with_roles)
        elif table.of_images:
            label = _label_of_images(table, label)
        if label is None:
            raise InputError(f"Name the label column with --label. {path} has {quoted(table.frame.columns, most=12)}.")
        label = table.require(label)
        if kind == CLASS:
            labels = merged_labels(table.frame[label]) if votes is None else votes.plurality.astype(object)
            _warn_of_gaps(labels, "Rows without a label" if votes is None else "Items without a vote")
            given = Labels(ClassKind(), labels)
        else:
            given = read_column(
                table, label, kind, tolerance=tolerance, names=[*(known or ()), *class_names.names] or None
            )
        reserved = _reserved_columns(table, label, ignore, evidence)
        reserved[label] = "the label" if votes is None else "the votes"
        evidence_columns = tuple(map(table.require, evidence))
        data = cls(table, label, given.texts, None, reserved, None, evidence_columns, votes, given.kind, class_names)
        return data._named_and_grouped(id_column, group)

    def _named_and_grouped(self, id_column: str | None, group: str | None) -> "Dataset":
        """Ids that repeat name no row, so they mark groups instead."""
        grouping = list(dict.fromkeys(self.table.require(name) for name in (group, id_column) if name is not None))
        if self.label in grouping:
            raise InputError(f"Column {self.label!r} is the label, so it can't be the id or the group too.")
        data = self
        if id_column is not None:
            ids = names_in(self.table, id_column)
            if ids.dropna().is_unique:
                grouping.remove(ids.name)
                data = self._with_ids(ids)
            elif grouping != [self.table.find(group)]:
                warn(REPEATED_IDS)
        return data.grouped_by(grouping) if grouping else data

    def __len__(self) -> int:
        return len(self.table)

    @property
    def has_classes(self) -> bool:
        return self.kind.name == CLASS

    @property
    def given(self) -> Any:
        """The labels as the library takes them."""
        if not self.has_classes:
            return Labels(self.kind, self.labels)
        return self.labels if self.votes is None else self.votes

    @property
    def row_names(self) -> np.ndarray:
        """What the ``row`` column of a result holds: ids, or else positions."""
        return np.arange(len(self)) if self.ids is None else self.ids

    @property
    def id_column(self) -> str | None:
        return next((name for name, role in self.reserved.items() if role == ID), None)

    @property
    def group_columns(self) -> list[str]:
        return [name for name, role in self.reserved.items() if role == GROUP]

    @property
    def classes(self) -> list[Any]:
        """Or the tags. Numbers and texts have none."""
        if not self.has_classes:
            return self.kind.choices
        distinct = pd.unique(self.labels)
        return sorted(distinct[pd.notna(distinct)])

    def check_classes(self) -> None:
        if not self.has_classes:
            return
        labelled = self.labels[pd.notna(self.labels)]
        source = f"Column {self.label!r}" if self.votes is None else "The plurality of the votes"
        check_class_count(pd.unique(labelled), len(labelled), source)

    def reserving(self, column: str, reason: str) -> "Dataset":
        return replace(self, reserved=self.reserved | {column: reason})

    def keyed_like(self, table: Table) -> "Dataset":
        """If no id was named, with a column of ids that the other table has too as its id."""
        if self.ids is not None:
            return self
        for name, column in self.table.frame.items():
            if name not in self.reserved and table.find(name) and _holds_ids(column, self.table.decimal):
                return self.named_by(name)
        return self

    def named_by(self, column: str) -> "Dataset":
        return self._with_ids(names_in(self.table, column))

    def _with_ids(self, ids: pd.Series) -> "Dataset":
        return replace(self.reserving(ids.name, ID), ids=_checked_ids(ids, self.table.path))

    def grouped_by(self, columns: list[str]) -> "Dataset":
        """Rows that share a value in any of these columns are one group."""
        names = [names_in(self.table, name) for name in columns]
        codes = (pd.factorize(column)[0] for column in names)
        groups = names[0].to_numpy(object) if len(names) == 1 else linked(*codes)
        return replace(self, reserved=self.reserved | dict.fromkeys(columns, GROUP), groups=groups)

    @cached_property
    def fingerprints(self) -> Fingerprints:
        return Fingerprints(
            self.table, self.label, self._files, evidence=self.evidence_columns, id_column=self.id_column
        )

    @cached_property
    def pictures(self) -> dict[str, pd.Series]:
        return {name: column for name, column in self._files.items() if holds_images(column)}

    @cached_property
    def _files(self) -> dict[str, pd.Series]:
        """The columns of images or other bytes. A column of paths may serve as the id too."""
        columns = {
            name: image_folders.located(column, self.table.path)
            for name, column in self.table.frame.items()
            if self.reserved.get(name, ID) == ID and holds_files(column)
        }
        return {name: column for name, column in columns.items() if image_folders.any_present(column)}

    @cached_property
    def context(self) -> pd.DataFrame:
        """The cells by which a person can judge a row."""
        frame = self.table.frame.drop(columns=list(self.reserved))
        return frame[[name for name in frame if is_flat(frame[name]) and not copies_label(frame[name], self.labels)]]

    def evidence(self) -> pd.DataFrame | None:
        columns = {name: Notation(self.table.decimal).read(self.table.frame[name]) for name in self.evidence_columns}
        return pd.DataFrame(columns) if columns else None

    def features(self, embeddings: Path | None = None, *, needed: bool = True) -> tuple[pd.DataFrame, dict[str, str]]:
        """The columns to learn from, with numbers and dates parsed; and the reason for each that was left out."""
        used = {}
        left_out = {}
        notation = Notation(self.table.decimal)
        for name, column in self.table.frame.items():
            if name in self.pictures and embeddings is None:
                used[name] = self.pictures[name]
            elif name in self.reserved:
                left_out[name] = self.reserved[name]
            elif holds_image_urls(column) and embeddings is None:
                left_out[name] = "images on the web are never fetched; download them, and give their paths"
            elif holds_images(column) or holds_image_urls(column):
                left_out[name] = "the embeddings stand for it" if embeddings else "names images that aren't there"
            else:
                column = notation.read(column)
                if reason := why_useless(column, self.labels):
                    left_out[name] = reason
                else:
                    used[name] = column
        if embeddings is not None:
            check_length(embeddings, open_array(embeddings), self.table.path, len(self))
            used[EMBEDDINGS] = embeddings_of(self.table, embeddings)
        if needed and not used:
            reasons = "; ".join(f"{name!r}: {reason}" for name, reason in left_out.items())
            raise InputError(f"{self.table.path} has no column to learn from ({reasons}).")
        return notation.on(pd.DataFrame(used)), left_out


def _check_question(table: Table, label: str | None) -> None:
    if table.tasks is None or (label and table.find(label) in table.tasks.questions):
        return
    if not table.tasks.questions:
        raise InputError(f"{table.path} is Label Studio's export, but no task has a choice. Only Choices are read.")
    raise InputError(
        f"{table.path} is Label Studio's export. Name one of its Choices with --label: {quoted(table.tasks.questions)}."
    )


def _class_names(table: Table, columns: list[str], kind: str) -> ClassNames | None:
    """A rating's numbers stay numbers."""
    found = {table.class_names[name] for name in map(table.find, columns) if name in table.class_names}
    if len(found) > 1:
        raise InputError(f"The columns {quoted(columns)} of {table.path} number their classes in different ways.")
    return found.pop() if found and kind in (CLASS, TagsKind.name) else None


def _warn_of_gaps(labels: np.ndarray, subject: str) -> None:
    blank = np.flatnonzero(pd.isna(labels))
    if 0 < len(blank) < len(labels):
        warn(
            f"{subject} are kept, unlabelled: {quoted(blank, most=5)}. Delete any that isn't data, such as totals or "
            "units."
        )


def _reserved_columns(table: Table, label: str, ignore: Sequence[str], evidence: Sequence[str]) -> dict[str, str]:
    reserved = {}
    if label.startswith(CONSENSUS):  # an export of votes adds these columns
        added = (table.find(label + ending) for ending in (PROBABILITY, SOURCE))
        reserved = {name: "about the consensus" for name in added if name}
    reserved |= {table.require(name): IGNORED for name in ignore}
    reserved |= {table.require(name): EVIDENCE for name in evidence}
    if reserved.get(label) == EVIDENCE:
        raise InputError(f"Column {label!r} is the label, so it can't be evidence too.")
    return reserved


def _label_of_images(table: Table, label: str | None) -> str:
    """A folder without metadata has just one column of labels, whatever the command calls it."""
    others = [name for name in table.frame if name != PATH and name_key(name) != LABEL]
    found = table.require(label if label and others else LABEL)
    if table.frame[found].count():
        return found
    if others:
        advice = f"Name their column with --label: the metadata has {quoted(others)}"
    else:
        beside = sorted(table.path.glob("*.csv"))
        advice = "Put each class in a subfolder, or name a table of paths and labels instead of the folder"
        if beside:
            advice += f", such as {beside[0]}"
    raise InputError(f"The images in {table.path} have no labels. {advice}.")


def check_length(path: Path, array: Any, table_path: Path, n_rows: int) -> None:
    if np.shape(array)[:1] != (n_rows,):
        raise InputError(f"{path} has shape {np.shape(array)}, but {table_path} has {n_rows:,} rows.")


def embeddings_of(table: Table, path: Path) -> pd.Series:
    """The rows of a .npy file that belong to these rows of the table."""
    array = open_array(path)
    rows = table.frame.index
    if array.ndim != 2 or array.dtype.kind not in "fiu" or len(array) <= rows[-1]:
        raise InputError(f"{path} must hold a row of numbers for each row of {table.path}; its shape is {array.shape}.")
    check_width(array.shape[1], path)
    return pd.Series(list(np.asarray(array[rows], dtype=np.float32)), rows)


def _holds_ids(column: pd.Series, decimal: str) -> bool:
    if not is_flat(column) or column.isna().any() or INDEX_NAME.fullmatch(name_key(column.name)):
        return False
    values = Notation(decimal).read(column)
    return is_flat(values) and is_id(values)


def read_ids(table: Table, name: str) -> np.ndarray:
    return _checked_ids(names_in(table, name), table.path)


def _checked_ids(ids: pd.Series, path: Path) -> np.ndarray:
    if ids.isna().any():
        raise InputError(f"{path}: row {ids.isna().idxmax()} has no id in column {ids.name!r}.")
    repeated = ids[ids.duplicated()].unique()
    if len(repeated):
        raise InputError(f"{path}: ids must be unique, but column {ids.name!r} repeats {quoted(repeated, most=3)}.")
    return ids.to_numpy(dtype=object)
