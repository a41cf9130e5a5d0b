// The reader's limits, its files, and the pairs of text that several messages hold.
#include "compiler/onnx/reader.h"

#include <inttypes.h>

#include "compiler/ir/budget.h"

void reader_descend(struct reader *reader)
{
    if (++reader->nesting > ONNX_MAX_NESTING)
        throw_error(INGOT_LIMIT, "graphs or types are nested deeper than the limit of %d", ONNX_MAX_NESTING);
}

void reader_count_tensor(struct reader *reader, const struct onnx_tensor *tensor)
{
    int64_t limit = tensor_bytes_allowed(reader->model->file_bytes);
    reader->tensor_bytes += tensor->count * (int64_t)type_size(tensor->type);
    if (reader->tensor_bytes > limit)
        throw_error(INGOT_LIMIT,
                    "with '%s', the sparse and external tensors take %" PRId64 " bytes when dense, "
                    "over the limit of %" PRId64 " for files of this size",
                    tensor->name, reader->tensor_bytes, limit);
}

struct file_part reader_given_file(struct reader *reader, const char *path)
{
    const ingot_file *given = map_get_name(&reader->given_files, path);
    if (!given)
        throw_error(INGOT_IO_ERROR, "'%s' is not among the files that were given", path);
    reader->model->file_bytes += (int64_t)given->size;
    return (struct file_part){.bytes = {given->size ? given->bytes : "", given->size}};
}

struct file_part reader_add_file(struct reader *reader, const char *path, const struct open_file *file)
{
    const struct pinned_file *pinned = pin_file(reader->arena, path, file);
    LIST_PUSH(reader->arena, &reader->model->files, pinned);
    reader->model->file_bytes += (int64_t)file->size;
    return (struct file_part){pinned, pinned->mapping};
}

struct onnx_property read_property(struct reader *reader, const struct field *field)
{
    enum { KEY = 1, VALUE = 2 };
    struct onnx_property property = {"", ""};
    struct wire wire = field_message(field, "StringStringEntryProto");
    for (struct field part; wire_next(&wire, &part);) {
        if (part.number == KEY)
            property.key = field_string(reader->arena, &part);
        else if (part.number == VALUE)
            property.value = field_string(reader->arena, &part);
    }
    return property;
}
