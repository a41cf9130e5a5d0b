// Spawns, watches and reaps one child.
#include "os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/types.h"

// A pipe's usual capacity. Taking no more at a time keeps a flood from holding up the caller.
enum { POLLED_BYTES = 64 << 10, READ_BYTES = 4096 };

// The child's end of a pipe on which nothing is sent. If the host dies, its end closes and the system kills
// the child's group.
enum { LIFELINE = STDERR_FILENO + 1 };

static void arm_lifeline(int end, pid_t group)
{
    fcntl(end, F_SETOWN, -group);
    fcntl(end, F_SETSIG, SIGKILL);
    fcntl(end, F_SETFL, O_ASYNC);
}

static int add_closing(posix_spawn_file_actions_t *files, int first)
{
#if __GLIBC_PREREQ(2, 34)
    return posix_spawn_file_actions_addclosefrom_np(files, first);
#else
    int problem = 0;
    for (long descriptor = first, end = min_int(sysconf(_SC_OPEN_MAX), 1 << 16); descriptor < end;
         descriptor++)
        if (!problem && fcntl((int)descriptor, F_GETFD) == 0)
            problem = posix_spawn_file_actions_addclose(files, (int)descriptor);
    return problem;
#endif
}

// Input is opened after the others, since in a host that has closed its own, `output` may be descriptor 0.
static int add_descriptors(posix_spawn_file_actions_t *files, int output, int lifeline)
{
    return posix_spawn_file_actions_adddup2(files, output, STDOUT_FILENO)
               ?: posix_spawn_file_actions_adddup2(files, output, STDERR_FILENO)
               ?: posix_spawn_file_actions_adddup2(files, lifeline, LIFELINE)
               ?: posix_spawn_file_actions_addopen(files, STDIN_FILENO, "/dev/null", O_RDONLY, 0)
               ?: add_closing(files, LIFELINE + 1);
}

static int spawn(pid_t *id, int output, int lifeline, char *const *arguments, char *const *environment,
                 const char *result)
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
    int problem = add_descriptors(&files, output, lifeline);
    if (!problem && result)
        problem = posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, result,
                                                   O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (!problem)
        problem = posix_spawnp(id, arguments[0], &files, &attributes, arguments, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return problem;
}

static bool is_passed_on(const char *variable)
{
#ifdef __SANITIZE_ADDRESS__
    // The sanitizer's runtime, preloaded to host this build, would only slow the tools.
    if (strncmp(variable, "LD_PRELOAD=", strlen("LD_PRELOAD=")) == 0)
        return false;
#endif
    return strncmp(variable, "TMPDIR=", strlen("TMPDIR=")) != 0;
}

static char **environment_for(struct arena *arena, const char *folder)
{
    LIST(char *) variables = {0};
    for (char **variable = environ; variable && *variable; variable++) {
        if (is_passed_on(*variable))
            LIST_PUSH(arena, &variables, *variable);
    }
    LIST_PUSH(arena, &variables, arena_format(arena, "TMPDIR=%s", folder));
    LIST_PUSH(arena, &variables, NULL);
    return variables.items;
}

static void stop_with_arena(void *process)
{
    process_stop(process);
}

// The child's end of the lifeline is moved up, lest one of its standard streams take its place.
int process_start(struct arena *arena, struct process *process, const char *const *arguments,
                  const char *folder, const char *result)
{
    char **environment = environment_for(arena, folder);
    arena_defer(arena, stop_with_arena, process);
    int ends[2] = {-1, -1}, lifeline[2] = {-1, -1}, childs_end = -1;
    bool is_open = pipe2(ends, O_CLOEXEC) == 0 && pipe2(lifeline, O_CLOEXEC) == 0 &&
                   (childs_end = fcntl(lifeline[0], F_DUPFD_CLOEXEC, LIFELINE + 1)) >= 0;
    pid_t id = 0;
    int problem =
        is_open ? spawn(&id, ends[1], childs_end, (char *const *)arguments, environment, result) : errno;
    if (!problem) {
        arm_lifeline(childs_end, id);
        fcntl(ends[0], F_SETFL, O_NONBLOCK);
        *process = (struct process){
            .id = id, .pipe = ends[0], .lifeline = lifeline[1], .exit_status = UNKNOWN_STATUS};
        ends[0] = lifeline[1] = -1;
    }
    const int unused[] = {ends[0], ends[1], lifeline[0], lifeline[1], childs_end};
    for (size_t i = 0; i < sizeof unused / sizeof *unused; i++)
        if (unused[i] >= 0)
            close(unused[i]);
    return problem;
}

static void close_pipe(struct process *process)
{
    if (process->pipe >= 0)
        close(process->pipe);
    process->pipe = -1;
}

static void forget(struct process *process)
{
    close_pipe(process);
    close(process->lifeline);
    process->id = 0;
}

static void take_output(struct process *process)
{
    char piece[READ_BYTES];
    for (int turn = 0; turn < POLLED_BYTES / READ_BYTES && process->pipe >= 0; turn++) {
        ssize_t count = read(process->pipe, piece, sizeof piece);
        if (count == 0)
            close_pipe(process);
        if (count <= 0)
            return;
        int64_t room = KEPT_OUTPUT_BYTES - (int64_t)process->printed_bytes;
        if (room > 0)
            memcpy(process->output + process->printed_bytes, piece, (size_t)min_int(count, room));
        process->printed_bytes += (size_t)count;
    }
}

// The child is left unreaped until its group has been killed, so that its id cannot have gone to another.
bool process_poll(struct process *process)
{
    siginfo_t ended = {0};
    bool is_ours = waitid(P_PID, (id_t)process->id, &ended, WEXITED | WNOHANG | WNOWAIT) == 0;
    take_output(process);
    if (is_ours && !ended.si_pid)
        return true;
    if (is_ours)
        process_stop(process);
    else
        forget(process);
    return false;
}

// The first process of a container inherits the child's own children, so the whole group is reaped.
void process_stop(struct process *process)
{
    if (!process->id)
        return;
    kill(-process->id, SIGKILL);
    kill(process->id, SIGKILL); // in case it has left the group
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(process->id, &status, 0)) > 0) {
        process->exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
        process->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    }
    while (TEMP_FAILURE_RETRY(waitpid(-process->id, NULL, 0)) > 0)
        continue;
    forget(process);
}
