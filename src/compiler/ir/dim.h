// Dims: interned integer expressions over symbols. Two dims with one normal form are one pointer.
//
// A dim is a polynomial over atoms, and an atom is a symbol, a loop variable, or a division, modulo, min,
// max, broadcast or comparison of dims. The same algebra serves sizes and a kernel's index expressions.
//
// Any call may throw_error(): when a coefficient overflows, atoms nest too deep, or the pool's work is spent.
#ifndef INGOT_COMPILER_IR_DIM_H
#define INGOT_COMPILER_IR_DIM_H

#include "base/map.h"
#include "base/text.h"
#include "base/types.h"

enum { MAX_DEGREE = 8, COMMON_CONSTANTS = 64 };

enum atom_kind {
    ATOM_SYMBOL,
    ATOM_VARIABLE, // in [0, left)
    ATOM_DIV,
    ATOM_MOD,
    ATOM_MIN,
    ATOM_MAX,
    ATOM_BROADCAST,
    ATOM_LESS,
    ATOM_EQUAL,
    ATOM_PRODUCT // one that is too large to multiply out
};

struct atom {
    enum atom_kind kind;
    int id; // above the ids of the atoms inside it
    const struct dim *left, *right;
    const struct dim *self;
    const struct dim *equals; // what dim_learn() found
    const char *name;         // of a symbol
    int symbol;               // its number
    bool is_batch;            // it is the first dim of an input
    void *owner;              // of a variable: its maker's to use
};

struct term {
    int64_t coefficient;
    int64_t degree;
    const struct atom *atoms[MAX_DEGREE]; // by falling id, then NULL
};

struct dim {
    struct dim_pool *pool;
    int id, depth;
    int64_t low, high; // its range; INT64_MIN and INT64_MAX stand for no bound
    bool late;         // holds a symbol that is bound during a run
    bool varies;       // holds a variable
    int term_count;
    const struct term *terms; // by falling degree, so a constant term is last
    struct dim_memo {
        int visit;
        int facts, substitution; // when each of these was found
        const struct dim *resolved, *substituted;
        int64_t nominal;
        bool has_nominal;
    } * memo;
};

// Where dims are interned.
struct dim_store {
    struct map dims, atoms;
};

// Starts with its two arenas set.
struct dim_pool {
    struct arena *arena, *scratch;
    struct dim_store lasting, varying; // the dims that hold a variable are in the scratch
    const struct dim *constants[COMMON_CONSTANTS];
    int dim_count, atom_count, symbol_count;
    int facts, substitutions, visits;
    int64_t work; // in terms handled, less what has been allowed
};

// Ends the life of every dim that holds a variable. Call it before clearing the pool's scratch.
void dim_forget_variables(struct dim_pool *pool);

// A pool may do a fixed amount of work, and a share more for each operand and result in the graph. So the
// time and memory that a model can spend on dims grow no faster than the model.
void dim_allow_work(struct dim_pool *pool, int shares);

const struct dim *dim_constant(struct dim_pool *pool, int64_t value);
// A new symbol. A size has the range 0 to MAX_ELEMENTS.
const struct dim *dim_symbol(struct dim_pool *pool, const char *name, int64_t low, int64_t high, bool late);
const struct dim *dim_variable(const struct dim *extent, void *owner);

bool dim_is_constant(const struct dim *dim);
int64_t dim_value(const struct dim *dim); // of a constant; of any other dim, its constant term
bool dim_is(const struct dim *dim, int64_t value);
const struct atom *dim_as_atom(const struct dim *dim); // NULL unless it is one atom alone

const struct dim *dim_add(const struct dim *a, const struct dim *b);
const struct dim *dim_sub(const struct dim *a, const struct dim *b);
const struct dim *dim_mul(const struct dim *a, const struct dim *b);
const struct dim *dim_plus(const struct dim *a, int64_t b);
const struct dim *dim_times(const struct dim *a, int64_t b);

// For a running total of many sizes. One of many terms becomes an atom, so that each step stays cheap.
const struct dim *dim_accumulate(const struct dim *total, const struct dim *size);

// Division rounds down, and modulo has the divisor's sign. By 0 both give 0, unless symbols have cancelled.
const struct dim *dim_div(const struct dim *a, const struct dim *b);
const struct dim *dim_mod(const struct dim *a, const struct dim *b);
const struct dim *dim_over(const struct dim *a, int64_t b);
const struct dim *dim_exact_div(const struct dim *a, const struct dim *b); // NULL if it may leave a remainder

const struct dim *dim_min(const struct dim *a, const struct dim *b);
const struct dim *dim_max(const struct dim *a, const struct dim *b);
const struct dim *dim_broadcast(const struct dim *a, const struct dim *b); // b if a is 1, and otherwise a

// Conditions are dims that are 0 or 1. Multiply them for "and", and take dim_max for "or".
const struct dim *dim_less(const struct dim *a, const struct dim *b);
const struct dim *dim_less_equal(const struct dim *a, const struct dim *b);
const struct dim *dim_equal(const struct dim *a, const struct dim *b);
const struct dim *dim_not(const struct dim *condition);
const struct dim *dim_select(const struct dim *condition, const struct dim *a, const struct dim *b);

// True if a <= b for all values of the symbols. False means only that no proof was found.
bool dim_proves_at_most(const struct dim *a, const struct dim *b);

// Notes that a equals b from now on, so that dim_resolve() can put one in the other's place.
void dim_learn(const struct dim *a, const struct dim *b);
const struct dim *dim_resolve(const struct dim *dim);

// Rebuilds a dim, simplifying anew, with each symbol or variable replaced by what `replace` returns for it
// (NULL keeps it).
typedef const struct dim *atom_replacer(void *argument, const struct atom *atom);
const struct dim *dim_substitute(const struct dim *dim, atom_replacer *replace, void *argument);

// Merges x / d * d + x % d back into x, where that leaves fewer divisions.
const struct dim *dim_recombine(const struct dim *dim);

// Writes dim as coefficient * atom + rest, taking the terms in which the atom is a factor just once.
void dim_split(const struct dim *dim, const struct atom *atom, const struct dim **coefficient,
               const struct dim **rest);
bool dim_contains(const struct dim *dim, const struct atom *atom);
// Calls `visit` for each ATOM_SYMBOL or each ATOM_VARIABLE in a dim, perhaps more than once.
typedef void leaf_visitor(void *argument, const struct atom *atom);
void dim_each_leaf(const struct dim *dim, enum atom_kind kind, leaf_visitor *visit, void *argument);
const struct dim *dim_of_term(struct dim_pool *pool, const struct term *term);

// The op of an atom of this kind, simplified.
const struct dim *dim_apply(enum atom_kind kind, const struct dim *left, const struct dim *right);

// Its value with every symbol at a typical size, for choices that are made once, at load.
int64_t dim_nominal(const struct dim *dim);

void dim_print(struct text *text, const struct dim *dim); // cut short when very long
const char *dim_text(const struct dim *dim);

#endif
