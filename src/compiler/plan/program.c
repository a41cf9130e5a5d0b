// Plans the steps in order, then the program around them.
#include "compiler/ir/node.h"
#include "compiler/plan/planner.h"
#include "kernels/builtin/recurrence.h"

static struct check plan_check(struct planner *planner, const struct node *node, bool *late)
{
    struct check check = {.message = arena_text(planner->arena, node->attributes.message),
                          .source = node_source(node)};
    int *places[] = {&check.condition, &check.values[0], &check.values[1]};
    for (int i = 0; i < COUNT_OF(places); i++) {
        *places[i] = i < node->dim_count ? plan_dim(planner, node->dims[i]) : NONE;
        *late |= *places[i] != NONE && planner->dims.entries.items[*places[i]].late;
    }
    return check;
}

static void plan_builtin(struct planner *planner, const struct node *node, struct step *step)
{
    int count = node->input_count + node->output_count;
    struct operand *operands = NEW_ARRAY(planner->arena, struct operand, count);
    for (int i = 0; i < count; i++) {
        struct value *value = i < node->input_count ? node->inputs[i] : node->outputs[i - node->input_count];
        planner->placement = operand_placement(node, i);
        operands[i] = plan_operand(planner, value, &value->shape);
    }
    planner->widest_step = (int)max_int(planner->widest_step, count);
    if (node->attributes.builtin.kernel == &integer_recurrence_kernel)
        planner->weights->features |=
            tile_of(((const struct recurrence *)node->attributes.builtin.parameters)->format)->features;
    step->kind = STEP_BUILTIN;
    step->builtin = (struct builtin_step){
        .kernel = node->attributes.builtin.kernel,
        .input_count = node->input_count,
        .output_count = node->output_count,
        .dim_count = node->dim_count,
        .operands = operands,
        .dims = plan_dims(planner, node->dims, node->dim_count),
        .parameters = arena_copy(planner->arena, node->attributes.builtin.parameters,
                                 node->attributes.builtin.parameter_bytes),
    };
}

static void plan_bind(struct planner *planner, const struct node *node, struct step *step)
{
    step->kind = STEP_BIND;
    step->bind = (struct bind_step){
        .values = plan_operand(planner, node->inputs[0], &node->inputs[0]->shape).place,
        .first_symbol = dim_as_atom(node->dims[0])->symbol,
        .symbol_count = node->dim_count,
        .least = node->dims[0]->low,
    };
    plan_late_symbols(planner, node);
}

static struct program_port plan_port(struct planner *planner, const struct graph_port *port)
{
    int rank = port->shape.rank;
    int64_t *sizes = NEW_ARRAY(planner->arena, int64_t, rank);
    const char **names = NEW_ARRAY(planner->arena, const char *, rank);
    for (int i = 0; i < rank; i++) {
        const struct dim *dim = port->shape.dims[i];
        sizes[i] = dim_is_constant(dim) ? dim_value(dim) : -1;
        names[i] = dim_is_constant(dim) ? NULL : arena_text(planner->arena, dim_text(dim));
    }
    struct program_port planned = {
        {arena_text(planner->arena, port->name), port->value->type, rank, sizes, names, INGOT_KIND_TENSOR},
        plan_dims(planner, port->shape.dims, rank),
        plan_buffer(planner, port->value),
        port->kind,
        port->item_type,
        port->split ? port->split->axis : NONE,
        port->split ? plan_dim(planner, port->split->inner) : NONE,
        .room_axis = NONE};
    const struct in_place *in_place = port->in_place;
    planned.is_in_place = in_place != NULL;
    planned.past = in_place ? in_place->input : NONE;
    if (in_place && in_place->axis != NONE) {
        planned.room_axis = in_place->axis;
        planned.room = plan_dim(planner, port->value->shape.dims[in_place->axis]);
        planned.past_room = dim_as_atom(in_place->input_room)->symbol;
        planned.spare = dim_as_atom(in_place->spare)->symbol;
    }
    return planned;
}

static void plan_stored(struct planner *planner, struct value *value, struct program_port *outputs)
{
    const int *number = map_get(&planner->output_numbers, &value->id, sizeof value->id);
    plan_buffer(planner, value);
    if (number)
        outputs[*number] = plan_port(planner, &planner->graph->outputs.items[*number]);
}

static struct step plan_kernel(struct planner *planner, const struct kernel *kernel,
                               struct program_port *outputs)
{
    const struct node *root = kernel->root;
    struct step step = {
        .kind = STEP_NESTS, .kernel = kernel->id, .source = node_source(root), .placement = root->placement};
    planner->placement = root->placement;
    if (node_graph_count(root))
        plan_control(planner, kernel);
    for (int i = 0; i < kernel->outputs.count; i++)
        plan_stored(planner, kernel->outputs.items[i].value, outputs);
    step.flops = plan_dim(planner, kernel_flops(planner->module, kernel));
    step.bytes = plan_dim(planner, kernel_bytes(planner->module, kernel));
    if (kernel->heavy)
        plan_heavy(planner, kernel, &step);
    else if (kernel->kind == KERNEL_CHAIN)
        plan_chain(planner, kernel, &step);
    else if (root->op == OP_BUILTIN)
        plan_builtin(planner, root, &step);
    else if (node_graph_count(root))
        plan_results(planner, root, &step);
    else if (root->op == OP_BIND)
        plan_bind(planner, root, &step);
    else
        plan_nests(planner, kernel, &step);
    return step;
}

static bool launches(const struct node *node)
{
    return node->op == OP_TRANSFER || (node->kernel && node->kernel->root == node);
}

// At most: a check is a step only if it is late.
static int count_steps(const struct graph *graph)
{
    int count = 0;
    for (int i = 0; i < graph->nodes.count; i++) {
        const struct node *node = graph->nodes.items[i];
        count += launches(node) + (node->op == OP_CHECK || node_graph_count(node));
    }
    return count;
}

static void plan_steps(struct planner *planner, struct program *program)
{
    const struct graph *graph = planner->graph;
    struct program_port *outputs = NEW_ARRAY(planner->arena, struct program_port, graph->outputs.count);
    LIST(struct check) checks = {0};
    // Steps are large, so they get room at once.
    planner->steps.capacity = count_steps(graph);
    planner->steps.items = NEW_ARRAY(planner->scratch, struct step, planner->steps.capacity);
    for (int i = 0; i < graph->nodes.count; i++) {
        const struct node *node = graph->nodes.items[i];
        struct step step = {.kind = STEP_CHECK, .kernel = NONE, .source = node_source(node)};
        bool is_step = launches(node);
        if (node->op == OP_TRANSFER) {
            plan_stored(planner, node->outputs[0], outputs);
            plan_transfer(planner, node, &step);
        } else if (is_step) {
            step = plan_kernel(planner, node->kernel, outputs);
        } else if (node->op == OP_CHECK) {
            step.check = plan_check(planner, node, &is_step);
        }
        step.dims_end = planner->dims.late_end;
        if (is_step)
            LIST_PUSH(planner->scratch, &planner->steps, step);
        else if (node->op == OP_CHECK)
            LIST_PUSH(planner->scratch, &checks, step.check);
        module_clear_scratch(planner->module);
    }
    program->outputs = outputs;
    program->check_count = checks.count;
    program->checks = LIST_COPY(planner->arena, checks);
}

static void plan_names(struct planner *planner, struct program *program)
{
    struct module *module = planner->module;
    struct source *sources = NEW_ARRAY(planner->arena, struct source, module->sources.count);
    for (int i = 0; i < module->sources.count; i++)
        sources[i] = (struct source){arena_text(planner->arena, module->sources.items[i].name),
                                     arena_text(planner->arena, module->sources.items[i].op), NULL};
    program->source_count = module->sources.count;
    program->sources = sources;

    program->kernel_count = module->kernels.count;
    program->kernels = plan_kernel_table(planner);
}

static void plan_inputs(struct planner *planner, struct program *program)
{
    const struct graph *graph = planner->graph;
    struct program_port *inputs = NEW_ARRAY(planner->arena, struct program_port, graph->inputs.count);
    for (int i = 0; i < graph->inputs.count; i++)
        inputs[i] = plan_port(planner, &graph->inputs.items[i]);
    program->input_count = graph->inputs.count;
    program->inputs = inputs;
}

// Only a transfer asks for an input's number.
static void number_ports(struct planner *planner)
{
    const struct graph *graph = planner->graph;
    for (int i = 0; i < graph->inputs.count && planner->program->gpu_placements; i++)
        *map_number(planner->scratch, &planner->input_numbers, &graph->inputs.items[i].value->id,
                    sizeof(int)) = i;
    for (int i = 0; i < graph->outputs.count; i++)
        *map_number(planner->scratch, &planner->output_numbers, &graph->outputs.items[i].value->id,
                    sizeof(int)) = i;
}

// A nested graph shares the names of the one around it, and the weights that have been copied or packed.
static void inherit(struct planner *planner, const struct planner *outer)
{
    planner->weights = outer->weights;
    planner->program->source_count = outer->program->source_count;
    planner->program->sources = outer->program->sources;
    planner->program->kernels = outer->program->kernels;
}

struct program *plan_graph(const struct graph *graph, const struct plan_options *options,
                           struct planner *outer)
{
    struct weight_table unshared = {.arena = options->arena};
    struct planned_weights weights = {.table = graph->module->weight_table ?: &unshared};
    struct planner planner = {.module = graph->module,
                              .graph = graph,
                              .options = options,
                              .arena = options->arena,
                              .scratch = child_arena(graph->module->pass_arena),
                              .weights = &weights,
                              .widest_step = 1};
    planner.dims.arena = planner.scratch;
    struct program *program = planner.program = NEW(planner.arena, struct program);
    program->gpu_placements = (int)max_int(graph->module->placing.placements.count - 1, 0);
    if (outer)
        inherit(&planner, outer);
    else
        plan_names(&planner, program);
    plan_inputs(&planner, program);
    number_ports(&planner);
    plan_steps(&planner, program);
    plan_profile(&planner);

    program->late_slot_count = plan_lifetimes(&planner);
    program->target = graph->module->target;
    program->target.features = planner.weights->features | float_tile_features(&program->target);
    program->output_count = graph->outputs.count;
    program->symbol_count = outer ? 0 : graph->module->dims.symbol_count;
    program->dim_count = planner.dims.entries.count;
    program->dims = LIST_COPY(planner.arena, planner.dims.entries);
    program->buffer_count = planner.buffers.count;
    program->buffers = LIST_COPY(planner.arena, planner.buffers);
    program->step_count = planner.steps.count;
    program->steps = LIST_COPY(planner.arena, planner.steps);
    program->widest_step = planner.widest_step;
    arena_free(planner.scratch);
    return program;
}

struct program *plan_program(const struct graph *graph, const struct plan_options *options)
{
    stage_begin(options->log, "plan");
    struct program *program = plan_graph(graph, options, NULL);
    arena_free(graph->module->pass_arena);
    stage_end(options->log);
    return program;
}

void list_steps(struct arena *arena, const struct program *program, step_pointers *steps)
{
    for (const struct step *step = program->steps; step < program->steps + program->step_count; step++) {
        LIST_PUSH(arena, steps, step);
        for (int i = 0; i < step_program_count(step); i++)
            list_steps(arena, step->control.programs[i], steps);
    }
}
