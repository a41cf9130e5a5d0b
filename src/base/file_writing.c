// Writing a file whole or not at all. The static functions leave the cause of a failure in errno.
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"

enum { MOST_LINKS = 40, LONGEST_STEM = 200 }; // a stem leaves room in NAME_MAX for a partial file's ending

struct contents {
    const struct bytes *pieces;
    int piece_count;
    const struct stat *like; // whose mode and owner the file takes, or NULL
    bool durable;
};

static bool write_all(int descriptor, struct bytes bytes)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(write(descriptor, (const char *)bytes.data + done, bytes.size - done));
        if (count < 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

static bool write_and_close(int descriptor, const struct contents *contents)
{
    bool written = true;
    for (int i = 0; i < contents->piece_count && written; i++)
        written = write_all(descriptor, contents->pieces[i]);
    written = written && (!contents->durable || fsync(descriptor) == 0 || errno == EINVAL);
    return close(descriptor) == 0 && written;
}

// With its last slash.
static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

static bool fits_a_path(int length)
{
    if (length >= PATH_MAX)
        errno = ENAMETOOLONG;
    return length < PATH_MAX;
}

// The name may be taken, since processes in different containers can have one id.
static int create_partial(char partial[PATH_MAX], const char *path, mode_t mode)
{
    static atomic_uint serial;
    int descriptor;
    do {
        if (!fits_a_path(snprintf(partial, PATH_MAX, "%.*s.%d.%u.part", folder_length(path) + LONGEST_STEM,
                                  path, (int)getpid(), atomic_fetch_add(&serial, 1))))
            return -1;
        descriptor = open(partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    } while (descriptor < 0 && errno == EEXIST);
    return descriptor;
}

// As far as this user and this file system allow.
static void take_after(int descriptor, const struct stat *old)
{
    bool same_group =
        fchown(descriptor, old->st_uid, old->st_gid) == 0 || fchown(descriptor, (uid_t)-1, old->st_gid) == 0;
    fchmod(descriptor, old->st_mode & (same_group ? ACCESSPERMS : S_IRWXU | S_IRWXO));
}

static bool replace(const char *path, const struct contents *contents)
{
    char partial[PATH_MAX];
    int descriptor = create_partial(partial, path, contents->like ? S_IRUSR | S_IWUSR : DEFFILEMODE);
    if (descriptor < 0)
        return false;
    if (contents->like)
        take_after(descriptor, contents->like);
    if (write_and_close(descriptor, contents) && rename(partial, path) == 0)
        return true;
    int cause = errno;
    unlink(partial);
    errno = cause;
    return false;
}

// /dev/stdout and /dev/fd/N lead to such links, which stand for a stream and not for a name.
static bool is_descriptor_link(const char *link)
{
    char folder[PATH_MAX];
    struct statfs system;
    snprintf(folder, sizeof folder, "%.*s.", folder_length(link), link);
    return statfs(folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

// Unlike realpath(), it also follows a link to a file that is yet to be made.
static bool follow_links(char target[PATH_MAX], const char *path)
{
    if (!fits_a_path(snprintf(target, PATH_MAX, "%s", path)))
        return false;
    for (int count = 0; count < MOST_LINKS; count++) {
        char next[PATH_MAX];
        int length = (int)readlink(target, next, sizeof next);
        if (length <= 0 || is_descriptor_link(target))
            return true;
        int kept = next[0] == '/' ? 0 : folder_length(target);
        if (!fits_a_path(kept + length))
            return false;
        memcpy(target + kept, next, (size_t)length);
        target[kept + length] = '\0';
    }
    errno = ELOOP;
    return false;
}

static bool save(const char *path, const struct bytes *pieces, int piece_count)
{
    char target[PATH_MAX];
    struct stat old;
    if (!follow_links(target, path))
        return false;
    bool exists = lstat(target, &old) == 0;
    if (!exists || S_ISREG(old.st_mode))
        return replace(target, &(struct contents){pieces, piece_count, exists ? &old : NULL, true});
    int stream = open(target, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
    return stream >= 0 && write_and_close(stream, &(struct contents){pieces, piece_count, NULL, false});
}

static bool refuse(const char *path, struct error *error)
{
    return fail(error, INGOT_IO_ERROR, "cannot write '%s': %s", path, strerror(errno));
}

bool file_replace(const char *path, const struct bytes *pieces, int piece_count, struct error *error)
{
    return replace(path, &(struct contents){pieces, piece_count, NULL, false}) || refuse(path, error);
}

bool file_save(const char *path, const struct bytes *pieces, int piece_count, struct error *error)
{
    return save(path, pieces, piece_count) || refuse(path, error);
}
