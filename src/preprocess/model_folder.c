// Finds and reads the files beside a model.
#include "preprocess/model_folder.h"

#include <string.h>

#include "os/file.h"

enum { LARGEST_TEXT = 64 << 20 }; // bytes

const char *folder_of_file(struct arena *arena, const char *path)
{
    return arena_string(arena, path, (size_t)(file_name_of(path) - path));
}

static void add_folder(struct arena *arena, folder_list *folders, const char *folder)
{
    LIST_PUSH(arena, folders, folder);
    const char *bare = arena_string(arena, folder, *folder ? strlen(folder) - 1 : 0);
    if (strcmp(file_name_of(bare), "onnx") == 0)
        LIST_PUSH(arena, folders, folder_of_file(arena, bare));
}

// In Hugging Face's cache the model itself is a link to a folder of nameless files, so its own folder's real
// name counts before that.
folder_list folders_of_model(struct arena *arena, const char *path)
{
    folder_list folders = {0};
    add_folder(arena, &folders, folder_of_file(arena, path));
    const char *real = find_real_path(arena, folder_of(arena, path));
    if (real)
        add_folder(arena, &folders, arena_format(arena, "%s/", real));
    real = find_real_path(arena, path);
    if (real)
        add_folder(arena, &folders, folder_of_file(arena, real));
    return folders;
}

// A link that leads nowhere counts, so that it is reported.
const char *file_in(struct arena *arena, const char *folder, const char *name)
{
    const char *path = arena_format(arena, "%s%s", folder, name);
    if (path_status(path).kind == FILE_SPECIAL)
        throw_error(INGOT_IO_ERROR, "cannot read '%s': it is not a regular file", path);
    return has_entry(path) ? path : NULL;
}

char *read_text_file(struct arena *arena, const char *path)
{
    static const char mark[] = "\xef\xbb\xbf";
    if (path_status(path).size > LARGEST_TEXT)
        throw_error(INGOT_LIMIT, "'%s' is over the limit of %d bytes", path, LARGEST_TEXT);
    struct bytes file = file_or_pipe_read(arena, path);
    char *text = arena_string(arena, file.data ?: "", file.size);
    if (strlen(text) < file.size) {
        int line = 1;
        for (const char *at = text; *at; at++)
            line += *at == '\n';
        throw_error(INGOT_BAD_INPUT, "line %d of '%s' is not UTF-8 text; save the file as UTF-8", line, path);
    }
    return text + (strncmp(text, mark, strlen(mark)) == 0 ? strlen(mark) : 0);
}

// Jansson stops after a word that it does not know, or after the sign before one.
static const char *number_that_json_lacks(const char *text, const json_error_t *error)
{
    if (strstr(error->text, "near 'NaN'"))
        return "NaN";
    bool is_signed = strncmp(text + error->position, "Infinity", strlen("Infinity")) == 0;
    return is_signed || strstr(error->text, "near 'Infinity'") ? "Infinity" : NULL;
}

json_t *parse_json(struct arena *arena, const char *path, const char *text)
{
    json_error_t error;
    json_t *value = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    if (value || json_error_code(&error) == json_error_out_of_memory)
        return keep_json(arena, value);
    const char *word = number_that_json_lacks(text, &error);
    if (word)
        throw_error(INGOT_BAD_INPUT,
                    "line %d of '%s' holds %s, which Python writes but JSON does not allow; put null or a "
                    "number in its place",
                    error.line, path, word);
    throw_error(INGOT_BAD_INPUT, "line %d of '%s' is not JSON in UTF-8: %s", error.line, path, error.text);
}

json_t *read_json_with(struct arena *arena, const char *path, const char *word)
{
    const char *text = path ? read_text_file(arena, path) : "";
    return strstr(text, word) ? parse_json(arena, path, text) : NULL;
}
