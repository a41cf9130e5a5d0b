"""`pip install .` into a clean environment."""

import os
import subprocess
import venv

import pytest


@pytest.mark.unsanitized
def test_gives_the_module_and_the_command(root, digits, tmp_path):
    venv.create(tmp_path / "venv", with_pip=True)
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(program, *arguments):
        command = [tmp_path / "venv" / "bin" / program, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    def output(program, *arguments):
        done = run(program, *arguments)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    if run("pip", "download", "--no-deps", "--retries=1", "scikit-build-core").returncode:
        pytest.skip("pip cannot download the build back end")
    output("pip", "install", root)

    assert output("python", root / "examples" / "classify.py").startswith("It is a 7")
    assert output("ingot", "run", digits / "digits.onnx", digits / "seven.npy", "--top=1").split()[-2] == "7"
    version = output("ingot", "--version").split()[1]
    installed = output("pip", "show", "--files", "ingot-onnx")
    for line in [f"Version: {version}", "ingot/_native.abi3.so", "ingot/_native.pyi", "ingot/py.typed"]:
        assert line in installed
