"""What can run a model here."""

import json
from typing import Any

from ingot import _native


def devices() -> dict[str, list[dict[str, Any]]]:
    """Lists the `devices` that were found, each with a `name` for `load`, and why others are `missing`."""
    report: dict[str, list[dict[str, Any]]] = json.loads(_native.devices())
    return report
