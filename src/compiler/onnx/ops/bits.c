// Operators on representations: BitCast, Pack, Unpack and DequantizePacked.
#include <inttypes.h>

#include "compiler/onnx/builtin.h"

static void lower_bit_cast(struct lowering *op)
{
    struct value *x = input(op, 0);
    ingot_type types[2] = {x->type, attr_type(op, "to", INGOT_UNDEFINED)};
    int widths[2];
    for (int i = 0; i < 2; i++)
        widths[i] = types[i] == INGOT_BOOL ? 8 : type_bits(types[i]);
    if (widths[0] != widths[1] || types[0] == INGOT_STRING || types[1] == INGOT_STRING)
        invalid("the bits of %s cannot be read as %s", type_name(types[0]), type_name(types[1]));
    struct builtin_request call = {&bit_cast_kernel, {x}, {types[1]}, {x->shape}, PARAMETERS(types)};
    set_output(op, 0, types[0] == types[1] ? x : call_builtin(op->builder, &call)[0]);
}

static struct code_format code_format(struct lowering *op)
{
    if (attr_any(op, "bits")) {
        int64_t bits = attr_int(op, "bits", 0);
        if (bits < 1 || bits > 8 || attr_any(op, "radix") || attr_any(op, "group_size"))
            invalid("attribute 'bits' must be from 1 to 8, and excludes 'radix' and 'group_size'");
        return (struct code_format){1 << bits, 1, (int)bits};
    }
    int64_t radix = attr_required_int(op, "radix");
    int64_t digits = attr_required_int(op, "group_size");
    int64_t numbers = 1;
    bool fits = radix >= 2 && radix <= 256 && digits >= 1;
    for (int64_t i = 0; fits && i < digits; i++)
        fits = !__builtin_mul_overflow(numbers, radix, &numbers);
    if (!fits)
        invalid("codes cannot have the radix %" PRId64 " in groups of %" PRId64, radix, digits);
    return (struct code_format){(int)radix, (int)digits, 64 - __builtin_clzll((uint64_t)numbers - 1)};
}

static const struct dim *words_for(const struct dim *codes, struct code_format format, ingot_type word)
{
    if (word != INGOT_UINT8 && word != INGOT_UINT32)
        invalid("expected words of uint8 or uint32, but found %s", type_name(word));
    const struct dim *groups = dim_over(dim_plus(codes, format.digits - 1), format.digits);
    return dim_over(dim_plus(dim_times(groups, format.width), type_bits(word) - 1), type_bits(word));
}

// Runs a kernel that changes the size of the last axis, on the node's axis.
static void recode(struct lowering *op, struct builtin_request call, int axis, const struct dim *size)
{
    struct builder *b = op->builder;
    int last = input(op, 0)->shape.rank - 1;
    call.inputs[0] = swap_axes(b, input(op, 0), axis, last);
    call.shapes[0] = call.inputs[0]->shape;
    call.shapes[0].dims[last] = size;
    set_output(op, 0, swap_axes(b, call_builtin(b, &call)[0], axis, last));
}

static void lower_pack(struct lowering *op)
{
    struct value *codes = input(op, 0);
    if (codes->type != INGOT_UINT8)
        invalid("expected codes of uint8, but found %s", type_name(codes->type));
    int axis = axis_index(attr_int(op, "axis", -1), codes->shape.rank);
    struct code_format format = code_format(op);
    ingot_type word = attr_type(op, "output_type", INGOT_UINT8);
    recode(op, (struct builtin_request){&pack_codes_kernel, .types = {word}, PARAMETERS(format)}, axis,
           words_for(codes->shape.dims[axis], format, word));
}

static void lower_unpack(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *words = input(op, 0);
    int axis = axis_index(attr_int(op, "axis", -1), words->shape.rank);
    struct code_format format = code_format(op);
    const struct dim *count = as_size(b, dim_of(op, input(op, 1)));
    ir_require_equal(b, words_for(count, format, words->type), words->shape.dims[axis],
                     "the codes take {} words, but there are {}");
    recode(op, (struct builtin_request){&unpack_codes_kernel, .types = {INGOT_UINT8}, PARAMETERS(format)},
           axis, count);
}

static void lower_dequantize_packed(struct lowering *op)
{
    struct builder *b = op->builder;
    const char *format = attr_string(op, "format", "");
    struct gguf_block block = gguf_block_named(format);
    if (block.format < 0)
        unsupported(op, "the format '%s' is not implemented", format);
    struct value *bytes = input_of_rank(op, 0, 1, 1);
    if (bytes->type != INGOT_UINT8)
        invalid("expected blocks of uint8, but found %s", type_name(bytes->type));
    struct shape shape = attr_shape(op, "shape");
    if (shape.rank == 0 || dim_value(shape.dims[shape.rank - 1]) % block.elements != 0)
        invalid("attribute 'shape' must end in a multiple of %d", block.elements);
    ir_require_equal(b, ir_dim(b, shape_fixed_count(&shape) / block.elements * block.bytes),
                     bytes->shape.dims[0], "its blocks take {} bytes, but there are {}");
    struct builtin_request call = {&gguf_kernel, {bytes}, {INGOT_FLOAT32}, {shape}, PARAMETERS(block)};
    set_output(op, 0, ir_cast(b, call_builtin(b, &call)[0], attr_type(op, "output_dtype", INGOT_FLOAT32)));
}

static const struct operator_row operators[] = {
    {STANDARD, "BitCast", 26, NEWEST, lower_bit_cast, 0},
    {STANDARD, "DequantizePacked", 29, NEWEST, lower_dequantize_packed, 0},
    {STANDARD, "Pack", 29, NEWEST, lower_pack, 0},
    {STANDARD, "Unpack", 29, NEWEST, lower_unpack, 0},
};
FAMILY(bits, operators);
