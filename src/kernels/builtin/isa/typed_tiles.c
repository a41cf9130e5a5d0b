// The register tiles of a product of float64, int32 or int64. A vector of floats holds their bits.
#include "kernels/builtin/typed_product.h"
#include "kernels/tuned/isa/inner.h"

enum { VECTOR_BYTES = sizeof(vector) };
typedef double doubles __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t words __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t long_words __attribute__((vector_size(VECTOR_BYTES)));

INLINE vector splat_element(ingot_type type, const char *element)
{
    if (type == INGOT_INT32)
        return (vector)((words){0} + *(const uint32_t *)element);
    uint64_t bits;
    memcpy(&bits, element, sizeof bits);
    return (vector)((long_words){0} + bits);
}

INLINE vector add_product(ingot_type type, vector sum, vector a, vector b)
{
    if (type == INGOT_INT32)
        return (vector)((words)sum + (words)a * (words)b);
    if (type == INGOT_INT64)
        return (vector)((long_words)sum + (long_words)a * (long_words)b);
#if defined(INGOT_ISA_AVX2) || (defined(INGOT_ISA_AVX512) && defined(__AVX512BW__))
    __asm__ volatile("vfmadd231pd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#elif defined(INGOT_ISA_NEON)
    return (vector)vfmaq_f64((float64x2_t)sum, (float64x2_t)a, (float64x2_t)b);
#else
    return (vector)((doubles)sum + (doubles)a * (doubles)b);
#endif
}

typedef vector tile_sums[TILE_ROWS][TILE_VECTORS];

INLINE void add_products(ingot_type type, int rows, int vectors, const struct typed_block *block,
                         const char *const *a, const char *b, tile_sums tile)
{
    const int64_t size = type == INGOT_INT32 ? sizeof(int32_t) : sizeof(int64_t);
    tile_sums sums;
    UNROLL
    for (int i = 0; i < rows * vectors; i++)
        sums[i / vectors][i % vectors] = tile[i / vectors][i % vectors];
    for (int64_t k = 0, end = block->depth * size, stride = block->b_stride, line = 0; k < end;
         k += size, line += stride) {
        OPAQUE(k);
        vector weights[TILE_VECTORS];
        UNROLL
        for (int64_t v = 0; v < vectors; v++)
            weights[v] = vector_load((const float *)(b + line) + v * LANES);
        UNROLL
        for (int row = 0; row < rows; row++) {
            vector x = splat_element(type, a[row] + k);
            UNROLL
            for (int v = 0; v < vectors; v++)
                sums[row][v] = add_product(type, sums[row][v], x, weights[v]);
        }
    }
    UNROLL
    for (int i = 0; i < rows * vectors; i++)
        tile[i / vectors][i % vectors] = sums[i / vectors][i % vectors];
}

// A tile is a whole one, one row or one vector. Integers take several instructions for a product, which hide
// the loads, so they have no whole one.
INLINE void add_to_tile(ingot_type type, int64_t rows, int64_t vectors, const struct typed_block *block,
                        const char *const *a, const char *b, tile_sums tile)
{
    if (vectors == TILE_VECTORS && rows == 1)
        add_products(type, 1, TILE_VECTORS, block, a, b, tile);
    else if (vectors == TILE_VECTORS && type == INGOT_FLOAT64)
        add_products(type, TILE_ROWS, TILE_VECTORS, block, a, b, tile);
    else
        add_products(type, TILE_ROWS, 1, block, a, b, tile);
}

// A tile past the last row takes that row again.
static void multiply_tile(const struct typed_block *block, int64_t row, int64_t rows, int64_t column,
                          int64_t vectors)
{
    const char *a[TILE_ROWS];
    tile_sums tile;
    int64_t floats = (block->width - column) / (int64_t)sizeof(float);
    int64_t taken = rows == 1 && vectors > 1 ? 1 : TILE_ROWS;
#pragma GCC unroll 1
    for (int64_t i = 0; i < taken; i++) {
        a[i] = block->a + (row + min_int(i, rows - 1)) * block->a_stride;
        const float *c = (const float *)(block->c + (row + min_int(i, rows - 1)) * block->c_stride + column);
#pragma GCC unroll 1
        for (int64_t v = 0; v < vectors; v++)
            tile[i][v] =
                block->continues ? vector_load_up_to(c + v * LANES, floats - v * LANES) : vector_splat(0);
    }
    if (block->type == INGOT_FLOAT64)
        add_to_tile(INGOT_FLOAT64, rows, vectors, block, a, block->b + column, tile);
    else if (block->type == INGOT_INT32)
        add_to_tile(INGOT_INT32, rows, vectors, block, a, block->b + column, tile);
    else
        add_to_tile(INGOT_INT64, rows, vectors, block, a, block->b + column, tile);
#pragma GCC unroll 1
    for (int64_t i = 0; i < rows; i++) {
        float *c = (float *)(block->c + (row + i) * block->c_stride + column);
#pragma GCC unroll 1
        for (int64_t v = 0; v < vectors; v++)
            vector_store_up_to(c + v * LANES, tile[i][v], floats - v * LANES);
    }
}

void ISA_NAME(multiply_typed)(const struct typed_block *block)
{
    for (int64_t row = 0, rows; row < block->rows; row += rows) {
        rows = block->rows - row < TILE_ROWS / 2 ? 1 : min_int(block->rows - row, TILE_ROWS);
        for (int64_t column = 0, vectors; column < block->width; column += vectors * VECTOR_BYTES) {
            bool is_wide = divide_up(block->width - column, VECTOR_BYTES) >= TILE_VECTORS;
            vectors = is_wide && (rows == 1 || block->type == INGOT_FLOAT64) ? TILE_VECTORS : 1;
            multiply_tile(block, row, rows, column, vectors);
        }
    }
}
