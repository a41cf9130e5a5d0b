"""One layer of a decoder in each of its spellings, and a loop that feeds its caches back by hand.

An id that is out of range fails a run at its start, and such a `late` once the caches are written.
"""

import numpy as np
import onnx

import graphs

HEADS, KEY_HEADS, SIZE, VOCABULARY = 4, 2, 8, 50
CACHES = {"present.0.key": "past_key_values.0.key", "present.0.value": "past_key_values.0.value"}
_CACHE = f"float[batch, {KEY_HEADS}, past, {SIZE}]"
_INPUTS = f"int64[batch, tokens] ids, int64[batch, total] mask, int64[1] late, {_CACHE} pk, {_CACHE} pv"
_EMBED = "q = Gather (queries, ids)  k = Gather (keys, ids)  v = Gather (values, ids)"
_END = "picked = Gather <axis = 2> (mixed, late)  y = Add (mixed, picked)"
_JOINED = """
    k4 = Reshape (k, key_heads)  kt = Transpose <perm = [0, 2, 1, 3]> (k4)
    v4 = Reshape (v, key_heads)  vt = Transpose <perm = [0, 2, 1, 3]> (v4)
    q4 = Reshape (q, key_heads)  qt = Transpose <perm = [0, 2, 1, 3]> (q4)
    {join}
    turned = Transpose <perm = [0, 1, 3, 2]> (nk)  scores = MatMul (qt, turned)  shares = Softmax (scores)
    heads = MatMul (shares, nv)  rows = Transpose <perm = [0, 2, 1, 3]> (heads)
    mixed = Reshape (rows, flat)"""
_CONCAT = "{0}k = Concat <axis = 2> (pk, kt)  {0}v = Concat <axis = 2> (pv, vt)"
_BODIES = {
    "concat": _JOINED.format(join=_CONCAT.format("n")),
    "merged": _JOINED.format(
        join=f"""nk, nv = If (use_cache_branch)
                <then_branch = later () => (ak, av) {{ {_CONCAT.format("a")} }},
                 else_branch = first () => (bk, bv) {{ bk = Identity (kt)  bv = Identity (vt) }}>"""
    ),
    "grouped": f"""
        counts = ReduceSum (mask, one)  lasts = Sub (counts, one)  ends = Cast <to = 6> (lasts)
        sizes = Shape (mask)  width = Gather (sizes, one)  all = Cast <to = 6> (width)
        mixed, nk, nv = com.microsoft.GroupQueryAttention <num_heads = {HEADS}, kv_num_heads = {KEY_HEADS}>
            (q, k, v, pk, pv, ends, all)""",
}
SPELLINGS = list(_BODIES)


def rename(graph, names):
    for port in [*graph.input, *graph.output]:
        port.name = names.get(port.name, port.name)
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                rename(attribute.g, names)


def decoder(spelling):
    switch = ", bool[1] use_cache_branch" if spelling == "merged" else ""
    model = graphs.parse(
        f"({_INPUTS}{switch}) => (y, nk, nv) {{ {_EMBED} {_BODIES[spelling]} {_END} }}",
        queries=graphs.normal(VOCABULARY, SIZE * (HEADS if spelling == "grouped" else KEY_HEADS), seed=1),
        keys=graphs.normal(VOCABULARY, KEY_HEADS * SIZE, seed=2),
        values=graphs.normal(VOCABULARY, KEY_HEADS * SIZE, seed=3),
        key_heads=np.array([0, 0, KEY_HEADS, SIZE]),
        flat=np.array([0, 0, KEY_HEADS * SIZE]),
        one=np.array([1]),
    )
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    rename(model.graph, dict(zip(["nk", "nv", "pk", "pv"], [*CACHES, *CACHES.values()], strict=True)))
    return model


def with_type(spelling, dtype):
    """The decoder with tables of float16's precision, computing in that type."""
    source = decoder(spelling)
    for table in source.graph.initializer:
        if table.data_type == onnx.TensorProto.FLOAT:
            rounded = np.float16(onnx.numpy_helper.to_array(table)).astype(dtype)
            table.CopyFrom(onnx.numpy_helper.from_array(rounded, table.name))
    for port in source.graph.input:
        if port.name in CACHES.values():
            port.type.tensor_type.elem_type = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return source


def step(ids, past, late=0):
    """The feeds, but for the caches, of a step after `past` positions."""
    ids = np.atleast_2d(ids)
    return {"ids": ids, "mask": np.ones((len(ids), past + ids.shape[1]), np.int64), "late": np.array([late])}


class ByHand:
    """As a stream, but on ONNX Runtime."""

    def __init__(self, model):
        self.model, self.caches = model, None

    def run(self, feeds):
        switch = {"use_cache_branch": np.array([self.caches is not None])}
        if "use_cache_branch" not in [port.name for port in self.model.graph.input]:
            switch = {}
        empty = np.zeros((len(feeds["ids"]), KEY_HEADS, 0, SIZE), np.float32)
        results = graphs.reference(
            self.model, feeds | switch | (self.caches or dict.fromkeys(CACHES.values(), empty))
        )
        self.caches = {name: results[output] for output, name in CACHES.items()}
        return {"y": results["y"]}

    def rewind(self, length):
        self.caches = {name: cache[:, :, :length] for name, cache in self.caches.items()}
