"""The screen with which a plan and a profile open, and whether its advice is true."""

import json
import os

import numpy as np
import pytest

import decoders
import graphs
import ingot
from ingot import image

LAYERS = 40


def stack(width=256):
    nodes, weights = [], {"w": graphs.normal(width, width) / 16}
    for i in range(LAYERS):
        nodes.append(graphs.node("MatMul", [f"t{i}", "w"], [f"p{i}"], f"/block7/layer.{i}/MatMul"))
        nodes.append(graphs.node("Softmax", [f"p{i}"], [f"t{i + 1}"], f"/block7/layer.{i}/Softmax"))
    return graphs.build(nodes, {"t0": (np.float32, ["batch", "rows", width])}, [f"t{LAYERS}"], weights)


def profiled(path, feeds, **options):
    model = ingot.load(path, jit=False, **options)
    with ingot.profile() as profile:
        model.run(feeds)
    return profile


def advised(report):
    return [advice["option"] for advice in report["advice"]]


def test_it_is_one_screen_and_the_same_in_python(cli, tmp_path):
    path = graphs.save(stack(), tmp_path)
    plan = ingot.explain(path, dims={"rows": 64})
    summary = plan["summary"]
    assert json.loads(cli("explain", path, "--dim", "rows=64", "--json").stdout) == plan
    assert cli("explain", path, "--dim", "rows=64", "--summary").stdout == summary
    assert cli("explain", path, "--dim", "rows=64").stdout.startswith(summary + "\nkernel 0 ")
    assert len(summary.splitlines()) <= 24 and max(map(len, summary.splitlines())) <= 100
    first, second = (line.split() for line in summary.splitlines() if f"{LAYERS} x" in line)
    assert (first[3:], second[3:]) == (
        ["matmul", "/block7/layer.*/MatMul"],
        ["row", "/block7/layer.*/Softmax"],
    )
    assert int(first[0][:-1]) + int(second[0][:-1]) == 100


def test_the_plan_foretells_the_memory_of_a_run(digits):
    path = digits / "digits.onnx"
    plan, profile = ingot.explain(path), profiled(path, {"image": np.load(digits / "seven.npy")})
    tables = profile.tables(ceilings=False)
    (memory,) = tables["memory"]
    assert (plan["peak_bytes"], plan["weight_bytes"]) == (memory["peak_bytes"], memory["weight_bytes"])
    assert plan["output_bytes"] == 40 and plan["weight_bytes"] > 100_000
    assert profile.summary(ceilings=False).startswith(tables["summary"])
    assert tables["summary"].startswith("A run takes ") and "weights" in tables["summary"]


@pytest.mark.parametrize(("precision", "mark"), [("int8", "8-bit"), ("bfloat16", "bfloat16")])
@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("(float[64, 512] x) => (y) { y = MatMul (x, w) }", (512, 512)),
        ("(float[64, 8] x) => (y) { y = MatMul (x, w) }", (8, 8)),
        ("(float[64, 64] x) => (y) { y = MatMul (x, x) }", (1,)),
        ("(float[1, 256, 14, 14] x) => (y) { y = Conv (x, w) }", (256, 256, 1, 1)),
        ("(float[1, 3, 64, 64] x) => (y) { y = Conv (x, w) }", (32, 3, 3, 3)),
    ],
)
def test_a_precision_is_advised_just_where_it_changes_the_kernel(tmp_path, text, shape, precision, mark):
    path = graphs.save(graphs.parse(text, w=graphs.normal(*shape)), tmp_path)
    option = f'precision="{precision}"'
    try:
        lowered = ingot.explain(path, precision=precision)
    except ingot.UnsupportedError:
        lowered = {"kernels": [], "advice": []}
    changes = any(mark in kernel["algorithm"].split(";")[0] for kernel in lowered["kernels"])
    assert (option in advised(ingot.explain(path))) == changes and option not in advised(lowered)


def test_options_that_slow_it_are_named(cli, tmp_path):
    path = graphs.save(graphs.parse("(float[1000000] x) => (y) { a = Exp (x)  y = Neg (a) }"), tmp_path)
    assert advised(ingot.explain(path)) == [] and "No other option" in ingot.explain(path)["summary"]
    assert advised(ingot.explain(path, optimize=False, jit=False)) == ["optimize=True", "jit=True"]
    has_more_cores = ingot.load(path, jit=False).stats["threads"] > 1 and "INGOT_THREADS" not in os.environ
    assert not has_more_cores or advised(ingot.explain(path, threads=1)) == ["threads=0"]
    quick = ["profile", path, "--summary", "--runs", 1, "--seconds", 0.001]
    without = {"INGOT_CC": "/absent/cc", "INGOT_CACHE_DIR": str(tmp_path / "cache")}
    assert "INGOT_CC" in cli(*quick, env=without).stdout
    has_vectors = ingot.load(path, jit=False).stats["instruction_set"] != "portable"
    assert (
        not has_vectors
        or "INGOT_ISA" in cli("explain", path, "--summary", env={"INGOT_ISA": "portable"}).stdout
    )


def test_a_batch_is_advised_only_for_few_rows_that_may_be_more(tmp_path):
    def flags(rows, fed):
        text = f"(float[{rows}, 512] x) => (y) {{ y = MatMul (x, w) }}"
        path = graphs.save(graphs.parse(text, w=graphs.normal(512, 512)), tmp_path)
        tables = profiled(path, {"x": graphs.normal(fed, 512)}).tables(ceilings=False)
        return [advice["flag"] for advice in tables["advice"]]

    assert "--batch" in flags("batch", 1) and "--batch" not in flags("batch", 64) + flags(1, 1)


def test_a_stream_is_advised_unless_one_ran(tmp_path):
    path = graphs.save(decoders.decoder("concat"), tmp_path)
    plan = ingot.explain(path)
    assert "model.stateful()" in advised(plan) and "room(" not in plan["summary"]
    model = ingot.load(path, jit=False)
    caches = {
        port.name: np.zeros([n if isinstance(n, int) else int("batch" in n) for n in port.shape], port.dtype)
        for port in model.inputs
        if "past" in port.name
    }
    feeds = decoders.step(np.array([[1, 2, 3]]), 0)
    for run, is_advised in (
        (lambda: model.run(feeds | caches), True),
        (lambda: model.stateful().run(feeds), False),
    ):
        with ingot.profile() as profile:
            run()
        assert ("model.stateful()" in advised(profile.tables(ceilings=False))) == is_advised


def test_waiting_for_a_loader():
    with ingot.profile() as profile:
        list(image.Loader([np.zeros((8, 8, 3), np.uint8)] * 4, size=8))
    tables = profile.tables(ceilings=False)
    assert advised(tables) == ["fast=True"] and "data-loader 100%" in tables["summary"]
