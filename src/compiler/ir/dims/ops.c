// Division, min, max, broadcast and comparison of dims, each simplified as far as ranges and proofs allow.
#include "compiler/ir/dims/polynomial.h"
#include "runtime/dims.h"

static const struct range ANYTHING = {INT64_MIN, INT64_MAX};

static bool is_below(const struct dim *a, const struct dim *b)
{
    return a->high < b->low || (dim_is_moderate(a) && dim_proves_at_most(dim_plus(a, 1), b));
}

static bool is_natural(const struct dim *a)
{
    return dim_proves_at_most(dim_constant(a->pool, 0), a);
}

static int64_t greatest_common_divisor(int64_t a, int64_t b)
{
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a < 0 ? -a : a;
}

// The factor that a positive constant shares with every coefficient of `a`.
static const struct dim *common_factor(const struct dim *a, const struct dim *divisor)
{
    int64_t factor = dim_is_constant(divisor) && dim_value(divisor) > 0 ? dim_value(divisor) : 1;
    for (int i = 0; i < a->term_count; i++)
        factor = greatest_common_divisor(factor, a->terms[i].coefficient % factor);
    return dim_constant(a->pool, factor);
}

// The atom if `dim` is one of this kind plus a constant.
static const struct atom *atom_plus_constant(const struct dim *dim, enum atom_kind kind, int64_t *constant)
{
    *constant = dim_value(dim);
    if (!dim_is_moderate(dim))
        return NULL;
    const struct atom *atom = dim_as_atom(dim_plus(dim, -*constant));
    return atom && atom->kind == kind ? atom : NULL;
}

static struct range quotient_range(const struct dim *a, const struct dim *b)
{
    if (dim_is_constant(b) && b->low > 0)
        return (struct range){a->low == INT64_MIN ? a->low : floor_divide(a->low, b->low),
                              a->high == INT64_MAX ? a->high : floor_divide(a->high, b->low)};
    return b->low >= 0 && is_natural(a) ? (struct range){0, a->high} : ANYTHING;
}

const struct dim *dim_div(const struct dim *a, const struct dim *b)
{
    if (dim_is(b, 0) || (dim_is_constant(a) && dim_is_constant(b)))
        return dim_constant(a->pool, floor_divide(dim_value(a), dim_value(b)));
    const struct dim *quotient;
    const struct dim *rest;
    dim_divide_terms(a, b, &quotient, &rest);
    if (dim_is(rest, 0) || (is_natural(rest) && is_below(rest, b)))
        return quotient;
    if (dim_is_constant(rest) && dim_is_constant(b))
        return dim_add(quotient, dim_div(rest, b));

    const struct dim *factor = common_factor(rest, b);
    if (!dim_is(factor, 1))
        return dim_add(quotient, dim_div(dim_exact_div(rest, factor), dim_exact_div(b, factor)));

    // (x / d + c) / b = (x + c * d) / (d * b)
    int64_t offset;
    const struct atom *inner = atom_plus_constant(rest, ATOM_DIV, &offset);
    if (inner && b->low >= 0 && inner->right->low >= (offset != 0) && dim_is_moderate(inner->right) &&
        dim_is_moderate(b)) {
        const struct dim *dividend = dim_add(inner->left, dim_times(inner->right, offset));
        return dim_add(quotient, dim_div(dividend, dim_mul(inner->right, b)));
    }
    return dim_add(quotient, dim_of_atom(ATOM_DIV, rest, b, quotient_range(rest, b)));
}

const struct dim *dim_over(const struct dim *a, int64_t b)
{
    return dim_div(a, dim_constant(a->pool, b));
}

const struct dim *dim_mod(const struct dim *a, const struct dim *b)
{
    if (dim_is(b, 0) || (dim_is_constant(a) && dim_is_constant(b)))
        return dim_constant(a->pool, floor_modulo(dim_value(a), dim_value(b)));
    const struct dim *quotient;
    const struct dim *rest;
    dim_divide_terms(a, b, &quotient, &rest);
    if (dim_is(rest, 0) || (is_natural(rest) && is_below(rest, b)))
        return rest;
    if (dim_is_constant(rest) && dim_is_constant(b))
        return dim_mod(rest, b);

    const struct dim *factor = common_factor(rest, b);
    if (!dim_is(factor, 1))
        return dim_mul(factor, dim_mod(dim_exact_div(rest, factor), dim_exact_div(b, factor)));
    struct range range =
        b->low >= 0 ? (struct range){0, max_int(b->high, 1) - (b->high != INT64_MAX)} : ANYTHING;
    return dim_of_atom(ATOM_MOD, rest, b, range);
}

// For ops that do not care about order. A constant goes right.
static const struct dim *symmetric(enum atom_kind kind, const struct dim *a, const struct dim *b,
                                   struct range range)
{
    bool swap = dim_is_constant(a) || (!dim_is_constant(b) && a->id > b->id);
    return dim_of_atom(kind, swap ? b : a, swap ? a : b, range);
}

const struct dim *dim_min(const struct dim *a, const struct dim *b)
{
    if (dim_proves_at_most(a, b))
        return a;
    if (dim_proves_at_most(b, a))
        return b;
    return symmetric(ATOM_MIN, a, b, (struct range){min_int(a->low, b->low), min_int(a->high, b->high)});
}

const struct dim *dim_max(const struct dim *a, const struct dim *b)
{
    if (dim_proves_at_most(b, a))
        return a;
    if (dim_proves_at_most(a, b))
        return b;
    // max(max(x, k) + c, b) = max(x + c, b) when k + c <= b, which keeps a chain of shrinking sizes flat.
    int64_t offset;
    const struct atom *inner = atom_plus_constant(a, ATOM_MAX, &offset);
    if (inner && dim_is_moderate(inner->right) && dim_is_moderate(inner->left) &&
        dim_proves_at_most(dim_plus(inner->right, offset), b))
        return dim_max(dim_plus(inner->left, offset), b);
    return symmetric(ATOM_MAX, a, b, (struct range){max_int(a->low, b->low), max_int(a->high, b->high)});
}

static bool is_never_one(const struct dim *a)
{
    return dim_is(dim_equal(a, dim_constant(a->pool, 1)), 0);
}

static bool already_includes(const struct dim *whole, const struct dim *part)
{
    const struct atom *atom = dim_as_atom(whole);
    if (whole == part || !atom || atom->kind != ATOM_BROADCAST)
        return whole == part;
    return atom->left == part || atom->right == part || already_includes(atom->right, part);
}

const struct dim *dim_broadcast(const struct dim *a, const struct dim *b)
{
    if (dim_is(b, 1) || is_never_one(a) || already_includes(a, b))
        return a;
    if (dim_is(a, 1) || is_never_one(b) || already_includes(b, a))
        return b;
    // A check makes sure that they are equal or that one is 1, so their order does not matter.
    return symmetric(ATOM_BROADCAST, a, b,
                     (struct range){min_int(a->low, b->low), max_int(a->high, b->high)});
}

const struct dim *dim_less(const struct dim *a, const struct dim *b)
{
    if (is_below(a, b))
        return dim_constant(a->pool, 1);
    if (dim_proves_at_most(b, a))
        return dim_constant(a->pool, 0);
    return dim_of_atom(ATOM_LESS, a, b, (struct range){0, 1});
}

const struct dim *dim_less_equal(const struct dim *a, const struct dim *b)
{
    return dim_not(dim_less(b, a));
}

const struct dim *dim_equal(const struct dim *a, const struct dim *b)
{
    if (a == b || is_below(a, b) || is_below(b, a))
        return dim_constant(a->pool, a == b);
    if (dim_is_moderate(a) && dim_is_moderate(b)) {
        // 4 * n is never 1.
        const struct dim *difference = dim_sub(a, b);
        int64_t factor = 0;
        for (int i = 0; i < difference->term_count && difference->terms[i].degree; i++)
            factor = greatest_common_divisor(difference->terms[i].coefficient, factor);
        if (factor && dim_value(difference) % factor != 0)
            return dim_constant(a->pool, 0);
    }
    return symmetric(ATOM_EQUAL, a, b, (struct range){0, 1});
}

const struct dim *dim_not(const struct dim *condition)
{
    return dim_plus(dim_times(condition, -1), 1);
}

const struct dim *dim_select(const struct dim *condition, const struct dim *a, const struct dim *b)
{
    if (a == b || dim_is_constant(condition))
        return dim_is(condition, 0) ? b : a;
    // Written out, the two products would cancel in part, and with them the knowledge that a size is not
    // negative.
    const struct dim *one = dim_constant(a->pool, 1);
    const struct dim *otherwise = dim_of_atom(ATOM_LESS, condition, one, (struct range){0, 1});
    const struct dim *then =
        dim_as_atom(condition) ? condition : dim_of_atom(ATOM_LESS, otherwise, one, (struct range){0, 1});
    return dim_add(dim_mul(then, a), dim_mul(otherwise, b));
}

const struct dim *dim_apply(enum atom_kind kind, const struct dim *left, const struct dim *right)
{
    static const struct dim *(*const ops[])(const struct dim *, const struct dim *) = {
        [ATOM_DIV] = dim_div,
        [ATOM_MOD] = dim_mod,
        [ATOM_MIN] = dim_min,
        [ATOM_MAX] = dim_max,
        [ATOM_BROADCAST] = dim_broadcast,
        [ATOM_LESS] = dim_less,
        [ATOM_EQUAL] = dim_equal,
        [ATOM_PRODUCT] = dim_mul,
    };
    return ops[kind](left, right);
}
