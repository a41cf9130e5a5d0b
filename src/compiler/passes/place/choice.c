// Chooses where a node runs, which is also where its operands and results live.
#include "compiler/passes/common/images.h"
#include "compiler/passes/place/placer.h"
#include "gpu/launch/support.h"
#include "kernels/builtin/numeric.h"

static int pin_of_source(const struct module *module, int source)
{
    const int *pin =
        source == NONE ? NULL : map_get_name(&module->placing.pins, module->sources.items[source].name);
    return pin ? *pin : NONE;
}

// A node that stands for several ONNX nodes, such as a conv and its batch norm, goes where any is pinned.
int node_pin(struct module *module, const struct node *node)
{
    if (!module->placing.pins.count)
        return NONE;
    int pin = pin_of_source(module, node_source(node));
    int *sources;
    for (int i = 0, count = origin_sources(module, node->origin, &sources); i < count && pin == NONE; i++)
        pin = pin_of_source(module, sources[i]);
    return pin;
}

int device_within(struct module *module, int device, const struct node *node)
{
    int pin = node_pin(module, node);
    return pin == NONE ? device : pin;
}

const char *why_not_at(const struct placer *placer, int placement, const struct value *value)
{
    if (placement == ON_HOST)
        return NULL;
    if (placer->facts[value->id].is_boxes)
        return "sequences and optionals stay on the host";
    const struct placement *where = &placer->module->placing.placements.items[placement];
    const char *obstacle = NULL;
    for (int i = 0; i < where->device_count && !obstacle; i++)
        obstacle = gpu_type_obstacle(where->devices[i], value->type);
    return obstacle;
}

static const char *why_no_kernel(const struct placer *placer, int placement, const struct node *node)
{
    const char *obstacle = NULL;
    for (int i = 0; i < node->input_count + node->output_count && !obstacle; i++)
        obstacle = why_not_at(placer, placement,
                              i < node->input_count ? node->inputs[i] : node->outputs[i - node->input_count]);
    if (obstacle || placement == ON_HOST)
        return obstacle;
    if (node->op != OP_BUILTIN || node->attributes.builtin.kernel == &update_kernel)
        return NULL;
    return arena_format(placer->module->arena, "there is no GPU kernel for %s",
                        node->attributes.builtin.kernel->name);
}

static unsigned needs_of_results(const struct placer *placer, const struct node *node)
{
    unsigned needs = 0;
    for (int i = 0; i < node->output_count; i++)
        needs |= placer->facts[node->outputs[i]->id].needs;
    return needs;
}

// One number, or as many integers as a shape holds.
static bool is_small(const struct value *value)
{
    int64_t count = shape_fixed_count(&value->shape);
    return count >= 0 && count <= (type_is_float(value->type) ? 1 : SMALL_CONTENTS);
}

static bool decides_control(const struct placer *placer, const struct node *node)
{
    if (node->op == OP_BIND)
        return true;
    bool small =
        node_is_fusable(node) && needs_of_results(placer, node) & NEED_CONTROL && is_small(node->outputs[0]);
    for (int i = 0; i < node->input_count; i++)
        small = small && is_small(node->inputs[i]);
    return small;
}

// It only moves or converts elements, which is not worth a transfer.
static bool is_cheap(const struct node *node)
{
    return node_is_strided_view(node) || node->op == OP_CAST;
}

unsigned needs_of_operands(const struct placer *placer, int device, const struct node *node)
{
    int pin = node_pin(placer->module, node);
    int wanted = pin == NONE ? device : pin;
    if ((pin == NONE || node->op == OP_BIND) && decides_control(placer, node))
        return NEED_HOST | NEED_CONTROL;
    if (wanted == ON_HOST || why_no_kernel(placer, wanted, node))
        return NEED_HOST;
    return pin == NONE && is_cheap(node) ? needs_of_results(placer, node) & ~(unsigned)NEED_CONTROL
                                         : NEED_DEVICE;
}

static bool stays_on_host(const struct placer *placer, const struct node *node)
{
    if (!is_cheap(node))
        return false;
    const struct value *operand = node->inputs[0];
    const struct value_facts *facts = &placer->facts[operand->id];
    unsigned needs = needs_of_results(placer, node);
    return operand->placement == ON_HOST && !(needs & NEED_DEVICE) &&
           (needs & NEED_HOST || facts->from_host || facts->recomputed);
}

int choose_placement(struct placer *placer, int device, const struct node *node, const char **why)
{
    struct module *module = placer->module;
    int pin = node->op == OP_BIND ? NONE : node_pin(module, node);
    if (pin == NONE && decides_control(placer, node)) {
        *why = "a size, a branch or a loop's end follows from it";
        return ON_HOST;
    }
    if (reads_images(node)) {
        *why = "images are decoded on the host";
        return ON_HOST;
    }
    *why = why_no_kernel(placer, pin == NONE ? device : pin, node);
    struct source source = source_of(module, node);
    if (*why && pin != NONE)
        throw_error(INGOT_UNSUPPORTED, "node '%s' (%s) is pinned to %s, but %s", source.name, source.op,
                    placement_name(&module->placing, pin), *why);
    if (*why) {
        LIST_PUSH(module->arena, &module->placing.fallbacks, {source.name, source.op, *why});
        return ON_HOST;
    }
    if (pin != NONE) {
        *why = "it is pinned there";
        return pin;
    }
    if (device != ON_HOST && stays_on_host(placer, node)) {
        *why = "it only rearranges what is on the host, for the host";
        return ON_HOST;
    }
    return device;
}
