// Flattens a photo's line into cells. The error comes last, so that a row with all its commas is not cut
// short.
#include "job/results_table.h"

#include <string.h>

#include "files/csv.h"

// Places count from 1, as in class_1. Several rows of scores give class_0_1, class_1_1 and so on.
static void add_top(struct csv_row row, const char *prefix, const json_t *top)
{
    for (size_t i = 0; i < json_array_size(top); i++) {
        json_t *entry = json_array_get(top, i), *value = NULL;
        AUTO_FREE char *place = format_text("%s_%zu", prefix, i + !json_is_array(entry));
        add_top(row, place, entry);
        const char *key = NULL;
        json_object_foreach (entry, key, value) {
            AUTO_FREE char *name = format_text("%s%s", key, place);
            csv_add(row, name, value);
        }
    }
}

static void add_members(struct csv_row row, json_t *object, bool is_line)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (object, key, value) {
        if (is_line && strcmp(key, "top") == 0)
            add_top(row, "", value);
        else if (is_line && strcmp(key, "outputs") == 0)
            add_members(row, value, false);
        else if (!is_line || strcmp(key, "file_hex") != 0)
            csv_add(row, key, value);
    }
}

static void write_waiting(struct results_table *table, FILE *stream)
{
    for (size_t i = 0; i < json_array_size(table->waiting); i++) {
        const json_t *line = json_array_get(table->waiting, i);
        json_auto_t *cells = required(json_pack("[O]", json_object_get(line, "file")));
        while (json_array_size(cells) + 1 < json_array_size(table->columns))
            json_array_append(cells, json_null());
        json_array_append(cells, json_object_get(line, "error"));
        csv_write(stream, cells);
    }
    json_array_clear(table->waiting);
}

static void write_good(struct results_table *table, const char *path, json_t *line, FILE *stream)
{
    json_auto_t *names = required(json_array()), *cells = required(json_array());
    struct csv_row row = {names, cells};
    add_members(row, line, true);
    csv_add(row, "error", NULL);
    if (!table->columns)
        csv_write(stream, table->columns = json_incref(row.names));
    if (!json_equal(table->columns, row.names))
        stop(EXIT_BAD_DATA,
             "the results for '%s' do not fit the columns of '%s'; write a .jsonl, or a new file",
             text_at(line, "file"), path);
    write_waiting(table, stream);
    csv_write(stream, row.cells);
}

char *table_add(struct results_table *table, const char *path, json_t *line)
{
    struct text text;
    FILE *stream = text_start(&text);
    table->waiting = table->waiting ?: required(json_array());
    if (json_object_get(line, "error"))
        json_array_append(table->waiting, line);
    else
        write_good(table, path, line, stream);
    if (table->columns)
        write_waiting(table, stream);
    return text_finish(&text);
}

char *table_finish(struct results_table *table)
{
    struct text text;
    FILE *stream = text_start(&text);
    if (json_array_size(table->waiting)) {
        csv_write(stream, table->columns = required(json_pack("[ss]", "file", "error")));
        write_waiting(table, stream);
    }
    json_decref(table->columns);
    json_decref(table->waiting);
    return text_finish(&text);
}

bool is_table_header(const json_t *cells)
{
    size_t count = json_array_size(cells);
    return count > 1 && strcmp(json_string_value(json_array_get(cells, 0)), "file") == 0 &&
           strcmp(json_string_value(json_array_get(cells, count - 1)), "error") == 0;
}

bool is_table_row(const struct results_table *table, const json_t *cells)
{
    bool says_something = false;
    for (size_t i = 1; i < json_array_size(cells); i++)
        says_something |= json_string_length(json_array_get(cells, i)) > 0;
    return says_something && json_array_size(cells) == json_array_size(table->columns);
}
