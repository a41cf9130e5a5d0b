"""These tests run on PoCL, which offers the host's cores as OpenCL devices, or on any other OpenCL."""

import json
import os

import pytest

import graphs

# PoCL reads this once, when it is first loaded.
os.environ.setdefault("POCL_DEVICES", "pthread pthread")


def opened(device):
    import ingot

    os.environ.setdefault("POCL_CACHE_DIR", os.path.join(os.environ["INGOT_CACHE_DIR"], "pocl"))
    try:
        for name in device:
            ingot.to_device([], name)
    except ingot.Error as error:
        pytest.skip(f"`make test` installs PoCL: {error}")


@pytest.fixture(scope="session")
def gpu():
    opened(["opencl:0"])
    return "opencl:0"


@pytest.fixture(scope="session")
def two_gpus():
    opened(["opencl:0", "opencl:1"])
    return "opencl:0,1"


@pytest.fixture
def quick_compiles(monkeypatch):
    """For kernels that have little to do. PoCL compiles them in half the time."""
    monkeypatch.setenv("POCL_EXTRA_BUILD_FLAGS", "-cl-opt-disable")


@pytest.fixture
def explain(cli, tmp_path):
    """A model's plan for a device, which compiles no kernel."""

    def plan(model, device, *options):
        path = model if isinstance(model, os.PathLike) else graphs.save(model, tmp_path)
        return json.loads(cli("explain", path, "--json", "--device", device, *options).stdout)

    return plan
