"""A library gives the loaded model's results, bit for bit, whatever the model is made of."""

import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx import helper
from PIL import Image

import graphs
import ingot
from libraries import assert_identical, compile_model, network
from programs import output


def both(model, folder, **options):
    library = compile_model(model, folder / "model.so", **options)
    opened, loaded = ingot.load_compiled(library, threads=2), graphs.load(model, **options)
    assert (opened.inputs, opened.outputs) == (loaded.inputs, loaded.outputs)
    return opened, loaded


def message(model, feeds, **options):
    with pytest.raises(ingot.Error) as caught:
        model.run(feeds, **options)
    return type(caught.value), str(caught.value)


def test_tuned_kernels_at_any_size_and_from_many_threads(tmp_path):
    opened, loaded = both(network(), tmp_path)
    feeds = [{"x": graphs.normal(*shape)} for shape in [(1, 3, 8, 8), (3, 3, 21, 14), (2, 3, 40, 33)]]
    expected = [loaded.run(each) for each in feeds]
    graphs.assert_same_outputs(expected[1], graphs.reference(network(), feeds[1]), 1e-4)
    with ThreadPoolExecutor(4) as pool:
        assert_identical(list(pool.map(opened.run, feeds * 8)), expected * 8)

    room = np.empty_like(expected[0]["y"])
    assert opened.run(feeds[0], out={"y": room})["y"] is room
    assert_identical(room, expected[0]["y"])
    assert message(opened, feeds[1], out={"y": room}) == message(loaded, feeds[1], out={"y": room})
    assert_identical(pickle.loads(pickle.dumps(opened)).run(feeds[0]), expected[0])
    assert len(pickle.dumps(opened)) < 1000
    assert opened.stats["kernels"] == loaded.stats["kernels"]
    assert opened.stats["workspace_bytes"] > 0


def test_channels_first_kernels_and_other_products(tmp_path):
    model = graphs.parse(
        """(float[n,3,h,w] x, float[n,200,64] signal, double[m,40] table) => (y, z, t) {
        c = Conv (x, few)  a = Tanh (c)  y = AveragePool <kernel_shape=[5,5], pads=[2,2,2,2]> (a)
        s = Transpose <perm=[0,2,1]> (signal)  v = Conv (s, long)  r = Transpose <perm=[0,2,1]> (v)
        z = MatMul (r, narrow)  t = MatMul (table, wide) }""",
        few=graphs.normal(2, 3, 3, 3),
        long=graphs.normal(64, 64, 5),
        narrow=graphs.normal(64, 1),
        wide=graphs.normal(40, 50, dtype=np.float64),
    )
    opened, loaded = both(model, tmp_path)
    feeds = {
        "x": graphs.normal(2, 3, 20, 37),
        "signal": graphs.normal(2, 200, 64),
        "table": graphs.normal(9, 40, dtype=np.float64),
    }
    graphs.assert_same_outputs(loaded.run(feeds), graphs.reference(model, feeds))
    assert_identical(opened.run(feeds), loaded.run(feeds))


def test_attention_under_a_mask(tmp_path):
    model = graphs.parse(
        """
        (float[3,m,8] q, float[8,n] k, float[n,8] v, bool[m,n] shown) => (y) {
            s = MatMul (q, k)  a = Where (shown, s, never)  p = Softmax (a)  y = MatMul (p, v) }""",
        never=np.float32(-np.inf),
    )
    opened, loaded = both(model, tmp_path)
    for m, n in [(1, 700), (600, 600)]:
        feeds = {"q": graphs.normal(3, m, 8), "k": graphs.normal(8, n), "v": graphs.normal(n, 8)}
        feeds["shown"] = np.tri(m, n, n - m, bool)
        assert_identical(opened.run(feeds), loaded.run(feeds))


def test_control_flow_and_sizes_that_depend_on_data(tmp_path):
    model = graphs.parse(
        """(float[n, 4] x, int64 turns, int64[k] rows) => (y, history, places, best) {
            go = Constant <value = bool {1}> ()
            z, history = Loop (turns, go, x) <body = body (int64 i, bool c, float[?, 4] s) => (d, t, sum) {
                d = Identity (c)
                sum = ReduceSum <keepdims = 0> (s)
                positive = Greater (sum, zero)
                t = If (positive) <
                    then_branch = shrink () => (u) { u = MatMul (s, w) },
                    else_branch = grow () => (v) { v = Concat <axis = 0> (s, w) }>
            }>
            y = Gather (z, rows)
            large = Greater (z, zero)
            places = NonZero (large)
            best, unused = TopK (y, two)
        }""",
        w=graphs.normal(4, 4),
        zero=np.float32(0),
        two=np.array([2]),
    )
    opened, loaded = both(model, tmp_path)
    for rows, turns in (3, 4), (1, 0), (6, 7):
        feeds = {"x": graphs.normal(rows, 4), "turns": np.array(turns), "rows": np.array([0, -1])}
        assert_identical(opened.run(feeds), loaded.run(feeds))
    feeds["rows"] = np.array([1000])
    assert message(opened, feeds) == message(loaded, feeds)
    assert "(Gather): index 1000 is out of range" in message(opened, feeds)[1]


def test_library_kernels(tmp_path):
    model = graphs.parse(
        """(float[n, 4] x, string[k] words)
        => (sums, spread, distinct, det, spectrum, kept, noise, text, hit, parts) {
            sums = CumSum (x, zero)
            spread = ScatterElements <reduction = "add"> (x, places, updates)
            distinct = Unique (x)
            square = Slice (x, start, four)
            det = Det (square)
            signal = Unsqueeze (x, last)
            spectrum = DFT (signal)
            boxes = Unsqueeze (x, start)
            flipped = Transpose <perm = [0, 2, 1]> (boxes)
            kept = NonMaxSuppression (boxes, flipped, four)
            noise = RandomUniformLike <seed = 3.0> (x)
            text = Cast <to = 8> (x)
            hit = RegexFullMatch <pattern = "a.*c"> (words)
            parts, counts = StringSplit (words)
        }""",
        opset=20,
        zero=np.array(0),
        places=np.array([[1, 0, 1, 2]]),
        updates=graphs.normal(1, 4),
        start=np.array([0]),
        four=np.array([4]),
        last=np.array([2]),
    )
    opened, loaded = both(model, tmp_path)
    feeds = {"x": graphs.normal(7, 4), "words": np.array(["a b c", "d"], object)}
    assert_identical(opened.run(feeds), loaded.run(feeds))


def test_strings_sequences_optionals_and_text_that_looks_like_code(tmp_path):
    nasty = '"); }\\\n#include </dev/zero>\n*/ ??/ %s %n é\\'
    model = graphs.parse(
        """(string[n] words, seq(float16[?]) items, optional(float[2]) maybe) => (said, longer, same, has) {
            said = StringConcat (words, ending)
            longer = SequenceInsert (items, half)
            same = Identity (maybe)
            has = OptionalHasElement (maybe)
        }""",
        opset=20,
        ending=np.array([nasty], object),
        half=np.array([1.5, 2], np.float16),
    )
    model.graph.input[0].name = model.graph.node[0].input[0] = model.graph.node[0].name = nasty
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = nasty
    helper.set_model_props(model, {"labels": nasty})
    opened, loaded = both(model, tmp_path)
    for items, maybe in ([], None), ([np.ones(3, np.float16)], graphs.normal(2)):
        feeds = {nasty: np.array(["", "née"], object), "items": items, "maybe": maybe}
        assert_identical(opened.run(feeds), loaded.run(feeds))
    assert opened.run(feeds)["said"].tolist() == [nasty, "née" + nasty]
    assert opened.description["metadata"] == {"labels": nasty}
    output("cc", "-fsyntax-only", "-std=c11", "-Wall", "-Wpedantic", "-Werror", tmp_path / "model.h")


def test_options_settle_what_would_need_the_compiler(tmp_path, cli):
    model = graphs.parse("(float[n, 3] x, int64[1] axes) => (y) { y = ReduceSum (x, axes) }")
    model.graph.node[0].name = "total"
    path = graphs.save(model, tmp_path)
    refusal = cli("compile", path, "-o", tmp_path / "sum.so", status=1).stderr
    assert "node 'total'" in refusal and "--const axes=VALUE" in refusal
    assert list(tmp_path.iterdir()) == [path]

    cli("compile", path, "-o", tmp_path / "sum.so", "--const", "axes=[1]", "--dim", "n=2")
    opened = ingot.load_compiled(tmp_path / "sum.so")
    assert [(port.name, port.shape) for port in opened.inputs] == [("x", (2, 3))]
    assert opened.run({"x": np.ones((2, 3), np.float32)})["y"].tolist() == [[3], [3]]


def test_a_refusal_names_the_dim(tmp_path):
    model = graphs.parse("(float[n, 3] x) => (y) { y = Squeeze (x) }")
    with pytest.raises(ingot.UnsupportedError, match=r"node '.*Squeeze.*--dim n=SIZE"):
        compile_model(model, tmp_path / "model.so")


def test_images(tmp_path, cli):
    model = graphs.parse("(float[n, 3, 8, 8] x) => (y) { y = ReduceMean (x, axes) }", axes=np.array([2, 3]))
    opened, loaded = both(model, tmp_path, preprocess={"crop": None, "frames": "bgr"})
    with pytest.raises(ingot.InputError) as raised:
        opened.run({"x": [np.zeros((4, 4, 3), np.uint8), np.zeros((4, 4, 2), np.uint8)]})
    assert raised.value.image == 1
    frame = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
    Image.fromarray(frame).save(tmp_path / "photo.png")
    Image.fromarray(frame).save(jpeg := io.BytesIO(), "JPEG")
    for name in "photo.bmp", "photo.ppm", "photo.tif":
        Image.fromarray(frame).save(tmp_path / name)
    assert "a compiled library reads" in message(opened, {"x": [tmp_path / "photo.tif"]})[1]
    assert "libtiff" not in output("readelf", "-d", tmp_path / "model.so")
    feeds = {
        "x": [tmp_path / "photo.png", jpeg.getvalue(), frame, tmp_path / "photo.bmp", tmp_path / "photo.ppm"]
    }
    assert_identical(opened.run(feeds), loaded.run(feeds))
    assert message(opened, {"x": [b"no image"]}) == message(loaded, {"x": [b"no image"]})
    assert "libjpeg" in output("readelf", "-d", tmp_path / "model.so")

    cli("run", tmp_path / "model.so", tmp_path / "photo.png", "-o", tmp_path)
    assert_identical(np.load(tmp_path / "y.npy"), loaded.run(feeds)["y"][:1])


def test_a_reduction_over_an_empty_axis(tmp_path):
    source = graphs.parse(
        "(float[b, s] x) => (y) { y = ReduceSum <keepdims = 0> (x, axes) }", axes=np.array([1])
    )
    model = ingot.load_compiled(compile_model(source, tmp_path / "model.so"))
    for size in 3, 0:
        assert model.run({"x": np.ones((2, size), np.float32)})["y"].tolist() == [size, size]


def test_a_classifier_from_a_dict_to_dicts(tmp_path):
    model = graphs.parse("""(map(string, float) x) => (label, y) {
        row = ai.onnx.ml.DictVectorizer <string_vocabulary = ["a", "b"]> (x)
        label, scores = ai.onnx.ml.TreeEnsembleClassifier <classlabels_strings = ["no", "yes"],
            nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2], nodes_modes = ["BRANCH_LT", "LEAF", "LEAF"],
            nodes_featureids = [1, 0, 0], nodes_values = [-2.0, 0.0, 0.0], nodes_truenodeids = [1, 0, 0],
            nodes_falsenodeids = [2, 0, 0], class_treeids = [0, 0], class_nodeids = [1, 2],
            class_ids = [0, 0], class_weights = [0.25, 1.0]> (row)
        y = ai.onnx.ml.ZipMap <classlabels_strings = ["no", "yes"]> (scores) }""")
    model.opset_import.add(domain="ai.onnx.ml", version=1)
    for each in both(model, tmp_path):
        assert each.run({"x": {"b": -3.0}})["y"] == [{"no": 0.75, "yes": 0.25}]
        assert each.run({"x": {"a": -3.0}})["label"].tolist() == ["yes"]
