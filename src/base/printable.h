// Text from a stranger, made fit for a terminal or a log.
//
// Controls, line and paragraph separators, marks that reverse the direction of writing, and bytes that are
// not UTF-8 are spelled as \x1b or \u202e. Text that is too long loses its middle to "...".
#ifndef INGOT_BASE_PRINTABLE_H
#define INGOT_BASE_PRINTABLE_H

#include <stdint.h>

#include "base/arena.h"

enum { LONGEST_PRINTED_NAME = 1000, LONGEST_MESSAGE = 8000 }; // in bytes

// One line. It is `text` itself if that needs no change.
const char *printable(struct arena *arena, const char *text); // up to LONGEST_PRINTED_NAME
const char *printable_within(struct arena *arena, const char *text, size_t most_bytes); // 3 or more

// The same without an arena. `result` has room for `most_bytes` and a NUL, and is returned.
char *printable_into(char *result, size_t most_bytes, const char *text);
size_t printable_bytes(const char *text); // with which nothing is cut

// The same for a message, which also keeps each newline that two spaces follow. Takes over a block from
// malloc() and gives one, or NULL for lack of memory.
char *printable_message(char *message);

// The bytes of the UTF-8 character that the text starts with, or 0 if it starts with none.
int utf8_length(const char *text);
int utf8_decode(const char *text, uint32_t *code); // the same, and its code, or else the first byte

#endif
