// From encoded images or raw frames to a model's input in one step: decode, crop, resize, flip, normalise.
//
// Coordinates are those of the upright image, after its EXIF orientation. Any thread may make these calls.
#ifndef INGOT_IMAGE_H
#define INGOT_IMAGE_H

#include <ingot/ingot.h>

#ifdef __cplusplus
extern "C" {
#endif

// ---- What goes in ----

typedef enum ingot_image_kind {
    INGOT_IMAGE_FILE = 0,    // `name` is the path of an image file, whatever its extension
    INGOT_IMAGE_ENCODED = 1, // `data` and `size` are the contents of such a file
    INGOT_IMAGE_RGB = 2,     // a frame of three bytes a pixel
    INGOT_IMAGE_BGR = 3,
    INGOT_IMAGE_NV12 = 4 // a frame of luma, and one of U and V at half the size; BT.601, limited range
} ingot_image_kind;

// It owns nothing. Set the fields that its kind needs, and leave the others zero.
typedef struct ingot_image {
    ingot_image_kind kind;
    const char *name; // for messages; only a file needs one
    const void *data;
    size_t size;           // of encoded data
    int width, height;     // of a frame
    int64_t stride;        // bytes from a row of a frame to the next; 0 if there is no gap
    const void *chroma;    // NV12's second plane; NULL if it follows the first
    int64_t chroma_stride; // 0 if it is the luma's, or the width rounded up to even if that is more
} ingot_image;

// ---- What is done to it ----

typedef struct ingot_box {
    int left, top, width, height;
} ingot_box;

typedef enum ingot_crop {
    INGOT_CROP_NONE = 0,      // all of the image, stretched to the result's size
    INGOT_CROP_GIVEN = 1,     // `box`, which must lie inside the image
    INGOT_CROP_CENTER = 2,    // the middle of the image once it is resized as `resize` says
    INGOT_CROP_LETTERBOX = 3, // all of the image, in proportion, in the middle of a border of `fill`
    INGOT_CROP_RANDOM = 4     // as torchvision's RandomResizedCrop
} ingot_crop;

typedef enum ingot_interpolation {
    INGOT_BILINEAR = 0, // antialiased, as Pillow's
    INGOT_BICUBIC = 1,  // antialiased, as Pillow's
    INGOT_NEAREST = 2,  // as Pillow's
    INGOT_LINEAR = 3    // not antialiased, as OpenCV's INTER_LINEAR
} ingot_interpolation;

typedef enum ingot_channels {
    INGOT_CHANNELS_RGB = 0,
    INGOT_CHANNELS_BGR = 1,
    INGOT_CHANNELS_GREY = 2 // one channel
} ingot_channels;

typedef enum ingot_layout { INGOT_NCHW = 0, INGOT_NHWC = 1 } ingot_layout;

// Start from INGOT_IMAGE_OPTIONS_INIT. Zero is every field's default, and fields are only added at the end.
typedef struct ingot_image_options {
    size_t struct_size;
    int height, width; // of the result; 0 and 0 keep the size of the crop
    ingot_interpolation interpolation;
    ingot_crop crop;
    ingot_box box;

    // For a centre crop. By default the short side becomes 8/7 of a square result's, as 256 is of 224, and
    // for any other result the image is resized until it just covers it.
    int resize;                      // the short side's new length
    int resize_height, resize_width; // or both sides'
    int center_rounds_down; // an odd margin is halved as Hugging Face does; else as torchvision, to even

    // For a random crop.
    double min_area, max_area;     // fractions of the image; 0.08 and 1
    double min_aspect, max_aspect; // width over height; 3/4 and 4/3
    int attempts;                  // 10; then the largest window of an allowed aspect, in the middle

    int flip;        // mirror half of the samples, chosen at random
    int ignore_exif; // take the image as it is stored
    int fast;        // let the JPEG decoder scale down first
    uint8_t fill[4]; // the colour of padding, in RGB; the fourth is unused

    // A float32 result is (pixel * rescale - mean) / std, by the result's channel. A uint8 one is the pixel.
    ingot_type type; // INGOT_FLOAT32, the default, or INGOT_UINT8
    ingot_layout layout;
    ingot_channels channels;
    double rescale; // 1/255
    double mean[3];
    double std[3]; // all 0 means all 1

    int64_t max_pixels; // 178,956,970; a larger image is refused from its header, with INGOT_LIMIT

    // Pillow 13 resizes vertically first if the height shrinks much more than the width, and so does Ingot.
    int horizontal_first; // always, as older Pillows do
} ingot_image_options;

#define INGOT_IMAGE_OPTIONS_INIT INGOT_SIZED_INIT(ingot_image_options)

// With the image's size, all that a random crop or flip depends on.
typedef struct ingot_sample {
    uint64_t seed, epoch, index;
} ingot_sample;

// ---- What comes out ----

// Where the image went. Its point (x, y) is at (x * scale_x + offset_x, y * scale_y + offset_y) in the
// result, which is then mirrored if `flipped`.
typedef struct ingot_placement {
    int image_width, image_height;
    int width, height; // of the result
    ingot_box crop;    // in the image; a centre crop is rounded to whole pixels here
    int pad_left, pad_top, pad_right, pad_bottom;
    int flipped;
    double scale_x, scale_y, offset_x, offset_y;
} ingot_placement;

// In both calls `options` and `sample` may be NULL. A damaged image is INGOT_BAD_INPUT, and one of another
// format INGOT_UNSUPPORTED. The message names it.

// Reads only the header.
INGOT_API ingot_status ingot_image_place(const ingot_image *image, const ingot_image_options *options,
                                         const ingot_sample *sample, ingot_placement *placement);

// Writes the result to `result`, such as its place in a batch, which has room for `capacity` bytes and is
// aligned for its type. A failure may leave it partly written. `placement` may be NULL.
INGOT_API ingot_status ingot_image_decode(const ingot_image *image, const ingot_image_options *options,
                                          const ingot_sample *sample, void *result, size_t capacity,
                                          ingot_placement *placement);

// ---- Batches, made ahead on other threads ----

// Start from INGOT_LOADER_OPTIONS_INIT. Zero is every field's default, and fields are only added at the end.
typedef struct ingot_loader_options {
    size_t struct_size;
    int batch_size; // 64
    int shuffle;
    uint64_t seed;
    int shard, shard_count; // takes every shard_count-th sample of an epoch's order, from `shard` on
    int even_shards;        // repeat the order's first samples, so that all shards are as long
    int drop_last;          // leave out a last batch that is not full
    int threads;            // 0: INGOT_THREADS, or else the cores that this process may use
    int prefetch;           // batches in the making or waiting; 2, or as many as keep the threads busy
    const char *device;     // "cpu", or one GPU, such as "cuda:0"
} ingot_loader_options;

#define INGOT_LOADER_OPTIONS_INIT INGOT_SIZED_INIT(ingot_loader_options)

typedef struct ingot_image_failure {
    int64_t index;
    ingot_status status;
    const char *message;
} ingot_image_failure;

// The caller's, for ingot_batch_free(); it outlives its loader. An image that failed is left out and listed.
typedef struct ingot_batch {
    ingot_tensor images; // to keep the data, for ingot_free(), set it to NULL here; NULL on a GPU
    size_t count;
    const int64_t *indices; // positions in the loader's list
    const ingot_placement *placements;
    size_t failure_count;
    const ingot_image_failure *failures;
} ingot_batch;

INGOT_API void ingot_batch_free(ingot_batch *batch); // accepts NULL

// Takes the images of a batch on a GPU, as <ingot/dlpack.h> describes such tensors. They are there in full,
// and last until the tensor's deleter is called. It is NULL, with no error, for a batch on the host or if
// taken.
struct DLManagedTensor;
INGOT_API ingot_status ingot_batch_take_dlpack(ingot_batch *batch, struct DLManagedTensor **images);

// A list of images and what to do with them. It never changes, so threads and forked children may share it.
typedef struct ingot_loader ingot_loader;

// The list and its names are copied. Encoded data and frames must outlive the loader. `image_options` must
// give a size; `options` may be NULL.
INGOT_API ingot_status ingot_loader_create(const ingot_image *images, size_t count,
                                           const ingot_image_options *image_options,
                                           const ingot_loader_options *options, ingot_loader **loader);
INGOT_API void ingot_loader_free(ingot_loader *loader);           // free its epochs first; accepts NULL
INGOT_API size_t ingot_loader_length(const ingot_loader *loader); // batches in an epoch

// One pass over a loader, with threads of its own. One thread at a time may use it. In a forked child it
// goes on from where it was, unless it delivers to a GPU, which is then an error.
typedef struct ingot_epoch ingot_epoch;

INGOT_API ingot_status ingot_epoch_start(const ingot_loader *loader, uint64_t number, ingot_epoch **started);

// A pass over these positions in the list, which a sampler chose, in place of the loader's shuffle and shard.
// They are copied. One that comes for the (k + 1)th time is cropped as the sample `index + k * list's
// length`.
INGOT_API ingot_status ingot_epoch_start_sampled(const ingot_loader *loader, uint64_t number,
                                                 const int64_t *indices, size_t count, ingot_epoch **started);

INGOT_API ingot_status ingot_epoch_next(ingot_epoch *epoch, ingot_batch **batch); // NULL after the last
INGOT_API void ingot_epoch_free(ingot_epoch *epoch); // at any point of the pass; accepts NULL

// Waits at most that long for the next batch. Returns 0 if ingot_epoch_next would still have to wait.
INGOT_API int ingot_epoch_wait(ingot_epoch *epoch, int milliseconds);

#ifdef __cplusplus
}
#endif

#endif
