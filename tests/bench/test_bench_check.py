"""`check` must notice each fault that it is there for. A stand-in for Ingot commits them."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from ingot_bench.__main__ import main

onnxruntime = pytest.importorskip("onnxruntime")


class Refusal(Exception):
    pass


class StandIn:
    def __init__(self, path, threads, jit, fault):
        self.session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        self.threads, self.jit, self.fault = threads, jit, fault
        self.stats = {
            "backend": "jit" if jit and fault != "falls back" else "evaluator",
            "backend_reason": "no compiler",
            "kernels": 2,
            "kernels_compiled": 1,
            "cache_hits": 0,
        }

    def run(self, feeds):
        (logits,) = self.session.run(None, feeds)
        if self.fault == "refuses":
            raise Refusal("no such operator")
        if self.fault == "wrong evaluator" and not self.jit:
            logits *= 1.001
        if self.fault == "compiles" and len(logits) == 1:
            self.stats["kernels_compiled"] = 2
        if self.fault == "threads matter" and self.threads == 3:
            logits = np.nextafter(logits, np.float32(0))
        return {"logits": logits}


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        (None, 0, "ok: 4 inputs"),
        ("falls back", 1, "the back end is evaluator, not jit: no compiler"),
        ("refuses", 1, "no such operator"),
        ("wrong evaluator", 1, "noise, batch 5: relative L2 error 1.0e-03"),
        ("compiles", 1, "kernels_compiled went from 1 to 2"),
        ("threads matter", 1, "3 threads give other bits"),
    ],
)
def test_check_names_the_fault(classifier, tmp_path, monkeypatch, capsys, fault, status, message):
    def load(path, threads, jit):
        return StandIn(path, threads, jit, fault)

    monkeypatch.setitem(sys.modules, "ingot", SimpleNamespace(load=load, Error=Refusal))
    assert main(["check", "--models", classifier.parent.name, "--model-dir", str(tmp_path)]) == status
    printed = capsys.readouterr().out
    assert message in printed
    assert "seeded noise" in printed
