"""What the two jobs share: their options, and a pool of workers that each keep to their share of the CPUs."""

import argparse
import json
import math
import os
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

import ingot

Batch = dict[str, np.ndarray]


def parser_for(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("model", help="an ONNX file; only this machine needs it")
    parser.add_argument("--output", "-o", required=True, help="the file of results, a JSON object a line")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--cpus", type=int, default=1, help="for each worker")
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--address", default="local", help="of a Ray cluster; by default one is started here")
    return parser


def run(job: Any, column: str, values: list[str], options: argparse.Namespace) -> None:
    """Writes the rows that `job` makes of batches of the values, in their order. `job.model` is its model."""
    if options.address == "local":
        # Whoever reaches Ray's ports can run code. This keeps them on loopback, on Linux too.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    import ray  # only here, so that a job can also be used without it

    class Worker:
        def __init__(self, job: Any) -> None:
            self.job = job  # it came as a pickle, so its model has just been compiled for this machine

        def __call__(self, batch: Batch) -> Batch:
            model: ingot.Model = self.job.model
            name = f"worker {os.getpid()} on {os.uname().nodename}, threads: {model.stats['threads']}"
            return batch | self.job(batch) | {"worker": np.full(len(batch[column]), name)}

    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    ray.init(options.address, include_dashboard=False)
    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.wait_for_min_actors_s = 600  # or the first worker to start would take all of a short job

    # Ray counts CPUs but does not confine a worker to them, and each library would use the whole machine.
    share = {name: str(options.cpus) for name in ("INGOT_THREADS", "RAYON_NUM_THREADS")}
    blocks = max(math.ceil(len(values) / options.batch_size), 1)
    results = ray.data.from_items(
        [{column: value} for value in values], override_num_blocks=blocks
    ).map_batches(
        Worker,
        fn_constructor_args=[job],
        batch_size=options.batch_size,
        compute=ray.data.ActorPoolStrategy(size=options.workers),
        num_cpus=options.cpus,
        runtime_env={"env_vars": share},
    )

    rows_by_worker = Counter()
    unfinished = Path(f"{options.output}.part")  # so that a failure leaves earlier results as they were
    with unfinished.open("w", encoding="utf-8") as file:
        for row in results.iter_rows():
            rows_by_worker[row.pop("worker")] += 1
            print(json.dumps(row, default=lambda array: array.tolist()), file=file)
    unfinished.replace(options.output)
    for worker, count in rows_by_worker.items():
        print(f"{worker}, rows: {count}", file=sys.stderr)
