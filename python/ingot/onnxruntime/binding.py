"""IOBinding: inputs and outputs that stay set from run to run, often in the caller's own memory."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ingot._device import DeviceTensor
from ingot.onnxruntime.errors import NotImplemented as Refused
from ingot.onnxruntime.values import OrtValue, array_at, is_gpu

if TYPE_CHECKING:
    from ingot.onnxruntime.session import InferenceSession


def _bound_memory(
    device_type: str, element_type: DTypeLike | int, shape: Sequence[int], address: int
) -> NDArray[Any]:
    if is_gpu(device_type):
        raise Refused("Ingot takes no bare address on a GPU; bind OrtValue.from_dlpack(tensor) in its place")
    return array_at(address, element_type, shape)


def _on_host(value: Any) -> Any:
    return value.numpy() if isinstance(value, DeviceTensor) else value


class IOBinding:
    """A run gives the outputs that are bound, in the order in which they were first bound."""

    def __init__(self, session: "InferenceSession") -> None:
        self._input_names = {
            port.name for port in (*session.get_inputs(), *session.get_overridable_initializers())
        }
        self._output_names = {port.name for port in session.get_outputs()}
        self._inputs: dict[str, Any] = {}
        self._outputs: dict[str, Any] = {}  # a tensor to write into, or whether a new one stays on the GPU
        self._results: dict[str, Any] = {}

    def _set_input(self, name: str, value: Any) -> None:
        if name not in self._input_names:
            raise RuntimeError(f"there is no input {name!r}; the model has {sorted(self._input_names)}")
        self._inputs[name] = value

    def _set_output(self, name: str, place: Any) -> None:
        if name not in self._output_names:
            raise RuntimeError(f"there is no output {name!r}; the model has {sorted(self._output_names)}")
        self._outputs[name] = place
        self._results[name] = None if isinstance(place, bool) else place

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self._set_input(name, arr_on_cpu)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._set_input(name, ortvalue._contents)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: DTypeLike | int,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        self._set_input(name, _bound_memory(device_type, element_type, shape, buffer_ptr))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._set_output(name, ortvalue._tensor())

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: DTypeLike | int | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """With no address, each run makes a new tensor."""
        if buffer_ptr is None:
            self._set_output(name, is_gpu(device_type))
        elif element_type is None or shape is None:
            raise ValueError("an output that is bound by its address needs an element_type and a shape")
        else:
            self._set_output(name, _bound_memory(device_type, element_type, shape, buffer_ptr))

    def get_outputs(self) -> list[OrtValue]:
        return [OrtValue(result) for result in self._results.values()]

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [
            result.copy() if isinstance(result, np.ndarray) else _on_host(result)
            for result in self._results.values()
        ]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """A run waits for its inputs."""

    def synchronize_outputs(self) -> None:
        """A run returns once its outputs are complete."""

    def _run(self, run: Callable[..., dict[str, Any]]) -> None:
        if not self._outputs:
            raise RuntimeError("no output is bound")
        out = {name: place for name, place in self._outputs.items() if not isinstance(place, bool)}
        on_device = any(place is True for place in self._outputs.values())
        results = run(self._inputs, out=out, on_device=on_device)
        for name, place in self._outputs.items():
            if isinstance(place, bool):
                self._results[name] = results[name] if place else _on_host(results[name])
