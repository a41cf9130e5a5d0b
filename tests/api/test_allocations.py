"""A run at a shape seen before allocates nothing but its outputs."""

import subprocess

import pytest

import graphs
from graphs import normal

MODEL = """(float[n,3,size,size] x) => (y) {
    c = Conv <pads=[1,1,1,1]> (x, first)  r = Relu (c)  d = Conv <pads=[1,1,1,1]> (r, second)  s = Sigmoid (d)
    p = MaxPool <kernel_shape=[2,2], strides=[2,2]> (s)  t = Transpose <perm=[0,1,3,2]> (p)  m = MatMul (p, t)
    y = Softmax (m) }"""


@pytest.mark.parametrize("backend", ["jit", "evaluator"])
def test_counted_allocations(root, build, tmp_path, backend):
    if "INGOT_SANITIZE:STRING=address" in (build / "CMakeCache.txt").read_text():
        pytest.skip("AddressSanitizer has its own allocator")
    program = tmp_path / "count"
    source = root / "tests" / "api" / "programs" / "count_allocations.c"
    subprocess.run(
        ["cc", source, "-o", program, f"-I{root}/include", f"-L{build}", "-lingot", f"-Wl,-rpath,{build}"],
        check=True,
    )
    path = graphs.save(graphs.parse(MODEL, first=normal(32, 3, 3, 3), second=normal(32, 32, 3, 3)), tmp_path)
    counts = subprocess.run(
        [program, path, backend], check=True, capture_output=True, text=True
    ).stdout.split()
    first_sight, seen_before, taking_outputs = map(int, counts)
    assert first_sight > 0
    assert seen_before == 0
    assert taking_outputs <= 3
