// Dims as polynomials: their normal form, sums, products and long division.
#include "compiler/ir/dims/polynomial.h"

#include <stdlib.h>

#include "runtime/dims.h"

// A product with more terms stays an atom.
enum { MAX_PRODUCT_TERMS = 64, MAX_TERMS = 256, MAX_TOTAL_TERMS = 16 };

static _Noreturn void overflow(void)
{
    throw_error(INGOT_BAD_MODEL, "a size does not fit in 64 bits");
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

bool dim_is_constant(const struct dim *dim)
{
    return dim->term_count == 0 || dim->terms[0].degree == 0;
}

int64_t dim_value(const struct dim *dim)
{
    int last = dim->term_count - 1;
    return last >= 0 && dim->terms[last].degree == 0 ? dim->terms[last].coefficient : 0;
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
    dim_spend_work(pool, count);
    qsort(terms, (size_t)count, sizeof *terms, compare_terms);
    int kept = 0;
    for (int i = 0; i < count; i++) {
        if (kept && compare_terms(&terms[kept - 1], &terms[i]) == 0)
            terms[kept - 1].coefficient = checked_add(terms[kept - 1].coefficient, terms[i].coefficient);
        else
            terms[kept++] = terms[i];
        kept -= terms[kept - 1].coefficient == 0;
    }
    return dim_of_terms(pool, terms, kept);
}

// The longer becomes an atom if together they have more than `most` terms.
static const struct dim *add_within(const struct dim *a, const struct dim *b, int most)
{
    if (!a->term_count || !b->term_count)
        return a->term_count ? a : b;
    if (a->term_count + b->term_count > most) {
        const struct dim *one = dim_constant(a->pool, 1);
        return a->term_count > b->term_count ? add_within(dim_opaque_product(a, one), b, most)
                                             : add_within(a, dim_opaque_product(b, one), most);
    }
    struct term terms[MAX_TERMS];
    int count = 0;
    for (int i = 0, j = 0; i < a->term_count || j < b->term_count;) {
        int order = i == a->term_count   ? 1
                    : j == b->term_count ? -1
                                         : compare_terms(&a->terms[i], &b->terms[j]);
        terms[count] = order <= 0 ? a->terms[i++] : b->terms[j++];
        if (order == 0)
            terms[count].coefficient = checked_add(terms[count].coefficient, b->terms[j++].coefficient);
        count += terms[count].coefficient != 0;
    }
    return dim_of_terms(a->pool, terms, count);
}

const struct dim *dim_add(const struct dim *a, const struct dim *b)
{
    return add_within(a, b, MAX_TERMS);
}

const struct dim *dim_accumulate(const struct dim *total, const struct dim *size)
{
    return add_within(total, size, MAX_TOTAL_TERMS);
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
            return dim_opaque_product(a, b);
        // Only the stride becomes an atom, so that an address is still linear in its positions.
        a = position;
        b = dim_as_atom(stride) ? stride : dim_opaque_product(stride, dim_constant(a->pool, 1));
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
        int64_t constant = dim_value(a);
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
    // Dividing terms by one atom keeps their order.
    struct term terms[MAX_TERMS];
    for (int side = 0; side < 2; side++) {
        int count = 0;
        for (int i = 0; i < dim->term_count; i++) {
            struct term part;
            struct term again;
            bool is_linear =
                divide_term(&dim->terms[i], divisor, &part) && !divide_term(&part, divisor, &again);
            if (is_linear == (side == 0))
                terms[count++] = is_linear ? part : dim->terms[i];
        }
        *(side == 0 ? coefficient : rest) = dim_of_terms(dim->pool, terms, count);
    }
}
