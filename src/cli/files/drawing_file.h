// Saves a drawing in the format that a file's name asks for.
#ifndef INGOT_CLI_FILES_DRAWING_FILE_H
#define INGOT_CLI_FILES_DRAWING_FILE_H

#include "support/checked.h"

enum drawing_format { FORMAT_DOT, FORMAT_TEXT, FORMAT_SVG, FORMAT_PNG };

// Stops if the name ends in none of .dot, .txt, .svg and .png.
enum drawing_format drawing_format_of(const char *path);

// A picture is rendered by Graphviz's dot. If that fails, an existing file stays as it was.
void save_drawing(const char *path, const char *text);

#endif
