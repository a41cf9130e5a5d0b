// Two passes with a ring of rows between them. The first is rounded and clamped to bytes, as in Pillow.
#include "image/resize.h"

#include <string.h>

// Going down first keeps rows at their decoded width, so it is done only if they fit in this.
enum { MOST_WIDE_RING_BYTES = 4 << 20 };

struct resizer {
    const struct resize *resize;
    const struct row_kernels *kernels;
    bool down_first, copies_across;
    pixel *ring;
    int64_t ring_rows, ring_width;
    const pixel **window;
    pixel *blended, *finished;
    int taken, made; // rows of the region, and of the result
};

static pixel *ring_row(const struct resizer *resizer, int row)
{
    return resizer->ring + row % resizer->ring_rows * resizer->ring_width;
}

static void make_row(struct resizer *resizer, int entry)
{
    const struct resize *resize = resizer->resize;
    int first = resize->down.firsts[entry], length = resize->down.lengths[entry];
    const pixel *row = ring_row(resizer, first);
    if (length > 1) {
        for (int i = 0; i < length; i++)
            resizer->window[i] = ring_row(resizer, first + i);
        resizer->window[length] = row;
        resizer->kernels->resize_down(resizer->blended, resizer->window, &resize->down, entry,
                                      resizer->down_first ? resize->across.length : resize->across.count);
        row = resizer->blended;
    }
    if (resizer->down_first) {
        resizer->kernels->resize_across(resizer->finished, row, &resize->across);
        row = resizer->finished;
    }
    resizer->kernels->store(&resize->sink, resize->position + entry * resize->down_step, resize->across_step,
                            row, resize->across.count);
}

static void take_row(void *argument, const pixel *row)
{
    struct resizer *resizer = argument;
    const struct taps *across = &resizer->resize->across, *down = &resizer->resize->down;
    int y = resizer->taken++;
    if (down->width == TAP_GROUP && down->firsts[resizer->made] - y >= TAP_GROUP)
        return; // a filter that is not antialiased steps over it
    if (resizer->down_first || resizer->copies_across)
        memcpy(ring_row(resizer, y), row, (size_t)across->length * sizeof(pixel));
    else
        resizer->kernels->resize_across(ring_row(resizer, y), row, across);
    while (resizer->made < down->count &&
           down->firsts[resizer->made] + down->lengths[resizer->made] <= resizer->taken)
        make_row(resizer, resizer->made++);
}

static bool only_copies(const struct taps *taps)
{
    for (int i = 0; i < taps->count; i++)
        if (taps->firsts[i] != i || taps->lengths[i] != 1)
            return false;
    return true;
}

// Entries leave out their zero weights, so one may begin or end before the one before it does.
static int64_t count_ring_rows(const struct taps *down)
{
    int64_t most = 0, end = 0;
    for (int i = 0; i < down->count; i++) {
        end = max_int(end, down->firsts[i] + down->lengths[i]);
        most = max_int(most, end - down->firsts[i]);
    }
    return most;
}

bool resizes_down_first(const struct resize *resize)
{
    int64_t ring_pixels = count_ring_rows(&resize->down) * resize->across.length;
    return resize->prefers_down_first && ring_pixels * (int64_t)sizeof(pixel) <= MOST_WIDE_RING_BYTES;
}

void resize_region(struct decoder *decoder, const struct resize *resize)
{
    const struct taps *across = &resize->across, *down = &resize->down;
    struct resizer resizer = {.resize = resize,
                              .kernels = host_row_kernels(),
                              .copies_across = only_copies(across),
                              .ring_rows = count_ring_rows(down)};
    struct image_region region = {.box = {across->start, down->start, across->length, down->length},
                                  .reduction = resize->reduction,
                                  .slack = across->width,
                                  .take = take_row,
                                  .argument = &resizer};
    resizer.down_first = resizes_down_first(resize);
    resizer.ring_width = round_up(resizer.down_first ? across->length : across->count, PIXEL_GROUP);
    resizer.ring = new_pixels(decoder, &region, resizer.ring_rows * resizer.ring_width);
    resizer.blended = new_pixels(decoder, &region, resizer.ring_width);
    resizer.finished = new_pixels(decoder, &region, round_up(across->count, PIXEL_GROUP));
    resizer.window = NEW_ARRAY(decoder->arena, const pixel *, down->width + 1);
    decoder->read(decoder, &region);
}
