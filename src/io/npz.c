// Reads and writes archives in memory, through zlib's minizip.
#include "io/npz.h"

#include <errno.h>
#include <minizip/unzip.h>
#include <minizip/zip.h>
#include <stdio.h>
#include <string.h>

#include "base/types.h"
#include "io/npy.h"

enum {
    MOST_DEFLATION = 1032, // bytes that one byte can unpack to
    CHUNK_BYTES = 1 << 30, // minizip counts in 32 bits
    LONGEST_NAME = 65535,
    ENTRY_BYTES = 256 // at most, besides an entry's data and twice its name; and likewise an archive's end
};

static const char suffix[] = ".npy";

// ---- An archive in memory, as a stream for minizip's own stdio calls ----

static voidpf give_stream(voidpf stream, const void *name, int mode)
{
    (void)name, (void)mode;
    return stream;
}

static int flush_stream(voidpf unused, voidpf stream)
{
    (void)unused;
    return fflush(stream);
}

static void close_stream(void *stream)
{
    fclose(stream);
}

// The arena closes it, since minizip forgets to when memory runs out.
static zlib_filefunc64_def stream_over(struct arena *arena, struct bytes memory, const char *mode)
{
    zlib_filefunc64_def calls;
    fill_fopen64_filefunc(&calls);
    calls.zopen64_file = give_stream;
    calls.zclose_file = flush_stream;
    calls.opaque = fmemopen((void *)memory.data, memory.size, mode);
    if (!calls.opaque)
        throw_error(INGOT_NO_MEMORY, "out of memory");
    arena_defer(arena, close_stream, calls.opaque);
    return calls;
}

// ---- Reading ----

// The second mark starts an archive that holds nothing.
bool npz_has_magic(struct bytes file)
{
    return file.size >= 4 && (memcmp(file.data, "PK\3\4", 4) == 0 || memcmp(file.data, "PK\5\6", 4) == 0);
}

// Only errno tells a lack of memory from damage, so it is cleared before minizip is called.
static void require_sound(bool is_sound)
{
    if (!is_sound && errno == ENOMEM)
        throw_error(INGOT_NO_MEMORY, "out of memory");
    if (!is_sound)
        throw_error(INGOT_BAD_INPUT, "the zip archive is empty, truncated or damaged");
}

static void close_reader(void *reader)
{
    unzClose(reader);
}

static struct bytes unpack_entry(struct arena *arena, unzFile reader, size_t size)
{
    char *data = arena_alloc_data(arena, size + 1);
    require_sound(unzOpenCurrentFile(reader) == UNZ_OK);
    for (size_t done = 0; done < size;) {
        int count =
            unzReadCurrentFile(reader, data + done, (unsigned)min_int((int64_t)(size - done), CHUNK_BYTES));
        require_sound(count > 0);
        done += (size_t)count;
    }
    require_sound(unzCloseCurrentFile(reader) == UNZ_OK); // which compares the checksum
    return (struct bytes){data, size};
}

struct entry {
    struct arena *arena;
    struct bytes contents;
    ingot_tensor tensor;
};

static void parse_entry(void *argument)
{
    struct entry *entry = argument;
    entry->tensor = npy_parse(entry->arena, entry->contents);
}

struct named_tensors npz_parse(struct arena *arena, struct bytes file)
{
    zlib_filefunc64_def calls = stream_over(arena, file, "r");
    char *name = arena_alloc(arena, LONGEST_NAME + 1, 1);
    errno = 0;
    unzFile reader = unzOpen2_64("", &calls);
    require_sound(reader != NULL);
    arena_defer(arena, close_reader, reader);
    struct named_tensors tensors = {0};
    uint64_t room = file.size * MOST_DEFLATION;
    int status = unzGoToFirstFile(reader);
    for (; status == UNZ_OK; status = unzGoToNextFile(reader)) {
        unz_file_info64 info;
        require_sound(unzGetCurrentFileInfo64(reader, &info, name, LONGEST_NAME + 1, NULL, 0, NULL, 0) ==
                          UNZ_OK &&
                      info.uncompressed_size <= room);
        room -= info.uncompressed_size;
        const char *dot = strrchr(name, '.');
        if (!dot || strcmp(dot, suffix) != 0)
            throw_error(INGOT_BAD_INPUT, "the zip archive holds '%s', so it is not from numpy.savez", name);
        struct entry entry = {arena, unpack_entry(arena, reader, info.uncompressed_size), {0}};
        struct error error = {0};
        if (!try_call(parse_entry, &entry, &error)) {
            error_context(&error, "'%s'", name);
            rethrow(&error);
        }
        LIST_PUSH(arena, &tensors, {arena_string(arena, name, (size_t)(dot - name)), entry.tensor});
    }
    require_sound(status == UNZ_END_OF_LIST_OF_FILE && tensors.count);
    return tensors;
}

// ---- Writing ----

static bool write_entry(zipFile writer, const char *name, const struct bytes pieces[NPY_PIECES])
{
    enum { NAMES_ARE_UTF8 = 1 << 11 };
    zip_fileinfo info = {.tmz_date = {.tm_mday = 1, .tm_year = 1980}};
    bool is_written = zipOpenNewFileInZip4_64(writer, name, &info, NULL, 0, NULL, 0, NULL, 0, 0, 0, 0, 0, 0,
                                              NULL, 0, 0, NAMES_ARE_UTF8, 1) == ZIP_OK;
    for (int i = 0; i < NPY_PIECES; i++)
        for (size_t done = 0; is_written && done < pieces[i].size; done += CHUNK_BYTES)
            is_written = zipWriteInFileInZip(
                             writer, (const char *)pieces[i].data + done,
                             (unsigned)min_int((int64_t)(pieces[i].size - done), CHUNK_BYTES)) == ZIP_OK;
    return is_written && zipCloseFileInZip(writer) == ZIP_OK;
}

struct bytes npz_encode(struct arena *arena, const ingot_named_tensor *tensors, size_t count)
{
    struct bytes *pieces = NEW_ARRAY(arena, struct bytes, count * NPY_PIECES);
    const char **names = NEW_ARRAY(arena, const char *, count);
    struct bytes archive = {.size = ENTRY_BYTES};
    for (size_t i = 0; i < count; i++) {
        names[i] = arena_format(arena, "%s%s", tensors[i].name, suffix);
        if (strlen(names[i]) > LONGEST_NAME)
            throw_error(INGOT_LIMIT, "a name in a zip archive may have at most %d bytes", LONGEST_NAME);
        npy_encode(arena, &tensors[i].tensor, pieces + i * NPY_PIECES);
        archive.size += ENTRY_BYTES + 2 * strlen(names[i]);
        for (int piece = 0; piece < NPY_PIECES; piece++)
            archive.size += pieces[i * NPY_PIECES + piece].size;
    }
    archive.data = arena_alloc_data(arena, archive.size);
    zlib_filefunc64_def calls = stream_over(arena, archive, "r+");
    zipFile writer = zipOpen2_64("", APPEND_STATUS_CREATE, NULL, &calls);
    bool is_written = writer != NULL;
    for (size_t i = 0; i < count && is_written; i++)
        is_written = write_entry(writer, names[i], pieces + i * NPY_PIECES);
    if (!writer || zipClose(writer, NULL) != ZIP_OK || !is_written)
        throw_error(INGOT_NO_MEMORY, "out of memory");
    return (struct bytes){archive.data, (size_t)ftell(calls.opaque)};
}
