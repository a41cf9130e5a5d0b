// Lists the families of operators, and finds an operator among them.
#include "compiler/onnx/operators.h"

#include <string.h>

#define FAMILIES(X) \
    X(activation) \
    X(arithmetic) \
    X(attention) \
    X(attention_microsoft) \
    X(bits) \
    X(blockwise) \
    X(branch) \
    X(cast) \
    X(constant) \
    X(conv) \
    X(conv_transpose) \
    X(cumulative) \
    X(einsum) \
    X(experts) \
    X(fused_microsoft) \
    X(gather) \
    X(ngrams) \
    X(group_query_attention) \
    X(image) \
    X(legacy) \
    X(loop) \
    X(loss) \
    X(matmul) \
    X(matrices) \
    X(ml_categories) \
    X(ml_features) \
    X(ml_linear) \
    X(ml_trees) \
    X(normalization) \
    X(pad) \
    X(pool) \
    X(qlinear) \
    X(quantize) \
    X(quantized_products) \
    X(random) \
    X(recurrent) \
    X(reduce) \
    X(reshape) \
    X(resize) \
    X(rotary) \
    X(sampling) \
    X(scatter) \
    X(selection) \
    X(signal) \
    X(sequence) \
    X(slice) \
    X(text) \
    X(stateful)

#define DECLARE(name) extern const struct family name##_family;
FAMILIES(DECLARE)
#define ADDRESS(name) &name##_family,
static const struct family *const families[] = {FAMILIES(ADDRESS)};

const struct operator_row *operator_at(int index)
{
    for (int i = 0; i < COUNT_OF(families); i++) {
        if (index < families[i]->count)
            return &families[i]->rows[index];
        index -= families[i]->count;
    }
    return NULL;
}

const struct operator_row *operator_find(struct arena *arena, const char *domain, const char *name,
                                         long long opset, const char **why)
{
    int first = 0;
    int last = 0;
    for (int i = 0; i < COUNT_OF(families); i++) {
        for (const struct operator_row *row = families[i]->rows; row < families[i]->rows + families[i]->count;
             row++) {
            if (row->name[0] != name[0] || strcmp(row->name, name) != 0 || strcmp(row->domain, domain) != 0)
                continue;
            if (opset >= row->first_opset && opset <= row->last_opset)
                return row;
            first = first && first < row->first_opset ? first : row->first_opset;
            last = last > row->last_opset ? last : row->last_opset;
        }
    }
    if (strcmp(domain, "com.microsoft.nchwc") == 0)
        *why =
            "ONNX Runtime saved this file in a layout of its own, for one processor; use the original model";
    else if (!first)
        *why = "the operator is not implemented";
    else if (opset == 0)
        *why = "the model imports no opset of the operator's domain";
    else if (opset > last && last == NEWEST)
        *why = arena_format(arena, "opset %lld is newer than %d, the last that Ingot knows", opset, last);
    else
        *why = arena_format(arena, "the operator is implemented for opsets %d to %d", first, last);
    return NULL;
}
