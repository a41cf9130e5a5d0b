"""Execution providers, and the devices that they stand for."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

Providers: TypeAlias = Sequence[str | tuple[str, Mapping[Any, Any]]] | None
ProviderOptions: TypeAlias = Sequence[Mapping[Any, Any]] | None

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"


def get_all_providers() -> list[str]:
    return [CUDA, CPU]


def get_available_providers() -> list[str]:
    """Programs pass this list straight on, so CUDA stays off it until that path has passed on a real GPU."""
    return [CPU]


def get_device() -> str:
    return "GPU" if CUDA in get_available_providers() else "CPU"


def get_ep_devices() -> list[Any]:
    """Ingot has no providers that are chosen by their devices."""
    return []


def device_of(provider: str, options: Mapping[str, str]) -> str:
    return f"cuda:{options.get('device_id', 0)}" if provider == CUDA else "cpu"


def listed(providers: Providers, provider_options: ProviderOptions) -> dict[str, dict[str, str]]:
    """Each provider's options, in order of preference."""
    if isinstance(providers, str):
        providers = [providers]
    if not providers:
        return {CPU: {}}
    if provider_options is not None:
        if len(provider_options) != len(providers):
            raise ValueError(
                f"expected options for {len(providers)} providers, but got {len(provider_options)}"
            )
        entries: Sequence[object] = list(zip(providers, provider_options, strict=True))
    else:
        entries = [(entry, {}) if isinstance(entry, str) else entry for entry in providers]
    result: dict[str, dict[str, str]] = {}
    for entry in entries:
        match entry:
            case (str(name), Mapping() as options):
                result.setdefault(name, {str(key): str(value) for key, value in options.items()})
            case _:
                raise ValueError(f"expected a provider's name and a dict of its options, but got {entry!r}")
    return result
