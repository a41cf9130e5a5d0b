// What only a C caller of <ingot/image.h> can get right or wrong.
#include <string.h>

#include "testing.h"

#include <ingot/image.h>

enum { WIDTH = 5, HEIGHT = 4, STRIDE = 17 };

static uint8_t bytes[HEIGHT][STRIDE];
static const ingot_image frame = {
    .kind = INGOT_IMAGE_RGB, .data = bytes, .width = WIDTH, .height = HEIGHT, .stride = STRIDE};

static int fill_frame(void **state __attribute__((unused)))
{
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i / STRIDE][i % STRIDE] = (uint8_t)(3 * i);
    return 0;
}

static void assert_refused(ingot_status status, const char *words)
{
    assert_int_equal(status, INGOT_BAD_ARGUMENT);
    assert_non_null(strstr(ingot_error_message(), words));
}

TEST(no_options_give_planes_of_floats_at_the_images_size)
{
    float result[3][HEIGHT][WIDTH];
    ingot_placement placement;
    assert_int_equal(ingot_image_decode(&frame, NULL, NULL, result, sizeof result, &placement), INGOT_OK);
    assert_true(placement.width == WIDTH && placement.height == HEIGHT && placement.scale_x == 1);
    for (int y = 0; y < HEIGHT; y++)
        for (int i = 0; i < 3 * WIDTH; i++)
            assert_float_equal(result[i % 3][y][i / 3], (float)bytes[y][i] / 255, 1e-6);
}

TEST(chroma_follows_luma_unless_it_is_given)
{
    ingot_image joined = {
        .kind = INGOT_IMAGE_NV12, .data = bytes, .width = WIDTH, .height = 2, .stride = STRIDE};
    ingot_image apart = joined;
    apart.chroma = bytes[2];
    float results[2][3 * 2 * WIDTH];
    assert_int_equal(ingot_image_decode(&joined, NULL, NULL, results[0], sizeof results[0], NULL), INGOT_OK);
    assert_int_equal(ingot_image_decode(&apart, NULL, NULL, results[1], sizeof results[1], NULL), INGOT_OK);
    assert_memory_equal(results[0], results[1], sizeof results[0]);
}

TEST(wrong_calls_are_refused)
{
    float result[3 * HEIGHT * WIDTH];
    ingot_placement placement;
    assert_refused(ingot_image_decode(&frame, NULL, NULL, result, sizeof result - 1, NULL), "room for 239");
    assert_refused(ingot_image_decode(&frame, NULL, NULL, (char *)result + 1, 1000, NULL), "aligned");
    assert_refused(ingot_image_decode(NULL, NULL, NULL, result, sizeof result, NULL), "NULL");
    assert_refused(ingot_image_place(&(ingot_image){0}, NULL, NULL, &placement), "path is NULL");
    assert_refused(ingot_image_place(&(ingot_image){.kind = 9}, NULL, NULL, &placement), "kind");
    assert_refused(ingot_image_place(&frame, &(ingot_image_options){0}, NULL, &placement), "struct_size");
    ingot_image narrow = frame;
    narrow.stride = 3 * WIDTH - 1;
    assert_refused(ingot_image_place(&narrow, NULL, NULL, &placement), "stride");
    ingot_loader *loader = NULL;
    assert_refused(ingot_loader_create(&frame, 1, NULL, NULL, &loader), "size");
}

TEST(a_batch_lists_its_failures_and_outlives_its_loader)
{
    char name[] = "upload 7";
    ingot_image images[] = {
        frame, {.kind = INGOT_IMAGE_ENCODED, .name = name, .data = "?", .size = 1}, frame, frame};
    ingot_image_options image_options = INGOT_IMAGE_OPTIONS_INIT;
    image_options.height = HEIGHT;
    image_options.width = WIDTH;
    image_options.type = INGOT_UINT8;
    image_options.layout = INGOT_NHWC;
    ingot_loader_options options = INGOT_LOADER_OPTIONS_INIT;
    options.batch_size = 3;
    ingot_loader *loader = NULL;
    assert_int_equal(ingot_loader_create(images, 4, &image_options, &options, &loader), INGOT_OK);
    name[0] = '\0';
    assert_int_equal(ingot_loader_length(loader), 2);

    ingot_epoch *epoch = NULL, *given_up = NULL;
    ingot_batch *batches[4];
    assert_int_equal(ingot_epoch_start(loader, 0, &epoch), INGOT_OK);
    assert_int_equal(ingot_epoch_start(loader, 1, &given_up), INGOT_OK);
    for (int i = 0; i < 4; i++)
        assert_int_equal(ingot_epoch_next(epoch, &batches[i]), INGOT_OK);
    ingot_epoch_free(epoch);
    ingot_epoch_free(given_up);
    ingot_loader_free(loader);

    const ingot_batch *first = batches[0];
    assert_memory_equal(first->images.shape, ((int64_t[]){2, HEIGHT, WIDTH, 3}), sizeof(int64_t[4]));
    assert_true(first->count == 2 && first->indices[1] == 2 && first->failure_count == 1);
    assert_true(first->failures[0].index == 1 && first->failures[0].status == INGOT_BAD_INPUT);
    assert_non_null(strstr(first->failures[0].message, "upload 7"));
    const uint8_t(*rows)[3 * WIDTH] = first->images.data;
    for (int y = 0; y < 2 * HEIGHT; y++)
        assert_memory_equal(rows[y], bytes[y % HEIGHT], sizeof rows[y]);
    assert_true(batches[1]->count == 1 && !batches[2] && !batches[3]);
    for (int i = 0; i < 4; i++)
        ingot_batch_free(batches[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_options_give_planes_of_floats_at_the_images_size),
                                       cmocka_unit_test(chroma_follows_luma_unless_it_is_given),
                                       cmocka_unit_test(wrong_calls_are_refused),
                                       cmocka_unit_test(a_batch_lists_its_failures_and_outlives_its_loader)};
    return cmocka_run_group_tests(tests, fill_frame, NULL);
}
