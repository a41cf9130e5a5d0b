// Runs, and their options.
#include <pthread.h>

#include "session.h"

struct run_options {
    atomic_bool terminate;
    int verbosity, severity;
    json_t *tag, *entries;
};

static status CreateRunOptions(struct run_options **made)
{
    return make_object(&(struct run_options){.severity = -1}, sizeof **made, (void *)made);
}

static void ReleaseRunOptions(struct run_options *options)
{
    if (!options)
        return;
    json_decref(options->tag);
    json_decref(options->entries);
    free(options);
}

#define LEVEL(name, member) \
    static status RunOptionsSetRunLog##name##Level(struct run_options *options, int level) \
    { \
        options->member = level; \
        return NULL; \
    } \
    static status RunOptionsGetRunLog##name##Level(const struct run_options *options, int *level) \
    { \
        *level = options->member; \
        return NULL; \
    }
LEVEL(Verbosity, verbosity)
LEVEL(Severity, severity)

static status RunOptionsSetRunTag(struct run_options *options, const char *tag)
{
    json_decref(options->tag);
    options->tag = json_string_nocheck(tag ?: "");
    return options->tag ? NULL : no_memory();
}

static status RunOptionsGetRunTag(const struct run_options *options, const char **tag)
{
    *tag = json_string_value(options->tag) ?: "";
    return NULL;
}

// Each of ONNX Runtime's is about its own memory or another provider.
static status AddRunConfigEntry(struct run_options *options, const char *key, const char *value)
{
    options->entries = options->entries ?: json_object();
    return json_object_set_new_nocheck(options->entries, key, json_string_nocheck(value)) ? no_memory()
                                                                                          : NULL;
}

static const char *GetRunConfigEntry(const struct run_options *options, const char *key)
{
    return json_string_value(json_object_get(options->entries, key));
}

static status RunOptionsSetTerminate(struct run_options *options)
{
    options->terminate = true;
    return NULL;
}

static status RunOptionsUnsetTerminate(struct run_options *options)
{
    options->terminate = false;
    return NULL;
}

// ---- Running ----

static int must_terminate(void *options)
{
    return options && ((const struct run_options *)options)->terminate;
}

// ONNX Runtime takes one element of any shape for a scalar.
static ingot_tensor input_tensor(const struct session *session, const char *name, const struct value *value)
{
    ingot_tensor tensor = value->tensor;
    if (value->count != 1 || tensor.rank == 0 || value->items)
        return tensor;
    const struct port *port = find_port(session, INPUTS, name) ?: find_port(session, DEFAULTS, name);
    tensor.rank = port && port->info.rank == 0 ? 0 : tensor.rank;
    return tensor;
}

// Into a tensor that the caller has given. One element of any shape serves for a scalar.
static status copy_result(const char *name, const ingot_tensor *result, struct value *value)
{
    if (result->type != value->tensor.type ||
        (result->rank
             ? result->rank != value->tensor.rank ||
                   memcmp(result->shape, value->shape, (size_t)result->rank * sizeof *result->shape) != 0
             : value->count != 1))
        return refuse(ORT_INVALID_ARGUMENT, "output '%s' does not fit the value that was given for it", name);
    if (holds_numbers(&value->tensor) && value->count)
        memcpy(value->tensor.data, result->data, value->count * ingot_type_size(result->type));
    status failure = NULL;
    for (size_t i = 0; !failure && !holds_numbers(&value->tensor) && i < value->count; i++)
        failure = set_string(value, i, ((const char *const *)result->data)[i]);
    return failure;
}

// Takes over the results. `made` is room for a value for each, so that a failure leaves the outputs as they
// were.
static status give_results(const struct session *session, const char *const *names, ingot_value **results,
                           struct value **made, struct value **outputs, size_t count)
{
    status failure = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!failure && results[i] && (!outputs[i] || outputs[i]->tensor.type >= INGOT_SEQUENCE)) {
            failure = value_from_result(results[i], &made[i]);
            const struct port *port =
                made[i] && made[i]->items ? find_port(session, OUTPUTS, names[i]) : NULL;
            if (port && port->info.kind & INGOT_KIND_MAP)
                made[i]->maps = (int)port->info.kind;
            continue;
        }
        if (!failure && results[i])
            failure = copy_result(names[i], ingot_value_tensor(results[i]), outputs[i]);
        ingot_value_free(results[i]);
    }
    for (size_t i = 0; i < count; i++) {
        if (!failure && made[i] && outputs[i])
            value_swap(made[i], outputs[i]);
        if (failure || outputs[i])
            value_release(made[i]);
        else
            outputs[i] = made[i];
    }
    return failure;
}

static bool has_repeats(const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; names[i] && j < i; j++)
            if (names[j] && strcmp(names[i], names[j]) == 0)
                return true;
    return false;
}

// Lists the values that a run can write into, and counts them. The others get a copy: strings, single
// elements, whose shape need not be the result's, and all if an output is asked for twice.
static size_t list_places(const char *const *names, struct value *const *outputs, size_t count,
                          ingot_named_tensor *places)
{
    size_t listed = 0;
    for (size_t i = 0; i < count; i++)
        if (outputs[i] && holds_numbers(&outputs[i]->tensor) && outputs[i]->count != 1)
            places[listed++] = (ingot_named_tensor){names[i], outputs[i]->tensor};
    return listed && has_repeats(names, count) ? 0 : listed;
}

static status refuse_terminated(void)
{
    return refuse(ORT_FAIL, "the run was ended, because the terminate flag of its RunOptions is set");
}

status run_session(struct session *session, const struct run_options *options, const char *const *input_names,
                   const struct value *const *inputs, size_t input_count, const char *const *output_names,
                   size_t output_count, struct value **outputs)
{
    if (output_count == 0)
        return refuse(ORT_INVALID_ARGUMENT, "at least one output must be asked for");
    for (size_t i = 0; i < input_count; i++)
        if (!inputs[i] || !input_names[i])
            return refuse(ORT_INVALID_ARGUMENT, "input %zu or its name is NULL", i);
    if (must_terminate((void *)options))
        return refuse_terminated();
    size_t count = input_count + output_count;
    ingot_named_tensor *tensors = calloc(1, count * sizeof *tensors + 2 * output_count * sizeof(void *));
    if (!tensors)
        return no_memory();
    ingot_value **results = (ingot_value **)(tensors + count);
    ingot_run_options how = {sizeof how, .into = tensors + input_count,
                             .poll = options ? must_terminate : NULL, .poll_argument = (void *)options};
    for (size_t i = 0; i < input_count; i++)
        tensors[i] = (ingot_named_tensor){input_names[i], input_tensor(session, input_names[i], inputs[i])};
    how.into_count = list_places(output_names, outputs, output_count, tensors + input_count);
    ingot_span span = ingot_event_begin(INGOT_DEFAULT_LEVEL);
    ingot_status result =
        ingot_model_run(session->model, tensors, input_count, output_names, results, output_count, &how);
    if (session->profile)
        ingot_event_end_copy(span, session->profile->run_event, INGOT_DEFAULT_TYPE, INGOT_DEFAULT_ROLE);
    status failure = result == INGOT_CANCELLED ? refuse_terminated() : status_of(result);
    if (!failure)
        failure = give_results(session, output_names, results, (struct value **)(results + output_count),
                               outputs, output_count);
    free(tensors);
    return failure;
}

// All that it points to is the caller's, until the callback.
struct async_run {
    struct session *session;
    const struct run_options *options;
    const char *const *input_names, *const *output_names;
    const struct value *const *inputs;
    struct value **outputs;
    size_t input_count, output_count;
    void (*callback)(void *argument, struct value **outputs, size_t count, status failure);
    void *argument;
};

static void *run_and_call_back(void *argument)
{
    struct async_run run = *(struct async_run *)argument;
    free(argument);
    status failure = run_session(run.session, run.options, run.input_names, run.inputs, run.input_count,
                                 run.output_names, run.output_count, run.outputs);
    run.callback(run.argument, run.outputs, failure ? 0 : run.output_count, failure);
    return NULL;
}

static status RunAsync(struct session *session, const struct run_options *options,
                       const char *const *input_names, const struct value *const *inputs, size_t input_count,
                       const char *const *output_names, size_t output_count, struct value **outputs,
                       void (*callback)(void *, struct value **, size_t, status), void *argument)
{
    struct async_run run = {session, options,     input_names,  output_names, inputs,
                            outputs, input_count, output_count, callback,     argument};
    void *copy = NULL;
    pthread_t thread;
    status failure = make_object(&run, sizeof run, (void *)&copy);
    if (failure)
        return failure;
    if (pthread_create(&thread, NULL, run_and_call_back, copy) != 0) {
        free(copy);
        return refuse(ORT_FAIL, "the run's thread cannot be started");
    }
    pthread_detach(thread);
    return NULL;
}

const struct entry run_entries[] = {
    ENTRY(CreateRunOptions),
    ENTRY(ReleaseRunOptions),
    ENTRY(RunOptionsSetRunLogVerbosityLevel),
    ENTRY(RunOptionsGetRunLogVerbosityLevel),
    ENTRY(RunOptionsSetRunLogSeverityLevel),
    ENTRY(RunOptionsGetRunLogSeverityLevel),
    ENTRY(RunOptionsSetRunTag),
    ENTRY(RunOptionsGetRunTag),
    ENTRY(AddRunConfigEntry),
    ENTRY(GetRunConfigEntry),
    ENTRY(RunOptionsSetTerminate),
    ENTRY(RunOptionsUnsetTerminate),
    ENTRY_AS(Run, run_session),
    ENTRY(RunAsync),
    {0},
};
