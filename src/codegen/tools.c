// Starts tools, waits for them, and says why one failed.
#include "codegen/tools.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/types.h"
#include "kernels/cancel.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/process.h"
#include "trace/clock.h"

enum { MOST_PRINTED_MIB = 1 };

// ---- The folder ----

const struct work_folder *work_folder_open(struct arena *arena, const struct cache *cache)
{
    struct work_folder *work = NEW(arena, struct work_folder);
    work->arena = arena;
    work->interrupts = hold_interrupts(arena);
    work->path = make_work_folder(arena, cache->folder.path);
    return work;
}

const char *work_path(const struct work_folder *work, const char *name)
{
    return arena_format(work->arena, "%s/%s", work->path, name);
}

const char *work_write(const struct work_folder *work, const char *name, const struct bytes *pieces,
                       int piece_count)
{
    const char *path = work_path(work, name);
    struct error error = {0};
    if (!file_replace(path, pieces, piece_count, &error))
        rethrow(&error);
    return path;
}

const char *work_write_text(const struct work_folder *work, const char *name, const char *text)
{
    return work_write(work, name, &(struct bytes){text, strlen(text)}, 1);
}

// ---- Running ----

struct job {
    const struct work_folder *work;
    struct tool_run *run;
    double seconds;
    struct process process;
    int64_t started;
    int starts;
};

// Returns whether it is running.
static bool start_job(struct job *job)
{
    struct arena *arena = job->work->arena;
    struct tool_run *run = job->run;
    uint64_t begin = trace_ticks();
    job->started = monotonic_nanoseconds();
    job->starts++;
    int problem = process_start(arena, &job->process, run->command.list.items, job->work->path, run->result);
    if (problem)
        run->failure = arena_format(arena, "cannot start %s '%s': %s", run->role, run->command.list.items[0],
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
static const char *why_failed(struct arena *arena, const struct job *job)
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
static const char *why_to_stop(struct arena *arena, const struct job *job)
{
    if (job->process.printed_bytes > MOST_PRINTED_MIB << 20)
        return arena_format(arena, "printed more than %d MiB", MOST_PRINTED_MIB);
    if ((double)(monotonic_nanoseconds() - job->started) > job->seconds * NANOSECONDS_PER_SECOND)
        return arena_format(arena, "did not finish in %g seconds", job->seconds);
    return NULL;
}

// Returns whether it is still running.
static bool poll_job(struct job *job)
{
    struct arena *arena = job->work->arena;
    struct tool_run *run = job->run;
    bool running = process_poll(&job->process);
    // An interrupt that is sent to every process of a service says nothing about the tool.
    if (!running && job->starts == 1 && is_interrupt(job->process.signal))
        return start_job(job);
    const char *fault = running ? why_to_stop(arena, job) : why_failed(arena, job);
    if (running && !fault)
        return true;
    process_stop(&job->process);
    run->end = trace_ticks();
    run->output = quote_output(arena, &job->process);
    if (fault)
        run->failure = arena_format(arena, "%s '%s' %s%s%s", run->role, run->command.list.items[0], fault,
                                    *run->output ? ": " : "", run->output);
    return false;
}

void check_interrupts(const struct held_interrupts *held)
{
    throw_if_cancelled();
    throw_if_interrupted(held);
}

void run_tools(const struct work_folder *work, struct tool_run *runs, int count, int jobs, double seconds)
{
    double limit = strtod(environment_value("INGOT_CC_SECONDS") ?: "0", NULL);
    struct job *all = NEW_ARRAY(work->arena, struct job, count);
    for (int started = 0, running = 0; started < count || running;) {
        for (; started < count && running < jobs; started++) {
            LIST_PUSH(work->arena, &runs[started].command.list, NULL);
            all[started] =
                (struct job){.work = work, .run = &runs[started], .seconds = limit > 0 ? limit : seconds};
            running += start_job(&all[started]);
        }
        if (running)
            sleep_nanoseconds(NANOSECONDS_PER_MILLISECOND);
        check_interrupts(work->interrupts);
        for (int i = 0; i < started; i++)
            if (all[i].process.id)
                running -= !poll_job(&all[i]);
    }
}
