// The operator: reads the header, frames the upright image, and turns that into a resize of the stored one.
#include "image/image.h"

#include "image/resize.h"

struct job {
    const ingot_image *image;
    const ingot_image_options *options;
    ingot_sample sample;
    void *result; // NULL to stop after the header
    size_t capacity;
    image_reader *read; // in place of a result
    void *argument;
    ingot_placement placement;
    struct arena arena;
};

// Where the upright image's axes lie in the stored one, by EXIF orientation.
static const struct turn {
    bool mirrors_x, mirrors_y, is_sideways;
} turns[9] = {[2] = {true, false, false}, [3] = {true, true, false}, [4] = {false, true, false},
              [5] = {false, false, true}, [6] = {true, false, true}, [7] = {true, true, true},
              [8] = {false, true, true}};

// The decoder never scales below the size that is wanted.
static int choose_reduction(const struct framing *framing, int most)
{
    int reduction = most;
    while (reduction > 1 && (framing->x.resized * reduction > framing->x.length ||
                             framing->y.resized * reduction > framing->y.length))
        reduction /= 2;
    return reduction;
}

void image_normalisation(const ingot_image_options *options, float *scales, float *biases)
{
    for (int channel = 0; channel < image_channel_count(options); channel++) {
        scales[channel] = (float)(options->rescale / options->std[channel]);
        biases[channel] = (float)(-options->mean[channel] / options->std[channel]);
    }
}

static struct sink make_sink(const struct job *job)
{
    const ingot_image_options *options = job->options;
    int64_t plane = (int64_t)job->placement.width * job->placement.height;
    struct sink sink = {.elements = job->result,
                        .is_float = options->type == INGOT_FLOAT32,
                        .channels = options->channels,
                        .channel_step = options->layout == INGOT_NCHW ? plane : 1};
    image_normalisation(options, sink.scales, sink.biases);
    return sink;
}

static void fill_padding(struct job *job, const struct sink *sink, int64_t step)
{
    const ingot_placement *place = &job->placement;
    if (!place->pad_left && !place->pad_top && !place->pad_right && !place->pad_bottom)
        return;
    const uint8_t *colour = job->options->fill;
    pixel *row = NEW_ARRAY(&job->arena, pixel, place->width);
    for (int x = 0; x < place->width; x++)
        row[x] = make_pixel(colour[0], colour[1], colour[2]);
    const struct row_kernels *kernels = host_row_kernels();
    for (int64_t y = 0; y < place->height; y++) {
        bool is_blank = y < place->pad_top || y >= place->height - place->pad_bottom;
        kernels->store(sink, y * place->width * step, step, row, is_blank ? place->width : place->pad_left);
        kernels->store(sink, ((y + 1) * place->width - place->pad_right) * step, step, row, place->pad_right);
    }
}

// Mirrors cost nothing: they are in the order of the taps, or in the direction in which rows are stored.
static void write_result(struct job *job, struct decoder *decoder, const struct framing *framing,
                         struct turn turn)
{
    const ingot_image_options *options = job->options;
    int reduction = choose_reduction(framing, options->fast ? decoder->most_reduction : 1);
    struct taps x = make_taps(&job->arena, &framing->x,
                              (struct axis_view){framing->image_width, reduction, turn.mirrors_x},
                              options->interpolation, turn.is_sideways ? turn.mirrors_x : framing->flipped);
    struct taps y = make_taps(&job->arena, &framing->y,
                              (struct axis_view){framing->image_height, reduction, turn.mirrors_y},
                              options->interpolation, !turn.is_sideways && turn.mirrors_y);
    int64_t x_step = options->layout == INGOT_NCHW ? 1 : image_channel_count(options);
    int64_t y_step = x_step * framing->x.size;
    struct resize resize = {.across = turn.is_sideways ? y : x,
                            .down = turn.is_sideways ? x : y,
                            .reduction = reduction,
                            .is_sideways = turn.is_sideways,
                            .prefers_down_first = turn.is_sideways != framing->vertical_first,
                            .sink = make_sink(job),
                            .position = job->placement.pad_top * y_step + job->placement.pad_left * x_step,
                            .across_step = turn.is_sideways ? y_step : x_step,
                            .down_step = turn.is_sideways ? x_step : y_step};
    if (turn.is_sideways ? turn.mirrors_x != framing->flipped : turn.mirrors_y) {
        resize.position += (resize.down.count - 1) * resize.down_step;
        resize.down_step = -resize.down_step;
    }
    if (job->read) {
        job->read(job->argument, decoder, &resize, &job->placement);
        return;
    }
    fill_padding(job, &resize.sink, x_step);
    resize_region(decoder, &resize);
}

static void do_job(void *argument)
{
    struct job *job = argument;
    struct decoder *decoder = open_image(&job->arena, job->image, job->options->max_pixels);
    struct turn turn = turns[job->options->ignore_exif ? 1 : decoder->orientation];
    struct framing framing =
        choose_framing(job->options, job->sample, turn.is_sideways ? decoder->height : decoder->width,
                       turn.is_sideways ? decoder->width : decoder->height);
    job->placement = placement_of(&framing);
    if (!job->result && !job->read)
        return;
    size_t bytes = image_result_bytes(job->options, framing.y.size, framing.x.size);
    if (job->result && bytes > job->capacity)
        throw_error(INGOT_BAD_ARGUMENT, "the result takes %zu bytes, but there is room for %zu", bytes,
                    job->capacity);
    write_result(job, decoder, &framing, turn);
}

static bool run_job(struct job job, ingot_placement *placement, struct error *error)
{
    bool done = try_call(do_job, &job, error);
    arena_free(&job.arena);
    if (done && placement)
        *placement = job.placement;
    if (!done && job.image->name && error->status != INGOT_IO_ERROR) // that names the file already
        error_context(error, "%s", job.image->name);
    return done;
}

bool image_place(const ingot_image *image, const ingot_image_options *options, ingot_sample sample,
                 ingot_placement *placement, struct error *error)
{
    return run_job((struct job){.image = image, .options = options, .sample = sample}, placement, error);
}

bool image_read(const ingot_image *image, const ingot_image_options *options, ingot_sample sample,
                image_reader *read, void *argument, ingot_placement *placement, struct error *error)
{
    struct job job = {
        .image = image, .options = options, .sample = sample, .read = read, .argument = argument};
    return run_job(job, placement, error);
}

bool image_decode(const ingot_image *image, const ingot_image_options *options, ingot_sample sample,
                  void *result, size_t capacity, ingot_placement *placement, struct error *error)
{
    struct job job = {
        .image = image, .options = options, .sample = sample, .result = result, .capacity = capacity};
    return run_job(job, placement, error);
}
