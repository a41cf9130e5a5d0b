"""Help, versions and bad usage."""

import re

import pytest

import ingot

PAGES = ["command-line", "profiling", "explain", "deployment"]


def test_version(cli):
    assert cli("--version").stdout == f"ingot {ingot.__version__}\n"


def test_help_lists_the_commands_and_only_their_own_options(cli):
    assert all(command in cli("--help").stdout for command in ("run", "inspect", "bench"))
    assert "--top" in cli("run", "--help").stdout and "--top" in cli("help", "run").stdout
    assert "--top" not in cli("bench", "-h").stdout


@pytest.mark.parametrize(
    ("command", "absent"),
    [("inspect", "--threads"), ("compile", "--device"), ("explain", "--max-run-bytes"), ("graph", "--json")],
)
def test_help_leaves_out_what_has_no_effect(cli, command, absent):
    assert absent in cli("run", "--help").stdout and absent not in cli(command, "--help").stdout


def test_every_command_still_accepts_the_options_of_a_run(cli, digits):
    cli("inspect", digits / "digits.onnx", "--threads", 2, "--no-jit", "--max-run-bytes", "1G")


@pytest.mark.parametrize(
    "command", ["run", "inspect", "bench", "profile", "explain", "graph", "check", "compile"]
)
def test_help_opens_with_examples_and_its_options_are_grouped_and_documented(cli, root, tmp_path, command):
    examples, usage, _, *groups = cli(command, "--help").stdout.split("\n\n")
    assert examples.startswith("Example") and usage.startswith(f"Usage: ingot {command} ")
    for example in examples.splitlines()[1:]:
        assert "cannot read" in cli(*example.split()[1:], cwd=tmp_path, status=1).stderr
    headings = [group.splitlines()[0] for group in groups]
    assert len(set(headings)) == len(headings) > 2 and all(heading.endswith(":") for heading in headings)
    options = re.findall(r"^ +(?:-., )?(--[\w-]+)", "\n".join(groups), re.MULTILINE)
    manual = "".join((root / "docs" / f"{page}.md").read_text() for page in PAGES)
    assert len(set(options)) == len(options) and [option for option in options if option not in manual] == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "Usage"),
        ("walk m.onnx", "no command 'walk'"),
        ("run", "usage: ingot run MODEL"),
        ("inspect m.onnx x.npy", "usage: ingot inspect MODEL"),
        ("run m.onnx --quick", "no option '--quick'"),
        ("run m.onnx -x", "no option '-x'"),
        ("bench m.onnx --top 3", "no option '--top'"),
        ("run m.onnx --top", "--top needs a value"),
        ("run m.onnx --top 0", "got '0'"),
        ("run m.onnx --threads two", "got 'two'"),
        ("run m.onnx --threads -1", "got '-1'"),
        ("run m.onnx -O7", "got '7'"),
        ("run m.onnx --dim batch", "expected --dim NAME=SIZE, but got 'batch'"),
        ("run m.onnx --dim batch=1.5", "got '1.5'"),
        ("run m.onnx --const rate=high", "got 'high'"),
        ("run m.onnx --const rate=[[1]]", "got '[[1]]'"),
        ("run m.onnx --max-run-bytes 2X", "got '2X'"),
        ("run m.onnx --max-run-bytes -1", "got '-1'"),
        ("run m.onnx --max-run-bytes G", "got 'G'"),
        ("run m.onnx --max-run-bytes 1e9T", "got '1e9T'"),
        ("profile m.onnx --trace=", "got nothing"),
        ("bench m.onnx --seconds nan", "got 'nan'"),
    ],
)
def test_bad_usage(cli, arguments, cause):
    done = cli(*arguments.split(), status=2)
    assert cause in done.stderr and not done.stdout
