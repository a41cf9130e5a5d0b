// Usage: fail_allocations JOB every|sites [evaluator] [images]
//
// Runs a job again and again, and refuses another of its allocations each time: that one alone, and then all
// from it on. With "sites" it takes only the first and the last from each chain of callers. Prints the number
// of allocations, of trials, and of those that ended in an error.
#include "trial.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "failing.h"

enum { MOST_REQUESTS = 1 << 20, MOST_FOUND = 1 << 22, SITE_SLOTS = 1 << 17 };

struct findings {
    size_t byte_count, float_count;
    char bytes[MOST_FOUND];
    float floats[MOST_FOUND / sizeof(float)];
};

ingot_options options = INGOT_OPTIONS_INIT;

static struct findings expected, found;
static long first_refused = LONG_MAX, last_refused, request_count, error_count;
static bool has_given_up;

// ---- What jobs call ----

void trial_arm(void)
{
    failing_start(first_refused, last_refused);
}

void trial_disarm(void)
{
    request_count = failing_stop();
}

void trial_give_up(void)
{
    has_given_up = true;
}

void trial_fail(const char *problem, const char *detail)
{
    failing_stop();
    fprintf(stderr, "refusing allocation %ld%s: %s: %s\n", first_refused,
            last_refused > first_refused ? " and all after it" : "", problem, detail);
    _exit(1);
}

bool succeeded(ingot_status status, const char *call)
{
    if (status == INGOT_OK)
        return true;
    trial_disarm();
    error_count++;
    if (status != INGOT_NO_MEMORY || !*ingot_error_message() || request_count <= first_refused)
        trial_fail(call, ingot_error_message());
    return false;
}

void found_bytes(const void *bytes, size_t size)
{
    if (size > MOST_FOUND - found.byte_count)
        trial_fail("too much was found", "bytes");
    memcpy(found.bytes + found.byte_count, size ? bytes : "", size);
    found.byte_count += size;
}

void found_text(char *text)
{
    found_bytes(text, strlen(text));
    ingot_free(text);
}

void found_tensor(const ingot_tensor *tensor)
{
    size_t count = 1;
    for (int i = 0; i < tensor->rank; i++)
        count *= (size_t)tensor->shape[i];
    found_bytes(tensor->shape, (size_t)tensor->rank * sizeof *tensor->shape);
    for (size_t i = 0; i < count; i++) {
        const char *element = (const char *)tensor->data + i * ingot_type_size(tensor->type);
        if (tensor->type == INGOT_SEQUENCE)
            found_tensor((const ingot_tensor *)tensor->data + i);
        else if (tensor->type == INGOT_STRING)
            found_bytes(((char **)tensor->data)[i], strlen(((char **)tensor->data)[i]) + 1);
        else if (tensor->type == INGOT_FLOAT32 && found.float_count < MOST_FOUND / sizeof(float))
            found.floats[found.float_count++] = ((const float *)tensor->data)[i];
        else
            found_bytes(element, ingot_type_size(tensor->type));
    }
}

// ---- Trials ----

static struct holdings run_job(const struct job *job)
{
    found.byte_count = found.float_count = 0;
    has_given_up = false;
    job->run();
    trial_disarm();
    ingot_run(NULL); // so that this thread always holds one message
    return holdings_now();
}

static void check_findings(void)
{
    if (!has_given_up &&
        (found.byte_count != expected.byte_count || found.float_count != expected.float_count))
        trial_fail("the result has another size", "");
    for (size_t i = 0; i < found.byte_count; i++) {
        if (found.bytes[i] != expected.bytes[i])
            trial_fail("the result differs from here on", found.bytes + i);
    }
    for (size_t i = 0; i < found.float_count; i++)
        if (!(fabsf(found.floats[i] - expected.floats[i]) <= 1e-4F * (1 + fabsf(expected.floats[i]))))
            trial_fail("the result differs", "in a number");
}

static void check_holdings(struct holdings before, struct holdings after)
{
    char left[200];
    if (memcmp(&before, &after, sizeof before) == 0)
        return;
    snprintf(left, sizeof left,
             "%ld blocks, %ld mapped bytes, %ld threads, %ld descriptors, %ld libraries, %ld children",
             after.blocks - before.blocks, after.mapped_bytes - before.mapped_bytes,
             after.threads - before.threads, after.descriptors - before.descriptors,
             after.libraries - before.libraries, after.children);
    trial_fail("left behind", left);
}

// ---- Choosing the allocations ----

struct site {
    uint64_t hash;
    long first, last; // -1 for one that is left out
};

static struct site sites[SITE_SLOTS];
static uint64_t site_of[MOST_REQUESTS];

static struct site *site_at(long request)
{
    uint64_t hash = site_of[request], slot = hash >> 32;
    while (sites[slot % SITE_SLOTS].hash && sites[slot % SITE_SLOTS].hash != hash)
        slot++;
    return &sites[slot % SITE_SLOTS];
}

// The first run leaves what a process sets up only once.
static struct holdings survey(const struct job *job, bool is_left_out)
{
    if (job->prepare)
        job->prepare();
    run_job(job);
    failing_note_sites(site_of, MOST_REQUESTS);
    struct holdings holdings = run_job(job);
    if (request_count > MOST_REQUESTS)
        trial_fail("too many allocations", job->name);
    for (long i = 0; i < request_count; i++) {
        struct site *site = site_at(i);
        if (!site->hash)
            *site = (struct site){site_of[i], is_left_out ? -1 : i, -1};
        site->last = site->first < 0 ? -1 : i;
    }
    return holdings;
}

static const struct job *job_named(const char *name)
{
    for (const struct job *job = jobs; job->name; job++)
        if (strcmp(job->name, name) == 0)
            return job;
    trial_fail("no such job", name);
}

static void read_options(int count, char **words)
{
    static ingot_preprocess preprocess = INGOT_PREPROCESS_INIT;
    options.threads = 2;
    for (int i = 0; i < count; i++) {
        options.no_jit |= strcmp(words[i], "evaluator") == 0;
        if (strcmp(words[i], "images") == 0)
            options.preprocess = &preprocess;
    }
}

int main(int count, char **words)
{
    if (count < 3)
        trial_fail("expected", "JOB every|sites [evaluator] [images]");
    const struct job *job = job_named(words[1]);
    bool every = strcmp(words[2], "every") == 0;
    read_options(count, words);
    if (job->apart_from)
        survey(job_named(job->apart_from), true);
    struct holdings before = survey(job, false);
    expected = found;

    long requests = request_count, trials = 0;
    for (long i = 0; i < requests; i++) {
        // Once, and from then on.
        int ways = every || site_at(i)->first == i ? 2 : site_at(i)->last == i;
        for (int way = 0; way < ways; way++, trials++) {
            first_refused = i;
            last_refused = way ? LONG_MAX : i;
            check_holdings(before, run_job(job));
            check_findings();
        }
    }
    printf("%ld %ld %ld\n", requests, trials, error_count);
    return 0;
}
