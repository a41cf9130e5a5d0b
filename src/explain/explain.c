// Describes a model's plan as JSON.
#include <ingot/explain.h>

#include <math.h>

#include "base/status.h"
#include "explain/describe.h"
#include "explain/plan_summary.h"
#include "gpu/codegen/build.h"
#include "model/analysis.h"
#include "model/model.h"
#include "trace/remedies.h"

struct explanation {
    bool with_source;
    json_t *report;
    struct arena *arena;
    struct module *module;
    const struct program *program;
    struct map ports;   // the graph's outputs, by their values' ids
    struct map readers; // by value id: the list of kernels in its writer's description
};

// ---- Sizes ----

static void state_size(void *report, const struct atom *symbol)
{
    set_integer(json_object_get(report, "sizes"), symbol->name, dim_nominal(symbol->self));
}

// Its nominal value, and its formula.
static void set_size(struct arena *arena, json_t *object, const char *key, const struct dim *size)
{
    set_integer(object, key, dim_nominal(size));
    set_text(object, arena_format(arena, "%s_formula", key), dim_text(size));
}

static void set_cost(struct explanation *work, json_t *kernel, const char *key, const struct dim *cost)
{
    set_size(work->arena, kernel, key, cost);
    add_to_member(work->report, key, dim_nominal(cost));
    dim_each_leaf(cost, ATOM_SYMBOL, state_size, work->report);
}

// ---- Tensors ----

static const char *cache_policy(const struct cache_hint *hint)
{
    if (!hint || dim_is(hint->stream, 0))
        return "keep";
    return dim_is_constant(hint->stream) ? "stream" : "by-size";
}

static json_t *add_operand(struct explanation *work, json_t *list, const struct kernel *kernel,
                           const struct value *value)
{
    const struct graph_port *port = map_get_id(&work->ports, value->id);
    const struct cache_hint *hint = kernel_hint(kernel, value);
    bool is_weight = value_is_constant(value);
    json_t *operand = add_tensor(list, work->module, value_name(work->arena, value), value);
    set_text(operand, "role", port ? "output" : value->producer ? "value" : is_weight ? "weight" : "input");
    set_text(operand, "device",
             placement_name(&work->module->placing, is_weight ? kernel->root->placement : value->placement));
    set_text(operand, "cache", cache_policy(hint));
    set_text(operand, "reason", hint ? hint->reason : "cache hints are off");
    const struct shape *shape = port ? &port->shape : &value->shape;
    json_t *sizes = add_list(operand, "shape");
    json_t *order = value->has_order && !port ? add_list(operand, "order") : NULL;
    for (int i = 0; i < shape->rank; i++) {
        const struct dim *dim = shape->dims[i];
        add_item(sizes, dim_is_constant(dim) ? json_integer(dim_value(dim)) : json_text(dim_text(dim)));
        if (order)
            add_item(order, json_integer(value->order[i]));
    }
    return operand;
}

static void add_operands(struct explanation *work, json_t *description, const struct kernel *kernel)
{
    json_t *list = add_list(description, "inputs");
    struct value **inputs;
    for (int i = 0, count = kernel_inputs(work->module, kernel, &inputs); i < count; i++) {
        double number;
        if (value_is_constant(inputs[i]) && value_as_number(inputs[i], &number))
            continue;
        json_t *input = add_operand(work, list, kernel, inputs[i]);
        if (inputs[i]->producer && inputs[i]->producer->kernel)
            set_integer(input, "writer", inputs[i]->producer->kernel->id);
        json_t *readers = map_get_id(&work->readers, inputs[i]->id);
        if (readers)
            add_item(readers, json_integer(kernel->id));
    }
    list = add_list(description, "outputs");
    for (int i = 0; i < kernel->outputs.count; i++) {
        const struct value *value = kernel->outputs.items[i].value;
        json_t *output = add_operand(work, list, kernel, value);
        set_text(output, "stored_because", value->stored);
        map_put_id(work->arena, &work->readers, value->id, add_list(output, "readers"));
    }
}

// In the order in which they run. `within` is the if or loop whose graph it is, or NULL.
static void add_transfers(struct explanation *work, const struct graph *graph, const struct node *within)
{
    for (int i = 0; i < graph->nodes.count; i++) {
        const struct node *node = graph->nodes.items[i];
        for (int j = 0; j < node_graph_count(node); j++)
            add_transfers(work, node->attributes.control.graphs[j], node);
        if (node->op != OP_TRANSFER)
            continue;
        const struct value *from = node->inputs[0], *to = node->outputs[0];
        json_t *transfer = add_tensor(json_object_get(work->report, "transfers"), work->module,
                                      to->name ?: value_name(work->arena, from), to);
        set_text(transfer, "from", placement_name(&work->module->placing, from->placement));
        set_text(transfer, "to", placement_name(&work->module->placing, to->placement));
        set_size(work->arena, transfer, "bytes", value_bytes_as_dim(work->module, to));
        if (within)
            set_integer(transfer, "within", within->kernel->id);
    }
}

// ---- How a kernel works ----

static const char *packing_text(const struct heavy_step *heavy)
{
    if (heavy->weight_nest)
        return "weights decoded as they are read";
    return heavy->packed || heavy->packed_buffer != NONE ? "weights packed at load"
                                                         : "both operands known only at run time";
}

static const char *algorithm_of(struct explanation *work, const struct kernel *kernel,
                                const struct step *step)
{
    struct text text = {.arena = work->arena};
    int reductions = 0;
    for (int i = 0; i < kernel->nodes.count; i++)
        reductions += kernel->nodes.items[i]->op == OP_REDUCE;
    for (int i = 0; i < kernel->links.count; i++)
        text_add(&text, "%s%s", i ? ", then " : "", kernel_kind_name(kernel->links.items[i]));
    if (kernel->kind == KERNEL_CHAIN)
        text_add(&text, ", a block at a time in cache%s",
                 kernel->mask.value ? ", skipping masked columns" : "");
    else if (step_program_count(step))
        text_add(&text, "runs the kernels within it");
    else if (kernel->heavy && step->placement != ON_HOST && type_is_half(step->heavy.weights.type))
        text_add(&text, "generated, reads %s", type_name(step->heavy.weights.type));
    else if (kernel->heavy && step->placement != ON_HOST)
        text_add(&text, "generated%s%s", step->kind == STEP_POOL ? "" : ", ",
                 step->kind == STEP_POOL ? "" : packing_text(&step->heavy));
    else if (step_is_integer(step) && step->kind == STEP_POOL)
        text_add(&text, "%s", format_name(step->heavy.format));
    else if (step_is_integer(step))
        text_add(&text, "%s on the %s tile, %s",
                 step->kind == STEP_MATMUL && !step->heavy.format.bits ? "8-bit GEMM"
                                                                       : format_name(step->heavy.format),
                 tile_of(step->heavy.format)->name, packing_text(&step->heavy));
    else if (step->kind == STEP_MATMUL)
        text_add(&text, "tuned GEMM%s%s%s, %s",
                 format_operands(step->heavy.format) == INGOT_BFLOAT16 ? " in bfloat16" : "",
                 step->heavy.format.halves ? " that reads " : "",
                 step->heavy.format.halves ? type_name(step->heavy.format.halves) : "",
                 packing_text(&step->heavy));
    else if (step->kind == STEP_CONV)
        text_add(&text, "%s, %s", format_name(step->heavy.format), packing_text(&step->heavy));
    else if (step->kind == STEP_POOL)
        text_add(&text, "tuned %s pooling%s", step->heavy.pooling == POOLING_MAX ? "max" : "average",
                 step->heavy.format.algorithm == CONV_PLANAR ? ", channels-first" : "");
    else if (kernel->kind == KERNEL_ROW)
        text_add(&text, "generated, %d reduction%s row by row", reductions, reductions == 1 ? "" : "s");
    else if (kernel->kind == KERNEL_MAP && step->nest_count > 1)
        text_add(&text, "generated, in %d pieces", step->nest_count);
    else if (kernel->kind == KERNEL_MAP)
        text_add(&text, "generated, one pass");
    else if (kernel->root->op == OP_CONCAT)
        text_add(&text, "nothing to do: its parts are written in place");
    else if (step->kind == STEP_BIND)
        text_add(&text, "reads sizes that depend on data");
    else
        text_add(&text, "the runtime's %s", kernel_kind_name(kernel));
    const struct node *heavy = kernel->links.count ? kernel->links.items[0]->heavy : kernel->heavy;
    if (heavy && heavy->why_float)
        text_add(&text, "; in float32, as %s", heavy->why_float);
    return text_string(&text);
}

static void add_registers(struct explanation *work, json_t *description, const struct kernel *kernel)
{
    const struct register_epilogue *registers = &kernel->registers;
    json_t *list = json_object_get(description, "registers");
    if (!kernel->heavy)
        return;
    if (registers->bias)
        add_item(list, json_string("bias"));
    if (registers->residual)
        add_item(list, json_string("residual"));
    if (registers->low != -INFINITY || registers->high != INFINITY)
        add_item(list, json_string(
                           arena_format(work->arena, "clamp to [%g, %g]", registers->low, registers->high)));
}

static void add_operations(struct explanation *work, json_t *description, const struct kernel *kernel)
{
    json_t *operations = json_object_get(description, "operations");
    json_t *epilogue = json_object_get(description, "epilogue");
    const struct node *last_in_registers = kernel->heavy ? kernel->registers.result->producer : kernel->root;
    for (int i = 0; i < kernel->nodes.count; i++) {
        const struct node *node = kernel->nodes.items[i];
        struct text text = {.arena = work->arena};
        text_add(&text, "%s", op_info(node->op)->name);
        if (node->position > last_in_registers->position && op_info(node->op)->class == CLASS_SCALAR)
            add_item(epilogue, json_text(text_string(&text)));
        if (op_info(node->op)->class > CLASS_VIEW)
            node_print_attributes(&text, node);
        add_item(operations, json_text(text_string(&text)));
    }
}

static void add_code(struct explanation *work, json_t *description, const struct step *step)
{
    struct text text = {.arena = work->arena};
    if (step->placement != ON_HOST)
        text_add(&text, "%s", gpu_source(work->arena, step));
    for (int i = 0; i < step->nest_count && step->placement == ON_HOST; i++)
        text_add(&text, "%s", jit_source(work->arena, &work->program->target, &step->nests[i].nest));
    set_member(description, "source", text.length ? json_text(text_string(&text)) : json_null());
}

struct launch {
    const struct step *step;
    int within; // the id of the if or loop whose graph it is in, or NONE
};

static void explain_kernel(struct explanation *work, const struct kernel *kernel, struct launch launch)
{
    const struct step *step = launch.step;
    json_t *description =
        add_kernel(json_object_get(work->report, "kernels"), &work->program->kernels->kernels[kernel->id],
                   placement_name(&work->module->placing, step->placement), "operators");
    set_text(description, "algorithm", algorithm_of(work, kernel, step));
    if (kernel->root->why_there && work->module->placing.placements.count)
        set_text(description, "placed_because", kernel->root->why_there);
    if (launch.within != NONE)
        set_integer(description, "within", launch.within);
    set_members(description, json_pack("{s[] s[] s[]}", "operations", "registers", "epilogue"));
    for (int i = 0; i < max_int(kernel->links.count, 1); i++) {
        const struct kernel *link = kernel->links.count ? kernel->links.items[i] : kernel;
        add_operations(work, description, link);
        add_registers(work, description, link);
    }
    add_operands(work, description, kernel);
    set_cost(work, description, "flops", kernel_flops(work->module, kernel));
    set_cost(work, description, "bytes", kernel_bytes(work->module, kernel));
    if (work->with_source)
        add_code(work, description, step);
}

static void find_launches(struct launch *launches, const struct program *program, int within)
{
    for (int i = 0; i < program->step_count; i++) {
        const struct step *step = &program->steps[i];
        if (step->kernel != NONE && !launches[step->kernel].step)
            launches[step->kernel] = (struct launch){step, within};
        for (int j = 0; j < step_program_count(step); j++)
            find_launches(launches, step->control.programs[j], step->kernel);
    }
}

static void add_kernels(struct explanation *work, const struct graph *graph)
{
    for (int i = 0; i < graph->outputs.count; i++)
        map_put_id(work->arena, &work->ports, graph->outputs.items[i].value->id, &graph->outputs.items[i]);
    struct launch *launches = NEW_ARRAY(work->arena, struct launch, work->module->kernels.count);
    find_launches(launches, work->program, NONE);
    for (int id = 0; id < work->module->kernels.count; id++)
        if (launches[id].step)
            explain_kernel(work, work->module->kernels.items[id], launches[id]);
}

// ---- The model ----

static void add_specialisations(struct explanation *work, const struct analysis *analysis,
                                const struct lowered *lowered)
{
    json_t *list = add_list(work->report, "specialisations");
    for (int i = 0; i < lowered->needs.count; i++) {
        const struct lower_need *need = &lowered->needs.items[i];
        const char *remedy = need_remedy(analysis, need);
        add_item(list, json_pack("{so so ss so so}", "node", json_text(need->node), "input",
                                 json_text(need->input), "needs", need->contents ? "contents" : "shape",
                                 "reason", json_text(need->reason), "remedy", json_text(remedy)));
    }
    const ingot_model *model = analysis_ports(analysis, NULL);
    list = add_list(work->report, "defaults");
    for (int i = model->input_count; i < model->feedable_count; i++)
        add_item(list, json_text(model->inputs[i].name));
}

static void add_plan(struct explanation *work, struct analysis *analysis, struct graph *graph)
{
    analysis->options.no_jit = true;
    analysis->compilation.plans_only = !work->with_source;
    struct compiled compiled = compile_graph(&analysis->compilation, graph);
    work->module = graph->module;
    work->program = compiled.program;
    add_transfers(work, graph, NULL);
    set_fallbacks(work->report, &compiled.placement);
    if (work->module->placing.batch)
        set_text(work->report, "batch", dim_text(work->module->placing.batch));
    add_kernels(work, graph);
    if (work->with_source)
        set_text(work->report, "prelude", jit_prelude());
}

static const char *explain_model(struct analysis *analysis, void *argument)
{
    struct explanation *work = argument;
    work->arena = analysis->arena;
    work->report = keep_json(work->arena, json_pack("{s[] s[] s{} si si}", "kernels", "transfers", "sizes",
                                                    "flops", 0, "bytes", 0));
    struct lowered lowered = analysis_lower(analysis);
    add_specialisations(work, analysis, &lowered);
    // No code is generated for a plan, whatever was asked for.
    unsigned remedies = analysis->options.no_jit ? ~0U : ~(1U << REMEDY_JIT);
    if (lowered.graph)
        add_plan(work, analysis, lowered.graph);
    summarise_plan(work->arena, work->report, lowered.graph, work->program, remedies);
    return serialize_json(work->arena, work->report, 0);
}

json_t *explain_plan(struct analysis *analysis)
{
    struct explanation work = {0};
    explain_model(analysis, &work);
    return work.report;
}

ingot_status ingot_explain(const char *path, const ingot_options *options, int with_source, char **json)
{
    if (!json)
        return api_refuse(INGOT_BAD_ARGUMENT, "the place for the explanation is NULL");
    return analyse_model(path, options, explain_model, &(struct explanation){.with_source = with_source},
                         json);
}
