// Sums events by type, name and kernel, then shares the kernels' time among operators and modules.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "explain/profile/profile.h"

struct totals {
    struct arena *arena;
    struct profile_sums sums;
    bool ceilings;
    struct map types, events, kernels, operators, modules, programs;
    int row_count;
};

static void add_timing(struct timing *timing, struct timing added)
{
    timing->least = timing->calls ? fmin(timing->least, added.least) : added.least;
    timing->most = fmax(timing->most, added.most);
    timing->total += added.total;
    timing->self += added.self;
    timing->calls += added.calls;
}

// Finds the row with that key, or adds a copy of `blank` to the list.
static struct profile_row *row_for(struct totals *totals, struct map *map, const void *key, size_t key_size,
                                   struct row_list *list, const struct profile_row *blank)
{
    void **slot = map_slot(totals->arena, map, key, key_size);
    if (!*slot) {
        struct profile_row *row = NEW(totals->arena, struct profile_row);
        *row = *blank;
        row->serial = totals->row_count++;
        *slot = row;
        LIST_PUSH(totals->arena, list, row);
    }
    return *slot;
}

// ---- Events ----

// Programs are numbered in the order that they are met.
static int program_of(struct totals *totals, const struct trace_kernel *kernel)
{
    int *number = map_number(totals->arena, &totals->programs, &kernel->table, sizeof kernel->table);
    if (*number < 0) {
        *number = totals->sums.memories.count;
        LIST_PUSH(totals->arena, &totals->sums.memories, NULL);
    }
    return *number;
}

static void add_memory(struct totals *totals, const struct trace_memory *memory)
{
    int program = program_of(totals, memory->peak_kernel);
    const struct trace_memory **known = &totals->sums.memories.items[program];
    if (!*known || memory->peak_bytes > (*known)->peak_bytes)
        *known = memory;
}

static void add_to_type(struct totals *totals, const struct profile_event *event, struct timing call,
                        bool nested)
{
    bool special = event->role == INGOT_ROLE_SPECIAL;
    int key[] = {(int)event->type, special};
    struct profile_row blank = {.type = event->type,
                                .role = special ? INGOT_ROLE_SPECIAL : INGOT_ROLE_ORDINARY};
    struct profile_row *row = row_for(totals, &totals->types, key, sizeof key, &totals->sums.types, &blank);
    add_timing(&row->timing, call);
    row->nested += nested ? call.total : 0;
    totals->sums.busy += special ? 0 : call.self;
}

static struct profile_row *kernel_row(struct totals *totals, const struct trace_kernel *kernel)
{
    struct profile_row blank = {
        .name = kernel->name, .kernel = kernel, .program = program_of(totals, kernel)};
    return row_for(totals, &totals->kernels, &kernel, sizeof kernel, &totals->sums.kernels, &blank);
}

static struct profile_row *event_row(struct totals *totals, const struct profile_event *event,
                                     struct profile_row *parent)
{
    if (event->role != INGOT_ROLE_INNER && event->role != INGOT_ROLE_UNIQUE)
        parent = NULL;
    uintptr_t key[] = {(uintptr_t)event->name, event->type, event->role, (uintptr_t)parent};
    struct profile_row blank = {
        .name = event->name, .type = event->type, .role = event->role, .parent = parent};
    bool under_parent = parent && event->role == INGOT_ROLE_INNER;
    blank.depth = under_parent ? parent->depth + 1 : 0;
    return row_for(totals, &totals->events, key, sizeof key,
                   under_parent ? &parent->inner : &totals->sums.events, &blank);
}

// What an event's children need to know about it and the events around it.
struct ancestry {
    struct profile_row *row;    // that their inner events go under
    struct profile_row *kernel; // the innermost
    unsigned types;
};

static void add_thread(struct totals *totals, const struct profile_thread *thread)
{
    int depths = 0;
    for (int i = 0; i < thread->event_count; i++)
        depths = thread->events[i].depth < depths ? depths : thread->events[i].depth + 1;
    struct ancestry *stack = NEW_ARRAY(totals->arena, struct ancestry, depths + 1);

    for (const struct profile_event *event = thread->events; event < thread->events + thread->event_count;
         event++) {
        struct ancestry around = stack[event->depth];
        double duration = (double)(event->end - event->begin);
        struct timing call = {1, duration, (double)event->self, duration, duration};
        add_to_type(totals, event, call, around.types >> event->type & 1);
        if (event->memory)
            add_memory(totals, event->memory);
        struct profile_row *row =
            event->kernel ? kernel_row(totals, event->kernel) : event_row(totals, event, around.row);
        // A kernel's tasks are its own work. The kernels in a loop's body are not.
        call.self = event->kernel ? duration : call.self;
        add_timing(&row->timing, call);
        if (event->kernel) {
            row->device = !row->device || row->device == event->device ? event->device : "several GPUs";
            roofline_add(&row->roofline, event, totals->ceilings);
            if (around.kernel)
                around.kernel->timing.self -= duration;
            else
                totals->sums.kernel_time += duration;
        }
        if (event->role != INGOT_ROLE_SPECIAL)
            stack[event->depth + 1] =
                (struct ancestry){row->depth < MAX_ROW_DEPTH ? row : around.row,
                                  event->kernel ? row : around.kernel, around.types | 1u << event->type};
    }
}

// ---- Operators and modules ----

static void give_share(struct totals *totals, struct row_list *touched, struct profile_row *row, double share,
                       bool own)
{
    if (row->share < 0) {
        row->share = row->own_share = 0;
        LIST_PUSH(totals->arena, touched, row);
    }
    row->share += share;
    row->own_share += own ? share : 0;
}

// "/layer1/layer1.0/Add" is in the modules "/", "/layer1" and "/layer1/layer1.0".
static void share_among_modules(struct totals *totals, struct row_list *touched,
                                const struct trace_node *node)
{
    struct row_list *list = &totals->sums.modules;
    const char *path = *node->module_path ? node->module_path : node->name, *end = path;
    for (int depth = 0; end; depth++) {
        size_t length = (size_t)(end - path);
        struct profile_row *row = row_for(totals, &totals->modules, path, length, list,
                                          &(struct profile_row){.depth = depth, .share = -1});
        if (!row->name)
            row->name = length ? arena_string(totals->arena, path, length) : "/";
        end = *end && depth < MAX_ROW_DEPTH ? strchr(end + 1, '/') : NULL;
        give_share(totals, touched, row, node->share, !end);
        list = &row->inner;
    }
}

// One call of a kernel is one call of each operator and module that it has a node of.
static void share_kernel(struct totals *totals, const struct profile_row *kernel)
{
    struct row_list touched = {0};
    const struct trace_node nameless = {"", "(none)", 1, ""};
    int count = kernel->kernel->node_count;
    const struct trace_node *nodes = count ? kernel->kernel->nodes : &nameless;
    for (const struct trace_node *node = nodes; node < nodes + (count ? count : 1); node++) {
        struct profile_row *row =
            row_for(totals, &totals->operators, node->op_type, strlen(node->op_type), &totals->sums.operators,
                    &(struct profile_row){.name = node->op_type, .share = -1});
        give_share(totals, &touched, row, node->share, true);
        share_among_modules(totals, &touched, node);
    }
    // The kernels inside a loop are shared out by themselves, so the loop brings only its self time.
    const struct timing *whole = &kernel->timing;
    double own = whole->total > 0 ? whole->self / whole->total : 0;
    for (int i = 0; i < touched.count; i++) {
        struct profile_row *row = touched.items[i];
        add_timing(&row->timing, (struct timing){.calls = whole->calls,
                                                 .total = whole->self * row->share,
                                                 .self = whole->self * row->own_share,
                                                 .least = whole->least * own * row->share,
                                                 .most = whole->most * own * row->share});
        row->share = -1;
    }
}

// ---- Order ----

static int largest_first(const void *left, const void *right)
{
    const struct profile_row *a = *(struct profile_row *const *)left,
                             *b = *(struct profile_row *const *)right;
    double difference = (b->timing.total - b->nested) - (a->timing.total - a->nested);
    return difference != 0 ? (difference > 0) - (difference < 0) : a->serial - b->serial;
}

static void sort_rows(struct row_list *rows)
{
    if (rows->count)
        qsort(rows->items, (size_t)rows->count, sizeof(struct profile_row *), largest_first);
    for (int i = 0; i < rows->count; i++)
        sort_rows(&rows->items[i]->inner);
}

struct profile_sums profile_sum(struct arena *arena, const struct ingot_profile *profile, bool ceilings)
{
    struct totals totals = {.arena = arena, .ceilings = ceilings};
    struct profile_sums *sums = &totals.sums;
    for (int i = 0; i < profile->thread_count; i++)
        add_thread(&totals, &profile->threads[i]);
    for (int i = 0; i < sums->kernels.count; i++)
        share_kernel(&totals, sums->kernels.items[i]);
    struct row_list *tables[] = {&sums->types, &sums->events, &sums->kernels, &sums->operators,
                                 &sums->modules};
    for (int i = 0; i < COUNT_OF(tables); i++)
        sort_rows(tables[i]);
    return *sums;
}
