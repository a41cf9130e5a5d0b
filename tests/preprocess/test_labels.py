"""The forms of a file of labels, and where one is found."""

import json

import pytest

import ingot

NAMES = ["tabby, cat", "café", "狗"]


@pytest.fixture
def read(tmp_path):
    def read_text(text, name="labels.txt"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return ingot.read_labels(tmp_path / name)

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        "tabby, cat\ncafé\n狗\n",
        "2 狗\n0 tabby, cat\n1 café\n",
        "\ufeff1\tcafé\r\n\r\n0\ttabby, cat\r\n2\t狗",
        '0,"tabby, cat"\n2,狗,\n1,café\n',
        'id,name\n"2","狗"\n,\n"0","tabby, cat"\n1.0,café\n',
        "002: 狗\n000: tabby, cat\n001: café\n",
        "{0: 'tabby, cat',\n 1: 'café',\n 2: \"狗\"}",
        "狗 2\ntabby, cat 0\ncafé 1\n",
        json.dumps(NAMES),
        "\ufeff" + json.dumps(NAMES, indent=2, ensure_ascii=False),
        json.dumps({"2": "狗", "0": "tabby, cat", "1": "café"}),
        json.dumps({"狗": 2, "tabby, cat": 0, "café": 1}),
        json.dumps({"model_type": "vit", "id2label": {"2": "狗", "0": "tabby, cat", "1": "café"}}),
        json.dumps({"architecture": "resnet18", "label_names": NAMES}),
        json.dumps({str(i): [f"n{i}", name] for i, name in enumerate(NAMES)}),
    ],
)
def test_forms(read, text):
    assert read(text) == NAMES


@pytest.mark.parametrize(
    "names",
    [
        ["20 mph", "0 mph", "10 mph"],
        ["0 stars", "2 stars", "1 stars"],
        ["1 star", "2 moons", "3 suns"],
        ["class 0", "class 2", "class 1"],
        ["2", "0", "1"],
        ["0 cat", "dog"],
        ["background", "2 cents", "3 euros", "4 yen"],
        ["[unknown]", "{x}"],
        ["a", "", "b"],
    ],
)
def test_names_that_only_look_like_more(read, names):
    assert read("\n".join(names)) == names


def test_a_heading_above_two_classes(read):
    assert read("id,name\n0,cat\n1,dog\n") == ["cat", "dog"]


def test_gaps_and_numbers_from_one(read):
    assert read("3 car\n0 person\n1 bicycle") == ["person", "bicycle", "", "car"]
    assert read("2 dog\n1 cat\n3 hen") == ["1 cat", "2 dog", "3 hen"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0 a\n1 b\n1 c", "names class 1 twice"),
        ("3 d\n0 a\nn/a c\n1 b", "line 3 of .* lacks the class's number"),
        ("n/a c\n3 d\n0 a\n1 b", "line 1 of"),
        ('["a", 2]', "not a class's number and its name"),
        ('{"99999999": "a"}', "not a class's number"),
        ('{"model_type": "vit"}', "not a class's number"),
        ('["a",\n"b",]', "line 2"),
        ("a\ncafé".encode("latin-1"), "line 2 of"),
        ("a\nb".encode("utf-16"), "save the file as UTF-8"),
    ],
)
def test_files_that_would_mislead(read, text, cause):
    with pytest.raises(ingot.InputError, match=cause):
        read(text)


def test_beside_the_model(tmp_path):
    (tmp_path / "onnx").mkdir()
    model = tmp_path / "onnx" / "model.onnx"
    (tmp_path / "config.json").write_text('{"label2id": null, "id2label": null}')
    assert ingot.find_labels(model) == []
    (tmp_path / "config.json").write_text(json.dumps({"id2label": dict(enumerate(NAMES))}))
    assert ingot.find_labels(model) == NAMES
    (tmp_path / "labels.txt").write_text("a\nb")
    assert ingot.find_labels(model) == ["a", "b"]


@pytest.mark.parametrize(("number", "word"), [("inf", "Infinity"), ("-inf", "Infinity"), ("nan", "NaN")])
def test_a_number_that_only_python_writes_is_named(read, number, word):
    config = json.dumps({"id2label": {"0": "cat"}, "limit": [0, float(number)]}, indent=0)
    with pytest.raises(
        ingot.InputError, match=f"line 7 of '.*config.json' holds {word}, which Python writes"
    ):
        read(config, "config.json")
