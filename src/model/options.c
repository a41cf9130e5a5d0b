// Checks and copies options and tensors.
#include "model/options.h"

#include <stdlib.h>
#include <string.h>

#include "base/versioned.h"
#include "model/preprocess.h"
#include "os/environment.h"
#include "os/machine.h"

static const char *copy_name(struct arena *arena, const char *name)
{
    if (!name)
        throw_error(INGOT_BAD_ARGUMENT, "a name in the options is NULL");
    return arena_string(arena, name, strlen(name));
}

ingot_tensor copy_tensor(struct arena *arena, const ingot_tensor *tensor, bool contents)
{
    int64_t count = 0;
    count_elements(tensor->rank, tensor->shape, &count);
    ingot_tensor copy = {tensor->type, tensor->rank,
                         arena_copy(arena, tensor->shape, (size_t)tensor->rank * sizeof(int64_t)), NULL};
    if (!contents)
        return copy;
    const char **strings = copy.data =
        arena_copy(arena, tensor->data, (size_t)count * type_size(tensor->type));
    for (int64_t i = 0; i < count && tensor->type == INGOT_STRING; i++)
        strings[i] = copy_name(arena, strings[i]);
    return copy;
}

int choose_threads(int wanted)
{
    if (wanted < 0 || wanted > MAX_THREADS)
        throw_error(INGOT_BAD_ARGUMENT, "expected from 0 to %d threads, got %d", MAX_THREADS, wanted);
    const char *setting = wanted ? NULL : environment_value("INGOT_THREADS");
    if (setting) {
        char *end;
        long number = strtol(setting, &end, 10);
        if (*end || number < 0 || number > MAX_THREADS)
            throw_error(INGOT_BAD_ARGUMENT, "INGOT_THREADS: expected a number from 0 to %d, got '%s'",
                        MAX_THREADS, setting);
        wanted = (int)number;
    }
    return wanted ? wanted : usable_cores();
}

static void *copy_array(struct arena *arena, const void *items, size_t count, size_t size)
{
    if (count && !items)
        throw_error(INGOT_BAD_ARGUMENT, "a list in the options is NULL, but its count is %zu", count);
    void *copy = arena_alloc(arena, count, size);
    return count ? memcpy(copy, items, count * size) : copy;
}

static const ingot_named_tensor *copy_tensors(struct arena *arena, const ingot_named_tensor *given,
                                              size_t count, const char *what)
{
    ingot_named_tensor *tensors = copy_array(arena, given, count, sizeof *tensors);
    for (size_t i = 0; i < count; i++) {
        struct error error = {0};
        tensors[i].name = copy_name(arena, tensors[i].name);
        if (!check_tensor(&tensors[i].tensor, what, tensors[i].name, &(size_t){0}, &error))
            rethrow(&error);
        tensors[i].tensor = copy_tensor(arena, &tensors[i].tensor, true);
    }
    return tensors;
}

static void check_precision(const ingot_options *options)
{
    if ((unsigned)options->precision > INGOT_PRECISION_BFLOAT16)
        throw_error(INGOT_BAD_ARGUMENT, "there is no precision %d", (int)options->precision);
    if (options->precision != INGOT_PRECISION_EXACT && options->no_optimize)
        throw_error(INGOT_BAD_ARGUMENT, "a lower precision rewrites the model, so it needs optimisation on");
}

ingot_options copy_options(struct arena *arena, const ingot_options *options)
{
    ingot_options copy = INGOT_OPTIONS_INIT;
    read_versioned_or_throw(&copy, sizeof copy, options, "INGOT_OPTIONS_INIT");
    check_precision(&copy);
    copy.device = copy_name(arena, copy.device ?: "cpu");
    ingot_pin *pins = copy_array(arena, copy.pins, copy.pin_count, sizeof *pins);
    for (size_t i = 0; i < copy.pin_count; i++)
        pins[i] = (ingot_pin){copy_name(arena, pins[i].node), copy_name(arena, pins[i].device)};
    copy.pins = pins;
    copy.threads = choose_threads(copy.threads);

    ingot_dim_size *dims = copy_array(arena, copy.dims, copy.dim_count, sizeof *dims);
    for (size_t i = 0; i < copy.dim_count; i++)
        dims[i].name = copy_name(arena, dims[i].name);
    const char **outputs = copy_array(arena, copy.outputs, copy.output_count, sizeof *outputs);
    for (size_t i = 0; i < copy.output_count; i++)
        outputs[i] = copy_name(arena, outputs[i]);
    copy.constants = copy_tensors(arena, copy.constants, copy.constant_count, "constant");
    copy.initializers = copy_tensors(arena, copy.initializers, copy.initializer_count, "initializer");
    copy.data_folder = copy.data_folder && *copy.data_folder ? copy_name(arena, copy.data_folder) : NULL;
    copy.preprocess = copy_preprocess(arena, copy.preprocess);
    copy.dims = dims;
    copy.outputs = outputs;
    return copy;
}

struct lower_options lower_options_of(const ingot_options *options)
{
    return (struct lower_options){.dims = options->dims,
                                  .dim_count = options->dim_count,
                                  .ignore_unknown_dims = options->ignore_unknown_names,
                                  .constants = options->constants,
                                  .constant_count = options->constant_count,
                                  .outputs = options->outputs,
                                  .output_count = options->output_count};
}
