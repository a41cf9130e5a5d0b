"""Puts Ingot in ONNX Runtime's place among the process's modules.

The modules that run models are made here. Where ONNX Runtime is installed the rest come from its folder, so
its tools, such as `onnxruntime.quantization`, work as they are and run their models on Ingot.
"""

import functools
import importlib
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from types import ModuleType

import ingot.onnxruntime as api
from ingot.onnxruntime import errors

_PACKAGE, _CAPI = "onnxruntime", "onnxruntime.capi"
_EXTENSION = f"{_CAPI}.onnxruntime_pybind11_state"
# Programs import the exceptions, and sometimes the session, from where ONNX Runtime defines them.
_SUBMODULES = (_EXTENSION, f"{_CAPI}._pybind_state", f"{_CAPI}.onnxruntime_inference_collection")
# How the names start of those functions of its extension that serve the tools, and run no model.
_TOOL_FUNCTIONS = ("quantize_", "get_shape_inference_function")


def _real_folders(*below: str) -> list[str]:
    spec = PathFinder.find_spec(_PACKAGE)
    return [os.path.join(folder, *below) for folder in (spec and spec.submodule_search_locations) or ()]


class StandIn:
    """The finder and loader of those modules.

    onnxruntime-genai opens capi/libonnxruntime.so* in the package's first folder. `ingot exec` has such a
    folder. Otherwise a path with nothing in it comes first, so that ONNX Runtime is never used unawares.
    """

    stands_in_for_onnxruntime = True  # as does the finder of `ingot exec`

    def __init__(self, first_folder: str = __file__) -> None:
        self._first_folder = first_folder
        self._extension = sys.modules.get(_EXTENSION)  # it can be loaded only once

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in (_PACKAGE, _CAPI, *_SUBMODULES):
            return None
        spec = ModuleSpec(name, self, origin=api.__file__)  # type: ignore[arg-type]
        if name == _PACKAGE:
            spec.submodule_search_locations = [self._first_folder]
        elif name == _CAPI:
            spec.submodule_search_locations = _real_folders("capi")
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        members = {name: getattr(api, name) for name in api.__all__}
        vars(module)["__getattr__"] = functools.partial(self._missing, module.__name__)
        if module.__name__ == _PACKAGE:
            vars(module).update(members, __version__=api.__version__, __file__=api.__file__)
            module.__path__ = [self._first_folder, *_real_folders()]
            for name in _SUBMODULES:
                importlib.import_module(name)
        elif module.__name__ != _CAPI:
            vars(module).update(members, **{name: getattr(errors, name) for name in errors.__all__})

    def _missing(self, module: str, name: str) -> object:
        if module in _SUBMODULES and name.startswith(_TOOL_FUNCTIONS) and self._real_extension():
            return getattr(self._extension, name)
        raise AttributeError(f"Ingot stands in for {module!r}, and has no {name!r}")

    def _real_extension(self) -> ModuleType | None:
        found = None if self._extension else PathFinder.find_spec(_EXTENSION, _real_folders("capi"))
        spec = found and spec_from_file_location(f"_real_{_EXTENSION}", found.origin)
        if spec and spec.loader:
            self._extension = module_from_spec(spec)
            spec.loader.exec_module(self._extension)
        return self._extension


def install_as_onnxruntime() -> None:
    """Makes each later `import onnxruntime` in this process get Ingot, even if the real one is there."""
    if not any(hasattr(finder, "stands_in_for_onnxruntime") for finder in sys.meta_path):
        sys.meta_path.insert(0, StandIn())
        for name in [name for name in sys.modules if name.partition(".")[0] == _PACKAGE]:
            del sys.modules[name]
    importlib.import_module(_PACKAGE)
