// Tells operands apart, and walks through folders and lists.
#include "photo_walk.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ingot/image.h>

// ---- Operands ----

// `extensions` is in the form ".png.webp.".
static bool has_extension(const char *path, const char *extensions)
{
    const char *dot = strrchr(path, '.');
    if (!dot || !dot[1])
        return false;
    for (const char *at = extensions; (at = strcasestr(at, dot)); at++)
        if (at[strlen(dot)] == '.')
            return true;
    return false;
}

// Formats that Ingot lacks count too, so that they are reported and not passed over.
static bool is_named_as_image(const char *path)
{
    return has_extension(path,
                         ".jpg.jpeg.jpe.jfif.png.webp.avif.bmp.gif.heic.heif.jp2.jxl.pgm.pnm.ppm.tif.tiff.");
}

static enum operand_kind kind_of(const char *path)
{
    struct stat status = {0};
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return OPERAND_FOLDER;
    if (strcmp(path, "-") == 0 || has_extension(path, ".txt.lst.list."))
        return OPERAND_LIST;
    if (is_named_as_image(path))
        return OPERAND_PHOTO;
    bool holds_image =
        S_ISREG(status.st_mode) && !has_extension(path, ".npy.pb.") &&
        ingot_image_place(&(ingot_image){.name = path}, NULL, NULL, &(ingot_placement){0}) == INGOT_OK;
    return holds_image ? OPERAND_PHOTO : OPERAND_TENSOR;
}

// Names and paths may both hold '=', so the split is where the rest is a file that exists.
static const char *find_path(const char *argument)
{
    if (access(argument, F_OK) == 0)
        return argument;
    const char *first = strchr(argument, '=');
    for (const char *equals = first; equals; equals = strchr(equals + 1, '='))
        if (access(equals + 1, F_OK) == 0)
            return equals + 1;
    return first ? first + 1 : argument;
}

struct operand operand_parse(const char *argument)
{
    const char *path = find_path(argument);
    char *name = path == argument ? NULL : required(strndup(argument, (size_t)(path - 1 - argument)));
    return (struct operand){kind_of(path), name, path};
}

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
    size_t size = 0;
    FILE *stream = required(open_memstream(&folder->packed, &size));
    for (const struct dirent *entry; errno = 0, entry = readdir(directory);) {
        // Hidden files are no photos, and macOS leaves a "._" file beside each one.
        if (entry->d_name[0] == '.')
            continue;
        fputc(entry->d_type, stream);
        fwrite(entry->d_name, 1, strlen(entry->d_name) + 1, stream);
        folder->count++;
    }
    if (errno || ferror(stream) || fclose(stream) != 0)
        stop_unreadable(folder->path);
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
    walk->at_end = walk->next_operand == walk->operand_count;
    if (walk->at_end)
        return NULL;
    const struct operand *operand = &walk->operands[walk->next_operand++];
    if (operand->kind == OPERAND_LIST)
        walk->list = lines_open(operand->path);
    if (operand->kind == OPERAND_FOLDER && !enter_folder(walk, operand->path))
        stop_unreadable(operand->path);
    return operand->kind == OPERAND_PHOTO ? required(strdup(operand->path)) : NULL;
}

char *photo_walk_next(struct photo_walk *walk, bool wait)
{
    char *path = NULL;
    while (!path && !walk->at_end) {
        if (!walk->list.path) {
            path = walk->folder ? step_in_folder(walk) : step_to_operand(walk);
            continue;
        }
        const char *line = lines_next(&walk->list, wait);
        if (line)
            path = *line ? required(strdup(line)) : NULL;
        else if (walk->list.at_end)
            lines_close(&walk->list);
        else
            break;
    }
    return path;
}

void photo_walk_close(struct photo_walk *walk)
{
    while (walk->folder)
        leave_folder(walk);
    if (walk->list.path)
        lines_close(&walk->list);
}
