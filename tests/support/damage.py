"""Damages a sound model and its inputs, in ways that depend only on a random generator."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import AttributeProto, TensorProto, helper, numpy_helper

SMALL = [-3, -2, -1, 0, 0, 1, 2, 3, 4, 5, 7, 12, 13, 64]
HUGE = [2**31 - 1, 2**31, 2**32 + 1, 2**46, 2**62, 2**63 - 1, -(2**31), -(2**62), -(2**63) + 1, -(2**63)]
REALS = [0.0, -1.0, 0.5, 3.0, 1e-30, 1e10, 3e38, -3e38, math.inf, -math.inf, math.nan]
TEXTS = [
    b"",
    b" ",
    b"a",
    b"1e999",
    b"\xff\xc3",
    b"\xc3",
    "é".encode(),
    b"...,->",
    b"(a|b*)*{}%n",
    b"a" * 3000,
]
TYPES = [helper.tensor_dtype_to_np_dtype(number) for number in TensorProto.DataType.values() if number]
COMMON_TYPES = [
    np.dtype(name) for name in ("float32", "float64", "float16", "int64", "int32", "uint8", "bool")
]


@dataclass
class Example:
    """A model and a value for each of its inputs, which are arrays, lists of arrays or None."""

    model: onnx.ModelProto
    values: dict


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)


def attributes_by_operator(examples):
    """Each distinct attribute that the examples give to an operator, and under "" those of all."""
    found = defaultdict(dict)
    for node in (node for example in examples for node in example.model.graph.node):
        for attribute in node.attribute:
            found[node.op_type][attribute.SerializeToString()] = found[""][attribute.name] = attribute
    return {name: list(attributes.values()) for name, attributes in found.items()}


class Damage:
    """A copy of an example, being damaged. Each method whose name starts with `alter` is one way."""

    def __init__(self, example, known_attributes, random):
        self.model = onnx.ModelProto.FromString(example.model.SerializeToString())
        self.values = dict(example.values)
        self.known_attributes = known_attributes
        self.random = random

    def apply(self):
        """Returns the bytes of the model, and what to feed it."""
        ways = [getattr(self, name) for name in dir(self) if name.startswith("alter")]
        for _ in range(self.random.choice([1, 1, 2, 3, 5])):
            while not self.random.choice(ways)():
                pass
        feeds = self.declare_inputs()
        return self.model.SerializeToString(), feeds

    def integer(self):
        return self.random.choice(self.random.choice([SMALL, HUGE]))

    def node(self):
        return self.random.choice(list(nodes_of(self.model.graph)))

    def changed_list(self, items, make):
        items, how = list(items), self.random.randrange(8)
        if how == 0 or not items:
            return items + [make() for _ in range(self.random.choice([1, 2, 13]))]
        if how == 1:
            return items[: self.random.randrange(len(items))]
        if how == 2:
            return [make()] * len(items)
        items[self.random.randrange(len(items))] = make()
        return items

    # ---- Nodes. Like all the ways, each returns whether it found something to alter. ----

    def spoil(self, attribute):
        if attribute.type == AttributeProto.INT:
            attribute.i = self.integer()
        elif attribute.type == AttributeProto.FLOAT:
            attribute.f = self.random.choice(REALS)
        elif attribute.type == AttributeProto.STRING:
            text = attribute.s
            attribute.s = self.random.choice([*TEXTS, bytes(self.random.choices(text, k=len(text)))])
        elif attribute.type == AttributeProto.INTS:
            attribute.ints[:] = self.changed_list(attribute.ints, self.integer)
        elif attribute.type == AttributeProto.FLOATS:
            attribute.floats[:] = self.changed_list(attribute.floats, lambda: self.random.choice(REALS))
        elif attribute.type == AttributeProto.STRINGS:
            attribute.strings[:] = self.changed_list(attribute.strings, lambda: self.random.choice(TEXTS))
        elif attribute.type == AttributeProto.GRAPH:
            ports = self.random.choice([attribute.g.input, attribute.g.output])
            if ports:
                ports.insert(self.random.randrange(len(ports)), self.random.choice(ports))
                del ports[self.random.randrange(len(ports))]
                del ports[: self.random.randrange(2)]

    def alter_an_attribute(self):
        attributes = self.node().attribute
        if attributes:
            self.spoil(self.random.choice(attributes))
        return bool(attributes)

    def alter_which_attributes(self):
        node = self.node()
        if node.attribute and self.random.random() < 0.2:
            del node.attribute[self.random.randrange(len(node.attribute))]
            return True
        own = self.known_attributes.get(node.op_type) if self.random.random() < 0.8 else None
        added = self.random.choice(own or self.known_attributes[""])
        kept = [attribute for attribute in node.attribute if attribute.name != added.name]
        del node.attribute[:]
        node.attribute.extend([*kept, added])
        if self.random.random() < 0.5:
            self.spoil(node.attribute[-1])
        return True

    def alter_the_wiring(self):
        node, how = self.node(), self.random.randrange(6)
        if how < 3:
            names = ["", *node.input]
            node.input[:] = self.changed_list(node.input, lambda: self.random.choice(names))
        elif how == 3:
            node.output.append(f"{len(node.output)} more")
            self.model.graph.output.add(name=node.output[-1])
        elif how == 4 and len(self.model.graph.output) > 1:
            del self.model.graph.output[self.random.randrange(len(self.model.graph.output))]
        else:
            self.model.opset_import[0].version = self.random.randrange(1, 30)
        return True

    # ---- Values ----

    def change_array(self, change):
        """Replaces an array, or an item of a sequence, by change(array)."""
        name = self.random.choice([*self.values, ""])
        value = self.values.get(name)
        if isinstance(value, list) and value:
            self.values[name] = self.changed_list(value, lambda: change(self.random.choice(value)))
        elif isinstance(value, np.ndarray):
            self.values[name] = change(value)
        return value is not None

    def alter_a_type(self):
        def retyped(array):
            dtype = self.random.choice(self.random.choice([TYPES, COMMON_TYPES]))
            numbers = np.ones(array.shape) if array.dtype == object else np.real(array).astype(np.float64)
            return numbers.astype(str).astype(object) if dtype.kind == "O" else numbers.astype(dtype)

        return self.change_array(retyped)

    def alter_a_rank(self):
        def reranked(array):
            shapes = [
                (),
                (array.size,),
                array.shape[1:],
                array.shape[:-1],
                (*array.shape, 1),
                (2, *array.shape),
            ]
            return resized(array, self.random.choice([*shapes, (*array.shape, *[1] * 12)[:12]]))

        return self.change_array(reranked)

    def alter_a_size(self):
        """Of one axis, or, so that operands still agree, of all that have the same size."""
        sizes = [size for value in self.values.values() for size in getattr(value, "shape", ())]
        old = self.random.choice(sizes or [1])
        new = self.random.choice([0, 0, 1, max(old - 1, 0), old + 1, min(2 * old, 99)])

        def with_new_size(array, chance):
            shape = [new if size == old and self.random.random() < chance else size for size in array.shape]
            return resized(array, shape)

        if self.random.random() < 0.5:
            return self.change_array(lambda array: with_new_size(array, 0.7))
        for name, value in self.values.items():
            self.values[name] = with_new_size(value, 1) if isinstance(value, np.ndarray) else value
        return bool(sizes)

    def alter_to_vast_but_empty(self):
        """An empty tensor costs nothing, however long its other axes are. Axes of one size go together."""
        sizes = sorted({size for value in self.values.values() for size in getattr(value, "shape", ())})
        if len(sizes) < 2:
            return False
        emptied, stretched = self.random.sample(sizes, 2)
        new = {emptied: 0, stretched: self.random.choice([2**24, 2**31, 2**40])}
        for name, value in self.values.items():
            shape = [new.get(size, size) for size in getattr(value, "shape", ())]
            if 0 in shape and math.prod(filter(None, shape)) < 2**58:
                self.values[name] = np.empty(shape, value.dtype)
        return True

    def alter_elements(self):
        def spoiled(array):
            if array.size == 0:
                return array
            if array.dtype == object:
                element = self.random.choice(TEXTS)
            else:
                number = self.integer() if array.dtype.kind in "iub" else self.random.choice(REALS)
                element = np.array(number).astype(array.dtype)
            array = array.copy()
            array.flat[self.random.choice([slice(None), *[self.random.randrange(array.size)] * 2])] = element
            return array

        return self.change_array(spoiled)

    # ---- How values reach the node ----

    def declare_inputs(self):
        """Makes each array a weight, or an input of fixed, symbolic or unknown shape. Returns the feeds."""
        graph, feeds = self.model.graph, {}
        ports = {port.name: port for port in graph.input}
        del graph.input[:], graph.initializer[:]
        styles = self.random.sample(["weight", "fixed", "symbolic", "shared"], self.random.choice([1, 2]))
        for name, value in self.values.items():
            style = self.random.choice(styles) if self.random.random() < 0.95 else "unknown"
            if not isinstance(value, np.ndarray):
                graph.input.append(ports[name])
            elif style == "weight":
                graph.initializer.append(numpy_helper.from_array(value, name))
                continue
            else:
                shapes = {
                    "fixed": value.shape,
                    "symbolic": [f"{name}{axis}" for axis in range(value.ndim)],
                    "shared": [f"n{size}" if size > 1 else size for size in value.shape],
                    "unknown": None,
                }
                element = helper.np_dtype_to_tensor_dtype(value.dtype)
                graph.input.append(helper.make_tensor_value_info(name, element, shapes[style]))
            feeds[name] = value
        return feeds


def resized(array, shape):
    """The elements are repeated or cut, unless that would make too many."""
    if 0 in shape and math.prod(filter(None, shape)) < 2**58:
        return np.empty(shape, array.dtype)
    if not 0 < math.prod(shape) < 2**16:
        return array
    return (
        np.resize(array, shape)
        if array.size
        else np.full(shape, "" if array.dtype == object else 1, array.dtype)
    )
