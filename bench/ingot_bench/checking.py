"""`check` and `models`: checks each model compiled and with the evaluator, and reports."""

import argparse
from pathlib import Path

from . import BenchError, inputs, store
from .cases import make_cases
from .catalogue import DEFAULT_CHECKS, MODELS, UNSTABLE
from .check import MODES, THREAD_COUNTS, check
from .options import add_counts, add_models


def check_model(name: str, photos: list[Path], options: argparse.Namespace) -> bool:
    model = MODELS[name]
    try:
        path = store.fetch(model, options.model_dir)
        cases = make_cases(model, path, photos)
    except BenchError as error:
        print(f"{name:<29} FAILED: {error}", flush=True)
        return False
    passed = True
    for mode, jit in MODES.items():
        verdict = check(model, path, cases, jit, options.threads)
        print(f"{name:<29} {mode:<9} {verdict}", flush=True)
        passed = passed and not verdict.failures
    return passed


def run(options: argparse.Namespace) -> bool:
    photos = inputs.list_photos(options.photos) if options.photos else []
    print(
        f"Images: {len(photos)} photos." if photos else "Images: seeded noise, as no --photos DIR was given."
    )
    print(f"Threads: {', '.join(map(str, options.threads))}.")
    failed = [name for name in options.models if not check_model(name, photos, options)]
    print(f"FAILED: {' '.join(failed)}" if failed else "All passed.")
    return not failed


def add_options(
    parser: argparse.ArgumentParser, models: list[str] = DEFAULT_CHECKS, threads: list[int] = THREAD_COUNTS
) -> None:
    parser.set_defaults(run=run)
    add_models(parser, MODELS, models)
    add_counts(parser, "--threads", threads)
    parser.add_argument("--photos", type=Path, metavar="DIR", help="photos for the classifiers")


def add_survey_options(parser: argparse.ArgumentParser) -> None:
    add_options(parser, [name for name in MODELS if name not in UNSTABLE], [2])
