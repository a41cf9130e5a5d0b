"""Descriptions of devices and of their memory. Ingot has its own way with the memory of runs."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Self

from ingot.onnxruntime.values import is_gpu

_NVIDIA = 0x10DE


class OrtAllocatorType(IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = CPU_OUTPUT
    DEFAULT = 0


@dataclass(frozen=True)
class OrtDevice:
    _is_gpu: bool
    _id: int

    @classmethod
    def make(cls, ort_device_name: str, device_id: int, vendor_id: int = -1) -> Self:
        return cls(is_gpu(ort_device_name), device_id)

    def device_id(self) -> int:
        return self._id

    def device_type(self) -> int:
        return int(self._is_gpu)

    def device_vendor_id(self) -> int:
        return _NVIDIA if self._is_gpu else 0


@dataclass(frozen=True)
class OrtMemoryInfo:
    name: str
    allocator_type: OrtAllocatorType
    device_id: int
    mem_type: OrtMemType


HOST_MEMORY = OrtMemoryInfo("Cpu", OrtAllocatorType.ORT_DEVICE_ALLOCATOR, 0, OrtMemType.DEFAULT)


class OrtArenaCfg:
    def __init__(self, *settings: Any) -> None:
        """They have no effect."""


def create_and_register_allocator(memory_info: OrtMemoryInfo, arena_config: OrtArenaCfg | None) -> None:
    """It has no effect."""
