"""What becomes of a model when its files change, and of a load from a path that is not a file."""

import os
import resource
from pathlib import Path

import onnx
import pytest

import graphs
import ingot
from graphs import normal

SMALL, LARGE = 8, 1100  # a square of weights on either side of 4 MiB

# Each needs the ONNX model again for the feeds that go with it.
GRAPHS = {
    "dims differ": "(float[n,{0}] a, float[n,{0}] b) => (y) {{ c = Concat <axis=0> (a, b) y = Gemm (c, w) }}",
    "default fed": "(float[n,{0}] a, float[1] bias) => (y) {{ p = MatMul (a, w) y = Add (p, bias) }}",
    "axes fed": "(float[n,{0}] a, int64[1] axes) => (y) {{ p = MatMul (a, w) y = Unsqueeze (p, axes) }}",
}


def saved(folder, reason="dims differ", size=LARGE, external=False):
    """A path, the feeds that make its model specialise, and what they should give."""
    proto = graphs.parse(GRAPHS[reason].format(size), w=normal(size, size), bias=normal(1))
    others = {"b": normal(3, size), "bias": normal(1, seed=1), "axes": normal(1).astype("int64") * 0}
    second = proto.graph.input[1].name
    feeds = {"a": normal(2, size), second: others[second]}
    expected = graphs.reference(proto, feeds)
    path = folder / "model.onnx"
    onnx.save(proto, path, save_as_external_data=external, all_tensors_to_one_file=False, size_threshold=0)
    return path, feeds, expected


def replace(file):
    file.with_name("new").write_bytes(b"another file")
    file.with_name("new").rename(file)


def rewrite_in_place(file):
    with file.open("r+b") as stream:
        stream.write(bytes(file.stat().st_size))


def truncate(file):
    os.truncate(file, 0)


CHANGES = [Path.unlink, replace, rewrite_in_place, truncate]


def unnamed_mappings():
    lines = Path("/proc/self/maps").read_text().splitlines()
    return [line for line in lines if "/#" in line and line.endswith("(deleted)")]


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize(
    ("reason", "size", "change"),
    [
        *(("dims differ", size, change) for size in (SMALL, LARGE) for change in CHANGES),
        ("default fed", LARGE, rewrite_in_place),
        ("axes fed", LARGE, rewrite_in_place),
    ],
)
def test_a_model_specialises_after_its_files_have_changed(tmp_path, reason, size, external, change):
    path, feeds, expected = saved(tmp_path, reason, size, external)
    model = ingot.load(path, jit=False)
    for file in list(tmp_path.iterdir()):
        change(file)
    graphs.assert_same_outputs(model.run(feeds), expected)
    assert model.stats["specialisations"] == 1


def test_only_a_model_that_can_specialise_is_copied_and_only_while_it_lives(tmp_path):
    path, _, _ = saved(tmp_path)
    before = unnamed_mappings()
    model = ingot.load(path, jit=False, dims={"n": 2})
    assert unnamed_mappings() == before
    model = ingot.load(path, jit=False)
    assert len(unnamed_mappings()) == len(before) + 1
    del model
    assert unnamed_mappings() == before


@pytest.fixture(params=["INGOT_MODEL_COPY is 0", "no temporary folder on a disk had room"])
def obstacle(request, monkeypatch):
    """Gives a way to load a model for which no copy is made, and the reason that Ingot should name."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def load(path):
        if request.param.startswith("INGOT"):
            monkeypatch.setenv("INGOT_MODEL_COPY", "0")
        else:
            resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
        try:
            return ingot.load(path, jit=False)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    return load, request.param


def test_without_a_copy_only_specialising_needs_the_file(tmp_path, obstacle):
    load, reason = obstacle
    path, feeds, expected = saved(tmp_path, external=True)
    early, late = load(path), load(path)
    graphs.assert_same_outputs(early.run(feeds), expected)
    rewrite_in_place(tmp_path / "w")
    graphs.assert_close(late.run({"a": feeds["a"], "b": feeds["b"][:2]})["y"], expected["y"][:4])
    with pytest.raises(ingot.Error, match=f"has changed since it was loaded, and no copy was made: {reason}"):
        late.run(feeds)


def test_without_a_copy_on_disk_a_model_that_must_specialise_is_kept_in_memory(tmp_path, obstacle):
    path, feeds, expected = saved(tmp_path, "axes fed")
    model = obstacle[0](path)
    rewrite_in_place(path)
    graphs.assert_same_outputs(model.run(feeds), expected)


@pytest.mark.parametrize("in_place", [True, False])
def test_a_file_that_changes_during_the_load(tmp_path, monkeypatch, in_place):
    """The compiler stands in for whoever writes to the file, since it runs in the middle of a load."""
    path, feeds, expected = saved(tmp_path)
    compiler = tmp_path / "compiler"
    action = 'printf x >> "$model"' if in_place else 'echo x > "$model.$$" && mv "$model.$$" "$model"'
    compiler.write_text(f'#!/bin/sh\nmodel="{path}"\n{action}\nexit 1\n')
    compiler.chmod(0o755)
    monkeypatch.setenv("INGOT_CC", str(compiler))
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path / "cache"))
    if in_place:
        with pytest.raises(ingot.FileError, match="was written to while the model was being loaded"):
            ingot.load(path)
    else:
        model = ingot.load(path)
        assert path.read_bytes() == b"x\n"
        graphs.assert_same_outputs(model.run(feeds), expected)


@pytest.mark.parametrize("command", ["run", "inspect"])
def test_what_is_not_a_file_is_refused_at_once(cli, tmp_path, command):
    os.mkfifo(tmp_path / "pipe")
    assert "it is a folder" in cli(command, tmp_path, status=1).stderr
    for path in (tmp_path / "pipe", "/dev/zero"):
        assert "it is not a regular file" in cli(command, path, status=1).stderr


def test_external_data_that_is_a_pipe_is_refused_at_once(tmp_path):
    path, _, _ = saved(tmp_path, size=SMALL, external=True)
    (tmp_path / "w").unlink()
    os.mkfifo(tmp_path / "w")
    with pytest.raises(ingot.Error, match="it is not a regular file"):
        ingot.load(path)
