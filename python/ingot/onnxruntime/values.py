"""OrtValue: a tensor, a sequence or an empty optional, as Ingot's runs take and give them."""

import ctypes
import sys
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ingot import _device, _native
from ingot._device import DeviceTensor
from ingot._errors import Error
from ingot.onnxruntime.errors import InvalidArgument, translated
from ingot.onnxruntime.errors import NotImplemented as Refused
from ingot.onnxruntime.metadata import type_text

# One type serves every address, since NumPy takes only the bytes that a shape needs.
_Memory: Any = ctypes.c_char * sys.maxsize
_ONNX_STRING = 8


def dtype_of(element_type: DTypeLike | int) -> np.dtype[Any]:
    """From a NumPy type, or from ONNX's number for one."""
    if not isinstance(element_type, int):
        return np.dtype(element_type)
    dtype = _native.DTYPES[element_type] if 0 <= element_type < len(_native.DTYPES) else None
    if dtype is None:
        raise InvalidArgument(f"{element_type} is not ONNX's number for a type of numbers")
    return dtype


def _unpacked(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.name in ("int4", "uint4", "int2", "uint2", "float4_e2m1fn"):
        raise Refused(f"Ingot holds {dtype} one to a byte, so it cannot share memory where they are packed")
    return dtype


def array_at(address: int, element_type: DTypeLike | int, shape: Sequence[int]) -> NDArray[Any]:
    """The caller's memory, which must outlive the array."""
    dtype = _unpacked(dtype_of(element_type))
    if dtype.hasobject or dtype.kind in "SU":
        raise InvalidArgument("a tensor of strings cannot be bound by its address")
    if not address and 0 not in shape:
        raise InvalidArgument(f"the address of a tensor of shape {list(shape)} is 0")
    return np.ndarray(shape, dtype, _Memory.from_address(address)) if address else np.empty(shape, dtype)


def is_gpu(device_type: str) -> bool:
    if device_type.lower() not in ("cpu", "cuda"):
        raise Refused(f"expected the device 'cpu' or 'cuda', but got {device_type!r}")
    return device_type.lower() == "cuda"


class OrtValue:
    """On the CPU it shares the memory of the array that it was made from, if that is contiguous."""

    def __init__(self, contents: Any) -> None:
        self._contents = contents  # an array, a DeviceTensor, a list or None

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: NDArray[Any], /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> Self:
        if not is_gpu(device_type):
            return cls(np.asarray(numpy_obj, order="C"))
        try:
            return cls(_device.to_device(numpy_obj, f"cuda:{device_id}"))
        except Error as error:
            raise translated(error) from None

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: NDArray[Any], /, onnx_element_type: int) -> Self:
        """Reads the array's bits as another type of the same size, such as bfloat16."""
        dtype = _unpacked(dtype_of(onnx_element_type))
        if dtype.itemsize != data.itemsize:
            raise InvalidArgument(f"an array of {data.dtype} cannot hold the bits of {dtype}")
        return cls(np.asarray(data, order="C").view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: DTypeLike | int,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> Self:
        return cls.ortvalue_from_numpy(np.zeros(shape, dtype_of(element_type)), device_type, device_id)

    @classmethod
    def from_dlpack(cls, data: Any, /) -> Self:
        capsule = _device.borrowed(data)
        return cls(np.asarray(np.from_dlpack(data), order="C") if capsule is None else DeviceTensor(capsule))

    def _tensor(self) -> Any:
        if not self.is_tensor():
            raise RuntimeError("this OrtValue is not a tensor")
        return self._contents

    def _on_host(self) -> NDArray[Any]:
        if not isinstance(tensor := self._tensor(), np.ndarray):
            raise Refused("a tensor on a GPU is shared through DLPack, and is not changed in place")
        return tensor

    def has_value(self) -> bool:
        return self._contents is not None

    def is_tensor(self) -> bool:
        return isinstance(self._contents, np.ndarray | DeviceTensor)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._contents, list)

    def is_sparse_tensor(self) -> bool:
        return False

    def device_name(self) -> str:
        return "cuda" if isinstance(self._contents, DeviceTensor) else "cpu"

    def shape(self) -> list[int]:
        return list(self._tensor().shape)

    def data_type(self) -> str:
        if self.is_tensor_sequence() and self._contents:
            return f"seq({OrtValue(self._contents[0]).data_type()})"
        dtype = self._tensor().dtype
        return type_text("object" if dtype.kind in "SUT" else dtype.name)

    def element_type(self) -> int:
        names = [None if dtype is None else dtype.name for dtype in _native.DTYPES]
        dtype = self._tensor().dtype
        return _ONNX_STRING if dtype.kind in "OSUT" else names.index(dtype.name)

    def tensor_size_in_bytes(self) -> int:
        return int(np.prod(self.shape())) * int(self._tensor().dtype.itemsize)

    def data_ptr(self) -> int:
        return self._on_host().ctypes.data

    def numpy(self) -> Any:
        """The tensor itself on the CPU, and otherwise a copy."""
        return self._contents.numpy() if isinstance(self._contents, DeviceTensor) else self._tensor()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.numpy(), dtype, copy=True) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self._tensor().__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._tensor().__dlpack_device__()

    def update_inplace(self, data: "NDArray[Any] | OrtValue") -> None:
        mine, given = self._on_host(), np.asarray(data)
        if (given.dtype, given.size) != (mine.dtype, mine.size):
            raise RuntimeError(
                f"expected {mine.size} elements of {mine.dtype}, but got {given.size} of {given.dtype}"
            )
        mine[...] = given.reshape(mine.shape)
