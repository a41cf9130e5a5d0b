// Runs the image operator over a batch, an image a task.
#include "image/graph_kernels.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "image/graph_batch.h"
#include "kernels/builtin/boxes.h"

enum { IMAGES, SEED, EPOCH, INDICES };

// Of the whole list, of which this device may have only a part.
static int64_t list_length(const struct builtin_call *call)
{
    return call->share.all_rows ?: image_count(call);
}

// `index` is in the whole list. Returns false.
static bool blame_image(const struct image_parameters *parameters, int64_t index, struct error *error)
{
    error->image = parameters->is_fed ? (int)min_int(index + 1, INT_MAX) : 0;
    return error_context(error, "image %" PRId64, index);
}

// ---- Inputs ----

// NULL if it is empty.
static box optional_at(const struct builtin_call *call, int input)
{
    bool is_given = input < call->input_count && call->inputs[input].shape[0];
    return is_given ? *(const box *)call->inputs[input].data : NULL;
}

static bool check_samples(const struct builtin_call *call, struct error *error)
{
    static const char *const names[] = {
        [SEED] = "the seed", [EPOCH] = "the epoch", [INDICES] = "the indices"};
    int64_t fixed = ((const struct image_parameters *)call->parameters)->fixed_batch;
    if (fixed && fixed != list_length(call))
        return fail(error, INGOT_BAD_INPUT,
                    "the model's batch is fixed at %" PRId64 ", but the list of images holds %" PRId64, fixed,
                    list_length(call));
    for (int input = SEED; input <= INDICES; input++) {
        box given = optional_at(call, input);
        int64_t wanted = input == INDICES ? list_length(call) : 1;
        if (given && element_count(given) != wanted)
            return fail(error, INGOT_BAD_INPUT, "expected %" PRId64 " number%s for %s, got %" PRId64, wanted,
                        wanted == 1 ? "" : "s", names[input], element_count(given));
    }
    return true;
}

static uint64_t number_or(box given, int64_t index, uint64_t otherwise)
{
    return given ? ((const uint64_t *)given->data)[index] : otherwise;
}

static ingot_sample sample_at(const struct builtin_call *call, int64_t index)
{
    const struct image_parameters *parameters = call->parameters;
    index += call->share.first_row;
    return (ingot_sample){number_or(optional_at(call, SEED), 0, parameters->seed),
                          number_or(optional_at(call, EPOCH), 0, 0),
                          number_or(optional_at(call, INDICES), index, (uint64_t)index)};
}

static bool image_at(const struct builtin_call *call, int64_t index, ingot_image *image, struct error *error)
{
    const struct image_parameters *parameters = call->parameters;
    box item = ((const box *)call->inputs[IMAGES].data)[index];
    *image = (ingot_image){.kind = INGOT_IMAGE_ENCODED, .data = item->data};
    if (item->rank == 1) {
        image->size = (size_t)item->shape[0];
        return true;
    }
    bool is_nv12 = item->rank == 2 && item->shape[0] % 3 == 0 && item->shape[1] % 2 == 0;
    bool is_packed = item->rank == 3 && item->shape[2] == 3;
    char shape[SHAPE_TEXT_BYTES];
    if (!(is_nv12 || is_packed) || max_int(item->shape[0], item->shape[1]) > INT_MAX)
        return fail(error, INGOT_BAD_INPUT,
                    "expected a file's bytes, a frame [height, width, 3], or NV12 [height * 3 / 2, width] "
                    "with even sides, got the shape %s",
                    format_sizes(shape, item->rank, item->shape));
    image->kind = is_nv12 ? INGOT_IMAGE_NV12 : parameters->bgr_frames ? INGOT_IMAGE_BGR : INGOT_IMAGE_RGB;
    image->height = (int)(is_nv12 ? item->shape[0] / 3 * 2 : item->shape[0]);
    image->width = (int)item->shape[1];
    return true;
}

// ---- A size that is left to the image ----

struct extent {
    int64_t height, width;
};

// It rounds as Hugging Face's DETR processor does.
static struct extent scale_by_sides(struct extent image, const struct image_parameters *parameters)
{
    double shorter = (double)min_int(image.height, image.width);
    double longer = (double)max_int(image.height, image.width);
    double target = parameters->short_side;
    if (parameters->long_side && longer / shorter * target > parameters->long_side)
        target = parameters->long_side * shorter / longer;
    int64_t new_shorter = max_int((int64_t)nearbyint(target), 1);
    if (new_shorter == (int64_t)shorter && shorter > 1)
        return image;
    int64_t new_longer = max_int((int64_t)(target * longer / shorter), 1);
    return image.width < image.height ? (struct extent){new_longer, new_shorter}
                                      : (struct extent){new_shorter, new_longer};
}

static bool own_size(const struct builtin_call *call, int64_t index, struct extent *size, struct error *error)
{
    const struct image_parameters *parameters = call->parameters;
    ingot_image image;
    ingot_placement placement;
    if (!image_at(call, index, &image, error) ||
        !image_place(&image, &parameters->options, sample_at(call, index), &placement, error))
        return false;
    *size = (struct extent){placement.height, placement.width};
    if (parameters->short_side)
        *size = scale_by_sides(*size, parameters);
    if (max_int(size->height, size->width) > INT_MAX ||
        size->height * size->width > parameters->options.max_pixels)
        return fail(error, INGOT_LIMIT,
                    "resized, it would be %" PRId64 " by %" PRId64 ", over the limit of %" PRId64 " pixels",
                    size->width, size->height, parameters->options.max_pixels);
    return true;
}

// The first image that can be read decides. What is wrong with the others shows when they are decoded.
static bool measure_images(const struct builtin_call *call, struct error *error)
{
    const struct image_parameters *parameters = call->parameters;
    if (!check_samples(call, error))
        return false;
    int64_t *sizes = call->outputs[0].data;
    sizes[0] = sizes[1] = max_int(parameters->short_side, 1);
    for (int64_t i = 0; i < list_length(call); i++) {
        struct extent size;
        if (own_size(call, i - call->share.first_row, &size, error)) {
            sizes[0] = size.height;
            sizes[1] = size.width;
            break;
        }
        if (!parameters->skip_errors)
            return blame_image(parameters, i, error);
        error_clear(error);
    }
    return true;
}

const struct builtin_kernel measure_images_kernel = {"measure_images", measure_images, FOLD_NEVER};

// ---- The batch ----

bool image_batch_start(struct image_batch *batch, const struct builtin_call *call, int64_t height,
                       int64_t width, struct error *error)
{
    const struct image_parameters *parameters = call->parameters;
    *batch = (struct image_batch){.call = call, .options = parameters->options};
    batch->options.height = (int)height;
    batch->options.width = (int)width;
    return check_samples(call, error);
}

static bool check_own_size(const struct image_batch *batch, int64_t index, struct error *error)
{
    const struct image_parameters *parameters = batch->call->parameters;
    struct extent size;
    if (parameters->options.height)
        return true;
    if (!own_size(batch->call, index, &size, error))
        return false;
    return (size.height == batch->options.height && size.width == batch->options.width) ||
           fail(error, INGOT_BAD_INPUT,
                "it comes to %" PRId64 " by %" PRId64
                ", but the batch is %d by %d; give a size, or run it alone",
                size.width, size.height, batch->options.width, batch->options.height);
}

bool image_batch_item(const struct image_batch *batch, int64_t index, ingot_image *image,
                      ingot_sample *sample, struct error *error)
{
    *sample = sample_at(batch->call, index);
    return image_at(batch->call, index, image, error) && check_own_size(batch, index, error);
}

static void prepare_image(void *argument, int64_t index, int thread __attribute__((unused)))
{
    const struct image_batch *batch = argument;
    const struct builtin_call *call = batch->call;
    struct error *error = &batch->errors[index];
    ingot_placement placed;
    if (!batch->work(batch, index, &placed, error))
        placed = (ingot_placement){0};
    const double row[PLACED_COLUMNS] = {[PLACED_CROP] = placed.crop.left,
                                        placed.crop.top,
                                        placed.crop.width,
                                        placed.crop.height,
                                        [PLACED_SCALE] = placed.scale_x,
                                        placed.scale_y,
                                        [PLACED_OFFSET] = placed.offset_x,
                                        placed.offset_y,
                                        [PLACED_PADDING] = placed.pad_left,
                                        placed.pad_top,
                                        placed.pad_right,
                                        placed.pad_bottom,
                                        [PLACED_FLIP] = placed.flipped};
    memcpy((double *)call->outputs[PLACEMENTS].data + index * PLACED_COLUMNS, row, sizeof row);
}

// A lack of memory is no fault of the image's, so it is never skipped.
static bool report_image(const struct image_batch *batch, int64_t index, struct error *error)
{
    const struct image_parameters *parameters = batch->call->parameters;
    const struct error *found = &batch->errors[index];
    const char *message = found->status ? error_message(found) : "";
    if (found->status && (!parameters->skip_errors || found->status == INGOT_NO_MEMORY)) {
        fail(error, found->status, "%s", message);
        return blame_image(parameters, batch->call->share.first_row + index, error);
    }
    const char **texts = batch->call->outputs[ERRORS].data;
    texts[index] = heap_string(batch->call->heap, message, strlen(message), error);
    return texts[index] != NULL;
}

bool image_batch_run(struct image_batch *batch, image_work *work, struct error *error)
{
    const struct builtin_call *call = batch->call;
    batch->work = work;
    batch->errors = builtin_scratch(call, (size_t)image_count(call) * sizeof *batch->errors, error);
    if (!batch->errors)
        return false;
    memset(batch->errors, 0, (size_t)image_count(call) * sizeof *batch->errors);
    bool done = pool_run(call->pool, image_count(call), prepare_image, batch) || fail_if_cancelled(0, error);
    for (int64_t i = 0; i < image_count(call); i++) {
        done = done && report_image(batch, i, error);
        error_clear(&batch->errors[i]);
    }
    return done;
}

static bool write_pixels(const struct image_batch *batch, int64_t index, ingot_placement *placed,
                         struct error *error)
{
    size_t bytes = image_result_bytes(&batch->options, batch->options.height, batch->options.width);
    char *pixels = (char *)batch->call->outputs[PIXELS].data + (size_t)index * bytes;
    ingot_image image;
    ingot_sample sample;
    bool done = image_batch_item(batch, index, &image, &sample, error) &&
                image_decode(&image, &batch->options, sample, pixels, bytes, placed, error);
    if (!done)
        memset(pixels, 0, bytes);
    return done;
}

static bool prepare_images(const struct builtin_call *call, struct error *error)
{
    const struct image_parameters *parameters = call->parameters;
    const int64_t *sides = call->outputs[PIXELS].shape + (parameters->options.layout == INGOT_NCHW ? 2 : 1);
    struct image_batch batch;
    return image_batch_start(&batch, call, sides[0], sides[1], error) &&
           image_batch_run(&batch, write_pixels, error);
}

const struct builtin_kernel prepare_images_kernel = {"prepare_images", prepare_images, FOLD_NEVER};
