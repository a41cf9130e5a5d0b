"""Files as NumPy and the onnx package write them, read by `ingot run` and written back by its -o."""

import ml_dtypes
import numpy as np
import onnx
import pytest

import graphs

BLOCK = np.arange(24).reshape(2, 3, 4)
NUMPY_TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]


@pytest.fixture
def assert_reads_as(cli, tmp_path):
    def check(path, expected):
        model = graphs.build([graphs.node("Identity", ["x"], ["y"])], {"x": expected}, ["y"], opset=21)
        cli("run", graphs.save(model, tmp_path), path, "-o", tmp_path, "--no-jit")
        np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), expected, strict=True)

    return check


@pytest.mark.parametrize("dtype", NUMPY_TYPES)
def test_every_type_comes_back_as_numpy_writes_it(assert_reads_as, tmp_path, dtype):
    np.save(tmp_path / "x.npy", BLOCK.astype(dtype))
    assert_reads_as(tmp_path / "x.npy", BLOCK.astype(dtype))
    assert (tmp_path / "y.npy").read_bytes() == (tmp_path / "x.npy").read_bytes()


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">i8", ">f2"])
def test_versions_orders_and_byte_orders(assert_reads_as, tmp_path, version, order, dtype):
    with (tmp_path / "x.npy").open("wb") as file:
        np.lib.format.write_array(file, np.array(BLOCK, dtype, order=order), version)
    assert_reads_as(tmp_path / "x.npy", BLOCK.astype(dtype[1:]))


@pytest.mark.parametrize("shape", [(), (1,), (0,), (3, 0, 2)])
def test_scalars_and_empty_arrays(assert_reads_as, tmp_path, shape):
    np.save(tmp_path / "x.npy", np.full(shape, 2.5, ">f4"))
    assert_reads_as(tmp_path / "x.npy", np.full(shape, 2.5, np.float32))


@pytest.mark.parametrize("raw", [True, False])
def test_tensor_proto(assert_reads_as, tmp_path, raw):
    values = BLOCK.tobytes() if raw else BLOCK.ravel().tolist()
    onnx.save_tensor(
        onnx.helper.make_tensor("x", onnx.TensorProto.INT64, BLOCK.shape, values, raw), tmp_path / "x.pb"
    )
    assert_reads_as(tmp_path / "x.pb", BLOCK)


def test_bfloat16_keeps_its_type_in_a_written_file(assert_reads_as, tmp_path):
    array = BLOCK.astype(ml_dtypes.bfloat16)
    onnx.save_tensor(onnx.numpy_helper.from_array(array), tmp_path / "x.pb")
    assert_reads_as(tmp_path / "x.pb", array)
    assert_reads_as((tmp_path / "y.npy").rename(tmp_path / "again.npy"), array)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array([{}, None]), "pickled Python objects"),
        (np.zeros(2, [("a", "f4"), ("b", "i4")]), "structured array"),
        (np.array(["seven"]), "strings"),
        (np.zeros(2, "datetime64[s]"), "ONNX has no such type"),
        (np.zeros(2, ml_dtypes.bfloat16), "use a .pb file"),
    ],
)
def test_arrays_that_are_not_tensors(cli, digits, tmp_path, array, cause):
    np.save(tmp_path / "x.npy", array)
    message = cli("run", digits / "digits.onnx", tmp_path / "x.npy", status=1).stderr
    assert "x.npy" in message and cause in message


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("x.npy", b"", "is empty"),
        ("x.npy", b"0.5,0.25\n", "does not start as a .npy file does"),
        ("x.npy", b"\x93NUMPY\x09\x00\x00\x00", "expected .npy version 1, 2 or 3, but got 9"),
        ("x.npz", b"PK\x03\x04\x14\x00", "zip archive"),
        ("x.csv", b"0.5,0.25\n", "neither a .npy file nor an ONNX tensor"),
    ],
)
def test_files_of_other_kinds(cli, digits, tmp_path, name, contents, cause):
    (tmp_path / name).write_bytes(contents)
    message = cli("run", digits / "digits.onnx", tmp_path / name, status=1).stderr
    assert name in message and cause in message


def test_truncated_file(cli, digits, tmp_path):
    (tmp_path / "x.npy").write_bytes((digits / "seven.npy").read_bytes()[:-36])
    message = cli("run", digits / "digits.onnx", tmp_path / "x.npy", status=1).stderr
    assert "float32 [1, 1, 28, 28] needs 3136 bytes of data, but it has 3100" in message
