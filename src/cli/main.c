// The `ingot` command: picks a command from the table and runs it.
//
//   commands/     a file for each command
//   arguments/    the table of options, and the parsing of the command line
//   session/      a loaded model with its inputs and outputs, which most commands start from
//   job/          `ingot run` on many photos
//   stand_in/     what `ingot exec` loads into a program; no part of the command itself
//   files/        the files that are read and written, other than models and tensors
//   support/      printing, and stopping on a failure
//
// What the arguments and the session point to lasts until the process ends, and is never freed.
#include <locale.h>
#include <string.h>

#include "commands/command.h"

static const struct command commands[] = {
    {"run", WITH_INPUTS, run_command, SHARED_OPTIONS | RESULT_OPTIONS | JOB_OPTIONS,
     "Run a model on tensors, photos, or a folder or list of photos, and print or save its outputs"},
    {"inspect", "MODEL", inspect_command, SHARED_OPTIONS,
     "List a model's inputs, outputs, operators, sizes and unsupported nodes"},
    {"bench", WITH_INPUTS, bench_command, SHARED_OPTIONS | TIMING_OPTIONS,
     "Measure a model's load time, latency and peak memory"},
    {"profile", WITH_INPUTS, profile_command, SHARED_OPTIONS | TIMING_OPTIONS | PROFILE_OPTIONS,
     "Show where a model's time and memory go, by kernel, operator and module"},
    {"explain", "MODEL", explain_command, SHARED_OPTIONS | EXPLAIN_OPTIONS,
     "Show a model's kernels, what they cost, and why they were not fused further"},
    {"graph", WITH_INPUTS, graph_command, SHARED_OPTIONS | GRAPH_OPTIONS,
     "Draw a model's kernels, or its graph as read or after any pass"},
    {"check", WITH_INPUTS, check_command, SHARED_OPTIONS | CHECK_OPTIONS,
     "Find where the optimised program parts from the plain one, or a NaN appears"},
    {"compile", "MODEL -o NAME.so", compile_command, SHARED_OPTIONS | LIBRARY_OPTIONS,
     "Write a model as a self-contained library, with its header"},
    {"exec", WITH_PROGRAM, exec_command, HELP_OPTION,
     "Run a program that was written for ONNX Runtime, native or Python, on Ingot"},
    {"devices", "", devices_command, REPORT_OPTIONS,
     "List what can run a model here, and why anything cannot"},
};

static void print_overview(void line(const char *format, ...))
{
    line("Usage: ingot COMMAND MODEL.onnx [OPTION...]");
    line("");
    line("Compiles and runs ONNX models.");
    line("");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        line("  %-9s %s", commands[i].name, commands[i].summary);
    line("");
    line("'ingot COMMAND --help' lists a command's options, and 'ingot --version' prints the version.");
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    stop(EXIT_BAD_USAGE, "there is no command '%s'; 'ingot --help' lists them", name);
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "C.UTF-8"); // ONNX's names are UTF-8, whatever the user's locale is
    terminal_start();
    if (argc < 2) {
        print_overview(note_line);
        return EXIT_BAD_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0) {
        print_overview(print_line);
    } else if (strcmp(argv[1], "--version") == 0) {
        print_line("ingot %s", ingot_version());
    } else {
        const struct command *command = find_command(argv[1]);
        command->run(arguments_parse(command, argc - 1, argv + 1));
    }
    terminal_finish();
    return 0;
}
