// The commands, and the arguments that they receive.
#ifndef INGOT_CLI_COMMAND_H
#define INGOT_CLI_COMMAND_H

#include <ingot/explain.h>

#include "photo_walk.h"
#include "preparation.h"

// Sets of options that a command may accept.
enum option_group {
    REPORT_OPTIONS = 1 << 0,
    MODEL_OPTIONS = 1 << 1,
    COMPILE_OPTIONS = 1 << 2,
    RESULT_OPTIONS = 1 << 3,
    TIMING_OPTIONS = 1 << 4,
    EXPLAIN_OPTIONS = 1 << 7,
    GRAPH_OPTIONS = 1 << 8,
    CHECK_OPTIONS = 1 << 9,
    PROFILE_OPTIONS = 1 << 10,
    LIBRARY_OPTIONS = 1 << 12,
};

struct arguments {
    const char *model;
    struct operand *inputs;
    size_t input_count;
    ingot_options load; // its lists are the three below
    ingot_dim_size *dims;
    ingot_named_tensor *constants;
    ingot_pin *pins;
    bool json, time_passes;
    const char *output_folder, *labels;
    struct preparation_flags preparation_flags;
    struct preparation *preparation;  // NULL unless the model is to take images
    size_t batch, shard, shard_count; // `batch` is 0 when not given
    bool resume, has_job_option;
    int64_t top, runs; // 0 when not given
    const char *trace;
    int level, rows;
    double seconds; // 0 when not given
    ingot_draw_options drawing;
    const char *drawing_file, *each_pass;
    bool profile, source;
    double tolerance;
    const char *library_name, *target;
};

struct command {
    const char *name, *operands, *summary;
    unsigned option_groups;
    bool takes_inputs;
    void (*run)(const struct arguments *arguments); // returns only on success
};

extern const struct command devices_command, profile_command;
extern const struct command run_command, inspect_command, bench_command;
extern const struct command explain_command, graph_command, check_command, compile_command;

// `words` starts with the command's name. Ends the program on bad usage and after --help.
struct arguments arguments_parse(const struct command *command, int word_count, char **words);
void arguments_free(struct arguments *arguments);

int64_t parse_integer(const char *option, const char *text, int64_t least, int64_t most);

#endif
