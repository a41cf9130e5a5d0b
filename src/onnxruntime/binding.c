// I/O binding: inputs and outputs that stay set from run to run.
#include "session.h"

struct binding {
    const struct session *session;       // which may be released first
    struct named_values inputs, outputs; // an output with no value gets a new one from each run
    struct named_values results;         // of the last run, in the outputs' order
};

static status CreateIoBinding(const struct session *session, struct binding **made)
{
    return make_object(&(struct binding){.session = session}, sizeof **made, (void *)made);
}

static void ClearBoundInputs(struct binding *binding)
{
    named_values_clear(&binding->inputs);
}

static void ClearBoundOutputs(struct binding *binding)
{
    named_values_clear(&binding->outputs);
    named_values_clear(&binding->results);
}

static void ReleaseIoBinding(struct binding *binding)
{
    if (!binding)
        return;
    ClearBoundInputs(binding);
    ClearBoundOutputs(binding);
    free(binding);
}

static status BindInput(struct binding *binding, const char *name, const struct value *value)
{
    if (!find_port(binding->session, INPUTS, name) && !find_port(binding->session, DEFAULTS, name))
        return refuse(ORT_INVALID_ARGUMENT, "the model has no input '%s'", name ?: "");
    return named_values_set(&binding->inputs, name, value);
}

static status BindOutput(struct binding *binding, const char *name, const struct value *value)
{
    return named_values_set(&binding->results, name, value)
               ?: named_values_set(&binding->outputs, name, value);
}

static status BindOutputToDevice(struct binding *binding, const char *name, const struct memory_info *info)
{
    return check_host_memory(info) ?: BindOutput(binding, name, NULL);
}

static status RunWithBinding(struct session *session, const struct run_options *options,
                             struct binding *binding)
{
    size_t inputs = binding->inputs.count, count = inputs + binding->outputs.count;
    const char **names = calloc(count + 1, sizeof *names);
    struct value **values = calloc(count + 1, sizeof(struct value *));
    for (size_t i = 0; names && values && i < count; i++) {
        const struct named_value *bound =
            i < inputs ? &binding->inputs.items[i] : &binding->outputs.items[i - inputs];
        names[i] = bound->name;
        values[i] = bound->value;
    }
    status failure = names && values
                         ? run_session(session, options, names, (const struct value *const *)values, inputs,
                                       names + inputs, count - inputs, values + inputs)
                         : no_memory();
    for (size_t i = inputs; !failure && i < count; i++) {
        if (binding->outputs.items[i - inputs].value)
            continue;
        value_release(binding->results.items[i - inputs].value);
        binding->results.items[i - inputs].value = values[i];
    }
    free((void *)names);
    free((void *)values);
    return failure;
}

// The names follow one another with no NUL.
static status GetBoundOutputNames(const struct binding *binding, struct allocator *allocator, char **names,
                                  size_t **lengths, size_t *count)
{
    size_t total = 0;
    *names = NULL;
    *lengths = NULL;
    *count = binding->outputs.count;
    for (size_t i = 0; i < *count; i++)
        total += strlen(binding->outputs.items[i].name);
    status failure = *count ? allocate(allocator, total, (void *)names)
                                  ?: allocate(allocator, *count * sizeof **lengths, (void *)lengths)
                            : NULL;
    if (failure && *names)
        allocator->release(allocator, *names);
    for (size_t i = 0, used = 0; *names && *lengths && i < *count; used += (*lengths)[i++]) {
        (*lengths)[i] = strlen(binding->outputs.items[i].name);
        memcpy(*names + used, binding->outputs.items[i].name, (*lengths)[i]);
    }
    return failure;
}

static status GetBoundOutputValues(const struct binding *binding, struct allocator *allocator,
                                   struct value ***values, size_t *count)
{
    *values = NULL;
    *count = binding->results.count;
    for (size_t i = 0; i < *count; i++)
        if (!binding->results.items[i].value)
            return refuse(ORT_INVALID_ARGUMENT, "output '%s' has no value until a run succeeds",
                          binding->results.items[i].name);
    status failure = *count ? allocate(allocator, *count * sizeof(struct value *), (void *)values) : NULL;
    for (size_t i = 0; *values && i < *count; i++)
        (*values)[i] = value_retain(binding->results.items[i].value);
    return failure;
}

const struct entry binding_entries[] = {
    ENTRY(CreateIoBinding),
    ENTRY(ReleaseIoBinding),
    ENTRY(ClearBoundInputs),
    ENTRY(ClearBoundOutputs),
    ENTRY(BindInput),
    ENTRY(BindOutput),
    ENTRY(BindOutputToDevice),
    ENTRY(RunWithBinding),
    ENTRY(GetBoundOutputNames),
    ENTRY(GetBoundOutputValues),
    ENTRY_AS(SynchronizeBoundInputs, do_nothing),
    ENTRY_AS(SynchronizeBoundOutputs, do_nothing),
    {0},
};
