"""Prints src/compiler/onnx/signatures.inc: the inputs and attributes that each operator has, opset by opset.

It takes the operators from docs/operators.md, and their schemas from the onnx and onnxruntime packages.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from onnx import defs

DOMAINS = {
    "The standard domain": ("", "STANDARD"),
    "ai.onnx.ml": ("ai.onnx.ml", "ML"),
    "ai.onnx.preview": ("ai.onnx.preview", "PREVIEW"),
    "com.microsoft": ("com.microsoft", "MICROSOFT"),
}
# ONNX Runtime takes any attribute on these, so files in use may have others.
UNCHECKED = {"Constant", "LayerNormalization", "SimplifiedLayerNormalization"}
MEANINGLESS = {"consumed_inputs"}  # accepted on any node
MOST_INPUTS = 1000  # a schema that allows more has no limit

Signature = tuple[int, list[str]]


def schemas() -> dict[tuple[str, str], dict[int, Signature]]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from onnxruntime.capi import _pybind_state

    found: dict[tuple[str, str], dict[int, Signature]] = {}
    for schema in (*_pybind_state.get_all_operator_schema(), *defs.get_all_schemas_with_history()):
        versions = found.setdefault((schema.domain, schema.name), {})
        versions[schema.since_version] = (schema.max_input, sorted(set(schema.attributes) - MEANINGLESS))
    return found


def rows(page: str) -> Iterator[str]:
    known = schemas()
    for heading, (domain, macro) in DOMAINS.items():
        table = page.split(f"## {heading}\n")[1].split("\n## ")[0]
        for name in sorted(set(re.findall(r"^\| (\w+) \| \d", table, re.MULTILINE))):
            previous = None
            for opset, (count, attributes) in sorted(known.get((domain, name), {}).items()):
                inputs = "ANY_NUMBER" if count > MOST_INPUTS else str(count)
                names = "NULL" if name in UNCHECKED else '"' + " ".join(attributes) + '"'
                if (inputs, names) != previous:
                    yield f'{{{macro}, "{name}", {opset}, {inputs}, {names}}},'
                previous = inputs, names


if __name__ == "__main__":
    print(
        "// Generated: `build/venv/bin/python scripts/list_signatures.py > src/compiler/onnx/signatures.inc`."
    )
    print(*rows((Path(__file__).parents[1] / "docs" / "operators.md").read_text()), sep="\n")
