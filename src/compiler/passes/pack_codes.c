// The graph holds an integer of 2 or 4 bits in a byte. For a GPU, this packs large constants of them again as
// the file has them, and leaves their readers to unpack them.
#include "compiler/passes/common/rewrite.h"

// Or NULL, if folding has reached its limit.
static struct value *packed_anew(struct builder *b, struct value *codes, int bits)
{
    int64_t count = shape_fixed_count(&codes->shape), per_byte = 8 / bits;
    struct value *flat = ir_reshape(b, codes, &(struct shape){1, {ir_dim(b, count)}}), *bytes = NULL;
    for (int i = 0; i < per_byte; i++) {
        struct value *part =
            ir_slice(b, flat, 0, ir_dim(b, i), ir_dim(b, count / per_byte), ir_dim(b, per_byte));
        part = ir_and(b, ir_cast(b, part, INGOT_UINT8), ir_integer(b, INGOT_UINT8, (1 << bits) - 1));
        bytes = i ? ir_or(b, bytes,
                          ir_binary(b, OP_SHIFT_LEFT, part, ir_integer(b, INGOT_UINT8, (int64_t)i * bits)))
                  : part;
    }
    bytes = ir_fold(b, bytes);
    return bytes ? ir_cast(b, ir_reshape(b, ir_unpack(b, bytes, bits), &codes->shape), codes->type) : NULL;
}

static struct value *pack_operands(struct builder *b, struct node *node, void *unused)
{
    (void)unused;
    for (int i = 0; i < node->input_count && node_is_fusable(node); i++) {
        struct value *codes = node->inputs[i];
        int bits = type_bits(codes->type);
        if (codes->weight && type_is_integer(codes->type) && bits < 8 &&
            shape_fixed_count(&codes->shape) % (8 / bits) == 0)
            node->inputs[i] = packed_anew(b, codes, bits) ?: codes;
    }
    return NULL;
}

void pack_codes(struct graph *graph)
{
    rewrite_graph(graph, pack_operands, NULL);
}
