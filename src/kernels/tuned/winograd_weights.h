// How Winograd's algorithm cuts a convolution, and its weights.
//
// A window is cut into parts of up to three taps along each axis that is transformed, and of one along the
// others. The parts are summed as further input channels would be. Under a stride or a dilation, a part takes
// every so many taps and a tile every so many results, such that both step over the input alike.
//
// A group's weights are panels of one matrix, whose rows are [point][part][input channel].
#ifndef INGOT_KERNELS_TUNED_WINOGRAD_WEIGHTS_H
#define INGOT_KERNELS_TUNED_WINOGRAD_WEIGHTS_H

#include "kernels/tuned/conv.h"

enum { PART_SIDE = 3, TAPS = PART_SIDE * PART_SIDE };

// Takes the places along each axis in sets of `size` that lie `step` apart.
struct comb {
    int64_t size[WINDOW_AXES], step[WINDOW_AXES];
    int64_t places[WINDOW_AXES], sets[WINDOW_AXES]; // along each axis
};

// A tile or a part. It has fewer places at the end of an axis.
struct set {
    int64_t image, first[WINDOW_AXES], count[WINDOW_AXES];
};

static inline struct set set_at(const struct comb *comb, const struct cursor *cursor)
{
    struct set set = {.image = cursor->image};
    for (int axis = 0; axis < WINDOW_AXES; axis++) {
        int64_t at = cursor->at[axis], size = comb->size[axis], step = comb->step[axis];
        set.first[axis] = step == 1 ? at * size : at / step * size * step + at % step;
        int64_t left = comb->places[axis] - set.first[axis];
        set.count[axis] = min_int(size, step == 1 ? left : divide_up(left, step));
    }
    return set;
}

struct winograd_cut {
    int down, across;               // the axes of a patch. One that is a line has a height of 1
    int64_t height, width;          // of a patch
    int64_t inputs, outputs, depth; // of a group; the depth is its inputs for each part
    struct comb tiles, parts;
};

struct winograd_cut winograd_cut(const struct conv_shape *shape, int variant);
bool winograd_takes(const struct window *window, int variant); // and might save arithmetic

int64_t winograd_packed_floats(const struct conv_shape *shape, struct weight_format format);
void winograd_pack(struct pool *pool, struct packing *packing);

// Gives back some of a part's filters, as panels whose rows are [tap][input channel]. `points` is in the row
// of the first of those channels, at the start of a panel. Each weight is right to within the rounding of its
// filter's largest, and one of 0 is exact.
void winograd_unpack(const struct winograd_cut *cut, const struct set *part, int64_t width,
                     const float *points, int64_t channels, int64_t columns, float *panels);

#endif
