// A region of a JPEG has exactly the pixels that libjpeg gives when it decodes all of it.
#include <stdio.h>
#include <string.h>

#include "testing.h"

#include <jpeglib.h>

#include <jerror.h>

#include "base/random.h"
#include "image/jpeg_scan.h"

enum { MOST_SIDE = 100 };

struct recipe {
    J_COLOR_SPACE space;
    int across, down; // the first component's sampling factors
    int quality;
    unsigned restart_interval;
    bool progressive, optimised, arithmetic;
    bool damaged; // it may then be refused
};

static uint64_t drawn;

static int below(int count)
{
    return (int)(random_bits(1, drawn++) % (uint64_t)count);
}

// Noise beside flat areas gives both full blocks and empty ones.
static struct bytes encode(struct recipe recipe, int width, int height)
{
    struct jpeg_compress_struct info;
    struct jpeg_error_mgr errors;
    info.err = jpeg_std_error(&errors);
    jpeg_create_compress(&info);
    unsigned char *data = NULL, row[4 * MOST_SIDE];
    unsigned long size = 0;
    jpeg_mem_dest(&info, &data, &size);
    bool has_inks = recipe.space == JCS_CMYK || recipe.space == JCS_YCCK;
    info.image_width = (JDIMENSION)width;
    info.image_height = (JDIMENSION)height;
    info.input_components = has_inks ? 4 : 3;
    info.in_color_space = has_inks ? JCS_CMYK : JCS_RGB;
    jpeg_set_defaults(&info);
    jpeg_set_colorspace(&info, recipe.space);
    jpeg_set_quality(&info, recipe.quality, TRUE);
    info.comp_info[0].h_samp_factor = recipe.across;
    info.comp_info[0].v_samp_factor = recipe.down;
    if (recipe.space == JCS_YCCK)
        info.comp_info[3].h_samp_factor = info.comp_info[3].v_samp_factor = 1;
    info.restart_interval = recipe.restart_interval;
    info.optimize_coding = recipe.optimised && !recipe.arithmetic;
    info.arith_code = recipe.arithmetic;
    if (recipe.progressive)
        jpeg_simple_progression(&info);
    jpeg_start_compress(&info, TRUE);
    for (int y = 0; y < height; y++) {
        for (int i = 0; i < width * info.input_components; i++)
            row[i] = (unsigned char)((i / 50 + y / 20) % 3 ? below(256) : i % info.input_components * 70 + y);
        jpeg_write_scanlines(&info, &(JSAMPROW){row}, 1);
    }
    jpeg_finish_compress(&info);
    jpeg_destroy_compress(&info);
    return (struct bytes){data, size};
}

struct comparison {
    uint8_t whole[MOST_SIDE][MOST_SIDE][4];
    int width, height;
    bool has_inks;
    struct bytes file;
    struct arena arena;
    struct image_region region;
    int rows, wrong;
};

static void stay_silent(j_common_ptr info)
{
    (void)info;
}

static void decode_whole(struct comparison *c)
{
    struct jpeg_decompress_struct info;
    struct jpeg_error_mgr errors;
    info.err = jpeg_std_error(&errors);
    errors.output_message = stay_silent;
    jpeg_create_decompress(&info);
    jpeg_mem_src(&info, c->file.data, c->file.size);
    jpeg_read_header(&info, TRUE);
    c->has_inks = info.num_components == 4;
    info.out_color_space = c->has_inks ? JCS_CMYK : JCS_EXT_RGBX;
    info.scale_num = 1;
    info.scale_denom = (unsigned)c->region.reduction;
    jpeg_start_decompress(&info);
    c->width = (int)info.output_width;
    c->height = (int)info.output_height;
    for (int y = 0; y < c->height; y++)
        jpeg_read_scanlines(&info, &(JSAMPROW){&c->whole[y][0][0]}, 1);
    jpeg_destroy_decompress(&info);
}

static void compare_row(void *argument, const pixel *row)
{
    struct comparison *c = argument;
    for (int x = 0; x < c->region.box.width; x++) {
        const uint8_t *expected = c->whole[c->region.box.top + c->rows][c->region.box.left + x];
        for (int i = 0; i < 3; i++)
            c->wrong += (int)(row[x] >> 8 * i & 255) !=
                        (c->has_inks ? (expected[i] * expected[3] + 127) / 255 : expected[i]);
    }
    c->rows++;
}

static void read_region(void *argument)
{
    struct comparison *c = argument;
    struct decoder *decoder = open_jpeg(&c->arena, c->file);
    decoder->read(decoder, &c->region);
}

static uint8_t *find_marker(uint8_t *start, struct bytes file, const char *marker)
{
    return memmem(start, file.size - (size_t)(start - (const uint8_t *)file.data), marker, 2);
}

// Changes a byte of the coded data, or a symbol of the second Huffman table, where any is valid.
static void damage(struct bytes file)
{
    enum { SCAN_HEADER_BYTES = 16, TABLE_HEADER_BYTES = 21 };
    uint8_t *data = (uint8_t *)file.data;
    uint8_t *table = find_marker(find_marker(data, file, "\xff\xc4") + 1, file, "\xff\xc4");
    uint8_t *coded = find_marker(table, file, "\xff\xda") + SCAN_HEADER_BYTES;
    int symbols = (table[2] << 8 | table[3]) + 2 - TABLE_HEADER_BYTES;
    int coded_bytes = (int)(data + file.size - 2 - coded);
    if (coded_bytes > 0 && below(3))
        coded[below(coded_bytes)] = (uint8_t)(below(8) ? below(256) : 0xff);
    else
        table[TABLE_HEADER_BYTES + below(symbols)] ^= (uint8_t)(below(2) ? below(16) << 4 : below(256));
}

static void compare_regions(struct recipe recipe)
{
    static struct comparison c;
    int width = 1 + below(below(4) ? MOST_SIDE : 12), height = 1 + below(MOST_SIDE);
    c.file = encode(recipe, width, height);
    if (recipe.damaged)
        damage(c.file);
    for (int reduction = 1; reduction <= 8; reduction *= 2) {
        c.region = (struct image_region){.reduction = reduction, .take = compare_row, .argument = &c};
        decode_whole(&c);
        for (int i = 0; i < 8; i++) {
            int left = i ? below(c.width) : 0, top = i ? below(c.height) : 0;
            ingot_box box = {left, top, i ? 1 + below(c.width - left) : c.width,
                             i ? 1 + below(c.height - top) : c.height};
            c.region.box = box;
            c.rows = c.wrong = 0;
            struct error error = {0};
            bool done = try_call(read_region, &c, &error);
            arena_free(&c.arena);
            bool is_refused = recipe.damaged && error.status == INGOT_BAD_INPUT;
            if (!is_refused && (!done || c.wrong || c.rows != box.height))
                fail_msg(
                    "%d wrong in (%d, %d, %d, %d) of %d x %d at 1/%d; space %d, sampling %d x %d, restart "
                    "%u, progressive %d. %s",
                    c.wrong, box.left, box.top, box.width, box.height, width, height, reduction, recipe.space,
                    recipe.across, recipe.down, recipe.restart_interval, recipe.progressive,
                    error_message(&error));
            error_clear(&error);
        }
    }
    free((void *)c.file.data);
}

static void compare_every_sampling(bool progressive, bool arithmetic, bool damaged, int repeats)
{
    static const J_COLOR_SPACE spaces[] = {JCS_YCbCr, JCS_GRAYSCALE, JCS_RGB, JCS_CMYK, JCS_YCCK};
    static const int factors[][2] = {{1, 1}, {2, 1}, {1, 2}, {2, 2}, {4, 1},
                                     {1, 4}, {3, 1}, {3, 2}, {4, 2}, {2, 4}};
    static const int qualities[] = {20, 75, 95, 100};
    for (int s = 0; s < COUNT_OF(spaces); s++) {
        bool has_inks = spaces[s] == JCS_CMYK || spaces[s] == JCS_YCCK; // a unit has at most ten blocks
        for (int f = 0; f < COUNT_OF(factors) - (has_inks ? 2 : 0); f++)
            for (int i = 0; i < repeats; i++)
                compare_regions((struct recipe){spaces[s], factors[f][0], factors[f][1], qualities[below(4)],
                                                below(2) ? 0 : 1 + (unsigned)below(9), progressive, below(2),
                                                arithmetic, damaged});
    }
}

TEST(baseline)
{
    compare_every_sampling(false, false, false, 8);
}

TEST(progressive)
{
    compare_every_sampling(true, false, false, 2);
}

TEST(arithmetic)
{
    compare_every_sampling(false, true, false, 1);
}

TEST(damage_is_refused_or_gives_the_same_pixels)
{
    compare_every_sampling(false, false, true, 6);
}

struct offer {
    struct jpeg_decompress_struct info;
    struct arena arena;
    bool taken;
};

static void offer_scan(void *argument)
{
    struct offer *offer = argument;
    offer->taken = take_over_scan(&offer->arena, &offer->info, (ingot_box){0, 0, 8, 8}, 1);
}

static bool is_taken_over_under(const char *notice)
{
    struct bytes file = encode((struct recipe){JCS_YCbCr, 1, 1, .quality = 75}, 8, 8);
    struct jpeg_error_mgr errors;
    struct offer offer = {.info.err = jpeg_std_error(&errors)};
    const char *messages[JMSG_COPYRIGHT + 1] = {[JMSG_COPYRIGHT] = notice};
    jpeg_create_decompress(&offer.info);
    jpeg_mem_src(&offer.info, file.data, file.size);
    jpeg_read_header(&offer.info, TRUE);
    jpeg_start_decompress(&offer.info);
    errors.jpeg_message_table = notice ? messages : NULL;
    struct error error = {0};
    assert_true(try_call(offer_scan, &offer, &error));
    jpeg_destroy_decompress(&offer.info);
    arena_free(&offer.arena);
    free((void *)file.data);
    return offer.taken;
}

TEST(only_a_known_library_is_reached_into)
{
    assert_true(is_taken_over_under("Copyright (C) 1991-2023 The libjpeg-turbo Project and many others"));
    assert_false(is_taken_over_under("Copyright (C) 1991-2099 The libjpeg-turbo Project and many others"));
    assert_false(is_taken_over_under("Copyright (C) 2024, someone else"));
    assert_false(is_taken_over_under(NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(baseline), cmocka_unit_test(progressive),
                                       cmocka_unit_test(arithmetic),
                                       cmocka_unit_test(damage_is_refused_or_gives_the_same_pixels),
                                       cmocka_unit_test(only_a_known_library_is_reached_into)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
