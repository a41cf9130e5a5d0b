"""Attention and rotary embeddings, in the standard domain and in ONNX Runtime's."""

import numpy as np
import pytest

import graphs
import ingot
from one_node import Fed, check, fed, feeds_of, model_of, run, specification

# n sequences, with m new tokens after p past ones, which makes t.
STEPS = (
    {"n": 2, "m": 5, "p": 0, "t": 5},
    {"n": 2, "m": 1, "p": 5, "t": 6},
    {"n": 2, "m": 3, "p": 9, "t": 12},
)
TOKENS = Fed("n", "m", 32)
HALF_TOKENS = Fed("n", "m", 16)
PAST = Fed("n", 2, "p", 8)
CACHES = [graphs.normal(20, 4, seed=1), graphs.normal(20, 4, seed=2)]


@pytest.mark.parametrize("mask", [None, Fed("m", "t"), Fed("n", 1, "m", "t", dtype=bool), Fed(4, "m", "m")])
@pytest.mark.parametrize(
    "settings",
    [
        {"is_causal": 1, "qk_matmul_output_mode": 3},
        {"softcap": 2.0, "scale": 0.5, "qk_matmul_output_mode": 1},
        {"left_window_size": 2, "right_window_size": 1, "qk_matmul_output_mode": 2},
    ],
)
def test_attention_with_a_growing_cache(mask, settings):
    inputs = [TOKENS, HALF_TOKENS, HALF_TOKENS, mask, PAST, PAST]
    settings = settings | {"q_num_heads": 4, "kv_num_heads": 2, "opset": 25, "outputs": 4}
    check("Attention", *inputs, oracle=specification, sizes=STEPS, **settings)


def test_a_query_that_sees_no_key_gives_zeros():
    query, none = Fed(1, 1, 2, 4), Fed(1, 1, 0, 4)
    assert not run("Attention", query, none, none, opset=23).any()
    assert not run("Attention", query, query, query, np.full((2, 2), -np.inf, np.float32), opset=23).any()


def test_heads_must_divide():
    with pytest.raises(ingot.Error, match=r"tested.*3 is not a multiple of 2"):
        run("Attention", Fed(1, 3, 2, 4), Fed(1, 2, 2, 4), Fed(1, 2, 2, 4), opset=23)


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding(interleaved):
    places = fed([[3, 0, 19], [1, 2, 3]])
    settings = {"interleaved": interleaved, "sizes": STEPS[:1]}
    partial = {"num_heads": 2, "rotary_embedding_dim": 8}
    check("RotaryEmbedding", Fed("n", 3, 32), *CACHES, places, opset=23, **partial, **settings)
    check("com.microsoft.RotaryEmbedding", Fed("n", 3, 32), places, *CACHES, **partial, **settings)
    check("com.microsoft.RotaryEmbedding", TOKENS, fed([7]), *CACHES, **settings)
    check("com.microsoft.RotaryEmbedding", Fed("n", 2, "m", 8), fed([7]), *CACHES, **settings)


def test_a_position_past_the_caches_is_an_error():
    with pytest.raises(ingot.Error, match=r"tested.*out of range"):
        run("com.microsoft.RotaryEmbedding", TOKENS, fed([18]), *CACHES)


@pytest.mark.parametrize(
    ("op", "inputs", "settings"),
    [
        ("com.microsoft.RotaryEmbedding", [Fed(1, 2, 8), fed([-1]), *CACHES], {}),
        ("com.microsoft.RotaryEmbedding", [Fed(1, 2, 8), fed([[0, -1]]), *CACHES], {}),
        ("RotaryEmbedding", [Fed(1, 1, 2, 8), *CACHES, fed([[0, -1]])], {"opset": 23}),
        (
            "com.microsoft.GroupQueryAttention",
            [*[Fed(1, 1, 8)] * 3, None, None, np.int32([0]), np.int32(1), *CACHES, fed([[-1]])],
            {"num_heads": 1, "kv_num_heads": 1, "do_rotary": 1},
        ),
        (
            "com.microsoft.MultiHeadAttention",
            [*[Fed(1, 2, 8)] * 3, None, fed([-1], np.int32)],
            {"num_heads": 1},
        ),
    ],
)
def test_a_negative_position_is_an_error(op, inputs, settings):
    with pytest.raises(ingot.Error, match=r"tested.*negative"):
        run(op, *inputs, **settings)


@pytest.mark.parametrize(
    ("places", "settings", "message"),
    [([0], {"num_heads": 1}, "rotate 8 elements of a head, not 16"), ([[0]], {}, "1 positions for 2 tokens")],
)
def test_rotary_inputs_that_disagree_are_an_error(places, settings, message):
    with pytest.raises(ingot.Error, match=message):
        run("com.microsoft.RotaryEmbedding", Fed(1, 2, 16), fed(places), *CACHES, **settings)


def padding(*shape):
    mask = np.int32(graphs.normal(*shape) > -0.5)
    mask[..., 0] = 1
    return fed(mask)


def masks_for(step):
    return [None, fed([step["t"], 2], np.int32), padding(2, step["t"]), padding(2, step["m"], step["t"])]


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("causal", [0, 1])
def test_microsoft_attention(step, causal):
    projection = [TOKENS, graphs.normal(32, 48) / 4, graphs.normal(48)]
    settings = {"num_heads": 2, "unidirectional": causal, "sizes": [step], "outputs": 2}
    for mask in [*masks_for(step), fed([step["t"], 4, 0, 0 if causal else 1], np.int32)]:
        check("com.microsoft.Attention", *projection, mask, Fed(2, "n", 2, "p", 8), **settings)


def test_microsoft_attention_with_unequal_sizes():
    inputs = [TOKENS, graphs.normal(32, 40) / 4, graphs.normal(40), None, None, Fed(1, 2, "m", "m")]
    check("com.microsoft.Attention", *inputs, num_heads=2, qkv_hidden_sizes=[8, 8, 24], scale=0.3)


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("causal", [0, 1])
def test_multi_head_attention(step, causal):
    settings = {"num_heads": 2, "unidirectional": causal, "sizes": [step], "outputs": 3}
    for mask in masks_for(step):
        inputs = [*[HALF_TOKENS] * 3, graphs.normal(48), mask, Fed("n", 1, "m", "t"), PAST, PAST]
        check("com.microsoft.MultiHeadAttention", *inputs, **settings)


@pytest.mark.parametrize("keys", [Fed("n", "k", 16), Fed("n", 2, "k", 8)])
@pytest.mark.parametrize("causal", [0, 1])
def test_cross_attention(keys, causal):
    inputs = [HALF_TOKENS, keys, keys, graphs.normal(48)]
    check("com.microsoft.MultiHeadAttention", *inputs, num_heads=2, unidirectional=causal)


def test_a_single_causal_query_sees_every_key():
    values = np.arange(5, dtype=np.float32).reshape(1, 5, 1)
    inputs = [fed(np.zeros((1, 1, 1), np.float32)), fed(values), fed(values)]
    assert run(
        "com.microsoft.MultiHeadAttention", *inputs, num_heads=1, unidirectional=1
    ).item() == pytest.approx(2)


def test_packed_multi_head_attention():
    op, packed = "com.microsoft.MultiHeadAttention", graphs.normal(2, 5, 2, 3, 8)
    parts = [fed(packed[:, :, :, i].reshape(2, 5, 16)) for i in range(3)]
    expected = run(op, *parts, num_heads=2)
    graphs.assert_close(run(op, fed(packed), num_heads=2), expected)
    graphs.assert_close(run(op, parts[0], fed(packed[:, :, :, 1:].copy()), num_heads=2), expected)


GROUPED = "com.microsoft.GroupQueryAttention"
HEADS = {"num_heads": 4, "kv_num_heads": 2, "outputs": 3}


def lengths(*totals):
    return [fed(np.int32(totals) - 1), fed(max(totals), np.int32)]


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    ("extras", "settings"),
    [
        ([], {}),
        ([], {"local_window_size": 3, "softcap": 2.0, "scale": 0.2}),
        ([], {"smooth_softmax": 1}),
        ([], {"causal": 0}),
        ([graphs.normal(20, 8), graphs.normal(20, 8, seed=1)], {"do_rotary": 1}),
        ([graphs.normal(20, 8), graphs.normal(20, 8, seed=1)], {"do_rotary": 1, "rotary_interleaved": 1}),
        ([None, None, None, Fed(1, 4, "m", "t"), graphs.normal(4)], {}),
    ],
)
def test_group_query_attention(packed, extras, settings):
    tokens = [Fed(1, "m", 128), None, None] if packed else [Fed(1, "m", 64), Fed(1, "m", 32), Fed(1, "m", 32)]
    past = Fed(1, 2, "p", 16)
    for step in STEPS:
        inputs = [*tokens, past, past, *lengths(step["t"]), *extras]
        check(GROUPED, *inputs, sizes=[step], **HEADS, **settings)


@pytest.mark.parametrize("step", STEPS)
def test_group_query_attention_at_given_positions(step):
    tokens, past = [Fed(1, "m", 64), Fed(1, "m", 32), Fed(1, "m", 32)], Fed(1, 2, "p", 16)
    rotation = [graphs.normal(20, 8), graphs.normal(20, 8, seed=1), fed([[3, 9, 1, 4, 2][: step["m"]]])]
    check(GROUPED, *tokens, past, past, *lengths(step["t"]), *rotation, sizes=[step], do_rotary=1, **HEADS)


@pytest.mark.parametrize("room", [5, 9])
@pytest.mark.parametrize("jit", [False, True])
def test_group_query_attention_with_unequal_sequences(room, jit):
    inputs = [TOKENS, HALF_TOKENS, HALF_TOKENS, PAST, PAST, *lengths(6, 3)]
    graphs.check(model_of(GROUPED, *inputs, **HEADS), feeds_of(inputs, STEPS[1] | {"p": room}), jit=jit)


@pytest.mark.parametrize("totals", [(40, 40), (40, 25), (40, 3)])
@pytest.mark.parametrize("jit", [False, True])
def test_keys_before_every_sliding_window_are_not_read(totals, jit):
    inputs = [
        TOKENS,
        HALF_TOKENS,
        HALF_TOKENS,
        PAST,
        PAST,
        *lengths(*totals),
        None,
        None,
        None,
        Fed(2, 4, 1, 40),
    ]
    model, feeds = (
        model_of(GROUPED, *inputs, local_window_size=8, **HEADS),
        feeds_of(inputs, STEPS[1] | {"p": 44}),
    )
    expected = next(iter(graphs.reference(model, feeds).values()))
    for cache in (feed for feed in feeds.values() if feed.shape[2:3] == (44,)):
        cache[:, :, : max(min(totals) - 8, 0)] = np.nan
    graphs.assert_close(next(iter(graphs.load(model, jit=jit).run(feeds).values())), expected)


@pytest.mark.parametrize("room", [4, 90])
def test_past_keys_and_values_of_unequal_lengths_are_an_error(room):
    inputs = [TOKENS, HALF_TOKENS, HALF_TOKENS, PAST, Fed("n", 2, "v", 8), *lengths(5, 5)]
    with pytest.raises(ingot.Error, match=f"{room} past values for 5 keys"):
        graphs.load(model_of(GROUPED, *inputs, **HEADS)).run(feeds_of(inputs, STEPS[1] | {"p": 5, "v": room}))


@pytest.mark.parametrize("totals", [(3, 9), (3, 0)])
def test_lengths_that_the_cache_cannot_hold_are_an_error(totals):
    inputs = [TOKENS, HALF_TOKENS, HALF_TOKENS, PAST, PAST, *lengths(*totals)]
    with pytest.raises(ingot.Error, match=r"tested.*out of range"):
        graphs.load(model_of(GROUPED, *inputs, **HEADS), jit=False).run(feeds_of(inputs, STEPS[1]))


@pytest.mark.parametrize(
    ("op", "inputs", "settings", "name"),
    [
        ("Attention", [TOKENS, Fed(32, 48)], {"do_rotary": 1}, "do_rotary"),
        ("Attention", [TOKENS, Fed(32, 48)], {"past_present_share_buffer": 1}, "past_present_share_buffer"),
        ("MultiHeadAttention", [*[TOKENS] * 3, *[None] * 6, Fed(1)], {}, "cache_indirection"),
        ("GroupQueryAttention", [TOKENS, *[None] * 11, Fed(1)], {}, "k_scale"),
        ("GroupQueryAttention", [TOKENS, *[None] * 12, Fed(1)], {}, "v_scale"),
        ("GroupQueryAttention", [TOKENS, *[None] * 13, Fed(1)], {}, "q_norm_weight"),
        ("GroupQueryAttention", [TOKENS, *[None] * 14, Fed(1)], {}, "k_norm_weight"),
        ("GroupQueryAttention", [TOKENS], {"v_quant_type": "PER_TENSOR"}, "v_quant_type"),
        ("GroupQueryAttention", [TOKENS], {"sliding_window_cache": 1}, "sliding_window_cache"),
    ],
)
def test_what_is_missing_is_refused_by_name(op, inputs, settings, name):
    with pytest.raises(ingot.Error, match=name):
        run(f"com.microsoft.{op}", *inputs, num_heads=2, **settings)
