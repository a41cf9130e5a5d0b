// A compiled library's description and its threads.
#include <stdlib.h>

#include "export/standalone/state.h"
#include "memory/public.h"
#include "os/machine.h"

const char *standalone_error_message(void)
{
    return ingot_error_message();
}

const ingot_port *standalone_input(size_t index)
{
    return index < (size_t)model_program.input_count ? &model_inputs[index] : NULL;
}

const ingot_port *standalone_output(size_t index)
{
    return index < (size_t)model_program.output_count ? &model_outputs[index] : NULL;
}

static bool start_threads(standalone_model *model, int threads, struct error *error)
{
    struct target host = target_host();
    if (!target_runs_here(&model_program.target))
        return fail(error, INGOT_UNSUPPORTED,
                    "the model was compiled for %s, which this processor lacks; compile it with --target %s",
                    target_full_name(&model_program.target), target_full_name(&host));
    if (threads < 0 || threads > MAX_THREADS)
        return fail(error, INGOT_BAD_ARGUMENT, "expected from 0 to %d threads, got %d", MAX_THREADS, threads);
    model->pool = pool_create(threads ?: usable_cores(), error);
    return model->pool != NULL;
}

ingot_status standalone_model_open(int threads, standalone_model **model)
{
    if (!model)
        return api_refuse(INGOT_BAD_ARGUMENT, "the place for the model is NULL");
    struct error error = {0};
    *model = calloc(1, sizeof **model);
    if (*model ? start_threads(*model, threads, &error) : fail_no_memory(&error))
        return INGOT_OK;
    free(*model);
    *model = NULL;
    return api_fail(&error);
}

void standalone_model_close(standalone_model *model)
{
    if (model)
        pool_free(model->pool);
    free(model);
    public_drop_spares();
}

const void *standalone_ingot_entry(uint32_t version)
{
    static const ingot_entry_v2 controls = {
        (ingot_status(*)(void *, size_t))standalone_set_max_run_bytes,
        (ingot_status(*)(void *, ingot_poll *, void *))standalone_set_poll,
        (ingot_status(*)(void *))standalone_cancel,
        (void (*)(void *))standalone_clear_cancel,
    };
    static const ingot_entry_v3 streams = {
        keep_unsettled_state,
        (ingot_status(*)(void *, int64_t))standalone_rewind,
        (void (*)(void *))standalone_reset,
        (int64_t(*)(const void *))standalone_length,
        settle_state,
        ingot_error_code,
        ingot_error_image,
    };
    const void *const tables[] = {NULL, &model_entry, &controls, &streams};
    return version < COUNT_OF(tables) ? tables[version] : NULL;
}
