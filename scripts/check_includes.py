"""Checks every #include, and every call to the system, against docs/internals/architecture.md."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC = "include/ingot"
FRONTS = ["src/cli", "src/onnxruntime", "python"]
OS = "src/os"
# What a compiled model is linked from, and so must need no library but the system's own.
SELF_CONTAINED = [
    PUBLIC,
    *(f"src/{name}" for name in ("base", "os", "trace", "memory", "kernels", "runtime", "export/standalone")),
]
# ISO C but for its signals, threads and clocks; compilers' intrinsics; and two that every port's libc has.
PORTABLE_HEADER = re.compile(
    r"(std\w+|assert|ctype|errno|fenv|float|inttypes|limits|locale|math|setjmp|string|wchar|wctype"
    r"|cpuid|immintrin|arm_neon|sanitizer/\w+|pthread|strings)\.h"
)
LIBRARY_HEADER = re.compile(r"(jansson|xxhash|zlib|png|jpeglib|jerror|tiffio|(dlpack|minizip|webp)/\w+)\.h")
# What those headers declare, and yet is the system's. src/os/thread.h says why the rest of pthreads is not.
SYSTEM_CALL = re.compile(
    r"\b(pthread_(?!(mutex_(init|destroy|lock|trylock|unlock)|cond_(init|destroy|wait|signal|broadcast)"
    r"|key_create|key_delete|[gs]etspecific|once|join|self|equal)\b)\w+|sched_\w+|clock_gettime|nanosleep"
    r"|(secure_get|get|set|unset)env|realpath|mk[sd]temp|posix_memalign|f(d|re)?open|popen|tmpfile|fileno)(?=\()"
)
COMMENT_OR_STRING = re.compile(r'"(\\.|[^"\\])*"|//.*')
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])(.+?)[>"]')


def listed_folders(root: Path) -> list[str]:
    """In the table's order."""
    page = (root / "docs" / "internals" / "architecture.md").read_text(encoding="utf-8")
    table = page.split("| folder |")[1].split("\n\n")[0]
    cells = (row.split("|")[1] for row in table.splitlines()[2:])
    return [name for cell in cells for name in re.findall(r"`(.+?)/`", cell)]


def folder_of(root: Path, file: Path, folders: list[str]) -> str | None:
    return next((folder for folder in folders if file.is_relative_to(root / folder)), None)


def find_header(root: Path, file: Path, name: str, quoted: bool) -> Path | None:
    """Where the compiler would find it in the tree."""
    places = [file.parent] * quoted + [root / "include", root / "src", root / "src" / "cli"]
    return next(((place / name).resolve() for place in places if (place / name).is_file()), None)


def may_call_the_system(root: Path, file: Path) -> bool:
    """The layer's headers may not, or they would hand the system's on to all who include them."""
    return folder_of(root, file, FRONTS) is not None or (
        file.is_relative_to(root / OS) and file.suffix == ".c"
    )


def broken_outside_rule(root: Path, file: Path, name: str) -> str | None:
    """For a header that is not in the tree."""
    if LIBRARY_HEADER.fullmatch(name):
        folder = folder_of(root, file, SELF_CONTAINED)
        return folder and f"{folder} may use only libc, libm and pthreads"
    if PORTABLE_HEADER.fullmatch(name) or may_call_the_system(root, file):
        return None
    return f"that is not ISO C or a known library; the system's headers belong in the C files of {OS}"


def broken_rule(root: Path, file: Path, name: str, quoted: bool, folders: list[str]) -> str | None:
    own = folder_of(root, file, folders)
    header = find_header(root, file, name, quoted)
    if header is None:
        return broken_outside_rule(root, file, name)
    other = folder_of(root, header, folders)
    if own in FRONTS and other not in (own, PUBLIC):
        return f"{own} may see only the public API"
    if other is None or folders.index(other) > folders.index(own):
        return f"{own} may include only the folders above it in the table"
    return None


def faults(root: Path) -> Iterator[str]:
    folders = listed_folders(root)
    yield from (
        f"{folder} is in the table, but not in the tree" for folder in folders if not (root / folder).is_dir()
    )
    for file in sorted(file for top in ("include", "src", "python") for file in (root / top).rglob("*.[ch]")):
        path = file.relative_to(root)
        if folder_of(root, file, folders) is None:
            yield f"{path}: its folder is not in the table"
            continue
        for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), 1):
            found = INCLUDE.match(line)
            if found and (rule := broken_rule(root, file, found[2], found[1] == '"', folders)):
                yield f"{path}:{number}: includes {found[2]}, but {rule}"
            call = SYSTEM_CALL.search(COMMENT_OR_STRING.sub("", line))
            if call and not may_call_the_system(root, file):
                yield f"{path}:{number}: calls {call[0]}(), but only the C files of {OS} may call the system"


def main(root: Path) -> int:
    found = list(faults(root.resolve()))
    print("\n".join(found) or "The includes follow docs/internals/architecture.md.")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1]))
