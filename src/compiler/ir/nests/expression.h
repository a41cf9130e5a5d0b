// A kernel on its way to loop nests: first an expression for each stored element, then loops, then stages.
#ifndef INGOT_COMPILER_IR_NESTS_EXPRESSION_H
#define INGOT_COMPILER_IR_NESTS_EXPRESSION_H

#include "compiler/ir/index.h"
#include "compiler/ir/kernel.h"

enum expression_kind {
    EXPRESSION_CONSTANT,
    EXPRESSION_DIM, // the value of `dim`, as I64 or I32
    EXPRESSION_SCALAR,
    EXPRESSION_CONVERT,
    EXPRESSION_NARROW,
    EXPRESSION_INDEX,  // a checked index. Dims refer to it through a variable that it owns.
    EXPRESSION_LOAD,   // of `value`, at the address `dim`
    EXPRESSION_STORE,  // likewise
    EXPRESSION_AFTER,  // its first operand, once the others are computed
    EXPRESSION_REDUCE, // of its operand, over the inner loops
    EXPRESSION_PIECES  // the part in whose bounds `dim` lies
};

enum { UNSET = -1 }; // a stage or a local

struct expression {
    enum expression_kind kind;
    enum lane lane;
    int operand_count;
    struct expression **operands;
    const struct dim *dim;
    enum scalar_op op;
    ingot_type type;
    union lane_value constant;
    struct value *value;
    const struct node *node;
    const struct dim **bounds; // of the pieces: one more than the operands
    struct expression *chosen; // the piece that is being built

    // For the nest that is being built.
    int visit;
    const struct dim *at; // `dim` in terms of the nest's loops
    bool inner;           // it differs along the inner loops
    int phase;            // how many rounds of reductions come before it
    int cost;             // of computing it again in a later stage
    bool kept;            // a later stage gets it from a local
    int first_stage, local, emitted_in, instruction;
};

struct loop {
    const struct dim *variable, *extent;
    bool inner;
};

struct loops {
    int count;
    struct loop items[MAX_LOOPS]; // from the outermost in memory to the innermost
};

typedef LIST(struct expression *) expression_list;

struct body {
    struct module *module;
    const struct kernel *kernel;
    struct loops loops;
    expression_list stores;
};

struct body body_of_kernel(struct module *module, const struct kernel *kernel);

// One piece of a body.
struct piece {
    const struct body *body;
    struct loops loops;
    expression_list expressions; // each after those that it needs
    bool by_columns;
};

// Loops' variables, up to the first NULL, and what is to take the place of each in a piece's addresses.
struct change {
    const struct dim *variables[MAX_LOOPS], *replacements[MAX_LOOPS];
};

void change_variables(struct piece *piece, struct change *change);

// Splits loops to remove divisions, merges those that memory lets be one, and puts them in the nest's order.
void arrange_loops(struct piece *piece);

// Whether some load or store has its adjacent elements along this loop, and far apart along the last.
bool goes_across(const struct piece *piece, int loop);

// Returns the number of stages. A stage is numbered 2 * phase, plus 1 if it is inner.
int assign_stages(const struct piece *piece);
// The stage that stores the expression or puts it in a local. UNSET if each stage that needs it computes it.
int stage_that_keeps(const struct expression *expression);

struct bound_nest nest_of_piece(const struct piece *piece);

// What an operand stands for, once pieces are chosen.
static inline struct expression *expression_chosen(struct expression *expression)
{
    while (expression->chosen)
        expression = expression->chosen;
    return expression;
}

// An address taken apart: a stride for each loop, what is fixed, and what varies in any other way.
struct address {
    const struct dim *strides[MAX_LOOPS];
    const struct dim *fixed, *irregular;
};

struct address address_of(const struct dim *dim, const struct loops *loops);

// Makes `side` one more stage of `into`, where that saves a pass over memory. Returns whether it did.
bool zip_nests(const struct body *body, struct bound_nest *into, const struct bound_nest *side);

#endif
