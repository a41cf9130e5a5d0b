"""Builds the C programs of these tests."""

from pathlib import Path

import pytest

from programs import output


@pytest.fixture(scope="session")
def c_program(root, build, tmp_path_factory):
    """Links files of `programs` with the library, and returns the path."""

    def link(*names, flags=()):
        if "INGOT_SANITIZE:STRING=address" in (build / "CMakeCache.txt").read_text():
            pytest.skip("AddressSanitizer has its own allocator, and must be linked first")
        program = tmp_path_factory.mktemp("program") / names[0]
        sources = [Path(__file__).parent / "programs" / f"{name}.c" for name in names]
        library = [f"-I{root}/include", f"-L{build}", "-lingot", f"-Wl,-rpath,{build}"]
        output("cc", *sources, "-o", program, "-pthread", *library, *flags)
        return program

    return link
