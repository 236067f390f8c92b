"""A cleaning job behind the page's routes, and people who work on it."""

import time

import numpy as np
import pandas as pd
from worlds import noisy

import surelabel as sl
from surelabel.opening import _dataset
from surelabel.review.cleaning_queue import due_queue
from surelabel.review.desk import Desk
from surelabel.review.server import create_app

NAMES = np.array(["money", "space", "sport"], dtype=object)
_given, PROBS, _true = noisy(0, 1000, k=3, rate=0.1)
GIVEN = NAMES[_given]
TRUE = NAMES[_true]
TABLE = pd.DataFrame({"text": [f"Article {row}" for row in range(len(TRUE))]})


def new_job(**options):
    return sl.Cleaning(GIVEN, **{"probs": PROBS, "target": 0.05, "confirm": True} | options)


def app_of(job, folder=None):
    """Refits hold up the rows, so that every run deals the same ones."""
    queue = due_queue(job, folder.data if folder else _dataset(job, TABLE), folder)
    job.background = False
    return create_app(Desk(queue))


def slip(row, by=1):
    return NAMES[(_true[row] + by) % len(NAMES)]


class Tab:
    """One that ``chooses`` is the page itself. The others are programs."""

    def __init__(self, app, name, *, chooses=False):
        self.client = app.test_client()
        self.query = {"tab": name, "name": name} | ({"chooses": ""} if chooses else {})
        self.look()

    def get(self, route):
        return self.client.get(f"/api/{route}", query_string=self.query)

    def post(self, route, **body):
        response = self.client.post(f"/api/{route}", json=body, query_string=self.query)
        self.state = response.json
        return response.status_code

    def look(self):
        self.state = self.get("state").json
        return self.state

    @property
    def row(self):
        return self.state["row"]

    def answer(self, label=None, row=None, **more):
        row = row or self.row
        label = label or TRUE[row["position"]]
        return self.post("answer", position=row["position"], key=row["key"], label=label, **more)

    def work(self, until=lambda state: False, answers=TRUE):
        """Until there is no row. Returns the rows that were answered."""
        seen = []
        while self.row and not until(self.state):
            seen.append(self.row["position"])
            assert self.answer(answers[seen[-1]]) == 200
        return seen

    def work_until_shown(self, position):
        self.work(lambda state: state["row"]["position"] == position)
        assert self.row["position"] == position

    def wait_for(self, is_there):
        deadline = time.monotonic() + 60
        while not is_there(self.look()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return self.state

    def offers(self):
        return self.wait_for(lambda state: state["offers"])["offers"]

    def choose(self, target, relabel=False, was=None):
        return self.post("goal", goal={"target": target, "relabel": relabel}, was=was or self.state["goal"])
