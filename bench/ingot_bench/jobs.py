"""Turns a workload's name into a job: its model's file, and seeded inputs."""

from pathlib import Path

from . import inputs, store
from .catalogue import MODELS, RACEABLE
from .engines import Job


def make_job(name: str, folder: Path, batch: int, threads: int) -> Job:
    workload = RACEABLE[name]
    model = MODELS[workload.model]
    path = store.fetch(model, folder)
    signature = inputs.read_signature(path)
    feeds = inputs.seeded(model.task, signature, batch, workload.size)
    return Job(path, feeds, inputs.symbol_sizes(signature, feeds), threads, model.precision)
