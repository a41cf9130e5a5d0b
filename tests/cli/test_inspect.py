"""`ingot inspect`."""

import json

import onnx

import graphs

LINEAR = "(float[batch, 3] x) => (float[batch, 2] y) { h = MatMul (x, w)  r = Relu (h)  y = Relu (r) }"


def test_describes_a_model(cli, tmp_path):
    path = graphs.save(graphs.parse(LINEAR, w=graphs.normal(3, 2)), tmp_path)
    report = json.loads(cli("inspect", path, "--json").stdout)
    assert report["inputs"] == [{"name": "x", "type": "float32", "shape": ["batch", 3]}]
    assert report["outputs"] == [{"name": "y", "type": "float32", "shape": ["batch", 2]}]
    assert report["operators"] == {"MatMul": 1, "Relu": 2}
    assert (report["nodes"], report["parameters"], report["weight_bytes"]) == (3, 6, 24)
    assert (report["file_bytes"], report["unsupported"]) == (path.stat().st_size, [])

    text = cli("inspect", path).stdout
    for line in ["x  float32 [batch, 3]", "2  Relu", "parameters  6, in 24 bytes", "Every node is supported"]:
        assert line in text


def test_lists_every_unsupported_node_without_escape_codes(cli, tmp_path):
    nodes = [
        graphs.node("Fold", ["x"], ["a"], name="first\x1b[2J", domain="org.example"),
        graphs.node("Spindle", ["a"], ["y"], name="second", domain="org.example"),
    ]
    model = graphs.build(nodes, {"x": ("float32", [2])}, ["y"])
    model.opset_import.append(onnx.helper.make_opsetid("org.example", 3))
    path = graphs.save(model, tmp_path)

    text = cli("inspect", path).stdout
    assert r"org.example.Fold (opset 3), node 'first\x1b[2J'" in text and "Spindle" in text
    refusal = cli("run", path, status=1).stderr
    assert "Fold" in refusal and "Spindle" in refusal
    assert "\x1b" not in text + refusal + cli("inspect", path, "--json").stdout
