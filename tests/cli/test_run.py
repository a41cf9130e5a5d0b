"""`ingot run`: its inputs, what it prints and saves, and its errors."""

import json

import ml_dtypes
import numpy as np
import onnx
import pytest

import graphs

SUBTRACT = "(float[n] a, float[n] b) => (float[n] y) { y = Sub (a, b) }"


def outputs(done):
    return json.loads(done.stdout)["outputs"]


@pytest.fixture
def subtract(cli, tmp_path):
    """Runs a - b in a folder that holds five.npy and two.npy."""
    model = graphs.save(graphs.parse(SUBTRACT), tmp_path)
    np.save(tmp_path / "five.npy", np.float32([5]))
    np.save(tmp_path / "two.npy", np.float32([2]))
    return lambda *arguments, **keywords: cli("run", model, *arguments, cwd=tmp_path, **keywords)


@pytest.mark.parametrize("options", [[], ["--no-jit"], ["-O0"], ["--threads", 2, "--dim", "batch=1"]])
def test_saves_what_onnx_runtime_computes(cli, digits, tmp_path, options):
    folder = tmp_path / "new" / "folder"
    done = cli("run", digits / "digits.onnx", digits / "seven.npy", "-o", folder, *options)
    expected = graphs.reference(digits / "digits.onnx", {"image": np.load(digits / "seven.npy")})
    graphs.assert_close(np.load(folder / "probabilities.npy"), expected["probabilities"])
    assert done.stdout == f"probabilities  float32 [1, 10] -> {folder}/probabilities.npy\n"
    assert done.stderr == ""


@pytest.mark.parametrize(
    ("files", "difference"),
    [("five.npy two.npy", 3), ("b=five.npy a=two.npy", -3), ("five.npy a=two.npy", -3)],
)
def test_unnamed_files_go_to_the_remaining_inputs_in_order(subtract, files, difference):
    assert subtract(*files.split()).stdout == f"y  float32 [1]\n  {difference}\n"


def test_a_path_may_hold_an_equals_sign(subtract, tmp_path):
    (tmp_path / "five.npy").rename(tmp_path / "b=5.npy")
    assert outputs(subtract("b=5.npy", "two.npy", "--json"))[0]["preview"] == [3]
    assert outputs(subtract("b=b=5.npy", "two.npy", "--json"))[0]["preview"] == [-3]


@pytest.mark.parametrize("value", ["[2]", "[2.0]", "two.npy"])
def test_const_fixes_an_input(subtract, value):
    assert outputs(subtract("five.npy", "--const", f"b={value}", "--json"))[0]["preview"] == [3]


def test_a_long_preview_is_cut_short(subtract, tmp_path):
    np.save(tmp_path / "a.npy", np.float32([np.nan, -np.inf, *range(10)]))
    np.save(tmp_path / "b.npy", np.zeros(12, np.float32))
    assert subtract("a.npy", "b.npy").stdout == "y  float32 [12]\n  nan -inf 0 1 2 3 4 5 6 7 ...\n"
    assert outputs(subtract("a.npy", "b.npy", "--json"))[0]["preview"][:3] == ["nan", "-inf", 0]


@pytest.mark.parametrize(
    "array",
    [
        np.array([-0.5, 2**-24, 65504, np.inf], np.float16),
        np.array([-1.5, 2**-130, np.nan], ml_dtypes.bfloat16),
        np.array([-448, 2**-9, np.nan], ml_dtypes.float8_e4m3fn),
        np.array([-240, 0, np.nan], ml_dtypes.float8_e4m3fnuz),
        np.array([-8, 7], ml_dtypes.int4),
        np.array([-(2**63), 2**63 - 1], np.int64),
        np.array([2**64 - 1], np.uint64),
        np.array([True, False]),
    ],
    ids=lambda array: array.dtype.name,
)
def test_previews_show_every_type(cli, tmp_path, array):
    model = graphs.build([graphs.node("Identity", ["x"], ["y"])], {"x": array}, ["y"], opset=21)
    onnx.save_tensor(onnx.numpy_helper.from_array(array), tmp_path / "x.pb")
    shown = outputs(cli("run", graphs.save(model, tmp_path), tmp_path / "x.pb", "--json"))[0]["preview"]
    if "float" in array.dtype.name:
        np.testing.assert_allclose([float(value) for value in shown], array.astype(np.float64), rtol=1e-8)
    else:
        assert [int(value) for value in shown] == [int(value) for value in array]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("five.npy", 1, ["'b'"]),
        ("a=five.npy c=two.npy", 1, ["two.npy", "'c'", "'b'"]),
        ("five.npy double.npy", 1, ["'b'", "float32", "float64"]),
        ("five.npy matrix.npy", 1, ["'b'", "[n]", "[2, 3]"]),
        ("five.npy absent.npy", 1, ["absent.npy", "No such file"]),
        ("five.npy two.npy two.npy", 1, ["takes 2, but got 3"]),
        ("five.npy two.npy -o five.npy/", 1, ["five.npy/", "Not a directory"]),
        ("five.npy two.npy -o ./five.npy", 1, ["five.npy", "one of this run's inputs"]),
        ("a=five.npy a=two.npy", 2, ["'a' is given twice"]),
        ("--dim m=3", 2, ["'m'"]),
    ],
)
def test_errors_say_what_was_expected_and_what_came(subtract, tmp_path, arguments, status, words):
    np.save(tmp_path / "double.npy", np.float64([2]))
    np.save(tmp_path / "matrix.npy", graphs.normal(2, 3))
    done = subtract(*arguments.split(), status=status)
    assert all(word in done.stderr for word in words), done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize(
    ("size", "status"), [("1000000", 1), ("900k", 1), ("0.9MiB", 1), ("1.5M", 0), ("1GB", 0), ("0", 0)]
)
def test_a_limit_on_the_memory_of_a_run(cli, tmp_path, size, status):
    model = graphs.save(graphs.parse("(float[262144] x) => (y) { y = Neg (x) }"), tmp_path)
    done = cli("run", model, "--no-jit", "--max-run-bytes", size, status=status)
    assert ("but max_run_bytes is" in done.stderr) == bool(status)


def test_truncated_model(cli, digits, tmp_path):
    (tmp_path / "cut.onnx").write_bytes((digits / "digits.onnx").read_bytes()[:5000])
    message = cli("run", tmp_path / "cut.onnx", status=1).stderr
    assert "cut.onnx" in message and "truncated" in message


def test_a_device_that_is_absent_is_not_replaced(cli, digits):
    assert "abacus" in cli("run", digits / "digits.onnx", "--device", "abacus", status=2).stderr


@pytest.mark.parametrize("command", [["run"], ["bench", "--runs", 3]])
def test_a_missing_compiler_is_mentioned_once(cli, digits, tmp_path, command):
    env = {"INGOT_CC": "no-such-compiler", "INGOT_CACHE_DIR": str(tmp_path)}
    arguments = [*command, digits / "digits.onnx", digits / "seven.npy"]
    done = cli(*arguments, env=env)
    (line,) = done.stderr.splitlines()
    assert "evaluator" in line and "no-such-compiler" in line
    assert cli(*arguments, "--no-jit", env=env).stderr == ""
