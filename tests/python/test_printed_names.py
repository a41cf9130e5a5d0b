"""Reprs, messages and summaries carry no escape code from a model's or a file's name."""

import numpy as np
import pytest

import graphs
import hostile_names
import ingot
from hostile_names import CODES, assert_safe
from pictures import colour_model

X = hostile_names.name("x")
ROW = np.zeros((1, 3), np.float32)


@pytest.mark.parametrize("broken", [False, True])
def test_reprs(broken):
    model = ingot.load(hostile_names.model(broken=broken), jit=False)
    session = ingot.InferenceSession(hostile_names.model(broken=broken))
    for thing in (
        model,
        model.inputs[0],
        model.description,
        session.get_inputs()[0],
        session.get_modelmeta(),
    ):
        assert "größe" in assert_safe(f"{thing} {thing!r}")


def test_a_summary():
    model = ingot.load(hostile_names.model(broken=False), jit=False)
    with ingot.profile() as profile, ingot.record_event(f"event{CODES}"):
        model.run({X: ROW})
    assert "größe" in assert_safe(profile.summary(ceilings=False))


def test_messages(tmp_path):
    model = ingot.load(hostile_names.model(broken=False), jit=False)
    session = ingot.InferenceSession(hostile_names.model(broken=False))
    photos = graphs.load(colour_model(), jit=False, preprocess={})
    (tmp_path / CODES).write_text("not a photo")
    for fail in (
        lambda: ingot.load(hostile_names.model(hostile_names.name("Op", broken=True))),
        lambda: ingot.load(tmp_path / CODES),
        lambda: model.run({}),
        lambda: model.run({"other": ROW}),
        lambda: model.run({X: ROW.astype(np.float64)}),
        lambda: model.run({X: ROW.astype(object)}),
        lambda: model.run({X: None}),
        lambda: model.run({X: ROW}, out={hostile_names.name("y"): []}),
        lambda: session.run(["other"], {X: ROW}),
        lambda: photos.run({"x": [tmp_path / CODES]}),
        lambda: photos.run({"x": [tmp_path / "absent" / CODES]}),
        lambda: ingot.image.decode(tmp_path / CODES),
        lambda: ingot.image.find(tmp_path / CODES),
        lambda: list(ingot.image.Loader([tmp_path / CODES])),
    ):
        with pytest.raises(ingot.Error) as caught:
            fail()
        assert "größe" in assert_safe(str(caught.value))
