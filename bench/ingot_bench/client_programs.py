"""Programs that use ONNX Runtime through other people's packages, and know nothing of Ingot.

`python client_programs.py NAME FOLDER THREADS` prints each task's answer, as one line of JSON. It then reads
names of tasks, does each, and prints the seconds that it took.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

Tasks = dict[str, Callable[[], Any]]

SENTENCE = "A compiler turns a model into a few kernels, and then it runs them."
SENTENCES = [" ".join([SENTENCE] * (1 + number % 3)) + f" Take {number}." for number in range(16)]
NEW_TOKENS = 32
RATE = 16000


def session_options(threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return options


def with_and_without_binding(model: Any, task: Callable[[], Any]) -> Tasks:
    import torch

    torch.set_num_threads(1)  # its workers would spin beside the engine's

    def run(bound: bool) -> Any:
        model.use_io_binding = bound
        return task()

    return {"plain": partial(run, False), "bound": partial(run, True)}


def optimum_features(folder: Path, threads: int) -> Tasks:
    from optimum.onnxruntime import ORTModelForFeatureExtraction
    from transformers import AutoTokenizer

    model = ORTModelForFeatureExtraction.from_pretrained(folder, session_options=session_options(threads))
    feeds = AutoTokenizer.from_pretrained(folder)(SENTENCES, padding=True, return_tensors="pt")
    return with_and_without_binding(model, lambda: model(**feeds).last_hidden_state[:, 0])


def optimum_causal(folder: Path, threads: int) -> Tasks:
    from optimum.onnxruntime import ORTModelForCausalLM
    from transformers import AutoTokenizer

    model = ORTModelForCausalLM.from_pretrained(folder, session_options=session_options(threads))
    feeds = AutoTokenizer.from_pretrained(folder)(SENTENCE, return_tensors="pt")
    lengths = {"min_new_tokens": NEW_TOKENS, "max_new_tokens": NEW_TOKENS}
    return with_and_without_binding(model, lambda: model.generate(**feeds, **lengths, pad_token_id=0))


def optimum_whisper(folder: Path, threads: int) -> Tasks:
    from optimum.onnxruntime import ORTModelForSpeechSeq2Seq
    from transformers import WhisperFeatureExtractor

    model = ORTModelForSpeechSeq2Seq.from_pretrained(folder, session_options=session_options(threads))
    feeds = WhisperFeatureExtractor()(np.load(folder / "speech.npy"), sampling_rate=RATE, return_tensors="pt")
    return with_and_without_binding(model, lambda: model.generate(**feeds, max_new_tokens=NEW_TOKENS))


def sentence_transformers(folder: Path, threads: int) -> Tasks:
    import torch
    from sentence_transformers import SentenceTransformer

    torch.set_num_threads(1)
    options = {"session_options": session_options(threads), "provider": "CPUExecutionProvider"}
    model = SentenceTransformer(str(folder), backend="onnx", model_kwargs=options)
    return {"encode": lambda: model.encode(SENTENCES)}


def fastembed(folder: Path, threads: int) -> Tasks:
    from fastembed import TextEmbedding

    name = "sentence-transformers/all-MiniLM-L6-v2"
    model = TextEmbedding(name, cache_dir=str(folder), threads=threads, specific_model_path=str(folder))
    return {"embed": lambda: list(model.embed(SENTENCES))}


def kokoro(folder: Path, threads: int) -> Tasks:
    import onnxruntime
    from kokoro_onnx import Kokoro

    session = onnxruntime.InferenceSession(folder / "model.onnx", session_options(threads))
    speaker = Kokoro.from_session(session, str(folder / "voices.npz"))
    return {"speak": lambda: speaker.create("It runs them.", "seeded", trim=False)[0]}


def sherpa_vad(folder: Path, threads: int) -> Tasks:
    import sherpa_onnx

    config = sherpa_onnx.VadModelConfig(sample_rate=RATE, num_threads=threads)
    config.silero_vad.model = str(folder / "model.onnx")
    detector, speech = sherpa_onnx.VoiceActivityDetector(config, 60), np.load(folder / "speech.npy")

    def detect() -> list[list[int]]:
        detector.reset()
        for start in range(0, len(speech), 512):
            detector.accept_waveform(speech[start : start + 512])
        detector.flush()
        spans = []
        while not detector.empty():
            spans.append([detector.front.start, len(detector.front.samples)])
            detector.pop()
        return spans

    return {"detect": detect}


def sherpa_piper(folder: Path, threads: int) -> Tasks:
    import sherpa_onnx

    voice = sherpa_onnx.OfflineTtsVitsModelConfig(
        model=str(folder / "model.onnx"),
        tokens=str(folder / "tokens.txt"),
        noise_scale=0,
        noise_scale_w=0,
    )
    model = sherpa_onnx.OfflineTtsModelConfig(vits=voice, num_threads=threads)
    speaker = sherpa_onnx.OfflineTts(sherpa_onnx.OfflineTtsConfig(model=model))
    config = sherpa_onnx.GenerationConfig()
    config.phoneme_codepoints = [list(map(ord, (folder / "phonemes.txt").read_text(encoding="utf-8")))]
    return {"speak": lambda: speaker.generate(SENTENCE, config).samples}


def genai(folder: Path, threads: int) -> Tasks:
    import onnxruntime_genai as genai

    genai.disable_telemetry_events()
    config = genai.Config(str(folder))
    config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": threads}}}}))
    model = genai.Model(config)
    prompt = genai.Tokenizer(model).encode(" ".join([SENTENCE] * 4))
    length = len(prompt) + NEW_TOKENS

    def generate() -> Any:
        parameters = genai.GeneratorParams(model)
        parameters.set_search_options(min_length=length, max_length=length, do_sample=False)
        generator = genai.Generator(model, parameters)
        generator.append_tokens(prompt)
        while not generator.is_done():
            generator.generate_next_token()
        return np.array(generator.get_sequence(0))

    return {"generate": generate}


def serve(name: str, folder: str, threads: str) -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # for what the packages print
    tasks: Tasks = globals()[name](Path(folder), int(threads))
    print(json.dumps({name: np.asarray(task()).tolist() for name, task in tasks.items()}), file=replies)
    for line in sys.stdin:
        start = time.perf_counter()
        tasks[line.strip()]()
        print(time.perf_counter() - start, file=replies)


if __name__ == "__main__":
    serve(*sys.argv[1:])
