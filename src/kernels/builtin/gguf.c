// Decodes GGUF blocks. A block is a few runs, and in each run an element is scale * code + shift.
#include <math.h>
#include <string.h>

#include "base/arena.h"
#include "kernels/builtin/numeric.h"
#include "kernels/builtin/rows.h"
#include "kernels/fused/elements.h"

// Small numbers stored by planes: the lowest `bits` of `span` bytes in turn, then their next `bits`, and so
// on, and then the next `span` bytes. Whole bytes are signed.
struct field {
    int offset, bits, span;
};

// Each is low | high << low.bits, less `zero`, or that place in a table.
struct numbers {
    struct field low, high;
    int zero;
    const int8_t *table;
};

// Where a run's scale and shift come from, besides `run_scales`.
enum scaling {
    HALF,             // a float16 at `scale_offset`
    HALF_AND_SHIFT,   // and another after it
    HALF_AND_MINIMUM, // the second, negated, is multiplied by the run scales' next plane
    SIX_BIT_PAIRS,    // likewise, with 12 bytes of 6-bit scales and minima after the two
    SINGLE,           // a float32
    POWER_OF_TWO,     // a byte of exponent
    BYTE_FLOATS       // an unsigned E4M3 for each run
};

static const int8_t nonlinear[] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
static const int8_t twice_float4[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
static const int8_t signs[] = {-1, 1};

static const struct format {
    const char *name;
    int elements, bytes, run;
    enum scaling scaling;
    int scale_offset;
    struct numbers codes, run_scales; // codes of no bits are ternary
} formats[] = {
    {"q1_0", 128, 18, 128, HALF, 0, .codes = {{2, 1, 1}, .table = signs}},
    {"q2_0", 64, 18, 64, HALF, 0, .codes = {{2, 2, 1}, .zero = 1}},
    {"q4_0", 32, 18, 32, HALF, 0, .codes = {{2, 4, 16}, .zero = 8}},
    {"q4_1", 32, 20, 32, HALF_AND_SHIFT, 0, .codes = {.low = {4, 4, 16}}},
    {"q5_0", 32, 22, 32, HALF, 0, .codes = {{6, 4, 16}, {2, 1, 1}, .zero = 16}},
    {"q5_1", 32, 24, 32, HALF_AND_SHIFT, 0, .codes = {{8, 4, 16}, .high = {4, 1, 1}}},
    {"q8_0", 32, 34, 32, HALF, 0, .codes = {.low = {2, 8, 1}}},
    {"q8_1", 32, 36, 32, HALF, 0, .codes = {.low = {4, 8, 1}}},
    {"q2_k", 256, 84, 16, HALF_AND_MINIMUM, 80, {.low = {16, 2, 32}}, {.low = {0, 4, 16}}},
    {"q3_k",
     256,
     110,
     16,
     HALF,
     108,
     {{32, 2, 32}, {0, 1, 32}, .zero = 4},
     {{96, 4, 8}, {104, 2, 4}, .zero = 32}},
    {"q4_k", 256, 144, 32, SIX_BIT_PAIRS, 0, .codes = {.low = {16, 4, 32}}},
    {"q5_k", 256, 176, 32, SIX_BIT_PAIRS, 0, .codes = {{48, 4, 32}, .high = {16, 1, 32}}},
    {"q6_k", 256, 210, 16, HALF, 208, {{0, 4, 64}, {128, 2, 32}, .zero = 32}, {.low = {192, 8, 1}}},
    {"q8_k", 256, 292, 256, SINGLE, 0, .codes = {.low = {4, 8, 1}}},
    {"iq4_nl", 32, 18, 32, HALF, 0, .codes = {{2, 4, 16}, .table = nonlinear}},
    {"iq4_xs", 256, 136, 32, HALF, 0, {{8, 4, 16}, .table = nonlinear}, {{4, 4, 1}, {2, 2, 1}, .zero = 32}},
    {"tq1_0", 256, 54, 256, HALF, 52, .codes = {.zero = 1}},
    {"tq2_0", 256, 66, 256, HALF, 64, .codes = {{0, 2, 32}, .zero = 1}},
    {"mxfp4", 32, 17, 32, POWER_OF_TWO, 0, .codes = {{1, 4, 16}, .table = twice_float4}},
    {"nvfp4", 64, 36, 16, BYTE_FLOATS, 0, .codes = {{4, 4, 8}, .table = twice_float4}},
};

struct gguf_block gguf_block_named(const char *name)
{
    static const char prefix[] = "gguf:";
    for (int i = 0; i < COUNT_OF(formats) && strncmp(name, prefix, strlen(prefix)) == 0; i++)
        if (strcmp(name + strlen(prefix), formats[i].name) == 0)
            return (struct gguf_block){i, formats[i].elements, formats[i].bytes};
    return (struct gguf_block){.format = -1};
}

// `bits` and `span` are powers of two.
static int read_field(const uint8_t *block, struct field field, int index)
{
    int position = (index >> __builtin_ctz((unsigned)field.span)) * field.bits;
    int byte = block[field.offset + position / 8 * field.span + (index & (field.span - 1))];
    return field.bits == 8 ? (byte ^ 128) - 128 : byte >> position % 8 & ((1 << field.bits) - 1);
}

// A byte is a fraction of 256 whose digits in base 3 are the codes, in stretches of 32, 16 and 4 bytes.
static int read_ternary(const uint8_t *block, int index)
{
    static const int powers[] = {1, 3, 9, 27, 81};
    int first = index < 160 ? 0 : index < 240 ? 32 : 48;
    int span = index < 160 ? 32 : index < 240 ? 16 : 4;
    int place = index - 5 * first;
    return (block[first + place % span] * powers[place / span] & 255) * 3 >> 8;
}

static float read_number(const uint8_t *block, const struct numbers *numbers, int index)
{
    int number = numbers->low.bits ? read_field(block, numbers->low, index) : read_ternary(block, index);
    if (numbers->high.bits)
        number |= read_field(block, numbers->high, index) << numbers->low.bits;
    return (float)(numbers->table ? numbers->table[number] : number - numbers->zero);
}

// Of the scales (0) or the minima (1). The last four take their top bits from the first four's bytes.
static float read_six_bits(const uint8_t *bytes, int which, int run)
{
    int own = bytes[4 * which + run % 4];
    return (float)(run < 4 ? own & 63 : (bytes[4 + run] >> 4 * which & 15) | own >> 6 << 4);
}

struct affine {
    float scale, shift;
};

// The float4 formats' scales are halved, since their table is doubled. Adding -0 changes nothing.
static struct affine read_affine(const uint8_t *block, const struct format *format, int run)
{
    const uint8_t *bytes = block + format->scale_offset;
    if (format->scaling == SINGLE)
        return (struct affine){(float)element_as_double(INGOT_FLOAT32, bytes, 0), -0.0F};
    if (format->scaling == POWER_OF_TWO)
        return (struct affine){ldexpf(1, bytes[0] - 128), -0.0F};
    if (format->scaling == BYTE_FLOATS) {
        int exponent = bytes[run] >> 3 & 15;
        int digits = bytes[run] == 127 ? 0 : (exponent ? 8 : 0) + (bytes[run] & 7);
        return (struct affine){ldexpf((float)digits, (exponent ? exponent : 1) - 11), -0.0F};
    }
    struct affine affine = {(float)element_as_double(INGOT_FLOAT16, bytes, 0),
                            format->scaling == HALF ? -0.0F
                                                    : (float)element_as_double(INGOT_FLOAT16, bytes, 1)};
    if (format->run_scales.low.bits)
        affine.scale *= read_number(block, &format->run_scales, run);
    if (format->scaling == HALF_AND_MINIMUM)
        affine.shift *= -read_number(block, &format->run_scales, format->run_scales.low.span + run);
    if (format->scaling == SIX_BIT_PAIRS) {
        affine.scale *= read_six_bits(bytes + 4, 0, run);
        affine.shift *= -read_six_bits(bytes + 4, 1, run);
    }
    return affine;
}

static void decode_block(const struct builtin_call *call, int64_t index, void *scratch)
{
    (void)scratch;
    const struct format *format = &formats[((const struct gguf_block *)call->parameters)->format];
    const uint8_t *block = (const uint8_t *)call->inputs[0].data + index * format->bytes;
    float *elements = (float *)call->outputs[0].data + index * format->elements;
    for (int first = 0; first < format->elements; first += format->run) {
        struct affine affine = read_affine(block, format, first / format->run);
        for (int i = first; i < first + format->run; i++)
            elements[i] = affine.scale * read_number(block, &format->codes, i) + affine.shift;
    }
}

static bool run(const struct builtin_call *call, struct error *error)
{
    const struct gguf_block *block = call->parameters;
    struct row_work work = {element_count(&call->outputs[0]) / block->elements, 8.0 * block->elements, 0};
    return for_each_row(call, work, decode_block, error);
}

const struct builtin_kernel gguf_kernel = {"gguf", run, FOLD_IF_SMALL};
