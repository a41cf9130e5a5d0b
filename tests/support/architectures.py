"""Well-known networks with random weights, spelled as exporters spell them, with a symbolic batch."""

import itertools

import numpy as np

import graphs


class Network:
    """Each ONNX operator is a method that returns a name. An operand that is no name is a weight."""

    def __init__(self):
        self.nodes, self.weights = [], {}
        self.random = np.random.default_rng(0)
        self.numbers = itertools.count()

    def name_of(self, operand):
        if isinstance(operand, str):
            return operand
        name = f"weight{next(self.numbers)}"
        self.weights[name] = np.float32(operand) if isinstance(operand, float) else np.asarray(operand)
        return name

    def __getattr__(self, operator):
        def add(*operands, result=None, **attributes):
            result = result or f"{operator}{next(self.numbers)}"
            inputs = [self.name_of(operand) for operand in operands]
            self.nodes.append(graphs.node(operator, inputs, [result], name=result, **attributes))
            return result

        return add

    def normal(self, *shape, scale=0.1):
        return self.random.standard_normal(shape, np.float32) * np.float32(scale)

    def conv(self, x, inputs, outputs, size, stride=1, groups=1):
        """With its batch norm."""
        depth = inputs // groups
        filters = self.normal(outputs, depth, size, size, scale=(1.5 / depth) ** 0.5 / size)
        x = self.Conv(x, filters, strides=[stride] * 2, pads=[size // 2] * 4, group=groups)
        gain, shift, mean, spread = (self.normal(outputs) for _ in range(4))
        return self.BatchNormalization(x, 1 + gain, shift, mean, 1 + spread)

    def linear(self, x, inputs, outputs, result=None):
        product = self.MatMul(x, self.normal(inputs, outputs, scale=inputs**-0.5))
        return self.Add(product, self.normal(outputs), result=result)

    def layer_norm(self, x, width, result=None):
        return self.LayerNormalization(x, 1 + self.normal(width), self.normal(width), result=result)

    def size(self, x, axis):
        return self.Gather(self.Shape(x), [axis])

    def classifier(self, x, width):
        self.Gemm(
            self.Flatten(self.GlobalAveragePool(x)),
            self.normal(1000, width),
            self.normal(1000),
            transB=1,
            result="logits",
        )
        images = {"images": (np.float32, ["batch", 3, "height", "width"])}
        return graphs.build(self.nodes, images, ["logits"], self.weights)


def resnet18():
    net = Network()
    x = net.MaxPool(
        net.Relu(net.conv("images", 3, 64, 7, 2)), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4
    )
    for inputs, width in itertools.pairwise([64, 64, 64, 128, 128, 256, 256, 512, 512]):
        stride = width // inputs
        y = net.conv(net.Relu(net.conv(x, inputs, width, 3, stride)), width, width, 3)
        x = net.Relu(net.Add(y, x if stride == 1 else net.conv(x, inputs, width, 1, stride)))
    return net.classifier(x, 512)


def mobilenet_v2():
    net = Network()
    x, inputs = net.Clip(net.conv("images", 3, 32, 3, 2), 0.0, 6.0), 32
    stages = [
        (1, 16, 1, 1),
        (6, 24, 2, 2),
        (6, 32, 3, 2),
        (6, 64, 4, 2),
        (6, 96, 3, 1),
        (6, 160, 3, 2),
        (6, 320, 1, 1),
    ]
    for growth, width, blocks, first_stride in stages:
        for block in range(blocks):
            wide = inputs * growth
            y = net.Clip(net.conv(x, inputs, wide, 1), 0.0, 6.0) if growth > 1 else x
            y = net.Clip(net.conv(y, wide, wide, 3, 1 if block else first_stride, wide), 0.0, 6.0)
            y = net.conv(y, wide, width, 1)
            x, inputs = net.Add(x, y) if block else y, width
    return net.classifier(net.Clip(net.conv(x, 320, 1280, 1), 0.0, 6.0), 1280)


def transformer_layer(net, x, mask, width, heads, cache=None):
    """`cache` names the layer's past keys and values, and what they become."""
    leading = net.Concat(net.size(x, 0), net.size(x, 1), axis=0)
    by_head = net.Concat(leading, [heads, width // heads], axis=0)
    q, k, v = (
        net.Transpose(net.Reshape(net.linear(x, width, width), by_head), perm=[0, 2, 1, 3]) for _ in range(3)
    )
    if cache:
        k = net.Concat(f"past.{cache}.key", k, axis=2, result=f"present.{cache}.key")
        v = net.Concat(f"past.{cache}.value", v, axis=2, result=f"present.{cache}.value")
    scores = net.Div(net.MatMul(q, net.Transpose(k, perm=[0, 1, 3, 2])), (width // heads) ** 0.5)
    mixed = net.Transpose(net.MatMul(net.Softmax(net.Add(scores, mask)), v), perm=[0, 2, 1, 3])
    joined = net.Reshape(mixed, net.Concat(leading, [width], axis=0))
    x = net.layer_norm(net.Add(net.linear(joined, width, width), x), width)
    wide = net.linear(x, width, 4 * width)
    gelu = net.Mul(net.Mul(wide, net.Add(net.Erf(net.Div(wide, 2**0.5)), 1.0)), 0.5)
    return net.layer_norm(net.Add(net.linear(gelu, 4 * width, width), x), width)


def positions(net, begin, end):
    return net.Range(net.Squeeze(begin), net.Squeeze(end), 1)


def minilm(words=1000):
    """Its mask is looked up row by row in the flattened input, as the `transformers` package does."""
    net = Network()
    length = net.size("input_ids", 1)
    places = positions(net, [0], length)
    x = net.Add(
        net.Gather(net.normal(words, 384), "input_ids"), net.Gather(net.normal(2, 384), "token_type_ids")
    )
    x = net.layer_norm(net.Add(x, net.Gather(net.normal(512, 384), places)), 384)
    rows = net.Unsqueeze(positions(net, [0], net.size("input_ids", 0)), [1, 2, 3])
    flat = net.Reshape(net.Cast("attention_mask", to=9), [-1])
    mask = net.Where(net.Gather(flat, net.Add(net.Mul(rows, length), places)), 0.0, -1e9)
    for _ in range(6):
        x = transformer_layer(net, x, mask, 384, 12)
    net.Identity(x, result="last_hidden_state")
    inputs = dict.fromkeys(["input_ids", "attention_mask", "token_type_ids"], (np.int64, ["batch", "length"]))
    return graphs.build(net.nodes, inputs, ["last_hidden_state"], net.weights)


def decoder(words=100, width=64, heads=4, layers=2):
    """Causal, with a cache of keys and values."""
    net = Network()
    caches = [f"layer{layer}.{kind}" for layer in range(layers) for kind in ("key", "value")]
    past = net.size(f"past.{caches[0]}", 2)
    total = net.Add(past, net.size("input_ids", 1))
    places = positions(net, past, total)
    x = net.Add(net.Gather(net.normal(words, width), "input_ids"), net.Gather(net.normal(64, width), places))
    mask = net.Where(net.LessOrEqual(positions(net, [0], total), net.Unsqueeze(places, [1])), 0.0, -1e9)
    for layer in range(layers):
        x = transformer_layer(net, x, mask, width, heads, f"layer{layer}")
    net.linear(x, width, words, result="logits")
    inputs = {"input_ids": (np.int64, ["batch", "length"])}
    inputs |= {f"past.{name}": (np.float32, ["batch", heads, "past", width // heads]) for name in caches}
    return graphs.build(net.nodes, inputs, ["logits", *(f"present.{name}" for name in caches)], net.weights)
