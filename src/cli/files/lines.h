// Lists as people save them, read a line at a time. Lines may also end in NUL, as with `find -print0`.
#ifndef INGOT_CLI_FILES_LINES_H
#define INGOT_CLI_FILES_LINES_H

#include "support/checked.h"

enum { LONGEST_LINE = 1 << 16 }; // bytes

struct lines {
    const char *path;
    size_t number; // of the last line that was given
    int descriptor;
    bool uses_nuls, at_end, after_return;
    size_t begin, end;
    char *buffer;
};

// "-" is standard input. Every call stops the program on a failure.
struct lines lines_open(const char *path);
void lines_close(struct lines *lines);

// The next line, without its ending, a byte-order mark or the space around it. It lasts until the next call.
// One that ends in NUL is given exactly.
// NULL after the last, and then `at_end` is set; unless `wait`, also while a pipe has no whole line.
const char *lines_next(struct lines *lines, bool wait);

// Of UTF-8's mark, if the text starts with it, and otherwise 0.
size_t byte_order_mark_length(const char *text);

#endif
