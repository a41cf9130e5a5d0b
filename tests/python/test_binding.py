"""OrtValue and IOBinding. A test that takes `runtime` states what Ingot and ONNX Runtime both do."""

import importlib
import os
import sys

import numpy as np
import onnx
import pytest

import graphs
import ingot
from ingot.onnxruntime import errors
from programs import output

TWO = "(float[n] x) => (float[n] y, float[n] z) { y = Neg (x) z = Add (x, x) }"


@pytest.fixture(params=["ingot", "onnxruntime"])
def runtime(request):
    return importlib.import_module(request.param)


def bound(runtime, text=TWO, **options):
    session = runtime.InferenceSession(graphs.source(graphs.parse(text, **options)))
    return session, session.io_binding()


def memory(array):
    return "cpu", 0, array.dtype.type, array.shape, array.ctypes.data


def listed(binding):
    return [value.numpy().tolist() for value in binding.get_outputs()]


def test_a_value_describes_and_shares_its_array(runtime):
    array = np.int16([[1, 2, 3]])
    value = runtime.OrtValue.ortvalue_from_numpy(array)
    assert (value.shape(), value.data_type(), value.element_type()) == ([1, 3], "tensor(int16)", 5)
    assert (value.device_name(), value.tensor_size_in_bytes()) == ("cpu", 6)
    assert value.has_value() and value.is_tensor() and not value.is_tensor_sequence()
    assert value.data_ptr() == array.ctypes.data == runtime.OrtValue.from_dlpack(array).data_ptr()
    value.update_inplace(np.int16([[4, 5, 6]]))
    assert array.tolist() == np.asarray(value).tolist() == [[4, 5, 6]]
    with pytest.raises(RuntimeError):
        value.update_inplace(np.int16([[4, 5]]))


def test_values_of_onnxs_types(runtime):
    halves = runtime.OrtValue.ortvalue_from_numpy_with_onnx_type(np.uint16([1]), onnx.TensorProto.BFLOAT16)
    made = runtime.OrtValue.ortvalue_from_shape_and_type([2, 0], onnx.TensorProto.DOUBLE)
    assert (halves.data_type(), made.data_type(), made.shape()) == (
        "tensor(bfloat16)",
        "tensor(double)",
        [2, 0],
    )


def test_runs_take_and_give_values(runtime):
    session, _ = bound(runtime)
    feeds = {"x": runtime.OrtValue.ortvalue_from_numpy(np.float32([1, 9, 2])[::2])}
    assert session.run(["z"], feeds)[0].tolist() == [2, 4]
    assert [value.numpy().tolist() for value in session.run_with_ort_values(None, feeds)] == [
        [-1, -2],
        [2, 4],
    ]


def test_runs_read_and_write_bound_memory(runtime):
    (session, binding), x, z = bound(runtime), np.float32([1, 2]), np.zeros(2, np.float32)
    binding.bind_input("x", *memory(x))
    binding.bind_output("z", *memory(z))
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    assert listed(binding) == [[2, 4], [-1, -2]] and binding.get_outputs()[0].data_ptr() == z.ctypes.data
    copies = binding.copy_outputs_to_cpu()
    x += 2
    session.run_with_iobinding(binding)
    assert (z.tolist(), copies[0].tolist()) == ([6, 8], [2, 4])
    binding.clear_binding_outputs()
    binding.bind_output("y")
    binding.bind_cpu_input("x", np.float32([7]))
    session.run_with_iobinding(binding)
    assert listed(binding) == [[-7]] and z.tolist() == [6, 8]


def test_an_output_may_take_an_inputs_place(runtime):
    session, binding = bound(runtime, "(float[n] x) => (float[n] y) { t = Neg (x) y = Add (t, t) }")
    value = runtime.OrtValue.ortvalue_from_numpy(np.float32([1, 2]))
    binding.bind_ortvalue_input("x", value)
    binding.bind_ortvalue_output("y", value)
    for _ in range(2):
        session.run_with_iobinding(binding)
    assert value.numpy().tolist() == [4, 8]


def test_one_buffer_is_past_and_present(runtime):
    session, binding = bound(
        runtime,
        """(float[1, 4, 1] past, float[1, 1, 1] new, int64[1] at) => (float[1, 4, 1] present)
        { present = TensorScatter (past, new, at) }""",
        opset=24,
    )
    cache = np.zeros((1, 4, 1), np.float32)
    binding.bind_input("past", *memory(cache))
    binding.bind_output("present", *memory(cache))
    for step in range(3):
        binding.bind_cpu_input("new", np.float32([[[step + 5]]]))
        binding.bind_cpu_input("at", np.int64([step]))
        session.run_with_iobinding(binding)
    assert cache.ravel().tolist() == [5, 6, 7, 0]


@pytest.mark.parametrize(
    "misuse",
    [
        lambda binding, x: binding.bind_cpu_input("absent", x),
        lambda binding, x: binding.bind_output("absent"),
        lambda binding, x: binding.bind_output("y", buffer_ptr=x.ctypes.data),
        lambda binding, x: binding.bind_output("y", *memory(x[:1])),
        lambda binding, x: binding.bind_output("y", *memory(x.view(np.int32))),
        lambda binding, x: binding.bind_input("x", "cpu", 0, np.float32, [2], 0),
        lambda binding, x: binding.bind_input("x", "cpu", 0, object, [1], x.ctypes.data),
        lambda binding, x: binding.bind_input("x", "cpu", 0, np.float32, [-2], x.ctypes.data),
        lambda binding, x: binding.bind_input("x", "cpu", 0, 99, [2], x.ctypes.data),
        lambda binding, x: binding.bind_input("x", "cuda", 0, np.float32, [2], x.ctypes.data),
        lambda binding, x: binding.clear_binding_inputs(),
        lambda binding, x: binding.clear_binding_outputs(),
    ],
)
def test_misuse_is_an_error_that_changes_no_input(misuse):
    (session, binding), x = bound(ingot), np.float32([1, 2])
    binding.bind_cpu_input("x", x)
    binding.bind_output("y")
    with pytest.raises((RuntimeError, ValueError, errors.NotImplemented)):
        misuse(binding, x)
        session.run_with_iobinding(binding)
    assert x.tolist() == [1, 2]


@pytest.mark.unsanitized
def test_values_stay_on_a_gpu(build):
    script = f"""if True:
        import numpy, ingot
        model = {graphs.source(graphs.parse(TWO))!r}
        session = ingot.InferenceSession(model, providers=["CUDAExecutionProvider"])
        binding = session.io_binding()
        value = ingot.OrtValue.ortvalue_from_numpy(numpy.float32([1, 2]), "cuda", 0)
        binding.bind_ortvalue_input("x", ingot.OrtValue.from_dlpack(value))
        binding.bind_output("y", "cuda")
        binding.bind_output("z")
        session.run_with_iobinding(binding)
        print(*(value.device_name() for value in binding.get_outputs()), *binding.copy_outputs_to_cpu())
    """
    env = os.environ | {"LD_LIBRARY_PATH": str(build / "tests" / "mock")}
    assert output(sys.executable, "-c", script, env=env) == "cuda cpu [-1. -2.] [2. 4.]\n"
