"""`ingot explain`."""

import json
import subprocess

import numpy as np
import onnx
import pytest

import graphs
import word2vec


@pytest.fixture
def explain(cli, tmp_path):
    def run(model, *options):
        return json.loads(cli("explain", graphs.save(model, tmp_path), "--json", *options).stdout)

    return run


def names(operands):
    return [operand["name"] for operand in operands]


def test_the_plan_of_word2vec(explain):
    plan = explain(word2vec.build())
    kernels = plan["kernels"]
    assert [(k["id"], k["kind"], k["device"], k["nodes"]) for k in kernels] == [
        (0, "map", "cpu", [*(f"/embed/{word}" for word in word2vec.INPUTS), "/embed/Concat"]),
        (1, "matmul", "cpu", ["/hidden/Gemm", "/hidden/Sigmoid"]),
        (2, "matmul", "cpu", ["/predict/Gemm"]),
        (3, "row", "cpu", ["/predict/Softmax"]),
    ]
    assert len(kernels) == graphs.load(word2vec.build(), jit=False).stats["kernels"]
    assert (plan["transfers"], plan["specialisations"], plan["sizes"]) == ([], [], {"batch": 1})
    assert sorted(names(kernels[0]["inputs"])) == sorted([*word2vec.INPUTS, "table"])
    assert [names(k["outputs"]) for k in kernels] == [["context"], ["hidden"], ["logits"], ["next_word"]]
    assert [k["outputs"][0]["readers"] for k in kernels] == [[1], [2], [3], []]
    assert kernels[1]["registers"] == ["bias"] and kernels[1]["epilogue"] and not kernels[2]["epilogue"]
    for operand in (operand for k in kernels for operand in k["inputs"] + k["outputs"]):
        assert operand["device"] == "cpu" and operand["cache"] in ("keep", "stream", "by-size")
        assert operand["reason"]


def test_costs_are_symbolic_and_at_the_stated_sizes(explain):
    def flops_and_bytes(batch):
        return batch * (2 * 256 + 1) * 2073, 4 * (batch * (256 + 2073) + 257 * 2073)

    predict = explain(word2vec.build())["kernels"][2]
    assert (predict["flops"], predict["bytes"]) == flops_and_bytes(1)
    assert predict["flops_formula"] == f"{flops_and_bytes(1)[0]} * batch"
    assert predict["outputs"][0]["shape"] == ["batch", 2073]
    fixed = explain(word2vec.build(), "--dim", "batch=64")
    assert (fixed["kernels"][2]["flops"], fixed["kernels"][2]["bytes"]) == flops_and_bytes(64)
    assert fixed["flops"] == sum(kernel["flops"] for kernel in fixed["kernels"]) and fixed["sizes"] == {}


def test_a_convolution_shows_its_algorithm_and_registers(explain):
    text = """(float[1, 64, 56, 56] x) => (float[1, 64, 56, 56] y) {
        a = Conv <pads = [1, 1, 1, 1]> (x, w)
        b = Conv <pads = [1, 1, 1, 1], group = 64> (a, depthwise, bias)
        c = Add (a, b)
        y = Relu (c)
    }"""
    weights = {
        "w": graphs.normal(64, 64, 3, 3),
        "depthwise": graphs.normal(64, 1, 3, 3),
        "bias": graphs.normal(64),
    }
    first, second = [k for k in explain(graphs.parse(text, **weights))["kernels"] if k["kind"] == "conv"]
    assert first["algorithm"].startswith("winograd") and first["outputs"][0]["order"] == [0, 2, 3, 1]
    assert second["algorithm"].startswith("depthwise")
    assert second["registers"] == ["bias", "residual", "clamp to [0, inf]"]


@pytest.mark.parametrize(
    ("rest", "reason"),
    [
        ("y = MatMul (p, w)", "a tuned kernel reads it"),
        ("y = Softmax (p)", "a reduction reads it"),
        ("y = Concat <axis = 1> (p, x)", "moves elements"),
        ("q = Cast <to = 6> (p)\ny = ReduceMax (q)", "gives another type"),
        ("q = Exp (p)\nr = Concat <axis = 1> (q, p)\ny = Neg (r)", "read again"),
    ],
)
def test_why_a_product_does_not_fuse_with_its_reader(explain, rest, reason):
    model = graphs.parse(f"(float[n, 8] x) => (y) {{ p = MatMul (x, w)\n{rest} }}", w=graphs.normal(8, 8))
    (product,) = explain(model)["kernels"][0]["outputs"]
    assert product["name"] == "p" and reason in product["stored_because"]


def test_the_plain_plan_says_that_fusion_is_off(explain):
    model = graphs.parse("(float[n] x) => (float[n] y) { t = Exp (x)\ny = Neg (t) }")
    reasons = [kernel["outputs"][0]["stored_because"] for kernel in explain(model, "-O0")["kernels"]]
    assert reasons == ["fusion is off", "it is an output of the graph"]


def test_the_source_compiles(cli, explain, tmp_path):
    assert "source" not in explain(word2vec.build())["kernels"][0]
    plan = explain(word2vec.build(), "--source")
    sources = [kernel["source"] for kernel in plan["kernels"]]
    assert [source is not None for source in sources] == [True, True, False, True]
    program = plan["prelude"] + sources[3]
    subprocess.run(["cc", "-w", "-fsyntax-only", "-xc", "-"], input=program, text=True, check=True)
    assert sources[3] in cli("explain", tmp_path / "model.onnx", "--source").stdout


def test_the_text_is_the_example_in_the_docs(cli, root, tmp_path):
    text = cli("explain", graphs.save(word2vec.build(), tmp_path), "--no-cache-hints").stdout
    (hidden,) = [block for block in text.split("\n\n") if block.startswith("kernel 1 ")]
    assert text.startswith("4 kernels: ") and "at batch=1" in text.splitlines()[0]
    assert hidden in (root / "docs" / "explain.md").read_text()


def test_fed_axes_specialise(cli, explain, tmp_path):
    node = graphs.node("ReduceSum", ["x", "axes"], ["y"], "total")
    model = graphs.build([node], {"x": (np.float32, [2, 3]), "axes": (np.int64, [1])}, ["y"])
    plan = explain(model)
    (need,) = plan["specialisations"]
    assert (need["node"], need["input"], need["needs"]) == ("total", "axes", "contents")
    assert need["remedy"] == "--const axes=VALUE" and "axes" in need["reason"] and plan["kernels"] == []
    text = cli("explain", tmp_path / "model.onnx").stdout
    assert all(part in text for part in ("first use", "'total'", need["reason"], need["remedy"]))
    settled = explain(model, "--const", "axes=[1]")
    assert not settled["specialisations"] and settled["kernels"][0]["outputs"][0]["shape"] == [2, 1]


def test_a_size_that_decides_a_rank_specialises(explain):
    model = graphs.parse("(float[n, 3] x) => (y) { y = Squeeze (x) }")
    (need,) = explain(model)["specialisations"]
    assert (need["input"], need["needs"], need["remedy"]) == ("x", "shape", "--dim n=SIZE")
    assert explain(model, "--dim", "n=1")["kernels"][0]["outputs"][0]["shape"] == [3]


def test_inputs_with_defaults_are_listed(explain):
    model = graphs.parse("(float[2] x, float[2] w) => (float[2] y) { y = Add (x, w) }", w=graphs.normal(2))
    assert explain(model)["defaults"] == ["w"]


def test_names_stay_text(cli, explain, tmp_path):
    name = 'a"b\\c <卷积>\n\x1b[31m'
    node = onnx.helper.make_node("Tanh", [name], ["y"], name)
    (kernel,) = explain(graphs.build([node], {name: (np.float32, [name])}, ["y"]), "--source")["kernels"]
    assert kernel["nodes"] == names(kernel["inputs"]) == kernel["inputs"][0]["shape"] == [name]
    assert "卷积" not in kernel["source"]
    assert 'a"b\\c <卷积>\\x0a\\x1b[31m' in cli("explain", tmp_path / "model.onnx").stdout


def test_an_unsupported_model_is_refused(cli, tmp_path):
    model = graphs.build([graphs.node("Mystery", ["x"], ["y"])], {"x": (np.float32, [2])}, ["y"])
    assert "Mystery" in cli("explain", graphs.save(model, tmp_path), status=1).stderr


def test_a_lookup_in_a_shared_table_reads_only_its_rows(explain):
    text = """(int64[2] ids) => (y)
        { rows = Gather (table, ids)  turned = Transpose (table)  y = MatMul (rows, turned) }"""
    lookup, _ = explain(graphs.parse(text, table=graphs.normal(1024, 64)))["kernels"]
    assert lookup["bytes"] == 2 * 8 + 2 * (2 * 64 * 4)
