"""A model with escape codes in every name, and a check that printed text holds none."""

import re

import numpy as np
from onnx import helper

import graphs

# ESC, other controls, DEL, C1, a line separator and overrides of direction, between ordinary words.
CODES = "größe\x1b[2J\x07\x08\t\r\nforged\x7f\u009b\u2028\u202e\u2066输出"
# A raw C1 byte, a byte that UTF-8 lacks, an overlong ESC and half a character.
BROKEN = b"\x9b\xff\xc0\x9b\xe2\x80"
_PLACEHOLDER = "@" * len(BROKEN)
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]|\nforged")


def name(word, broken=False):
    return f"{word}{CODES}{_PLACEHOLDER if broken else ''}"


def model(operator="Relu", broken=True):
    """Its bytes. With `broken` the names are not UTF-8, which the onnx package would refuse to write."""
    x, w, product, y, words, batch = (name(word, broken) for word in ("x", "w", "p", "y", "words", "n"))
    nodes = [
        graphs.node("MatMul", [x, w], [product], name=f"/{name('module', broken)}/{name('mul', broken)}"),
        graphs.node(operator, [product], [y], name=name("node", broken)),
        graphs.node("Constant", [], [words], name=name("constant", broken), value_strings=[name("", broken)]),
    ]
    made = graphs.build(nodes, {x: ("float32", [batch, 3])}, [y, words], {w: np.eye(3, dtype=np.float32)})
    made.producer_name = made.producer_version = made.graph.name = made.doc_string = name("about", broken)
    made.opset_import.append(helper.make_opsetid(name("domain", broken), 1))
    helper.set_model_props(made, {name("key", broken): name("value", broken)})
    return made.SerializeToString().replace(_PLACEHOLDER.encode(), BROKEN)


def assert_safe(printed):
    """Takes bytes or text. Returns the text."""
    text = printed.decode() if isinstance(printed, bytes) else printed.encode().decode()
    assert not _UNSAFE.search(text), text
    return text
