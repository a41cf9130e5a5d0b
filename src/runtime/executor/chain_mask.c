// Reads a chain's mask, to find the columns that it hides.
#include "runtime/executor/chain_mask.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { VANISHING = 128 }; // the exponential of its negative is 0 in float32

struct mask_row {
    const struct chain_mask *mask;
    const char *data;
    int64_t element_bytes;
};

static struct mask_row mask_row_at(const struct executor *executor, const struct chain_mask *mask,
                                   int64_t row)
{
    const struct operand *operand = &mask->operand;
    int64_t offset = 0, bytes = (int64_t)type_size(operand->type);
    for (int axis = operand->rank - 2; axis >= 0; axis--) {
        int64_t size = executor->dims[operand->sizes[axis]];
        offset += row % size * executor->dims[operand->strides[axis]];
        row /= size;
    }
    offset += executor->dims[operand->place.offset];
    return (struct mask_row){mask, executor->addresses[operand->place.buffer] + offset * bytes, bytes};
}

// What a score of 0 becomes.
static float level_at(struct mask_row row, int64_t column)
{
    if (row.mask->operand.type == INGOT_BOOL)
        return (row.data[column] != 0) == row.mask->hides_where ? row.mask->fill : 0;
    return ((const float *)row.data)[column];
}

// From `first` to `last`, both included.
static bool is_level(struct mask_row row, int64_t first, int64_t last)
{
    const char *start = row.data + first * row.element_bytes;
    return memcmp(start, start + row.element_bytes, (size_t)((last - first) * row.element_bytes)) == 0;
}

// The first of the equal elements that end at `last`. It comes after `before`.
static int64_t start_of_level(struct mask_row row, int64_t before, int64_t last)
{
    while (last - before > 1) {
        int64_t middle = before + (last - before) / 2;
        if (is_level(row, middle, last))
            last = middle;
        else
            before = middle;
    }
    return last;
}

// Upwards, because the last row of a causal mask hides the least. Each other row then takes one comparison,
// and one step to a column that it shows.
static struct hidden_columns scan_rows(const struct executor *executor, const struct chain_mask *mask,
                                       int64_t first_row, int64_t rows)
{
    int axis = mask->operand.rank - 1;
    int64_t last = executor->dims[mask->operand.sizes[axis]] - 1, shown = -1;
    const struct hidden_columns none = {.first = last + 1};
    if (executor->dims[mask->operand.strides[axis]] != 1)
        return none;
    struct hidden_columns hidden = {.margin = INFINITY};
    for (int64_t i = first_row + rows - 1; i >= first_row; i--) {
        struct mask_row row = mask_row_at(executor, mask, i);
        float level = level_at(row, last);
        if (!(level < -VANISHING))
            return none;
        if (!is_level(row, hidden.first, last)) {
            hidden.first = start_of_level(row, hidden.first, last);
            shown = hidden.first - 1;
        }
        while (shown >= 0 && !(level_at(row, shown) > level))
            shown--;
        if (shown < 0)
            return none;
        hidden.margin = fminf(hidden.margin, level_at(row, shown) - level);
    }
    return hidden;
}

struct hidden_columns find_hidden_columns(const struct executor *executor, const struct chain_mask *mask,
                                          int64_t first_row, int64_t rows, struct hidden_columns known)
{
    const struct operand *operand = &mask->operand;
    int64_t even_rows = operand->rank > 1 ? executor->dims[operand->sizes[operand->rank - 2]] : 1;
    if (first_row % even_rows + rows > even_rows)
        return scan_rows(executor, mask, first_row, rows);
    const void *source = mask_row_at(executor, mask, first_row).data;
    if (source != known.source)
        known = scan_rows(executor, mask, first_row, rows);
    known.source = source;
    return known;
}

// A score moves a level by at most twice itself once the sum is rounded, and it may move both. One that
// overflows could make a NaN.
bool stay_hidden(const struct chain_mask *mask, struct hidden_columns hidden, double largest_product)
{
    return 4 * largest_product * mask->gain + VANISHING < fminf(hidden.margin, FLT_MAX);
}
