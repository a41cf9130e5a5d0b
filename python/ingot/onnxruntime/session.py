"""InferenceSession: ONNX Runtime's calls, over an ingot.Model."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ingot import _files
from ingot._errors import ArgumentError, CancelledError, Error, FileError, ModelError
from ingot._model import Model, load
from ingot.onnxruntime.errors import EPFail, Fail, InvalidArgument, translated
from ingot.onnxruntime.errors import NotImplemented as Refused
from ingot.onnxruntime.foreign_options import check_run_options, check_session_options
from ingot.onnxruntime.metadata import ModelMetadata, NodeArg, Signature
from ingot.onnxruntime.options import GraphOptimizationLevel, RunOptions, SessionOptions
from ingot.onnxruntime.providers import (
    CPU,
    ProviderOptions,
    Providers,
    device_of,
    get_all_providers,
    listed,
)


def _load_with_dims(source: str | bytes, dims: Mapping[str, int], **options: Any) -> Model:
    """ONNX Runtime passes over a dim that the model lacks, where load() refuses it."""
    try:
        return load(source, dims=dims, **options)
    except ArgumentError as error:
        if error.code != "unknown_name":
            raise
    ports = load(source, threads=1, optimize=False, jit=False).inputs
    present = {dim for port in ports for dim in port.shape or ()}
    return load(source, dims={name: size for name, size in dims.items() if name in present}, **options)


def _check_weights_folder(options: SessionOptions, model: Model) -> None:
    key = "session.model_external_initializers_file_folder_path"
    try:
        folder = os.fsencode(options.get_session_config_entry(key))
    except RuntimeError:
        return
    for name, file in model._source[1:]:
        if folder and _files.stamp_of(os.path.join(folder, name or b"")) != file.stamp:
            raise Refused(f"Ingot reads external data from beside the model, not from where {key} says")


class _Termination:
    """The `terminate` flag of our RunOptions or of ONNX Runtime's, as an event."""

    def __init__(self, options: RunOptions) -> None:
        self._options = options

    def is_set(self) -> bool:
        return self._options.terminate


class InferenceSession:
    """Runs a model, from its path or its bytes, on the first of the providers that can take it.

    Its attributes are private to this class, so that a subclass may use any name.
    """

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: Providers = None,
        provider_options: ProviderOptions = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(path_or_bytes, str | os.PathLike | bytes):
            raise TypeError(
                f"expected a path or the bytes of a model, but got {type(path_or_bytes).__name__}"
            )
        self.__source = path_or_bytes if isinstance(path_or_bytes, bytes) else _files.absolute(path_or_bytes)
        self.__options = sess_options or SessionOptions()
        # ONNX Runtime's own options are taken too, but do not tell which dims they override.
        self.__dims: dict[str, int] = dict(getattr(self.__options, "_dims", {}))
        for option in "enable_profiling", "optimized_model_filepath":
            if getattr(self.__options, option):
                warnings.warn(f"Ingot writes no file for SessionOptions.{option}", stacklevel=2)
        self.__open(listed(providers, provider_options))

    def __load(self, device: str) -> Model:
        return _load_with_dims(
            self.__source,
            self.__dims,
            device=device,
            threads=max(self.__options.intra_op_num_threads, 0),
            optimize=int(self.__options.graph_optimization_level) != GraphOptimizationLevel.ORT_DISABLE_ALL,
        )

    def __open(self, providers: dict[str, dict[str, str]]) -> None:
        refusals = []
        for provider, options in providers.items():
            if provider not in get_all_providers():
                refusals.append(f"{provider} is not available")
                continue
            try:
                model = self.__load(device_of(provider, options))
            except Error as error:
                if provider == CPU or isinstance(error, FileError | ModelError):
                    raise translated(error) from None
                refusals.append(f"{provider} is not available: {error}")
                continue
            _check_weights_folder(self.__options, model)
            check_session_options(self.__options, self.__source, model)
            if refusals:
                warnings.warn(f"{'; '.join(refusals)}; using {provider}", stacklevel=3)
            self.__adopt(model, {provider: options, CPU: {}})
            return
        raise EPFail(f"{'; '.join(refusals)}; add {CPU!r} to the providers to fall back to it")

    def __adopt(self, model: Model, providers: dict[str, dict[str, str]]) -> None:
        self.__model = model
        self.__providers = providers
        self.__signature = Signature(model, self.__dims)
        self.__output_names = [port.name for port in model.outputs]
        self.__tensor_types = {port.name: port.dtype for port in model.inputs if "sequence" not in port.kind}
        self.__empty_optionals = {port.name: None for port in model.inputs if "optional" in port.kind}

    @property
    def ingot_model(self) -> Model:
        """The model underneath, for its statistics and the rest of Ingot's API."""
        return self.__model

    def __feeds(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """ONNX Runtime also takes nested lists, one element for a scalar, and no value for an optional."""
        feeds: dict[str, Any] = {**self.__empty_optionals, **given}
        for name, value in feeds.items():
            if isinstance(value, list) and name in self.__tensor_types:
                try:
                    feeds[name] = value = np.array(value, self.__tensor_types[name])
                except (ValueError, TypeError, OverflowError) as error:
                    raise InvalidArgument(f"input {name!r}: {error}") from None
            if name in self.__signature.scalars and isinstance(value, np.ndarray) and value.size == 1:
                feeds[name] = value.reshape(())
        return feeds

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """The outputs of those names, in that order, or all for None."""
        if isinstance(output_names, str):
            raise TypeError(f"output_names must be a list of names, such as [{output_names!r}]")
        if run_options is not None and self.__signature.defaults:
            check_run_options(run_options)
        cancel = None if run_options is None else _Termination(run_options)
        feeds = self.__feeds(input_feed)
        try:
            results = self.__model.run(feeds, cancel=cancel)
        except CancelledError:
            raise Fail("the run was ended, because the terminate flag of its RunOptions is set") from None
        except Error as error:
            raise translated(error) from None
        try:
            return [results[name] for name in output_names or self.__output_names]
        except KeyError as error:
            raise InvalidArgument(
                f"there is no output {error}; the model has {self.__output_names}"
            ) from None

    def get_inputs(self) -> list[NodeArg]:
        return list(self.__signature.inputs)

    def get_outputs(self) -> list[NodeArg]:
        return list(self.__signature.outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a default value."""
        return list(self.__signature.defaults)

    def get_modelmeta(self) -> ModelMetadata:
        return self.__signature.metadata

    def get_session_options(self) -> SessionOptions:
        return self.__options

    def get_providers(self) -> list[str]:
        """The provider in use, and after it the CPU's."""
        return list(self.__providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return self.__providers

    def set_providers(self, providers: Providers = None, provider_options: ProviderOptions = None) -> None:
        """Loads the model again. If that fails, the session stays as it was."""
        self.__open(listed(providers, provider_options))

    def disable_fallback(self) -> None:
        """Ingot never moves a model to another provider once it is loaded."""
