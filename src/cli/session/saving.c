// Saves one run's outputs as arrays, JSON or CSV.
#include "session/saving.h"

#include "files/csv.h"
#include "files/output_files.h"
#include "files/result_format.h"

static void save_in_folder(const struct session *session, const char *folder, json_t *reports)
{
    make_folder(folder);
    json_auto_t *names = output_file_names(session->model);
    for (size_t i = 0; i < json_array_size(names); i++) {
        AUTO_FREE char *path = format_text("%s/%s", folder, json_string_value(json_array_get(names, i)));
        remove_link_or_device(path);
        check(ingot_tensor_write(path, &session->outputs[i].tensor));
        put_member(json_array_get(reports, i), "file", json_from_text(path));
    }
}

// As a job's line is.
static char *as_json(const struct session *session)
{
    json_t *file = session->photo_count ? json_from_text(session->arguments->photos->path) : NULL;
    json_t *values = required(json_object());
    json_auto_t *line = required(json_pack("{so* so}", "file", file, "outputs", values));
    for (size_t i = 0; i < ingot_output_count(session->model); i++)
        put_member(values, session->outputs[i].name, tensor_to_json(&session->outputs[i].tensor));
    return json_to_text(line, 0);
}

// The size of the first axis, if all the outputs have the same one, and otherwise 0.
static size_t shared_rows(const ingot_named_tensor *outputs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (outputs[i].tensor.rank == 0 || outputs[i].tensor.shape[0] != outputs->tensor.shape[0])
            return 0;
    return count ? (size_t)outputs->tensor.shape[0] : 0;
}

static char *as_csv(const ingot_named_tensor *outputs, size_t count)
{
    struct text text;
    FILE *stream = text_start(&text);
    size_t rows = shared_rows(outputs, count);
    for (size_t number = 0; number < (rows ?: 1); number++) {
        json_auto_t *names = required(json_array()), *cells = required(json_array());
        for (size_t i = 0; i < count; i++) {
            ingot_tensor part = rows ? tensor_row(&outputs[i].tensor, number) : outputs[i].tensor;
            json_auto_t *values = tensor_to_json(&part);
            csv_add((struct csv_row){names, cells}, outputs[i].name, values);
        }
        if (number == 0)
            csv_write(stream, names);
        csv_write(stream, cells);
    }
    return text_finish(&text);
}

void save_outputs(const struct session *session, const char *path, json_t *reports)
{
    enum result_format format = result_format_of(path);
    size_t count = ingot_output_count(session->model);
    bool is_json = format == RESULTS_JSON || format == RESULTS_JSON_LINES;
    // Before any is written, so that a refusal leaves a folder as it was.
    check_arrays_fit(path, session->model);
    for (size_t i = 0; i < count; i++) {
        if (!is_json)
            check_is_array(&session->outputs[i]);
        put_member(json_array_get(reports, i), "file", json_from_text(path));
    }
    if (format == RESULTS_UNNAMED)
        save_in_folder(session, path, reports);
    else if (format == RESULTS_NPY || format == RESULTS_NPZ)
        save_arrays(path, session->outputs, count);
    else
        check(save_text(path, is_json ? as_json(session) : as_csv(session->outputs, count)));
}
