"""Streams, and caches that are updated in place."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import graphs
import ingot
from decoders import CACHES, KEY_HEADS, SIZE, SPELLINGS, VOCABULARY, ByHand, decoder, step, with_type
from libraries import compile_model

IDS = np.random.default_rng(0).integers(0, VOCABULARY, 400)
FORMS = {
    "compiled": {},
    "evaluator": {"jit": False},
    "plain": {"jit": False, "optimize": False},
    "library": None,
}


@pytest.fixture(scope="module", params=[(s, f) for s in SPELLINGS for f in FORMS], ids="-".join)
def pair(request, tmp_path_factory):
    """A decoder, and Ingot's model of it."""
    spelling, form = request.param
    source = decoder(spelling)
    if form == "library":
        return source, ingot.load_compiled(
            compile_model(source, tmp_path_factory.mktemp("state") / "model.so")
        )
    return source, graphs.load(source, **FORMS[form])


def run_both(stream, reference, feeds):
    result = stream.run(feeds)
    assert list(result) == ["y"]
    np.testing.assert_allclose(result["y"], reference.run(feeds)["y"], atol=2e-5)


def test_growing_rewinding_and_resetting(pair):
    stream, reference = pair[1].stateful(), ByHand(pair[0])
    assert stream.links == CACHES and stream.length == 0
    for count in 3, 1, 1, 61, 1, 1, 1, 150, 1:  # past the room of the first and the second buffer
        run_both(stream, reference, step(IDS[stream.length :][:count], stream.length))
    assert stream.length == 220
    for length in 220, 100, 7:
        stream.rewind(length)
        reference.rewind(length)
        run_both(stream, reference, step(IDS[-2:], length))
        run_both(stream, reference, step(IDS[-1:], length + 2))
    with pytest.raises(ingot.ArgumentError, match="from 0 to 10, got 11"):
        stream.rewind(11)
    stream.reset()
    run_both(stream, ByHand(pair[0]), step(IDS[:6].reshape(2, 3), 0))


def test_a_failed_run_changes_nothing(pair):
    stream, reference = pair[1].stateful(), ByHand(pair[0])
    with pytest.raises(ingot.InputError, match="out of range"):
        stream.run(step(IDS[:6].reshape(2, 3), 0, late=999))
    run_both(stream, reference, step(IDS[:5], 0))
    # In place, outgrowing the room, and over what is there.
    for feeds in step(IDS[9], 5, 999), step(IDS[:200], 5, 999), step(IDS[20:25], 0, 999), step(VOCABULARY, 5):
        with pytest.raises(ingot.InputError, match="out of range"):
            stream.run(feeds)
        assert stream.length == 5
    with pytest.raises(ingot.InputError, match="is fed by the stream"):
        stream.run(step(IDS[5], 5) | {"past_key_values.0.key": np.zeros((1, KEY_HEADS, 5, SIZE), np.float32)})
    run_both(stream, reference, step(IDS[5], 5))


def test_many_streams_share_a_model(pair):
    def chat(first):
        stream = pair[1].stateful()
        return [stream.run(step(IDS[first + i], i))["y"] for i in range(80)]

    with ThreadPoolExecutor(4) as threads:
        np.testing.assert_array_equal(list(threads.map(chat, range(4))), [chat(first) for first in range(4)])


def test_a_padded_batch():
    source = decoder("grouped")
    stream, reference = graphs.load(source).stateful(), ByHand(source)
    mask = np.array([[1, 1, 1, 1], [1, 1, 0, 0]])
    feeds = step(IDS[:8].reshape(2, 4), 0) | {"mask": mask}
    np.testing.assert_allclose(
        stream.run(feeds)["y"][mask > 0], reference.run(feeds)["y"][mask > 0], atol=2e-5
    )
    for turn in range(3):
        mask = np.pad(mask, [(0, 0), (0, 1)], constant_values=1)
        run_both(stream, reference, step(IDS[turn : turn + 2, None], 0) | {"mask": mask})


@pytest.mark.parametrize("spelling", ["concat", "grouped"])
def test_both_caches_are_updated_in_place(spelling, cli, tmp_path):
    plan = json.loads(cli("explain", graphs.save(decoder(spelling), tmp_path), "--json").stdout)
    updates = [kernel for kernel in plan["kernels"] if kernel["kind"] == "update"]
    assert [("room(past_key_values" in json.dumps(kernel["outputs"])) for kernel in updates] == [True, True]


@pytest.mark.parametrize("isa", ["portable", "avx2", "avx512"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_float16_cache(spelling, isa, monkeypatch):
    monkeypatch.setenv("INGOT_ISA", isa)
    narrow, wide = (
        graphs.load(with_type(spelling, dtype), jit=isa == "avx512").stateful()
        for dtype in (np.float16, np.float32)
    )
    for count in 3, 1, 20, 1, 300, 1, 130, 2:
        feeds = step(IDS[:count], wide.length)
        with pytest.raises(ingot.InputError, match="out of range"):
            narrow.run(step(IDS[-count:], wide.length, late=999))
        graphs.assert_close(narrow.run(feeds)["y"], np.float16(wide.run(feeds)["y"]), 1e-3)


def test_what_a_model_joins_in_float32_is_not_rounded_like_its_cache():
    text = """(float16[p, 4] past, float[n, 4] x) => (present, joined) {
        wide = Cast <to = 1> (past)  joined = Concat <axis = 0> (wide, x)
        present = Cast <to = 10> (joined) }"""
    x = np.float32([[1e5, 1.0001, 1e-9, 3]])
    result = graphs.load(graphs.parse(text)).run({"past": np.ones((2, 4), np.float16), "x": x})
    np.testing.assert_array_equal(result["joined"][2:], x, strict=True)


def test_a_float16_cache_in_a_library(tmp_path):
    source = with_type("grouped", np.float16)
    compiled = ingot.load_compiled(compile_model(source, tmp_path / "model.so")).stateful()
    loaded = graphs.load(source).stateful()
    for count in 130, 1:
        feeds = step(IDS[:count], loaded.length)
        np.testing.assert_array_equal(compiled.run(feeds)["y"], loaded.run(feeds)["y"])


@pytest.mark.parametrize("spelling", ["concat", "grouped"])
def test_a_float16_cache_is_updated_and_read_where_it_lies(spelling, cli, tmp_path):
    plans = [
        json.loads(cli("explain", graphs.save(with_type(spelling, dtype), tmp_path), "--json").stdout)
        for dtype in (np.float16, np.float32)
    ]
    narrow, wide = (
        [kernel["kind"] for kernel in plan["kernels"] if "room(" in json.dumps(kernel)] for plan in plans
    )
    assert narrow == wide and narrow.count("update") == 2


@pytest.mark.parametrize("form", ["compiled", "plain"])
def test_one_buffer_as_past_and_present(form):
    source = decoder("grouped")
    model, reference = graphs.load(source, **FORMS[form]), ByHand(source)
    buffers = {output: np.full((1, KEY_HEADS, 32, SIZE), np.nan, np.float32) for output in CACHES}
    for past, count in (0, 4), (4, 1), (5, 1):
        feeds = step(IDS[past:][:count], past)
        result = model.run(feeds | {name: buffers[output] for output, name in CACHES.items()}, out=buffers)
        np.testing.assert_allclose(result["y"], reference.run(feeds)["y"], atol=2e-5)
    key = buffers["present.0.key"]
    np.testing.assert_array_equal(key[:, :, :6], reference.caches["past_key_values.0.key"])
    assert np.isnan(key[:, :, 6:]).all() == (form == "compiled")  # in place, nothing else is touched


SCATTER = """(float[4, 2] cache, int64[n, 1] at, float[n, 2] x, int64 turns) => (written, y) {
    written = ScatterND (cache, at, x)  sum = ReduceSum (written)
    y = Loop (turns, , sum) <body = body (int64 i, bool c, float h) => (c, g) { g = Abs (h) }> }"""


def test_a_cancelled_run_restores_what_it_wrote_over():
    stream = graphs.load(graphs.parse(SCATTER)).stateful({"written": "cache"})

    def write(rows, value, turns=1, **how):
        x = np.full((len(rows), 2), value, np.float32)
        return stream.run({"at": np.array(rows)[:, None], "x": x, "turns": turns}, **how)["y"].item()

    assert write([0, 1], 1) == 4
    with pytest.raises(ingot.TimedOutError):
        write([1, 1, 2], 100, 2**62, timeout=0.02)
    assert write([3], 2) == 8
    with pytest.raises(ingot.ArgumentError, match="can only be reset"):
        stream.rewind(0)
    stream.reset()
    assert write([3], 2) == 4


def test_a_stream_runs_on_one_thread_at_a_time():
    stream = graphs.load(graphs.parse(SCATTER)).stateful({"written": "cache"})
    errors = []

    class Interfering:
        def is_set(self):
            try:
                stream.reset()
            except ingot.ArgumentError as error:
                errors.append(error)
            return False

    feeds = {"at": np.array([[0]]), "x": np.ones((1, 2), np.float32), "turns": 1}
    runner = threading.Thread(target=stream.run, args=[feeds], kwargs={"cancel": Interfering()})
    runner.start()
    runner.join()
    assert "the stream is running" in str(errors[0])


@pytest.mark.parametrize("names", [("state", "stateN"), ("h", "hn"), ("conv_state", "new_conv_state")])
def test_recurrent_state_starts_as_zeros_of_the_batch(names):
    text = "(float[?, 3] x, float[2, ?, 3] {0}) => (y, {1}) {{ {1} = Add ({0}, x)  y = Neg ({1}) }}"
    stream = graphs.load(graphs.parse(text.format(*names))).stateful()
    x = graphs.normal(5, 3)
    for turn in 1, 2, 3:
        np.testing.assert_allclose(
            stream.run({"x": x})["y"], np.stack([-turn * x] * 2), rtol=1e-6, strict=True
        )


def test_links_that_cannot_be():
    model = graphs.load(graphs.parse(SCATTER), jit=False)
    for links, message in [
        (None, "no output has a usual name"),
        ({"written": "nothing"}, "no input 'nothing'"),
        ({"written": "at"}, "another type or rank"),
    ]:
        with pytest.raises(ingot.ArgumentError, match=message):
            model.stateful(links)


@pytest.mark.parametrize(
    ("past", "new"),
    [("b, 2, T, 4", "b, 2, T, 4"), ("?, 2, ?, 4", "?, 2, ?, 4"), ("p, 2, L, 4", "b, 2, s, 4")],
)
def test_a_cache_grows_in_place_whatever_its_dims_are_called(past, new, cli, tmp_path):
    text = f"""(float[{past}] k, float[{new}] x) => (new_k, y) {{
        new_k = Concat <axis = 2> (k, x)  y = Neg (new_k) }}"""
    source = graphs.parse(text)
    assert "room(k)" in cli("explain", graphs.save(source, tmp_path)).stdout
    stream = graphs.load(source).stateful()
    for batch in 3, 5, 1:
        x = graphs.normal(batch, 2, 6, 4)
        np.testing.assert_array_equal(stream.run({"x": x[:, :, :3]})["y"], -x[:, :, :3], strict=True)
        np.testing.assert_array_equal(stream.run({"x": x[:, :, 3:]})["y"], -x, strict=True)
        if past.startswith("b"):
            stream.reset()
        else:
            stream.rewind(0)


def test_room_to_spare_gives_way_to_the_limit():
    text = """(float[1, p, 256] past, float[1, s, 256] x) => (present, y) {
        present = Concat <axis = 1> (past, x)  y = ReduceSum <keepdims = 0> (present) }"""
    stream = graphs.load(graphs.parse(text), max_run_bytes=128 << 10).stateful()
    for length in range(1, 100):
        assert stream.run({"x": np.ones((1, 1, 256), np.float32)})["y"] == 256 * length


def test_a_library_undoes_a_step_that_fails_after_it_has_run(tmp_path):
    text = """(float[1] h, float[1] x, float[s] w, int64[1] n) => (hn, y, e, t) {
        hn = Add (h, x)  y = Neg (hn)  e = Neg (w)  t = Expand (word, n) }"""
    library = compile_model(graphs.parse(text, word=np.array(["x" * 200], object)), tmp_path / "model.so")
    stream = ingot.load_compiled(library, max_run_bytes=1 << 16).stateful()
    feeds = {"x": np.ones(1, np.float32), "w": np.ones(0, np.float32), "n": np.array([1])}
    with pytest.raises(ingot.InputError):
        stream.run(feeds, out={"e": np.ones(3, np.float32)})
    steps, codes = 0, set()
    for count in range(100, 400, 10):
        try:
            y = stream.run(feeds | {"n": np.array([count])})["y"]
            steps += 1
            assert y == -steps
        except ingot.LimitError as error:
            codes.add(error.code)
    assert stream.run(feeds)["y"] == -steps - 1 and steps and codes == {"max_run_bytes"}
