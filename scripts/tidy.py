"""Runs clang-tidy on C files in parallel, once each, with the flags that a build folder recorded."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

GCC_ONLY_FLAGS = re.compile(r" -fira-\S+| -fno-schedule-insns| -fno-align-jumps| -Wno-maybe-uninitialized")


def write_database(build: Path, folder: Path) -> None:
    """Keeps the last command of a file that is built for several instruction sets: the widest one's."""
    entries = {entry["file"]: entry for entry in json.loads((build / "compile_commands.json").read_text())}
    for entry in entries.values():
        entry["command"] = GCC_ONLY_FLAGS.sub("", entry["command"])
    (folder / "compile_commands.json").write_text(json.dumps(list(entries.values())))


def is_clean(file: Path, database: str) -> bool:
    done = subprocess.run(["clang-tidy", "--quiet", "-p", database, file], capture_output=True, text=True)
    if done.returncode:
        print(done.stdout or done.stderr, end="", flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("build", type=Path)
    parser.add_argument("files", type=Path, nargs="+")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as database, ThreadPoolExecutor(options.jobs) as pool:
        write_database(options.build, Path(database))
        verdicts = list(pool.map(lambda file: is_clean(file, database), options.files))
    print(f"{sum(verdicts)} of {len(verdicts)} files are clean")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
