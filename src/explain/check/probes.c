// Lists the tensors of a model that can be compared, and tells a mask's infinities from an overflow's.
#include <string.h>

#include "compiler/onnx/scope.h"
#include "explain/check/check.h"
#include "kernels/fused/elements.h"
#include "model/options.h"

static struct probe *add_probe(struct checker *checker, const char *name)
{
    struct probe *probe = NEW(checker->analysis->arena, struct probe);
    probe->name = name;
    LIST_PUSH(checker->analysis->arena, &checker->all, probe);
    map_put_name(checker->analysis->arena, &checker->names, name, probe);
    return probe;
}

static const ingot_named_tensor *fed_input(const struct checker *checker, const char *name)
{
    for (size_t i = 0; i < checker->input_count; i++)
        if (strcmp(checker->inputs[i].name, name) == 0)
            return &checker->inputs[i];
    throw_error(INGOT_BAD_INPUT, "input '%s' is missing", name);
}

// With every size known, whatever follows from shapes alone, such as a causal mask, is a constant.
static struct lowered lower_as_fed(const struct checker *checker)
{
    struct analysis *analysis = checker->analysis;
    struct lower_options options = lower_options_of(&analysis->options);
    LIST(ingot_named_tensor) constants = {0};
    for (size_t i = 0; i < options.constant_count; i++)
        LIST_PUSH(analysis->arena, &constants, options.constants[i]);
    options.feeds = checker->inputs;
    options.feed_count = checker->input_count;
    for (size_t round = 0; round <= checker->input_count; round++) {
        options.constants = constants.items;
        options.constant_count = (size_t)constants.count;
        struct lowered lowered = compile_lower(&analysis->compilation, &options);
        if (lowered.graph)
            return lowered;
        for (int i = 0; i < lowered.needs.count; i++)
            LIST_PUSH(analysis->arena, &constants, *fed_input(checker, lowered.needs.items[i].input));
    }
    throw_error(INGOT_INTERNAL, "the model cannot be lowered even with all its inputs known");
}

static bool is_false(const struct probe *flag)
{
    if (flag->weight)
        return flag->weight->count == 1 && element_as_int(flag->weight->type, flag->weight->data, 0) == 0;
    double number;
    return flag->value && value_as_number(flag->value, &number) && number == 0;
}

static bool draws_without_seed(const struct checker *checker, const struct onnx_node *node)
{
    const struct probe *training = strcmp(node->op, "Dropout") == 0 && node->inputs.count > 2
                                       ? map_get_name(&checker->names, node->inputs.items[2])
                                       : NULL;
    bool may_train = training && !is_false(training);
    bool draws = may_train || strncmp(node->op, "Random", strlen("Random")) == 0 ||
                 strcmp(node->op, "Bernoulli") == 0 || strcmp(node->op, "Multinomial") == 0;
    return draws && !onnx_find_attribute(node, "seed");
}

static void add_reads(struct checker *checker, struct probe *probe, const struct onnx_node *node)
{
    probe->is_random |= draws_without_seed(checker, node);
    for (int i = 0; i < node->inputs.count; i++) {
        struct probe *read = map_get_name(&checker->names, node->inputs.items[i]);
        if (read) {
            LIST_PUSH(checker->analysis->arena, &probe->reads, read);
            probe->is_random |= read->is_random;
            read->is_tested |= strcmp(node->op, "IsNaN") == 0 || strcmp(node->op, "IsInf") == 0;
        }
    }
    for (int i = 0; i < node->attributes.count; i++) {
        const struct onnx_attribute *attribute = &node->attributes.items[i];
        for (int j = 0; attribute->kind == ATTRIBUTE_GRAPH && j < attribute->graphs.count; j++)
            for (int k = 0; k < attribute->graphs.items[j]->nodes.count; k++)
                add_reads(checker, probe, &attribute->graphs.items[j]->nodes.items[k]);
    }
}

static bool has_extreme(ingot_type type, const void *data, int64_t count)
{
    return find_extremes(type, data, count).has_extreme;
}

static bool tensors_have_extreme(struct arena *arena, const struct onnx_tensor *tensors, int count)
{
    for (int i = 0; i < count; i++)
        if (has_extreme(tensors[i].type, onnx_tensor_data(arena, &tensors[i]), tensors[i].count))
            return true;
    return false;
}

static bool attributes_have_extreme(struct arena *arena, const struct onnx_node *node)
{
    bool found = false;
    for (int i = 0; i < node->attributes.count && !found; i++) {
        const struct onnx_attribute *attribute = &node->attributes.items[i];
        if (attribute->kind == ATTRIBUTE_FLOAT)
            found = has_extreme(INGOT_FLOAT32, attribute->floats.items, attribute->floats.count);
        if (attribute->kind == ATTRIBUTE_TENSOR)
            found = tensors_have_extreme(arena, attribute->tensors.items, attribute->tensors.count);
        for (int j = 0; attribute->kind == ATTRIBUTE_GRAPH && j < attribute->graphs.count; j++) {
            const struct onnx_graph *graph = attribute->graphs.items[j];
            found |= tensors_have_extreme(arena, graph->initializers.items, graph->initializers.count);
            for (int k = 0; k < graph->nodes.count; k++)
                found |= attributes_have_extreme(arena, &graph->nodes.items[k]);
        }
    }
    return found;
}

static bool is_constant_probe(const struct probe *probe)
{
    return probe->weight || (probe->value && probe->value->foldable);
}

// A constant that has not been computed is masking if what it is made from is.
static bool holds_masking(struct arena *arena, const struct probe *probe, bool *look_further)
{
    const struct value *value = probe->value;
    *look_further = false;
    if (probe->weight)
        return tensors_have_extreme(arena, probe->weight, 1);
    if (value_is_constant(value))
        return has_extreme(value->type, value_data(value), shape_fixed_count(&value->shape));
    *look_further = true;
    return attributes_have_extreme(arena, probe->node);
}

// Weights are looked through only here, and so only in a model that has an extreme number somewhere.
bool reads_masking(struct checker *checker, struct probe *probe)
{
    struct arena *arena = checker->fetched; // so that the weights that it reads do not pile up
    LIST(struct probe *) pending = {0};
    int visit = ++checker->visits;
    LIST_PUSH(arena, &pending, probe);
    while (pending.count) {
        const struct probe *reader = pending.items[--pending.count];
        for (int i = 0; i < reader->reads.count; i++) {
            struct probe *read = reader->reads.items[i];
            bool look_further = false;
            if (is_constant_probe(read) && read->masking == MASKING_UNKNOWN && read->visit != visit) {
                bool holds = holds_masking(arena, read, &look_further);
                read->masking = holds ? MASKING : look_further ? MASKING_UNKNOWN : NOT_MASKING;
                read->visit = visit;
            }
            if (read->masking == MASKING)
                return true;
            if (look_further)
                LIST_PUSH(arena, &pending, read);
        }
    }
    return attributes_have_extreme(arena, probe->node);
}

void find_probes(struct checker *checker)
{
    struct arena *arena = checker->analysis->arena;
    const struct onnx_graph *graph = &checker->analysis->compilation.onnx->graph;
    struct lowered lowered = lower_as_fed(checker);
    for (int i = 0; i < graph->initializers.count; i++)
        add_probe(checker, graph->initializers.items[i].name)->weight = &graph->initializers.items[i];
    for (size_t i = 0; i < checker->input_count; i++)
        add_probe(checker, checker->inputs[i].name);
    for (int i = 0; i < lowered.tensors.count; i++) {
        const struct lowered_tensor *tensor = &lowered.tensors.items[i];
        uintptr_t index = ((uintptr_t)tensor->node - (uintptr_t)graph->nodes.items) / sizeof *tensor->node;
        if (index >= (uintptr_t)graph->nodes.count)
            continue;
        struct probe *probe = add_probe(checker, tensor->name);
        probe->node = tensor->node;
        probe->node_name = node_name(arena, "", graph, (int)index);
        probe->value = tensor->value;
        add_reads(checker, probe, probe->node);
        if (is_constant_probe(probe) || !holds_numbers(probe->value->type))
            continue;
        probe->bytes = (size_t)dim_nominal(shape_count(lowered.graph->module, &probe->value->shape)) *
                       type_size(probe->value->type);
        probe->is_compared = true;
        LIST_PUSH(arena, &checker->probes, probe);
    }
}
