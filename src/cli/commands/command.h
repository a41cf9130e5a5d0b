// The commands. Each is a file of this folder, and a row of the table in main.c.
#ifndef INGOT_CLI_COMMANDS_COMMAND_H
#define INGOT_CLI_COMMANDS_COMMAND_H

#include "arguments/arguments.h"

struct command {
    const char *name, *operands, *summary;
    unsigned option_groups;
    bool takes_inputs;
    void (*run)(const struct arguments *arguments); // returns only on success
};

extern const struct command run_command, inspect_command, bench_command, profile_command, explain_command;
extern const struct command graph_command, check_command, compile_command, devices_command;

#endif
