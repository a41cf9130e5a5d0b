// Dims as polynomials: their normal form, interning, ranges, sums, products and long division.
#include "ir/polynomial.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/dims.h"

// A product with more terms stays an atom. Depth bounds the recursion of all that walks a dim.
enum { MAX_PRODUCT_TERMS = 64, MAX_TERMS = 256, MAX_DEPTH = 256 };

static _Noreturn void overflow(void)
{
    abandon(INGOT_BAD_MODEL, "a size does not fit in 64 bits");
}

static int64_t checked_add(int64_t a, int64_t b)
{
    int64_t sum;
    if (__builtin_add_overflow(a, b, &sum))
        overflow();
    return sum;
}

static int64_t checked_mul(int64_t a, int64_t b)
{
    int64_t product;
    if (__builtin_mul_overflow(a, b, &product))
        overflow();
    return product;
}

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
            dim->varies |= factor->varies;
            dim->depth = (int)max_int(dim->depth, factor->depth);
        }
        dim->low = i ? bound_add(dim->low, range.low, INT64_MIN) : range.low;
        dim->high = i ? bound_add(dim->high, range.high, INT64_MAX) : range.high;
    }
}

// Returns a dim whose `id` is 0 if it is new.
static struct dim *find_or_add(struct dim_pool *pool, const struct term *terms, int count)
{
    size_t bytes = (size_t)count * sizeof *terms;
    void **slot = map_slot(pool->arena, &pool->dims, terms, bytes);
    if (!*slot) {
        struct dim *dim = NEW(pool->arena, struct dim);
        dim->pool = pool;
        dim->term_count = count;
        dim->terms = arena_copy(pool->arena, terms, bytes);
        dim->memo = NEW(pool->arena, struct dim_memo);
        *slot = dim;
    }
    return *slot;
}

static const struct dim *intern(struct dim_pool *pool, const struct term *terms, int count)
{
    struct dim *dim = find_or_add(pool, terms, count);
    if (!dim->id) {
        dim->id = ++pool->dim_count;
        describe(dim);
    }
    return dim;
}

// A monomial order, which long division needs in order to end.
static int compare_terms(const void *first, const void *second)
{
    const struct term *a = first;
    const struct term *b = second;
    if (a->degree != b->degree)
        return a->degree > b->degree ? -1 : 1;
    for (int i = 0; i < a->degree; i++)
        if (a->atoms[i] != b->atoms[i])
            return a->atoms[i]->id > b->atoms[i]->id ? -1 : 1;
    return 0;
}

const struct dim *dim_of_term(struct dim_pool *pool, const struct term *term)
{
    return intern(pool, term, term->coefficient != 0);
}

const struct dim *dim_constant(struct dim_pool *pool, int64_t value)
{
    return dim_of_term(pool, &(struct term){.coefficient = value});
}

static struct dim *add_atom(struct dim_pool *pool, struct atom description, struct range range)
{
    struct atom *atom = NEW(pool->arena, struct atom);
    *atom = description;
    atom->id = ++pool->atom_count;
    struct dim *dim = find_or_add(pool, &(struct term){.coefficient = 1, .degree = 1, .atoms = {atom}}, 1);
    dim->id = ++pool->dim_count;
    dim->low = range.low;
    dim->high = range.high;
    atom->self = dim;
    return dim;
}

const struct dim *dim_symbol(struct dim_pool *pool, const char *name, int64_t low, int64_t high, bool late)
{
    struct atom atom = {.kind = ATOM_SYMBOL, .name = name, .symbol = pool->symbol_count++};
    struct dim *dim = add_atom(pool, atom, (struct range){low, high});
    dim->late = late;
    return dim;
}

const struct dim *dim_variable(const struct dim *extent, void *owner)
{
    struct atom atom = {.kind = ATOM_VARIABLE, .left = extent, .owner = owner};
    int64_t high = min_int(max_int(extent->high, 1), MAX_ELEMENTS) - 1;
    struct dim *dim = add_atom(extent->pool, atom, (struct range){0, high});
    dim->varies = true;
    return dim;
}

const struct dim *dim_of_atom(enum atom_kind kind, const struct dim *left, const struct dim *right,
                              struct range range)
{
    struct dim_pool *pool = left->pool;
    if (range.low == range.high && !unbounded(range.low))
        return dim_constant(pool, range.low);
    int key[] = {kind, left->id, right->id};
    const struct dim *known = map_get(&pool->atoms, key, sizeof key);
    if (known)
        return known;
    int depth = 1 + (int)max_int(left->depth, right->depth);
    if (depth > MAX_DEPTH)
        abandon(INGOT_LIMIT, "a symbolic size nests more than %d deep; fix the model's dims", MAX_DEPTH);
    struct dim *dim = add_atom(pool, (struct atom){.kind = kind, .left = left, .right = right}, range);
    dim->depth = depth;
    dim->late = left->late || right->late;
    dim->varies = left->varies || right->varies;
    *map_slot(pool->arena, &pool->atoms, key, sizeof key) = dim;
    return dim;
}

bool dim_is_constant(const struct dim *dim)
{
    return dim->term_count == 0 || dim->terms[0].degree == 0;
}

int64_t dim_constant_term(const struct dim *dim)
{
    int last = dim->term_count - 1;
    return last >= 0 && dim->terms[last].degree == 0 ? dim->terms[last].coefficient : 0;
}

int64_t dim_value(const struct dim *dim)
{
    return dim_constant_term(dim);
}

bool dim_is(const struct dim *dim, int64_t value)
{
    return dim_is_constant(dim) && dim_value(dim) == value;
}

bool dim_is_moderate(const struct dim *dim)
{
    for (int i = 0; i < dim->term_count; i++)
        if (dim->terms[i].coefficient > INT32_MAX || dim->terms[i].coefficient < -INT32_MAX)
            return false;
    return true;
}

const struct atom *dim_as_atom(const struct dim *dim)
{
    bool alone = dim->term_count == 1 && dim->terms[0].degree == 1 && dim->terms[0].coefficient == 1;
    return alone ? dim->terms[0].atoms[0] : NULL;
}

// Sorts the terms and merges like ones, in place.
static const struct dim *normalise(struct dim_pool *pool, struct term *terms, int count)
{
    qsort(terms, (size_t)count, sizeof *terms, compare_terms);
    int kept = 0;
    for (int i = 0; i < count; i++) {
        if (kept && compare_terms(&terms[kept - 1], &terms[i]) == 0)
            terms[kept - 1].coefficient = checked_add(terms[kept - 1].coefficient, terms[i].coefficient);
        else
            terms[kept++] = terms[i];
        kept -= terms[kept - 1].coefficient == 0;
    }
    return intern(pool, terms, kept);
}

static const struct dim *opaque_product(const struct dim *a, const struct dim *b)
{
    struct range range = range_mul((struct range){a->low, a->high}, b);
    return a->id < b->id ? dim_of_atom(ATOM_PRODUCT, a, b, range) : dim_of_atom(ATOM_PRODUCT, b, a, range);
}

const struct dim *dim_add(const struct dim *a, const struct dim *b)
{
    if (!a->term_count || !b->term_count)
        return a->term_count ? a : b;
    int count = a->term_count + b->term_count;
    if (count > MAX_TERMS) {
        const struct dim *one = dim_constant(a->pool, 1);
        return a->term_count > b->term_count ? dim_add(opaque_product(a, one), b)
                                             : dim_add(a, opaque_product(b, one));
    }
    struct term terms[MAX_TERMS];
    memcpy(terms, a->terms, (size_t)a->term_count * sizeof *terms);
    memcpy(terms + a->term_count, b->terms, (size_t)b->term_count * sizeof *terms);
    return normalise(a->pool, terms, count);
}

static struct term multiply_terms(const struct term *a, const struct term *b)
{
    struct term product = {.coefficient = checked_mul(a->coefficient, b->coefficient)};
    for (int i = 0, j = 0; i < a->degree || j < b->degree;) {
        bool from_a = j == b->degree || (i < a->degree && a->atoms[i]->id > b->atoms[j]->id);
        product.atoms[product.degree++] = from_a ? a->atoms[i++] : b->atoms[j++];
    }
    return product;
}

const struct dim *dim_mul(const struct dim *a, const struct dim *b)
{
    if (dim_is(a, 0) || dim_is(b, 1))
        return a;
    if (dim_is(b, 0) || dim_is(a, 1))
        return b;
    bool scales = dim_is_constant(a) || dim_is_constant(b);
    if (!scales && (a->term_count * b->term_count > MAX_PRODUCT_TERMS ||
                    a->terms[0].degree + b->terms[0].degree > MAX_DEGREE)) {
        const struct dim *position = a->varies ? a : b;
        const struct dim *stride = a->varies ? b : a;
        if (!position->varies || stride->varies || position->terms[0].degree == MAX_DEGREE)
            return opaque_product(a, b);
        // Only the stride becomes an atom, so that an address is still linear in its positions.
        a = position;
        b = dim_as_atom(stride) ? stride : opaque_product(stride, dim_constant(a->pool, 1));
    }
    struct term terms[MAX_TERMS];
    int count = 0;
    for (int i = 0; i < a->term_count; i++)
        for (int j = 0; j < b->term_count; j++)
            terms[count++] = multiply_terms(&a->terms[i], &b->terms[j]);
    return normalise(a->pool, terms, count);
}

const struct dim *dim_moderate_product(const struct dim *a, const struct dim *b)
{
    const struct dim *product = dim_mul(a, b);
    return dim_is_constant(product) || dim_is_moderate(product) ? product : NULL;
}

const struct dim *dim_sub(const struct dim *a, const struct dim *b)
{
    return a == b ? dim_constant(a->pool, 0) : dim_add(a, dim_times(b, -1));
}

const struct dim *dim_plus(const struct dim *a, int64_t b)
{
    return dim_add(a, dim_constant(a->pool, b));
}

const struct dim *dim_times(const struct dim *a, int64_t b)
{
    return dim_mul(a, dim_constant(a->pool, b));
}

static bool divide_term(const struct term *a, const struct term *b, struct term *quotient)
{
    if (b->coefficient == -1 ? a->coefficient == INT64_MIN : a->coefficient % b->coefficient != 0)
        return false;
    *quotient = (struct term){.coefficient = a->coefficient / b->coefficient};
    int matched = 0;
    for (int i = 0; i < a->degree; i++) {
        if (matched < b->degree && a->atoms[i] == b->atoms[matched])
            matched++;
        else
            quotient->atoms[quotient->degree++] = a->atoms[i];
    }
    return matched == b->degree;
}

void dim_divide_terms(const struct dim *a, const struct dim *b, const struct dim **quotient,
                      const struct dim **remainder)
{
    struct dim_pool *pool = a->pool;
    *quotient = dim_constant(pool, 0);
    for (int i = 0, steps = 0; i < a->term_count && steps < MAX_TERMS;) {
        struct term part;
        if (!divide_term(&a->terms[i], &b->terms[0], &part)) {
            i++;
            continue;
        }
        *quotient = dim_add(*quotient, dim_of_term(pool, &part));
        a = dim_sub(a, dim_mul(dim_of_term(pool, &part), b));
        steps++;
    }
    if (dim_is_constant(b) && dim_value(b) > 0) {
        int64_t constant = dim_constant_term(a);
        *quotient = dim_plus(*quotient, floor_divide(constant, dim_value(b)));
        a = dim_plus(dim_sub(a, dim_constant(pool, constant)), floor_modulo(constant, dim_value(b)));
    }
    *remainder = a;
}

const struct dim *dim_exact_div(const struct dim *a, const struct dim *b)
{
    if (dim_is(b, 0))
        return NULL;
    const struct dim *quotient;
    const struct dim *remainder;
    dim_divide_terms(a, b, &quotient, &remainder);
    return dim_is(remainder, 0) ? quotient : NULL;
}

void dim_split(const struct dim *dim, const struct atom *atom, const struct dim **coefficient,
               const struct dim **rest)
{
    const struct term *divisor = &atom->self->terms[0];
    *coefficient = *rest = dim_constant(dim->pool, 0);
    for (int i = 0; i < dim->term_count; i++) {
        struct term part;
        struct term again;
        if (divide_term(&dim->terms[i], divisor, &part) && !divide_term(&part, divisor, &again))
            *coefficient = dim_add(*coefficient, dim_of_term(dim->pool, &part));
        else
            *rest = dim_add(*rest, dim_of_term(dim->pool, &dim->terms[i]));
    }
}
