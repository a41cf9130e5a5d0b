// Makes and sets environments, options and lists of providers.
#include "options.h"

#define UNUSED __attribute__((unused))

status named_values_set(struct named_values *list, const char *name, const struct value *value)
{
    size_t index = 0;
    while (index < list->count && strcmp(list->items[index].name, name) != 0)
        index++;
    if (index == list->count) {
        struct named_value *items = realloc(list->items, (index + 1) * sizeof *items);
        list->items = items ?: list->items;
        char *copy = items ? strdup(name) : NULL;
        if (!copy)
            return no_memory();
        items[list->count++] = (struct named_value){copy, NULL};
    }
    struct value *replaced = list->items[index].value;
    list->items[index].value = value ? value_retain(value) : NULL;
    value_release(replaced);
    return NULL;
}

void named_values_clear(struct named_values *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].name);
        value_release(list->items[i].value);
    }
    free(list->items);
    *list = (struct named_values){0};
}

// ---- Environments. Ingot writes no log. ----

static status CreateThreadingOptions(struct environment **made)
{
    return make_object(NULL, sizeof **made, (void *)made);
}

static status SetGlobalIntraOpNumThreads(struct environment *options, int threads)
{
    options->threads = threads;
    return NULL;
}

static status CreateEnvWithGlobalThreadPools(int level UNUSED, const char *id UNUSED,
                                             const struct environment *threading, struct environment **made)
{
    return make_object(threading, sizeof **made, (void *)made);
}

static status CreateEnvWithCustomLoggerAndGlobalThreadPools(void *logger UNUSED, void *argument UNUSED,
                                                            int level, const char *id,
                                                            const struct environment *threading,
                                                            struct environment **made)
{
    return CreateEnvWithGlobalThreadPools(level, id, threading, made);
}

static status CreateEnv(int level, const char *id, struct environment **made)
{
    return CreateEnvWithGlobalThreadPools(level, id, NULL, made);
}

static status CreateEnvWithCustomLogger(void *logger UNUSED, void *argument UNUSED, int level, const char *id,
                                        struct environment **made)
{
    return CreateEnv(level, id, made);
}

static status CreateEnvWithOptions(const void *options UNUSED, struct environment **made)
{
    return CreateThreadingOptions(made);
}

// ---- Providers ----

static status GetAvailableProviders(char ***names, int *count)
{
    static char *providers[] = {"CPUExecutionProvider"};
    *names = providers;
    *count = 1;
    return NULL;
}

static status SessionOptionsAppendExecutionProvider(struct session_options *options UNUSED, const char *name)
{
    bool is_cpu = strcmp(name, "CPU") == 0 || strcmp(name, "CPUExecutionProvider") == 0;
    return is_cpu ? NULL : refuse(ORT_INVALID_ARGUMENT, "Ingot has no execution provider '%s'", name);
}

static status GetEpDevices(const struct environment *environment UNUSED, const void *const **devices,
                           size_t *count)
{
    *devices = NULL;
    *count = 0;
    return NULL;
}

// ---- Options of sessions ----

static void ReleaseSessionOptions(struct session_options *options)
{
    if (!options)
        return;
    json_decref(options->entries);
    json_decref(options->dims);
    named_values_clear(&options->initializers);
    free(options->profile_prefix);
    free(options);
}

static status EnableProfiling(struct session_options *options, const char *prefix)
{
    free(options->profile_prefix);
    options->profile_prefix = prefix ? strdup(prefix) : NULL;
    return options->profile_prefix || !prefix ? NULL : no_memory();
}

static status DisableProfiling(struct session_options *options)
{
    return EnableProfiling(options, NULL);
}

static status CloneSessionOptions(const struct session_options *options, struct session_options **made)
{
    struct session_options copy = {options->threads, options->shares_threads, options->no_optimize,
                                   .required_initializers = options->required_initializers};
    status failure = make_object(&copy, sizeof copy, (void *)made);
    if (failure)
        return failure;
    (*made)->entries = options->entries ? json_deep_copy(options->entries) : json_object();
    (*made)->dims = options->dims ? json_deep_copy(options->dims) : json_object();
    failure =
        (*made)->entries && (*made)->dims ? EnableProfiling(*made, options->profile_prefix) : no_memory();
    for (size_t i = 0; !failure && i < options->initializers.count; i++)
        failure = named_values_set(&(*made)->initializers, options->initializers.items[i].name,
                                   options->initializers.items[i].value);
    if (failure) {
        ReleaseSessionOptions(*made);
        *made = NULL;
    }
    return failure;
}

static status CreateSessionOptions(struct session_options **made)
{
    return CloneSessionOptions(&(struct session_options){0}, made);
}

static status SetIntraOpNumThreads(struct session_options *options, int threads)
{
    options->threads = threads;
    return NULL;
}

static status DisablePerSessionThreads(struct session_options *options)
{
    options->shares_threads = true;
    return NULL;
}

static status SetSessionGraphOptimizationLevel(struct session_options *options, int level)
{
    enum { DISABLE_ALL = 0, ENABLE_LAYOUT = 3, ENABLE_ALL = 99 };
    if (level < DISABLE_ALL || (level > ENABLE_LAYOUT && level != ENABLE_ALL))
        return refuse(ORT_INVALID_ARGUMENT, "there is no optimisation level %d", level);
    options->no_optimize = level == DISABLE_ALL;
    return NULL;
}

static status AddFreeDimensionOverrideByName(struct session_options *options, const char *name, int64_t size)
{
    return json_object_set_new_nocheck(options->dims, name, json_integer(size)) ? no_memory() : NULL;
}

static status AddSessionConfigEntry(struct session_options *options, const char *key, const char *value)
{
    return status_of(ingot_onnxruntime_entry(key, value))
               ?: json_object_set_new_nocheck(options->entries, key, json_string_nocheck(value)) ? no_memory()
                                                                                                 : NULL;
}

static status HasSessionConfigEntry(const struct session_options *options, const char *key, int *has)
{
    *has = json_object_get(options->entries, key) != NULL;
    return NULL;
}

// With no room it only gives the size.
static status GetSessionConfigEntry(const struct session_options *options, const char *key, char *value,
                                    size_t *size)
{
    const char *found = json_string_value(json_object_get(options->entries, key));
    if (!found)
        return refuse(ORT_INVALID_ARGUMENT, "the options have no entry '%s'", key);
    size_t room = *size;
    *size = strlen(found) + 1;
    if (value && room < *size)
        return refuse(ORT_INVALID_ARGUMENT, "the entry needs %zu bytes, but there is room for %zu", *size,
                      room);
    if (value)
        memcpy(value, found, *size);
    return NULL;
}

static status AddInitializer(struct session_options *options, const char *name, const struct value *value)
{
    size_t before = options->initializers.count;
    for (size_t i = 0; i < before; i++)
        if (strcmp(options->initializers.items[i].name, name) == 0)
            return refuse(ORT_INVALID_ARGUMENT, "the options have an initializer '%s' already", name);
    return check_tensor_value(value) ?: named_values_set(&options->initializers, name, value);
}

static status AddExternalInitializers(struct session_options *options, const char *const *names,
                                      const struct value *const *values, size_t count)
{
    status failure = NULL;
    for (size_t i = 0; i < count && !(failure = AddInitializer(options, names[i], values[i])); i++) {
        struct named_value *items = options->initializers.items,
                           added = items[options->initializers.count - 1];
        items[options->initializers.count - 1] = items[options->required_initializers];
        items[options->required_initializers++] = added;
    }
    return failure;
}

const struct entry option_entries[] = {
    ENTRY(CreateThreadingOptions),
    ENTRY(SetGlobalIntraOpNumThreads),
    ENTRY_AS(ReleaseThreadingOptions, free),
    ENTRY(CreateEnv),
    ENTRY(CreateEnvWithCustomLogger),
    ENTRY(CreateEnvWithGlobalThreadPools),
    ENTRY(CreateEnvWithCustomLoggerAndGlobalThreadPools),
    ENTRY(CreateEnvWithOptions),
    ENTRY_AS(ReleaseEnv, free),
    ENTRY(GetAvailableProviders),
    ENTRY_AS(ReleaseAvailableProviders, do_nothing),
    ENTRY(SessionOptionsAppendExecutionProvider),
    ENTRY(GetEpDevices),
    ENTRY(CreateSessionOptions),
    ENTRY(CloneSessionOptions),
    ENTRY(ReleaseSessionOptions),
    ENTRY(EnableProfiling),
    ENTRY(DisableProfiling),
    ENTRY(SetIntraOpNumThreads),
    ENTRY(DisablePerSessionThreads),
    ENTRY(SetSessionGraphOptimizationLevel),
    ENTRY(AddFreeDimensionOverrideByName),
    ENTRY(AddSessionConfigEntry),
    ENTRY(HasSessionConfigEntry),
    ENTRY(GetSessionConfigEntry),
    ENTRY(AddInitializer),
    ENTRY(AddExternalInitializers),
    ENTRY_AS(CreatePrepackedWeightsContainer, CreateThreadingOptions), // which holds nothing
    ENTRY_AS(ReleasePrepackedWeightsContainer, free),

    // None of these can change a result.
    ENTRY_AS(EnableTelemetryEvents, do_nothing),
    ENTRY_AS(DisableTelemetryEvents, do_nothing),
    ENTRY_AS(SetLanguageProjection, do_nothing),
    ENTRY_AS(UpdateEnvWithCustomLogLevel, do_nothing),
    ENTRY_AS(SetGlobalInterOpNumThreads, do_nothing),
    ENTRY_AS(SetGlobalSpinControl, do_nothing),
    ENTRY_AS(SetSessionExecutionMode, do_nothing),
    ENTRY_AS(SetInterOpNumThreads, do_nothing),
    ENTRY_AS(EnableMemPattern, do_nothing),
    ENTRY_AS(DisableMemPattern, do_nothing),
    ENTRY_AS(EnableCpuMemArena, do_nothing),
    ENTRY_AS(DisableCpuMemArena, do_nothing),
    ENTRY_AS(SetSessionLogId, do_nothing),
    ENTRY_AS(SetSessionLogVerbosityLevel, do_nothing),
    ENTRY_AS(SetSessionLogSeverityLevel, do_nothing),
    ENTRY_AS(SetUserLoggingFunction, do_nothing),
    ENTRY_AS(SetDeterministicCompute, do_nothing), // Ingot's always is
    {0},
};
