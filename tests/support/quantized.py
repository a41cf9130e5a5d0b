"""Writes graphs as a quantiser would, and lists the kernels that they become.

Scales are powers of two, so float32 makes no error and every engine must give the same bits, ties included.
"""

import numpy as np

import graphs
import ingot


def integers(*shape, dtype=np.uint8, seed=0):
    limits = np.iinfo(dtype)
    return np.asarray(
        np.random.default_rng([seed, *shape]).integers(limits.min, limits.max, shape, dtype, True)
    )


class Qdq:
    """Each method adds nodes, and returns the name of a float tensor."""

    def __init__(self, activations=np.uint8, weights=np.int8, per_channel=True, real=np.float32):
        self.real = real
        self.nodes, self.constants, self.inputs = [], {}, {}
        self.activations, self.weight_type, self.per_channel = activations, weights, per_channel
        self.scales = {}  # of what has been dequantised

    def constant(self, array):
        name = f"c{len(self.constants)}"
        self.constants[name] = np.asarray(array)
        return name

    def op(self, kind, *inputs, **attributes):
        names = [name if isinstance(name, str) else self.constant(name) for name in inputs]
        self.nodes.append(graphs.node(kind, names, [f"t{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def dequantize(self, x, scale, zero, **attributes):
        y = self.op("DequantizeLinear", x, self.real(scale), zero, **attributes)
        self.scales[y] = np.float32(scale)
        return y

    def rounded(self, x, scale=1 / 16, zero=100):
        zero = self.activations(zero + np.iinfo(self.activations).min)
        return self.dequantize(self.op("QuantizeLinear", x, self.real(scale), zero), scale, zero)

    def input(self, *shape, **parameters):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = (self.real, shape)
        return self.rounded(name, **parameters)

    def weights(self, *shape, axis=0):
        count = (shape[axis],) if self.per_channel else ()
        scale = 0.5 ** (9 + integers(*count) % 2)
        zero = 120 + integers(*count) % 16 if self.weight_type == np.uint8 else np.zeros(count)
        values = integers(*shape, dtype=self.weight_type, seed=len(self.nodes))
        return self.dequantize(values, scale, self.weight_type(zero), axis=axis)

    def bias(self, x, weights, count):
        scale = self.scales[x] * self.scales[weights]
        values = np.int32(graphs.normal(count) * 3000)
        return self.dequantize(values, scale, np.zeros(scale.shape, np.int32), axis=0)

    def conv(self, x, *shape, **attributes):
        weights = self.weights(*shape)
        return self.op("Conv", x, weights, self.bias(x, weights, shape[0]), **attributes)

    def model(self, *outputs):
        return graphs.build(self.nodes, self.inputs, outputs, self.constants, opset=21)

    def feeds(self, **sizes):
        return {
            name: graphs.normal(*(sizes.get(dim, dim) for dim in shape), seed=seed, dtype=self.real) * 3
            for seed, (name, (_, shape)) in enumerate(self.inputs.items())
        }


def packed(codes, bits):
    """Along the last axis, with the first in a byte's lowest bits."""
    per_byte = 8 // bits
    codes = np.pad(codes, [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % per_byte)])
    shifts = np.arange(0, 8, bits, dtype=np.uint8)
    return (codes.reshape(*codes.shape[:-1], -1, per_byte) << shifts).sum(-1, dtype=np.uint8)


class Blockwise:
    """The weights of a MatMulNBits."""

    def __init__(self, depth, columns, bits, block, has_zeros=False):
        blocks = -(-depth // block)
        self.settings = {"K": depth, "N": columns, "bits": bits, "block_size": block}
        self.codes = integers(columns, blocks, block) >> 8 - bits
        self.scales = np.float32(0.5 ** (integers(columns, blocks) % 3))
        self.zeros = integers(columns, blocks, seed=1) >> 8 - bits if has_zeros else None

    @property
    def real(self):
        zeros = 2 ** (self.settings["bits"] - 1) if self.zeros is None else self.zeros[..., None]
        weights = (np.float64(self.codes) - zeros) * self.scales[..., None]
        return weights.reshape(len(weights), -1)[:, : self.settings["K"]].T

    def model(self, **attributes):
        bits = self.settings["bits"]
        weights = {"w": packed(self.codes, bits), "scales": self.scales}
        weights |= {} if self.zeros is None else {"zeros": packed(self.zeros, bits)}
        node = graphs.node(
            "MatMulNBits", ["x", *weights], ["y"], domain="com.microsoft", **self.settings, **attributes
        )
        model = graphs.build([node], {"x": (np.float32, ("n", "rows", self.settings["K"]))}, ["y"], weights)
        model.opset_import.add(domain="com.microsoft", version=1)
        return model


def kernels(model, feeds):
    """Each kernel's algorithm, or else its kind, in the order of the run."""
    with ingot.profile() as profile:
        model.run(feeds)
    rows = sorted(profile.tables()["kernels"], key=lambda row: row["id"])
    return [row["algorithm"] or row["kind"] for row in rows]
