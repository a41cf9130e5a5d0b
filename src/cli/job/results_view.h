// A job's lines as a table for people, on standard output.
#ifndef INGOT_CLI_JOB_RESULTS_VIEW_H
#define INGOT_CLI_JOB_RESULTS_VIEW_H

#include "session/tensor.h"

struct results_view {
    bool has_labels;
    size_t label_columns;
    size_t width; // of what comes before the file; 0 until the heading is printed
};

struct results_view view_create(const json_t *labels); // which may be NULL

json_t *view_of_output(const ingot_tensor *output); // what a line holds of it: its shape and first elements

void view_print(struct results_view *view, const json_t *line); // a row for each class and each other output

#endif
