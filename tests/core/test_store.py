import json
from pathlib import Path

import numpy as np
import pytest
from worlds import calibrated

import surelabel as sl


@pytest.fixture
def saved(tmp_path):
    probs, labels = calibrated(np.random.default_rng(0), 200, 3)
    sl.calibrate(labels, probs, noise=0, alpha=0.1).save(tmp_path)
    return tmp_path, sl.calibrate(labels, probs, noise=0, alpha=0.3)


def test_a_newer_format_is_named(saved):
    index = saved[0] / "model.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | {"format_version": 99}))
    with pytest.raises(sl.InputError, match=r"format 99.*Upgrade"):
        sl.load(saved[0])


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("model.json", lambda content: content[:50]),
        ("model.json", lambda content: content.replace(b"thresholds", b"thresh")),
        ("model.json", lambda content: content.replace(b'"alpha": 0.1', b'"alpha": 0.01')),
        ("*.safetensors", lambda content: content[:-1] + b"\x07"),
    ],
)
def test_damage_is_named(saved, name, change):
    [path] = saved[0].glob(name)
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(sl.InputError, match="damaged"):
        sl.load(saved[0])


@pytest.mark.parametrize("survives", [0, 1])
def test_a_save_cut_short_at_any_rename_leaves_the_earlier_model(saved, monkeypatch, survives):
    folder, other = saved
    replace, left = Path.replace, iter(range(survives))

    def failing(self, target):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return replace(self, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", failing)
        with pytest.raises(KeyboardInterrupt):
            other.save(folder)
    assert sl.load(folder).alpha == 0.1
    other.save(folder)
    assert sl.load(folder).alpha == 0.3
    assert len(list(folder.iterdir())) == 2
