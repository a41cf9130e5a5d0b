// Sums the time of one compilation by stage.
#include "trace/stages.h"

#include <stdlib.h>
#include <string.h>

#include "trace/trace.h"

enum { NOT_COUNTED = -1 };

struct open_stage {
    int row;
    uint64_t begin, inner_ticks;
};

// Its seconds are ticks until they are asked for.
struct stage_log {
    struct arena *arena;
    LIST(struct stage_row) rows;
    LIST(struct stage_batch) batches;
    LIST(struct open_stage) open; // the innermost last
    struct clock_mark created;
};

struct stage_log *stage_log_create(struct arena *arena)
{
    struct stage_log *log = NEW(arena, struct stage_log);
    *log = (struct stage_log){.arena = arena, .created = clock_mark_now()};
    return log;
}

// Returns its ticks.
static uint64_t submit(const char *name, ingot_event_role role, uint64_t begin, uint64_t end)
{
    end = end > begin ? end : begin;
    trace_submit(&(struct trace_record){.begin = begin,
                                        .end = end,
                                        .name = name,
                                        .type = INGOT_EVENT_COMPILE,
                                        .level = INGOT_OPERATOR_LEVEL,
                                        .role = (uint8_t)role});
    return end - begin;
}

void stage_begin(struct stage_log *log, const char *name)
{
    if (!log)
        return;
    int row = 0;
    while (row < log->rows.count && strcmp(log->rows.items[row].name, name) != 0)
        row++;
    if (row == log->rows.count)
        LIST_PUSH(log->arena, &log->rows, {name, 0, 0, NOT_COUNTED, NOT_COUNTED});
    LIST_PUSH(log->arena, &log->open, {row, trace_ticks(), 0});
}

void stage_end(struct stage_log *log)
{
    if (!log || !log->open.count)
        return;
    struct open_stage stage = log->open.items[--log->open.count];
    struct stage_row *row = &log->rows.items[stage.row];
    uint64_t ticks = submit(row->name, INGOT_ROLE_ORDINARY, stage.begin, trace_ticks());
    row->calls++;
    row->seconds += (double)(int64_t)(ticks - stage.inner_ticks);
    if (log->open.count)
        log->open.items[log->open.count - 1].inner_ticks += ticks;
}

void stage_count_nodes(struct stage_log *log, int before, int after)
{
    if (!log || !log->open.count)
        return;
    struct stage_row *row = &log->rows.items[log->open.items[log->open.count - 1].row];
    if (row->nodes_before == NOT_COUNTED)
        row->nodes_before = before;
    row->nodes_after = after;
}

void stage_add_batch(struct stage_log *log, uint64_t begin, uint64_t end, const char *const *functions,
                     const char *const *sources, int count)
{
    if (!log)
        return;
    const char **names = NEW_ARRAY(log->arena, const char *, count);
    size_t *lengths = NEW_ARRAY(log->arena, size_t, count);
    for (int i = 0; i < count; i++) {
        names[i] = arena_text(log->arena, functions[i]);
        lengths[i] = strlen(sources[i]);
    }
    uint64_t ticks = submit("compiler batch", INGOT_ROLE_SPECIAL, begin, end);
    LIST_PUSH(log->arena, &log->batches, {(double)ticks, names, lengths, count});
}

static double seconds_per_tick(const struct stage_log *log)
{
    return clock_nanoseconds_per_tick(log->created, clock_mark_now()) * 1e-9;
}

int stage_rows(const struct stage_log *log, struct arena *arena, struct stage_row **rows)
{
    *rows = NEW_ARRAY(arena, struct stage_row, log->rows.count);
    double scale = seconds_per_tick(log);
    int count = 0;
    for (int i = 0; i < log->rows.count; i++) {
        if (!log->rows.items[i].calls)
            continue;
        (*rows)[count] = log->rows.items[i];
        (*rows)[count++].seconds *= scale;
    }
    return count;
}

static int slowest_first(const void *left, const void *right)
{
    const struct stage_batch *a = left, *b = right;
    return (a->seconds < b->seconds) - (a->seconds > b->seconds);
}

int stage_batches(const struct stage_log *log, struct arena *arena, struct stage_batch **batches)
{
    *batches = LIST_COPY(arena, log->batches);
    double scale = seconds_per_tick(log);
    for (int i = 0; i < log->batches.count; i++)
        (*batches)[i].seconds *= scale;
    qsort(*batches, (size_t)log->batches.count, sizeof **batches, slowest_first);
    return log->batches.count;
}
