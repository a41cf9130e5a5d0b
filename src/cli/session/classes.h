// An output read as scores of classes, and the classes' names.
#ifndef INGOT_CLI_SESSION_CLASSES_H
#define INGOT_CLI_SESSION_CLASSES_H

#include "session/tensor.h"

enum { DEFAULT_TOP = 5 };

// An array of strings, from a UTF-8 file with a name on each line.
json_t *labels_read(const char *path);

// The size of the last axis that is not 1, which is taken to hold the classes; 0 if there are no scores.
size_t class_count(const ingot_tensor *scores);

// For each row, an array of its best {"class", "score", "label"}, best first. `labels` may be NULL.
json_t *best_classes(const ingot_tensor *scores, size_t limit, const json_t *labels);
void print_best_classes(const json_t *rows);

#endif
