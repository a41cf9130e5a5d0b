"""InferenceSession: ONNX Runtime's calls, over an ingot.Model."""

import contextlib
import functools
import os
import sys
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ingot import _files, _native
from ingot._errors import CancelledError, Error, FileError, ModelError
from ingot._model import Model, load_with
from ingot._profile import record_event
from ingot.onnxruntime import environment
from ingot.onnxruntime.binding import IOBinding
from ingot.onnxruntime.errors import Fail, InvalidArgument, translated
from ingot.onnxruntime.foreign_options import check_run_options, check_session_options
from ingot.onnxruntime.memory import HOST_MEMORY, OrtMemoryInfo
from ingot.onnxruntime.metadata import ModelMetadata, NodeArg, Signature
from ingot.onnxruntime.options import GraphOptimizationLevel, RunOptions, SessionOptions
from ingot.onnxruntime.profiling import Recording
from ingot.onnxruntime.providers import (
    CPU,
    ProviderOptions,
    Providers,
    device_of,
    get_all_providers,
    listed,
)
from ingot.onnxruntime.values import OrtValue


def _tell_ingot_exec() -> None:
    """The command reads from this file whether its program reached Ingot. It may have ended already."""
    if witness := os.environ.get("INGOT_EXEC_WITNESS"):
        with contextlib.suppress(OSError), open(witness, "r+b") as file:
            file.write(b"1")


def _data_folder(options: SessionOptions) -> str | None:
    try:
        return options.get_session_config_entry(_native.ONNXRUNTIME_DATA_FOLDER)
    except RuntimeError:
        return None


@functools.cache
def _background(process: int) -> Any:
    """The threads of run_async(). A forked child needs its own."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(thread_name_prefix="ingot")


class _Termination:
    """The `terminate` flag of our RunOptions or of ONNX Runtime's, as an event."""

    def __init__(self, options: RunOptions) -> None:
        self._options = options

    def is_set(self) -> bool:
        return self._options.terminate


def _as_texts(objects: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """pandas gives NaN or None for a missing category, which ONNX Runtime takes as "nan" or "None"."""
    texts = [each if isinstance(each, str | bytes) else str(each) for each in objects.flat]
    return np.array(texts, object).reshape(objects.shape)


class InferenceSession:
    """Runs a model, from its path or its bytes, on the first provider that can take it, or else the CPU.

    Its attributes are private to this class, so that a subclass may use any name. `_model_path` and
    `_model_bytes` are there only because programs read them.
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
        _tell_ingot_exec()
        self.__source = path_or_bytes if isinstance(path_or_bytes, bytes) else _files.absolute(path_or_bytes)
        self._model_path = None if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)
        self._model_bytes = path_or_bytes if isinstance(path_or_bytes, bytes) else None
        self.__options = options = sess_options or SessionOptions()
        # ONNX Runtime's own options are taken too, but do not tell what was added to them.
        self.__added = options if isinstance(options, SessionOptions) else SessionOptions()
        self.__dims = dict(self.__added._dims)
        if options.optimized_model_filepath:
            warnings.warn(_native.ONNXRUNTIME_NO_OPTIMIZED_MODEL, stacklevel=2)
        self.__recording = None
        try:
            for key, value in self.__added._entries.items():
                _native.onnxruntime_entry(key, value)
            if options.enable_profiling:
                self.__recording = Recording(options.profile_file_prefix)
        except Error as error:
            raise translated(error) from None
        if self.__recording is None:
            self.__open(listed(providers, provider_options))
            return
        try:
            with record_event(self.__recording.load_event):
                self.__open(listed(providers, provider_options))
        except BaseException:
            self.__recording = None  # or the traceback would keep the profiler running
            raise
        weakref.finalize(self, self.__recording.save)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_InferenceSession__recording": None}

    def __load(self, device: str) -> Model:
        has_own_threads = self.__options.use_per_session_threads
        threads = self.__options.intra_op_num_threads if has_own_threads else environment.global_threads
        return load_with(
            self.__source,
            data_files=self.__added._files,
            data_folder=_data_folder(self.__options),
            dims=self.__dims,
            initializers={name: value.numpy() for name, value in self.__added._initializers.items()},
            ignore_unknown_names=True,
            required_initializers=self.__added._required_initializers,
            device=device,
            threads=max(threads, 0),
            optimize=int(self.__options.graph_optimization_level) != GraphOptimizationLevel.ORT_DISABLE_ALL,
        )

    def __open(self, providers: dict[str, dict[str, str]]) -> None:
        refusals = []
        for provider, options in [*providers.items(), (CPU, {})]:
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
            check_session_options(self.__options, self.__source, model)
            if refusals:
                warnings.warn(f"{'; '.join(refusals)}; using {provider}", stacklevel=3)
            self.__adopt(model, {provider: options, CPU: {}})
            return

    def __adopt(self, model: Model, providers: dict[str, dict[str, str]]) -> None:
        self.__model = model
        self.__providers = providers
        self.__signature = Signature(model, self.__dims)
        self.__output_names = [port.name for port in model.outputs]
        self.__tensor_types = {
            port.name: port.dtype for port in model.inputs if port.kind in ("tensor", "optional")
        }
        self.__texts = {name for name, dtype in self.__tensor_types.items() if dtype == np.dtype(object)}
        self.__empty_optionals = {port.name: None for port in model.inputs if "optional" in port.kind}

    @property
    def ingot_model(self) -> Model:
        """The model underneath, for its statistics and the rest of Ingot's API."""
        return self.__model

    def __feeds(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """ONNX Runtime also takes nested lists, one element for a scalar, and no value for an optional."""
        feeds: dict[str, Any] = {**self.__empty_optionals, **given}
        for name, value in feeds.items():
            if isinstance(value, OrtValue):
                feeds[name] = value = value._contents
            if isinstance(value, list) and name in self.__tensor_types:
                try:
                    feeds[name] = value = np.array(value, self.__tensor_types[name])
                except (ValueError, TypeError, OverflowError) as error:
                    raise InvalidArgument(f"input {name!r}: {error}") from None
            if name in self.__texts and isinstance(value, np.ndarray) and value.dtype == object:
                feeds[name] = value = _as_texts(value)
            if name in self.__signature.scalars and isinstance(value, np.ndarray) and value.size == 1:
                feeds[name] = value.reshape(())
        return feeds

    def __run(self, run_options: RunOptions | None, given: Mapping[str, Any], **how: Any) -> dict[str, Any]:
        if run_options is not None:
            if self.__signature.defaults:
                check_run_options(run_options)
            how["cancel"] = _Termination(run_options)
        feeds = self.__feeds(given)
        try:
            if self.__recording is None:
                return self.__model.run(feeds, **how)
            with record_event(self.__recording.run_event):
                return self.__model.run(feeds, **how)
        except CancelledError:
            raise Fail("the run was ended, because the terminate flag of its RunOptions is set") from None
        except Error as error:
            raise translated(error) from None

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """The outputs of those names, in that order, or all for None."""
        if isinstance(output_names, str):
            raise TypeError(f"output_names must be a list of names, such as [{output_names!r}]")
        results = self.__run(run_options, input_feed)
        try:
            return [results[name] for name in output_names or self.__output_names]
        except KeyError as error:
            raise InvalidArgument(
                f"there is no output {error}; the model has {self.__output_names}"
            ) from None

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        results = InferenceSession.run(self, output_names, input_dict_ort_values, run_options)
        return [OrtValue(result) for result in results]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Calls `callback(outputs, user_data, message)` on another thread. The message is "" on success."""

        def work(feeds: Mapping[str, Any]) -> None:
            try:
                results, message = InferenceSession.run(self, output_names, feeds, run_options), ""
            except Exception as error:
                results, message = [], str(error) or type(error).__name__
            try:
                callback(results, user_data, message)
            except Exception:  # nobody waits for this thread's result
                sys.excepthook(*sys.exc_info())

        _background(os.getpid()).submit(work, dict(input_feed))

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        iobinding._run(functools.partial(self.__run, run_options))

    def end_profiling(self) -> str:
        """Writes the profile and returns its path, or "" if the options did not enable profiling."""
        recording, self.__recording = self.__recording, None
        return recording.save() if recording else ""

    def get_profiling_start_time_ns(self) -> int:
        return self.__recording.start_ns if self.__recording else 0

    def get_inputs(self) -> list[NodeArg]:
        return list(self.__signature.inputs)

    def get_outputs(self) -> list[NodeArg]:
        return list(self.__signature.outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a default value."""
        return list(self.__signature.defaults)

    def get_input_memory_infos(self) -> list[OrtMemoryInfo]:
        return [HOST_MEMORY] * len(self.__signature.inputs)

    def get_output_memory_infos(self) -> list[OrtMemoryInfo]:
        return [HOST_MEMORY] * len(self.__signature.outputs)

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

    enable_fallback = disable_fallback
