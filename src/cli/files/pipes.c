// Looks into a pipe, and turns it into a file in memory.
#include "files/pipes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/checked.h"

enum { HEAD_BYTES = 16, CHUNK_BYTES = 1 << 20 };

// The head is filled out with zeros. A TensorProto starts with its first dim or its type, and a BMP has zeros
// where a path that starts with "BM" goes on.
static bool is_data(const char head[HEAD_BYTES])
{
    static const char *const marks[] = {"\x93NUMPY", "PK\3\4", "\x08", "\x10", "\xff\xd8\xff",
                                        "\x89PNG",   "II*",    "P1\n", "P2\n", "P3\n",
                                        "P4\n",      "P5\n",   "P6\n"};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (strncmp(head, marks[i], strlen(marks[i])) == 0)
            return true;
    return memcmp(head + 8, "WEBP", 4) == 0 || memcmp(head, "MM\0*", 4) == 0 ||
           (memcmp(head, "BM", 2) == 0 && !head[6] && head[10]);
}

// Without taking them. Nothing is seen of a terminal or a socket.
static void peek(int descriptor, char head[HEAD_BYTES])
{
    int ends[2];
    if (pread(descriptor, head, HEAD_BYTES, 0) >= 0 || pipe2(ends, O_CLOEXEC) != 0)
        return;
    if (TEMP_FAILURE_RETRY(tee(descriptor, ends[1], HEAD_BYTES, 0)) > 0 &&
        read(ends[0], head, HEAD_BYTES) < 0)
        stop_unreadable("-");
    close(ends[0]);
    close(ends[1]);
}

static int copy_to_memory(int descriptor, const char *path)
{
    int copy = memfd_create("ingot-pipe", MFD_CLOEXEC);
    AUTO_FREE char *chunk = allocate(CHUNK_BYTES, 1);
    for (ssize_t count; (count = TEMP_FAILURE_RETRY(read(descriptor, chunk, CHUNK_BYTES)));)
        if (count < 0 || write(copy, chunk, (size_t)count) != count)
            stop_unreadable(path);
    return copy;
}

// That which a path such as /dev/stdin or /dev/fd/63 stands for, or -1.
static int descriptor_named(const char *path)
{
    static const char folder[] = "/dev/fd/";
    if (strcmp(path, "/dev/stdin") == 0)
        return STDIN_FILENO;
    return strncmp(path, folder, strlen(folder)) == 0 ? (int)strtol(path + strlen(folder), NULL, 10) : -1;
}

enum pipe_contents pipe_prepare(const char **path)
{
    bool is_standard = strcmp(*path, "-") == 0;
    struct stat status;
    if (!is_standard && (stat(*path, &status) != 0 || !S_ISFIFO(status.st_mode)))
        return NO_PIPE;
    int named = is_standard ? STDIN_FILENO : descriptor_named(*path);
    int descriptor = named >= 0 ? named : open(*path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        stop_unreadable(*path);
    char head[HEAD_BYTES] = {0};
    peek(descriptor, head);
    enum pipe_contents contents = is_data(head) ? PIPE_OF_DATA : PIPE_OF_TEXT;
    if (contents == PIPE_OF_TEXT && descriptor == STDIN_FILENO) {
        *path = "-";
        return contents;
    }
    int copy = copy_to_memory(descriptor, *path);
    if (dup2(copy, descriptor) < 0)
        stop_unreadable(*path);
    close(copy);
    if (is_standard || named < 0)
        *path = is_standard ? "/dev/stdin" : format_text("/dev/fd/%d", descriptor);
    return contents;
}
