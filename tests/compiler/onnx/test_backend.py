"""The onnx package's own tests, through ingot.backend, compiled and with the evaluator.

backend_exceptions.txt lists those that do not pass. For a few tests, name them with a regular expression:

    INGOT_BACKEND_TESTS='lstm|gru' pytest tests/compiler/onnx/test_backend.py -k evaluator
"""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from onnx.backend.test import runner

import graphs
import ingot
import ingot.backend
from backend_cases import CASES, OLDER_DATA, model_and_data, plain

MODES = {"compiled": {}, "evaluator": {"jit": False}}


def read_exceptions():
    """Each line holds a test's name, what happens, and the reason."""
    lines = Path(__file__).with_name("backend_exceptions.txt").read_text().splitlines()
    rows = [line.split(maxsplit=2) for line in lines if line and not line.startswith("#")]
    return {name: word for name, word, _reason in rows}


EXCEPTIONS = read_exceptions()
CHOSEN = [name for name in CASES if re.search(os.environ.get("INGOT_BACKEND_TESTS", ""), name)]


def assert_matches(actual, expected, case):
    """The package's comparison, but it also counts and shapes the items of a sequence."""
    if expected is None:
        assert actual is None
    elif isinstance(expected, list | tuple):
        assert isinstance(actual, list | tuple) and len(actual) == len(expected)
        for got, wanted in zip(actual, expected, strict=True):
            assert_matches(got, plain(wanted), case)
    else:
        runner.Runner.assert_similar_outputs([expected], [actual], case.rtol, case.atol)


def run_case(case, options):
    """Pairs of Ingot's outputs and the expected ones."""
    model, data_sets = model_and_data(case)
    prepared = ingot.backend.prepare(model, threads=1, **options)
    return [(prepared.run([plain(value) for value in inputs]), outputs) for inputs, outputs in data_sets]


@pytest.fixture(scope="module")
def runs(request):
    """Runs every selected test at once, so that the compiler has all the cores.

    They end before the first is judged: pytest changes the environment between tests, and a load reads it.
    """
    selected = [item.callspec.params for item in request.session.items if "runs" in item.fixturenames]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return {
            (test["name"], test["mode"]): pool.submit(run_case, CASES[test["name"]], MODES[test["mode"]])
            for test in selected
        }


@pytest.mark.parametrize("name", CHOSEN)
@pytest.mark.parametrize("mode", MODES)
def test_case(runs, mode, name):
    run = runs.pop((name, mode))
    verdict = EXCEPTIONS.get(name)
    if verdict and not verdict.startswith("("):
        with pytest.raises(ingot.UnsupportedError, match=verdict):
            run.result()
        return
    for actual, expected in run.result():
        if not verdict:
            assert_matches(actual, expected, CASES[name])
        elif verdict == "(random)":
            assert [(y.dtype, y.shape) for y in actual] == [(y.dtype, y.shape) for y in expected]
        else:
            assert_expectation_is_at_fault(actual, CASES[name])


def assert_expectation_is_at_fault(actual, case):
    ((inputs, expected),) = case.data_sets
    feeds = {port.name: value for port, value in zip(case.model.graph.input, inputs, strict=True)}
    peer = list(graphs.reference(case.model, feeds).values())
    graphs.assert_close(actual[0], peer[0])
    for outputs in (actual, peer):
        with pytest.raises(AssertionError):
            assert_matches(outputs, expected, case)


def test_the_pytorch_tests_are_present():
    if not OLDER_DATA.is_dir():
        pytest.skip(f"`make test` puts an onnx release that has them in {OLDER_DATA}")
    assert sum(name.startswith("test_operator_") for name in CASES) > 30


def test_every_exception_names_a_test():
    assert set(EXCEPTIONS) <= set(CASES)
