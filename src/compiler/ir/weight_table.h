// The constants and packed weights of one program, by digest. It makes only those that no earlier program of
// its model has. The memory of each lasts as long as any table that has it.
#ifndef INGOT_COMPILER_IR_WEIGHT_TABLE_H
#define INGOT_COMPILER_IR_WEIGHT_TABLE_H

#include "base/map.h"
#include "compiler/ir/digest.h"
#include "kernels/thread_pool.h"

// One that has only its arena set keeps everything there, and shares nothing.
struct weight_table {
    struct arena *arena;
    struct pool *pool;
    struct map entries;
    size_t bytes; // of its entries, those that it shares too
    struct weight_store *store;
    LIST(const struct weight_table *) earlier; // finished ones, which last until this one is finished
};

// It lasts as long as the arena. Room for `expected_bytes` is asked for at once, so that a model that is
// larger than the machine's memory is refused before it fills that.
struct weight_table *weight_table_create(struct arena *arena, struct pool *pool, size_t expected_bytes);

const void *weight_table_find(struct weight_table *table, struct digest digest); // or NULL
// Returns memory for the caller to fill, aligned to a cache line. If that fails, the table is of no more use.
void *weight_table_add(struct weight_table *table, struct digest digest, size_t bytes);

// Nothing changes it afterwards, so any thread may search it as an earlier one.
void weight_table_finish(struct weight_table *table);

// Touches each huge page of new memory on one thread. Threads that first write to one together each get and
// clear a page of their own, and all but one throw theirs away.
void fault_in(struct pool *pool, void *memory, size_t bytes);

#endif
