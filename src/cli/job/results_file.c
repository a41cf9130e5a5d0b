// Appends lines of JSON or CSV, and finds where a job left off, at 12 bytes of memory for each finished
// photo.
#include "job/results_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <xxhash.h>

#include "files/csv.h"
#include "files/lines.h"

static const char line_start[] = "{\"file\": ";

static _Noreturn void stop_unwritable(const struct results_file *results)
{
    if (!results->path)
        stop(EXIT_BAD_DATA, "cannot write to standard output: %s", strerror(errno));
    stop(EXIT_BAD_DATA, "cannot write '%s': %s", results->path, strerror(errno));
}

static uint64_t hash_text(const char *name)
{
    return XXH3_64bits(name, strlen(name));
}

static uint64_t hash_of(const struct results_file *results, const json_t *line)
{
    const char *exact =
        results->format == RESULTS_CSV ? NULL : json_string_value(json_object_get(line, "file_hex"));
    return hash_text(exact ?: text_at(line, "file"));
}

static int compare_hashes(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void cut_off(const struct results_file *results, size_t last_bytes)
{
    if (ftruncate(results->descriptor, lseek(results->descriptor, 0, SEEK_END) - (off_t)last_bytes) != 0)
        stop_unwritable(results);
}

// Frees the text. A file that cannot take it all is cut back, so that it ends with a whole line.
static void append(const struct results_file *results, char *text)
{
    for (size_t written = 0, length = strlen(text); written < length;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(results->descriptor, text + written, length - written));
        if (count < 0) {
            int reason = errno;
            if (results->is_regular_file && written)
                cut_off(results, written);
            errno = reason;
            stop_unwritable(results);
        }
        written += (size_t)count;
    }
    free(text);
}

// ---- Resuming ----

static void add_earlier(struct results_file *results, uint64_t hash)
{
    if (results->earlier_count == results->earlier_capacity) {
        results->earlier_capacity = results->earlier_capacity * 2 + 1024;
        results->earlier =
            required(reallocarray(results->earlier, results->earlier_capacity, sizeof *results->earlier));
    }
    results->earlier[results->earlier_count++] = hash;
}

// False unless the line is blank or the result for a photo.
static bool note_earlier(struct results_file *results, const char *text, size_t length)
{
    size_t start = byte_order_mark_length(text);
    if (start + strspn(text + start, " \t\r\n") == length)
        return true;
    json_auto_t *line = json_loadb(text + start, length - start, JSON_DECODE_INT_AS_REAL, NULL);
    bool is_result = json_is_string(json_object_get(line, "file"));
    if (is_result)
        add_earlier(results, hash_of(results, line));
    return is_result;
}

// Whether a job was stopped while it wrote this line. A power cut may leave zeros in place of its last bytes.
static bool is_unfinished(const char *text, size_t length)
{
    return text[length - 1] != '\n' && !memchr(text, '\r', length) &&
           strncmp(text, line_start, strnlen(text, strlen(line_start))) == 0;
}

// Both return whether the last line that stays lacks its ending.
static bool read_json_lines(struct results_file *results, FILE *stream)
{
    AUTO_FREE char *text = NULL;
    size_t capacity = 0, number = 1;
    bool lacks_ending = false;
    for (ssize_t length; (length = getline(&text, &capacity, stream)) > 0; number++) {
        if (note_earlier(results, text, (size_t)length))
            lacks_ending = text[length - 1] != '\n';
        else if (is_unfinished(text, (size_t)length))
            cut_off(results, (size_t)length);
        else
            stop(EXIT_BAD_DATA,
                 "cannot resume: line %zu of '%s' is not the result for a photo; expected one JSON object on "
                 "each line, in UTF-8",
                 number, results->path);
    }
    return lacks_ending;
}

static bool read_table(struct results_file *results, FILE *stream)
{
    bool lacks_ending = false;
    size_t number = 1;
    for (struct csv_record record; (record = csv_read(stream)).cells; json_decref(record.cells), number++) {
        const char *first = json_string_value(json_array_get(record.cells, 0));
        bool is_header = !results->table.columns;
        bool is_whole =
            is_header ? is_table_header(record.cells) : is_table_row(&results->table, record.cells);
        is_whole &= !record.is_cut_in_quotes;
        bool was_stopped = !is_whole && !record.has_ending && !record.spans_lines &&
                           (!is_header || strncmp(first, "file", strlen(first)) == 0);
        if (was_stopped)
            cut_off(results, record.bytes);
        else if (is_whole && is_header)
            results->table.columns = json_incref(record.cells);
        else if (is_whole)
            add_earlier(results, hash_text(first));
        else if (json_array_size(record.cells) > 1 || *first)
            stop(EXIT_BAD_DATA,
                 "cannot resume: row %zu of '%s' is not as a job writes it; expected commas between "
                 "the cells, from \"file\" to \"error\"",
                 number, results->path);
        lacks_ending = !was_stopped && !record.has_ending;
    }
    return lacks_ending;
}

static void read_earlier(struct results_file *results)
{
    FILE *stream = fopen(results->path, "re");
    bool lacks_ending =
        stream && (results->format == RESULTS_CSV ? read_table : read_json_lines)(results, stream);
    if (!stream || !feof(stream))
        stop_unreadable(results->path);
    fclose(stream);
    if (lacks_ending)
        append(results, format_text("\n"));
    if (results->earlier)
        qsort(results->earlier, results->earlier_count, sizeof *results->earlier, compare_hashes);
    results->claims = allocate(results->earlier_count, sizeof *results->claims);
}

// ---- Opening and closing ----

// Release 0.1.0 wrote JSON lines under any name.
static bool holds_json_lines(const char *path)
{
    char start[sizeof line_start] = "";
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return false;
    bool holds = pread(descriptor, start, sizeof start - 1, 0) > 0 && strcmp(start, line_start) == 0;
    close(descriptor);
    return holds;
}

// A mistake in the name should show before the work is done.
static void check_for_the_end(const char *path, bool resume)
{
    if (resume)
        stop(EXIT_BAD_USAGE, "--resume needs a .jsonl or .csv file, since '%s' is written only at the end",
             path);
    AUTO_FREE char *copy = required(strdup(path));
    if (access(path, W_OK) != 0 && access(dirname(copy), W_OK) != 0)
        stop_unwritable(&(struct results_file){.path = path});
}

struct results_file results_open(const char *path, bool resume, enum result_format printed)
{
    enum result_format format =
        resume && holds_json_lines(path) ? RESULTS_JSON_LINES : result_format_of(path);
    bool is_for_arrays = format == RESULTS_NPY || format == RESULTS_NPZ;
    if (format == RESULTS_JSON || is_for_arrays)
        check_for_the_end(path, resume);
    if (format == RESULTS_JSON)
        return (struct results_file){.path = path, .format = format, .lines = required(json_array())};
    if (!path || is_for_arrays)
        return (struct results_file){
            .format = printed, .descriptor = STDOUT_FILENO, .is_terminal = isatty(STDOUT_FILENO)};
    int descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    struct results_file results = {.path = path, .format = format, .descriptor = descriptor};
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        stop_unwritable(&results);
    results.is_terminal = isatty(descriptor);
    results.is_regular_file = S_ISREG(status.st_mode);
    if (!results.is_regular_file)
        return results;
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        stop(EXIT_BAD_DATA, "another job is writing '%s'; give each shard a file of its own", path);
    if (resume)
        read_earlier(&results);
    else if (status.st_size > 0)
        stop(EXIT_BAD_USAGE, "'%s' is not empty; add --resume to go on with it, or remove it", path);
    return results;
}

// What is printed may hold no escape code, which JSON never does.
static void append_csv(const struct results_file *results, char *text)
{
    if (results->path) {
        append(results, text);
        return;
    }
    print_lines(text);
    terminal_finish();
    free(text);
}

void results_close(struct results_file *results)
{
    append_csv(results, table_finish(&results->table));
    if (results->lines) {
        check(save_text(results->path, json_to_text(results->lines, 0)));
        json_decref(results->lines);
    } else if (results->path && close(results->descriptor) != 0) {
        stop_unwritable(results);
    }
    free(results->earlier);
    free(results->claims);
}

// ---- Lines ----

bool results_claim(struct results_file *results, const char *photo)
{
    if (!results->earlier_count)
        return false;
    json_auto_t *line = results_line(photo);
    uint64_t hash = hash_of(results, line);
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
    AUTO_FREE char *hex = allocate(strlen(photo) + 1, 2);
    for (size_t i = 0; photo[i]; i++)
        snprintf(hex + 2 * i, 3, "%02x", (unsigned char)photo[i]);
    json_object_set_new(line, "file_hex", json_string(hex));
    return line;
}

void results_write(struct results_file *results, json_t *line)
{
    if (results->format == RESULTS_JSON)
        json_array_append(results->lines, line);
    else if (results->format == RESULTS_CSV)
        append_csv(results, table_add(&results->table, results->path ?: "standard output", line));
    else if (results->format == RESULTS_TABLE)
        view_print(&results->view, line);
    else
        append(results, json_to_text(line, 0));
    json_decref(line);
}
