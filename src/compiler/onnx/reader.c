// The reader's limits, its files, and the pairs of text that several messages hold.
#include "compiler/onnx/reader.h"

#include <inttypes.h>

#include "compiler/ir/budget.h"
#include "kernels/cancel.h"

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

struct bytes reader_given_file(struct reader *reader, const char *path)
{
    const ingot_file *given = map_get_name(&reader->given_files, path);
    if (!given)
        throw_error(INGOT_IO_ERROR, "'%s' is not among the files that were given", path);
    return (struct bytes){given->size ? given->bytes : "", given->size};
}

struct onnx_file reader_add_file(struct reader *reader, const char *path, const struct open_file *file)
{
    struct onnx_file added = {.path = arena_text(reader->arena, path), .status = file->status};
    added.bytes = (struct bytes){reserve_pages(reader->arena, file->size, reader->only_outline), file->size};
    added.mapping = file_map(reader->arena, file);
    LIST_PUSH(reader->arena, &reader->model->files, added);
    return added;
}

void reader_fetch(const struct open_file *file, struct bytes room, size_t offset, size_t size)
{
    enum { CHUNK_BYTES = 4 << 20 }; // between looks for a cancel
    for (size_t end = offset + size, part; offset < end; offset += part) {
        throw_if_cancelled();
        part = end - offset < CHUNK_BYTES ? end - offset : CHUNK_BYTES;
        file_read_part(file, offset, part, (char *)room.data + offset);
    }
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
