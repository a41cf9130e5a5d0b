"""Follows a page of the manual as a reader would: its blocks run in order, in one folder.

| block                        | what happens                                                        |
| sh                           | it runs, and must succeed                                           |
| console                      | each command after a `$` runs, and must print what is shown         |
| python                       | it runs in the page's one interpreter                               |
| text                         | it is what the Python block before it must print                    |
| one that opens with `# NAME` | it is saved as that file, which a later command must use            |

In what is shown, a line `...` stands for any lines. Spacing and times may differ, and so may the last digits
of a decimal. A comment before a block allows more: `<!-- varies: REGEX -->` or `<!-- exits with N -->`.
"""

import json
import math
import re
import subprocess
import sys
from dataclasses import dataclass

BLOCK = re.compile(r"^((?:<!-- .* -->\n)*)( *)```(\w*)\n((?s:.*?))^\2```$", re.MULTILINE)
FILE_NAME = re.compile(r"(?://|#) (\w+\.\w+)\n")
COMMAND = r"(?:.*\\\n)*.*"
TIME = r"\d[\d.]* (?:s|ms|us)\b"
DECIMAL = re.compile(r"(-?\d+\.\d+)")
ROUNDING = 1e-4  # how far instruction sets may move a model's output

END_OF_BLOCK = "\0\n"
INTERPRETER = f"""
import json, sys
names = {{"__name__": "__main__"}}
for line in sys.stdin:
    exec(json.loads(line), names)
    print(end={END_OF_BLOCK!r}, flush=True)
"""


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    line: int
    varies: tuple[str, ...]
    status: int

    @property
    def file_name(self):
        named = FILE_NAME.match(self.text)
        return named and named[1]

    @property
    def commands(self):
        """Each with what it is shown to print, or None."""
        if self.language == "console":
            return re.findall(rf"^\$ ({COMMAND})\n((?:(?!\$ ).*\n)*)", self.text, re.MULTILINE)
        is_shell = self.language == "sh"
        return [(command, None) for command in re.findall(rf"({COMMAND})\n", self.text) if is_shell]


def blocks_of(page):
    def block(match):
        notes, _, language, text = match.groups()
        status = re.search(r"exits with (\d+)", notes)
        line = page.count("\n", 0, match.start(3)) + 1
        varies = tuple(re.findall(r"varies: (.*) -->", notes))
        return Block(language, text, line, varies, int(status[1]) if status else 0)

    blocks = [block(match) for match in BLOCK.finditer(page)]
    assert page.count("```") == 2 * len(blocks)
    return blocks


def is_shown(printed, shown, varies=()):
    def lines(text):
        masked = re.sub("|".join([*varies, TIME]), "#", text)
        return [" ".join(line.split()) for line in masked.splitlines() if line.strip()]

    def is_close(number, rounded):
        last_place = 10.0 ** -len(rounded.partition(".")[2])
        return math.isclose(float(number), float(rounded), rel_tol=ROUNDING, abs_tol=1.5 * last_place)

    def is_same(line, wanted):
        ours, theirs = DECIMAL.split(line), DECIMAL.split(wanted)
        return ours[::2] == theirs[::2] and all(map(is_close, ours[1::2], theirs[1::2]))

    actual, reached = lines(printed), {0}
    for wanted in lines(shown):
        if wanted == "...":
            reached = set(range(min(reached, default=len(actual) + 1), len(actual) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(actual) and is_same(actual[at], wanted)}
    return len(actual) in reached


class Reader:
    """A shell's variables and a Python interpreter, both of which last from block to block."""

    def __init__(self, folder, env):
        self.folder, self.env = folder, env
        self.python = None
        self.printed = None

    def close(self):
        if self.python:
            self.python.communicate()

    def shell(self, script, status=0):
        variables = self.folder / ".variables"
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", f"trap 'env -0 > \"{variables}\"' EXIT\n{script}"],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
        assert done.returncode == status, f"$ {script}\n{done.stdout}"
        self.env = dict(entry.split("=", 1) for entry in variables.read_text().split("\0") if entry)
        return done.stdout

    def interpret(self, source):
        if not self.python:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            self.python = subprocess.Popen(
                [sys.executable, "-c", INTERPRETER], cwd=self.folder, env=self.env, **pipes
            )
        print(json.dumps(source), file=self.python.stdin, flush=True)
        printed = ""
        while not printed.endswith(END_OF_BLOCK):
            line = self.python.stdout.readline()
            assert line, f"this failed:\n{source}"
            printed += line
        return printed.removesuffix(END_OF_BLOCK)

    def follow(self, block, is_done=lambda command: False):
        """Commands for which `is_done` is true are left out."""
        printed, self.printed = self.printed, None
        if block.file_name:
            (self.folder / block.file_name).write_text(block.text)
        elif block.language == "python":
            self.printed = self.interpret(block.text)
        elif block.language == "text":
            assert printed is not None, f"no Python block prints this:\n{block.text}"
            assert is_shown(printed, block.text, block.varies), f"it prints:\n{printed}"
        elif block.language == "sh":
            self.shell("\n".join(command for command, _ in block.commands if not is_done(command)))
        else:
            assert block.commands, f"nothing runs this:\n{block.text}"
            for command, shown in block.commands:
                printed = self.shell(command, block.status)
                assert is_shown(printed, shown, block.varies), f"$ {command}\n{printed}"
