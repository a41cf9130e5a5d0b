// Values that a lowering must know, and the inputs that they come from when it cannot.
//
// What follows from the inputs' sizes is answered from the feeds, if there are any, and the answer becomes a
// guard. Otherwise a lowering that cannot go on marks the value or dim with a question. At the end one sweep,
// from the last node to the first, carries the marks back to the model's inputs. A mark that reaches what is
// never computed before a run, such as a loop's turn, shows that no specialising would help.
#include <inttypes.h>

#include "compiler/onnx/scope.h"
#include "kernels/fused/elements.h"

enum { MAX_STATIC_INTS = 1 << 20 };

struct question {
    const struct onnx_node *node;
    const char *name, *what;
    int64_t opset;
    bool is_hopeless;
};

static struct question *question_on(const struct translation *translation, const void *object)
{
    return map_get(&translation->asked, &object, sizeof object);
}

// False if it had a mark already.
static bool mark(struct translation *translation, const void *object, struct question *question)
{
    void **slot = map_slot(translation->module->arena, &translation->asked, &object, sizeof object);
    if (*slot)
        return false;
    *slot = question;
    return true;
}

static void mark_dim(struct translation *translation, const struct dim *dim, struct question *question)
{
    if (!dim || dim_is_constant(dim) || !mark(translation, dim, question))
        return;
    for (int i = 0; i < dim->term_count; i++) {
        for (int j = 0; j < dim->terms[i].degree; j++) {
            const struct atom *atom = dim->terms[i].atoms[j];
            mark(translation, atom->self, question);
            mark_dim(translation, atom->left, question);
            mark_dim(translation, atom->right, question);
        }
    }
}

static void mark_value(struct translation *translation, const struct value *value, struct question *question)
{
    if (mark(translation, value, question))
        for (int i = 0; i < value->shape.rank; i++)
            mark_dim(translation, value->shape.dims[i], question);
}

static struct question *ask(struct lowering *op, const char *what)
{
    struct question *question = NEW(op->arena, struct question);
    *question = (struct question){op->node, op->name, what, op->opset, false};
    LIST_PUSH(op->arena, &op->scope->translation->questions, question);
    return question;
}

static void mark_operands(struct translation *translation, const struct node *node)
{
    struct question *question = NULL;
    for (int i = 0; i < node->output_count && !question; i++)
        question = question_on(translation, node->outputs[i]);
    for (int i = 0; (node->op == OP_BIND || node->op == OP_IF) && i < node->dim_count && !question; i++)
        question = question_on(translation, node->dims[i]);
    if (!question)
        return;
    question->is_hopeless |= node->op == OP_LOOP || op_info(node->op)->class == CLASS_HEAVY;
    // Once an if's condition is known, the branch taken shows what else is needed.
    for (int i = 0; i < (node->op == OP_IF ? 1 : node->input_count); i++)
        mark_value(translation, node->inputs[i], question);
    for (int i = 0; i < node->dim_count; i++)
        mark_dim(translation, node->dims[i], question);
}

// The last inputs stand for outer values. Any others are a loop's turn and what it carries.
static void mark_captures(struct translation *translation, const struct graph *nested)
{
    int first = nested->inputs.count - nested->captures.count;
    for (int i = 0; i < nested->inputs.count; i++) {
        struct question *question = question_on(translation, nested->inputs.items[i].value);
        if (question && i < first)
            question->is_hopeless = true;
        else if (question)
            mark_value(translation, nested->captures.items[i - first], question);
    }
}

void trace_needs(struct translation *translation, const struct graph *graph)
{
    struct arena *arena = translation->module->arena;
    if (translation->questions.count == 0)
        return;
    for (int i = translation->graphs.count - 1; i >= 0; i--) {
        const struct graph *swept = translation->graphs.items[i];
        for (int j = swept->nodes.count - 1; j >= 0; j--)
            mark_operands(translation, swept->nodes.items[j]);
        if (swept != graph)
            mark_captures(translation, swept);
    }

    for (int i = 0; i < graph->inputs.count; i++) {
        const struct graph_port *port = &graph->inputs.items[i];
        struct question *question = question_on(translation, port->value);
        bool contents = question != NULL;
        if (contents && port->kind != INGOT_KIND_TENSOR)
            question->is_hopeless = true;
        unsigned axes = 0;
        for (int axis = 0; axis < port->shape.rank; axis++) {
            struct question *on_size = question_on(translation, port->shape.dims[axis]);
            axes |= (unsigned)(on_size != NULL) << axis;
            question = question ?: on_size;
        }
        if (question)
            LIST_PUSH(arena, &translation->result.needs,
                      {port->name, contents, axes, question->name,
                       arena_format(arena, "%s must be known when the model is compiled", question->what)});
    }
    for (int i = 0; i < translation->questions.count; i++) {
        const struct question *question = translation->questions.items[i];
        if (translation->result.needs.count && !question->is_hopeless)
            continue;
        if (translation->module->budget.denied_a_fold)
            budget_refuse_fold(&translation->module->budget, question->name, question->what);
        list_unsupported(translation, question->node, question->name, question->opset,
                         arena_format(arena, "%s cannot be known before the model runs", question->what));
    }
}

// ---- Answers from the feeds ----

enum { DIFFERING = -1 }; // in place of a symbol's size

void note_fed_size(struct translation *translation, const struct dim *dim, int64_t size)
{
    if (dim_is_constant(dim))
        return;
    struct arena *arena = translation->module->arena;
    int64_t **noted = (int64_t **)map_slot(arena, &translation->fed_sizes, &dim->id, sizeof dim->id);
    *noted = *noted ?: arena_copy(arena, &size, sizeof size);
    if (**noted != size) {
        **noted = DIFFERING;
        translation->result.dims_differ = true;
    }
}

struct answering {
    const struct translation *translation;
    bool is_known;
};

static const struct dim *fed_size_of(void *argument, const struct atom *symbol)
{
    struct answering *answering = argument;
    const int64_t *size = map_get(&answering->translation->fed_sizes, &symbol->self->id, sizeof(int));
    answering->is_known &= size && *size != DIFFERING;
    return answering->is_known ? dim_constant(symbol->self->pool, *size) : NULL;
}

// The constant that a dim is for the feeds, under a guard; NULL if they do not tell.
static const struct dim *guarded(struct lowering *op, const struct dim *dim)
{
    struct translation *translation = op->scope->translation;
    dim = dim_resolve(dim);
    if (dim_is_constant(dim))
        return dim;
    struct answering answering = {translation, translation->fed_sizes.count > 0};
    const struct dim *answer = answering.is_known ? dim_substitute(dim, fed_size_of, &answering) : NULL;
    if (!answer || !answering.is_known || !dim_is_constant(answer))
        return NULL;
    LIST_PUSH(op->arena, &translation->result.guards, {dim, dim_value(answer)});
    return answer;
}

// Likewise for a tensor of dims.
static struct value *guarded_contents(struct lowering *op, const struct value *x)
{
    const struct node *node = value_made_by(x, OP_DIMS);
    if (!node)
        return NULL;
    const struct dim **answers = NEW_ARRAY(op->arena, const struct dim *, node->dim_count);
    for (int i = 0; i < node->dim_count; i++) {
        answers[i] = guarded(op, node->dims[i]);
        if (!answers[i])
            return NULL;
    }
    return ir_dims(op->builder, x->type, &x->shape, answers);
}

// ---- For lowerings ----

int64_t static_size(struct lowering *op, const struct dim *dim, const char *what)
{
    dim = dim_resolve(dim);
    if (dim_is_constant(dim))
        return dim_value(dim);
    const struct dim *expected = expected_size(op, dim);
    if (dim_is_constant(expected)) {
        ir_require_equal(op->builder, dim, expected,
                         "a slice has {} elements, but the node was compiled for {}");
        return dim_value(expected);
    }
    mark_dim(op->scope->translation, expected, ask(op, what));
    postpone(op);
}

bool size_is_one(struct lowering *op, const struct dim *dim, const char *what)
{
    const struct dim *answer = guarded(op, dim_equal(dim_resolve(dim), ir_dim(op->builder, 1)));
    return answer ? dim_is(answer, 1) : static_size(op, dim, what) == 1;
}

bool assume_unless_zero(struct lowering *op, const struct dim *size, const struct dim *condition,
                        const char *message)
{
    const struct dim *answer =
        dim_is_constant(condition) ? condition : guarded(op, dim_less(ir_dim(op->builder, 0), size));
    if (answer || size->late)
        return answer && dim_is(answer, 1);
    op->scope->translation->result.assumes = true;
    ir_require(op->builder, condition, message, NULL, NULL);
    return true;
}

// Returns a constant.
static struct value *static_value(struct lowering *op, struct value *x, const char *what)
{
    struct value *constant = value_is_constant(x) ? x : ir_fold(op->builder, x) ?: guarded_contents(op, x);
    if (constant)
        return constant;
    mark_value(op->scope->translation, x, ask(op, what));
    postpone(op);
}

struct ints static_ints(struct lowering *op, struct value *x, const char *what)
{
    if (!type_is_integer(x->type) && x->type != INGOT_BOOL)
        invalid("expected integers for %s, but found %s", what, type_name(x->type));
    if (shape_fixed_count(&x->shape) == 0)
        return (struct ints){0};
    x = static_value(op, x, what);
    int64_t count = shape_fixed_count(&x->shape);
    if (count > MAX_STATIC_INTS)
        throw_error(INGOT_LIMIT, "found %" PRId64 " integers for %s, over the limit of %d", count, what,
                    MAX_STATIC_INTS);
    int64_t *items = NEW_ARRAY(op->arena, int64_t, count);
    for (int64_t i = 0; i < count; i++)
        items[i] = element_as_int(x->type, value_data(x), i);
    return (struct ints){(int)count, items};
}

double static_number(struct lowering *op, struct value *x, const char *what)
{
    x = static_value(op, x, what);
    if (shape_fixed_count(&x->shape) != 1)
        invalid("expected one number for %s, but found the shape %s", what,
                shape_text(op->builder->module, &x->shape));
    return element_as_double(x->type, x->data, 0);
}

struct ints static_axes(struct lowering *op, const char *attribute, int index)
{
    struct value *axes = optional_input(op, index);
    return axes ? static_ints(op, axes, "its axes") : attr_ints(op, attribute);
}
