"""A table that a gather and a matmul both read is held once, and gives the same results."""

import numpy as np
import pytest

import graphs
import ingot
from quantized import Blockwise, packed

ISAS = ["portable", "avx2", "avx512-vnni"]
BODIES = {
    "rows": "e = Gather (table, ids)  turned = Transpose (table)  y = MatMul (e, turned)",
    "columns": "turned = Transpose (table)  e = Gather (turned, ids)  y = MatMul (e, table)",
    "gemm": "e = Gather (table, ids)  y = Gemm <transB = 1> (e, table)",
    "scaled": "e = Gather (table, ids)  y = Gemm <transB = 1, alpha = 3.0> (e, table)",
}


def tied(spelling, words, size):
    if spelling in BODIES:
        table = graphs.normal(*(words, size)[:: -1 if spelling == "columns" else 1])
        return graphs.parse(f"(int64[n] ids) => (e, y) {{ {BODIES[spelling]} }}", table=table)
    if spelling == "float16":
        table = graphs.normal(words, size, dtype=np.float16)
        return graphs.parse(f"(int64[n] ids) => (e, y) {{ {BODIES['rows']} }}", table=table)
    bits, size = int(spelling[0]), size - size % 32
    weights, settings = Blockwise(size, words, bits, 32), f"bits = {bits}, block_size = 32"
    level = 4 if spelling.endswith("bytes") else 0
    model = graphs.parse(
        f"""(int64[n] ids) => (e, y) {{
            rows = Reshape (table, flat)
            e = com.microsoft.GatherBlockQuantized <{settings}> (rows, ids, scales)
            y = com.microsoft.MatMulNBits <K = {size}, N = {words}, accuracy_level = {level}, {settings}>
                (e, table, scales) }}""",
        table=packed(weights.codes, bits),
        scales=weights.scales,
        flat=np.array([words, -1]),
    )
    model.opset_import.add(domain="com.microsoft", version=1)
    return model


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("spelling", [*BODIES, "float16", "2 bits", "4 bits", "4 bits by bytes", "8 bits"])
def test_every_row_is_as_it_was_stored(spelling, isa, monkeypatch):
    monkeypatch.setenv("INGOT_ISA", isa)
    proto, feeds = tied(spelling, 301, 99), {"ids": np.arange(-1, 301)}
    plain = graphs.load(proto, optimize=False, jit=False).run(feeds)
    shared = graphs.load(proto, jit=isa == ISAS[-1]).run(feeds)
    np.testing.assert_array_equal(shared["e"], plain["e"])
    graphs.assert_close(shared["y"], plain["y"], 1e-2 if spelling.endswith("bytes") else 1e-3)


@pytest.mark.parametrize("id", [301, -302])
def test_the_padding_of_the_panels_is_out_of_range(id):
    with pytest.raises(ingot.Error, match="range"):
        graphs.load(tied("rows", 301, 99), jit=False).run({"ids": np.array([id])})


@pytest.mark.parametrize("spelling", ["rows", "columns", "float16", "4 bits by bytes"])
def test_a_library_holds_it_once(spelling, tmp_path):
    proto, feeds = tied(spelling, 8192, 512), {"ids": np.array([0, 8191, 77])}
    library = tmp_path / "model.so"
    ingot.compile(graphs.save(proto, tmp_path), library)
    assert library.stat().st_size < 1.4 * proto.ByteSize()
    graphs.assert_same_outputs(ingot.load_compiled(library).run(feeds), graphs.load(proto).run(feeds), 0)
