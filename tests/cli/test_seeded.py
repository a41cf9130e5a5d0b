"""The inputs that are made for a user who gives none."""

import ml_dtypes
import numpy as np
import pytest

import graphs


@pytest.fixture
def seeded(cli, tmp_path):
    """The inputs made for a model with these ports, and what was said about them."""

    def make(ports, *options):
        nodes = [graphs.node("Identity", [name], [f"{name}.out"]) for name in ports]
        model = graphs.build(nodes, ports, [f"{name}.out" for name in ports])
        done = cli("run", graphs.save(model, tmp_path), "-o", tmp_path, "--no-jit", *options)
        return {name: np.load(tmp_path / f"{name}.out.npy") for name in ports}, done.stderr

    return make


def test_a_transformers_inputs(seeded):
    names = ["input_ids", "attention_mask", "token_type_ids", "position_ids"]
    ports = {name: ("int64", ["batch_size", "sequence_length"]) for name in names}
    ports["past_key"] = ("float32", ["batch_size", 12, "past_sequence_length", 64])
    inputs, said = seeded(ports)
    assert "input_ids  int64 [batch_size=1, sequence_length=128]" in said
    assert inputs["input_ids"].min() >= 0 and len(np.unique(inputs["input_ids"])) > 20
    assert (inputs["attention_mask"] == 1).all() and (inputs["token_type_ids"] == 0).all()
    assert inputs["position_ids"].tolist() == [list(range(128))]
    assert inputs["past_key"].shape == (1, 12, 0, 64)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, ml_dtypes.bfloat16])
def test_an_image_is_uniform_and_the_same_each_time(seeded, dtype):
    ports = {"pixels": (dtype, ["n", "c", "h", "w"])}
    first, second = (seeded(ports)[0]["pixels"].astype(np.float64) for _ in range(2))
    assert first.shape == (1, 3, 224, 224) and (first == second).all()
    assert first.min() >= 0 and first.max() < 1 and first.mean() == pytest.approx(0.5, abs=0.01)


def test_dim_chooses_a_size(seeded):
    inputs, said = seeded({"x": ("float32", ["batch", "seq"])}, "--dim", "seq=7")
    assert inputs["x"].shape == (1, 7) and "[batch=1, 7]" in said


def test_a_name_stays_on_its_line(cli, tmp_path):
    model = graphs.build([graphs.node("Neg", ["a\nb"], ["y"])], {"a\nb": ("float32", ["c\nd"])}, ["y"])
    said = cli("run", graphs.save(model, tmp_path), "--no-jit").stderr
    assert said.splitlines()[1:] == ["  a\\x0ab  float32 [c\\x0ad=128]"]


@pytest.mark.parametrize("rows", [1, 2, 30])
def test_ids_fit_a_small_table(cli, tmp_path, rows):
    text = "(int64[batch, seq] ids) => (float[batch, seq, 4] y) { y = Gather (table, ids) }"
    done = cli("run", graphs.save(graphs.parse(text, table=graphs.normal(rows, 4)), tmp_path))
    assert done.stdout.startswith("y  float32 [1, ") and done.stderr.count("seeded") == 1


def test_a_caches_open_head_size_is_taken_from_its_output(cli, tmp_path):
    text = """(float[batch, 2, past, head] past_key, float[batch, 2, 1, 6] key)
        => (float[batch, 2, total, head] present) { present = Concat <axis = 2> (past_key, key) }"""
    assert "past=0, head=6]" in cli("run", graphs.save(graphs.parse(text), tmp_path), "--no-jit").stderr
