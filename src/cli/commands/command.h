// The commands. Each is a file of this folder, and a row of the table in main.c. They return only on success.
#ifndef INGOT_CLI_COMMANDS_COMMAND_H
#define INGOT_CLI_COMMANDS_COMMAND_H

#include "arguments/arguments.h"

command_function run_command, inspect_command, bench_command, profile_command, explain_command;
command_function graph_command, check_command, compile_command, exec_command, devices_command;

#endif
