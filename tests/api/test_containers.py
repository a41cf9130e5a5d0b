"""Sequences and strings through the C API."""

import os
import subprocess

import graphs

MODEL = """(seq(string) words, string word) => (seq(string) more, string longer) {
    more = SequenceInsert (words, word)  longer = StringConcat (word, word) }"""


def test_outputs_can_be_fed_back_and_outlive_the_model(root, build, tmp_path):
    program = tmp_path / "feed_back"
    source = root / "tests" / "api" / "programs" / "feed_back.c"
    subprocess.run(
        ["cc", source, "-o", program, f"-I{root}/include", f"-L{build}", "-lingot", f"-Wl,-rpath,{build}"],
        check=True,
    )
    path = graphs.save(graphs.parse(MODEL, opset=20), tmp_path)
    scribbling = os.environ | {"MALLOC_PERTURB_": "85"}  # glibc overwrites what is freed
    done = subprocess.run([program, path], check=True, capture_output=True, text=True, env=scribbling)
    assert done.stdout.split() == ["a", "aa", "aaaa"]
