import os

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests' models are tiny, and two workers share the cores
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "agg")

import shutil
from dataclasses import dataclass

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

from surelabel.audit import hints
from surelabel.cli.app import main

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SURELABEL_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture(autouse=True)
def smallest_forests(monkeypatch):
    """As large tables get them. The simulations grow hundreds."""
    monkeypatch.setattr(hints, "MOST_TREES", hints.LEAST_TREES)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command line in a scratch folder, and checks its exit code unless that is None."""
    monkeypatch.chdir(tmp_path)

    def run(command, *more, code=0):
        with pytest.raises(SystemExit) as stopped:
            main([*command.split(), *map(str, more)])
        outcome = Outcome(stopped.value.code or 0, *capsys.readouterr())
        assert code in (None, outcome.code), outcome
        return outcome

    return run


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        path = shutil.which("chromium") or shutil.which("google-chrome")
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    errors = []
    with browser.new_page() as page:
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors
