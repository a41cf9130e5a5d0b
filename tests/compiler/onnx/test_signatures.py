"""A node may have only the inputs and attributes of its operator at that opset."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

import graphs
import ingot
from one_node import fed, feeds_of, model_of, run

X = fed([[-5, 9]], np.float32)
IMAGE = fed(graphs.normal(1, 1, 4, 4))


def test_the_table_is_current(root):
    script = root / "scripts" / "list_signatures.py"
    generated = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True).stdout
    assert (root / "src" / "compiler" / "onnx" / "signatures.inc").read_text() == generated, (
        generated.splitlines()[0]
    )


@pytest.mark.parametrize(
    ("op", "inputs", "attribute", "value", "has", "lacks"),
    [
        ("Clip", [X], "min", 0.0, 10, 11),
        ("ReduceSum", [X], "axes", [0], 12, 13),
        ("ReduceMax", [X], "axes", [0], 17, 18),
        ("ReduceMax", [X], "noop_with_empty_axes", 1, 18, 17),
        ("Squeeze", [X], "axes", [0], 12, 13),
        ("Add", [X, X], "broadcast", 1, 6, 7),
        ("Dropout", [X], "ratio", 0.5, 11, 12),
        ("Shape", [X], "start", 1, 15, 14),
        ("ArgMax", [X], "select_last_index", 1, 12, 11),
        ("Reshape", [X, np.int64([2])], "allowzero", 1, 14, 13),
        ("DepthToSpace", [IMAGE], "mode", "CRD", None, 10),
        ("Softmax", [X], "axes", [0], None, 18),
        ("Softmax", [X], "axi", 0, None, 18),
        ("com.microsoft.Gelu", [X], "approximate", "tanh", None, 18),
    ],
)
def test_an_attribute_of_another_opset_is_refused(op, inputs, attribute, value, has, lacks):
    if has:
        run(op, *inputs, opset=has, **{attribute: value})
    with pytest.raises(ingot.Error, match=f"node 'tested'.*no attribute '{attribute}'"):
        run(op, *inputs, opset=lacks, **{attribute: value})


@pytest.mark.parametrize(
    ("op", "inputs", "opset"),
    [
        ("Clip", [X, np.float32(0)], 10),
        ("ReduceMax", [X, np.int64([0])], 17),
        ("Relu", [X, X], 18),
        ("com.microsoft.Gelu", [X, X], 18),
    ],
)
def test_an_input_of_another_opset_is_refused(op, inputs, opset):
    with pytest.raises(ingot.Error, match=r"node 'tested'.*no input 1 .*'x1'"):
        run(op, *inputs, opset=opset)


def test_an_attribute_that_is_given_twice_is_refused():
    model = model_of("LeakyRelu", X, alpha=0.5)
    model.graph.node[0].attribute.append(onnx.helper.make_attribute("alpha", 0.25))
    with pytest.raises(ingot.Error, match="'alpha' is given twice"):
        graphs.load(model)


def test_what_means_nothing_is_accepted():
    assert run("Relu", X, None, consumed_inputs=[0], __origin="a tool").tolist() == [[0, 9]]


@pytest.mark.parametrize("op", ["LayerNormalization", "SimplifiedLayerNormalization"])
def test_what_onnx_runtime_does_not_check_is_accepted(op):
    graphs.check(model_of(op, X, np.float32([1, 2]), note=1), feeds_of([X]), jit=False)


@pytest.mark.parametrize(("call", "refused"), [("", False), ("<low = 0.0>", True)])
def test_in_a_function_only_what_the_caller_gives_counts(call, refused):
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 18, "own": 1]>
        test (float[1, 2] x0) => (y) {{ y = own.limit {call} (x0) }}
        <domain: "own", opset_import: ["": 18]>
        limit <low> (x) => (y) {{ y = Clip <min: float = @low> (x) }}""")
    if refused:
        with pytest.raises(ingot.Error, match="no attribute 'min'"):
            graphs.load(model)
    else:
        assert graphs.load(model, jit=False).run(feeds_of([X]))["y"].tolist() == [[-5, 9]]


def test_onnx_runtimes_domain_need_not_be_imported():
    model = model_of("com.microsoft.QuickGelu", X)
    expected = graphs.reference(model, feeds_of([X]))
    del model.opset_import[1]
    graphs.assert_same_outputs(graphs.load(model, jit=False).run(feeds_of([X])), expected)
