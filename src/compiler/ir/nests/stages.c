// Sorts a piece's expressions into stages around its reductions.
#include "compiler/ir/nests/expression.h"

// A value that a later stage needs again is kept in scratch if computing it costs this many additions.
enum { LOAD_COST = 2, WORTH_KEEPING = 6 };

struct description {
    const struct piece *piece;
    struct expression *expression;
    void (*note)(struct expression *user, struct expression *operand);
};

static void note_variable(void *argument, const struct atom *variable)
{
    struct description *description = argument;
    const struct loops *loops = &description->piece->loops;
    if (variable->owner)
        description->note(description->expression, variable->owner);
    for (int i = 0; i < loops->count; i++)
        description->expression->inner |= loops->items[i].inner && loops->items[i].variable == variable->self;
}

// Also notes whether the expression itself uses an inner loop.
static void each_operand(const struct piece *piece, struct expression *expression,
                         void (*note)(struct expression *user, struct expression *operand))
{
    for (int i = 0; i < expression->operand_count; i++)
        note(expression, expression_chosen(expression->operands[i]));
    if (expression->at)
        dim_each_leaf(expression->at, ATOM_VARIABLE, note_variable,
                      &(struct description){piece, expression, note});
}

static void inherit(struct expression *user, struct expression *operand)
{
    bool reduces = user->kind == EXPRESSION_REDUCE;
    user->inner |= operand->inner && !reduces;
    user->phase = (int)max_int(user->phase, operand->phase + reduces);
    user->cost = (int)min_int(user->cost + (operand->inner ? operand->cost : 0), WORTH_KEEPING);
}

// The stage that a store or a reduction belongs to, and the earliest in which any other expression can be.
static int stage_of(const struct expression *expression)
{
    return expression->kind == EXPRESSION_REDUCE ? 2 * expression->phase - 1
                                                 : 2 * expression->phase + expression->inner;
}

static void keep_row_value(struct expression *user, struct expression *operand)
{
    if (!operand->inner && operand->phase > 0 && stage_of(operand) < stage_of(user)) {
        operand->kept = true;
        operand->first_stage = stage_of(operand);
    }
}

static void find_elements_to_keep(struct expression *expression, int stage)
{
    if (!expression->inner || expression->kept || expression->emitted_in == stage)
        return;
    expression->emitted_in = stage;
    if (expression->first_stage == UNSET)
        expression->first_stage = stage;
    else if (expression->cost >= WORTH_KEEPING)
        expression->kept = true;
    for (int i = 0; i < expression->operand_count && !expression->kept; i++)
        find_elements_to_keep(expression_chosen(expression->operands[i]), stage);
}

static bool has_effect(const struct expression *expression)
{
    return expression->kind == EXPRESSION_STORE || expression->kind == EXPRESSION_REDUCE;
}

int assign_stages(const struct piece *piece)
{
    const expression_list *all = &piece->expressions;
    int stages = 0;
    for (int i = 0; i < all->count; i++) {
        struct expression *expression = all->items[i];
        expression->inner = expression->kept = false;
        expression->phase = 0;
        expression->first_stage = expression->local = expression->emitted_in = UNSET;
        expression->cost =
            expression->kind == EXPRESSION_SCALAR ? scalar_ops[expression->op].cost : LOAD_COST;
        each_operand(piece, expression, inherit);
        each_operand(piece, expression, keep_row_value);
        stages = (int)max_int(stages, stage_of(expression) + 1);
    }
    for (int stage = 1; stage < stages && !piece->by_columns; stage += 2)
        for (int i = 0; i < all->count; i++)
            if (has_effect(all->items[i]) && stage_of(all->items[i]) == stage)
                find_elements_to_keep(expression_chosen(all->items[i]->operands[0]), stage);
    for (int i = 0; i < all->count; i++)
        all->items[i]->emitted_in = UNSET;
    return stages;
}

int stage_that_keeps(const struct expression *expression)
{
    if (has_effect(expression))
        return stage_of(expression);
    return expression->kept ? expression->first_stage : UNSET;
}
