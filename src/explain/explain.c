// Describes a model's plan as JSON.
#include <ingot/explain.h>

#include <math.h>

#include "base/status.h"
#include "compiler/ir/kernel.h"
#include "compiler/plan/planner.h"
#include "explain/analysis.h"
#include "explain/placement_report.h"
#include "gpu/codegen/build.h"
#include "model/model.h"
#include "model/options.h"

struct explanation {
    bool with_source;
    json_t *result;
    struct arena *arena;
    struct module *module;
    const struct program *program;
    struct map stated;  // the dims whose symbols are in "sizes"
    struct map ports;   // the graph's outputs, by their values' ids
    struct map readers; // by value id: the list of kernels in its writer's description
};

// ---- Sizes ----

static void state_sizes(struct explanation *work, const struct dim *dim)
{
    if (!dim || map_get(&work->stated, &dim->id, sizeof dim->id))
        return;
    *map_slot(work->arena, &work->stated, &dim->id, sizeof dim->id) = work;
    for (int i = 0; i < dim->term_count; i++) {
        for (int j = 0; j < dim->terms[i].degree; j++) {
            const struct atom *atom = dim->terms[i].atoms[j];
            if (atom->kind == ATOM_SYMBOL)
                set_member(json_object_get(work->result, "sizes"), atom->name,
                           json_integer(dim_nominal(atom->self)));
            state_sizes(work, atom->left);
            state_sizes(work, atom->right);
        }
    }
}

static void set_cost(struct explanation *work, json_t *kernel, const char *key, const struct dim *cost)
{
    state_sizes(work, cost);
    set_member(kernel, key, json_integer(dim_nominal(cost)));
    set_text(kernel, arena_format(work->arena, "%s_formula", key), dim_text(cost));
    add_to_member(work->result, key, dim_nominal(cost));
}

// ---- Operands ----

struct cache_use {
    const char *policy, *reason;
};

static struct cache_use cache_use_of(const struct kernel *kernel, const struct value *value)
{
    const struct cache_hint *hint = kernel_hint(kernel, value);
    if (!hint)
        return (struct cache_use){"keep", "cache hints are off"};
    const char *fixed = dim_is(hint->stream, 0) ? "keep" : "stream";
    return (struct cache_use){dim_is_constant(hint->stream) ? fixed : "by-size", hint->reason};
}

static const char *value_name(struct explanation *work, const struct value *value)
{
    return value->name ? value->name : arena_format(work->arena, "%%%d", value->id);
}

static json_t *add_operand(struct explanation *work, json_t *list, const struct kernel *kernel,
                           const struct value *value)
{
    const struct graph_port *port = map_get(&work->ports, &value->id, sizeof value->id);
    const struct shape *shape = port ? &port->shape : &value->shape;
    struct cache_use cache = cache_use_of(kernel, value);
    const char *role = port                       ? "output"
                       : value->producer          ? "value"
                       : value_is_constant(value) ? "weight"
                                                  : "input";
    json_t *operand =
        add_item(list, json_pack("{so ss ss s[] ss so}", "name", json_text(value_name(work, value)), "role",
                                 role, "type", type_name(value->type), "shape", "cache", cache.policy,
                                 "reason", json_text(cache.reason)));
    set_tensor_placement(operand, work->module, value, kernel->root->placement);
    for (int i = 0; i < shape->rank; i++) {
        const struct dim *dim = shape->dims[i];
        add_item(json_object_get(operand, "shape"),
                 dim_is_constant(dim) ? json_integer(dim_value(dim)) : json_text(dim_text(dim)));
    }
    json_t *order = value->has_order && !port ? add_list(operand, "order") : NULL;
    for (int i = 0; order && i < shape->rank; i++)
        add_item(order, json_integer(value->order[i]));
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
            set_member(input, "writer", json_integer(inputs[i]->producer->kernel->id));
        json_t *readers = map_get(&work->readers, &inputs[i]->id, sizeof(int));
        if (readers)
            add_item(readers, json_integer(kernel->id));
    }
    list = add_list(description, "outputs");
    for (int i = 0; i < kernel->outputs.count; i++) {
        const struct value *value = kernel->outputs.items[i].value;
        json_t *output = add_operand(work, list, kernel, value);
        set_text(output, "stored_because", value->stored);
        *map_slot(work->arena, &work->readers, &value->id, sizeof value->id) = add_list(output, "readers");
    }
}

// ---- How a kernel works ----

static const char *packing_text(const struct heavy_step *heavy)
{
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
        text_add(&text, ", a block at a time in cache");
    else if (step_program_count(step))
        text_add(&text, "runs the kernels within it");
    else if (kernel->heavy && step->placement != ON_HOST)
        text_add(&text, "generated%s%s", step->kind == STEP_POOL ? "" : ", ",
                 step->kind == STEP_POOL ? "" : packing_text(&step->heavy));
    else if (step_is_integer(step) && step->kind == STEP_POOL)
        text_add(&text, "%s", integer_format_name(step->heavy.integer->format));
    else if (step_is_integer(step))
        text_add(&text, "%s on the %s tile, %s",
                 step->kind == STEP_MATMUL && !step->heavy.integer->format.bits
                     ? "8-bit GEMM"
                     : integer_format_name(step->heavy.integer->format),
                 integer_tile_name(step->heavy.integer->format), packing_text(&step->heavy));
    else if (step->kind == STEP_MATMUL)
        text_add(&text, "tuned GEMM%s, %s", step->heavy.is_bfloat16 ? " in bfloat16" : "",
                 packing_text(&step->heavy));
    else if (step->kind == STEP_CONV)
        text_add(&text, "%s, %s", conv_format_name(step->heavy.format), packing_text(&step->heavy));
    else if (step->kind == STEP_POOL)
        text_add(&text, "tuned %s pooling", step->heavy.pooling == POOLING_MAX ? "max" : "average");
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

static void add_sources(struct explanation *work, json_t *description, const struct kernel *kernel)
{
    const struct source *known = work->module->sources.items;
    int chief = node_source(kernel->heavy ? kernel->heavy : kernel->root);
    set_text(description, "name", chief == NONE ? kernel_kind_name(kernel) : known[chief].name);
    json_t *nodes = add_list(description, "nodes");
    json_t *operators = add_list(description, "operators");
    int *sources;
    for (int i = 0, count = kernel_sources(work->module, kernel, &sources); i < count; i++) {
        add_item(nodes, json_text(known[sources[i]].name));
        add_item(operators, json_text(known[sources[i]].op));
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

static void add_kernel(struct explanation *work, const struct kernel *kernel, struct launch launch)
{
    const struct step *step = launch.step;
    json_t *description =
        add_item(json_object_get(work->result, "kernels"),
                 json_pack("{si ss ss}", "id", kernel->id, "kind", kernel_kind_name(kernel), "device",
                           placement_name(&work->module->placing, step->placement)));
    set_text(description, "algorithm", algorithm_of(work, kernel, step));
    if (kernel->root->why_there && work->module->placing.placements.count)
        set_text(description, "placed_because", kernel->root->why_there);
    add_sources(work, description, kernel);
    if (launch.within != NONE)
        set_member(description, "within", json_integer(launch.within));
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
        *map_slot(work->arena, &work->ports, &graph->outputs.items[i].value->id, sizeof(int)) =
            &graph->outputs.items[i];
    struct launch *launches = NEW_ARRAY(work->arena, struct launch, work->module->kernels.count);
    find_launches(launches, work->program, NONE);
    for (int id = 0; id < work->module->kernels.count; id++)
        if (launches[id].step)
            add_kernel(work, work->module->kernels.items[id], launches[id]);
}

// ---- The model ----

static void add_specialisations(struct explanation *work, const struct study *study,
                                const struct lowered *lowered)
{
    json_t *list = add_list(work->result, "specialisations");
    for (int i = 0; i < lowered->needs.count; i++) {
        const struct lower_need *need = &lowered->needs.items[i];
        const char *remedy = need_remedy(study, need);
        add_item(list, json_pack("{so so ss so so}", "node", json_text(need->node), "input",
                                 json_text(need->input), "needs", need->contents ? "contents" : "shape",
                                 "reason", json_text(need->reason), "remedy", json_text(remedy)));
    }
    const ingot_model *model = study_ports(study, NULL);
    list = add_list(work->result, "defaults");
    for (int i = model->input_count; i < model->feedable_count; i++)
        add_item(list, json_text(model->inputs[i].name));
}

static void explain_model(struct study *study, json_t *answer, void *argument)
{
    struct explanation *work = argument;
    work->arena = study->arena;
    work->result = answer;
    struct lower_options options = lower_options_of(&study->options);
    struct lowered lowered = compile_lower(&study->compilation, &options);
    set_members(answer,
                json_pack("{s[] s[] s{} si si}", "kernels", "transfers", "sizes", "flops", 0, "bytes", 0));
    add_specialisations(work, study, &lowered);
    if (!lowered.graph)
        return;
    study->options.no_jit = true;
    work->module = lowered.graph->module;
    study->compilation.plans_only = !work->with_source;
    struct compiled compiled = compile_graph(&study->compilation, lowered.graph);
    work->program = compiled.program;
    add_transfers(json_object_get(answer, "transfers"), lowered.graph);
    set_fallbacks(answer, &compiled.placement);
    if (work->module->placing.batch)
        set_text(work->result, "batch", dim_text(work->module->placing.batch));
    add_kernels(work, lowered.graph);
    if (work->with_source)
        set_text(work->result, "prelude", jit_prelude());
}

ingot_status ingot_explain(const char *path, const ingot_options *options, int with_source, char **json)
{
    if (!json)
        return api_refuse(INGOT_BAD_ARGUMENT, "the place for the explanation is NULL");
    return study_in_json(path, options, explain_model, &(struct explanation){.with_source = with_source},
                         json);
}
