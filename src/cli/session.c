// Loads a model, gives it the user's files or seeded inputs, and runs it once.
#include "session.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "compile_time.h"
#include "seeded.h"

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

// Names and paths may both hold '=', so the split is where the rest is a file that exists.
static const char *find_path(const char *argument)
{
    if (access(argument, F_OK) == 0)
        return argument;
    const char *first = strchr(argument, '=');
    for (const char *equals = first; equals; equals = strchr(equals + 1, '='))
        if (access(equals + 1, F_OK) == 0)
            return equals + 1;
    return first ? first + 1 : argument;
}

static struct input_file read_input_file(const char *argument)
{
    struct input_file file = {.path = find_path(argument)};
    if (file.path != argument)
        file.name = required(strndup(argument, (size_t)(file.path - 1 - argument)));
    check(ingot_tensor_read(file.path, &file.tensor));
    return file;
}

static const struct input_file *file_named(const struct session *session, const char *name)
{
    for (size_t i = 0; i < session->file_count; i++)
        if (session->files[i].name && strcmp(session->files[i].name, name) == 0)
            return &session->files[i];
    return NULL;
}

static const char *first_input_without_file(const struct session *session, const char *path)
{
    size_t count = ingot_input_count(session->model);
    for (size_t i = 0; i < count; i++)
        if (!file_named(session, ingot_input(session->model, i)->name))
            return ingot_input(session->model, i)->name;
    stop(EXIT_BAD_DATA, "no input is left for '%s': the model takes %zu, but got %zu", path, count,
         session->file_count);
}

static void set_input_files(struct session *session)
{
    for (struct input_file *file = session->files; file < session->files + session->file_count; file++) {
        if (!file->name)
            file->name = required(strdup(first_input_without_file(session, file->path)));
        if (file_named(session, file->name) != file)
            stop(EXIT_BAD_USAGE, "input '%s' is given twice", file->name);
        if (ingot_set_input(session->context, file->name, file->tensor) != INGOT_OK)
            stop(EXIT_BAD_DATA, "%s: %s", file->path, ingot_error_message());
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
        stop(EXIT_BAD_DATA, "the model refuses seeded inputs, so give it files, --dim or --const: %s",
             ingot_error_message());
    check(status);
    note_seeded_inputs(session->model, session->seeded);
}

json_t *session_stats(const struct session *session)
{
    char *text = NULL;
    check(ingot_model_stats(session->model, &text));
    return json_from_library(text);
}

static void note_evaluator(const struct session *session)
{
    json_t *stats = session_stats(session);
    if (strcmp(text_at(stats, "backend"), "evaluator") == 0)
        note("using the evaluator, which is slower: %s", text_at(stats, "backend_reason"));
    json_decref(stats);
}

struct session session_start(const struct arguments *arguments)
{
    struct session session = {.files = allocate(arguments->input_count, sizeof(struct input_file))};
    for (size_t i = 0; i < arguments->input_count; i++)
        session.files[session.file_count++] = read_input_file(arguments->inputs[i]);

    double start = seconds_now();
    check(ingot_load(arguments->model, &arguments->load, &session.model));
    check(ingot_context_create(session.model, &session.context));
    session.load_seconds = seconds_now() - start;

    if (session.file_count == 0 && ingot_input_count(session.model) > 0) {
        run_seeded(&session);
    } else {
        set_input_files(&session);
        check(run_first(&session));
    }
    if (arguments->time_passes)
        report_compile_time(session.model);
    if (!arguments->load.no_jit)
        note_evaluator(&session);
    return session;
}

void session_end(struct session *session)
{
    ingot_context_free(session->context);
    free_seeded(session);
    for (size_t i = 0; i < session->file_count; i++) {
        free(session->files[i].name);
        ingot_free(session->files[i].tensor);
    }
    free(session->files);
    ingot_model_free(session->model);
}
