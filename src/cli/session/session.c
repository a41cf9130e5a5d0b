// Loads a model, gives it the user's files or seeded inputs, and runs it once.
#include "session/session.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "session/classes.h"
#include "session/compile_time.h"
#include "session/library.h"
#include "session/seeded.h"

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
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
    size_t count = 0, first = session->file_count;
    check(ingot_tensors_read(operand->path, &tensors, &count));
    session->files = required(reallocarray(session->files, first + count + 1, sizeof *session->files));
    for (size_t i = 0; i < count; i++) {
        if (operand->name && count > 1 && strcmp(operand->name, tensors[i].name) != 0)
            continue;
        const char *name = operand->name ?: is_unnamed(tensors[i].name) ? NULL : tensors[i].name;
        session->files[session->file_count++] =
            (struct input_file){.name = name ? required(strdup(name)) : NULL,
                                .path = operand->path,
                                .tensor = &tensors[i].tensor,
                                .is_lone_array = count == 1 && !operand->name};
    }
    if (session->file_count == first)
        stop(EXIT_BAD_DATA, "'%s' has no array '%s'", operand->path, operand->name);
    session->files[first].memory = tensors;
}

// It leaves room for one more file.
static void read_tensor_files(struct session *session, const struct arguments *arguments)
{
    session->files = allocate(1, sizeof *session->files);
    session->image_input = arguments->preparation ? text_at(arguments->preparation->input, "name") : NULL;
    for (size_t i = 0; i < arguments->input_count; i++)
        if (arguments->inputs[i].kind == OPERAND_TENSOR)
            read_tensor_file(session, &arguments->inputs[i]);
}

// They come last.
static void read_photos(struct session *session, const struct arguments *arguments)
{
    if (!session->image_input)
        return;
    bool has_photos = false;
    for (size_t i = 0; i < arguments->input_count; i++)
        has_photos |= arguments->inputs[i].kind != OPERAND_TENSOR;
    if (!has_photos)
        stop(EXIT_BAD_USAGE, "with options for images, input '%s' needs an image file", session->image_input);
    struct photo_input *photos = photo_input_read(arguments);
    session->files[session->file_count++] = (struct input_file){
        required(strdup(session->image_input)), photos->paths[0], &photos->sequence, .photos = photos};
}

static struct photo_input *photos_of(const struct session *session)
{
    return session->file_count ? session->files[session->file_count - 1].photos : NULL;
}

static const struct input_file *file_named(const struct session *session, const char *name)
{
    for (const struct input_file *file = session->files; file < session->files + session->file_count; file++)
        if (file->name && strcmp(file->name, name) == 0)
            return file;
    return NULL;
}

static const char *first_input_without_file(const struct session *session, const char *path)
{
    size_t count = ingot_input_count(session->model);
    for (size_t i = 0; i < count; i++) {
        const char *name = ingot_input(session->model, i)->name;
        if (!file_named(session, name) && !(session->image_input && strcmp(name, session->image_input) == 0))
            return name;
    }
    stop(EXIT_BAD_DATA, "no input is left for '%s': the model takes %zu, but got %zu", path, count,
         session->file_count);
}

static bool needs_input(const ingot_model *model, const char *name)
{
    for (size_t i = 0; i < ingot_input_count(model); i++)
        if (strcmp(ingot_input(model, i)->name, name) == 0)
            return true;
    return false;
}

static void set_input_files(struct session *session)
{
    struct input_file *lone = session->file_count == 1 ? session->files : NULL;
    if (lone && lone->is_lone_array && lone->name && ingot_input_count(session->model) == 1 &&
        !needs_input(session->model, lone->name)) {
        free(lone->name); // there is no doubt where it goes
        lone->name = NULL;
    }
    for (struct input_file *file = session->files; file < session->files + session->file_count; file++) {
        const char *name = file->name ?: first_input_without_file(session, file->path);
        if (!file->name)
            file->name = required(strdup(name));
        if (file_named(session, name) != file)
            stop(EXIT_BAD_USAGE, "input '%s' is given twice", name);
        if (ingot_set_input(session->context, file->name, file->tensor) != INGOT_OK)
            stop_with_library_message(EXIT_BAD_DATA, file->path);
    }
}

static ingot_status run_first(struct session *session)
{
    double start = seconds_now();
    ingot_status status = ingot_run(session->context);
    session->first_run_seconds = seconds_now() - start;
    return status;
}

static void free_seeded(struct session *session)
{
    for (size_t i = 0; session->seeded && i < ingot_input_count(session->model); i++)
        tensor_free(&session->seeded[i]);
    free(session->seeded);
    session->seeded = NULL;
}

// Only a run can tell how large the model's tables are, so ever more modest inputs are tried.
static void run_seeded(struct session *session)
{
    ingot_status status = INGOT_BAD_INPUT;
    for (int attempt = 0; attempt < SEEDED_ATTEMPTS && status == INGOT_BAD_INPUT; attempt++) {
        ingot_context_reset(session->context);
        free_seeded(session);
        session->seeded = seeded_inputs(session->model, attempt);
        status = INGOT_OK;
        for (size_t i = 0; i < ingot_input_count(session->model) && status == INGOT_OK; i++)
            status =
                ingot_set_input(session->context, ingot_input(session->model, i)->name, &session->seeded[i]);
        if (status == INGOT_OK)
            status = run_first(session);
    }
    if (status == INGOT_BAD_INPUT)
        stop_with_library_message(EXIT_BAD_DATA,
                                  "the model refuses seeded inputs, so give it files, --dim or --const");
    check(status);
    note_seeded_inputs(session->model, session->seeded);
}

json_t *session_stats(const struct session *session)
{
    char *text = NULL;
    check(ingot_model_stats(session->model, &text));
    return json_from_library(text);
}

static void note_compilation(const struct session *session, const struct arguments *arguments)
{
    if (arguments->time_passes)
        report_compile_time(session->model);
    json_t *stats = session_stats(session);
    if (!arguments->load.no_jit && strcmp(text_at(stats, "backend"), "evaluator") == 0)
        note("using the evaluator, which is slower: %s", text_at(stats, "backend_reason"));
    if (json_array_size(json_object_get(stats, "host_fallbacks")))
        note("%s", text_at(stats, "backend_reason"));
    json_decref(stats);
}

static void load(struct session *session, const char *path, const ingot_options *options)
{
    double start = seconds_now();
    session->model = open_model(path, options);
    check(ingot_context_create(session->model, &session->context));
    session->load_seconds = seconds_now() - start;
}

struct session session_start(const struct arguments *arguments)
{
    struct session session = {0};
    read_tensor_files(&session, arguments);
    read_photos(&session, arguments);
    load(&session, arguments->model, &arguments->load);
    if (session.file_count == 0 && ingot_input_count(session.model) > 0) {
        run_seeded(&session);
    } else {
        set_input_files(&session);
        ingot_status status = run_first(&session);
        if (status != INGOT_OK && photos_of(&session))
            photo_input_blame(photos_of(&session), ingot_error_message());
        check(status);
    }
    note_compilation(&session, arguments);
    return session;
}

struct session session_start_for_pixels(const struct arguments *arguments, const ingot_port **image_input)
{
    struct session session = {0};
    ingot_options options = arguments->load;
    options.preprocess = NULL;
    read_tensor_files(&session, arguments);
    load(&session, arguments->model, &options);
    const char *name = text_at(arguments->preparation->input, "name");
    if (file_named(&session, name))
        stop(EXIT_BAD_USAGE, "input '%s' is given twice", name);
    set_input_files(&session);
    for (size_t i = 0; i < ingot_input_count(session.model); i++)
        if (strcmp(ingot_input(session.model, i)->name, name) == 0)
            *image_input = ingot_input(session.model, i);
    note_compilation(&session, arguments);
    return session;
}

void session_warm_up(const struct session *session, double seconds)
{
    static const double share = 0.1;
    for (double end = seconds_now() + seconds * share - session->first_run_seconds; seconds_now() < end;)
        check(ingot_run(session->context));
}

ingot_tensor session_output(const struct session *session, size_t index)
{
    ingot_tensor tensor;
    check(ingot_get_output(session->context, index, &tensor));
    struct photo_input *photos = photos_of(session);
    if (photos)
        photo_input_drop_filling(photos, &tensor);
    return tensor;
}

// A list that is one line too long would otherwise misname every class.
void session_check_labels(const struct session *session, const json_t *labels, const char *path)
{
    size_t most = 0;
    for (size_t i = 0; i < ingot_output_count(session->model); i++) {
        ingot_tensor tensor = session_output(session, i);
        size_t classes = class_count(&tensor);
        if (classes == json_array_size(labels))
            return;
        most = classes > most ? classes : most;
    }
    stop(EXIT_BAD_DATA, "expected %zu labels, one a line, but '%s' has %zu", most, path,
         json_array_size(labels));
}

void session_end(struct session *session)
{
    ingot_context_free(session->context);
    free_seeded(session);
    for (size_t i = 0; i < session->file_count; i++) {
        free(session->files[i].name);
        if (session->files[i].photos)
            photo_input_free(session->files[i].photos);
        ingot_free(session->files[i].memory);
    }
    free(session->files);
    ingot_model_free(session->model);
}
