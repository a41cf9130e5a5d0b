"""A cache that was filled on one machine, as while a container image is built, serves on another."""

import json
import shutil

import pytest

import graphs
from libraries import network

pytestmark = pytest.mark.unsanitized


def test_a_copy_serves_with_no_compiler_and_other_threads(cli, tmp_path):
    model = graphs.save(network(), tmp_path)

    def stats(*options, **env):
        done = cli("bench", model, "--runs=1", "--seconds=0.001", "--json", *options, env=env)
        return json.loads(done.stdout)

    built = stats("--threads=2", INGOT_CACHE_DIR=str(tmp_path / "built"))
    assert built["kernels_compiled"] > 1 and built["cache_problem"] is None
    copy = shutil.copytree(tmp_path / "built", tmp_path / "copy")  # which has no hard links
    shutil.rmtree(tmp_path / "built")
    slim = {"INGOT_CACHE_DIR": str(copy), "INGOT_CC": "/nonexistent/cc", "HOME": "/nonexistent"}
    served = stats("--threads=1", **slim)
    assert (served["backend"], served["cache_hits"]) == ("jit", built["kernels_compiled"])

    (copy / "kernels").chmod(0o777)
    refused = stats(**slim)
    assert refused["backend"] == "evaluator" and "other users can write to it" in refused["cache_problem"]
    assert refused["cache_problem"] in refused["backend_reason"]
