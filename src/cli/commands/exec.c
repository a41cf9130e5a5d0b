// `ingot exec`: runs a program that was written for ONNX Runtime, with Ingot in that library's place.
//
// The environment does the work, so child processes follow, and the command becomes the program. A process on
// the side says at the end if none of them made a session: each writes a byte to the witness file when it
// does.
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "commands/command.h"

#define PRELOAD "libonnxruntime.so.ingot"
#define WITNESS "INGOT_EXEC_WITNESS"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 }; // as in the shell

// ---- The environment ----

// cmake/exec.cmake says what is in it.
static char *find_folder(void)
{
    AUTO_FREE char *own = realpath("/proc/self/exe", NULL);
    if (!own)
        stop_unreadable("/proc/self/exe");
    *strrchr(own, '/') = '\0';
    AUTO_FREE char *beside = format_text("%s/ingot-exec", own);
    AUTO_FREE char *installed = format_text("%s/" LIBRARIES "/ingot-exec", own);
    char *folder = realpath(beside, NULL) ?: realpath(installed, NULL);
    if (!folder)
        stop(EXIT_BAD_DATA, "exec needs the folder '%s' or '%s', which comes with Ingot", beside, installed);
    if (strpbrk(folder, ":;"))
        stop(EXIT_BAD_DATA, "a search path cannot hold '%s'; move Ingot to a path with no ':' or ';'",
             folder);
    return folder;
}

static void set(const char *variable, const char *value)
{
    if (setenv(variable, value, true) != 0)
        stop(EXIT_BAD_DATA, "cannot set %s: %s", variable, strerror(errno));
}

// Either may be NULL or empty. An empty item would mean the current folder.
static void set_list(const char *variable, const char *first, const char *second)
{
    bool has_both = first && *first && second && *second;
    AUTO_FREE char *list = format_text("%s%s%s", first ?: "", has_both ? ":" : "", second ?: "");
    set(variable, list);
}

static void stand_in(void)
{
    AUTO_FREE char *folder = find_folder();
    AUTO_FREE char *python = format_text("%s/python", folder);
    AUTO_FREE char *libraries = format_text("%s/capi", folder);
    AUTO_FREE char *library = format_text("%s/" PRELOAD, libraries);
    set_list("PYTHONPATH", python, getenv("PYTHONPATH"));
    set("ORT_DYLIB_PATH", library);
    set("ORT_LIB_PATH", library);
    // The loader splits LD_PRELOAD at spaces, but not its search path. A sanitizer's runtime must stay first.
    bool has_space = strchr(library, ' ');
    if (has_space)
        set_list("LD_LIBRARY_PATH", libraries, getenv("LD_LIBRARY_PATH"));
    set_list("LD_PRELOAD", getenv("LD_PRELOAD"), has_space ? PRELOAD : library);
}

// Returns its path, or NULL if an outer `ingot exec` is watching or no file can be made.
static char *make_witness(void)
{
    const char *outer = getenv(WITNESS), *temporary = getenv("TMPDIR");
    if (outer && access(outer, W_OK) == 0)
        return NULL;
    char *path = format_text("%s/ingot-exec-XXXXXX", temporary && *temporary == '/' ? temporary : "/tmp");
    int descriptor = mkstemp(path);
    if (descriptor < 0) {
        note("cannot make '%s' (%s), so cannot tell whether the program reaches Ingot", path,
             strerror(errno));
        free(path);
        return NULL;
    }
    close(descriptor);
    set(WITNESS, path);
    return path;
}

// ---- The program ----

static _Noreturn void become(char **program, const char *witness)
{
    signal(SIGXFSZ, SIG_DFL); // which terminal_start() ignores
    execvp(program[0], program);
    int cause = errno;
    if (witness)
        unlink(witness); // so that nothing more is said
    stop(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run '%s': %s", program[0],
         strerror(cause));
}

static bool is_unwritten(const char *witness)
{
    struct stat file;
    return stat(witness, &file) == 0 && file.st_size == 0;
}

static _Noreturn void watch(int process, const char *name, const char *witness)
{
    enum { LOOK_MILLISECONDS = 1000 };
    setsid();            // so that a signal to the program's group leaves it alone
    close(STDIN_FILENO); // so that the other end of a pipe sees the program close it
    close(STDOUT_FILENO);
    bool has_ended = false;
    while (is_unwritten(witness) && !has_ended)
        has_ended = poll(&(struct pollfd){process, POLLIN, 0}, 1, LOOK_MILLISECONDS) > 0;
    if (is_unwritten(witness))
        note("'%s' ended without reaching Ingot: it made no session, or used an ONNX Runtime that cannot be "
             "replaced",
             name);
    unlink(witness);
    _Exit(0);
}

// The watcher is a grandchild, lest the program find a child that it never started.
static void start_watcher(const char *name, const char *witness)
{
    int process = (int)syscall(SYS_pidfd_open, getpid(), 0); // which exec closes
    pid_t child = process < 0 ? -1 : fork();
    if (child == 0 && fork() == 0)
        watch(process, name, witness);
    if (child == 0)
        _Exit(0);
    if (child > 0) {
        waitpid(child, NULL, 0);
        return;
    }
    note("cannot watch the program (%s), so cannot tell whether it reaches Ingot", strerror(errno));
    unlink(witness);
}

void exec_command(const struct arguments *arguments)
{
    char **program = arguments->program;
    if (!*program)
        stop(EXIT_BAD_USAGE, "usage: ingot exec " WITH_PROGRAM);
    stand_in();
    AUTO_FREE char *witness = make_witness();
    if (witness)
        start_watcher(program[0], witness);
    become(program, witness);
}
