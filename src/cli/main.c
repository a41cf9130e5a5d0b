// The `ingot` command: picks a command from the table and runs it.
//
//   commands/     a file for each command
//   arguments/    the table of options, and the parsing of the command line
//   session/      a loaded model with its inputs and outputs, which most commands start from
//   preparation/  how photos become a model's input
//   job/          `ingot run` on many photos
//   files/        the files that are read and written, other than models and tensors
//   support/      printing, stopping on a failure, and JSON
#include <locale.h>
#include <string.h>

#include "commands/command.h"

static const struct command *const commands[] = {&run_command,     &inspect_command, &bench_command,
                                                 &profile_command, &explain_command, &graph_command,
                                                 &check_command,   &compile_command, &devices_command};

static void print_overview(void line(const char *format, ...))
{
    line("Usage: ingot COMMAND MODEL.onnx [OPTION...]");
    line("");
    line("Compiles and runs ONNX models.");
    line("");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        line("  %-9s %s", commands[i]->name, commands[i]->summary);
    line("");
    line("'ingot COMMAND --help' lists a command's options, and 'ingot --version' prints the version.");
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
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
        struct arguments arguments = arguments_parse(command, argc - 1, argv + 1);
        command->run(&arguments);
        arguments_free(&arguments);
    }
    terminal_finish();
    return 0;
}
