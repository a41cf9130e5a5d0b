"""The Ray Data examples, each with two workers, against the same job in this process.

Ray listens on every interface and looks for cloud services, so it runs only where there is nothing but
loopback. Its processes have a namespace of their own too, so that none outlives its test.
"""

import importlib
import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile

import numpy as np
import pytest
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers

import graphs

pytestmark = pytest.mark.unsanitized

BATCH_SIZE, ROWS = 4, 48
ONLY_LOOPBACK = 'ip link set lo up && [ "$(ip -o link show up | wc -l)" = 1 ] && exec "$@"'
ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
ISOLATED += ["sh", "-c", ONLY_LOOPBACK, "sh"]


@pytest.fixture
def examples(root, monkeypatch):
    if importlib.util.find_spec("ray") is None:
        pytest.skip("Ray is not installed")
    trial = subprocess.run(["env", *ISOLATED, "true"], capture_output=True, text=True, check=False)
    if trial.returncode:
        pytest.skip(f"cannot make a network namespace for Ray: {trial.stderr.strip()}")
    monkeypatch.syspath_prepend(root / "examples" / "ray_data")
    return root / "examples" / "ray_data"


def on_ray(script, *arguments, folder):
    """The rows that the example writes. Two workers must have shared them, with one thread each."""
    env = {name: value for name, value in os.environ.items() if not re.match("RAY_|.*_PROXY$", name.upper())}
    command = [sys.executable, script, *arguments, f"--batch-size={BATCH_SIZE}", "-o", folder / "rows.jsonl"]
    with tempfile.TemporaryDirectory() as short_path:  # a socket's path has room for only 107 bytes
        env |= {"RAY_TMPDIR": short_path, "RAY_USAGE_STATS_ENABLED": "0", "INGOT_THREADS": "7"}
        done = subprocess.run([*ISOLATED, *command], env=env, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr[-6000:]
    assert re.findall(r"^worker \d+ on .*, threads: (\d+), rows", done.stderr, re.MULTILINE) == ["1", "1"]
    return [json.loads(line) for line in (folder / "rows.jsonl").read_text().splitlines()]


def alone(job, column, values):
    rows = []
    for start in range(0, len(values), BATCH_SIZE):
        batch = {column: np.array(values[start : start + BATCH_SIZE], object)}
        batch |= job(batch)
        columns = [np.asarray(column).tolist() for column in batch.values()]
        rows += [dict(zip(batch, row, strict=True)) for row in zip(*columns, strict=True)]
    return rows


def test_photos_to_labels(examples, tmp_path):
    colours = ["red", "green", "blue"]
    (tmp_path / "labels.txt").write_text("\n".join(colours))
    paths = [str(tmp_path / f"{i:02}.{['jpg', 'png', 'webp', 'JPEG'][i % 4]}") for i in range(ROWS)]
    for i, path in enumerate(paths):
        pixels = np.random.default_rng(i).integers(0, 100, (90 + i, 140, 3), np.uint8)
        pixels[..., i % 3] += 150
        Image.fromarray(pixels).save(path)
    text = """(float[n, 3, 224, 224] image) => (float[n, 3] scores)
        { c = Conv (image, w) p = GlobalAveragePool (c) f = Flatten (p) scores = Softmax (f) }"""
    weights = np.eye(3, dtype=np.float32)[..., None, None] / 9 + graphs.normal(3, 3, 3, 3) / 100
    model, labels = graphs.save(graphs.parse(text, w=weights), tmp_path), tmp_path / "labels.txt"

    rows = on_ray(examples / "label_photos.py", model, tmp_path, "--labels", labels, folder=tmp_path)
    assert [row["label"] for row in rows] == colours * (ROWS // 3)
    assert rows == alone(importlib.import_module("label_photos").Labeller(model, labels), "path", paths)


def test_text_to_embeddings(examples, tmp_path):
    words = ["[PAD]", "ingot", "copper", "tin", "bronze", "mould", "furnace", "größe"]
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "[PAD]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(vocabulary := str(tmp_path / "tokenizer.json"))
    lines = [" ".join(np.random.default_rng(i).choice(words[1:], 1 + i % 11)) for i in range(ROWS)]
    (tmp_path / "lines.txt").write_text("\r\n".join(lines) + "\r\n\r\n", encoding="utf-8-sig")
    text = """(int64[n, s] input_ids) => (float[n, s, 16] states)
        { e = Gather (table, input_ids) p = MatMul (e, w) states = Tanh (p) }"""
    model = graphs.save(graphs.parse(text, table=graphs.normal(8, 64), w=graphs.normal(64, 16) / 8), tmp_path)

    rows = on_ray(
        examples / "embed_text.py", model, tmp_path / "lines.txt", "--tokenizer", vocabulary, folder=tmp_path
    )
    assert np.linalg.norm([row["embedding"] for row in rows], axis=1) == pytest.approx(1)
    assert rows == alone(importlib.import_module("embed_text").Embedder(model, vocabulary), "text", lines)
