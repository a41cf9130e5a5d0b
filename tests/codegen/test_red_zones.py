"""In a build with AddressSanitizer, a generated kernel that strays from its tensors is caught."""

import os
import subprocess

import pytest

import graphs

# With no fusion, Abs reads one tensor of the workspace and writes another. Each fills its cache lines, so
# without a red zone they would touch.
MODEL = "(float[64] x) => (y) { a = Neg (x) b = Abs (a) c = Sqrt (b) d = Exp (c) y = Tanh (d) }"


@pytest.fixture
def run_with_mistake(build, tmp_path):
    """Runs the model with a statement added to the kernel of Abs."""
    if "INGOT_SANITIZE:STRING=address" not in (build / "CMakeCache.txt").read_text():
        pytest.skip("needs the build of `make sanitize`")

    def run(statement):
        wrapper = tmp_path / "cc"
        edit = f"/^ *const vector_f32 v[0-9]* = vector_abs_f32/i {statement};"
        wrapper.write_text(f'#!/bin/sh\nsed -i \'{edit}\' "$1"\nexec cc "$@"\n')
        wrapper.chmod(0o755)
        env = {"INGOT_CC": str(wrapper), "INGOT_CACHE_DIR": str(tmp_path), "INGOT_SANITIZE_KERNELS": "1"}
        command = [build / "ingot", "run", "-O0", graphs.save(graphs.parse(MODEL), tmp_path)]
        return subprocess.run(command, env=os.environ | env, capture_output=True, text=True, check=False)

    return run


def test_the_last_elements_may_be_touched(run_with_mistake):
    done = run_with_mistake("((volatile f32 *)b0)[63] = ((volatile f32 *)b1)[63]")
    assert done.returncode == 0 and "evaluator" not in done.stderr, done.stderr


@pytest.mark.parametrize(
    ("statement", "access"),
    [
        ("(void)((volatile f32 *)b1)[64]", "READ"),
        ("((volatile f32 *)b0)[-1] = 0", "WRITE"),
        ("(void)load_first_float32((f32 *)b1 + 62, 3)", "READ"),
    ],
)
def test_a_step_into_a_neighbour_is_caught(run_with_mistake, statement, access):
    done = run_with_mistake(statement)
    assert done.returncode != 0 and "use-after-poison" in done.stderr and f"{access} of size" in done.stderr
