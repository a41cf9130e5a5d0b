// The table of options, which drives both their parsing and --help.
#ifndef INGOT_CLI_ARGUMENTS_OPTIONS_H
#define INGOT_CLI_ARGUMENTS_OPTIONS_H

#include "arguments/arguments.h"

struct option_row {
    enum option_group group;
    const char *name;
    const char *value; // what --help calls it; NULL for an option that takes none
    const char *help;
    // Stops the program at a bad value. NULL for --help.
    void (*apply)(const struct option_row *row, struct arguments *arguments, char *value);
    unsigned offset; // of the field of `arguments` that is set, where `apply` serves many options
    int least, most; // of a whole number
    char letter;     // of the short form, or 0
};

extern const struct option_row option_rows[];
extern const size_t option_count;

const char *heading_of(enum option_group group); // in --help; groups that share one are neighbours

#endif
