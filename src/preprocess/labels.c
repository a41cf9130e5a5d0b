// The names of a classifier's classes, from JSON or from lines of text.
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <ingot/preprocess.h>

#include "base/map.h"
#include "base/printable.h"
#include "base/status.h"
#include "base/types.h"
#include "io/result.h"
#include "preprocess/model_folder.h"

enum { MOST_CLASSES = 1 << 24, LONGEST_NUMBER = 8 };

static const char digits[] = "0123456789", spaces[] = " \t\n\v\f\r", separators[] = " \t,;:";

struct labels {
    struct arena *arena;
    const char *path;
    LIST(const char *) names; // by class; NULL for one that has none
};

static void name_class(struct labels *labels, int64_t number, const char *name)
{
    if (number < 0 || number >= MOST_CLASSES || !name)
        throw_error(INGOT_BAD_INPUT, "'%s' has an entry that is not a class's number and its name",
                    labels->path);
    while (labels->names.count <= number)
        LIST_PUSH(labels->arena, &labels->names, NULL);
    if (labels->names.items[number])
        throw_error(INGOT_BAD_INPUT, "'%s' names class %d twice: '%s' and '%s'", labels->path, (int)number,
                    labels->names.items[number], name);
    labels->names.items[number] = name;
}

// -1 unless those bytes are all digits.
static int number_in(const char *text, size_t length)
{
    bool is_number = length && length <= LONGEST_NUMBER && strspn(text, digits) == length;
    return is_number ? (int)strtol(text, NULL, 10) : -1;
}

// ---- JSON ----

// Keras gives a synset and then a name.
static const char *name_in(const json_t *value)
{
    return json_string_value(json_is_array(value) ? json_array_get(value, json_array_size(value) - 1)
                                                  : value);
}

// Those of transformers' or timm's config.json, or NULL.
static json_t *labels_of_config(const json_t *config)
{
    json_t *labels = json_object_get(config, "id2label") ?: json_object_get(config, "label_names");
    return json_is_null(labels) ? NULL : labels;
}

// A list, or a map from numbers to names or from names to numbers.
static void take_json(struct labels *labels, json_t *table)
{
    const char *key;
    json_t *value;
    for (size_t i = 0; i < json_array_size(table); i++)
        name_class(labels, (int64_t)i, name_in(json_array_get(table, i)));
    json_object_foreach (table, key, value) {
        if (json_is_integer(value))
            name_class(labels, json_integer_value(value), key);
        else
            name_class(labels, number_in(key, strlen(key)), name_in(value));
    }
}

// A class's name may start with a bracket too.
static bool is_json(const char *path, const char *text)
{
    const char *dot = strrchr(path, '.');
    text += strspn(text, spaces);
    return (dot && strcasecmp(dot, ".json") == 0) ||
           ((*text == '[' || *text == '{') && text[1 + strspn(text + 1, spaces)] == '"');
}

// ---- Lines ----

struct line {
    const char *text;
    int number; // of the class, or -1
    const char *name;
};

typedef LIST(struct line) line_list;

static char *trimmed(struct arena *arena, const char *start, const char *end, const char *unwanted)
{
    while (start < end && strchr(unwanted, *start))
        start++;
    while (start < end && strchr(unwanted, end[-1]))
        end--;
    return arena_string(arena, start, (size_t)(end - start));
}

// They may end in LF, CRLF or CR. Blank ones at the end are left out.
static line_list split_lines(const struct labels *labels, const char *text)
{
    line_list lines = {0};
    while (text[strspn(text, spaces)]) {
        const char *end = text + strcspn(text, "\r\n");
        LIST_PUSH(labels->arena, &lines, {.text = trimmed(labels->arena, text, end, spaces)});
        for (; text < end; text += utf8_length(text))
            if (!utf8_length(text))
                throw_error(INGOT_BAD_INPUT, "line %d of '%s' is not UTF-8 text; save the file as UTF-8",
                            lines.count, labels->path);
        text += strncmp(text, "\r\n", 2) == 0 ? 2 : *text != '\0';
    }
    return lines;
}

// As CSV and Python's dicts have them.
static const char *unquoted(struct arena *arena, const char *name)
{
    const char *last = *name == '"' || *name == '\'' ? strrchr(name, *name) : name;
    bool is_quoted = last > name && !last[1 + strspn(last + 1, ",} ")];
    return is_quoted ? arena_string(arena, name + 1, (size_t)(last - name - 1)) : name;
}

// A spreadsheet may quote the number, or write it as 3.0.
static void split_first_number(struct arena *arena, struct line *line)
{
    const char *start = line->text + strspn(line->text, "{\""), *rest = start + strspn(start, digits);
    int number = number_in(start, (size_t)(rest - start));
    rest += strncmp(rest, ".0,", 3) == 0 ? 2 : *rest == '"';
    line->number = strspn(rest, separators) ? number : -1;
    line->name = unquoted(arena, trimmed(arena, rest, rest + strlen(rest), separators));
}

static void split_last_number(struct arena *arena, struct line *line)
{
    const char *start = line->text, *cut = start + strlen(start);
    while (cut > start && strchr(digits, cut[-1]))
        cut--;
    line->number = cut > start && strchr(separators, cut[-1]) ? number_in(cut, strlen(cut)) : -1;
    line->name = unquoted(arena, trimmed(arena, start, cut, separators));
}

static bool is_blank(const struct line *line)
{
    return !line->text[strspn(line->text, separators)];
}

// The least number, if most lines hold a class's number, and otherwise -1. Names may hold numbers too, but
// those of "20 mph" and "30 mph" lie far apart, and "2 stars" and "3 stars" differ in nothing else.
static int least_number(struct arena *arena, line_list lines, void split(struct arena *, struct line *))
{
    struct map names = {0};
    int count = 0, distinct = 0, least = MOST_CLASSES, most = 0;
    for (struct line *line = lines.items; line < lines.items + lines.count; line++) {
        split(arena, line);
        count += !is_blank(line);
        if (line->number < 0)
            continue;
        distinct += !map_get_name(&names, line->name);
        map_put_name(arena, &names, line->name, line);
        least = (int)min_int(least, line->number);
        most = (int)max_int(most, line->number);
    }
    count -= least == 0 && distinct > 1 && lines.items->number < 0 && !is_blank(lines.items); // a heading
    bool is_dense = least == 0 ? most < 2 * count : least == 1 && most <= count;
    return is_dense && 4 * distinct >= 3 * count ? least : -1;
}

static bool is_in_order(line_list lines, int least)
{
    for (int i = 0; i < lines.count; i++)
        if (lines.items[i].number >= 0 && lines.items[i].number != least + i)
            return false;
    return true;
}

// A first line with no number, above one for every class from 0 on.
static bool has_heading(line_list lines)
{
    int count = 0, most = -1;
    for (int i = 0; i < lines.count; i++) {
        count += lines.items[i].number >= 0;
        most = (int)max_int(most, lines.items[i].number);
    }
    return lines.items->number < 0 && count == most + 1;
}

// Numbers from 1 on give the order, but are not the classes' own, so they stay in the names.
static void take_lines(struct labels *labels, const char *text)
{
    line_list lines = split_lines(labels, text);
    int least = least_number(labels->arena, lines, split_first_number);
    if (least < 0)
        least = least_number(labels->arena, lines, split_last_number);
    bool goes_by_place = least < 0 || is_in_order(lines, least);
    for (int i = 0; i < lines.count; i++) {
        const struct line *line = &lines.items[i];
        const char *name = least == 0 && line->number >= 0 ? line->name : line->text;
        if (goes_by_place || line->number >= 0)
            name_class(labels, goes_by_place ? i : line->number - least, name);
        else if (!is_blank(line) && !(i == 0 && has_heading(lines)))
            throw_error(INGOT_BAD_INPUT, "line %d of '%s' lacks the class's number that the others have",
                        i + 1, labels->path);
    }
}

// ---- The calls ----

static const char *read_labels(struct arena *arena, void *path)
{
    struct labels labels = {.arena = arena, .path = path};
    const char *text = path ? read_text_file(arena, path) : "";
    if (path && is_json(path, text)) {
        json_t *file = parse_json(arena, path, text);
        take_json(&labels, labels_of_config(file) ?: file);
    } else {
        take_lines(&labels, text);
    }
    json_t *answer = keep_json(arena, json_object());
    set_member(answer, "file", path ? json_text(path) : json_null());
    json_t *names = add_list(answer, "labels");
    for (int i = 0; i < labels.names.count; i++)
        add_item(names, json_text(labels.names.items[i] ?: ""));
    return serialize_json(arena, answer, 0);
}

// A config comes last, since its names may be mere placeholders.
static const char *labels_in(struct arena *arena, const char *folder)
{
    const char *path = file_in(arena, folder, "labels.txt")
                           ?: file_in(arena, folder, "labels.json")
                           ?: file_in(arena, folder, "classes.txt");
    const char *config = path ? NULL : file_in(arena, folder, "config.json");
    return labels_of_config(read_json_with(arena, config, "label")) ? config : path;
}

static const char *find_labels(struct arena *arena, void *model_path)
{
    folder_list folders = folders_of_model(arena, model_path);
    const char *path = NULL;
    for (int i = 0; i < folders.count && !path; i++)
        path = labels_in(arena, folders.items[i]);
    return read_labels(arena, (void *)path);
}

ingot_status ingot_labels_read(const char *path, char **json)
{
    if (!path)
        return api_refuse(INGOT_BAD_ARGUMENT, "the path is NULL");
    return return_text(read_labels, (void *)path, json);
}

ingot_status ingot_labels_find(const char *model_path, char **json)
{
    if (!model_path)
        return api_refuse(INGOT_BAD_ARGUMENT, "the model's path is NULL");
    return return_text(find_labels, (void *)model_path, json);
}
