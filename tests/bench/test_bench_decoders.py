"""The benchmark of language models, on a small seeded one, without onnxruntime-genai and llama.cpp."""

import re
from functools import partial

import numpy as np
import pytest

from ingot_bench import decoders
from ingot_bench.__main__ import main, make_parser
from ingot_bench.decoder_engines import DECODER_ENGINES, GENERATORS, STEPS
from ingot_bench.decoder_models import DECODERS, Decoder, Sizes, write_seeded
from ingot_bench.llama_cpp_files import q4_0_rows

SIZES = Sizes(layers=2, heads=4, kv_heads=2, head_size=16, intermediate=96, vocabulary=128)


@pytest.fixture
def arguments(tmp_path, monkeypatch):
    monkeypatch.setitem(DECODERS, "small", Decoder(SIZES, "int4", partial(write_seeded, SIZES)))
    monkeypatch.setattr("ingot_bench.engines.READ_BYTES", 1 << 20)
    return ["decoders", "--models", "small", "--model-dir", str(tmp_path), "--threads=1", "--turn-ms=1"]


@pytest.fixture
def make_job(arguments):
    return partial(decoders.make_job, "small", make_parser().parse_args(arguments))


def test_a_race_reports_both_engines_and_their_ratio(arguments, capsys):
    assert main([*arguments, "--rounds=2", "--parts", "loop-16"]) == 0
    _, ours, theirs, ratio = capsys.readouterr().out.splitlines()
    assert re.fullmatch(r"- small, loop-16: ingot-loop .* ms, cosine distance .*% of \d+ GB/s", ours)
    assert "onnxruntime-loop" in theirs
    assert re.search(r"\*\* over onnxruntime-loop; goal 1.20x", ratio)


def test_a_wrong_engine_fails_the_race(arguments, capsys, monkeypatch):
    def forgetful(job):
        job.feeds["past_key_values.0.value"][:] = 9
        return DECODER_ENGINES["onnxruntime-loop"](job)

    monkeypatch.setitem(DECODER_ENGINES, "ingot-loop", forgetful)
    assert main([*arguments, "--rounds=1", "--parts", "loop-16"]) == 1
    assert "FAILED: ingot-loop: cosine distance" in capsys.readouterr().out


@pytest.mark.parametrize("engine", ["ingot-loop", "ingot-stream"])
@pytest.mark.parametrize(("read", "new", "period"), [(300, 1, STEPS), (0, 8, 1)])
def test_timed_runs_come_back_to_the_same_context(make_job, engine, read, new, period):
    session = DECODER_ENGINES[engine](make_job(read=read, new=new))
    first = session.run().copy()
    repeats = []
    for _ in range(period):
        session.prepare()
        repeats.append(np.array_equal(session.run(), first))
    assert repeats == [False] * (period - 1) + [True]


def test_greedy_tokens_and_perplexity_agree_with_one_run_of_the_whole_text(make_job):
    generator = GENERATORS["onnxruntime-loop"](make_job())
    prompt = np.arange(3, 290) % SIZES.vocabulary
    text = np.int64([*prompt, *decoders.greedy_tokens(generator, prompt, 4)])
    found = decoders.perplexity(generator, text[None])
    generator.rewind(0)
    logits = generator.append(text[:-1], 0)
    assert logits[-4:].argmax(axis=1).tolist() == text[-4:].tolist()
    chances = np.exp(logits)[np.arange(len(logits)), text[1:]] / np.exp(logits).sum(axis=1)
    assert found == pytest.approx(np.exp(-np.log(chances).mean()), rel=1e-3)


def test_q4_0_pairs_weights_half_a_block_apart():
    weights = np.random.default_rng(0).integers(16, size=32, dtype=np.uint8)
    (row,) = q4_0_rows((weights[::2] | weights[1::2] << 4).reshape(1, 1, 16), np.float32([[-0.5]]))
    assert row[:2].view(np.float16) == -0.5
    assert [*row[2:] & 15, *row[2:] >> 4] == weights.tolist()
