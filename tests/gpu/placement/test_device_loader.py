"""image.Loader(device=...) delivers the CPU loader's batches on a device."""

import json
import os
import pickle
import time

import numpy as np
import pytest

import graphs
import ingot
from image_files import encoded, scene
from ingot import image

FILES = [encoded(scene(30 + i, 50 - i, seed=i)) for i in range(11)]
OPTIONS = {"batch_size": 3, "size": (24, 32), "flip": True, "shuffle": True, "threads": 3}


@pytest.mark.parametrize(
    "options", [{}, {"dtype": "uint8", "layout": "NHWC", "even_shards": True, "shuffle": False}]
)
def test_batches_are_the_cpus(gpu, options):
    files = [*FILES[:3], b"", b"", b"", *FILES[3:5], FILES[5][:-200], *FILES[6:]]
    settings = OPTIONS | options | {"on_error": "skip"}
    loader, on_cpu = image.Loader(files, device=gpu, **settings), image.Loader(files, **settings)
    pairs = [pair for _ in range(2) for pair in zip(loader, on_cpu, strict=True)]
    assert loader.errors == on_cpu.errors and len(loader.errors) == 4
    del loader
    for got, wanted in pairs:
        assert isinstance(got.images, ingot.DeviceTensor) and got.images.device == gpu
        np.testing.assert_array_equal(got.images.numpy(), wanted.images, strict=True)
        assert (list(got.indices), got.placements) == (list(wanted.indices), wanted.placements)


def test_a_model_reads_a_batch_where_it_is(two_gpus):
    loader = pickle.loads(pickle.dumps(image.Loader(FILES, device="opencl:1", **OPTIONS)))
    batch = next(iter(loader))
    negate = graphs.parse("(float[n, 3, 24, 32] x) => (float[n, 3, 24, 32] y) { y = Neg (x) }")
    model = graphs.load(negate, device="opencl:1")
    with ingot.profile() as profile:
        y = model.run({"x": batch.images})["y"]
    assert "download y" in profile.summary() and "upload x" not in profile.summary()
    np.testing.assert_array_equal(y, -batch.images.numpy())


def test_uploads_run_ahead_of_the_consumer_by_the_prefetch(gpu, tmp_path):
    loader = image.Loader(FILES * 3, device=gpu, prefetch=2, **OPTIONS)
    with ingot.profile() as profile:
        batches = iter(loader)
        time.sleep(0.2)
        next(batches)
        time.sleep(0.2)
        del batches
    profile.export_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    (wait,) = [event for event in events if event["name"] == "wait for batch"]
    threads = [event["tid"] for event in events if event["name"] == "upload batch"]
    assert 1 <= len(threads) <= 3 and wait["tid"] not in threads


@pytest.mark.parametrize(
    ("device", "message"),
    [("opencl:15", "no device opencl:15"), ("cuda:15", "no device cuda:15"), ("opencl:0,1", "one device")],
)
def test_a_device_that_cannot_serve_is_named(two_gpus, device, message):
    with pytest.raises(ingot.Error, match=message):
        image.Loader(FILES, device=device)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_is_refused(gpu):
    loader = image.Loader(FILES, device=gpu, **OPTIONS)
    batches = iter(loader)
    child = os.fork()
    if child == 0:
        refusals = 0
        try:
            for attempt in (lambda: next(batches), lambda: iter(loader)):
                try:
                    attempt()
                except ingot.Error as error:
                    refusals += "forked" in str(error)
        finally:
            os._exit(refusals)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 2
    assert sum(map(len, batches)) == len(FILES)
