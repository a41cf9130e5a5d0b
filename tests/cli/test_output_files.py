"""What the commands write stays in its folder, and never replaces a good file by half of one."""

import json
import os
import resource
import shutil
import signal
import subprocess

import numpy as np
import pytest
from PIL import Image

import graphs
from pictures import colour_model

# Each command, and a file that it writes.
WRITERS = {
    "run -o out": "out/probabilities.npy",
    "graph -o out/g.dot": "out/g.dot",
    "graph -o out/g.txt": "out/g.txt",
    "graph -o out/g.svg": "out/g.svg",
    "graph --each-pass out": "out/00-onnx.dot",
    "profile --runs 1 --seconds 0.001 --trace out/t.json": "out/t.json",
}


def constants(names):
    nodes = [graphs.node("Constant", [], [name], value_int=i) for i, name in enumerate(names)]
    return graphs.build(nodes, {}, list(names))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def size_limit(most_bytes):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))


@pytest.fixture
def write(cli, digits, tmp_path):
    (tmp_path / "out").mkdir()

    def run(writer, **options):
        if ".svg" in writer and not shutil.which("dot"):
            pytest.skip("Graphviz is not installed")
        command, *rest = writer.split()
        return cli(command, digits / "digits.onnx", "--no-jit", *rest, cwd=tmp_path, **options)

    return run


# ---- Names ----


def test_output_names_stay_in_the_folder_and_apart(cli, tmp_path):
    absolute = f"/{tmp_path.name}"
    files = {
        "a/b": "a_b_3.npy",
        "a_b": "a_b.npy",
        "a_b_2": "a_b_2.npy",
        "a:b": "a_b_4.npy",
        "../up": "_._up.npy",
        "..": "_..npy",
        ".": "_.npy",
        absolute: f"_{tmp_path.name}.npy",
        "c\\d": "c_d.npy",
        ".hidden": "_hidden.npy",
        "-rf": "_rf.npy",
        "\x1b[2Jclear\n": "_[2Jclear_.npy",
        "x\u202ey": "x___y.npy",
        "输出": "输出.npy",
        "Été": "Été.npy",
        "éTÉ": "éTÉ_2.npy",
        "long" * 100: "long" * 50 + ".npy",
        "long" * 101: "long" * 50 + "_2.npy",
        "长" * 100: "长" * 67 + ".npy",
    }
    model = graphs.save(constants(files), tmp_path)
    report = json.loads(cli("run", model, "-o", tmp_path / "out", "--json").stdout)["outputs"]
    assert {path.name for path in tmp_path.iterdir()} == {"model.onnx", "out"}
    saved = {path.name: np.load(path) for path in (tmp_path / "out").iterdir()}
    assert saved == {file: i for i, file in enumerate(files.values())}
    assert {output["name"]: os.path.basename(output["file"]) for output in report} == files


@pytest.mark.parametrize("names", [["a\0/../b", "a\0c"], [""]], ids=["NUL", "empty"])
def test_names_that_no_model_may_have_are_refused(cli, tmp_path, names):
    cli("run", graphs.save(constants(names), tmp_path), "-o", tmp_path / "out", status=1)
    assert [path.name for path in tmp_path.iterdir()] == ["model.onnx"]


def test_a_sequence_is_refused_before_anything_is_written(cli, tmp_path):
    model = graphs.parse("(float[2] x) => (y, list) { y = Neg (x)  list = SequenceConstruct (x) }")
    done = cli("run", graphs.save(model, tmp_path), "--no-jit", "-o", tmp_path / "out", status=1)
    assert "output 'list' is a sequence" in done.stderr and not (tmp_path / "out").exists()


@pytest.mark.parametrize("writer", ["run -o out", "graph --each-pass out"])
@pytest.mark.parametrize("kind", ["link", "dangling link", "hard link", "pipe"])
def test_nothing_in_the_folder_leads_out_of_it(write, tmp_path, writer, kind):
    path, outside = tmp_path / WRITERS[writer], tmp_path / "outside"
    outside.write_text("mine")
    {
        "link": lambda: path.symlink_to(outside),
        "dangling link": lambda: path.symlink_to(tmp_path / "absent"),
        "hard link": lambda: path.hardlink_to(outside),
        "pipe": lambda: os.mkfifo(path),
    }[kind]()
    assert ("is replaced" in write(writer).stderr) == (kind != "hard link")
    assert outside.read_text() == "mine" and sorted(os.listdir(tmp_path)) == ["out", "outside"]
    assert path.is_file() and not path.is_symlink() and path.stat().st_size > 100


def test_a_link_that_the_user_names_is_followed(write, tmp_path):
    (tmp_path / "out" / "g.dot").symlink_to(tmp_path / "real.dot")
    write("graph -o out/g.dot")
    assert (tmp_path / "real.dot").read_text() == write("graph").stdout


# ---- Failures ----


@pytest.mark.parametrize("writer", WRITERS)
def test_a_full_disk_leaves_the_old_file_and_no_litter(write, tmp_path, writer):
    (tmp_path / WRITERS[writer]).write_text("good")
    assert "File too large" in write(writer, preexec_fn=size_limit(140), status=1).stderr
    assert contents(tmp_path / "out") == {os.path.basename(WRITERS[writer]): b"good"}


def test_a_failure_of_dot_leaves_the_old_picture(cli, digits, tmp_path):
    (tmp_path / "dot").write_text("#!/bin/sh\necho '<svg'; exit 1\n")
    (tmp_path / "dot").chmod(0o755)
    (tmp_path / "g.svg").write_text("good")
    cli("graph", digits / "digits.onnx", "-o", tmp_path / "g.svg", env={"PATH": str(tmp_path)}, status=1)
    assert sorted(os.listdir(tmp_path)) == ["dot", "g.svg"] and (tmp_path / "g.svg").read_text() == "good"


@pytest.fixture(scope="module")
def interrupter(tmp_path_factory):
    """A library that raises the signal SIGNAL when a file's data has been written, but not yet named."""
    library = tmp_path_factory.mktemp("interrupter") / "interrupter.so"
    source = """#include <signal.h>
        #include <stdlib.h>
        int fsync(int file) { signal(SIGINT, SIG_DFL); return raise(atoi(getenv("SIGNAL"))); }"""
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=source, text=True, check=True)
    return str(library)


@pytest.mark.unsanitized
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("writer", WRITERS)
def test_a_kill_leaves_the_old_file_and_no_litter(write, tmp_path, interrupter, writer, number):
    try:
        os.close(os.open(tmp_path, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no files without a name")
    (tmp_path / WRITERS[writer]).write_text("good")
    write(writer, env={"LD_PRELOAD": interrupter, "SIGNAL": str(int(number))}, status=-number)
    assert contents(tmp_path / "out") == {os.path.basename(WRITERS[writer]): b"good"}


@pytest.fixture
def job(cli, tmp_path):
    graphs.save(colour_model(), tmp_path)
    Image.new("RGB", (16, 16)).save(tmp_path / "a.png")
    return lambda *flags, **options: cli(
        "run", "model.onnx", *["a.png"] * 20, "--no-jit", "--top", 1, *flags, cwd=tmp_path, **options
    )


def test_a_full_disk_leaves_whole_lines_of_results(job, tmp_path):
    lines = job().stdout.splitlines(keepends=True)
    limit = size_limit(10 * len(lines[0]) + 5)
    assert "File too large" in job("-o", "out.jsonl", preexec_fn=limit, status=1).stderr
    assert (tmp_path / "out.jsonl").read_text() == "".join(lines[:10])
    job("-o", "out.jsonl", "--resume")
    assert (tmp_path / "out.jsonl").read_text() == "".join(lines)


def test_results_get_no_messages_when_standard_error_is_closed(job, tmp_path):
    (tmp_path / "out.jsonl").write_text("good")
    job("-o", "out.jsonl", preexec_fn=lambda: os.close(2), status=2)
    assert (tmp_path / "out.jsonl").read_text() == "good"


def fill_standard_output():
    os.dup2(os.open("/dev/full", os.O_WRONLY), 1)


@pytest.mark.parametrize(
    "arguments", ["run", "run --help", "inspect --json", "explain", "graph", "check", "bench --seconds 0.001"]
)
def test_standard_output_that_is_full_is_a_failure(write, arguments):
    message = write(arguments, preexec_fn=fill_standard_output, status=1).stderr
    assert "cannot write to standard output: No space left" in message


def test_so_it_is_for_a_job_and_when_it_is_closed(write, job):
    assert "No space left" in job(preexec_fn=fill_standard_output, status=1).stderr
    assert "standard output" in write("inspect", preexec_fn=lambda: os.close(1), status=1).stderr
