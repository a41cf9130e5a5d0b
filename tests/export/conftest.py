"""Libraries that several tests share."""

import pytest

import ingot


@pytest.fixture(scope="session")
def digits_library(digits, tmp_path_factory):
    library = tmp_path_factory.mktemp("digits") / "digits.so"
    ingot.compile(digits / "digits.onnx", library)
    return library
