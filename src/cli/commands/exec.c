// `ingot exec`: runs a program that was written for ONNX Runtime, with Ingot in that library's place.
//
// The environment does the work, so child processes follow. The command stays only to say, at the end,
// whether any of them made a session: each writes a byte to the witness file when it does.
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "commands/command.h"

#define PRELOAD "libonnxruntime.so.ingot"
#define WITNESS "INGOT_EXEC_WITNESS"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_BY_SIGNAL = 128 }; // as in the shell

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

// A terminal's keys signal the whole group, and so may the program itself.
static bool has_reached(pid_t child, const siginfo_t *sent)
{
    bool is_key = sent->si_signo == SIGINT || sent->si_signo == SIGQUIT || sent->si_signo == SIGWINCH;
    return sent->si_code == SI_KERNEL ? is_key : sent->si_pid == child;
}

// Passes the blocked signals on until the child ends, and returns its status.
static int wait_for(pid_t child, const sigset_t *signals)
{
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        siginfo_t sent;
        if (sigwaitinfo(signals, &sent) > 0 && sent.si_signo != SIGCHLD && !has_reached(child, &sent))
            kill(child, sent.si_signo);
    }
    return status;
}

static int run(char **program, const char *witness)
{
    sigset_t signals, before;
    sigfillset(&signals);
    sigdelset(&signals, SIGTSTP); // these stop the whole group, which the shell sees in this process
    sigdelset(&signals, SIGTTIN);
    sigdelset(&signals, SIGTTOU);
    sigprocmask(SIG_BLOCK, &signals, &before);
    signal(SIGCHLD, SIG_DFL); // if it were ignored, the status would be lost
    pid_t parent = getpid(), child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL); // the one signal that cannot be passed on
        if (getppid() != parent)
            raise(SIGKILL);
        sigprocmask(SIG_SETMASK, &before, NULL);
        become(program, witness);
    }
    if (child < 0) {
        int cause = errno;
        unlink(witness);
        stop(EXIT_CANNOT_RUN, "cannot start '%s': %s", program[0], strerror(cause));
    }
    close(STDIN_FILENO); // so that the other end of a pipe sees the program close it
    close(STDOUT_FILENO);
    return wait_for(child, &signals);
}

static _Noreturn void end_as(int status)
{
    if (WIFEXITED(status))
        _Exit(WEXITSTATUS(status));
    sigset_t fatal;
    sigemptyset(&fatal);
    sigaddset(&fatal, WTERMSIG(status));
    prctl(PR_SET_DUMPABLE, 0); // the core that matters is the program's
    signal(WTERMSIG(status), SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &fatal, NULL);
    raise(WTERMSIG(status));
    _Exit(EXIT_BY_SIGNAL + WTERMSIG(status)); // a container's first process cannot signal itself
}

void exec_command(const struct arguments *arguments)
{
    char **program = arguments->program;
    if (!*program)
        stop(EXIT_BAD_USAGE, "usage: ingot exec " WITH_PROGRAM);
    stand_in();
    AUTO_FREE char *witness = make_witness();
    if (!witness)
        become(program, NULL);
    int status = run(program, witness);
    struct stat file;
    if (stat(witness, &file) == 0 && unlink(witness) == 0 && file.st_size == 0)
        note("'%s' ended without reaching Ingot: it made no session, or used an ONNX Runtime that cannot be "
             "replaced",
             program[0]);
    end_as(status);
}
