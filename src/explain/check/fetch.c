// Loads and runs either program, for some of its tensors.
#include <string.h>

#include "explain/check/check.h"
#include "model/model.h"

static void free_value(void *place)
{
    ingot_value_free(*(ingot_value **)place);
}

ingot_tensor *fetch_tensors(const struct checker *checker, enum side side, const char *const *names,
                            int count)
{
    struct arena *arena = checker->fetched;
    ingot_options options = checker->analysis->options;
    options.outputs = names;
    options.output_count = (size_t)count;
    options.no_optimize |= side == PLAIN;
    options.precision = side == LOWERED ? options.precision : INGOT_PRECISION_EXACT;
    options.no_jit |= side == PLAIN;
    // Not every tensor within a model can be joined from several devices, so the first is checked.
    options.device =
        side == PLAIN ? "cpu" : arena_string(arena, options.device, strcspn(options.device, ","));
    options.pin_count = side == PLAIN ? 0 : options.pin_count;

    int cut_count = side == PLAIN ? 0 : checker->cuts.count;
    LIST(ingot_named_tensor) inputs = {0};
    for (size_t i = 0; i < checker->input_count; i++)
        LIST_PUSH(arena, &inputs, checker->inputs[i]);
    for (int i = 0; i < cut_count; i++)
        LIST_PUSH(arena, &inputs, checker->cuts.items[i]->plain_input);
    ingot_value **values = NEW_ARRAY(arena, ingot_value *, count);
    for (int i = 0; i < count; i++)
        arena_defer(arena, free_value, (void *)&values[i]);

    ingot_model *model;
    ingot_run_options run = {sizeof run, .poll = options.poll, .poll_argument = options.poll_argument};
    ingot_status status = load_edited((struct onnx_source){.path = checker->analysis->path}, &options,
                                      (struct model_edit){cut_count ? apply_cuts : NULL, checker}, &model);
    if (status == INGOT_OK)
        status =
            ingot_model_run(model, inputs.items, (size_t)inputs.count, NULL, values, (size_t)count, &run);
    ingot_model_free(model);
    if (status != INGOT_OK)
        throw_error(status, "the %s program: %s", side == PLAIN ? "plain" : "optimised",
                    ingot_error_message());
    ingot_tensor *tensors = NEW_ARRAY(arena, ingot_tensor, count);
    for (int i = 0; i < count; i++)
        tensors[i] = *ingot_value_tensor(values[i]);
    return tensors;
}

int fill_batch(struct probe *const *probes, int begin, int count, const char **names)
{
    // Unless a single tensor is larger. Two batches and one model are in memory at a time.
    enum { BATCH_BYTES = 128 << 20 };
    int end = begin;
    for (size_t bytes = 0; end < count && (end == begin || bytes + probes[end]->bytes <= BATCH_BYTES);
         end++) {
        bytes += probes[end]->bytes;
        names[end] = probes[end]->name;
    }
    return end;
}
