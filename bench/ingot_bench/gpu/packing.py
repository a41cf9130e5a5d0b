"""Copies this tree's build into a folder that works on another machine, which lacks its libraries."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from .. import BenchError

# Every machine has its own, and other libraries there depend on its version.
SYSTEM = re.compile(r"(libc|libm|libdl|libpthread|librt|libstdc\+\+|libgcc_s)\.so")


def pack(build: Path, folder: Path) -> None:
    """The build's Python files are links into the tree, by paths that hold only here."""
    patchelf = shutil.which("patchelf", path=build / "venv" / "bin") or shutil.which("patchelf")
    if not patchelf or not (build / "python" / "ingot").is_dir():
        raise BenchError("--pack needs a build and patchelf; `make test` provides both")
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(
        build / "python" / "ingot", folder / "ingot", ignore=shutil.ignore_patterns("__pycache__")
    )
    [module] = (folder / "ingot").glob("_native*.so")
    (folder / "lib").mkdir()
    for name, path in re.findall(r"(\S+) => (/.*) \(", subprocess.check_output(["ldd", module], text=True)):
        if not SYSTEM.match(name):
            shutil.copy(path, folder / "lib" / name)
    # Unlike a RUNPATH, an RPATH also serves the libraries that those need.
    subprocess.run([patchelf, "--force-rpath", "--set-rpath", "$ORIGIN/../lib", module], check=True)
    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    print(f"{folder} holds {size / 2**20:.1f} MiB", file=sys.stderr)
