// Fuzzes the reader of .npy files.
#include "fuzz/target.h"
#include "io/npy.h"

static void parse(void *argument)
{
    struct parsing *parsing = argument;
    read_all_of(npy_parse(&parsing->arena, parsing->file));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return parse_with(parse, (struct bytes){data, size});
}
