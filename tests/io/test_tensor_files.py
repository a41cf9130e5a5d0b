"""Files as NumPy and the onnx package write them, read by `ingot run` and written back by its -o."""

import pickle

import ml_dtypes
import numpy as np
import onnx
import pytest

import graphs

BLOCK = np.arange(24).reshape(2, 3, 4)
NUMPY_TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
PROTO_TYPES = [
    number
    for name, number in onnx.TensorProto.DataType.items()
    if 0 < number <= onnx.TensorProto.INT2 and "COMPLEX" not in name
]
WORDS = np.array([["seven", "", "größe"], ["七", "a b ", "\U0001f600"]])


@pytest.fixture
def assert_reads_as(cli, tmp_path):
    def check(path, expected):
        declared = expected.astype(object) if expected.dtype.kind in "SU" else expected
        model = graphs.build([graphs.node("Identity", ["x"], ["y"])], {"x": declared}, ["y"], opset=21)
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


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("kind", ["<U", ">U", "S"])
def test_strings(assert_reads_as, tmp_path, kind, order):
    stored = np.char.encode(WORDS) if kind == "S" else WORDS.astype(f"{kind}9")
    np.save(tmp_path / "x.npy", np.asarray(stored, order=order))
    assert_reads_as(tmp_path / "x.npy", WORDS)


@pytest.mark.parametrize("array", [np.array("one"), np.array([], str), np.array([b"caf\xe9", b"ok"])])
def test_a_single_string_none_and_bytes_that_are_not_utf8(assert_reads_as, tmp_path, array):
    np.save(tmp_path / "x.npy", array)
    assert_reads_as(tmp_path / "x.npy", array)


def test_the_first_and_last_character_of_each_length(assert_reads_as, tmp_path):
    array = np.array(["\x01\x7f", "\x80\u07ff", "\u0800\ud7ff\ue000\uffff", "\U00010000\U0010ffff"])
    np.save(tmp_path / "x.npy", array)
    assert_reads_as(tmp_path / "x.npy", array)


def test_strings_as_a_constant_are_printed(cli, tmp_path):
    np.save(tmp_path / "x.npy", WORDS[0])
    model = graphs.build([graphs.node("Identity", ["x"], ["y"])], {"x": WORDS[0].astype(object)}, ["y"])
    done = cli("run", graphs.save(model, tmp_path), "--const", f"x={tmp_path}/x.npy", "--no-jit")
    assert done.stdout == "y  string [3]\n  'seven' '' 'größe'\n"


def test_any_byte_but_zero_is_true(assert_reads_as, tmp_path):
    np.save(tmp_path / "x.npy", np.array([0, 1, 2, 128], np.uint8).view(bool))
    assert_reads_as(tmp_path / "x.npy", np.array([False, True, True, True]))
    assert np.load(tmp_path / "y.npy").tobytes() == b"\0\1\1\1"


def test_header_of_python_2_and_an_old_numpy(assert_reads_as, tmp_path):
    header = b"{'descr': '<i8', 'fortran_order': False, 'shape': (2L, 3L, 4L), }".ljust(69) + b"\n"
    (tmp_path / "x.npy").write_bytes(b"\x93NUMPY\1\0" + bytes([len(header), 0]) + header + BLOCK.tobytes())
    assert_reads_as(tmp_path / "x.npy", BLOCK)


@pytest.mark.parametrize("number", PROTO_TYPES, ids=onnx.TensorProto.DataType.Name)
def test_tensor_proto_in_typed_fields_and_raw(assert_reads_as, tmp_path, number):
    is_text = number == onnx.TensorProto.STRING
    array = WORDS if is_text else (1 + BLOCK % 2).astype(onnx.helper.tensor_dtype_to_np_dtype(number))
    values = np.char.encode(array) if is_text else array
    typed = onnx.helper.make_tensor("x", number, array.shape, values.ravel().tolist())
    assert not typed.raw_data
    for tensor in (typed, onnx.numpy_helper.from_array(array)):
        onnx.save_tensor(tensor, tmp_path / "x.pb")
        assert_reads_as(tmp_path / "x.pb", array)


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
        (np.array(["a", "b\0c"]), "string 1 holds a NUL"),
        (np.array(["\ud800"]), "string 0 is not valid Unicode"),
        (np.ndarray(2, "U0"), "strings have no width"),
        (np.zeros(2, np.longdouble), "ONNX has no such type"),
        (np.zeros(2, ml_dtypes.float8_e5m2), "use a .pb file"),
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
        ("x.npz", b"PK\x05\x06" + bytes(18), "zip archive"),
        ("x.npy", pickle.dumps(BLOCK), "does not start as a .npy file does"),
        ("x.pb", onnx.numpy_helper.from_array(BLOCK).SerializeToString()[:-1], "truncated"),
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


def test_float64_for_a_float32_input(cli, digits, tmp_path):
    np.save(tmp_path / "x.npy", np.load(digits / "seven.npy").astype(np.float64))
    message = cli("run", digits / "digits.onnx", tmp_path / "x.npy", status=1).stderr
    assert "x.npy" in message and "expected type float32, got float64" in message
