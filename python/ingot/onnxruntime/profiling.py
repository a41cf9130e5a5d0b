"""A session's profile, which the library records and writes in the form of ONNX Runtime's."""

import os

from ingot import _native


class Recording:
    """It holds the process's profiler until it is saved or collected."""

    def __init__(self, prefix: str) -> None:
        started = _native.session_profile_start(os.fsencode(prefix))
        self._profile, self.load_event, self.run_event, self._path, self.start_ns = started

    def save(self) -> str:
        """Ends the recording, and returns its file's path."""
        _native.session_profile_save(self._profile)
        return os.fsdecode(self._path)
