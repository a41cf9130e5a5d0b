// Finds a node's weights, chooses their format and packs them.
#include "compiler/passes/common/packing.h"

#include "compiler/ir/index.h"
#include "compiler/passes/common/windows.h"
#include "kernels/tuned/integer.h"
#include "kernels/tuned/window.h"

static bool view_weights(struct module *module, struct value *weights, struct weight_view *view)
{
    const struct shape *shape = &weights->shape;
    struct strided strided;
    if (shape_fixed_count(shape) < 0 || !value_as_strided(module, weights, shape, &strided) ||
        !value_is_constant(strided.base) || !dim_is_constant(strided.offset))
        return false;
    *view = (struct weight_view){strided.base, dim_value(strided.offset), .rank = shape->rank};
    for (int i = 0; i < shape->rank; i++) {
        if (!dim_is_constant(strided.strides[i]))
            return false;
        view->sizes[i] = dim_value(shape->dims[i]);
        view->strides[i] = dim_value(strided.strides[i]);
    }
    return true;
}

static bool view_matrix(struct module *module, struct value *weights, struct weight_view *view)
{
    if (!view_weights(module, weights, view))
        return false;
    int64_t rows = view->rank - 2;
    for (int i = 0; i < rows; i++)
        if (view->strides[i] != 0)
            return false;
    *view = (struct weight_view){view->base,
                                 view->offset,
                                 2,
                                 {view->sizes[rows], view->sizes[rows + 1]},
                                 {view->strides[rows], view->strides[rows + 1]}};
    return true;
}

static bool view_first_part(struct module *module, const struct node *node, struct weight_view *view)
{
    if (node->op != OP_MATMUL || node_is_blockwise(node))
        return view_weights(module, node->inputs[1], view);
    bool carries_scale = node->input_count > 2 && !node_is_integer(node);
    return view_matrix(module, node->inputs[1], view) &&
           (carries_scale || !value_is_large_broadcast(node->inputs[1], view->sizes[0] * view->sizes[1]));
}

static void digest_view(struct digest *digest, const struct weight_view *view)
{
    struct digest base = view->base ? value_digest(view->base) : (struct digest){0};
    int64_t facts[] = {view->base ? view->base->type : INGOT_UNDEFINED, view->offset};
    digest_add(digest, &base, sizeof base);
    digest_add(digest, facts, sizeof facts);
    digest_add(digest, view->sizes, (size_t)view->rank * sizeof(int64_t));
    digest_add(digest, view->strides, (size_t)view->rank * sizeof(int64_t));
}

// A merged matmul's matrices after the first follow its scale.
struct node_weights find_weights(struct module *module, const struct node *node)
{
    bool is_integer = node_is_integer(node), is_blockwise = node_is_blockwise(node);
    struct node_weights weights = {node, .count = is_integer ? 1 : (int)max_int(node->input_count - 2, 1)};
    weights.parts = NEW_ARRAY(module->scratch, struct weight_view, weights.count);
    bool is_constant = view_first_part(module, node, weights.parts);
    for (int i = 1; i < weights.count; i++)
        is_constant &= view_matrix(module, node->inputs[2 + i], &weights.parts[i]);
    if (is_blockwise || (!is_integer && node->input_count > 2))
        is_constant &= view_weights(module, node->inputs[2], &weights.scales);
    if (is_integer)
        is_constant &=
            view_weights(module, node->inputs[is_blockwise ? BLOCK_ZEROS : WEIGHT_ZERO], &weights.zeros);
    if (!is_constant && weights.scales.base)
        throw_error(INGOT_INTERNAL, "weights that carry scales are not constant");
    if (!is_constant)
        return (struct node_weights){0};

    for (int i = 0; i < weights.count; i++) {
        weights.columns += weights.parts[i].sizes[node->op == OP_MATMUL];
        digest_view(&weights.digest, &weights.parts[i]);
    }
    digest_view(&weights.digest, &weights.scales);
    digest_view(&weights.digest, &weights.zeros);
    const struct product_attributes *how = &node->attributes.product;
    if (is_blockwise)
        digest_add(&weights.digest,
                   (int64_t[]){how->block, how->depth, how->bits, how->per_byte, how->allows_bytes},
                   5 * sizeof(int64_t));
    if (is_blockwise && how->levels)
        digest_add(&weights.digest, how->levels, LEVELS * sizeof *how->levels);
    return weights;
}

static const void *view_data(const struct weight_view *view, int64_t skipped)
{
    return (const char *)value_data(view->base) +
           (view->offset + skipped) * (int64_t)type_size(view->base->type);
}

// They are a scalar, [columns] or [blocks, columns].
static struct weight_parameters read_parameters(const struct weight_view *view, int64_t first_column)
{
    if (!view->base)
        return (struct weight_parameters){0};
    int64_t across = view->strides[view->rank == 2];
    return (struct weight_parameters){view_data(view, first_column * across), across,
                                      view->rank == 2 ? view->strides[0] : 0};
}

static ingot_type halves_of(const struct value *x)
{
    return type_is_half(x->type) ? x->type : INGOT_UNDEFINED;
}

struct weight_matrix read_weights(const struct node_weights *weights, int part, int64_t first_column)
{
    const struct weight_view *view = &weights->parts[part];
    bool is_matrix = weights->node->op == OP_MATMUL;
    struct product_attributes how =
        is_matrix ? weights->node->attributes.product : (struct product_attributes){0};
    return (struct weight_matrix){.data = view_data(view, 0),
                                  .column_stride = view->strides[is_matrix],
                                  .channel_stride = view->strides[!is_matrix],
                                  .is_signed = type_is_signed(view->base->type),
                                  .halves = halves_of(view->base),
                                  .scales = read_parameters(&weights->scales, first_column),
                                  .zeros = read_parameters(&weights->zeros, first_column),
                                  .block = how.block,
                                  .bits = how.bits,
                                  .per_byte = how.per_byte,
                                  .allows_bytes = how.allows_bytes,
                                  .levels = how.levels};
}

// The choice looks at the weights, so it is kept with them.
static struct weight_format choose_for_integers(struct module *module, const struct node_weights *weights,
                                                const struct conv_shape *shape)
{
    if (!weights->count)
        return integer_choose(&module->target, shape, NULL);
    struct digest digest = weights->digest;
    digest_add(&digest, &shape->groups, sizeof shape->groups);
    digest_add(&digest, &shape->window, sizeof shape->window);
    struct weight_table *table = module->weight_table;
    const struct weight_format *kept = table ? weight_table_find(table, digest) : NULL;
    if (kept)
        return *kept;
    struct weight_matrix matrix = read_weights(weights, 0, 0);
    struct weight_format format = integer_choose(&module->target, shape, &matrix);
    if (table)
        *(struct weight_format *)weight_table_add(table, digest, sizeof format) = format;
    return format;
}

static struct weight_format choose_format(struct module *module, const struct node *node,
                                          const struct packed_weights *packed)
{
    const struct target *target = &module->target;
    if (node_is_integer(node))
        return choose_for_integers(module, &packed->weights, &packed->shape);
    if (node_is_planar(node))
        return (struct weight_format){CONV_PLANAR, .tile = plain_tile(target)};
    if (node->op == OP_CONV)
        return conv_choose(target, &packed->shape);
    return (struct weight_format){.tile = packed->weights.count ? packed_tile(target, packed->weights.columns)
                                                                : plain_tile(target),
                                  .halves = halves_of(node->inputs[1])};
}

struct packed_weights choose_packing(struct module *module, const struct node *node)
{
    struct packed_weights packed = {find_weights(module, node), .shape = node->op == OP_MATMUL
                                                                             ? nominal_matmul_shape(node)
                                                                             : nominal_conv_shape(node)};
    struct weight_format format = packed.format = choose_format(module, node, &packed);
    if (!packed.weights.count)
        return packed;
    int64_t facts[] = {format.algorithm, format.tile, format.variant, packed.shape.groups};
    packed.digest = packed.weights.digest;
    digest_add(&packed.digest, facts, sizeof facts);
    if (format.algorithm == CONV_WINOGRAD) // the stride and the dilation decide which taps make a part
        for (int axis = 0; axis < WINDOW_AXES; axis++)
            digest_add(&packed.digest, &(int64_t){phases_of(&packed.shape.window, axis).period},
                       sizeof(int64_t));
    int64_t rows = divide_up(packed.shape.input_channels, format.halves ? 2 : 1);
    packed.bytes = node_is_integer(node) ? integer_packed_bytes(&packed.shape, format)
                   : node->op == OP_CONV ? conv_packed_bytes(&packed.shape, format)
                                         : matmul_packed_bytes(&module->target, rows, packed.weights.columns);
    return packed;
}

void pack_weights(struct module *module, const struct packed_weights *packed, void *memory)
{
    const struct node_weights *weights = &packed->weights;
    const int64_t k = packed->shape.input_channels, n = weights->columns;
    for (int64_t i = 0, first = 0; i < weights->count; first += weights->parts[i++].sizes[1]) {
        struct weight_matrix matrix = read_weights(weights, (int)i, first);
        int64_t columns = weights->parts[i].sizes[1];
        if (node_is_integer(weights->node))
            integer_pack(module->pool, &packed->shape, packed->format, &matrix, memory);
        else if (weights->node->op == OP_CONV)
            conv_pack(module->pool, &packed->shape, packed->format, &matrix, memory);
        else if (matrix.halves)
            matmul_pack_halves(&module->target, module->pool, k, n, first, columns, &matrix, memory);
        else
            matmul_pack_part(&module->target, module->pool, k, n, first, columns, &matrix, memory);
    }
}
