// Writes dims into a table that dims_evaluate() reads.
#ifndef INGOT_COMPILER_PLAN_DIM_TABLE_H
#define INGOT_COMPILER_PLAN_DIM_TABLE_H

#include "compiler/ir/dim.h"
#include "runtime/dims.h"

// Starts with its arena set.
struct dim_table {
    struct arena *arena;
    struct map dim_places, entry_places, late_symbols;
    LIST(struct dim_entry) entries;
    int late_end; // past the last late entry
};

int dim_table_add(struct dim_table *table, const struct dim *dim); // returns its place

// For a symbol that gets its value during a run. It comes before any dim that holds the symbol is added.
void dim_table_make_late(struct dim_table *table, const struct dim *symbol);

#endif
