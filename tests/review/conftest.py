import pandas as pd
import pytest
from driving import HOSTILE
from worlds import articles


@pytest.fixture
def sample(cli):
    frame, true = articles(0)
    frame.assign(remark=HOSTILE).to_csv("train.csv", index=False)
    cli("sample train.csv --label topic -n 50 --out v.csv")
    rows = pd.read_csv("v.csv")["row"]
    return frame["text"][rows].tolist(), true[rows].tolist()
