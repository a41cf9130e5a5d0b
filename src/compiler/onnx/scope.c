// Finds the nodes that a scope's results need, and lowers each after those that it reads.
#include "compiler/onnx/scope.h"

#include <stdio.h>
#include <string.h>

#include "compiler/onnx/container.h"
#include "kernels/cancel.h"

enum step_state { UNNEEDED, NEEDED, WAITING, DONE };

// A node's progress.
struct step {
    enum step_state state;
    onnx_names reads;
    int next_read;
};

struct binding {
    struct value *value;
    const struct onnx_tensor *initializer; // becomes the value when it is first read
    struct step *maker;
    bool wanted;
    bool blocked; // an unsupported node or a need is in its way
};

typedef LIST(struct step *) step_list;

static struct arena *arena_of(const struct scope *scope)
{
    return scope->translation->module->arena;
}

static struct binding *define(struct scope *scope, const char *name)
{
    struct arena *arena = scope->translation->scope_arena;
    struct binding **slot = (struct binding **)map_slot(arena, &scope->names, name, strlen(name));
    if (!*slot)
        *slot = NEW(arena, struct binding);
    return *slot;
}

static struct scope *open_scope(struct scope settings)
{
    struct translation *translation = settings.translation;
    const struct onnx_graph *graph = settings.graph;
    struct arena *arena = arena_of(&settings);
    count_lowering(translation, graph, settings.depth);
    if (!settings.opener || settings.builder->graph != settings.opener->builder->graph)
        LIST_PUSH(arena, &translation->graphs, settings.builder->graph);

    struct scope *scope = arena_copy(arena, &settings, sizeof settings);
    scope->steps = NEW_ARRAY(translation->scope_arena, struct step, graph->nodes.count);
    for (int i = 0; i < graph->initializers.count; i++)
        define(scope, graph->initializers.items[i].name)->initializer = &graph->initializers.items[i];
    for (int i = 0; i < graph->nodes.count; i++) {
        const onnx_names *outputs = &graph->nodes.items[i].outputs;
        for (int j = 0; j < outputs->count; j++) {
            if (!outputs->items[j][0])
                continue;
            if (scope_defines(scope, outputs->items[j]))
                invalid("node '%s' makes the tensor '%s', but that name is already taken",
                        node_name(arena, scope->prefix, graph, i), outputs->items[j]);
            define(scope, outputs->items[j])->maker = &scope->steps[i];
        }
    }
    return scope;
}

struct scope *scope_open_model(struct translation *translation, struct builder *builder)
{
    const struct onnx_model *model = translation->model;
    return open_scope((struct scope){.translation = translation,
                                     .graph = &model->graph,
                                     .builder = builder,
                                     .opsets = &model->opsets,
                                     .prefix = ""});
}

static struct scope nested(struct lowering *op, const struct onnx_graph *graph, struct builder *builder)
{
    return (struct scope){.translation = op->scope->translation,
                          .graph = graph,
                          .builder = builder,
                          .opener = op,
                          .prefix = arena_format(op->arena, "%.200s/", op->name),
                          .depth = op->scope->depth + 1};
}

struct scope *scope_open(struct lowering *op, const struct onnx_graph *graph, struct builder *builder)
{
    struct scope settings = nested(op, graph, builder);
    settings.outer = op->scope;
    settings.opsets = op->scope->opsets;
    settings.call = op->scope->call;
    settings.function = op->scope->function;
    return open_scope(settings);
}

struct scope *scope_open_function(struct lowering *op, const struct onnx_function *function)
{
    struct scope settings = nested(op, &function->body, op->builder);
    settings.opsets = function_opsets(op->scope->translation, function);
    settings.call = op;
    settings.function = function;
    return open_scope(settings);
}

void scope_bind(struct scope *scope, const char *name, struct value *value)
{
    struct binding *binding = define(scope, name);
    if (binding->maker)
        invalid("'%s' is both an input and the output of a node", name);
    *binding = (struct binding){.value = value};
}

void scope_block(struct scope *scope, const char *name)
{
    scope_bind(scope, name, NULL);
    define(scope, name)->blocked = true;
}

bool scope_defines(const struct scope *scope, const char *name)
{
    return map_get_name(&scope->names, name) != NULL;
}

// ---- Reading names ----

static bool is_blocked(const struct scope *scope, const char *name)
{
    for (; scope; scope = scope->outer) {
        const struct binding *binding = map_get_name(&scope->names, name);
        if (binding)
            return binding->blocked;
    }
    return false;
}

static struct value *look_up(struct scope *scope, const char *name)
{
    if (!name[0])
        return NULL;
    struct binding *binding = map_get_name(&scope->names, name);
    if (binding && binding->initializer && !binding->value) {
        binding->value = constant_of(scope->builder, binding->initializer);
        binding->value->name = binding->value->name ? binding->value->name : binding->initializer->name;
    }
    if (binding)
        return binding->value;
    if (!scope->outer)
        invalid("the tensor '%s' is read, but no input, initializer or node makes it", name);

    struct value *outer = look_up(scope->outer, name);
    if (!outer || value_is_constant(outer) || scope->builder == scope->outer->builder)
        return outer;
    struct value *inner = capture_value(scope->outer->builder, scope->builder, outer, is_loop_body(scope));
    define(scope, name)->value = inner;
    return inner;
}

// ---- One node ----

void postpone(struct lowering *op)
{
    op->scope->translation->postponed = true;
    throw_error(INGOT_UNSUPPORTED, "postponed");
}

struct task {
    struct lowering op;
    const struct operator_row *row;
    const struct onnx_function *function; // when there is no row
};

static void run_task(void *argument)
{
    struct task *task = argument;
    struct lowering *op = &task->op;
    op->inputs = NEW_ARRAY(op->arena, struct value *, op->input_count);
    for (int i = 0; i < op->input_count; i++)
        op->inputs[i] = look_up(op->scope, op->node->inputs.items[i]);
    if (task->row) {
        check_signature(op);
        check_containers(op);
        task->row->lower(op);
    } else {
        lower_call(op, task->function);
    }
    for (int i = 0; i < op->output_count; i++)
        if (op->wanted[i] && !op->outputs[i])
            invalid("the operator has no output %d, which the node names '%s'", i,
                    op->node->outputs.items[i]);
}

// False if the node is unsupported or postponed.
static bool attempt_task(struct task *task)
{
    struct lowering *op = &task->op;
    const struct origin *outer_origin = op->builder->origin;
    op->builder->origin =
        origin_create(op->builder->module, (struct source){op->name, op->node->op, op->node->module_path});
    struct error error = {0};
    int first = op->builder->graph->nodes.count;
    bool done = try_call(run_task, task, &error);
    origin_note_heavy(op->builder->origin, op->builder->graph, first);
    op->builder->origin = outer_origin;
    if (done)
        return true;
    if (error.status != INGOT_UNSUPPORTED) {
        // A nested node's name starts with its opener's, so the innermost says enough.
        if (strncmp(error_message(&error), "node '", strlen("node '")) != 0)
            error_context(&error, "node '%s' (%s)", op->name, op->node->op);
        rethrow(&error);
    }
    char reason[REASON_BYTES];
    snprintf(reason, sizeof reason, "%s", error_message(&error));
    error_clear(&error);
    if (!op->scope->translation->postponed)
        list_unsupported(op->scope->translation, op->node, op->name, op->opset, reason);
    op->scope->translation->postponed = false;
    return false;
}

static struct lowering start_lowering(struct scope *scope, int index)
{
    struct arena *arena = arena_of(scope);
    const struct onnx_node *node = &scope->graph->nodes.items[index];
    struct lowering op = {
        .builder = scope->builder,
        .arena = arena,
        .scope = scope,
        .node = node,
        .name = node_name(arena, scope->prefix, scope->graph, index),
        .opset = onnx_opset_version(scope->opsets, node->domain),
        .input_count = node->inputs.count,
        .output_count = node->outputs.count,
        .outputs = NEW_ARRAY(arena, struct value *, node->outputs.count),
        .wanted = NEW_ARRAY(arena, bool, node->outputs.count),
    };
    for (int i = 0; i < op.output_count; i++)
        op.wanted[i] = node->outputs.items[i][0] && define(scope, node->outputs.items[i])->wanted;
    return op;
}

static void lower_step(struct scope *scope, const struct step *step)
{
    struct translation *translation = scope->translation;
    throw_if_cancelled();
    struct task task = {.op = start_lowering(scope, (int)(step - scope->steps))};
    struct lowering *op = &task.op;
    const struct onnx_node *node = op->node;
    const char *why = NULL;
    task.function = find_function(translation, node);
    if (!task.function)
        task.row = operator_find(op->arena, node->domain, node->op, op->opset, &why);
    op->variant = task.row ? task.row->variant : 0;
    if (why)
        list_unsupported(translation, node, op->name, op->opset, why);

    bool ready = !why;
    for (int i = 0; i < step->reads.count; i++)
        ready = ready && !is_blocked(scope, step->reads.items[i]);
    if (!ready)
        list_unknown_inside(translation, node, op->name, scope->opsets, scope->depth);
    bool done = ready && attempt_task(&task);

    for (int i = 0; i < op->output_count; i++) {
        if (!op->wanted[i])
            continue;
        struct binding *binding = define(scope, node->outputs.items[i]);
        binding->blocked = !done;
        binding->value = done ? op->outputs[i] : NULL;
        if (done)
            LIST_PUSH(op->arena, &translation->result.tensors,
                      {node, node->outputs.items[i], op->outputs[i]});
        if (done && !binding->value->name && !scope->function)
            binding->value->name = node->outputs.items[i];
    }
}

// ---- Order ----

static void want(struct scope *scope, const char *name, step_list *pending)
{
    struct binding *binding = map_get_name(&scope->names, name);
    if (!binding)
        return;
    binding->wanted = true;
    if (binding->maker && binding->maker->state == UNNEEDED) {
        binding->maker->state = NEEDED;
        LIST_PUSH(arena_of(scope), pending, binding->maker);
    }
}

static void mark_needed(struct scope *scope, const char *const *names, int count)
{
    step_list pending = {0};
    for (int i = 0; i < count; i++)
        want(scope, names[i], &pending);
    while (pending.count) {
        struct step *step = pending.items[--pending.count];
        step->reads = node_reads(scope->translation, &scope->graph->nodes.items[step - scope->steps]);
        for (int i = 0; i < step->reads.count; i++)
            want(scope, step->reads.items[i], &pending);
    }
}

// Depth first, on a stack of its own because a chain of nodes may be very long.
static void lower_after_makers(struct scope *scope, struct step *first, step_list *stack)
{
    LIST_PUSH(arena_of(scope), stack, first);
    while (stack->count) {
        struct step *step = stack->items[stack->count - 1];
        step->state = WAITING;
        if (step->next_read == step->reads.count) {
            lower_step(scope, step);
            step->state = DONE;
            stack->count--;
            continue;
        }
        const char *name = step->reads.items[step->next_read++];
        const struct binding *binding = map_get_name(&scope->names, name);
        struct step *maker = binding ? binding->maker : NULL;
        if (maker && maker->state == WAITING)
            invalid("node '%s' is part of a cycle: its input '%s' depends on its own output",
                    node_name(arena_of(scope), scope->prefix, scope->graph, (int)(step - scope->steps)),
                    name);
        if (maker && maker->state == NEEDED)
            LIST_PUSH(arena_of(scope), stack, maker);
    }
}

struct value **scope_lower(struct scope *scope, const char *const *names, int count)
{
    mark_needed(scope, names, count);
    step_list stack = {0};
    for (int i = 0; i < scope->graph->nodes.count; i++)
        if (scope->steps[i].state == NEEDED)
            lower_after_makers(scope, &scope->steps[i], &stack);

    struct value **values = NEW_ARRAY(arena_of(scope), struct value *, count);
    for (int i = 0; i < count; i++) {
        if (is_blocked(scope, names[i])) {
            if (scope->opener)
                postpone(scope->opener);
            return NULL;
        }
        values[i] = look_up(scope, names[i]);
    }
    return values;
}
