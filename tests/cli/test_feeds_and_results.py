"""`ingot run` on tensors: archives and pipes in, and one file of any format out."""

import csv
import io
import json
import os
import threading

import numpy as np
import pytest
from onnx import numpy_helper

import graphs

A, B = np.float32([[5, 7], [9, 11]]), np.float32([1, 2])


@pytest.fixture
def run(cli, tmp_path):
    graphs.save(
        graphs.parse("(float[n, 2] a, float[2] b) => (y, z) { y = Sub (a, b) z = ArgMax <axis = 1> (a) }"),
        tmp_path,
    )
    np.save(tmp_path / "a.npy", A)
    np.save(tmp_path / "b.npy", B)
    return lambda *arguments, **options: cli(
        "run", "model.onnx", *arguments, "--no-jit", cwd=tmp_path, **options
    )


def difference(done):
    return np.reshape(json.loads(done.stdout)["outputs"][0]["preview"], (2, 2))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_npz_feeds_inputs_by_name_or_in_order(run, tmp_path, save):
    save(tmp_path / "named.npz", b=B, a=np.asfortranarray(A))
    save(tmp_path / "unnamed.npz", A, B)
    save(tmp_path / "only_b.npz", b=B)
    save(tmp_path / "other.npz", data=B)
    for operands in [
        ["named.npz"],
        ["unnamed.npz"],
        ["only_b.npz", "a.npy"],
        ["a=named.npz", "b=other.npz"],
        ["a.npy", "--const", "b=other.npz"],
        ["other.npz", "--const", "a=a.npy"],
    ]:
        assert np.array_equal(difference(run(*operands, "--json")), A - B), operands


def test_archives_that_are_refused(run, tmp_path):
    np.savez(tmp_path / "more.npz", a=A, b=B, c=B)
    np.savez(tmp_path / "objects.npz", a=np.array([{}]))
    whole = (tmp_path / "more.npz").read_bytes()
    (tmp_path / "cut.npz").write_bytes(whole[:-30])
    (tmp_path / "changed.npz").write_bytes(whole.replace(A.tobytes(), (A + 1).tobytes()))
    for operands, cause in [
        (["more.npz"], "'c'"),
        (["d=more.npz"], "has no array 'd'"),
        (["a.npy", "--const", "b=more.npz"], "holds 3"),
        (["objects.npz"], "a.npy"),
        (["cut.npz"], "damaged"),
        (["changed.npz"], "damaged"),
    ]:
        assert cause in run(*operands, status=1).stderr


@pytest.mark.parametrize("operand", ["-", "/dev/stdin", "a=-"])
def test_a_tensor_through_standard_input(run, tmp_path, operand):
    np.savez(archive := io.BytesIO(), a=A)
    for data in (
        (tmp_path / "a.npy").read_bytes(),
        archive.getvalue(),
        numpy_helper.from_array(A).SerializeToString(),
    ):
        assert np.array_equal(difference(run(operand, "b.npy", "--json", input=data, text=False)), A - B)


@pytest.mark.parametrize("operands", [["a.npy", "pipe"], ["a.npy", "--const", "b=pipe"]])
def test_a_tensor_through_a_named_pipe(run, tmp_path, operands):
    os.mkfifo(tmp_path / "pipe")
    data = (tmp_path / "b.npy").read_bytes()
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[data], daemon=True).start()
    assert np.array_equal(difference(run(*operands, "--json")), A - B)


def test_the_name_gives_the_format(run, tmp_path):
    def written(name):
        run("a.npy", "b.npy", "-o", name)
        return tmp_path / name

    with np.load(written("out.npz")) as arrays:
        np.testing.assert_array_equal(arrays["y"], A - B, strict=True)
        assert arrays["z"].tolist() == [[1], [1]]
    for name in "out.json", "out.jsonl":
        assert json.loads(written(name).read_text()) == {"outputs": {"y": (A - B).tolist(), "z": [[1], [1]]}}
    assert list(csv.reader(written("out.csv").read_text().splitlines())) == [
        ["y_0", "y_1", "z_0"],
        ["4.0", "5.0", "1"],
        ["8.0", "9.0", "1"],
    ]
    assert np.array_equal(np.load(written("out.v2") / "y.npy"), A - B)
    assert "write a .npz" in run("a.npy", "b.npy", "-o", "out.npy", status=2).stderr
    assert "-o writes" in run("a.npy", "b.npy", "-o", "out.pb", status=2).stderr


def test_one_output_as_a_npy(cli, digits, tmp_path):
    cli("run", digits / "digits.onnx", digits / "seven.npy", "--no-jit", "-o", tmp_path / "out.npy")
    scores = np.load(tmp_path / "out.npy")
    assert scores.shape == (1, 10) and scores.argmax() == 7
