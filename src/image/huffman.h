// The Huffman coding of a sequential JPEG's blocks, which is most of the time that decoding takes. It has no
// index, so the blocks before a crop and beside it must be parsed too; those are only stepped over, several
// symbols at a time. ITU-T T.81, annex F.2, describes the coding.
#ifndef INGOT_IMAGE_HUFFMAN_H
#define INGOT_IMAGE_HUFFMAN_H

#include <stdint.h>

#include "os/file.h"

// At least as many bytes as the blocks of one coded unit can take: ten of 64 symbols of 31 bits.
enum { UNIT_BYTES = 2560 };

struct huffman_table;

// Of a table that libjpeg has checked: how many codes have each length from 1 to 16, and their symbols.
const struct huffman_table *make_huffman_table(struct arena *arena, const uint8_t counts[16],
                                               const uint8_t *symbols, bool is_ac);

// A block of a coded unit.
struct coded_block {
    const struct huffman_table *dc, *ac;
    unsigned *previous_dc; // its component's
    bool only_dc;          // the rest would not be looked at
};

// Reads a unit from bit `*position` of `data`, which holds no stuffed byte and UNIT_BYTES more that can be
// read. `targets` are zeroed blocks of 64 coefficients, or NULL to step over it. False if it makes no sense.
bool read_coded_unit(const uint8_t *data, int64_t *position, const struct coded_block *blocks, int count,
                     int16_t *const *targets);

#endif
