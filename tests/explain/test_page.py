"""The page of `ingot graph`, in a browser that has no network."""

import itertools
import json
import re
import shutil

import numpy as np
import pytest
from onnx import helper

import graphs
import hostile_names
import ingot
from drawings import layers, needs_dot

playwright = pytest.importorskip("playwright.sync_api")
pytestmark = [
    needs_dot,
    pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed"),
    pytest.mark.unsanitized,
]
MATMUL = "/body/layer.1/mlp/MatMul"


@pytest.fixture(scope="module")
def tab():
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page(offline=True)
        browser.close()


@pytest.fixture
def visit(tab):
    """Opens a file. The test fails if the page throws, complains, or asks for anything else."""
    faults, opened = [], []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda message: faults.append(message),
        "request": lambda request: request.url in opened or faults.append(request),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def go(path, width=1280, height=900):
        opened.append(path.as_uri())
        tab.set_viewport_size({"width": width, "height": height})
        tab.goto(path.as_uri())
        return tab

    yield go
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not faults


@pytest.fixture
def show(cli, visit, tmp_path):
    def run(model, *options, name="model.onnx"):
        (tmp_path / name).write_bytes(graphs.source(model))
        cli("graph", tmp_path / name, "-o", tmp_path / "page.html", *options)
        return visit(tmp_path / "page.html")

    return run


def box(page, name):
    return page.locator(f".box[aria-label={json.dumps(name)}]").last


def click(page, name):
    box(page, name).locator(".title").click(force=True)


def folded(page):
    return page.locator(".box:not(.open) > .title").all_text_contents()


def panel(page):
    return page.locator("#panel").text_content()


def selected(page):
    return page.locator(".box.selected").get_attribute("aria-label")


def search(page, text):
    page.locator("#search").fill(text)
    page.keyboard.press("Enter")


def assert_tidy(page):
    """With everything in sight: no two boxes overlap, and none lies across a frame."""
    page.click("#fit")
    found = page.locator(".box > .body").evaluate_all(
        "all => all.map(body => [body.getBoundingClientRect().toJSON(), body.parentNode.matches('.open')])"
    )
    for (a, a_is_frame), (b, _) in itertools.combinations(found, 2):
        apart = a["right"] <= b["left"] or b["right"] <= a["left"]
        apart = apart or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]
        holds = (
            a["left"] < b["left"] < b["right"] < a["right"]
            and a["top"] < b["top"] < b["bottom"] < a["bottom"]
        )
        assert apart or (a_is_frame and holds), (a, b)
    return sum(not is_frame for _, is_frame in found)


def test_it_opens_folded_and_a_click_leads_to_a_kernels_reasons(show, cli, tmp_path):
    page = show(layers(3))
    assert not re.search(r"https?:|\b(src|href)=|@import", (tmp_path / "page.html").read_text())
    assert sorted(folded(page)) == ["layer.0", "layer.1", "layer.2", "mask", "t20", "x"]
    click(page, "/body/layer.1")
    click(page, "/body/layer.1/mlp")
    assert "MatMul + Relu" in folded(page) and "layer.1" not in folded(page)

    click(page, MATMUL)
    plan = json.loads(cli("explain", tmp_path / "model.onnx", "--json").stdout)
    (kernel,) = [kernel for kernel in plan["kernels"] if MATMUL in kernel["nodes"]]
    reasons = [kernel["algorithm"], kernel["outputs"][0]["stored_because"], kernel["inputs"][0]["reason"]]
    for text in (
        f"Kernel {kernel['id']}",
        "float32[n, 16]",
        "up.1",
        "float32[8, 16]",
        "Placementcpu",
        *reasons,
    ):
        assert text in panel(page)
    assert "product" in box(page, MATMUL).get_attribute("class")

    click(page, "/body/layer.1")
    assert "layer.1" in folded(page) and "MatMul + Relu" not in folded(page)
    page.click("#unfold")
    assert assert_tidy(page) == len(plan["kernels"]) + 3


def test_a_node_that_names_no_module_lies_with_its_neighbours(show):
    names = ["/a/Neg", "/a/Abs", "/b/Neg", "Exp_7", "/b/Abs", "Sin_9", "/c/Neg", "/c/Abs"]
    nodes = [
        graphs.node(re.search("[A-Z][a-z]+", name)[0], [f"t{i}"], [f"t{i + 1}"], name)
        for i, name in enumerate(names)
    ]
    page = show(graphs.build(nodes, {"t0": graphs.normal(2)}, ["t8"]), "--after", "onnx")
    assert sorted(folded(page)) == ["Sin", "a", "b", "c", "t0", "t8"]
    click(page, "/b")
    assert "Exp" in folded(page)


def test_search_and_the_keyboard(show):
    page = show(layers(3))
    page.keyboard.press("/")
    page.keyboard.type("layer.2/norm/layernormalisaton")
    assert "Did you mean" in page.locator("#matches").text_content()
    page.keyboard.press("Enter")
    assert selected(page) == "/body/layer.2/norm/LayerNormalization"
    page.keyboard.press("Enter")
    assert page.locator(".box.selected").get_attribute("aria-expanded") == "true"
    page.keyboard.press("Enter")
    page.keyboard.press("ArrowDown")
    assert selected(page) == "t20"

    for query, name in ("kernel 3", MATMUL), ("up.1", MATMUL), ("relu", "/body/layer.0/mlp/Relu"):
        search(page, query)
        assert selected(page) == name
    # This node is folded into its product's weights, so only the graph as read has a box for it.
    search(page, "layer.1/mlp/Mul")
    assert page.locator("#stage").input_value() == "As read" and "Kernel 3" in panel(page)


def test_dragging_pans_and_the_wheel_zooms(show):
    page = show(layers(3))
    before = box(page, "/body/layer.1").bounding_box()
    page.mouse.move(before["x"] + 20, before["y"] + 20)
    page.mouse.down()
    page.mouse.move(before["x"] + 70, before["y"] + 50, steps=2)
    page.mouse.up()
    assert box(page, "/body/layer.1").bounding_box() == pytest.approx(
        before | {"x": before["x"] + 50, "y": before["y"] + 30}, abs=1.5
    )
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    page.wait_for_function("() => camera.scale > 1")
    assert box(page, "/body/layer.1").bounding_box()["width"] > 1.2 * before["width"]


def test_it_steps_through_the_passes_and_marks_their_changes(show):
    page = show(layers(3), "--after", "onnx", "--around", MATMUL)
    assert page.locator("#stage").input_value() == "As read" and selected(page) == MATMUL
    visited = []
    while "fold-scales" not in visited and len(visited) < 9:
        page.keyboard.press("]")
        visited.append(page.locator("#stage").input_value())
    assert visited[0] == "Lowered" and visited[-1] == "fold-scales" and "fold-pads" not in visited
    assert page.locator("#changes span").all_text_contents() == ["3 added", "3 changed", "6 removed"]
    assert selected(page) == MATMUL and "added" in box(page, MATMUL).get_attribute("class")
    page.keyboard.press("n")
    assert selected(page) == "/body/layer.1/mlp/Relu" and "Changed by fold-scales" in panel(page)
    page.keyboard.press("Escape")
    assert "mul /body/layer.2/mlp/Mul" in panel(page)


def test_a_profile_adds_times_tables_and_a_roofline(show):
    page = show(layers(3), "--profile", "--no-jit", "--threads", 1)
    captions = page.locator(".box.timed .caption").all_text_contents()
    assert sum(float(re.search(r"([\d.]+)%", text)[1]) for text in captions) == pytest.approx(100, abs=0.2)
    page.select_option("#colour", "operator")
    assert not page.locator(".box.timed").count()

    page.click("#show-profile")
    assert page.locator("#roofline circle").count() == 9 and page.locator("#roofline .roof").count()
    assert {"By kernel", "By operator", "By module", "Memory"} <= set(
        page.locator("#profile h3").all_text_contents()
    )
    page.locator("#profile td button", has_text=MATMUL).click()
    assert selected(page) == MATMUL and "of the ceiling" in panel(page)


def test_five_thousand_nodes_with_no_names(show):
    nodes = [graphs.node("Max", [f"t{i}", f"t{max(i - 2, 0)}"], [f"t{i + 1}"]) for i in range(5000)]
    page = show(graphs.build(nodes, {"t0": (np.float32, [4])}, ["t5000"]), "--after", "onnx")
    assert 8 <= len(folded(page)) <= 20
    page.click("#unfold")
    assert 0 < len(folded(page)) < 200  # only what is near the screen is drawn
    search(page, "Max_4902")
    assert selected(page) == "Max_4902" and "Algorithm" in panel(page)


def test_a_tangled_graph_unfolds_tidily_in_every_stage(show):
    random, names, nodes = np.random.default_rng(0), ["x"], []
    for i in range(120):
        operands = [names[-1 - int(random.integers(min(len(names), reach)))] for reach in (4, 40)]
        module = f"/m{i // 20}/n{random.integers(3)}"  # which are entered again and again
        nodes.append(graphs.node(["Add", "MatMul", "Mul"][i % 3], operands, [f"t{i}"], f"{module}/op{i}"))
        names.append(f"t{i}")
    page = show(graphs.build(nodes, {"x": (np.float32, [4, 4])}, names[-12:]))
    for stage in "As read", "Kernels":
        page.select_option("#stage", label=stage)
        page.click("#unfold")
        assert assert_tidy(page) > 50


def test_nested_graphs_and_a_model_that_cannot_be_compiled(show):
    text = """(float[n] x, bool flag) => (float[n] y) {
        y = If (flag) <then_branch = yes () => (float[n] a) { a = Tanh (x) },
                       else_branch = no () => (float[n] b) { b = Exp (x) }>
    }"""
    page = show(graphs.parse(text))
    page.click("#unfold")
    assert "Tanh" in folded(page) and "then" in page.locator(".box.open > .title").all_text_contents()

    nodes = [graphs.node("Relu", ["x"], ["a"]), graphs.node("Mystery", ["a"], ["y"], "odd", domain="example")]
    page = show(graphs.build(nodes, {"x": (np.float32, [2])}, ["y"]))
    assert page.locator(".box.unsupported > .title").all_text_contents() == ["example.Mystery"]
    assert "1 node is not supported" in panel(page)


MARKUP = [
    "</script><script>throw 1//",
    "<!--<script>",
    "\"'`${x}\\u0041\\",
    "<img src=x onerror=throw(1)>&lt;",
]
NAMES = [*MARKUP, "__proto__", "constructor", "/* data */", "$&"]


def test_a_models_text_stays_text(show):
    tensors = [*NAMES, "y"]
    nodes = [
        graphs.node("MatMul", [name, name], [tensors[i + 1]], f"{name}/{name}")
        for i, name in enumerate(NAMES)
    ]
    model = graphs.build(nodes, {NAMES[0]: (np.float32, ["__proto__", "__proto__"])}, ["y"])
    helper.set_model_props(model, {name: f"about {name}" for name in NAMES[2:6]})
    page = show(model, "--profile", "--no-jit", name="<b>&amp;<!--.onnx")
    assert page.title() == page.locator("h1").text_content() == "<b>&amp;<!--.onnx"
    assert all(f"{name}about {name}" in panel(page) for name in NAMES[2:6]) and "__proto__ = 1" in panel(page)
    for name in NAMES:
        search(page, f"{name}/{name}")
        assert selected(page) == f"{name}/{name}" and "Algorithm" in panel(page)
    page.click("#show-profile")
    assert all(f"{name}/{name}" in page.locator("#profile").text_content() for name in NAMES)
    assert page.locator("script").count() == 2 and not page.locator("img, b").count()


def test_control_codes_and_broken_utf8_are_spelled_out(show, tmp_path):
    page = show(hostile_names.model(), name="caf\udce9\u2028.onnx")
    hostile_names.assert_safe((tmp_path / "page.html").read_bytes())
    assert page.title() == "caf\\xe9\\u2028.onnx" and "keygröße\\x1b[2J" in panel(page)
    search(page, "mulgröße")
    assert "\\u2028\\u202e\\u2066输出\\x9b\\xff" in selected(page) and "Algorithm" in panel(page)


def test_a_model_shows_itself_in_a_narrow_notebook_cell(visit, tmp_path):
    model = layers(3)
    model.graph.node[0].name = '/body/layer.0/mlp/"></iframe><b>&quot;'
    cell = ingot.load(graphs.source(model), jit=False)._repr_html_()
    (tmp_path / "notebook.html").write_text(f'<!DOCTYPE html><meta charset="utf-8">{cell}')
    notebook = visit(tmp_path / "notebook.html", width=520, height=600)
    assert not notebook.locator("b").count()
    page = notebook.frame_locator("iframe")
    assert not page.locator("#panel").is_visible()
    click(page, "/body/layer.0")
    click(page, "/body/layer.0/mlp")
    click(page, model.graph.node[0].name)
    assert page.locator("#panel").is_visible() and model.graph.node[0].name in panel(page)
    assert page.locator("body").evaluate("body => body.scrollWidth <= innerWidth")
