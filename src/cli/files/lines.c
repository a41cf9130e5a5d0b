// Cuts a file or a pipe into lines, which end in LF, CRLF or CR.
#include "files/lines.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

size_t byte_order_mark_length(const char *text)
{
    static const char mark[] = "\xef\xbb\xbf";
    return strncmp(text, mark, strlen(mark)) == 0 ? strlen(mark) : 0;
}

struct lines lines_open(const char *path)
{
    int descriptor = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        stop_unreadable(path);
    return (struct lines){.path = path, .descriptor = descriptor, .buffer = allocate(LONGEST_LINE + 1, 1)};
}

void lines_close(struct lines *lines)
{
    close(lines->descriptor);
    free(lines->buffer);
    *lines = (struct lines){0};
}

// UTF-16 has a mark at its start, or a zero in every other byte.
static bool ends_lines_with_nuls(const char *start, size_t size)
{
    const char *zero = memchr(start, '\0', size);
    bool is_utf16 = strncmp(start, "\xff\xfe", 2) == 0 || strncmp(start, "\xfe\xff", 2) == 0 || !start[0] ||
                    (size > 3 && !start[1] && !start[3]);
    return zero && !is_utf16 && zero[-1] != '\n';
}

static void read_more(struct lines *lines)
{
    lines->end -= lines->begin;
    memmove(lines->buffer, lines->buffer + lines->begin, lines->end);
    lines->begin = 0;
    if (lines->end == LONGEST_LINE)
        stop(EXIT_BAD_DATA, "line %zu of '%s' is over the limit of %d bytes", lines->number + 1, lines->path,
             LONGEST_LINE - 1);
    ssize_t count =
        TEMP_FAILURE_RETRY(read(lines->descriptor, lines->buffer + lines->end, LONGEST_LINE - lines->end));
    if (count < 0)
        stop_unreadable(lines->path);
    lines->end += (size_t)count;
    lines->at_end = count == 0;
    lines->buffer[lines->end] = '\0';
    if (lines->number == 0)
        lines->uses_nuls = ends_lines_with_nuls(lines->buffer, lines->end);
}

static const char *take_line(struct lines *lines, size_t length)
{
    char *line = lines->buffer + lines->begin, *end = line + length;
    bool has_ending = lines->begin + length < lines->end;
    lines->number++;
    lines->begin += length + has_ending;
    if (lines->uses_nuls)
        return line;
    if (has_ending && *end == '\0')
        stop(EXIT_BAD_DATA, "line %zu of '%s' is not UTF-8 text; save the file as UTF-8", lines->number,
             lines->path);
    lines->after_return = *end == '\r';
    line += byte_order_mark_length(line);
    while (line < end && isspace((unsigned char)end[-1]))
        end--;
    while (line < end && isspace((unsigned char)*line))
        line++;
    *end = '\0';
    return line;
}

const char *lines_next(struct lines *lines, bool wait)
{
    for (;;) {
        if (lines->after_return && lines->begin < lines->end) {
            lines->begin += lines->buffer[lines->begin] == '\n';
            lines->after_return = false;
        }
        size_t length = strcspn(lines->buffer + lines->begin, lines->uses_nuls ? "" : "\r\n");
        if (lines->begin + length < lines->end || (lines->at_end && length))
            return take_line(lines, length);
        if (lines->at_end || (!wait && poll(&(struct pollfd){lines->descriptor, POLLIN, 0}, 1, 0) == 0))
            return NULL;
        read_more(lines);
    }
}
