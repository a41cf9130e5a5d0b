"""The graph as a whole: order, names, options, functions, and what is refused."""

import numpy as np
import onnx
import pytest
from onnx import helper

import graphs
import ingot
from graphs import node

X = np.float32([1, -2, 3])


def load(model, **options):
    return graphs.load(model, jit=False, **options)


def refusal(model, **options):
    with pytest.raises(ingot.Error) as caught:
        load(model, **options)
    return str(caught.value)


def of_nodes(*nodes, opset=graphs.OPSET):
    return graphs.build(nodes, {"x": X}, ["y"], opset=opset)


def test_a_long_chain_in_reverse_order():
    names = ["x", *(f"t{i}" for i in range(20000)), "y"]
    nodes = [node("Identity", [names[i]], [names[i + 1]]) for i in reversed(range(len(names) - 1))]
    assert load(of_nodes(*nodes)).run({"x": X})["y"].tolist() == X.tolist()


@pytest.mark.parametrize(
    ("nodes", "phrase"),
    [
        ([node("Add", ["x", "t"], ["y"]), node("Neg", ["y"], ["t"])], "cycle"),
        ([node("Neg", ["absent"], ["y"], name="a")], "node 'a' (Neg): the tensor 'absent'"),
        ([node("Neg", ["x"], ["y"]), node("Abs", ["x"], ["y"])], "'y', but that name is already taken"),
        ([node("Neg", ["x"], ["t"])], "'y'"),
        ([node("Add", ["x"], ["y"])], "node 'Add_0' (Add): input 1 is required"),
        ([node("Neg", ["x"], ["t", "y"])], "no output 1"),
        (
            [node("Softmax", ["x"], ["y"], axis=1.0)],
            "expected an integer in attribute 'axis', but found a float",
        ),
        ([node("Softmax", ["x"], ["y"], axis=1)], "axis 1 is out of range"),
    ],
)
def test_invalid_graphs(nodes, phrase):
    assert phrase in refusal(of_nodes(*nodes))


def test_every_unsupported_node_is_listed():
    inner = helper.make_graph([node("Hidden", ["b"], ["z"], name="third")], "inner", [], [])
    message = refusal(
        of_nodes(
            node("Mystery", ["x"], ["a"], name="first"),
            node("Relu", ["a"], ["b"], name="innocent"),
            node("Riddle", ["b"], ["y"], name="second", domain="example", body=inner),
        )
    )
    assert all(word in message for word in ["Mystery", "first", "Riddle", "second", "Hidden", "third"])
    assert "innocent" not in message


def test_an_opset_from_the_future():
    assert "opset 99 is newer" in refusal(of_nodes(node("Relu", ["x"], ["y"]), opset=99))


def test_only_what_the_outputs_need_is_lowered():
    model = of_nodes(node("Neg", ["x"], ["t"]), node("Mystery", ["t"], ["y"]))
    assert load(model, outputs=["t"]).run({"x": X})["t"].tolist() == [-1, 2, -3]


def test_declared_output_shapes_are_ignored():
    model = graphs.parse("(float[n] x) => (int64[7, 7] y) { y = Neg (x) }")
    assert load(model).run({"x": X})["y"].shape == (3,)


def test_dims_are_named_and_can_be_fixed():
    model = graphs.build([node("Neg", ["x"], ["y"])], {"x": (np.float32, ["n", None, -1])}, ["y"])
    assert list(load(model).inputs[0].shape) == ["n", "x[1]", "x[2]"]
    assert list(load(model, dims={"n": 2, "x[2]": 5}).outputs[0].shape) == [2, "x[1]", 5]


@pytest.mark.parametrize(
    ("options", "known"),
    [({"dims": {"m": 1}}, "'n'"), ({"constants": {"m": 1}}, "'x'"), ({"outputs": ["m"]}, "'y'")],
)
def test_unknown_names_in_options(options, known):
    message = refusal(graphs.parse("(float[n] x) => (float[n] y) { y = Neg (x) }"), **options)
    assert "'m'" in message
    assert known in message


def test_constants_take_the_inputs_type_and_shape():
    model = graphs.parse("(int32[1, n] a, int32[1] b) => (int32[1, n] y) { y = Add (a, b) }")
    assert load(model, constants={"a": [1.0, 2.0], "b": 10}).run({})["y"].tolist() == [[11, 12]]
    assert "cannot hold 1.5" in refusal(model, constants={"b": 1.5})
    assert "expected the shape [1]" in refusal(model, constants={"b": [1, 2]})


def test_a_default_can_be_fed():
    model = load(graphs.parse("(float[3] x, float w) => (float[3] y) { y = Mul (x, w) }", w=np.float32(2)))
    assert [port.name for port in model.inputs] == ["x"]
    assert model.run({"x": X})["y"][0] == 2
    assert model.run({"x": X, "w": np.array(5, np.float32)})["y"][0] == 5


def test_an_input_without_a_rank():
    model = load(graphs.build([node("Transpose", ["x"], ["y"])], {"x": (np.float32, None)}, ["y"]))
    for x in (graphs.normal(2, 3), graphs.normal(2, 3, 4)):
        np.testing.assert_array_equal(model.run({"x": x})["y"], x.T)


def test_axes_computed_from_an_input():
    text = "(float[n, m] x, int64[1] a) => (float[?, ?] y) { axes = Neg (a) y = ReduceSum (x, axes) }"
    model = load(graphs.parse(text))
    x = np.ones((2, 3), np.float32)
    assert model.run({"x": x, "a": np.int64([1])})["y"].tolist() == [[3], [3]]
    assert model.run({"x": x, "a": np.int64([2])})["y"].tolist() == [[2, 2, 2]]


def test_shape_arithmetic_folds_into_the_outputs_shape():
    text = """(float[n, m, 6] x) => (float[?] y) {
        shape = Shape <end = 2> (x)
        target = Concat <axis = 0> (shape, tail)
        heads = Reshape (x, target)
        y = Slice (heads, zero, last, one)
    }"""
    lists = {"tail": [-1, 2], "zero": [0], "last": [2**63 - 1], "one": [1]}
    model = graphs.parse(text, **{name: np.int64(items) for name, items in lists.items()})
    assert list(load(model).outputs[0].shape) == ["n", "m", 3, 2]


def with_functions(body, *functions):
    header = '<domain: "local", opset_import: ["": 18, "local": 1]>'
    return onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 18, "local": 1]>'
        f"test (float[3] x) => (float[3] y) {{ {body} }}" + "".join(f"{header} {text}" for text in functions)
    )


def test_functions_pass_attributes_and_absent_inputs_on():
    model = with_functions(
        "t = local.Outer <slope = 2.0> (x) y = local.Outer (t)",
        "Outer <slope> (x, low) => (y) { t = local.Inner <rate: float = @slope> (x) y = Clip (t, low) }",
        "Inner <rate: float = 10.0> (x) => (y) { y = LeakyRelu <alpha: float = @rate> (x) }",
    )
    assert load(model).run({"x": X})["y"].tolist() == [1, -40, 3]


def test_endless_recursion_is_refused():
    assert "limit" in refusal(with_functions("y = local.F (x)", "F (x) => (y) { y = local.F (x) }"))


@pytest.mark.parametrize("one_file", [True, False])
def test_external_data_as_the_onnx_package_saves_it(tmp_path, one_file):
    text = "(float[n, 40] x) => (float[n, 40] y) { t = MatMul (x, w) y = Add (t, b) }"
    model = graphs.parse(text, w=graphs.normal(40, 40), b=graphs.normal(40))
    path = tmp_path / "model.onnx"
    onnx.save(model, path, save_as_external_data=True, all_tensors_to_one_file=one_file, size_threshold=0)
    graphs.check(path, {"x": graphs.normal(2, 40)})
    assert "by its path" in refusal(path.read_bytes())
