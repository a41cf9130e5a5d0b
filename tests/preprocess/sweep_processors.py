"""Compares Ingot with every image processor of transformers, and with timm's transforms.

Each config must give their pixels or be refused.

    PYTHONPATH=build/python:tests/support python tests/preprocess/sweep_processors.py

It needs transformers, torchvision and timm, which the test suite does not, and downloads nothing.
"""

import importlib
import inspect
import json
import sys
import tempfile
import warnings
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import timm
import transformers
from transformers.image_processing_utils import BaseImageProcessor

import graphs
import ingot
from pictures import encoded, mirror, picture

LEVELS = 3  # of 255; torchvision's own resize is up to 2 from Pillow's
PHOTOS = [picture(300, 451), picture(517, 260, seed=1)]
# What published configs leave out or change.
CHANGES = [
    {"size": 96},
    {"size": 96, "max_size": 120},
    {"size": {"height": 64, "width": 96}, "crop_size": 64, "resample": 0},
    {"size": {"shortest_edge": 96}, "crop_size": 80, "do_center_crop": True, "resample": 3},
    {"size": {"height": 96, "width": 96}, "crop_size": 80, "do_center_crop": True, "crop_pct": 0.95},
    {"do_center_crop": False, "do_normalize": False, "do_resize": False},
    {"do_resize": False, "do_normalize": True, "image_mean": [0.1, 0.2, 0.3], "image_std": [0.4, 0.5, 0.6]},
    {"size": {"height": 64, "width": 64}, "rescale_factor": 1 / 127.5, "rescale_offset": True},
]


def processors():
    for file in sorted((Path(transformers.__file__).parent / "models").glob("*/image_processing_*.py")):
        if file.parent.name != "auto" and "_pil_" not in file.name:
            module = importlib.import_module(f"transformers.models.{file.parent.name}.{file.stem}")
            for found in vars(module).values():
                is_own = inspect.isclass(found) and found.__module__ == module.__name__
                if is_own and issubclass(found, BaseImageProcessor):
                    yield found


def verdict(path, prepare):
    """`prepare` gives the right pixels for a photo."""
    try:
        model = graphs.load(mirror("n, 3, h, w"), jit=False, threads=1, preprocess=path)
    except ingot.Error as error:
        assert path.name in str(error), error
        return "refused"
    options = model.description["images"]["options"]
    level = options["rescale"] / min(options["std"])
    for photo in PHOTOS:
        try:
            wanted = np.asarray(prepare(photo))
        except (ValueError, TypeError, AttributeError, RuntimeError):
            return "not valid"
        pixels = model.run({"x": [encoded(photo, "BMP")]})["y"]
        if pixels.shape != wanted.shape:
            return f"WRONG: {pixels.shape}, not {wanted.shape}"
        if (distance := np.abs(pixels - wanted).max() / level) > LEVELS + 0.01:
            return f"WRONG: by {distance:.0f} levels"
    return "right"


def transformers_cases(folder):
    path = folder / "preprocessor_config.json"
    for kind in processors():
        name = {"image_processor_type": kind.__name__}
        try:
            saved = json.loads(kind().to_json_string())
        except TypeError:
            saved = name

        def prepare(photo, kind):
            processor = kind.from_pretrained(folder)
            processor.apply_ocr = False
            return processor(images=photo, return_tensors="pt")["pixel_values"]

        for number, config in enumerate([saved, name, *(name | change for change in CHANGES)]):
            path.write_text(json.dumps(config))
            result = verdict(path, partial(prepare, kind=kind))
            # Where a position lies just between two pixels, Pillow's nearest is not torchvision's.
            if result.startswith("WRONG") and config.get("resample") == 0:
                result = verdict(path, partial(prepare, kind=getattr(transformers, f"{kind.__name__}Pil")))
            yield "default" if number == 0 else "changed", config, result


def timm_cases(folder):
    path, seen = folder / "config.json", []
    for name in timm.list_pretrained():
        config = timm.get_pretrained_cfg(name).to_dict()
        steps = timm.data.resolve_data_config(config)
        if steps not in seen and steps["input_size"][0] == 3:
            seen.append(steps)
            path.write_text(json.dumps({"architecture": name, "pretrained_cfg": config}))
            transform = timm.data.create_transform(**steps)
            yield "timm", steps, verdict(path, lambda photo, transform=transform: transform(photo)[None])


def main():
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    counts = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for cases in transformers_cases, timm_cases:
            for group, config, result in cases(Path(folder)):
                counts[group, result.split(":")[0]] += 1
                if result.startswith("WRONG"):
                    print(result, config)
    for (group, result), count in sorted(counts.items()):
        print(group, result, count)
    return any(result == "WRONG" for _, result in counts)


if __name__ == "__main__":
    sys.exit(main())
