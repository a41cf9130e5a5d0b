"""RNN, GRU and LSTM."""

import numpy as np
import pytest

import graphs
import ingot
from one_node import Fed, check, fed, feeds_of, model_of, run, specification
from quantized import integers, kernels

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
FEATURES = 5


def outputs_of(op):
    return 3 if op == "LSTM" else 2


def weights(op, hidden, directions=1, dtype=np.float32):
    """W, R and B."""
    rows = GATES[op] * hidden
    shapes = [(rows, FEATURES), (rows, hidden), (2 * rows,)]
    scale = hidden**-0.5
    return [(graphs.normal(directions, *s, seed=7 + i) * scale).astype(dtype) for i, s in enumerate(shapes)]


def operands(op, hidden, directions=1, lengths=None):
    """Every input, for m steps of n sequences."""
    inputs = [
        Fed("m", "n", FEATURES),
        *weights(op, hidden, directions),
        lengths,
        Fed(directions, "n", hidden),
    ]
    if op == "LSTM":
        inputs += [Fed(directions, "n", hidden), graphs.normal(directions, 3 * hidden)]
    return inputs


def check_layer(op, inputs, hidden, **settings):
    check(op, *inputs, outputs=outputs_of(op), hidden_size=hidden, **settings)


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("hidden", [1, 19, 64])
def test_directions_and_sizes(op, direction, hidden):
    check_layer(op, operands(op, hidden, 1 + (direction == "bidirectional")), hidden, direction=direction)


@pytest.mark.parametrize("op", GATES)
def test_sequences_of_different_lengths(op):
    inputs = operands(op, 11, 2, fed([6, 1, 0, 4], np.int32))
    check_layer(op, inputs, 11, direction="bidirectional", sizes=[{"m": 6, "n": 4}, {"m": 9, "n": 4}])


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("GRU", {"linear_before_reset": 1}),
        ("GRU", {"clip": 0.4}),
        (
            "GRU",
            {"activations": ["HardSigmoid", "Softsign"], "activation_alpha": [0.3], "activation_beta": [0.4]},
        ),
        ("LSTM", {"clip": 0.4}),
        ("LSTM", {"input_forget": 1}),
        ("LSTM", {"activations": ["Sigmoid", "LeakyRelu", "Elu"], "activation_alpha": [0.2, 0.7]}),
        ("LSTM", {"activations": ["Sigmoid", "Softplus", "Relu"]}),
        ("RNN", {"activations": ["ScaledTanh"], "activation_alpha": [0.9], "activation_beta": [1.3]}),
        ("RNN", {"activations": ["Affine"], "activation_alpha": [0.5], "activation_beta": [0.1]}),
        ("RNN", {"activations": ["ThresholdedRelu"], "activation_alpha": [0.3], "activation_beta": [0.0]}),
    ],
)
def test_attributes(op, attributes):
    check_layer(op, operands(op, 13), 13, **attributes)


@pytest.mark.parametrize("op", GATES)
def test_batch_first_is_the_transpose_of_time_first(op):
    inputs = operands(op, 9, 2)
    settings = {"outputs": outputs_of(op), "hidden_size": 9, "direction": "bidirectional"}
    feeds = feeds_of(inputs)
    expected = graphs.reference(model_of(op, *inputs, **settings), feeds)
    expected = {k: v.transpose(2, 0, 1, 3) if v.ndim == 4 else v.swapaxes(0, 1) for k, v in expected.items()}
    feeds = {name: value.swapaxes(0, 1).copy() for name, value in feeds.items()}
    inputs = [fed(feeds[f"x{i}"]) if isinstance(value, Fed) else value for i, value in enumerate(inputs)]
    graphs.assert_same_outputs(graphs.load(model_of(op, *inputs, layout=1, **settings)).run(feeds), expected)


@pytest.mark.parametrize("op", GATES)
def test_fed_weights_and_no_bias(op):
    check_layer(op, [Fed("m", "n", FEATURES), *map(fed, weights(op, 10)[:2])], 10)


@pytest.mark.parametrize("op", GATES)
def test_float64(op):
    inputs = [Fed("m", "n", FEATURES, dtype=np.float64), *weights(op, 7, dtype=np.float64)]
    check(op, *inputs, hidden_size=7, tolerance=1e-12, oracle=specification)


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("RNN", {"activations": ["Softsign", "Softplus"]}),
        ("GRU", {"clip": 0.4}),
        ("GRU", {"linear_before_reset": 1}),
        ("LSTM", {"input_forget": 1}),
        ("LSTM", {"activations": ["HardSigmoid", "LeakyRelu", "Elu", "Sigmoid", "Relu", "ScaledTanh"]}),
    ],
)
def test_float64_with_every_input_is_close_to_float32(op, attributes):
    inputs = operands(op, 11, 2, fed([6, 1, 0, 4], np.int32))
    feeds = feeds_of(inputs, {"m": 7, "n": 4})
    settings = {"outputs": outputs_of(op), "hidden_size": 11, "direction": "bidirectional", **attributes}
    expected = graphs.load(model_of(op, *inputs, **settings), jit=False).run(feeds)
    arrays = [feeds.get(f"x{i}", x) for i, x in enumerate(inputs)]
    doubles = [fed(x, np.float64 if x.dtype == np.float32 else None) for x in arrays]
    actual = graphs.load(model_of(op, *doubles, **settings), jit=False).run(feeds_of(doubles))
    graphs.assert_same_outputs(actual, {name: y.astype(np.float64) for name, y in expected.items()})


def test_float16():
    inputs = [Fed("m", "n", FEATURES, dtype=np.float16), *weights("LSTM", 8, dtype=np.float16)]
    check_layer("LSTM", inputs, 8, tolerance=1e-2, oracle=specification)


def test_no_steps_keep_the_state_and_no_sequences_give_nothing():
    inputs = operands("LSTM", 4)
    model = graphs.load(model_of("LSTM", *inputs, outputs=3, hidden_size=4), jit=False)
    feeds = feeds_of(inputs, {"m": 0, "n": 2})
    expected = {"y0": np.zeros((0, 1, 2, 4), np.float32), "y1": feeds["x5"], "y2": feeds["x6"]}
    graphs.assert_same_outputs(model.run(feeds), expected)
    assert model.run(feeds_of(inputs, {"m": 3, "n": 0}))["y0"].shape == (3, 1, 0, 4)


def test_only_the_last_state():
    arrays = dict(zip("wrb", weights("GRU", 6), strict=True))
    node = graphs.node("GRU", ["x", *arrays], ["", "h"], hidden_size=6)
    feeds = {"x": graphs.normal(4, 2, FEATURES)}
    graphs.check(graphs.build([node], feeds, ["h"], arrays), feeds, jit=False)


@pytest.mark.parametrize("batch", [1, 40])
def test_threads_do_not_change_the_bits(batch):
    inputs = operands("LSTM", 96, 2)
    model = model_of("LSTM", *inputs, hidden_size=96, direction="bidirectional")
    feeds = feeds_of(inputs, {"m": 50, "n": batch})
    one, many = (graphs.load(model, jit=False, threads=threads).run(feeds) for threads in (1, 4))
    graphs.assert_same_outputs(many, one, tolerance=0)


@pytest.mark.parametrize("length", [-1, 8])
def test_a_length_out_of_range(length):
    with pytest.raises(ingot.Error, match=f"'tested'.*length of {length} is out of range for 7 steps"):
        run("GRU", *operands("GRU", 4, lengths=fed([1, length, 2], np.int32)), hidden_size=4)


def test_weights_of_the_wrong_shape():
    with pytest.raises(ingot.Error, match=r"'tested'.*its recurrent weights"):
        run("LSTM", Fed(2, 1, FEATURES), *weights("GRU", 4), hidden_size=4)


# ---- With 8-bit weights ----

QUANTIZED_LSTM = "com.microsoft.DynamicQuantizeLSTM"


def byte_operands(hidden, directions=1, dtype=np.int8, lengths=None):
    """The weights stay within 7 bits, so that ONNX Runtime's sums do not saturate."""
    inputs = operands("LSTM", hidden, directions, lengths)
    inputs[1:3] = [integers(directions, rows, 4 * hidden, dtype=dtype) // 2 for rows in (FEATURES, hidden)]
    scale = np.float32(0.002 + 0.001 * np.abs(graphs.normal(directions, 4 * hidden)))
    zero = np.full(scale.shape, 60 * (dtype == np.uint8), dtype)
    return [*inputs, scale, zero, scale[:, 0], zero[:, 0]]


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_byte_weights_with_symbolic_sizes(dtype):
    inputs = byte_operands(5, 2, dtype)
    check(QUANTIZED_LSTM, *inputs, outputs=3, hidden_size=5, direction="bidirectional")


def test_both_products_are_of_bytes():
    inputs = byte_operands(16, 2)
    model = graphs.load(model_of(QUANTIZED_LSTM, *inputs, hidden_size=16, direction="bidirectional"))
    tuned = [name for name in kernels(model, feeds_of(inputs)) if name not in ("map", "row")]
    assert tuned == ["8-bit direct", "8-bit_recurrence"]


def test_byte_weights_with_a_zero_point_for_each_column():
    """ONNX Runtime refuses these. Moving a column and its zero point together changes nothing."""
    inputs = byte_operands(9, 2, np.uint8)
    inputs[10:] = inputs[8:10]
    settings = {"hidden_size": 9, "direction": "bidirectional"}
    expected = run(QUANTIZED_LSTM, *inputs, **settings)
    for weights, zero in [(1, 9), (2, 11)]:
        shift = integers(2, 36, seed=zero) // 2
        inputs[weights], inputs[zero] = inputs[weights] + shift[:, None], inputs[zero] + shift
    np.testing.assert_array_equal(run(QUANTIZED_LSTM, *inputs, **settings), expected)


@pytest.mark.parametrize("batch", [1, 100])
def test_threads_do_not_change_the_bits_with_byte_weights(batch):
    inputs = byte_operands(160, 2)
    model = model_of(QUANTIZED_LSTM, *inputs, hidden_size=160, direction="bidirectional")
    feeds = feeds_of(inputs, {"m": 20, "n": batch})
    one, many = (graphs.load(model, jit=False, threads=threads).run(feeds) for threads in (1, 4))
    graphs.assert_same_outputs(many, one, tolerance=0)


@pytest.mark.parametrize(("steps", "batch"), [(0, 2), (3, 0)])
def test_byte_weights_with_no_steps_or_no_sequences(steps, batch):
    inputs = byte_operands(4, lengths=fed(np.zeros(batch), np.int32))
    model = graphs.load(model_of(QUANTIZED_LSTM, *inputs, outputs=2, hidden_size=4), jit=False)
    expected = {"y0": np.zeros((steps, 1, batch, 4), np.float32), "y1": np.zeros((1, batch, 4), np.float32)}
    graphs.assert_same_outputs(model.run(feeds_of(inputs, {"m": steps, "n": batch})), expected)


@pytest.mark.parametrize(
    ("index", "wrong", "message"),
    [
        (1, np.zeros((1, 16, FEATURES), np.int8), r"\[1, 5, 16\] for its input weights"),
        (2, np.zeros((1, 4, 16), np.float32), "one 8-bit type for its recurrent weights"),
        (10, np.ones((1, 4), np.float32), r"\[1, 16\] for its scales"),
        (11, np.zeros(1, np.uint8), "found int8 and uint8"),
    ],
)
def test_wrong_byte_weights(index, wrong, message):
    inputs = byte_operands(4)
    inputs[index] = wrong
    with pytest.raises(ingot.Error, match=f"'tested'.*{message}"):
        run(QUANTIZED_LSTM, *inputs, hidden_size=4)
