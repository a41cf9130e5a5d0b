// Parses a command's words with getopt, and prints its --help.
#include "arguments/arguments.h"

#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include <ingot/profile.h>

#include "arguments/options.h"
#include "session/tensor.h"

enum { HELP_COLUMN = 28, DEFAULT_ROWS = 20 };
static const double default_seconds = 2;

static _Noreturn void show_help(const struct command *command)
{
    print_line("Usage: ingot %s %s [OPTION...]", command->name, command->operands);
    end_line();
    print_line("%s", command->summary);
    end_line();
    for (const struct option_row *row = option_rows; row < option_rows + option_count; row++) {
        if (!(row->group & command->option_groups))
            continue;
        char short_form[] = {'-', row->letter, ',', '\0'};
        char *forms =
            format_text("  %3s --%s %s", row->letter ? short_form : "", row->name, row->value ?: "");
        print_line("%-*s%s", HELP_COLUMN, forms, row->help);
        free(forms);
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
    *short_form++ = ':';
    for (const struct option_row *row = option_rows; row < option_rows + option_count; row++) {
        if (!(row->group & command->option_groups))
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
        if (row->group & command->option_groups && id_of(row) == id)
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
    char *short_forms = allocate(option_count + 1, 2);
    struct option *long_forms = allocate(option_count + 1, sizeof *long_forms);
    list_for_getopt(command, short_forms, long_forms);
    for (int id; (id = getopt_long(word_count, words, short_forms, long_forms, NULL)) != -1;) {
        const struct option_row *row = find_option(command, id, words[optind - 1]);
        if (!row->apply)
            show_help(command);
        row->apply(row, arguments, optarg);
        arguments->given_groups |= row->group;
    }
    free(long_forms);
    free(short_forms);
}

struct arguments arguments_parse(const struct command *command, int word_count, char **words)
{
    struct arguments arguments = {
        .load = INGOT_OPTIONS_INIT,
        .drawing = INGOT_DRAW_OPTIONS_INIT,
        .tolerance = INGOT_DEFAULT_TOLERANCE,
        .level = INGOT_DEFAULT_LEVEL,
        .rows = DEFAULT_ROWS,
        .seconds = default_seconds,
        .shard_count = 1,
        .inputs = allocate((size_t)word_count, sizeof(struct operand)),
        .dims = allocate((size_t)word_count, sizeof(ingot_dim_size)),
        .constants = allocate((size_t)word_count, sizeof(ingot_named_tensor)),
        .pins = allocate((size_t)word_count, sizeof(ingot_pin)),
    };
    arguments.load.dims = arguments.dims;
    arguments.load.constants = arguments.constants;
    arguments.load.pins = arguments.pins;
    parse_options(command, word_count, words, &arguments);

    int models = *command->operands != '\0';
    if (optind + models > word_count || (!command->takes_inputs && optind + models < word_count))
        stop(EXIT_BAD_USAGE, "usage: ingot %s %s [OPTION...]", command->name, command->operands);
    arguments.model = words[optind];
    for (int i = optind + 1; i < word_count; i++)
        arguments.inputs[arguments.input_count++] = operand_parse(words[i]);
    preparation_choose(&arguments);
    return arguments;
}

void arguments_free(struct arguments *arguments)
{
    for (size_t i = 0; i < arguments->load.constant_count; i++)
        tensor_free(&arguments->constants[i].tensor);
    for (size_t i = 0; i < arguments->input_count; i++) {
        free(arguments->inputs[i].name);
        free(arguments->inputs[i].own_path);
    }
    preparation_free(arguments->preparation);
    free(arguments->inputs);
    free(arguments->constants);
    free(arguments->dims);
    free(arguments->pins);
}
