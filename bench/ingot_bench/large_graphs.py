"""Graphs of any number of nodes, each long or wide in a way that strains another part of the compiler.

Their tensors are tiny, so that all they cost is their nodes. Every input is a float32 [batch, 4].
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import onnx

CONSTANTS = [
    "float half = {0.5}",
    "float zero = {0}",
    "int64[1] first = {0}",
    "int64[1] second = {1}",
    "int64[1] four = {4}",
    "int64[2] rows = {-1, 4}",
    "int64[3] squares = {-1, 2, 2}",
    "int64[4] images = {-1, 2, 2, 1}",
]


@dataclass(frozen=True)
class Graph:
    """In ONNX's text syntax."""

    nodes: Sequence[str]
    weights: Sequence[str] = ()
    inputs: Sequence[str] = ("x",)
    outputs: Sequence[str] = ("y",)

    def to_onnx(self, batch: str) -> bytes:
        inputs = ", ".join(f"float[{batch}, 4] {name}" for name in self.inputs)
        weights = ", ".join([*CONSTANTS, *self.weights])
        return onnx.parser.parse_model(
            f'<ir_version: 10, opset_import: ["": 18]> large ({inputs}) => ({", ".join(self.outputs)}) '
            f"<{weights}> {{ {' '.join(self.nodes)} }}"
        ).SerializeToString()


def _chain(count: int, link: Sequence[str], weights: Sequence[str] = ()) -> Graph:
    """Repeats a link from `IN` to `OUT`. A `#` in it and in its weights becomes its number."""
    links = count // len(link)
    return Graph(
        [
            *(
                node.replace("IN", f"v{i - 1}" if i else "x").replace("OUT", "v#").replace("#", str(i))
                for i in range(links)
                for node in link
            ),
            f"y = Identity (v{links - 1})",
        ],
        [weight.replace("#", str(i)) for i in range(links) for weight in weights],
    )


def _branches(count: int, join: str, branch: str, weights: Sequence[str] = ()) -> Graph:
    branches = _chain(count, [branch], weights)
    joined = ", ".join(f"v{i}" for i in range(count))
    return Graph([*branches.nodes[:-1], f"y = {join} ({joined})"], branches.weights)


def elementwise(count: int) -> Graph:
    return _chain(count, ["a# = Mul (IN, half)", "b# = Add (a#, half)", "c# = Abs (b#)", "OUT = Sqrt (c#)"])


def out_of_order(count: int) -> Graph:
    return Graph(elementwise(count).nodes[::-1])


def unlike_kernels(count: int) -> Graph:
    """A scalar is written into the code, so no two of these kernels are one function."""
    return _chain(count, ["a# = Mul (IN, half)", "OUT = Add (a#, s#)"], ["float s# = {#}"])


def layers(count: int) -> Graph:
    link = [
        "a# = MatMul (IN, m#)",
        "b# = LayerNormalization (a#, g#, h#)",
        "c# = Reshape (b#, images)",
        "d# = Conv (c#, k#)",
        "e# = BatchNormalization (d#, p#, q#, q#, p#)",
        "f# = Relu (e#)",
        "OUT = Reshape (f#, rows)",
    ]
    weights = [
        "float[4, 4] m# = {#, 1, 0, 0, 0, 1, 2, 0, 0, 0, 1, 3, 4, 0, 0, 1}",
        "float[4] g# = {1, 2, 3, #}",
        "float[4] h# = {#, 3, 2, 1}",
        "float[2, 2, 1, 1] k# = {1, 2, 3, #}",
        "float[2] p# = {1, #.5}",
        "float[2] q# = {#, 1}",
    ]
    return _chain(count, link, weights)


def residuals(count: int) -> Graph:
    link = ["a# = MatMul (IN, m)", "b# = Relu (a#)", "c# = Add (b#, IN)", "OUT = Tanh (c#)"]
    return Graph(
        _chain(count, link).nodes, ["float[4, 4] m = {1, 0, 0, 2, 0, 1, 0, 0, 0, 3, 1, 0, 0, 0, 0, 1}"]
    )


def views(count: int) -> Graph:
    link = [
        "a# = Reshape (IN, squares)",
        "b# = Transpose <perm = [0, 2, 1]> (a#)",
        "c# = Reshape (b#, rows)",
        "OUT = Slice (c#, last, before, second, last)",
    ]
    return Graph(_chain(count, link).nodes, ["int64[1] last = {-1}", "int64[1] before = {-5}"])


def sunk_transpose(count: int) -> Graph:
    """One transpose that is moved past every node."""
    return Graph(
        [
            "t = Transpose (x)",
            *(node.replace("(x,", "(t,") for node in elementwise(count).nodes),
        ]
    )


def shape_arithmetic(count: int) -> Graph:
    link = [
        "a# = Shape (IN)",
        "b# = Gather (a#, first)",
        "c# = Mul (b#, four)",
        "d# = Div (c#, four)",
        "e# = Concat <axis = 0> (d#, four)",
        "f# = Neg (IN)",
        "OUT = Reshape (f#, e#)",
    ]
    return _chain(count, link)


def ifs(count: int) -> Graph:
    choice = (
        "OUT = If (c#) <then_branch = yes () => (t#) { t# = Neg (IN) },"
        " else_branch = no () => (e#) { e# = Mul (IN, half) }>"
    )
    # The empty entries count the nodes in the branches.
    return _chain(count, ["s# = ReduceSum <keepdims = 0> (IN)", "c# = Less (s#, zero)", choice, "", ""])


def readers(count: int) -> Graph:
    return _branches(count, "Sum", "OUT = Mul (x, w#)", ["float[4] w# = {1, 2, 3, #}"])


def concat(count: int) -> Graph:
    return _branches(count, "Concat <axis = 1>", "OUT = Add (x, w#)", ["float[4] w# = {1, 2, 3, #}"])


def repeated_view(count: int) -> Graph:
    """Equal transposes, which become one that every product reads."""
    products = _chain(count, ["t# = Transpose (m)", "a# = MatMul (IN, t#)", "OUT = Sigmoid (a#)"])
    return Graph(["t = Transpose (x)", "m = MatMul (t, x)", *products.nodes])


def ports(count: int) -> Graph:
    return Graph(
        [f"y{i} = Neg (x{i})" for i in range(count)],
        inputs=[f"x{i}" for i in range(count)],
        outputs=[f"y{i}" for i in range(count)],
    )


GRAPHS: dict[str, Callable[[int], Graph]] = {
    make.__name__.replace("_", "-"): make
    for make in (
        elementwise,
        out_of_order,
        unlike_kernels,
        layers,
        residuals,
        views,
        sunk_transpose,
        shape_arithmetic,
        ifs,
        readers,
        concat,
        repeated_view,
        ports,
    )
}
