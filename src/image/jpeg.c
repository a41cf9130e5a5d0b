// JPEG, through libjpeg-turbo. Rows above a region are parsed but not transformed, and those below not read.
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

#include "base/text.h"
#include "base/types.h"
#include "image/jpeg_scan.h"

// Encoders write about ten scans, and each is a pass over the whole image.
enum { MOST_SCANS = 256 };

struct jpeg {
    struct decoder decoder;
    struct jpeg_decompress_struct info;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    struct bytes file, xmp;
    struct text exif; // which may be spread over several segments
};

static _Noreturn void cut_short(void)
{
    throw_error(INGOT_BAD_INPUT, "damaged JPEG: the file is truncated");
}

static void on_error(j_common_ptr info)
{
    char text[JMSG_LENGTH_MAX];
    info->err->format_message(info, text);
    switch (info->err->msg_code) {
    case JWRN_JPEG_EOF:
        cut_short();
    case JERR_OUT_OF_MEMORY:
        throw_error(INGOT_NO_MEMORY, "out of memory");
    case JERR_IMAGE_TOO_BIG:
        throw_error(INGOT_LIMIT, "the JPEG has too many pixels: %s", text);
    case JERR_BAD_PRECISION:
    case JERR_SOF_UNSUPPORTED:
    case JERR_NOTIMPL:
    case JERR_CONVERSION_NOTIMPL:
    case JERR_FRACT_SAMPLE_NOTIMPL:
        throw_error(INGOT_UNSUPPORTED, "cannot decode this kind of JPEG: %s", text);
    default:
        throw_error(INGOT_BAD_INPUT, "damaged JPEG: %s", text);
    }
}

// After these warnings libjpeg would make pixels up. The others are about harmless quirks.
static void on_message(j_common_ptr info, int level)
{
    int code = info->err->msg_code;
    if (level < 0 && (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
                      code == JWRN_ARITH_BAD_CODE || code == JWRN_MUST_RESYNC))
        on_error(info);
}

static void on_progress(j_common_ptr info)
{
    if (((j_decompress_ptr)info)->input_scan_number > MOST_SCANS)
        throw_error(INGOT_LIMIT, "the JPEG has more than %d scans", MOST_SCANS);
}

static const char end_marker[] = {'\xff', '\xd9'};

// Coded data never holds the marker.
static bool has_end(const struct jpeg_source_mgr *source)
{
    const JOCTET *rest = source->next_input_byte;
    size_t size = source->bytes_in_buffer;
    return (size >= sizeof end_marker &&
            memcmp(rest + size - sizeof end_marker, end_marker, sizeof end_marker) == 0) ||
           memmem(rest, size, end_marker, sizeof end_marker);
}

static bool has_every_scan(const struct jpeg_decompress_struct *info)
{
    bool has_all = true;
    for (int i = 0; i < info->num_components; i++) {
        has_all &= info->comp_info[i].quant_table != NULL;
        for (int k = 0; k < DCTSIZE2 && info->progressive_mode; k++)
            has_all &= info->coef_bits[i][k] == 0;
    }
    return has_all;
}

// Parses all of a file that was given an end marker. Zeros decode as well as any data, and an unfinished
// download ends in them. So the last scan may reach into those at the end only if it uses them up.
static void check_every_pixel(void *argument)
{
    enum { READ_AHEAD_BYTES = 8 };
    struct jpeg *jpeg = argument;
    struct jpeg_decompress_struct *info = &jpeg->info;
    const JOCTET *end = (const JOCTET *)jpeg->file.data + jpeg->file.size - sizeof end_marker, *zeros = end;
    while (!zeros[-1])
        zeros--;
    info->buffered_image = TRUE;
    jpeg_start_decompress(info);
    const JOCTET *reached = NULL;
    for (int state; (state = jpeg_consume_input(info)) != JPEG_REACHED_EOI; on_progress((j_common_ptr)info))
        if (state == JPEG_SCAN_COMPLETED)
            reached = info->src->next_input_byte;
    bool ends_in_zeros = reached - zeros > READ_AHEAD_BYTES && end - reached > (ptrdiff_t)sizeof end_marker;
    // Arithmetic coding goes on for ever without data.
    if (ends_in_zeros || info->arith_code || !has_every_scan(info))
        cut_short();
}

// Zeros repeat the first code of each table. If that ends a block, they are what a flat area is coded as.
static bool may_end_in_zeros(const struct jpeg_decompress_struct *info)
{
    bool are_flat = true;
    for (int i = 0; i < info->comps_in_scan; i++) {
        int number = info->cur_comp_info[i]->ac_tbl_no;
        const JHUFF_TBL *table = number < NUM_HUFF_TBLS ? info->ac_huff_tbl_ptrs[number] : NULL;
        are_flat &= table && table->huffval[0] == 0;
    }
    return are_flat || info->progressive_mode;
}

// Otherwise they decode as stripes, at about the rate of real data, which itself ends in one at most.
static void drop_zeros(struct jpeg *jpeg)
{
    struct jpeg_source_mgr *source = jpeg->info.src;
    const JOCTET *data = source->next_input_byte;
    size_t kept = source->bytes_in_buffer;
    while (kept && !data[kept - 1])
        kept--;
    kept += 1 + (kept && data[kept - 1] == 0xff); // which is stuffed with another
    if (kept < source->bytes_in_buffer) {
        jpeg->file.size -= source->bytes_in_buffer - kept;
        source->bytes_in_buffer = kept;
    }
}

// So that a truncated file is refused wherever the region lies, and one that lacks only its marker is not.
static void supply_end(struct jpeg *jpeg)
{
    if (!may_end_in_zeros(&jpeg->info))
        drop_zeros(jpeg);
    struct bytes ended = {arena_alloc_data(jpeg->decoder.arena, jpeg->file.size + sizeof end_marker),
                          jpeg->file.size + sizeof end_marker};
    memcpy(mempcpy((void *)ended.data, jpeg->file.data, jpeg->file.size), end_marker, sizeof end_marker);
    struct arena *trial = child_arena(jpeg->decoder.arena);
    struct error error = {0};
    if (!try_call(check_every_pixel, open_jpeg(trial, ended), &error)) {
        if (error.status != INGOT_BAD_INPUT)
            rethrow(&error);
        error_clear(&error);
        cut_short();
    }
    arena_free(trial);
    struct jpeg_source_mgr *source = jpeg->info.src;
    source->bytes_in_buffer += sizeof end_marker;
    source->next_input_byte = (const JOCTET *)ended.data + ended.size - source->bytes_in_buffer;
}

// Files hold 255 for no ink, as Adobe's programs write them.
static void inks_to_rgb(pixel *row, int count)
{
    for (int x = 0; x < count; x++) {
        unsigned white = row[x] >> 24, colours[3];
        for (int i = 0; i < 3; i++)
            colours[i] = ((row[x] >> 8 * i & 255) * white + 127) / 255;
        row[x] = make_pixel(colours[0], colours[1], colours[2]);
    }
}

// Returns the first column that rows will hold. libjpeg takes the cut for the image's edge when it
// interpolates chroma, and does not interpolate two samples or fewer, so the cut keeps its distance.
static int cut_columns(struct jpeg_decompress_struct *info, ingot_box box)
{
    enum { MARGIN = 2, LEAST_WIDTH = 6 };
    // libjpeg-turbo 2.1 gets the width of cut chroma wrong if that is both scaled and interpolated.
    if (info->scale_denom > 1 && (info->max_h_samp_factor > 2 || info->max_v_samp_factor > 2))
        return 0;
    int64_t end = min_int(max_int(box.left + box.width + MARGIN, LEAST_WIDTH), info->output_width);
    JDIMENSION left = (JDIMENSION)max_int(min_int(box.left - MARGIN, end - LEAST_WIDTH), 0);
    JDIMENSION width = (JDIMENSION)end - left;
    jpeg_crop_scanline(info, &left, &width);
    return (int)left;
}

static void read_jpeg(struct decoder *decoder, const struct image_region *region)
{
    struct jpeg_decompress_struct *info = &((struct jpeg *)decoder)->info;
    if (!has_end(info->src))
        supply_end((struct jpeg *)decoder);
    bool has_inks = info->out_color_space == JCS_CMYK;
    if (!has_inks)
        info->out_color_space = JCS_EXT_RGBX;
    info->scale_num = 1;
    info->scale_denom = (unsigned)region->reduction;
    jpeg_start_decompress(info);

    ingot_box box = region->box;
    int left = cut_columns(info, box), skipped = box.left - left;
    take_over_scan(decoder->arena, info, (ingot_box){left, box.top, (int)info->output_width, box.height},
                   region->reduction);
    // To an aligned row libjpeg writes past the cache, and the resize then waits for memory.
    pixel *row = new_pixels(decoder, region, info->output_width + 1) + 1;
    jpeg_skip_scanlines(info, (JDIMENSION)box.top);
    for (int y = 0; y < box.height; y++) {
        if (jpeg_read_scanlines(info, &(JSAMPROW){(JSAMPROW)row}, 1) != 1)
            cut_short();
        if (has_inks)
            inks_to_rgb(row + skipped, box.width);
        region->take(region->argument, row + skipped);
    }
}

// libjpeg would copy each such segment, and append it to a list in quadratic time.
static boolean on_metadata_segment(j_decompress_ptr info)
{
    enum { LENGTH_BYTES = 2 };
    static const char exif_mark[] = "Exif\0", xmp_mark[] = "http://ns.adobe.com/xap/1.0/";
    struct jpeg *jpeg = (struct jpeg *)((char *)info - offsetof(struct jpeg, info));
    struct jpeg_source_mgr *source = info->src;
    const JOCTET *segment = source->next_input_byte;
    if (source->bytes_in_buffer < LENGTH_BYTES)
        cut_short();
    size_t length = (size_t)max_int(segment[0] << 8 | segment[1], LENGTH_BYTES);
    if (source->bytes_in_buffer < length)
        cut_short();
    struct bytes contents = {segment + LENGTH_BYTES, length - LENGTH_BYTES};
    if (contents.size > sizeof exif_mark && memcmp(contents.data, exif_mark, strlen(exif_mark)) == 0)
        text_append(&jpeg->exif, (const char *)contents.data + sizeof exif_mark,
                    contents.size - sizeof exif_mark);
    if (contents.size > sizeof xmp_mark && memcmp(contents.data, xmp_mark, sizeof xmp_mark) == 0)
        jpeg->xmp = contents;
    source->next_input_byte += length;
    source->bytes_in_buffer -= length;
    return TRUE;
}

static void release(void *info)
{
    jpeg_destroy_decompress(info);
}

struct decoder *open_jpeg(struct arena *arena, struct bytes file)
{
    struct jpeg *jpeg = NEW(arena, struct jpeg);
    jpeg->file = file;
    jpeg->exif.arena = arena;
    struct jpeg_decompress_struct *info = &jpeg->info;
    info->err = jpeg_std_error(&jpeg->errors);
    jpeg->errors.error_exit = on_error;
    jpeg->errors.emit_message = on_message;
    arena_defer(arena, release, info);
    jpeg_create_decompress(info);
    jpeg->progress.progress_monitor = on_progress;
    info->progress = &jpeg->progress;
    jpeg_mem_src(info, file.data, file.size);
    jpeg_set_marker_processor(info, JPEG_APP0 + 1, on_metadata_segment);
    jpeg_read_header(info, TRUE);
    int orientation = find_orientation((struct bytes){jpeg->exif.data, jpeg->exif.length}, jpeg->xmp);
    jpeg->decoder = (struct decoder){
        arena, (int)info->image_width, (int)info->image_height, orientation, DCTSIZE, read_jpeg};
    return &jpeg->decoder;
}
