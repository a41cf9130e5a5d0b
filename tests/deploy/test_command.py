"""`ingot compile`, and the other commands on what it writes."""

import json
import shutil

import pytest

import ingot
from programs import output

NO_COMPILER = {"INGOT_CC": "/nonexistent/cc"}


def test_run_bench_and_inspect_need_no_compiler(cli, digits, digits_library):
    arguments = digits / "seven.npy", "--json"
    expected = cli("run", digits / "digits.onnx", *arguments).stdout
    assert cli("run", "digits.so", *arguments, env=NO_COMPILER, cwd=digits_library.parent).stdout == expected
    timing = json.loads(
        cli("bench", digits_library, "--runs=3", "--seconds=0.01", "--json", env=NO_COMPILER).stdout
    )
    assert (timing["runs"], timing["kernels_compiled"], timing["library"]["name"]) == (3, 0, "digits")
    assert "image  float32 [batch, 1, 28, 28]" in cli("inspect", digits_library).stdout
    assert "for `ingot compile`" in cli("run", digits_library, "--dim", "batch=2", status=2).stderr


@pytest.mark.unsanitized
def test_a_copied_command_and_awkward_paths(build, digits, digits_library, tmp_path):
    folder = tmp_path / "a \"b' $(c), d\\"
    (folder / "tmp").mkdir(parents=True)
    command = shutil.copy(build / "ingot", folder)
    arguments = "compile", digits / "digits.onnx", "--output=-o @x;.so", "--name", "digits", "--json"
    report = json.loads(output("env", f"TMPDIR={folder / 'tmp'}", command, *arguments, cwd=folder))
    assert (report["header"], report["name"]) == ("-o @x;.h", "digits")
    assert (folder / "-o @x;.so").read_bytes() == digits_library.read_bytes()
    assert sorted(path.name for path in folder.rglob("*")) == ["-o @x;.h", "-o @x;.so", "ingot", "tmp"]


def test_a_failure_keeps_the_files_that_were_there(cli, digits, digits_library, tmp_path):
    shutil.copytree(digits_library.parent, tmp_path / "out")
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    spoiler = tmp_path / "cc"
    spoiler.write_text(
        "#!/bin/sh\n"
        'case "$*" in *--no-undefined*) echo half >"$TMPDIR/model.so"; echo disk full; exit 1;; esac\n'
        'exec cc "$@"\n'
    )
    spoiler.chmod(0o755)
    arguments = "compile", digits / "digits.onnx", "-o", tmp_path / "out" / "digits.so"
    assert "status 1: disk full" in cli(*arguments, env={"INGOT_CC": str(spoiler)}, status=1).stderr
    assert (
        "cannot start the C compiler '/nonexistent/cc'" in cli(*arguments, env=NO_COMPILER, status=1).stderr
    )
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_someone_elses_header_is_kept(digits, tmp_path):
    (tmp_path / "app.h").write_text("int mine;\n")
    with pytest.raises(ingot.FileError, match=r"app\.h' was not written by Ingot"):
        ingot.compile(digits / "digits.onnx", tmp_path / "app.so")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("app.h", "int mine;\n")]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ([], 2, "needs -o"),
        (["-o", "model.dll"], 2, "end in .so or .a"),
        (["-o", "missing/model.so"], 1, "cannot write 'missing/model.so'"),
        (["-o", "model.so", "--name", "a;b"], 2, "letters, digits and underscores"),
        (["-o", "model.so", "--target", "sparc"], 2, "got 'sparc'"),
        (["-o", "model.so", "--no-jit"], 2, "cannot use the evaluator"),
    ],
)
def test_bad_arguments(cli, digits, tmp_path, arguments, status, cause):
    assert cause in cli("compile", digits / "digits.onnx", *arguments, status=status, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())
