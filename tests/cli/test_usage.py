"""Help, versions and bad usage."""

import pytest

import ingot


def test_version(cli):
    assert cli("--version").stdout == f"ingot {ingot.__version__}\n"


def test_help_lists_the_commands_and_only_their_own_options(cli):
    assert all(command in cli("--help").stdout for command in ("run", "inspect", "bench"))
    assert "--top" in cli("run", "--help").stdout
    assert "--top" not in cli("bench", "-h").stdout


@pytest.mark.parametrize("command", ["run", "inspect", "bench"])
def test_every_option_is_documented(cli, root, command):
    options = [word for word in cli(command, "--help").stdout.split() if word.startswith("--")]
    page = (root / "docs" / "command-line.md").read_text()
    assert options and [option for option in options if option not in page] == []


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
