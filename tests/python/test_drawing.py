"""Drawing a model from Python. The page itself is tested in tests/explain."""

import os
import pickle

import numpy as np
import onnx
import pytest

import graphs
import ingot
from drawings import Drawing, layers, needs_dot

pytestmark = needs_dot
FEEDS = dict.fromkeys(["x", "mask"], np.ones((2, 8), np.float32))


@pytest.fixture
def path(tmp_path):
    return graphs.save(layers(2), tmp_path)


def test_python_and_the_command_write_the_same_page(cli, path, tmp_path):
    cli("graph", path, "--dim", "n=5", "--no-jit", "--fold", 0, "-o", tmp_path / "command.html")
    model = ingot.load(path, dims={"n": 5}, jit=False)
    model.draw(tmp_path / "model.html", fold=0)
    expected = (tmp_path / "command.html").read_text()
    assert "float32[5, 16]" in expected and (tmp_path / "model.html").read_text() == expected
    assert ingot.draw(path, dims={"n": 5}, jit=False, fold=0).html == expected


def test_a_model_is_drawn_from_wherever_it_was_loaded(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(layers(2), path, save_as_external_data=True, size_threshold=0)
    models = [
        ingot.load(path, jit=False),
        ingot.load(path.read_bytes(), data_folder=tmp_path, jit=False),
        ingot.load(graphs.source(layers(2)), jit=False),
    ]
    for model in *models, pickle.loads(pickle.dumps(models[0])):
        model.draw(tmp_path / "a.dot", fold=2)
        assert Drawing((tmp_path / "a.dot").read_text()).headings("module") == [
            "/body/layer.0",
            "/body/layer.1",
        ]


def test_a_profile_is_searched_for_this_models_kernels(path, tmp_path):
    model, other = ingot.load(path, jit=False), graphs.load(layers(3, named=False), jit=False)
    with ingot.profile() as profile:
        for loaded in other, model, other, model:
            loaded.run(FEEDS)
    model.draw(tmp_path / "a.dot", profile=profile)
    rows = [row for row in profile.tables(ceilings=False)["kernels"] if row["name"].startswith("/body")]
    milliseconds = float(Drawing((tmp_path / "a.dot").read_text()).title[0].split()[-2])
    assert milliseconds == pytest.approx(sum(row["self_seconds"] for row in rows) * 1e3 / 2, abs=0.001)
    with pytest.raises(ingot.ArgumentError, match="no run of these kernels"):
        ingot.draw(path, tmp_path / "a.dot", profile=profile, optimize=False)


def test_without_graphviz_a_notebook_shows_the_ports_and_the_remedy(monkeypatch, tmp_path):
    proto = graphs.build([graphs.node("Relu", ["<x>"], ["y"])], {"<x>": (np.float32, ["n", 3])}, ["y"])
    model = graphs.load(proto, jit=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    cell = model._repr_html_()
    assert "<td>&lt;x&gt;</td><td>float32</td>" in cell and "install graphviz" in cell
    with pytest.raises(ingot.UnsupportedError, match="install graphviz"):
        model.draw()


def test_a_file_that_has_changed_is_not_drawn_in_the_models_place(path, tmp_path):
    model = ingot.load(path, jit=False)
    os.replace(graphs.save(layers(1), tmp_path, "other.onnx"), path)
    with pytest.raises(ingot.FileError, match=r"cannot draw the model: .* has changed"):
        model.draw()
    assert "has changed" in model._repr_html_()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"file": "a.jpg"}, ingot.ArgumentError, r"\.html"),
        ({"around": "layer.1/mlp/Rleu"}, ingot.ArgumentError, "did you mean '/body/layer.1/mlp/Relu'"),
        ({"around": "a\0b"}, ingot.ArgumentError, "null"),
        ({"fold": -1}, ingot.ArgumentError, "0 or more"),
        ({"profile": True}, TypeError, r"ingot\.profile\(\)"),
    ],
)
def test_mistakes_are_named(path, options, error, message):
    with pytest.raises(error, match=message):
        ingot.draw(path, **options)
