// Loads a model, gives it the user's files or seeded inputs, and runs it once.
#include "session/session.h"

#include <stdlib.h>
#include <string.h>

#include "files/photo_file.h"
#include "session/batch.h"
#include "session/compile_time.h"
#include "session/seeded.h"

static struct session the_session;

// ---- Inputs ----

const ingot_port *needed_input(const ingot_model *model, const char *name)
{
    for (size_t i = 0; i < ingot_input_count(model); i++)
        if (strcmp(ingot_input(model, i)->name, name) == 0)
            return ingot_input(model, i);
    return NULL;
}

// `name` is NULL for a tensor that goes to the next input in order.
static void add_input(struct session *session, const char *name, ingot_tensor tensor, const char *path)
{
    size_t count = ++session->input_count;
    session->inputs = required(reallocarray(session->inputs, count, sizeof *session->inputs));
    session->paths = required(reallocarray(session->paths, count, sizeof *session->paths));
    session->inputs[count - 1] = (ingot_named_tensor){name, tensor};
    session->paths[count - 1] = path;
}

// numpy.savez gives these names to arrays that have none.
static bool is_unnamed(const char *name)
{
    return !name || (strncmp(name, "arr_", 4) == 0 && name[4] && !name[4 + strspn(name + 4, "0123456789")]);
}

// The arrays of a .npz go to the inputs of their names. NAME=FILE takes that one alone, or else the only one.
static void read_tensor_file(struct session *session, const struct operand *operand)
{
    ingot_named_tensor *tensors = NULL;
    size_t count = 0, before = session->input_count;
    check(ingot_tensors_read(operand->path, &tensors, &count));
    session->files = required(reallocarray(session->files, session->file_count + 1, sizeof *session->files));
    session->files[session->file_count++] = tensors;
    for (size_t i = 0; i < count; i++)
        if (!operand->name || count == 1 || strcmp(operand->name, tensors[i].name) == 0)
            add_input(session,
                      operand->name
                          ?: is_unnamed(tensors[i].name) ? NULL
                                                         : tensors[i].name,
                      tensors[i].tensor, operand->path);
    if (session->input_count == before)
        stop(EXIT_BAD_DATA, "'%s' has no array '%s'", operand->path, operand->name);
}

static struct session *read_tensor_files(const struct arguments *arguments)
{
    the_session.arguments = arguments;
    for (size_t i = 0; i < arguments->operand_count; i++)
        if (arguments->operands[i].kind == OPERAND_TENSOR)
            read_tensor_file(&the_session, &arguments->operands[i]);
    return &the_session;
}

static ingot_tensor read_photo(const struct operand *operand)
{
    if (operand->kind != OPERAND_PHOTO)
        stop(EXIT_BAD_USAGE, "only 'ingot run' takes a folder or a list, such as '%s'", operand->path);
    struct photo_file *file = allocate(1, sizeof *file);
    *file = photo_file_read(operand->path);
    if (file->error)
        stop(EXIT_BAD_DATA, "'%s': %s", operand->path, file->error);
    return photo_file_tensor(file);
}

static void read_photos(struct session *session, const struct arguments *arguments)
{
    const char *name = text_at(arguments->image_input, "name");
    size_t count = session->photo_count = arguments->photo_count, asked = (size_t)arguments->batch;
    size_t fixed = (size_t)number_at(arguments->image_input, "batch"), length = asked
                                                                                    ?: fixed > count ? fixed
                                                                                                     : count;
    if (fixed && asked && asked != fixed)
        stop(EXIT_BAD_USAGE, "input '%s' has a fixed batch of %zu, but got --batch %zu", name, fixed, asked);
    if (!count)
        stop(EXIT_BAD_USAGE, "with options for images, input '%s' needs an image file", name);
    ingot_tensor *items = allocate(length, sizeof *items);
    for (size_t i = 0; i < length; i++)
        items[i] = i < count ? read_photo(&arguments->photos[i]) : items[i - count];
    session->batch = (int64_t)length;
    add_input(session, name, (ingot_tensor){INGOT_SEQUENCE, 1, &session->batch, items},
              arguments->photos->path);
}

// Among the first `count` inputs.
static bool is_given(const struct session *session, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (session->inputs[i].name && strcmp(session->inputs[i].name, name) == 0)
            return true;
    return false;
}

// It outlasts the model.
static const char *first_input_without_file(const struct session *session, const char *path)
{
    const json_t *images = session->arguments->image_input;
    size_t count = ingot_input_count(session->model);
    for (size_t i = 0; i < count; i++) {
        const char *name = ingot_input(session->model, i)->name;
        if (!is_given(session, session->input_count, name) &&
            !(images && strcmp(name, text_at(images, "name")) == 0))
            return format_text("%s", name);
    }
    stop(EXIT_BAD_DATA, "no input is left for '%s': the model takes %zu, but got %zu", path, count,
         session->input_count);
}

// A `batch` other than 0 is what the files' rows are repeated to.
static void set_input_files(struct session *session, int batch)
{
    const struct arguments *arguments = session->arguments;
    ingot_named_tensor *inputs = session->inputs;
    // There is no doubt where the one array of a .npz goes, whatever its name.
    if (session->input_count == 1 && ingot_input_count(session->model) == 1 && !arguments->image_input &&
        !arguments->operands->name && inputs->name && !needed_input(session->model, inputs->name))
        inputs->name = NULL;
    for (size_t i = 0; i < session->input_count; i++) {
        inputs[i].name = inputs[i].name ?: first_input_without_file(session, session->paths[i]);
        if (is_given(session, i, inputs[i].name))
            stop(EXIT_BAD_USAGE, "input '%s' is given twice", inputs[i].name);
        const ingot_port *port = batch ? needed_input(session->model, inputs[i].name) : NULL;
        if (port)
            repeat_to_batch(&inputs[i].tensor, session->model, port, batch);
        if (ingot_set_input(session->context, inputs[i].name, &inputs[i].tensor) != INGOT_OK)
            stop_with_api_message(EXIT_BAD_DATA, session->paths[i]);
    }
}

// ---- The first run ----

static ingot_status run_first(struct session *session)
{
    double start = seconds_now();
    ingot_status status = ingot_run(session->context);
    session->first_run_seconds = seconds_now() - start;
    return status;
}

static void run_files(struct session *session)
{
    set_input_files(session, session->arguments->batch);
    ingot_status status = run_first(session);
    if (status != INGOT_OK && ingot_error_image() >= 0)
        stop(EXIT_BAD_DATA, "'%s': %s",
             session->arguments->photos[(size_t)ingot_error_image() % session->photo_count].path,
             ingot_error_message());
    check(status);
}

// Only a run can tell how large the model's tables are, so ever more modest inputs are tried.
static void run_seeded(struct session *session)
{
    session->input_count = ingot_input_count(session->model);
    session->inputs = allocate(session->input_count, sizeof *session->inputs);
    ingot_status status = INGOT_BAD_INPUT;
    for (int attempt = 0; attempt < SEEDED_ATTEMPTS && status == INGOT_BAD_INPUT; attempt++) {
        ingot_context_reset(session->context);
        seed_inputs(session->model, attempt, session->arguments->batch ?: 1, session->inputs);
        status = INGOT_OK;
        for (size_t i = 0; i < session->input_count && status == INGOT_OK; i++)
            status = ingot_set_input(session->context, session->inputs[i].name, &session->inputs[i].tensor);
        if (status == INGOT_OK)
            status = run_first(session);
    }
    if (status == INGOT_BAD_INPUT)
        stop_with_api_message(EXIT_BAD_DATA,
                              "the model refuses seeded inputs, so give it files, --dim or --const");
    check(status);
    note_seeded_inputs(session->model, session->inputs);
}

static void note_compilation(const struct session *session)
{
    json_auto_t *stats = model_stats(session->model);
    if (session->arguments->time_passes)
        report_compile_time(stats);
    if (!session->arguments->load.no_jit && strcmp(text_at(stats, "backend"), "evaluator") == 0)
        note("using the evaluator, which is slower: %s", text_at(stats, "backend_reason"));
    if (count_at(stats, "host_fallbacks"))
        note("%s", text_at(stats, "backend_reason"));
}

static void load(struct session *session, const ingot_options *options)
{
    double start = seconds_now();
    session->model = open_model(session->arguments->model, options);
    check(ingot_context_create(session->model, &session->context));
    session->load_seconds = seconds_now() - start;
    session->outputs = allocate(ingot_output_count(session->model), sizeof *session->outputs);
    session->output_shapes = allocate(ingot_output_count(session->model), sizeof *session->output_shapes);
}

struct session *session_start(const struct arguments *arguments)
{
    struct session *session = read_tensor_files(arguments);
    if (arguments->image_input)
        read_photos(session, arguments);
    load(session, &arguments->load);
    if (arguments->batch && !arguments->image_input)
        check_batch_fits(session->model, arguments->batch);
    if (session->input_count == 0 && ingot_input_count(session->model) > 0)
        run_seeded(session);
    else
        run_files(session);
    note_compilation(session);
    return session;
}

struct session *session_start_for_pixels(const struct arguments *arguments)
{
    struct session *session = read_tensor_files(arguments);
    ingot_options options = arguments->load;
    options.preprocess = NULL;
    load(session, &options);
    if (is_given(session, session->input_count, text_at(arguments->image_input, "name")))
        stop(EXIT_BAD_USAGE, "input '%s' is given twice", text_at(arguments->image_input, "name"));
    set_input_files(session, 0);
    note_compilation(session);
    return session;
}

// ---- Afterwards ----

size_t session_repeat(const struct session *session, size_t fewest, size_t most, double seconds)
{
    size_t count = 0;
    for (double end = seconds_now() + seconds; count < fewest || (count < most && seconds_now() < end);
         count++)
        check(ingot_run(session->context));
    return count;
}

void session_warm_up(const struct session *session, double seconds)
{
    static const double share = 0.1;
    session_repeat(session, 0, SIZE_MAX, seconds * share - session->first_run_seconds);
}

int64_t session_batch(const struct session *session)
{
    for (size_t i = 0; i < session->input_count && !session->photo_count; i++) {
        const ingot_port *port = needed_input(session->model, session->inputs[i].name);
        int axis = port && port->kind == INGOT_KIND_TENSOR ? batch_axis(session->model, port) : -1;
        if (axis >= 0)
            return session->inputs[i].tensor.shape[axis];
    }
    return session->batch ?: session->arguments->batch;
}

const ingot_named_tensor *session_outputs(struct session *session)
{
    for (size_t i = 0; i < ingot_output_count(session->model); i++) {
        ingot_tensor *tensor = &session->outputs[i].tensor;
        session->outputs[i].name = ingot_output(session->model, i)->name;
        check(ingot_get_output(session->context, i, tensor));
        if (session->photo_count && tensor->type != INGOT_SEQUENCE && tensor->rank &&
            tensor->shape[0] == session->batch) {
            tensor->shape = memcpy(session->output_shapes[i], tensor->shape, tensor->rank * sizeof(int64_t));
            session->output_shapes[i][0] = (int64_t)session->photo_count;
        }
    }
    return session->outputs;
}

void session_end(struct session *session)
{
    ingot_context_free(session->context);
    ingot_model_free(session->model);
}
