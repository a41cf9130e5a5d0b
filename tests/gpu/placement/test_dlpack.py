"""Tensors that stay on the device."""

import ctypes
import gc

import ml_dtypes
import numpy as np
import pytest

import graphs
import ingot
from graphs import normal
from placed import named

SUM = named("(float[n] x, float[n] z) => (y) { y = Add (x, z) }")


class Tensor(ctypes.Structure):
    """The start of DLPack's DLManagedTensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("rank", ctypes.c_int32),
        ("type", ctypes.c_uint8 * 4),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


def tensor_in(capsule):
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return Tensor.from_address(pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor"))


class Foreign:
    """Another library's view of a part of a tensor of float32, which it holds only through DLPack."""

    def __init__(self, tensor, start, count, step=1):
        self.capsule = tensor.__dlpack__()
        self.sizes = (ctypes.c_int64 * 1)(count), (ctypes.c_int64 * 1)(step)
        view = tensor_in(self.capsule)
        view.shape, view.strides = self.sizes
        view.byte_offset = 4 * start

    def __dlpack_device__(self):
        return tuple(tensor_in(self.capsule).device)

    def __dlpack__(self):
        return self.capsule


def copies_in(profile):
    return [row["name"] for row in profile.tables()["events"] if row["type"] == "copy"]


def test_results_are_fed_back_with_no_copy(gpu):
    loaded = graphs.load(SUM, device=gpu)
    y, z = ingot.to_device(normal(9), gpu), ingot.to_device(normal(9, seed=1), gpu)
    with ingot.profile() as profile:
        steps = [y := loaded.run({"x": y, "z": z}, on_device=True)["y"] for _ in range(3)]
    assert copies_in(profile) == []
    assert (y.shape, y.dtype, y.device, y.__dlpack_device__()) == ((9,), np.float32, gpu, (4, 0))
    with ingot.profile() as profile:
        mixed = loaded.run({"x": steps[0], "z": normal(9)})["y"]
    assert sorted(copies_in(profile)) == ["download y", "upload z"]
    graphs.assert_close(mixed, 2 * normal(9) + normal(9, seed=1))
    del loaded
    gc.collect()
    for count, step in enumerate(steps, 1):
        graphs.assert_close(step.numpy(), normal(9) + count * normal(9, seed=1))


def test_another_librarys_views_are_read_and_written_in_place(gpu):
    loaded = graphs.load(SUM, device=gpu)
    values = np.arange(30, dtype=np.float32)
    whole = ingot.to_device(values, gpu)
    feeds = {"x": Foreign(whole, 1, 9), "z": Foreign(ingot.to_device(values, gpu), 10, 9)}
    loaded.run(feeds, out={"y": Foreign(whole, 11, 9)})
    values[11:20] = values[1:10] + values[10:19]
    with pytest.raises(ingot.InputError, match="expected room"):
        loaded.run(feeds, out={"y": Foreign(whole, 20, 8)})
    with pytest.raises(ingot.InputError, match="input 'x': a tensor on a GPU must be contiguous"):
        loaded.run(feeds | {"x": Foreign(whole, 0, 9, step=2)})
    with pytest.raises(ingot.InputError, match="expected type float32, got int64"):
        loaded.run(feeds | {"x": ingot.to_device(np.arange(9), gpu)})
    np.testing.assert_array_equal(whole.numpy(), values)


def test_an_output_may_overlap_an_input_but_no_other_output(gpu):
    loaded = graphs.load(named("(float[n] x) => (y, z) { y = Neg (x)  z = Flatten (x) }"), device=gpu)
    values = normal(2000)
    whole = ingot.to_device(values, gpu)
    for start in 0, 1, 700:
        z = loaded.run({"x": Foreign(whole, 1, 999)}, out={"y": Foreign(whole, start, 999)})["z"]
        np.testing.assert_array_equal(z.ravel(), values[1:1000])
        values[start : start + 999] = -values[1:1000]
    with pytest.raises(ingot.InputError, match="output 'y': its memory overlaps that of 'z'"):
        loaded.run({"x": normal(9)}, out={"y": Foreign(whole, 0, 9), "z": Foreign(whole, 8, 9)})
    np.testing.assert_array_equal(whole.numpy(), values)


def test_ports_that_the_host_touches_or_that_share_memory(gpu):
    model = named(
        """(float[n] x, float[n] z) => (y, flat, summed, same, size) { y = Add (x, z)  flat = Flatten (y)
            summed = CumSum (x, axis)  same = Flatten (z)  size = Shape (x) }""",
        axis=np.int64(0),
    )
    loaded = graphs.load(model, device=gpu, jit=False)
    for size in (6, 0, 40):
        feeds = {"x": normal(size), "z": normal(size, seed=1)}
        kept = loaded.run(
            {name: ingot.to_device(value, gpu) for name, value in feeds.items()}, on_device=True
        )
        graphs.assert_same_outputs({name: value.numpy() for name, value in kept.items()}, loaded.run(feeds))


@pytest.mark.parametrize("device", ["cpu", "opencl:1", "opencl:0,1"])
def test_a_tensor_from_elsewhere_goes_by_way_of_the_host(two_gpus, device):
    x, out = ingot.to_device(normal(5), "opencl:0"), ingot.to_device(np.zeros(5, np.float32), "opencl:0")
    graphs.load(SUM, device=device, jit=False).run({"x": x, "z": x}, out={"y": out})
    np.testing.assert_array_equal(out.numpy(), 2 * normal(5))


@pytest.mark.parametrize("dtype", [np.bool_, np.uint8, np.int64, np.float16, ml_dtypes.bfloat16])
def test_types_come_back_as_they_went(gpu, dtype):
    values = np.arange(6).reshape(2, 3).T.astype(dtype)
    graphs.assert_close(ingot.to_device(values, gpu).numpy(), values, tolerance=0)


def test_what_cannot_be_kept_is_refused(gpu):
    with pytest.raises(ingot.ArgumentError, match="loaded for the CPU"):
        graphs.load(SUM, jit=False).run({"x": normal(2), "z": normal(2)}, on_device=True)
    with pytest.raises(ingot.InputError, match="DLPack cannot describe a tensor of int4"):
        ingot.to_device(np.zeros(2, ml_dtypes.int4), gpu)
    with pytest.raises(BufferError):
        ingot.to_device(normal(2), gpu).__dlpack__(dl_device=(1, 0))
