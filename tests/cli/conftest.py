import numpy as np
import pytest
from worlds import articles, write_verified


@pytest.fixture
def news(tmp_path):
    """train.csv, verified.csv and test.csv in the scratch folder. Returns the training table and its true labels."""
    frame, true = articles(0)
    frame.to_csv(tmp_path / "train.csv", index=False)
    write_verified(tmp_path / "verified.csv", frame["topic"], true, np.random.default_rng(0).permutation(180)[:100])
    test, test_true = articles(1, 300)
    test.assign(topic=test_true).to_csv(tmp_path / "test.csv", index=False)
    return frame, true
