"""Packages that were written for ONNX Runtime, unmodified, give the same results on Ingot."""

import importlib.util
import json
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
import onnx
import pytest
import tokenizers
from PIL import Image, ImageDraw, ImageFont

import graphs
import ingot
from programs import output

pytestmark = pytest.mark.unsanitized

RATE = 16000
LINES = ["Ingot reads this line", "Invoice 20481", "Total due 736.50"]

ON_INGOT = """
import ingot
ingot.install_as_onnxruntime()
"""
REPORT = """
import json
print(json.dumps([result, "onnxruntime_pybind11_state" in open("/proc/self/maps").read()]))
"""
READ_TEXT = """
import sys
from rapidocr_onnxruntime import RapidOCR
result = [[box, text, float(score)] for box, text, score in RapidOCR()(sys.argv[1])[0]]
"""
FIND_SPEECH = """
import sys, numpy, torch, silero_vad as vad
audio = torch.from_numpy(numpy.load(sys.argv[1]))
result = []
for options, rate in ({}, 16000), ({}, 8000), ({"opset_version": 15}, 16000):
    model, samples = vad.load_silero_vad(onnx=True, **options), audio[:: 16000 // rate]
    spans = vad.get_speech_timestamps(samples, model, sampling_rate=rate, return_seconds=True)
    result.append([spans, model.audio_forward(samples, rate).tolist()])
model = vad.load_silero_vad(sequence=True)
spans = vad.get_speech_timestamps_sequence(audio, model, return_seconds=True)
result.append([spans, model.audio_forward(audio.numpy()).tolist()])
"""
SHERPA = """
import sys, numpy, sherpa_onnx
config = sherpa_onnx.VadModelConfig(sample_rate=16000)
config.silero_vad.model = sys.argv[1]
detector, audio, result = sherpa_onnx.VoiceActivityDetector(config, 60), numpy.load(sys.argv[2]), []
for start in range(0, len(audio), 512):
    detector.accept_waveform(audio[start : start + 512])
while not detector.empty():
    result.append([detector.front.start, len(detector.front.samples)])
    detector.pop()
"""
EMBED = """
import sys, fastembed
name = "sentence-transformers/all-MiniLM-L6-v2"
model = fastembed.TextEmbedding(name, cache_dir=sys.argv[1], specific_model_path=sys.argv[1])
result = [vector.tolist() for vector in model.embed(sys.argv[2:])]
"""


def folder_of(package):
    spec = importlib.util.find_spec(package)
    if spec is None:
        pytest.skip(f"{package} is not installed")
    return Path(spec.origin).parent


def on_both(program, argument):
    """The program's `result` on Ingot, and on ONNX Runtime."""
    (ours, loaded_the_real_one), (theirs, is_real) = (
        json.loads(output(sys.executable, "-c", start + program + REPORT, argument))
        for start in (ON_INGOT, "")
    )
    assert is_real and not loaded_the_real_one
    return ours, theirs


def under_exec_and_not(cli, program, *arguments):
    command = sys.executable, "-c", program + REPORT, *arguments
    done = cli("exec", *command)
    assert "without reaching Ingot" not in done.stderr
    return json.loads(done.stdout)[0], json.loads(output(*command))[0]


@pytest.fixture
def speech(tmp_path):
    """Two phrases, with two seconds of faint noise before, between and after them."""
    parts = [np.zeros(2 * RATE)]
    for phrase in "A compiler turns models into kernels", "and then it runs them":
        subprocess.run(["espeak-ng", "-w", tmp_path / "phrase.wav", phrase], check=True)
        with wave.open(str(tmp_path / "phrase.wav")) as file:
            samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 32768
            times = np.arange(0, len(samples), file.getframerate() / RATE)
        parts += [np.interp(times, np.arange(len(samples)), samples), parts[0]]
    audio = np.concatenate(parts)
    return (audio + np.random.default_rng(0).normal(0, 0.002, len(audio))).astype(np.float32)


def test_rapidocr_reads_a_picture_of_text(tmp_path):
    folder_of("rapidocr_onnxruntime")
    picture = Image.new("RGB", (640, 300), "white")
    for row, line in enumerate(LINES):
        ImageDraw.Draw(picture).text((40, 40 + 80 * row), line, "black", ImageFont.load_default(40))
    picture.save(tmp_path / "text.png")

    ours, theirs = on_both(READ_TEXT, tmp_path / "text.png")
    assert [text.replace(" ", "") for _, text, _ in ours] == [line.replace(" ", "") for line in LINES]
    assert [line[:2] for line in ours] == [line[:2] for line in theirs]
    assert [line[2] for line in ours] == pytest.approx([line[2] for line in theirs], abs=1e-4)


def test_silero_vad_finds_speech(speech, tmp_path):
    folder_of("silero_vad")
    folder_of("torch")
    np.save(tmp_path / "speech.npy", speech)
    for ours, theirs in zip(*on_both(FIND_SPEECH, tmp_path / "speech.npy"), strict=True):
        assert ours[0] == theirs[0] and len(ours[0]) == 2
        assert ours[0][0]["start"] == pytest.approx(2, abs=0.3)
        np.testing.assert_allclose(ours[1], theirs[1], atol=1e-4)


def test_silero_vads_model_hears_speech_without_pytorch(speech):
    import onnxruntime

    def probabilities(runtime):
        session = runtime.InferenceSession(folder_of("silero_vad") / "data" / "silero_vad.onnx")
        state = np.zeros((2, 1, 128), np.float32)
        for window in np.lib.stride_tricks.sliding_window_view(speech, 64 + 512)[::512]:
            heard, state = session.run(None, {"input": window[None], "state": state, "sr": np.array(RATE)})
            yield heard.item()

    ours = list(probabilities(ingot))
    assert max(ours[:50]) < 0.5 < np.median(ours[70:110])
    np.testing.assert_allclose(ours, list(probabilities(onnxruntime)), atol=1e-4)


def test_sherpa_onnx_finds_speech_through_the_c_table(cli, speech, tmp_path):
    folder_of("sherpa_onnx")
    np.save(tmp_path / "speech.npy", speech)
    model = folder_of("silero_vad") / "data" / "silero_vad.onnx"
    ours, theirs = under_exec_and_not(cli, SHERPA, model, tmp_path / "speech.npy")
    assert ours == theirs and len(ours) == 2


def test_fastembed_embeds_text(cli, tmp_path):
    folder_of("fastembed")
    words = ["[PAD]", *" ".join(LINES).split()]
    vocabulary = {word: number for number, word in enumerate(words)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "[PAD]"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "tokenizer_config.json").write_text('{"model_max_length": 16, "pad_token": "[PAD]"}')
    text = """(int64[b, s] input_ids, int64[b, s] attention_mask) => (float[b, s, 384] states)
        { rows = Gather (table, input_ids) states = Tanh (rows) }"""
    onnx.save(graphs.parse(text, table=graphs.normal(len(words), 384)), tmp_path / "model.onnx")
    ours, theirs = under_exec_and_not(cli, EMBED, tmp_path, *LINES)
    assert np.shape(ours) == (3, 384)
    np.testing.assert_allclose(ours, theirs, atol=1e-6)
