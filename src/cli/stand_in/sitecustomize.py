"""Every Python under `ingot exec` runs this as it starts, so it loads nothing of Ingot until it must.

It keeps to what old versions of Python can read.
"""

import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec

HERE = os.path.dirname(os.path.abspath(__file__))
FOLDER = os.path.dirname(HERE)


class Finder:
    """Finds `onnxruntime` at no cost. The first import of it puts Ingot's own finder in this one's place."""

    stands_in_for_onnxruntime = True

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name != "onnxruntime":
            return None
        spec = ModuleSpec(name, self, origin=__file__, is_package=True)
        spec.submodule_search_locations.append(FOLDER)
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: object) -> None:
        try:
            from ingot.onnxruntime.install import StandIn
        except ImportError as error:
            raise ImportError(
                f"`ingot exec` needs Ingot's Python package in {sys.executable}, in place of onnxruntime, "
                f"but cannot import it ({error}); install ingot-onnx there",
                name=module.__name__,
            ) from None
        stand_in = StandIn(FOLDER)
        sys.meta_path[:] = [stand_in if finder is self else finder for finder in sys.meta_path]
        stand_in.exec_module(module)


def run_the_next_sitecustomize() -> None:
    """The one that this file hides, if any. It takes this one's place among the modules."""
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != HERE]
    this = sys.modules.pop(__name__)
    try:
        import_module(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


sys.meta_path.insert(0, Finder())
run_the_next_sitecustomize()
