"""The tests that ship in the onnx package. Making them takes seconds, so their users share this module."""

import sys
import warnings
from pathlib import Path

import onnx
from onnx import numpy_helper
from onnx.backend.test import loader

# Current releases no longer hold the tests that were exported from PyTorch.
OLDER_DATA = Path(sys.prefix, "older-onnx", "onnx", "backend", "test", "data")


def all_cases():
    with warnings.catch_warnings(action="ignore"):  # the expected values overflow on purpose
        cases = list(loader.load_model_tests(kind="node"))
    cases += loader.load_model_tests(kind="simple")
    for kind in ("pytorch-converted", "pytorch-operator") if OLDER_DATA.is_dir() else ():
        cases += loader.load_model_tests(str(OLDER_DATA), kind)
    return {case.name: case for case in sorted(cases, key=lambda case: case.name) if not case.url}


CASES = all_cases()


def read_value(path, port):
    if port.type.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
    if port.type.HasField("optional_type"):
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(path.read_bytes()))
    return numpy_helper.to_array(onnx.load_tensor(path))


def read_values(folder, side, ports):
    count = len(list(folder.glob(f"{side}_*.pb")))
    return [read_value(folder / f"{side}_{i}.pb", ports[i]) for i in range(count)]


def model_and_data(case):
    if case.model:
        return case.model, case.data_sets
    model = onnx.load(Path(case.model_dir, "model.onnx"))
    return model, [
        (read_values(folder, "input", model.graph.input), read_values(folder, "output", model.graph.output))
        for folder in sorted(Path(case.model_dir).glob("test_data_set*"))
    ]


def plain(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value
