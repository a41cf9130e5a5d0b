// Prints rows as the photos come. The file is last, so that no path can spoil the columns.
#include "job/results_view.h"

#include <stdlib.h>
#include <string.h>

enum { PREVIEW_ELEMENTS = 4, WIDEST_LABEL = 32, CLASS_COLUMNS = 19 };

static size_t columns_of(const char *text)
{
    size_t count = mbstowcs(NULL, text, 0);
    return count == (size_t)-1 ? strlen(text) : count;
}

static void write_element(FILE *stream, const json_t *element)
{
    if (json_is_number(element))
        fprintf(stream, json_is_real(element) ? " %10.4g" : " %10.0f", json_number_value(element));
    else
        fprintf(stream, " %10s", json_string_value(element) ?: json_is_true(element) ? "true" : "false");
}

struct results_view view_create(const json_t *labels)
{
    struct results_view view = {.has_labels = labels};
    size_t i;
    const json_t *label;
    json_array_foreach(labels, i, label)
    {
        size_t columns = columns_of(json_string_value(label));
        view.label_columns = columns > view.label_columns ? columns : view.label_columns;
    }
    view.label_columns = view.label_columns < WIDEST_LABEL ? view.label_columns : WIDEST_LABEL;
    return view;
}

json_t *view_of_output(const ingot_tensor *output)
{
    struct text text;
    FILE *stream = text_start(&text);
    for (int axis = 0; axis < output->rank; axis++)
        fprintf(stream, "%s%lld", axis ? ", " : "[", (long long)output->shape[axis]);
    fputs(output->rank ? "]" : "[]", stream);
    json_auto_t *preview = tensor_preview(output, PREVIEW_ELEMENTS);
    size_t i;
    const json_t *element;
    json_array_foreach(preview, i, element) write_element(stream, element);
    fputs(json_array_size(preview) < tensor_count(output) && output->type != INGOT_NONE ? " ..." : "",
          stream);
    AUTO_FREE char *cell = text_finish(&text);
    return json_from_text(cell);
}

// Several rows of scores are lists within the list.
static void add_classes(json_t *rows, const json_t *top)
{
    size_t i;
    const json_t *entry;
    json_array_foreach(top, i, entry)
    {
        const json_t *score = json_object_get(entry, "score");
        AUTO_FREE char *number = json_is_number(score)
                                     ? format_text("%.4f", json_number_value(score))
                                     : format_text("%s", json_string_value(score)
                                                             ?: json_is_true(score) ? "true"
                                                                                    : "false");
        if (json_is_array(entry))
            add_classes(rows, entry);
        else
            json_array_append_new(rows, json_sprintf("%6.0f  %9s%s%s", number_at(entry, "class"), number,
                                                     *text_at(entry, "label") ? "  " : "",
                                                     text_at(entry, "label")));
    }
}

static void print_row(const struct results_view *view, const char *cells, const char *file)
{
    size_t used = columns_of(cells);
    print_line("%s%*s  %s", cells, (int)(used < view->width ? view->width - used : 0), "", file);
}

static void widen(struct results_view *view, size_t columns)
{
    view->width = columns > view->width ? columns : view->width;
}

// The first photo's rows start with so many classes.
static void print_heading(struct results_view *view, const json_t *rows, size_t classes)
{
    const char *heading = !classes           ? "output"
                          : view->has_labels ? " class      score  label"
                                             : " class      score";
    widen(view, strlen(heading));
    for (size_t i = classes; i < json_array_size(rows); i++)
        widen(view, columns_of(json_string_value(json_array_get(rows, i))));
    widen(view, classes && view->has_labels ? CLASS_COLUMNS + view->label_columns : 0);
    print_row(view, heading, "file");
}

void view_print(struct results_view *view, const json_t *line)
{
    json_auto_t *rows = required(json_array());
    add_classes(rows, json_object_get(line, "top"));
    size_t classes = json_array_size(rows), i;
    const char *name;
    json_t *text;
    json_object_foreach (json_object_get(line, "outputs"), name, text)
        json_array_append_new(rows, json_sprintf("%s %s", name, json_string_value(text)));
    if (!view->width && json_array_size(rows))
        print_heading(view, rows, classes);
    if (json_object_get(line, "error"))
        json_array_append_new(rows, json_sprintf("error: %s", text_at(line, "error")));
    json_array_foreach(rows, i, text) print_row(view, json_string_value(text), text_at(line, "file"));
    if (!json_array_size(rows))
        print_line("%s", text_at(line, "file"));
    terminal_finish();
}
