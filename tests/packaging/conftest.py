"""What it takes to build a copy of the tree just as the build under test, whose objects ccache then has."""

import os
import re
import shutil

import pytest


@pytest.fixture(scope="session")
def settings(build):
    return dict(re.findall(r"^(\w+):\w+=(.*)$", (build / "CMakeCache.txt").read_text(), re.MULTILINE))


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    """A folder that is not in the checkout."""
    return tmp_path_factory.mktemp("outside")


@pytest.fixture(scope="module")
def env(settings, outside):
    """The environment of a user who has no build of Ingot. A copy must be built in its own `build` folder."""
    return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {
        "CC": settings["CMAKE_C_COMPILER"],
        "CMAKE_C_COMPILER_LAUNCHER": settings.get("CMAKE_C_COMPILER_LAUNCHER", ""),
        "CMAKE_GENERATOR": settings["CMAKE_GENERATOR"],
        "CCACHE_BASEDIR": str(outside),
        "TMPDIR": str(outside),
        "SKBUILD_BUILD_DIR": "build",
        "SKBUILD_CMAKE_DEFINE": f"INGOT_WERROR={settings['INGOT_WERROR']}",
    }


@pytest.fixture(scope="module")
def source(root, build, outside):
    """A copy of the tree, with changes that are not yet committed."""
    ignored = shutil.ignore_patterns(".git", ".*_cache", ".venv", "__pycache__", "build", "dist", build.name)
    return shutil.copytree(root, outside / "source", ignore=ignored, symlinks=True)
