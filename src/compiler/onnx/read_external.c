// Finds a tensor's external data, which must lie inside the model's folder.
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "compiler/onnx/reader.h"

void read_external_entry(struct reader *reader, const struct field *field, struct external *external)
{
    struct onnx_property entry = read_property(reader, field);
    if (strcmp(entry.key, "location") == 0)
        external->location = entry.value;
    else if (strcmp(entry.key, "offset") == 0)
        external->offset = entry.value;
    else if (strcmp(entry.key, "length") == 0)
        external->length = entry.value;
}

// Resolves "." and ".." by name, so that ".." after a link cannot lead elsewhere.
static const char *external_path(struct reader *reader, const char *tensor, const char *location)
{
    const char *start =
        reader->data_folder ? arena_format(reader->arena, "%s/", reader->data_folder) : reader->path;
    const char *slash = strrchr(start, '/');
    struct text path = {.arena = reader->arena};
    text_append(&path, start, slash ? (size_t)(slash - start) + 1 : 0);
    size_t folder = path.length;
    bool inside = location[0] != '/';
    for (const char *part = location; *part && inside; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        if (length == 2 && strncmp(part, "..", 2) == 0) {
            inside = path.length > folder;
            while (inside && --path.length > folder && path.data[path.length] != '/')
                continue;
        } else if (length != 1 || part[0] != '.') {
            text_append(&path, "/", path.length > folder);
            text_append(&path, part, length);
        }
        part += length;
    }
    if (!inside || path.length == folder)
        throw_error(
            INGOT_BAD_MODEL,
            "the external data of tensor '%s' must be a file inside the model's folder, but is at '%s'",
            tensor, location);
    return arena_string(reader->arena, path.data, path.length);
}

static bool lies_under(const char *path, const char *folder)
{
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && path[length] == '/';
}

// Hugging Face's cache links both a model and its data into one other folder.
static struct file_part open_external(struct reader *reader, const char *tensor, const char *path)
{
    struct arena *arena = child_arena(reader->arena);
    const char *real = real_path(arena, path);
    if (!lies_under(real, real_path(arena, reader->data_folder ?: folder_of(arena, reader->path))) &&
        !(reader->path && lies_under(real, folder_of(arena, real_path(arena, reader->path)))))
        throw_error(
            INGOT_BAD_MODEL,
            "the external data of tensor '%s' must be a file inside the model's folder, but a link on the "
            "way to '%s' leads out of it; put the file itself there",
            tensor, path);
    struct open_file file = file_open(arena, real);
    struct file_part whole = reader_add_file(reader, path, &file);
    arena_free(arena);
    return whole;
}

static const struct file_part *external_file(struct reader *reader, const char *tensor, const char *path)
{
    struct file_part *whole = map_get_name(&reader->external_files, path);
    if (whole)
        return whole;
    whole = NEW(reader->arena, struct file_part);
    *whole =
        reader->given_files.count ? reader_given_file(reader, path) : open_external(reader, tensor, path);
    map_put_name(reader->arena, &reader->external_files, path, whole);
    return whole;
}

static size_t external_number(const struct onnx_tensor *tensor, const char *key, const char *text)
{
    char *end = NULL;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    if (errno || end == text || *end || number < 0)
        throw_error(INGOT_BAD_MODEL,
                    "expected a count of bytes as the external %s of tensor '%s', but found '%s'", key,
                    tensor->name, text);
    return (size_t)number;
}

struct file_part find_external(struct reader *reader, const struct onnx_tensor *tensor,
                               const struct external *external, size_t usual_length)
{
    if (!reader->path && !reader->data_folder)
        throw_error(
            INGOT_BAD_MODEL,
            "tensor '%s' keeps its data in the external file '%s', which can be found only when a model is "
            "loaded by its path, or with a data folder",
            tensor->name, external->location);
    const char *path = external_path(reader, tensor->name, external->location);
    const struct file_part *file = external_file(reader, tensor->name, path);
    size_t offset = external->offset ? external_number(tensor, "offset", external->offset) : 0;
    size_t length = external->length ? external_number(tensor, "length", external->length) : 0;
    if (length == 0)
        length = usual_length;
    if (offset > file->bytes.size || length > file->bytes.size - offset)
        throw_error(
            INGOT_BAD_MODEL,
            "expected %zu bytes of tensor '%s' at offset %zu of '%s', but that file has only %zu bytes",
            length, tensor->name, offset, path, file->bytes.size);
    reader_count_tensor(reader, tensor);
    return (struct file_part){file->file, {(const char *)file->bytes.data + offset, length}};
}
