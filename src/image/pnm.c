// PBM, PGM and PPM, as bytes or as text. Netpbm's library reports errors through handlers that a whole
// process shares, and stb_image ignores the greatest value.
#include <ctype.h>
#include <math.h>

#include "base/types.h"
#include "image/decoder.h"

struct pnm {
    struct decoder decoder;
    const uint8_t *next, *end;
    bool is_text, is_bitmap;
    int channels, greatest;
};

static _Noreturn void damaged(const char *how)
{
    throw_error(INGOT_BAD_INPUT, "damaged PNM: %s", how);
}

// The pixels of a bitmap need no space between them.
static int take_number(struct pnm *pnm, bool is_one_digit)
{
    for (bool in_comment = false; pnm->next < pnm->end; pnm->next++) {
        in_comment = *pnm->next == '#' || (in_comment && *pnm->next != '\n' && *pnm->next != '\r');
        if (!in_comment && !isspace(*pnm->next))
            break;
    }
    if (pnm->next == pnm->end)
        damaged("the file is truncated");
    if (!isdigit(*pnm->next))
        damaged("it has other text where a number belongs");
    int64_t number = 0;
    do
        number = min_int(number * 10 + *pnm->next++ - '0', INT32_MAX);
    while (!is_one_digit && pnm->next < pnm->end && isdigit(*pnm->next));
    return (int)number;
}

static int stored_sample(const struct pnm *pnm, const uint8_t *line, int64_t index)
{
    if (pnm->is_bitmap)
        return line[index / 8] >> (7 - index % 8) & 1;
    return pnm->greatest > 255 ? line[2 * index] << 8 | line[2 * index + 1] : line[index];
}

// The level of each sample, rounded as in Pillow.
static const uint8_t *make_levels(const struct pnm *pnm)
{
    uint8_t *levels = NEW_ARRAY(pnm->decoder.arena, uint8_t, pnm->greatest + 1);
    for (int sample = 0; sample <= pnm->greatest; sample++)
        levels[pnm->is_bitmap ? !sample : sample] = (uint8_t)nearbyint((double)sample / pnm->greatest * 255);
    return levels;
}

// Text has to be read from its start to its end. Of bytes, only the region is.
static void read_pnm(struct decoder *decoder, const struct image_region *region)
{
    struct pnm *pnm = (struct pnm *)decoder;
    int64_t stride = pnm->is_bitmap ? divide_up(decoder->width, 8)
                                    : (int64_t)decoder->width * pnm->channels * (pnm->greatest > 255 ? 2 : 1);
    if (!pnm->is_text && pnm->end - pnm->next < stride * decoder->height)
        damaged("the file is truncated");
    ingot_box box = region->box,
              read = pnm->is_text ? (ingot_box){0, 0, decoder->width, decoder->height} : box;
    const uint8_t *levels = make_levels(pnm);
    pixel *row = new_pixels(decoder, region, decoder->width);
    for (int y = read.top; y < read.top + read.height; y++) {
        for (int64_t x = read.left; x < read.left + read.width; x++) {
            unsigned colours[3] = {0};
            for (int i = 0; i < pnm->channels; i++) {
                int sample = pnm->is_text ? take_number(pnm, pnm->is_bitmap)
                                          : stored_sample(pnm, pnm->next + y * stride, x * pnm->channels + i);
                colours[i] = levels[min_int(sample, pnm->greatest)];
            }
            row[x] = make_pixel(colours[0], colours[pnm->channels / 2], colours[pnm->channels - 1]);
        }
        if (y >= box.top && y < box.top + box.height)
            region->take(region->argument, row + box.left);
    }
}

struct decoder *open_pnm(struct arena *arena, struct bytes file)
{
    const uint8_t *bytes = file.data;
    int kind = bytes[1] - '1';
    struct pnm *pnm = NEW(arena, struct pnm);
    *pnm = (struct pnm){.next = bytes + 2,
                        .end = bytes + file.size,
                        .is_text = kind < 3,
                        .is_bitmap = kind % 3 == 0,
                        .channels = kind % 3 == 2 ? 3 : 1};
    int width = take_number(pnm, false), height = take_number(pnm, false);
    pnm->greatest = pnm->is_bitmap ? 1 : take_number(pnm, false);
    if (pnm->next == pnm->end)
        damaged("the file is truncated");
    if (!width || !height || !pnm->greatest || pnm->greatest > UINT16_MAX || !isspace(*pnm->next++))
        damaged("its header is not valid");
    pnm->decoder = (struct decoder){arena, width, height, 1, 1, read_pnm};
    return &pnm->decoder;
}
