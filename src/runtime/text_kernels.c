// Kernels that compare, join, split and match strings.
#include "runtime/text_kernels.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/boxes.h"

static bool run_equal(const struct library_call *call, struct error *error)
{
    (void)error;
    const char *const *x = call->inputs[0].data;
    const char *const *y = call->inputs[1].data;
    bool *equal = call->outputs[0].data;
    for (int64_t i = 0, count = element_count(call->outputs); i < count; i++)
        equal[i] = strcmp(x[i], y[i]) == 0;
    return true;
}

static bool run_concat(const struct library_call *call, struct error *error)
{
    const char *const *x = call->inputs[0].data;
    const char *const *y = call->inputs[1].data;
    char **joined = call->outputs[0].data;
    for (int64_t i = 0, count = element_count(call->outputs); i < count; i++) {
        size_t first = strlen(x[i]);
        size_t second = strlen(y[i]) + 1;
        joined[i] = heap_alloc(call->heap, first + second, error);
        if (!joined[i])
            return false;
        memcpy(mempcpy(joined[i], x[i], first), y[i], second);
    }
    return true;
}

static bool match_all(const struct library_call *call, struct error *error)
{
    regex_t pattern;
    if (regcomp(&pattern, call->parameters, REG_EXTENDED | REG_NOSUB) != 0)
        return fail(error, INGOT_UNSUPPORTED, "the C library cannot compile the pattern");
    const char *const *x = call->inputs[0].data;
    bool *matches = call->outputs[0].data;
    int status = 0;
    for (int64_t i = 0, count = element_count(call->outputs); i < count && status != REG_ESPACE; i++) {
        status = regexec(&pattern, x[i], 0, NULL, 0);
        matches[i] = status == 0;
    }
    regfree(&pattern);
    return status != REG_ESPACE || fail_no_memory(error);
}

static bool run_match(const struct library_call *call, struct error *error)
{
    return run_in_locale("C", match_all, call, error);
}

// ---- Splitting ----

struct splitter {
    const char *rest; // NULL after the last part
    const char *delimiter;
    int64_t splits_left;
};

static const char white_space[] = " \t\n\v\f\r";

static struct splitter splitter_for(const struct library_call *call, int64_t index)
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

static bool run_count_parts(const struct library_call *call, struct error *error)
{
    (void)error;
    int64_t *counts = call->outputs[0].data;
    for (int64_t i = 0, count = element_count(call->inputs); i < count; i++) {
        struct splitter splitter = splitter_for(call, i);
        for (counts[i] = 0; next_part(&splitter, &(size_t){0});)
            counts[i]++;
    }
    return true;
}

static bool run_split(const struct library_call *call, struct error *error)
{
    const char **parts = call->outputs[0].data;
    int64_t width = call->outputs[0].shape[call->outputs[0].rank - 1];
    for (int64_t i = 0, count = element_count(call->inputs); i < count; i++) {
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

// ---- Stop words and n-grams ----

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool run_filter(const struct library_call *call, struct error *error)
{
    size_t stop_count = (size_t)element_count(&call->inputs[2]);
    const char **stops = heap_alloc(call->heap, stop_count * sizeof *stops, error);
    if (!stops)
        return false;
    qsort(memcpy(stops, call->inputs[2].data, stop_count * sizeof *stops), stop_count, sizeof *stops,
          compare_strings);
    const char *const *x = call->inputs[0].data;
    const char *const *keys = call->inputs[1].data;
    const char **kept = call->outputs[0].data;
    int64_t *kept_count = call->outputs[1].data;
    *kept_count = 0;
    for (int64_t i = 0, count = element_count(call->inputs); i < count; i++)
        if (!bsearch(&keys[i], stops, stop_count, sizeof *stops, compare_strings))
            kept[(*kept_count)++] = x[i];
    for (int64_t i = *kept_count, room = element_count(call->outputs); i < room; i++)
        kept[i] = "";
    return true;
}

int compare_grams(ingot_type type, const void *first, int64_t step, const void *second, int64_t length)
{
    int order = 0;
    for (int64_t i = 0; i < length && order == 0; i++) {
        const int64_t *a = (const int64_t *)first + i * step;
        const int64_t *b = (const int64_t *)second + i;
        order = type == INGOT_STRING ? compare_strings(a, b) : (*a > *b) - (*a < *b);
    }
    return order;
}

struct gram_key {
    const ingot_tensor *pool;
    const int64_t *tokens;
    int64_t length, step;
};

static int compare_to_row(const void *wanted, const void *row)
{
    const struct gram_key *key = wanted;
    const struct gram *gram = row;
    if (key->length != gram->length)
        return key->length < gram->length ? -1 : 1;
    return compare_grams(key->pool->type, key->tokens, key->step,
                         (const int64_t *)key->pool->data + gram->start, key->length);
}

static void count_in_row(const struct library_call *call, struct gram_key key, float *counts)
{
    const ingot_tensor *table = &call->inputs[2];
    int64_t starts = call->inputs[0].shape[1] - (key.length - 1) * key.step;
    for (int64_t i = 0; i < starts; i++, key.tokens++) {
        const struct gram *gram =
            bsearch(&key, table->data, (size_t)table->shape[0], sizeof *gram, compare_to_row);
        if (gram)
            counts[gram->column]++;
    }
}

static bool run_count_grams(const struct library_call *call, struct error *error)
{
    (void)error;
    int64_t width = call->inputs[0].shape[1];
    int64_t columns = call->outputs[0].shape[1];
    for (int64_t row = 0; row < call->outputs[0].shape[0]; row++) {
        float *counts =
            memset((float *)call->outputs[0].data + row * columns, 0, (size_t)columns * sizeof *counts);
        for (int64_t length = call->dims[0]; length <= min_int(call->dims[1], width); length++) {
            const int64_t *tokens = (const int64_t *)call->inputs[0].data + row * width;
            int64_t skips = length == 1 ? 0 : min_int(call->dims[2], (width - 1) / (length - 1) - 1);
            for (int64_t skip = 0; skip <= skips; skip++)
                count_in_row(call, (struct gram_key){&call->inputs[1], tokens, length, skip + 1}, counts);
        }
    }
    return true;
}

const struct library_kernel text_equal_kernel = {.name = "text-equal", .run = run_equal};
const struct library_kernel text_concat_kernel = {.name = "text-concat", .run = run_concat};
const struct library_kernel text_match_kernel = {.name = "text-match", .run = run_match};
const struct library_kernel text_count_parts_kernel = {.name = "text-count-parts", .run = run_count_parts};
const struct library_kernel text_split_kernel = {.name = "text-split", .run = run_split};
const struct library_kernel text_filter_kernel = {.name = "text-filter", .run = run_filter};
const struct library_kernel count_grams_kernel = {.name = "count-grams", .run = run_count_grams};
