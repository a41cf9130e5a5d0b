// What a program needs to show any numbers and a stranger's names, and to save its reports as safely as the
// library does.
#ifndef INGOT_OUTPUT_H
#define INGOT_OUTPUT_H

#include <ingot/ingot.h>

#ifdef __cplusplus
extern "C" {
#endif

// A copy that is safe on a terminal or in a log, for ingot_free: one line of UTF-8, in which controls, marks
// that reverse the direction of writing and bytes that are not UTF-8 are spelled as \x1b or \u202e.
INGOT_API ingot_status ingot_printable(const char *text, char **printable);

// Converts `count` elements between any types of floats, integers and bools. A float is rounded to the
// nearest, or towards zero if it becomes an integer. Integers that fit stay exact.
INGOT_API ingot_status ingot_convert(ingot_type from_type, const void *from, ingot_type to_type, void *to,
                                     size_t count);

// Writes a file whole or not at all. It follows a link, and simply writes to a pipe or a device.
INGOT_API ingot_status ingot_file_write(const char *path, const void *bytes, size_t size);

#ifdef __cplusplus
}
#endif

#endif
