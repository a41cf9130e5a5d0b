"""Chats with a language model: pip install transformers jinja2; python examples/chat.py

MODEL is a repository of the Hugging Face hub, or a folder, with a tokenizer and an ONNX decoder as
optimum or onnxruntime-genai exports them. Each line of the input is one turn. This makes a folder in 4 bits:

    python -m onnxruntime_genai.models.builder -m HuggingFaceTB/SmolLM2-135M-Instruct -p int4 -e cpu \\
        -o FOLDER --extra_options hf_token=false
"""

import argparse
import os
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download
from transformers import AutoTokenizer, TextStreamer

import ingot

CHUNK = 256  # tokens to a run; a run gives logits for each, and they are large


class Chat:
    def __init__(self, folder: Path, file: str, temperature: float) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        self.model = ingot.load(folder / file)
        self.stream = self.model.stateful()
        self.temperature = temperature
        self.random = np.random.default_rng()
        self.messages: list[dict[str, str]] = []
        self.cached: list[int] = []  # the tokens whose keys and values the stream holds

    def read(self, tokens: list[int]) -> np.ndarray:
        """Adds tokens to the cache, and returns the logits of the one that follows."""
        total = len(self.cached) + len(tokens)
        feeds = {"input_ids": np.int64([tokens]), "attention_mask": np.ones((1, total), np.int64)}
        if any(port.name == "position_ids" for port in self.model.inputs):
            feeds["position_ids"] = np.arange(len(self.cached), total)[None]
        logits = self.stream.run(feeds)["logits"][0, -1]
        self.cached += tokens
        return logits

    def choose(self, logits: np.ndarray) -> int:
        if self.temperature == 0:
            return int(logits.argmax())
        weights = np.exp((np.float64(logits) - logits.max()) / self.temperature)
        return int(self.random.choice(len(weights), p=weights / weights.sum()))

    def answer(self, question: str, most_tokens: int) -> None:
        """Prints the answer as it comes."""
        self.messages.append({"role": "user", "content": question})
        prompt = self.tokenizer.apply_chat_template(self.messages, add_generation_prompt=True)["input_ids"]
        # The template may spell the last answer with other tokens than the model chose.
        self.cached = os.path.commonprefix([self.cached, prompt[:-1]])  # noqa: RUF071
        self.stream.rewind(len(self.cached))
        for start in range(len(self.cached), len(prompt), CHUNK):
            logits = self.read(prompt[start : start + CHUNK])
        printer = TextStreamer(self.tokenizer)
        for _ in range(most_tokens):
            token = self.choose(logits)
            if token == self.tokenizer.eos_token_id:
                break
            printer.put(np.array([token]))
            logits = self.read([token])
        printer.end()
        self.messages.append(
            {"role": "assistant", "content": self.tokenizer.decode(self.cached[len(prompt) :])}
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM2-135M-Instruct", metavar="MODEL")
    parser.add_argument("--file", help="the decoder (default: model.onnx, or else onnx/model.onnx)")
    parser.add_argument("--temperature", type=float, default=0.2, help="0 takes the likeliest token")
    parser.add_argument("--max-tokens", type=int, default=256, help="in one answer")
    options = parser.parse_args()
    if not options.temperature >= 0:
        parser.error("the temperature must be 0 or more")

    files = [options.file] if options.file else ["model.onnx", "onnx/model.onnx"]
    folder = Path(options.model)
    if not folder.is_dir():
        wanted = ["*.json", "*.jinja", *(f"{file}*" for file in files)]  # weights may lie beside the decoder
        folder = Path(snapshot_download(options.model, allow_patterns=wanted))
    found = [file for file in files if (folder / file).exists()]
    if not found:
        sys.exit(f"{options.model} has no {' or '.join(files)}; --help shows how to export a decoder")
    chat = Chat(folder, found[0], options.temperature)
    while True:
        chat.answer(input("> " if sys.stdin.isatty() else ""), options.max_tokens)


if __name__ == "__main__":
    try:
        main()
    except (EOFError, KeyboardInterrupt):
        pass
    except (ingot.Error, OSError) as error:
        sys.exit(str(error))
