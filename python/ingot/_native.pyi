from collections.abc import Mapping
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

__version__: str

_PortFields: TypeAlias = tuple[str, np.dtype[Any], tuple[int | str, ...] | None]

class Model:
    def __new__(
        cls,
        source: bytes | bytearray | memoryview,
        is_path: bool,
        threads: int,
        device: str,
        optimize: bool,
        jit: bool,
        dims: tuple[tuple[str, int], ...],
        constants: tuple[tuple[str, NDArray[Any]], ...],
        outputs: tuple[str, ...],
        /,
    ) -> Self: ...
    def run(
        self, feeds: Mapping[str, ArrayLike], out: Mapping[str, NDArray[Any]] | None = None
    ) -> dict[str, NDArray[Any]]: ...
    def _inputs(self) -> list[_PortFields]: ...
    def _outputs(self) -> list[_PortFields]: ...
    def _stats(self) -> str: ...
