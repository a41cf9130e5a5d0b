"""A model compiles once for all sizes, and again only where it must be specialised."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import graphs
import ingot
from graphs import normal

ENCODER = """(int64[batch,length] ids, float[batch,length] mask) => (y) {
    s = Shape (ids)  n = Gather (s, one)  p = Slice (positions, zero, n, zero)
    e = Gather (table, ids)  x = Add (e, p)
    q = MatMul (x, w)  h = Reshape (q, heads)  qt = Transpose <perm=[0,2,1,3]> (h)
    kt = Transpose <perm=[0,2,3,1]> (h)
    scores = MatMul (qt, kt)  m = Unsqueeze (mask, middle)  masked = Add (scores, m)  a = Softmax (masked)
    c = MatMul (a, qt)  ct = Transpose <perm=[0,2,1,3]> (c)  j = Reshape (ct, joined)
    o = MatMul (j, w)  r = Add (o, x)  y = LayerNormalization (r, gain) }"""


def encoder():
    lists = {"zero": [0], "one": [1], "heads": [0, 0, 4, 32], "joined": [0, 0, 128], "middle": [1, 2]}
    return graphs.parse(
        ENCODER,
        table=normal(99, 128),
        positions=normal(200, 128),
        w=normal(128, 128) / 32,
        gain=normal(128),
        **lists,
    )


def tokens(batch, length):
    return {"ids": np.arange(batch * length).reshape(batch, length) % 99, "mask": normal(batch, length)}


def compilations(model):
    return {
        key: model.stats[key]
        for key in ("kernels_compiled", "cache_hits", "specialisations", "compile_seconds")
    }


def test_no_size_compiles_anything():
    proto = encoder()
    model = graphs.load(proto)
    before = compilations(model)
    for size in [(1, 1), (1, 7), (3, 1), (2, 200), (1, 7)]:
        graphs.assert_same_outputs(model.run(tokens(*size)), graphs.reference(proto, tokens(*size)))
    assert model.run(tokens(0, 5))["y"].shape == (0, 5, 128)
    assert compilations(model) == before
    assert list(model.outputs[0].shape) == ["batch", "length", 128]


def test_a_size_that_the_model_cannot_take_names_the_node_and_the_inputs():
    model = graphs.load(encoder())
    with pytest.raises(
        ingot.Error, match=r"\(Add\): the sizes 201 and 200 do not broadcast.*'ids' \[1, 201\]"
    ):
        model.run(tokens(1, 201))
    assert model.run(tokens(1, 200))["y"].shape == (1, 200, 128)


@pytest.mark.parametrize("jit", [True, False])
def test_the_same_bits_at_any_thread_count(jit):
    results = [
        graphs.load(encoder(), threads=threads, jit=jit).run(tokens(3, 150))["y"] for threads in (1, 2, 3)
    ]
    assert_array_equal(results[0], results[1])
    assert_array_equal(results[0], results[2])


def test_threads_share_a_model_at_different_sizes():
    model = graphs.load(encoder(), threads=2)
    sizes = [(1 + i % 3, 5 + 7 * i) for i in range(24)]
    expected = [model.run(tokens(*size))["y"] for size in sizes]
    with ThreadPoolExecutor(4) as threads:
        for got, wanted in zip(
            threads.map(lambda size: model.run(tokens(*size))["y"], sizes), expected, strict=True
        ):
            assert_array_equal(got, wanted)


def test_the_workspace_is_shared_by_lifetimes():
    nodes = [graphs.node("MatMul", [f"v{i}", "w"], [f"v{i + 1}"]) for i in range(20)]
    model = graphs.load(
        graphs.build(nodes, {"v0": (np.float32, ["n", 16])}, ["v20"], {"w": normal(16, 16) / 4})
    )
    for n in (100, 10):
        model.run({"v0": normal(n, 16)})
        assert model.stats["workspace_bytes"] == 2 * n * 16 * 4


def test_a_fed_shape_is_bound_and_not_specialised():
    model = graphs.load(
        graphs.parse("(float[n] x, int64[2] s) => (y) { r = Reshape (x, s) y = Softmax (r) }")
    )
    for shape, rows in [([2, 6], 2), ([-1, 3], 4), ([0, 1], 12)]:
        y = model.run({"x": np.zeros(12, np.float32), "s": np.array(shape)})["y"]
        assert_array_equal(y, np.full((rows, 12 // rows), rows / 12, np.float32))
    with pytest.raises(ingot.Error, match="12 elements into 10"):
        model.run({"x": np.zeros(12, np.float32), "s": np.array([5, 2])})
    assert model.stats["specialisations"] == 0


def test_fed_axes_are_specialised_once_each_in_a_bounded_cache():
    model = graphs.load(
        graphs.parse("(float[2,2,2,2,2] x, int64[k] axes) => (y) { y = ReduceSum (x, axes) }"), jit=False
    )
    x = normal(2, 2, 2, 2, 2)
    choices = [tuple(i for i in range(5) if bits >> i & 1) for bits in range(1, 32)]

    def specialisations_after(sequence):
        for axes in sequence:
            graphs.assert_close(model.run({"x": x, "axes": np.array(axes)})["y"], x.sum(axes, keepdims=True))
        return model.stats["specialisations"]

    assert specialisations_after(choices[:3] * 3) == 3
    assert specialisations_after(choices) == 31
    assert specialisations_after(choices[-5:]) == 31
    assert specialisations_after(choices[:1]) == 32


def test_dims_of_one_name_may_differ_where_the_model_allows():
    model = graphs.load(graphs.parse("(float[n] a, float[n] b) => (y) { y = Concat <axis=0> (a, b) }"))
    for sizes in [(2, 2), (2, 3), (5, 1), (4, 4)]:
        a, b = normal(sizes[0]), normal(sizes[1], seed=1)
        assert_array_equal(model.run({"a": a, "b": b})["y"], np.concatenate([a, b]))
    assert model.stats["specialisations"] == 1


def test_dims_of_one_name_that_must_agree():
    model = graphs.load(graphs.parse("(float[n] a, float[n] b) => (y) { y = Add (a, b) }"))
    with pytest.raises(ingot.Error, match=r"'b': expected shape \[n\] with n = 2 as in input 'a', got \[3\]"):
        model.run({"a": normal(2), "b": normal(3)})


def test_an_empty_output_has_the_sizes_that_data_gives_it():
    text = "(float[n,0] x, int64[1] end) => (y) { r = Relu (x) y = Slice (r, zero, end, zero) }"
    model = graphs.load(graphs.parse(text, zero=np.array([0])), jit=False)
    for end in (2, 3):
        assert model.run({"x": normal(5, 0), "end": np.array([end])})["y"].shape == (end, 0)


@pytest.mark.parametrize(
    "nodes",
    [
        "a = Mul (s, prime) y = Mul (a, prime)",
        "c = Concat <axis=0> (s, largest) narrow = Cast <to=6> (c) y = Cast <to=7> (narrow)",
    ],
)
def test_arithmetic_on_sizes_wraps_as_any_integers_do(nodes):
    text = f"(float[n] x) => (y) {{ s = Shape (x) {nodes} }}"
    proto = graphs.parse(text, prime=np.array([2**31 - 1]), largest=np.array([2**63 - 1]))
    graphs.check(proto, {"x": normal(5)}, jit=False)


def test_a_reshape_of_sizes_that_are_large_polynomials():
    text = """(float[3,n,3,3] x, int64[4] spread, int64[8] pads, int64[4] shape) => (y) {
        e = Expand (x, spread)  t = Transpose <perm=[3,0,2,1]> (e)  p = Pad <mode="edge"> (t, pads)
        y = Reshape (p, shape) }"""
    sizes = {"spread": [3, 1, 3, 3], "pads": [0, 2, 0, 1, 0, 2, 0, 1], "shape": [1, 15, 1, -1]}
    feeds = {name: np.array(values) for name, values in sizes.items()}
    graphs.check(graphs.parse(text), {"x": normal(3, 3, 3, 3), **feeds}, jit=False)


def test_a_matmul_whose_strides_are_products_of_many_sizes():
    text = "(float[a,b,c,d,e] x, int64[5] repeats, float[f,g,h,i,j] z) => (y) {"
    proto = graphs.parse(text + " t = Tile (x, repeats) y = MatMul (t, z) }")
    feeds = {"x": normal(2, 1, 2, 3, 2), "repeats": np.array([1, 1, 2, 1, 2]), "z": normal(1, 3, 4, 4, 2)}
    graphs.check(proto, feeds, jit=False)
