"""Weights of 16, 8 and 4 bits are on a GPU as the model stores them."""

import numpy as np
import pytest

import graphs
import narrow
import placed

pytestmark = [pytest.mark.unsanitized, pytest.mark.usefixtures("quick_compiles")]

SMALL_CONSTANTS = 2048  # bytes of scales, zero points and levels that are widened; any one weight is larger


def test_they_keep_their_size_and_give_what_the_cpu_does(gpu):
    model = narrow.model()
    loaded = placed.check(model, gpu, narrow.feeds(3), narrow.feeds(37))
    assert loaded.stats["host_fallbacks"] == []
    assert abs(loaded.stats["device_weight_bytes"] - narrow.stored_bytes()) < SMALL_CONSTANTS


def test_no_kernel_writes_them_out_widened(gpu, explain):
    plan = explain(narrow.model(), gpu, "--dim", "rows=1")
    written = [
        np.prod([int(size) for size in output["shape"]])
        for kernel in plan["kernels"]
        for output in kernel["outputs"]
    ]
    assert max(written) < 4096


def test_the_host_widens_those_of_a_node_that_is_pinned_to_it(gpu):
    model = placed.named(
        "(float[3, 160] x) => (y) { f = DequantizeLinear (w, s)  y = MatMul (x, f) }",
        w=narrow.codes(160, 72, dtype=np.int8),
        s=narrow.scales(72),
    )
    stats = placed.check(model, gpu, {"x": graphs.normal(3, 160)}, pin={"y": "cpu"}).stats
    assert (stats["kernels"], stats["transfers"], stats["device_weight_bytes"]) == (1, 0, 0)
