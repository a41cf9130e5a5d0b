// `ingot bench`: measures load time, latency and peak memory.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "commands/command.h"
#include "session/session.h"

enum { FEWEST_RUNS = 5, MOST_RUNS = 100000 }; // when the time decides; the samples count as peak memory

struct samples {
    double *milliseconds;
    size_t count;
};

static int compare_times(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

// The samples come sorted.
static struct samples measure(const struct session *session, const struct arguments *arguments)
{
    size_t fewest = (size_t)arguments->runs ?: FEWEST_RUNS, most = (size_t)arguments->runs ?: MOST_RUNS;
    struct samples samples = {allocate(most, sizeof(double)), 0};
    session_warm_up(session, arguments->seconds);
    double now = seconds_now(), deadline = now + arguments->seconds;
    while (samples.count < fewest || (samples.count < most && now < deadline)) {
        double start = now;
        check(ingot_run(session->context));
        now = seconds_now();
        samples.milliseconds[samples.count++] = (now - start) * 1e3;
    }
    qsort(samples.milliseconds, samples.count, sizeof(double), compare_times);
    return samples;
}

// By nearest rank.
static double percentile(struct samples samples, size_t percent)
{
    size_t rank = (samples.count * percent + 99) / 100;
    return samples.milliseconds[rank ? rank - 1 : 0];
}

static json_t *summarise(struct samples samples)
{
    double sum = 0;
    for (size_t i = 0; i < samples.count; i++)
        sum += samples.milliseconds[i];
    return json_pack("{sf sf sf sf sf sf}", "min", percentile(samples, 0), "p50", percentile(samples, 50),
                     "p90", percentile(samples, 90), "p99", percentile(samples, 99), "max",
                     percentile(samples, 100), "mean", sum / (double)samples.count);
}

// getrusage() would also count the process that started this one. Null where there is no /proc.
static json_t *peak_memory_bytes(void)
{
    static const char field[] = "VmHWM:";
    json_t *bytes = json_null();
    FILE *status = fopen("/proc/self/status", "r");
    if (!status)
        return bytes;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, field, strlen(field)) == 0)
            bytes = json_integer(strtoll(line + strlen(field), NULL, 10) * 1024);
    fclose(status);
    return bytes;
}

static void print_report(json_t *report)
{
    print_line("back end     %s, %s, %.0f thread%s", text_at(report, "backend"),
               text_at(report, "instruction_set"), number_at(report, "threads"),
               number_at(report, "threads") == 1 ? "" : "s");
    print_line("kernels      %.0f (%.0f compiled, %.0f from the cache)", number_at(report, "kernels"),
               number_at(report, "kernels_compiled"), number_at(report, "cache_hits"));
    print_line("load         %.1f ms", number_at(report, "load_ms"));
    print_line("first run    %.3f ms", number_at(report, "first_run_ms"));
    print_line("latency      over %.0f runs", number_at(report, "runs"));
    json_t *latency = json_object_get(report, "latency_ms");
    int decimals = number_at(latency, "p50") < 0.1 ? 5 : 3;
    for (void *entry = json_object_iter(latency); entry; entry = json_object_iter_next(latency, entry))
        print_line("  %-10s %.*f ms", json_object_iter_key(entry), decimals,
                   json_number_value(json_object_iter_value(entry)));
    print("workspace    ");
    print_bytes(number_at(report, "workspace_bytes"));
    if (number_at(report, "peak_memory_bytes") > 0) {
        end_line();
        print("peak memory  ");
        print_bytes(number_at(report, "peak_memory_bytes"));
    }
    end_line();
}

static void bench(const struct arguments *arguments)
{
    struct session session = session_start(arguments);
    struct samples samples = measure(&session, arguments);
    json_t *report =
        required(json_pack("{sf sf sI so so}", "load_ms", session.load_seconds * 1e3, "first_run_ms",
                           session.first_run_seconds * 1e3, "runs", (json_int_t)samples.count, "latency_ms",
                           summarise(samples), "peak_memory_bytes", peak_memory_bytes()));
    json_object_update_new(report, session_stats(&session));
    if (arguments->json)
        print_json(report);
    else
        print_report(report);
    json_decref(report);
    free(samples.milliseconds);
    session_end(&session);
}

const struct command bench_command = {
    .name = "bench",
    .operands = "MODEL [[NAME=]FILE...]",
    .summary = "Measure a model's load time, latency and peak memory",
    .option_groups = SHARED_OPTIONS | TIMING_OPTIONS,
    .takes_inputs = true,
    .run = bench,
};
