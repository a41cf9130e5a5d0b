"""No text from a model, a file, an argument or another program reaches a terminal as an escape code."""

import json
import os

import numpy as np
import pytest
from PIL import Image

import graphs
import hostile_names
from hostile_names import assert_safe
from pictures import colour_model

TEXT = hostile_names.CODES + os.fsdecode(hostile_names.BROKEN)


@pytest.fixture
def printed(cli, tmp_path):
    """All that a command prints, once it is found safe. The folder holds the model as m.onnx."""
    (tmp_path / "m.onnx").write_bytes(hostile_names.model())

    def run(*arguments, **options):
        done = cli(*arguments, cwd=tmp_path, text=False, **options)
        return assert_safe(done.stdout + done.stderr)

    return run


def program(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    "arguments",
    [
        "run",
        "run -o out",
        "run --time-passes",
        "inspect",
        "bench --runs 1 --seconds 0.001",
        "profile --runs 1 --seconds 0.001 --level 5",
        "explain --source",
        "check",
    ],
)
@pytest.mark.parametrize("form", [[], ["--json"]], ids=["text", "json"])
def test_reports(printed, arguments, form):
    command, *options = arguments.split()
    text = printed(command, "m.onnx", *options, *form)
    assert "gr\\u00F6\\u00DFe" in text if form and "größe" not in text else "größe\\x1b[2J" in text
    assert form or "输出" in text


@pytest.mark.parametrize("options", ["", "--after onnx", "--after lower", "--fold 1", "--profile"])
def test_drawings(printed, options):
    assert "größe" in printed("graph", "m.onnx", "--no-jit", *options.split())


@pytest.mark.parametrize("name", ["g.txt", "g.dot"])
def test_drawings_in_files(printed, tmp_path, name):
    printed("graph", "m.onnx", "--after", "lower", "-o", name)
    assert "größe" in assert_safe((tmp_path / name).read_bytes())


def test_json_keeps_names_exactly(cli, tmp_path):
    (tmp_path / "m.onnx").write_bytes(hostile_names.model(broken=False))
    y, words = json.loads(cli("run", tmp_path / "m.onnx", "--json", "--no-jit").stdout)["outputs"]
    assert (y["name"], words["preview"]) == (hostile_names.name("y"), [hostile_names.CODES])


@pytest.mark.unsanitized
def test_a_library(printed):
    assert "größe" in printed("compile", "m.onnx", "-o", f"{TEXT}.so", "--name", "m")
    assert "größe" in printed("inspect", f"./{TEXT}.so")
    assert "größe" in printed("run", f"./{TEXT}.so")


@pytest.mark.parametrize("command", ["run", "explain", "graph", "inspect"])
def test_an_unsupported_node(printed, tmp_path, command):
    (tmp_path / "m.onnx").write_bytes(hostile_names.model(hostile_names.name("Op", broken=True)))
    assert "Opgröße" in printed(command, "m.onnx", status=int(command != "inspect"))


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ([TEXT], 2),
        (["devices", f"--{TEXT}"], 2),
        (["run", TEXT], 1),
        (["run", "m.onnx", TEXT], 1),
        (["run", "m.onnx", f"{TEXT}.npy"], 1),
        (["run", "m.onnx", "other=double.npy"], 1),
        (["run", "m.onnx", "nan.npy", "--labels", TEXT], 1),
        (["run", "m.onnx", "--dim", "other=1"], 2),
        (["run", "m.onnx", "--device", TEXT], 2),
        (["check", "m.onnx", "nan.npy"], 1),
        (["graph", "m.onnx", "--around", TEXT], 2),
    ],
)
def test_errors(printed, tmp_path, arguments, status):
    np.save(tmp_path / "double.npy", np.zeros((1, 3)))
    np.save(tmp_path / f"{TEXT}.npy", np.zeros((1, 3)))
    np.save(tmp_path / "nan.npy", np.full((1, 3), np.nan, np.float32))
    assert "größe" in printed(*arguments, status=status)


def test_photos_labels_and_a_config(printed, tmp_path):
    graphs.save(colour_model(), tmp_path)
    (tmp_path / "photos").mkdir()
    Image.new("RGB", (16, 16)).save(tmp_path / "photos" / f"{TEXT}.png")
    (tmp_path / "photos" / f"{TEXT}.jpg").write_text("not a photo")
    label = hostile_names.CODES.replace("\r\n", "")
    (tmp_path / "labels.txt").write_text(f"{label}\n" * 3)
    config = {"image_processor_type": hostile_names.CODES, "size": 8, hostile_names.CODES: 1}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(config))
    run = ("run", "model.onnx", "--no-jit", "--labels", "labels.txt")
    assert "cannot follow" in printed(*run, f"photos/{TEXT}.png", status=1)
    config["image_processor_type"] = "ViTImageProcessor"
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(config))
    assert printed(*run, f"photos/{TEXT}.png").count("größe") == 4
    assert printed(*run, f"photos/{TEXT}.jpg", status=1).count("größe") == 2
    assert printed(*run, "photos", status=1).count("file_hex") == 2


def test_the_messages_of_a_compiler_and_of_dot(printed, tmp_path):
    (tmp_path / "message").write_bytes(os.fsencode(f"error: {TEXT}".replace("\nforged", "")))
    for name in ("compiler", "dot"):
        program(tmp_path / name, f"cat '{tmp_path}/message' >&2; exit 1")
    env = {
        "INGOT_CC": str(tmp_path / "compiler"),
        "INGOT_CACHE_DIR": str(tmp_path / "cache"),
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
    }
    assert "error: größe" in printed("run", "m.onnx", "-O0", env=env)
    assert "error: größe" in printed("compile", "m.onnx", "-o", "m.so", env=env, status=1)
    assert "'dot' failed with status 1: error: größe" in printed(
        "graph", "m.onnx", "-o", "m.svg", env=env, status=1
    )
