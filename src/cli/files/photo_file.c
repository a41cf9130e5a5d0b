// Reads a photo whole. A mapping would end the program if the file shrank meanwhile.
#include "files/photo_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_PHOTO = 1 << 30 }; // bytes

static struct photo_file read_open_file(int descriptor, int64_t size)
{
    struct photo_file file = {.data = required(malloc((size_t)size + 1))};
    for (ssize_t count = 1; count > 0 && file.size < size; file.size += count) {
        count = TEMP_FAILURE_RETRY(read(descriptor, file.data + file.size, (size_t)(size - file.size)));
        if (count < 0) {
            char *error = format_text("cannot read it: %m");
            free(file.data);
            return (struct photo_file){.error = error};
        }
    }
    file.data[file.size] = '\0';
    return file;
}

struct photo_file photo_file_read(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    struct photo_file file = {0};
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        file.error = format_text("cannot read it: %m");
    else if (!S_ISREG(status.st_mode))
        file.error = format_text("it is %s", S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
    else if (status.st_size > LARGEST_PHOTO)
        file.error =
            format_text("it has %lld bytes, over the limit of %d", (long long)status.st_size, LARGEST_PHOTO);
    else
        file = read_open_file(descriptor, status.st_size);
    if (descriptor >= 0)
        close(descriptor);
    return file;
}

ingot_tensor photo_file_tensor(const struct photo_file *file)
{
    return (ingot_tensor){INGOT_UINT8, 1, &file->size, file->data};
}
