// Shapes a piece's loops: splits them so that addresses hold no division, merges them so that the vector loop
// is long, and picks the vector loop.
#include <string.h>

#include "compiler/ir/nests/expression.h"

// A loop this short fills too little of a vector, if there is a longer one to take its place.
enum { TINY_LOOP = 3 };

struct address address_of(const struct dim *dim, const struct loops *loops)
{
    const struct dim *zero = dim_constant(dim->pool, 0);
    struct address address = {.fixed = zero, .irregular = zero};
    for (int i = 0; i < loops->count; i++)
        address.strides[i] = zero;
    for (int i = 0; i < dim->term_count; i++) {
        const struct dim *term = dim_of_term(dim->pool, &dim->terms[i]);
        const struct dim **sum = term->varies ? &address.irregular : &address.fixed;
        for (int j = 0; j < loops->count && term->varies; j++) {
            const struct dim *stride = dim_contains(term, dim_as_atom(loops->items[j].variable))
                                           ? dim_exact_div(term, loops->items[j].variable)
                                           : NULL;
            if (stride && !stride->varies) {
                sum = &address.strides[j];
                term = stride;
            }
        }
        *sum = dim_add(*sum, term);
    }
    return address;
}

static const struct dim *replace_variable(void *argument, const struct atom *atom)
{
    const struct change *change = argument;
    for (int i = 0; i < MAX_LOOPS && change->variables[i]; i++)
        if (change->variables[i] == atom->self)
            return change->replacements[i];
    return NULL;
}

void change_variables(struct piece *piece, struct change *change)
{
    for (int i = 0; i < piece->expressions.count; i++) {
        struct expression *expression = piece->expressions.items[i];
        if (expression->at && expression->at->varies)
            expression->at = dim_recombine(dim_substitute(expression->at, replace_variable, change));
    }
}

// A tuned kernel hands its epilogue a range of its own columns.
static int adjustable_loops(const struct piece *piece)
{
    return piece->loops.count - (piece->body->kernel->heavy != NULL);
}

static void insert_loop(struct loops *loops, int place, struct loop loop)
{
    memmove(&loops->items[place + 1], &loops->items[place], (size_t)(loops->count++ - place) * sizeof loop);
    loops->items[place] = loop;
}

static struct loop remove_loop(struct loops *loops, int place)
{
    struct loop loop = loops->items[place];
    memmove(&loops->items[place], &loops->items[place + 1], (size_t)(--loops->count - place) * sizeof loop);
    return loop;
}

// (i * c + ...) / d loses its division once i is split at d / c.
static bool split_for(struct piece *piece, const struct atom *division)
{
    if (division->right->varies)
        return false;
    struct address dividend = address_of(division->left, &piece->loops);
    for (int i = 0; i < adjustable_loops(piece); i++) {
        struct loop *loop = &piece->loops.items[i];
        const struct dim *low = dim_exact_div(division->right, dividend.strides[i]);
        const struct dim *high = low && low->low >= 0 ? dim_exact_div(loop->extent, low) : NULL;
        if (!high || high->low < 0 || dim_is(low, 1) || dim_is(high, 1))
            continue;
        struct loop outer = {dim_variable(high, NULL), high, loop->inner};
        const struct dim *whole = loop->variable;
        *loop = (struct loop){dim_variable(low, NULL), low, loop->inner};
        change_variables(piece,
                         &(struct change){{whole}, {dim_add(dim_mul(outer.variable, low), loop->variable)}});
        insert_loop(&piece->loops, i, outer);
        return true;
    }
    return false;
}

// `searched` holds the ids of the dims in which there is nothing to split for.
static bool split_within(struct piece *piece, const struct dim *dim, struct map *searched)
{
    if (!dim->varies || !dim->depth ||
        ++*map_number(dim->pool->scratch, searched, &dim->id, sizeof dim->id) > 0)
        return false;
    for (int i = 0; i < dim->term_count; i++) {
        for (int j = 0; j < dim->terms[i].degree; j++) {
            const struct atom *atom = dim->terms[i].atoms[j];
            bool divides = (atom->kind == ATOM_DIV || atom->kind == ATOM_MOD) && atom->self->varies;
            if (divides && (split_within(piece, atom->left, searched) || split_for(piece, atom)))
                return true;
        }
    }
    return false;
}

static bool split_a_loop(struct piece *piece)
{
    struct map searched = {0};
    for (int i = 0; i < piece->expressions.count; i++) {
        const struct dim *at = piece->expressions.items[i]->at;
        if (at && split_within(piece, at, &searched))
            return true;
    }
    return false;
}

static void split_loops(struct piece *piece)
{
    enum { SPARE_LOOPS = 2 }; // for a vector loop and an inner loop that may have to be made up
    while (piece->loops.count < MAX_LOOPS - SPARE_LOOPS && split_a_loop(piece))
        continue;
}

static bool can_merge(const struct piece *piece, int first)
{
    const struct loop *outer = &piece->loops.items[first];
    const struct loop *inner = outer + 1;
    for (int i = 0; i < piece->expressions.count; i++) {
        const struct dim *at = piece->expressions.items[i]->at;
        if (!at || !at->varies)
            continue;
        struct address address = address_of(at, &piece->loops);
        if (address.strides[first] != dim_mul(address.strides[first + 1], inner->extent) ||
            dim_contains(address.irregular, dim_as_atom(outer->variable)) ||
            dim_contains(address.irregular, dim_as_atom(inner->variable)))
            return false;
    }
    return outer->inner == inner->inner;
}

static void merge_loops(struct piece *piece)
{
    for (int i = adjustable_loops(piece) - 2; i >= 0; i--) {
        if (!can_merge(piece, i))
            continue;
        struct loop inner = remove_loop(&piece->loops, i + 1);
        struct loop *merged = &piece->loops.items[i];
        const struct dim *outer = merged->variable;
        merged->extent = dim_mul(merged->extent, inner.extent);
        merged->variable = dim_variable(merged->extent, NULL);
        change_variables(piece, &(struct change){{outer, inner.variable},
                                                 {dim_constant(outer->pool, 0), merged->variable}});
    }
}

static int move_inner_loops_last(struct loops *loops)
{
    int outer_count = 0;
    for (int i = 0; i < loops->count; i++)
        if (!loops->items[i].inner)
            insert_loop(loops, outer_count++, remove_loop(loops, i));
    return outer_count;
}

static bool is_short_after_long(const struct loops *loops)
{
    const struct loop *last = &loops->items[loops->count - 1];
    return loops->count > 1 && last->extent->high <= TINY_LOOP && dim_nominal(last[-1].extent) >= SHORT_LOOP;
}

bool goes_across(const struct piece *piece, int loop)
{
    for (int i = 0; i < piece->expressions.count; i++) {
        const struct expression *expression = piece->expressions.items[i];
        if (expression->kind != EXPRESSION_LOAD && expression->kind != EXPRESSION_STORE)
            continue;
        struct address address = address_of(expression->at, &piece->loops);
        if (dim_is(address.strides[loop], 1) && address.strides[piece->loops.count - 1]->high > 1)
            return true;
    }
    return false;
}

static bool is_map_on_host(const struct kernel *kernel)
{
    return !kernel->heavy && !kernel->frame.input && kernel->root->placement == ON_HOST;
}

// A CPU transposes tiles of a map's last two loops.
static void bring_across_loop_in(struct piece *piece)
{
    struct loops *loops = &piece->loops;
    int place = loops->count - 2, loop = place - 1;
    if (!is_map_on_host(piece->body->kernel) || place < 1)
        return;
    while (loop >= 0 && !goes_across(piece, loop))
        loop--;
    if (loop >= 0)
        insert_loop(loops, place, remove_loop(loops, loop));
}

static void put_long_loop_last(struct piece *piece)
{
    struct loops *loops = &piece->loops;
    if (!piece->body->kernel->heavy && is_short_after_long(loops)) {
        struct loop short_loop = remove_loop(loops, loops->count - 1);
        insert_loop(loops, loops->count - 1, short_loop);
    }
}

static void add_unit_loop(struct piece *piece, bool inner)
{
    const struct dim *one = dim_constant(&piece->body->module->dims, 1);
    piece->loops.items[piece->loops.count++] = (struct loop){dim_variable(one, NULL), one, inner};
}

void arrange_loops(struct piece *piece)
{
    struct loops *loops = &piece->loops;
    piece->by_columns = true;
    if (piece->body->kernel->keeps_loops)
        return;
    split_loops(piece);
    merge_loops(piece);
    if (loops->count == 0)
        add_unit_loop(piece, false);
    put_long_loop_last(piece);
    bring_across_loop_in(piece);
    put_long_loop_last(piece);
    piece->by_columns = !loops->items[loops->count - 1].inner;
    if (move_inner_loops_last(loops) == loops->count && piece->body->kernel->frame.input)
        add_unit_loop(piece, true);
}
