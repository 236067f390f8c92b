"""Pickles of plain values and arrays of numbers, read without running the code that a pickle can name."""

import pickle
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np

from surelabel.core.errors import InputError

TORCH_MAGIC = 0x1950A86A20F9469CFC6C  # the first of the pickles in torch.save's older format


class _ArrayStandIn:
    """Stands in for NumPy's array and dtype, and only records what the pickle says of them."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments
        self.state: Any = ()

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def array(self) -> np.ndarray:
        _, shape, kind, fortran, content = self.state
        dtype = np.dtype(kind.arguments[0]).newbyteorder(kind.state[1])
        content = content.encode("latin-1") if isinstance(content, str) else content
        return np.frombuffer(content, dtype).reshape(shape, order="F" if fortran else "C")


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.split(".")[0] == "numpy" and name in ("_reconstruct", "ndarray", "dtype"):
            return _ArrayStandIn
        if (module, name) == ("_codecs", "encode"):  # how protocol 2 writes bytes
            return lambda text, _: text.encode("latin-1")
        raise pickle.UnpicklingError(f"it names the code {module}.{name}")


def read_pickle(file: IO[bytes], name: object) -> dict[str, Any]:
    """The dict in a pickle, or in a file that ``torch.save`` wrote in its older format."""

    def following() -> Any:
        return _Unpickler(file, encoding="latin-1").load()

    try:
        content = following()
        if content == TORCH_MAGIC:
            _protocol, _system, content = following(), following(), following()
        return {
            key.decode() if isinstance(key, bytes) else key: value.array()
            if isinstance(value, _ArrayStandIn)
            else value
            for key, value in content.items()
        }
    except (AttributeError, EOFError, IndexError, TypeError, ValueError, pickle.UnpicklingError) as error:
        raise InputError(f"{name} isn't a plain dict of numbers and text: {error}.") from None


def read_saved_dict(path: Path) -> dict[str, Any]:
    """The same from a file on disk, which may also be ``torch.save``'s zip."""
    if not zipfile.is_zipfile(path):
        with path.open("rb") as file:
            return read_pickle(file, path)
    with zipfile.ZipFile(path) as archive:
        inner = next((name for name in archive.namelist() if name.endswith("data.pkl")), None)
        if inner is None:
            raise InputError(f"{path} is a zip file, but not one that torch.save wrote.")
        return read_pickle(archive.open(inner), path)
