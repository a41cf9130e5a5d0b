"""Runs other programs from a test."""

import subprocess


def output(*command, **options):
    """What a command prints on standard output. It must succeed."""
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def assert_exec_reaches_ingot(command, python, digits, **options):
    script = """if True:
        import ctypes, sys, onnxruntime
        ctypes.CDLL(None).OrtGetApiBase()  # the preloaded one, which ends the process if it lacks its library
        print(hasattr(onnxruntime.InferenceSession(sys.argv[1]), "ingot_model"))
    """
    assert output(command, "exec", python, "-c", script, digits / "digits.onnx", **options) == "True\n"
