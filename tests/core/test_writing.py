"""Failed writes and damaged checkpoints."""

import errno
import os
import zipfile
from contextlib import contextmanager

import numpy as np
import pytest
from training import tiny

import surelabel as sl
from surelabel.core.writing import replacing, staged

NOISY, _ = tiny.data(50, 0)


@contextmanager
def files_of_at_most(size):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def train(path, **options):
    return sl.train(tiny.network(), NOISY, method="ce", epochs=2, checkpoint=path, **options)


def test_a_failed_write_names_the_file_by_its_final_path(tmp_path):
    def one():
        with replacing(tmp_path / "large.csv") as target:
            target.write_bytes(bytes(2000))

    def several():
        with staged(tmp_path) as scratch:
            (scratch / "small.csv").touch()
            os.utime(scratch / "small.csv", (0, 0))
            with staged(scratch / "model") as inner:
                (inner / "large.csv").write_bytes(bytes(2000))

    for write, name in ((one, "large.csv"), (several, "model/large.csv")):
        with files_of_at_most(1000), pytest.raises(OSError, match="large") as caught:
            write()
        assert (caught.value.errno, caught.value.filename) == (errno.EFBIG, str(tmp_path / name))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("size", [100, 3000])
def test_a_failed_checkpoint_keeps_the_earlier_one_and_nothing_else(tmp_path, size):
    path = tmp_path / "run.pt"
    with pytest.raises(ZeroDivisionError):
        train(path, on_epoch=lambda row: 1 / 0)
    before = path.read_bytes()
    with files_of_at_most(size), pytest.raises(OSError, match=r"Couldn't write the checkpoint \(File too") as caught:
        train(path)
    assert (caught.value.filename, path.read_bytes(), list(tmp_path.iterdir())) == (str(path), before, [path])


def test_a_flipped_bit_in_a_checkpoint_is_refused_or_harmless(tmp_path):
    path, rng = tmp_path / "run.pt", np.random.default_rng(0)
    expected, whole, refused = train(path).losses, path.read_bytes(), 0
    with zipfile.ZipFile(path) as archive:
        name = next(name for name in archive.namelist() if name.endswith("data/0"))
    folder_bit = 8 * (whole.rindex(name.encode()) - 8) + 4
    for bit in [folder_bit, *rng.integers(8 * len(whole), size=64)]:
        damaged = bytearray(whole)
        damaged[bit // 8] ^= 1 << bit % 8
        path.write_bytes(damaged)
        try:
            assert np.array_equal(train(path).losses, expected)
        except sl.InputError:
            refused += 1
    assert refused > 32
