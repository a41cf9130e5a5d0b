// Decodes the crops of a batch into one pack, and writes the CPU's own taps as tables for a device.
#include "image/crop_kernels.h"

#include <string.h>

#include "image/graph_batch.h"
#include "image/resize.h"
#include "kernels/builtin/boxes.h"

// Every image pays for the widest filter of its batch, and for the result's longer side if some are turned.
// One that would multiply the others' work by more than this is resized as it is decoded, and only copied
// later.
enum { MOST_RATIO = 32 };

struct rooms {
    int64_t before[ROOM_COLUMNS], own[ROOM_COLUMNS];
};

// One axis of a crop.
struct axis {
    const struct taps *taps;
    bool is_resized;      // already
    bool is_reversed;     // the taps run against the result
    int64_t length, step; // in the pack
    int padding, side;    // in the result
};

struct crop {
    struct axis first, second;
    bool is_turned;
    int64_t stored_width;
};

static struct axis axis_of(const struct taps *taps, bool is_resized, bool is_x, const ingot_placement *placed)
{
    return (struct axis){.taps = taps,
                         .is_resized = is_resized,
                         .length = is_resized ? taps->count : taps->length,
                         .step = 1,
                         .padding = is_x ? placed->pad_left : placed->pad_top,
                         .side = is_x ? placed->width : placed->height};
}

static bool far_exceeds(int64_t size, int64_t other)
{
    return size > MOST_RATIO * other;
}

static struct crop crop_of(const struct resize *resize, const ingot_placement *placed)
{
    bool down_first = resizes_down_first(resize), is_turned = down_first != resize->is_sideways;
    bool is_thin = far_exceeds(placed->width, placed->height) || far_exceeds(placed->height, placed->width);
    bool is_resized = (is_turned && is_thin) || far_exceeds(resize->across.length, resize->across.count) ||
                      far_exceeds(resize->down.length, resize->down.count);
    if (is_resized)
        down_first = resize->is_sideways;
    struct axis across = axis_of(&resize->across, is_resized, !resize->is_sideways, placed);
    struct axis down = axis_of(&resize->down, is_resized, resize->is_sideways, placed);
    down.is_reversed = resize->down_step < 0;
    down.step = across.length;
    return (struct crop){down_first ? down : across, down_first ? across : down, is_turned && !is_resized,
                         across.length};
}

static int64_t widest_entry(const struct axis *axis)
{
    int64_t widest = 1;
    for (int i = 0; i < axis->taps->count && !axis->is_resized; i++)
        widest = max_int(widest, axis->taps->lengths[i]);
    return widest;
}

// ---- Room ----

static void note_room(void *argument, struct decoder *decoder __attribute__((unused)),
                      const struct resize *resize, const ingot_placement *placed)
{
    int64_t *room = argument;
    struct crop crop = crop_of(resize, placed);
    room[ROOM_PIXELS] = crop.first.length * crop.second.length;
    room[ROOM_LINES] = crop.second.length;
    room[ROOM_IMAGES] = 1;
    room[ROOM_FIRST_SIDE] = crop.first.side;
    room[ROOM_FIRST_TAPS] = widest_entry(&crop.first);
    room[ROOM_SECOND_SIDE] = crop.second.side;
    room[ROOM_SECOND_TAPS] = widest_entry(&crop.second);
}

static bool read_item(const struct image_batch *batch, int64_t index, image_reader *read, void *argument,
                      ingot_placement *placed, struct error *error)
{
    ingot_image image;
    ingot_sample sample;
    return image_batch_item(batch, index, &image, &sample, error) &&
           image_read(&image, &batch->options, sample, read, argument, placed, error);
}

// An image that fails takes no room. It fails again when it is decoded, which reports it.
static void measure_crop(void *argument, int64_t index, int thread __attribute__((unused)))
{
    const struct image_batch *batch = argument;
    struct rooms *rooms = (struct rooms *)batch->call->outputs[1].data + index;
    struct error error = {0};
    *rooms = (struct rooms){0};
    read_item(batch, index, note_room, rooms->own, NULL, &error);
    error_clear(&error);
}

static bool measure_crops(const struct builtin_call *call, struct error *error)
{
    struct image_batch batch;
    if (!image_batch_start(&batch, call, call->dims[0], call->dims[1], error))
        return false;
    if (!pool_run(call->pool, image_count(call), measure_crop, &batch))
        return fail_if_cancelled(0, error);
    int64_t total[ROOM_COLUMNS] = {0};
    for (int64_t i = 0; i < image_count(call); i++) {
        struct rooms *rooms = (struct rooms *)call->outputs[1].data + i;
        memcpy(rooms->before, total, sizeof total);
        for (int j = 0; j < ROOM_COLUMNS; j++)
            total[j] = j <= ROOM_IMAGES ? total[j] + rooms->own[j] : max_int(total[j], rooms->own[j]);
    }
    for (int j = 0; j < ROOM_COLUMNS; j++)
        ((int64_t *)call->outputs[0].data)[j] = max_int(total[j], 1);
    return total[ROOM_LINES] <= INT32_MAX ||
           fail(error, INGOT_LIMIT, "the crops of the batch have more than %d rows", INT32_MAX);
}

const struct builtin_kernel measure_crops_kernel = {"measure_crops", measure_crops, FOLD_NEVER};

// ---- The pack ----

struct packer {
    const struct image_batch *batch;
    int64_t index;
    const struct rooms *rooms;
    struct sink sink;
    int64_t position, width;
};

static void pack_row(void *argument, const pixel *row)
{
    struct packer *packer = argument;
    host_row_kernels()->store(&packer->sink, packer->position, 3, row, packer->width);
    packer->position += 3 * packer->width;
}

static void pack_pixels(struct packer *packer, struct decoder *decoder, struct resize resize,
                        const struct crop *crop)
{
    bool is_bgr = packer->batch->options.channels == INGOT_CHANNELS_BGR;
    resize.sink = packer->sink = (struct sink){.elements = packer->batch->call->outputs[PIXELS].data,
                                               .channels = is_bgr ? INGOT_CHANNELS_BGR : INGOT_CHANNELS_RGB,
                                               .channel_step = 1};
    resize.position = packer->position = 3 * packer->rooms->before[ROOM_PIXELS];
    resize.across_step = 3;
    resize.down_step = 3 * crop->stored_width;
    packer->width = crop->stored_width;
    struct image_region whole = {
        .box = {resize.across.start, resize.down.start, resize.across.length, resize.down.length},
        .reduction = resize.reduction,
        .slack = resize.across.width,
        .take = pack_row,
        .argument = packer};
    if (crop->first.is_resized)
        resize_region(decoder, &resize);
    else
        decoder->read(decoder, &whole);
}

// Widening the weights to one number of bits changes no rounded sum.
static void write_taps(const ingot_tensor *table, int64_t image, const struct axis *axis, int64_t origin)
{
    const struct taps *taps = axis->taps;
    for (int i = 0; i < taps->count; i++) {
        int64_t place = axis->padding + (axis->is_reversed ? taps->count - 1 - i : i);
        int32_t *row = (int32_t *)table->data + (image * table->shape[1] + place) * table->shape[2];
        row[0] = (int32_t)origin + (axis->is_resized ? i : taps->firsts[i]);
        row[1] = 1 << WEIGHT_BITS;
        for (int j = 0; j < taps->lengths[i] && !axis->is_resized; j++)
            row[1 + j] = taps->weights[(int64_t)i * taps->width + j] * (1 << (WEIGHT_BITS - taps->shift));
    }
}

static void pack_crop(void *argument, struct decoder *decoder, const struct resize *resize,
                      const ingot_placement *placed)
{
    struct packer *packer = argument;
    const ingot_tensor *outputs = packer->batch->call->outputs;
    const int64_t *before = packer->rooms->before;
    if (!packer->rooms->own[ROOM_IMAGES]) // nothing else can fail once and then succeed
        throw_error(INGOT_NO_MEMORY, "out of memory");
    struct crop crop = crop_of(resize, placed);
    pack_pixels(packer, decoder, *resize, &crop);
    for (int64_t i = 0; i < crop.second.length; i++) {
        int64_t *line = (int64_t *)outputs[CROP_LINES].data + (before[ROOM_LINES] + i) * LINE_COLUMNS;
        line[LINE_START] = before[ROOM_PIXELS] + i * crop.second.step;
        line[LINE_STEP] = crop.first.step;
        line[LINE_IMAGE] = before[ROOM_IMAGES];
    }
    write_taps(&outputs[CROP_FIRST_TAPS], before[ROOM_IMAGES], &crop.first, 0);
    write_taps(&outputs[CROP_SECOND_TAPS], packer->index, &crop.second, before[ROOM_LINES]);
    int32_t *window = (int32_t *)outputs[CROP_WINDOWS].data + packer->index * WINDOW_COLUMNS;
    window[WINDOW_LEFT] = placed->pad_left;
    window[WINDOW_TOP] = placed->pad_top;
    window[WINDOW_RIGHT] = placed->width - placed->pad_right;
    window[WINDOW_BOTTOM] = placed->height - placed->pad_bottom;
    window[WINDOW_TURNED] = crop.is_turned;
}

static bool decode_crop(const struct image_batch *batch, int64_t index, ingot_placement *placed,
                        struct error *error)
{
    const struct rooms *rooms = batch->call->inputs[batch->call->input_count].data;
    struct packer packer = {.batch = batch, .index = index, .rooms = &rooms[index]};
    return read_item(batch, index, pack_crop, &packer, placed, error);
}

static bool decode_crops(const struct builtin_call *call, struct error *error)
{
    for (const ingot_tensor *table = call->outputs + CROP_LINES; table < call->outputs + CROP_OUTPUTS;
         table++)
        if (element_count(table))
            memset(table->data, 0, (size_t)element_count(table) * type_size(table->type));
    struct builtin_call without_rooms = *call;
    without_rooms.input_count--;
    struct image_batch batch;
    return image_batch_start(&batch, &without_rooms, call->dims[0], call->dims[1], error) &&
           image_batch_run(&batch, decode_crop, error);
}

const struct builtin_kernel decode_crops_kernel = {"decode_crops", decode_crops, FOLD_NEVER};
