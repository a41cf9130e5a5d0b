"""Runs the C programs of this folder on the inputs that they need."""

import os
import sys
from pathlib import Path

import pytest

from programs import output


@pytest.fixture(scope="module")
def run_program(tmp_path_factory, build):
    folder = tmp_path_factory.mktemp("service")
    # What lets Python host a sanitized build would switch a program's leak check off.
    environment = {k: v for k, v in os.environ.items() if k not in ("LD_PRELOAD", "ASAN_OPTIONS")}
    maker = Path(__file__).with_name("make_inputs.py")
    output(sys.executable, maker, folder, env=environment)
    return lambda name: output(build / "tests" / f"concurrency_{name}", cwd=folder, env=environment)


def test_threads_get_the_bits_of_a_lone_run(run_program):
    assert run_program("races").count("OK ]") == 2


@pytest.mark.unsanitized  # a fork may leave a sanitizer's allocator locked
def test_children_and_grandchildren_of_a_busy_process_work(run_program):
    assert run_program("forks").count("OK ]") == 2
