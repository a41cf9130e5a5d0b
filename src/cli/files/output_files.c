// Keeps writes inside the folder, and turns the outputs' names into safe and distinct file names.
#include "files/output_files.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>

// Leaves room within the usual 255 bytes for a number, ".npy" and the suffix of a file being written.
enum { LONGEST_STEM = 200 };

void make_folder(const char *path)
{
    AUTO_FREE char *prefix = required(strdup(path));
    size_t length = strlen(path);
    for (size_t end = 1; end <= length; end++) {
        if (end < length && path[end] != '/')
            continue;
        prefix[end] = '\0';
        if (mkdir(prefix, 0777) != 0 && errno != EEXIST)
            stop(EXIT_BAD_DATA, "cannot create the folder '%s': %s", prefix, strerror(errno));
        prefix[end] = path[end];
    }
}

void remove_link_or_device(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0 || S_ISREG(status.st_mode) || S_ISDIR(status.st_mode))
        return;
    const char *kind = S_ISLNK(status.st_mode) ? "link" : "special file";
    if (unlink(path) != 0)
        stop(EXIT_BAD_DATA, "cannot replace the %s '%s': %s", kind, path, strerror(errno));
    note("'%s' was a %s, which is replaced; what it led to is left alone", path, kind);
}

// The bytes of the character at `text`, or 0 if it does not belong in a file name.
static size_t safe_length(const char *text)
{
    int length = mblen(text, MB_CUR_MAX);
    if (length <= 0 || strchr("/\\:*?\"<>|", *text))
        return 0;
    AUTO_FREE char *character = required(strndup(text, (size_t)length));
    char *printed = NULL;
    check(ingot_printable(character, &printed));
    bool is_printable = strcmp(character, printed) == 0;
    ingot_free(printed);
    return is_printable ? (size_t)length : 0;
}

char *safe_stem(const char *name)
{
    char *stem = required(strdup(*name ? name : "_"));
    // The one would hide the file, and the other pass for an option.
    if (*stem == '.' || *stem == '-')
        *stem = '_';
    char *next = stem;
    while (*next && next < stem + LONGEST_STEM) {
        size_t length = safe_length(next);
        if (length == 0)
            *next++ = '_';
        next += length;
    }
    *next = '\0';
    return stem;
}

// For free(). Many file systems take names that differ only in case for one.
static char *without_case(const char *stem)
{
    wchar_t characters[NAME_MAX + 1] = {0};
    mbstowcs(characters, stem, NAME_MAX);
    for (wchar_t *character = characters; *character; character++)
        *character = (wchar_t)towlower(towupper((wint_t)*character));
    return format_text("%ls", characters);
}

// `taken` maps each stem in use, without its case, to the last number tried after it.
static json_t *claim_name(json_t *taken, const char *stem)
{
    AUTO_FREE char *key = without_case(stem);
    json_t *number = json_object_get(taken, key);
    char suffix[32] = "", candidate[4 * NAME_MAX];
    while (snprintf(candidate, sizeof candidate, "%s%s", key, suffix), json_object_get(taken, candidate)) {
        json_integer_set(number, json_integer_value(number) + 1);
        snprintf(suffix, sizeof suffix, "_%lld", json_integer_value(number));
    }
    json_object_set_new(taken, candidate, json_integer(1));
    return required(json_sprintf("%s%s.npy", stem, suffix));
}

json_t *output_file_names(const ingot_model *model)
{
    json_t *names = required(json_array());
    json_auto_t *taken = required(json_object());
    size_t count = ingot_output_count(model);
    // Names that are safe as they stand choose first.
    for (size_t i = 0; i < count; i++) {
        const char *name = ingot_output(model, i)->name;
        AUTO_FREE char *stem = safe_stem(name);
        json_array_append_new(names, strcmp(stem, name) == 0 ? claim_name(taken, stem) : json_null());
    }
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *stem = safe_stem(ingot_output(model, i)->name);
        if (json_is_null(json_array_get(names, i)))
            json_array_set_new(names, i, claim_name(taken, stem));
    }
    return names;
}
