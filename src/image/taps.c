// Samples the filters. As in Pillow, a filter is cut off at the edges of the crop and scaled to a sum of 1.
#include "image/taps.h"

#include <limits.h>
#include <math.h>

// A weight is below 1.5 / stretch, so it fits 16 bits with LEAST_SHIFT + log2(stretch) after the point.
// MOST_SHIFT keeps a sum of bytes within 32 bits.
enum { LEAST_SHIFT = 14, MOST_SHIFT = 22 };

// In decoded pixels.
struct filter {
    bool is_cubic;
    double stretch, reach;
    int low, high; // the crop
};

static double filter_at(const struct filter *filter, double distance)
{
    double x = fabs(distance);
    if (!filter->is_cubic)
        return x < 1 ? 1 - x : 0;
    if (x < 1) // Keys's cubic, with a = -0.5
        return (1.5 * x - 2.5) * x * x + 1;
    return x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
}

// Rounding the running sum makes the weights add up to exactly 1, however many there are.
static void set_entry(struct taps *taps, int entry, const struct filter *filter, double center)
{
    int first = (int)max_int((int64_t)(center - filter->reach + 0.5), filter->low);
    int end =
        (int)min_int(min_int((int64_t)(center + filter->reach + 0.5), filter->high), first + taps->width);
    double step = 1 / filter->stretch, total = 0, sum = 0;
    for (int i = first; i < end; i++)
        total += filter_at(filter, (i + 0.5 - center) * step);
    double unit = (1 << taps->shift) / total;
    int16_t *weights = taps->weights + (size_t)entry * (size_t)taps->width;
    int given = 0, count = 0;
    for (int i = first; i < end; i++) {
        sum += filter_at(filter, (i + 0.5 - center) * step);
        int weight = (int)lrint(sum * unit) - given;
        given += weight;
        if (!count && !weight)
            continue;
        if (!count)
            taps->firsts[entry] = i;
        weights[count++] = (int16_t)weight;
        if (weight)
            taps->lengths[entry] = count;
    }
}

static void fill_filtered(struct taps *taps, const struct span *span, struct axis_view view,
                          const struct filter *filter, bool backwards)
{
    double ratio = span->length / (double)span->resized;
    for (int i = 0; i < taps->count; i++) {
        double center = span->start + ((double)(max_int(-span->offset, 0) + i) + 0.5) * ratio;
        set_entry(taps, backwards ? taps->count - 1 - i : i, filter,
                  (view.mirrored ? view.extent - center : center) / view.reduction);
    }
}

// Pillow adds up its steps, and their rounding decides which pixel a position on a border takes.
static void fill_nearest(struct taps *taps, const struct span *span, struct axis_view view, bool backwards)
{
    enum { MOST_STEPS_RETRACED = 1 << 16 };
    int64_t cut = max_int(-span->offset, 0), retraced = min_int(cut, MOST_STEPS_RETRACED);
    double ratio = span->length / (double)span->resized, position = ((double)(cut - retraced) + 0.5) * ratio;
    for (int64_t i = 0; i < retraced; i++)
        position += ratio;
    for (int i = 0; i < taps->count; i++) {
        int entry = backwards ? taps->count - 1 - i : i;
        int pixel = span->start + (int)min_int((int64_t)position, span->length - 1);
        taps->firsts[entry] = (view.mirrored ? view.extent - 1 - pixel : pixel) / view.reduction;
        taps->lengths[entry] = 1;
        taps->weights[(size_t)entry * (size_t)taps->width] = (int16_t)(1 << taps->shift);
        position += ratio;
    }
}

static void count_from_start(struct taps *taps)
{
    int start = INT_MAX, end = 0;
    for (int i = 0; i < taps->count; i++) {
        start = (int)min_int(start, taps->firsts[i]);
        end = (int)max_int(end, taps->firsts[i] + taps->lengths[i]);
    }
    for (int i = 0; i < taps->count; i++)
        taps->firsts[i] -= start;
    taps->start = start;
    taps->length = end - start;
}

struct taps make_taps(struct arena *arena, const struct span *span, struct axis_view view,
                      ingot_interpolation interpolation, bool backwards)
{
    int start = view.mirrored ? view.extent - span->start - span->length : span->start;
    struct filter filter = {.is_cubic = interpolation == INGOT_BICUBIC,
                            .stretch = 1,
                            .low = start / view.reduction,
                            .high = (int)divide_up(start + span->length, view.reduction)};
    if (interpolation == INGOT_BILINEAR || interpolation == INGOT_BICUBIC)
        filter.stretch = fmax(span->length / (double)span->resized / view.reduction, 1);
    filter.reach = filter.stretch * (filter.is_cubic ? 2 : 1);

    int64_t widest = min_int((int64_t)ceil(2 * filter.reach), filter.high - filter.low);
    struct taps taps = {.count = span_shown(span),
                        .width = (int)round_up(widest, TAP_GROUP),
                        .shift = (int)min_int(LEAST_SHIFT + ilogb(filter.stretch), MOST_SHIFT)};
    int64_t entries = round_up(taps.count, PIXEL_GROUP);
    taps.firsts = NEW_ARRAY(arena, int, entries);
    taps.lengths = NEW_ARRAY(arena, int, entries);
    taps.weights = NEW_ARRAY(arena, int16_t, entries * taps.width);
    if (interpolation == INGOT_NEAREST)
        fill_nearest(&taps, span, view, backwards);
    else
        fill_filtered(&taps, span, view, &filter, backwards);
    count_from_start(&taps);
    return taps;
}
