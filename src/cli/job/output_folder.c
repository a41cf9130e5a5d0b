// Names each photo's file after the photo.
#include "job/output_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "files/output_files.h"
#include "files/result_format.h"

bool names_a_folder(const char *path)
{
    struct stat status;
    return path && (path[strlen(path) - 1] == '/' || (stat(path, &status) == 0 && S_ISDIR(status.st_mode)));
}

static char *path_in_folder(const struct arguments *arguments, const char *name)
{
    const char *folder = arguments->output;
    return format_text("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name);
}

char *output_folder_open(const struct arguments *arguments)
{
    struct stat output, input;
    for (size_t i = 0; i < arguments->photo_count && stat(arguments->output, &output) == 0; i++)
        if (stat(arguments->photos[i].path, &input) == 0 && input.st_dev == output.st_dev &&
            input.st_ino == output.st_ino)
            stop(EXIT_BAD_USAGE, "'%s' is a folder of this job's photos; give -o another", arguments->output);
    make_folder(arguments->output);
    AUTO_FREE char *name = arguments->shard_count > 1 ? format_text("results-%zu-of-%zu.jsonl",
                                                                    arguments->shard, arguments->shard_count)
                                                      : format_text("results.jsonl");
    char *path = path_in_folder(arguments, name);
    remove_link_or_device(path);
    return path;
}

// Without the folder that it was found in, if the job has just one. The end of a long path tells the most.
static const char *telling_part(const struct arguments *arguments, const char *photo)
{
    enum { MOST_BYTES = 180 };
    const struct operand *only = arguments->photo_count == 1 ? arguments->photos : NULL;
    if (only && only->kind == OPERAND_FOLDER && strncmp(photo, only->path, strlen(only->path)) == 0)
        photo += strlen(only->path);
    while (*photo == '/' || strncmp(photo, "./", 2) == 0)
        photo++;
    return photo + (strlen(photo) > MOST_BYTES ? strlen(photo) - MOST_BYTES : 0);
}

// Two shards may want one name at once, so they take turns by a hidden file. Whoever removes that has seen
// the name taken, so a shard that locks a new one will see the same.
static bool save_unless_taken(const char *path, const ingot_named_tensor *outputs, size_t count)
{
    const char *name = strrchr(path, '/') + 1;
    AUTO_FREE char *lock_path = format_text("%.*s.%s.lock", (int)(name - path), path, name);
    int lock = open(lock_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
    if (lock < 0)
        stop(EXIT_BAD_DATA, "cannot write '%s': %s", path, strerror(errno));
    flock(lock, LOCK_EX);
    struct stat status;
    bool is_free = lstat(path, &status) != 0;
    if (is_free)
        save_arrays(path, outputs, count);
    unlink(lock_path);
    close(lock);
    return is_free;
}

char *output_folder_save(const struct arguments *arguments, const char *photo,
                         const ingot_named_tensor *outputs, size_t count)
{
    // Of the stems that were taken. Names that are not UTF-8 all become underscores, so many may share one.
    static json_t *last_numbers;
    last_numbers = last_numbers ?: required(json_object());
    for (size_t i = 0; i < count; i++)
        check_is_array(&outputs[i]);
    AUTO_FREE char *name = safe_stem(telling_part(arguments, photo));
    AUTO_FREE char *stem = path_in_folder(arguments, name);
    const char *extension = count == 1 ? "npy" : "npz";
    for (json_int_t number = json_integer_value(json_object_get(last_numbers, name)) + 1;; number++) {
        char *path = number == 1 ? format_text("%s.%s", stem, extension)
                                 : format_text("%s_%lld.%s", stem, number, extension);
        if (number > 1)
            json_object_set_new(last_numbers, name, json_integer(number));
        if (save_unless_taken(path, outputs, count))
            return path;
        free(path);
    }
}
