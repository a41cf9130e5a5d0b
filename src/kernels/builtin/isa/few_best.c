// The few best elements of many columns at once, by insertion: each lane of a vector has a column.
#include "kernels/builtin/few_best.h"

#include "kernels/fused/evaluator/loops.h"
#include "kernels/fused/prelude.h"

// A vector's columns: their best keys so far, in falling order, and the rows that those came from.
struct leaders {
    vector_i32 keys[MOST_FEW], rows[MOST_FEW];
};

// In the order of float_key(), but signed, and negated if the least are wanted. None is INT32_MIN.
static vector_i32 keys_of(vector_f32 numbers, int32_t flip)
{
    vector_i32 magnitude = (vector_i32)vector_abs_f32(numbers), sign = (vector_i32)numbers >> 31;
    vector_i32 keys =
        vector_select_i32(vector_is_nan(numbers), splat_i32(INT32_MAX), (magnitude ^ sign) - sign);
    return (keys ^ flip) - flip;
}

static void insert(struct leaders *leaders, int64_t k, vector_i32 key, int32_t row)
{
    vector_i32 moved_key = key, moved_row = splat_i32(row);
    for (int64_t place = 0; place < k; place++) {
        vector_i32 held_key = leaders->keys[place], held_row = leaders->rows[place];
        vector_i32 is_better = key > held_key;
        leaders->keys[place] = vector_select_i32(is_better, moved_key, held_key);
        leaders->rows[place] = vector_select_i32(is_better, moved_row, held_row);
        moved_key = vector_select_i32(is_better, held_key, moved_key);
        moved_row = vector_select_i32(is_better, held_row, moved_row);
    }
}

void WITH_ISA(find_few_best, INGOT_ISA)(const struct column_block *block)
{
    struct leaders all[FEW_BEST_COLUMNS / LANES];
    int64_t k = block->k, vectors = divide_up(block->columns, LANES);
    for (int64_t v = 0; v < vectors; v++) {
        for (int64_t place = 0; place < k; place++) {
            all[v].keys[place] = splat_i32(INT32_MIN);
            all[v].rows[place] = splat_i32(0);
        }
    }
    int32_t flip = block->largest ? 0 : -1;
    for (int32_t row = 0; row < block->rows; row++) {
        // By then, most vectors of data in no order have no lane that gains a place.
        bool looks_first = k > 2 && row > k * 2 * LANES;
        for (int64_t v = 0; v < vectors; v++) {
            const float *numbers = block->numbers + row * block->stride + v * LANES;
            int64_t left = block->columns - v * LANES;
            vector_i32 key = keys_of(left < LANES ? load_first(numbers, left) : load_float32(numbers), flip);
            if (!looks_first || fold_add_i32(key > all[v].keys[k - 1]))
                insert(&all[v], k, key, row);
        }
    }
    for (int64_t place = 0; place < k; place++) {
        for (int64_t v = 0, column = 0; v < vectors; v++) {
            for (int lane = 0; lane < LANES && column < block->columns; lane++, column++) {
                int64_t row = all[v].rows[place][lane];
                block->values[place * block->stride + column] = block->numbers[row * block->stride + column];
                block->positions[place * block->stride + column] = row;
            }
        }
    }
}
