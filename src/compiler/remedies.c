// Finds the options that would change how each kernel runs, by asking what the passes and the kernels ask.
#include "compiler/remedies.h"

#include "compiler/passes/common/quantized.h"
#include "compiler/passes/common/windows.h"
#include "compiler/plan/plan.h"
#include "image/graph_kernels.h"
#include "os/machine.h"
#include "runtime/state.h"
#include "trace/remedies.h"

static unsigned bit_if(bool applies, enum remedy remedy)
{
    return (unsigned)applies << remedy;
}

static bool takes_bfloat16(const struct module *module, const struct node *node)
{
    struct target target = module->target;
    target.allows_bfloat16 = true;
    struct conv_shape shape = node->op == OP_CONV ? nominal_conv_shape(node) : nominal_matmul_shape(node);
    int tile =
        node->op == OP_CONV ? conv_choose(&target, &shape).tile : packed_tile(&target, shape.output_channels);
    return tile_table[tile].operands == INGOT_BFLOAT16;
}

static bool takes_rows_of_bytes(const struct module *module, const struct node *node,
                                struct weight_format format)
{
    int tile = best_tile(&module->target, INGOT_UINT8, nominal_matmul_shape(node).output_channels);
    return format.has_float_rows && !format.has_levels && tile_table[tile].longest_runs[format.bits / 8];
}

// Of a matmul or a convolution whose weights are packed.
static unsigned for_product(struct module *module, const struct node *node, const struct heavy_step *step,
                            bool may_lower_precision)
{
    bool has_any_rows = node->op == OP_MATMUL && shape_fixed_count(&node->outputs[0]->shape) < 0;
    unsigned remedies = bit_if(has_any_rows, REMEDY_BATCH);
    if (!may_lower_precision)
        return remedies;
    if (step->integer)
        return remedies | bit_if(node_is_blockwise(node) && takes_rows_of_bytes(module, node, step->format),
                                 REMEDY_INT8);
    bool is_float32 = module->precision == INGOT_PRECISION_EXACT && !step->format.halves;
    return remedies | bit_if(quantizing_pays(module, node), REMEDY_INT8) |
           bit_if(is_float32 && takes_bfloat16(module, node), REMEDY_BFLOAT16);
}

static bool updates_a_cache(const struct program *program, const struct step *step)
{
    if (step->kind != STEP_BUILTIN || !step->builtin.output_count)
        return false;
    const struct buffer *buffer =
        &program->buffers[step->builtin.operands[step->builtin.input_count].place.buffer];
    const struct program_port *port = buffer->kind == BUFFER_OUTPUT ? &program->outputs[buffer->index] : NULL;
    return port && port->is_in_place && is_usual_link(port->port.name, program->inputs[port->past].port.name);
}

static bool decodes_in_full(const struct step *step)
{
    if (step->kind != STEP_BUILTIN || step->builtin.kernel != &prepare_images_kernel)
        return false;
    const struct image_parameters *parameters = step->builtin.parameters;
    return !parameters->options.fast && (parameters->options.height || parameters->short_side);
}

static unsigned for_step(const ingot_options *options, struct module *module, const struct step *step)
{
    const struct kernel *kernel = module->kernels.items[step->kernel];
    bool may_lower_precision = !options->no_optimize && !module->placing.placements.count &&
                               module->precision != INGOT_PRECISION_INT8;
    unsigned remedies = bit_if(options->no_optimize && step->kind == STEP_NESTS, REMEDY_OPTIMIZE) |
                        bit_if(decodes_in_full(step), REMEDY_FAST_DECODE);
    for (int i = 0; i < step->nest_count; i++)
        remedies |= bit_if(!step->nests[i].function, options->no_jit ? REMEDY_JIT : REMEDY_COMPILER);
    for (int i = 0; i < max_int(kernel->links.count, 1); i++) {
        const struct step *link = kernel->links.count ? &step->chain.links[i] : step;
        const struct node *heavy = (kernel->links.count ? kernel->links.items[i] : kernel)->heavy;
        if (heavy && link->heavy.packed)
            remedies |= for_product(module, heavy, &link->heavy, may_lower_precision);
    }
    return remedies;
}

void find_remedies(const struct compilation *compilation, struct module *module,
                   const struct program *program)
{
    struct trace_kernel *kernels = (struct trace_kernel *)program->kernels->kernels;
    enum isa next = module->target.isa + 1;
    unsigned of_machine = bit_if(compilation->options->threads < usable_cores(), REMEDY_THREADS) |
                          bit_if(next < ISA_COUNT && isa_runs_here(next), REMEDY_INSTRUCTION_SET);
    step_pointers steps = {0};
    list_steps(compilation->scratch, program, &steps);
    for (int i = 0; i < steps.count; i++) {
        const struct step *step = steps.items[i];
        if (step->kernel != NONE && step->placement == ON_HOST)
            kernels[step->kernel].remedies |=
                for_step(compilation->options, module, step) | (step->kind == STEP_BUILTIN ? 0 : of_machine);
    }
    for (const struct step *step = program->steps; step < program->steps + program->step_count; step++)
        if (updates_a_cache(program, step))
            kernels[step->kernel].remedies |= 1U << REMEDY_STREAM;
}
