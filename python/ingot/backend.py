"""Ingot as a back end of the `onnx` package, which only this module needs.

outputs = ingot.backend.prepare(model_proto).run([x])
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from ingot._errors import ArgumentError, InputError
from ingot._model import Model, load


class PreparedModel(base.BackendRep):
    """A compiled model that takes its inputs by position or by name."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._input_names = [port.name for port in model.inputs]
        self._output_names = [port.name for port in model.outputs]
        self._outputs = base.namedtupledict("Outputs", self._output_names)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a dict, a list in the order of the inputs that have no default, or one array."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(values) != len(self._input_names):
                raise InputError(f"expected values for {self._input_names}, but got {len(values)}")
            inputs = dict(zip(self._input_names, values, strict=True))
        results = self.model.run(inputs)
        return self._outputs(*(results[name] for name in self._output_names))


def _declare(name: str, value: Any) -> onnx.ValueInfoProto:
    if isinstance(value, list):
        element = helper.np_dtype_to_tensor_dtype(value[0].dtype) if value else onnx.TensorProto.FLOAT
        return helper.make_tensor_sequence_value_info(name, element, None)
    array = np.asarray(value)
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


class Backend(base.Backend):
    """Keyword arguments are those of ingot.load()."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0].upper() == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> PreparedModel:
        if not cls.supports_device(device):
            raise ArgumentError(f"expected the device 'CPU', but got {device!r}")
        # The onnx package's test runner passes a test's tolerances on to its back end.
        options = {name: value for name, value in kwargs.items() if name not in ("rtol", "atol")}
        return PreparedModel(load(model.SerializeToString(), **options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node, at `opset_version` or else the newest, on values for the inputs that it names."""
        feeds = dict(zip(filter(None, node.input), inputs, strict=True))
        graph = helper.make_graph(
            [node],
            node.op_type,
            [_declare(name, value) for name, value in feeds.items()],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        opset = kwargs.pop("opset_version", 1 if node.domain else onnx.defs.onnx_opset_version())
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid(node.domain, opset)])
        return cls.prepare(model, device, **kwargs).run(feeds)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
