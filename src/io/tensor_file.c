// Tells the formats of tensor files apart.
#include "io/tensor_file.h"

#include <string.h>
#include <strings.h>

#include "compiler/onnx/model.h"
#include "io/npy.h"
#include "os/file.h"

struct reading {
    struct arena *arena;
    struct bytes file;
    ingot_tensor tensor;
    const char *own_name;
    struct named_tensors tensors;
};

static void parse_npz(void *argument)
{
    struct reading *reading = argument;
    reading->tensors = npz_parse(reading->arena, reading->file);
}

static void parse_npy(void *argument)
{
    struct reading *reading = argument;
    reading->tensor = npy_parse(reading->arena, reading->file);
}

static void parse_tensor_proto(void *argument)
{
    struct reading *reading = argument;
    struct onnx_tensor tensor = onnx_read_tensor(reading->arena, reading->file.data, reading->file.size);
    reading->tensor = (ingot_tensor){tensor.type, tensor.rank, tensor.shape, (void *)tensor.data};
    reading->own_name = tensor.name;
}

bool has_file_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

struct named_tensors tensor_file_read(struct arena *arena, const char *path, const char **own_name)
{
    struct reading reading = {.arena = arena, .file = file_or_pipe_read(arena, path)};
    if (reading.file.size == 0)
        throw_error(INGOT_BAD_INPUT, "'%s' is empty", path);
    bool is_npz = npz_has_magic(reading.file);
    bool is_npy = npy_has_magic(reading.file) || has_file_extension(path, ".npy");
    struct error error = {0};
    if (!try_call(is_npz ? parse_npz : is_npy ? parse_npy : parse_tensor_proto, &reading, &error)) {
        bool was_meant = is_npz || is_npy || has_file_extension(path, ".pb");
        error_context(&error, "'%s'%s", path, was_meant ? "" : " is neither a .npy file nor an ONNX tensor");
        if (error.status == INGOT_BAD_MODEL)
            error.status = INGOT_BAD_INPUT;
        rethrow(&error);
    }
    if (!is_npz)
        LIST_PUSH(arena, &reading.tensors, {NULL, reading.tensor});
    if (own_name)
        *own_name = reading.own_name ?: "";
    return reading.tensors;
}

static bool is_valid(const ingot_tensor *tensor)
{
    int64_t count = 0;
    if (tensor->rank < 0 || tensor->rank > MAX_RANK || (tensor->rank && !tensor->shape) ||
        !count_elements(tensor->rank, tensor->shape, &count) || (count && !tensor->data))
        return false;
    for (int64_t i = 0; tensor->type == INGOT_STRING && i < count; i++)
        if (!((const char *const *)tensor->data)[i])
            return false;
    return true;
}

static void check_tensor(const char *path, const ingot_tensor *tensor)
{
    if (type_size(tensor->type) == 0)
        throw_error(INGOT_UNSUPPORTED, "cannot write '%s': expected numbers or strings, but the type is %s",
                    path, type_name(tensor->type));
    if (!is_valid(tensor))
        throw_error(INGOT_BAD_ARGUMENT, "cannot write '%s': the tensor's rank, shape or data is not valid",
                    path);
}

static void save(const char *path, const struct bytes *pieces, int count)
{
    struct error error = {0};
    if (!file_save(path, pieces, count, &error))
        rethrow(&error);
}

void tensor_file_write(struct arena *arena, const char *path, const ingot_tensor *tensor)
{
    check_tensor(path, tensor);
    struct bytes pieces[NPY_PIECES];
    npy_encode(arena, tensor, pieces);
    save(path, pieces, NPY_PIECES);
}

void tensor_archive_write(struct arena *arena, const char *path, const ingot_named_tensor *tensors,
                          size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!tensors[i].name)
            throw_error(INGOT_BAD_ARGUMENT, "cannot write '%s': tensor %zu has no name", path, i);
        check_tensor(path, &tensors[i].tensor);
    }
    struct bytes archive = npz_encode(arena, tensors, count);
    save(path, &archive, 1);
}
