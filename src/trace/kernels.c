// Tables of kernel descriptions.
#include "trace/kernels.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "trace/profiler.h"

static const char *copy_text(struct arena *arena, const char *text)
{
    return text ? arena_text(arena, text) : "";
}

struct trace_kernel trace_kernel_copy(struct arena *arena, const struct trace_kernel *kernel)
{
    struct trace_node *nodes = NEW_ARRAY(arena, struct trace_node, kernel->node_count);
    for (int i = 0; i < kernel->node_count; i++) {
        nodes[i].name = copy_text(arena, kernel->nodes[i].name);
        nodes[i].op_type = copy_text(arena, kernel->nodes[i].op_type);
        nodes[i].module_path = copy_text(arena, kernel->nodes[i].module_path);
        nodes[i].share = kernel->nodes[i].share;
    }
    struct trace_kernel copy = *kernel;
    copy.name = copy_text(arena, kernel->name);
    copy.kind = copy_text(arena, kernel->kind);
    copy.algorithm = copy_text(arena, kernel->algorithm);
    copy.nodes = nodes;
    return copy;
}

void kernel_table_destroy(struct kernel_table *table)
{
    arena_free(&table->arena);
    free(table);
}

static void retire(void *table)
{
    if (!profiler_keep_table(table))
        kernel_table_destroy(table);
}

struct kernel_table *kernel_table_create(struct arena *owner, const struct trace_kernel *kernels, int count)
{
    static _Atomic uint64_t tables_made;
    struct kernel_table *table = calloc(1, sizeof *table);
    if (!table)
        throw_error(INGOT_NO_MEMORY, "out of memory");
    arena_defer(owner, retire, table);

    uint64_t number = ++tables_made;
    struct trace_kernel *copies = NEW_ARRAY(&table->arena, struct trace_kernel, count);
    for (int i = 0; i < count; i++) {
        copies[i] = trace_kernel_copy(&table->arena, &kernels[i]);
        copies[i].table = number;
    }
    table->kernels = copies;
    table->count = count;
    return table;
}
