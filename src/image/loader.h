// The loader: a list of images, the order of each epoch, and the threads that make its batches.
#ifndef INGOT_IMAGE_LOADER_H
#define INGOT_IMAGE_LOADER_H

#include "base/arena.h"
#include "image/image.h"
#include "image/uploader.h"

struct ingot_loader {
    struct arena arena;
    const ingot_image *images;
    int64_t count;
    ingot_image_options image_options;
    ingot_loader_options options;
    const struct device *device; // NULL for the host
    unsigned fork_generation;    // in which it was opened
    int64_t sample_count;        // of this shard, in an epoch
};

// Checks and copies into a zeroed loader; throws. The image options are settled, and the threads counted.
void loader_init(ingot_loader *loader, const ingot_image *images, size_t count,
                 const ingot_image_options *image_options, const ingot_loader_options *options);

// The number of an epoch's samples that are delivered.
static inline int64_t without_dropped(const ingot_loader *loader, int64_t samples)
{
    return loader->options.drop_last ? samples - samples % loader->options.batch_size : samples;
}

// These give an epoch's samples, for free(), or NULL after a failure. A sample's image is the one at its
// number modulo the length of the list.
int64_t *loader_order(const ingot_loader *loader, uint64_t epoch, struct error *error);
int64_t *loader_sampled_order(const ingot_loader *loader, const int64_t *indices, size_t count,
                              struct error *error);

// ---- batch.c ----

// NULL if there is no memory.
ingot_batch *batch_create(const ingot_loader *loader, const int64_t *samples, int64_t count);
// Threads may fill different places at once, and a place may be filled again.
void batch_fill(ingot_batch *shown, const ingot_loader *loader, uint64_t epoch, int64_t place);
void batch_close_gaps(ingot_batch *shown); // once all are filled
// In place of that: moves the images to a device. What goes wrong shows in batch_arrived().
void batch_send(ingot_batch *shown, struct uploader *uploader);
bool batch_arrived(const ingot_batch *batch, struct error *error);
struct device_tensor *batch_device_tensor(ingot_batch *shown); // with no device unless it has been sent

#endif
