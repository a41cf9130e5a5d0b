// Keys for numbers, and a radix sort of them.
#include "kernels/builtin/ranking.h"

#include "kernels/fused/elements.h"

enum { FEW_ITEMS = 48, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

#define SIGN ((uint64_t)1 << 63)

static uint64_t double_key(double number)
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    uint64_t magnitude = bits & ~SIGN;
    uint64_t negative = -(bits >> 63);
    return magnitude > 0x7ff0000000000000 ? UINT64_MAX : SIGN + ((magnitude ^ negative) - negative);
}

void number_keys(const ingot_tensor *numbers, int64_t first, int64_t count, uint64_t *keys)
{
    if (numbers->type == INGOT_FLOAT32) {
        const float *floats = numbers->data;
        for (int64_t i = 0; i < count; i++)
            keys[i] = float_key(floats[first + i]);
    } else if (type_is_float(numbers->type)) {
        for (int64_t i = 0; i < count; i++)
            keys[i] = double_key(element_as_double(numbers->type, numbers->data, first + i));
    } else {
        uint64_t flip = type_is_signed(numbers->type) ? SIGN : 0;
        for (int64_t i = 0; i < count; i++)
            keys[i] = (uint64_t)element_as_int(numbers->type, numbers->data, first + i) ^ flip;
    }
}

static void sort_by_insertion(struct ranked *items, int64_t count)
{
    for (int64_t i = 1; i < count; i++) {
        struct ranked item = items[i];
        int64_t place = i;
        for (; place > 0 && items[place - 1].key > item.key; place--)
            items[place] = items[place - 1];
        items[place] = item;
    }
}

static void sort_by_digit(const struct ranked *from, struct ranked *to, int64_t count, int shift)
{
    int64_t places[DIGITS] = {0};
    for (int64_t i = 0; i < count; i++)
        places[from[i].key >> shift & (DIGITS - 1)]++;
    for (int64_t digit = 0, start = 0; digit < DIGITS; digit++) {
        int64_t size = places[digit];
        places[digit] = start;
        start += size;
    }
    for (int64_t i = 0; i < count; i++)
        to[places[from[i].key >> shift & (DIGITS - 1)]++] = from[i];
}

void sort_ranked(struct ranked *items, struct ranked *spare, int64_t count)
{
    if (count <= FEW_ITEMS) {
        sort_by_insertion(items, count);
        return;
    }
    uint64_t differences = 0;
    for (int64_t i = 1; i < count; i++)
        differences |= items[i].key ^ items[0].key;
    struct ranked *from = items;
    for (int shift = 0; shift < 64; shift += DIGIT_BITS) {
        if (!(differences >> shift & (DIGITS - 1)))
            continue;
        struct ranked *to = from == items ? spare : items;
        sort_by_digit(from, to, count, shift);
        from = to;
    }
    if (from != items)
        memcpy(items, from, (size_t)count * sizeof *items);
}
