// Makes text in an arena, and copies it for the caller of the API.
#include "io/result.h"

#include "base/status.h"
#include "memory/public.h"

struct job {
    const char *(*make)(struct arena *arena, void *argument);
    void *argument;
    struct arena arena;
    const char *text;
};

static void run_job(void *argument)
{
    struct job *job = argument;
    job->text = job->make(&job->arena, job->argument);
}

ingot_status return_text(const char *(*make)(struct arena *arena, void *argument), void *argument,
                         char **text)
{
    struct job job = {.make = make, .argument = argument};
    struct error error = {0};
    if (text)
        *text = NULL;
    ingot_status status = try_call(run_job, &job, &error) ? INGOT_OK : api_fail(&error);
    if (status == INGOT_OK && text)
        status = public_text(job.text, text);
    arena_free(&job.arena);
    return status;
}
