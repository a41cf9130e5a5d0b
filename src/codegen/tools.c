// Starts tools without a shell, waits for them, and says why one failed.
#include "codegen/tools.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/types.h"
#include "trace/stages.h"

enum { POLL_NANOSECONDS = 1000000, QUOTED_OUTPUT_BYTES = 600, OPEN_FOLDERS = 8 };

static const int interrupts[] = {SIGINT, SIGTERM, SIGHUP};

struct process {
    pid_t id; // 0 unless it is running
    int status;
    const char *output_path;
    double deadline;
};

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

static void remove_folder(void *path)
{
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

const char *make_work_folder(struct arena *arena, const char *parent)
{
    char *path = arena_format(arena, "%s/ingot-XXXXXX", parent);
    if (!mkdtemp(path))
        return NULL;
    arena_defer(arena, remove_folder, path);
    return path;
}

// A read-only system may have nowhere to write but the cache.
const char *find_work_folder(struct arena *arena, const char *cache_folder, const char **failure)
{
    const char *temporary = secure_getenv("TMPDIR");
    temporary = temporary && *temporary == '/' ? temporary : "/tmp";
    const char *folder = make_work_folder(arena, temporary);
    int problem = errno;
    if (!folder && cache_folder)
        folder = make_work_folder(arena, cache_folder);
    if (!folder)
        *failure = arena_format(arena, "cannot make a folder for the C compiler in '%s': %s", temporary,
                                strerror(problem));
    return folder;
}

static void release_interrupts(void *held)
{
    pthread_sigmask(SIG_UNBLOCK, held, NULL);
}

const sigset_t *hold_interrupts(struct arena *arena)
{
    sigset_t *held = NEW(arena, sigset_t), blocked;
    sigemptyset(held);
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int i = 0; i < COUNT_OF(interrupts); i++) {
        struct sigaction action;
        if (sigaction(interrupts[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL &&
            !sigismember(&blocked, interrupts[i]))
            sigaddset(held, interrupts[i]);
    }
    pthread_sigmask(SIG_BLOCK, held, NULL);
    arena_defer(arena, release_interrupts, held);
    return held;
}

void check_interrupts(const sigset_t *held)
{
    sigset_t pending;
    sigpending(&pending);
    for (int i = 0; i < COUNT_OF(interrupts); i++)
        if (sigismember(held, interrupts[i]) && sigismember(&pending, interrupts[i]))
            abandon(INGOT_IO_ERROR, "interrupted by signal %d", interrupts[i]);
}

// A tool's own temporary files go in the work folder, so that a killed one leaves nothing behind.
static char **environment_for(struct arena *arena, const char *folder)
{
    LIST(char *) entries = {0};
    for (char **entry = environ; entry && *entry; entry++) {
        if (strncmp(*entry, "TMPDIR=", strlen("TMPDIR=")) != 0)
            LIST_PUSH(arena, &entries, *entry);
    }
    LIST_PUSH(arena, &entries, arena_format(arena, "TMPDIR=%s", folder));
    LIST_PUSH(arena, &entries, NULL);
    return entries.items;
}

// The child has default signals and a process group of its own, by which the programs it starts can be
// killed. Returns an errno value.
static int spawn(struct process *process, char *const *arguments, char *const *environment)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
    int problem = ENOMEM;
    if (!posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0) &&
        !posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, process->output_path,
                                          O_WRONLY | O_CREAT | O_TRUNC, 0600) &&
        !posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO))
        problem = posix_spawnp(&process->id, arguments[0], &files, &attributes, arguments, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    if (problem)
        process->id = 0;
    return problem;
}

static void stop(void *resource)
{
    struct process *process = resource;
    if (!process->id)
        return;
    kill(-process->id, SIGKILL);
    while (waitpid(process->id, NULL, 0) < 0 && errno == EINTR)
        continue;
    process->id = 0;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void start(struct arena *arena, struct tool_run *run, char **environment, struct process *process)
{
    arena_defer(arena, stop, process);
    uint64_t begin = stage_clock();
    int problem = spawn(process, (char *const *)run->arguments, environment);
    if (problem)
        run->failure =
            arena_format(arena, "cannot start %s '%s': %s", run->role, run->arguments[0], strerror(problem));
    else
        run->begin = begin;
}

// The start of what the tool printed, on one line.
static const char *quote_output(struct arena *arena, const struct process *process)
{
    char *text = arena_alloc(arena, QUOTED_OUTPUT_BYTES + 1, 1);
    FILE *file = fopen(process->output_path, "rbe");
    size_t length = file ? fread(text, 1, QUOTED_OUTPUT_BYTES, file) : 0;
    if (file)
        fclose(file);
    for (size_t i = 0; i < length; i++)
        text[i] = iscntrl((unsigned char)text[i]) ? ' ' : text[i];
    while (length && text[length - 1] == ' ')
        text[--length] = '\0';
    return text;
}

static const char *judge(struct arena *arena, const struct process *process, const struct tool_run *run)
{
    const char *how;
    if (WIFSIGNALED(process->status))
        how = arena_format(arena, "was ended by signal %d", WTERMSIG(process->status));
    else if (WEXITSTATUS(process->status))
        how = arena_format(arena, "failed with status %d", WEXITSTATUS(process->status));
    else if (run->product && access(run->product, F_OK) != 0)
        how = "made no library";
    else
        return NULL;
    return arena_format(arena, "%s '%s' %s%s%s", run->role, run->arguments[0], how, *run->output ? ": " : "",
                        run->output);
}

// Returns whether it is still running. If the host program ignores SIGCHLD or reaps every child, waitpid()
// fails, and the product alone tells how the tool did.
static bool poll_tool(struct arena *arena, struct tool_run *run, struct process *process, double seconds)
{
    if (run->interrupts)
        check_interrupts(run->interrupts);
    if (waitpid(process->id, &process->status, WNOHANG) != 0) {
        process->id = 0;
        run->output = quote_output(arena, process);
        run->failure = judge(arena, process, run);
    } else if (now() > process->deadline) {
        stop(process);
        run->failure = arena_format(arena, "%s '%s' did not finish in %g seconds", run->role,
                                    run->arguments[0], seconds);
    }
    run->end = stage_clock();
    return process->id != 0;
}

void run_tools(struct arena *arena, const char *folder, struct tool_run *runs, int count, int jobs,
               double seconds)
{
    struct process *processes = NEW_ARRAY(arena, struct process, count);
    char **environment = environment_for(arena, folder);
    for (int started = 0, running = 0; started < count || running;) {
        for (; started < count && running < jobs; started++) {
            processes[started] =
                (struct process){.output_path = arena_format(arena, "%s/output%d.txt", folder, started),
                                 .deadline = now() + seconds};
            if (!runs[started].failure)
                start(arena, &runs[started], environment, &processes[started]);
            running += processes[started].id != 0;
        }
        if (running)
            nanosleep(&(struct timespec){.tv_nsec = POLL_NANOSECONDS}, NULL);
        for (int i = 0; i < started; i++)
            if (processes[i].id)
                running -= !poll_tool(arena, &runs[i], &processes[i], seconds);
    }
}
