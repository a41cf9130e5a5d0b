"""ONNX Runtime's C table, against the real header and library.

Those come from conda-forge's onnxruntime-cpp, in the prefix that INGOT_TEST_ONNXRUNTIME names or in
build/onnxruntime.
"""

import ctypes
import os
import re
from pathlib import Path

import numpy as np
import onnx
import pytest

import graphs
from programs import output

MODEL = """(float[n, 2] x, string[2] words, float[2] shift)
    => (float[n, 2] y, string[4] twice, seq(float) both) {
    scaled = Mul (x, scale)  y = Add (scaled, shift)  twice = Concat <axis = 0> (words, words)
    both = SequenceConstruct (x, y) }"""
MAPS = """<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 1]>
    maps (map(int64, float) x) => (seq(map(string, float)) y) {
    row = ai.onnx.ml.DictVectorizer <int64_vocabulary = [10, 20, 30]> (x)
    negated = Neg (row)  rows = Concat <axis = 0> (row, negated)
    y = ai.onnx.ml.ZipMap <classlabels_strings = ["c", "a", "b"]> (rows) }"""
NOT_IMPLEMENTED = 9


@pytest.fixture(scope="module")
def real(root):
    """The flags that find the real header, and the folder of the real library."""
    prefix = Path(os.environ.get("INGOT_TEST_ONNXRUNTIME", root / "build" / "onnxruntime"))
    headers = list(prefix.glob("include/**/onnxruntime_c_api.h"))
    if not headers:
        pytest.skip(f"ONNX Runtime's headers are not in {prefix}")
    return f"-I{headers[0].parent}", prefix / "lib"


@pytest.fixture(scope="module")
def slots(root):
    return re.findall(r"X\((\w+)\)", (root / "src" / "onnxruntime" / "slots.inc").read_text())


def test_each_slot_is_where_the_header_has_it(real, slots):
    named = [(i, name) for i, name in enumerate(slots) if not name.startswith("Entry")]
    checks = "".join(
        f'_Static_assert(offsetof(OrtApi, {name}) == {i} * sizeof(void *), "");\n' for i, name in named
    )
    text = f"#include <stddef.h>\n#include <onnxruntime_c_api.h>\n{checks}"
    output("cc", "-x", "c", "-fsyntax-only", real[0], "-", input=text)


def test_each_entry_names_a_slot(root, slots):
    text = "".join(path.read_text() for path in (root / "src" / "onnxruntime").glob("*.c"))
    entries = re.findall(r"\bENTRY(?:_AS)?\((\w+)", text)
    assert len(entries) == len(set(entries)) > 150 and set(entries) <= set(slots)


@pytest.mark.parametrize("name", ["libingot_onnxruntime.so", "ingot-exec/capi/libonnxruntime.so.ingot"])
def test_an_entry_that_is_not_implemented_says_so(build, slots, name):
    library = ctypes.CDLL(build / name)
    library.OrtGetApiBase.restype = ctypes.POINTER(ctypes.c_void_p)
    get_api = ctypes.CFUNCTYPE(ctypes.POINTER(ctypes.c_void_p), ctypes.c_uint32)(library.OrtGetApiBase()[0])
    table = get_api(32)
    assert all(table[: len(slots)]) and not get_api(33)

    def call(entry, result, argument=None):
        return ctypes.CFUNCTYPE(result, ctypes.c_void_p)(table[slots.index(entry)])(argument)

    status = call("CreateOpAttr", ctypes.c_void_p)
    assert call("GetErrorCode", ctypes.c_int, status) == NOT_IMPLEMENTED
    assert b"CreateOpAttr" in call("GetErrorMessage", ctypes.c_char_p, status)
    call("ReleaseStatus", None, status)


def test_a_cpp_program_sees_what_it_sees_with_the_real_library(real, build, tmp_path):
    import onnxruntime

    model = graphs.parse(MODEL, scale=np.float32([1, 1]), shift=np.float32([0.5, 0]))
    onnx.helper.set_model_props(model, {"made": "here"})
    path, program = graphs.save(model, tmp_path), tmp_path / "client"
    onnx.save(onnx.parser.parse_model(MAPS), tmp_path / "maps.onnx")
    model.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    onnx.external_data_helper.set_external_data(scale := model.graph.initializer[0], "data.bin")
    scale.ClearField("raw_data")
    (tmp_path / "no-data.onnx").write_bytes(model.SerializeToString())
    # The wheel's library needs no other, and stands where the program looks for its own.
    (wheel,) = (Path(onnxruntime.__file__).parent / "capi").glob("libonnxruntime.so.*")
    plain = {name: value for name, value in os.environ.items() if name not in ("LD_PRELOAD", "ASAN_OPTIONS")}
    source = Path(__file__).parent / "programs" / "client.cpp"
    output("c++", "-std=c++17", "-pthread", real[0], source, wheel, "-o", program, env=plain)

    def run(library, **environment):
        folder = tmp_path / Path(library).name
        folder.mkdir(exist_ok=True)
        if not (folder / "libonnxruntime.so.1").exists():
            (folder / "libonnxruntime.so.1").symlink_to(library)
        env = plain | {"LD_LIBRARY_PATH": str(folder)} | environment
        return output(program, path, "maps.onnx", "no-data.onnx", env=env, cwd=tmp_path)

    expected = run(wheel)
    assert all(line in expected for line in ("10.5 200 30.5 400", "3.5 10 9.5 20", "3 runs", "told: 1"))
    sanitizers = os.environ.get("LD_PRELOAD", "")
    assert run(build / "libingot_onnxruntime.so", LD_PRELOAD=sanitizers) == expected
    witness = tmp_path / "witness"
    witness.touch()
    preload = f"{sanitizers} {build / 'ingot-exec/capi/libonnxruntime.so.ingot'}"
    assert run(wheel, LD_PRELOAD=preload, INGOT_EXEC_WITNESS=str(witness)) == expected
    assert witness.read_text()
