// Table-driven Huffman decoding, with no branch on a symbol but the one that ends a block.
#include "image/huffman.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline))

enum { LOOKAHEAD = 11, LONGEST_CODE = 16, LAST = 63 };

// Advances that no run of zeros has.
enum { UNKNOWN = 64, END_OF_BLOCK = 128 };

// A code, and the bits of a coefficient that follow it.
struct symbol {
    uint8_t bits; // of both; 0 if the code is longer than the lookahead
    uint8_t code_bits, value_bits;
    uint8_t advance; // in zigzag order
};

// All the symbols whose codes lie within the lookahead.
struct stride {
    uint8_t bits, advance;
};

struct huffman_table {
    struct symbol symbols[1 << LOOKAHEAD];
    struct stride strides[1 << LOOKAHEAD];
    // By length: the first 16-bit pattern past its codes, and what turns a code into a place in `all`.
    int limits[LONGEST_CODE + 1], offsets[LONGEST_CODE + 1];
    struct symbol all[256];
};

// How far before the last coefficient each place of the zigzag lies. The end of a block thus stores its zero
// in the last, which cannot have been set.
static const uint8_t from_last[END_OF_BLOCK + LAST] = {
    63, 62, 55, 47, 54, 61, 60, 53, 46, 39, 31, 38, 45, 52, 59, 58, 51, 44, 37, 30, 23, 15,
    22, 29, 36, 43, 50, 57, 56, 49, 42, 35, 28, 21, 14, 7,  6,  13, 20, 27, 34, 41, 48, 40,
    33, 26, 19, 12, 5,  4,  11, 18, 25, 32, 24, 17, 10, 3,  2,  9,  16, 8,  1,  0};

static struct symbol describe(int symbol, int length)
{
    int value_bits = symbol & 15, zeros = symbol >> 4;
    return (struct symbol){(uint8_t)(length + value_bits), (uint8_t)length, (uint8_t)value_bits,
                           (uint8_t)(value_bits || zeros == 15 ? zeros + 1 : END_OF_BLOCK)};
}

static struct stride find_stride(const struct huffman_table *table, int pattern)
{
    int bits = 0, advance = 0;
    while (bits < LOOKAHEAD && advance < LAST - 16) {
        struct symbol symbol = table->symbols[pattern << bits & ((1 << LOOKAHEAD) - 1)];
        if (!symbol.bits || bits + symbol.code_bits > LOOKAHEAD)
            break;
        bits += symbol.bits;
        advance += symbol.advance;
    }
    return (struct stride){(uint8_t)bits, (uint8_t)(bits ? advance : UNKNOWN)};
}

const struct huffman_table *make_huffman_table(struct arena *arena, const uint8_t counts[16],
                                               const uint8_t *symbols, bool is_ac)
{
    struct huffman_table *table = NEW(arena, struct huffman_table);
    for (int length = 1, code = 0, place = 0; length <= LONGEST_CODE; length++, code *= 2) {
        table->offsets[length] = place - code;
        for (int i = 0; i < counts[length - 1]; i++, code++, place++) {
            struct symbol symbol = table->all[place] = describe(symbols[place], length);
            int spare = LOOKAHEAD - length;
            for (int rest = 0; spare >= 0 && rest < 1 << spare; rest++)
                table->symbols[code << spare | rest] = symbol;
        }
        table->limits[length] = code << (LONGEST_CODE - length);
    }
    for (int pattern = 0; is_ac && pattern < 1 << LOOKAHEAD; pattern++)
        table->strides[pattern] = find_stride(table, pattern);
    return table;
}

// The next bits are the highest of `window`.
struct reader {
    const uint8_t *next;
    uint64_t window;
    unsigned count;
};

// To at least 56 bits.
INLINE void refill(struct reader *reader)
{
    uint64_t word;
    memcpy(&word, reader->next, sizeof word);
    reader->window |= __builtin_bswap64(word) >> reader->count;
    reader->next += (63 - reader->count) / 8;
    reader->count |= 56;
}

INLINE void consume(struct reader *reader, unsigned bits)
{
    reader->window <<= bits;
    reader->count -= bits;
}

// What is no code takes no bits, and leads past the last coefficient.
static struct symbol find_long_symbol(const struct huffman_table *table, int pattern)
{
    for (int length = LOOKAHEAD + 1; length <= LONGEST_CODE; length++)
        if (pattern < table->limits[length])
            return table->all[(pattern >> (LONGEST_CODE - length)) + table->offsets[length]];
    return (struct symbol){.advance = UNKNOWN};
}

INLINE struct symbol next_symbol(struct reader *reader, const struct huffman_table *table)
{
    refill(reader);
    struct symbol symbol = table->symbols[reader->window >> (64 - LOOKAHEAD)];
    if (__builtin_expect(!symbol.bits, 0))
        return find_long_symbol(table, (int)(reader->window >> (64 - LONGEST_CODE)));
    return symbol;
}

// A value whose first bit is 0 is negative, and its magnitude has the other bits inverted.
INLINE int take_value(struct reader *reader, struct symbol symbol)
{
    int64_t bits = (int64_t)(reader->window << symbol.code_bits), negative = ~bits >> 63;
    int64_t magnitude = (int64_t)((uint64_t)(bits ^ negative) >> 1 >> (63 - symbol.value_bits));
    consume(reader, symbol.bits);
    return (int)((magnitude ^ negative) - negative);
}

// These two return the place that they reached.
INLINE unsigned read_ac(struct reader *reader, const struct huffman_table *table, int16_t *block)
{
    unsigned place = 0;
    do {
        struct symbol symbol = next_symbol(reader, table);
        place += symbol.advance;
        block[LAST - from_last[place]] = (int16_t)take_value(reader, symbol);
    } while (place < LAST);
    return place;
}

INLINE unsigned skip_ac(struct reader *reader, const struct huffman_table *table)
{
    unsigned place = 0;
    do {
        refill(reader);
        struct stride stride = table->strides[reader->window >> (64 - LOOKAHEAD)];
        unsigned reached = place + stride.advance;
        // A block that is full has no end mark, so a stride could run on into the next.
        if (__builtin_expect(reached % END_OF_BLOCK >= LAST, 0)) {
            struct symbol symbol = next_symbol(reader, table);
            stride.bits = symbol.bits;
            reached = place + symbol.advance;
        }
        consume(reader, stride.bits);
        place = reached;
    } while (place < LAST);
    return place;
}

bool read_coded_unit(const uint8_t *data, int64_t *position, const struct coded_block *blocks, int count,
                     int16_t *const *targets)
{
    struct reader reader = {.next = data + *position / 8};
    refill(&reader);
    consume(&reader, (unsigned)(*position % 8));
    bool damaged = false;
    for (int i = 0; i < count; i++) {
        struct symbol symbol = next_symbol(&reader, blocks[i].dc);
        *blocks[i].previous_dc += (unsigned)take_value(&reader, symbol);
        if (targets)
            targets[i][0] = (int16_t)*blocks[i].previous_dc;
        unsigned place = targets && !blocks[i].only_dc ? read_ac(&reader, blocks[i].ac, targets[i])
                                                       : skip_ac(&reader, blocks[i].ac);
        damaged |= !symbol.bits || (place > LAST && place < END_OF_BLOCK);
    }
    *position = (reader.next - data) * 8 - reader.count;
    return !damaged;
}
