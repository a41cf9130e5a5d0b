// Starts tools, waits for them, and says why one failed.
#include "codegen/tools.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/types.h"
#include "memory/cancel.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/process.h"
#include "trace/stages.h"

enum { MOST_PRINTED_MIB = 1 };

struct job {
    struct tool_run *run;
    struct process process;
    double deadline;
    int starts;
};

static double time_limit(double usual)
{
    const char *given = environment_value("INGOT_CC_SECONDS");
    double seconds = given ? strtod(given, NULL) : 0;
    return seconds > 0 ? seconds : usual;
}

static double now(void)
{
    return (double)monotonic_nanoseconds() / NANOSECONDS_PER_SECOND;
}

// Returns whether it is running.
static bool start_job(struct arena *arena, const struct toolbox *toolbox, struct job *job)
{
    struct tool_run *run = job->run;
    uint64_t begin = stage_clock();
    job->deadline = now() + time_limit(toolbox->seconds);
    job->starts++;
    int problem = process_start(arena, &job->process, run->arguments, toolbox->folder);
    if (problem)
        run->failure =
            arena_format(arena, "cannot start %s '%s': %s", run->role, run->arguments[0], strerror(problem));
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
    const struct process *process = &job->process;
    if (process->signal)
        return arena_format(arena, "was ended by signal %d", process->signal);
    if (process->exit_status > 0)
        return arena_format(arena, "failed with status %d", process->exit_status);
    if (process->exit_status == UNKNOWN_STATUS && job->run->silent_on_success && process->printed_bytes)
        return "failed";
    return job->run->product && path_status(job->run->product).kind == FILE_ABSENT ? "made no library" : NULL;
}

// Why a tool that is still running must be stopped, or NULL.
static const char *overstep(struct arena *arena, const struct toolbox *toolbox, const struct job *job)
{
    if (job->process.printed_bytes > MOST_PRINTED_MIB << 20)
        return arena_format(arena, "printed more than %d MiB", MOST_PRINTED_MIB);
    if (now() > job->deadline)
        return arena_format(arena, "did not finish in %g seconds", time_limit(toolbox->seconds));
    return NULL;
}

// An interrupt that is sent to every process of a service says nothing about the tool.
static bool deserves_another_start(const struct job *job)
{
    return job->starts == 1 && is_interrupt(job->process.signal);
}

// Returns whether it is still running.
static bool poll_job(struct arena *arena, const struct toolbox *toolbox, struct job *job)
{
    struct tool_run *run = job->run;
    bool running = process_poll(&job->process);
    if (!running && deserves_another_start(job))
        return start_job(arena, toolbox, job);
    const char *fault = running ? overstep(arena, toolbox, job) : judge(arena, job);
    if (running && !fault)
        return true;
    process_stop(&job->process);
    run->end = stage_clock();
    run->output = quote_output(arena, &job->process);
    if (fault)
        run->failure = arena_format(arena, "%s '%s' %s%s%s", run->role, run->arguments[0], fault,
                                    *run->output ? ": " : "", run->output);
    return false;
}

void check_interrupts(const struct held_interrupts *held)
{
    throw_if_cancelled();
    throw_if_interrupted(held);
}

void run_tools(struct arena *arena, const struct toolbox *toolbox, struct tool_run *runs, int count)
{
    struct job *jobs = NEW_ARRAY(arena, struct job, count);
    for (int started = 0, running = 0; started < count || running;) {
        for (; started < count && running < toolbox->jobs; started++) {
            jobs[started].run = &runs[started];
            running += start_job(arena, toolbox, &jobs[started]);
        }
        if (running)
            sleep_nanoseconds(NANOSECONDS_PER_MILLISECOND);
        check_interrupts(toolbox->interrupts);
        for (int i = 0; i < started; i++)
            if (jobs[i].process.id)
                running -= !poll_job(arena, toolbox, &jobs[i]);
    }
}
