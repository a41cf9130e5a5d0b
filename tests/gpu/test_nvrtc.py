"""Models compiled by the real NVRTC, which needs no GPU: spills, cache hints and the cache."""

import re

import numpy as np
import pytest

import architectures
import decoders
import graphs
import ingot
import narrow

pytestmark = pytest.mark.unsanitized

NETWORKS = ["resnet18", "mobilenet_v2", "minilm", "decoder"]
HUGE = "float[32768,32768]"  # 4 GiB, which exceeds any cache

# The kinds of access that carry a hint, and those that do not, in each variant of the model's kernels.
HINTS = {
    "read once": (f"({HUGE} a, {HUGE} b) => (y) {{ y = Add (a, b) }}", {"ld", "st"}, set()),
    "read twice": (f"({HUGE} a) => (y) {{ y = Mul (a, a) }}", {"st"}, {"ld"}),
    "small": ("(float[64,64] a) => (y) { y = Neg (a) }", set(), {"ld", "st"}),
    "gathered": (f"({HUGE} a, int64[32768] b) => (y) {{ y = Gather (a, b) }}", {"st"}, {"ld"}),
    "reduced": (f"({HUGE} a) => (y) {{ y = ReduceMax (a, last) }}", {"ld"}, {"st"}),
    "pooled": (
        "(float[4096,1,512,512] a) => (y) { y = MaxPool <kernel_shape=[1,2]> (a) }",
        set(),
        {"ld", "st"},
    ),
    "by size": ("(float[n] a) => (y) { y = Neg (a) }", {"ld", "st"}, {"ld", "st"}),
}


@pytest.fixture(scope="module", autouse=True)
def nvrtc():
    try:
        graphs.load(graphs.parse("(float[1] a) => (float[1] y) { y = Neg (a) }"), device="cuda:sm_90")
    except ingot.UnsupportedError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def shared_folder(tmp_path_factory):
    """A module that is already in it is not compiled again for the next model."""
    return tmp_path_factory.mktemp("kernels")


def compile_into(folder, monkeypatch, model, architecture=90, **options):
    monkeypatch.setenv("INGOT_KEEP_KERNELS", str(folder))
    return graphs.load(model, device=f"cuda:sm_{architecture}", **options)


def read_all(folder, suffix):
    return "".join(path.read_text() for path in sorted(folder.glob(f"*.{suffix}")))


def small_model(text):
    return graphs.parse(text.replace("(y)", "(float[] y)"), last=np.array([-1]))


def accesses(folder):
    """For each kernel, its float accesses of global memory in order: ("ld" or "st", is it hinted)."""
    return [
        [
            (kind, ".cs" in rest)
            for kind, rest in re.findall(r"\b(ld|st)\.global(\S*)", kernel)
            if "f32" in rest or "b32" in rest or ".v4" in rest
        ]
        for kernel in read_all(folder, "ptx").split(".entry ")[1:]
    ]


@pytest.mark.parametrize("architecture", [80, 90])
@pytest.mark.parametrize("name", NETWORKS)
def test_every_kernel_compiles_with_no_spills(shared_folder, monkeypatch, name, architecture):
    folder = shared_folder / str(architecture)
    stats = compile_into(folder, monkeypatch, getattr(architectures, name)(), architecture).stats
    assert stats["backend"] == "cuda" and stats["kernels_compiled"] + stats["cache_hits"] > 0
    pattern = (
        rf"function '(\w+)' for 'sm_{architecture}'\n.*\n.* (\d+) bytes spill stores, (\d+) bytes spill loads"
    )
    reports = re.findall(pattern, read_all(folder, "log"))
    assert len(reports) == read_all(folder, "cu").count("\nKERNEL ")
    assert [report for report in reports if report[1:] != ("0", "0")] == []


def test_narrow_weights_and_updates_compile_with_no_spills(tmp_path, monkeypatch):
    for model in narrow.model(["float16", "MatMulNBits", "QDQ"]), decoders.with_type("grouped", np.float16):
        compile_into(tmp_path, monkeypatch, model)
    assert {"matmul", "conv", "update"} <= set(re.findall(r"KERNEL ([a-z]+)_", read_all(tmp_path, "cu")))
    assert set(re.findall(r"(\d+) bytes spill", read_all(tmp_path, "log"))) == {"0"}


@pytest.mark.parametrize("case", HINTS)
def test_hints_are_where_the_rule_puts_them_and_nowhere_else(tmp_path, monkeypatch, case):
    text, hinted, plain = HINTS[case]
    compile_into(tmp_path, monkeypatch, small_model(text))
    kernels = accesses(tmp_path)
    assert kernels
    for found in kernels:
        assert {kind for kind, has_hint in found if has_hint} == hinted
        # A reduction also reads back its own partial results.
        assert {kind for kind, has_hint in found if not has_hint} - (
            {"ld"} if case == "reduced" else set()
        ) == plain


def test_a_products_operands_have_no_hints(tmp_path, monkeypatch):
    compile_into(tmp_path, monkeypatch, small_model(f"({HUGE} a, {HUGE} b) => (y) {{ y = MatMul (a, b) }}"))
    assert "ld.global" in read_all(tmp_path, "ptx") and ".cs" not in read_all(tmp_path, "ptx")


def test_only_the_last_load_of_a_row_evicts_it(tmp_path, monkeypatch):
    text = f"({HUGE} a) => (y) {{ e = Exp (a) s = ReduceSum (e, last) y = Div (e, s) }}"
    compile_into(tmp_path, monkeypatch, small_model(text))
    for found in accesses(tmp_path):
        loads = [has_hint for kind, has_hint in found if kind == "ld"]
        assert not loads[0] and loads[-1]


def test_hints_can_be_switched_off(tmp_path, monkeypatch):
    compile_into(tmp_path, monkeypatch, small_model(HINTS["read once"][0]), cache_hints=False)
    ptx = read_all(tmp_path, "ptx")
    assert ".cs" not in ptx and re.search(r"ld\.global\S*\.v4", ptx) and re.search(r"st\.global\.v4", ptx)


def test_a_gpu_newer_than_nvrtc_is_given_ptx(tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path / "cache"))
    compile_into(tmp_path, monkeypatch, small_model(HINTS["small"][0]), architecture=990)
    [entry] = (tmp_path / "cache").rglob("gpu_*")
    assert entry.read_bytes().startswith(read_all(tmp_path, "ptx").encode() + b"\0")
    assert ".entry " in read_all(tmp_path, "ptx")


def test_cubins_are_cached_and_hold_no_text_of_the_model(tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path / "cache"))
    model = graphs.parse("(float[rumpelstiltskin] rumpel) => (float[] y) { y = Abs (rumpel) }")
    first = compile_into(tmp_path, monkeypatch, model).stats
    assert (first["kernels_compiled"], first["cache_hits"]) == (1, 0) and first["compile_seconds"][
        "NVRTC"
    ] > 0
    assert "rumpel" not in read_all(tmp_path, "cu")
    monkeypatch.delenv("INGOT_KEEP_KERNELS")
    again = graphs.load(model, device="cuda:sm_90")
    assert (again.stats["kernels_compiled"], again.stats["cache_hits"]) == (0, 1)
    with pytest.raises(ingot.UnsupportedError, match="only compiles"):
        again.run({"rumpel": np.ones(3, np.float32)})
