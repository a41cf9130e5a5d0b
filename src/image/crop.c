// Chooses crops. Sizes are rounded as torchvision rounds them, which is mostly to the even neighbour.
#include "image/crop.h"

#include <math.h>

#include "base/error.h"
#include "image/random_stream.h"

static int nearest_size(double size, int most)
{
    return (int)fmin(fmax(rint(size), 1), most);
}

static double draw_between(struct random_stream *stream, double low, double high)
{
    return low + draw_fraction(stream) * (high - low);
}

static ingot_box random_box(const ingot_image_options *options, ingot_sample sample, int width, int height)
{
    struct random_stream stream = random_stream_for(sample, CHOICE_CROP);
    for (int i = 0; i < options->attempts; i++) {
        double area = (double)width * height * draw_between(&stream, options->min_area, options->max_area);
        double aspect = exp(draw_between(&stream, log(options->min_aspect), log(options->max_aspect)));
        double across = rint(sqrt(area * aspect)), down = rint(sqrt(area / aspect));
        if (across < 1 || across > width || down < 1 || down > height)
            continue;
        ingot_box box = {.width = (int)across, .height = (int)down};
        box.top = (int)draw_below(&stream, height - box.height + 1);
        box.left = (int)draw_below(&stream, width - box.width + 1);
        return box;
    }
    int across = nearest_size(height * options->max_aspect, width);
    int down = nearest_size(width / options->min_aspect, height);
    return (ingot_box){(width - across) / 2, (height - down) / 2, across, down};
}

static ingot_box choose_box(const ingot_image_options *options, ingot_sample sample, int width, int height)
{
    if (options->crop == INGOT_CROP_RANDOM)
        return random_box(options, sample, width, height);
    if (options->crop != INGOT_CROP_GIVEN)
        return (ingot_box){0, 0, width, height};
    ingot_box box = options->box;
    if (box.width > width - box.left || box.height > height - box.top)
        throw_error(
            INGOT_BAD_INPUT,
            "the crop (left %d, top %d, width %d, height %d) does not lie inside the image, which is %d "
            "wide and %d high",
            box.left, box.top, box.width, box.height, width, height);
    return box;
}

static void set_resized(struct span *first, int size, struct span *other)
{
    first->resized = size;
    other->resized = (int64_t)size * other->length / first->length;
}

static void resize_for_center(const ingot_image_options *options, struct span *x, struct span *y)
{
    if (options->resize_height) {
        x->resized = options->resize_width;
        y->resized = options->resize_height;
        return;
    }
    bool by_width = options->resize ? x->length <= y->length
                                    : (int64_t)x->size * y->length >= (int64_t)y->size * x->length;
    struct span *first = by_width ? x : y;
    set_resized(first, options->resize ?: first->size, by_width ? y : x);
}

static void center(struct span *span, bool rounds_down)
{
    double half = (double)(span->resized - span->size) / 2;
    span->offset = -(int64_t)(rounds_down || half < 0 ? trunc(half) : rint(half));
}

static void resize_for_letterbox(struct span *x, struct span *y)
{
    double scale = fmin((double)x->size / x->length, (double)y->size / y->length);
    x->resized = nearest_size(x->length * scale, x->size);
    y->resized = nearest_size(y->length * scale, y->size);
}

// Pillow 13's rule.
static bool goes_vertically_first(const ingot_image_options *options, struct span x, struct span y)
{
    return !options->horizontal_first && options->interpolation != INGOT_LINEAR &&
           y.length - y.resized > max_int(2 * (x.length - x.resized), 0);
}

struct framing choose_framing(const ingot_image_options *options, ingot_sample sample, int width, int height)
{
    ingot_box box = choose_box(options, sample, width, height);
    int across = options->width ?: box.width, down = options->height ?: box.height;
    struct random_stream coin = random_stream_for(sample, CHOICE_FLIP);
    struct framing framing = {.image_width = width,
                              .image_height = height,
                              .x = {box.left, box.width, across, 0, across},
                              .y = {box.top, box.height, down, 0, down},
                              .flipped = options->flip && draw_below(&coin, 2)};
    bool is_center = options->crop == INGOT_CROP_CENTER;
    if (is_center)
        resize_for_center(options, &framing.x, &framing.y);
    if (options->crop == INGOT_CROP_LETTERBOX)
        resize_for_letterbox(&framing.x, &framing.y);
    center(&framing.x, is_center && options->center_rounds_down);
    center(&framing.y, is_center && options->center_rounds_down);
    framing.vertical_first = goes_vertically_first(options, framing.x, framing.y);
    return framing;
}

static void place_span(const struct span *span, int *start, int *length, double *scale, double *offset)
{
    *scale = (double)span->resized / span->length;
    *offset = (double)span->offset - span->start * *scale;
    int cut = (int)fmin(rint((double)max_int(-span->offset, 0) / *scale), span->length - 1);
    *start = span->start + cut;
    *length = nearest_size(span_shown(span) / *scale, span->length - cut);
}

ingot_placement placement_of(const struct framing *framing)
{
    const struct span *x = &framing->x, *y = &framing->y;
    int before = span_padding(x), after = x->size - span_shown(x) - before;
    ingot_placement place = {.image_width = framing->image_width,
                             .image_height = framing->image_height,
                             .width = x->size,
                             .height = y->size,
                             .pad_left = framing->flipped ? after : before,
                             .pad_top = span_padding(y),
                             .pad_right = framing->flipped ? before : after,
                             .pad_bottom = y->size - span_shown(y) - span_padding(y),
                             .flipped = framing->flipped};
    place_span(x, &place.crop.left, &place.crop.width, &place.scale_x, &place.offset_x);
    place_span(y, &place.crop.top, &place.crop.height, &place.scale_y, &place.offset_y);
    return place;
}
