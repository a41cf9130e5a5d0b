"""What every Python test shares: the build under test, its command, and a kernel cache of its own.

The build is the one whose `python` folder is on PYTHONPATH, and otherwise `build/`.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def pytest_configure(config):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    default = str(ROOT / "build" / "python")
    sys.path.append(default)
    paths = [os.environ.get("PYTHONPATH"), default, *map(str, config.getini("pythonpath"))]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))  # for the processes that tests start
    if "INGOT_CACHE_DIR" not in os.environ:
        cache = tempfile.TemporaryDirectory(prefix="ingot-cache-")
        config.add_cleanup(cache.cleanup)
        os.environ["INGOT_CACHE_DIR"] = cache.name


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def digits():
    """The folder of the example model."""
    return ROOT / "examples" / "digits"


@pytest.fixture(scope="session")
def build():
    """The build folder that `import ingot` comes from."""
    import ingot

    return Path(ingot.__file__).parents[2]


@pytest.fixture(scope="session")
def cli(build):
    """Runs the `ingot` command, checks its exit status, and returns the finished process."""

    def run(*arguments, status=0, env=None, text=True, **options):
        # What lets Python host a sanitized build would switch the command's leak check off.
        inherited = {k: v for k, v in os.environ.items() if k not in ("LD_PRELOAD", "ASAN_OPTIONS")}
        done = subprocess.run(
            [build / "ingot", *map(str, arguments)],
            capture_output=True,
            text=text,
            env=inherited | (env or {}),
            timeout=300,
            check=False,
            **options,
        )
        assert done.returncode == status and "Sanitizer" not in str(done.stderr), done.stderr
        return done

    return run


@pytest.fixture
def capped(cli, tmp_path):
    """Gives a model, or its bytes, to the command, under caps on memory, CPU time and the stack."""
    import graphs

    def run(command, model, *options, status=0, mebibytes=200, seconds=10, stack_kibibytes=256):
        def set_caps():
            for kind, cap in [("AS", mebibytes << 20), ("CPU", seconds), ("STACK", stack_kibibytes << 10)]:
                resource.setrlimit(getattr(resource, f"RLIMIT_{kind}"), (cap, cap))

        path = tmp_path / "model.onnx"
        path.write_bytes(graphs.source(model))
        return cli(command, path, *options, "--no-jit", "--threads=1", status=status, preexec_fn=set_caps)

    return run
