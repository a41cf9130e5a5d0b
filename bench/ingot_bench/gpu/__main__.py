"""The command line. It imports nothing that may be missing until it has said what is."""

import argparse
import signal
import sys
from importlib.util import find_spec
from pathlib import Path

from .. import BenchError, exit_status
from .packing import pack

MODULES = ["ingot", "numpy", "onnx", "torch", "torchvision", "transformers"]


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "bench/gpu.sh", description="Checks a GPU against the CPU, runs compute-sanitizer, and races PyTorch."
    )
    add = parser.add_argument
    add(
        "--device",
        default="cuda:0",
        help="one GPU; against OpenCL, PyTorch runs on the CPU (default: %(default)s)",
    )
    add("--only", nargs="+", metavar="NAME", help="some of the tables' rows")
    add("--small", action="store_true", help="tiny tensors and networks, to try the script out")
    add("--rounds", type=int, default=12, help="(default: %(default)s)")
    add("--turn-ms", type=float, default=100, help="of each engine in a round (default: %(default)s)")
    add("--compile-mode", default="default", help="torch.compile's, such as reduce-overhead for CUDA graphs")
    add("--sanitizer", metavar="PROGRAM", help="where compute-sanitizer is, if not in PATH or the toolkit")
    add("--pack", action="store_true", help="only makes build/packed, to take to a machine that cannot build")
    return parser


def open_device(name: str) -> str:
    """Its full name."""
    import ingot

    try:
        return ingot.to_device([0.0], name).device
    except ingot.Error as error:
        raise BenchError(str(error)) from None


def run(options: argparse.Namespace) -> bool:
    if options.pack:
        build = Path(__file__).parents[3] / "build"
        pack(build, build / "packed")
        return True
    if find_spec("ingot") and find_spec("numpy"):
        options.device = open_device(options.device)
    if missing := [name for name in MODULES if not find_spec(name)]:
        raise BenchError(
            f"{sys.executable} lacks {', '.join(missing)}; INGOT_BENCH_PYTHON names another Python"
        )
    from . import stages

    return stages.run(options)


def main(arguments: list[str]) -> int:
    parser = make_parser()
    options = parser.parse_args(arguments)
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the models are deleted
    return exit_status(lambda: run(options))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
