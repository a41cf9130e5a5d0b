// Parses a command's words with getopt, and prints its --help.
#include "arguments/arguments.h"

#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "arguments/options.h"

enum { HELP_COLUMN = 28 };

static struct arguments given = {
    .load = INGOT_OPTIONS_INIT,
    .preprocess = INGOT_PREPROCESS_INIT,
    .image = INGOT_IMAGE_OPTIONS_INIT,
    .shard_count = 1,
    .seconds = 2,
    .callers = 1,
    .rows = 20,
    .profiler = INGOT_PROFILE_OPTIONS_INIT,
    .drawing = INGOT_DRAW_OPTIONS_INIT,
    .tolerance = INGOT_DEFAULT_TOLERANCE,
    .library = INGOT_COMPILE_OPTIONS_INIT,
};

static bool takes_program(const struct command *command)
{
    return strcmp(command->operands, WITH_PROGRAM) == 0;
}

// A script may pass one set of options for its model to every command, whether they bear on it or not.
static bool accepts(const struct command *command, const struct option_row *row)
{
    return row->group &
           (command->option_groups | (command->option_groups & SIZE_OPTIONS ? RUNNING_OPTIONS : 0));
}

void show_help(const struct command *command)
{
    print_line("Example%s:", command->examples[1] ? "s" : "");
    for (size_t i = 0; i < COUNT_OF(command->examples) && command->examples[i]; i++)
        print_line("  ingot %s%s%s", command->name, *command->examples[i] ? " " : "", command->examples[i]);
    end_line();
    print_line("Usage: ingot %s%s%s%s", command->name, *command->operands ? " " : "", command->operands,
               takes_program(command) ? "" : " [OPTION...]");
    end_line();
    print_line("%s.", command->summary);
    if (strcmp(command->operands, WITH_INPUTS) == 0)
        print_line("A FILE is a .npy, a .npz, an ONNX .pb or a photo. With none, the inputs are made up.");
    const char *heading = "";
    for (const struct option_row *row = option_rows; row < option_rows + option_count; row++) {
        if (!(row->group & command->option_groups))
            continue;
        if (strcmp(heading, heading_of(row->group)) != 0) {
            end_line();
            print_line("%s:", heading = heading_of(row->group));
        }
        char short_form[] = {'-', row->letter, ',', '\0'};
        AUTO_FREE char *forms =
            format_text("  %3s --%s %s", row->letter ? short_form : "", row->name, row->value ?: "");
        print_line("%-*s%s", HELP_COLUMN, forms, row->help);
    }
    terminal_finish();
    _Exit(EXIT_SUCCESS);
}

// What getopt returns for it: its letter, or else a number past all letters.
static int id_of(const struct option_row *row)
{
    return row->letter ?: UCHAR_MAX + 1 + (int)(row - option_rows);
}

// Both have room for every option, and are filled with zeros.
static void list_for_getopt(const struct command *command, char *short_form, struct option *long_form)
{
    if (takes_program(command))
        *short_form++ = '+';
    *short_form++ = ':';
    for (const struct option_row *row = option_rows; row < option_rows + option_count; row++) {
        if (!accepts(command, row))
            continue;
        *long_form++ =
            (struct option){row->name, row->value ? required_argument : no_argument, NULL, id_of(row)};
        if (row->letter)
            *short_form++ = row->letter;
        if (row->letter && row->value)
            *short_form++ = ':';
    }
}

static const struct option_row *find_option(const struct command *command, int id, const char *word)
{
    for (const struct option_row *row = option_rows; row < option_rows + option_count; row++)
        if (accepts(command, row) && id_of(row) == id)
            return row;
    if (id == ':')
        stop(EXIT_BAD_USAGE, "%s needs a value", word);
    char letter[] = {'-', (char)optopt, '\0'};
    stop(EXIT_BAD_USAGE, "'ingot %s' has no option '%s'; 'ingot %s --help' lists them", command->name,
         optopt && optopt <= UCHAR_MAX ? letter : word, command->name);
}

// Leaves the operands last among the words, from `optind` on.
static void parse_options(const struct command *command, int word_count, char **words,
                          struct arguments *arguments)
{
    AUTO_FREE char *short_forms = allocate(option_count + 1, 2);
    AUTO_FREE struct option *long_forms = allocate(option_count + 1, sizeof *long_forms);
    list_for_getopt(command, short_forms, long_forms);
    for (int id; (id = getopt_long(word_count, words, short_forms, long_forms, NULL)) != -1;) {
        const struct option_row *row = find_option(command, id, words[optind - 1]);
        if (!row->apply)
            show_help(command);
        row->apply(row, arguments, optarg);
        arguments->given_groups |= row->group;
    }
}

const struct arguments *arguments_parse(const struct command *command, int word_count, char **words)
{
    given.operands = allocate((size_t)word_count, sizeof *given.operands);
    given.photos = allocate((size_t)word_count, sizeof *given.photos);
    given.load.dims = given.dims = allocate((size_t)word_count, sizeof *given.dims);
    given.load.constants = given.constants = allocate((size_t)word_count, sizeof *given.constants);
    given.load.pins = given.pins = allocate((size_t)word_count, sizeof *given.pins);
    parse_options(command, word_count, words, &given);
    if (takes_program(command)) {
        given.program = words + optind;
        return &given;
    }

    int end = optind + (*command->operands != '\0');
    if (end > word_count || (end < word_count && strcmp(command->operands, WITH_INPUTS) != 0))
        stop(EXIT_BAD_USAGE, "usage: ingot %s %s [OPTION...]", command->name, command->operands);
    given.model = words[optind];
    for (int i = end; i < word_count; i++)
        given.operands[given.operand_count++] = operand_parse(words[i]);
    for (size_t i = 0; i < given.operand_count; i++)
        if (given.operands[i].kind != OPERAND_TENSOR)
            given.photos[given.photo_count++] = given.operands[i];
    choose_image_input(&given);
    return &given;
}
