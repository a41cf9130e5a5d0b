// Saves one run's outputs as arrays, JSON or CSV.
#include "session/saving.h"

#include <stdlib.h>
#include <string.h>

#include <ingot/output.h>

#include "files/arrays_file.h"
#include "files/csv.h"
#include "files/output_files.h"
#include "session/tensor.h"

struct outputs {
    size_t count;
    ingot_named_tensor *items;
    int64_t (*shapes)[MOST_AXES];
};

static struct outputs gather(const struct session *session)
{
    size_t count = ingot_output_count(session->model);
    struct outputs outputs = {count, allocate(count, sizeof *outputs.items),
                              allocate(count, sizeof *outputs.shapes)};
    for (size_t i = 0; i < count; i++) {
        ingot_tensor tensor = session_output(session, i);
        for (int axis = 0; axis < tensor.rank; axis++)
            outputs.shapes[i][axis] = tensor.shape[axis];
        tensor.shape = outputs.shapes[i];
        outputs.items[i] = (ingot_named_tensor){ingot_output(session->model, i)->name, tensor};
    }
    return outputs;
}

static void save_in_folder(const struct session *session, struct outputs outputs, const char *folder,
                           json_t *reports)
{
    make_folder(folder);
    json_t *names = output_file_names(session->model);
    for (size_t i = 0; i < outputs.count; i++) {
        char *path = format_text("%s/%s", folder, json_string_value(json_array_get(names, i)));
        clear_detour(path);
        check(ingot_tensor_write(path, &outputs.items[i].tensor));
        json_object_set_new(json_array_get(reports, i), "file", json_from_text(path));
        free(path);
    }
    json_decref(names);
}

// As a job's line is.
static char *as_json(const struct session *session, struct outputs outputs)
{
    const struct input_file *last = session->file_count ? &session->files[session->file_count - 1] : NULL;
    json_t *values = required(json_object());
    json_t *line = required(json_pack(
        "{so* so}", "file", last && last->photos ? json_from_text(last->path) : NULL, "outputs", values));
    for (size_t i = 0; i < outputs.count; i++) {
        json_t *name = json_from_text(outputs.items[i].name);
        json_object_set_new(values, json_string_value(name), tensor_to_json(&outputs.items[i].tensor));
        json_decref(name);
    }
    char *text = json_to_text(line, 0);
    json_decref(line);
    return text;
}

// The size of the first axis, if all the outputs have the same one, and otherwise 0.
static size_t shared_rows(struct outputs outputs)
{
    for (size_t i = 0; i < outputs.count; i++)
        if (outputs.items[i].tensor.rank == 0 || outputs.shapes[i][0] != outputs.shapes[0][0])
            return 0;
    return outputs.count ? (size_t)outputs.shapes[0][0] : 0;
}

static char *as_csv(struct outputs outputs)
{
    struct text text;
    FILE *stream = text_start(&text);
    size_t rows = shared_rows(outputs);
    for (size_t number = 0; number < (rows ?: 1); number++) {
        struct csv_row row = csv_row_create();
        for (const ingot_named_tensor *output = outputs.items; output < outputs.items + outputs.count;
             output++) {
            ingot_tensor part = rows ? tensor_row(&output->tensor, number) : output->tensor;
            json_t *values = tensor_to_json(&part);
            csv_add(&row, output->name, values);
            json_decref(values);
        }
        char *header = number ? NULL : csv_line(row.names), *line = csv_line(row.cells);
        fprintf(stream, "%s%s", header ?: "", line);
        free(header);
        free(line);
        csv_row_free(&row);
    }
    return text_finish(&text);
}

void save_outputs(const struct session *session, const char *path, json_t *reports)
{
    enum result_format format = result_format_of(path);
    struct outputs outputs = gather(session);
    bool is_json = format == RESULTS_JSON || format == RESULTS_JSON_LINES;
    // Before any is written, so that a refusal leaves a folder as it was.
    check_arrays_fit(path, session->model);
    for (size_t i = 0; i < outputs.count && !is_json; i++)
        check_is_array(outputs.items[i].name, &outputs.items[i].tensor);
    for (size_t i = 0; i < outputs.count; i++)
        json_object_set_new(json_array_get(reports, i), "file", json_from_text(path));
    if (format == RESULTS_UNNAMED) {
        save_in_folder(session, outputs, path, reports);
    } else if (format == RESULTS_NPY || format == RESULTS_NPZ) {
        save_arrays(path, outputs.items, outputs.count);
    } else {
        char *text = is_json ? as_json(session, outputs) : as_csv(outputs);
        check(ingot_file_write(path, text, strlen(text)));
        free(text);
    }
    free(outputs.items);
    free(outputs.shapes);
}
