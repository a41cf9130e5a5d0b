"""--top and --labels."""

import json

import numpy as np
import pytest

import graphs


@pytest.fixture
def rank(cli, tmp_path):
    def run(scores, *options, labels=None, status=0):
        scores = np.float32(scores)
        np.save(tmp_path / "x.npy", scores)
        model = graphs.build([graphs.node("Identity", ["x"], ["y"])], {"x": scores}, ["y"])
        if labels is not None:
            (tmp_path / "labels.txt").write_bytes(labels)
            options += ("--labels", tmp_path / "labels.txt")
        return cli("run", graphs.save(model, tmp_path), tmp_path / "x.npy", *options, status=status)

    return run


def test_the_demo_reads_a_seven(cli, digits):
    done = cli(
        "run", digits / "digits.onnx", digits / "seven.npy", "--top", 3, "--labels", digits / "labels.txt"
    )
    _, best, *others = done.stdout.splitlines()
    index, score, label = best.split()
    assert (index, label, len(others)) == ("7", "seven", 2) and float(score) > 0.9


@pytest.mark.parametrize(
    ("scores", "top", "expected"),
    [
        ([1, 3, 2], 2, [[1, 2]]),
        ([[1, 3, 2], [5, 5, 6]], 9, [[1, 2, 0], [2, 0, 1]]),
        ([[[[1]], [[3]], [[2]]]], 1, [[1]]),
        ([[1], [2]], 1, [[0], [0]]),
        ([1, np.nan, np.inf], 2, [[1, 2]]),
    ],
)
def test_each_row_is_ranked(rank, scores, top, expected):
    rows = json.loads(rank(scores, "--top", top, "--json").stdout)["outputs"][0]["top"]
    assert [[entry["class"] for entry in row] for row in rows] == expected


@pytest.mark.parametrize(
    "text",
    [
        "tabby, cat\ncafé\n狗\n",
        "tabby, cat\ncafé\n狗",
        "\ufefftabby, cat\r\ncafé \r\n狗\r\n\r\n",
        "tabby, cat\rcafé\r狗\r",
    ],
    ids=["clean", "unfinished", "windows", "old mac"],
)
def test_label_files_as_people_save_them(rank, text):
    assert rank([3, 2, 1], labels=text.encode()).stdout.splitlines()[1:] == [
        "      0     3.0000  tabby, cat",
        "      1     2.0000  café",
        "      2     1.0000  狗",
    ]


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (b"background\na\nb\nc\n", "expected 3 labels, one a line, but"),
        (b"", "has 0"),
        ("a\nb\nc\n".encode("utf-16"), "line 1 of"),
        ("a\ncafé\nc\n".encode("latin-1"), "line 2 of"),
    ],
)
def test_label_files_that_would_mislead(rank, labels, cause):
    assert cause in rank([3, 2, 1], labels=labels, status=1).stderr


def test_labels_carry_no_escape_codes(rank):
    assert rank([2, 1], "--top", 1, labels=b"\x1b[31mred\nplain\n").stdout.endswith("\\x1b[31mred\n")


def test_labels_are_found_beside_the_model(rank, tmp_path):
    config = tmp_path / "config.json"
    config.write_text(json.dumps({"id2label": {"1": "dog", "0": "cat"}}))
    assert rank([1, 2], "--top", 1).stdout.endswith("dog\n") and "dog" not in rank([1, 2]).stdout
    assert rank([1, 2], "--top", 1, "--labels", config).stdout.endswith("dog\n")
    done = rank([1, 2, 0], "--top", 1)
    assert done.stdout.endswith("2.0000\n") and "there are 3, but" in done.stderr
    config.write_text('{"id2label": ')
    done = rank([1, 2], "--top", 1)
    assert done.stdout.endswith("2.0000\n") and "config.json' is not JSON" in done.stderr


def test_softmax(rank, tmp_path):
    scores = np.array([[1000, 1001, -np.inf], [0, 0, np.log(2)]])
    done = rank(scores, "--softmax", "--top", 1, "-o", tmp_path / "y.npy")
    assert "1     0.7311" in done.stdout and "2     0.5000" in done.stdout and not done.stderr
    expected = [[1 / (1 + np.e), np.e / (1 + np.e), 0], [0.25, 0.25, 0.5]]
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), expected, rtol=1e-6)
    assert "add up to 1 already" in rank([0.25, 0.75], "--softmax").stderr
    assert "several classes" in rank([[1], [2]], "--softmax", status=1).stderr


def test_the_softmax_of_a_map_needs_its_axis(rank, tmp_path):
    for channels in 1, 2:
        scores = graphs.normal(2, channels, 3, 4)
        assert "which axis" in rank(scores, "--softmax", status=1).stderr
    for axis in 1, 2, 3:
        rank(scores, "--softmax-axis", axis, "-o", tmp_path / "y.npy")
        expected = np.exp(scores) / np.exp(scores).sum(axis, keepdims=True)
        np.testing.assert_allclose(np.load(tmp_path / "y.npy"), expected, rtol=1e-6)
    assert "on axis 4" in rank(scores, "--softmax-axis", 4, status=1).stderr
    assert "rank the last axis" in rank(scores, "--softmax-axis", 1, "--top", 1, status=2).stderr


@pytest.mark.parametrize("rows", ["n", 4])
def test_softmax_never_mixes_the_items_of_a_batch(cli, tmp_path, rows):
    text = f"(float[{rows}, 3] x) => (y) {{ y = ReduceMean <keepdims = 0> (x, axes) }}"
    model = graphs.save(graphs.parse(text, axes=np.array([1])), tmp_path)
    np.save(tmp_path / "x.npy", graphs.normal(4, 3))
    assert (
        "several classes" in cli("run", model, tmp_path / "x.npy", "--softmax", "--no-jit", status=1).stderr
    )


def test_softmax_leaves_the_other_outputs_alone(cli, tmp_path):
    model = graphs.parse(
        "(float[1, 2] x) => (boxes, scores) { boxes = Concat <axis = 1> (x, x)  scores = Neg (x) }"
    )
    np.save(tmp_path / "x.npy", np.float32([[3, 3]]))
    (tmp_path / "labels.txt").write_text("a\nb\n")
    flags = ["--softmax", "--labels", "labels.txt", "--no-jit", "-o", "y.npz"]
    assert "output 'scores'" in cli("run", graphs.save(model, tmp_path), "x.npy", *flags, cwd=tmp_path).stderr
    saved = {name: array.tolist() for name, array in np.load(tmp_path / "y.npz").items()}
    assert saved == {"boxes": [[3] * 4], "scores": [[0.5, 0.5]]}
