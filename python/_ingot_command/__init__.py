"""Starts the wheel's `ingot` command, which stays in here, where it can find the bundled libraries.

It is no part of the package `ingot`, whose import would load NumPy first.
"""

import os
import signal
import sys


def main() -> None:
    for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "ingot"), sys.argv)
