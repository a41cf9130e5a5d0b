"""A pickled model carries its files and options to a process that has neither."""

import copy
import gc
import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest

import graphs
import ingot

FEEDS = {"x": graphs.normal(2, 40), "z": graphs.normal(2, 30)}
TEXT = (
    "(float[n, 40] x, float[n, 30] z) => (float[n, 30] y) { p = MatMul (x, w) q = Add (p, b) y = Add (q, z) }"
)


@pytest.fixture
def proto():
    return graphs.parse(TEXT, w=graphs.normal(40, 30), b=graphs.normal(30))


def assert_same(model, expected, feeds=FEEDS):
    graphs.assert_same_outputs(model.run(feeds), expected.run(feeds), tolerance=0)


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize("layout", ["one file", "one data file", "a file a tensor"])
def test_needs_no_file_where_it_is_unpickled(proto, tmp_path, layout, protocol):
    folder = tmp_path / "gone"
    (folder / "weights").mkdir(parents=True)
    onnx.save(
        proto,
        folder / "model.onnx",
        save_as_external_data=layout != "one file",
        all_tensors_to_one_file=layout == "one data file",
        location="./weights/all.bin",
        size_threshold=0,
    )
    model = ingot.load(folder / "model.onnx")
    pickled = pickle.dumps(model, protocol)
    shutil.rmtree(folder)
    assert os.fsencode(tmp_path) not in pickled
    again = pickle.loads(pickle.dumps(pickle.loads(pickled), protocol))
    del pickled
    gc.collect()
    assert_same(again, model)
    # Dims of one name that differ make it read its weights again.
    assert_same(again, model, FEEDS | {"z": graphs.normal(1, 30)})


def test_a_relative_path_of_any_bytes_outlives_a_change_of_folder(proto, tmp_path, monkeypatch):
    name = os.fsdecode(b"mod\xe8le.onnx")
    graphs.save(proto, tmp_path, name)
    monkeypatch.chdir(tmp_path)
    model = ingot.load(name)
    monkeypatch.chdir("/")
    assert_same(copy.deepcopy(model), model)


def test_options_travel_and_the_callers_objects_may_change(proto):
    source, constant = bytearray(graphs.source(proto)), FEEDS["z"].copy()
    options = {"dims": {"n": 2}, "outputs": iter(["q", "y"]), "threads": 3, "jit": False, "optimize": False}
    model = ingot.load(source, constants={"z": constant}, **options)
    source.clear()
    constant[:] = 0
    again = pickle.loads(pickle.dumps(model))
    assert (again.inputs, again.outputs) == (model.inputs, model.outputs)
    assert all(again.stats[key] == model.stats[key] for key in ("threads", "backend", "kernels"))
    assert_same(again, model, {"x": FEEDS["x"]})


def test_the_default_thread_count_is_the_receivers(proto, monkeypatch):
    monkeypatch.setenv("INGOT_THREADS", "5")
    model = graphs.load(proto)
    assert model.stats["threads"] == 5
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer).stats['threads'])"
    env = os.environ | {"INGOT_THREADS": "3"}
    assert (
        subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(model), env=env) == b"3\n"
    )


def test_weights_can_travel_out_of_band(proto):
    model, buffers = graphs.load(proto), []
    pickled = pickle.dumps(model, 5, buffer_callback=buffers.append)
    assert len(pickled) < 500
    assert_same(pickle.loads(pickled, buffers=buffers), model)


@pytest.mark.parametrize("file", ["model.onnx", "data"])
@pytest.mark.parametrize("change", [os.remove, lambda path: os.truncate(path, 9)], ids=["gone", "cut"])
def test_a_file_that_has_changed_is_refused_by_name(proto, tmp_path, file, change):
    onnx.save(proto, tmp_path / "model.onnx", save_as_external_data=True, location="data")
    model = ingot.load(tmp_path / "model.onnx")
    change(tmp_path / file)
    with pytest.raises(ingot.FileError, match=f"{file}' has changed or gone"):
        pickle.dumps(model)
    assert np.isfinite(model.run(FEEDS)["y"]).all()


def test_an_unpickled_model_never_takes_data_from_the_disk(proto, tmp_path, monkeypatch):
    onnx.save(proto, tmp_path / "model.onnx", save_as_external_data=True, location="data")
    monkeypatch.chdir(tmp_path)
    rebuild, (files, options) = ingot.load("model.onnx").__reduce_ex__(4)
    with pytest.raises(ingot.FileError, match="'data' is not among the files"):
        rebuild(files[:1], options)
