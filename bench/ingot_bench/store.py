"""The folder of model files: each is made on first use, in a folder of its own."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from . import BenchError
from .catalogue import Model

MODEL_FILE = "model.onnx"


def default_folder() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("INGOT_BENCH_MODELS") or cache / "ingot-bench")


def fetch(model: Model, folder: Path) -> Path:
    """Returns the model's path. An interrupted export leaves nothing under that path."""
    home = folder / model.name
    if not home.exists():
        print(f"making {home}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:
            draft = Path(scratch, model.name)
            draft.mkdir()
            _export(model, draft / MODEL_FILE)
            draft.rename(home)
    return home / MODEL_FILE


def _export(model: Model, path: Path) -> None:
    # A process of its own keeps PyTorch's threads, memory and chatter out of the benchmark.
    export = subprocess.run(
        [sys.executable, "-m", f"{__package__}.export", model.name, path],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    if export.returncode != 0:
        raise BenchError(f"could not make {model.name}:\n{export.stdout}")
