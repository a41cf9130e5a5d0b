// Cuts a kernel's loop ranges at the seams of its pads and concats, so that each nest reads one side only.
#include "compiler/ir/nests/expression.h"

// The part of a body's loops that is left to build.
struct loop_region {
    const struct dim *begin[MAX_LOOPS], *end[MAX_LOOPS];
    const struct dim *present; // 0 or 1
};

struct walk {
    struct module *module;
    int visit;
    expression_list order;
    struct expression *undecided;
};

static void walk_expression(struct walk *walk, struct expression *expression);

static void walk_owner(void *walk, const struct atom *variable)
{
    if (variable->owner)
        walk_expression(walk, variable->owner);
}

// Stops at the first pieces whose part is not yet chosen.
static void walk_expression(struct walk *walk, struct expression *expression)
{
    expression = expression_chosen(expression);
    if (walk->undecided || expression->visit == walk->visit)
        return;
    expression->visit = walk->visit;
    if (expression->kind == EXPRESSION_PIECES) {
        walk->undecided = expression;
        return;
    }
    for (int i = 0; i < expression->operand_count; i++)
        walk_expression(walk, expression->operands[i]);
    if (expression->dim)
        dim_each_leaf(expression->dim, ATOM_VARIABLE, walk_owner, walk);
    LIST_PUSH(walk->module->scratch, &walk->order, expression);
}

// Narrows the region to where low <= position < high. False if that is nowhere.
static bool narrow(const struct loops *loops, struct loop_region *region, const struct dim *position,
                   const struct dim *low, const struct dim *high)
{
    if (!position->varies) {
        region->present =
            dim_min(region->present, dim_min(dim_less_equal(low, position), dim_less(position, high)));
        return !dim_is(region->present, 0);
    }
    for (int i = 0; i < loops->count; i++) {
        const struct dim *offset = dim_sub(position, loops->items[i].variable);
        if (!offset->varies) {
            region->begin[i] = dim_max(region->begin[i], dim_sub(low, offset));
            region->end[i] = dim_min(region->end[i], dim_sub(high, offset));
            return !dim_proves_at_most(region->end[i], region->begin[i]);
        }
    }
    throw_error(INGOT_INTERNAL, "a pad or concat is read at %s, where no loop can be cut",
                dim_text(position));
}

static struct bound_nest build_piece(const struct body *body, const struct loop_region *region,
                                     expression_list expressions)
{
    struct piece piece = {.body = body, .expressions = expressions};
    struct change change = {0};
    const struct dim *zero = dim_constant(&body->module->dims, 0);
    int cuts = 0;
    if (!dim_is(region->present, 1))
        piece.loops.items[piece.loops.count++] =
            (struct loop){dim_variable(region->present, NULL), region->present, false};
    for (int i = 0; i < body->loops.count; i++) {
        struct loop loop = body->loops.items[i];
        if (region->begin[i] != zero || region->end[i] != loop.extent) {
            change.variables[cuts] = loop.variable;
            loop.extent = dim_max(dim_sub(region->end[i], region->begin[i]), zero);
            loop.variable = dim_is(loop.extent, 1) ? zero : dim_variable(loop.extent, NULL);
            change.replacements[cuts++] = dim_add(region->begin[i], loop.variable);
        }
        if (loop.variable != zero)
            piece.loops.items[piece.loops.count++] = loop;
    }
    for (int i = 0; i < expressions.count; i++)
        expressions.items[i]->at = expressions.items[i]->dim;
    if (cuts)
        change_variables(&piece, &change);
    arrange_loops(&piece);
    return nest_of_piece(&piece);
}

static void build_region(const struct body *body, const struct loop_region *region, struct nest_list *nests)
{
    struct walk walk = {.module = body->module, .visit = ++body->module->visits};
    for (int i = 0; i < body->stores.count; i++)
        walk_expression(&walk, body->stores.items[i]);
    struct expression *pieces = walk.undecided;
    if (!pieces) {
        struct bound_nest side = build_piece(body, region, walk.order);
        if (!nests->count || !zip_nests(body, &nests->items[nests->count - 1], &side))
            LIST_PUSH(body->module->scratch, nests, side);
        return;
    }
    for (int i = 0; i < pieces->operand_count; i++) {
        struct loop_region part = *region;
        pieces->chosen = pieces->operands[i];
        if (narrow(&body->loops, &part, pieces->dim, pieces->bounds[i], pieces->bounds[i + 1]))
            build_region(body, &part, nests);
    }
    pieces->chosen = NULL;
}

struct nest_list kernel_nests(struct module *module, const struct kernel *kernel)
{
    struct body body = body_of_kernel(module, kernel);
    struct loop_region whole = {.present = dim_constant(&module->dims, 1)};
    for (int i = 0; i < body.loops.count; i++) {
        whole.begin[i] = dim_constant(&module->dims, 0);
        whole.end[i] = body.loops.items[i].extent;
    }
    struct nest_list nests = {0};
    build_region(&body, &whole, &nests);
    return nests;
}
