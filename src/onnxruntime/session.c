// Loads a model as a session, and describes its ports.
#include "session.h"

#include <stdio.h>
#include <time.h>

static status end_profiling(struct session *session)
{
    ingot_profile *profile = NULL;
    ingot_profiler *profiler = session->profiler;
    session->profiler = NULL;
    status failure = profiler ? status_of(ingot_profiler_stop(profiler, &profile)
                                              ?: ingot_profile_export_trace(profile, session->profile_path))
                              : NULL;
    ingot_profile_free(profile);
    return failure;
}

static void ReleaseSession(struct session *session)
{
    if (!session)
        return;
    release_status(end_profiling(session));
    ingot_model_free(session->model);
    json_decref(session->description);
    for (int kind = 0; kind < PORT_KINDS; kind++)
        free(session->ports[kind]);
    free(session->profile_path);
    free(session);
}

// ---- Ports ----

const struct port *find_port(const struct session *session, int kind, const char *name)
{
    for (size_t i = 0; name && i < session->counts[kind]; i++)
        if (strcmp(session->ports[kind][i].name, name) == 0)
            return &session->ports[kind][i];
    return NULL;
}

static ingot_type type_named(const char *name)
{
    int type = INGOT_INT2;
    while (type > INGOT_UNDEFINED && strcmp(ingot_type_name(type), name) != 0)
        type--;
    return type;
}

// Sizes that Ingot has worked out come first, and then what the file declares. `known` may be NULL.
static struct port describe_port(const json_t *declared, const ingot_port *known)
{
    const json_t *shape = json_object_get(declared, "shape");
    struct port port = {known ? known->name : json_string_value(json_object_get(declared, "name")),
                        {.rank = json_is_array(shape) ? (int)json_array_size(shape) : -1}};
    struct type_info *info = &port.info;
    info->kind = known ? known->kind : INGOT_KIND_TENSOR;
    info->type =
        known && known->type ? known->type : type_named(json_string_value(json_object_get(declared, "type")));
    bool has_sizes = known && known->rank >= 0;
    shape = has_sizes && known->rank != info->rank ? NULL : shape;
    info->rank = has_sizes ? known->rank : info->rank > MOST_AXES ? -1 : info->rank;
    for (int axis = 0; axis < info->rank; axis++) {
        const json_t *dim = json_array_get(shape, (size_t)axis);
        info->shape[axis] = has_sizes && known->shape[axis] >= 0 ? known->shape[axis]
                            : json_is_integer(dim)               ? json_integer_value(dim)
                                                                 : -1;
        info->names[axis] = info->shape[axis] < 0 ? (char *)json_string_value(dim) : NULL;
    }
    return port;
}

static status describe_ports(struct session *session)
{
    enum { FIRST_IR_WITH_DEFAULTS = 4 };
    const json_t *description = session->description =
        json_loads(ingot_model_description(session->model), 0, NULL);
    const json_t *inputs = json_object_get(description, "inputs"),
                 *outputs = json_object_get(description, "outputs");
    for (int kind = 0; kind < PORT_KINDS; kind++)
        if (!description ||
            !(session->ports[kind] =
                  calloc(1 + json_array_size(kind == OUTPUTS ? outputs : inputs), sizeof(struct port))))
            return no_memory();
    bool has_defaults =
        json_integer_value(json_object_get(description, "ir_version")) >= FIRST_IR_WITH_DEFAULTS;
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        const json_t *declared = json_array_get(inputs, i);
        const ingot_port *next = ingot_input(session->model, session->counts[INPUTS]);
        if (next && strcmp(next->name, json_string_value(json_object_get(declared, "name"))) == 0)
            session->ports[INPUTS][session->counts[INPUTS]++] = describe_port(declared, next);
        else if (has_defaults)
            session->ports[DEFAULTS][session->counts[DEFAULTS]++] = describe_port(declared, NULL);
    }
    for (size_t i = 0; i < json_array_size(outputs); i++)
        session->ports[OUTPUTS][session->counts[OUTPUTS]++] =
            describe_port(json_array_get(outputs, i), ingot_output(session->model, i));
    return NULL;
}

static status check_index(const struct session *session, int kind, size_t index)
{
    return index < session->counts[kind]
               ? NULL
               : refuse(ORT_FAIL, "expected an index below %zu, got %zu", session->counts[kind], index);
}

#define PORT_ENTRIES(side, kind) \
    static status SessionGet##side##Count(const struct session *session, size_t *count) \
    { \
        *count = session->counts[kind]; \
        return NULL; \
    } \
    static status SessionGet##side##Name(const struct session *session, size_t index, \
                                         struct allocator *allocator, char **name) \
    { \
        return check_index(session, kind, index) \
                   ?: allocate_text(allocator, session->ports[kind][index].name, name); \
    } \
    static status SessionGet##side##TypeInfo(const struct session *session, size_t index, \
                                             struct type_info **info) \
    { \
        return check_index(session, kind, index) ?: type_info_copy(&session->ports[kind][index].info, info); \
    }
PORT_ENTRIES(Input, INPUTS)
PORT_ENTRIES(Output, OUTPUTS)
PORT_ENTRIES(OverridableInitializer, DEFAULTS)

// ---- Loading ----

struct source {
    const char *path;
    const void *bytes;
    size_t size;
};

static status load(struct session *session, struct source source, const struct environment *environment,
                   const struct session_options *given)
{
    ingot_options options = INGOT_OPTIONS_INIT;
    int threads = given->shares_threads && environment ? environment->threads : given->threads;
    options.threads = threads > 0 ? threads : 0;
    options.no_optimize = given->no_optimize;
    options.ignore_unknown_names = true;
    options.required_initializers = given->required_initializers;
    options.data_folder = json_string_value(json_object_get(given->entries, INGOT_ONNXRUNTIME_DATA_FOLDER));
    ingot_dim_size *dims = calloc(1 + json_object_size(given->dims), sizeof *dims);
    ingot_named_tensor *initializers = calloc(1 + given->initializers.count, sizeof *initializers);
    status failure = no_memory();
    if (dims && initializers) {
        for (void *at = json_object_iter(given->dims); at; at = json_object_iter_next(given->dims, at))
            dims[options.dim_count++] =
                (ingot_dim_size){json_object_iter_key(at), json_integer_value(json_object_iter_value(at))};
        for (size_t i = 0; i < given->initializers.count; i++)
            initializers[i] = (ingot_named_tensor){given->initializers.items[i].name,
                                                   given->initializers.items[i].value->tensor};
        options.dims = dims;
        options.initializers = initializers;
        options.initializer_count = given->initializers.count;
        failure =
            status_of(source.path ? ingot_load(source.path, &options, &session->model)
                                  : ingot_load_bytes(source.bytes, source.size, &options, &session->model));
    }
    free(dims);
    free(initializers);
    return failure;
}

static status start_profiling(struct session *session, const char *prefix)
{
    char date[32];
    struct tm now;
    strftime(date, sizeof date, "%F_%H-%M-%S", localtime_r(&(time_t){time(NULL)}, &now));
    if (asprintf(&session->profile_path, "%s_%s.json", prefix, date) >= 0)
        return status_of(ingot_profiler_start(NULL, &session->profiler));
    session->profile_path = NULL;
    return no_memory();
}

// `ingot exec` says so if a program never gets here.
static void tell_witness(void)
{
    const char *path = secure_getenv("INGOT_EXEC_WITNESS");
    FILE *file = path ? fopen(path, "r+e") : NULL;
    if (file) {
        fputc('1', file);
        fclose(file);
    }
}

static status open_session(const struct environment *environment, struct source source,
                           const struct session_options *options, struct session **made)
{
    tell_witness();
    options = options ?: &(const struct session_options){0};
    status failure = make_object(NULL, sizeof **made, (void *)made) ?: load(*made, source, environment, options) ?: describe_ports(*made);
    if (!failure && options->profile_prefix)
        failure = start_profiling(*made, options->profile_prefix);
    if (failure) {
        ReleaseSession(*made);
        *made = NULL;
    }
    return failure;
}

static status CreateSession(const struct environment *environment, const char *path,
                            const struct session_options *options, struct session **made)
{
    return open_session(environment, (struct source){.path = path ?: ""}, options, made);
}

static status CreateSessionFromArray(const struct environment *environment, const void *bytes, size_t size,
                                     const struct session_options *options, struct session **made)
{
    return open_session(environment, (struct source){NULL, bytes, size}, options, made);
}

static status CreateSessionWithPrepackedWeightsContainer(const struct environment *environment,
                                                         const char *path,
                                                         const struct session_options *options,
                                                         void *container __attribute__((unused)),
                                                         struct session **made)
{
    return CreateSession(environment, path, options, made);
}

static status CreateSessionFromArrayWithPrepackedWeightsContainer(const struct environment *environment,
                                                                  const void *bytes, size_t size,
                                                                  const struct session_options *options,
                                                                  void *container __attribute__((unused)),
                                                                  struct session **made)
{
    return CreateSessionFromArray(environment, bytes, size, options, made);
}

static status SessionEndProfiling(struct session *session, struct allocator *allocator, char **path)
{
    return end_profiling(session) ?: allocate_text(allocator, session->profile_path ?: "", path);
}

const struct entry session_entries[] = {
    ENTRY(CreateSession),
    ENTRY(CreateSessionFromArray),
    ENTRY(CreateSessionWithPrepackedWeightsContainer),
    ENTRY(CreateSessionFromArrayWithPrepackedWeightsContainer),
    ENTRY(ReleaseSession),
    ENTRY(SessionEndProfiling),
    ENTRY(SessionGetInputCount),
    ENTRY(SessionGetInputName),
    ENTRY(SessionGetInputTypeInfo),
    ENTRY(SessionGetOutputCount),
    ENTRY(SessionGetOutputName),
    ENTRY(SessionGetOutputTypeInfo),
    ENTRY(SessionGetOverridableInitializerCount),
    ENTRY(SessionGetOverridableInitializerName),
    ENTRY(SessionGetOverridableInitializerTypeInfo),
    {0},
};
