"""InferenceSession and the names beside it, each against the real ONNX Runtime."""

import importlib.metadata
import json
import os
import pickle
import queue
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest

import graphs
import ingot
from ingot.onnxruntime import errors

CPU, CUDA, ABSENT = "CPUExecutionProvider", "CUDAExecutionProvider", "CoreMLExecutionProvider"
MIXED = """(float[n, ?, 3] x, int64 k, float[2] w)
    => (float[a, b, c] y, int64 j, float[] z, float[?, ?, ?] q, float[2] v) <float[2] w = {1, 2}>
    { y = Relu (x) j = Neg (k) z = Neg (x) q = Concat <axis = 0> (x, x) v = Abs (w) }"""
CONTAINERS = """(seq(float[2]) x, optional(double[3]) p, string[1] s)
    => (seq(float[2]) y, bool has, string[1] t)
    { y = Identity (x) has = OptionalHasElement (p) t = Identity (s) }"""
FEEDS = {"x": graphs.normal(2, 1, 3), "k": np.array(4)}


@pytest.fixture(scope="module")
def real():
    return importlib.import_module("onnxruntime")


@pytest.fixture(params=["ingot", "onnxruntime"])
def runtime(request):
    """A test that takes this states what both do."""
    return importlib.import_module(request.param)


def source(text=MIXED):
    return graphs.source(graphs.parse(text))


def ports(session):
    sides = session.get_inputs(), session.get_outputs(), session.get_overridable_initializers()
    return [[(port.name, port.type, port.shape) for port in side] for side in sides]


def raised(call):
    with pytest.raises(Exception, match=r".") as caught:
        call()
    return caught.value


@pytest.mark.parametrize("text", [MIXED, CONTAINERS, "(float[] x) => (float[] y) { y = Relu (x) }"])
def test_ports(real, text):
    assert ports(ingot.InferenceSession(source(text))) == ports(real.InferenceSession(source(text)))


def test_type_strings(real):
    names = "float double float16 bfloat16 bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 string"
    names += " float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz int4 uint4 float4e2m1 float8e8m0"
    inputs = ", ".join(f"{name}[2] of_{name}" for name in names.split())
    model = source(f"({inputs}) => (float[2] y) {{ y = Neg (of_float) }}")
    assert ports(ingot.InferenceSession(model)) == ports(real.InferenceSession(model))


@pytest.mark.parametrize("described", [False, True])
def test_metadata(real, described):
    model = graphs.parse(MIXED)
    if described:
        model.producer_name, model.domain, model.model_version = "a tool", "org.example", 7
        model.doc_string, model.graph.doc_string = "the model", "the graph"
        onnx.helper.set_model_props(model, {"character": '字\n"\\\n', "empty": ""})
    ours, theirs = (r.InferenceSession(graphs.source(model)).get_modelmeta() for r in (ingot, real))
    assert vars(ours) == {name: getattr(theirs, name) for name in dir(theirs) if name[0] != "_"}


def test_outputs_come_in_the_order_asked_for(runtime, tmp_path):
    session = runtime.InferenceSession(graphs.save(graphs.parse(MIXED), tmp_path))
    assert len(session.run(None, FEEDS)) == len(session.run([], FEEDS)) == 5
    z, j, v = session.run(output_names=("z", "j", "v"), input_feed=FEEDS | {"w": np.float32([-5, 6])})
    assert (z == -FEEDS["x"]).all() and j == -4 and v.tolist() == [5, 6]


def test_lists_and_single_elements_are_fed(runtime):
    z, j = runtime.InferenceSession(source()).run(["z", "j"], {"x": [[[1, 2, 3]]], "k": np.array([4])})
    assert (z.dtype, z.tolist(), j.item()) == (np.float32, [[[-1, -2, -3]]], -4)


def test_containers_are_fed_and_an_optional_may_be_left_out(runtime):
    y, has, t = runtime.InferenceSession(source(CONTAINERS)).run(
        None, {"x": [np.float32([1, 2])], "s": ["é"]}
    )
    assert ([item.tolist() for item in y], has.item(), t.tolist()) == ([[1, 2]], False, ["é"])


@pytest.mark.parametrize(
    "call",
    [
        lambda r: r.InferenceSession("absent.onnx"),
        lambda r: r.InferenceSession(b"not a model"),
        lambda r: r.InferenceSession(source()[:40]),
        lambda r: r.InferenceSession(3),
        lambda r: r.InferenceSession(source()).run(["absent"], FEEDS),
        lambda r: r.InferenceSession(source()).run("y", FEEDS),
        lambda r: r.InferenceSession(source()).run(None, {"x": FEEDS["x"]}),
        lambda r: r.InferenceSession(source()).run(None, FEEDS | {"absent": np.ones(1)}),
        lambda r: r.InferenceSession(source()).run(None, FEEDS | {"x": np.ones((2, 1, 3))}),
        lambda r: r.InferenceSession(source()).run(None, FEEDS | {"x": graphs.normal(2, 1, 4)}),
        lambda r: r.SessionOptions().get_session_config_entry("absent"),
        lambda r: setattr(r.SessionOptions(), "misspelt", 1),
        lambda r: r.set_default_logger_severity(7),
    ],
)
def test_an_except_clause_for_onnxruntime_catches_the_same_failure(real, call):
    theirs = type(raised(lambda: call(real)))
    assert isinstance(raised(lambda: call(ingot)), getattr(errors, theirs.__name__, theirs))


def test_an_unsupported_operator_is_named():
    with pytest.raises(errors.NotImplemented, match="Unheard") as caught:
        ingot.InferenceSession(source("(float[2] x) => (float[2] y) { y = Unheard (x) }"))
    assert isinstance(caught.value, ingot.UnsupportedError)


def test_terminate(runtime):
    options, session = runtime.RunOptions(), runtime.InferenceSession(source())
    assert session.run(["j"], FEEDS, options) == [-4]
    options.terminate = True
    assert type(raised(lambda: session.run(["j"], FEEDS, options))).__name__ == "Fail"


@pytest.mark.parametrize("name", ["SessionOptions", "RunOptions"])
def test_options_have_the_same_fields_and_defaults(real, name):
    def fields(options):
        values = {key: getattr(options, key) for key in dir(options) if key[0] != "_"}
        return {key: getattr(value, "name", value) for key, value in values.items() if not callable(value)}

    assert fields(getattr(ingot, name)()) == fields(getattr(real, name)())


@pytest.mark.parametrize(
    "name", ["GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder", "OrtAllocatorType", "OrtMemType"]
)
def test_enums(real, name):
    ours, theirs = (getattr(module, name).__members__ for module in (ingot.onnxruntime, real))
    assert ours == {key: int(value) for key, value in theirs.items()}


def test_threads_and_the_optimisation_level_take_effect():
    model, options = (
        source("(float[9] x) => (float[9] y) { t = Exp (x) y = Neg (t) }"),
        ingot.SessionOptions(),
    )
    assert ingot.InferenceSession(model, options).ingot_model.stats["kernels"] == 1
    options.intra_op_num_threads = 3
    options.graph_optimization_level = ingot.GraphOptimizationLevel.ORT_DISABLE_ALL
    stats = ingot.InferenceSession(model, options).ingot_model.stats
    assert (stats["threads"], stats["kernels"]) == (3, 2)


def test_onnxruntimes_own_options_are_taken(real):
    chain = source("(float[n] x) => (y) { a = Relu (x) y = Neg (a) }")
    options = real.SessionOptions()
    options.intra_op_num_threads = 3
    optimized = ingot.InferenceSession(chain, options).ingot_model.stats
    options.graph_optimization_level = real.GraphOptimizationLevel.ORT_DISABLE_ALL
    plain = ingot.InferenceSession(chain, options).ingot_model.stats
    assert (optimized["threads"], optimized["kernels"], plain["kernels"]) == (3, 1, 2)


WEIGHTED = """(float[2] x, bool c) => (float[2] y) {
    k = Constant <value = float[2] {0, 0}> () s = Sum (x, w, k)
    y = If (c) <then_branch = yes () => (float[2] p) <float[2] inner = {0, 0}> { p = Add (s, inner) },
                else_branch = no () => (float[2] q) { q = Neg (s) }> }"""


def weighted(folder, weight):
    folder.mkdir(parents=True, exist_ok=True)
    model = graphs.parse(WEIGHTED, w=np.full(2, weight, np.float32))
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
    return folder / "m.onnx"


def weight_of(session):
    return session.run(None, {"x": np.zeros(2, np.float32), "c": np.array(True)})[0][0]


def test_a_path_means_the_file_that_the_system_opens(runtime, tmp_path, monkeypatch):
    weighted(tmp_path, 1), weighted(tmp_path / "elsewhere", 2)
    (tmp_path / "elsewhere" / "below").mkdir()
    (tmp_path / "link").symlink_to("elsewhere/below")
    monkeypatch.chdir(tmp_path)
    assert weight_of(runtime.InferenceSession("link/../m.onnx")) == 2


@pytest.mark.parametrize(
    ("name", "add"),
    [
        ("w", lambda options, name, value: options.add_initializer(name, value)),
        ("k", lambda options, name, value: options.add_initializer(name, value)),
        ("inner", lambda options, name, value: options.add_initializer(name, value)),
        ("w", lambda options, name, value: options.add_external_initializers([name], [value])),
        (
            "w.bin",
            lambda o, n, v: o.add_external_initializers_from_files_in_memory([n], [v.numpy()], [8]),
        ),
    ],
)
def test_weights_in_onnxruntimes_own_options_are_refused(real, tmp_path, name, add):
    path, options = weighted(tmp_path, 1), real.SessionOptions()
    value = real.OrtValue.ortvalue_from_numpy(np.float32([5, 5]))
    options.add_initializer("of another model", value)
    assert [weight_of(ingot.InferenceSession(path, options)) for _ in range(2)] == [1, 1]
    add(options, name, value)
    with pytest.raises(errors.NotImplemented, match=f"replace '{name}'"):
        ingot.InferenceSession(path, options)


@pytest.mark.parametrize("as_bytes", [False, True])
def test_weights_come_from_the_folder_that_is_named(runtime, tmp_path, as_bytes):
    path, other, options = weighted(tmp_path, 1), weighted(tmp_path / "other", 2), runtime.SessionOptions()
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", str(other.parent)
    )
    model = path.read_bytes() if as_bytes else path
    assert weight_of(runtime.InferenceSession(model, options)) == 2
    assert weight_of(ingot.InferenceSession(model, options)) == 2
    pickled = pickle.dumps(ingot.load(model, data_folder=other.parent))
    (other.parent / "w.bin").unlink()
    assert pickle.loads(pickled).run({"x": np.zeros(2, np.float32), "c": np.array(True)})["y"][0] == 2


@pytest.mark.parametrize(
    "add",
    [
        lambda options, value: options.add_initializer("w", value),
        lambda options, value: options.add_external_initializers(["w"], [value]),
        lambda o, value: o.add_external_initializers_from_files_in_memory(["w.bin"], [value.numpy()], [8]),
    ],
)
def test_added_weights_replace_the_models(runtime, tmp_path, add):
    path, options = weighted(tmp_path, 1), runtime.SessionOptions()
    value = runtime.OrtValue.ortvalue_from_numpy(np.float32([5, 5]))
    options.add_initializer("of another model", value)
    add(options, value)
    session = runtime.InferenceSession(path, options)
    assert weight_of(session) == 5
    assert runtime is not ingot or weight_of(pickle.loads(pickle.dumps(session))) == 5


def test_an_added_weight_of_another_shape_is_refused(tmp_path):
    options = ingot.SessionOptions()
    options.add_initializer("w", ingot.OrtValue.ortvalue_from_numpy(np.float32([5, 5, 5])))
    with pytest.raises(errors.InvalidArgument, match="'w'"):
        ingot.InferenceSession(weighted(tmp_path, 1), options)


def test_load_takes_weights_and_a_folder_too(tmp_path):
    contents, feeds = weighted(tmp_path, 1).read_bytes(), {"x": np.zeros(2, np.float32), "c": np.array(True)}
    assert ingot.load(contents, data_folder=tmp_path).run(feeds)["y"].tolist() == [1, 1]
    model = ingot.load(tmp_path / "m.onnx", initializers={"w": np.float32([3, 4])})
    assert model.run(feeds)["y"].tolist() == [3, 4]
    with pytest.raises(ingot.ArgumentError, match="absent"):
        ingot.load(tmp_path / "m.onnx", initializers={"absent": np.float32([3, 4])})
    with pytest.raises(ingot.ArgumentError, match="null byte"):
        ingot.load(contents, data_folder=f"{tmp_path}\0")


def test_an_entry_that_cannot_be_followed_is_refused():
    options = ingot.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    ingot.InferenceSession(source(), options)
    options.add_session_config_entry("ep.context_enable", "1")
    with pytest.raises(errors.NotImplemented, match="context_enable"):
        ingot.InferenceSession(source(), options)


def test_a_session_remembers_its_source(runtime, tmp_path):
    path = weighted(tmp_path, 1)
    by_path, by_bytes = runtime.InferenceSession(path), runtime.InferenceSession(source())
    assert (by_path._model_path, by_path._model_bytes) == (str(path), None)
    assert (by_bytes._model_path, by_bytes._model_bytes) == (None, source())


def test_run_async_calls_back_on_another_thread(runtime):
    options, answers = runtime.SessionOptions(), queue.Queue()
    options.intra_op_num_threads = 2
    session = runtime.InferenceSession(source(), options)

    def done(results, tag, message):
        answers.put(([result.tolist() for result in results], tag, message, threading.get_ident()))

    good, bad = FEEDS, FEEDS | {"x": graphs.normal(2, 1, 4)}
    session.run_async(["j"], good, done, "good")
    *answer, thread = answers.get(timeout=120)
    assert answer == [[-4], "good", ""] and thread != threading.get_ident()
    session.run_async(["j"], bad, done, "bad")
    results, tag, message, _ = answers.get(timeout=120)
    assert (results, tag) == ([], "bad") and "x" in message


def test_each_session_gets_a_profile_of_its_own_runs(runtime, tmp_path):
    sessions = {}
    for operator in "Exp", "Sqrt":
        options = runtime.SessionOptions()
        options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / operator)
        model = source(f"(float[n] x) => (float[n] y) {{ y = {operator} (x) }}")
        sessions[operator] = runtime.InferenceSession(model, options)
    for operator in "Exp", "Sqrt", "Sqrt", "Exp", "Sqrt":
        sessions[operator].run(None, {"x": np.ones(5, np.float32)})
    for operator, count in ("Exp", 2), ("Sqrt", 3):
        assert sessions[operator].get_profiling_start_time_ns() > 0
        path = Path(sessions[operator].end_profiling())
        events = json.loads(path.read_text())
        names = [event["name"] for event in events if event["cat"] == "Session"]
        nodes = [event["args"]["op_name"] for event in events if event["name"].endswith("_kernel_time")]
        assert path.name.startswith(operator) and "session_initialization" in names
        assert (names.count("model_run"), nodes) == (count, [operator] * count)
    assert runtime.InferenceSession(source()).end_profiling() == ""


def test_a_profile_ends_with_its_session(tmp_path):
    options = ingot.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    with pytest.raises(errors.NoSuchFile):
        ingot.InferenceSession("absent.onnx", options)
    session = ingot.InferenceSession(source(), options)
    assert pickle.loads(pickle.dumps(session)).end_profiling() == ""
    del session
    assert len(list(tmp_path.glob("profile_*.json"))) == 1
    with ingot.profile():  # which fails while another is running
        pass


def test_an_adapter_in_onnxruntimes_own_run_options_is_refused(real, tmp_path):
    saved, adapter, options = real.AdapterFormat(), real.LoraAdapter(), real.RunOptions()
    saved.set_parameters({"w": real.OrtValue.ortvalue_from_numpy(np.float32([5, 5]))})
    saved.export_adapter(str(tmp_path / "adapter"))
    adapter.Load(str(tmp_path / "adapter"))
    session = ingot.InferenceSession(source())
    assert session.run(["v"], FEEDS, options)[0].tolist() == [1, 2]
    options.add_active_adapter(adapter)
    assert real.InferenceSession(source()).run(["v"], FEEDS, options)[0].tolist() == [5, 5]
    with pytest.raises(errors.NotImplemented, match="adapter"):
        session.run(["v"], FEEDS, options)


def test_dims_are_overridden_and_absent_ones_passed_over(runtime):
    options = runtime.SessionOptions()
    options.add_free_dimension_override_by_name("n", 4)
    options.add_free_dimension_override_by_name("absent", 5)
    session = runtime.InferenceSession(source(), sess_options=options)
    assert (session.get_inputs()[0].shape, session.get_outputs()[0].shape) == ([4, None, 3], [4, "b", 3])


def test_dims_are_overridden_by_their_denotations(runtime):
    model, options = graphs.parse(MIXED), runtime.SessionOptions()
    first, second, _ = model.graph.input[0].type.tensor_type.shape.dim
    first.denotation, second.denotation = "DATA_BATCH", "DATA_TIME"
    options.add_free_dimension_override_by_denotation("data_time", 1)
    options.add_free_dimension_override_by_denotation("DATA_CHANNEL", 5)
    session = runtime.InferenceSession(graphs.source(model), options)
    assert session.get_inputs()[0].shape == ["n", 1, 3] and session.run(["j"], FEEDS) == [-4]
    wrong = raised(lambda: session.run(None, FEEDS | {"x": graphs.normal(2, 2, 3)}))
    assert type(wrong).__name__ == "InvalidArgument"


def test_settings_of_the_process():
    model = source("() => (float[2] y) { y = RandomUniform <shape = [2]> () }")
    script = f"""if True:
        import ingot.onnxruntime as ort
        ort.set_global_thread_pool_sizes(3)
        options = ort.SessionOptions()
        options.use_per_session_threads = False
        for seed in 1, 1, 2:
            ort.set_seed(seed)
            session = ort.InferenceSession({model!r}, options)
            print(*(session.run(None, {{}})[0].tobytes().hex() for _ in range(2)))
        print(session.ingot_model.stats["threads"])
    """
    *draws, threads = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert draws[:2] == draws[2:4] and len(set(draws)) == 4 and threads == "3"


def test_descriptions_of_memory(real):
    def described(module):
        made = module.OrtMemoryInfo(
            "Cpu", module.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, module.OrtMemType.DEFAULT
        )
        session = module.InferenceSession(source())
        infos = made, *session.get_input_memory_infos(), *session.get_output_memory_infos()
        devices = module.OrtDevice.make("cpu", 0), module.OrtDevice.make("cuda", 1)
        return [(info.name, info.device_id, int(info.mem_type)) for info in infos] + [
            (device.device_type(), device.device_id(), device.device_vendor_id()) for device in devices
        ]

    assert described(ingot.onnxruntime) == described(real)


def test_an_option_that_would_write_a_file_warns():
    options = ingot.SessionOptions()
    options.optimized_model_filepath = "optimised.onnx"
    with pytest.warns(UserWarning, match="optimized_model_filepath"):
        ingot.InferenceSession(source(), options)


def test_falls_back_along_the_list_aloud(runtime):
    with pytest.warns(UserWarning, match=ABSENT):
        session = runtime.InferenceSession(source(), providers=[(ABSENT, {"device_id": 0}), CPU])
    assert session.get_providers() == [CPU]
    session.set_providers([CPU], [{}])
    assert session.get_provider_options() == {CPU: {}} and session.run(["j"], FEEDS) == [-4]
    assert runtime.get_available_providers()[-1] == CPU and runtime.get_device() in ("CPU", "GPU")


@pytest.mark.unsanitized
def test_cuda_is_started_only_when_it_is_named_and_left_where_it_fails(build):
    model = source("(float[2] x) => (float[2] y) { y = Neg (x) }")
    script = f"""if True:
        import warnings, numpy, ingot
        said = *ingot.get_available_providers(), ingot.get_device()
        print(*said, "libcuda" in open("/proc/self/maps").read())
        for device in 0, 99:
            providers = [("CUDAExecutionProvider", {{"device_id": device}}), {CPU!r}]
            with warnings.catch_warnings(record=True) as said:
                session = ingot.InferenceSession({model!r}, None, providers)
            (y,) = session.run(None, {{"x": numpy.float32([1, 2])}})
            warned = any("cuda:99" in str(warning.message) for warning in said)
            print(*session.get_providers(), session.ingot_model.stats["backend"], y, warned)
    """
    env = os.environ | {"LD_LIBRARY_PATH": str(build / "tests" / "mock")}
    assert subprocess.check_output([sys.executable, "-c", script], env=env, text=True).splitlines() == [
        f"{CPU} CPU False",
        f"{CUDA} {CPU} cuda [-1. -2.] False",
        f"{CPU} jit [-1. -2.] True",
    ]


@pytest.mark.parametrize("provider", [ABSENT, (CUDA, {"device_id": 99})])
def test_falls_back_to_the_cpu_aloud(runtime, provider):
    with pytest.warns(UserWarning, match="CoreML|CUDA"):
        session = runtime.InferenceSession(source(), providers=[provider])
    assert session.get_providers() == [CPU] and session.run(["j"], FEEDS) == [-4]


@pytest.mark.parametrize(
    ("providers", "options"), [([CPU], [{}, {}]), ([(CPU, 1)], None), ([(CPU, {})], [{}])]
)
def test_malformed_providers_are_refused(providers, options):
    with pytest.raises(ValueError, match="expected"):
        ingot.InferenceSession(source(), None, providers, options)


def test_a_subclass_may_use_any_attribute(runtime):
    class Wrapped(runtime.InferenceSession):
        def __init__(self, model, **keywords):
            super().__init__(model, **keywords)
            self.model = self._model = self.inputs = self._options = None

    assert Wrapped(source(), providers=[CPU], disabled_optimizers=[]).run(["j"], FEEDS) == [-4]


def test_a_session_can_be_pickled():
    assert pickle.loads(pickle.dumps(ingot.InferenceSession(source()))).run(["j"], FEEDS) == [-4]


@pytest.mark.parametrize("before", ["", "import onnxruntime", "sys.modules['onnxruntime'] = None"])
def test_install_as_onnxruntime(before):
    script = f"""if True:
        import importlib.util, sys
        {before}
        import ingot
        ingot.install_as_onnxruntime()
        import onnxruntime as ort
        import onnxruntime.capi._pybind_state
        from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession
        from onnxruntime.capi.onnxruntime_pybind11_state import NoSuchFile
        ingot.install_as_onnxruntime()
        assert ort is sys.modules["onnxruntime"] and importlib.util.find_spec("onnxruntime")
        assert ort.InferenceSession is InferenceSession is ingot.InferenceSession
        assert ort.capi._pybind_state.NoSuchFile is NoSuchFile and not hasattr(ort, "quantization")
        try:
            ort.InferenceSession("absent.onnx")
        except NoSuchFile:
            print(ort.__version__)
    """
    version = subprocess.check_output([sys.executable, "-c", script], text=True).strip()
    assert version == importlib.metadata.version("onnxruntime")


@pytest.mark.parametrize("before", ["", "import onnxruntime"])
def test_onnxruntimes_tools_work_under_the_stand_in(before, tmp_path):
    weights = graphs.normal(64, 32)
    model = graphs.parse("(float[1, 64] x) => (float[1, 32] y) { y = MatMul (x, w) }", w=weights)
    script = f"""if True:
        {before}
        import numpy, ingot
        ingot.install_as_onnxruntime()
        import onnxruntime.transformers.onnx_model
        from onnxruntime import InferenceSession, quantization
        from onnxruntime.capi._pybind_state import quantize_matmul_4bits
        feeds = [{{"x": numpy.eye(1, 64, dtype="f")}}]
        class Reader(quantization.CalibrationDataReader):
            def get_next(self, rest=iter(feeds)):
                return next(rest, None)
        quantization.quantize_static({str(graphs.save(model, tmp_path))!r}, "quantized.onnx", Reader())
        session = InferenceSession("quantized.onnx")
        assert session.ingot_model and callable(quantize_matmul_4bits)
        numpy.save("y.npy", session.run(None, feeds[0])[0])
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "y.npy")[0], weights[0], atol=0.05)


def test_an_external_initializer_that_the_model_lacks_is_refused(runtime, tmp_path):
    options, value = runtime.SessionOptions(), runtime.OrtValue.ortvalue_from_numpy(np.float32([5, 5]))
    options.add_initializer("w", value)
    options.add_external_initializers(["misspelt"], [value])
    with pytest.raises(Exception, match="misspelt"):
        runtime.InferenceSession(weighted(tmp_path, 1), options)


def test_missing_categories_are_taken_as_their_text(runtime):
    model = graphs.parse("(string[3] x) => (string[3] y) { y = Identity (x) }").SerializeToString()
    (y,) = runtime.InferenceSession(model).run(None, {"x": np.array(["a", np.nan, None], object)})
    assert y.tolist() == ["a", "nan", "None"]
