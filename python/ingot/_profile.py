"""The profiler, and an application's own events."""

import json
import os
from collections.abc import Callable
from typing import Any, Self

from ingot import _native
from ingot._errors import ArgumentError

DEFAULT_LEVEL = _native.DEFAULT_LEVEL
TASK_LEVEL = _native.TASK_LEVEL

_ALL_ROWS = 2**31 - 1


class Profile:
    """What a profiler recorded. It outlives the threads and models that it describes."""

    def __init__(self, events: object) -> None:
        self._events = events

    def _recorded(self) -> object:
        if self._events is None:
            raise ArgumentError(
                "there is no profile yet: read it after the `with` block, or call take() inside"
            )
        return self._events

    @property
    def event_count(self) -> int:
        return _native.profile_counts(self._recorded())[0]

    @property
    def dropped(self) -> int:
        """The events that did not fit their thread's buffer."""
        return _native.profile_counts(self._recorded())[1]

    def summary(self, *, rows: int = 20, ceilings: bool = True) -> str:
        """A screen on where the time and memory go, and then the tables, of `rows` each, or all for 0.

        ceilings: False saves measuring the machine, which takes a few tenths of a second once.
        """
        return _native.profile_report(self._recorded(), False, not ceilings, rows or _ALL_ROWS)

    def tables(self, *, ceilings: bool = True) -> dict[str, Any]:
        """The same tables in full, as `ingot profile --json` prints them."""
        tables: dict[str, Any] = json.loads(_native.profile_report(self._recorded(), True, not ceilings, 0))
        return tables

    def export_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes a timeline for Perfetto or chrome://tracing."""
        _native.profile_export(self._recorded(), os.fsencode(path))


class Profiler(Profile):
    """Made by profile(). It records from start() to stop(), or inside `with`, and is then a Profile."""

    def __init__(self, options: tuple[int, ...], on_cycle: Callable[[Profile], object] | None) -> None:
        super().__init__(None)
        self._options = options
        self._on_cycle = on_cycle
        self._profiler: object = None

    def _running(self) -> object:
        if self._profiler is None:
            raise ArgumentError("the profiler is not running: use it in a `with` block, or call start()")
        return self._profiler

    def start(self) -> None:
        self._profiler = _native.profiler_start(*self._options)
        self._events = None

    def stop(self) -> None:
        profiler, self._profiler = self._running(), None
        self._events = _native.profiler_stop(profiler)

    def step(self) -> bool:
        """Ends a step and moves the schedule on. Returns whether that completed a cycle."""
        completed = _native.profiler_step(self._running())
        if completed and self._on_cycle is not None:
            self._on_cycle(self.take())
        return completed

    def take(self) -> Profile:
        """Hands over the events so far, and carries on with none."""
        return Profile(_native.profiler_take(self._running()))

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._profiler is not None:
            self.stop()


def profile(
    level: int = DEFAULT_LEVEL,
    *,
    skip: int = 0,
    warm_up: int = 0,
    record: int = 0,
    repeat: int = 0,
    on_cycle: Callable[[Profile], object] | None = None,
    buffer_bytes: int = 0,
) -> Profiler:
    """A profiler for every thread of the process, to use in a `with` block. One runs at a time.

    level: events up to it are kept. Runs, kernels and compilation are 1, and the pool's tasks TASK_LEVEL.
    skip, warm_up, record: a cycle, in calls of step(): off, then on but keeping nothing, then recording.
    repeat: how many cycles; 0 means without end.
    on_cycle: is given each cycle's Profile, by the step() that completes it.
    buffer_bytes: for each thread; 0 means 32 MiB. Events that do not fit are dropped and counted.
    """
    if on_cycle is not None and not record:
        raise ArgumentError("on_cycle needs a schedule: set `record` to 1 or more")
    return Profiler((level, skip, warm_up, record, repeat, buffer_bytes), on_cycle)


def _number(numbers: dict[str, int], what: str, name: str) -> int:
    if name not in numbers:
        raise ArgumentError(f"there is no event {what} {name!r}; expected one of {', '.join(numbers)}")
    return numbers[name]


class record_event:
    """Records a `with` block as an event of the calling thread. Make one for each block."""

    __slots__ = ("_begin", "_level", "_name", "_role", "_type")

    def __init__(
        self, name: str, type: str = "user", level: int = DEFAULT_LEVEL, role: str = "ordinary"
    ) -> None:
        if not isinstance(name, str):
            raise TypeError(f"an event's name must be a string, but got {name!r}")
        self._name = name.encode(errors="backslashreplace").replace(b"\0", b"\\x00")
        self._type = _number(_native.EVENT_TYPES, "type", type)
        self._role = _number(_native.EVENT_ROLES, "role", role)
        self._level = level

    def __enter__(self) -> None:
        self._begin = _native.event_begin(self._level)

    def __exit__(self, *_: object) -> None:
        if self._begin:
            _native.event_end(self._begin, self._level, self._name, self._type, self._role)
