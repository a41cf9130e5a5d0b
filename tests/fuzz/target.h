// What the libFuzzer targets share.
#ifndef INGOT_TESTS_FUZZ_TARGET_H
#define INGOT_TESTS_FUZZ_TARGET_H

#include <stdio.h>
#include <stdlib.h>

#include "base/types.h"
#include "os/file.h"

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
                                 size_t second_size, uint8_t *result, size_t room, unsigned seed);
// NOLINTEND(readability-identifier-naming)

static inline void require(bool holds, const char *promise, const char *message)
{
    if (holds)
        return;
    fprintf(stderr, "broken promise: %s: %s\n", promise, message);
    abort();
}

// Any input may be refused, but with a cause, and never as a fault in Ingot.
static inline bool accepted(ingot_status status, const char *message)
{
    require(status != INGOT_INTERNAL, "no internal error", message);
    require(status == INGOT_OK || *message, "an error has a message", "");
    return status == INGOT_OK;
}

// Lets AddressSanitizer see that all of a tensor's data is there.
static inline void read_all_of(ingot_tensor tensor)
{
    int64_t count = 0;
    require(count_elements(tensor.rank, tensor.shape, &count), "a result has a valid shape", "");
    const volatile char *bytes = tensor.data;
    for (size_t i = 0; i < (size_t)count * type_size(tensor.type); i++)
        (void)bytes[i];
}

struct parsing {
    struct arena arena;
    struct bytes file;
};

static inline int parse_with(void (*parse)(void *parsing), struct bytes file)
{
    struct parsing parsing = {.file = file};
    struct error error = {0};
    try_call(parse, &parsing, &error);
    accepted(error.status, error_message(&error));
    error_clear(&error);
    arena_free(&parsing.arena);
    return 0;
}

#endif
