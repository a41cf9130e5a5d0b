"""docs/operators.md, against the operator table and the onnx package."""

import re
import subprocess

import pytest
from onnx import defs

OLDEST_OPSET = 6


@pytest.fixture(scope="module")
def generated(build):
    return subprocess.run([build / "list_operators"], capture_output=True, text=True, check=True).stdout


def test_the_page_is_current(root, generated):
    page = (root / "docs" / "operators.md").read_text()
    assert page == generated, "run: build/list_operators > docs/operators.md"


def test_every_standard_operator_has_every_opset(generated):
    table = generated.split("## The standard domain")[1].split("\n## ")[0]
    listed = {
        (name, opset)
        for name, first, last in re.findall(r"^\| (\w+) \| (\d+)(?: to (\d+))? \|$", table, re.MULTILINE)
        for opset in range(int(first), int(last or first) + 1)
    }
    missing = {
        name
        for name in {schema.name for schema in defs.get_all_schemas()}
        for opset in range(OLDEST_OPSET, max(opset for _, opset in listed) + 1)
        if defs.has(name, opset)
        and not defs.get_schema(name, opset).deprecated
        and (name, opset) not in listed
    }
    assert not missing
