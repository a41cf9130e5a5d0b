// Appends events to the calling thread's buffer, with no lock and no atomic read-modify-write.
#include "trace/buffers.h"

#include <string.h>

#include "base/memory.h"
#include "os/pages.h"

enum {
    MAX_NAME_BYTES = 1000,
    MAX_BUFFERS = 4096, // in one round: bounds the memory of a service that starts a thread for each request
    HUGE_PAGE_BYTES = 2 << 20,
    SMALL_PAGES_BYTES = 128 << 10 // a buffer starts in small pages, so that a quiet thread costs little
};

unsigned ingot_recorded_levels;

static _Atomic uint64_t keep_since = KEEP_NOTHING;
static _Atomic uint64_t current_round; // a round lasts from one buffers_take() to the next
static _Atomic size_t buffer_capacity;
static _Atomic(struct trace_buffer *) buffers;
static atomic_int buffer_count;
static _Atomic uint64_t unbuffered_events;

static _Thread_local struct trace_buffer *own_buffer;
static _Thread_local struct {
    uint64_t tick;
    int threads;
} last_shared;
static pthread_key_t exit_key;
static bool has_exit_key;

static void release_buffer(struct trace_buffer *buffer)
{
    if (atomic_fetch_sub(&buffer->references, 1) == 1)
        unmap_pages((struct bytes){buffer, buffer->mapped_bytes});
}

static void release_own_buffer(void *unused)
{
    (void)unused;
    if (own_buffer)
        release_buffer(own_buffer);
    own_buffer = NULL;
}

bool buffers_init(void)
{
    has_exit_key = pthread_key_create(&exit_key, release_own_buffer) == 0;
    return has_exit_key;
}

// A thread that exits after dlclose() must not call into Ingot.
__attribute__((destructor)) static void delete_exit_key(void)
{
    if (has_exit_key)
        pthread_key_delete(exit_key);
}

static struct trace_buffer *map_buffer(size_t capacity)
{
    size_t bytes = HUGE_PAGE_BYTES + 3 * SMALL_PAGES_BYTES + capacity;
    char *memory = map_zeros(bytes, true);
    if (!memory)
        return NULL;
    // Faulting in small pages would cost more than the events that fill them.
    char *huge = memory + (size_t)2 * SMALL_PAGES_BYTES;
    huge += -(uintptr_t)huge & (HUGE_PAGE_BYTES - 1);
    advise_huge_pages(huge, (size_t)(memory + bytes - huge));

    struct trace_buffer *buffer = (struct trace_buffer *)memory;
    buffer->records = huge - SMALL_PAGES_BYTES;
    buffer->capacity = capacity;
    buffer->mapped_bytes = bytes;
    return buffer;
}

__attribute__((noinline)) static struct trace_buffer *replace_own_buffer(void)
{
    release_own_buffer(NULL);
    uint64_t round = current_round;
    struct trace_buffer *buffer = buffer_count < MAX_BUFFERS ? map_buffer(buffer_capacity) : NULL;
    if (!buffer)
        return NULL;
    buffer_count++;
    buffer->round = round;
    buffer->references = 2;
    buffer->thread_id = thread_id();
    thread_get_name(buffer->thread_name);
    pthread_setspecific(exit_key, buffer);
    buffer->next = buffers;
    while (!atomic_compare_exchange_weak(&buffers, &buffer->next, buffer))
        continue;
    return own_buffer = buffer;
}

// Inlined so that each form's record goes from registers to the buffer.
__attribute__((always_inline)) static inline void append(struct trace_record record, const void *tail,
                                                         size_t tail_bytes)
{
    if (record.level >= __atomic_load_n(&ingot_recorded_levels, __ATOMIC_ACQUIRE))
        return;
    // Even an event that is not kept sets up the buffer: that is what warming up is for.
    struct trace_buffer *buffer = own_buffer;
    if (!buffer || buffer->round != atomic_load_explicit(&current_round, memory_order_relaxed))
        buffer = replace_own_buffer();
    if (record.begin < atomic_load_explicit(&keep_since, memory_order_relaxed))
        return;
    if (!buffer) {
        unbuffered_events++;
        return;
    }
    size_t size = sizeof record + ((tail_bytes + 7) & ~(size_t)7);
    size_t used = atomic_load_explicit(&buffer->used, memory_order_relaxed);
    if (size > buffer->capacity - used) {
        uint64_t dropped = atomic_load_explicit(&buffer->dropped, memory_order_relaxed);
        atomic_store_explicit(&buffer->dropped, dropped + 1, memory_order_relaxed);
        return;
    }
    struct trace_record *place = (struct trace_record *)(buffer->records + used);
    record.size = (uint16_t)size;
    *place = record;
    if (tail_bytes)
        memmove(place + 1, tail, tail_bytes); // GCC expands memcpy to `rep movs`, which is slow to start
    atomic_store_explicit(&buffer->used, used + size, memory_order_release);
}

static inline struct trace_record end_span(ingot_span span, const char *name, ingot_event_type type,
                                           ingot_event_role role, enum record_form form)
{
    return (struct trace_record){.begin = span.begin,
                                 .end = trace_ticks(),
                                 .name = name,
                                 .type = (uint8_t)type,
                                 .level = (uint8_t)span.level,
                                 .role = (uint8_t)role,
                                 .form = (uint8_t)form};
}

void trace_add(ingot_span span, const char *name, ingot_event_type type, ingot_event_role role)
{
    append(end_span(span, name, type, role, RECORD_CONSTANT), NULL, 0);
}

// A buffer starts as zeros and is written once, so the copy ends at its padding or at the end of the record.
void trace_add_copy(ingot_span span, const char *name, ingot_event_type type, ingot_event_role role)
{
    struct trace_record record = end_span(span, name, type, role, RECORD_COPIED);
    size_t length = strnlen(name, MAX_NAME_BYTES);
    if (length == MAX_NAME_BYTES) {
        while (length && (name[length] & 0xC0) == 0x80) // not inside a UTF-8 character
            length--;
    }
    append(record, name, length);
}

void trace_add_kernel(ingot_span span, const struct trace_kernel *kernel, int64_t flops, int64_t bytes)
{
    struct trace_record record = end_span(span, NULL, INGOT_EVENT_KERNEL, INGOT_ROLE_ORDINARY, RECORD_KERNEL);
    record.kernel = kernel;
    record.threads = last_shared.tick >= span.begin ? (uint16_t)last_shared.threads : 1;
    append(record, &(struct kernel_work){flops, bytes}, sizeof(struct kernel_work));
}

void trace_add_run(ingot_span span, const struct trace_memory *memory)
{
    append(end_span(span, "run", INGOT_EVENT_OPERATOR, INGOT_ROLE_ORDINARY,
                    memory ? RECORD_RUN : RECORD_CONSTANT),
           memory, memory ? trace_memory_size(memory) : 0);
}

void trace_add_device(const struct trace_record *record, const struct device_work *work)
{
    struct trace_record copy = *record;
    copy.form = RECORD_DEVICE;
    append(copy, work, sizeof *work);
}

void trace_note_threads(int threads)
{
    last_shared.tick = trace_ticks();
    last_shared.threads = threads;
}

void trace_submit(const struct trace_record *record)
{
    append(*record, NULL, 0);
}

void buffers_set_capacity(size_t bytes)
{
    buffer_capacity = bytes;
}

void buffers_record(unsigned levels, uint64_t since)
{
    keep_since = since;
    __atomic_store_n(&ingot_recorded_levels, levels, __ATOMIC_SEQ_CST);
}

// The list is taken before the round ends, so no buffer of the new round can be in it. One that is added in
// between, or by a thread that was slow to see the end, is stale, and the next call discards it.
struct trace_buffer *buffers_take(uint64_t *unbuffered)
{
    struct trace_buffer *all = atomic_exchange(&buffers, NULL);
    buffer_count = 0;
    uint64_t round = current_round++;
    *unbuffered = atomic_exchange(&unbuffered_events, 0);

    struct trace_buffer *oldest_first = NULL;
    while (all) {
        struct trace_buffer *buffer = all;
        all = buffer->next;
        if (buffer->round == round) {
            buffer->next = oldest_first;
            oldest_first = buffer;
        } else {
            release_buffer(buffer);
        }
    }
    return oldest_first;
}

void buffers_release(struct trace_buffer *list)
{
    while (list) {
        struct trace_buffer *buffer = list;
        list = buffer->next;
        // An idle thread may hold the mapping for long, so its memory goes back now. A late write is
        // harmless.
        discard_pages(
            (struct bytes){buffer->records, (size_t)round_up((int64_t)buffer->capacity, SMALL_PAGES_BYTES)});
        release_buffer(buffer);
    }
}

void buffers_reset_after_fork(void)
{
    buffers_record(0, KEEP_NOTHING);
    uint64_t unbuffered;
    struct trace_buffer *list = buffers_take(&unbuffered);
    for (struct trace_buffer *buffer = list; buffer; buffer = buffer->next) {
        if (buffer != own_buffer)
            buffer->references = 1; // its thread does not exist here
    }
    buffers_release(list);
}
