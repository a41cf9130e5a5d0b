// Finds when the planner has read each large constant for the last time, so that its memory can be freed
// while the program's weights grow. Time counts nodes in the order in which they are planned.
#include <stdlib.h>

#include "compiler/plan/planner.h"

// Freeing a range splits its mapping, and a process may have 65,530 of those.
enum { LEAST_BYTES = 256 << 10 };

struct use {
    const char *start, *end;
    int time;
};

struct last_uses {
    struct arena *arena;
    int *node_times, *value_times; // by id
    int now;
    LIST(struct use) uses;
    int passed;
};

// A nested graph is planned before the node that holds it is done.
static void time_nodes(struct last_uses *last, const struct graph *graph)
{
    for (int i = 0; i < graph->nodes.count; i++) {
        const struct node *node = graph->nodes.items[i];
        for (int j = 0; j < node_graph_count(node); j++)
            time_nodes(last, node->attributes.control.graphs[j]);
        last->node_times[node->id] = ++last->now;
    }
}

// All of a kernel is planned at its root, and all of a chain at the root of its last link.
static void delay_to_root(struct last_uses *last, const struct kernel *kernel, int time)
{
    for (int i = 0; i < kernel->nodes.count; i++) {
        int *own = &last->node_times[kernel->nodes.items[i]->id];
        *own = (int)max_int(*own, time);
    }
    for (int i = 0; i < kernel->links.count; i++)
        delay_to_root(last, kernel->links.items[i], time);
}

static void note_use(struct last_uses *last, const struct value *value, int time)
{
    if (value_is_constant(value))
        LIST_PUSH(last->arena, &last->uses,
                  {value->data, (const char *)value->data + value_bytes(value), time});
    else
        last->value_times[value->id] = (int)max_int(last->value_times[value->id], time);
}

// A view is read through by whatever reads its result.
static void note_uses(struct last_uses *last, const struct graph *graph, int end_time)
{
    for (int i = 0; i < graph->kernels.count; i++)
        delay_to_root(last, graph->kernels.items[i], last->node_times[graph->kernels.items[i]->root->id]);
    for (int i = 0; i < graph->outputs.count; i++)
        note_use(last, graph->outputs.items[i].value, end_time);
    for (int i = graph->nodes.count - 1; i >= 0; i--) {
        const struct node *node = graph->nodes.items[i];
        int time = last->node_times[node->id];
        for (int j = 0; j < node->output_count && op_info(node->op)->class == CLASS_VIEW; j++)
            time = (int)max_int(time, last->value_times[node->outputs[j]->id]);
        for (int j = 0; j < node->input_count; j++)
            note_use(last, node->inputs[j], time);
        for (int j = 0; j < node_graph_count(node); j++)
            note_uses(last, node->attributes.control.graphs[j], time);
    }
}

static int compare_starts(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const struct use *)left)->start,
              b = (uintptr_t)((const struct use *)right)->start;
    return (a > b) - (a < b);
}

static int compare_times(const void *left, const void *right)
{
    return ((const struct use *)left)->time - ((const struct use *)right)->time;
}

// Constants may share their bytes, so those that overlap become one use.
static void merge_uses(struct last_uses *last)
{
    struct use *uses = last->uses.items;
    qsort(uses, (size_t)last->uses.count, sizeof *uses, compare_starts);
    int kept = 0;
    for (int i = 0; i < last->uses.count;) {
        struct use merged = uses[i];
        for (i++; i < last->uses.count && uses[i].start < merged.end; i++) {
            merged.end = uses[i].end > merged.end ? uses[i].end : merged.end;
            merged.time = (int)max_int(merged.time, uses[i].time);
        }
        if (merged.end - merged.start >= LEAST_BYTES)
            uses[kept++] = merged;
    }
    last->uses.count = kept;
    qsort(uses, (size_t)kept, sizeof *uses, compare_times);
}

struct last_uses *find_last_uses(const struct graph *graph)
{
    const struct module *module = graph->module;
    struct last_uses *last = NEW(module->pass_arena, struct last_uses);
    *last = (struct last_uses){.arena = module->pass_arena,
                               .node_times = NEW_ARRAY(module->pass_arena, int, module->node_count + 1),
                               .value_times = NEW_ARRAY(module->pass_arena, int, module->value_count + 1)};
    time_nodes(last, graph);
    note_uses(last, graph, last->now + 1);
    if (last->uses.count)
        merge_uses(last);
    last->now = 0;
    return last;
}

void pass_last_uses(struct planner *planner)
{
    struct last_uses *last = planner->weights->last_uses;
    last->now++;
    for (; last->passed < last->uses.count && last->uses.items[last->passed].time <= last->now;
         last->passed++) {
        const struct use *use = &last->uses.items[last->passed];
        if (planner->options->done_with)
            planner->options->done_with(planner->options->argument, use->start,
                                        (size_t)(use->end - use->start));
    }
}
