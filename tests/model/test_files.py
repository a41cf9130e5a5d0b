"""What becomes of a model when its files change, and of a load from a path that is not a file."""

import contextlib
import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import graphs
import ingot
from graphs import normal

SMALL, LARGE = 100, 1100  # a square of weights on either side of 4 MiB

# Each needs the ONNX model again for the feeds that go with it.
GRAPHS = {
    "dims differ": "(float[n,{0}] a, float[n,{0}] b) => (y) {{ c = Concat <axis=0> (a, b) y = Gemm (c, w) }}",
    "default fed": "(float[n,{0}] a, float[1] bias) => (y) {{ p = MatMul (a, w) y = Add (p, bias) }}",
    "axes fed": "(float[n,{0}] a, int64[1] axes) => (y) {{ p = MatMul (a, w) y = Unsqueeze (p, axes) }}",
    # The default is folded into the packed weights, so this variant needs the file's own.
    "scale fed": "(float[n,{0}] a, float[1] bias) => (y) {{ p = MatMul (a, w) y = Mul (p, bias) }}",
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


def change_one_byte_unseen(file):
    before = file.stat()
    with file.open("r+b") as stream:
        stream.seek(before.st_size // 2)
        byte = stream.read(1)[0]
        stream.seek(before.st_size // 2)
        stream.write(bytes([byte ^ 1]))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def write_the_same(file):
    file.write_bytes(file.read_bytes())


def truncate_and_delete(file):
    truncate(file)
    file.unlink()


HARMLESS = [Path.unlink, replace, write_the_same]
HARMFUL = [rewrite_in_place, truncate, change_one_byte_unseen, truncate_and_delete]


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize(
    ("reason", "size", "change"),
    [
        *(("dims differ", LARGE, change) for change in HARMLESS + HARMFUL),
        *(("scale fed", SMALL, change) for change in HARMLESS + HARMFUL),
        *(("scale fed", LARGE, change) for change in HARMLESS),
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


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("change", HARMFUL)
def test_a_variant_that_needs_bytes_that_are_gone_fails_and_says_why(tmp_path, external, change):
    path, feeds, _ = saved(tmp_path, "scale fed", external=external)
    model = ingot.load(path, jit=False)
    usual = model.run({"a": feeds["a"]})
    file = tmp_path / "w" if external else path
    change(file)
    how = "truncated" if "truncate" in change.__name__ else "overwritten in place"
    with pytest.raises(ingot.FileError, match=f"compiled again.*'w' are gone: '{file}' has changed.*{how}"):
        model.run(feeds)
    graphs.assert_same_outputs(model.run({"a": feeds["a"]}), usual, 0)


def test_a_weight_that_the_load_had_no_use_for_is_checked_too(tmp_path):
    proto = graphs.parse(
        """(float[n,1100] a, bool c) => (y) {
            y = If (c) <then_branch = yes () => (p) { p = Relu (a) },
                        else_branch = no () => (q) { q = MatMul (a, w) }> }""",
        w=normal(LARGE, LARGE),
        c=np.array(True),
    )
    feeds = {"a": normal(2, LARGE), "c": np.array(False)}
    path = graphs.save(proto, tmp_path)
    early, late = ingot.load(path, jit=False), ingot.load(path, jit=False)
    graphs.assert_same_outputs(early.run(feeds), graphs.reference(proto, feeds))
    change_one_byte_unseen(path)
    with pytest.raises(ingot.FileError, match="'w' are gone"):
        late.run(feeds)


def test_a_model_holds_no_descriptor_and_its_files_only_while_a_variant_may_need_them(tmp_path):
    path, _, _ = saved(tmp_path, external=True)

    def mapped():
        return Path("/proc/self/maps").read_text().count(str(tmp_path))

    descriptors = len(os.listdir("/proc/self/fd"))
    model = ingot.load(path, jit=False, dims={"n": 2})
    assert mapped() == 0
    model = ingot.load(path, jit=False)
    assert (mapped(), len(os.listdir("/proc/self/fd"))) == (len(list(tmp_path.iterdir())), descriptors)
    del model
    assert mapped() == 0


@pytest.mark.parametrize("reason", GRAPHS)
def test_a_load_and_a_variant_write_nothing(tmp_path, reason):
    path, feeds, expected = saved(tmp_path, reason)

    def written():
        return int(Path("/proc/self/io").read_text().split("wchar:")[1].split()[0])

    before = written()
    graphs.assert_same_outputs(ingot.load(path, jit=False).run(feeds), expected)
    assert written() == before


def test_a_model_is_found_again_from_another_folder(tmp_path, monkeypatch):
    _, feeds, expected = saved(tmp_path, "scale fed", external=True)
    monkeypatch.chdir(tmp_path)
    model = ingot.load("model.onnx", jit=False)
    monkeypatch.chdir("/")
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


KEEP_OVERWRITING = """if True:
    import pathlib, sys, time
    path = pathlib.Path(sys.argv[1])
    contents = path.read_bytes()
    print(flush=True)
    for pause in range(10**6):
        path.write_bytes(contents)
        time.sleep(pause % 20 / 1000)
"""


@pytest.mark.parametrize(("external", "name"), [(False, "model.onnx"), (True, "w")])
def test_a_file_that_is_copied_over_all_the_time_gives_an_error_or_the_right_model(tmp_path, external, name):
    path, feeds, expected = saved(tmp_path, size=1500, external=external)
    with subprocess.Popen([sys.executable, "-c", KEEP_OVERWRITING, tmp_path / name], stdout=-1) as writer:
        try:
            writer.stdout.readline()
            for _ in range(40):
                with contextlib.suppress(ingot.FileError, ingot.ModelError):
                    graphs.assert_same_outputs(ingot.load(path, jit=False).run(feeds), expected)
        finally:
            writer.kill()


@pytest.mark.parametrize("external", [False, True])
def test_weights_that_are_read_again_later_are_still_there(tmp_path, external):
    proto = graphs.parse(
        """(float[2,400] x, int64[3] ids, bool c) => (y, rows, kept, whole) {
            a = MatMul (x, w) t = Transpose (w) flat = Reshape (v, one_axis)
            b = MatMul (a, v) part = Slice (v, start, end) d = MatMul (b, t)
            e = If (c) <then_branch = yes () => (p) { p = MatMul (d, u) },
                        else_branch = no () => (q) { s = Transpose (u) q = MatMul (d, s) }>
            f = MatMul (e, u) y = Add (f, part) rows = Gather (w, ids) kept = Gather (flat, ids)
            whole = Identity (u)
        }""",
        **{name: normal(400, 400, seed=seed) / 20 for seed, name in enumerate("uvw")},
        one_axis=np.int64([-1]),
        start=np.int64([200]),
        end=np.int64([202]),
    )
    feeds = [{"x": normal(2, 400), "ids": np.int64([5, 200, 399]), "c": np.array(c)} for c in (True, False)]
    expected = [graphs.reference(proto, each) for each in feeds]
    onnx.save(proto, tmp_path / "model.onnx", save_as_external_data=external)
    for optimize in True, False:
        model = ingot.load(tmp_path / "model.onnx", jit=False, optimize=optimize)
        for each, outputs in zip(feeds, expected, strict=True):
            graphs.assert_same_outputs(model.run(each), outputs)


@pytest.mark.unsanitized
def test_a_load_holds_the_weights_about_once(tmp_path):
    layers = " ".join(f"x{i + 1} = MatMul (x{i}, w{i})" for i in range(16))
    weights = {f"w{i}": normal(1024, 1024, seed=i) for i in range(16)}
    path = graphs.save(graphs.parse(f"(float[1,1024] x0) => (x16) {{ {layers} }}", **weights), tmp_path)
    script = """if True:
        import re, sys, ingot
        peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        before = peak()
        ingot.load(sys.argv[1], jit=False, threads=1)
        print(peak() - before)"""
    assert (
        int(subprocess.check_output([sys.executable, "-c", script, path])) * 1024 < 1.3 * path.stat().st_size
    )


def test_more_files_of_external_data_than_a_process_may_open(cli, tmp_path):
    weights = {f"w{i}": np.float32([i]) for i in range(100)}
    proto = graphs.parse(f"(float[1] x) => (y) {{ y = Sum (x, {', '.join(weights)}) }}", **weights)
    path = tmp_path / "model.onnx"
    onnx.save(proto, path, save_as_external_data=True, all_tensors_to_one_file=False, size_threshold=0)
    np.save(tmp_path / "x.npy", np.float32([1]))
    few = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))}
    assert cli("run", path, tmp_path / "x.npy", "--no-jit", **few).stdout.split()[-1] == "4951"


def test_inspect_reads_no_large_weights_and_a_load_no_large_rubbish(cli, tmp_path):
    proto = graphs.parse("(float[1,262144] x) => (y) { y = MatMul (x, w) }")
    weights = proto.graph.initializer.add(name="w", dims=[2**18, 2**18], data_type=1, data_location=1)
    weights.external_data.add(key="location", value="w")
    (tmp_path / "model.onnx").write_bytes(proto.SerializeToString())
    with (tmp_path / "w").open("wb") as sparse:
        sparse.truncate(2**38)
    assert json.loads(cli("inspect", tmp_path / "model.onnx", "--json").stdout)["weight_bytes"] == 2**38
    assert "expected a field" in cli("inspect", tmp_path / "w", status=1).stderr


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
