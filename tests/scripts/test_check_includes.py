"""The check of the include rules, on small trees that break them."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.unsanitized

PAGE = """| folder | its job |
|---|---|
| `include/ingot/` | the API |
| `src/base/` | arenas |
| `src/os/` | the system |
| `src/ir/` | graphs, made of `src/base/` |
| `src/cli/`, `python/` | fronts |

| to add | change |
"""
SOUND = {
    "docs/internals/architecture.md": PAGE,
    "include/ingot/ingot.h": "#include <stddef.h>",
    "src/base/arena.h": "#include <ingot/ingot.h>\n#include <pthread.h>\n#include <immintrin.h>",
    "src/base/lock.c": 'pthread_mutex_lock(&lock); fail("getenv() failed"); // unlike realpath()',
    "src/os/pages.c": "#include <sys/mman.h>\nposix_memalign(&memory, 64, size);",
    "src/ir/nests/graph.h": '#include "base/arena.h"\n#include <jansson.h>',
    "src/cli/command.h": "#include <ingot/ingot.h>",
    "src/cli/main.c": '#include "command.h"\n#include <unistd.h>\ngetenv("TERM");',
    "python/native/module.c": "#include <Python.h>",
}


def check(root, tree, files):
    for name, text in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text)
    command = [sys.executable, root / "scripts" / "check_includes.py", tree]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_a_sound_tree_passes(root, tmp_path):
    assert check(root, tmp_path, SOUND).returncode == 0


@pytest.mark.parametrize(
    ("file", "text", "complaint"),
    [
        (
            "src/base/map.c",
            '\n#include "ir/nests/graph.h"',
            "map.c:2: includes ir/nests/graph.h, but src/base",
        ),
        ("src/base/map.c", " # include <ir/nests/graph.h>", "only the folders above it"),
        ("src/base/map.c", '#include "../ir/nests/graph.h"', "only the folders above it"),
        ("include/ingot/more.h", '#include "base/arena.h"', "only the folders above it"),
        ("src/base/map.c", "#include <xxhash.h>", "only libc"),
        ("src/os/file.c", "#include <xxhash.h>", "only libc"),
        ("src/ir/read.c", "#include <sys/stat.h>", "belong in the C files of src/os"),
        ("src/ir/read.c", "#include <time.h>", "belong in the C files of src/os"),
        ("src/ir/read.c", "#include <yaml.h>", "not ISO C or a known library"),
        ("src/os/file.h", "#include <sys/stat.h>", "belong in the C files of src/os"),
        ("src/ir/read.c", 'note("a"), getenv("HOME");', "read.c:1: calls getenv()"),
        ("src/ir/read.c", "pthread_create(&thread, 0, work, 0);", "calls pthread_create()"),
        ("src/ir/read.c", "pthread_mutex_timedlock(&lock, &then);", "calls pthread_mutex_timedlock()"),
        ("src/cli/run.c", '#include "base/arena.h"', "only the public API"),
        ("python/native/run.c", '#include "cli/command.h"', "only the public API"),
        ("src/tools/tool.c", "", "not in the table"),
        (
            "docs/internals/architecture.md",
            PAGE.replace("`python/`", "`python/`, `src/io/`"),
            "not in the tree",
        ),
    ],
)
def test_a_broken_rule_is_named(root, tmp_path, file, text, complaint):
    done = check(root, tmp_path, SOUND | {file: text})
    assert done.returncode == 1
    assert complaint in done.stdout and len(done.stdout.splitlines()) == 1
