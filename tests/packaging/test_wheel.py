"""The sdist, the wheel that is built from it, and a git URL, each installed as a user would."""

import os
import re
import signal
import subprocess
import sys
import sysconfig
import tarfile
import venv
import zipfile

import pytest
from PIL import Image

import ingot
from programs import assert_exec_reaches_ingot, output

pytestmark = pytest.mark.unsanitized

SYSTEM_LIBRARIES = re.compile(r"lib(c|m|dl|rt|pthread|z|stdc\+\+|gcc_s)\.so\.\d+")
USE_THE_MODULE = """
import sys, numpy, ingot
model = ingot.load(sys.argv[1])
print(model.stats["backend"], model.run({"image": numpy.load(sys.argv[2])})["probabilities"].argmax())
"""


@pytest.fixture(scope="module")
def dist(source, env, outside):
    path = sysconfig.get_path("scripts") + os.pathsep + env["PATH"]  # for patchelf
    output(
        sys.executable,
        "-m",
        "build",
        "--no-isolation",
        "-o",
        outside / "dist",
        source,
        env=env | {"PATH": path},
    )
    return outside / "dist"


@pytest.fixture(scope="module")
def wheel(dist):
    (path,) = dist.glob("*.whl")
    return path


def install(requirement, folder, env):
    """Into a new environment, whose `bin` folder is returned."""
    pip = [sys.executable, "-m", "pip"]
    probe = [*pip, "download", "--no-deps", "--retries=1", "--dest", folder, "scikit-build-core"]
    if subprocess.run(probe, capture_output=True, check=False).returncode:
        pytest.skip("pip cannot download the dependencies")
    venv.create(folder / "an environment")
    programs = folder / "an environment" / "bin"
    output(*pip, "--python", programs / "python", "install", "--no-compile", requirement, env=env)
    return programs


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, source, env, outside):
    folder = outside / request.param
    if request.param == "wheel":
        return install(request.getfixturevalue("wheel"), folder, env)
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for words in ["init"], ["add", "."], [*identity, "commit", "--message=All"]:
        output("git", *words, cwd=source, env=env | {"GIT_CONFIG_GLOBAL": os.devnull})
    return install(f"git+{source.as_uri()}", folder, env)


def test_the_sdist_holds_the_sources_and_no_build(dist):
    with tarfile.open(dist / f"ingot_onnx-{ingot.__version__}.tar.gz") as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    assert {"CMakeLists.txt", "include/ingot/ingot.h", "examples/digits/digits.onnx"} <= names
    assert not [name for name in names if name.startswith("build/") or name.endswith((".so", ".o", ".pyc"))]


def test_the_wheel_is_abi3_and_typed_and_has_the_notices_of_its_libraries(wheel):
    assert wheel.name.startswith(f"ingot_onnx-{ingot.__version__}-cp311-abi3-manylinux")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {"ingot/_native.abi3.so", "ingot/_native.pyi", "ingot/py.typed"} <= set(names)
    bundled = {match[1] for name in names if (match := re.match(r".*\.libs/lib([a-z]+)", name.lower()))}
    assert bundled >= {"jansson", "xxhash", "jpeg", "png", "webp", "tiff"}
    notices = [name for name in names if ".dist-info/licenses/" in name and not name.endswith("/")]
    assert all(any(library in notice for notice in notices) for library in bundled), notices


def test_needs_no_library_that_a_bare_system_lacks(installed):
    (packages,) = installed.parent.glob("lib/python*/site-packages")
    for binary in "ingot/_native.abi3.so", "_ingot_command/ingot", "_ingot_command/libingot_onnxruntime.so":
        for name, path in re.findall(r"(\S+) => (.*)", output("ldd", packages / binary)):
            assert path.startswith(str(packages)) or SYSTEM_LIBRARIES.fullmatch(name), (binary, name, path)


def test_runs_a_model(installed, digits, env, tmp_path):
    files = digits / "digits.onnx", digits / "seven.npy"
    assert output(installed / "python", "-c", USE_THE_MODULE, *files, env=env, cwd=tmp_path) == "jit 7\n"
    assert output(installed / "ingot", "run", *files, "--top=1", env=env, cwd=tmp_path).split()[-3] == "7"


def test_compiles_a_model(installed, digits, env, tmp_path):
    output(installed / "ingot", "compile", digits / "digits.onnx", "-o", "digits.so", env=env, cwd=tmp_path)
    script = USE_THE_MODULE.replace("ingot.load(", "ingot.load_compiled(")
    printed = output(
        installed / "python", "-c", script, "digits.so", digits / "seven.npy", env=env, cwd=tmp_path
    )
    assert printed.split()[-1] == "7" and (tmp_path / "digits.h").exists()


def test_exec_finds_its_files(installed, digits, env):
    assert_exec_reaches_ingot(installed / "ingot", installed / "python", digits, env=env)


def test_decodes_images(installed, env, tmp_path):
    names = ["red.jpg", "red.png", "red.webp", "red.tif"]
    for name in names:
        Image.new("RGB", (20, 10), "red").save(tmp_path / name)
    script = f"from ingot import image; print([int(image.decode(name)[5, 5].argmax()) for name in {names}])"
    assert output(installed / "python", "-c", script, env=env, cwd=tmp_path) == "[0, 0, 0, 0]\n"


def test_the_command_ends_as_the_native_one_does(installed, env):
    assert subprocess.run([installed / "ingot", "run"], env=env, capture_output=True).returncode == 2
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed_pipe:
        assert (
            subprocess.run([installed / "ingot", "--help"], env=env, stdout=closed_pipe).returncode
            == -signal.SIGPIPE
        )
