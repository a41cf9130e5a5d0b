// Outputs read as scores of classes: --top and --labels.
#ifndef INGOT_CLI_SESSION_CLASSES_H
#define INGOT_CLI_SESSION_CLASSES_H

#include "arguments/arguments.h"
#include "session/tensor.h"

struct ranking {
    size_t top;       // 0 if nothing is ranked
    json_t *labels;   // an array of strings, or NULL
    const char *file; // that they come from
    bool is_asked;    // they were named by --labels, and not just found beside the model
};

struct ranking ranking_choose(const struct arguments *arguments);

// If classes are ranked, and no output has one for each label, this stops, or drops labels that were not
// asked for.
void ranking_fit(struct ranking *ranking, const ingot_named_tensor *outputs, size_t count);

// The size of the last axis that is not 1, which is taken to hold the classes; 0 if there are no scores.
size_t class_count(const ingot_tensor *scores);
bool is_ranked(const struct ranking *ranking, const ingot_tensor *output);

// For each row of that many classes, an array of its best {"class", "score", "label"}, best first.
json_t *best_classes(const struct ranking *ranking, const ingot_tensor *scores, size_t classes);

#endif
