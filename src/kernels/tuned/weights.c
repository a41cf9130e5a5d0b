// Describes the formats of weights, for the choice among them and for reports.
#include "kernels/tuned/weights.h"

#include "kernels/tuned/winograd_weights.h"

const char *format_name(struct weight_format format)
{
    static const char *const blockwise[2][2] = {
        {"4-bit blockwise, 8-bit rows", "4-bit blockwise, float32 rows"},
        {"8-bit blockwise, 8-bit rows", "8-bit blockwise, float32 rows"}};
    const char *const names[] = {
        [CONV_DIRECT] = format_operands(format) == INGOT_BFLOAT16 ? "direct in bfloat16"
                        : format.variant == DIRECT_SKIPPING       ? "direct, skipping padding"
                                                                  : "direct",
        [CONV_GATHERED] = "gathered",
        [CONV_WINOGRAD] = format.variant == WINOGRAD_LINE ? "winograd F(4,3) along one axis"
                          : format.variant == WINOGRAD_4  ? "winograd F(4,3)"
                                                          : "winograd F(2,3)",
        [CONV_PLANAR] = "channels-first",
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
double format_work_saved(struct weight_format format, const struct window *window)
{
    if (format.algorithm == INTEGER_WINOGRAD)
        return tile_of(format)->dot == DOT_WIDENED ? 0.75 : 0.5;
    if (format.algorithm == CONV_DIRECT && format.variant == DIRECT_SKIPPING)
        return 1 - share_inside(window);
    if (format.algorithm != CONV_WINOGRAD)
        return 0;
    struct winograd_cut cut =
        winograd_cut(&(struct conv_shape){.groups = 1, .window = *window}, format.variant);
    return 1 - (double)(cut.height * cut.width * volume(cut.parts.sets)) /
                   (double)(volume(cut.tiles.size) * volume(window->kernel));
}
