// Writes dims into the program's table.
#include "compiler/plan/planner.h"

static int add_entry(struct planner *planner, struct dim_entry entry)
{
    int64_t key[] = {entry.op, entry.left, entry.right, entry.value};
    int *place = map_number(planner->scratch, &planner->entry_places, key, sizeof key);
    if (*place == NONE) {
        *place = planner->dims.count;
        LIST_PUSH(planner->scratch, &planner->dims, entry);
        planner->late_end = entry.late ? planner->dims.count : planner->late_end;
    }
    return *place;
}

static int combine(struct planner *planner, enum dim_op op, int left, int right)
{
    if (left == NONE)
        return right;
    bool late = planner->dims.items[left].late || planner->dims.items[right].late;
    return add_entry(planner, (struct dim_entry){.op = op, .late = late, .left = left, .right = right});
}

static int plan_atom(struct planner *planner, const struct atom *atom)
{
    static const enum dim_op ops[] = {
        [ATOM_DIV] = DIM_DIV,
        [ATOM_MOD] = DIM_MOD,
        [ATOM_MIN] = DIM_MIN,
        [ATOM_MAX] = DIM_MAX,
        [ATOM_BROADCAST] = DIM_BROADCAST,
        [ATOM_LESS] = DIM_LESS,
        [ATOM_EQUAL] = DIM_EQUAL,
        [ATOM_PRODUCT] = DIM_MUL,
    };
    if (atom->kind == ATOM_VARIABLE)
        throw_error(INGOT_INTERNAL, "a loop's position is among a kernel's arguments");
    if (atom->kind == ATOM_SYMBOL) {
        bool late = map_get(&planner->late_symbols, &atom->symbol, sizeof atom->symbol) != NULL;
        return add_entry(planner, (struct dim_entry){.op = DIM_SYMBOL, .late = late, .value = atom->symbol});
    }
    int left = plan_dim(planner, atom->left);
    return combine(planner, ops[atom->kind], left, plan_dim(planner, atom->right));
}

static int plan_term(struct planner *planner, const struct term *term)
{
    int product = NONE;
    for (int i = 0; i < term->degree; i++)
        product = combine(planner, DIM_MUL, product, plan_atom(planner, term->atoms[i]));
    if (product != NONE && term->coefficient == 1)
        return product;
    return combine(planner, DIM_MUL, product,
                   add_entry(planner, (struct dim_entry){.op = DIM_CONSTANT, .value = term->coefficient}));
}

int plan_dim(struct planner *planner, const struct dim *dim)
{
    int *place = map_number(planner->scratch, &planner->dim_places, &dim->id, sizeof dim->id);
    if (*place != NONE)
        return *place;
    int sum = dim->term_count ? NONE : plan_term(planner, &(struct term){0});
    for (int i = 0; i < dim->term_count; i++)
        sum = combine(planner, DIM_ADD, sum, plan_term(planner, &dim->terms[i]));
    *place = sum;
    return sum;
}

const int *plan_dims(struct planner *planner, const struct dim *const *dims, int count)
{
    int *places = NEW_ARRAY(planner->arena, int, count);
    for (int i = 0; i < count; i++)
        places[i] = plan_dim(planner, dims[i]);
    planner->widest_step = (int)max_int(planner->widest_step, count);
    return places;
}

void plan_late_symbols(struct planner *planner, const struct node *node)
{
    for (int i = 0; i < node->dim_count; i++)
        map_number(planner->scratch, &planner->late_symbols, &dim_as_atom(node->dims[i])->symbol,
                   sizeof(int));
}
