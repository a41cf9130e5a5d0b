// What the files of the dim algebra share.
#ifndef INGOT_COMPILER_IR_DIMS_POLYNOMIAL_H
#define INGOT_COMPILER_IR_DIMS_POLYNOMIAL_H

#include "compiler/ir/dim.h"

// Of atoms within atoms. It bounds the recursion of all that walks a dim.
enum { MAX_DEPTH = 256 };

struct range {
    int64_t low, high;
};

// Counts against the pool's work, and throws once that is spent.
void dim_spend_work(struct dim_pool *pool, int64_t terms);
_Noreturn void dim_refuse_depth(void);

// Of terms that are in normal form: in order, unlike each other, and not 0.
const struct dim *dim_of_terms(struct dim_pool *pool, const struct term *terms, int count);

// An atom for the product, which is not multiplied out.
const struct dim *dim_opaque_product(const struct dim *a, const struct dim *b);

// The atom alone, as it is, with a range that the caller has worked out.
const struct dim *dim_of_atom(enum atom_kind kind, const struct dim *left, const struct dim *right,
                              struct range range);

// Long division: a = quotient * b + remainder, where b's first term divides no term of the remainder.
// A constant term over a positive constant is split too. b is not 0.
void dim_divide_terms(const struct dim *a, const struct dim *b, const struct dim **quotient,
                      const struct dim **remainder);

// Whether its coefficients are small enough to be added to or multiplied by others like them.
bool dim_is_moderate(const struct dim *dim);

// Of two moderate dims. NULL if it is likely to overflow, which a tensor's element may do and a dim may not.
const struct dim *dim_moderate_product(const struct dim *a, const struct dim *b);

#endif
