"""The options that several commands share."""

import argparse
from collections.abc import Collection
from pathlib import Path

from . import store


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected 1 or more, got {text}")
    return int(text)


def add_count(parser: argparse.ArgumentParser, flag: str, default: int, meaning: str = "") -> None:
    parser.add_argument(flag, type=positive, default=default, help=f"{meaning} (default: {default})")


def add_counts(parser: argparse.ArgumentParser, flag: str, default: list[int], meaning: str = "") -> None:
    listed = " ".join(map(str, default))
    parser.add_argument(
        flag, nargs="+", type=positive, default=default, help=f"{meaning} (default: {listed})"
    )


def add_names(
    parser: argparse.ArgumentParser,
    flag: str,
    known: Collection[str],
    default: list[str],
    sets: dict[str, list[str]] | None = None,
) -> None:
    """An option that takes `known` names, `all` for every one of those, and `sets` or their members."""
    sets = {"all": list(known), **(sets or {})}

    class Choose(argparse.Action):
        def __call__(self, _: object, options: argparse.Namespace, names: list[str], *__: object) -> None:
            chosen = (each for name in names for each in sets.get(name, [name]))
            setattr(options, self.dest, list(dict.fromkeys(chosen)))

    parser.add_argument(
        flag,
        nargs="+",
        action=Choose,
        choices=[*sets, *dict.fromkeys(name for names in sets.values() for name in names)],
        default=default,
        metavar="NAME",
        help=f"from %(choices)s (default: {'all' if default == list(known) else ' '.join(default)})",
    )


def add_model_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model-dir",
        type=Path,
        default=store.default_folder(),
        metavar="DIR",
        help="where the model files are kept (default: %(default)s)",
    )


def add_models(
    parser: argparse.ArgumentParser,
    known: Collection[str],
    default: list[str],
    sets: dict[str, list[str]] | None = None,
) -> None:
    add_names(parser, "--models", known, default, sets)
    add_model_dir(parser)
