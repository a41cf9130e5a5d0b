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

// clang-format off
static const struct command commands[] = {
    {"run", WITH_INPUTS, run_command, RUNNING_OPTIONS | RESULT_OPTIONS | JOB_OPTIONS,
     "Run a model on tensors, photos, or a folder or list of photos, and print or save its outputs",
     {"model.onnx input.npy -o outputs.npz",
      "model.onnx cat.jpg --top 5 --softmax",
      "model.onnx photos/ --top 1 -o results.csv"}},
    {"inspect", "MODEL", inspect_command, READING_OPTIONS,
     "List a model's inputs, outputs, operators, sizes and unsupported nodes",
     {"model.onnx"}},
    {"bench", WITH_INPUTS, bench_command, RUNNING_OPTIONS | TIMING_OPTIONS | BENCH_OPTIONS,
     "Measure a model's load time, latency, throughput and peak memory",
     {"model.onnx",
      "model.onnx --batch 8 --callers 4 --threads 1"}},
    {"profile", WITH_INPUTS, profile_command, RUNNING_OPTIONS | TIMING_OPTIONS | PROFILE_OPTIONS,
     "Measure where a model's time and memory go, and say what could make it faster",
     {"model.onnx --summary",
      "model.onnx input.npy --trace trace.json"}},
    {"explain", "MODEL", explain_command, PLANNING_OPTIONS | EXPLAIN_OPTIONS,
     "Show a model's kernels, what they cost, and why they were not fused further",
     {"model.onnx --summary",
      "model.onnx --dim batch=8 --precision int8"}},
    {"graph", WITH_INPUTS, graph_command, (RUNNING_OPTIONS & ~JSON_OPTION) | GRAPH_OPTIONS,
     "Write a page in which to explore a model, or draw it at any stage",
     {"model.onnx -o model.html --profile",
      "model.onnx --after onnx -o onnx.svg"}},
    {"check", WITH_INPUTS, check_command, RUNNING_OPTIONS | CHECK_OPTIONS,
     "Find where a NaN appears, or results part from the plain program's or another engine's",
     {"model.onnx input.npy",
      "model.onnx input.npy --expect saved/"}},
    {"compile", "MODEL -o NAME.so", compile_command, COMPILING_OPTIONS | LIBRARY_OPTIONS,
     "Write a model as a self-contained library, with its header",
     {"model.onnx -o model.so",
      "model.onnx -o libmodel.a --target avx2"}},
    {"exec", WITH_PROGRAM, exec_command, HELP_OPTION,
     "Run a program that was written for ONNX Runtime, native or Python, on Ingot",
     {"python program.py"}},
    {"devices", "", devices_command, REPORT_OPTIONS,
     "List what can run a model here, and why anything cannot",
     {""}},
};
// clang-format on

static void print_overview(void line(const char *format, ...))
{
    line("Usage: ingot COMMAND MODEL.onnx [OPTION...]");
    line("");
    line("Compiles and runs ONNX models, as in: ingot run model.onnx cat.jpg --top 5");
    line("");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        line("  %-9s %s", commands[i].name, commands[i].summary);
    line("");
    line("'ingot COMMAND --help' gives a command's examples and options, and 'ingot --version' the version.");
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
    if (argc > 2 && strcmp(argv[1], "help") == 0) {
        show_help(find_command(argv[2]));
    } else if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0) {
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
