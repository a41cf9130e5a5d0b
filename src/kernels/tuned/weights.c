// Describes the formats of weights, for the choice among them and for reports.
#include "kernels/tuned/weights.h"

#include "kernels/tuned/conv.h"

const char *format_name(struct weight_format format)
{
    static const char *const blockwise[2][2] = {
        {"4-bit blockwise, 8-bit rows", "4-bit blockwise, float32 rows"},
        {"8-bit blockwise, 8-bit rows", "8-bit blockwise, float32 rows"}};
    const char *const names[] = {
        [CONV_DIRECT] = format_operands(format) == INGOT_BFLOAT16 ? "direct in bfloat16" : "direct",
        [CONV_GATHERED] = "gathered",
        [CONV_WINOGRAD] = format.variant == WINOGRAD_4 ? "winograd F(4,3)" : "winograd F(2,3)",
        [CONV_SLIDING] = format.variant == SLIDE_DEPTHWISE ? "depthwise" : "grouped",
        [INTEGER_DIRECT] = "8-bit direct",
        [INTEGER_DEPTHWISE] = "8-bit depthwise",
        [INTEGER_GROUPED] = "8-bit grouped",
        [INTEGER_WINOGRAD] = "8-bit winograd F(4,3)",
        [INTEGER_MAX_POOL] = "8-bit max pooling",
        [INTEGER_BLOCKWISE] = blockwise[format.bits / 8][format.has_float_rows]};
    return names[format.algorithm];
}

ingot_type format_operands(struct weight_format format)
{
    return format.has_float_rows ? INGOT_FLOAT32 : tile_of(format)->operands;
}

// An instruction does half as much on Winograd's 16-bit numbers as on bytes, unless those are widened too.
double format_work_saved(struct weight_format format)
{
    bool on_integers = format.algorithm == INTEGER_WINOGRAD;
    if (format.algorithm != CONV_WINOGRAD && !on_integers)
        return 0;
    double side = (double)winograd_side(on_integers ? WINOGRAD_4 : format.variant);
    double cost = on_integers && tile_of(format)->dot != DOT_WIDENED ? 2 : 1;
    return 1 - cost * (side + 2) * (side + 2) / (9 * side * side);
}
