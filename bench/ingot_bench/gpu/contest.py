"""Engines whose inputs and outputs stay on the device, and their race."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

import torch

import ingot

from .. import BenchError
from ..accuracy import TOLERANCE, Tensors, relative_error
from ..rounds import turn_order
from .subjects import Subject

WARM_UPS = 3  # torch.compile records its CUDA graphs on the second call, and replays them from the third

Call = Callable[[], object]  # returns only when the device has finished


@dataclass(frozen=True)
class Peer:
    """PyTorch, on the device that Ingot has if that is CUDA's, and otherwise on the CPU."""

    device: torch.device
    compile_mode: str

    @classmethod
    def beside(cls, device: str, compile_mode: str) -> "Peer":
        on_cuda = device.startswith("cuda")
        if on_cuda and not torch.cuda.is_available():
            raise BenchError(f"PyTorch {torch.__version__} cannot use CUDA here; install a build that can")
        torch.set_float32_matmul_precision("highest")
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cudnn.benchmark = True
        return cls(torch.device(device if on_cuda else "cpu"), compile_mode)

    def finished(self, function: Callable[..., object], *arguments: torch.Tensor) -> Call:
        def call() -> object:
            result = function(*arguments)
            if self.device.type == "cuda":
                torch.cuda.synchronize(self.device)
            return result

        return call

    def copy(self, moved_bytes: int) -> Call:
        """Reads half of the bytes, and writes half."""
        source = torch.ones(moved_bytes // 8, device=self.device)
        return self.finished(torch.empty_like(source).copy_, source)

    def engines(self, subject: Subject, expected: Tensors) -> dict[str, Call]:
        function = subject.function
        if isinstance(function, torch.nn.Module):
            function.to(self.device)
        arguments = [torch.from_numpy(feed).to(self.device) for feed in subject.case.feeds.values()]
        compiled = torch.compile(function, mode=self.compile_mode, dynamic=False)
        calls = {
            "eager": self.finished(function, *arguments),
            "compiled": self.finished(compiled, *arguments),
        }
        for name, call in calls.items():
            results = call()
            arrays = [each.cpu().numpy() for each in (results if isinstance(results, tuple) else [results])]
            require_close(f"{name} PyTorch", dict(zip(expected, arrays, strict=True)), expected)
        return calls


def require_close(engine: str, actual: Tensors, expected: Tensors, limit: float = TOLERANCE) -> float:
    error = relative_error(actual, expected)
    if not error <= limit:
        raise BenchError(f"{engine} has a relative L2 error of {error:.1e} against the CPU, over {limit:g}")
    return error


def ingot_engine(model: ingot.Model, device: str, feeds: Tensors, expected: Tensors) -> Call:
    """A run leaves nothing queued. Its outputs' memory is used again, as PyTorch's allocator does."""
    there = {name: ingot.to_device(feed, device) for name, feed in feeds.items()}
    out = {name: ingot.to_device(0 * array, device) for name, array in expected.items()}
    model.run(there, out)
    require_close(
        "Ingot, on tensors that stay on the device,", {name: out[name].numpy() for name in out}, expected
    )
    return lambda: model.run(there, out)


def _take_turn(call: Call, seconds: float) -> float:
    for _ in range(WARM_UPS):
        call()
    latencies: list[float] = []
    end = time.perf_counter() + seconds
    while not latencies or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        latencies.append(time.perf_counter() - start)
    return median(latencies)


def race(engines: dict[str, Call], rounds: int, turn_seconds: float) -> dict[str, list[float]]:
    """Each engine's median latency in each round."""
    seconds: dict[str, list[float]] = {name: [] for name in engines}
    for number in range(rounds):
        for name in turn_order(list(engines), number):
            seconds[name].append(_take_turn(engines[name], turn_seconds))
    return seconds
