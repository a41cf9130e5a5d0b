// The public calls that read and write tensor files.
#include <string.h>

#include "base/status.h"
#include "base/types.h"
#include "io/tensor_file.h"
#include "memory/public.h"

struct transfer {
    struct arena arena;
    const char *path;
    const ingot_tensor *source;
    const ingot_named_tensor *sources;
    size_t count;
    ingot_tensor **tensor;
    ingot_named_tensor **tensors;
};

static size_t bytes_of_text(const ingot_tensor *tensor, int64_t count)
{
    size_t bytes = 0;
    for (int64_t i = 0; tensor->type == INGOT_STRING && i < count; i++)
        bytes += strlen(((const char *const *)tensor->data)[i]) + 1;
    return bytes;
}

static void move_strings(const char **strings, int64_t count, char *room)
{
    for (int64_t i = 0; i < count; i++) {
        char *end = stpcpy(room, strings[i]);
        strings[i] = room;
        room = end + 1;
    }
}

static size_t whole_lines(size_t bytes)
{
    return (size_t)round_up((int64_t)bytes, LINE_BYTES);
}

// Copies its elements, the text of any strings, its shape and its name to `room`, unless that is NULL.
// Returns the bytes that they take.
static size_t move_tensor(ingot_named_tensor *named, char *room)
{
    ingot_tensor *tensor = &named->tensor;
    int64_t count = 0;
    count_elements(tensor->rank, tensor->shape, &count);
    size_t bytes = (size_t)count * type_size(tensor->type),
           shape_bytes = (size_t)tensor->rank * sizeof *tensor->shape;
    size_t shape_at = whole_lines(bytes + bytes_of_text(tensor, count));
    if (room) {
        tensor->data = bytes ? memcpy(room, tensor->data, bytes) : room;
        if (tensor->type == INGOT_STRING)
            move_strings(tensor->data, count, room + bytes);
        tensor->shape = shape_bytes ? memcpy(room + shape_at, tensor->shape, shape_bytes) : room + shape_at;
        if (named->name)
            move_strings(&named->name, 1, room + shape_at + shape_bytes);
    }
    return whole_lines(shape_at + shape_bytes + (named->name ? strlen(named->name) + 1 : 0));
}

// One allocation holds all that is handed over. It starts with `head_bytes` for the caller.
static void *move_tensors(struct named_tensors tensors, size_t head_bytes, const char *path)
{
    size_t bytes = whole_lines(head_bytes);
    for (int i = 0; i < tensors.count; i++)
        bytes += move_tensor(&tensors.items[i], NULL);
    char *memory = public_alloc(bytes);
    if (!memory)
        throw_error(INGOT_NO_MEMORY, "out of memory for the %zu bytes of '%s'", bytes, path);
    char *next = memory + whole_lines(head_bytes);
    for (int i = 0; i < tensors.count; i++)
        next += move_tensor(&tensors.items[i], next);
    return memory;
}

static void read_tensor_file(void *argument)
{
    struct transfer *transfer = argument;
    struct named_tensors tensors = tensor_file_read(&transfer->arena, transfer->path, NULL);
    if (tensors.count > 1)
        throw_error(INGOT_BAD_INPUT, "expected one tensor, but '%s' holds %d", transfer->path, tensors.count);
    *transfer->tensor = move_tensors(tensors, sizeof(ingot_tensor), transfer->path);
    **transfer->tensor = tensors.items->tensor;
}

static void read_tensor_archive(void *argument)
{
    struct transfer *transfer = argument;
    struct named_tensors tensors = tensor_file_read(&transfer->arena, transfer->path, NULL);
    size_t bytes = (size_t)tensors.count * sizeof *tensors.items;
    *transfer->tensors = move_tensors(tensors, bytes, transfer->path);
    memcpy(*transfer->tensors, tensors.items, bytes);
    transfer->count = (size_t)tensors.count;
}

static void write_tensor_archive(void *argument)
{
    struct transfer *transfer = argument;
    tensor_archive_write(&transfer->arena, transfer->path, transfer->sources, transfer->count);
}

static void write_tensor_file(void *argument)
{
    struct transfer *transfer = argument;
    tensor_file_write(&transfer->arena, transfer->path, transfer->source);
}

static ingot_status perform(void (*work)(void *argument), struct transfer *transfer)
{
    struct error error = {0};
    bool done = try_call(work, transfer, &error);
    arena_free(&transfer->arena);
    return done ? INGOT_OK : api_fail(&error);
}

ingot_status ingot_tensor_read(const char *path, ingot_tensor **tensor)
{
    if (!path || !tensor)
        return api_refuse(INGOT_BAD_ARGUMENT, "ingot_tensor_read needs a path and a place for the tensor");
    *tensor = NULL;
    return perform(read_tensor_file, &(struct transfer){.path = path, .tensor = tensor});
}

ingot_status ingot_tensor_write(const char *path, const ingot_tensor *tensor)
{
    if (!path || !tensor)
        return api_refuse(INGOT_BAD_ARGUMENT, "ingot_tensor_write needs a path and a tensor");
    return perform(write_tensor_file, &(struct transfer){.path = path, .source = tensor});
}

ingot_status ingot_tensors_read(const char *path, ingot_named_tensor **tensors, size_t *count)
{
    if (!path || !tensors || !count)
        return api_refuse(INGOT_BAD_ARGUMENT,
                          "ingot_tensors_read needs a path, and places for the tensors and their count");
    *tensors = NULL;
    struct transfer transfer = {.path = path, .tensors = tensors};
    ingot_status status = perform(read_tensor_archive, &transfer);
    *count = transfer.count;
    return status;
}

ingot_status ingot_tensors_write(const char *path, const ingot_named_tensor *tensors, size_t count)
{
    if (!path || (count && !tensors))
        return api_refuse(INGOT_BAD_ARGUMENT, "ingot_tensors_write needs a path and tensors");
    return perform(write_tensor_archive,
                   &(struct transfer){.path = path, .sources = tensors, .count = count});
}
