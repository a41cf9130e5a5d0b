// Turns the outputs' names into safe and distinct file names.
#include "output_files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

// Leaves room within the usual 255 bytes for a number, ".npy" and the suffix of a file being written.
enum { LONGEST_STEM = 200 };

void make_folder(const char *path)
{
    char *prefix = required(strdup(path));
    size_t length = strlen(path);
    for (size_t end = 1; end <= length; end++) {
        if (end < length && path[end] != '/')
            continue;
        prefix[end] = '\0';
        if (mkdir(prefix, 0777) != 0 && errno != EEXIST)
            stop(EXIT_BAD_DATA, "cannot create the folder '%s': %s", prefix, strerror(errno));
        prefix[end] = path[end];
    }
    free(prefix);
}

static char *safe_stem(const char *name)
{
    char *stem = required(strdup(*name ? name : "_"));
    char *next = stem;
    while (*next && next < stem + LONGEST_STEM) {
        size_t length = printable_length(next);
        if (length == 0 || strchr("/\\:*?\"<>|", *next))
            *next++ = '_';
        else
            next += length;
    }
    *next = '\0';
    return stem;
}

// `taken` maps each stem in use to the last number tried after it.
static json_t *claim_name(json_t *taken, const char *stem)
{
    json_t *number = json_object_get(taken, stem);
    char *free_stem = required(strdup(stem));
    while (json_object_get(taken, free_stem)) {
        free(free_stem);
        json_integer_set(number, json_integer_value(number) + 1);
        free_stem = format_text("%s_%lld", stem, json_integer_value(number));
    }
    json_object_set_new(taken, free_stem, json_integer(1));
    json_t *name = required(json_sprintf("%s.npy", free_stem));
    free(free_stem);
    return name;
}

json_t *output_file_names(const ingot_model *model)
{
    json_t *names = required(json_array()), *taken = required(json_object());
    size_t count = ingot_output_count(model);
    // Names that are safe as they stand choose first.
    for (size_t i = 0; i < count; i++) {
        const char *name = ingot_output(model, i)->name;
        char *stem = safe_stem(name);
        json_array_append_new(names, strcmp(stem, name) == 0 ? claim_name(taken, stem) : json_null());
        free(stem);
    }
    for (size_t i = 0; i < count; i++) {
        if (!json_is_null(json_array_get(names, i)))
            continue;
        char *stem = safe_stem(ingot_output(model, i)->name);
        json_array_set_new(names, i, claim_name(taken, stem));
        free(stem);
    }
    json_decref(taken);
    return names;
}
