// Writes dims into a table, each part of an expression once.
#include "compiler/plan/dim_table.h"

#include "runtime/program.h"

static int add_entry(struct dim_table *table, struct dim_entry entry)
{
    int64_t key[] = {entry.op, entry.left, entry.right, entry.value};
    int *place = map_number(table->arena, &table->entry_places, key, sizeof key);
    if (*place == NONE) {
        *place = table->entries.count;
        LIST_PUSH(table->arena, &table->entries, entry);
        table->late_end = entry.late ? table->entries.count : table->late_end;
    }
    return *place;
}

static int combine(struct dim_table *table, enum dim_op op, int left, int right)
{
    if (left == NONE)
        return right;
    bool late = table->entries.items[left].late || table->entries.items[right].late;
    return add_entry(table, (struct dim_entry){.op = op, .late = late, .left = left, .right = right});
}

static int add_atom(struct dim_table *table, const struct atom *atom)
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
        bool late = map_get(&table->late_symbols, &atom->symbol, sizeof atom->symbol) != NULL;
        return add_entry(table, (struct dim_entry){.op = DIM_SYMBOL, .late = late, .value = atom->symbol});
    }
    int left = dim_table_add(table, atom->left);
    return combine(table, ops[atom->kind], left, dim_table_add(table, atom->right));
}

static int add_term(struct dim_table *table, const struct term *term)
{
    int product = NONE;
    for (int i = 0; i < term->degree; i++)
        product = combine(table, DIM_MUL, product, add_atom(table, term->atoms[i]));
    if (product != NONE && term->coefficient == 1)
        return product;
    return combine(table, DIM_MUL, product,
                   add_entry(table, (struct dim_entry){.op = DIM_CONSTANT, .value = term->coefficient}));
}

int dim_table_add(struct dim_table *table, const struct dim *dim)
{
    int *place = map_number(table->arena, &table->dim_places, &dim->id, sizeof dim->id);
    if (*place != NONE)
        return *place;
    int sum = dim->term_count ? NONE : add_term(table, &(struct term){0});
    for (int i = 0; i < dim->term_count; i++)
        sum = combine(table, DIM_ADD, sum, add_term(table, &dim->terms[i]));
    *place = sum;
    return sum;
}

void dim_table_make_late(struct dim_table *table, const struct dim *symbol)
{
    map_number(table->arena, &table->late_symbols, &dim_as_atom(symbol)->symbol, sizeof(int));
}
