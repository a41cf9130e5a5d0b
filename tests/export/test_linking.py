"""What a library holds and needs, and C programs that link libraries with nothing else of Ingot's."""

import platform
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import graphs
import ingot
from libraries import build_program, compile_model, network
from programs import output

pytestmark = pytest.mark.unsanitized


def needs(*tools):
    missing = [tool for tool in tools if not shutil.which(tool)]
    return pytest.mark.skipif(
        bool(missing) or platform.machine() != "x86_64", reason=f"needs x86-64 with {', '.join(tools)}"
    )


def pipe_through(command, x):
    return subprocess.run([*command, *map(str, x.shape)], input=x.tobytes(), capture_output=True, check=False)


def defined(library, *flags):
    return set(output("nm", "--defined-only", "--format=just-symbols", *flags, library).split())


@pytest.fixture(scope="module", params=[".so", ".a"])
def pair(request, tmp_path_factory):
    """One is named as the runtime's own conv_run is, and the other's name is no identifier."""
    folder = tmp_path_factory.mktemp("pair")
    swap = graphs.parse(
        "(float[n, 2] x) => (y) { a = MatMul (x, swap) b = Add (a, one) y = MatMul (b, same) }",
        swap=np.float32([[0, 1], [1, 0]]),
        one=np.float32(1),
        same=np.eye(2, dtype=np.float32),
    )
    square = graphs.parse(
        "(float[3, 2] x) => (squares) { back = Gather (x, rows) squares = Mul (back, back) }",
        rows=np.array([2, 1, 0]),
    )
    return [
        compile_model(swap, folder / f"conv{request.param}"),
        compile_model(square, folder / f"2-b{request.param}"),
    ]


def test_two_models_in_one_program(pair):
    assert output(build_program("two_models.c", pair[0].parent, *pair, "-lm", "-pthread")) == "done\n"


def test_symbols_have_the_prefix(pair):
    for library, prefix in zip(pair, ["conv_", "model_2_b_"], strict=True):
        symbols = defined(library, "-D" if library.suffix == ".so" else "-g")
        assert f"{prefix}run" in symbols and all(symbol.startswith(prefix) for symbol in symbols)


def test_unused_parts_are_left_out(pair):
    product, plain = (int(output("size", "--totals", library).split()[-6]) for library in pair)
    assert plain < 70_000 and plain + 20_000 < product < 150_000


def check_syntax(text, language, root):
    output("cc", "-x", language, "-fsyntax-only", "-Wall", "-Werror", "-I", root / "include", "-", input=text)


def test_headers_go_with_ingots_own_and_with_cpp(digits_library, root):
    header = digits_library.with_suffix(".h")
    for language, order in ("c", (header, "ingot/ingot.h")), ("c++", ("ingot/entry.h", header, header)):
        text = "".join(f'#include "{name}"\n' for name in order) + "digits_context *context;\n"
        check_syntax(text, language, root)


@pytest.mark.parametrize("name", ["model.so", "libmodel.so"])
def test_a_program_that_links_it_runs_from_any_folder(tmp_path, monkeypatch, name):
    (tmp_path / "lib").mkdir()
    monkeypatch.chdir(tmp_path / "lib")
    compile_model(graphs.parse("(float[n] x) => (y) { y = Neg (x) }"), Path(name), name="model")
    if name == "libmodel.so":
        Path("libmodel.h").rename(tmp_path / "model.h")
        assert "soname: [libmodel.so]" in output("readelf", "-d", name)
        program = build_program("pipe_through.c", tmp_path, "./libmodel.so", "-Wl,-rpath,$ORIGIN/lib")
    else:
        program = build_program("pipe_through.c", tmp_path / "lib", "./model.so")
    monkeypatch.chdir("/")
    assert np.frombuffer(pipe_through([program], np.float32([3])).stdout, np.float32) == -3


def test_it_needs_only_libc(digits_library):
    needed = re.findall(r"NEEDED.*\[(\w+)", output("readelf", "-d", digits_library))
    assert "libc" in needed and set(needed) <= {"libc", "libm", "libpthread"}
    assert "RWE" not in output("readelf", "-lW", digits_library)


def test_the_weights_of_a_read_only_library_stay_in_the_page_cache(tmp_path):
    weights = graphs.normal(1024, 2048)
    model = graphs.parse("(float[n, 1024] x) => (y) { y = MatMul (x, w) }", w=weights)
    library = compile_model(model, tmp_path / "model.so")
    assert library.stat().st_size < weights.nbytes * 1.05
    library.chmod(0o555)
    opened = ingot.load_compiled(library)
    opened.run({"x": graphs.normal(1, 1024)})
    mappings = re.findall(
        rf" (\S+) \S+ \S+ \d+ +{re.escape(str(library))}\n.*?Rss: +(\d+).*?Anonymous: +(\d+)",
        Path("/proc/self/smaps").read_text(),
        re.DOTALL,
    )
    access, resident, copied = max(mappings, key=lambda mapping: int(mapping[1]))
    assert access == "r--p" and int(resident) * 1024 >= weights.nbytes and copied == "0"


@needs("qemu-x86_64")
def test_a_processor_that_lacks_the_instruction_set(digits, tmp_path):
    report = ingot.compile(digits / "digits.onnx", tmp_path / "model.so")
    if report["instruction_set"] == "portable":
        pytest.skip("this processor has no instruction set to lack")
    program = build_program("pipe_through.c", tmp_path, tmp_path / "model.so")
    image = np.load(digits / "seven.npy")
    assert np.frombuffer(pipe_through([program], image).stdout, np.float32).argmax() == 7
    old = pipe_through(["qemu-x86_64", "-cpu", "Nehalem", program], image)
    assert old.returncode == 1
    assert f"compiled for {report['instruction_set']}, which this processor lacks" in old.stderr.decode()


@needs("aarch64-linux-gnu-gcc", "qemu-aarch64")
@pytest.mark.parametrize("suffix", [".so", ".a"])
def test_cross_compiling(tmp_path, suffix):
    library = compile_model(network(), tmp_path / f"model{suffix}", target="aarch64")
    program = build_program("pipe_through.c", tmp_path, library, "-lm", compiler="aarch64-linux-gnu-gcc")
    x = graphs.normal(2, 3, 13, 10)
    done = pipe_through(["qemu-aarch64", "-cpu", "cortex-a72", "-L", "/usr/aarch64-linux-gnu", program], x)
    assert done.returncode == 0, done.stderr
    expected = graphs.reference(network(), {"x": x})["y"]
    graphs.assert_close(np.frombuffer(done.stdout, np.float32).reshape(expected.shape), expected, 1e-4)
    if suffix == ".so":
        with pytest.raises(ingot.UnsupportedError, match="compiled for aarch64"):
            ingot.load_compiled(library)
