// Fuzzes the readers of .npy and .npz files.
#include "fuzz/target.h"
#include "io/npy.h"
#include "io/npz.h"

static void parse(void *argument)
{
    struct parsing *parsing = argument;
    if (!npz_has_magic(parsing->file)) {
        read_all_of(npy_parse(&parsing->arena, parsing->file));
        return;
    }
    struct named_tensors tensors = npz_parse(&parsing->arena, parsing->file);
    for (int i = 0; i < tensors.count; i++)
        read_all_of(tensors.items[i].tensor);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return parse_with(parse, (struct bytes){data, size});
}
