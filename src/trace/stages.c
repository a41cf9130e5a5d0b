// Keeps the compile events of one compilation, and sums them by stage.
#include "trace/stages.h"

#include <stdlib.h>

#include "base/map.h"
#include "trace/trace.h"

enum { NO_STAGE = -1, NOT_COUNTED = -1 };

struct stage_call {
    struct trace_record record; // its `end` is 0 while it is open
    uint64_t inner_ticks;
    int parent;
    int nodes_before, nodes_after;
};

struct batch_call {
    struct trace_record record;
    const char *const *functions;
    const size_t *lengths;
    int function_count;
};

struct stage_log {
    struct arena *arena;
    LIST(struct stage_call) calls;
    LIST(struct batch_call) batches;
    int open;
    struct clock_mark created, last_event;
};

struct stage_log *stage_log_create(struct arena *arena)
{
    struct stage_log *log = NEW(arena, struct stage_log);
    log->arena = arena;
    log->open = NO_STAGE;
    log->created = clock_mark_now();
    return log;
}

uint64_t stage_clock(void)
{
    return trace_ticks();
}

static struct trace_record compile_record(const char *name, ingot_event_role role, uint64_t begin)
{
    return (struct trace_record){.begin = begin,
                                 .name = name,
                                 .type = INGOT_EVENT_COMPILE,
                                 .level = INGOT_OPERATOR_LEVEL,
                                 .role = (uint8_t)role,
                                 .form = RECORD_CONSTANT};
}

static void finish(struct stage_log *log, struct trace_record *record, uint64_t end)
{
    record->end = end > record->begin ? end : record->begin;
    log->last_event = clock_mark_now();
    trace_submit(record, (struct kernel_work){0});
}

void stage_begin(struct stage_log *log, const char *name)
{
    if (!log)
        return;
    struct stage_call call = {.record = compile_record(name, INGOT_ROLE_ORDINARY, trace_ticks()),
                              .parent = log->open,
                              .nodes_before = NOT_COUNTED,
                              .nodes_after = NOT_COUNTED};
    LIST_PUSH(log->arena, &log->calls, call);
    log->open = log->calls.count - 1;
}

void stage_end(struct stage_log *log)
{
    if (!log || log->open == NO_STAGE)
        return;
    struct stage_call *call = &log->calls.items[log->open];
    finish(log, &call->record, trace_ticks());
    log->open = call->parent;
    if (call->parent != NO_STAGE)
        log->calls.items[call->parent].inner_ticks += call->record.end - call->record.begin;
}

void stage_count_nodes(struct stage_log *log, int before, int after)
{
    if (!log || log->open == NO_STAGE)
        return;
    log->calls.items[log->open].nodes_before = before;
    log->calls.items[log->open].nodes_after = after;
}

void stage_add_batch(struct stage_log *log, uint64_t begin, uint64_t end, const char *const *functions,
                     const size_t *lengths, int count)
{
    if (!log)
        return;
    const char **copies = NEW_ARRAY(log->arena, const char *, count);
    for (int i = 0; i < count; i++)
        copies[i] = arena_text(log->arena, functions[i]);
    struct batch_call batch = {compile_record("compiler batch", INGOT_ROLE_SPECIAL, begin), copies,
                               arena_copy(log->arena, lengths, (size_t)count * sizeof *lengths), count};
    finish(log, &batch.record, end);
    LIST_PUSH(log->arena, &log->batches, batch);
}

static double to_seconds(const struct stage_log *log, int64_t ticks)
{
    return (double)ticks * clock_nanoseconds_per_tick(log->created, log->last_event) * 1e-9;
}

static void add_to_row(struct stage_row *row, const struct stage_log *log, const struct stage_call *call)
{
    row->calls++;
    row->seconds += to_seconds(log, (int64_t)(call->record.end - call->record.begin - call->inner_ticks));
    if (row->nodes_before == NOT_COUNTED)
        row->nodes_before = call->nodes_before;
    if (call->nodes_after != NOT_COUNTED)
        row->nodes_after = call->nodes_after;
}

int stage_rows(const struct stage_log *log, struct arena *arena, struct stage_row **rows)
{
    *rows = NEW_ARRAY(arena, struct stage_row, log->calls.count);
    struct map by_name = {0};
    int count = 0;
    for (int i = 0; i < log->calls.count; i++) {
        const struct stage_call *call = &log->calls.items[i];
        if (!call->record.end)
            continue;
        struct stage_row *row = map_get_name(&by_name, call->record.name);
        if (!row) {
            row = &(*rows)[count++];
            *row = (struct stage_row){call->record.name, 0, 0, NOT_COUNTED, NOT_COUNTED};
            map_put_name(arena, &by_name, row->name, row);
        }
        add_to_row(row, log, call);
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
    *batches = NEW_ARRAY(arena, struct stage_batch, log->batches.count);
    for (int i = 0; i < log->batches.count; i++) {
        const struct batch_call *call = &log->batches.items[i];
        double seconds = to_seconds(log, (int64_t)(call->record.end - call->record.begin));
        (*batches)[i] = (struct stage_batch){seconds, call->functions, call->lengths, call->function_count};
    }
    qsort(*batches, (size_t)log->batches.count, sizeof **batches, slowest_first);
    return log->batches.count;
}
