"""`race`: races each workload at each thread count, and reports."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from . import report, store
from .catalogue import DEFAULT_WORKLOADS, MODELS, RACEABLE, WORKLOAD_SETS, WORKLOADS
from .engines import DEFAULT_ENGINES, ENGINES
from .jobs import make_job
from .options import add_count, add_counts, add_models, add_names
from .race import race


def race_workload(name: str, options: argparse.Namespace) -> list[report.Row]:
    single = make_job(name, options.model_dir, options.batch, threads=1)
    goal = RACEABLE[name].goal if options.batch == 1 else 1.0
    rows = []
    for threads in options.threads:
        print(f"racing {name}, threads {threads}", file=sys.stderr)
        job = replace(single, threads=threads)
        entries = race(job, None, options.engines, options.rounds, options.turn_ms / 1e3)
        rows.append(report.Row(name, threads, entries, goal))
    return rows


def run(options: argparse.Namespace) -> bool:
    # An unwritable path or a missing model fails now, before there are results to lose.
    if options.json:
        options.json.touch()
    for name in options.models:
        store.fetch(MODELS[RACEABLE[name].model], options.model_dir)
    settings = report.Settings(options.engines, options.batch, options.rounds, options.turn_ms / 1e3)
    rows = []
    for name in options.models:
        rows += race_workload(name, options)
        if options.json:
            options.json.write_text(report.to_json(rows, settings))
    print(report.to_markdown(rows, settings))
    return not any(entry.failure for row in rows for entry in row.entries.values())


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    add_models(parser, WORKLOADS, DEFAULT_WORKLOADS, WORKLOAD_SETS)
    add_names(parser, "--engines", ENGINES, DEFAULT_ENGINES)
    add_counts(parser, "--threads", [1, 2])
    add_count(parser, "--batch", 1)
    add_count(parser, "--rounds", 18)
    add_count(parser, "--turn-ms", 100, "timed part of a turn")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every figure here too")
