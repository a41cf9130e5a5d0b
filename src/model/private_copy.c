// Copies a model's files into one temporary file that has no name, while the model is being compiled.
#include "model/private_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/types.h"
#include "kernels/cancel.h"
#include "os/clock.h"
#include "os/file_writing.h"
#include "os/thread.h"

enum { CHUNK_BYTES = 4 << 20 }; // between looks at `stop`, and the most that copying adds to resident memory

struct private_copy {
    struct onnx_file *files;
    int count;
    size_t bytes;
    int descriptor; // -1 if there is no copy
    pthread_t thread;
    bool has_thread;
    atomic_bool stop;
    int failure; // an error number
};

// Each file starts on a page, as its own mapping did.
static size_t room_for(const struct onnx_file *file)
{
    int64_t page = sysconf(_SC_PAGESIZE);
    return (size_t)(divide_up((int64_t)file->bytes.size, page) * page);
}

// ---- Where it goes ----

// A folder in memory would defeat the purpose, and one that is nearly full has better uses.
static bool has_room(const char *folder, size_t bytes)
{
    struct statfs system;
    return folder && statfs(folder, &system) == 0 && system.f_type != TMPFS_MAGIC &&
           system.f_type != RAMFS_MAGIC && system.f_bavail * (size_t)system.f_bsize / 2 >= bytes;
}

static int create_unnamed(size_t bytes)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < bytes)
        return -1;
    const char *folders[] = {secure_getenv("TMPDIR"), "/var/tmp", "/tmp"};
    int descriptor = -1;
    for (int i = 0; i < COUNT_OF(folders) && descriptor < 0; i++)
        if (has_room(folders[i], bytes))
            descriptor = open(folders[i], O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return descriptor;
}

// ---- Copying ----

// -1 if the path now leads to another file.
static int reopen(const struct onnx_file *file)
{
    struct stat now;
    int descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0 || (fstat(descriptor, &now) == 0 &&
                           is_unchanged_file(&file->status, (struct file_status[]){file_status_from(&now)})))
        return descriptor;
    close(descriptor);
    return -1;
}

// Within one file system the kernel copies faster, and on some it only shares the blocks. Returns 0 or an
// error number.
static int append_file(const struct private_copy *copy, const struct onnx_file *file)
{
    int source = reopen(file), failure = 0;
    for (size_t done = 0; done < file->bytes.size && !failure && !copy->stop;) {
        struct bytes chunk = {(const char *)file->mapping.data + done,
                              (size_t)min_int((int64_t)(file->bytes.size - done), CHUNK_BYTES)};
        ssize_t copied =
            copy_file_range(source, &(off_t){(off_t)done}, copy->descriptor, NULL, chunk.size, 0);
        if (copied <= 0) {
            failure = file_write_all(copy->descriptor, &chunk, 1) ? 0 : errno;
            discard_pages(chunk);
        }
        done += copied > 0 ? (size_t)copied : chunk.size;
    }
    if (source >= 0)
        close(source);
    return failure;
}

static void *copy_files(void *argument)
{
    struct private_copy *copy = argument;
    off_t offset = 0;
    for (int i = 0; i < copy->count && !copy->failure; offset += (off_t)room_for(&copy->files[i++]))
        copy->failure =
            lseek(copy->descriptor, offset, SEEK_SET) < 0 ? errno : append_file(copy, &copy->files[i]);
    return NULL;
}

static void await_thread(struct private_copy *copy)
{
    if (copy->has_thread)
        pthread_join(copy->thread, NULL);
    copy->has_thread = false;
}

static void stop_copying(void *argument)
{
    struct private_copy *copy = argument;
    copy->stop = true;
    await_thread(copy);
    if (copy->descriptor >= 0)
        close(copy->descriptor);
}

struct private_copy *private_copy_begin(struct arena *arena, struct onnx_file *files, int count)
{
    struct private_copy *copy = NEW(arena, struct private_copy);
    *copy = (struct private_copy){.files = files, .count = count, .descriptor = -1};
    arena_defer(arena, stop_copying, copy);
    for (int i = 0; i < count; i++)
        copy->bytes += room_for(&files[i]);
    copy->descriptor = create_unnamed(copy->bytes);
    if (copy->descriptor < 0)
        return copy;
    copy->has_thread = thread_start(&copy->thread, copy_files, copy) == 0;
    if (!copy->has_thread)
        copy_files(copy);
    return copy;
}

const char *private_copy_end(struct private_copy *copy, struct arena *arena)
{
    while (copy->has_thread) {
        throw_if_cancelled();
        struct timespec deadline = deadline_after(POLL_NANOSECONDS);
        copy->has_thread = pthread_timedjoin_np(copy->thread, NULL, &deadline) == ETIMEDOUT;
    }
    if (copy->descriptor < 0)
        return "no temporary folder on a disk had room for it";
    if (copy->failure)
        return arena_text(arena, strerror(copy->failure));
    struct open_file file = {"a model's copy", copy->descriptor, .size = copy->bytes};
    const char *next = file_map(arena, &file).data;
    for (int i = 0; i < copy->count; next += room_for(&copy->files[i++]))
        copy->files[i].bytes.data = next;
    return NULL;
}
