// Starts tools, waits for them, and says why one failed.
#include "codegen/tools.h"

#include <ctype.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/types.h"
#include "codegen/process.h"
#include "trace/stages.h"

enum { POLL_MILLISECONDS = 1, MOST_PRINTED_MIB = 1 };

struct job {
    struct tool_run *run;
    struct process process;
    double deadline;
    int starts;
};

struct device_group {
    struct arena *arena;
    char **environment;
    double seconds;
};

static bool is_passed_on(const char *variable)
{
#ifdef __SANITIZE_ADDRESS__
    // The sanitizer's runtime, preloaded to host this build, would only slow the tools.
    if (strncmp(variable, "LD_PRELOAD=", strlen("LD_PRELOAD=")) == 0)
        return false;
#endif
    return strncmp(variable, "TMPDIR=", strlen("TMPDIR=")) != 0;
}

// A tool's own temporary files go in the work folder, so that a killed one leaves nothing behind.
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

static double time_limit(double usual)
{
    const char *given = secure_getenv("INGOT_CC_SECONDS");
    double seconds = given ? strtod(given, NULL) : 0;
    return seconds > 0 ? seconds : usual;
}

static double now(void)
{
    return (double)monotonic_nanoseconds() / NANOSECONDS_PER_SECOND;
}

static void stop_job(void *job)
{
    process_stop(&((struct job *)job)->process);
}

// Returns whether it is running.
static bool start_job(const struct device_group *group, struct job *job)
{
    struct tool_run *run = job->run;
    arena_defer(group->arena, stop_job, job);
    uint64_t begin = stage_clock();
    job->deadline = now() + group->seconds;
    job->starts++;
    int problem = process_start(&job->process, (char *const *)run->arguments, group->environment);
    if (problem)
        run->failure = arena_format(group->arena, "cannot start %s '%s': %s", run->role, run->arguments[0],
                                    strerror(problem));
    else
        run->begin = begin;
    return !problem;
}

static const char *quote_output(struct arena *arena, const struct process *process)
{
    size_t length = (size_t)min_int((int64_t)process->printed_bytes, KEPT_OUTPUT_BYTES);
    char *text = arena_string(arena, process->output, length);
    for (size_t i = 0; i < length; i++)
        text[i] = iscntrl((unsigned char)text[i]) ? ' ' : text[i];
    while (length && text[length - 1] == ' ')
        text[--length] = '\0';
    return text;
}

// What went wrong with a tool that has ended by itself, or NULL.
static const char *judge(struct arena *arena, const struct job *job)
{
    int status = job->process.status;
    if (status == UNKNOWN_STATUS) {
        if (job->run->silent_on_success && job->process.printed_bytes)
            return "failed";
    } else if (WIFSIGNALED(status)) {
        return arena_format(arena, "was ended by signal %d", WTERMSIG(status));
    } else if (WEXITSTATUS(status)) {
        return arena_format(arena, "failed with status %d", WEXITSTATUS(status));
    }
    return job->run->product && access(job->run->product, F_OK) != 0 ? "made no library" : NULL;
}

// Why a tool that is still running must be stopped, or NULL.
static const char *overstep(const struct device_group *group, const struct job *job)
{
    if (job->process.printed_bytes > MOST_PRINTED_MIB << 20)
        return arena_format(group->arena, "printed more than %d MiB", MOST_PRINTED_MIB);
    if (now() > job->deadline)
        return arena_format(group->arena, "did not finish in %g seconds", group->seconds);
    return NULL;
}

// An interrupt that is sent to every process of a service says nothing about the tool.
static bool deserves_another_start(const struct job *job)
{
    int status = job->process.status;
    return job->starts == 1 && status != UNKNOWN_STATUS && WIFSIGNALED(status) &&
           is_interrupt(WTERMSIG(status));
}

// Returns whether it is still running.
static bool poll_job(const struct device_group *group, struct job *job)
{
    struct tool_run *run = job->run;
    bool running = process_poll(&job->process);
    if (!running && deserves_another_start(job))
        return start_job(group, job);
    const char *fault = running ? overstep(group, job) : judge(group->arena, job);
    if (running && !fault)
        return true;
    process_stop(&job->process);
    run->end = stage_clock();
    run->output = quote_output(group->arena, &job->process);
    if (fault)
        run->failure = arena_format(group->arena, "%s '%s' %s%s%s", run->role, run->arguments[0], fault,
                                    *run->output ? ": " : "", run->output);
    return false;
}

void run_tools(struct arena *arena, const struct toolbox *toolbox, struct tool_run *runs, int count)
{
    const struct device_group group = {arena, environment_for(arena, toolbox->folder),
                                       time_limit(toolbox->seconds)};
    struct job *jobs = NEW_ARRAY(arena, struct job, count);
    for (int started = 0, running = 0; started < count || running;) {
        for (; started < count && running < toolbox->jobs; started++) {
            jobs[started].run = &runs[started];
            running += start_job(&group, &jobs[started]);
        }
        if (running)
            poll(NULL, 0, POLL_MILLISECONDS);
        check_interrupts(toolbox->interrupts);
        for (int i = 0; i < started; i++)
            if (jobs[i].process.id)
                running -= !poll_job(&group, &jobs[i]);
    }
}
