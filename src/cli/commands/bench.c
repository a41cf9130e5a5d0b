// `ingot bench`: measures load time, latency, throughput and peak memory.
#include <stdlib.h>
#include <string.h>

#include "commands/command.h"
#include "session/callers.h"

enum { FEWEST_RUNS = 5, MOST_RUNS = 100000 }; // when the time decides; the samples count as peak memory

static int compare_times(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

// By nearest rank.
static double percentile(const double *sorted, size_t count, size_t percent)
{
    size_t rank = (count * percent + 99) / 100;
    return sorted[rank ? rank - 1 : 0];
}

static json_t *summarise(double *times, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += times[i];
    qsort(times, count, sizeof *times, compare_times);
    return json_pack("{sf sf sf sf sf sf}", "min", times[0], "p50", percentile(times, count, 50), "p90",
                     percentile(times, count, 90), "p99", percentile(times, count, 99), "max",
                     times[count - 1], "mean", sum / (double)count);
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

static void print_measurements(json_t *report)
{
    show(report, "back end     {backend}, {instruction_set}, {threads} thread{threads:s}\n"
                 "kernels      {kernels} ({kernels_compiled} compiled, {cache_hits} from the cache)\n"
                 "load         {load_ms:%.1f} ms\n"
                 "first run    {first_run_ms:%.3f} ms\n"
                 "throughput   {runs_per_second:%.1f} runs a second, from {callers} caller{callers:s}\n");
    if (number_at(report, "batch") > 1)
        show(report, "             {items_per_second:%.1f} items a second, in batches of {batch}\n");
    show(report, "latency      over {runs} runs\n");
    json_t *latency = json_object_get(report, "latency_ms"), *value;
    const char *key;
    json_object_foreach (latency, key, value)
        print_line("  %-10s %.*f ms", key, number_at(latency, "p50") < 0.1 ? 5 : 3, json_number_value(value));
    show(report, "workspace    {workspace_bytes:bytes}");
    print_line("%s", number_at(report, "callers") > 1 ? " for each caller" : "");
    show_if_known(report, "peak memory  {peak_memory_bytes:bytes}\n");
}

void bench_command(const struct arguments *arguments)
{
    struct session *session = session_start(arguments);
    size_t callers = (size_t)arguments->callers, asked = (size_t)arguments->runs;
    struct timed_runs runs = time_callers(session, callers, asked ?: FEWEST_RUNS * callers,
                                          asked ?: MOST_RUNS, arguments->seconds);
    double rate = (double)runs.count / runs.seconds;
    int64_t batch = session_batch(session);
    json_t *report = required(json_pack(
        "{sf sf sI si so sf so so so}", "load_ms", session->load_seconds * 1e3, "first_run_ms",
        session->first_run_seconds * 1e3, "runs", (json_int_t)runs.count, "callers", arguments->callers,
        "batch", batch ? json_integer(batch) : json_null(), "runs_per_second", rate, "items_per_second",
        batch ? json_real(rate * (double)batch) : json_null(), "latency_ms",
        summarise(runs.milliseconds, runs.count), "peak_memory_bytes", peak_memory_bytes()));
    free(runs.milliseconds);
    json_object_update_new(report, model_stats(session->model));
    print_report(report, arguments->json, print_measurements);
    session_end(session);
}
