// Allocates regions on the host, within a quota.
#include "memory/region.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

bool region_reserve(struct quota *quota, struct region *region, size_t bytes, const char *what,
                    struct error *error)
{
    if (region->data && bytes <= region->capacity)
        return true;
    region_release(quota, region);
    if (!quota_take(quota, bytes, what, error))
        return false;
    region->data = allocate_data(bytes);
    if (!region->data) {
        quota_give_back(quota, bytes);
        return fail_to_allocate(error, bytes, what);
    }
    region->capacity = bytes;
    return true;
}

bool region_extend(struct quota *quota, struct region *region, size_t kept, size_t bytes, const char *what,
                   struct error *error)
{
    if (region->data && bytes <= region->capacity)
        return true;
    size_t doubled = 2 * region->capacity;
    if (!kept)
        region_release(quota, region);
    struct region larger = {0};
    if (!region_reserve(quota, &larger, quota_stretch(quota, bytes, doubled), what, error))
        return false;
    if (region->data)
        memcpy(larger.data, region->data, kept);
    region_release(quota, region);
    *region = larger;
    return true;
}

void region_release(struct quota *quota, struct region *region)
{
    quota_give_back(quota, region->capacity);
    free(region->data);
    *region = (struct region){0};
}
