"""`cmake --install`, and C programs that are built against what it gives."""

import os
import re
import shlex
import sys

import pytest

import ingot
from programs import assert_exec_reaches_ingot, output

pytestmark = pytest.mark.unsanitized

MAX_LIBRARY_BYTES = 2_600_000


@pytest.fixture(scope="module")
def prefix(build, outside):
    output("cmake", "--install", build, "--prefix", outside / "staged", "--strip")
    return (outside / "staged").rename(outside / "moved")


@pytest.fixture(scope="module")
def lib(prefix, settings):
    return prefix / settings["CMAKE_INSTALL_LIBDIR"]


def global_names(*arguments):
    listing = output("nm", "--defined-only", "--extern-only", *arguments)
    return {line.split()[2] for line in listing.splitlines() if len(line.split()) == 3}


def assert_classifies(program, digits, *, is_static):
    lines = output(program, digits / "digits.onnx", digits / "seven.npy").splitlines()
    assert float(lines[7].split()[1]) > 0.9
    assert ("libingot.so.0" in output("readelf", "--dynamic", program)) != is_static


def test_the_shared_library_is_versioned_and_small(lib):
    library = lib / f"libingot.so.{ingot.__version__}"
    assert (lib / "libingot.so").resolve() == (lib / "libingot.so.0").resolve() == library
    assert "soname: [libingot.so.0]" in output("readelf", "--dynamic", library)
    assert library.stat().st_size <= MAX_LIBRARY_BYTES


def test_the_stand_in_shows_onnx_runtimes_names_alone(lib):
    exported = global_names("--dynamic", lib / "libingot_onnxruntime.so")
    assert "OrtGetApiBase" in exported and all(name.startswith("Ort") for name in exported)


def test_both_libraries_show_the_api_alone(lib):
    exported = global_names("--dynamic", lib / "libingot.so")
    in_archive = global_names(lib / "libingot.a")
    assert "ingot_load" in exported and exported <= in_archive
    assert [name for name in in_archive if not name.startswith("ingot_")] == []


@pytest.mark.parametrize(
    "compiler", [("cc", "-xc", "-std=c11"), ("c++", "-xc++", "-std=c++11")], ids=["c", "c++"]
)
def test_each_header_stands_alone(root, prefix, compiler):
    headers = [prefix / path.relative_to(root) for path in (root / "include" / "ingot").glob("*.h")]
    output(
        *compiler,
        "-fsyntax-only",
        "-Wall",
        "-Wextra",
        "-Wpedantic",
        "-Werror",
        f"-I{prefix}/include",
        *headers,
    )


@pytest.mark.parametrize("is_static", [False, True], ids=["shared", "static"])
def test_the_example_builds_with_pkg_config(root, lib, digits, tmp_path, is_static):
    def pkg_config(*words):
        return shlex.split(
            output("pkg-config", *words, "ingot", env=os.environ | {"PKG_CONFIG_PATH": lib / "pkgconfig"})
        )

    assert pkg_config("--modversion") == [ingot.__version__]
    flags = pkg_config("--cflags", "--libs", *["--static"] * is_static)
    flags = ["-l:libingot.a" if is_static and flag == "-lingot" else flag for flag in flags]
    (tmp_path / "names.c").write_text("int fail, abandon, arena_alloc; // Ingot uses these names too\n")
    output("cc", root / "examples" / "classify.c", "names.c", *flags, f"-Wl,-rpath,{lib}", cwd=tmp_path)
    assert_classifies(tmp_path / "a.out", digits, is_static=is_static)


def test_the_example_builds_with_cmake(root, prefix, digits, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.18)
        project(user C)
        find_package(ingot 0.1 REQUIRED)
        foreach(library ingot ingot_static)
            add_executable(with_${{library}} "{root}/examples/classify.c")
            target_link_libraries(with_${{library}} ingot::${{library}})
        endforeach()
    """)
    output("cmake", "-S", tmp_path, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    output("cmake", "--build", tmp_path)
    assert_classifies(tmp_path / "with_ingot", digits, is_static=False)
    assert_classifies(tmp_path / "with_ingot_static", digits, is_static=True)


def test_exec_finds_its_files(prefix, digits):
    assert_exec_reaches_ingot(prefix / "bin" / "ingot", sys.executable, digits)


def test_the_man_page_has_every_word_of_the_help(prefix):
    page = prefix / "share" / "man" / "man1" / "ingot.1"
    assert output("sh", "-c", 'groff -man -ww -z "$0" 2>&1', page) == ""
    words = " ".join(output("groff", "-man", "-Tascii", "-P-cbou", "-rLL=400n", page).split())
    commands = re.findall(r"^  (\w+) ", output(prefix / "bin" / "ingot", "--help"), re.MULTILINE)
    assert "run" in commands
    for command in commands:
        help_text = output(prefix / "bin" / "ingot", command, "--help")
        assert " ".join(help_text.split()[1:]) in words
