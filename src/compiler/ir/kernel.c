// What a kernel is, where it came from and what it costs.
#include "compiler/ir/kernel.h"

#include "compiler/ir/node.h"

const char *kernel_kind_name(const struct kernel *kernel)
{
    if (kernel->kind == KERNEL_MAP || kernel->kind == KERNEL_ROW)
        return kernel->kind == KERNEL_MAP ? "map" : "row";
    if (kernel->kind == KERNEL_CHAIN)
        return "chain";
    const struct node *node = kernel_chief(kernel);
    return node->op == OP_BUILTIN ? node->attributes.builtin.kernel->name : op_info(node->op)->name;
}

int kernel_sources(struct module *module, const struct kernel *kernel, int **sources)
{
    const struct origin **origins = NEW_ARRAY(module->scratch, const struct origin *, kernel->nodes.count);
    for (int i = 0; i < kernel->nodes.count; i++)
        origins[i] = kernel->nodes.items[i]->origin;
    return origins_listed_by(module, kernel, origins, kernel->nodes.count, sources);
}

int kernel_inputs(struct module *module, const struct kernel *kernel, struct value ***inputs)
{
    LIST(struct value *) found = {0};
    struct map seen = {0};
    for (int i = 0; i < kernel->nodes.count; i++) {
        const struct node *node = kernel->nodes.items[i];
        for (int j = 0; j < node->input_count; j++) {
            struct value *input = node->inputs[j];
            bool outside = !input->producer || (input->stored && input->producer->kernel != kernel);
            if (outside && ++*map_number(module->scratch, &seen, &input->id, sizeof input->id) == 0)
                LIST_PUSH(module->scratch, &found, input);
        }
    }
    *inputs = found.items;
    return found.count;
}

const struct dim *node_flops(struct module *module, const struct node *node)
{
    enum op_class class = op_info(node->op)->class;
    if (class == CLASS_VIEW || class > CLASS_HEAVY || op_info(node->op)->cost == 0)
        return dim_constant(&module->dims, 0);
    const struct shape *input = &node->inputs[0]->shape;
    const struct dim *count = shape_count(module, class == CLASS_REDUCE ? input : &node->outputs[0]->shape);
    if (node->op == OP_MATMUL)
        return dim_times(dim_mul(count, input->dims[input->rank - 1]), 2);
    for (int i = 0; i < input->rank - 2 && class == CLASS_HEAVY; i++)
        count = dim_times(count, node->attributes.window.kernel[i]);
    return node->op == OP_CONV ? dim_times(dim_mul(count, node->inputs[1]->shape.dims[1]), 2) : count;
}

const struct dim *kernel_flops(struct module *module, const struct kernel *kernel)
{
    const struct dim *flops = dim_constant(&module->dims, 0);
    for (int i = 0; i < kernel->nodes.count; i++)
        flops = dim_add(flops, node_flops(module, kernel->nodes.items[i]));
    return flops;
}

// A gather or slice reads no more of its operand than it gives, also through a reshape or a permute.
static const struct dim *elements_read(struct module *module, const struct kernel *kernel,
                                       const struct value *input)
{
    const struct dim *whole = shape_count(module, &input->shape);
    const struct dim *read = dim_constant(&module->dims, 0);
    for (int i = 0; i < kernel->nodes.count; i++) {
        const struct node *node = kernel->nodes.items[i];
        for (int j = 0; j < node->input_count; j++) {
            if (node->inputs[j] != input)
                continue;
            if (j == 0 && (node->op == OP_GATHER || node->op == OP_SLICE))
                read = dim_add(read, shape_count(module, &node->outputs[0]->shape));
            else if ((node->op == OP_RESHAPE || node->op == OP_PERMUTE) && !node->outputs[0]->stored)
                read = dim_add(read, elements_read(module, kernel, node->outputs[0]));
            else
                return whole;
            if (read == whole)
                return whole;
        }
    }
    return dim_min(read, whole);
}

const struct dim *kernel_bytes(struct module *module, const struct kernel *kernel)
{
    const struct dim *bytes = dim_constant(&module->dims, 0);
    if (node_is_assembled(kernel->root))
        return bytes;
    struct value **inputs;
    int count = kernel_inputs(module, kernel, &inputs);
    for (int i = 0; i < count + kernel->outputs.count; i++) {
        const struct value *value = i < count ? inputs[i] : kernel->outputs.items[i - count].value;
        // Each input costs a walk over the kernel, and a concat may have thousands.
        bool in_part = i < count && (kernel->root->op != OP_CONCAT || count <= FEW_OPERANDS);
        const struct dim *elements =
            in_part ? elements_read(module, kernel, value) : shape_count(module, &value->shape);
        bytes = dim_accumulate(bytes, dim_times(elements, (int64_t)type_size(value->type)));
    }
    return bytes;
}
