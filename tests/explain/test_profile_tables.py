"""A profile's tables: what is counted where, never how fast anything is."""

import itertools
import re

import numpy as np
import pytest

import graphs
import ingot
from graphs import node, normal


def small_network():
    """A conv with a fused Relu, a pool and a conv, in modules."""
    nodes = [
        node("Conv", ["x", "w1"], ["a"], "/net/first/Conv", pads=[1] * 4),
        node("Relu", ["a"], ["wide"], "/net/first/Relu"),
        node("MaxPool", ["wide"], ["narrow"], "/net/MaxPool", kernel_shape=[2, 2], strides=[2, 2]),
        node("Conv", ["narrow", "w2"], ["y"], "head"),
    ]
    weights = {"w1": normal(32, 32, 3, 3), "w2": normal(1, 32, 1, 1)}
    return graphs.build(nodes, {"x": (np.float32, ["n", 32, 32, 32])}, ["y"], weights)


def profile_of(model, *batches, **options):
    with ingot.profile(**options) as profile:
        for batch in batches:
            model.run({"x": normal(batch, 32, 32, 32)})
    return profile


def by(key, rows):
    return {row[key]: row for row in rows}


@pytest.fixture(scope="module")
def model():
    return graphs.load(small_network(), jit=False, threads=1)


@pytest.fixture(scope="module")
def profile(model):
    return profile_of(model, 1, 1, 1)


@pytest.fixture(scope="module")
def tables(profile):
    return profile.tables()


def conv_row(tables):
    (row,) = (row for row in tables["kernels"] if row["algorithm"] and "/net/first/Conv" in row["nodes"])
    return row


def test_every_kernel_has_a_row(model, tables):
    kernels = tables["kernels"]
    assert sorted(row["id"] for row in kernels) == list(range(model.stats["kernels"]))
    totals = [row["total_seconds"] for row in kernels]
    assert totals == sorted(totals, reverse=True)
    for row in kernels:
        assert row["calls"] == 3
        assert 0 < row["min_seconds"] <= row["mean_seconds"] <= row["max_seconds"]
        assert row["total_seconds"] == pytest.approx(3 * row["mean_seconds"])
        assert sum(row["node_shares"]) == pytest.approx(1)
    assert conv_row(tables)["op_types"] == ["Conv", "Relu"]


@pytest.mark.parametrize("table", ["kernels", "operators", "modules"])
def test_self_times_add_up_to_the_kernels_time(tables, table):
    assert sum(row["self_seconds"] for row in tables[table]) == pytest.approx(tables["kernel_seconds"])


def test_a_run_holds_its_kernels(tables):
    overview = by("type", tables["overview"])
    run, kernel = overview["operator"], overview["kernel"]
    assert run["calls"] == 3 and kernel["total_seconds"] == pytest.approx(tables["kernel_seconds"])
    assert run["self_seconds"] + kernel["total_seconds"] == pytest.approx(run["total_seconds"])
    assert run["share"] + kernel["share"] == pytest.approx(1)


def test_a_fused_kernel_is_shared_by_cost(tables):
    conv = conv_row(tables)
    conv_share, relu_share = conv["node_shares"]
    assert conv_share > 0.95 and relu_share > 0
    relu = by("op_type", tables["operators"])["Relu"]
    assert relu["total_seconds"] == pytest.approx(conv["total_seconds"] * relu_share)


def test_rewritten_products_keep_their_time():
    network = graphs.parse(
        """(float[1, 8, 6, 6] x) => (float[1, 8, 6, 6] y) {
            c = Conv (x, w)  n = BatchNormalization (c, s, b, b, s)
            p = MatMul (n, u)  q = Add (p, d)  r = MatMul (n, v)  k = Add (r, d)  y = Mul (q, k)
        }""",
        w=normal(8, 8, 1, 1),
        s=np.ones(8, np.float32),
        b=normal(8),
        u=normal(6, 6),
        v=normal(6, 6, seed=1),
        d=normal(6),
    )
    model = graphs.load(network, jit=False)
    with ingot.profile() as profile:
        model.run({"x": normal(1, 8, 6, 6)})
    heavy = [row for row in profile.tables(ceilings=False)["kernels"] if row["kind"] in ("conv", "matmul")]
    assert {row["kind"] for row in heavy} == {"conv", "matmul"}
    for row in heavy:
        nodes = zip(row["nodes"], row["op_types"], row["node_shares"], strict=True)
        products = {name: share for name, op_type, share in nodes if op_type.lower() == row["kind"]}
        assert row["name"] in products and sum(products.values()) > 0.6
        assert max(products.values()) == pytest.approx(min(products.values()))


def test_kernels_in_a_loop_are_counted_once():
    network = graphs.parse(
        """(int64 n, float[8, 8] x) => (float[8, 8] y) {
            y = Loop (n, "", x) <body = body (int64 i, bool go, float[8, 8] a) => (bool on, float[8, 8] b) {
                on = Identity (go)  b = MatMul (a, a)
            }>
        }"""
    )
    model = graphs.load(network, jit=False)
    with ingot.profile() as profile:
        model.run({"n": np.int64(5), "x": normal(8, 8) / 8})
    tables = profile.tables()
    kernels = by("kind", tables["kernels"])
    assert (kernels["loop"]["calls"], kernels["matmul"]["calls"]) == (1, 5)
    assert kernels["loop"]["self_seconds"] < kernels["loop"]["total_seconds"]
    for table in ("kernels", "operators"):
        assert sum(row["share"] for row in tables[table]) == pytest.approx(1)


def test_modules_nest(tables):
    assert [(row["path"], row["depth"]) for row in tables["modules"]] == [
        ("/", 0),
        ("/net", 1),
        ("/net/first", 2),
    ]
    root, net, first = tables["modules"]
    assert root["share"] == pytest.approx(1)
    assert net["total_seconds"] == pytest.approx(net["self_seconds"] + first["total_seconds"])
    assert root["total_seconds"] == pytest.approx(root["self_seconds"] + net["total_seconds"])


@pytest.mark.parametrize(
    ("scopes", "paths"),
    [
        ("['', 'layer1', 'layer1.0', 'layer1.0.act', 'neg']", ["/", "/layer1", "/layer1/0", "/layer1/0/act"]),
        ("['', 'body', 'shared.act', 'neg']", ["/", "/body", "/body/shared.act"]),
        ("['', 'neg']", ["/"]),
        ("['cut short", ["/"]),
    ],
)
def test_modules_from_the_dynamo_exporter(scopes, paths):
    negation = node("Neg", ["x"], ["y"], "node_neg")
    negation.metadata_props.add(key="pkg.torch.onnx.name_scopes", value=scopes)
    negation.metadata_props.add(key="pkg.torch.onnx.fx_node", value="['other', 'text']")
    model = graphs.load(graphs.build([negation], {"x": normal(4)}, ["y"]), jit=False)
    with ingot.profile() as profile:
        model.run({"x": normal(4)})
    assert [row["path"] for row in profile.tables(ceilings=False)["modules"]] == paths


def test_the_roofline_follows_from_the_ceilings(tables):
    for row in tables["kernels"]:
        arithmetic = row["executed_gflops"] / row["ceiling_gflops"] if row["flops"] else 0
        memory = row["gbytes_per_second"] / row["ceiling_gbytes_per_second"]
        assert row["bound"] == ("arithmetic" if arithmetic > memory else "memory")
        assert row["efficiency"] == pytest.approx(max(arithmetic, memory))
        left = max(1 - row["efficiency"], 0) * row["total_seconds"]
        assert row["seconds_to_win"] == pytest.approx(left, abs=1e-9)
        assert row["gflops"] == pytest.approx(row["flops"] / row["mean_seconds"] / 1e9)
    assert by("kind", tables["kernels"])["pool"]["bytes"] == 4 * 32 * (32 * 32 + 16 * 16)


def test_winograd_is_judged_by_what_it_executes(tables):
    conv = conv_row(tables)
    assert conv["flops"] == pytest.approx(2 * 32**4 * 9, rel=0.01)
    saving = {"winograd F(4,3)": 4, "winograd F(2,3)": 2.25}[conv["algorithm"]]
    assert conv["gflops"] / conv["executed_gflops"] == pytest.approx(saving, rel=0.01)


def test_ceilings_can_be_left_out(profile):
    conv = conv_row(profile.tables(ceilings=False))
    assert conv["gflops"] > 0
    assert conv["ceiling_gflops"] is conv["bound"] is conv["seconds_to_win"] is None


def test_kernels_say_how_many_threads_they_had(tables):
    assert conv_row(tables)["threads"] == 1
    model = graphs.load(small_network(), jit=False, threads=2)
    assert conv_row(profile_of(model, 2).tables(ceilings=False))["threads"] == 2
    tiny = graphs.load(graphs.parse("(float[4] x) => (float[4] y) { y = Neg (x) }"), jit=False, threads=2)
    with ingot.profile() as profile:
        model.run({"x": normal(2, 32, 32, 32)})
        tiny.run({"x": normal(4)})
    tables = profile.tables(ceilings=False)
    assert tables["programs"] == 2
    assert [row["threads"] for row in tables["kernels"] if row["program"] == 1] == [1]


def test_memory_is_that_of_the_fullest_run():
    nodes = [
        node("MatMul", ["x", "w1"], ["small"], "first"),
        node("MatMul", ["small", "w2"], ["large"], "second"),
        node("MatMul", ["large", "w3"], ["y"], "third"),
    ]
    weights = {"w1": normal(8, 16), "w2": normal(16, 64), "w3": normal(64, 4)}
    model = graphs.load(graphs.build(nodes, {"x": (np.float32, ["n", 8])}, ["y"], weights), jit=False)
    with ingot.profile() as profile:
        for rows in (2, 10, 3):
            model.run({"x": normal(rows, 8)})
        del model
    (memory,) = profile.tables(ceilings=False)["memory"]
    assert memory["alive"] == [
        {"name": "large", "bytes": 10 * 64 * 4},
        {"name": "small", "bytes": 10 * 16 * 4},
    ]
    assert (memory["peak_kernel_id"], memory["peak_kernel_name"]) == (1, "second")
    assert memory["workspace_bytes"] >= memory["peak_bytes"] == 10 * 80 * 4


def test_memory_lists_the_largest_of_many_tensors():
    widths = range(1, 41)
    nodes = [node("MatMul", ["x", f"w{n}"], [f"t{n}"]) for n in widths]
    nodes.append(node("Concat", [f"t{n}" for n in widths], ["y"], axis=1))
    source = graphs.build(nodes, {"x": normal(2, 4)}, ["y"], {f"w{n}": normal(4, n) for n in widths})
    model = graphs.load(source, jit=False, optimize=False)
    with ingot.profile() as profile:
        model.run({"x": normal(2, 4)})
    (memory,) = profile.tables(ceilings=False)["memory"]
    assert memory["alive_count"] == 40
    assert [tensor["name"] for tensor in memory["alive"]] == [f"t{n}" for n in range(40, 8, -1)]
    assert "... and 8 more" in profile.summary(rows=0, ceilings=False)


def test_roles():
    with ingot.profile() as profile:
        for parent in ("left", "right"):
            with ingot.record_event(parent):
                for role in ("ordinary", "inner", "unique", "special"):
                    with ingot.record_event(f"an {role}", role=role):
                        pass
    events = profile.tables()["events"]
    assert sorted((row["name"], row["parent"] or "", row["depth"], row["calls"]) for row in events) == [
        ("an inner", "left", 1, 1),
        ("an inner", "right", 1, 1),
        ("an ordinary", "", 0, 2),
        ("an special", "", 0, 2),
        ("an unique", "left", 0, 1),
        ("an unique", "right", 0, 1),
        ("left", "", 0, 1),
        ("right", "", 0, 1),
    ]
    for above, row in itertools.pairwise(events):
        assert row["depth"] == 0 or above["name"] == row["parent"]
    assert by("name", events)["an special"]["share"] is None
    assert sum(row["share"] or 0 for row in events) == pytest.approx(1)


def test_deep_nesting_is_bounded_and_counted_once():
    spans = [ingot.record_event("deeper", role="inner") for _ in range(5000)]
    with ingot.profile() as profile:
        for span in spans:
            span.__enter__()
        for span in reversed(spans):
            span.__exit__()
    tables = profile.tables()
    assert len(tables["events"]) == 17 and sum(row["calls"] for row in tables["events"]) == 5000
    (user,) = tables["overview"]
    assert user["total_seconds"] == pytest.approx(user["max_seconds"])


def test_text(profile):
    text = profile.summary()
    titles = ["By type", "By event", "By kernel", "ceilings", "By ONNX operator", "By module", "Memory"]
    assert all(title in text for title in titles)
    assert re.search(r"^ +3( +[\d.]+){6} +\d+ conv +/net/first/Conv \+1$", text, re.MULTILINE)
    assert "0 dropped" in text and "more" not in text
    assert "... and 2 more" in profile.summary(rows=1).split("By module")[1]
