// Allocates regions on the host, within an allowance.
#include "runtime/region.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

bool region_reserve(struct allowance *allowance, struct region *region, size_t bytes, const char *what,
                    struct error *error)
{
    if (region->data && bytes <= region->capacity)
        return true;
    region_release(allowance, region);
    if (!allowance_take(allowance, bytes, what, error))
        return false;
    region->data = allocate_data(bytes);
    if (!region->data) {
        allowance_give_back(allowance, bytes);
        return fail_to_allocate(error, bytes, what);
    }
    region->capacity = bytes;
    return true;
}

bool region_extend(struct allowance *allowance, struct region *region, size_t kept, size_t bytes,
                   const char *what, struct error *error)
{
    if (region->data && bytes <= region->capacity)
        return true;
    size_t doubled = 2 * region->capacity;
    if (!kept)
        region_release(allowance, region);
    struct region larger = {0};
    if (!region_reserve(allowance, &larger, allowance_stretch(allowance, bytes, doubled), what, error))
        return false;
    if (region->data)
        memcpy(larger.data, region->data, kept);
    region_release(allowance, region);
    *region = larger;
    return true;
}

void region_release(struct allowance *allowance, struct region *region)
{
    allowance_give_back(allowance, region->capacity);
    free(region->data);
    *region = (struct region){0};
}
