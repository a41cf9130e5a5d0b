"""The example programs, and the library as C and C++ programs see it."""

import re
import subprocess
import sys

import pytest

from programs import output


def test_c_example(build, digits):
    lines = output(build / "examples" / "classify", digits / "digits.onnx", digits / "seven.npy").splitlines()
    probabilities = [float(line.split()[1]) for line in lines]
    assert probabilities[7] > 0.9 and sum(probabilities) == pytest.approx(1, abs=1e-3)


def test_c_example_reports_a_failure(build, digits):
    command = [build / "examples" / "classify", digits / "digits.onnx", "absent.npy"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "absent.npy" in done.stderr


def test_python_example(root):
    assert output(sys.executable, root / "examples" / "classify.py").startswith("It is a 7")


def test_cpp_links_against_the_header(root, build, digits, tmp_path):
    (tmp_path / "main.cpp").write_text("""
        #include <ingot/ingot.h>
        #include <cstdio>
        int main(int, char **argv)
        {
            ingot_options options = INGOT_OPTIONS_INIT;
            options.no_jit = 1;
            ingot_model *model = nullptr;
            if (ingot_load(argv[1], &options, &model) != INGOT_OK)
                return 1;
            std::puts(ingot_input(model, 0)->name);
            ingot_model_free(model);
        }
    """)
    flags = ["-std=c++11", "-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{root}/include"]
    linking = [f"-L{build}", "-lingot", f"-Wl,-rpath,{build}"]
    output("c++", *flags, "main.cpp", *linking, cwd=tmp_path)
    assert output(tmp_path / "a.out", digits / "digits.onnx") == "image\n"


def test_the_library_exports_exactly_what_the_headers_declare(root, build):
    headers = "".join(path.read_text() for path in (root / "include" / "ingot").glob("*.h"))
    declared = set(re.findall(r"^INGOT_API [^(;]*?\b(ingot_\w+)[(;]", headers, re.MULTILINE))
    symbols = output("nm", "--dynamic", "--defined-only", build / "libingot.so")
    assert {line.split()[-1] for line in symbols.splitlines()} == declared
