// Walks through folders and lists.
#include "job/photo_walk.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

// ---- Folders ----

// One folder may hold millions of photos, so its names are packed: each follows a byte with its DT_ type.
struct open_folder {
    struct open_folder *outer;
    char *path, *packed;
    const char **names; // sorted
    size_t count, next;
    struct stat status;
};

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void read_names(struct open_folder *folder, DIR *directory)
{
    struct text packed;
    FILE *stream = text_start(&packed);
    for (const struct dirent *entry; errno = 0, entry = readdir(directory);) {
        // Hidden files are no photos, and macOS leaves a "._" file beside each one.
        if (entry->d_name[0] == '.')
            continue;
        fputc(entry->d_type, stream);
        fwrite(entry->d_name, 1, strlen(entry->d_name) + 1, stream);
        folder->count++;
    }
    if (errno)
        stop_unreadable(folder->path);
    folder->packed = text_finish(&packed);
    folder->names = allocate(folder->count, sizeof *folder->names);
    const char *name = folder->packed + 1;
    for (size_t i = 0; i < folder->count; i++, name += strlen(name) + 2)
        folder->names[i] = name;
    qsort(folder->names, folder->count, sizeof *folder->names, compare_names);
}

static bool is_being_walked(const struct open_folder *folder, const struct stat *status)
{
    while (folder && !(folder->status.st_dev == status->st_dev && folder->status.st_ino == status->st_ino))
        folder = folder->outer;
    return folder != NULL;
}

// False if it cannot be read. A link back to a folder around it is left alone.
static bool enter_folder(struct photo_walk *walk, const char *path)
{
    DIR *directory = opendir(path);
    if (!directory)
        return false;
    struct stat status = {0};
    fstat(dirfd(directory), &status);
    if (!is_being_walked(walk->folder, &status)) {
        struct open_folder *folder = allocate(1, sizeof *folder);
        size_t length = strlen(path);
        while (length && path[length - 1] == '/')
            length--;
        *folder = (struct open_folder){
            .outer = walk->folder, .path = required(strndup(path, length)), .status = status};
        read_names(folder, directory);
        walk->folder = folder;
    }
    closedir(directory);
    return true;
}

static void leave_folder(struct photo_walk *walk)
{
    struct open_folder *folder = walk->folder;
    walk->folder = folder->outer;
    free(folder->path);
    free(folder->packed);
    free(folder->names);
    free(folder);
}

static bool is_folder(const char *path, char type)
{
    struct stat status;
    if (type != DT_LNK && type != DT_UNKNOWN)
        return type == DT_DIR;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

// ---- Lists ----

static bool is_a_path(const char *text)
{
    struct stat status;
    return is_named_as_image(text) || (stat(text, &status) == 0 && !S_ISDIR(status.st_mode));
}

// For free(). Data sets put a label after each path, and spreadsheets put a path in quotes. Both may hold
// spaces, so the path is the longest start of the line that is named as an image or exists.
static char *path_in(const char *line)
{
    char *path = required(strdup(line));
    if (is_a_path(path))
        return path;
    for (size_t end = strlen(line); end > 0; end--) {
        if (!strchr(" \t,;", line[end]))
            continue;
        size_t quotes = end > 1 && line[0] == '"' && line[end - 1] == '"';
        *(char *)mempcpy(path, line + quotes, end - 2 * quotes) = '\0';
        if (is_a_path(path))
            return path;
    }
    return memcpy(path, line, strlen(line) + 1);
}

// ---- The walk. A step gives NULL if it came to no photo. ----

static char *step_in_folder(struct photo_walk *walk)
{
    struct open_folder *folder = walk->folder;
    if (folder->next == folder->count) {
        leave_folder(walk);
        return NULL;
    }
    const char *name = folder->names[folder->next++];
    char *path = format_text("%s/%s", folder->path, name);
    bool is_inner = is_folder(path, name[-1]);
    if (is_inner ? !enter_folder(walk, path) : is_named_as_image(name))
        return path;
    walk->passed_over += !is_inner;
    free(path);
    return NULL;
}

static char *step_to_operand(struct photo_walk *walk)
{
    walk->at_end = walk->next_operand == walk->arguments->photo_count;
    if (walk->at_end)
        return NULL;
    const struct operand *operand = &walk->arguments->photos[walk->next_operand++];
    if (operand->kind == OPERAND_LIST)
        walk->list = lines_open(operand->path);
    if (operand->kind == OPERAND_FOLDER && !enter_folder(walk, operand->path))
        stop_unreadable(operand->path);
    return operand->kind == OPERAND_PHOTO ? required(strdup(operand->path)) : NULL;
}

static char *next_of_any_shard(struct photo_walk *walk, bool wait)
{
    char *path = NULL;
    while (!path && !walk->at_end) {
        if (!walk->list.path) {
            path = walk->folder ? step_in_folder(walk) : step_to_operand(walk);
            continue;
        }
        const char *line = lines_next(&walk->list, wait);
        if (line)
            path = !*line ? NULL : walk->list.uses_nuls ? required(strdup(line)) : path_in(line);
        else if (walk->list.at_end)
            lines_close(&walk->list);
        else
            break;
    }
    return path;
}

char *photo_walk_next(struct photo_walk *walk, bool wait)
{
    char *path;
    while ((path = next_of_any_shard(walk, wait)) &&
           walk->found++ % walk->arguments->shard_count != walk->arguments->shard)
        free(path);
    return path;
}

void photo_walk_close(struct photo_walk *walk)
{
    while (walk->folder)
        leave_folder(walk);
    if (walk->list.path)
        lines_close(&walk->list);
}
