// Fuzzes the readers of EXIF data and XMP.
#include "fuzz/target.h"
#include "image/decoder.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int orientation = find_orientation((struct bytes){data, size}, (struct bytes){data, size});
    require(orientation >= 1 && orientation <= 8, "an orientation is one of the eight", "");
    return 0;
}
