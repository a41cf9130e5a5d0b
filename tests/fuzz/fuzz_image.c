// Fuzzes the image operator. The file's length and last byte choose the options, so that seeds are plain
// files.
#include <ingot/image.h>

#include "base/random.h"
#include "fuzz/target.h"

enum { LONGEST_RESULT_SIDE = 40, MOST_PIXELS = 1 << 16 };

static int draw(uint64_t *bits, int choices)
{
    int choice = (int)(*bits % (uint64_t)choices);
    *bits /= (uint64_t)choices;
    return choice;
}

static ingot_image_options options_from(uint64_t bits)
{
    ingot_image_options options = INGOT_IMAGE_OPTIONS_INIT;
    options.max_pixels = MOST_PIXELS;
    options.crop = draw(&bits, INGOT_CROP_RANDOM + 1);
    options.interpolation = draw(&bits, INGOT_LINEAR + 1);
    options.channels = draw(&bits, INGOT_CHANNELS_GREY + 1);
    options.layout = draw(&bits, 2);
    options.type = draw(&bits, 2) ? INGOT_UINT8 : INGOT_FLOAT32;
    options.flip = draw(&bits, 2);
    options.fast = draw(&bits, 2);
    if (draw(&bits, 4)) {
        options.height = 1 + draw(&bits, LONGEST_RESULT_SIDE);
        options.width = 1 + draw(&bits, LONGEST_RESULT_SIDE);
    }
    if (options.crop == INGOT_CROP_CENTER)
        options.resize = draw(&bits, 2 * LONGEST_RESULT_SIDE);
    if (options.crop == INGOT_CROP_GIVEN) {
        options.box.left = draw(&bits, 20);
        options.box.top = draw(&bits, 20);
        options.box.width = 1 + draw(&bits, 20);
        options.box.height = 1 + draw(&bits, 20);
    }
    return options;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ingot_image image = {.kind = INGOT_IMAGE_ENCODED, .data = data, .size = size};
    ingot_image_options options = options_from(random_bits(size, size ? data[size - 1] : 0));
    ingot_sample sample = {.index = size};
    ingot_placement placement;
    ingot_status status = ingot_image_place(&image, &options, &sample, &placement);
    if (!accepted(status, ingot_error_message()))
        return 0;
    size_t channels = options.channels == INGOT_CHANNELS_GREY ? 1 : 3;
    size_t bytes = (size_t)placement.width * (size_t)placement.height * channels * type_size(options.type);
    void *result = malloc(bytes);
    status = ingot_image_decode(&image, &options, &sample, result, bytes, NULL);
    accepted(status, ingot_error_message());
    free(result);
    return 0;
}
