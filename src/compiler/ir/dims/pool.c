// The pool of dims: interning, ranges, and the limit on work.
#include "compiler/ir/dims/polynomial.h"
#include "runtime/dims.h"

// Work is counted in terms handled. One that stays in memory counts for many, so that the same limit bounds
// the bytes: about 5 to a unit.
enum { BASE_WORK = 1 << 25, WORK_SHARE = 1 << 13, LASTING_TERM_WORK = 32, VARYING_TERM_WORK = 4 };

void dim_allow_work(struct dim_pool *pool, int shares)
{
    pool->work -= (int64_t)shares * WORK_SHARE;
}

void dim_spend_work(struct dim_pool *pool, int64_t terms)
{
    pool->work += terms;
    if (pool->work > BASE_WORK)
        throw_error(INGOT_LIMIT,
                    "the arithmetic on sizes and indices is over the limit for a model of this size");
}

void dim_refuse_depth(void)
{
    throw_error(INGOT_LIMIT, "a symbolic size nests more than %d deep; fix the model's dims", MAX_DEPTH);
}

void dim_forget_variables(struct dim_pool *pool)
{
    pool->varying = (struct dim_store){0};
}

// ---- Ranges ----

static bool unbounded(int64_t bound)
{
    return bound == INT64_MIN || bound == INT64_MAX;
}

static int64_t bound_mul(int64_t a, int64_t b)
{
    int64_t product = 0;
    if (a && b && (unbounded(a) || unbounded(b) || __builtin_mul_overflow(a, b, &product)))
        return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
    return product;
}

// `none` is the absent bound on this side.
static int64_t bound_add(int64_t a, int64_t b, int64_t none)
{
    int64_t sum;
    return unbounded(a) || unbounded(b) || __builtin_add_overflow(a, b, &sum) ? none : sum;
}

static struct range range_mul(struct range a, const struct dim *b)
{
    int64_t w = bound_mul(a.low, b->low);
    int64_t x = bound_mul(a.low, b->high);
    int64_t y = bound_mul(a.high, b->low);
    int64_t z = bound_mul(a.high, b->high);
    return (struct range){min_int(min_int(w, x), min_int(y, z)), max_int(max_int(w, x), max_int(y, z))};
}

static void describe(struct dim *dim)
{
    for (int i = 0; i < dim->term_count; i++) {
        const struct term *term = &dim->terms[i];
        struct range range = {term->coefficient, term->coefficient};
        for (int j = 0; j < term->degree; j++) {
            const struct dim *factor = term->atoms[j]->self;
            range = range_mul(range, factor);
            dim->late |= factor->late;
            dim->depth = (int)max_int(dim->depth, factor->depth);
        }
        dim->low = i ? bound_add(dim->low, range.low, INT64_MIN) : range.low;
        dim->high = i ? bound_add(dim->high, range.high, INT64_MAX) : range.high;
    }
}

// ---- Interning ----

static struct arena *arena_for(const struct dim_pool *pool, bool varies)
{
    return varies ? pool->scratch : pool->arena;
}

static struct dim_store *store_for(struct dim_pool *pool, bool varies)
{
    return varies ? &pool->varying : &pool->lasting;
}

// Returns a dim whose `id` is 0 if it is new.
static struct dim *find_or_add(struct dim_pool *pool, const struct term *terms, int count, bool varies)
{
    struct arena *arena = arena_for(pool, varies);
    size_t bytes = (size_t)count * sizeof *terms;
    void **slot = map_slot(arena, &store_for(pool, varies)->dims, terms, bytes);
    if (!*slot) {
        dim_spend_work(pool, (int64_t)(1 + count) * (varies ? VARYING_TERM_WORK : LASTING_TERM_WORK));
        struct dim *dim = NEW(arena, struct dim);
        dim->pool = pool;
        dim->varies = varies;
        dim->term_count = count;
        dim->terms = arena_copy(arena, terms, bytes);
        dim->memo = NEW(arena, struct dim_memo);
        *slot = dim;
    }
    return *slot;
}

const struct dim *dim_of_terms(struct dim_pool *pool, const struct term *terms, int count)
{
    bool varies = false;
    for (int i = 0; i < count; i++)
        for (int j = 0; j < terms[i].degree; j++)
            varies |= terms[i].atoms[j]->self->varies;
    if (count && terms[0].degree)
        dim_spend_work(pool, count);
    struct dim *dim = find_or_add(pool, terms, count, varies);
    if (!dim->id) {
        dim->id = ++pool->dim_count;
        describe(dim);
    }
    return dim;
}

const struct dim *dim_of_term(struct dim_pool *pool, const struct term *term)
{
    return dim_of_terms(pool, term, term->coefficient != 0);
}

const struct dim *dim_constant(struct dim_pool *pool, int64_t value)
{
    const struct dim *uncommon = NULL;
    const struct dim **known = value >= 0 && value < COMMON_CONSTANTS ? &pool->constants[value] : &uncommon;
    if (!*known)
        *known = dim_of_term(pool, &(struct term){.coefficient = value});
    return *known;
}

static struct dim *add_atom(struct dim_pool *pool, struct atom description, struct range range, bool varies)
{
    struct atom *atom = NEW(arena_for(pool, varies), struct atom);
    *atom = description;
    atom->id = ++pool->atom_count;
    struct dim *dim =
        find_or_add(pool, &(struct term){.coefficient = 1, .degree = 1, .atoms = {atom}}, 1, varies);
    dim->id = ++pool->dim_count;
    dim->low = range.low;
    dim->high = range.high;
    atom->self = dim;
    return dim;
}

const struct dim *dim_symbol(struct dim_pool *pool, const char *name, int64_t low, int64_t high, bool late)
{
    struct atom atom = {.kind = ATOM_SYMBOL, .name = name, .symbol = pool->symbol_count++};
    struct dim *dim = add_atom(pool, atom, (struct range){low, high}, false);
    dim->late = late;
    return dim;
}

const struct dim *dim_variable(const struct dim *extent, void *owner)
{
    struct atom atom = {.kind = ATOM_VARIABLE, .left = extent, .owner = owner};
    int64_t high = min_int(max_int(extent->high, 1), MAX_ELEMENTS) - 1;
    return add_atom(extent->pool, atom, (struct range){0, high}, true);
}

const struct dim *dim_of_atom(enum atom_kind kind, const struct dim *left, const struct dim *right,
                              struct range range)
{
    struct dim_pool *pool = left->pool;
    if (range.low == range.high && !unbounded(range.low))
        return dim_constant(pool, range.low);
    bool varies = left->varies || right->varies;
    struct map *atoms = &store_for(pool, varies)->atoms;
    int key[] = {kind, left->id, right->id};
    const struct dim *known = map_get(atoms, key, sizeof key);
    if (known)
        return known;
    int depth = 1 + (int)max_int(left->depth, right->depth);
    if (depth > MAX_DEPTH)
        dim_refuse_depth();
    struct dim *dim =
        add_atom(pool, (struct atom){.kind = kind, .left = left, .right = right}, range, varies);
    dim->depth = depth;
    dim->late = left->late || right->late;
    *map_slot(arena_for(pool, varies), atoms, key, sizeof key) = dim;
    return dim;
}

const struct dim *dim_opaque_product(const struct dim *a, const struct dim *b)
{
    struct range range = range_mul((struct range){a->low, a->high}, b);
    return a->id < b->id ? dim_of_atom(ATOM_PRODUCT, a, b, range) : dim_of_atom(ATOM_PRODUCT, b, a, range);
}
