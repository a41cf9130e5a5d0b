// Feeds libjpeg the coefficients of a JPEG that has one Huffman-coded scan, in place of its own decoder.
#ifndef INGOT_IMAGE_JPEG_SCAN_H
#define INGOT_IMAGE_JPEG_SCAN_H

#include "image/decoder.h"

struct jpeg_decompress_struct;

// Between jpeg_start_decompress() and the first row. Only the blocks that the pixels of `wanted` need, with
// the rows of blocks above and below, are read in full. False if it leaves the work to libjpeg, for
// another kind of JPEG or a library that it does not know.
bool take_over_scan(struct arena *arena, struct jpeg_decompress_struct *info, ingot_box wanted,
                    int reduction);

#endif
