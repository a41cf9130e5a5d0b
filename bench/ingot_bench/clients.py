"""`clients`: packages that were written for ONNX Runtime, as they are and under `ingot exec`."""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import wave
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import onnx

from . import BenchError, client_programs, decoder_models, downloads, report, store
from .catalogue import MODELS
from .options import add_count, add_model_dir, add_names
from .race import Entry
from .rounds import take_turns

# They go into folders of their own, without what they declare: optimum needs an older transformers than the
# benchmark has, and neither folder may hold a second PyTorch or ONNX Runtime.
_REQUESTS = "requests urllib3 certifi charset-normalizer joblib cloudpickle"
PACKAGES = {
    "optimum": "optimum==2.1.0 optimum-onnx==0.1.0 sentence-transformers==5.7.0 transformers==4.57.6 "
    f"huggingface_hub==0.36.2 tokenizers==0.22.2 scikit-learn scipy threadpoolctl narwhals {_REQUESTS}",
    "others": "fastembed==0.10.1 kokoro-onnx==0.6.1 sherpa-onnx==2.0.4 sherpa-onnx-core==2.0.4 loguru mmh3 "
    f"py-rust-stemmers==0.1.* espeakng-loader phonemizer attrs dlinfo {_REQUESTS}",
}
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
EXPORT_GPT2 = """
import sys
from optimum.exporters.onnx import main_export
main_export(*sys.argv[1:], task="text-generation-with-past", do_validation=False)
"""


def environment(packages: str, options: argparse.Namespace) -> dict[str, str]:
    def install(folder: Path) -> None:
        pip = sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder
        store.run_to_make(packages, *pip, *PACKAGES[packages].split())

    folder = store.made((options.package_dir or options.model_dir / "clients") / packages, install)
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), os.environ["PYTHONPATH"]])}


# ---- Each client's files ----


def copy_from_hub(repository: str, files: str, folder: Path) -> None:
    for file in files.split():
        path = folder / file.removeprefix("onnx/")
        path.parent.mkdir(exist_ok=True)
        shutil.copyfile(downloads.from_hub(repository, file), path)


def write_speech(folder: Path) -> None:
    """Three sentences, with a second of silence round each."""
    silence = np.zeros(client_programs.RATE)
    subprocess.run(["espeak-ng", "-w", folder / "speech.wav", client_programs.SENTENCE], check=True)
    with wave.open(str(folder / "speech.wav")) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 32768
        times = np.arange(0, len(samples), file.getframerate() / client_programs.RATE)
    sentence = np.interp(times, np.arange(len(samples)), samples)
    np.save(folder / "speech.npy", np.concatenate([silence, *[sentence, silence] * 3], dtype=np.float32))


def minilm(options: argparse.Namespace, folder: Path) -> None:
    copy_from_hub("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", folder)
    copy_from_hub(MINILM, "config.json modules.json 1_Pooling/config.json sentence_bert_config.json", folder)
    copy_from_hub(MINILM, "tokenizer.json tokenizer_config.json special_tokens_map.json", folder)


def distilgpt2(options: argparse.Namespace, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as source:
        files = "config.json model.safetensors tokenizer.json vocab.json merges.txt"
        copy_from_hub("distilbert/distilgpt2", files, Path(source))
        command = sys.executable, "-c", EXPORT_GPT2, source, folder
        store.run_to_make(folder.name, *command, env=environment("optimum", options))


def whisper(options: argparse.Namespace, folder: Path) -> None:
    """Without the decoder's attention maps, which optimum cannot bind on any engine."""
    copy_from_hub("Xenova/whisper-tiny", "onnx/encoder_model.onnx", folder)
    model = onnx.load(downloads.from_hub("Xenova/whisper-tiny", "onnx/decoder_model_merged.onnx"))
    for port in [port for port in model.graph.output if "attentions" in port.name]:
        model.graph.output.remove(port)
    onnx.save(model, folder / "decoder_model_merged.onnx")
    copy_from_hub("openai/whisper-tiny", "config.json generation_config.json", folder)
    write_speech(folder)


def kokoro(options: argparse.Namespace, folder: Path) -> None:
    """With a seeded voice, and with the phases of its source zeroed once they are computed.

    Many are the phases of rounding errors, so with them no two engines agree, nor ONNX Runtime with itself
    at two levels of optimisation. One difference is systematic: the first bin is real, and the exported atan2
    gives a negative one the phase -pi, where ONNX Runtime's rounding error gives pi, as PyTorch does.
    Changing the Greater after the STFT to GreaterOrEqual gives pi on Ingot too.
    """
    model = onnx.load(downloads.from_hub("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"))
    phases = "/decoder/decoder/generator/Where_1_output_0"
    (index,) = (index for index, node in enumerate(model.graph.node) if phases in node.output)
    model.graph.node[index].output[0] = "phases"
    model.graph.node.insert(index + 1, onnx.helper.make_node("Sub", ["phases", "phases"], [phases]))
    onnx.save(model, folder / "model.onnx")
    style = np.random.default_rng(0).normal(0, 0.1, (1, 1, 256))
    np.savez(folder / "voices.npz", seeded=style.astype(np.float32))


def silero(options: argparse.Namespace, folder: Path) -> None:
    shutil.copyfile(store.fetch(MODELS["silero-vad-published"], options.model_dir), folder / "model.onnx")
    write_speech(folder)


def piper(options: argparse.Namespace, folder: Path) -> None:
    """sherpa-onnx wants the voice's config in its metadata, and its phonemes in a file."""
    voice = MODELS["piper-published"]
    config = json.loads(downloads.from_hub(voice.source, f"{voice.file}.json").read_text(encoding="utf-8"))
    model = onnx.load(store.fetch(voice, options.model_dir))
    metadata = {"model_type": "vits", "comment": "piper", "language": "English", "has_espeak": "1"}
    metadata |= {"voice": config["espeak"]["voice"], "n_speakers": str(config["num_speakers"])}
    onnx.helper.set_model_props(model, metadata | {"sample_rate": str(config["audio"]["sample_rate"])})
    onnx.save(model, folder / "model.onnx")
    lines = (f"{phoneme} {ids[0]}\n" for phoneme, ids in config["phoneme_id_map"].items())
    (folder / "tokens.txt").write_text("".join(lines), encoding="utf-8")
    spoken = subprocess.check_output(["espeak-ng", "-q", "--ipa", "-ven-us", client_programs.SENTENCE])
    (folder / "phonemes.txt").write_bytes(b" ".join(spoken.split()))


@dataclass(frozen=True)
class Client:
    program: Callable[[Path, int], client_programs.Tasks]
    packages: str
    files: Callable[[argparse.Namespace, Path], None] | str  # fills a folder; or else a decoder's name
    limit: float = 1e-4  # of the answer's relative L2 error; tokens and positions must be equal

    def folder(self, options: argparse.Namespace) -> Path:
        if isinstance(self.files, str):
            return decoder_models.fetch(self.files, options.model_dir).parent
        return store.made(options.model_dir / f"{self.files.__name__}-client", partial(self.files, options))


CLIENTS = {
    "optimum-features": Client(client_programs.optimum_features, "optimum", minilm),
    "optimum-causal": Client(client_programs.optimum_causal, "optimum", distilgpt2, 0),
    "optimum-whisper": Client(client_programs.optimum_whisper, "optimum", whisper, 0),
    "sentence-transformers": Client(client_programs.sentence_transformers, "optimum", minilm),
    "fastembed": Client(client_programs.fastembed, "others", minilm),
    # It takes sines of angles near 10,000, whose last bit is worth 0.001.
    "kokoro": Client(client_programs.kokoro, "others", kokoro, 1e-2),
    "sherpa-vad": Client(client_programs.sherpa_vad, "others", silero, 0),
    "sherpa-piper": Client(client_programs.sherpa_piper, "others", piper),
    "genai-float32": Client(client_programs.genai, "others", "smollm2-float32", 0),
    "genai-int4": Client(client_programs.genai, "others", "smollm2-int4", 0),
}


# ---- The race ----


class Program:
    """A client's process. It is stopped between its turns, so that its spinning threads take no core."""

    def __init__(self, command: list[Any], env: dict[str, str], stack: ExitStack) -> None:
        self._log = stack.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._log}
        self._process = subprocess.Popen(command, env=env, text=True, process_group=0, **pipes)
        stack.enter_context(self._process)
        stack.callback(self._signal, signal.SIGKILL)

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, number)

    def _messages(self) -> str:
        self._log.seek(0)
        return self._log.read()[-3000:]

    def reply(self) -> Any:
        if not (line := self._process.stdout.readline()):
            raise BenchError(f"it ended with status {self._process.wait()}:\n{self._messages()}")
        self._signal(signal.SIGSTOP)
        return json.loads(line)

    def time(self, task: str, seconds: float) -> float:
        """The median of as many runs as fill that time, and at least one."""
        times: list[float] = []
        while sum(times) < seconds:
            self._signal(signal.SIGCONT)
            print(task, file=self._process.stdin, flush=True)
            times.append(self.reply())
        return median(times)

    def finish(self) -> None:
        self._signal(signal.SIGCONT)
        self._process.stdin.close()
        if self._process.wait() or "without reaching Ingot" in self._messages():
            raise BenchError(f"it ended with status {self._process.returncode}:\n{self._messages()}")


def relative_error(ours: Any, theirs: Any) -> float:
    if np.shape(ours) != np.shape(theirs) or not np.any(theirs):
        raise BenchError(f"the answers are empty, or of the shapes {np.shape(ours)} and {np.shape(theirs)}")
    return float(np.linalg.norm(np.subtract(ours, theirs)) / np.linalg.norm(theirs))


def race(client: Client, options: argparse.Namespace) -> Iterator[str]:
    script = [sys.executable, "-P", client_programs.__file__, client.program.__name__]
    script += [client.folder(options), str(options.threads)]
    env = environment(client.packages, options) | {"HF_HUB_OFFLINE": "1"}
    commands = {"ingot": [options.ingot, "exec", *script], "onnxruntime": script}
    with ExitStack() as stack:
        programs = {engine: Program(command, env, stack) for engine, command in commands.items()}
        ours, theirs = (program.reply() for program in programs.values())
        errors = {task: relative_error(ours[task], theirs[task]) for task in theirs}
        for task, error in errors.items():
            turns = {name: partial(each.time, task, options.turn_ms / 1e3) for name, each in programs.items()}
            entries = {name: Entry(seconds=each) for name, each in take_turns(turns, options.rounds).items()}
            times = " against ".join(report.milliseconds(median(e.seconds)) for e in entries.values())
            speed = report.speedup_cell(report.speedup(entries, *programs))
            yield f"{task}: **{speed}**, {times} ms, relative error {error:.1e}"
        for program in programs.values():
            program.finish()
    if not all(error <= client.limit for error in errors.values()):
        raise BenchError(f"the error is over {client.limit:g}")


def run(options: argparse.Namespace) -> bool:
    parts = {name: partial(race, CLIENTS[name], options) for name in options.clients}
    return report.print_parts(options.threads, parts)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    add_names(parser, "--clients", CLIENTS, list(CLIENTS))
    add_model_dir(parser)
    parser.add_argument(
        "--package-dir", type=Path, metavar="DIR", help="where the clients go (default: among the models)"
    )
    installed = Path(sysconfig.get_path("scripts"), "ingot")
    parser.add_argument("--ingot", default=installed, help="the command (default: %(default)s)")
    add_count(parser, "--threads", 2)
    add_count(parser, "--rounds", 8)
    add_count(parser, "--turn-ms", 150, "least length of a turn")
