// Tells a tie from a fault.
//
// Two values that agree can fall on either side of a rounding or a threshold, and all that follows then
// differs. So the optimised program is cut at such nodes: what comes after a cut reads the plain program's
// tensor.
#include <stdlib.h>
#include <string.h>

#include "explain/check/check.h"
#include "kernels/fused/elements.h"

// A tie is rare, while a fault in rounding moves about half of the elements.
enum { ELEMENTS_A_TIE = 20 };

static bool is_among(const char *op, const char *const *names, int count)
{
    for (int i = 0; i < count; i++)
        if (strcmp(op, names[i]) == 0)
            return true;
    return false;
}

// A quantiser is cut after it, so that it still fuses with what it quantises.
static bool is_quantiser(const struct probe *probe)
{
    const char *op = probe->node->op;
    bool is_quantised = type_is_integer(probe->value->type) || type_size(probe->value->type) == 1;
    return is_quantised && (strcmp(op, "QuantizeLinear") == 0 || strcmp(op, "QGemm") == 0 ||
                            strncmp(op, "QLinear", strlen("QLinear")) == 0);
}

// These are cut before them, and must then agree.
static bool has_thresholds(const struct probe *probe)
{
    static const char *const ops[] = {"DynamicQuantizeLinear",
                                      "DynamicQuantizeMatMul",
                                      "DynamicQuantizeLSTM",
                                      "Round",
                                      "Floor",
                                      "Ceil",
                                      "Sign",
                                      "Equal",
                                      "Less",
                                      "LessOrEqual",
                                      "Greater",
                                      "GreaterOrEqual",
                                      "ArgMax",
                                      "ArgMin",
                                      "TopK",
                                      "Hardmax",
                                      "NonMaxSuppression"};
    const char *op = probe->node->op;
    return is_among(op, ops, COUNT_OF(ops)) ||
           (strncmp(op, "Cast", strlen("Cast")) == 0 && type_is_integer(probe->value->type));
}

bool may_tie(const struct probe *probe)
{
    return probe && probe->node && (is_quantiser(probe) || has_thresholds(probe));
}

static void cut_at(struct checker *checker, struct probe *probe)
{
    if (probe->is_cut || !probe->is_compared || probe->is_random)
        return;
    probe->is_cut = true;
    LIST_PUSH(checker->analysis->arena, &checker->cuts, probe);
}

void choose_cuts(struct checker *checker)
{
    for (int i = 0; i < checker->probes.count; i++) {
        struct probe *probe = checker->probes.items[i];
        if (is_quantiser(probe))
            cut_at(checker, probe);
        for (int j = 0; has_thresholds(probe) && j < probe->reads.count; j++)
            if (probe->reads.items[j]->value && type_is_float(probe->reads.items[j]->value->type))
                cut_at(checker, probe->reads.items[j]);
    }
}

void forget_cuts(struct checker *checker)
{
    while (checker->cuts.count)
        checker->cuts.items[--checker->cuts.count]->is_cut = false;
}

static struct onnx_port port_for(struct arena *arena, const ingot_named_tensor *fed)
{
    struct onnx_port port = {fed->name,
                             {.kind = ONNX_TENSOR, .element = fed->tensor.type, .has_shape = true}};
    for (int axis = 0; axis < fed->tensor.rank; axis++)
        LIST_PUSH(arena, &port.type.dims, {fed->tensor.shape[axis], ""});
    return port;
}

const struct onnx_model *apply_cuts(struct arena *arena, const struct onnx_model *onnx, const void *argument)
{
    const struct checker *checker = argument;
    struct onnx_model *copy = arena_copy(arena, onnx, sizeof *onnx);
    struct onnx_graph *graph = &copy->graph;
    graph->inputs.items = LIST_COPY(arena, graph->inputs);
    graph->inputs.capacity = graph->inputs.count;
    for (int i = 0; i < checker->cuts.count; i++)
        LIST_PUSH(arena, &graph->inputs, port_for(arena, &checker->cuts.items[i]->plain_input));
    graph->nodes.items = LIST_COPY(arena, graph->nodes);
    for (int i = 0; i < graph->nodes.count; i++) {
        onnx_names *reads = &graph->nodes.items[i].inputs;
        reads->items = LIST_COPY(arena, *reads);
        for (int j = 0; j < reads->count; j++) {
            const struct probe *read = map_get_name(&checker->names, reads->items[j]);
            if (read && read->is_cut)
                reads->items[j] = read->plain_input.name;
        }
    }
    return copy;
}

// The codes of a narrow float are in order of size, as an integer's are.
static int64_t code_at(const ingot_tensor *tensor, int64_t index)
{
    if (type_is_integer(tensor->type))
        return element_as_int(tensor->type, tensor->data, index);
    int64_t code = ((const uint8_t *)tensor->data)[index], sign = (int64_t)1 << (type_bits(tensor->type) - 1);
    return code & sign ? -(code & (sign - 1)) : code;
}

bool differs_by_ties(const struct probe *probe, const ingot_tensor *optimized, const ingot_tensor *plain,
                     struct difference difference)
{
    int64_t count = element_count(plain);
    if (!probe || !probe->is_cut || !is_quantiser(probe) || !difference.same_shape ||
        difference.count > divide_up(count, ELEMENTS_A_TIE))
        return false;
    for (int64_t i = 0; i < count; i++)
        if (llabs(code_at(optimized, i) - code_at(plain, i)) > 1)
            return false;
    return true;
}
