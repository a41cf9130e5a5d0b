// What the command line asks for.
#ifndef INGOT_CLI_ARGUMENTS_ARGUMENTS_H
#define INGOT_CLI_ARGUMENTS_ARGUMENTS_H

#include <ingot/explain.h>

#include "arguments/operand.h"
#include "preparation/preparation.h"

// Sets of options that a command may accept.
enum option_group {
    REPORT_OPTIONS = 1 << 0,
    MODEL_OPTIONS = 1 << 1,
    IMAGE_OPTIONS = 1 << 2,
    RESULT_OPTIONS = 1 << 3,
    JOB_OPTIONS = 1 << 4,
    TIMING_OPTIONS = 1 << 5,
    PROFILE_OPTIONS = 1 << 6,
    EXPLAIN_OPTIONS = 1 << 7,
    GRAPH_OPTIONS = 1 << 8,
    CHECK_OPTIONS = 1 << 9,
    LIBRARY_OPTIONS = 1 << 10,
    SHARED_OPTIONS = REPORT_OPTIONS | MODEL_OPTIONS | IMAGE_OPTIONS,
};

// A switch is an int, as in the library's options. Unless its option has a default, a field that was not
// given is 0 or NULL.
struct arguments {
    const char *model;
    struct operand *inputs;
    size_t input_count;
    unsigned given_groups; // of the options that were given
    const char *output;    // a folder or a file
    int json, time_passes;

    ingot_options load; // its lists are the three below
    ingot_dim_size *dims;
    ingot_named_tensor *constants;
    ingot_pin *pins;
    struct preparation_flags preparation_flags;
    struct preparation *preparation; // NULL unless the model is to take images

    // run
    const char *labels;
    int top, batch, resume;
    size_t shard, shard_count;

    // bench and profile
    double seconds;
    int runs, level, rows;
    const char *trace;

    // graph, explain and check
    ingot_draw_options drawing;
    const char *each_pass;
    int profile, source;
    double tolerance;

    // compile
    const char *library_name, *target;
};

struct command;

// `words` starts with the command's name. Ends the program on bad usage and after --help.
struct arguments arguments_parse(const struct command *command, int word_count, char **words);
void arguments_free(struct arguments *arguments);

#endif
