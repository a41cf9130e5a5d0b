// Proves inequalities between dims, by putting bounds in the place of atoms until the ranges decide.
#include "compiler/ir/dims/polynomial.h"

// Steps in one proof. Real ones take under ten; the limit keeps a hopeless one short.
enum { PROOF_STEPS = 48 };

static bool proves_natural(const struct dim *dim, int *steps);

static bool has_bounds(const struct atom *atom)
{
    switch (atom->kind) {
    case ATOM_VARIABLE:
    case ATOM_MIN:
    case ATOM_MAX:
        return true;
    case ATOM_DIV:
    case ATOM_MOD:
        // In an index, a divisor is the size of an axis that is being read, so it is not 0.
        return atom->right->low >= (atom->self->varies ? 0 : 1);
    default:
        return false;
    }
}

// The newest atom with bounds, since those hold only older atoms.
static const struct atom *atom_to_eliminate(const struct dim *dim)
{
    const struct atom *best = NULL;
    for (int i = 0; i < dim->term_count; i++) {
        for (int j = 0; j < dim->terms[i].degree; j++) {
            const struct atom *atom = dim->terms[i].atoms[j];
            if (has_bounds(atom) && (!best || atom->id > best->id))
                best = atom;
        }
    }
    return best;
}

struct linear {
    const struct dim *factor, *rest;
};

static bool holds_at(struct linear form, const struct dim *point, int *steps)
{
    return dim_is_moderate(point) && proves_natural(dim_add(dim_mul(form.factor, point), form.rest), steps);
}

// x - (d - 1) <= d * (x / d) <= x, and an integer above -1 is at least 0.
static bool holds_for_quotient(struct linear form, const struct atom *atom, bool rising, int *steps)
{
    if (!dim_is_moderate(atom->left) || !dim_is_moderate(atom->right))
        return false;
    const struct dim *slack = dim_plus(atom->right, -1);
    form.rest = dim_add(dim_mul(form.rest, atom->right), slack);
    return holds_at(form, rising ? dim_sub(atom->left, slack) : atom->left, steps);
}

// Whether the form is natural at the atom's least value (`rising`) or at its greatest.
static bool holds_at_end(struct linear form, const struct atom *atom, bool rising, int *steps)
{
    const struct dim *zero = dim_constant(form.rest->pool, 0);
    switch (atom->kind) {
    case ATOM_VARIABLE:
        return holds_at(form, rising ? zero : dim_plus(atom->left, -1), steps);
    case ATOM_MOD:
        return holds_at(form, rising ? zero : dim_plus(atom->right, -1), steps);
    case ATOM_DIV:
        if (rising && atom->self->low >= 0 && holds_at(form, zero, steps))
            return true;
        return holds_for_quotient(form, atom, rising, steps);
    default:
        if (rising == (atom->kind == ATOM_MIN))
            return holds_at(form, atom->left, steps) && holds_at(form, atom->right, steps);
        return holds_at(form, atom->left, steps) || holds_at(form, atom->right, steps);
    }
}

static bool proves_natural(const struct dim *dim, int *steps)
{
    if (dim->low >= 0 || dim->high < 0)
        return dim->low >= 0;
    const struct atom *atom = atom_to_eliminate(dim);
    if (!atom || --*steps < 0 || !dim_is_moderate(dim))
        return false;
    struct linear form;
    dim_split(dim, atom, &form.factor, &form.rest);
    if (dim_is(form.factor, 0) || dim_contains(form.rest, atom))
        return false;
    return (form.factor->high <= 0 || holds_at_end(form, atom, true, steps)) &&
           (form.factor->low >= 0 || holds_at_end(form, atom, false, steps));
}

bool dim_proves_at_most(const struct dim *a, const struct dim *b)
{
    if (a == b || a->high <= b->low)
        return true;
    if (a->low > b->high || !dim_is_moderate(a) || !dim_is_moderate(b))
        return false;
    int steps = PROOF_STEPS;
    return proves_natural(dim_sub(b, a), &steps);
}
