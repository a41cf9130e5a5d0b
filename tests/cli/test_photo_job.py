"""`ingot run` on folders and lists."""

import csv
import fcntl
import json
import os
import pty
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from PIL import Image

import graphs
from pictures import colour_model, encoded

COLOURS = ["red", "lime", "blue"]
NAMES = [f"photos/{i:02}.png" for i in range(11)]
PLAIN = ["--no-jit", "--crop", "none", "--mean", "0", "--std", "1"]


def parsed(text):
    return [json.loads(line) for line in text.splitlines()]


def files(lines):
    return [line["file"] for line in lines]


@pytest.fixture
def job(cli, tmp_path):
    """Photo i has colour i % 3."""
    (tmp_path / "photos").mkdir()
    for i, name in enumerate(NAMES):
        Image.new("RGB", (16 + i, 16), COLOURS[i % 3]).save(tmp_path / name)
    (tmp_path / "labels.txt").write_text("\n".join(COLOURS))
    graphs.save(colour_model(), tmp_path)
    return lambda *arguments, **options: cli("run", "model.onnx", *arguments, *PLAIN, cwd=tmp_path, **options)


@pytest.mark.parametrize(("batch", "flags"), [("n", []), ("n", ["--batch", 3]), (1, []), (4, [])])
def test_each_photo_gets_its_own_answer(job, tmp_path, batch, flags):
    graphs.save(colour_model(batch), tmp_path)
    done = job("photos/", "--labels", "labels.txt", "--top", 1, *flags)
    assert parsed(done.stdout) == [
        {"file": name, "top": [{"class": i % 3, "score": 1, "label": COLOURS[i % 3]}]}
        for i, name in enumerate(NAMES)
    ]
    assert "11 photos" in done.stderr and "\r" not in done.stderr


def test_without_top_a_line_has_the_outputs_and_the_placement(job):
    assert parsed(job(NAMES[1], NAMES[0]).stdout)[1] == {
        "file": NAMES[0],
        "outputs": {"y": [1, 0, 0]},
        "crop": [0, 0, 16, 16],
        "scale": [0.5, 0.5],
        "offset": [0, 0],
        "padding": [0, 0, 0, 0],
    }


def test_outputs_without_rows_and_other_inputs(job, tmp_path):
    text = """(float[k] bias, float[n, 3, h, w] x) => (y) {
        most = ReduceMax <keepdims = 0> (x)
        y = Add (most, bias)
    }"""
    graphs.save(graphs.parse(text), tmp_path)
    np.save(tmp_path / "bias.npy", np.float32([10, 20]))
    lines = parsed(job("photos", "bias.npy", "--short-side", 8).stdout)
    assert [line["outputs"] for line in lines] == [{"y": [11, 21]}] * 11
    job("photos", "bias.npy", "-o", "out.jsonl")
    np.save(tmp_path / "bias.npy", np.float32([10, 30]))
    assert "value of an input" in job("photos", "bias.npy", "-o", "out.jsonl", "--resume", status=2).stderr
    assert "no row for each photo" in job("photos", "bias.npy", "--batch", 2, status=2).stderr


def test_a_folder_as_people_have_it(job, tmp_path):
    folder = tmp_path / "odd"
    (folder / "inner").mkdir(parents=True)
    good = ["UPPER.JPG", 'a "quote"\nand a line.png', "inner/été.webp", os.fsdecode(b"latin\xe9.png")]
    for name in [*good, ".hidden.png"]:
        (folder / name).write_bytes((tmp_path / NAMES[2]).read_bytes())
    bad = {"empty.jpg": b"", "old.gif": encoded(Image.new("RGB", (4, 4)), "GIF"), "text.png": b"<html>"}
    for name, contents in (bad | {"notes.md": b""}).items():
        (folder / name).write_bytes(contents)
    (folder / "inner" / "loop").symlink_to(folder)
    (folder / "gone.png").symlink_to("nowhere")
    os.mkfifo(folder / "pipe.png")

    done = job("odd", "--top", 1, "-o", "out.jsonl", status=1)
    lines = parsed((tmp_path / "out.jsonl").read_text())
    found = {os.fsdecode(bytes.fromhex(line.get("file_hex", ""))) or line["file"]: line for line in lines}
    assert list(found) == sorted(f"odd/{name}" for name in [*good, *bad, "gone.png", "pipe.png"])
    assert [found[f"odd/{name}"]["top"][0]["class"] for name in good] == [2] * 4
    assert "GIF" in found["odd/old.gif"]["error"] and "No such file" in found["odd/gone.png"]["error"]
    assert "5 failed" in done.stderr and "passed over 1 file" in done.stderr and not done.stdout
    assert "9 had a line" in job("odd", "--top", 1, "-o", "out.jsonl", "--resume").stderr


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", " \n\n"])
def test_lists_as_people_save_them(job, tmp_path, ending):
    names = NAMES[::-1] + NAMES[:2]
    (tmp_path / "list.txt").write_bytes(ending.join(names).encode("utf-8-sig"))
    assert files(parsed(job("list.txt").stdout)) == names


@pytest.mark.parametrize("line", ["{} 7", "{}\tgreat grey owl", "{},3,0.5", '"{}";x', '"{}"'])
def test_a_label_after_each_path(job, tmp_path, line):
    names = [NAMES[1], "a b, c.png", "a b, c.png 2", "no extension", "absent.jpg"]
    for name in names[1:-1]:
        (tmp_path / name).write_bytes((tmp_path / NAMES[0]).read_bytes())
    (tmp_path / "list.txt").write_text("\n".join(line.format(name) for name in names))
    lines = parsed(job("list.txt", status=1).stdout)
    assert files(lines) == names and ["error" in line for line in lines] == [False] * 4 + [True]


def test_a_missing_photo_is_not_taken_for_one_whose_name_starts_alike(job):
    (line,) = parsed(job("-", input=f"{NAMES[0]} copy.png\n", status=1).stdout)
    assert line["file"] == f"{NAMES[0]} copy.png" and "No such file" in line["error"]


@pytest.mark.parametrize("operands", [["--list", "-"], ["-"], ["/dev/stdin"]])
def test_paths_that_end_in_nul(job, tmp_path, operands):
    names = [NAMES[0], " a\nb.png ", NAMES[1]]
    (tmp_path / names[1]).write_bytes((tmp_path / NAMES[0]).read_bytes())
    assert files(parsed(job(*operands, input="\0".join(names) + "\0").stdout)) == names


@pytest.mark.parametrize("operand", ["-", "/dev/stdin"])
@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "BMP", "TIFF", "PPM"])
def test_a_photo_through_a_pipe(job, operand, form):
    done = job(operand, "--top", 1, input=encoded(Image.new("RGB", (9, 9), "blue"), form), text=False)
    assert done.stdout.split()[-3::2] == [b"2", b"blue"]


@pytest.mark.parametrize("count", [1, 3])
def test_the_name_gives_the_format_whatever_the_count(job, tmp_path, count):
    def written(name):
        job(*NAMES[:count], "-o", name)
        return tmp_path / name

    expected = np.eye(3, dtype=np.float32)[:count]
    lines = parsed(written("a.jsonl").read_text())
    assert files(lines) == NAMES[:count] and [line["outputs"]["y"] for line in lines] == expected.tolist()
    assert json.loads(written("a.json").read_text()) == parsed(written("a.txt").read_text()) == lines
    np.testing.assert_array_equal(np.load(written("a.npy")), expected, strict=True)
    with np.load(written("a.npz")) as arrays:
        assert arrays["file"].tolist() == NAMES[:count] and np.array_equal(arrays["y"], expected)
    rows = list(csv.DictReader(written("a.CSV").read_text().splitlines()))
    assert files(rows) == NAMES[:count]
    assert [[float(row[f"y_{i}"]) for i in range(3)] for row in rows] == expected.tolist()


def test_a_bad_photo_keeps_its_row_of_an_array(job, tmp_path):
    done = job("absent.png", NAMES[1], "gone.png", "-o", "out.npy", status=1)
    assert ["error" in line for line in parsed(done.stdout)] == [True, False, True]
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), [[np.nan] * 3, [0, 1, 0], [np.nan] * 3])


def test_csv_holds_text_as_text_and_resumes_from_any_byte(job, tmp_path):
    names = ["absent.png", '=a,"b".png', "'c.png", "gone.png", NAMES[2]]
    for name in names[1:3]:
        (tmp_path / name).write_bytes((tmp_path / NAMES[1]).read_bytes())
    (tmp_path / "labels.txt").write_text("red\n@lime\nblue")
    arguments, results = [*names, "--labels", "labels.txt", "--top", 1, "-o", "out.csv"], tmp_path / "out.csv"
    job(*arguments, status=1)
    whole = results.read_text()
    missing = ["", "", "", "cannot read it: No such file or directory"]
    assert list(csv.reader(whole.splitlines())) == [
        ["file", "class_1", "score_1", "label_1", "error"],
        ["absent.png", *missing],
        ['\'=a,"b".png', "1", "1.0", "'@lime", ""],
        ["''c.png", "1", "1.0", "'@lime", ""],
        ["gone.png", *missing],
        [NAMES[2], "2", "1.0", "blue", ""],
    ]
    last_error = whole.rindex('"cannot')
    for length in [*range(0, len(whole), 9), last_error, len(whole) - 1, len(whole)]:
        results.write_text(whole[:length])
        job(*arguments, "--resume", status=int(length <= whole.index('"', last_error + 1)))
        assert results.read_text() == whole
    for edited in whole.replace(",", ";"), whole.replace('"absent.png"', 'absent.png"'), "my notes":
        results.write_text(edited)
        assert "is not as a job writes it" in job(*arguments, "--resume", status=1).stderr
        assert results.read_text() == edited


def test_an_output_whose_shape_varies_is_one_cell_of_csv(job, tmp_path):
    graphs.save(
        graphs.parse(
            "(float[1, 3, 1, 1] x) => (y) { f = Reshape (x, flat) y = NonZero (f) }", flat=np.int64([3])
        ),
        tmp_path,
    )
    Image.new("RGB", (4, 4), "yellow").save(tmp_path / "two.png")
    job(NAMES[2], "two.png", "-o", "out.csv")
    assert [row["y"] for row in csv.DictReader((tmp_path / "out.csv").read_text().splitlines())] == [
        "[2]",
        "[0, 1]",
    ]
    assert "another shape" in job(NAMES[2], "two.png", "-o", "out.npz", status=1).stderr


def test_resume_refuses_other_external_weights(job, tmp_path):
    def save(weight):
        (tmp_path / "w.bin").unlink(missing_ok=True)
        model = graphs.parse("(float[n, 3, 1, 1] x) => (y) { y = Mul (x, w) }", w=np.float32([weight]))
        onnx.save(
            model, tmp_path / "model.onnx", save_as_external_data=True, location="w.bin", size_threshold=0
        )

    save(1)
    job(NAMES[0], "-o", "out.jsonl")
    save(2)
    assert "external data differs" in job("photos", "-o", "out.jsonl", "--resume", status=2).stderr
    save(1)
    assert "1 had a line" in job("photos", "-o", "out.jsonl", "--resume").stderr


def test_resume_goes_on_with_what_the_first_release_wrote(job, tmp_path):
    """It wrote JSON lines under any name, and a record with these five keys."""
    whole = job("photos", "--top", 1).stdout
    job(*NAMES[:4], "--top", 1, "-o", "new.jsonl")
    record = json.loads((tmp_path / ".new.jsonl.job").read_text())
    old = {
        key: record[key] for key in ("model", "preparation", "--top", "list of labels", "value of an input")
    }
    for name in "old.jsonl", "old.csv", "old.json", "old.npy":
        (tmp_path / name).write_text((tmp_path / "new.jsonl").read_text())
        (tmp_path / f".{name}.job").write_text(json.dumps(old))
        job("photos", "--top", 2, "-o", name, "--resume", status=2)
        job("photos", "--top", 1, "--softmax", "-o", name, "--resume", status=2)
        job("photos", "--top", 1, "-o", name, "--resume")
        assert (tmp_path / name).read_text() == whole


def test_resume_goes_on_without_labels_that_were_not_found_before(job, tmp_path):
    (tmp_path / "labels.txt").rename(tmp_path / "later.txt")
    whole = job("photos", "--top", 1).stdout
    job(*NAMES[:4], "--top", 1, "-o", "out.jsonl")
    (tmp_path / "later.txt").rename(tmp_path / "labels.txt")
    assert "label" in job("photos", "--top", 1).stdout
    job("photos", "--top", 1, "--labels", "labels.txt", "-o", "out.jsonl", "--resume", status=2)
    job("photos", "--top", 1, "-o", "out.jsonl", "--resume")
    assert (tmp_path / "out.jsonl").read_text() == whole


def test_resume_knows_the_first_releases_numbered_labels_and_words(job, cli, tmp_path):
    """It kept the numbers in the labels, and spelled the largest centre as "resized to cover"."""
    lines = [f"{i} {colour}" for i, colour in enumerate(COLOURS)]
    (tmp_path / "labels.json").write_text(json.dumps(lines))
    (tmp_path / "labels.txt").write_text("\n".join(lines))

    def run(*arguments, **options):
        return cli("run", "model.onnx", "--no-jit", "--resize", 8, *arguments, cwd=tmp_path, **options)

    whole, record = run("photos", "--labels", "labels.json").stdout, tmp_path / ".out.jsonl.job"
    run(*NAMES[:4], "--labels", "labels.json", "-o", "out.jsonl")
    record.write_text(record.read_text().replace("short side to 8", "resized to cover"))
    run("photos", "--labels", "labels.txt", "-o", "out.jsonl", "--resume")
    assert (tmp_path / "out.jsonl").read_text() == whole


def test_a_list_is_answered_as_it_comes(job, build, tmp_path):
    command = [build / "ingot", "run", "model.onnx", "--list", "-", *PLAIN]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=tmp_path, text=True, **pipes) as process:
        for name in NAMES[:3]:
            print(name, file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["file"] == name


def test_shards_share_the_photos_out(job):
    assert [files(parsed(job("photos", "--shard", f"{i}/3").stdout)) for i in range(3)] == [
        NAMES[i::3] for i in range(3)
    ]


def test_resume_from_any_byte(job, tmp_path):
    (tmp_path / "list.txt").write_text("\n".join(NAMES + NAMES[:4]))
    arguments = ["list.txt", "--top", 2, "--shard", "1/2"]
    whole, results = job(*arguments).stdout, tmp_path / "out.jsonl"
    line = whole.index("\n") + 1
    for length in 0, 3, line - 1, line, 3 * line + 20, len(whole) - 1, len(whole):
        results.write_text(whole[:length])
        job(*arguments, "-o", results, "--resume")
        assert results.read_text() == whole


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\n\n"),
        lambda text: text.rstrip("\n"),
    ],
    ids=["windows", "blank lines", "no last newline"],
)
def test_resume_keeps_every_line_of_a_file_that_an_editor_saved(job, tmp_path, edit):
    results = tmp_path / "out.jsonl"
    job(*NAMES[:3], "-o", results)
    results.write_bytes(edit(results.read_text()).encode())
    job(NAMES[0], NAMES[3], "-o", results, "--resume")
    assert [json.loads(line)["file"] for line in results.read_bytes().splitlines() if line] == NAMES[:4]


def test_resume_after_the_list_has_changed(job, tmp_path):
    job(*NAMES[4:8], "-o", "out.jsonl", "--resume")
    job("photos", NAMES[5], "-o", "out.jsonl", "--resume")
    assert (
        files(parsed((tmp_path / "out.jsonl").read_text())) == NAMES[4:8] + NAMES[:4] + NAMES[8:] + NAMES[5:6]
    )


@pytest.mark.parametrize(
    ("contents", "flags", "status", "cause"),
    [
        ('{"file": "a"}\n', [], 2, "add --resume"),
        ('{"file": "a"}\r{"file": "b"}\r', ["--resume"], 1, "line 1"),
        ("my notes", ["--resume"], 1, "line 1 of 'out.jsonl' is not the result"),
        ('{"file": "a"}\n{"fi\n{"file": "b"', ["--resume"], 1, "line 2"),
    ],
)
def test_earlier_results_are_never_lost(job, tmp_path, contents, flags, status, cause):
    (tmp_path / "out.jsonl").write_text(contents)
    assert cause in job("photos", "-o", "out.jsonl", *flags, status=status).stderr
    assert (tmp_path / "out.jsonl").read_bytes() == contents.encode()


def test_resume_refuses_what_would_give_other_lines(job, tmp_path):
    def resume(*flags, status=0):
        return job("photos", "-o", "out.jsonl", "--resume", *flags, status=status).stderr

    (tmp_path / "other.txt").write_text("a\nb\nc")
    same = ["--labels", "labels.txt"]
    resume(*same, "--shard", "0/2")
    half = (tmp_path / "out.jsonl").read_text()
    assert "another --top" in resume(*same, "--top", 1, status=2)
    assert "another list of labels" in resume("--labels", "other.txt", status=2)
    assert "another preparation" in resume(*same, "--bgr", status=2)
    graphs.save(colour_model(1), tmp_path)
    assert "another model" in resume(*same, status=2)
    assert (tmp_path / "out.jsonl").read_text() == half

    graphs.save(colour_model(), tmp_path)
    assert "6 had a line" in resume(*same, "--top", 5, "--batch", 2, "--threads", 1)
    (tmp_path / ".out.jsonl.job").unlink()
    assert "taken to be from the same model" in resume("--top", 1)
    (tmp_path / "out.jsonl").unlink()
    assert "11 photos" in resume("--top", 2)


def test_two_jobs_cannot_share_a_file(job, tmp_path):
    with open(tmp_path / "out.jsonl", "w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert "another job" in job("photos", "-o", "out.jsonl", "--resume", status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("photos --shard 3/3", 2, "from 0 to 2, but got '3'"),
        ("photos --shard 3", 2, "I/N"),
        ("photos --resume", 2, "needs -o FILE"),
        ("photos -o photos", 2, "is a folder"),
        ("photos -o out.csv --format csv", 2, "--format is for what is printed"),
        ("photos -o out.parquet", 2, "-o writes .npy"),
        ("photos -o out.npy --resume", 2, "needs a .jsonl or .csv"),
        ("photos -o absent/out.npy", 1, "cannot write 'absent/out.npy'"),
        ("photos -o /dev/full", 1, "cannot write '/dev/full'"),
        ("photos --labels two.txt", 1, "expected 3 labels"),
        ("--shard 0/2", 2, "need photos"),
        ("absent.txt", 1, "cannot read 'absent.txt'"),
        ("wide.txt", 1, "save the file as UTF-8"),
        ("long.txt", 1, "line 1 of 'long.txt' is over the limit"),
        ("empty", 1, "found no photos"),
    ],
)
def test_jobs_that_are_refused(job, tmp_path, arguments, status, cause):
    (tmp_path / "empty").mkdir()
    (tmp_path / "two.txt").write_text("a\nb\n")
    (tmp_path / "wide.txt").write_text(NAMES[0], "utf-16")
    (tmp_path / "long.txt").write_text("a" * 70000)
    assert cause in job(*arguments.split(), status=status).stderr


def test_progress_on_a_terminal(job, build, tmp_path):
    reader, terminal = pty.openpty()
    command = [build / "ingot", "run", "model.onnx", "photos", *PLAIN]
    environment = os.environ | {"TERM": "xterm"}
    done = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=terminal, env=environment)
    os.close(terminal)
    shown = b""
    while b"batches of" not in shown:
        shown += os.read(reader, 4096)
    os.close(reader)
    assert b" a second" in shown.split(b"\x1b[K")[0] and b"\r\x1b[Kingot: 11 photos" in shown
    assert files(parsed(done.stdout.decode())) == NAMES


def test_a_table_of_probabilities(job, tmp_path):
    (tmp_path / "bad\x1b.png").write_bytes(b"")
    flags = ["--labels", "labels.txt", "--top", 2, "--softmax", "--format", "table"]
    *good, bad = job(*NAMES[:2], "bad\x1b.png", *flags, status=1).stdout.splitlines()
    assert good == [
        " class      score  label  file",
        "     0     0.5761  red    photos/00.png",
        "     1     0.2119  lime   photos/00.png",
        "     1     0.5761  lime   photos/01.png",
        "     0     0.2119  red    photos/01.png",
    ]
    assert bad.startswith("error: ") and bad.endswith("  bad\\x1b.png")
    assert job(*NAMES[:2], "--format", "table").stdout.splitlines()[2].split() == [
        "y",
        "[3]",
        "0",
        "1",
        "0",
        NAMES[1],
    ]


def test_csv_is_printed_as_it_is_saved(job, tmp_path):
    job("photos", "--top", 2, "-o", "out.csv")
    assert job("photos", "--top", 2, "--format", "csv").stdout == (tmp_path / "out.csv").read_text()


@pytest.mark.parametrize(("flags", "start"), [([], b"output"), (["--json"], b'{"file"')])
def test_a_terminal_gets_a_table(job, build, tmp_path, flags, start):
    reader, terminal = pty.openpty()
    command = [build / "ingot", "run", "model.onnx", *NAMES[:2], *PLAIN, *flags]
    subprocess.run(command, cwd=tmp_path, stdout=terminal, stderr=subprocess.DEVNULL, check=True)
    shown = os.read(reader, 4096)
    os.close(terminal)
    os.close(reader)
    assert shown.startswith(start)


def test_a_folder_gets_each_photos_dense_output_and_can_be_resumed(job, tmp_path):
    graphs.save(graphs.parse("(float[n, 3, h, w] x) => (float[n, 3, h, w] y) { y = Neg (x) }"), tmp_path)
    (tmp_path / "photos/a").mkdir()
    for name, colour in ("a/b.png", "lime"), ("a_b.png", "blue"):
        Image.new("RGB", (8, 8), colour).save(tmp_path / "photos" / name)
    flags = ["photos", "--short-side", 16, "-o", "maps/"]
    assert job(*flags).stdout == ""
    results = tmp_path / "maps/results.jsonl"
    lines = parsed(results.read_text())
    assert [line["saved"] for line in lines[-3:]] == ["10.png.npy", "a_b.png.npy", "a_b.png_2.npy"]
    for i, line in enumerate(lines):
        saved, width = np.load(tmp_path / "maps" / line["saved"]), 16 + i * (i < len(NAMES))
        assert saved.shape == (3, 16, width) and "outputs" not in line and line["crop"]
        assert saved.mean((1, 2)).tolist() == (-np.eye(3)[[*range(11), 1, 2][i] % 3]).tolist()
    assert "--resume" in job(*flags, status=2).stderr
    results.write_text("".join(results.read_text().splitlines(keepends=True)[:-1]))
    (tmp_path / "maps/a_b.png_2.npy").unlink()
    assert "1 photo in" in job(*flags, "--resume").stderr and parsed(results.read_text()) == lines


def test_shards_share_a_folder_of_archives(job, tmp_path):
    text = "(float[n, 3, 8, 8] x) => (float[n, 3, 8, 8] a, float[n, 3, 8, 8] b) { a = Neg (x)  b = Abs (x) }"
    graphs.save(graphs.parse(text), tmp_path)
    for shard in "0/2", "1/2":
        job("photos", "--shard", shard, "-o", "out/")
    assert files(parsed((tmp_path / "out/results-1-of-2.jsonl").read_text())) == NAMES[1::2]
    saved = np.load(tmp_path / "out/04.png.npz")
    assert saved["b"].mean((1, 2)).tolist() == [0, 1, 0] and np.array_equal(saved["a"], -saved["b"])


def test_the_labels_beside_the_model_choose_the_output_of_scores(job, tmp_path):
    text = """(float[n, 3, 8, 8] x) => (float[n, 192] features, float[n, 3] y)
        { features = Flatten (x)  means = GlobalAveragePool (x)  y = Flatten (means) }"""
    graphs.save(graphs.parse(text), tmp_path)
    likeliest = np.e / (np.e + 2)
    for flags, score in ([], 1), (["--softmax"], likeliest):
        best = parsed(job("photos", "--top", 1, *flags).stdout)[1]["top"]
        assert best == [{"class": 1, "score": pytest.approx(score), "label": "lime"}]
    outputs = parsed(job("photos", "--softmax").stdout)[1]["outputs"]
    assert max(outputs["features"]) == 1 and outputs["y"][1] == pytest.approx(likeliest)


def test_shards_at_work_together_keep_photos_of_one_stem_apart(job, tmp_path):
    graphs.save(
        graphs.parse("(float[n, 3, 256, 256] x) => (float[n, 3, 256, 256] y) { y = Abs (x) }"), tmp_path
    )
    (tmp_path / "old").mkdir()
    for shade in range(192, 232):  # names in Latin-1, which all become _.png
        Image.new("L", (8, 8), shade).save(tmp_path / "old" / os.fsdecode(bytes([shade]) + b".png"))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda shard: job("old", "--shard", f"{shard}/4", "-o", "out/"), range(4)))
    lines = [line for file in tmp_path.glob("out/*.jsonl") for line in parsed(file.read_text())]
    shades = [round(255 * np.load(tmp_path / "out" / line["saved"]).max()) for line in lines]
    assert shades == [bytes.fromhex(line["file_hex"])[-5] for line in lines] and len(lines) == 40
    assert not list(tmp_path.glob("out/.*.lock"))
