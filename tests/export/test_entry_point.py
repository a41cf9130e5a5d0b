"""Opening libraries: the entry tables, which never change, and files that are no library."""

import json
import os
import pickle
import shutil

import numpy as np
import pytest

import ingot
from libraries import PROGRAMS
from programs import output

X = {"x": np.float32([1, 2, 3])}


def handwritten(path, *flags):
    output("cc", "-shared", "-fPIC", PROGRAMS / "entry_tables.c", "-o", path, *flags)
    return path


def test_the_tables_are_as_documented(tmp_path, cli):
    library = handwritten(tmp_path / "old.so")
    model = ingot.load_compiled(library, threads=1)
    assert model.inputs == [ingot.Port("x", np.dtype("float32"), ("n",))]
    assert [(port.name, port.shape) for port in model.outputs] == [("y", ("n",)), ("runs", ())]
    first, second = model.run(X), model.run(X)
    assert first["y"].tolist() == [2, 4, 6] and (first["runs"], second["runs"]) == ("1", "2")
    assert (model.stats["kernels"], model.stats["workspace_bytes"]) == (5, 4096)
    assert model.description == {"metadata": {"made": "by hand"}}
    with pytest.raises(ingot.InputError, match="x is empty"):
        model.run({"x": np.float32([])})
    with pytest.raises(ingot.UnsupportedError, match="three threads are too many"):
        ingot.load_compiled(library, threads=3)
    report = json.loads(cli("inspect", library, "--json", "--threads", "1").stdout)
    facts = [report[key] for key in ("name", "ingot_version", "instruction_set", "weight_bytes")]
    assert facts == ["old", "0.0.1", "portable", 6]


def test_a_later_version(tmp_path):
    with pytest.raises(ingot.UnsupportedError, match="from a newer release"):
        ingot.load_compiled(handwritten(tmp_path / "new.so", "-DFIRST_VERSION=1000"))


def test_a_library_that_was_replaced_while_open(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = ingot.load_compiled(handwritten("model.so"), threads=1)
    os.replace(handwritten("next.so", "-DFACTOR=5"), "model.so")
    after = ingot.load_compiled("model.so", threads=1)
    assert (before.run(X)["y"][0], after.run(X)["y"][0]) == (2, 5)
    assert pickle.loads(pickle.dumps(after)).run(X)["y"][0] == 5
    with pytest.raises(ingot.FileError, match="has changed or gone"):
        pickle.dumps(before)


def test_a_library_that_is_written_over_while_open(tmp_path):
    library = handwritten(tmp_path / "model.so")
    before = ingot.load_compiled(library, threads=1)
    library.write_bytes(handwritten(tmp_path / "next.so", "-DFACTOR=5").read_bytes())
    after = ingot.load_compiled(library, threads=1)
    os.truncate(library, 0)
    assert (before.run(X)["y"][0], after.run(X)["y"][0]) == (2, 5)


def test_a_library_that_is_open_twice(tmp_path):
    first, second = (
        ingot.load_compiled(path, threads=1) for path in [handwritten(tmp_path / "model.so")] * 2
    )
    assert first.run(X)["runs"] == "1"
    del first
    assert second.run(X)["runs"] == "1"


@pytest.mark.parametrize("mode", [0o755, 0o555])
def test_paths_that_the_loader_would_expand(tmp_path, mode):
    models = []
    for factor, name in enumerate(["$ORIGIN", "${LIB}", "a$PLATFORM"]):
        (tmp_path / name).mkdir()
        library = shutil.move(handwritten(tmp_path / "model.so", f"-DFACTOR={factor}"), tmp_path / name)
        os.chmod(library, mode)
        models.append(ingot.load_compiled(library, threads=1))
    assert [model.run(X)["y"][0] for model in models] == [0, 1, 2]


def test_only_load_compiled_runs_native_code(tmp_path, cli):
    witness = tmp_path / "ran"
    library = handwritten(tmp_path / "model.so", f'-DWITNESS="{witness}"')
    disguised = tmp_path / "model.onnx"
    disguised.write_bytes(library.read_bytes())
    for source in library, disguised, library.read_bytes():
        with pytest.raises(ingot.ModelError, match=r"ingot\.load_compiled"):
            ingot.load(source)
    for command in "run", "inspect", "bench":
        assert "native code" in cli(command, disguised, status=1).stderr
    other = handwritten(tmp_path / "other.so", f'-DWITNESS="{witness}"', "-Dold_ingot_entry=something_else")
    with pytest.raises(ingot.ModelError, match="not from `ingot compile`"):
        ingot.load_compiled(other)
    assert not witness.exists()
    ingot.load_compiled(library, threads=1)
    assert witness.exists()


def test_files_that_are_no_whole_library(digits, digits_library, tmp_path):
    whole = digits_library.read_bytes()
    for contents, cause in [
        (whole[:20], "truncated"),
        (whole[: len(whole) // 2], "truncated"),
        (whole[:-1], "truncated"),
        (b"", "not a shared library"),
        (b"!<arch>\n", "static library"),
        ((digits / "digits.onnx").read_bytes(), r"ingot\.load\(\)"),
    ]:
        (tmp_path / "bad.so").write_bytes(contents)
        with pytest.raises(ingot.ModelError, match=f"bad.so.*{cause}"):
            ingot.load_compiled(tmp_path / "bad.so")
    with pytest.raises(ingot.FileError, match="No such file"):
        ingot.load_compiled(tmp_path / "missing.so")
