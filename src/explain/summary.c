// Says where the time and memory go, in a few lines however large the model is.
#include "explain/summary.h"

#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/printable.h"

enum { MOST_OPERATORS = 4, MOST_GROUPS = 5, LONGEST_OPERATOR = 36, LONGEST_NAME = 60 };

static const char digits[] = "0123456789";

// `units` ends in NULL, and each is `factor` times the one before.
static const char *with_unit(struct arena *arena, double number, double factor, const char *const *units)
{
    int unit = 0;
    for (; number >= factor && units[unit + 1]; unit++)
        number /= factor;
    return arena_format(arena, "%.*f %s", unit > 0, number, units[unit]);
}

const char *bytes_text(struct arena *arena, double bytes)
{
    return with_unit(arena, bytes, 1024, (const char *[]){"bytes", "KiB", "MiB", "GiB", NULL});
}

const char *flops_text(struct arena *arena, double flops)
{
    return with_unit(arena, flops, 1000, (const char *[]){"FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP", NULL});
}

void summary_add_kernel(struct summary *summary, struct kernel_cost cost)
{
    LIST_PUSH(summary->text.arena, &summary->kernels, cost);
    summary->time += cost.time;
}

// ---- Time ----

// Of an operator, or of kernels that are alike.
struct part {
    const char *name, *method;
    double share;
    int count, serial;
};

struct parts {
    struct map places;
    LIST(struct part) list;
};

static struct part *add_share(struct arena *arena, struct parts *parts, const char *key, double share)
{
    int *place = map_number(arena, &parts->places, key, strlen(key));
    if (*place < 0) {
        *place = parts->list.count;
        LIST_PUSH(arena, &parts->list, {.name = key, .serial = *place});
    }
    parts->list.items[*place].share += share;
    return &parts->list.items[*place];
}

static int largest_first(const void *left, const void *right)
{
    const struct part *a = left, *b = right;
    return a->share != b->share ? (a->share < b->share) - (a->share > b->share) : a->serial - b->serial;
}

// Returns how many of the first are worth showing.
static int sort_parts(struct parts *parts, int most)
{
    static const double least_share = 0.005;
    int shown = 0;
    if (parts->list.count)
        qsort(parts->list.items, (size_t)parts->list.count, sizeof(struct part), largest_first);
    while (shown < min_int(most, parts->list.count) && parts->list.items[shown].share >= least_share)
        shown++;
    return shown;
}

// The name with a star for each number that `other` does not have in that place, which may be NULL.
static const char *with_stars(struct arena *arena, const char *name, const char *other)
{
    static const char number[] = "0123456789*";
    struct text text = {.arena = arena};
    while (*name) {
        size_t start = strcspn(name, digits), length = strspn(name + start, digits);
        other = other ? other + strcspn(other, number) : NULL;
        size_t others = other ? strspn(other, number) : 0;
        bool is_kept = !length || (others == length && strncmp(name + start, other, length) == 0);
        text_append(&text, name, start + (is_kept ? length : 0));
        text_append(&text, "*", !is_kept);
        name += start + length;
        other = other ? other + others : NULL;
    }
    return text_string(&text);
}

static void write_operators(struct summary *summary)
{
    struct arena *arena = summary->text.arena;
    struct parts operators = {0};
    for (int i = 0; i < summary->kernels.count; i++) {
        const struct kernel_cost *cost = &summary->kernels.items[i];
        for (int j = 0; j < cost->kernel->node_count; j++)
            add_share(arena, &operators, cost->kernel->nodes[j].op_type,
                      cost->kernel->nodes[j].share * cost->time / summary->time);
    }
    for (int i = 0, shown = sort_parts(&operators, MOST_OPERATORS); i < shown; i++)
        text_add(&summary->text, "%s%s %.0f%%%s", i ? ", " : "  By operator: ",
                 printable_within(arena, operators.list.items[i].name, LONGEST_OPERATOR),
                 100 * operators.list.items[i].share, i + 1 < shown ? "" : "\n");
}

// A model repeats its layers, so kernels whose names differ only in numbers get one line.
void write_times(struct summary *summary)
{
    struct arena *arena = summary->text.arena;
    if (!(summary->time > 0))
        return;
    write_operators(summary);
    struct parts groups = {0};
    for (int i = 0; i < summary->kernels.count; i++) {
        const struct trace_kernel *kernel = summary->kernels.items[i].kernel;
        const char *method = *kernel->algorithm ? kernel->algorithm : kernel->kind;
        const char *key = arena_format(arena, "%s %s", method, with_stars(arena, kernel->name, NULL));
        struct part *group = add_share(arena, &groups, key, summary->kernels.items[i].time / summary->time);
        group->name = group->count++ ? with_stars(arena, kernel->name, group->name) : kernel->name;
        group->method = method;
    }
    double rest = 1;
    int others = summary->kernels.count, shown = sort_parts(&groups, MOST_GROUPS), width = 0;
    for (int i = 0; i < shown; i++)
        width = (int)max_int(width, (int64_t)strlen(groups.list.items[i].method) + 1);
    for (int i = 0; i < shown; i++) {
        const struct part *group = &groups.list.items[i];
        text_add(&summary->text, "  %3.0f%% %4d x %-*s %s\n", 100 * group->share, group->count, width,
                 group->method, printable_within(arena, group->name, LONGEST_NAME));
        rest -= group->share;
        others -= group->count;
    }
    if (others)
        text_add(&summary->text, "  %3.0f%% %4d other kernel%s\n", rest > 0 ? 100 * rest : 0, others,
                 others == 1 ? "" : "s");
}

// ---- Memory ----

void write_memory_line(struct summary *summary, double bytes, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_add(&summary->text, "  %11s  ", bytes_text(summary->text.arena, bytes));
    text_add_list(&summary->text, format, arguments);
    text_add(&summary->text, "\n");
    va_end(arguments);
}

void write_weights_and_peak(struct summary *summary, double weight_bytes, double peak_bytes,
                            const struct trace_kernel *kernel)
{
    text_add(&summary->text, "\nMemory\n");
    if (weight_bytes > 0)
        write_memory_line(summary, weight_bytes, "weights, which all runs share");
    if (kernel)
        write_memory_line(summary, peak_bytes, "a run's tensors, at most; in kernel %d, %s", kernel->id,
                          printable_within(summary->text.arena, kernel->name, LONGEST_NAME));
}
