// Kernels that compare, join, split and filter strings.
#include "kernels/builtin/text.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/builtin/rows.h"

static bool run_equal(const struct builtin_call *call, struct error *error)
{
    (void)error;
    const char *const *x = call->inputs[0].data;
    const char *const *y = call->inputs[1].data;
    bool *equal = call->outputs[0].data;
    for (int64_t i = 0, count = element_count(call->outputs); i < count && !is_cancelled(STRING_WORK); i++)
        equal[i] = strcmp(x[i], y[i]) == 0;
    return true;
}

static bool run_concat(const struct builtin_call *call, struct error *error)
{
    const char *const *x = call->inputs[0].data;
    const char *const *y = call->inputs[1].data;
    char **joined = call->outputs[0].data;
    for (int64_t i = 0, count = element_count(call->outputs); i < count && !is_cancelled(STRING_WORK); i++) {
        size_t first = strlen(x[i]);
        size_t second = strlen(y[i]) + 1;
        joined[i] = heap_alloc(call->heap, first + second, error);
        if (!joined[i])
            return false;
        memcpy(mempcpy(joined[i], x[i], first), y[i], second);
    }
    return true;
}

// ---- Splitting ----

struct splitter {
    const char *rest; // NULL after the last part
    const char *delimiter;
    int64_t splits_left;
};

static const char white_space[] = " \t\n\v\f\r";

static struct splitter splitter_for(const struct builtin_call *call, int64_t index)
{
    return (struct splitter){((const char *const *)call->inputs[0].data)[index],
                             *(const char *const *)call->inputs[1].data, call->dims[0]};
}

// NULL when there are no more.
static const char *next_part(struct splitter *splitter, size_t *length)
{
    const char *part = splitter->rest;
    bool by_space = !splitter->delimiter[0];
    if (part && by_space)
        part += strspn(part, white_space);
    if (!part || (by_space && !part[0]))
        return NULL;
    const char *end = NULL;
    if (splitter->splits_left != 0)
        end = by_space ? strpbrk(part, white_space) : strstr(part, splitter->delimiter);
    splitter->splits_left -= splitter->splits_left > 0;
    splitter->rest = end ? end + strlen(splitter->delimiter) : NULL;
    *length = end ? (size_t)(end - part) : strlen(part);
    return part;
}

static bool run_count_parts(const struct builtin_call *call, struct error *error)
{
    (void)error;
    int64_t *counts = call->outputs[0].data;
    for (int64_t i = 0, count = element_count(call->inputs); i < count && !is_cancelled(STRING_WORK); i++) {
        struct splitter splitter = splitter_for(call, i);
        for (counts[i] = 0; next_part(&splitter, &(size_t){0});)
            counts[i]++;
    }
    return true;
}

static bool run_split(const struct builtin_call *call, struct error *error)
{
    const char **parts = call->outputs[0].data;
    int64_t width = call->outputs[0].shape[call->outputs[0].rank - 1];
    for (int64_t i = 0, count = element_count(call->inputs); i < count && !is_cancelled(STRING_WORK); i++) {
        struct splitter splitter = splitter_for(call, i);
        for (int64_t j = 0; j < width; j++, parts++) {
            size_t length = 0;
            const char *part = next_part(&splitter, &length);
            *parts = part ? heap_string(call->heap, part, length, error) : "";
            if (!*parts)
                return false;
        }
    }
    return true;
}

// ---- Stop words ----

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool run_filter(const struct builtin_call *call, struct error *error)
{
    size_t stop_count = (size_t)element_count(&call->inputs[2]);
    const char **stops = builtin_scratch(call, stop_count * sizeof *stops, error);
    if (!stops)
        return false;
    qsort(memcpy(stops, call->inputs[2].data, stop_count * sizeof *stops), stop_count, sizeof *stops,
          compare_strings);
    const char *const *x = call->inputs[0].data;
    const char *const *keys = call->inputs[1].data;
    const char **kept = call->outputs[0].data;
    int64_t *kept_count = call->outputs[1].data;
    *kept_count = 0;
    for (int64_t i = 0, count = element_count(call->inputs); i < count && !is_cancelled(STRING_WORK); i++)
        if (!bsearch(&keys[i], stops, stop_count, sizeof *stops, compare_strings))
            kept[(*kept_count)++] = x[i];
    for (int64_t i = *kept_count, room = element_count(call->outputs); i < room; i++)
        kept[i] = "";
    return true;
}

const struct builtin_kernel text_equal_kernel = {"text-equal", run_equal, FOLD_NEVER};
const struct builtin_kernel text_concat_kernel = {"text-concat", run_concat, FOLD_NEVER};
const struct builtin_kernel text_count_parts_kernel = {"text-count-parts", run_count_parts, FOLD_NEVER};
const struct builtin_kernel text_split_kernel = {"text-split", run_split, FOLD_NEVER};
const struct builtin_kernel text_filter_kernel = {"text-filter", run_filter, FOLD_NEVER};
