"""The script behind `make demo` and `make test` that installs what is missing, against a stand-in apt-get."""

import os
import shutil
import subprocess

import pytest


@pytest.fixture
def tools(tmp_path):
    """The whole PATH of a machine that lacks only clang-tidy."""
    (tmp_path / "clang-format").symlink_to(shutil.which("true"))
    for name in ("dirname", "env", "ln"):
        (tmp_path / name).symlink_to(shutil.which(name))
    return tmp_path


def add_script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def require(root, tools, *arguments):
    command = [root / "scripts" / "require", *arguments]
    return subprocess.run(command, env={"PATH": str(tools)}, capture_output=True, text=True)


def test_names_what_is_missing_where_there_is_no_apt(root, tools):
    done = require(root, tools, "lint")
    assert done.returncode == 1 and "clang-tidy" in done.stderr and "clang-format" not in done.stderr


@pytest.mark.parametrize("user", [0, 1000])
def test_installs_only_what_is_missing_and_only_once(root, tools, user):
    add_script(tools / "id", f"echo {user}")
    add_script(tools / "sudo", 'echo by sudo; "$@"')
    add_script(tools / "apt-get", 'echo "$@"; [ "$1" = update ] || ln -s ln "$PATH/clang-tidy"')
    assert require(root, tools, "--no-install", "lint").returncode == 1

    done = require(root, tools, "lint")
    assert done.returncode == 0 and done.stdout.endswith("--no-install-recommends clang-tidy\n")
    assert ("by sudo" in done.stdout) == (user != 0)
    assert require(root, tools, "lint").stdout == ""


def test_cmake_names_all_that_is_missing_in_one_message(root, tmp_path):
    """As pip runs it."""
    done = subprocess.run(
        ["cmake", "-S", root, "-B", tmp_path, "-DSKBUILD=2"],
        env=os.environ | {"PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": ""},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and done.stderr.count("CMake Error") == 1
    packages = "libjansson-dev libxxhash-dev libjpeg-dev libpng-dev libwebp-dev libtiff-dev"
    assert f"apt-get install {packages}" in done.stderr
