// Describes a loaded model: what compiling it took, and what runs it.
#include <string.h>

#include "base/printable.h"
#include "base/status.h"
#include "compiler/placements.h"
#include "explain/describe.h"
#include "io/result.h"
#include "model/from_library.h"

static json_t *node_count(int count)
{
    return count < 0 ? json_null() : json_integer(count);
}

static void add_slowest(json_t *list, const struct compile_times *times)
{
    for (const struct slow_function *slow = times->slowest; slow < times->slowest + times->slow_count;
         slow++) {
        json_t *function = add_item(
            list, json_pack("{s[] si so ss sf sI sf si}", "ids", "kernel_count", slow->kernel_count, "name",
                            json_text(slow->name), "kind", slow->kind, "estimated_seconds", slow->seconds,
                            "source_bytes", (json_int_t)slow->source_bytes, "batch_seconds",
                            slow->batch_seconds, "batch_functions", slow->batch_functions));
        for (int i = 0; i < slow->kernel_count && i < MAX_KERNEL_IDS; i++)
            add_item(json_object_get(function, "ids"), json_integer(slow->kernel_ids[i]));
    }
}

static void set_times(json_t *stats, const struct compile_times *times)
{
    json_t *seconds = set_member(stats, "compile_seconds", json_object());
    json_t *total = set_member(stats, "compile_total_seconds", json_real(0));
    json_t *stages = add_list(stats, "compile_stages");
    // A compiled library has no stages, not even "other".
    for (int i = 0; i < times->stage_count + (times->other.name != NULL); i++) {
        const struct stage_row *row = i < times->stage_count ? &times->stages[i] : &times->other;
        json_real_set(total, json_real_value(total) + row->seconds);
        set_member(seconds, row->name, json_real(row->seconds));
        add_item(stages, json_pack("{ss si sf so so}", "name", row->name, "calls", row->calls, "seconds",
                                   row->seconds, "nodes_before", node_count(row->nodes_before), "nodes_after",
                                   node_count(row->nodes_after)));
    }
    set_members(stats, json_pack("{si si si}", "kernels_generated", times->generated, "kernels_reused",
                                 times->reused, "compiler_runs", times->compiler_runs));
    add_slowest(add_list(stats, "slowest_to_compile"), times);
}

static void add_library_stats(const ingot_model *model, json_t *stats)
{
    const ingot_entry_v1 *entry = model->library->entry;
    set_text(stats, "backend_reason", "a compiled library holds native code for every kernel");
    set_text(stats, "instruction_set", entry->instruction_set);
    json_t *library = set_member(stats, "library",
                                 json_pack("{so so so si sI}", "name", json_text(entry->name),
                                           "ingot_version", json_text(entry->ingot_version),
                                           "instruction_set", json_text(entry->instruction_set), "kernels",
                                           model->kernels, "weight_bytes", (json_int_t)entry->weight_bytes));
    set_ports(library, model);
}

static const char *why_on_gpu(struct arena *arena, const struct placement_summary *summary, const char *gpu)
{
    int count = summary->fallbacks.count;
    const struct fallback *first = summary->fallbacks.items;
    if (!count)
        return arena_format(arena, "%s was asked for", gpu);
    return arena_format(arena, "%s was asked for, but %d node%s on the host, such as '%s' (%s): %s", gpu,
                        count, count == 1 ? " runs" : "s run", printable(arena, first->node),
                        printable(arena, first->op), first->reason);
}

static void set_placement(struct arena *arena, json_t *stats, const ingot_model *model)
{
    const char *gpu = gpu_of_options(&model->options);
    set_text(stats, "device", model->placement.device ?: model->options.device);
    set_integer(stats, "transfers", model->placement.transfers);
    set_integer(stats, "device_weight_bytes", model->placement.weight_bytes);
    set_fallbacks(stats, &model->placement);
    if (gpu) {
        set_text(stats, "backend", arena_string(arena, gpu, strcspn(gpu, ":")));
        set_text(stats, "backend_reason", why_on_gpu(arena, &model->placement, gpu));
    }
}

static const char *describe_stats(struct arena *arena, void *argument)
{
    const ingot_model *model = argument;
    json_t *stats = keep_json(arena, json_object());
    const char *obstacle = model->options.no_jit ? "the evaluator was asked for" : model->jit_failure;
    set_members(stats,
                json_pack("{si si si si ss so sI si ss}", "kernels", model->kernels, "kernels_compiled",
                          model->kernels_compiled, "cache_hits", model->cache_hits, "specialisations",
                          model->specialisations, "backend", obstacle ? "evaluator" : "jit", "backend_reason",
                          json_text(obstacle ? obstacle : "every fused kernel has native code"),
                          "workspace_bytes", (json_int_t)model->workspace_bytes, "threads",
                          model->options.threads, "instruction_set", target_host().name));
    set_member(stats, "cache_problem", model->cache_problem ? json_text(model->cache_problem) : json_null());
    if (model->library)
        add_library_stats(model, stats);
    else
        set_integer(stats, "threads_at_once", pool_threads_at_once(model->pool));
    set_times(stats, &model->compile_times);
    set_placement(arena, stats, model);
    return serialize_json(arena, stats, 0);
}

ingot_status ingot_model_stats(const ingot_model *model, char **json)
{
    if (!model || !json)
        return api_refuse(INGOT_BAD_ARGUMENT, "the model or the place for its statistics is NULL");
    model_lock(model);
    ingot_status status = return_text(describe_stats, (void *)model, json);
    model_unlock(model);
    return status;
}
