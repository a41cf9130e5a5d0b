// Writing a file whole or not at all. The static functions leave the cause of a failure in errno.
#include "os/file_writing.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { MOST_LINKS = 40, LONGEST_STEM = 200 }; // a stem leaves room in NAME_MAX for a partial file's ending

static const char own_descriptors[] = "/proc/self/fd";

// ---- Writing ----

static bool is_within_size_limit(int descriptor, size_t added)
{
    struct rlimit limit;
    struct stat status;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY ||
        fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode) ||
        (size_t)status.st_size + added <= limit.rlim_cur)
        return true;
    errno = EFBIG;
    return false;
}

static bool write_piece(int descriptor, struct bytes piece)
{
    for (size_t done = 0; done < piece.size;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(write(descriptor, (const char *)piece.data + done, piece.size - done));
        if (count < 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

bool file_write_all(int descriptor, const struct bytes *pieces, int piece_count)
{
    bool written = true;
    for (int i = 0; i < piece_count && written; i++)
        written = is_within_size_limit(descriptor, pieces[i].size) && write_piece(descriptor, pieces[i]);
    return written;
}

// ---- Paths ----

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

static char *spell_folder(char folder[PATH_MAX], const char *path)
{
    snprintf(folder, PATH_MAX, "%.*s.", folder_length(path), path);
    return folder;
}

// /dev/stdout and /dev/fd/N lead to such links, which stand for a stream and not for a name.
static bool is_descriptor_link(const char *link)
{
    char folder[PATH_MAX];
    struct statfs system;
    return statfs(spell_folder(folder, link), &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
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

// ---- The new file ----

// Names the open file, or else creates one. A name may be taken, since processes in different containers can
// have one id.
static bool make_partial(struct staged_file *file, mode_t mode)
{
    static atomic_uint serial;
    char unnamed[sizeof own_descriptors + 16];
    snprintf(unnamed, sizeof unnamed, "%s/%d", own_descriptors, file->descriptor);
    int result = -1;
    while (fits_a_path(snprintf(file->partial, PATH_MAX, "%.*s.%d.%u.part",
                                folder_length(file->target) + LONGEST_STEM, file->target, (int)getpid(),
                                atomic_fetch_add(&serial, 1)))) {
        if (file->is_open)
            result = linkat(AT_FDCWD, unnamed, AT_FDCWD, file->partial, AT_SYMLINK_FOLLOW);
        else
            result = file->descriptor = open(file->partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (result >= 0 || errno != EEXIST)
            break;
    }
    if (result < 0)
        file->partial[0] = '\0';
    return result >= 0;
}

// Not every file system has files without a name.
static bool create(struct staged_file *file, mode_t mode)
{
    char folder[PATH_MAX];
    file->descriptor = access(own_descriptors, X_OK) == 0
                           ? open(spell_folder(folder, file->target), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode)
                           : -1;
    return file->is_open = file->descriptor >= 0 || make_partial(file, mode);
}

// As far as this user and this file system allow.
static void take_after(int descriptor, const struct stat *old)
{
    bool same_group =
        fchown(descriptor, old->st_uid, old->st_gid) == 0 || fchown(descriptor, (uid_t)-1, old->st_gid) == 0;
    fchmod(descriptor, old->st_mode & (same_group ? ACCESSPERMS : S_IRWXU | S_IRWXO));
}

static bool close_file(struct staged_file *file)
{
    file->is_open = false;
    return close(file->descriptor) == 0;
}

static bool stage(struct staged_file *file, const struct bytes *pieces, int piece_count)
{
    struct stat old;
    if (!follow_links(file->target, file->path))
        return false;
    bool exists = lstat(file->target, &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) {
        file->descriptor = open(file->target, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
        file->is_open = file->descriptor >= 0;
        return file->is_open && file_write_all(file->descriptor, pieces, piece_count) && close_file(file);
    }
    if (!create(file, exists ? S_IRUSR | S_IWUSR : DEFFILEMODE))
        return false;
    if (exists)
        take_after(file->descriptor, &old);
    return file_write_all(file->descriptor, pieces, piece_count) &&
           (fsync(file->descriptor) == 0 || errno == EINVAL);
}

static bool refuse(const struct staged_file *file, struct error *error)
{
    return fail(error, INGOT_IO_ERROR, "cannot write '%s': %s", file->path, strerror(errno));
}

void check_writable(struct arena *arena, const char *path)
{
    if (access(folder_of(arena, path), W_OK) != 0)
        throw_error(INGOT_IO_ERROR, "cannot write '%s': %s", path, strerror(errno));
    struct file_status status = path_status(path);
    if (status.kind != FILE_ABSENT && status.kind != FILE_REGULAR)
        throw_error(INGOT_IO_ERROR, "cannot write '%s': it is not a regular file", path);
}

bool file_stage(struct staged_file *file, const char *path, const struct bytes *pieces, int piece_count,
                struct error *error)
{
    file->path = path;
    return stage(file, pieces, piece_count) || refuse(file, error);
}

bool file_commit(struct staged_file *file, struct error *error)
{
    if (!file->is_open)
        return true;
    if (!(file->partial[0] || make_partial(file, 0)) || !close_file(file) ||
        rename(file->partial, file->target) != 0)
        return refuse(file, error);
    file->partial[0] = '\0';
    return true;
}

void file_discard(void *staged_file)
{
    struct staged_file *file = staged_file;
    if (file->is_open)
        close_file(file);
    if (file->partial[0])
        unlink(file->partial);
    file->partial[0] = '\0';
}

bool file_save(const char *path, const struct bytes *pieces, int piece_count, struct error *error)
{
    struct staged_file file = {0};
    bool done = file_stage(&file, path, pieces, piece_count, error) && file_commit(&file, error);
    file_discard(&file);
    return done;
}

bool file_replace(const char *path, const struct bytes *pieces, int piece_count, struct error *error)
{
    struct staged_file file = {.path = path};
    bool written = fits_a_path(snprintf(file.target, PATH_MAX, "%s", path)) && create(&file, DEFFILEMODE) &&
                   file_write_all(file.descriptor, pieces, piece_count);
    bool done = written ? file_commit(&file, error) : refuse(&file, error);
    file_discard(&file);
    return done;
}
