"""The names of a classifier's classes."""

import json
import os

from ingot import _native


def read_labels(path: str | os.PathLike[str]) -> list[str]:
    """The names by class, from lines of text, a JSON list or map, or a config.json with `id2label`."""
    return list(json.loads(_native.labels(os.fsencode(path), False))["labels"])


def find_labels(model: str | os.PathLike[str]) -> list[str]:
    """Those that lie beside a model's file. The list is empty if there are none."""
    return list(json.loads(_native.labels(os.fsencode(model), True))["labels"])
