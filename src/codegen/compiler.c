// Starts compilers without a shell, waits for them, and says why one failed.
#include "codegen/compiler.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "trace/stages.h"

enum { POLL_NANOSECONDS = 1000000, QUOTED_OUTPUT_BYTES = 600 };

struct process {
    pid_t id; // 0 unless it is running
    int status;
    const char *output_path;
};

void compiler_flags(const struct target *target, const char *flags[MOST_COMPILER_FLAGS])
{
    static const char *const always[] = {"-std=gnu11",      "-O2",
                                         "-fwrapv",         "-ffp-contract=off",
                                         "-fno-math-errno", "-fno-strict-aliasing",
                                         "-fPIC",           "-fno-stack-protector",
                                         "-shared",         "-nostartfiles",
                                         "-pipe",           "-w"};
    int count = 0;
    for (; count < COUNT_OF(always); count++)
        flags[count] = always[count];
    if (target->isa == ISA_AVX2 || target->isa == ISA_AVX512) {
        flags[count++] = "-mavx2";
        flags[count++] = "-mfma";
        flags[count++] = "-mf16c";
    }
    if (target->isa == ISA_AVX512) {
        flags[count++] = "-mavx512f";
        flags[count++] = "-mavx512vl";
        flags[count++] = "-mavx512bw";
        flags[count++] = "-mavx512dq";
    }
    flags[count] = NULL;
}

static void remove_folder(void *path)
{
    DIR *folder = opendir(path);
    if (folder) {
        for (struct dirent *entry; (entry = readdir(folder));)
            unlinkat(dirfd(folder), entry->d_name, 0);
        closedir(folder);
    }
    rmdir(path);
}

const char *make_work_folder(struct arena *arena, const char *parent)
{
    char *path = arena_format(arena, "%s/ingot-XXXXXX", parent);
    if (!mkdtemp(path))
        return NULL;
    arena_defer(arena, remove_folder, path);
    return path;
}

static const char *compiler_name(void)
{
    const char *name = secure_getenv("INGOT_CC");
    return name && *name ? name : "cc";
}

// The compiler's own temporary files go in the work folder, so that a killed one leaves nothing behind.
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
        !posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, process->output_path, O_WRONLY | O_CREAT,
                                          0600) &&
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

// Returns why it did not start, or NULL.
static const char *start(struct arena *arena, const struct target *target, const char *stem,
                         char **environment, struct compilation *compilation, struct process *process)
{
    const char *source_path = arena_format(arena, "%s.c", stem);
    compilation->library = arena_format(arena, "%s.so", stem);
    process->output_path = arena_format(arena, "%s.txt", stem);
    struct error error = {0};
    if (!file_replace(source_path, &(struct bytes){compilation->source, strlen(compilation->source)}, 1,
                      &error)) {
        char message[QUOTED_OUTPUT_BYTES];
        snprintf(message, sizeof message, "%s", error_message(&error));
        error_clear(&error);
        return arena_format(arena, "%s", message);
    }

    const char *arguments[MOST_COMPILER_FLAGS + 8] = {compiler_name(), source_path, "-o",
                                                      compilation->library, "-lm"};
    compiler_flags(target, arguments + 5);
    arena_defer(arena, stop, process);
    uint64_t begin = stage_clock();
    int problem = spawn(process, (char *const *)arguments, environment);
    if (problem)
        return arena_format(arena, "cannot start the C compiler '%s': %s", compiler_name(),
                            strerror(problem));
    compilation->begin = begin;
    return NULL;
}

// The start of what the compiler printed, on one line.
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
    return length ? arena_format(arena, ": %s", text) : "";
}

static const char *judge(struct arena *arena, const struct process *process, const char *library)
{
    const char *how;
    if (WIFSIGNALED(process->status))
        how = arena_format(arena, "was ended by signal %d", WTERMSIG(process->status));
    else if (WEXITSTATUS(process->status))
        how = arena_format(arena, "failed with status %d", WEXITSTATUS(process->status));
    else if (access(library, F_OK) != 0)
        how = "made no library";
    else
        return NULL;
    return arena_format(arena, "the C compiler '%s' %s%s", compiler_name(), how,
                        quote_output(arena, process));
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

// Returns whether it is still running. If the host program ignores SIGCHLD or reaps every child, waitpid()
// fails, and the library alone tells how the compiler did.
static bool poll_compiler(struct arena *arena, struct compilation *compilation, struct process *process,
                          bool overdue, double seconds)
{
    if (waitpid(process->id, &process->status, WNOHANG) != 0) {
        process->id = 0;
        compilation->failure = judge(arena, process, compilation->library);
    } else if (overdue) {
        stop(process);
        compilation->failure =
            arena_format(arena, "the C compiler '%s' did not finish in %g seconds", compiler_name(), seconds);
    }
    compilation->end = stage_clock();
    return process->id != 0;
}

void compile_all(struct arena *arena, const struct target *target, const char *folder,
                 struct compilation *compilations, int count, double seconds)
{
    struct process *processes = NEW_ARRAY(arena, struct process, count);
    char **environment = environment_for(arena, folder);
    for (int i = 0; i < count; i++) {
        const char *stem = arena_format(arena, "%s/batch%d", folder, i);
        compilations[i].failure = start(arena, target, stem, environment, &compilations[i], &processes[i]);
    }
    double deadline = now() + seconds;
    for (bool running = true; running;) {
        running = false;
        for (int i = 0; i < count; i++) {
            if (processes[i].id)
                running |= poll_compiler(arena, &compilations[i], &processes[i], now() > deadline, seconds);
        }
        if (running)
            nanosleep(&(struct timespec){.tv_nsec = POLL_NANOSECONDS}, NULL);
    }
}
