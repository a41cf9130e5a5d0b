// Memory that becomes the caller's. Large blocks are kept for the next run when they come back: writing into
// freshly mapped pages takes several times as long as the arithmetic of a simple model.
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "memory/public.h"

enum { SPARE_COUNT = 8, SMALLEST_SPARE = 128 << 10, LARGEST_SPARE = 1 << 30 };

// Just before the caller's bytes.
struct header {
    void *allocation;
    size_t capacity;
};

// Slots are swapped rather than locked, so that a fork cannot leave them held.
static _Atomic(void *) spares[SPARE_COUNT];
static atomic_uint next_victim;

static struct header *header_of(const void *memory)
{
    return (struct header *)memory - 1;
}

static void release(void *memory)
{
    if (memory)
        free(header_of(memory)->allocation);
}

static void *take_spare(size_t bytes)
{
    for (int i = 0; i < SPARE_COUNT; i++) {
        void *spare = atomic_exchange(&spares[i], NULL);
        if (spare && public_capacity(spare) >= bytes && public_capacity(spare) / 2 <= bytes)
            return spare;
        if (spare)
            release(atomic_exchange(&spares[i], spare));
    }
    return NULL;
}

void *public_alloc(size_t bytes)
{
    void *spare = bytes >= SMALLEST_SPARE ? take_spare(bytes) : NULL;
    if (spare || bytes > PTRDIFF_MAX / 2)
        return spare;
    size_t alignment = data_alignment(bytes);
    char *allocation = malloc(sizeof(struct header) + alignment + bytes);
    if (!allocation)
        return NULL;
    char *memory = allocation + sizeof(struct header);
    memory += -(uintptr_t)memory % alignment;
    advise_huge_pages(memory, bytes);
    *header_of(memory) = (struct header){allocation, bytes};
    return memory;
}

size_t public_capacity(const void *memory)
{
    return header_of(memory)->capacity;
}

void ingot_free(void *memory)
{
    if (memory && public_capacity(memory) >= SMALLEST_SPARE && public_capacity(memory) <= LARGEST_SPARE) {
        for (int i = 0; i < SPARE_COUNT; i++)
            if (atomic_compare_exchange_strong(&spares[i], &(void *){NULL}, memory))
                return;
        memory = atomic_exchange(&spares[atomic_fetch_add(&next_victim, 1) % SPARE_COUNT], memory);
    }
    release(memory);
}

// Also when Ingot is unloaded.
__attribute__((destructor)) void public_drop_spares(void)
{
    for (int i = 0; i < SPARE_COUNT; i++)
        release(atomic_exchange(&spares[i], NULL));
}

ingot_status public_text(const char *text, char **copy)
{
    size_t size = strlen(text) + 1;
    *copy = public_alloc(size);
    if (!*copy)
        return api_refuse(INGOT_NO_MEMORY, "out of memory");
    memcpy(*copy, text, size);
    return INGOT_OK;
}
