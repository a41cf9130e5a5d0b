// Transposes a tile of 4-byte elements, four by four.
#ifndef INGOT_KERNELS_FUSED_PRELUDE_VECTOR_TRANSPOSE_H
#define INGOT_KERNELS_FUSED_PRELUDE_VECTOR_TRANSPOSE_H

#define FOUR_AT(place) (*(four_floats *)(place))

INLINE void transpose_four(f32 *to, i64 pitch, const f32 *from, i64 stride)
{
    four_floats a = FOUR_AT(from), b = FOUR_AT(from + stride);
    four_floats c = FOUR_AT(from + 2 * stride), d = FOUR_AT(from + 3 * stride);
    four_floats ab_low = {a[0], b[0], a[1], b[1]}, ab_high = {a[2], b[2], a[3], b[3]};
    four_floats cd_low = {c[0], d[0], c[1], d[1]}, cd_high = {c[2], d[2], c[3], d[3]};
    FOUR_AT(to) = (four_floats){ab_low[0], ab_low[1], cd_low[0], cd_low[1]};
    FOUR_AT(to + pitch) = (four_floats){ab_low[2], ab_low[3], cd_low[2], cd_low[3]};
    FOUR_AT(to + 2 * pitch) = (four_floats){ab_high[0], ab_high[1], cd_high[0], cd_high[1]};
    FOUR_AT(to + 3 * pitch) = (four_floats){ab_high[2], ab_high[3], cd_high[2], cd_high[3]};
}

// to[row * pitch + column] = from[column * stride + row]
SHARED void transpose(f32 *to, i64 pitch, const f32 *from, i64 stride, i64 rows, i64 columns)
{
    for (i64 column = 0; column < columns; column += 4, to += 4, from += 4 * stride) {
        i64 row = 0, width = min_i64(columns - column, 4);
        for (i64 k = columns; k < columns + width;
             k++) { // the next tile, which the processor does not foresee
            for (i64 ahead = 0; ahead < rows + 15; ahead += 16)
                __builtin_prefetch(from + k * stride + ahead, 0, 2);
        }
        for (; row <= rows - 4 && width == 4; row += 4)
            transpose_four(to + row * pitch, pitch, from + row, stride);
        for (; row < rows; row++) {
            for (i64 k = 0; k < width; k++)
                to[row * pitch + k] = from[k * stride + row];
        }
    }
}

#endif
