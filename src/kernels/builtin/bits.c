// Kernels that work on representations: bit casts, and codes packed into a stream of bits.
#include <string.h>

#include "kernels/builtin/numeric.h"
#include "kernels/builtin/rows.h"
#include "kernels/fused/elements.h"

static bool bit_cast(const struct builtin_call *call, struct error *error)
{
    (void)error;
    const ingot_type *types = call->parameters;
    const ingot_tensor *x = &call->inputs[0];
    const ingot_tensor *y = &call->outputs[0];
    int64_t count = element_count(x);
    int width = type_bits(types[0]);
    if (x->type == types[0] && y->type == types[1] && width >= 8 && y->type != INGOT_BOOL && count > 0) {
        memcpy(y->data, x->data, (size_t)count * type_size(x->type));
        return true;
    }
    // What is left is 16 bits wide at most, and is held in a wider form or has a byte to itself.
    for (int64_t i = 0; i < count; i++) {
        uint8_t bits[2] = {0};
        if (x->type != types[0])
            element_from_double(types[0], bits, 0, real_at(x, i));
        else
            memcpy(bits, (char *)x->data + (size_t)i * type_size(x->type), type_size(x->type));
        if (width < 8)
            bits[0] &= (1U << width) - 1;
        if (y->type != types[1] || width < 8 || y->type == INGOT_BOOL)
            element_from_double(y->type, y->data, i, element_as_double(types[1], bits, 0));
        else
            memcpy((char *)y->data + (size_t)i * type_size(y->type), bits, type_size(y->type));
    }
    return true;
}

const struct builtin_kernel bit_cast_kernel = {"bit_cast", bit_cast, FOLD_ALWAYS};

// Words are little-endian, so a row of them is one stream of bytes, least significant bit first.
static int64_t row_bytes(const ingot_tensor *words)
{
    return size_from_end(words, 1) * (int64_t)type_size(words->type);
}

static void put_bits(uint8_t *stream, int64_t start, int width, uint64_t number)
{
    for (int64_t at = start; at < start + width; at += 8 - at % 8)
        stream[at / 8] |= (uint8_t)(number >> (at - start) << at % 8);
}

static uint64_t take_bits(const uint8_t *stream, int64_t start, int width)
{
    uint64_t number = 0;
    for (int64_t at = start; at < start + width; at += 8 - at % 8)
        number |= (uint64_t)(stream[at / 8] >> at % 8) << (at - start);
    return number & (((uint64_t)1 << width) - 1);
}

static bool pack_codes(const struct builtin_call *call, struct error *error)
{
    const struct code_format *format = call->parameters;
    int64_t length = size_from_end(&call->inputs[0], 1);
    int64_t bytes = row_bytes(&call->outputs[0]);
    for (int64_t row = 0, count = element_count(&call->inputs[0]); row * length < count; row++) {
        const uint8_t *codes = (const uint8_t *)call->inputs[0].data + row * length;
        uint8_t *stream = (uint8_t *)call->outputs[0].data + row * bytes;
        memset(stream, 0, (size_t)bytes);
        for (int64_t first = 0, at = 0; first < length; first += format->digits, at += format->width) {
            uint64_t number = 0;
            for (int64_t i = min_int(first + format->digits, length) - 1; i >= first; i--) {
                if (codes[i] >= format->radix)
                    return fail(error, INGOT_BAD_INPUT, "code %d is not below the radix, %d", codes[i],
                                format->radix);
                number = number * (uint64_t)format->radix + codes[i];
            }
            put_bits(stream, at, format->width, number);
        }
    }
    return true;
}

static void unpack_row(const struct builtin_call *call, int64_t row, void *scratch)
{
    (void)scratch;
    const struct code_format *format = call->parameters;
    int64_t length = size_from_end(&call->outputs[0], 1);
    const uint8_t *stream = (const uint8_t *)call->inputs[0].data + row * row_bytes(&call->inputs[0]);
    uint8_t *codes = (uint8_t *)call->outputs[0].data + row * length;
    for (int64_t first = 0, at = 0; first < length; first += format->digits, at += format->width) {
        uint64_t number = take_bits(stream, at, format->width);
        for (int64_t i = first; i < min_int(first + format->digits, length); i++) {
            codes[i] = (uint8_t)(number % (uint64_t)format->radix);
            number /= (uint64_t)format->radix;
        }
    }
}

static bool unpack_codes(const struct builtin_call *call, struct error *error)
{
    int64_t length = size_from_end(&call->outputs[0], 1);
    struct row_work work = {length ? element_count(&call->outputs[0]) / length : 0, 16.0 * (double)length, 0};
    return for_each_row(call, work, unpack_row, error);
}

const struct builtin_kernel pack_codes_kernel = {"pack_codes", pack_codes, FOLD_ALWAYS};
const struct builtin_kernel unpack_codes_kernel = {"unpack_codes", unpack_codes, FOLD_ALWAYS};
