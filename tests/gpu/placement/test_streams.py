"""A stream's state stays on the GPU, and its caches are updated there in place."""

import json

import numpy as np
import pytest

import graphs
import ingot
import placed
from decoders import SPELLINGS, VOCABULARY, decoder, step, with_type

pytestmark = [pytest.mark.unsanitized, pytest.mark.usefixtures("quick_compiles")]

IDS = np.random.default_rng(0).integers(0, VOCABULARY, 400)


class Pair:
    """A stream on a GPU, and one on the CPU that it must agree with."""

    def __init__(self, model, device, links=None, tolerance=graphs.TOLERANCE, **options):
        self.stream = graphs.load(model, device=device, jit=False, **options).stateful(links)
        self.on_cpu = graphs.load(model, threads=1, jit=False).stateful(links)
        self.tolerance = tolerance

    def run(self, feeds):
        graphs.assert_same_outputs(self.stream.run(feeds), self.on_cpu.run(feeds), self.tolerance)

    def add(self, count):
        self.run(step(IDS[self.on_cpu.length :][:count], self.on_cpu.length))

    def fail(self, feeds):
        with pytest.raises(ingot.InputError, match="out of range"):
            self.stream.run(feeds)
        assert self.stream.length == self.on_cpu.length

    def rewind(self, length):
        self.stream.rewind(length)
        self.on_cpu.rewind(length)


def copied_bytes(work, folder):
    """By the name of each transfer."""
    with ingot.profile() as profile:
        work()
    profile.export_trace(folder / "trace.json")
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    return {event["name"]: event["args"]["bytes"] for event in events if event.get("cat") == "copy"}


@pytest.mark.parametrize(
    ("spelling", "dtype"), [*((spelling, np.float32) for spelling in SPELLINGS), ("grouped", np.float16)]
)
def test_growing_rewinding_failing_and_what_crosses(gpu, tmp_path, spelling, dtype):
    pair = Pair(with_type(spelling, dtype), gpu, tolerance=2e-3 if dtype == np.float16 else 2e-5)
    pair.fail(step(IDS[:3], 0, late=999))
    pair.add(3)
    early = copied_bytes(lambda: pair.add(1), tmp_path)
    # In place, outgrowing the room, and over what is there.
    for feeds in step(IDS[9], 4, 999), step(IDS[:200], 4, 999), step(IDS[20:22], 1, 999):
        pair.fail(feeds)
    for count in 1, 61, 3, 150:  # past the room of the first and the second buffer
        pair.add(count)
    pair.rewind(200)
    late = copied_bytes(lambda: pair.add(1), tmp_path)
    for copies in early, late:
        copies.pop("upload mask", None)  # which the caller makes longer
    assert early == late and "download y" in late
    assert not [name for name in late if "past" in name or "present" in name]
    pair.rewind(7)
    pair.add(2)
    pair.stream.reset()
    pair.on_cpu.reset()
    pair.run(step(IDS[:6].reshape(2, 3), 0))


def test_each_row_of_a_padded_batch_is_written_at_its_own_place(gpu):
    pair = Pair(decoder("grouped"), gpu, tolerance=2e-5)
    mask = np.array([[1, 1, 1, 1], [1, 1, 0, 0], [1, 1, 0, 0]])
    pair.run(step(IDS[:12].reshape(3, 4), 0) | {"mask": mask})
    for turn in range(3):
        pair.fail(step(IDS[:3, None], 0, late=999) | {"mask": mask * (np.arange(mask.shape[1]) < 1)})
        mask = np.pad(mask, [(0, 0), (0, 1)], constant_values=1)
        pair.run(step(IDS[turn : turn + 3, None], 0) | {"mask": mask})


JOINED = """(float[1, p, 4] past, float[1, s, 4] x, float[4] h, int64[1] at) => (present, hn, y) {
    present = Concat <axis = 1> (past, x)  hn = Add (h, h0)  z = Gather <axis = 1> (present, at)
    y = Add (z, hn) }"""


@pytest.mark.parametrize(
    "options",
    [{}, {"optimize": False}, {"pin": {"present": "cpu"}}, {"pin": {"z": "cpu", "hn": "cpu"}}],
    ids=["in place", "plain", "written on the host", "read on the host"],
)
def test_a_cache_and_a_recurrent_state_wherever_they_are_used(gpu, tmp_path, options):
    pair = Pair(placed.named(JOINED, h0=graphs.normal(4)), gpu, **options)

    def feeds(turn, at):
        return {"x": graphs.normal(1, 30, 4, seed=turn), "at": np.array([at])}

    for turn in range(4):
        pair.fail(feeds(9, 999))
        copies = copied_bytes(lambda turn=turn: pair.run(feeds(turn, 10 * turn)), tmp_path)
    assert "pin" in options or sorted(copies) == ["download y", "upload at", "upload x"]


def test_a_cache_that_is_copied_can_be_rewound(gpu):
    text = """(float[4, past_length] past, float[4, s] x) => (present, y) {
        present = Concat <axis = 1> (past, x)  y = Neg (present) }"""
    pair = Pair(graphs.parse(text), gpu)
    for turn in range(4):
        pair.run({"x": graphs.normal(4, 5, seed=turn)})
        pair.rewind(pair.on_cpu.length - turn % 2)


def test_room_to_spare_gives_way_to_the_limit(gpu):
    text = """(float[2, p, 128] past, float[2, s, 128] x) => (present, y) {
        present = Concat <axis = 1> (past, x)  y = Neg (present) }"""
    pair = Pair(graphs.parse(text), gpu, max_run_bytes=200 << 10)
    for turn in range(30):
        pair.run({"x": graphs.normal(2, 3, 128, seed=turn)})


def test_a_cache_that_the_host_scatters_into_is_restored_too(gpu):
    text = """(float[4, 2] cache, int64[1, 1] row, float[1, 2] x, int64[1] at) => (written, y) {
        written = ScatterND (cache, row, x)  y = Gather (written, at) }"""
    pair = Pair(graphs.parse(text), gpu, {"written": "cache"})
    feeds = {"row": np.array([[1]]), "x": graphs.normal(1, 2), "at": np.array([1])}
    pair.run(feeds)
    pair.fail(feeds | {"x": graphs.normal(1, 2, seed=1), "at": np.array([9])})
    pair.run(feeds | {"row": np.array([[2]])})


def test_two_devices_share_a_streams_batch(two_gpus):
    text = """(float[batch, p, 4] past, float[batch, s, 4] x) => (present, y) {
        present = Concat <axis = 1> (past, x)  y = Neg (present) }"""
    pair = Pair(graphs.parse(text), two_gpus)
    for turn in range(3):
        pair.run({"x": graphs.normal(3, 2, 4, seed=turn)})
