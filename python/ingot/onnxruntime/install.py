"""Puts Ingot in ONNX Runtime's place among the process's modules."""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec

import ingot.onnxruntime as api
from ingot.onnxruntime import errors

# Programs import the exceptions, and sometimes the session, from where ONNX Runtime defines them.
_SUBMODULES = ("onnxruntime_pybind11_state", "_pybind_state", "onnxruntime_inference_collection")


def _add_module(name: str, members: dict[str, object], *, is_package: bool = False) -> None:
    def refuse(missing: str) -> object:
        raise AttributeError(f"Ingot stands in for {name!r}, and has no {missing!r}")

    module = sys.modules[name] = module_from_spec(ModuleSpec(name, None, is_package=is_package))
    vars(module).update(members, __getattr__=refuse)
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, module)


def install_as_onnxruntime() -> None:
    """Makes each later `import onnxruntime` in this process get Ingot, even if the real one is there."""
    if getattr(sys.modules.get("onnxruntime"), "InferenceSession", None) is api.InferenceSession:
        return
    for name in [name for name in sys.modules if name.partition(".")[0] == "onnxruntime"]:
        del sys.modules[name]
    members = {name: getattr(api, name) for name in api.__all__}
    _add_module("onnxruntime", members | {"__version__": api.__version__}, is_package=True)
    _add_module("onnxruntime.capi", {}, is_package=True)
    members |= {name: getattr(errors, name) for name in errors.__all__}
    for name in _SUBMODULES:
        _add_module(f"onnxruntime.capi.{name}", members)
