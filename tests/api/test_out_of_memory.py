"""Each allocation fails in turn: the call gives an error or the right result, and nothing is left behind.

The work is done by tests/api/fail_allocations, in which each piece of an arena is an allocation of its own.
Long jobs fail only the first and the last allocation from each chain of callers. With INGOT_TEST_EVERY=1
they fail every one too, which takes minutes.
"""

import os
import subprocess

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import graphs
import image_files
import ingot
from graphs import normal

SITES = "every" if os.environ.get("INGOT_TEST_EVERY") else "sites"

# A graph, its weights, and the feeds of each run.
MODELS = {
    "tiny": ("(float[n,3] x) => (y) { y = Sqrt (x) }", {}, [[normal(2, 3) ** 2], [normal(5, 3) ** 2]]),
    "conv": (
        """(float[n,3,8,8] x) => (y) {
            c = Conv <pads=[1,1,1,1]> (x, w)  b = BatchNormalization (c, one, one, one, one)  r = Relu (b)
            d = Conv <group=8> (r, each)  p = MaxPool <kernel_shape=[2,2]> (d)  f = Flatten (p)
            y = Gemm (f, last) }""",
        {"w": normal(8, 3, 3, 3), "one": normal(8) ** 2, "each": normal(8, 1, 3, 3), "last": normal(200, 4)},
        [[normal(1, 3, 8, 8)], [normal(3, 3, 8, 8)]],
    ),
    "attention": (
        """(float[1,n,8] x) => (y) {
            q = MatMul (x, a)  k = MatMul (x, b)  t = Transpose <perm=[0,2,1]> (k)  s = MatMul (q, t)
            p = Softmax (s)  y = MatMul (p, x) }""",
        {"a": normal(8, 8), "b": normal(8, 8, seed=1)},
        [[normal(1, 3, 8)], [normal(1, 40, 8)]],
    ),
    "control": (
        """(float[n] x) => (y, all) {
            trips = Size (x)
            y, all = Loop (trips, , x) <body = body (int64 i, bool c, float[] h) => (c, g, s) {
                late = Cast <to=9> (i)  s = ReduceMax (h)
                g = If (late) <then_branch = a () => (p) { p = Neg (h) },
                               else_branch = b () => (p) { p = Concat <axis=0> (h, h) }> }> }""",
        {},
        [[normal(2)], [normal(40)]],
    ),
    "strings": (
        """(int64[n] x) => (y, parts, numbers) {
            s = Cast <to=8> (x)  y = StringConcat (s, s)  parts, counts = StringSplit <delimiter="1"> (y)
            numbers = Cast <to=1> (y) }""",
        {},
        [[np.arange(3)], [np.arange(30)]],
    ),
    "sequences": (
        """(seq(float[n]) items, float[m] x) => (y, more) {
            more = SequenceInsert (items, x)  y = ConcatFromSequence <axis=0> (more) }""",
        {},
        [[normal(2), normal(3)], [normal(50), normal(60)]],
    ),
    "late sizes": (
        "(float[n] x) => (y, u) { r = Relu (x)  i = NonZero (r)  y = Neg (i)  u = Unique (r) }",
        {},
        [[normal(4)], [normal(300)]],
    ),
    "axes fed": (
        "(float[n] x, int64[1] axes) => (y) { e = Mul (x, w)  y = Unsqueeze (e, axes) }",
        {"w": normal(1)},
        [[normal(2), np.array([0])], [normal(2), np.array([1])]],
    ),
    "dims differ": (
        "(float[n] a, float[n] b) => (y, z) { y = Concat <axis=0> (a, b)  i = Shape (a)  z = Gather (w, i) }",
        {"w": np.arange(5 << 18, dtype=np.float32)},
        [[normal(2), normal(2)], [normal(2), normal(3)]],
    ),
    "image": (
        "(float[n,3,8,8] x) => (y) { y = Identity (x) }",
        {},
        [
            [np.frombuffer(image_files.encoded(image_files.scene(16, 16), kind), np.uint8)]
            for kind in ("JPEG", "PNG")
        ],
    ),
}


def write_model(folder, name, external=False):
    text, weights, runs = MODELS[name]
    proto = graphs.parse(text, opset=20, **weights)
    for number, node in enumerate(proto.graph.node):
        node.name = f"/layer/é{number}"
    onnx.helper.set_model_props(proto, {"clé": "value"})
    path = folder / "model.onnx"
    onnx.save(proto, path, save_as_external_data=external, location="weights.data", size_threshold=0)
    for run, feeds in enumerate(runs):
        for number, feed in enumerate(feeds):
            np.save(folder / f"{run}-{number}.npy", feed)
    return path


@pytest.fixture
def fail_allocations(build, tmp_path):
    """Runs a job in `tmp_path`."""

    def run(job, *words, **variables):
        temporary = tmp_path / "temporary"
        temporary.mkdir(exist_ok=True)
        # The program counts leaks itself. Behind its malloc, LeakSanitizer would report the loader's blocks.
        inherited = os.environ | {"LD_PRELOAD": "", "ASAN_OPTIONS": "detect_leaks=0"}
        done = subprocess.run(
            [build / "tests" / "fail_allocations", job, *words],
            cwd=tmp_path,
            env=inherited | {"TMPDIR": str(temporary)} | variables,
            capture_output=True,
            errors="replace",
            timeout=1800,
            check=False,
        )
        assert done.returncode == 0, done.stderr[:6000]
        allocations, trials, errors = map(int, done.stdout.split())
        print(f"{job}: {allocations} allocations, {trials} trials, {errors} errors")
        assert errors > 0
        assert not list(temporary.iterdir()) + list(tmp_path.rglob("*.part"))

    return run


@pytest.mark.parametrize("backend", ["compiler", "evaluator"])
def test_every_allocation_of_a_small_load(fail_allocations, tmp_path, backend):
    write_model(tmp_path, "tiny")
    fail_allocations("load", "every", backend)


@pytest.mark.parametrize("name", [name for name in MODELS if name not in ("tiny", "image")])
def test_loads(fail_allocations, tmp_path, name):
    write_model(tmp_path, name, external=name == "dims differ")
    (tmp_path / "tiny").mkdir()
    write_model(tmp_path / "tiny", "tiny")
    fail_allocations("load-beyond-tiny", SITES, "compiler" if name == "conv" else "evaluator")


def test_a_load_with_an_image_input(fail_allocations, tmp_path):
    write_model(tmp_path, "image")
    fail_allocations("load", SITES, "evaluator", "images")


@pytest.mark.parametrize("job", ["load-bytes", "load-files"])
def test_loads_from_memory(fail_allocations, tmp_path, job):
    write_model(tmp_path, "axes fed", external=job == "load-files")
    fail_allocations(job, SITES, "evaluator")


def test_a_load_with_a_cold_cache(fail_allocations, tmp_path):
    """The compiler here runs only once, and from then on repeats what it made."""
    write_model(tmp_path, "tiny")
    compiler = tmp_path / "compiler"
    compiler.write_text(
        f"""#!/bin/sh
        for word; do [ "$previous" = -o ] && product=$word; previous=$word; done
        [ -f "{tmp_path}/made" ] && exec cp "{tmp_path}/made" "$product"
        cc "$@" && cp "$product" "{tmp_path}/made"
        """
    )
    compiler.chmod(0o755)
    fail_allocations("load-cold", SITES, INGOT_CC=str(compiler), INGOT_CACHE_DIR=str(tmp_path / "cache"))


@pytest.mark.parametrize("backend", ["compiler", "evaluator"])
@pytest.mark.parametrize("name", [name for name in MODELS if name not in ("tiny", "axes fed", "dims differ")])
def test_every_allocation_of_a_context_and_its_runs(fail_allocations, tmp_path, name, backend):
    write_model(tmp_path, name)
    fail_allocations("run", "every", backend, *(["images"] if name == "image" else []))


@pytest.mark.parametrize("name", ["axes fed", "dims differ"])
def test_specialising(fail_allocations, tmp_path, name):
    write_model(tmp_path, name)
    fail_allocations("specialise", SITES, "evaluator")


@pytest.mark.parametrize("job", ["stats", "image-input", "record", "profile"])
def test_every_allocation_of_short_reports(fail_allocations, tmp_path, job):
    write_model(tmp_path, "image" if job == "image-input" else "tiny")
    fail_allocations(job, "every", "evaluator")


@pytest.mark.parametrize(
    ("job", "name"),
    [
        ("inspect", "control"),
        ("explain", "attention"),
        ("explain", "axes fed"),
        ("draw", "tiny"),
        ("check", "tiny"),
    ],
)
def test_reports_on_a_file(fail_allocations, tmp_path, job, name):
    write_model(tmp_path, name)
    np.save(tmp_path / "0-0.npy", -MODELS[name][2][0][0])  # so that the check has a NaN to report
    fail_allocations(job, SITES, "evaluator")


@pytest.mark.unsanitized
def test_a_compiled_library(fail_allocations, tmp_path):
    ingot.compile(write_model(tmp_path, "late sizes"), tmp_path / "library.so")
    fail_allocations("library", "every")


@pytest.mark.parametrize("array", [normal(3, 4).T, np.array(["one", "é"])], ids=["numbers", "strings"])
@pytest.mark.parametrize("kind", ["npy", "npz", "pb"])
def test_tensor_files(fail_allocations, tmp_path, kind, array):
    with (tmp_path / "tensor.bin").open("wb") as file:
        if kind == "npy":
            np.save(file, array)
        elif kind == "npz":
            np.savez(file, array)
        else:
            file.write(numpy_helper.from_array(array).SerializeToString())
    fail_allocations("tensor", "every")


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("JPEG", {"orientation": 6}),
        ("JPEG", {"progressive": True}),
        ("PNG", {"mode": "P", "orientation": 6}),
        ("TIFF", {"orientation": 6}),
        ("BMP", {"mode": "P"}),
        ("WEBP", {"orientation": 6}),
        ("WEBP", {"lossless": True}),
    ],
)
def test_images(fail_allocations, tmp_path, kind, options):
    if options.get("lossless") and subprocess.call(["pkg-config", "--exists", "libwebp >= 1.4"]):
        pytest.skip("before 1.4, libwebp follows a stray pointer when a Huffman table cannot be allocated")
    (tmp_path / "image.bin").write_bytes(image_files.encoded(image_files.scene(24, 32), kind, **options))
    fail_allocations("decode", "every")
    fail_allocations("loader", "every")
