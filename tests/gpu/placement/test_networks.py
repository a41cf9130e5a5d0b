"""Whole networks on one GPU and on two, against the CPU."""

import numpy as np
import pytest

import architectures
import graphs
import ingot
import placed
from graphs import normal

pytestmark = pytest.mark.unsanitized

TOLERANCE = 1e-4


def images(batch):
    return {"images": normal(batch, 3, 32, 40)}


def sentences(batch, length=11):
    random = np.random.default_rng(batch)
    return {
        "input_ids": random.integers(0, 1000, (batch, length)),
        "attention_mask": (np.arange(length) < random.integers(1, length, (batch, 1))).astype(np.int64),
        "token_type_ids": random.integers(0, 2, (batch, length)),
    }


@pytest.mark.parametrize(
    ("name", "feeds_for"), [("resnet18", images), ("mobilenet_v2", images), ("minilm", sentences)]
)
def test_only_ports_cross_and_two_devices_share_the_batch(two_gpus, explain, tmp_path, name, feeds_for):
    path = graphs.save(getattr(architectures, name)(), tmp_path)
    for device, batch in (("opencl:0", 1), (two_gpus, 3)):
        loaded = placed.check(path, device, feeds_for(batch), tolerance=TOLERANCE)
        placed.assert_only_ports_cross(explain(path, device), loaded, device)


def test_a_decoder_keeps_its_cache_on_the_device(two_gpus):
    model = architectures.decoder()
    on_cpu = graphs.load(model, threads=1, jit=False)
    for device in ("opencl:0", two_gpus):
        loaded = graphs.load(model, device=device)
        tokens = np.arange(15).reshape(3, 5)
        expected_past = past = {port.name: np.zeros((3, 4, 0, 16), np.float32) for port in loaded.inputs[1:]}
        for _ in range(3):
            kept = loaded.run({"input_ids": tokens} | past, on_device=True)
            expected = on_cpu.run({"input_ids": tokens} | expected_past)
            assert all(isinstance(value, ingot.DeviceTensor) for value in kept.values())
            graphs.assert_same_outputs(
                {name: value.numpy() for name, value in kept.items()}, expected, TOLERANCE
            )
            past, expected_past = (
                {name: result[name.replace("past", "present")] for name in past}
                for result in (kept, expected)
            )
            tokens = expected["logits"][:, -1:].argmax(-1)
