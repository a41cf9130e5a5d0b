"""A session's profile, in the form of ONNX Runtime's: a JSON list of trace events.

A process has one profiler, so the sessions share it. Each marks its own load and runs, and keeps the events
that lie within those.
"""

import itertools
import json
import os
import tempfile
import threading
import time
from typing import Any, ClassVar

from ingot import _files
from ingot._profile import profile, record_event


class Recording:
    _lock = threading.RLock()  # a session that is collected may end its recording at any point
    _profiler = profile()
    _numbers = itertools.count()
    _open: ClassVar[dict[str, "Recording"]] = {}  # by their marks

    def __init__(self, prefix: str) -> None:
        self.start_ns = time.time_ns()
        moment = f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{self.start_ns // 10**6 % 1000:03}"
        number = next(self._numbers)
        self._path = f"{prefix}_{moment}{f'_{number}' if number else ''}.json"
        self._absolute_path = _files.absolute(self._path)
        self._mark = f"session {number}"
        self._process = os.getpid()
        self._events: list[dict[str, Any]] = []
        with self._lock:
            if not self._open:
                self._profiler.start()
            self._open[self._mark] = self

    def event(self, name: str) -> record_event:
        return record_event(f"{self._mark}:{name}")

    def _collect(self) -> None:
        """Hands the events so far to the recordings that they belong to."""
        with tempfile.TemporaryDirectory() as folder:
            self._profiler.take().export_trace(path := os.path.join(folder, "trace.json"))
            with open(path, encoding="utf-8") as file:
                trace = json.load(file)
        origin = trace["otherData"]["monotonic_origin_ns"] / 1000
        spans = [event for event in trace["traceEvents"] if event["ph"] == "X"]
        owner, thread, end = None, None, 0.0
        for event in sorted(spans, key=lambda event: (event["tid"], event["ts"], -event["dur"])):
            mark, _, name = event["name"].partition(":")
            if event["cat"] == "user" and mark in self._open:
                owner, thread, end = self._open[mark], event["tid"], event["ts"] + event["dur"]
                event.update(cat="Session", name=name)
            elif event["cat"] == "kernel":
                event.update(cat="Node", name=f"{event['name']}_kernel_time")
                event["args"]["op_name"] = "+".join(event["args"].get("op_types", ()))
            if owner and event["tid"] == thread and event["ts"] <= end:
                owner._events.append(event | {"ts": origin + event["ts"]})

    def close(self) -> None:
        with self._lock:
            if self._open.pop(self._mark, None) and not self._open:
                self._profiler.stop()

    def save(self) -> str:
        """Ends the recording, and returns its file's path."""
        with self._lock:
            if self._mark not in self._open or os.getpid() != self._process:
                return self._path
            self._collect()
            self.close()
        self._events.sort(key=lambda event: event["ts"])
        start = self._events[0]["ts"] if self._events else 0
        with open(self._absolute_path, "w", encoding="utf-8") as file:
            json.dump([event | {"ts": round(event["ts"] - start, 3)} for event in self._events], file)
        return self._path
