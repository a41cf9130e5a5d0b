// Reads a pinned file by its path while that leads to it, and otherwise through its mapping.
#include "os/pinned_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

struct pinned_file *pin_file(struct arena *arena, const char *path, const struct open_file *file)
{
    struct pinned_file *pinned = NEW(arena, struct pinned_file);
    *pinned = (struct pinned_file){arena_text(arena, path), file->status, file_map(arena, file)};
    return pinned;
}

bool pinned_file_was_written(const struct pinned_file *file)
{
    struct file_status now = path_status(file->path);
    return is_same_file(&file->status, &now) && !is_unchanged_file(&file->status, &now);
}

int pinned_file_open(const struct pinned_file *file)
{
    struct stat status;
    int descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor >= 0 && fstat(descriptor, &status) == 0 && status.st_dev == file->status.device &&
        status.st_ino == file->status.inode)
        return descriptor;
    pinned_file_close(descriptor);
    return -1;
}

void pinned_file_close(int descriptor)
{
    if (descriptor >= 0)
        close(descriptor);
}

static int read_through_pipe(struct bytes part, char *target)
{
    int ends[2], failure = 0;
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return errno;
    for (size_t done = 0; done < part.size && !failure;) {
        ssize_t count = write(ends[1], (const char *)part.data + done, part.size - done);
        if (count < 0 || read(ends[0], target + done, (size_t)count) != count)
            failure = errno == EFAULT ? ENODATA : errno;
        done += (size_t)count;
    }
    close(ends[0]);
    close(ends[1]);
    discard_pages(part);
    return failure;
}

int pinned_file_read(const struct pinned_file *file, int descriptor, struct bytes part, void *target)
{
    if (descriptor < 0)
        return read_through_pipe(part, target);
    off_t start = (const char *)part.data - (const char *)file->mapping.data;
    for (size_t done = 0; done < part.size;) {
        ssize_t count = TEMP_FAILURE_RETRY(
            pread(descriptor, (char *)target + done, part.size - done, start + (off_t)done));
        if (count <= 0)
            return count ? errno : ENODATA;
        done += (size_t)count;
    }
    return 0;
}
