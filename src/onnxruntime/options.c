// Makes and sets environments, options and lists of providers.
#include "options.h"

#include <stdio.h>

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

status named_values_copy(struct named_values *list, const struct named_values *from)
{
    status failure = NULL;
    for (size_t i = 0; !failure && i < from->count; i++)
        failure = named_values_set(list, from->items[i].name, from->items[i].value);
    return failure;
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

// ---- Environments ----

void log_warning(const struct environment *environment, const struct session_options *options,
                 const char *message)
{
    enum { WARNING = 2 };
    struct log log = options->log.function || !environment ? options->log : environment->log;
    if ((options->log.level >= 0 || !environment ? options->log : environment->log).level > WARNING)
        return;
    if (log.function)
        log.function(log.argument, WARNING, "onnxruntime", "ingot", "", message);
    else
        fprintf(stderr, "[W:onnxruntime:ingot] %s\n", message);
}

static status CreateThreadingOptions(struct environment **made)
{
    return make_object(NULL, sizeof **made, (void *)made);
}

static status SetGlobalIntraOpNumThreads(struct environment *options, int threads)
{
    options->threads = threads;
    return NULL;
}

static status CreateEnvWithCustomLoggerAndGlobalThreadPools(logging_function *logger, void *argument,
                                                            int level, const char *id UNUSED,
                                                            const struct environment *threading,
                                                            struct environment **made)
{
    struct environment environment = {threading ? threading->threads : 0, {logger, argument, level}};
    return make_object(&environment, sizeof environment, (void *)made);
}

static status CreateEnvWithGlobalThreadPools(int level, const char *id, const struct environment *threading,
                                             struct environment **made)
{
    return CreateEnvWithCustomLoggerAndGlobalThreadPools(NULL, NULL, level, id, threading, made);
}

static status CreateEnvWithCustomLogger(logging_function *logger, void *argument, int level, const char *id,
                                        struct environment **made)
{
    return CreateEnvWithCustomLoggerAndGlobalThreadPools(logger, argument, level, id, NULL, made);
}

static status CreateEnv(int level, const char *id, struct environment **made)
{
    return CreateEnvWithCustomLogger(NULL, NULL, level, id, made);
}

// The start of OrtEnvCreationOptions.
struct creation_options {
    uint32_t version;
    int32_t level;
    const char *id;
    logging_function *logger;
    void *argument;
    const struct environment *threading;
};

static status CreateEnvWithOptions(const struct creation_options *options, struct environment **made)
{
    if (!options)
        return refuse(ORT_INVALID_ARGUMENT, "the environment's options are NULL");
    return CreateEnvWithCustomLoggerAndGlobalThreadPools(options->logger, options->argument, options->level,
                                                         options->id, options->threading, made);
}

static status UpdateEnvWithCustomLogLevel(struct environment *environment, int level)
{
    environment->log.level = level;
    return NULL;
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
    named_values_clear(&options->files);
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
    struct session_options copy = {
        options->threads,     options->shares_threads,
        options->no_optimize, options->wants_optimized_model,
        options->log,         .required_initializers = options->required_initializers};
    status failure = make_object(&copy, sizeof copy, (void *)made);
    if (failure)
        return failure;
    (*made)->entries = options->entries ? json_deep_copy(options->entries) : json_object();
    (*made)->dims = options->dims ? json_deep_copy(options->dims) : json_object();
    failure =
        (*made)->entries && (*made)->dims ? EnableProfiling(*made, options->profile_prefix) : no_memory();
    failure = failure ?: named_values_copy(&(*made)->initializers, &options->initializers);
    failure = failure ?: named_values_copy(&(*made)->files, &options->files);
    if (failure) {
        ReleaseSessionOptions(*made);
        *made = NULL;
    }
    return failure;
}

static status CreateSessionOptions(struct session_options **made)
{
    return CloneSessionOptions(&(struct session_options){.log.level = -1}, made);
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

static status SetSessionLogSeverityLevel(struct session_options *options, int level)
{
    options->log.level = level;
    return NULL;
}

static status SetUserLoggingFunction(struct session_options *options, logging_function *logger,
                                     void *argument)
{
    options->log = (struct log){logger, argument, options->log.level};
    return NULL;
}

static status SetOptimizedModelFilePath(struct session_options *options, const char *path)
{
    options->wants_optimized_model = path && *path;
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

static status AddFreeDimensionOverride(struct session_options *options, const char *denotation, int64_t size)
{
    char *name = NULL;
    if (asprintf(&name, INGOT_ONNXRUNTIME_DENOTATION "%s", denotation) < 0)
        return no_memory();
    status failure = AddFreeDimensionOverrideByName(options, name, size);
    free(name);
    return failure;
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

// The caller may free its bytes once it has a session, and a model reads its files until it is freed.
static status AddExternalInitializersFromFilesInMemory(struct session_options *options,
                                                       const char *const *names, char *const *contents,
                                                       const size_t *sizes, size_t count)
{
    status failure = NULL;
    for (size_t i = 0; !failure && i < count; i++) {
        if (!names[i] || !contents[i])
            return refuse(ORT_INVALID_ARGUMENT, "the name or the bytes of file %zu are NULL", i);
        const char *name = strncmp(names[i], "./", 2) == 0 ? names[i] + 2 : names[i];
        ingot_tensor bytes = {INGOT_UINT8, 1, &(int64_t){(int64_t)sizes[i]}, contents[i]};
        struct value *copy = NULL;
        failure = copy_tensor_value(&host_allocator, &bytes, &copy)
                      ?: named_values_set(&options->files, name, copy);
        value_release(copy);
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
    ENTRY(UpdateEnvWithCustomLogLevel),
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
    ENTRY(SetSessionLogSeverityLevel),
    ENTRY(SetUserLoggingFunction),
    ENTRY(SetOptimizedModelFilePath),
    ENTRY(SetSessionGraphOptimizationLevel),
    ENTRY(AddFreeDimensionOverride),
    ENTRY(AddFreeDimensionOverrideByName),
    ENTRY(AddSessionConfigEntry),
    ENTRY(HasSessionConfigEntry),
    ENTRY(GetSessionConfigEntry),
    ENTRY(AddInitializer),
    ENTRY(AddExternalInitializers),
    ENTRY(AddExternalInitializersFromFilesInMemory),
    ENTRY_AS(CreatePrepackedWeightsContainer, CreateThreadingOptions), // which holds nothing
    ENTRY_AS(ReleasePrepackedWeightsContainer, free),

    // None of these can change a result.
    ENTRY_AS(EnableTelemetryEvents, do_nothing),
    ENTRY_AS(DisableTelemetryEvents, do_nothing),
    ENTRY_AS(SetLanguageProjection, do_nothing),
    ENTRY_AS(SetGlobalInterOpNumThreads, do_nothing),
    ENTRY_AS(SetGlobalSpinControl, do_nothing),
    ENTRY_AS(SetGlobalIntraOpThreadAffinity, do_nothing),
    ENTRY_AS(SetGlobalDenormalAsZero, do_nothing), // which only allows a run to be less exact
    ENTRY_AS(SetSessionExecutionMode, do_nothing),
    ENTRY_AS(SetInterOpNumThreads, do_nothing),
    ENTRY_AS(EnableMemPattern, do_nothing),
    ENTRY_AS(DisableMemPattern, do_nothing),
    ENTRY_AS(EnableCpuMemArena, do_nothing),
    ENTRY_AS(DisableCpuMemArena, do_nothing),
    ENTRY_AS(SetSessionLogId, do_nothing),
    ENTRY_AS(SetSessionLogVerbosityLevel, do_nothing),
    ENTRY_AS(SessionOptionsSetEpSelectionPolicy, do_nothing), // there is only the CPU to choose
    ENTRY_AS(SetDeterministicCompute, do_nothing),            // Ingot's always is
    {0},
};
