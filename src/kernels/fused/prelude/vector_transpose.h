// transpose_u8() to transpose_u64(), which set to[row * pitch + column] = from[column * stride + row], and
// transpose_large_u32(), which is quicker if both sides are long. Unless `next` is 0, the tile that is so
// many elements past `from` is prefetched.
#ifndef INGOT_KERNELS_FUSED_PRELUDE_VECTOR_TRANSPOSE_H
#define INGOT_KERNELS_FUSED_PRELUDE_VECTOR_TRANSPOSE_H

#define UNROLLED _Pragma("GCC unroll 16")

// Lanes that take turns from the lower or the upper halves of two vectors, each of `side` lanes.
#define LOWER_HALVES(l) ((l) / 2 + (l) % 2 * side)
#define UPPER_HALVES(l) (LOWER_HALVES(l) + side / 2)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types

// A perfect shuffle of a square's elements, done once for each bit of its side, transposes it. Whole vectors
// move, however few `rows` or `columns` are in use.
// clang-format off
#define DEFINE_SQUARE(name, held, SIDE, EACH) \
    typedef held name##_side __attribute__((vector_size(SIDE * sizeof(held)), aligned(1), may_alias)); \
    INLINE void name(held *to, i64 pitch, const held *from, i64 stride, i64 rows, i64 columns) \
    { \
        enum { side = SIDE }; \
        name##_side v[side], zipped[side]; \
        UNROLLED for (int k = 0; k < side; k++) \
            v[k] = *(const name##_side *)(from + min_i64(k, columns - 1) * stride); \
        UNROLLED for (int round = 1; round < side; round *= 2) { \
            UNROLLED for (int k = 0; k < side; k += 2) { \
                zipped[k] = SHUFFLE(name##_side, v[k / 2], v[(k + side) / 2], EACH(LOWER_HALVES)); \
                zipped[k + 1] = SHUFFLE(name##_side, v[k / 2], v[(k + side) / 2], EACH(UPPER_HALVES)); \
            } \
            UNROLLED for (int k = 0; k < side; k++) \
                v[k] = zipped[k]; \
        } \
        UNROLLED for (int k = 0; k < side; k++) \
            if (LIKELY(k < rows)) \
                *(name##_side *)(to + k * pitch) = v[k]; \
    }
// clang-format on

// The processor does not foresee pieces that are far apart.
INLINE void prefetch_pieces(const void *first, i64 spacing, i64 bytes, i64 count)
{
    for (i64 k = 0; k < count && spacing >= 512; k++) {
        for (i64 ahead = 0; ahead < bytes; ahead += 64)
            __builtin_prefetch((const char *)first + k * spacing + ahead, 0, 2);
    }
}

// Squares cover the first `rows` and `columns`, and the last ones overlap those before them.
#define EACH_SQUARE(square, side, rows, columns, high, wide, next) \
    for (i64 column = 0; column < columns; column += side) { \
        const i64 left = min_i64(column, columns - wide), size = sizeof *to; \
        prefetch_pieces(from + next + left * stride, stride * size, rows * size, next ? wide : 0); \
        for (i64 row = 0; row < rows; row += side) { \
            const i64 top = min_i64(row, rows - high); \
            square(to + top * pitch + left, pitch, from + left * stride + top, stride, high, wide); \
        } \
    }

// Where one side is shorter than a square's, vectors run on into the next columns of `from`, or into the next
// rows of `to`, which are written later. So the last few of those move as single elements.
#define DEFINE_TRANSPOSE(held, SIDE, EACH) \
    DEFINE_SQUARE(square_##held, held, SIDE, EACH) \
    SHARED void transpose_##held(held *to, i64 pitch, const held *from, i64 stride, i64 rows, i64 columns, \
                                 i64 next) \
    { \
        enum { side = SIDE }; \
        typedef square_##held##_side vector; \
        i64 high = min_i64(rows, side), wide = min_i64(columns, side), height = rows, width = columns; \
        if (high < side) \
            width = stride >= rows && wide == side ? columns - (u32)(side - 1) / (u32)rows : 0; \
        if (wide < side) \
            height = pitch == columns ? rows - (u32)(side - 1) / (u32)columns : 0; \
        if (columns == 2 && pitch == 2) { \
            for (height = 0, width = 2; height <= rows - side; height += side) { \
                vector a = *(const vector *)(from + height), b = *(const vector *)(from + stride + height); \
                *(vector *)(to + 2 * height) = SHUFFLE(vector, a, b, EACH(LOWER_HALVES)); \
                *(vector *)(to + 2 * height + side) = SHUFFLE(vector, a, b, EACH(UPPER_HALVES)); \
            } \
        } else if (height >= high && width >= wide) { \
            EACH_SQUARE(square_##held, side, height, width, high, wide, next) \
        } else { \
            height = width = 0; \
        } \
        for (i64 row = width < columns ? 0 : height; row < rows; row++) { \
            for (i64 column = height < rows ? 0 : width; column < columns; column++) \
                to[row * pitch + column] = from[column * stride + row]; \
        } \
    }

DEFINE_TRANSPOSE(u8, 16, EACH_OF_16)
DEFINE_TRANSPOSE(u16, 8, EACH_OF_8)
DEFINE_TRANSPOSE(u32, 4, EACH_OF_4)
DEFINE_TRANSPOSE(u64, 2, EACH_OF_2)
// NOLINTEND(bugprone-macro-parentheses)

// For a few elements, whose counts are constants.
#define TRANSPOSE_FEW(to, pitch, from, stride, rows, columns) \
    UNROLLED for (int row = 0; row < (rows); row++) \
        UNROLLED for (int column = 0; column < (columns); column++)(to)[row * (pitch) + column] = \
            (from)[column * (stride) + row]

// AVX2 has no single instruction for a shuffle across two whole vectors. These squares read whole cache
// lines, and were a tenth slower with prefetches.
#ifdef VECTOR_AVX512
DEFINE_SQUARE(large_square, u32, LANES, EACH_LANE)

SHARED void transpose_large_u32(u32 *to, i64 pitch, const u32 *from, i64 stride, i64 rows, i64 columns,
                                i64 next)
{
    if (rows < LANES || columns < LANES)
        transpose_u32(to, pitch, from, stride, rows, columns, next);
    else
        EACH_SQUARE(large_square, LANES, rows, columns, LANES, LANES, 0)
}
#else
#define transpose_large_u32 transpose_u32
#endif

#endif
