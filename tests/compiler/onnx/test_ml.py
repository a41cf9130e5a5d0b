"""The operators of ai.onnx.ml, against ONNX Runtime."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import graphs
import ingot
import ingot.onnxruntime
from one_node import Fed, fed, feeds_of, model_of

TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
FEATURES = 5
# Rows and thresholds share these, so every test meets its own threshold.
NUMBERS = np.float32([-np.inf, -2, -1, -0.0, 0, 1e-40, 0.5, 1, 3, np.inf, np.nan])


def ml_model(op, *inputs, version=3, **settings):
    model = model_of(f"ai.onnx.ml.{op}", *inputs, **settings)
    model.opset_import[1].version = version
    return model


def check(op, *inputs, **settings):
    model, feeds = ml_model(op, *inputs, **settings), feeds_of(inputs, {"n": 37})
    graphs.assert_same_outputs(graphs.load(model, jit=False).run(feeds), graphs.reference(model, feeds))


def floats(*shape, seed=0):
    return graphs.normal(*shape, seed=seed).ravel().tolist()


def strings(*texts):
    return fed(np.array(texts, object))


# ---- Features and categories ----

ROWS = Fed("n", 3)
GAPS = fed([[1, np.nan, -3], [0, 0, 0], [np.nan, -2, -5]], np.float32)
CODES = fed([[7, -1], [3, 2**62]], np.int64)
WORDS = strings("b", "", "é", "zz")
KEYS = fed([np.nan, -0.0, 2.5, 3], np.float32)


@pytest.mark.parametrize(
    ("op", "inputs", "settings"),
    [
        *(
            ("Scaler", [Fed("n", 3, dtype=dtype)], {"offset": floats(size), "scale": floats(size, seed=1)})
            for dtype in (np.float32, np.float64, np.int64)
            for size in (1, 3)
        ),
        ("Imputer", [GAPS], {"imputed_value_floats": floats(3), "replaced_value_float": np.nan}),
        ("Imputer", [GAPS], {"imputed_value_floats": [9.0]}),
        ("Imputer", [CODES], {"imputed_value_int64s": [4, 5], "replaced_value_int64": -1}),
        *(
            ("Normalizer", [x], {"norm": norm})
            for norm in ("MAX", "L1", "L2")
            for x in (GAPS, Fed(4, dtype=np.int32))
        ),
        ("Binarizer", [ROWS], {"threshold": 0.25}),
        ("ArrayFeatureExtractor", [ROWS, np.int64([[2], [0]])], {}),
        ("ArrayFeatureExtractor", [WORDS, fed([3, 3, 1], np.int64)], {}),
        ("FeatureVectorizer", [ROWS, ROWS, Fed("n", 2, 2)], {"inputdimensions": [2, 5, 4]}),
        ("FeatureVectorizer", [Fed(3, dtype=np.int64)], {"inputdimensions": [3]}),
        *(
            ("CategoryMapper", [x], {"cats_strings": ["zz", "b", "é", "b"], "cats_int64s": [7, 3, 7, -1]})
            for x in (WORDS, CODES)
        ),
        ("LabelEncoder", [WORDS], {"version": 1, "classes_strings": ["é", "b", "b"], "default_int64": 9}),
        ("LabelEncoder", [CODES], {"version": 1, "classes_strings": list("abcd"), "default_string": "?"}),
        *(
            ("LabelEncoder", [x], {"version": version, **keys, **values})
            for version in (2, 4)
            for x, keys in [
                (WORDS, {"keys_strings": ["zz", "", "zz"]}),
                (CODES, {"keys_int64s": [2**62, -1, 2**62 + 1]}),
                (KEYS, {"keys_floats": [2.5, np.nan, 0.0]}),
            ]
            for values in (
                {"values_strings": list("xyz")},
                {"values_int64s": [4, 5, 6], "default_int64": 8},
                {"values_floats": floats(3)},
            )
        ),
        ("OneHotEncoder", [WORDS], {"cats_strings": ["zz", "a", "b"]}),
        ("OneHotEncoder", [CODES], {"cats_int64s": [3, 7, 3]}),
        ("OneHotEncoder", [fed([2.9, -1], np.float32)], {"cats_int64s": [-1, 2], "zeros": 0}),
    ],
)
def test_features(op, inputs, settings):
    check(op, *inputs, **settings)


@pytest.mark.parametrize(
    ("op", "inputs", "settings", "message"),
    [
        ("OneHotEncoder", [WORDS], {"cats_strings": ["b"], "zeros": 0}, "element 1 is none of the known"),
        ("OneHotEncoder", [WORDS], {"cats_int64s": [1]}, "cannot look up string among keys of int64"),
        ("CategoryMapper", [WORDS], {"cats_strings": ["a"], "cats_int64s": [1, 2]}, "1 keys and 2 values"),
        ("Scaler", [ROWS], {"offset": floats(2), "scale": floats(2)}, "expected 2 features, but found 3"),
        ("ArrayFeatureExtractor", [ROWS, fed([3], np.int64)], {}, "out of range"),
        ("LinearRegressor", [ROWS], {"coefficients": floats(3), "targets": 2}, "2 rows of numbers"),
        ("ZipMap", [ROWS], {"classlabels_int64s": [1, 2]}, "2 labels for 3 columns"),
        ("DictVectorizer", [ROWS], {"int64_vocabulary": [1]}, "expected a map"),
        (
            "SVMClassifier",
            [ROWS],
            {"classlabels_ints": [0, 1], "vectors_per_class": [2**62, 2**62]},
            "'vectors_per_class' is out of range",
        ),
    ],
)
def test_what_does_not_fit_is_refused(op, inputs, settings, message):
    with pytest.raises(ingot.Error, match=message):
        graphs.load(ml_model(op, *inputs, **settings), jit=False).run(feeds_of(inputs))


# ---- Maps ----


def map_model(op, keys, values, **attributes):
    model = ml_model(op, ROWS, **attributes)
    declared = helper.make_map_type_proto(keys, helper.make_tensor_type_proto(values, []))
    model.graph.input[0].type.CopyFrom(declared)
    return model


INT64, FLOAT, STRING = TensorProto.INT64, TensorProto.FLOAT, TensorProto.STRING


@pytest.mark.parametrize("x", [ROWS, Fed(3), Fed(0, 3)])
@pytest.mark.parametrize(
    ("labels", "keys"),
    [
        ({"classlabels_int64s": [0, 1, 2]}, "int64"),
        ({"classlabels_int64s": [5, -1, 5]}, "int64"),
        ({"classlabels_strings": ["b", "é", "a"]}, "string"),
    ],
)
def test_zip_map_gives_dicts_in_the_order_of_their_keys(x, labels, keys):
    model, feeds = ml_model("ZipMap", x, **labels), feeds_of([x])
    session = ingot.onnxruntime.InferenceSession(graphs.source(model))
    (actual,), expected = session.run(None, feeds), graphs.reference(model, feeds)["y0"]
    assert [list(row.items()) for row in actual] == [list(row.items()) for row in expected]
    (output,) = session.get_outputs()
    assert (output.type, output.shape) == (f"seq(map({keys},tensor(float)))", [])


@pytest.mark.parametrize("form", ["DENSE", "SPARSE"])
@pytest.mark.parametrize("to", ["TO_FLOAT", "TO_INT64", "TO_STRING"])
def test_cast_map(to, form):
    settings = {"cast_to": to, "map_form": form, "max_map": 5}
    numbers = {3: 1.5, 9: -7.0, 1: 2.25}
    expected = graphs.reference(map_model("CastMap", INT64, FLOAT, **settings), {"x0": numbers})
    texts = {key: f"{number:f}" for key, number in numbers.items()}
    for values, given in [(FLOAT, numbers), (STRING, texts)]:
        model = map_model("CastMap", INT64, values, **settings)
        graphs.assert_same_outputs(graphs.load(model, jit=False).run({"x0": given}), expected)


# ONNX Runtime's Python can feed only the first of these.
@pytest.mark.parametrize(
    ("keys", "values", "vocabulary", "given", "expected"),
    [
        (STRING, FLOAT, list("cabc"), {"c": 1.5, "x": 2.0, "b": 3.0}, np.float32([1.5, 0, 3, 1.5])),
        (STRING, INT64, list("ab"), {"b": 2**60 + 1}, np.int64([0, 2**60 + 1])),
        (INT64, TensorProto.DOUBLE, [9, -2], {-2: 0.1, 4: 1.0}, np.float64([0, 0.1])),
        (INT64, STRING, [9, -2], {-2: "é"}, np.array(["", "é"], object)),
    ],
)
def test_dict_vectorizer(keys, values, vocabulary, given, expected):
    name = "string_vocabulary" if keys == STRING else "int64_vocabulary"
    model = map_model("DictVectorizer", keys, values, **{name: vocabulary})
    graphs.assert_close(graphs.load(model, jit=False).run({"x0": given})["y0"], expected[None], 0)


def test_a_map_input_is_described_and_checked():
    model = map_model("DictVectorizer", STRING, FLOAT, string_vocabulary=["a", "b"])
    session = ingot.onnxruntime.InferenceSession(graphs.source(model))
    assert [(port.type, port.shape) for port in session.get_inputs()] == [("map(string,tensor(float))", [])]
    assert session.run(None, {"x0": [{"b": 2}]})[0].tolist() == [[0, 2]]
    assert session.run(None, {"x0": {}})[0].tolist() == [[0, 0]]
    for wrong in ({1: 1.0}, {"a": "1"}, [{}, {}], np.float32([1, 2])):
        with pytest.raises(ingot.InputError, match="input 'x0': expected"):
            session.ingot_model.run({"x0": wrong})


def test_a_map_passes_through_identity_and_nothing_else():
    model = map_model("Identity", INT64, FLOAT)
    model.graph.node[0].domain = ""
    assert graphs.load(model).run({"x0": {4: 0.5, 1: 2.0}}) == {"y0": {4: 0.5, 1: 2.0}}
    model.graph.node[0].op_type = "SequenceLength"
    with pytest.raises(ingot.Error, match="found a map"):
        graphs.load(model)


# ---- Linear models and support vector machines ----


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("count", [1, 2, 4])
def test_linear_models(count, transform):
    weights = {"coefficients": floats(count, 3), "intercepts": floats(count), "post_transform": transform}
    check("LinearRegressor", ROWS, targets=count, **weights)
    check("LinearClassifier", ROWS, outputs=2, classlabels_ints=[7, 3, 9, 1][: max(count, 2)], **weights)
    whole = Fed(3, dtype=np.int64)
    check("LinearClassifier", whole, outputs=2, classlabels_strings=list("dcba")[: max(count, 2)], **weights)


def test_surplus_coefficients_are_left_out_only_where_the_model_fixes_its_features():
    weights = {"coefficients": floats(2, 5), "intercepts": floats(2)}
    check("LinearRegressor", ROWS, targets=2, **weights)
    check("LinearClassifier", ROWS, outputs=2, classlabels_ints=[7, 3], **weights)
    any_width = graphs.load(ml_model("LinearRegressor", Fed("n", "k"), targets=2, **weights), jit=False)
    with pytest.raises(ingot.InputError, match="expected 5 features, but found 3"):
        any_width.run(feeds_of([ROWS], {"n": 2}))


def test_probit():
    check(
        "LinearRegressor",
        fed([[0.01], [0.3], [0.9]], np.float32),
        coefficients=[1.0],
        post_transform="PROBIT",
    )


@pytest.mark.parametrize("kernel", ["LINEAR", "POLY", "RBF", "SIGMOID"])
@pytest.mark.parametrize("sizes", [[2, 3], [3, 1, 0, 4]])
def test_support_vector_machines(kernel, sizes):
    classes, count = len(sizes), sum(sizes)
    pairs = classes * (classes - 1) // 2
    vectors = {"kernel_type": kernel, "kernel_params": [0.3, 0.5, 3.0], "support_vectors": floats(count, 3)}
    for one_class in (0, 1):
        settings = {"n_supports": count, "coefficients": floats(count), "rho": [0.1], "one_class": one_class}
        check("SVMRegressor", ROWS, **vectors, **settings)
    vectors |= {"vectors_per_class": sizes, "coefficients": floats(classes - 1, count), "rho": floats(pairs)}
    calibrated = {"prob_a": floats(pairs, seed=1), "prob_b": floats(pairs, seed=2)}
    for more in ({}, calibrated, *({"post_transform": name} for name in TRANSFORMS[1:3])):
        check("SVMClassifier", ROWS, outputs=2, classlabels_ints=[7, 3, 9, 1][:classes], **vectors, **more)


def test_machines_without_support_vectors():
    settings = {"rho": [0.1], "kernel_params": [0.0] * 3}
    check("SVMRegressor", ROWS, n_supports=0, coefficients=floats(3), **settings)
    check(
        "SVMClassifier", ROWS, outputs=2, classlabels_strings=list("abc"), coefficients=floats(9), **settings
    )


# ---- Trees ----


def random_forest(prefix, votes, trees=11, depth=5, seed=0, modes=MODES):
    """`votes` gives a leaf's (target, weight) pairs, from a generator and the number of its tree."""
    random = np.random.default_rng(seed)
    nodes, weights = [], []
    for tree in range(trees):
        levels = [0]
        for number, level in enumerate(levels):  # the list grows
            is_leaf = level == depth or random.random() < 0.15
            children = (0, 0) if is_leaf else (len(levels), len(levels) + 1)
            mode = "LEAF" if is_leaf else str(random.choice(modes))
            test = (int(random.integers(FEATURES)), float(random.choice(NUMBERS)), int(random.integers(2)))
            nodes.append((3 * tree, number, mode, *children, *test))
            levels += [] if is_leaf else [level + 1] * 2
            weights += [(3 * tree, number, *vote) for vote in votes(random, tree)] if is_leaf else []
    names = "treeids nodeids modes truenodeids falsenodeids featureids values missing_value_tracks_true"
    columns = zip(names.split(), zip(*nodes, strict=True), strict=True)
    ballots = zip(["treeids", "nodeids", "ids", "weights"], zip(*weights, strict=True), strict=True)
    return {f"nodes_{name}": list(x) for name, x in columns} | {f"{prefix}_{n}": list(x) for n, x in ballots}


def special_rows(dtype=np.float32, count=150):
    rows = np.random.default_rng(1).choice(NUMBERS, (count, FEATURES))
    return fed(rows if np.dtype(dtype).kind == "f" else np.nan_to_num(rows, posinf=9, neginf=-9), dtype)


def one_vote(targets):
    return lambda random, tree: [(tree % targets, random.normal())]


def some_votes(targets):
    return lambda random, _: [(i, random.normal()) for i in range(targets) if random.random() < 0.6]


def shares(targets):
    return lambda random, _: list(enumerate(random.multinomial(2, [1 / targets] * targets) / 32))


@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("targets", "votes"), [(1, one_vote), (3, one_vote), (3, some_votes)])
def test_regressor(aggregate, dtype, targets, votes):
    for base in (None, floats(targets)):
        settings = {"n_targets": targets, "aggregate_function": aggregate, "base_values": base}
        check(
            "TreeEnsembleRegressor",
            special_rows(dtype),
            **random_forest("target", votes(targets)),
            **settings,
        )


def test_thresholds_of_float64():
    forest = random_forest("target", one_vote(1))
    for name in ("nodes_values", "target_weights"):
        forest[f"{name}_as_tensor"] = numpy_helper.from_array(np.float64(forest.pop(name)) * (1 + 1e-12))
    check("TreeEnsembleRegressor", special_rows(np.float64), n_targets=1, **forest)


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize(
    ("classes", "votes", "base"),
    [
        (2, one_vote(1), None),
        (2, one_vote(1), [0.3]),
        (2, lambda random, _: [(0, random.random() / 11)], None),
        (2, lambda random, _: [(1, random.normal())], None),
        (3, one_vote(3), floats(3)),
        (4, lambda random, _: [(int(random.integers(4)), -random.random())], None),
        (4, shares(4), None),
    ],
)
def test_classifier(classes, votes, base, transform):
    forest = random_forest("class", votes) | {"base_values": base, "post_transform": transform, "outputs": 2}
    check("TreeEnsembleClassifier", special_rows(), classlabels_int64s=[7, 3, 9, 1][:classes], **forest)
    check(
        "TreeEnsembleClassifier", special_rows(np.int64), classlabels_strings=list("dcba")[:classes], **forest
    )


def test_of_two_classes_that_both_have_votes_the_greater_wins():
    """ONNX Runtime gives 1 or 0 for the sign of the second score, whatever the labels are."""
    x = special_rows()
    model = ml_model(
        "TreeEnsembleClassifier", x, outputs=2, classlabels_int64s=[7, 3], **random_forest("class", shares(2))
    )
    labels, scores = graphs.load(model, jit=False).run(feeds_of([x])).values()
    graphs.assert_close(scores, graphs.reference(model, feeds_of([x]))["y1"])
    assert labels.tolist() == np.take([7, 3], scores.argmax(1)).tolist()


def test_the_bits_depend_on_neither_threads_nor_batch():
    rows = special_rows(count=1000).array
    forest = random_forest("target", one_vote(2), trees=40)
    model = ml_model("TreeEnsembleRegressor", Fed("n", FEATURES), n_targets=2, **forest)
    expected = graphs.reference(model, {"x0": rows})["y0"]
    for threads in (1, 2, 3):
        loaded = graphs.load(model, threads=threads)
        for count in (0, 1, 65, 1000):
            assert loaded.run({"x0": rows[:count]})["y0"].tobytes() == expected[:count].tobytes()


def positional_forest(dtype, trees=9, depth=3):
    """Full trees, whose nodes take every mode in turn."""
    random = np.random.default_rng(0)
    size = 2**depth - 1
    count, modes = trees * size, np.arange(trees * size, dtype=np.uint8) % 7
    sets = [[*random.choice([-2, -1, 0, 1, 3], 1 + i % 4), np.nan] for i in range((modes == 6).sum())]
    forest = {
        "n_targets": 2,
        "tree_roots": list(range(0, count, size)),
        "nodes_modes": numpy_helper.from_array(modes),
        "nodes_featureids": random.integers(FEATURES, size=count).tolist(),
        "nodes_splits": numpy_helper.from_array(random.choice(NUMBERS[:-1], count).astype(dtype)),
        "nodes_missing_value_tracks_true": random.integers(2, size=count).tolist(),
        "membership_values": numpy_helper.from_array(np.concatenate(sets).astype(dtype)),
        "leaf_targetids": random.integers(2, size=count + trees).tolist(),
        "leaf_weights": numpy_helper.from_array(random.normal(size=count + trees).astype(dtype)),
    }
    for side, step in (("true", 1), ("false", 2)):
        children = [(tree, 2 * node + step) for tree, node in itertools.product(range(trees), range(size))]
        forest[f"nodes_{side}leafs"] = [int(child >= size) for _, child in children]
        forest[f"nodes_{side}nodeids"] = [
            tree * size + child if child < size else tree * (size + 1) + child - size
            for tree, child in children
        ]
    return forest


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("aggregate", range(4))
def test_tree_ensemble(dtype, aggregate):
    """ONNX Runtime swaps the standard's numbers for the softmax and the logistic function."""
    x = special_rows(dtype)
    settings = positional_forest(dtype) | {"version": 5, "aggregate_function": aggregate}
    transforms = aggregate, [0, 2, 1, 3][aggregate]
    ours, theirs = (ml_model("TreeEnsemble", x, post_transform=each, **settings) for each in transforms)
    actual = graphs.load(ours, jit=False).run(feeds_of([x]))
    graphs.assert_same_outputs(actual, graphs.reference(theirs, feeds_of([x])))


def test_tree_ensemble_of_float16():
    half = fed(special_rows().array, np.float16)
    forest = positional_forest(np.float16)
    actual = graphs.load(ml_model("TreeEnsemble", half, version=5, **forest), jit=False).run(feeds_of([half]))
    for name in ("nodes_splits", "membership_values", "leaf_weights"):
        forest[name] = numpy_helper.from_array(np.float32(numpy_helper.to_array(forest[name])))
    single = fed(half.array, np.float32)
    expected = graphs.reference(ml_model("TreeEnsemble", single, version=5, **forest), feeds_of([single]))
    graphs.assert_close(actual["y0"], np.float16(expected["y0"]))


def chain(length):
    """Each branch leads to the next both ways, so as a tree it would have 2^length leaves."""
    return {
        "n_targets": 1,
        "nodes_treeids": [0] * (length + 1),
        "nodes_nodeids": list(range(length + 1)),
        "nodes_modes": ["BRANCH_EQ"] * length + ["LEAF"],
        "nodes_featureids": [0] * (length + 1),
        "nodes_values": [0.0] * (length + 1),
        "nodes_truenodeids": [*range(1, length + 1), 0],
        "nodes_falsenodeids": [*range(1, length + 1), 0],
        "target_treeids": [0],
        "target_nodeids": [length],
        "target_ids": [0],
        "target_weights": [2.5],
    }


def test_a_very_deep_tree_with_shared_children():
    model = ml_model("TreeEnsembleRegressor", ROWS, **chain(100_000))
    assert graphs.load(model, jit=False).run(feeds_of([ROWS]))["y0"].tolist() == [[2.5]] * 3


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"nodes_truenodeids": [1, 0, 0]}, "has a cycle"),
        ({"nodes_falsenodeids": [0, 2, 0]}, "has a cycle"),
        ({"nodes_truenodeids": [1, 2**40, 0]}, "tree 0 has no node 1099511627776"),
        ({"nodes_nodeids": [0, 1, 1]}, "two nodes with the number 1"),
        ({"nodes_featureids": [0, -1, 0]}, "cannot test feature -1"),
        ({"nodes_featureids": [0, 2**63 - 1, 0]}, "cannot test feature"),
        ({"nodes_featureids": [0, 3, 0]}, "need 4 features, but found 3"),
        ({"nodes_modes": ["BRANCH_EQ", "TWIG", "LEAF"]}, "mode 'TWIG'"),
        ({"nodes_values": [0.0]}, "expected 3 items in attribute 'nodes_values'"),
        ({"nodes_missing_value_tracks_true": [1]}, "expected 3 items"),
        ({"target_treeids": [1]}, "tree 1 has no node 2"),
        ({"target_ids": [1]}, "target 1, but there are 1"),
        ({"target_ids": [-1]}, "target -1"),
        ({"base_values": [1.0, 2.0]}, "expected 1 items in attribute 'base_values'"),
        ({"n_targets": 2**30}, "over the limit"),
        ({"n_targets": 2**60}, "'n_targets' cannot be"),
    ],
)
def test_damaged_trees_are_refused(damage, message):
    with pytest.raises(ingot.Error, match=message):
        graphs.load(ml_model("TreeEnsembleRegressor", ROWS, **chain(2) | damage))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"tree_roots": [63]}, "'tree_roots' holds 63"),
        ({"nodes_truenodeids": [-1] * 63}, "'nodes_truenodeids' holds -1"),
        ({"nodes_trueleafs": [0] * 63, "nodes_truenodeids": [0] * 63}, "has a cycle"),
        ({"membership_values": None}, "has no set for node 6"),
        ({"nodes_modes": numpy_helper.from_array(np.full(63, 7, np.uint8))}, "mode 7"),
        ({"leaf_targetids": [0]}, "expected 72 items"),
    ],
)
def test_a_damaged_tree_ensemble_is_refused(damage, message):
    with pytest.raises(ingot.Error, match=message):
        graphs.load(
            ml_model("TreeEnsemble", special_rows(), version=5, **positional_forest(np.float32) | damage)
        )
