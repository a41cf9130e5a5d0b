"""The examples in the manual. A page's blocks run in order, in a folder that looks like a built checkout."""

import os
import re
import sys
import sysconfig

import numpy as np
import pytest
from PIL import Image

import graphs
from programs import output

pytestmark = pytest.mark.unsanitized

PAGES = [
    "image-input",
    "command-line",
    "c-api",
    "python",
    "onnxruntime",
    "install",
    "deployment",
    "reliability",
]
NUMBER = r"-?\d[\d.,]*(?:e[-+]?\d+)?"


def add_stand_ins(folder):
    """For the files that a reader is assumed to have."""
    text = """(float[batch, 3, 224, 224] input) => (float[batch, 1000] logits)
        { p = GlobalAveragePool (input) f = Flatten (p) logits = MatMul (f, w) }"""
    graphs.save(graphs.parse(text, w=graphs.normal(3, 1000)), folder, "resnet50.onnx")
    for name in "labels.txt", "classes.txt":
        (folder / name).write_text("".join(f"class {i}\n" for i in range(1000)))
    (folder / "photos").mkdir()
    for seed, name in enumerate(["cat.jpg", "hen.jpg", "photos/cat.jpg", "photos/dog.png"]):
        Image.fromarray(np.random.default_rng(seed).integers(0, 256, (240, 320, 3), np.uint8)).save(
            folder / name
        )


def pattern_of(shown):
    """Numbers and spacing may differ from the page's, and a line `...` stands for any lines."""

    def line_pattern(line):
        pieces = re.split(NUMBER, "".join(line.split()))
        return ".*" if line.strip() == "..." else r"[-+\d.,e]+".join(map(re.escape, pieces))

    return "".join(map(line_pattern, shown.splitlines()))


def run_console(block, *, compare, **where):
    for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
        printed = output("sh", "-ec", command, **where)
        assert not compare or re.fullmatch(pattern_of(shown), "".join(printed.split())), (
            f"$ {command}\n{printed}"
        )


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(root, build, tmp_path, page):
    for name, target in {"examples": root / "examples", "include": root / "include", "build": build}.items():
        (tmp_path / name).symlink_to(target)
    add_stand_ins(tmp_path)
    path = os.pathsep.join([str(build), sysconfig.get_path("scripts"), os.environ["PATH"]])
    where = {"cwd": tmp_path, "env": os.environ | {"PATH": path}}

    text = (root / "docs" / f"{page}.md").read_text()
    blocks = re.findall(r"^```(sh|console|text|c|python)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert blocks
    for language, block in blocks:
        if language == "sh":
            output("sh", "-ec", block, **where)
        elif language in ("console", "text"):  # the second shows what a real model prints, not a stand-in
            run_console(block, compare=language == "console", **where)
        elif language == "c":
            name = re.match(r"// (\w+\.c)\b", block)
            assert name and text.count(name[1]) > 1, f"no command builds this:\n{block}"
            (tmp_path / name[1]).write_text(block)
    output(
        sys.executable, "-c", "\n".join(block for language, block in blocks if language == "python"), **where
    )
