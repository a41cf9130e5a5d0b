// Keeps a program's weights in a store of its own, and borrows from the stores of earlier programs.
#include "compiler/ir/weight_table.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/types.h"
#include "kernels/cancel.h"
#include "os/pages.h"

// Large weights lie side by side in slabs, so that all of them are on huge pages. Faults on small ones took
// more of a load than packing did. A slab may fault in all its pages and leave them unused, so each one after
// the first is a small share of those before it.
enum { LEAST_IN_SLAB = 16 << 10, SLAB_STEP = 2 << 20, USUAL_SLAB_BYTES = 64 << 20, SLAB_SHARE = 16 };

struct weight_store {
    atomic_int references;
    struct arena arena;
    char *next, *end;  // what is left of the latest slab
    char *touched;     // the end of its pages that have been faulted in
    size_t slab_bytes; // of the next
    size_t used;       // of all the slabs
};

struct entry {
    const void *data;
    size_t bytes;
    struct weight_store *store;
};

static void release_store(void *argument)
{
    struct weight_store *store = argument;
    if (atomic_fetch_sub(&store->references, 1) == 1) {
        arena_free(&store->arena);
        free(store);
    }
}

static void hold_store(struct weight_table *table, struct weight_store *store)
{
    void **slot = map_slot(table->arena, &table->entries, (const void *)&store, sizeof(void *));
    if (*slot)
        return;
    *slot = store;
    atomic_fetch_add(&store->references, 1);
    arena_defer(table->arena, release_store, store);
}

struct weight_table *weight_table_create(struct arena *arena, struct pool *pool, size_t expected_bytes)
{
    struct weight_table *table = NEW(arena, struct weight_table);
    *table = (struct weight_table){.arena = arena, .pool = pool, .store = calloc(1, sizeof *table->store)};
    if (!table->store)
        throw_error(INGOT_NO_MEMORY, "out of memory");
    table->store->references = 1;
    table->store->slab_bytes = expected_bytes;
    arena_defer(arena, release_store, table->store);
    return table;
}

static void put_entry(struct weight_table *table, struct digest digest, struct entry entry)
{
    table->bytes += entry.bytes;
    void *copy = arena_copy(table->arena, &entry, sizeof entry);
    *map_slot(table->arena, &table->entries, &digest, sizeof digest) = copy;
}

const void *weight_table_find(struct weight_table *table, struct digest digest)
{
    const struct entry *entry = map_get(&table->entries, &digest, sizeof digest);
    for (int i = 0; i < table->earlier.count && !entry; i++) {
        entry = map_get(&table->earlier.items[i]->entries, &digest, sizeof digest);
        if (entry) {
            hold_store(table, entry->store);
            put_entry(table, digest, *entry);
        }
    }
    return entry ? entry->data : NULL;
}

// The last pages that were faulted in are mostly unused.
static void trim_slab(const struct weight_store *store)
{
    if (store->next)
        discard_pages((struct bytes){store->next, (size_t)(store->end - store->next)});
}

static void touch_page(void *start, int64_t index, int thread)
{
    (void)thread;
    ((volatile char *)start)[index * SLAB_STEP] = 0;
}

void fault_in(struct pool *pool, void *memory, size_t bytes)
{
    enum { BATCH_BYTES = 32 * SLAB_STEP }; // between looks for a cancel
    for (size_t done = 0; done < bytes; done += BATCH_BYTES) {
        throw_if_cancelled();
        pool_run(pool, divide_up(min_int((int64_t)(bytes - done), BATCH_BYTES), SLAB_STEP), touch_page,
                 (char *)memory + done);
    }
}

static void *take_from_slab(struct weight_store *store, size_t bytes, struct pool *pool)
{
    bytes = (size_t)round_up((int64_t)bytes, LINE_BYTES);
    if (!store->next || bytes > (size_t)(store->end - store->next)) {
        int64_t size = max_int((int64_t)bytes, (int64_t)store->slab_bytes);
        if ((int64_t)store->used + size >= (int64_t)SLAB_SHARE * SLAB_STEP / 2)
            size = round_up(size, SLAB_STEP);
        trim_slab(store);
        store->next = store->touched = reserve_pages(&store->arena, (size_t)size, false);
        store->end = store->next + size;
    }
    store->used += bytes;
    store->slab_bytes =
        (size_t)min_int(max_int((int64_t)store->used / SLAB_SHARE, SLAB_STEP / 2), USUAL_SLAB_BYTES);
    store->next += bytes;
    if (store->next > store->touched) {
        int64_t wanted =
            round_up(store->next - store->touched, (int64_t)SLAB_STEP * pool_threads_at_once(pool));
        wanted = min_int(wanted, store->end - store->touched);
        fault_in(pool, store->touched, (size_t)wanted);
        store->touched += wanted;
    }
    return store->next - bytes;
}

void *weight_table_add(struct weight_table *table, struct digest digest, size_t bytes)
{
    struct weight_store *store = table->store;
    void *data = store && bytes >= LEAST_IN_SLAB
                     ? take_from_slab(store, bytes, table->pool)
                     : arena_alloc_data(store ? &store->arena : table->arena, bytes);
    put_entry(table, digest, (struct entry){data, bytes, store});
    return data;
}

void weight_table_finish(struct weight_table *table)
{
    table->earlier.count = 0;
    trim_slab(table->store);
}
