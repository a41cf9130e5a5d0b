"""`fetch`: makes the models' files, and prints their paths."""

import argparse

from . import store
from .catalogue import DEFAULT_CHECKS, MODELS
from .options import add_models


def run(options: argparse.Namespace) -> bool:
    for name in options.models:
        print(store.fetch(MODELS[name], options.model_dir), flush=True)
    return True


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    add_models(parser, MODELS, DEFAULT_CHECKS)
