// Flattens JSON values into cells, and writes and reads lines of them.
#include "files/csv.h"

#include <string.h>

#include "files/lines.h"

static const char guarded_starts[] = "=+-@\t\r'";

void csv_add(struct csv_row row, const char *name, json_t *value)
{
    if (!json_is_array(value)) {
        json_array_append_new(row.names, json_from_text(name));
        json_array_append(row.cells, value ?: json_null());
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        AUTO_FREE char *inner = format_text("%s_%zu", name, i);
        csv_add(row, inner, json_array_get(value, i));
    }
}

json_t *json_in_one_cell(const json_t *array)
{
    AUTO_FREE char *text = json_to_text(array, 0);
    return required(json_stringn(text, strlen(text) - 1));
}

// JSON holds an infinity and NaN as text.
static void write_text(FILE *stream, const char *text)
{
    bool is_number = strcmp(text, "-inf") == 0 || strcmp(text, "-nan") == 0;
    fputs(*text && strchr(guarded_starts, *text) && !is_number ? "\"'" : "\"", stream);
    for (; *text; text++)
        fprintf(stream, *text == '"' ? "\"%c" : "%c", *text);
    fputc('"', stream);
}

void csv_write(FILE *stream, const json_t *cells)
{
    for (size_t i = 0; i < json_array_size(cells); i++) {
        const json_t *cell = json_array_get(cells, i);
        fputs(i ? "," : "", stream);
        if (json_is_string(cell))
            write_text(stream, json_string_value(cell));
        else if (!json_is_null(cell))
            json_dumpf(cell, stream, JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
    }
    fputc('\n', stream);
}

// Returns what ended it: a comma, a line feed or EOF.
static int read_cell(FILE *stream, struct csv_record *record)
{
    struct text cell;
    text_start(&cell);
    int next = 0;
    bool in_quotes = false;
    for (int last = 0; (next = fgetc(stream)) != EOF; last = next) {
        record->bytes++;
        if (!in_quotes && (next == ',' || next == '\n'))
            break;
        record->spans_lines |= next == '\n';
        in_quotes ^= next == '"';
        if (next == '"' ? in_quotes && last == '"' : in_quotes || next != '\r')
            fputc(next, cell.stream);
    }
    record->is_cut_in_quotes = in_quotes;
    AUTO_FREE char *text = text_finish(&cell);
    const char *start = text + byte_order_mark_length(text);
    json_array_append_new(record->cells, json_from_text(start + (*start == '\'')));
    return next;
}

struct csv_record csv_read(FILE *stream)
{
    struct csv_record record = {.cells = required(json_array())};
    int last = ',';
    while (last == ',')
        last = read_cell(stream, &record);
    record.has_ending = last == '\n';
    if (record.bytes)
        return record;
    json_decref(record.cells);
    return (struct csv_record){0};
}
