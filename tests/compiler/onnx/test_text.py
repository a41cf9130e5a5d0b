"""Strings."""

import itertools
import random
import re

import numpy as np
import pytest
from onnx import TensorProto

import graphs
import ingot
import one_node
from one_node import fed


def strings(values):
    return np.array(values, object)


WORDS = strings([["été", "", "a b"], ["Zoë", "日本語", "a b"]])


@pytest.mark.parametrize("jit", [False, True])
def test_views_move_strings(jit):
    model = graphs.parse(
        """(string[n, 3] x) => (string[] y, string[] z, bool[] same) {
            t = Transpose (x)
            g = Gather (t, picks)
            blank = Constant <value_string = "(none)"> ()
            empty = Constant <value_strings = [""]> ()
            same = Equal (g, empty)
            y = Where (same, blank, g)
            c = Concat <axis = 0> (x, more)
            z = StringConcat (c, more)
        }""",
        opset=20,
        picks=np.int64([2, 1, -3]),
        more=strings([["p", "q", "r"]]),
    )
    result = graphs.load(model, jit=jit).run({"x": WORDS})
    assert result["y"].tolist() == [["a b", "a b"], ["(none)", "日本語"], ["été", "Zoë"]]
    assert result["z"].tolist() == [["étép", "q", "a br"], ["Zoëp", "日本語q", "a br"], ["pp", "qq", "rr"]]
    assert np.argwhere(result["same"]).tolist() == [[1, 0]]


def test_results_own_their_text():
    model = graphs.parse(
        "(string[n] x) => (string[] y, string[] z) { y = Identity (x)  z = Identity (w) }", w=strings(["w"])
    )
    loaded = graphs.load(model, jit=False)
    first = loaded.run({"x": np.array(["one", "two"])})
    second = loaded.run({"x": [b"three"]})
    del loaded
    assert [value.tolist() for value in (*first.values(), second["y"])] == [["one", "two"], ["w"], ["three"]]
    assert first["y"].dtype == object


def test_a_loop_carries_strings():
    model = graphs.parse(
        """(int64 trips, string x) => (string y, string[] all) {
            y, all = Loop (trips, , x) <body = body (int64 i, bool c, string s)
                    => (bool d, string t, string u) {
                d = Identity (c)
                digit = Cast <to = 8> (i)
                t = StringConcat (s, digit)
                u = Identity (s)
            }>
        }""",
        opset=20,
    )
    result = graphs.load(model, jit=False, constants={"x": ">"}).run({"trips": np.array(3)})
    assert (result["y"].item(), result["all"].tolist()) == (">012", [">", ">0", ">01"])


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (strings(["a\0b"]), "NUL"),
        (strings([1]), "expected strings"),
        (np.float32([1]), "expected type string"),
    ],
)
def test_what_is_no_string_is_refused(value, message):
    loaded = graphs.load(graphs.parse("(string[1] x) => (string[1] y) { y = Identity (x) }"), jit=False)
    with pytest.raises(ingot.InputError, match=message):
        loaded.run({"x": value})
    with pytest.raises(ingot.ArgumentError, match="only a tensor of numbers"):
        loaded.run({"x": ["a"]}, out={"y": np.zeros(1)})


@pytest.mark.parametrize(
    ("numbers", "texts"),
    [
        (np.float32([0.1, 100, -1e-20, 1 / 3]), ["0.1", "100", "-1e-20", "0.33333334"]),
        (np.float64([np.inf, -np.inf, np.nan, 1 / 3]), ["INF", "-INF", "NaN", "0.3333333333333333"]),
        (np.int64([-(2**63), 2**53 + 1]), ["-9223372036854775808", "9007199254740993"]),
        (np.uint64([2**64 - 1]), ["18446744073709551615"]),
        (np.array([True, False]), ["1", "0"]),
    ],
)
def test_casts_go_there_and_back(numbers, texts):
    assert one_node.run("Cast", fed(numbers), to=TensorProto.STRING).tolist() == texts
    graphs.assert_close(one_node.run("CastLike", fed(strings(texts)), numbers), numbers, 0)


def test_casts_from_text():
    result = one_node.run("Cast", fed(strings(["100.5", "1e3", " -7 "])), to=TensorProto.INT32)
    assert result.tolist() == [100, 1000, -7]
    with pytest.raises(ingot.InputError, match=r"'tested'.*got '12 apples'"):
        one_node.run("Cast", fed(strings(["12 apples"])), to=TensorProto.FLOAT)


@pytest.mark.parametrize("delimiter", [None, ",", ", "])
@pytest.mark.parametrize("most", [-1, 0, 2])
def test_split(delimiter, most):
    texts = ["a, b,,c, d e", "  x \t y  z w ", "", ","]
    attributes = {"maxsplit": most} | ({"delimiter": delimiter} if delimiter else {})
    parts = [text.split(delimiter, most) for text in texts]
    padded = [row + [""] * (max(map(len, parts)) - len(row)) for row in parts]
    assert (
        one_node.run("StringSplit", fed(strings(texts)), opset=20, outputs=2, **attributes).tolist() == padded
    )


def test_normalizer_knows_case_beyond_ascii():
    x = fed(strings([["ÉTÉ", "Zoë", "The", "привет"]]))
    result = one_node.run("StringNormalizer", x, stopwords=["the", "été"], case_change_action="UPPER")
    assert result.tolist() == [["ZOË", "ПРИВЕТ"]]


SAMPLES = ["".join(letters) for count in range(4) for letters in itertools.product("ab1 -]é\n", repeat=count)]


@pytest.mark.parametrize(
    "pattern",
    [
        *(r"", r".", r"..?", r"é+a", r"[^a]{2,}", r"[]a-]*", r"\D\s\w", r"[\W\d]+?", r"(?:a|b1|)é?", r"a{2"),
        *(r"\w+\b.*", r".\B.", r"a$\n?", r"\s?^a", r"(\W|^)a(\W|$)", r"[[:alpha:]\]]{1,2}\-", r"(?P<x>ab?)*"),
    ],
)
def test_patterns(pattern):
    one_node.check("RegexFullMatch", fed(strings(SAMPLES)), opset=20, pattern=pattern)


def random_pattern(chance, depth=3):
    if depth == 0:
        return chance.choice([*"ab1 .é", "[^a]", r"\w", r"\b", r"\B", "^", "$", ""])
    first, second = random_pattern(chance, depth - 1), random_pattern(chance, chance.randrange(depth))
    repeat = chance.choice(["*", "+", "?", "{0}", "{2}", "{0,2}", "{1,3}", "{2,}"])
    return chance.choice(
        [first + second, f"{first}|{second}", f"({first}){repeat}", f"({first}){repeat}{second}"]
    )


def test_random_patterns():
    for seed in range(150):
        pattern = random_pattern(random.Random(seed))
        one_node.check("RegexFullMatch", fed(strings(SAMPLES)), opset=20, pattern=pattern, sizes=[{}])


def test_what_is_not_utf8_matches_nothing():
    texts = [b"\xff", b"a\xc3", b"\xa9", b"\xe2\x82a", "\U0001f600".encode()]
    matches = one_node.run("RegexFullMatch", fed(strings(texts)), opset=20, pattern=".*")
    assert matches.tolist() == [False, False, False, False, True]


@pytest.mark.parametrize("pattern", [r"(?i)a", r"\pL", r"[à-ü]", r"(a{999}){999}", "(" * 99 + ")" * 99])
def test_patterns_beyond_the_limits_are_refused(pattern):
    with pytest.raises(ingot.UnsupportedError, match=r"RegexFullMatch.*its pattern has"):
        one_node.run("RegexFullMatch", fed(WORDS), opset=20, pattern=pattern)


@pytest.mark.parametrize("pattern", ["(a", "a)", "[a", "a**", "a\\", "[b-a]", "a{3,2}", "(?P<a)", b"\xc3("])
def test_broken_patterns(pattern):
    with pytest.raises(ingot.ModelError, match=re.escape("'tested' (RegexFullMatch): its pattern")):
        one_node.run("RegexFullMatch", fed(WORDS), opset=20, pattern=pattern)


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
def test_grams_of_strings(mode):
    tokens = strings(list("abc"))[np.random.default_rng(0).integers(3, size=(3, 20))]
    one_node.check(
        "TfIdfVectorizer",
        fed(tokens),
        mode=mode,
        pool_strings=[*"ca", *"abbaca", *"abc"],
        ngram_counts=[0, 2, 8],
        ngram_indexes=[5, 0, 3, 1, 2, 4],
        weights=[1.0, 2.0, 3.0, 4.0, 5.0, 6.0],
        min_gram_length=1,
        max_gram_length=3,
        max_skip_count=2,
    )
