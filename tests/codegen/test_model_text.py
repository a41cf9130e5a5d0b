"""No text of a model reaches a tool's command line, its environment, its sources or a library's header."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from onnx import helper

import graphs
import ingot

pytestmark = pytest.mark.unsanitized

MARK = "zQmark"


def marked_model():
    """Has the mark in each name, doc string, dim name, attribute, string tensor and piece of metadata."""
    text = """(float[@n, 4] @x, float[@m, 4] @other, int64[@k] @rows, string[@k] @words, bool @flag)
        => (@y, @said, @hit, @kept) {
        @sum = Add (@x, @other)
        @product = MatMul (@sum, @weights)
        @chosen = Gather (@product, @rows)
        @shares = Softmax (@chosen)
        @y = If (@flag) <then_branch = @then () => (@a) { @a = Tanh (@shares) },
                         else_branch = @else () => (@b) { @b = @domain.@twice (@shares) }>
        @said = StringConcat (@words, @ending)
        @hit = RegexFullMatch <pattern = "@.*"> (@said)
        @kept = StringNormalizer <stopwords = ["@stop"]> (@words)
    }
    <domain: "@domain", opset_import: ["": 20]>
    @twice (@in) => (@out) { @out = Add (@in, @in) }"""
    weights = {f"{MARK}weights": graphs.normal(4, 4), f"{MARK}ending": np.array([f"{MARK}*/"], object)}
    model = graphs.parse(text.replace("@", MARK), 20, **weights)
    model.opset_import.append(helper.make_opsetid(f"{MARK}domain", 1))
    graph = model.graph
    for part in model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer, *model.functions:
        part.doc_string = MARK
    for number, part in enumerate([graph, *graph.node, *model.functions[0].node]):
        part.name = f"{MARK}{number}"
    model.producer_name = model.producer_version = model.domain = MARK
    helper.set_model_props(model, {MARK: MARK})
    return model


@pytest.fixture
def record(tmp_path, monkeypatch):
    """A file that gets the compiler's arguments, its environment, and each text file that it is given."""
    path, wrapper = tmp_path / "record", tmp_path / "cc"
    compiler = shutil.which(os.environ.get("INGOT_CC") or "cc")
    wrapper.write_text(
        f"""#!/bin/sh
        {{ echo "$@"; env; }} >>{path}
        for word; do case $word in *.[chs] | *.ld) cat "$word" >>{path} 2>&1;; esac; done
        exec {compiler} "$@"
        """
    )
    wrapper.chmod(0o755)
    monkeypatch.setenv("INGOT_CC", wrapper.name)  # the same name shares the cached runtime
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return path


def assert_unmarked(text):
    """In the clear, or spelled as escapes."""
    for spelling in "%c", "\\%03o", "\\x%02x":
        assert "".join(spelling % byte for byte in MARK.encode()) not in text


@pytest.mark.parametrize("optimize", [True, False])
def test_loading(record, tmp_path, monkeypatch, optimize):
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path / "cache"))
    assert graphs.load(marked_model(), optimize=optimize).stats["kernels_compiled"] > 2
    assert "checked_index(v" in record.read_text()
    assert_unmarked(record.read_text())


@pytest.mark.parametrize(("device", "suffix"), [("cuda:sm_90", "cu"), ("opencl", "cl")])
def test_loading_for_a_gpu(tmp_path, device, suffix):
    """In a process of its own, since PoCL reads its settings once."""
    script = "import ingot, sys; ingot.load(sys.argv[1], device=sys.argv[2])"
    env = {"INGOT_KEEP_KERNELS": str(tmp_path), "POCL_CACHE_DIR": f"{os.environ['INGOT_CACHE_DIR']}/pocl"}
    command = [sys.executable, "-c", script, graphs.save(marked_model(), tmp_path), device]
    done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True, check=False)
    sources = "".join(path.read_text() for path in tmp_path.glob(f"*.{suffix}"))
    if not sources and "UnsupportedError" in done.stderr:
        pytest.skip(done.stderr.splitlines()[-1])
    assert done.returncode == 0 and "reported_index(v" in sources, done.stderr
    assert_unmarked(sources)


def test_compiling_a_library(record, tmp_path):
    ingot.compile(graphs.save(marked_model(), tmp_path, f"{MARK}.onnx"), tmp_path / "model.so")
    header = (tmp_path / "model.h").read_text()
    assert "model_program =" in record.read_text() and "input 0: float32 [?, 4]\n" in header
    assert_unmarked(record.read_text() + header)

    opened, loaded = ingot.load_compiled(tmp_path / "model.so"), graphs.load(marked_model())
    assert (opened.inputs, opened.outputs) == (loaded.inputs, loaded.outputs)
    assert opened.description["metadata"] == {MARK: MARK}
    values = graphs.normal(2, 4), graphs.normal(2, 4), np.array([1]), np.array(["a"], object), np.array(True)
    feeds = {port.name: value for port, value in zip(opened.inputs, values, strict=True)}
    assert opened.run(feeds)[f"{MARK}said"].tolist() == [f"a{MARK}*/"]
    with pytest.raises(ingot.InputError, match=f"node '{MARK}3'"):
        opened.run(feeds | {f"{MARK}rows": np.array([7])})
