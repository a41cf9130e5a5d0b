"""Reads a drawing back through Graphviz, as it would be shown, and makes a model that is worth folding."""

import json
import shutil
import subprocess
from dataclasses import dataclass, field

import numpy as np
import pytest

import graphs

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz's dot is not installed")


@dataclass(eq=False)
class Shape:
    """A node or a cluster. `lines` is the text that Graphviz draws in it."""

    lines: list
    classes: list
    attributes: dict
    members: list = field(default_factory=list)  # the nodes in a cluster, at any depth


def drawn_text(item):
    return [step["text"] for step in item.get("_ldraw_", []) if step["op"] == "T"]


class Drawing:
    def __init__(self, source):
        done = subprocess.run(["dot", "-Tjson"], input=source, capture_output=True, text=True, check=True)
        assert not done.stderr
        graph = json.loads(done.stdout)
        items = graph["objects"]
        shapes = [Shape(drawn_text(item), item["class"].split(), item) for item in items]
        for shape, item in zip(shapes, items, strict=True):
            shape.members = [shapes[index] for index in item.get("nodes", [])]
        self.title = drawn_text(graph)
        self.pixels = [float(side) * 96 / 72 for side in graph["bb"].split(",")[2:]]  # before any scaling
        self.clusters, self.nodes = shapes[: graph["_subgraph_cnt"]], shapes[graph["_subgraph_cnt"] :]
        self.edges = [
            (shapes[edge["tail"]], shapes[edge["head"]], drawn_text(edge)[0].strip())
            for edge in graph.get("edges", [])
        ]

    def all(self, kind):
        return [shape for shape in self.nodes + self.clusters if kind in shape.classes]

    def headings(self, kind):
        return sorted(shape.lines[0] for shape in self.all(kind))

    def one(self, kind, line):
        (shape,) = [shape for shape in self.all(kind) if line in shape.lines]
        return shape

    def leaving(self, shape):
        return [(head, label) for tail, head, label in self.edges if tail is shape]


def layers(count, named=True):
    """Residual layers of seven nodes and three kernels, which all read one mask."""
    nodes, weights, last = [], {"gain": graphs.normal(8)}, "x"

    def add(operator, module, *operands):
        name = f"/body/layer.{layer}/{module}/{operator}"
        nodes.append(graphs.node(operator, list(operands), [f"t{len(nodes)}"], name if named else ""))
        return nodes[-1].output[0]

    for layer in range(count):
        up, down = f"up.{layer}", f"down.{layer}"
        weights |= {up: graphs.normal(8, 16, seed=layer), down: graphs.normal(16, 8, seed=layer)}
        wide = add("Relu", "mlp", add("Mul", "mlp", add("MatMul", "mlp", last, up), "half"))
        masked = add("Mul", "mask", add("MatMul", "mlp/down", wide, down), "mask")
        last = add("LayerNormalization", "norm", add("Add", "norm", masked, last), "gain")
    rows = (np.float32, ["n", 8])
    return graphs.build(nodes, {"x": rows, "mask": rows}, [last], weights | {"half": np.float32(0.5)})
