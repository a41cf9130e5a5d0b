// A batch: each image is written straight into its place, and those that failed are squeezed out at the end.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "image/loader.h"
#include "memory/public.h"
#include "trace/trace.h"

struct batch {
    ingot_batch shown;
    int64_t places, shape[4];
    size_t image_bytes;
    const int64_t *samples; // the epoch's, while it fills the batch
    int64_t *indices;
    ingot_placement *placements;
    struct error *errors;
    ingot_image_failure *failures;
    struct device_tensor device_tensor;
    struct error sending;
};

ingot_batch *batch_create(const ingot_loader *loader, const int64_t *samples, int64_t count)
{
    const ingot_image_options *options = &loader->image_options;
    struct batch *batch = calloc(1, sizeof *batch);
    if (!batch)
        return NULL;
    int channels = image_channel_count(options), first_side = options->layout == INGOT_NCHW ? 2 : 1;
    *batch = (struct batch){.shown.images = {options->type, COUNT_OF(batch->shape), batch->shape, NULL},
                            .shape = {count, channels, channels, channels},
                            .image_bytes = image_result_bytes(options, options->height, options->width),
                            .indices = calloc((size_t)count, sizeof *batch->indices),
                            .placements = calloc((size_t)count, sizeof *batch->placements),
                            .errors = calloc((size_t)count, sizeof *batch->errors),
                            .failures = calloc((size_t)count, sizeof *batch->failures)};
    batch->shape[first_side] = options->height;
    batch->shape[first_side + 1] = options->width;
    size_t bytes;
    if (!__builtin_mul_overflow(batch->image_bytes, count, &bytes))
        batch->shown.images.data = public_alloc(bytes);
    if (!batch->shown.images.data || !batch->indices || !batch->placements || !batch->errors ||
        !batch->failures) {
        ingot_batch_free(&batch->shown);
        return NULL;
    }
    batch->places = count;
    batch->samples = samples;
    for (int64_t place = 0; place < count; place++)
        batch->indices[place] = samples[place] % loader->count;
    return &batch->shown;
}

static char *image_at(const struct batch *batch, int64_t place)
{
    return (char *)batch->shown.images.data + (size_t)place * batch->image_bytes;
}

void batch_fill(ingot_batch *shown, const ingot_loader *loader, uint64_t epoch, int64_t place)
{
    struct batch *batch = (struct batch *)shown;
    int64_t index = batch->indices[place];
    const ingot_image *image = &loader->images[index];
    ingot_span span = trace_begin(INGOT_TASK_LEVEL);
    struct error error = {0};
    ingot_sample sample = {loader->options.seed, epoch, (uint64_t)batch->samples[place]};
    if (!image_decode(image, &loader->image_options, sample, image_at(batch, place), batch->image_bytes,
                      &batch->placements[place], &error) &&
        !image->name)
        error_context(&error, "image %" PRId64, index);
    struct error earlier = batch->errors[place];
    batch->errors[place] = error;
    error_clear(&earlier);
    trace_end(span, "decode image", INGOT_EVENT_DATA_LOADER, INGOT_ROLE_ORDINARY);
}

void batch_close_gaps(ingot_batch *shown)
{
    struct batch *batch = (struct batch *)shown;
    int64_t kept = 0;
    for (int64_t place = 0; place < batch->places; place++) {
        const struct error *error = &batch->errors[place];
        if (error->status != INGOT_OK) {
            batch->failures[shown->failure_count++] =
                (ingot_image_failure){batch->indices[place], error->status, error_message(error)};
            continue;
        }
        if (kept < place)
            memcpy(image_at(batch, kept), image_at(batch, place), batch->image_bytes);
        batch->indices[kept] = batch->indices[place];
        batch->placements[kept++] = batch->placements[place];
    }
    batch->shape[0] = kept;
    shown->count = (size_t)kept;
    shown->indices = batch->indices;
    shown->placements = batch->placements;
    shown->failures = batch->failures;
}

void batch_send(ingot_batch *shown, struct uploader *uploader)
{
    struct batch *batch = (struct batch *)shown;
    batch_close_gaps(shown);
    uploader_send(uploader, &batch->device_tensor, shown->images.data, shown->count * batch->image_bytes,
                  &batch->sending);
    ingot_free(shown->images.data);
    shown->images.data = NULL;
}

bool batch_arrived(const ingot_batch *shown, struct error *error)
{
    const struct error *sending = &((const struct batch *)shown)->sending;
    return !sending->status || fail(error, sending->status, "a batch of images: %s", error_message(sending));
}

struct device_tensor *batch_device_tensor(ingot_batch *shown)
{
    return &((struct batch *)shown)->device_tensor;
}

void ingot_batch_free(ingot_batch *shown)
{
    struct batch *batch = (struct batch *)shown;
    if (!batch)
        return;
    for (int64_t place = 0; place < batch->places; place++)
        error_clear(&batch->errors[place]);
    error_clear(&batch->sending);
    device_tensor_clear(&batch->device_tensor);
    ingot_free(shown->images.data);
    free(batch->indices);
    free(batch->placements);
    free(batch->errors);
    free(batch->failures);
    free(batch);
}
