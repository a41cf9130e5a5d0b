// A job's lines as rows of CSV: the file, its results, and the error.
#ifndef INGOT_CLI_JOB_RESULTS_TABLE_H
#define INGOT_CLI_JOB_RESULTS_TABLE_H

#include "support/json.h"

// Starts as {0}. Only a good photo shows the columns, so the bad ones before it have to wait.
struct results_table {
    json_t *columns, *waiting;
};

// Text to append to the file, for free(). It may be empty. Stops if the line has other columns than the
// table.
char *table_add(struct results_table *table, const char *path, json_t *line);
char *table_finish(struct results_table *table); // and frees it

// Whether cells that were read back are all of what a job writes.
bool is_table_header(const json_t *cells);
bool is_table_row(const struct results_table *table, const json_t *cells);

#endif
