"""No text of a model reaches a tool's command line, its environment, its sources or a library's header."""

import os
import shutil

import numpy as np
import pytest
from onnx import helper

import graphs
import ingot

pytestmark = pytest.mark.unsanitized

MARK = "zQmark"


def marked_model():
    """Has the mark in each name, doc string, dim name, attribute, string tensor and piece of metadata."""
    text = """(float[Mn, 4] Mx, float[Mm, 4] Mother, int64[Mk] Mrows, string[Mk] Mwords, bool Mflag)
        => (My, Msaid, Mhit, Mkept) {
        Msum = Add (Mx, Mother)
        Mproduct = MatMul (Msum, Mweights)
        Mchosen = Gather (Mproduct, Mrows)
        Mshares = Softmax (Mchosen)
        My = If (Mflag) <then_branch = Mthen () => (Ma) { Ma = Tanh (Mshares) },
                         else_branch = Melse () => (Mb) { Mb = Mdomain.Mtwice (Mshares) }>
        Msaid = StringConcat (Mwords, Mending)
        Mhit = RegexFullMatch <pattern = "M.*"> (Msaid)
        Mkept = StringNormalizer <stopwords = ["Mstop"]> (Mwords)
    }
    <domain: "Mdomain", opset_import: ["": 20]>
    Mtwice (Min) => (Mout) { Mout = Add (Min, Min) }"""
    weights = {"Mweights": graphs.normal(4, 4), "Mending": np.array([f"{MARK}*/"], object)}
    text = text.replace("M", MARK).replace(f"{MARK}at{MARK}ul", "MatMul").replace(f"{MARK}atch", "Match")
    model = graphs.parse(text, 20, **{MARK + name[1:]: array for name, array in weights.items()})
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
