import doctest
import functools
import inspect
import re
import subprocess
import sys

import pytest
from matplotlib import pyplot

import surelabel as sl

PUBLIC = {
    "": "Audit Checks Cleaned Cleaning Conformalized Forecast Guarantee InputError JobChecks KindAudit LabelCorrector "
    "MetaWeighter NO_CLASS PredictionSets RIGHT Recipe SetPredictor SetSize SureClassifier SurelabelWarning "
    "TrainingResult UNCLEAR Votes WRONG calibrate clean find_label_errors load metrics nets noise open_job open_page "
    "plots sample_rows scores split_verified train",
    "scores": "APS Custom HPS RAPS SAPS ZeroOne",
    "metrics": "accuracy cov_gap coverage coverage_by_class coverage_interval coverage_range empty_share evaluate "
    "expected_size expected_size_from_accuracy mean_size rows_needed single_share size_histogram sscv "
    "true_accuracy true_coverage",
    "noise": "CIFAR100_PAIRS CIFAR10_PAIRS corrupt instance_dependent pair_flip random_transition symmetric",
    "plots": "acceptance_curve confusion coverage_by_class intervals review_curve set_sizes weight_curve",
    "nets": "cifar_resnet crop_and_flip resnet",
}


@pytest.mark.parametrize("name", PUBLIC)
def test_public_names_are_pinned(name):
    module = getattr(sl, name) if name else sl
    assert sorted(module.__all__) == PUBLIC[name].split()
    assert all(getattr(module, member) is not None for member in module.__all__)


def loaded_by(code):
    script = f"import sys\n{code}\nprint('loaded', *sys.modules)"
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    return set(re.search("^loaded (.*)", output, re.MULTILINE)[1].split())


def test_probability_only_functions_load_neither_torch_nor_matplotlib(tmp_path):
    code = f"""
import surelabel as sl
labels, probs = [0, 1] * 30, [[0.8, 0.2], [0.3, 0.7]] * 30
sl.find_label_errors(labels, probs, verified=labels[:40] + [None] * 20)
sl.calibrate(labels, probs, noise=0).save({str(tmp_path)!r})
sl.metrics.evaluate(sl.load({str(tmp_path)!r}).predict(probs), labels)
"""
    assert not {"torch", "matplotlib"} & loaded_by(code)


@pytest.mark.slow
def test_a_table_of_numbers_and_categories_loads_no_torch():
    code = """
import numpy as np, pandas as pd, surelabel as sl
y = np.arange(300) % 2
X = pd.DataFrame({"size": y + np.random.default_rng(0).normal(size=300), "desk": ["a", "b", "c"] * 100})
for verified in (None, np.where(np.arange(300) % 5 < 2, y, None)):
    sl.SureClassifier().fit(X, y, verified=verified).predict_set(X)
"""
    assert "torch" not in loaded_by(code)


def test_help_loads_no_numerical_library():
    code = "from surelabel.cli.app import app\napp(['fit', '--help'], standalone_mode=False)"
    assert not {"numpy", "pandas", "torch"} & loaded_by(code)


FUNCTIONS = [
    member
    for part in PUBLIC
    for member in map(functools.partial(getattr, getattr(sl, part) if part else sl), PUBLIC[part].split())
    if inspect.isfunction(member)
]


@pytest.mark.parametrize(
    "member",
    [*(each for each in FUNCTIONS if each is not sl.open_job), sl.Cleaning, sl.SureClassifier, sl.Votes],
    ids=lambda each: each.__name__,
)
def test_every_public_function_has_an_example_that_runs(member):
    runner = doctest.DocTestRunner()
    for example in doctest.DocTestFinder().find(member):
        runner.run(example)
    pyplot.close("all")
    assert (runner.tries > 0, runner.failures) == (True, 0)
