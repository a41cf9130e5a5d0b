// A loader's list and options, and which samples an epoch gives to its shard.
#include "image/loader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/types.h"
#include "gpu/devices.h"
#include "image/random_stream.h"
#include "os/fork.h"

enum { MOST_PREFETCH = 4096 };

static const struct device *open_device(const char *name)
{
    if (!name || strcmp(name, "cpu") == 0)
        return NULL;
    struct gpu_list list;
    struct error error = {0};
    if (!gpu_open(name, &list, &error))
        rethrow(&error);
    if (list.count != 1)
        throw_error(INGOT_BAD_ARGUMENT,
                    "a loader delivers to one device, not '%s'; give each a loader with a shard of its own",
                    name);
    return list.devices[0];
}

static void settle_options(ingot_loader_options *options)
{
    options->batch_size = options->batch_size ?: 64;
    if (options->batch_size < 0)
        throw_error(INGOT_BAD_ARGUMENT, "expected a batch size of 1 or more, got %d", options->batch_size);
    options->shard_count = options->shard_count ?: 1;
    if (options->shard < 0 || options->shard >= options->shard_count)
        throw_error(INGOT_BAD_ARGUMENT, "there is no shard %d of %d; they count from 0", options->shard,
                    options->shard_count);
    if (options->prefetch < 0 || options->prefetch > MOST_PREFETCH)
        throw_error(INGOT_BAD_ARGUMENT, "expected a prefetch of 0 to %d batches, got %d", MOST_PREFETCH,
                    options->prefetch);
    options->prefetch = options->prefetch ?: 1 + (int)divide_up(options->threads, options->batch_size);
}

void loader_init(ingot_loader *loader, const ingot_image *images, size_t count,
                 const ingot_image_options *image_options, const ingot_loader_options *options)
{
    if (!image_options->height)
        throw_error(INGOT_BAD_ARGUMENT, "a loader needs the size of its images");
    loader->image_options = *image_options;
    loader->options = *options;
    settle_options(&loader->options);
    loader->device = open_device(options->device);
    loader->options.device = NULL;
    loader->fork_generation = fork_generation();

    ingot_image *copies = NEW_ARRAY(&loader->arena, ingot_image, count);
    for (size_t i = 0; i < count; i++) {
        copies[i] = images[i];
        if (images[i].name)
            copies[i].name = arena_text(&loader->arena, images[i].name);
    }
    loader->images = copies;
    loader->count = (int64_t)count;

    const ingot_loader_options *settled = &loader->options;
    int64_t samples =
        divide_up(loader->count - (settled->even_shards ? 0 : settled->shard), settled->shard_count);
    loader->sample_count = without_dropped(loader, samples);
}

int64_t *loader_order(const ingot_loader *loader, uint64_t epoch, struct error *error)
{
    const ingot_loader_options *options = &loader->options;
    int64_t *all = calloc((size_t)loader->count + 1, sizeof *all);
    int64_t *order = all ? calloc((size_t)loader->sample_count + 1, sizeof *order) : NULL;
    struct random_stream stream = random_stream_for((ingot_sample){options->seed, epoch, 0}, CHOICE_ORDER);
    for (int64_t i = 0; order && i < loader->count; i++) { // Fisher and Yates's shuffle, inside out
        int64_t other = options->shuffle ? draw_below(&stream, i + 1) : i;
        all[i] = all[other];
        all[other] = i;
    }
    for (int64_t i = 0; order && i < loader->sample_count; i++)
        order[i] = all[(options->shard + i * options->shard_count) % loader->count];
    free(all);
    if (!order)
        fail_no_memory(error);
    return order;
}

int64_t *loader_sampled_order(const ingot_loader *loader, const int64_t *indices, size_t count,
                              struct error *error)
{
    int64_t *repeats = calloc((size_t)loader->count + 1, sizeof *repeats);
    int64_t *order = repeats ? calloc(count ?: 1, sizeof *order) : NULL;
    bool done = order || fail_no_memory(error);
    for (size_t i = 0; order && done && i < count; i++) {
        if (indices[i] >= 0 && indices[i] < loader->count)
            order[i] = indices[i] + loader->count * repeats[indices[i]]++;
        else
            done = fail(error, INGOT_BAD_ARGUMENT,
                        "the sampler gave the index %" PRId64 ", but the loader has %" PRId64 " images",
                        indices[i], loader->count);
    }
    free(repeats);
    if (done)
        return order;
    free(order);
    return NULL;
}
