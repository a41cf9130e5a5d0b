"""`ingot exec`: what a program and its children find, and how its end is passed on."""

import os
import shutil
import signal
import subprocess
import sys
import venv

import pytest

from programs import output

pytestmark = pytest.mark.unsanitized

UNREACHED = "without reaching Ingot"
SESSION = (
    "import sys, onnxruntime; print(type(onnxruntime.InferenceSession(sys.argv[1]).ingot_model).__name__)"
)
SPAWNING = """
import multiprocessing, sys

def work(path):
    import onnxruntime
    return hasattr(onnxruntime.InferenceSession(path), "ingot_model")

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.map(work, sys.argv[1:]), "ingot" in sys.modules, "numpy" in sys.modules)
"""


def test_a_python_program_runs_on_ingot_through_a_shell_and_another_exec(cli, build, digits, tmp_path):
    program = build / "ingot", "exec", sys.executable, "-c", SESSION, digits / "digits.onnx"
    done = cli("exec", "sh", "-c", '"$@"; true', "sh", *program, env={"TMPDIR": str(tmp_path)})
    assert (done.stdout, done.stderr, list(tmp_path.iterdir())) == ("Model\n", "", [])


def test_spawned_children_do_too_and_the_parent_loads_nothing(cli, digits, tmp_path):
    (tmp_path / "spawning.py").write_text(SPAWNING)
    done = cli("exec", sys.executable, tmp_path / "spawning.py", digits / "digits.onnx")
    assert (done.stdout, done.stderr) == ("[True] False False\n", "")


def test_the_users_sitecustomize_still_runs(cli, digits, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import onnxruntime; mine = onnxruntime.get_build_info()")
    script = "import sitecustomize; print(sitecustomize.mine)"
    path = f"{tmp_path}:{os.environ['PYTHONPATH']}"
    assert "Ingot" in cli("exec", sys.executable, "-c", script, env={"PYTHONPATH": path}).stdout


def test_a_python_without_ingot_is_told_only_when_it_imports_onnxruntime(cli, tmp_path):
    venv.create(tmp_path)
    python, env = tmp_path / "bin" / "python", {"PYTHONPATH": ""}
    command = python, "-c", "import sys; print(sys.path)"
    done = cli("exec", *command, env=env)
    assert done.stdout == subprocess.check_output(command, env=os.environ | env, text=True)
    assert len(done.stderr.splitlines()) == 1 and UNREACHED in done.stderr
    done = cli("exec", python, "-c", "import onnxruntime.capi", env=env, status=1)
    assert f"ImportError: `ingot exec` needs Ingot's Python package in {python}" in done.stderr


def test_a_program_that_opens_the_library_gets_ingots_and_no_codec_before_its_own(cli):
    script = """if True:
        import ctypes, glob, importlib.util, os
        folder = importlib.util.find_spec("onnxruntime").submodule_search_locations[0]
        (path,) = glob.glob(f"{folder}/capi/libonnxruntime.so*")  # as onnxruntime-genai does
        assert path == os.environ["ORT_LIB_PATH"] == os.environ["ORT_DYLIB_PATH"]
        ctypes.CDLL(path).OrtGetApiBase()
        maps = open("/proc/self/maps").read()
        print("libingot_onnxruntime" in maps, hasattr(ctypes.CDLL(None), "jpeg_read_header"))
    """
    assert cli("exec", sys.executable, "-c", script).stdout == "True False\n"


def test_a_library_that_is_opened_by_its_path_is_replaced_and_others_are_found_as_ever(cli, tmp_path):
    source = """#include <dlfcn.h>
        #include <stdio.h>
        int main(int count, char **paths) {
            for (int i = 1; i < count; i++) {
                void *library = dlopen(paths[i], RTLD_NOW);
                void *(*get_base)(void) = library ? dlsym(library, "OrtGetApiBase") : NULL;
                puts(!get_base ? "none" : get_base() ? "Ingot" : "own");
            }
        }"""
    own, compiler = "void *OrtGetApiBase(void) { return 0; }", ("cc", "-x", "c", "-")
    real, other = tmp_path / "libonnxruntime.so.1.2", tmp_path / "libonnxruntime-other.so"
    output(*compiler, "-shared", "-fPIC", "-Wl,-soname,libsoname.so", "-o", real, input=own)
    output(*compiler, "-shared", "-fPIC", "-o", other, input=own)
    run_path = "-Wl,--enable-new-dtags,-rpath,$ORIGIN"
    output(*compiler, "-ldl", run_path, "-o", tmp_path / "program", input=source)
    done = cli("exec", tmp_path / "program", real, "libsoname.so", "onnxruntime.so", other.name, "absent.so")
    assert done.stdout.split() == ["Ingot", "own", "Ingot", "own", "none"]


def test_arguments_input_and_the_status_pass_through(cli):
    script = 'cat; printf "[%s]" "$@"; exit 7'
    done = cli("exec", "--", "sh", "-c", script, "sh", "--help", "", "a b", input="fed", status=7)
    assert done.stdout == "fed[--help][][a b]" and f"'sh' ended {UNREACHED}" in done.stderr


def test_the_program_starts_with_the_usual_signals_and_files(cli):
    command = "sh", "-c", "ls /proc/self/fd; exec grep -E 'Sig(Blk|Ign)' /proc/self/status"
    assert cli("exec", *command).stdout == subprocess.check_output(command, text=True)


def test_a_program_that_cannot_start(cli, tmp_path):
    assert (
        cli("exec", "absent", status=127).stderr == "ingot: cannot run 'absent': No such file or directory\n"
    )
    assert UNREACHED not in cli("exec", tmp_path, status=126).stderr
    assert "usage: ingot exec PROGRAM" in cli("exec", status=2).stderr


@pytest.mark.parametrize(
    ("sent", "status"),
    [(signal.SIGUSR1, 9), *((each, -each) for each in (signal.SIGTERM, signal.SIGINT, signal.SIGKILL))],
)
def test_signals_reach_the_program(build, tmp_path, sent, status):
    script = """if True:
        import signal, sys, time
        signal.signal(signal.SIGUSR1, lambda *_: sys.exit(9))
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        print(flush=True)
        time.sleep(600)
    """
    command, env = [build / "ingot", "exec", sys.executable, "-c", script], os.environ | {"TMPDIR": tmp_path}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=env) as process:
        process.stdout.readline()
        process.send_signal(sent)
        process.communicate(timeout=120)  # the pipe ends when the program does
    assert process.returncode == status


def test_a_signal_to_the_group_arrives_once(build):
    script = """if True:
        import os, signal, sys
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGRTMIN])  # these are queued, and never merged
        print(flush=True)
        signal.sigwait([signal.SIGRTMIN])
        sys.exit(signal.sigtimedwait([signal.SIGRTMIN], 0.3) is not None)
    """
    command = [build / "ingot", "exec", sys.executable, "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGRTMIN)
    assert process.returncode == 0


def test_a_folder_with_a_space_serves_and_one_with_a_colon_is_refused(build, tmp_path):
    def run_from(folder):
        shutil.copytree(build / "ingot-exec", folder / "ingot-exec")
        command = [shutil.copy(build / "ingot", folder), "exec", "cat", "/proc/self/maps"]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    assert f"{tmp_path}/a b/ingot-exec/capi/libonnxruntime.so" in run_from(tmp_path / "a b").stdout
    refused = run_from(tmp_path / "a:b")
    assert refused.returncode == 1 and "no ':'" in refused.stderr
