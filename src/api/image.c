// The public calls for one image, and those that make and free a loader.
#include <stdlib.h>

#include "base/status.h"
#include "base/versioned.h"
#include "image/image.h"
#include "image/loader.h"
#include "model/options.h"

// Accepts NULL, and a struct from an older or newer header.
static bool copy_image_options(const ingot_image_options *given, ingot_image_options *settled,
                               struct error *error)
{
    *settled = (ingot_image_options)INGOT_IMAGE_OPTIONS_INIT;
    return read_versioned(settled, sizeof *settled, given, "INGOT_IMAGE_OPTIONS_INIT", error) &&
           image_settle_options(settled, error);
}

ingot_status ingot_image_place(const ingot_image *image, const ingot_image_options *options,
                               const ingot_sample *sample, ingot_placement *placement)
{
    if (!image || !placement)
        return api_refuse(INGOT_BAD_ARGUMENT, "ingot_image_place: the image or the placement is NULL");
    struct error error = {0};
    ingot_image_options settled;
    bool done = copy_image_options(options, &settled, &error) &&
                image_place(image, &settled, sample ? *sample : (ingot_sample){0}, placement, &error);
    return done ? INGOT_OK : api_fail(&error);
}

ingot_status ingot_image_decode(const ingot_image *image, const ingot_image_options *options,
                                const ingot_sample *sample, void *result, size_t capacity,
                                ingot_placement *placement)
{
    if (!image || !result)
        return api_refuse(INGOT_BAD_ARGUMENT, "ingot_image_decode: the image or the result is NULL");
    struct error error = {0};
    ingot_image_options settled;
    if (!copy_image_options(options, &settled, &error))
        return api_fail(&error);
    if ((uintptr_t)result % type_size(settled.type) != 0)
        return api_refuse(INGOT_BAD_ARGUMENT, "ingot_image_decode: the result is not aligned for its type");
    ingot_sample key = sample ? *sample : (ingot_sample){0};
    return api_result(image_decode(image, &settled, key, result, capacity, placement, &error), &error);
}

struct creation {
    ingot_loader *loader;
    const ingot_image *images;
    size_t count;
    ingot_image_options image_options;
    const ingot_loader_options *options;
};

static void create_loader(void *argument)
{
    struct creation *creation = argument;
    ingot_loader_options options = INGOT_LOADER_OPTIONS_INIT;
    read_versioned_or_throw(&options, sizeof options, creation->options, "INGOT_LOADER_OPTIONS_INIT");
    options.threads = choose_threads(options.threads);
    loader_init(creation->loader, creation->images, creation->count, &creation->image_options, &options);
}

ingot_status ingot_loader_create(const ingot_image *images, size_t count,
                                 const ingot_image_options *image_options,
                                 const ingot_loader_options *options, ingot_loader **loader)
{
    if (!loader || (count && !images))
        return api_refuse(INGOT_BAD_ARGUMENT,
                          "ingot_loader_create: the list or the loader's address is NULL");
    *loader = NULL;
    struct error error = {0};
    struct creation creation = {calloc(1, sizeof **loader), images, count, .options = options};
    if (!creation.loader)
        return api_refuse(INGOT_NO_MEMORY, "out of memory");
    if (!copy_image_options(image_options, &creation.image_options, &error) ||
        !try_call(create_loader, &creation, &error)) {
        ingot_loader_free(creation.loader);
        return api_fail(&error);
    }
    *loader = creation.loader;
    return INGOT_OK;
}

void ingot_loader_free(ingot_loader *loader)
{
    if (loader)
        arena_free(&loader->arena);
    free(loader);
}

size_t ingot_loader_length(const ingot_loader *loader)
{
    return loader ? (size_t)divide_up(loader->sample_count, loader->options.batch_size) : 0;
}
