"""The layers that carry a state from one call to the next."""

import pytest

import graphs
from one_node import SIZES, Fed, check, specification


@pytest.mark.parametrize("state", [None, Fed("n", 5, 6)])
def test_causal_conv(state):
    inputs = Fed("n", 5, "m"), graphs.normal(5, 1, 4), graphs.normal(5), state
    settings = {"outputs": 2, "dilation": 2, "activation": "silu", "opset": 29}
    check("CausalConvWithState", *inputs, oracle=specification, sizes=[*SIZES, {"n": 2, "m": 0}], **settings)


@pytest.mark.parametrize(("queries", "values"), [(4, 0), (2, 6)])
def test_linear_attention(queries, values):
    heads = values or 2
    inputs = [Fed("n", "m", width) for width in (queries * 3, 2 * 3, heads * 9)]
    inputs += [Fed("n", heads, 3, 9), Fed("n", "m", heads * 3), Fed("n", "m", 1)]
    settings = {"q_num_heads": queries, "kv_num_heads": 2, "v_num_heads": values, "outputs": 3, "opset": 29}
    check("LinearAttention", *inputs, oracle=specification, sizes=[SIZES[0], {"n": 1, "m": 0}], **settings)
