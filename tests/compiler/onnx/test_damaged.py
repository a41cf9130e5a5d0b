"""Damaged models of every operator give a result or a clear error: no crash, hang or internal fault.

INGOT_DAMAGES says how many damaged models each operator gets. Model N of an operator is always the same.

    INGOT_DAMAGES=1000 scripts/pytest-sanitized python build/sanitize tests/compiler/onnx/test_damaged.py
"""

import os
import pickle
import re
import subprocess
import sys
import warnings
from pathlib import Path
from random import Random

import numpy as np
import onnx
import pytest

import damage
import examples_of_operators
import graphs
import one_node
from graphs import normal
from one_node import Fed, fed

DAMAGES = int(os.environ.get("INGOT_DAMAGES", "8"))
MOST_AT_ONCE = 10
REFUSALS = {"ModelError", "UnsupportedError", "InputError", "LimitError"}


def outcomes(attempts, folder):
    """For each of the arguments that try_models.py takes: the line that it printed, or how it died."""
    path = folder / "attempts.pickle"
    path.write_bytes(pickle.dumps(attempts))
    lines = []
    while len(lines) < len(attempts):
        command = [sys.executable, Path(__file__).with_name("try_models.py"), path, str(len(lines))]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        lines += done.stdout.splitlines()
        if done.returncode:
            lines.append(f"died with {done.returncode}: {done.stderr[:2000]}")
    return lines


def is_clear(outcome):
    """A refusal must say where the fault is: in a node, an input or a tensor."""
    kind, _, message = outcome.partition(" ")
    return kind in ("result", "Interrupt") or (kind in REFUSALS and re.search("node|input|tensor", message))


@pytest.fixture(scope="module")
def examples():
    return examples_of_operators.by_operator()


def damaged(examples, known_attributes, seed):
    chance = Random(seed)
    example = chance.choice(examples)
    with warnings.catch_warnings(action="ignore"):  # values are cast to types that cannot hold them
        model, feeds = damage.Damage(example, known_attributes, chance).apply()
    loops = any(node.op_type in ("Loop", "Scan") for node in damage.nodes_of(example.model.graph))
    return model, feeds, {"optimize": chance.random() < 0.8}, loops


def test_every_operator_has_an_example(examples, root):
    listed = re.findall(r"^\| (\w+) \| \d", (root / "docs" / "operators.md").read_text(), re.MULTILINE)
    assert set(listed) - set(examples) == {
        "PrepareImages",  # which no file can hold
        *("CastMap", "DictVectorizer", "ZipMap"),  # no example can be a map; test_ml.py misuses these
    }


def test_the_examples_that_are_not_the_packages_are_sound():
    for example in (*examples_of_operators.from_the_standard(), *examples_of_operators.from_microsoft()):
        whole = damage.Damage(example, {}, Random(0))
        feeds = whole.declare_inputs()
        assert graphs.load(whole.model, jit=False).run(feeds)


@pytest.mark.parametrize("first", range(0, DAMAGES, MOST_AT_ONCE))
def test_damaged_models(examples, first, tmp_path):
    known = damage.attributes_by_operator(example for group in examples.values() for example in group)
    numbers = range(first, min(first + MOST_AT_ONCE, DAMAGES))
    seeds = [(name, number) for name in examples for number in numbers]
    attempts = [damaged(examples[name], known, f"{name} {number}") for name, number in seeds]
    lines = outcomes(attempts, tmp_path)
    faults = [
        f"{seed}: {line}\n{onnx.printer.to_text(onnx.load_from_string(attempt[0]))[:1000]}"
        for seed, attempt, line in zip(seeds, attempts, lines, strict=True)
        if not is_clear(line)
    ]
    assert not faults, "\n".join(faults)
    assert 0.2 < lines.count("result") / len(lines) < 0.8, "the damage is too light or too heavy to tell"


# ---- Faults that are too rare for a small share of those models to meet ----


def attempt(op, *inputs, endless=False, **settings):
    """What is fed has symbolic sizes."""
    model = one_node.model_of(op, *inputs, **settings)
    for port in model.graph.input:
        for axis, dim in enumerate(port.type.tensor_type.shape.dim):
            dim.dim_param = f"{port.name}_{axis}"
    return model.SerializeToString(), one_node.feeds_of(inputs), {}, endless


def empty(*shape, dtype=np.float32):
    return fed(np.empty(shape, dtype))


def assert_outcomes(cases, folder):
    """Each case is an attempt, and a pattern that its outcome matches."""
    lines = outcomes([tried for tried, _ in cases], folder)
    wrong = {i: line for i, line in enumerate(lines) if not re.search(cases[i][1], line)}
    assert not wrong


def test_the_long_axes_of_an_empty_tensor_cost_no_time(tmp_path):
    tall, region = empty(1, 1, 2**40, 0), np.float32([[0, 0, 0, 1, 2**40]])
    padded = {"pads": [0, 0, 1, 0, 0, 1], "kernel_shape": [2**23, 2**23, 1]}
    far = {"pads": [1, 0, 1, 0], "strides": [1, 2**24], "dilations": [2**24, 1]}
    attempts = [
        attempt("Softmax", tall),
        attempt("ScatterND", Fed(0), empty(2**40, 0, dtype=np.int64), empty(2**40, 0)),
        attempt("MaxRoiPool", tall, region, pooled_shape=[1, 1]),
        attempt("RoiAlign", tall, np.float32([[0, 0, 1, 2**22]] * 10**4), np.zeros(10**4, np.int64)),
        attempt("MaxPool", empty(1, 1, 2**23, 2**23, 0), **padded),
        attempt("MaxPool", empty(1, 1, 0, 2**44), kernel_shape=[1, 1], **far),
    ]
    assert_outcomes([(tried, "^result") for tried in attempts], tmp_path)


def test_nonsense_is_refused_by_name(tmp_path):
    vast, row = fed([2**40, 2**40, 0]), normal(3)
    cases = [
        (attempt("ConstantOfShape", vast), "LimitError.*too many elements|64 bits"),
        (attempt("CenterCropPad", empty(2, 2, 0), fed([2**31, 2**31]), axes=[0, 1]), "LimitError.*'tested'"),
        (
            attempt("Concat", np.empty((1, 1, 0), np.float32), fed(row), fed(row), axis=2),
            "ModelError.*'tested'",
        ),
        (attempt("Cast", fed(row), to=2**32 + 1), "Error.*'tested'"),
        (attempt("Pad", Fed(2, 3, 4), np.int64([1] * 6), axes=[0]), "ModelError.*no attribute 'axes'"),
    ]
    assert_outcomes(cases, tmp_path)


def test_a_pattern_takes_no_memory_for_each_character(tmp_path):
    text = "".join(Random(0).choices("ab", k=10**6))
    patterns = ["[ab]*a[ab]{20}", "(a*|b*)*(a+)+c"]
    attempts = [attempt("RegexFullMatch", fed([text], object), opset=20, pattern=p) for p in patterns]
    assert_outcomes([(tried, "^result") for tried in attempts], tmp_path)


def test_kernels_whose_time_outgrows_their_operands_can_be_interrupted(tmp_path):
    def slow(op, *inputs, **settings):
        model, feeds, _, _ = attempt(op, *inputs, **settings)
        return (model, feeds, {"max_run_bytes": 0}, True), "^Interrupt"

    count, image = 2**19, Fed(1, 1, 1000, 1000)
    boxes = np.float32(np.arange(count)[None, :, None] * 2 + [0, 0, 1, 1])
    grams = {"pool_int64s": [1, 2], "ngram_counts": [0, 0], "ngram_indexes": [0], "mode": "TF"}
    grams |= {"min_gram_length": 2, "max_gram_length": 2, "max_skip_count": count}
    cases = [
        slow("NonMaxSuppression", fed(boxes), Fed(1, 1, count), np.int64(count), np.float32(0.5)),
        slow("MaxRoiPool", image, np.float32([[0, 0, 0, 999, 999]] * 10**5), pooled_shape=[1, 1]),
        slow("RoiAlign", image, np.float32([[0, 0, 999, 999]] * 10**5), np.zeros(10**5, np.int64)),
        slow("TfIdfVectorizer", Fed(count, dtype=np.int64), **grams),
        slow("RegexFullMatch", fed(["a" * 10**7], object), opset=20, pattern="(a*a*a*){1000}"),
    ]
    assert_outcomes(cases, tmp_path)
