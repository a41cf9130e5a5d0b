// Sorts and searches spans of memory.
#include "memory/spans.h"

#include <stdlib.h>

struct span *spans_create(int count)
{
    struct span *spans = calloc((size_t)count + 1, sizeof *spans);
    for (int i = 0; spans && i < count; i++)
        spans[i].port = i;
    return spans;
}

static int compare_begins(const void *a, const void *b)
{
    uintptr_t first = ((const struct span *)a)->begin, second = ((const struct span *)b)->begin;
    return (first > second) - (first < second);
}

void spans_sort(struct span *spans, int count)
{
    int sorted = 1;
    while (sorted < count && spans[sorted - 1].begin <= spans[sorted].begin)
        sorted++;
    if (sorted < count)
        qsort(spans, (size_t)count, sizeof *spans, compare_begins);
}

const struct span *spans_find(const struct span *spans, int count, const void *data, size_t bytes)
{
    int low = 0, high = count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (spans[middle].end <= (uintptr_t)data)
            low = middle + 1;
        else
            high = middle;
    }
    return bytes && low < count && spans[low].begin < (uintptr_t)data + bytes ? &spans[low] : NULL;
}
