"""Tensors that stay on a GPU, which other libraries take and give through DLPack."""

import sys
from contextlib import nullcontext
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ingot import _native

# DLPack's numbers for the devices, and for CUDA's legacy default stream, which a run waits for.
_CUDA, _OPENCL = 2, 4
_LEGACY_STREAM = 1


class DeviceTensor:
    """A tensor in a GPU's memory, from to_device() or Model.run(..., on_device=True).

    torch.from_dlpack() and its like share the memory, which lasts until the last of them lets go.
    """

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    device: str

    def __init__(self, capsule: object) -> None:
        self._capsule = capsule
        self.shape, self.dtype, self.device, self._dlpack_device = _native.dlpack_describe(capsule)

    def numpy(self) -> NDArray[Any]:
        """A copy on the host."""
        return _native.dlpack_download(self._capsule)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._dlpack_device

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """Ingot has finished with a tensor before it hands it over, so any stream may use it at once."""
        if copy or (dl_device is not None and tuple(dl_device) != self._dlpack_device):
            raise BufferError(f"a tensor is shared only as it is, on {self.device}; numpy() makes a copy")
        return _native.dlpack_share(self._capsule)

    def __repr__(self) -> str:
        return f"<ingot.DeviceTensor {self.dtype} {list(self.shape)} on {self.device}>"


def to_device(array: ArrayLike, device: str) -> DeviceTensor:
    """A copy of an array on one GPU, such as "cuda:0"."""
    return DeviceTensor(_native.dlpack_upload("array", np.asarray(array), device))


def borrowed(value: Any) -> object | None:
    """A capsule for a value that is on a GPU, and otherwise None."""
    kind, index = value.__dlpack_device__()
    if kind not in (_CUDA, _OPENCL):
        return None
    # PyTorch exports a tensor, and orders its streams, only on its current device.
    torch = sys.modules.get("torch")
    with torch.cuda.device(index) if torch and isinstance(value, torch.Tensor) else nullcontext():
        capsule: object = value.__dlpack__(stream=_LEGACY_STREAM) if kind == _CUDA else value.__dlpack__()
    return capsule
