// The `ingot` command: picks a command from the table and runs it.
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "command.h"

static const struct command *const commands[] = {&run_command,     &inspect_command, &bench_command,
                                                 &profile_command, &explain_command, &graph_command,
                                                 &check_command,   &compile_command, &devices_command};

static void print_overview(FILE *stream)
{
    fputs("Usage: ingot COMMAND MODEL.onnx [OPTION...]\n\nCompiles and runs ONNX models.\n\n", stream);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(stream, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n'ingot COMMAND --help' lists a command's options, and 'ingot --version' prints the version.\n",
          stream);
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
    terminal_start();
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_BAD_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0) {
        print_overview(stdout);
    } else if (strcmp(argv[1], "--version") == 0) {
        print_line("ingot %s", ingot_version());
    } else {
        const struct command *command = find_command(argv[1]);
        struct arguments arguments = arguments_parse(command, argc - 1, argv + 1);
        command->run(&arguments);
        arguments_free(&arguments);
    }
    if (fflush(stdout) != 0 || ferror(stdout))
        stop(EXIT_BAD_DATA, "cannot write to standard output: %s", strerror(errno));
    return 0;
}
