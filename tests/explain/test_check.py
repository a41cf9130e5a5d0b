"""`ingot check`, and fetching any tensor by name."""

import json
import shutil

import numpy as np
import pytest

import graphs
import word2vec

LOWEST = np.finfo(np.float32).min


@pytest.fixture
def check(cli, tmp_path):
    """Gives the verdict, after asserting the exit status."""

    def run(model, feeds, *options, status, **settings):
        for name, array in feeds.items():
            np.save(tmp_path / f"{name}.npy", array)
        files = [f"{name}={tmp_path / name}.npy" for name in feeds]
        command = ["check", graphs.save(model, tmp_path), *files, *options]
        verdict = json.loads(cli(*command, "--json", status=status, **settings).stdout)
        assert verdict["passed"] == (status == 0)
        return verdict | {"text": cli(*command, status=status, **settings).stdout}

    return run


def test_any_tensor_can_be_fetched():
    model = word2vec.build()
    feeds = {word: np.array([i, 2072 - i]) for i, word in enumerate(word2vec.INPUTS)}
    wanted = ["sums", "second_vector", "hidden.bias", "first", "next_word"]
    fetched = graphs.load(model, outputs=wanted, jit=False).run(feeds)
    del model.graph.output[:]
    for name in wanted:
        model.graph.output.add(name=name)
    graphs.assert_same_outputs(fetched, graphs.reference(model, feeds))


def test_a_healthy_model_passes_on_seeded_inputs(check):
    verdict = check(word2vec.build(), {}, status=0)
    assert (verdict["tensors"], verdict["difference"], verdict["non_finite"]) == (9, None, None)
    assert verdict["largest_error"] < 1e-5 and "agree on 9 tensors" in verdict["text"]


@pytest.mark.parametrize(("number", "value"), [(-1, "NaN"), (0, "-Infinity")])
def test_the_first_tensor_that_is_not_finite(check, number, value):
    text = "(float[2, 3] x) => (y) { a = Neg (x)\nb = Log (a)\nc = Mul (b, x)\ny = ArgMax (c) }"
    x = np.full((2, 3), -2, np.float32)
    x[1, 1:] = -number
    verdict = check(graphs.parse(text), {"x": x}, "--no-jit", status=1)
    found = verdict["non_finite"]
    assert (found["tensor"], found["operator"], found["index"], found["value"]) == ("b", "Log", [1, 1], value)
    assert found["nans"] + found["infinities"] == 2 and verdict["difference"] is None
    assert "first appears in 'b'" in verdict["text"]


def test_a_nan_in_an_input_or_a_weight_is_traced_to_it(check):
    text = "(float[2] x) => (float[2] y) { a = Neg (x)\ny = Add (a, w) }"
    clean, spoilt = np.ones(2, np.float32), np.array([1, np.nan], np.float32)
    found = check(graphs.parse(text, w=clean), {"x": spoilt}, "--no-jit", status=1)["non_finite"]
    assert (found["tensor"], found["node"]) == ("x", None)
    found = check(graphs.parse(text, w=spoilt), {"x": clean}, "--no-jit", status=1)["non_finite"]
    assert (found["tensor"], found["weight"]) == ("y", "w")


@pytest.mark.parametrize("fill", [-np.inf, LOWEST])
def test_a_masks_infinity_is_healthy_but_an_overflow_beside_it_is_not(check, fill):
    text = """(float[n, 4] x, bool[n, 4] keep) => (float[n, 4] y) {
        padding = Where (keep, zero, fill)
        both = Add (padding, causal)
        scores = Exp (x)
        masked = Add (scores, both)
        y = Softmax (masked)
    }"""
    causal = np.array([0, 0, 0, fill], np.float32)
    model = graphs.parse(text, zero=np.float32(0), fill=np.float32(fill), causal=causal)
    feeds = {"x": graphs.normal(2, 4), "keep": np.array([[1, 1, 0, 0], [1, 1, 1, 1]], bool)}
    check(model, feeds, "--no-jit", status=0)
    feeds["x"][0, 0] = 1000
    assert check(model, feeds, "--no-jit", status=1)["non_finite"]["tensor"] == "scores"


def test_a_nan_that_the_model_looks_for_is_healthy(check):
    text = "(float[2] x) => (float[2] y) { root = Sqrt (x)\nbad = IsNaN (root)\ny = Where (bad, x, root) }"
    check(graphs.parse(text), {"x": np.array([-1, 1], np.float32)}, "--no-jit", status=0)


def test_wrong_generated_code_is_located(check, tmp_path):
    compiler = tmp_path / "faulty-cc"
    compiler.write_text(
        f"""#!/bin/sh
for word; do case $word in *.c) sed -i 's/= vector_tanh_f32(/= vector_exp_f32(/' "$word";; esac; done
exec {shutil.which("cc")} "$@"
"""
    )
    compiler.chmod(0o755)
    model = graphs.parse("(float[3, 5] x) => (y) { a = Neg (x)\nb = Tanh (a)\ny = Abs (b) }")
    env = {"INGOT_CC": str(compiler), "INGOT_CACHE_DIR": str(tmp_path / "cache")}
    x = graphs.normal(3, 5)
    verdict = check(model, {"x": x}, status=1, env=env)
    found = verdict["difference"]
    assert (found["tensor"], found["operator"], found["only_when_fused"]) == ("b", "Tanh", False)
    at = -x[tuple(found["index"])]
    assert (found["optimized"], found["plain"]) == pytest.approx((np.exp(at), np.tanh(at)), rel=1e-5)
    assert "first part at 'b'" in verdict["text"]


@pytest.mark.parametrize("before", [0, 9])
def test_a_difference_that_only_folding_makes_is_located(check, before):
    """Adding and taking away a large number rounds the plain result; folded, the two cancel exactly."""
    nodes = [graphs.node("Neg", [f"t{i}"], [f"t{i + 1}"]) for i in range(before)]
    nodes += [
        graphs.node("MatMul", [f"t{before}", "w"], ["product"]),
        graphs.node("Add", ["product", "large"], ["raised"]),
        graphs.node("Sub", ["raised", "large"], ["u0"], "culprit"),
        graphs.node("Cos", ["t0"], ["aside"]),
        *(graphs.node("Add", [f"u{i}", "aside"], [f"u{i + 1}"]) for i in range(6)),
    ]
    feeds = {"t0": graphs.normal(3, 8)}
    weights = {"w": graphs.normal(8, 8), "large": np.full(8, 1e7, np.float32)}
    model = graphs.build(nodes, feeds, ["aside", "u6"], weights)
    found = check(model, feeds, "--no-jit", status=1)["difference"]
    assert (found["tensor"], found["node"], found["only_when_fused"]) == ("u0", "culprit", True)
    assert 0.01 < found["error"] < 0.5
    check(model, feeds, "--no-jit", "--tolerance", 0.5, status=0)


def test_a_specialised_model_is_checked_as_it_is_fed(check):
    text = """(float[2, 3] x, int64[1] axes, float[1] w) => (y) {
        total = ReduceSum (x, axes)
        y = Div (total, w)
    }"""
    model = graphs.parse(text, w=np.ones(1, np.float32))
    feeds = {"x": graphs.normal(2, 3), "axes": np.array([1])}
    assert check(model, feeds, "--no-jit", status=0)["tensors"] == 2
    found = check(model, feeds | {"w": np.zeros(1, np.float32)}, "--no-jit", status=1)["non_finite"]
    assert (found["tensor"], found["shape"]) == ("y", [2, 1])


def test_tensors_beyond_the_first_batch_are_checked(cli, tmp_path):
    nodes = [graphs.node("Abs", [f"t{i}"], [f"t{i + 1}"]) for i in range(17)]
    nodes += [graphs.node("Neg", ["t17"], ["negative"]), graphs.node("Sqrt", ["negative"], ["y"])]
    model = graphs.build(nodes, {"t0": (np.float32, [2 << 20])}, ["y"])
    verdict = json.loads(cli("check", graphs.save(model, tmp_path), "--no-jit", "--json", status=1).stdout)
    assert (verdict["tensors"], verdict["non_finite"]["tensor"], verdict["difference"]) == (19, "y", None)


def test_a_bad_tolerance_is_bad_usage(cli, digits):
    assert "--tolerance" in cli("check", digits / "digits.onnx", "--tolerance", "nan", status=2).stderr


def test_sequences_and_strings_are_compared_as_outputs(check):
    text = """(float[3, 8] x) => (words, items) {
        words = Cast <to = 8> (x)
        product = MatMul (x, w)
        raised = Add (product, large)
        lowered = Sub (raised, large)
        items = SequenceConstruct (x, lowered)
    }"""
    feeds = {"x": graphs.normal(3, 8)}
    model = graphs.parse(text, w=graphs.normal(8, 8), large=np.ones(8, np.float32))
    check(model, feeds, "--no-jit", status=0)
    model = graphs.parse(text, w=graphs.normal(8, 8), large=np.full(8, 1e7, np.float32))
    assert check(model, feeds, "--no-jit", status=1)["difference"]["tensor"] == "lowered"


@pytest.mark.parametrize(("seed", "compared"), [("", 1), ("<seed = 1.0>", 3)])
def test_random_numbers_are_compared_only_if_they_have_a_seed(check, seed, compared):
    text = f"(float[3] x) => (y) {{ a = Neg (x)\nnoise = RandomNormalLike {seed} (x)\ny = Add (a, noise) }}"
    verdict = check(graphs.parse(text), {}, "--no-jit", status=0)
    assert (verdict["tensors"], verdict["random_tensors"]) == (compared, 3 - compared)


# Folded, `near` is the product. In the plain program it is rounded to a multiple of 2^-13.
NEAR = "product = MatMul (x, w)  raised = Add (product, shift)  near = Sub (raised, shift)"
TIES = {
    "quantiser": "q = QuantizeLinear (near, step, middle)  r = DequantizeLinear (q, step, middle)",
    "dynamic": "q, s, z = DynamicQuantizeLinear (near)  r = DequantizeLinear (q, s, z)",
    "round": "scaled = Div (near, step)  r = Round (scaled)",
    "cast": "scaled = Div (near, step)  whole = Cast <to = 6> (scaled)  r = Cast <to = 1> (whole)",
}


def with_ties(body):
    return graphs.parse(
        f"(float[n, 16] x) => (y) {{ {NEAR}  {body} }}",
        w=graphs.normal(16, 16) / 4,
        shift=np.full(16, 1024, np.float32),
        large=np.full(16, 1e7, np.float32),
        step=np.float32(0.03),
        middle=np.uint8(128),
        zero=np.float32(0),
    )


@pytest.mark.parametrize("kind", TIES)
def test_a_tie_is_healthy_however_far_it_spreads(check, kind):
    again = "m = MatMul (r, w)  u = QuantizeLinear (m, step, middle)  y = DequantizeLinear (u, step, middle)"
    verdict = check(with_ties(f"{TIES[kind]}  {again}"), {"x": graphs.normal(500, 16)}, "--no-jit", status=0)
    assert verdict["cuts"] > 0 and "ties in rounding" in verdict["text"]


def test_a_fault_after_a_tie_is_still_found(check):
    fault = "m = MatMul (r, w)  up = Add (m, large)  y = Sub (up, large)"
    verdict = check(
        with_ties(f"{TIES['quantiser']}  {fault}"), {"x": graphs.normal(500, 16)}, "--no-jit", status=1
    )
    assert verdict["difference"]["tensor"] == "y"


def test_a_quantiser_that_is_often_a_step_out_is_no_tie(check):
    model = with_ties("tiny = Div (step, hundred)  y = QuantizeLinear (near, tiny, wide)")
    model.graph.initializer.extend(graphs.initializers({"hundred": np.float32(100), "wide": np.int16(0)}))
    model.opset_import[0].version = 21
    assert check(model, {"x": graphs.normal(500, 16)}, "--no-jit", status=1)["difference"]["tensor"] == "y"


def test_a_nan_that_only_the_optimised_program_has_is_traced(check):
    """There the residue is 0, and in the plain program it is what rounding has left."""
    text = """(float[4, 16] x) => (y) {
        product = MatMul (x, w)  raised = Add (product, shift)  near = Sub (raised, shift)
        other = MatMul (x, twin)  residue = Sub (near, other)  ratio = Div (residue, residue)
        y = Neg (ratio) }"""
    w = graphs.normal(16, 16)
    model = graphs.parse(text, w=w, twin=w, shift=np.full(16, 1e5, np.float32))
    verdict = check(model, {"x": graphs.normal(4, 16)}, "--no-jit", status=1)
    found = verdict["non_finite"]
    assert (found["tensor"], found["program"], found["nans"]) == ("ratio", "optimized", 64)
    assert "Only the optimised program" in verdict["text"] and "No NaN" not in verdict["text"]


def test_the_loss_of_a_lower_precision_is_measured(check):
    model = graphs.parse("(float[n, 512] x) => (float[] y) { y = MatMul (x, w) }", w=graphs.normal(512, 512))
    feeds = {"x": graphs.normal(3, 512)}
    verdict = check(model, feeds, "--precision", "int8", status=0)
    exact, lowered = (graphs.load(model, precision=name).run(feeds)["y"] for name in ("exact", "int8"))
    (loss,) = verdict["losses"]
    assert loss["relative_error"] == pytest.approx(graphs.relative_l2(lowered, exact)) and loss["cosine"] < 1
    assert "The lower precision moves 'y' by" in verdict["text"]
    assert check(model, feeds, status=0)["losses"] == []
