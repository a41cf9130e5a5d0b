"""Runs the `ingot` command under caps that only a load of linear cost stays within."""

import resource
import subprocess

import pytest

import graphs

STACK_BYTES = 256 << 10


@pytest.fixture
def capped(build, tmp_path):
    """Gives a model, or its bytes, to a command, and returns the finished process."""

    def run(command, model, *options, status=0, mebibytes=200, seconds=10):
        def set_caps():
            for kind, cap in [("AS", mebibytes << 20), ("CPU", seconds), ("STACK", STACK_BYTES)]:
                resource.setrlimit(getattr(resource, f"RLIMIT_{kind}"), (cap, cap))

        path = tmp_path / "model.onnx"
        path.write_bytes(graphs.source(model))
        arguments = [build / "ingot", command, path, *options, "--no-jit", "--threads=1"]
        done = subprocess.run(arguments, capture_output=True, text=True, preexec_fn=set_caps, check=False)
        assert done.returncode == status, done.stderr
        return done

    return run
