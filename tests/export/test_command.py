"""`ingot compile`, and the other commands on what it writes."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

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
    folder = tmp_path / "a \"b' $(c), \\t:d\\"
    (folder / "tmp").mkdir(parents=True)
    command = shutil.copy(build / "ingot", folder)
    arguments = "compile", digits / "digits.onnx", "--output=-o @x;.so", "--name", "digits", "--json"
    report = json.loads(output("env", f"TMPDIR={folder / 'tmp'}", command, *arguments, cwd=folder))
    assert (report["header"], report["name"]) == ("-o @x;.h", "digits")
    assert (folder / "-o @x;.so").read_bytes() == digits_library.read_bytes().replace(
        b"/digits.so", b"/-o @x;.so"
    )
    assert sorted(path.name for path in folder.rglob("*")) == ["-o @x;.h", "-o @x;.so", "ingot", "tmp"]


@pytest.fixture
def compile_again(cli, digits, digits_library, tmp_path):
    """Compiles over a copy of the library, with a script around `cc`. It must fail and change no file."""
    for name in "bin", "tmp":
        (tmp_path / name).mkdir()
    out = shutil.copytree(digits_library.parent, tmp_path / "out")
    before = {path: path.read_bytes() for path in out.iterdir()}
    compiler = os.environ.get("INGOT_CC") or "cc"
    wrapper = tmp_path / "bin" / Path(compiler).name
    env = {"PATH": f"{wrapper.parent}:{os.environ['PATH']}", "INGOT_CC": wrapper.name}

    def run(script, status=1):
        wrapper.write_text(f'#!/bin/sh\n{script}\nexec {shutil.which(compiler)} "$@"\n')
        wrapper.chmod(0o755)
        arguments = "compile", digits / "digits.onnx", "-o", out / "digits.so", "--threads", "2"
        done = cli(*arguments, env=env | {"TMPDIR": str(tmp_path / "tmp")}, status=status)
        assert {path: path.read_bytes() for path in out.iterdir()} == before
        assert not list((tmp_path / "tmp").iterdir())
        return done.stderr

    return run


def test_a_failure_keeps_the_files_that_were_there(compile_again):
    script = 'case "$*" in *--no-undefined*) echo half >"$TMPDIR/model.so"; echo disk full; exit 1;; esac'
    assert "status 1: disk full" in compile_again(script)


@pytest.mark.parametrize("damage", ["truncate -s 9000", "echo rubbish >"])
def test_a_linker_that_only_claims_success(compile_again, damage):
    link = f'{shutil.which(os.environ.get("INGOT_CC") or "cc")} "$@"'
    script = f'case "$*" in *--no-undefined*) {link}; {damage} "$TMPDIR/model.so"; exit;; esac'
    assert "is not a whole library" in compile_again(script)


@pytest.mark.unsanitized
def test_a_failure_is_seen_by_a_host_that_ignores_its_children(build, digits, digits_library, tmp_path):
    wrapper = tmp_path / "cc"
    wrapper.write_text(
        f'#!/bin/sh\n{shutil.which("cc")} "$@"\ncase "$*" in *--no-undefined*) echo no luck; exit 1;; esac\n'
    )
    wrapper.chmod(0o755)
    done = subprocess.run(
        [build / "ingot", "compile", digits / "digits.onnx", "-o", tmp_path / "model.so"],
        env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "INGOT_CC": "cc"},
        preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN),
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 1 and "failed: no luck" in done.stderr
    assert list(tmp_path.iterdir()) == [wrapper]


@pytest.mark.unsanitized
def test_a_disk_with_room_for_the_header_alone(build, digits, digits_library, tmp_path):
    mount = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs -o size=64k none "$0" && cd "$0" && "$@"',
        tmp_path,
    ]
    if subprocess.run([*mount, "true"], capture_output=True, check=False).returncode:
        pytest.skip("this user cannot mount a file system")
    script = 'echo old >m.so; : >m.h; "$@" 2>&1; echo status $?; ls -A; cat m.so m.h'
    text = output(
        *mount, "sh", "-c", script, "sh", build / "ingot", "compile", digits / "digits.onnx", "-o", "m.so"
    )
    assert text.endswith("cannot write 'm.so': No space left on device\nstatus 1\nm.h\nm.so\nold\n")


def test_a_kill_keeps_the_files_that_were_there(compile_again):
    script = 'case "$*" in *--no-undefined*) rm -r "$TMPDIR"; kill -KILL $PPID; exit;; esac'
    assert compile_again(script, status=-signal.SIGKILL) == ""


def test_an_interrupt_stops_the_tools_and_leaves_nothing(compile_again, tmp_path):
    script = f'case "$*" in *weights.s*) echo $$ >{tmp_path}/tool; kill -TERM $PPID; exec sleep 60;; esac'
    assert compile_again(script, status=-signal.SIGTERM) == ""
    assert not Path("/proc", (tmp_path / "tool").read_text().strip()).exists()


def test_the_runtime_is_built_again_for_another_system_with_the_same_compiler(compile_again, tmp_path):
    script = 'case "$*" in */runtime[0-9]*) echo builds; exit 1;; *--gc-sections*) echo links; exit 1;; esac'
    assert "status 1: links" in compile_again(script)
    (tmp_path / "jconfig.h").write_text("#define JPEG_LIB_VERSION 1000\n")
    assert "status 1: builds" in compile_again(f"{script}; export CPATH={tmp_path}")


def test_no_compiler(cli, digits, tmp_path):
    done = cli("compile", digits / "digits.onnx", "-o", tmp_path / "model.so", env=NO_COMPILER, status=1)
    assert "cannot start the C compiler '/nonexistent/cc'" in done.stderr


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
