// Loads a model as a session, and describes its ports.
#include "session.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

static void free_session(struct session *session)
{
    if (!session)
        return;
    ingot_session_profile_free(session->profile);
    ingot_model_free(session->model);
    named_values_clear(&session->files);
    json_decref(session->description);
    for (int kind = 0; kind < PORT_KINDS; kind++)
        free(session->ports[kind]);
    free(session);
}

static void ReleaseSession(struct session *session)
{
    if (session && session->profile)
        ingot_session_profile_save(session->profile);
    free_session(session);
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

static status read_source(struct source source, struct value **made)
{
    if (!source.path)
        return copy_tensor_value(
            &host_allocator,
            &(ingot_tensor){INGOT_UINT8, 1, &(int64_t){(int64_t)source.size}, (void *)source.bytes}, made);
    struct stat about;
    FILE *file = stat(source.path, &about) == 0 ? fopen(source.path, "re") : NULL;
    if (!file)
        return refuse(ORT_NO_SUCHFILE, "cannot read '%s': %s", source.path, strerror(errno));
    status failure = create_tensor_value(&host_allocator, &(int64_t){about.st_size}, 1, INGOT_UINT8, made);
    if (!failure && fread((*made)->tensor.data, 1, (*made)->count, file) != (*made)->count)
        failure = refuse(ORT_NO_SUCHFILE, "cannot read all of '%s'", source.path);
    fclose(file);
    return failure;
}

// The model's own file comes first, with an empty name, so that its data's names are as it has them.
static status load_files(struct session *session, struct source source, const struct named_values *data,
                         const ingot_options *options)
{
    struct named_values *held = &session->files;
    struct value *own = NULL;
    status failure = read_source(source, &own) ?: named_values_set(held, "", own) ?: named_values_copy(held, data);
    value_release(own);
    ingot_file *files = NULL;
    failure = failure ?: make_object(NULL, held->count * sizeof *files, (void *)&files);
    for (size_t i = 0; files && i < held->count; i++)
        files[i] =
            (ingot_file){held->items[i].name, held->items[i].value->tensor.data, held->items[i].value->count};
    failure = failure ?: status_of(ingot_load_files(files, held->count, options, &session->model));
    free(files);
    return failure;
}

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
        failure = given->files.count ? load_files(session, source, &given->files, &options)
                  : source.path
                      ? status_of(ingot_load(source.path, &options, &session->model))
                      : status_of(ingot_load_bytes(source.bytes, source.size, &options, &session->model));
    }
    free(dims);
    free(initializers);
    return failure;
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
    if (options->wants_optimized_model)
        log_warning(environment, options, INGOT_ONNXRUNTIME_NO_OPTIMIZED_MODEL);
    status failure = make_object(NULL, sizeof **made, (void *)made);
    if (!failure && options->profile_prefix)
        failure = status_of(ingot_session_profile_start(options->profile_prefix, &(*made)->profile));
    ingot_span span = ingot_event_begin(INGOT_DEFAULT_LEVEL);
    failure = failure ?: load(*made, source, environment, options) ?: describe_ports(*made);
    if (!failure && (*made)->profile)
        ingot_event_end_copy(span, (*made)->profile->load_event, INGOT_DEFAULT_TYPE, INGOT_DEFAULT_ROLE);
    if (failure) {
        free_session(*made);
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
    const ingot_session_profile *profile = session->profile;
    return (profile ? status_of(ingot_session_profile_save(profile)) : NULL)
               ?: allocate_text(allocator, profile ? profile->path : "", path);
}

// C# asks this of every session.
static status SessionGetProfilingStartTimeNs(const struct session *session, uint64_t *start)
{
    *start = session->profile ? session->profile->start_ns : 0;
    return NULL;
}

const struct entry session_entries[] = {
    ENTRY(CreateSession),
    ENTRY(CreateSessionFromArray),
    ENTRY(CreateSessionWithPrepackedWeightsContainer),
    ENTRY(CreateSessionFromArrayWithPrepackedWeightsContainer),
    ENTRY(ReleaseSession),
    ENTRY(SessionEndProfiling),
    ENTRY(SessionGetProfilingStartTimeNs),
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
