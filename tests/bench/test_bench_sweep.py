"""The sweep's layers, and its list."""

import pytest

import ingot
from ingot_bench.accuracy import MEASURES
from ingot_bench.engines import ENGINES
from ingot_bench.race import Entry
from ingot_bench.sweep.command import FAMILIES, Result, draw, to_markdown

pytest.importorskip("onnxruntime")


@pytest.mark.unsanitized
@pytest.mark.parametrize("family", FAMILIES)
def test_a_layer_of_each_family_has_onnx_runtimes_answer(family, tmp_path):
    _, job = draw(family, 1, 0, tmp_path / "layer.onnx")
    measure = MEASURES[job.precision]
    actual = ingot.load(job.path, threads=1).run(job.feeds)
    assert measure.between(actual, ENGINES["onnxruntime"](job).outputs()) <= measure.limit


def test_a_layer_depends_on_its_seed_and_number(tmp_path):
    first, again, *others = (
        draw("conv-2d", seed, number, tmp_path / "layer.onnx")[0]
        for seed, number in [(1, 0), (1, 0), (2, 0), (1, 1)]
    )
    assert first == again and first not in others


def test_failures_and_the_slowest_layers_come_first():
    def result(name, ours):
        return Result(
            name, "", {"ingot": ours, "onnxruntime": Entry(seconds=[4]), "openvino": Entry(failure="no")}
        )

    results = [
        result("fast", Entry(seconds=[0.5])),
        result("slow", Entry(seconds=[8])),
        result("bad", Entry(failure="why")),
    ]
    lines = to_markdown(results, 2).splitlines()
    assert [line.split(" | ")[:2] for line in lines[2:5]] == [["| bad", "0.00x"], ["| slow", "0.50x"], [""]]
    assert "mean of 2 layers is 2.00x" in lines[5] and "1 are under" in lines[5]
    assert lines[6] == "- FAILED: bad: why"
