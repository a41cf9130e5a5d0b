"""The library's own text, for names that hold escape codes, a NUL, bytes that are not UTF-8, or megabytes."""

import json

import numpy as np
import pytest

import graphs
import hostile_names
import ingot
from hostile_names import assert_safe

HUGE = 1 << 20
NAMES = {"word": "n" * HUGE, "words": "a b" * HUGE, "codes": "\x1b" * HUGE, "lines": "\n" * HUGE}
X = np.ones((2, 3), np.float32)


def named(name, operator="Relu"):
    nodes = [graphs.node(operator, ["x"], [name], name=name), graphs.node("Softmax", [name], ["y"])]
    return graphs.build(nodes, {"x": ("float32", [name, 3])}, ["y"])


def profiled(model, runs=1):
    with ingot.profile() as profile:
        for _ in range(runs):
            model.run({model.inputs[0].name: X})
    return profile


def test_a_profile_of_hostile_names(tmp_path):
    profile = profiled(ingot.load(hostile_names.model(broken=False), jit=False))
    assert "größe\\x1b[2J" in assert_safe(profile.summary(ceilings=False))
    assert any(hostile_names.name("node") in k["nodes"] for k in profile.tables(ceilings=False)["kernels"])
    profile.export_trace(tmp_path / "trace.json")
    assert "\\u001B" in assert_safe((tmp_path / "trace.json").read_bytes())


@pytest.mark.parametrize("kind", NAMES)
def test_a_huge_name_is_cut_short_in_a_profile(tmp_path, kind):
    profile = profiled(graphs.load(named(NAMES[kind]), jit=False), runs=20)
    assert len(assert_safe(profile.summary(ceilings=False))) < 20_000
    profile.export_trace(tmp_path / "trace.json")
    trace = (tmp_path / "trace.json").read_text()
    assert len(trace) < 200_000 and json.loads(trace)["traceEvents"]


@pytest.mark.parametrize("kind", ["words", "codes"])
@pytest.mark.parametrize(("file", "stage"), [("g.dot", "onnx"), ("g.dot", "fuse"), ("g.txt", "fuse")])
def test_a_huge_name_is_cut_short_in_a_drawing(cli, tmp_path, kind, file, stage):
    cli("graph", graphs.save(named(NAMES[kind]), tmp_path), "--after", stage, "-o", tmp_path / file)
    text = assert_safe((tmp_path / file).read_bytes())
    assert "..." in text and len(text) < 30_000


@pytest.mark.parametrize("kind", NAMES)
def test_a_message_about_a_huge_name_still_gives_the_cause(kind):
    with pytest.raises(ingot.UnsupportedError, match=r"(?s)not supported.*Unheard \(opset 18\)") as refusal:
        graphs.load(named(NAMES[kind], "Unheard"))
    assert len(assert_safe(str(refusal.value))) < 2000 and str(refusal.value).count("\n") == 1
    with pytest.raises(ingot.InputError, match=r"^input 'x'.*got \[2, 4\]$") as refusal:
        graphs.load(named(NAMES[kind]), jit=False).run({"x": np.ones((2, 4), np.float32)})
    assert len(assert_safe(str(refusal.value))) <= 8000 and "\n" not in str(refusal.value)


def test_a_long_list_of_unsupported_nodes_is_cut_short():
    nodes = [graphs.node("Unheard", ["x"], [f"y{i}"]) for i in range(500)]
    with pytest.raises(ingot.UnsupportedError, match=r"(?s)^500 nodes.*and 460 more; `ingot inspect` lists"):
        graphs.load(graphs.build(nodes, {"x": X}, [node.output[0] for node in nodes]))


def test_a_nul_in_a_node_s_name_reaches_no_report(cli, tmp_path):
    proto = named("name")
    proto.graph.node[0].name = "before\0after"
    path = graphs.save(proto, tmp_path)
    for arguments in (["explain", "--json"], ["graph"], ["graph", "--after", "onnx"]):
        assert "before" in assert_safe(cli(arguments[0], path, *arguments[1:]).stdout)
