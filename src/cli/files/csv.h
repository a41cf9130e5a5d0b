// CSV as RFC 4180 has it, with cells that a spreadsheet shows and never runs.
#ifndef INGOT_CLI_FILES_CSV_H
#define INGOT_CLI_FILES_CSV_H

#include "support/json.h"

// Both are JSON arrays, of one length.
struct csv_row {
    json_t *names, *cells;
};

// An array gives a column for each element, such as NAME_0 or NAME_2_1.
void csv_add(struct csv_row row, const char *name, json_t *value);

// The JSON of an array whose shape may differ from row to row, as a string.
json_t *json_in_one_cell(const json_t *array);

// A line, from an array of strings, numbers, bools and nulls. Text is quoted, and gets a ' in
// front if it starts as a formula does, or with a '.
void csv_write(FILE *stream, const json_t *cells);

// The cells of the next record as they were before csv_write(), all as strings. NULL at the end.
struct csv_record {
    json_t *cells;
    size_t bytes;
    bool has_ending, is_cut_in_quotes, spans_lines;
};
struct csv_record csv_read(FILE *stream);

#endif
