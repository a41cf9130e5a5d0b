// `ingot bench`: measures load time, latency and peak memory.
#include <stdlib.h>
#include <string.h>

#include "commands/command.h"
#include "session/session.h"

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
                 "latency      over {runs} runs\n");
    json_t *latency = json_object_get(report, "latency_ms"), *value;
    const char *key;
    json_object_foreach (latency, key, value)
        print_line("  %-10s %.*f ms", key, number_at(latency, "p50") < 0.1 ? 5 : 3, json_number_value(value));
    show(report, "workspace    {workspace_bytes:bytes}\n");
    show_if_known(report, "peak memory  {peak_memory_bytes:bytes}\n");
}

void bench_command(const struct arguments *arguments)
{
    struct session *session = session_start(arguments);
    size_t fewest = (size_t)arguments->runs ?: FEWEST_RUNS, most = (size_t)arguments->runs ?: MOST_RUNS;
    AUTO_FREE double *times = allocate(most, sizeof *times);
    session_warm_up(session, arguments->seconds);
    size_t runs = session_repeat(session, fewest, most, arguments->seconds, times);
    json_t *latency = summarise(times, runs);
    json_t *report =
        required(json_pack("{sf sf sI so so}", "load_ms", session->load_seconds * 1e3, "first_run_ms",
                           session->first_run_seconds * 1e3, "runs", (json_int_t)runs, "latency_ms", latency,
                           "peak_memory_bytes", peak_memory_bytes()));
    json_object_update_new(report, model_stats(session->model));
    print_report(report, arguments->json, print_measurements);
    session_end(session);
}
