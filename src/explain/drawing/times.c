// Finds a graph's kernels in a profile, which may hold other models and variants too.
#include <string.h>

#include "base/printable.h"
#include "compiler/ir/kernel.h"
#include "explain/drawing/draw.h"

static int integer_at(const json_t *row, const char *key)
{
    return (int)json_integer_value(json_object_get(row, key));
}

static bool has_text(struct arena *arena, const json_t *row, const char *key, const char *text)
{
    return strcmp(printable(arena, json_string_value(json_object_get(row, key))), printable(arena, text)) ==
           0;
}

static bool is_of_module(struct arena *arena, const json_t *row, const struct module *module)
{
    if (integer_at(row, "id") >= module->kernels.count)
        return false;
    const struct kernel *kernel = module->kernels.items[integer_at(row, "id")];
    const char *name = source_of(module, kernel_chief(kernel)).name;
    return has_text(arena, row, "kind", kernel_kind_name(kernel)) &&
           (!*name || has_text(arena, row, "name", name));
}

static int find_program(struct arena *arena, const json_t *rows, const struct module *module)
{
    struct map others = {0};
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (!is_of_module(arena, json_array_get(rows, i), module))
            map_put_id(arena, &others, integer_at(json_array_get(rows, i), "program"), rows);
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (!map_get_id(&others, integer_at(json_array_get(rows, i), "program")))
            return integer_at(json_array_get(rows, i), "program");
    throw_error(INGOT_BAD_ARGUMENT,
                "the profile holds no run of these kernels; it must be of this model with "
                "these options, on inputs that do not specialise it");
}

const double *kernel_times(struct arena *arena, json_t *tables, const struct graph *graph)
{
    const json_t *rows = json_object_get(tables, "kernels");
    int program = find_program(arena, rows, graph->module), count = graph->module->kernels.count;
    double *seconds = NEW_ARRAY(arena, double, count);
    int *calls = NEW_ARRAY(arena, int, count), runs = 1;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (integer_at(row, "program") != program)
            continue;
        seconds[integer_at(row, "id")] = json_number_value(json_object_get(row, "self_seconds"));
        calls[integer_at(row, "id")] = integer_at(row, "calls");
    }
    // A kernel in a loop or a branch has any number of calls, and one in the model's graph has one a run.
    for (int i = 0; i < graph->kernels.count; i++)
        runs = (int)max_int(runs, calls[graph->kernels.items[i]->id]);
    for (int id = 0; id < count; id++)
        seconds[id] /= runs;
    set_integer(tables, "program", program);
    set_integer(tables, "runs", runs);
    return seconds;
}
