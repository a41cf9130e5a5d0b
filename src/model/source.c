// Reads a model from its source, and keeps what is needed to read it again.
#include "model/source.h"

#include <stdlib.h>
#include <string.h>

#include "model/private_copy.h"

enum { SMALL_MODEL_BYTES = 4 << 20 };

// ---- Loading ----

struct opened_source open_source(struct arena *scratch, struct model_source given)
{
    struct opened_source source = {.given = given, .scratch = scratch};
    if (given.path)
        source.onnx = onnx_read_file(scratch, given.path);
    else if (given.files)
        source.onnx = onnx_read_files(scratch, given.files, given.file_count);
    else
        source.onnx = onnx_read_bytes(scratch, given.bytes.data, given.bytes.size);
    return source;
}

// One that was deleted, or replaced by another file, has been read and copied as it was.
void check_source_unchanged(const struct opened_source *source)
{
    for (int i = 0; source->given.path && i < source->onnx->files.count; i++) {
        const struct onnx_file *file = &source->onnx->files.items[i];
        struct file_status now = path_status(file->path);
        if (is_same_file(&file->status, &now) && !is_unchanged_file(&file->status, &now))
            throw_error(INGOT_IO_ERROR, "'%s' was written to while the model was being loaded", file->path);
    }
}

// ---- Keeping ----

static bool is_large_on_disk(const struct opened_source *source)
{
    return source->given.path && source->onnx->file_bytes > SMALL_MODEL_BYTES;
}

static bool may_copy_to_disk(void)
{
    const char *setting = getenv("INGOT_MODEL_COPY");
    return !setting || strcmp(setting, "0") != 0;
}

// Their bytes are still the source's.
static struct kept_source list_files(struct arena *arena, const struct opened_source *source)
{
    const struct model_source *given = &source->given;
    int count = given->path ? source->onnx->files.count : given->files ? (int)given->file_count : 1;
    struct onnx_file *files = NEW_ARRAY(arena, struct onnx_file, count);
    for (int i = 0; i < count; i++) {
        if (given->path)
            files[i] = source->onnx->files.items[i];
        else if (given->files)
            files[i] = (struct onnx_file){given->files[i].name,
                                          .bytes = {given->files[i].bytes, given->files[i].size}};
        else
            files[i].bytes = given->bytes;
        files[i].path = files[i].path ? arena_text(arena, files[i].path) : NULL;
    }
    return (struct kept_source){KEPT_IN_MEMORY, count, files, NULL};
}

static void copy_into_memory(struct arena *arena, struct kept_source *kept)
{
    for (struct onnx_file *file = kept->files; file < kept->files + kept->file_count; file++)
        file->bytes.data = arena_copy(arena, file->bytes.data, file->bytes.size);
}

void prepare_to_keep(struct arena *arena, struct opened_source *source)
{
    source->kept = list_files(arena, source);
    if (!is_large_on_disk(source) && !source->given.files)
        copy_into_memory(arena, &source->kept);
    if (is_large_on_disk(source) && may_copy_to_disk())
        source->copying = private_copy_begin(source->scratch, source->kept.files, source->kept.file_count);
}

struct kept_source keep_source(struct arena *arena, struct opened_source *source, bool certain)
{
    struct kept_source kept = source->kept;
    if (!is_large_on_disk(source))
        return kept;
    const char *obstacle =
        source->copying ? private_copy_end(source->copying, arena) : "INGOT_MODEL_COPY is 0";
    if (!obstacle) {
        kept.how = KEPT_ON_DISK;
    } else if (certain) {
        copy_into_memory(arena, &kept);
    } else {
        kept.how = KEPT_AS_PATHS;
        kept.why_not_copied = obstacle;
        kept.files[0].path = absolute_path(arena, source->given.path);
    }
    return kept;
}

// ---- Reading again ----

static bool is_as_it_was(const char *path, const struct onnx_file *file)
{
    struct file_status now = path_status(path);
    return is_unchanged_file(&file->status, &now);
}

static const struct onnx_model *reread_paths(struct arena *arena, const struct kept_source *kept)
{
    const char *path = kept->files[0].path;
    const struct onnx_model *onnx = is_as_it_was(path, kept->files) ? onnx_read_file(arena, path) : NULL;
    bool same = onnx && onnx->files.count == kept->file_count;
    for (int i = 0; i < kept->file_count && same; i++)
        same = is_unchanged_file(&kept->files[i].status, &onnx->files.items[i].status);
    if (!same)
        throw_error(
            INGOT_IO_ERROR,
            "these inputs need the model to be compiled again, but '%s' has changed since it was loaded, and "
            "no copy was made: %s",
            path, kept->why_not_copied);
    return onnx;
}

static void release_pages(void *argument)
{
    const struct onnx_file *file = argument;
    discard_pages(file->bytes);
}

const struct onnx_model *reread_source(struct arena *arena, const struct kept_source *kept)
{
    if (kept->how == KEPT_AS_PATHS)
        return reread_paths(arena, kept);
    ingot_file *files = NEW_ARRAY(arena, ingot_file, kept->file_count);
    for (int i = 0; i < kept->file_count; i++)
        files[i] = (ingot_file){kept->files[i].path, kept->files[i].bytes.data, kept->files[i].bytes.size};
    struct onnx_model *onnx = NEW(arena, struct onnx_model);
    *onnx = *onnx_read_files(arena, files, (size_t)kept->file_count);
    // The compiler gives back the pages of a model's mapped files as it goes, and the arena gives back the
    // rest.
    for (int i = 0; i < kept->file_count && kept->how == KEPT_ON_DISK; i++) {
        LIST_PUSH(arena, &onnx->files, {kept->files[i].path, .bytes = kept->files[i].bytes});
        arena_defer(arena, release_pages, &kept->files[i]);
    }
    return onnx;
}
