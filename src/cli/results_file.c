// Appends lines of JSON, and finds where a job left off, at 12 bytes of memory for each finished photo.
#include "results_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <xxhash.h>

static const char line_start[] = "{\"file\": ";

static _Noreturn void stop_unwritable(const struct results_file *results)
{
    if (!results->path)
        stop(EXIT_BAD_DATA, "cannot write to standard output: %s", strerror(errno));
    stop(EXIT_BAD_DATA, "cannot write '%s': %s", results->path, strerror(errno));
}

static uint64_t hash_of(const json_t *line)
{
    const char *name = json_string_value(json_object_get(line, "file_hex")) ?: text_at(line, "file");
    return XXH3_64bits(name, strlen(name));
}

static int compare_hashes(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static _Noreturn void refuse_line(const struct results_file *results)
{
    stop(EXIT_BAD_DATA, "cannot resume: line %zu of '%s' is not the result for a photo",
         results->earlier_count + 1, results->path);
}

static void note_earlier(struct results_file *results, const char *text, size_t length, size_t *capacity)
{
    json_t *line = json_loadb(text, length, JSON_DECODE_INT_AS_REAL, NULL);
    if (!json_is_string(json_object_get(line, "file")))
        refuse_line(results);
    if (results->earlier_count == *capacity) {
        *capacity = *capacity * 2 + 1024;
        results->earlier = required(reallocarray(results->earlier, *capacity, sizeof *results->earlier));
    }
    results->earlier[results->earlier_count++] = hash_of(line);
    json_decref(line);
}

static void read_earlier(struct results_file *results)
{
    FILE *stream = fopen(results->path, "re");
    char *text = NULL;
    size_t text_capacity = 0, capacity = 0;
    off_t whole = 0;
    ssize_t length = 0;
    for (; stream && (length = getline(&text, &text_capacity, stream)) > 0 && text[length - 1] == '\n';
         whole += length)
        note_earlier(results, text, (size_t)length, &capacity);
    if (!stream || !feof(stream))
        stop_unreadable(results->path);
    // A power cut may also leave zeros in place of the last bytes.
    if (length > 0 && strncmp(text, line_start, strnlen(text, strlen(line_start))) != 0)
        refuse_line(results);
    if (length > 0 && ftruncate(fileno(results->stream), whole) != 0)
        stop_unwritable(results);
    free(text);
    fclose(stream);
    if (results->earlier)
        qsort(results->earlier, results->earlier_count, sizeof *results->earlier, compare_hashes);
    results->claims = allocate(results->earlier_count, sizeof *results->claims);
}

struct results_file results_open(const char *path, bool resume)
{
    struct results_file results = {.path = path, .stream = path ? fopen(path, "ae") : stdout};
    struct stat status;
    if (!results.stream && errno == EISDIR)
        stop(EXIT_BAD_USAGE, "for many photos, -o names a file of JSON lines, but '%s' is a folder", path);
    if (!results.stream || fstat(fileno(results.stream), &status) != 0)
        stop_unwritable(&results);
    results.is_terminal = isatty(fileno(results.stream));
    results.is_regular_file = path && S_ISREG(status.st_mode);
    if (!results.is_regular_file)
        return results;
    if (flock(fileno(results.stream), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        stop(EXIT_BAD_DATA, "another job is writing '%s'; give each shard a file of its own", path);
    if (resume)
        read_earlier(&results);
    else if (status.st_size > 0)
        stop(EXIT_BAD_USAGE, "'%s' is not empty; add --resume to go on with it, or remove it", path);
    return results;
}

void results_close(struct results_file *results)
{
    if (results->path && fclose(results->stream) != 0)
        stop_unwritable(results);
    free(results->earlier);
    free(results->claims);
}

bool results_claim(struct results_file *results, const char *photo)
{
    if (!results->earlier_count)
        return false;
    json_t *line = results_line(photo);
    uint64_t hash = hash_of(line);
    json_decref(line);
    size_t first = 0;
    for (size_t end = results->earlier_count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (results->earlier[middle] < hash)
            first = middle + 1;
        else
            end = middle;
    }
    size_t unclaimed = first < results->earlier_count ? first + results->claims[first] : first;
    if (unclaimed == results->earlier_count || results->earlier[unclaimed] != hash)
        return false;
    results->claims[first]++;
    return true;
}

json_t *results_line(const char *photo)
{
    json_t *line = required(json_pack("{so}", "file", json_from_text(photo)));
    if (strcmp(text_at(line, "file"), photo) == 0)
        return line;
    // JSON holds only UTF-8, so any other name is also given exactly.
    char *hex = allocate(strlen(photo) + 1, 2);
    for (size_t i = 0; photo[i]; i++)
        snprintf(hex + 2 * i, 3, "%02x", (unsigned char)photo[i]);
    json_object_set_new(line, "file_hex", json_string(hex));
    free(hex);
    return line;
}

void results_write(const struct results_file *results, json_t *line)
{
    // A failure on another thread flushes standard output, and must not find half a line there.
    flockfile(results->stream);
    if (json_dumpf(line, results->stream, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9)) != 0 ||
        fputc('\n', results->stream) == EOF)
        stop_unwritable(results);
    funlockfile(results->stream);
    json_decref(line);
}

void results_flush(const struct results_file *results)
{
    if (fflush(results->stream) != 0)
        stop_unwritable(results);
}
