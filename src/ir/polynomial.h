// What the files of the dim algebra share.
#ifndef INGOT_IR_POLYNOMIAL_H
#define INGOT_IR_POLYNOMIAL_H

#include "ir/dim.h"

struct range {
    int64_t low, high;
};

// The atom alone, as it is, with a range that the caller has worked out.
const struct dim *dim_of_atom(enum atom_kind kind, const struct dim *left, const struct dim *right,
                              struct range range);

// Long division: a = quotient * b + remainder, where b's first term divides no term of the remainder.
// A constant term over a positive constant is split too. b is not 0.
void dim_divide_terms(const struct dim *a, const struct dim *b, const struct dim **quotient,
                      const struct dim **remainder);

int64_t dim_constant_term(const struct dim *dim);

// Whether its coefficients are small enough to be added to or multiplied by others like them.
bool dim_is_moderate(const struct dim *dim);

// Of two moderate dims. NULL if it is likely to overflow, which a tensor's element may do and a dim may not.
const struct dim *dim_moderate_product(const struct dim *a, const struct dim *b);

#endif
