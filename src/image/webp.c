// WebP, through libwebp. Alpha is dropped, and an animation gives its first frame.
#include <errno.h>
#include <string.h>
#include <webp/decode.h>
#include <webp/demux.h>

#include "base/types.h"
#include "image/decoder.h"
#include "os/fork.h"

struct webp {
    struct decoder decoder;
    WebPIterator frame;
};

// Grows [*start, *start + *length) by a sample of chroma each way, since libwebp takes a cut for the
// image's edge when it interpolates, and keeps it inside the frame. It then starts at an even distance.
static void fit_to_frame(int *start, int *length, int frame_start, int frame_length)
{
    int64_t end = min_int(*start + *length + 2, frame_start + frame_length);
    *start = frame_start + (int)max_int(*start - 2 - frame_start, 0) / 2 * 2;
    *length = (int)(end - *start);
}

// `part` is in the canvas.
static pixel *decode_part(struct webp *webp, const struct image_region *region, ingot_box part)
{
    int64_t count = (int64_t)part.width * part.height;
    pixel *pixels = new_pixels(&webp->decoder, region, count);
    WebPDecoderConfig config;
    if (!WebPInitDecoderConfig(&config))
        throw_error(INGOT_INTERNAL, "libwebp is not the version that Ingot was built for");
    config.options = (WebPDecoderOptions){.use_cropping = 1,
                                          .crop_left = part.left - webp->frame.x_offset,
                                          .crop_top = part.top - webp->frame.y_offset,
                                          .crop_width = part.width,
                                          .crop_height = part.height};
    config.output.colorspace = MODE_RGBA;
    config.output.is_external_memory = 1;
    config.output.u.RGBA =
        (WebPRGBABuffer){(uint8_t *)pixels, part.width * (int)sizeof(pixel), (size_t)count * sizeof(pixel)};
    forks_postpone(); // libwebp takes locks of its own
    errno = 0;
    VP8StatusCode status = WebPDecode(webp->frame.fragment.bytes, webp->frame.fragment.size, &config);
    forks_allow();
    if (status == VP8_STATUS_OUT_OF_MEMORY || (status != VP8_STATUS_OK && errno == ENOMEM))
        throw_error(INGOT_NO_MEMORY, "out of memory");
    if (status != VP8_STATUS_OK)
        throw_error(INGOT_BAD_INPUT, "damaged WebP: its pixels cannot be decoded");
    return pixels;
}

// A frame of an animation may leave some of the canvas black.
static void read_webp(struct decoder *decoder, const struct image_region *region)
{
    struct webp *webp = (struct webp *)decoder;
    ingot_box box = region->box, part = box;
    fit_to_frame(&part.left, &part.width, webp->frame.x_offset, webp->frame.width);
    fit_to_frame(&part.top, &part.height, webp->frame.y_offset, webp->frame.height);
    int64_t left = max_int(box.left, part.left),
            right = min_int(box.left + box.width, part.left + part.width);
    const pixel *pixels = left < right && part.height > 0 ? decode_part(webp, region, part) : NULL;
    pixel *row = new_pixels(decoder, region, box.width);
    for (int64_t y = box.top - part.top; y < box.top + box.height - part.top; y++) {
        memset(row, 0, (size_t)box.width * sizeof(pixel));
        if (pixels && y >= 0 && y < part.height)
            memcpy(row + left - box.left, pixels + y * part.width + left - part.left,
                   (size_t)(right - left) * sizeof(pixel));
        region->take(region->argument, row);
    }
}

static struct bytes chunk_named(const WebPDemuxer *demuxer, const char *name)
{
    WebPChunkIterator found;
    return WebPDemuxGetChunk(demuxer, name, 1, &found) ? (struct bytes){found.chunk.bytes, found.chunk.size}
                                                       : (struct bytes){0};
}

static void release(void *demuxer)
{
    WebPDemuxDelete(demuxer);
}

struct decoder *open_webp(struct arena *arena, struct bytes file)
{
    struct webp *webp = NEW(arena, struct webp);
    WebPDemuxState state = WEBP_DEMUX_PARSE_ERROR;
    errno = 0; // which alone tells a lack of memory from damage
    WebPDemuxer *demuxer = WebPDemuxPartial(&(WebPData){file.data, file.size}, &state);
    if (!demuxer && errno == ENOMEM)
        throw_error(INGOT_NO_MEMORY, "out of memory");
    arena_defer(arena, release, demuxer);
    if (state != WEBP_DEMUX_DONE && state != WEBP_DEMUX_PARSE_ERROR)
        throw_error(INGOT_BAD_INPUT, "damaged WebP: the file is truncated");
    if (!demuxer || !WebPDemuxGetFrame(demuxer, 1, &webp->frame))
        throw_error(INGOT_BAD_INPUT, "damaged WebP: its chunks cannot be read");
    webp->decoder = (struct decoder){
        .arena = arena,
        .width = (int)WebPDemuxGetI(demuxer, WEBP_FF_CANVAS_WIDTH),
        .height = (int)WebPDemuxGetI(demuxer, WEBP_FF_CANVAS_HEIGHT),
        .orientation = find_orientation(chunk_named(demuxer, "EXIF"), chunk_named(demuxer, "XMP ")),
        .most_reduction = 1,
        .read = read_webp};
    return &webp->decoder;
}
