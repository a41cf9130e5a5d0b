// Reads a large tensor from its file, on all threads, and checks that it is what it was.
#include "compiler/onnx/stored.h"

#include <errno.h>
#include <string.h>
#include <xxhash.h>

#include "compiler/ir/weight_table.h"
#include "kernels/cancel.h"

enum {
    CHUNK_BYTES = 256 << 10, // a task's, which it finds in L2 when it sums them
    BATCH_BYTES = 32 << 20,  // between looks for a cancel
};

void unpack_elements(ingot_type type, int64_t count, void *data)
{
    uint8_t *bytes = data;
    int bits = type_bits(type);
    for (int64_t i = bits < 8 ? count : 0; i-- > 0;) {
        if (type == INGOT_BOOL)
            bytes[i] = bytes[i] != 0;
        else
            bytes[i] = bytes[i * bits / 8] >> (i * bits % 8) & ((1 << bits) - 1);
    }
}

struct copying {
    struct file_part from;
    char *target;
    size_t batch_start;
    int descriptor;
    atomic_int failure; // an error number
    _Atomic uint64_t checksum;
};

static void copy_chunk(void *argument, int64_t index, int thread)
{
    (void)thread;
    struct copying *copying = argument;
    size_t start = copying->batch_start + (size_t)index * CHUNK_BYTES;
    struct bytes chunk = {(const char *)copying->from.bytes.data + start,
                          (size_t)min_int((int64_t)(copying->from.bytes.size - start), CHUNK_BYTES)};
    char *target = copying->target + start;
    if (!copying->from.file) {
        memcpy(target, chunk.data, chunk.size);
        return;
    }
    int failure = pinned_file_read(copying->from.file, copying->descriptor, chunk, target);
    if (failure)
        copying->failure = failure;
    else
        copying->checksum += XXH3_64bits_withSeed(target, chunk.size, start);
}

static void copy_part(struct copying *copying, struct pool *pool)
{
    size_t size = copying->from.bytes.size;
    for (; copying->batch_start < size && !copying->failure; copying->batch_start += BATCH_BYTES) {
        int64_t bytes = min_int((int64_t)(size - copying->batch_start), BATCH_BYTES);
        copying->descriptor = copying->from.file ? pinned_file_open(copying->from.file) : -1;
        pool_run(pool, divide_up(bytes, CHUNK_BYTES), copy_chunk, copying);
        pinned_file_close(copying->descriptor);
        throw_if_cancelled(); // which leaves chunks uncopied
    }
}

static _Noreturn void refuse_as_written(const struct pinned_file *file)
{
    throw_error(INGOT_IO_ERROR, "'%s' was written to while the model was being loaded", file->path);
}

// As the file has them.
static void read_bytes(struct stored_tensor *stored, struct pool *pool, void *target)
{
    const struct pinned_file *file = stored->part.file;
    struct copying copying = {.from = stored->part, .target = target};
    copy_part(&copying, pool);
    if (!file)
        return;
    int failure = copying.failure;
    if (failure && failure != ENODATA)
        throw_error(failure == ENOMEM ? INGOT_NO_MEMORY : INGOT_IO_ERROR,
                    "cannot read tensor '%s' from '%s': %s", stored->name, file->path, strerror(failure));
    if (!stored->has_checksum) {
        if (failure || pinned_file_was_written(file))
            refuse_as_written(file);
        stored->checksum = copying.checksum;
        stored->has_checksum = true;
    } else if (failure || copying.checksum != stored->checksum) {
        throw_error(INGOT_IO_ERROR,
                    "the bytes of tensor '%s' are gone: '%s' has changed since it was loaded (it was %s)",
                    stored->name, file->path, failure ? "truncated" : "overwritten in place");
    }
}

void read_stored(struct stored_tensor *stored, struct pool *pool, void *target)
{
    struct bytes ahead = {atomic_exchange(&stored->read_ahead, NULL), stored->part.bytes.size};
    if (ahead.data) {
        copy_part(&(struct copying){.from.bytes = ahead, .target = target}, pool);
        discard_pages(ahead);
    } else {
        read_bytes(stored, pool, target);
    }
    unpack_elements(stored->type, stored->count, target);
}

const void *onnx_tensor_data(struct arena *arena, const struct onnx_tensor *tensor)
{
    if (!tensor->stored)
        return tensor->data;
    void *data = arena_alloc_data(arena, (size_t)tensor->count * type_size(tensor->type));
    read_stored(tensor->stored, NULL, data);
    return data;
}

void check_files_unchanged(const struct onnx_model *model)
{
    for (int i = 0; i < model->files.count; i++)
        if (pinned_file_was_written(model->files.items[i]))
            refuse_as_written(model->files.items[i]);
}

// ---- For a later time ----

void checksum_stored(struct arena *arena, const struct onnx_model *model, struct pool *pool)
{
    struct arena *while_reading = child_arena(arena);
    for (int i = 0; i < model->stored.count; i++) {
        struct stored_tensor *stored = model->stored.items[i];
        if (!stored->has_checksum)
            read_bytes(stored, pool, reserve_pages(while_reading, stored->part.bytes.size, false));
        arena_free(while_reading);
    }
}

static char *room_for_all(struct arena *arena, const struct onnx_model *model, struct pool *pool)
{
    char *room = reserve_pages(arena, model->stored_bytes, false);
    fault_in(pool, room, model->stored_bytes);
    return room;
}

void read_stored_ahead(struct arena *arena, const struct onnx_model *model, struct pool *pool)
{
    char *next = room_for_all(arena, model, pool);
    for (int i = 0; i < model->stored.count; i++) {
        struct stored_tensor *stored = model->stored.items[i];
        read_bytes(stored, pool, next);
        stored->read_ahead = next;
        next += stored->part.bytes.size;
    }
}

void copy_stored(struct arena *arena, const struct onnx_model *model, struct pool *pool)
{
    char *next = room_for_all(arena, model, pool);
    for (int i = 0; i < model->stored.count; i++) {
        struct stored_tensor *stored = model->stored.items[i];
        read_bytes(stored, pool, next);
        stored->part = (struct file_part){.bytes = {next, stored->part.bytes.size}};
        next += stored->part.bytes.size;
    }
}
