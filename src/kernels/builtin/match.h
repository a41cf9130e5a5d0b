// Matches whole strings against a regular expression, which compiler/onnx/pattern.c has compiled into steps.
//
// The time is at most the steps times the text, and the memory does not grow with the text. (glibc's
// regexec() keeps every state that it meets: kilobytes for each character, under a pattern such as
// [ab]*a[ab]{40}.)
#ifndef INGOT_KERNELS_BUILTIN_MATCH_H
#define INGOT_KERNELS_BUILTIN_MATCH_H

#include "kernels/builtin/builtin.h"

enum { ASCII = 128, ANY_BEYOND_ASCII = 1, NOT_A_CHARACTER = 0xFF };

// Steps over a character, and gives its bytes as one number; or stays, and gives NOT_A_CHARACTER.
uint32_t take_character(const char **text);

struct character_set {
    uint32_t ascii[ASCII / 32]; // a bit for each
    uint32_t beyond;            // 0, ANY_BEYOND_ASCII, or one character
};

enum pattern_op {
    PATTERN_CHARACTER, // takes one of the set
    PATTERN_JUMP,      // goes `distance` steps on, or back
    PATTERN_FORK,      // does that, and also goes to the next step
    // These go to the next step at the start or end of the text, or at the edge of an ASCII word or
    // elsewhere.
    PATTERN_START,
    PATTERN_END,
    PATTERN_BOUNDARY,
    PATTERN_NO_BOUNDARY,
    PATTERN_MATCH // the last step
};

struct pattern_step {
    enum pattern_op op;
    int distance;
    struct character_set set;
};

// Strings -> bool. Parameter: the steps. The dim is their number. A string that is not UTF-8 matches nothing.
extern const struct builtin_kernel match_kernel;

// Strings and the padding -> the int64 number of each one's tokens, or the tokens along a new last axis. A
// token is the longest match at the first place that has one. The second dim is its least number of
// characters, from 1 up. Each place is tried afresh, so the time may grow with the square of the text.
extern const struct builtin_kernel tokens_kernel;

#endif
