"""A pytest plugin for `make sanitize`: the tests in which AddressSanitizer also watches generated kernels.

Their kernels are compiled a second time, which is slow, so they are few. INGOT_SANITIZE_KERNELS=1 in the
environment chooses every test.
"""

import os
from unittest import mock

import pytest

CHOSEN = (
    "tests/codegen/",
    "tests/compiler/passes/test_pitfalls.py",
    "tests/compiler/passes/test_random_graphs.py::test_compiled[0]",
    "tests/compiler/passes/test_concats.py",
)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    if not item.nodeid.startswith(CHOSEN):
        return (yield)
    with mock.patch.dict(os.environ, INGOT_SANITIZE_KERNELS="1"):
        return (yield)
