// Finds the tensor that each saved one stands for.
//
// A name such as "/layer1/Relu:0" cannot be a file's, and every script has its own way to mend it. So both
// names are reduced to ever plainer spellings, until one tensor of the model has the file's.
#include <stdlib.h>
#include <string.h>

#include "explain/check/check.h"
#include "io/tensor_file.h"
#include "model/options.h"
#include "os/folder.h"

static const char digits[] = "0123456789";

enum spelling {
    EXACT,
    MARKS_ALIKE,  // each mark of punctuation is a '_'
    RUNS_ALIKE,   // each run of them is one, and those at the ends are dropped
    WITHOUT_PORT, // and so is TensorFlow's ":0"
    LETTERS,      // they are all dropped, and case does not count
    SPELLINGS
};

// The tensors that share a spelling.
struct namesakes {
    struct probe *first, *second;
};

struct matcher {
    struct checker *checker;
    struct arena *arena;
    struct map spelled[SPELLINGS];
    onnx_names inputs, outputs;
    saved_list all;
};

static bool is_mark(char c)
{
    return (unsigned char)c < 0x80 && !(c >= '0' && c <= '9') && !((c | ' ') >= 'a' && (c | ' ') <= 'z');
}

static const char *spell(struct arena *arena, const char *name, enum spelling spelling)
{
    size_t length = strlen(name);
    length -= spelling == WITHOUT_PORT && length > 2 && strcmp(name + length - 2, ":0") == 0 ? 2 : 0;
    char *spelled = arena_string(arena, name, length), *end = spelled;
    for (size_t i = 0; i < length; i++) {
        if (spelling == EXACT || !is_mark(name[i]))
            *end++ =
                (char)(spelling == LETTERS && name[i] >= 'A' && name[i] <= 'Z' ? name[i] | ' ' : name[i]);
        else if (spelling == MARKS_ALIKE || (spelling != LETTERS && end > spelled && end[-1] != '_'))
            *end++ = '_';
    }
    end -= spelling > MARKS_ALIKE && end > spelled && end[-1] == '_';
    *end = '\0';
    return spelled;
}

static void index_names(struct matcher *matcher)
{
    const struct checker *checker = matcher->checker;
    for (int i = 0; i < checker->all.count; i++) {
        struct probe *probe = checker->all.items[i];
        bool is_replaced = map_get_name(&checker->names, probe->name) != probe; // as a default that is fed is
        for (enum spelling spelling = EXACT; spelling < SPELLINGS && !is_replaced; spelling++) {
            const char *key = spell(matcher->arena, probe->name, spelling);
            struct namesakes **slot =
                (struct namesakes **)map_slot(matcher->arena, &matcher->spelled[spelling], key, strlen(key));
            *slot = *slot ?: NEW(matcher->arena, struct namesakes);
            *((*slot)->first ? &(*slot)->second : &(*slot)->first) = probe;
        }
    }
    const struct onnx_graph *graph = &checker->analysis->as_read->graph;
    for (int i = 0; i < graph->inputs.count; i++) {
        const struct probe *probe = map_get_name(&checker->names, graph->inputs.items[i].name);
        if (!probe || !probe->weight)
            LIST_PUSH(matcher->arena, &matcher->inputs, graph->inputs.items[i].name);
    }
    matcher->outputs = list_outputs(checker);
}

// ---- Looking a name up. Each gives NULL if it finds nothing. ----

// As urllib.parse.quote() leaves it.
static const char *unquoted(struct arena *arena, const char *name)
{
    char *plain = arena_string(arena, name, strlen(name)), *end = plain;
    while (*name) {
        bool is_code = *name == '%' && strspn(name + 1, "0123456789abcdefABCDEF") >= 2;
        *end++ = (char)(is_code ? strtol((char[]){name[1], name[2], '\0'}, NULL, 16) : *name);
        name += is_code ? 3 : 1;
    }
    *end = '\0';
    return plain;
}

static const struct namesakes *by_name(struct matcher *matcher, const char *name)
{
    const char *forms[] = {name, unquoted(matcher->arena, name)};
    for (enum spelling spelling = EXACT; spelling < SPELLINGS; spelling++) {
        for (int i = 0; i < COUNT_OF(forms); i++) {
            const char *key = spell(matcher->arena, forms[i], spelling);
            const struct namesakes *found =
                *key ? map_get(&matcher->spelled[spelling], key, strlen(key)) : NULL;
            if (found)
                return found;
        }
    }
    return NULL;
}

// ONNX's test data has input_0 and output_0, and numpy.savez(file, *outputs) gives arr_0.
static const struct namesakes *by_place(struct matcher *matcher, const char *name)
{
    static const char *const words[] = {"input", "output", "arr"};
    for (int i = 0; i < COUNT_OF(words); i++) {
        if (strncmp(name, words[i], strlen(words[i])) != 0)
            continue;
        const char *number = name + strlen(words[i]) + (name[strlen(words[i])] == '_');
        const onnx_names *ports = i ? &matcher->outputs : &matcher->inputs;
        unsigned long place = strtoul(number, NULL, 10);
        if (*number && !number[strspn(number, digits)] && place < (unsigned long)ports->count)
            return map_get(&matcher->spelled[EXACT], ports->items[place], strlen(ports->items[place]));
    }
    return NULL;
}

// A dump may number its files to keep them in order.
static const struct namesakes *by_anything(struct matcher *matcher, const char *name)
{
    const char *rest = name + strspn(name, digits);
    bool is_numbered = rest > name && *rest && is_mark(*rest);
    return by_name(matcher, name) ?: by_place(matcher, name) ?: is_numbered ? by_name(matcher, rest + 1) : NULL;
}

// ---- Saved tensors ----

// The other engine had the pixels of the photos that Ingot is fed.
static struct probe *as_pixels(const struct matcher *matcher, struct probe *probe)
{
    bool may_be_photos = matcher->checker->analysis->options.preprocess && !probe->node;
    const char *name = arena_format(matcher->arena, "%s.pixels", probe->name);
    return (may_be_photos ? map_get_name(&matcher->checker->names, name) : NULL) ?: probe;
}

static void add_saved(struct matcher *matcher, struct saved given, const struct namesakes *found)
{
    struct saved *saved = arena_copy(matcher->arena, &given, sizeof given);
    LIST_PUSH(matcher->arena, &matcher->all, saved);
    saved->is_stray = !saved->unmatched && (!found || found->second);
    if (!found) {
        saved->unmatched = saved->unmatched ?: "no tensor of the model has such a name";
    } else if (found->second) {
        saved->unmatched =
            arena_format(matcher->arena, "it could be '%s' or '%s'; a .npz keeps names exactly",
                         found->first->name, found->second->name);
    } else if (found->first->is_random) {
        saved->unmatched = "it follows from random numbers with no seed";
    } else {
        struct probe *probe = as_pixels(matcher, found->first);
        saved->next = probe->saved;
        probe->saved = saved;
    }
}

static void add_archive(struct matcher *matcher, const char *path, const char *stem)
{
    struct named_tensors arrays = tensor_file_read(matcher->arena, path, NULL);
    for (const ingot_named_tensor *array = arrays.items; array < arrays.items + arrays.count; array++) {
        const char *key = array->name ?: "arr_0";
        bool has_no_name = arrays.count == 1 && strcmp(key, "arr_0") == 0;
        add_saved(matcher, (struct saved){path, key, .tensor = array->tensor},
                  (has_no_name ? by_name(matcher, stem) : NULL) ?: by_anything(matcher, key));
    }
}

// `name` is its path within the folder.
static void add_file(struct matcher *matcher, const char *path, const char *name)
{
    const char *dot = strrchr(name, '.'), *base = file_name_of(name);
    const char *stem = arena_string(matcher->arena, name, dot ? (size_t)(dot - name) : 0);
    bool is_array = has_file_extension(name, ".npy");
    // A name whose slashes became dots is hidden too, but macOS leaves a "._" file beside each one.
    if (*base == '.' && (base[1] == '_' || !by_name(matcher, stem)))
        return;
    if (has_file_extension(name, ".npz")) {
        add_archive(matcher, path, stem);
    } else if (has_file_extension(name, ".pb")) {
        const char *own_name;
        tensor_file_read(matcher->checker->fetched, path, &own_name);
        add_saved(matcher, (struct saved){.file = path},
                  by_name(matcher, own_name) ?: by_place(matcher, stem) ?: by_anything(matcher, stem));
        arena_free(matcher->checker->fetched);
    } else {
        add_saved(matcher,
                  (struct saved){path, .unmatched = is_array ? NULL : "it is not a .npy, .npz or .pb file"},
                  is_array ? by_anything(matcher, stem) : NULL);
    }
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void add_path(struct matcher *matcher, const char *path)
{
    if (path_status(path).kind == FILE_REGULAR) {
        add_file(matcher, path, file_name_of(path));
        return;
    }
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    struct words paths = {.arena = matcher->arena};
    list_files(&paths, arena_string(matcher->arena, path, length));
    if (paths.list.count)
        qsort(paths.list.items, (size_t)paths.list.count, sizeof *paths.list.items, compare_paths);
    for (int i = 0; i < paths.list.count; i++)
        add_file(matcher, paths.list.items[i], paths.list.items[i] + length + 1);
}

saved_list match_saved(struct checker *checker)
{
    struct matcher matcher = {checker, .arena = checker->analysis->arena};
    const ingot_expected *expected = checker->expected;
    index_names(&matcher);
    if (expected->path)
        add_path(&matcher, expected->path);
    for (size_t i = 0; i < expected->count; i++) {
        const ingot_named_tensor *given = &expected->tensors[i];
        struct error error = {0};
        if (!given->name)
            throw_error(INGOT_BAD_ARGUMENT, "the name of expected tensor %zu is NULL", i);
        if (!check_tensor(&given->tensor, "expected tensor", given->name, &(size_t){0}, &error))
            rethrow(&error);
        add_saved(&matcher, (struct saved){.key = given->name, .tensor = given->tensor},
                  by_anything(&matcher, given->name));
    }
    return matcher.all;
}
