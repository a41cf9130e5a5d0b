"""How each engine extends and rewinds a language model's cache. A library is imported only where it runs."""

import itertools
import json
import logging
from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np

from . import BenchError
from .accuracy import Tensors
from .engines import Job, Session, load_ingot, load_onnxruntime
from .inputs import CACHE_PREFIX
from .llama_cpp_files import gguf_path

CHUNK = 256  # tokens to a run, while the context is read
STEPS = 16  # timed in a row before the cache is rewound


class Generator(Protocol):
    version: str

    def append(self, tokens: np.ndarray, past: int) -> np.ndarray:
        """Runs `tokens` after the `past` in the cache. Returns rows of logits, at least the last token's."""

    def rewind(self, length: int) -> None: ...


def _caches(job: Job) -> Tensors:
    return {name: tensor for name, tensor in job.feeds.items() if name.startswith(CACHE_PREFIX)}


def _given(job: Job) -> int:
    """How many positions the job's caches hold."""
    return next(iter(_caches(job).values())).shape[2]


def _capacity(job: Job) -> int:
    return job.feeds["input_ids"].size + STEPS


def _feeds(job: Job, tokens: np.ndarray, past: int) -> Tensors:
    feeds = {"input_ids": tokens[None], "attention_mask": np.ones((1, past + len(tokens)), np.int64)}
    if "position_ids" in job.feeds:
        feeds["position_ids"] = np.arange(past, past + len(tokens))[None]
    return feeds


class IngotStream:
    def __init__(self, job: Job) -> None:
        import ingot

        self.version, self._job = ingot.__version__, job
        self._stream = load_ingot(job.path, job.threads, jit=True).stateful()
        self.rewind = self._stream.rewind

    def append(self, tokens: np.ndarray, past: int) -> np.ndarray:
        return self._stream.run(_feeds(self._job, tokens, past))["logits"][0]


class Loop:
    """Feeds each run's `present` to the next, as optimum does. Only it can start from a given cache."""

    def __init__(self, job: Job, version: str, run: Callable[[Tensors], Tensors]) -> None:
        self.version, self._job, self._run, self.cache = version, job, run, _caches(job)
        self._presents = {name: name.replace(CACHE_PREFIX, "present") for name in self.cache}

    def append(self, tokens: np.ndarray, past: int) -> np.ndarray:
        outputs = self._run(_feeds(self._job, tokens, past) | self.cache)
        self.cache = {name: outputs[present] for name, present in self._presents.items()}
        return outputs["logits"][0]

    def rewind(self, length: int) -> None:
        self.cache = {name: tensor[:, :, :length].copy() for name, tensor in self.cache.items()}


def _ingot_loop(job: Job) -> Loop:
    import ingot

    return Loop(job, ingot.__version__, load_ingot(job.path, job.threads, jit=True).run)


def _onnxruntime_loop(job: Job) -> Loop:
    import onnxruntime

    session = load_onnxruntime(job.path, job.threads, {})
    names = [output.name for output in session.get_outputs()]
    return Loop(
        job, onnxruntime.__version__, lambda feeds: dict(zip(names, session.run(names, feeds), strict=True))
    )


class Genai:
    def __init__(self, job: Job) -> None:
        import onnxruntime_genai as genai

        genai.disable_telemetry_events()
        self.version = genai.__version__
        config = genai.Config(str(job.path.parent))
        config.clear_providers()
        options = {"session_options": {"intra_op_num_threads": job.threads}}
        config.overlay(json.dumps({"model": {"decoder": options}}))
        self._model = genai.Model(config)
        parameters = genai.GeneratorParams(self._model)
        parameters.set_search_options(max_length=_capacity(job), past_present_share_buffer=True)
        self._generator = genai.Generator(self._model, parameters)
        self.rewind = self._generator.rewind_to

    def append(self, tokens: np.ndarray, past: int) -> np.ndarray:
        self._generator.append_tokens(tokens.astype(np.int32))
        return self._generator.get_logits()[0]


class LlamaCpp:
    """Through its C API, since the `Llama` class needs a vocabulary."""

    def __init__(self, job: Job, flash: bool) -> None:
        import llama_cpp as llama

        logging.getLogger("llama-cpp-python").setLevel(logging.CRITICAL)
        llama.llama_backend_init()
        self._llama, self.version = llama, llama.__version__
        path = gguf_path(job.path)
        model = llama.llama_model_load_from_file(bytes(path), llama.llama_model_default_params())
        if not model:
            raise BenchError(f"could not load {path}")
        options = llama.llama_context_default_params()
        options.n_ctx = _capacity(job)
        options.n_threads = options.n_threads_batch = job.threads
        options.flash_attn_type = (
            llama.LLAMA_FLASH_ATTN_TYPE_ENABLED if flash else llama.LLAMA_FLASH_ATTN_TYPE_DISABLED
        )
        self._context = llama.llama_init_from_model(model, options)
        self._vocabulary = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))

    def append(self, tokens: np.ndarray, past: int) -> np.ndarray:
        llama = self._llama
        ids = np.ctypeslib.as_ctypes(tokens.astype(np.int32))
        if status := llama.llama_decode(self._context, llama.llama_batch_get_one(ids, len(tokens))):
            raise BenchError(f"llama_decode returned {status}")
        return np.ctypeslib.as_array(llama.llama_get_logits_ith(self._context, -1), (1, self._vocabulary))

    def rewind(self, length: int) -> None:
        self._llama.llama_memory_seq_rm(self._llama.llama_get_memory(self._context), 0, length, -1)


GENERATORS: dict[str, Callable[[Job], Generator]] = {
    "ingot-stream": IngotStream,
    "ingot-loop": _ingot_loop,
    "onnxruntime-loop": _onnxruntime_loop,
    "genai": Genai,
    "llama.cpp": partial(LlamaCpp, flash=False),
    "llama.cpp-flash": partial(LlamaCpp, flash=True),
}


def _open(make: Callable[[Job], Generator], job: Job) -> Session:
    """Reads all of `input_ids` but the last `new`, which are what is timed."""
    generator = make(job)
    context, new = np.split(job.feeds["input_ids"][0], [-job.symbols["new"]])
    start = _given(job) + len(context)
    for first in range(0, len(context), CHUNK):
        generator.append(context[first : first + CHUNK], _given(job) + first)
    pasts = itertools.cycle(range(start, start + (STEPS if len(new) == 1 else 1)))
    past = next(pasts)

    def run() -> np.ndarray:
        return generator.append(new, past)

    def prepare() -> None:
        nonlocal past
        past = next(pasts)
        if past == start:
            generator.rewind(start)

    def outputs() -> Tensors:
        logits = run()[-1:].astype(np.float32)
        return {"logits": logits - logits.mean()}  # a large common offset would make any two look alike

    return Session(generator.version, run, outputs, prepare=prepare)


DECODER_ENGINES = {name: partial(_open, make) for name, make in GENERATORS.items()}
