"""Every attribute and optional input of the com.microsoft operators, against ONNX Runtime.

INGOT_SWEEP_CASES sets the number of seeded cases for each operator.
"""

import os
import re
from dataclasses import replace

import numpy as np
import pytest
from onnxruntime.capi import _pybind_state

import graphs
import ingot
from microsoft_cases import DOMAIN, MAKERS, case_of

SEEDS = range(int(os.environ.get("INGOT_SWEEP_CASES", "60")))
SCHEMAS = {s.name: s for s in _pybind_state.get_all_operator_schema() if s.domain == DOMAIN}

# ONNX Runtime has no kernel for these in this domain. Other files test them.
NO_KERNEL = {"QLinearReduceMean", "SimplifiedLayerNormalization"}
# test_attention.py checks that each is refused by name.
REFUSED = {"cache_indirection", "k_scale", "v_scale", "q_norm_weight", "k_norm_weight"}
# These belong to forms that are refused too, of which ONNX Runtime's CPU kernels run few.
OTHER_FORMS = re.compile(r"fc3_(experts|scales|zero)|fc\d_(global|act)_|separators$|state_update$")


def reference(case):
    return graphs.reference(case.model, case.feeds)


# ---- Where ONNX Runtime is wrong. Each function gives the right outputs, or None for other cases. ----


def past_with_no_present(case):
    """It joins the past to the keys only in the present outputs, and without them reads beyond the keys."""
    past = {"MultiHeadAttention": 6, "GroupQueryAttention": 3}.get(case.op, len(case.inputs))
    if past >= len(case.inputs) or case.inputs[past] is None or case.outputs[1]:
        return None
    outputs = reference(replace(case, outputs=(True, True, True, case.outputs[3])))
    return {name: value for name, value in outputs.items() if name not in ("y1", "y2")}


def transposed_matrix_times_vector(case):
    """It reads the matrix as if it were stored transposed."""
    if case.op != "FusedMatMul" or not case.attributes.get("transA"):
        return None
    left, right = case.inputs
    if left.ndim < 2 or right.ndim > 1:
        return None
    return {"y0": np.float32(case.attributes.get("alpha", 1)) * (left.swapaxes(-1, -2) @ right)}


def unpacked(packed, bits):
    return (packed[..., None] >> np.arange(0, 8, bits) & (2**bits - 1)).reshape(len(packed), -1)


def grouped_or_unusual_weights(case):
    """It misreads packed zero points under 'g_idx', and refuses some widths with float ones."""
    if case.op != "MatMulNBits":
        return None
    x, weights, scales, zero, blocks, bias = case.inputs
    if blocks is None and (zero is None or zero.dtype == np.uint8):
        return None
    depth, columns, bits = case.attributes["K"], case.attributes["N"], case.attributes.get("bits", 4)
    blocks = np.arange(depth) // case.attributes["block_size"] if blocks is None else blocks
    if zero is None:
        zero = 2 ** (bits - 1)
    else:
        zero = zero.reshape(columns, -1)
        zero = (unpacked(zero, bits) if zero.dtype == np.uint8 else zero)[:, blocks]
    dense = (unpacked(weights, bits)[:, :depth] - zero) * scales.reshape(columns, -1)[:, blocks]
    return {"y0": np.float32(x @ dense.T + (0 if bias is None else bias))}


def zero_point_left_out(case):
    """It refuses the node or crashes, though the schema says that the zero point is then 0."""
    if (
        not case.op.startswith("QLinear")
        or case.op == "QLinearConv"
        or all(x is not None for x in case.inputs)
    ):
        return None
    zero = np.zeros((), case.inputs[0].dtype)
    return reference(replace(case, inputs=[zero if x is None else x for x in case.inputs]))


def same_padding_below_zero(case):
    """Where the strides leave gaps, it shifts a convolution's windows. The standard pads by 0."""
    mode = case.attributes.get("auto_pad", "")
    if not case.op.endswith("Conv") or "SAME" not in mode:
        return None
    kernel = np.array(case.inputs[1 if case.op == "FusedConv" else 3].shape[2:])
    sizes = case.inputs[0].shape[1:-1] if case.attributes.get("channels_last") else case.inputs[0].shape[2:]
    total = kernel - 1 - (np.array(sizes) - 1) % case.attributes.get("strides", 1)
    if total.min() >= 0:
        return None
    before = (total.clip(0) + (mode == "SAME_LOWER")) // 2
    pads = [*before.tolist(), *(total.clip(0) - before).tolist()]
    return reference(replace(case, attributes=case.attributes | {"auto_pad": None, "pads": pads}))


def parameters_partly_constant(case):
    """It crashes if some of QLinearWhere's scales and zero points are initializers, and some are not."""
    return reference(replace(case, fed=tuple(range(9)))) if case.op == "QLinearWhere" else None


CORRECTIONS = (
    same_padding_below_zero,
    parameters_partly_constant,
    past_with_no_present,
    transposed_matrix_times_vector,
    grouped_or_unusual_weights,
    zero_point_left_out,
)


def expected_of(case):
    return next(filter(None, (correction(case) for correction in CORRECTIONS)), None) or reference(case)


# ---- The sweep ----


def without_padding(case, outputs):
    """GroupQueryAttention leaves open what the queries that are padding give."""
    if case.op != "GroupQueryAttention":
        return outputs
    lengths = case.inputs[5].ravel() + 1 if case.inputs[16] is None else case.inputs[16]
    real = np.arange(case.inputs[0].shape[1]) < lengths[:, None]
    masks = {"y0": real[:, :, None], "y3": real[:, None, :, None]}
    return {name: np.where(masks.get(name, True), value, 0) for name, value in outputs.items()}


def assert_agrees(case, actual, expected):
    if not case.op.startswith(("QLinear", "QGemm")) or expected["y0"].dtype.kind == "f":
        graphs.assert_same_outputs(without_padding(case, actual), without_padding(case, expected))
        return
    # A real result within rounding of a half may go either way.
    assert (actual["y0"].dtype, actual["y0"].shape) == (expected["y0"].dtype, expected["y0"].shape)
    steps = np.abs(np.int32(actual["y0"]) - expected["y0"])
    assert steps.max(initial=0) <= 1 and steps.sum() <= 1 + steps.size // 1000


@pytest.mark.parametrize("op", MAKERS)
def test_operator(op):
    for seed in SEEDS:
        case = case_of(op, seed)
        try:
            actual = graphs.load(case.model, jit=False, threads=1).run(case.feeds)
            assert_agrees(case, actual, expected_of(case))
        except Exception as error:
            error.add_note(f"seed {seed}: {case}")
            raise


@pytest.mark.parametrize(("op", "layers"), [("MoE", (2, 4)), ("QMoE", (2, 5))])
def test_the_older_shapes_of_experts_weights(op, layers):
    for seed in range(12):
        case = case_of(op, seed)
        per_byte = 8 // case.attributes.get("expert_weight_bits", 8)
        inputs = [
            x.reshape(len(x), x.shape[2] * per_byte, -1) if i in layers else x
            for i, x in enumerate(case.inputs)
        ]
        # ONNX Runtime mispacks such weights of 4 bits if they are constant.
        expected = reference(replace(case, inputs=inputs, fed=tuple({*case.fed, *layers})))
        older = replace(case, inputs=inputs)
        assert_agrees(older, graphs.load(older.model, jit=False).run(older.feeds), expected)


@pytest.mark.parametrize(
    ("op", "attributes", "message"),
    [
        ("MoE", {"use_sparse_mixer": 1}, "use_sparse_mixer"),
        ("MoE", {"activation_type": "swiglu", "swiglu_fusion": 2}, "swiglu_fusion"),
        ("QMoE", {"quant_type": "fp4"}, "only integer weights"),
        ("Tokenizer", {"separators": [" "]}, "separators"),
        ("CausalConvWithState", {"state_update_capacity": 2}, "state_update_capacity"),
        ("LinearAttention", {"state_window": 2}, "state_window"),
    ],
)
def test_other_forms_are_refused(op, attributes, message):
    case = case_of(op, 0)
    with pytest.raises(ingot.UnsupportedError, match=message):
        graphs.load(replace(case, attributes=case.attributes | attributes).model)


def usual(names):
    return {name for name in names if not OTHER_FORMS.match(name)}


def test_every_operator_is_swept(root):
    table = (root / "docs" / "operators.md").read_text().split(f"## {DOMAIN}\n")[1].split("\n## ")[0]
    assert set(re.findall(r"^\| (\w+) \| 1 \|$", table, re.MULTILINE)) == set(MAKERS) | NO_KERNEL


@pytest.mark.parametrize("op", MAKERS)
def test_every_attribute_input_and_output_is_swept(op):
    schema, cases = SCHEMAS[op], [case_of(op, seed) for seed in SEEDS]
    assert {name for case in cases for name in case.attributes} == usual(schema.attributes)
    given = {i for case in cases for i, value in enumerate(case.inputs) if value is not None}
    assert usual(port.name for i, port in enumerate(schema.inputs) if i not in given) <= REFUSED
    assert {i for case in cases for i, there in enumerate(case.outputs) if there} == set(
        range(len(usual(port.name for port in schema.outputs)))
    )
