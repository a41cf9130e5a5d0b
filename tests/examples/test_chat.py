"""The chat example, on a small seeded decoder, and on SmolLM2 where the benchmark has made it."""

import importlib
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

from ingot_bench import store
from ingot_bench.decoder_models import Sizes, write_seeded

pytest.importorskip("transformers")
pytestmark = pytest.mark.unsanitized

SIZES = Sizes(layers=2, heads=4, kv_heads=2, head_size=16, intermediate=96, vocabulary=128)
WORDS = ["<end>", "user", "assistant", *(f"w{number}" for number in range(3, SIZES.vocabulary))]
TEMPLATE = "{% for each in messages %}{{ each.role }} {{ each.content }} <end> {% endfor %}assistant"
QUESTIONS = ["w5 w6 w7 " * 100, "w8 w9"]


@pytest.fixture
def folder(tmp_path):
    write_seeded(SIZES, tmp_path)
    tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(WORDS)}, "w3"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "<end>", "chat_template": TEMPLATE}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    return tmp_path


@pytest.fixture
def example(root, monkeypatch):
    monkeypatch.syspath_prepend(root / "examples")
    return importlib.import_module("chat")


def converse(root, questions, *arguments, **variables):
    command = [sys.executable, root / "examples" / "chat.py", "--temperature=0", *arguments]
    env = os.environ | {"HF_HUB_OFFLINE": "1", **variables}
    return subprocess.run(command, input="\n".join(questions), env=env, capture_output=True, text=True)


@pytest.mark.parametrize("respelt", [False, True])
def test_a_turn_reads_only_what_is_new_and_answers_as_a_new_stream_does(
    example, folder, monkeypatch, respelt
):
    chat, fresh = (example.Chat(folder, "model.onnx", temperature=0) for _ in range(2))
    chat.answer(QUESTIONS[0], 6)
    kept = len(chat.cached)
    if respelt:
        chat.messages[-1]["content"], kept = "w4 w4", kept - 6
    fresh.messages = list(chat.messages)
    lengths, read = [], chat.read
    monkeypatch.setattr(chat, "read", lambda tokens: lengths.append(len(tokens)) or read(tokens))
    for each in (chat, fresh):
        each.answer(QUESTIONS[1], 6)
    assert chat.cached == fresh.cached and sum(lengths) == len(chat.cached) - kept
    np.testing.assert_allclose(read([9]), fresh.read([9]), atol=0.05)


def test_tokens_are_drawn_by_their_chances(example, folder):
    chat = example.Chat(folder, "model.onnx", temperature=0.5)
    chat.random = np.random.default_rng(0)
    drawn = [chat.choose(np.log(np.float32([1, 2, 1e-9]))) for _ in range(1000)]
    assert np.bincount(drawn, minlength=3) == pytest.approx([200, 800, 0], abs=40)


def test_a_model_of_the_hub_is_found_in_its_cache(root, folder):
    repository, commit = folder / "hub" / "models--some--model", "0" * 40
    files = list(folder.iterdir())
    for part in ("blobs", "refs", f"snapshots/{commit}/onnx"):
        (repository / part).mkdir(parents=True)
    (repository / "refs" / "main").write_text(commit)
    for number, file in enumerate(files):
        link = repository / "snapshots" / commit / ("onnx" if ".onnx" in file.name else "") / file.name
        link.symlink_to(os.path.relpath(file.rename(repository / "blobs" / str(number)), link.parent))
    done = converse(root, QUESTIONS, "some/model", "--max-tokens=6", HF_HUB_CACHE=str(folder / "hub"))
    assert done.returncode == 0, done.stderr
    assert [len(line.split()) for line in done.stdout.splitlines()] == [6, 6]


def test_a_missing_decoder_is_named(example, folder, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["chat.py", str(folder), "--file=absent.onnx"])
    with pytest.raises(SystemExit, match=r"has no absent\.onnx"):
        example.main()


def test_smollm2_remembers_the_last_turn(root):
    folder = store.default_folder() / "smollm2-int4"
    if not folder.exists():
        pytest.skip("SmolLM2 is not downloaded: `bench/run decoders --parts memory` makes it")
    done = converse(root, ["What is the capital of France?", "Which river flows through it?"], folder)
    assert done.returncode == 0, done.stderr
    assert "Paris" in done.stdout and "Seine" in done.stdout
