"""`ingot graph`."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

import graphs
import word2vec
from drawings import Drawing, layers, needs_dot

pytestmark = needs_dot
VECTOR = (np.float32, ["n", 4])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return graphs.save(word2vec.build(), tmp_path_factory.mktemp("word2vec"))


@pytest.fixture
def draw(cli, tmp_path):
    def run(source, *options):
        path = graphs.save(source, tmp_path) if isinstance(source, onnx.ModelProto) else source
        return Drawing(cli("graph", path, *options).stdout)

    return run


def test_the_graph_as_read(draw, model):
    drawing = draw(model, "--after", "onnx")
    assert drawing.headings("operator") == ["Concat", *["Gather"] * 4, "Gemm", "Gemm", "Sigmoid", "Softmax"]
    assert drawing.headings("input") == sorted(word2vec.INPUTS)
    readers = drawing.leaving(drawing.one("weight", "table"))
    assert sorted(reader.lines[-1] for reader, _ in readers) == sorted(f"/embed/{w}" for w in word2vec.INPUTS)
    assert {label for _, label in readers} == {"float32[2073, 32]"}
    assert drawing.leaving(drawing.one("operator", "Concat")) == [
        (drawing.one("operator", "/hidden/Gemm"), "float32[batch, 128]")
    ]
    assert drawing.leaving(drawing.one("operator", "Softmax")) == [
        (drawing.one("output", "next_word"), "float32[batch, 2073]")
    ]


def test_kernels_are_clusters_joined_by_values(draw, model):
    drawing = draw(model)
    assert drawing.headings("kernel") == [
        "kernel 0: map",
        "kernel 1: matmul",
        "kernel 2: matmul",
        "kernel 3: row",
    ]
    assert drawing.headings("value") == ["context", "hidden", "logits"]
    assert {node for kernel in drawing.all("kernel") for node in kernel.members} == set(
        drawing.all("operator")
    )
    ((reader, label),) = drawing.leaving(drawing.one("value", "hidden"))
    assert reader in drawing.one("kernel", "kernel 2: matmul").members and label == "float32[batch, 256]"
    assert all(re.fullmatch(r"(float32|int64)\[.*\]", label) for _, _, label in drawing.edges)


def test_each_kind_of_figure_has_its_own_look(draw, model):
    drawing = draw(model)
    kinds = ["operator", "value", "weight", "input", "output"]
    looks = [drawing.all(kind)[0].attributes for kind in kinds]
    assert len({(look["shape"], look["style"]) for look in looks}) == len(kinds)
    assert len({look["fillcolor"] for look in looks}) == len(kinds)


def test_one_id_names_a_kernel_in_the_plan_the_drawing_and_the_profile(cli, draw, model):
    plan = json.loads(cli("explain", model, "--json").stdout)["kernels"]
    profile = json.loads(cli("profile", model, "--json", "--no-jit", "--runs", 2).stdout)["kernels"]
    assert {k["id"]: (k["kind"], k["nodes"]) for k in profile} == {
        k["id"]: (k["kind"], k["nodes"]) for k in plan
    }
    drawing = draw(model)
    for kernel in plan:
        members = drawing.one("kernel", f"kernel {kernel['id']}: {kernel['kind']}").members
        assert {name for node in members for name in node.attributes["tooltip"].split(", ")} == set(
            kernel["nodes"]
        )


def test_a_profile_colours_kernels_by_their_share(draw, model):
    kernels = draw(model, "--profile", "--no-jit").all("kernel")
    shares = [float(re.fullmatch(r"[\d.]+ [mµ]s, ([\d.]+)%", kernel.lines[1])[1]) for kernel in kernels]
    assert sum(shares) == pytest.approx(100, abs=0.3)
    greens = [int(kernel.attributes["fillcolor"][3:5], 16) for kernel in kernels]
    assert greens[np.argmax(shares)] == min(greens) < max(greens)


def test_each_pass_marks_what_it_changed(cli, tmp_path):
    text = """(float[n, 4] x) => (float[n, 4] y) {
        product = MatMul (x, w)
        scaled = Mul (product, scale)
        y = Tanh (scaled)
    }"""
    path = graphs.save(graphs.parse(text, w=graphs.normal(4, 4), scale=graphs.normal(4)), tmp_path)
    cli("graph", path, "--each-pass", tmp_path / "new" / "passes")
    files = sorted((tmp_path / "new" / "passes").iterdir())
    assert [file.name[:3] for file in files] == [f"{i:02}-" for i in range(len(files))]
    stages = {file.stem[3:]: Drawing(file.read_text()) for file in files}
    assert list(stages)[:2] == ["onnx", "lower"]
    folded = stages["fold-scales"]
    assert (folded.headings("added"), folded.headings("changed")) == (["matmul"], ["tanh"])
    assert [note.lines for note in folded.all("removed")] == [["removed", "1 matmul, 1 mul"]]
    for quiet in stages["lower"], stages["fold-pads"]:
        assert not quiet.all("added") + quiet.all("changed") + quiet.all("removed")
    assert stages["fuse"].all("kernel") and not stages["layout"].all("kernel")

    numbered = next(file.stem for file in files if "fold-pads" in file.name)
    assert Drawing(cli("graph", path, "--after", numbered).stdout).headings("operator") == [
        "matmul",
        "mul",
        "tanh",
    ]
    assert Drawing(cli("graph", path, "--after", "fold-scales").stdout).headings("operator") == [
        "matmul",
        "tanh",
    ]


def test_files_take_the_format_of_their_names(cli, model, tmp_path):
    for name in "a.svg", "-a b;$(c).PNG", "a.dot", "a.txt":
        cli("graph", model, f"--output={name}", "--after", "lower", cwd=tmp_path)
    assert ElementTree.parse(tmp_path / "a.svg").getroot().tag.endswith("svg")
    assert (tmp_path / "-a b;$(c).PNG").read_bytes().startswith(b"\x89PNG")
    assert Drawing((tmp_path / "a.dot").read_text()).title[0].startswith("after lower")
    assert re.search(r"float32\[batch, 128\] = concat .* ; /embed/Concat", (tmp_path / "a.txt").read_text())


@pytest.mark.parametrize("name", ["old.svg", "old.html"])
def test_without_graphviz_only_pictures_fail(cli, model, tmp_path, name):
    picture = tmp_path / name
    picture.write_text("old")
    assert (
        "install graphviz" in cli("graph", model, "-o", picture, status=1, env={"PATH": str(tmp_path)}).stderr
    )
    assert picture.read_text() == "old"
    cli("graph", model, "-o", tmp_path / "a.dot", env={"PATH": str(tmp_path)})


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["-o", "a.jpg"], 2, ".html, .dot, .svg, .png or .txt"),
        (["--around", "/hiden/Sigmod"], 2, "did you mean '/hidden/Sigmoid'?"),
        (["--around", "/predcit", "--after", "onnx"], 2, "did you mean '/predict'"),
        (["--around", "/hiden/Sigmod", "-o", "a.html"], 2, "did you mean '/hidden/Sigmoid'?"),
        (["--pin", "/hidden/gem=cpu"], 2, "did you mean '/hidden/Gemm'?"),
        (["--after", "polish", "-o", "a.html"], 2, "00-onnx, 01-lower, 02-dead-code"),
        (["--after", "polish"], 2, "00-onnx, 01-lower, 02-dead-code"),
        (["--around", "/hid"], 2, "no node, tensor, module or kernel named '/hid'"),
        (["--after", "onnx", "-o", "a.txt"], 2, "'lower'"),
        (["--after", "lower", "--profile", "--no-jit"], 2, "none yet after 'lower'"),
        (["--after", "onnx", "--dim", "n=1"], 2, "no symbolic input dim named 'n'"),
        (["x.npy"], 2, "only with --profile"),
        (["-o", "missing/a.dot"], 1, "cannot write 'missing/a.dot'"),
    ],
)
def test_mistakes_are_named(cli, model, tmp_path, options, status, message):
    assert message in cli("graph", model, *options, status=status, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


def test_a_name_that_is_near_none_gets_no_guess(cli, model):
    assert "did you mean" not in cli("graph", model, "--around", "quux_0000", status=2).stderr


def test_a_picture_that_dot_leaves_unfinished_is_not_saved(cli, model, tmp_path):
    (tmp_path / "dot").write_text("#!/bin/sh\necho '<svg'\n")
    (tmp_path / "dot").chmod(0o755)
    done = cli("graph", model, "-o", tmp_path / "a.svg", status=1, env={"PATH": str(tmp_path)})
    assert "unfinished" in done.stderr and not (tmp_path / "a.svg").exists()


def test_the_kernels_are_in_the_models_words_and_a_pass_in_the_compilers(draw):
    text = """(float[n, 64, 6, 6] x) => (y) {
        first = Conv (x, w)
        active = Relu (first)
        second = Conv <pads=[1, 1, 1, 1]> (active, v)
        y = LayerNormalization (second, gain)
    }"""
    source = graphs.parse(
        text, w=graphs.normal(64, 64, 1, 1), v=graphs.normal(64, 64, 3, 3), gain=graphs.normal(6)
    )
    drawing = draw(source)
    words = {heading.split()[0] for heading in drawing.headings("operator")}
    assert words - {"Copy"} == {"Conv", "LayerNorm", "Relu"} and len(drawing.all("operator")) <= 6
    assert "float32[n, 64, 6, 6] channels last" in {label for _, _, label in drawing.edges}
    assert {"max 0", "sqrt"} <= set(draw(source, "--after", "fuse").headings("operator"))


def fanned(count):
    nodes = [graphs.node("Softmax", [f"x{i}"], [f"y{i}"]) for i in range(count)]
    return graphs.build(nodes, {f"x{i}": VECTOR for i in range(count)}, [f"y{i}" for i in range(count)])


LARGE = {
    "layers": lambda: layers(22),
    "nameless": lambda: layers(400, named=False),
    "wide": lambda: fanned(300),
}


@pytest.mark.parametrize("stage", [(), ("--after", "onnx")])
@pytest.mark.parametrize("kind", LARGE)
def test_a_large_model_is_folded_to_fit_and_says_how_to_see_more(draw, kind, stage):
    drawing = draw(LARGE[kind](), *stage)
    assert max(drawing.pixels) <= 4000 and len(drawing.all("module")) >= 6
    assert all(option in drawing.title[-1] for option in (".html", "--around", "--fold"))


def test_folding_to_fit_keeps_layers_whole_and_can_be_refused(draw, model):
    assert draw(layers(22)).headings("module") == sorted(f"/body/layer.{i}" for i in range(22))
    whole = draw(layers(22), "--fold", 0)
    assert max(whole.pixels) > 4000 and len(whole.all("kernel")) == 66 and len(whole.title) == 1
    assert len(draw(model).title) == 1


@pytest.mark.parametrize("name", ["/hidden/Sigmoid", "hidden", "/hidden", "kernel 1"])
def test_around_a_node_tensor_module_or_kernel(draw, model, name):
    drawing = draw(model, "--around", name, "--radius", 1)
    assert drawing.headings("kernel") == ["kernel 0: map", "kernel 1: matmul", "kernel 2: matmul"]
    assert [head.lines for head, _ in drawing.leaving(drawing.one("value", "logits"))] == [["…"]]
    assert not drawing.all("output")


def test_around_leaves_out_the_other_readers_of_an_operand(draw, model):
    drawing = draw(model, "--after", "onnx", "--around", "/embed/first", "--radius", 2)
    assert drawing.headings("operator") == ["Concat", "Gather", "Gemm"]
    assert drawing.headings("input") == ["first"]
    assert "… second_vector" in drawing.headings("ellipsis")


def test_modules_fold(draw, model):
    drawing = draw(model, "--after", "onnx", "--fold", 1)
    assert [module.lines for module in drawing.all("module")] == [
        ["/embed", "4 Gather, 1 Concat"],
        ["/hidden", "1 Gemm, 1 Sigmoid"],
        ["/predict", "1 Gemm, 1 Softmax"],
    ]
    assert not drawing.all("operator") + drawing.all("weight")
    assert drawing.leaving(drawing.one("module", "/hidden")) == [
        (drawing.one("module", "/predict"), "float32[batch, 256]")
    ]
    assert draw(model, "--fold", 1).one("module", "/predict").lines[1:] == [
        "kernels 2-3",
        "1 Gemm, 1 Softmax",
    ]
    assert draw(model, "--fold", 2).one("module", "kernel 3: row").lines[:2] == [
        "Softmax",
        "/predict/Softmax",
    ]


@pytest.mark.parametrize("stage", ["onnx", "lower", "fuse"])
def test_modules_from_the_dynamo_exporter(draw, stage):
    modules = ["body", "body", "head", "head"]
    nodes = [graphs.node("MatMul", [f"t{i}", f"t{i}"], [f"t{i + 1}"], f"node_{i}") for i in range(4)]
    for node, module in zip(nodes, modules, strict=True):
        node.metadata_props.add(key="pkg.torch.onnx.name_scopes", value=f"['', '{module}', 'matmul']")
    source = graphs.build(nodes, {"t0": (np.float32, [8, 8])}, ["t4"])
    assert draw(source, "--after", stage, "--fold", 1).headings("module") == ["/body", "/head"]
    near = draw(source, "--after", stage, "--around", "/head", "--radius", 1)
    assert sorted(shape.lines[-1] for shape in near.all("operator")) == ["node_1", "node_2", "node_3"]


@pytest.mark.parametrize("stage", ["onnx", "lower", "fuse"])
def test_names_stay_text(cli, tmp_path, stage):
    names = [
        '"]; a -> b ["',
        "back\\slash \\N \\l\\",
        "<b>bold</b> &lt; & {a|b}",
        "two\nlines\t",
        "卷积层/权重",
    ]
    tensors = [f"{name}{i}" for i, name in enumerate([*names, names[0]])]
    nodes = [graphs.node("Tanh", [tensors[i]], [tensors[i + 1]], name) for i, name in enumerate(names)]
    path = graphs.save(graphs.build(nodes, {tensors[0]: (np.float32, [names[2]])}, tensors[1:]), tmp_path)
    cli("graph", path, "--after", stage, "-o", tmp_path / "names.svg")
    texts = {text.text for text in ElementTree.parse(tmp_path / "names.svg").iterfind(".//{*}text")}
    shown = [name.replace("\n", "\\x0a").replace("\t", "\\x09") for name in names + tensors]
    assert texts >= set(shown)
    assert any(f"float32[{names[2]}]" in text for text in texts)


def test_names_that_are_long_or_not_utf8(draw, tmp_path):
    nodes = [graphs.node("Tanh", ["x"], ["t"], "latin-?"), graphs.node("Exp", ["t"], ["y"], "层" * 20000)]
    path = graphs.save(graphs.build(nodes, {"x": VECTOR}, ["y"]), tmp_path)
    path.write_bytes(path.read_bytes().replace(b"latin-?", b"latin-\xe9"))
    drawing = draw(path)
    assert drawing.one("operator", "Tanh").lines[1] == "latin-\\xe9"
    assert re.fullmatch(r"层{25,50}\.\.\.层{25,50}", drawing.one("operator", "Exp").lines[1])


def test_an_unsupported_model_is_drawn_as_read(cli, draw, tmp_path):
    nodes = [
        graphs.node("Relu", ["x"], ["a"], "known"),
        graphs.node("Mystery", ["a"], ["b"], "strange", domain="example"),
        graphs.node("Relu", ["b"], ["y"], "later"),
    ]
    path = graphs.save(graphs.build(nodes, {"x": VECTOR}, ["y"]), tmp_path)
    drawing = draw(path, "--after", "onnx")
    assert drawing.headings("unsupported") == ["example.Mystery"]
    assert [label for _, _, label in drawing.edges] == ["float32[n, 4]", "float32[n, 4]", "?", "?"]
    assert "Mystery" in cli("graph", path, status=1).stderr


def test_an_invalid_model_is_drawn_under_the_reason(draw):
    broken = graphs.build([graphs.node("Add", ["x", "nowhere"], ["y"])], {"x": VECTOR}, ["y"])
    drawing = draw(broken, "--after", "onnx")
    assert drawing.headings("unsupported") == ["nowhere"]
    assert drawing.title[1].startswith("invalid:") and "'nowhere'" in drawing.title[1]


def test_a_specialised_model_says_what_settles_it(cli, draw, tmp_path):
    text = "(float[2, 3] x, int64[1] axes) => (float[] y) { y = ReduceSum (x, axes) }"
    path = graphs.save(graphs.parse(text), tmp_path)
    assert "--const axes=VALUE" in cli("graph", path, status=1).stderr
    assert draw(path, "--const", "axes=[1]").headings("kernel") == ["kernel 0: row"]


NESTED = """(float[n] x, int64 turns, bool flag) => (float[n] y) {
    y = Loop (turns, "", x) <body = body (int64 i, bool going, float[n] v) => (bool more, float[n] next) {
        more = Identity (going)
        next = If (flag) <
            then_branch = yes () => (float[n] a) { a = Tanh (v) },
            else_branch = no () => (float[n] b) { b = Exp (v) }
        >
    }>
}"""


@pytest.mark.parametrize(("stage", "frame"), [("onnx", "node"), ("lower", "node"), ("fuse", "kernel")])
def test_nested_graphs_are_inside_their_nodes(draw, stage, frame):
    drawing = draw(graphs.parse(NESTED), "--after", stage)

    def operators(cluster):
        return {node.lines[0].split()[0].lower() for node in cluster.members if "operator" in node.classes}

    inside = {graph.lines[0][:4]: operators(graph) for graph in drawing.all("graph")}
    assert (inside["then"], inside["else"]) == ({"tanh"}, {"exp"})
    assert inside["body"] >= {"if", "tanh", "exp"} and "loop" not in inside["body"]
    frames = [operators(cluster) for cluster in drawing.all(frame)]
    assert {"if", "tanh", "exp"} in frames and inside["body"] | {"loop"} in frames


def test_nested_kernels_have_the_plans_ids(cli, draw, tmp_path):
    path = graphs.save(graphs.parse(NESTED), tmp_path)
    plan = json.loads(cli("explain", path, "--json").stdout)["kernels"]
    drawing = draw(path)
    clusters = {k["id"]: drawing.one("kernel", f"kernel {k['id']}: {k['kind']}") for k in plan}
    nested = [kernel for kernel in plan if "within" in kernel]
    assert len(clusters) == len(drawing.all("kernel")) and len(nested) >= 3
    for kernel in nested:
        assert set(clusters[kernel["id"]].members) < set(clusters[kernel["within"]].members)


def test_a_sequence_is_an_edge(draw):
    text = "(float[n] x, int64 i) => (y) { both = SequenceConstruct (x, x)\ny = SequenceAt (both, i) }"
    drawing = draw(graphs.parse(text), "--after", "onnx")
    assert drawing.leaving(drawing.one("operator", "SequenceConstruct"))[0][1] == "sequence of float32"
    assert draw(graphs.parse(text)).headings("output") == ["y"]
