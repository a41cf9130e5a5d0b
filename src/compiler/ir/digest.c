// Digests, from XXH3's 128 bits.
#include "compiler/ir/digest.h"

#include <xxhash.h>

void digest_add(struct digest *digest, const void *data, size_t bytes)
{
    XXH128_hash_t parts[] = {{digest->low, digest->high}, XXH3_128bits(data, bytes)};
    XXH128_hash_t both = XXH3_128bits(parts, sizeof parts);
    *digest = (struct digest){both.low64, both.high64};
}
