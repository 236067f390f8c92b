"""A Parquet file, or a folder of parts as Spark, Dask and Hugging Face write them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow
import pyarrow.parquet

from surelabel.core.errors import InputError, quoted, warn
from surelabel.tables.formats import is_saved_dataset, parquet_parts, split_in
from surelabel.tables.headers import chunk_rows, column_names
from surelabel.tables.hugging_face import ClassNames, class_names_in, saved_table

TIME_UNIT = "us"  # of Spark's times. In nanoseconds, the default, the year 9999 wraps round to 1816


def parquet_frames(path: Path, label: str | None) -> tuple[dict[str, ClassNames], Iterator[pd.DataFrame]]:
    """The names of the classes in columns that number them, and the rows."""
    schema, batches = parquet_batches(path)
    names = column_names(path, schema.names, label)
    renamed = (batch.rename_columns(names) for batch in batches if len(batch))
    frames = (batch.to_pandas(ignore_metadata=True, integer_object_nulls=True) for batch in renamed)
    return class_names_in(schema), frames


def parquet_batches(path: Path) -> tuple[pyarrow.Schema, Iterator[pyarrow.RecordBatch]]:
    if not path.is_dir():
        with _opened(path) as file:
            return file.schema_arrow, _file_batches(path)
    if is_saved_dataset(path):
        table = saved_table(path)
        return table.schema, iter(table.to_batches(chunk_rows(len(table.schema))))
    from pyarrow import dataset

    files = [str(path / part) for part in _parts_in_order(path)]
    kind = dataset.ParquetFileFormat(coerce_int96_timestamp_unit=TIME_UNIT)
    parts = dataset.dataset(files, format=kind, partitioning="hive", partition_base_dir=str(path))
    try:
        schemas = [parts.schema, *(part.physical_schema for part in parts.get_fragments())]
        schema = pyarrow.unify_schemas(schemas, promote_options="permissive")
    except pyarrow.ArrowTypeError as error:
        raise InputError(f"The files in {path} aren't parts of one table. Name one of them. ({error})") from None
    size = chunk_rows(len(schema))
    return schema, (batch for part in parts.get_fragments() for batch in part.to_batches(schema, batch_size=size))


def _opened(path: Path) -> pyarrow.parquet.ParquetFile:
    return pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False, coerce_int96_timestamp_unit=TIME_UNIT)


def _file_batches(path: Path) -> Iterator[pyarrow.RecordBatch]:
    with _opened(path) as file:
        yield from file.iter_batches(chunk_rows(len(file.schema_arrow)))


def _parts_in_order(folder: Path) -> list[Path]:
    """With part.2 before part.10."""

    def natural(part: Path) -> list[Any]:
        return [int(piece) if at % 2 else piece for at, piece in enumerate(re.split(r"(\d+)", part.as_posix()))]

    if (folder / "_delta_log").is_dir():
        raise InputError(f"{folder} is a Delta table, whose parts may hold deleted rows. Save it as plain Parquet.")
    parts = sorted(parquet_parts(folder), key=natural)
    splits = set(filter(None, (split_in(name) for part in parts for name in part.parts)))
    if len(splits) > 1:
        warn(
            f"The parts in {folder} belong to {quoted(sorted(splits))}, and are all read as one table. To keep test "
            "rows out of training, name a file or folder that has only the training rows."
        )
    return parts
