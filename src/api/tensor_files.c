// The public calls that read and write tensor files.
#include <string.h>

#include "api/status.h"
#include "base/types.h"
#include "io/tensor_file.h"

// One allocation holds all that ingot_tensor_read() hands over.
struct owned_tensor {
    ingot_tensor tensor;
    int64_t shape[MAX_RANK];
    _Alignas(64) char data[]; // the elements, and then the text of any strings
};

struct transfer {
    struct arena arena;
    const char *path;
    const ingot_tensor *source;
    ingot_tensor **result;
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

static void read_tensor_file(void *argument)
{
    struct transfer *transfer = argument;
    ingot_tensor tensor = tensor_file_read(&transfer->arena, transfer->path);
    int64_t count = 0;
    count_elements(tensor.rank, tensor.shape, &count);
    size_t bytes = (size_t)count * type_size(tensor.type);

    struct owned_tensor *owned = handover_alloc(sizeof *owned + bytes + bytes_of_text(&tensor, count));
    if (!owned)
        abandon(INGOT_NO_MEMORY, "out of memory for the %zu bytes of '%s'", bytes, transfer->path);
    for (int axis = 0; axis < tensor.rank; axis++)
        owned->shape[axis] = tensor.shape[axis];
    if (bytes)
        memcpy(owned->data, tensor.data, bytes);
    if (tensor.type == INGOT_STRING)
        move_strings((const char **)owned->data, count, owned->data + bytes);
    owned->tensor = (ingot_tensor){tensor.type, tensor.rank, owned->shape, owned->data};
    *transfer->result = &owned->tensor;
}

static void write_tensor_file(void *argument)
{
    struct transfer *transfer = argument;
    tensor_file_write(&transfer->arena, transfer->path, transfer->source);
}

static ingot_status perform(void (*work)(void *argument), struct transfer *transfer)
{
    struct error error = {0};
    bool done = attempt(work, transfer, &error);
    arena_free(&transfer->arena);
    return done ? INGOT_OK : api_fail(&error);
}

ingot_status ingot_tensor_read(const char *path, ingot_tensor **tensor)
{
    if (!path || !tensor)
        return api_refuse(INGOT_BAD_ARGUMENT, "ingot_tensor_read needs a path and a place for the tensor");
    *tensor = NULL;
    return perform(read_tensor_file, &(struct transfer){.path = path, .result = tensor});
}

ingot_status ingot_tensor_write(const char *path, const ingot_tensor *tensor)
{
    if (!path || !tensor)
        return api_refuse(INGOT_BAD_ARGUMENT, "ingot_tensor_write needs a path and a tensor");
    return perform(write_tensor_file, &(struct transfer){.path = path, .source = tensor});
}
