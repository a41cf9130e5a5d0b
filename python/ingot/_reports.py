"""What the compiler makes of a model, drawings of it, and a check of its results."""

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ingot import _drawing, _native, _preprocess
from ingot._model import pack_options
from ingot._profile import Profile


def _path(model: str | os.PathLike[str]) -> bytes:
    if not isinstance(model, str | os.PathLike):
        raise TypeError(f"expected the path of an ONNX model, but got {type(model).__name__}")
    return os.fsencode(model)


def _packed(options: dict[str, Any]) -> tuple[Any, ...]:
    folder = options.pop("data_folder", None)
    return pack_options(data_folder=os.fsencode(folder) if folder else None, **options)


def explain(model: str | os.PathLike[str], *, source: bool = False, **options: Any) -> dict[str, Any]:
    """The plan of an ONNX file, as `ingot explain --json` prints it. Start with print(plan["summary"]).

    source: adds each kernel's generated code. The other options are those of load().
    """
    plan: dict[str, Any] = json.loads(_native.explain(_path(model), _packed(options), source))
    return plan


def _photos(
    feeds: Mapping[str, Any], preprocess: _preprocess.Preprocess | None
) -> dict[str, _preprocess.Images]:
    """With `preprocess`, a list is of images."""
    if preprocess is None:
        return {}
    how = {"frames": "bgr" if _preprocess.pack(preprocess).bgr_frames else "rgb", "on_error": "raise"}
    return {
        name: _preprocess.Images(fed, how | {"name": name})
        for name, fed in feeds.items()
        if isinstance(fed, list | tuple)
    }


def check(
    model: str | os.PathLike[str],
    feeds: Mapping[str, Any],
    *,
    expect: str | os.PathLike[str] | Mapping[str, ArrayLike] | None = None,
    tolerance: float = 1e-3,
    **options: Any,
) -> dict[str, Any]:
    """Finds where a wrong number first appears, as `ingot check --json` does. Read "passed" first.

    expect: another engine's tensors for these feeds, by name, or a folder of .npy, .npz and .pb files.
    tolerance: the relative error that an element may have. The other options are those of load().
    """
    photos = _photos(feeds, options.get("preprocess"))
    inputs = tuple(
        (name, photos[name].items if name in photos else np.asarray(fed)) for name, fed in feeds.items()
    )
    saved: tuple[Any, ...] = ()
    if isinstance(expect, Mapping):
        saved = (tuple((name, np.asarray(array)) for name, array in expect.items()),)
    elif expect is not None:
        saved = ((), os.fsencode(expect))
    verdict: dict[str, Any] = json.loads(
        _native.check(_path(model), _packed(options), inputs, tolerance, *saved)
    )
    return verdict


def draw(
    model: str | os.PathLike[str] | bytes,
    file: str | os.PathLike[str] | None = None,
    *,
    after: str | None = None,
    around: str | None = None,
    radius: int = 2,
    fold: int | None = None,
    profile: Profile | None = None,
    **options: Any,
) -> _drawing.Page | None:
    """Draws an ONNX model as `ingot graph` does, even one that cannot be loaded.

    file: ends in .html, .svg, .png, .dot or .txt. Without one, it returns a page, which a notebook shows.
    after: "onnx" for the graph as read, "lower", or a pass. The default is the kernels.
    around: a node, tensor, module or "kernel N" to look at, and `radius` is how much is drawn round it.
    fold: the depth of the modules that become boxes, or 0 for none. The default is what fits.
    profile: of runs of this model, for its kernels' times.

    The other options are those of load().
    """
    source = ((None, model),) if isinstance(model, bytes) else os.fsencode(model)
    return _drawing.draw(
        source, _packed(options), file, after=after, around=around, radius=radius, fold=fold, profile=profile
    )
