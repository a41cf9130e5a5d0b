"""Races Ingot against other ONNX runtimes, and checks its answers on real models."""

import os
import sys
from collections.abc import Callable

# Set before these libraries are imported, and inherited by every child process.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's own workers would spin beside the engine's


class BenchError(Exception):
    """A failure whose message is all that the user needs."""


def exit_status(run: Callable[[], bool]) -> int:
    """Runs a command, which returns whether all passed."""
    try:
        return 0 if run() else 1
    except (BenchError, OSError, ModuleNotFoundError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
