// Where a job's lines go, and what an earlier run of the job has left there.
#ifndef INGOT_CLI_JOB_RESULTS_FILE_H
#define INGOT_CLI_JOB_RESULTS_FILE_H

#include "files/result_format.h"
#include "job/results_table.h"
#include "job/results_view.h"

struct results_file {
    const char *path; // NULL for standard output, where the lines go if the file is for arrays
    enum result_format format;
    struct results_table table; // for CSV
    struct results_view view;   // for a table
    json_t *lines;              // for JSON, which is written whole at the end
    int descriptor;
    bool is_terminal, is_regular_file;
    size_t earlier_count, earlier_capacity;
    uint64_t *earlier; // sorted hashes of the files that have a line
    uint32_t *claims;  // at the first of equal hashes: how many of them this run has met
};

// JSON lines and CSV are appended to, so without `resume`, such a file that holds anything is refused. With
// it, an unfinished last line is cut off. `printed` is the format of lines that go to standard output.
struct results_file results_open(const char *path, bool resume, enum result_format printed);
void results_close(struct results_file *results);

// Whether an earlier run wrote a line for this photo that no other mention of it has claimed.
bool results_claim(struct results_file *results, const char *photo);

// The start of a photo's line.
json_t *results_line(const char *photo);
// Takes over the line. If that cannot be written whole, none of it stays in the file.
void results_write(struct results_file *results, json_t *line);

#endif
