// Reads a model from its source, and keeps what is needed to read it again.
#include "api/source.h"

#include <limits.h>
#include <unistd.h>

enum { SMALL_MODEL_BYTES = 4 << 20 };

const struct onnx_model *read_source(struct arena *arena, struct model_source source,
                                     enum onnx_weights weights)
{
    if (source.files)
        return onnx_read_files(arena, source.files, source.file_count);
    if (source.path)
        return onnx_read_file(arena, source.path, weights);
    return onnx_read_bytes(arena, source.bytes.data, source.bytes.size, weights);
}

struct kept_source keep_source(struct arena *arena, struct model_source source, const struct onnx_model *onnx,
                               bool certain)
{
    size_t bytes = 0;
    for (int i = 0; i < onnx->files.count; i++)
        bytes += onnx->files.items[i].bytes.size;
    if (certain || !source.path || bytes <= SMALL_MODEL_BYTES)
        return (struct kept_source){.copy = read_source(arena, source, ONNX_COPY)};

    // Links are not resolved: external data is found beside the path as it was given.
    char folder[PATH_MAX];
    bool relative = source.path[0] != '/' && getcwd(folder, sizeof folder);
    struct kept_source kept = {
        .path = arena_format(arena, "%s%s%s", relative ? folder : "", relative ? "/" : "", source.path),
        .file_count = onnx->files.count,
        .files = NEW_ARRAY(arena, struct stat, onnx->files.count)};
    for (int i = 0; i < kept.file_count; i++)
        stat(onnx->files.items[i].path, &kept.files[i]);
    return kept;
}

static bool is_unchanged(const char *path, const struct stat *then)
{
    struct stat now;
    return stat(path, &now) == 0 && now.st_dev == then->st_dev && now.st_ino == then->st_ino &&
           now.st_size == then->st_size && now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

const struct onnx_model *reread_source(struct arena *arena, const struct kept_source *kept)
{
    if (kept->copy)
        return kept->copy;
    const struct onnx_model *onnx =
        is_unchanged(kept->path, kept->files) ? onnx_read_file(arena, kept->path, ONNX_BORROW) : NULL;
    bool same = onnx && onnx->files.count == kept->file_count;
    for (int i = 0; i < kept->file_count && same; i++)
        same = is_unchanged(onnx->files.items[i].path, &kept->files[i]);
    if (!same)
        abandon(INGOT_IO_ERROR,
                "these inputs need the model to be compiled again, but '%s' has changed since it was loaded",
                kept->path);
    return onnx;
}
