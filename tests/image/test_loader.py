"""The loader: order, shards, failures, and the life of its threads and batches."""

import gc
import os
import pickle
import signal
import time

import numpy as np
import pytest

import ingot
from image_files import encoded, scene
from ingot import image

COUNT = 23
OPTIONS = {"size": (16, 20), "flip": True, "mean": (0.4, 0.5, 0.6), "std": (0.2, 0.3, 0.4), "seed": 7}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for i in range(COUNT):
        (folder / f"{i:02}.jpg").write_bytes(encoded(scene(40 + i, 70 - i, i)))
    return image.find(folder)


def order(batches):
    return [index for batch in batches for index in batch.indices.tolist()]


def contents(batches):
    return [(batch.indices.tolist(), batch.crops.tolist(), batch.images.tobytes()) for batch in batches]


def count_threads():
    return len(os.listdir("/proc/self/task"))


@pytest.mark.parametrize(
    "arrangement",
    [
        {"threads": 1},
        {"threads": 5, "batch_size": 2, "shuffle": True},
        {"threads": 3, "batch_size": 4, "shuffle": True, "shard": (1, 3), "prefetch": 1},
    ],
)
def test_a_sample_depends_only_on_seed_epoch_and_index(files, arrangement):
    loader = image.Loader(files, **OPTIONS, **arrangement)
    loader.set_epoch(3)
    for epoch in (3, 4):
        batches = list(loader)
        assert len(batches) == len(loader)
        for batch in batches:
            for result, index, crop in zip(batch.images, batch.indices, batch.crops, strict=True):
                options = OPTIONS | {"crop": "random", "epoch": epoch, "index": index}
                assert np.array_equal(
                    result, image.decode(files[index], dtype="float32", layout="NCHW", **options)
                )
                assert tuple(crop) == image.place(files[index], **options).crop


def test_defaults(files):
    (batch,) = image.Loader(files)
    assert (batch.images.shape, batch.images.dtype) == ((COUNT, 3, 224, 224), np.float32)
    assert (batch.images.min(), batch.images.max()) == (0, 1)
    assert batch.indices.tolist() == list(range(COUNT))
    assert batch.crops.shape == (COUNT, 4)


def test_each_epoch_and_seed_has_an_order_of_its_own(files):
    loader = image.Loader(files, 5, 4, shuffle=True)
    orders = [order(loader), order(loader), order(image.Loader(files, 5, 4, shuffle=True, seed=1))]
    assert len(set(map(tuple, orders))) == 3
    assert all(sorted(each) == list(range(COUNT)) for each in orders)
    loader.set_epoch(0)
    assert order(loader) == orders[0]


def test_every_order_is_as_likely():
    loader = image.Loader([np.zeros((1, 1, 3), np.uint8)] * 3, size=1, shuffle=True, threads=1)
    _, counts = np.unique([order(loader) for _ in range(300)], axis=0, return_counts=True)
    assert len(counts) == 6
    assert np.all(abs(counts - 50) < 25)


@pytest.mark.parametrize("count", [1, 4, 30])
def test_shards_divide_an_epoch(files, count):
    def shards(**options):
        return [image.Loader(files, 2, 4, shuffle=True, shard=(i, count), **options) for i in range(count)]

    assert sorted(index for shard in shards() for index in order(shard)) == list(range(COUNT))
    even = [order(shard) for shard in shards(even_shards=True)]
    assert {len(each) for each in even} == {-(-COUNT // count)}
    assert set().union(*even) == set(range(COUNT))


def test_drop_last_and_an_empty_list(files):
    assert [len(batch) for batch in image.Loader(files, 10, 4)] == [10, 10, 3]
    loader = image.Loader(files, 10, 4, drop_last=True)
    assert (len(loader), [len(batch) for batch in loader]) == (2, [10, 10])
    assert list(image.Loader([], even_shards=True)) == []


def test_a_damaged_file_is_raised_or_skipped(files, tmp_path):
    cut = tmp_path / "cut.jpg"
    cut.write_bytes(files[1].read_bytes()[:900])
    mixed = [files[0], cut, files[2], b"junk", tmp_path / "absent.jpg", cut, files[6]]
    with pytest.raises(ingot.InputError, match=r"cut\.jpg"):
        list(image.Loader(mixed, 3, **OPTIONS))

    loader = image.Loader(mixed, 3, on_error="skip", **OPTIONS)
    first, last = loader
    (clean,) = image.Loader(files[:7], **OPTIONS)
    assert order([first, last]) == [0, 2, 6]
    assert np.array_equal(first.images, clean.images[[0, 2]])
    assert np.array_equal(first.crops, clean.crops[[0, 2]])
    list(loader)
    assert [(error.index, error.path) for error in loader.errors] == [
        (1, str(cut)),
        (3, None),
        (4, str(mixed[4])),
        (5, str(cut)),
    ]
    for error, name in zip(loader.errors, ["cut.jpg", "image 3", "absent.jpg", "cut.jpg"], strict=True):
        assert name in str(error)
    in_step = image.Loader(mixed, 3, on_error="skip", even_shards=True, **OPTIONS)
    assert [batch.images.shape[0] for batch in in_step] == [2, 0, 1]


def test_a_file_that_is_rewritten_meanwhile_is_skipped_at_worst(tmp_path):
    path, data = tmp_path / "busy.jpg", encoded(scene(300, 400))
    path.write_bytes(data)
    expected = image.decode(data, 8)
    options = {"dtype": "uint8", "layout": "NHWC", "threads": 2, "prefetch": 8, "on_error": "skip"}
    for batch in image.Loader([path] * 100, 1, 8, None, **options):
        path.write_bytes(data)
        assert np.array_equal(batch.images, [expected])


def test_a_batch_outlives_its_loader_and_is_lent_without_a_copy(files):
    loader = image.Loader(files, 4, 128)
    kept = next(iter(loader)).images
    copy = kept.copy()
    list(loader)
    del loader
    gc.collect()
    list(image.Loader(files, 4, 128, seed=1))
    assert np.array_equal(kept, copy)
    assert kept.flags.writeable
    assert np.from_dlpack(kept).ctypes.data == kept.ctypes.data


def test_it_works_ahead_but_no_further_than_prefetch():
    """A frame is read where it lies, so a batch shows whether it was made before the frame was changed."""
    frame = np.zeros((8, 8, 3), np.uint8)
    batches = iter(image.Loader([frame] * 40, 4, 8, None, prefetch=3, dtype="uint8"))
    time.sleep(0.5)
    frame[:] = 1
    values = [batch.images.mean() for batch in batches]
    assert values[0] == 0
    assert values[3:] == [1] * 7


def test_threads_end_with_a_pass_that_is_given_up(files):
    gc.collect()
    before = count_threads()
    batches = iter(image.Loader(files, 1, threads=3))
    next(batches)
    assert count_threads() == before + 3
    del batches
    deadline = time.monotonic() + 10  # a thread is listed for a moment after it is joined
    while count_threads() > before:
        assert time.monotonic() < deadline


def test_two_passes_at_once(files):
    loader = image.Loader(files, 3, shuffle=True, **OPTIONS)
    together = list(zip(*zip(loader, loader, strict=True), strict=True))
    loader.set_epoch(0)
    assert [contents(each) for each in together] == [contents(loader), contents(loader)]


def test_a_pickled_loader_goes_on_with_the_same_epochs(files):
    loader = image.Loader(
        [*files, files[0].read_bytes(), image.Frame(scene(), "bgr")], 4, shuffle=True, **OPTIONS
    )
    list(loader)
    copy = pickle.loads(pickle.dumps(loader))
    assert contents(copy) == contents(pickle.loads(pickle.dumps(list(loader))))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_finishes_a_pass_and_starts_another(files):
    loader = image.Loader(files, 2, shuffle=True, threads=2, **OPTIONS)
    expected = contents(loader)
    loader.set_epoch(0)
    batches = iter(loader)
    next(batches)
    abandoned = iter(loader)
    time.sleep(0.2)  # a sanitizer's allocator may be left locked by a fork
    if (child := os.fork()) == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(120)
            del abandoned
            loader.set_epoch(0)
            os._exit(contents(batches) != expected[1:] or contents(loader) != expected)
        finally:
            os._exit(2)
    assert contents(batches) == expected[1:]
    assert os.waitpid(child, 0)[1] == 0


def test_the_profiler_sees_the_loader(files):
    with ingot.profile(level=ingot.TASK_LEVEL) as profile:
        list(image.Loader(files, 10, 4))
    assert "wait for batch" in profile.summary()
    assert "decode image" in profile.summary()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 0}, "batch size"),
        ({"batch_size": 2**40}, "out of range"),
        ({"shard": (2, 2)}, "shard"),
        ({"shard": (0, 0)}, "shard"),
        ({"threads": -1}, "threads"),
        ({"size": None}, "size"),
        ({"on_error": "ignore"}, "on_error"),
        ({"device": "tpu"}, "tpu"),
    ],
)
def test_a_wrong_option_is_named(files, options, message):
    with pytest.raises(ingot.ArgumentError, match=message):
        image.Loader(files, **options)
