"""The build back end: scikit-build-core's, and then auditwheel, so that any wheel holds its own libraries."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from scikit_build_core import build
from scikit_build_core.build import (
    build_editable,
    build_sdist,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]


def _bundled_packages(dist_info: Path) -> list[str]:
    """The system's package for each library, from the bill of materials that auditwheel leaves."""
    bill = dist_info / "sboms" / "auditwheel.cdx.json"
    components = json.loads(bill.read_text())["components"] if bill.exists() else []
    return [part["name"] for part in components if not part["purl"].startswith("pkg:pypi/")]


def _debian_packages(libraries: list[Path]) -> list[str]:
    """The bill lacks those that dpkg knows under /lib, and not under /usr/lib."""
    if not libraries or not shutil.which("dpkg-query"):
        return []
    patterns = ["*/" + re.sub(r"-[0-9a-f]{8}\.so", ".so", library.name) for library in libraries]
    found = subprocess.run(["dpkg-query", "--search", *patterns], capture_output=True, text=True, check=False)
    return [line.partition(":")[0] for line in found.stdout.splitlines()]


def _notices_of(package: str) -> list[Path]:
    """Where Debian keeps them, and where Fedora and Alpine do."""
    paths = [Path("/usr/share/doc", package, "copyright"), *Path("/usr/share/licenses", package).glob("*")]
    return [path for path in paths if path.is_file()]


def _add_notices(tree: Path) -> None:
    (dist_info,) = tree.glob("*.dist-info")
    libraries = list(tree.glob("*.libs/*"))
    uncovered = len(libraries)
    for package in {*_bundled_packages(dist_info), *_debian_packages(libraries)}:
        notices = _notices_of(package)
        uncovered -= bool(notices)
        for notice in notices:
            folder = dist_info / "licenses" / package
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(notice, folder / notice.name)
    if uncovered > 0:
        print(
            f"warning: found no licence for {uncovered} bundled libraries; do not share this wheel",
            flush=True,
        )


def build_wheel(
    wheel_directory: str, config_settings: dict[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    from auditwheel.wheeltools import InWheel  # no other hook needs it

    with tempfile.TemporaryDirectory() as bare, tempfile.TemporaryDirectory() as repaired:
        name = build.build_wheel(bare, config_settings, metadata_directory)
        subprocess.run(
            [sys.executable, "-m", "auditwheel", "repair", "-w", repaired, Path(bare, name)], check=True
        )
        (wheel,) = Path(repaired).iterdir()
        Path(wheel_directory).mkdir(parents=True, exist_ok=True)
        with InWheel(wheel, Path(wheel_directory, wheel.name)) as tree:
            _add_notices(tree)
    return wheel.name
