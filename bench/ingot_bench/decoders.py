"""`decoders`: language models' speed, memory and answers, against the engines made for them."""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pydoc_data.topics import topics
from statistics import median

import numpy as np

from . import BenchError, decoder_models, downloads, inputs, llama_cpp_files, report
from .decoder_engines import CHUNK, GENERATORS, Generator
from .decoder_models import BLOCK, DECODERS, SMOLLM2, Decoder
from .engines import READ, READ_BYTES, Job
from .options import add_count, add_models, add_names
from .race import race
from .worker import Worker

REFERENCE = "onnxruntime-loop"
LLAMA_CPP = ["llama.cpp", "llama.cpp-flash"]
GREEDY_PROMPTS, GREEDY_PROMPT_TOKENS, GREEDY_TOKENS = 3, 40, 64
WINDOWS, WINDOW_TOKENS = 4, 1024
REPEATED_TOKENS = 128
PERPLEXITY_ALLOWANCE = 0.005
TOLERANCES = {"float32": "float32", "float16": "float16", "int4": "int8"}  # keys of accuracy.MEASURES

# The least speed over the fastest peer, by the type of the weights.
GOALS = {
    "prompt-256": {"int4": 2.0, "float32": 1.1},
    "token-256": {"int4": 1.6, "float32": 1.05},
    "token-2048": {"int4": 1.8, "float32": 1.25},
}
LOOP_GOAL = 1.2

# A part yields lines of the report, and raises BenchError if it fails.
Part = Callable[[str, argparse.Namespace], Iterator[str]]


def make_job(name: str, options: argparse.Namespace, read: int = 0, new: int = 1) -> Job:
    """`new` seeded tokens after `read` others, from an empty cache."""
    decoder, path = DECODERS[name], decoder_models.fetch(name, options.model_dir)
    random = np.random.default_rng(0)
    feeds = {"input_ids": random.integers(decoder.sizes.vocabulary, size=(1, read + new))}
    shape = (1, decoder.sizes.kv_heads, 0, decoder.sizes.head_size)
    for port_name, port in inputs.read_signature(path).items():
        if port_name.startswith(inputs.CACHE_PREFIX):
            feeds[port_name] = np.zeros(shape, port.dtype)
        elif port_name == "position_ids":
            feeds[port_name] = np.arange(read + new)[None]
    return Job(path, feeds, {"new": new}, options.threads, TOLERANCES[decoder.weights], REFERENCE, True)


def step_bytes(decoder: Decoder, engine: str, context: int) -> float:
    """Every weight, scale, key and value once, in the types that the engine's file and cache have."""
    half = engine in LLAMA_CPP or decoder.weights == "float16"
    float_bytes = 2 if half else 4
    weight_bytes = {"int4": 0.5 + float_bytes / BLOCK, "float16": 2, "float32": 4}[decoder.weights]
    return decoder.sizes.weights * weight_bytes + context * decoder.sizes.cached_per_token * float_bytes


def _race(
    name: str, options: argparse.Namespace, job: Job, engines: list[str], goal: float | None, context: int
) -> Iterator[str]:
    """The first engine is Ingot's. With a `context`, a run is a step, and is bound by the memory."""
    decoder, subject = DECODERS[name], engines[0]
    engines = [engine for engine in engines if engine in options.engines]
    if not engines:
        return
    if set(engines) & set(LLAMA_CPP):
        llama_cpp_files.prepare(job.path, decoder.sizes, options.model_dir)
    entries = race(job, None, [*engines, READ] if context else engines, options.rounds, options.turn_ms / 1e3)
    seconds = {engine: median(entries[engine].seconds) for engine in engines if not entries[engine].failure}
    for engine, latency in seconds.items():
        entry = entries[engine]
        line = (
            f"{engine} {entry.version}: {report.milliseconds(latency)} ms, {entry.measure} {entry.error:.1e}"
        )
        if context and (over_read := report.speedup(entries, engine, READ)):
            share = over_read.median * step_bytes(decoder, engine, context) / READ_BYTES
            line += f", {share:.0%} of {READ_BYTES / median(entries[READ].seconds) / 1e9:.0f} GB/s"
        yield line
    peer = min((engine for engine in seconds if engine != subject), key=seconds.get, default=None)
    if peer and subject in seconds:
        found = report.speedup(entries, subject, peer)
        verdict = f"; goal {goal:.2f}x{', missed' * (found.median < goal)}" if goal else ""
        yield f"**{report.speedup_cell(found)}** over {peer}{verdict}"
    if failures := [f"{engine}: {entry.failure}" for engine, entry in entries.items() if entry.failure]:
        raise BenchError("; ".join(failures))


def race_stream(part: str, read: int, new: int, name: str, options: argparse.Namespace) -> Iterator[str]:
    decoder, job = DECODERS[name], make_job(name, options, read, new)
    if callable(decoder.source):
        peers, goal = ["genai", *LLAMA_CPP], GOALS[part].get(decoder.weights)
    else:  # those two cannot run the other exports
        peers, goal = [REFERENCE], None
    return _race(name, options, replace(job, reference=peers[0]), ["ingot-stream", *peers], goal, read)


def race_loop(given: int, name: str, options: argparse.Namespace) -> Iterator[str]:
    """The cache repeats that of a short prompt. On noise, a trained model would amplify rounding."""
    job, prompt = make_job(name, options), make_job(name, options, new=REPEATED_TOKENS)
    reader = GENERATORS[REFERENCE](
        replace(prompt, threads=1)
    )  # no thread may be left when a worker is forked
    reader.append(prompt.feeds["input_ids"][0], 0)
    positions = np.arange(given) % REPEATED_TOKENS
    job.feeds.update({port: cache.take(positions, axis=2) for port, cache in reader.cache.items()})
    return _race(name, options, job, ["ingot-loop", REFERENCE], LOOP_GOAL, given)


def weigh(name: str, options: argparse.Namespace) -> Iterator[str]:
    job = make_job(name, options, read=16)
    size = sum(file.stat().st_size for file in job.path.parent.glob(f"{job.path.name}*"))
    for engine in ("ingot-stream", REFERENCE):
        with Worker(engine) as worker:
            loaded = worker.load(job)
        held, peak = (
            (total - loaded.bytes_before) / size for total in (loaded.held_bytes, loaded.peak_bytes)
        )
        yield f"{engine}: holds {held:.2f}x the file's {size / 2**20:.0f} MiB, and peaks at {peak:.2f}x"


def text_tokens(rows: int, length: int) -> np.ndarray:
    """From the excerpts of Python's language reference that `help()` shows."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(downloads.from_hub(SMOLLM2, "tokenizer.json")))
    text = " ".join(" ".join(topics[topic] for topic in ("objects", "execmodel", "types")).split())
    return np.int64(tokenizer.encode(text).ids[: rows * length]).reshape(rows, length)


def greedy_tokens(generator: Generator, prompt: np.ndarray, count: int) -> list[int]:
    generator.rewind(0)
    tokens, past = prompt.tolist(), 0
    for _ in range(count):
        logits = generator.append(np.int64(tokens[past:]), past)
        past = len(tokens)
        tokens.append(int(logits[-1].argmax()))
    return tokens[len(prompt) :]


def perplexity(generator: Generator, windows: np.ndarray) -> float:
    losses = []
    for window in windows:
        generator.rewind(0)
        for past in range(0, len(window) - 1, CHUNK):
            following = window[past + 1 : past + 1 + CHUNK]
            logits = generator.append(window[past : past + len(following)], past).astype(np.float32)
            logits -= logits.max(axis=1, keepdims=True)
            losses.append(np.log(np.exp(logits).sum(axis=1)) - logits[np.arange(len(following)), following])
    return float(np.exp(np.concatenate(losses).mean(dtype=np.float64)))


def compare_greedy(name: str, options: argparse.Namespace) -> Iterator[str]:
    if DECODERS[name].weights != "float32":
        return
    job, prompts = make_job(name, options), text_tokens(GREEDY_PROMPTS, GREEDY_PROMPT_TOKENS)
    ours, theirs = (
        np.array([greedy_tokens(generator, prompt, GREEDY_TOKENS) for prompt in prompts])
        for generator in (GENERATORS[engine](job) for engine in ("ingot-stream", REFERENCE))
    )
    yield f"{np.sum(ours == theirs)} of {ours.size} tokens are ONNX Runtime's"
    if not np.array_equal(ours, theirs):
        raise BenchError("the greedy tokens differ")


def compare_perplexity(name: str, options: argparse.Namespace) -> Iterator[str]:
    if DECODERS[name].weights == "float32" or not DECODERS[name].trained:
        return
    job, windows = make_job(name, options), text_tokens(WINDOWS, WINDOW_TOKENS)
    ours, theirs = (perplexity(GENERATORS[engine](job), windows) for engine in ("ingot-stream", REFERENCE))
    yield f"{ours:.3f} against ONNX Runtime's {theirs:.3f}: {ours / theirs - 1:+.2%}"
    if not ours <= theirs * (1 + PERPLEXITY_ALLOWANCE):
        raise BenchError(f"the perplexity is worse by more than {PERPLEXITY_ALLOWANCE:.1%}")


LOOPS = {f"loop-{given}": partial(race_loop, given) for given in (16, 256, 2048, 4096, 8000)}
PARTS: dict[str, Part] = {
    "prompt-256": partial(race_stream, "prompt-256", 0, 256),
    "token-256": partial(race_stream, "token-256", 256, 1),
    "token-2048": partial(race_stream, "token-2048", 2048, 1),
    **LOOPS,
    "memory": weigh,
    "greedy": compare_greedy,
    "perplexity": compare_perplexity,
}


def run(options: argparse.Namespace) -> bool:
    parts = {
        f"{name}, {part}": partial(PARTS[part], name, options)
        for name in options.models
        for part in options.parts
    }
    return report.print_parts(options.threads, parts)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    add_models(parser, DECODERS, ["smollm2-int4", "smollm2-float32"])
    add_names(parser, "--parts", PARTS, list(GOALS), {"loops": list(LOOPS)})
    add_names(parser, "--engines", GENERATORS, list(GENERATORS))
    add_count(parser, "--threads", 2)
    add_count(parser, "--rounds", 8)
    add_count(parser, "--turn-ms", 150, "timed part of a turn")
