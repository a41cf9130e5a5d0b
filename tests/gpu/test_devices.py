"""`ingot devices`, with the drivers of this machine and with the mock of CUDA's."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import graphs
import ingot


@pytest.fixture
def mock(build):
    folder = build / "tests" / "mock"
    if not (folder / "libcuda.so.1").exists():
        pytest.skip("the mock driver is built with the C tests")
    return {"LD_LIBRARY_PATH": str(folder), "CUDA_VISIBLE_DEVICES": "0,1,2"}


def test_each_kind_is_listed_or_explained():
    report = ingot.devices()
    assert report["devices"][0]["name"] == "cpu"
    assert {entry["kind"] for entry in report["devices"] + report["missing"]} == {"cpu", "cuda", "opencl"}
    assert all(entry["reason"] for entry in report["missing"])


def test_gpus_are_described(cli, mock):
    report = json.loads(cli("devices", "--json", env=mock).stdout)
    gpus = [device for device in report["devices"] if device["kind"] == "cuda"]
    assert [(gpu["name"], gpu["cache_bytes"]) for gpu in gpus] == [("cuda:0", 50 << 20), ("cuda:2", 50 << 20)]
    text = cli("devices", env=mock).stdout
    assert "cuda:0     Mock H100: 132 compute units" in text and "'Mock K80' is an sm_37" in text


def test_the_reason_for_a_missing_device_is_given(cli, mock, digits, tmp_path):
    hidden = mock | {"CUDA_VISIBLE_DEVICES": "", "OCL_ICD_VENDORS": str(tmp_path)}
    text = cli("devices", env=hidden).stdout
    assert (
        "no CUDA-capable device is detected" in text and "opencl     not available: the OpenCL loader" in text
    )
    refused = cli("run", digits / "digits.onnx", "--device", "cuda", env=hidden, status=1)
    assert "there is no device cuda:0: NVIDIA's driver did not start" in refused.stderr


def mock_library(mock, name, folder):
    folder.mkdir(parents=True)
    shutil.copy(Path(mock["LD_LIBRARY_PATH"], name), folder)
    return str(folder)


@pytest.mark.unsanitized
@pytest.mark.parametrize("folder", ["cu13", "cuda_nvrtc"])
def test_python_finds_the_nvrtc_that_pip_installs(build, mock, tmp_path, folder):
    shutil.copytree(build / "python" / "ingot", tmp_path / "ingot")
    mock_library(mock, "libnvrtc.so.13", tmp_path / "nvidia" / folder / "lib")
    driver = mock_library(mock, "libcuda.so.1", tmp_path / "driver")
    report = subprocess.check_output(
        [sys.executable, "-c", "import ingot; print(ingot.devices())"],
        env=os.environ | mock | {"LD_LIBRARY_PATH": driver, "PYTHONPATH": str(tmp_path)},
        text=True,
    )
    assert "NVRTC 13.999, sm_90" in report


@pytest.mark.unsanitized
def test_a_toolkit_off_the_loaders_path_is_found_with_its_builtins(build, mock, tmp_path):
    toolkit = mock_library(mock, "libnvrtc.so.13", tmp_path / "lib64")
    builtins = shutil.copy(f"{toolkit}/libnvrtc.so.13", f"{toolkit}/libnvrtc-builtins.so.13.999")
    driver = mock_library(mock, "libcuda.so.1", tmp_path / "driver")
    loader = next(word for word in Path("/proc/self/maps").read_text().split() if "/ld-linux" in word)
    done = subprocess.run(
        [loader, "--inhibit-cache", build / "ingot", "devices", "--json"],
        env=mock | {"LD_LIBRARY_PATH": driver, "CUDA_HOME": str(tmp_path), "LD_DEBUG": "files"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert "NVRTC 13.999, sm_90" in done.stdout and f"calling init: {builtins}" in done.stderr


@pytest.mark.unsanitized
def test_an_older_nvrtc_serves_a_gpu_that_the_newest_has_dropped(cli, mock, tmp_path):
    shutil.copy(Path(mock["LD_LIBRARY_PATH"], "libnvrtc.so.13"), tmp_path / "libnvrtc.so.12")
    both = mock | {"LD_LIBRARY_PATH": f"{mock['LD_LIBRARY_PATH']}:{tmp_path}"}
    devices = json.loads(cli("devices", "--json", env=both).stdout)["devices"]
    assert [device["compiler"] for device in devices if device["kind"] == "cuda"] == [
        "NVRTC 13.999, sm_90",
        "NVRTC 12.999, sm_37",
        "NVRTC 13.999, sm_90",
    ]


def test_it_takes_no_operand(cli):
    assert "usage: ingot devices" in cli("devices", "model.onnx", status=2).stderr


@pytest.mark.unsanitized
def test_a_batch_is_split_between_two_mock_gpus(cli, mock, tmp_path):
    text = """(float[n,8] x) => (float[n,5] y) {
        p = MatMul (x, w)
        y = Softmax (p)
    }"""
    model, x = graphs.parse(text, w=graphs.normal(8, 5)), graphs.normal(3, 8)
    np.save(tmp_path / "x.npy", x)
    cli(
        "run",
        graphs.save(model, tmp_path),
        tmp_path / "x.npy",
        "--device",
        "cuda:0,2",
        "-o",
        tmp_path,
        env=mock,
    )
    graphs.assert_close(np.load(tmp_path / "y.npy"), graphs.reference(model, {"x": x})["y"])
