// A [NAME=]FILE of the command line, and what kind of input it is.
#ifndef INGOT_CLI_ARGUMENTS_OPERAND_H
#define INGOT_CLI_ARGUMENTS_OPERAND_H

#include <stdbool.h>

enum operand_kind { OPERAND_TENSOR, OPERAND_PHOTO, OPERAND_FOLDER, OPERAND_LIST };

struct operand {
    enum operand_kind kind;
    const char *name; // NULL if none was given
    const char *path;
};

struct operand operand_parse(const char *argument);

// `extensions` is in the form ".png.webp.". Case does not matter.
bool has_extension(const char *path, const char *extensions);

// Formats that Ingot lacks count too, so that they are reported and not passed over.
bool is_named_as_image(const char *path);

#endif
