// What the command line asks for.
#ifndef INGOT_CLI_ARGUMENTS_ARGUMENTS_H
#define INGOT_CLI_ARGUMENTS_ARGUMENTS_H

#include <ingot/compiled.h>
#include <ingot/explain.h>
#include <ingot/profile.h>

#include "arguments/operand.h"
#include "files/result_format.h"
#include "support/model.h"
#include "support/report.h"

// Sets of options that a command may take.
enum option_group {
    JSON_OPTION = 1 << 0,
    SIZE_OPTIONS = 1 << 1,
    IMAGE_OPTIONS = 1 << 2,
    RESULT_OPTIONS = 1 << 3,
    JOB_OPTIONS = 1 << 4,
    TIMING_OPTIONS = 1 << 5,
    PROFILE_OPTIONS = 1 << 6,
    EXPLAIN_OPTIONS = 1 << 7,
    GRAPH_OPTIONS = 1 << 8,
    CHECK_OPTIONS = 1 << 9,
    LIBRARY_OPTIONS = 1 << 10,
    HELP_OPTION = 1 << 11,
    BENCH_OPTIONS = 1 << 12,
    COMPILER_OPTIONS = 1 << 13,
    TIME_PASSES_OPTION = 1 << 14,
    MACHINE_OPTIONS = 1 << 15,
    MEMORY_OPTION = 1 << 16,
    PREPROCESS_OPTION = 1 << 17,

    // By how far a command takes a model. Each has those before it.
    REPORT_OPTIONS = JSON_OPTION | HELP_OPTION,
    READING_OPTIONS = REPORT_OPTIONS | SIZE_OPTIONS | PREPROCESS_OPTION | IMAGE_OPTIONS,
    COMPILING_OPTIONS = READING_OPTIONS | COMPILER_OPTIONS,
    PLANNING_OPTIONS = COMPILING_OPTIONS | TIME_PASSES_OPTION | MACHINE_OPTIONS,
    RUNNING_OPTIONS = PLANNING_OPTIONS | MEMORY_OPTION,
};

// A switch is an int, as in the C API's options. Unless its option has a default, a field that was not
// given is 0 or NULL.
struct arguments {
    const char *model;
    struct operand *operands, *photos; // the second are those of the first that are not tensors
    size_t operand_count, photo_count;
    unsigned given_groups; // of the options that were given
    const char *output;    // a folder or a file
    int json, time_passes;

    ingot_options load; // its lists are the three below
    ingot_dim_size *dims;
    ingot_named_tensor *constants;
    ingot_pin *pins;
    ingot_preprocess preprocess;
    ingot_image_options image;
    json_t *image_input; // as ingot_image_input() describes it; NULL unless the model is to take images

    // run
    const char *labels;
    int top, softmax, softmax_axis, batch, resume; // bench and profile have a batch too
    enum result_format format;
    size_t shard, shard_count;

    // bench and profile
    double seconds;
    int runs, callers, rows;
    ingot_profile_options profiler;
    const char *trace;

    // graph, explain and check
    ingot_draw_options drawing;
    const char *each_pass, *expect;
    int profile, source, summary;
    double tolerance;

    // compile
    ingot_compile_options library;

    // exec
    char **program; // with its arguments, and then NULL
};

typedef void command_function(const struct arguments *arguments);

struct command {
    const char *name, *operands;
    command_function *run;
    unsigned option_groups; // that bear on it
    const char *summary;
    const char *examples[4]; // what follows its name; up to a NULL
};

#define WITH_INPUTS "MODEL [[NAME=]FILE...]"
#define WITH_PROGRAM "PROGRAM [ARGUMENT...]" // the options after its name are its own

_Noreturn void show_help(const struct command *command);

// `words` starts with the command's name. Ends the program on bad usage and after --help.
const struct arguments *arguments_parse(const struct command *command, int word_count, char **words);

// If there are photos or flags for them: gives arguments->load a `preprocess`, sets arguments->image_input,
// and says on standard error what is done to the photos.
void choose_image_input(struct arguments *arguments);

#endif
