// Converts between NumPy's strings and Ingot's.
#include "io/npy_strings.h"

#include <iconv.h>
#include <inttypes.h>
#include <string.h>

#include "base/types.h"
#include "os/fork.h"

// glibc has both built in, so it loads no module for them.
static const char utf8[] = "UTF-8", code_points[] = "UCS-4LE";

static void close_converter(void *converter)
{
    forks_postpone();
    iconv_close(converter);
    forks_allow();
}

static iconv_t open_converter(struct arena *arena, const char *to, const char *from)
{
    forks_postpone(); // libc takes a lock, here and in closing
    iconv_t converter = iconv_open(to, from);
    forks_allow();
    if ((intptr_t)converter == -1)
        throw_error(INGOT_NO_MEMORY, "out of memory for converting strings from %s to %s", from, to);
    arena_defer(arena, close_converter, converter);
    return converter;
}

// The bytes written, or -1 if the text is not valid or does not fit.
static int64_t convert(iconv_t converter, const char *from, size_t length, char *to, size_t room)
{
    char *unread = (char *)from, *next = to;
    return iconv(converter, &unread, &length, &next, &room) == (size_t)-1 ? -1 : next - to;
}

const char **strings_unpad(struct arena *arena, struct padded_strings padded, int64_t count)
{
    iconv_t converter = padded.is_unicode ? open_converter(arena, utf8, code_points) : NULL;
    const char **strings = NEW_ARRAY(arena, const char *, count);
    char *texts = arena_alloc(arena, (size_t)count, padded.width + 1); // UTF-8 is never the longer
    for (int64_t i = 0; i < count; i++) {
        const char *item = padded.data + i * padded.width;
        char *text = texts + i * (padded.width + 1);
        int64_t length = (int64_t)padded.width;
        if (padded.is_unicode)
            length = convert(converter, item, padded.width, text, padded.width);
        else
            memcpy(text, item, padded.width);
        if (length < 0)
            throw_error(INGOT_BAD_INPUT, "string %" PRId64 " is not valid Unicode", i);
        while (length > 0 && !text[length - 1])
            length--;
        if (strlen(text) != (size_t)length)
            throw_error(INGOT_BAD_INPUT, "string %" PRId64 " holds a NUL character, which no string may", i);
        strings[i] = text;
    }
    return strings;
}

static size_t most_bytes(const char *const *strings, int64_t count)
{
    int64_t most = 1;
    for (int64_t i = 0; i < count; i++)
        most = max_int(most, (int64_t)strlen(strings[i]));
    return (size_t)most;
}

// Of the longest string as code points, or 0 if any is not UTF-8.
static size_t unicode_width(struct arena *arena, iconv_t converter, const char *const *strings, int64_t count)
{
    size_t room = most_bytes(strings, count) * CODE_POINT_BYTES;
    char *scratch = arena_alloc_data(arena, room);
    int64_t width = CODE_POINT_BYTES;
    for (int64_t i = 0; i < count; i++) {
        int64_t length = convert(converter, strings[i], strlen(strings[i]), scratch, room);
        if (length < 0)
            return 0;
        width = max_int(width, length);
    }
    return (size_t)width;
}

struct padded_strings strings_pad(struct arena *arena, const char *const *strings, int64_t count)
{
    iconv_t converter = open_converter(arena, code_points, utf8);
    size_t width = unicode_width(arena, converter, strings, count);
    struct padded_strings padded = {.is_unicode = width != 0, .width = width ?: most_bytes(strings, count)};
    char *item = arena_alloc(arena, (size_t)count, padded.width);
    padded.data = item;
    for (int64_t i = 0; i < count; i++, item += padded.width) {
        if (padded.is_unicode)
            convert(converter, strings[i], strlen(strings[i]), item, padded.width);
        else
            memcpy(item, strings[i], strlen(strings[i]));
    }
    return padded;
}
