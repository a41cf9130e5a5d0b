"""`ingot check --expect` and ingot.check(), on what another engine saved."""

import json
import re
from urllib.parse import quote

import numpy as np
import pytest
from onnx import numpy_helper
from PIL import Image

import graphs
import ingot
from pictures import colour_model

X = graphs.normal(2, 3)
# In the graph's order, which is not that of their names.
SAVED = {
    "/z/Neg_output_0": -X,
    "dense/BiasAdd:0": 1 - X,
    "onnx::Mul_7": np.exp(1 - X),
    "a out": np.exp(1 - X) * X,
}
FIRST, SECOND, THIRD, LAST = SAVED


@pytest.fixture
def model(tmp_path):
    nodes = [
        graphs.node("Neg", ["x"], [FIRST]),
        graphs.node("Add", [FIRST, "one"], [SECOND], "adder"),
        graphs.node("Exp", [SECOND], [THIRD]),
        graphs.node("Mul", [THIRD, "x"], [LAST]),
    ]
    return graphs.save(graphs.build(nodes, {"x": X}, [LAST], {"one": np.float32(1)}), tmp_path)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "saved").mkdir()
    return tmp_path / "saved"


def against(model, expect, feeds=None, **options):
    verdict = ingot.check(model, feeds or {"x": X}, expect=expect, jit=False, **options)
    assert verdict["difference"] is None
    return verdict["expected"] | {"passed": verdict["passed"]}


def save_proto(path, array, name=""):
    path.write_bytes(numpy_helper.from_array(array, name).SerializeToString())


SPELLINGS = {
    "slashes": lambda name: name.replace("/", "_"),
    "all marks": lambda name: re.sub(r"\W", "_", name),
    "runs": lambda name: re.sub(r"\W+", "-", name).strip("-"),
    "doubled": lambda name: name.replace("/", "__").replace(":", "__"),
    "dots": lambda name: name.replace("/", "."),
    "no port": lambda name: name.removesuffix(":0").replace("/", "_"),
    "dropped": lambda name: re.sub(r"[/:]", "", name).lower(),
    "quoted": lambda name: quote(name, safe=""),
    "folders": lambda name: name.lstrip("/"),
    "numbered": lambda name: f"{list(SAVED).index(name):03}_{name.replace('/', '_')}",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_names_as_people_save_them(model, folder, spelling):
    for name, array in (SAVED | {SECOND: 2 - X, LAST: X}).items():
        path = folder / f"{SPELLINGS[spelling](name)}.npy"
        path.parent.mkdir(exist_ok=True)
        np.save(path, array)
    found = against(model, folder)
    assert (found["compared"], found["differing"], found["unmatched"], found["passed"]) == (4, 2, [], False)
    first = found["difference"]
    assert (first["tensor"], first["node"], first["count"], first["unsaved_operands"]) == (
        SECOND,
        "adder",
        6,
        [],
    )
    assert first["saved"] == pytest.approx(first["ingot"] + 1)


def test_archives_protos_and_arrays_in_memory(model, folder, tmp_path):
    np.savez(tmp_path / "named.npz", **SAVED)
    np.savez_compressed(tmp_path / "unnamed.npz", SAVED[LAST])
    save_proto(folder / "input_0.pb", X)
    save_proto(folder / "output_0.pb", SAVED[LAST])
    save_proto(folder / "anything.pb", SAVED[SECOND], SECOND)
    for expect, count in (tmp_path / "named.npz", 4), (tmp_path / "unnamed.npz", 1), (folder, 3), (SAVED, 4):
        found = against(model, expect)
        assert (found["compared"], found["unmatched"], found["passed"]) == (count, [], True)
    first = against(model, folder, {"x": X + 1})["difference"]
    assert (first["tensor"], first["node"], first["file"]) == ("x", None, str(folder / "input_0.pb"))


def test_types_shapes_and_the_tolerance(model):
    for dtype in np.float16, np.float64:
        assert against(model, {LAST: SAVED[LAST].astype(dtype)}, tolerance=1e-6)["passed"]
    near = {LAST: SAVED[LAST] * np.float32(1.01)}
    assert against(model, near)["difference"]["unsaved_operands"] == [THIRD]
    assert against(model, near, tolerance=0.02)["passed"]
    turned = against(model, {LAST: SAVED[LAST].T})["difference"]
    assert (turned["shape"], turned["saved_shape"], "index" in turned) == ([2, 3], [3, 2], False)
    assert against(model, {LAST: np.full_like(X, np.nan)})["difference"]["saved"] == "NaN"


def test_integers_must_be_equal_in_any_type(tmp_path):
    model = graphs.save(graphs.parse("(int64[2] x) => (int64[2] y) { y = Neg (x) }"), tmp_path)
    feeds = {"x": np.array([1, 100000])}
    assert against(model, {"y": np.int32([-1, -100000])}, feeds)["passed"]
    assert against(model, {"y": np.int32([-1, -100001])}, feeds)["difference"]["index"] == [1]


def test_what_matches_nothing_is_reported(model, folder):
    assert (against(model, folder)["compared"], against(model, folder)["passed"]) == (0, False)
    np.save(folder / "a out.npy", SAVED[LAST])
    np.save(folder / "stray.npy", X)
    np.savez(folder / "some.npz", lost=X, other=X)
    for name in "a out.bin", "._a out.npy", ".DS_Store":
        (folder / name).write_text("junk")
    found = against(model, folder)
    assert found["passed"] and [
        (each["file"][len(str(folder)) + 1 :], each["array"]) for each in found["unmatched"]
    ] == [
        ("a out.bin", None),
        ("some.npz", "lost"),
        ("some.npz", "other"),
        ("stray.npy", None),
    ]
    (folder / "a out.npy").write_text("junk")
    with pytest.raises(ingot.InputError, match=r"a out\.npy"):
        against(model, folder)
    with pytest.raises(ingot.FileError, match="absent"):
        against(model, folder / "absent")


def test_a_check_that_may_have_missed_the_result_does_not_pass(cli, model, folder):
    for saved, passed in [
        ({"x": X, "one": np.float32(1)}, False),
        ({"x": X, "result": X}, False),
        ({FIRST: -X, "result": X}, False),
        ({FIRST: -X}, True),
    ]:
        found = against(model, saved)
        assert (found["passed"], found["conclusive"], found["unsaved_outputs"]) == (passed, passed, [LAST])
    np.save(folder / "x.npy", X)
    done = cli("check", model, folder / "x.npy", "--expect", folder, "--no-jit", status=1)
    assert f"give their files these names: '{LAST}'." in done.stdout


def test_a_name_that_fits_two_tensors_is_not_guessed(tmp_path):
    nodes = [graphs.node("Neg", ["x"], ["a/b"]), graphs.node("Abs", ["a/b"], ["a:b"])]
    model = graphs.save(graphs.build(nodes, {"x": X}, ["a:b"]), tmp_path)
    found = against(model, {"a_b": X, "a:b": abs(X)})
    assert found["compared"] == 1 and "'a/b' or 'a:b'" in found["unmatched"][0]["reason"]


def test_a_tie_in_the_other_engine_is_no_fault_but_what_follows_may_be(tmp_path):
    text = (
        "(float[100] x) => (y) { q = QuantizeLinear (x, step)  r = DequantizeLinear (q, step)  y = Neg (r) }"
    )
    model = graphs.save(graphs.parse(text, step=np.float32(1)), tmp_path)
    q, feeds = np.uint8([1, *range(1, 100)]), {"x": np.float32([0.5, *range(1, 100)])}
    found = against(model, {"q": q, "y": -np.float32(q)}, feeds)
    assert found["passed"] and found["cuts"] == 1
    assert against(model, {"q": q, "y": np.float32(q)}, feeds)["difference"]["tensor"] == "y"
    assert against(model, {"q": q + 1}, feeds)["difference"]["tensor"] == "q"


def test_photos_are_compared_with_the_other_engines_pixels(tmp_path):
    Image.new("RGB", (8, 8), "red").save(tmp_path / "red.png")
    model, feeds = graphs.save(colour_model(), tmp_path), {"x": [tmp_path / "red.png"]}
    pixels = np.zeros((1, 3, 8, 8), np.float32)
    pixels[:, 0] = 1
    assert against(model, {"x": pixels, "y": [[1.0, 0, 0]]}, feeds, preprocess={})["passed"]
    assert against(model, {"x": pixels[:, ::-1]}, feeds, preprocess={})["difference"]["tensor"] == "x.pixels"


def test_the_command(cli, model, folder, tmp_path):
    np.save(tmp_path / "x.npy", X)
    command = ["check", model, tmp_path / "x.npy", "--expect", folder, "--no-jit"]
    assert "none is compared" in cli(*command, status=1).stdout
    cli("run", model, tmp_path / "x.npy", "-o", folder, "--no-jit")
    assert cli(*command).stdout.startswith("Ingot agrees with 1 saved tensor:")
    np.save(folder / "onnx__Mul_7.npy", X)
    np.save(folder / "stray\x1b.npy", X)
    text = cli(*command, status=1).stdout
    assert text.startswith(f"Ingot first parts from the saved tensors at '{THIRD}'")
    assert all(
        part in text for part in ["onnx__Mul_7.npy' has", f"save '{SECOND}'", "stray\\x1b.npy' is not"]
    )
    printed = json.loads(cli(*command, "--json", status=1).stdout)
    assert printed == ingot.check(model, {"x": X}, expect=folder, jit=False)
