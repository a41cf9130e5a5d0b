// Convolution as one product for each group, with a row for each output pixel.
//
// Direct: each tap is a segment of the row, read where it lies. Gathered, for few channels in any layout: the
// windows of a block of pixels are copied into rows.
#include "kernels/tuned/conv.h"
#include "kernels/tuned/product.h"

struct job {
    const struct target *target;
    const struct conv *conv;
};

static int64_t group_depth(const struct conv_shape *shape)
{
    return shape->input_channels / shape->groups * volume(shape->window.kernel);
}

static int64_t group_panels(const struct tile *tile, const struct conv_shape *shape)
{
    return divide_up(shape->output_channels / shape->groups, tile->columns);
}

// A tile of bfloat16 pads each tap to whole pairs.
static int64_t packed_floats(const struct conv_shape *shape, struct weight_format format)
{
    const struct tile *tile = tile_of(format);
    int64_t depth = packed_depth(tile, shape->input_channels / shape->groups) * volume(shape->window.kernel);
    return shape->groups * group_panels(tile, shape) * depth * tile->columns;
}

// The weights of a tap lie next to each other, or if the windows are gathered, those of a column of taps.
static void pack_panel(void *argument, int64_t index, int thread)
{
    (void)thread;
    const struct packing *packing = argument;
    const struct conv_shape *shape = packing->shape;
    const int64_t *kernel = shape->window.kernel;
    int64_t taps = packing->format.algorithm == CONV_GATHERED ? kernel[WIDTH] : volume(kernel);
    int64_t width = packing->tile->columns, depth = group_depth(shape);
    int64_t panels = group_panels(packing->tile, shape), outputs = shape->output_channels / shape->groups;
    int64_t column = index % panels * width, channel = index / panels * outputs + column;
    struct unpacked source = {
        .rows = depth / taps,
        .columns = min_int(width, outputs - column),
        .row_stride = taps,
        .column_stride = depth,
        .scale = scales_at(packing->weights, channel),
    };
    int64_t tap_floats = packed_depth(packing->tile, source.rows) * width;
    for (int64_t tap = 0; tap < taps; tap++) {
        source.data = weights_at(packing->weights->data, channel * depth + tap);
        pack_panels(packing->tile, &source, (float *)packing->packed + (index * taps + tap) * tap_floats, 0);
    }
}

static void pack(struct pool *pool, struct packing *packing)
{
    const struct conv_shape *shape = packing->shape;
    run_packing(pool, packed_floats(shape, packing->format),
                shape->groups * group_panels(packing->tile, shape), pack_panel, packing);
}

static struct operands find_group(const void *source, int64_t group)
{
    const struct conv *conv = ((const struct job *)source)->conv;
    const struct conv_shape *shape = &conv->shape;
    int64_t column = group * (shape->output_channels / shape->groups);
    struct operands operands = {conv->input.data, conv->packed, results_at(conv_results(conv), 0, column), 0,
                                column};
    if (operands.a)
        operands.a += group * (shape->input_channels / shape->groups) * conv->input.channel_stride;
    if (operands.b)
        operands.b += group * (packed_floats(shape, conv->format) / shape->groups);
    return operands;
}

static struct product describe_product(const struct job *job)
{
    const struct conv_shape *shape = &job->conv->shape;
    return (struct product){
        .tile = tile_of(job->conv->format),
        .batches = shape->groups,
        .m = shape->batch * volume(shape->window.output),
        .n = shape->output_channels / shape->groups,
        .is_packed = true,
        .epilogue = &job->conv->epilogue,
        .source = job,
        .find_operands = find_group,
    };
}

// ---- Direct ----

static void point_at_tap(const struct conv *conv, const struct row_request *request, struct cursor pixel,
                         const int64_t *tap, const float **pointers)
{
    const struct window *window = &conv->shape.window;
    for (int64_t row = 0, count; row < request->rows; row += count) {
        count = min_int(request->rows - row, window->output[WIDTH] - pixel.at[WIDTH]);
        int64_t line = 0, x = input_at(window, WIDTH, pixel.at[WIDTH], tap[WIDTH]);
        bool has_line = find_line(window, &conv->input, &pixel, tap[DEPTH], tap[HEIGHT], &line);
        line += request->slice.offset;
        for (int64_t i = 0; i < count; i++, x += window->stride[WIDTH])
            pointers[row + i] = has_line && is_inside(window, WIDTH, x)
                                    ? request->a + line + x * conv->input.strides[WIDTH]
                                    : zeros;
        cursor_advance(&pixel, window->output, count);
    }
}

static void point_at_taps(const void *source, const struct row_request *request)
{
    const struct conv *conv = ((const struct job *)source)->conv;
    const struct window *window = &conv->shape.window;
    struct cursor pixel = cursor_at(window->output, request->row);
    struct cursor tap = cursor_at(window->kernel, request->slice.segment);
    for (int64_t segment = 0; segment < request->slice.segments; segment++) {
        point_at_tap(conv, request, pixel, tap.at, request->pointers + segment * request->rows);
        cursor_advance(&tap, window->kernel, 1);
    }
}

static void gate_rows(const void *source, const struct row_request *request)
{
    const struct job *job = source;
    const struct conv *conv = job->conv;
    int64_t pixels = volume(conv->shape.window.output), depth = request->slice.depth;
    int64_t stride = round_up(depth, LINE_FLOATS) | LINE_FLOATS; // an odd number of lines
    point_at_taps(source, request);
    for (int64_t row = 0; row < request->rows; row++) {
        const float *gate = conv->gate + (request->row + row) / pixels * conv->gate_stride;
        float *copy = request->copies + row * stride;
        kernels_for(job->target)
            ->scale_row(copy, request->pointers[row], gate + request->slice.offset, depth);
        request->pointers[row] = copy;
    }
}

static struct operands find_image(const void *source, int64_t image)
{
    const struct conv *conv = ((const struct job *)source)->conv;
    int64_t row = image * volume(conv->shape.window.output);
    return (struct operands){conv->input.data + image * conv->input.batch_stride, conv->packed,
                             results_at(conv_results(conv), row, 0), row, 0};
}

// With the gate on the weights, each image is a product of its own.
static void add_gate(const struct conv *conv, struct product *product)
{
    if (conv->format.gates_weights) {
        product->batches = conv->shape.batch;
        product->m = volume(conv->shape.window.output);
        product->find_operands = find_image;
        product->gate = conv->gate;
        product->gate_stride = conv->gate_stride;
    } else {
        product->copies_rows = true;
        product->find_rows = gate_rows;
    }
}

static size_t direct_scratch_bytes(const struct target *target, const struct conv *conv, int threads)
{
    (void)target;
    bool on_weights = conv->format.gates_weights;
    return product_scratch_bytes((conv->gate && !on_weights) ||
                                     tile_of(conv->format)->operands == INGOT_BFLOAT16,
                                 !(conv->gate && on_weights), threads);
}

static void run_direct(const struct machine *machine, const struct conv *conv)
{
    struct job job = {machine->target, conv};
    struct product product = describe_product(&job);
    int64_t taps = volume(conv->shape.window.kernel);
    product.segments = max_int(taps, 1);
    product.segment_depth = group_depth(&conv->shape) / product.segments;
    product.find_rows = point_at_taps;
    product.copies_rows = product.tile->operands == INGOT_BFLOAT16;
    product.skips_zeros = conv->format.variant == DIRECT_SKIPPING;
    if (conv->gate)
        add_gate(conv, &product);
    product_run(machine, &product);
}

const struct conv_algorithm conv_direct = {packed_floats, pack, direct_scratch_bytes, run_direct};

// ---- Gathered ----

// A row holds its window column by column, and a column is [channel][depth][height]. Windows that overlap
// then share their common columns: a pixel's row starts inside its neighbour's, and only the new columns are
// copied.

// Copies `count` elements of a line, `step` apart from `x` on. A NULL line is padding.
static void copy_along_line(const struct conv *conv, const float *line, int64_t x, int64_t step,
                            int64_t count, float *target, int64_t target_step)
{
    int64_t width = conv->shape.window.input[WIDTH], stride = conv->input.strides[WIDTH];
    int64_t end = !line || x >= width              ? 0
                  : x + (count - 1) * step < width ? count
                                                   : divide_up(width - x, step);
    int64_t i = 0;
    for (; i < end && x + i * step < 0; i++)
        target[i * target_step] = 0;
#pragma GCC unroll 4
    for (; i < end; i++)
        target[i * target_step] = line[(x + i * step) * stride];
    for (; i < count; i++)
        target[i * target_step] = 0;
}

// Likewise with a step of 1, for four lines whose elements are adjacent and whose copies lie side by side.
static void copy_along_lines(const struct conv *conv, const float *const lines[QUAD], int64_t x,
                             int64_t count, float *target, int64_t target_step)
{
    int64_t begin = min_int(max_int(-x, 0), count), end = begin;
    int64_t limit = min_int(count, conv->shape.window.input[WIDTH] - x);
    const float *a = lines[0], *b = lines[1], *c = lines[2], *d = lines[3];
    for (; end + QUAD <= limit; end += QUAD)
        store_transposed(target + end * target_step, target_step, load_quad(a, x + end),
                         load_quad(b, x + end), load_quad(c, x + end), load_quad(d, x + end));
    for (int i = 0; i < QUAD; i++) {
        copy_along_line(conv, lines[i], x, 1, begin, target + i, target_step);
        copy_along_line(conv, lines[i], x + end, 1, count - end, target + end * target_step + i, target_step);
    }
}

// The input line under an element of a column, or NULL for padding.
static const float *line_under(const struct conv *conv, const float *image, const struct cursor *pixel,
                               const struct cursor *tap)
{
    const struct window *window = &conv->shape.window;
    int64_t offset;
    if (window->input[WIDTH] == 0 || !find_line(window, &conv->input, pixel, tap->at[1], tap->at[2], &offset))
        return NULL;
    return image + offset + tap->at[0] * conv->input.channel_stride;
}

// Copies the elements of whole, shared columns four at a time. Returns how many it has done.
static int64_t gather_quads(const struct conv *conv, const float *image, const struct cursor *pixel,
                            const int64_t column_sizes[WINDOW_AXES], int64_t columns, float *rows)
{
    int64_t column_floats = volume(column_sizes),
            x = input_at(&conv->shape.window, WIDTH, pixel->at[WIDTH], 0), k = 0;
    for (struct cursor tap = {0}; k + QUAD <= column_floats; k += QUAD) {
        const float *lines[QUAD];
        for (int i = 0; i < QUAD; i++, cursor_advance(&tap, column_sizes, 1))
            lines[i] = line_under(conv, image, pixel, &tap);
        if (lines[0] && lines[1] && lines[2] && lines[3])
            copy_along_lines(conv, lines, x, columns, rows + k, column_floats);
        else
            for (int i = 0; i < QUAD; i++)
                copy_along_line(conv, lines[i], x, 1, columns, rows + k + i, column_floats);
    }
    return k;
}

// For the request's rows from `row` on, which are `count` pixels of one line.
static void gather_line(const struct conv *conv, const struct row_request *request,
                        const struct cursor *pixel, int64_t row, int64_t count)
{
    const struct window *window = &conv->shape.window;
    const int64_t column_sizes[WINDOW_AXES] = {conv->shape.input_channels / conv->shape.groups,
                                               window->kernel[DEPTH], window->kernel[HEIGHT]};
    int64_t column_floats = volume(column_sizes), depth = request->slice.depth,
            stride = window->stride[WIDTH];
    bool shares = window->dilation[WIDTH] == 1 && stride <= depth / column_floats;
    int64_t row_step = shares ? stride * column_floats : COPY_STRIDE;
    float *rows = request->copies + row * COPY_STRIDE;
    for (int64_t i = 0; i < count; i++)
        request->pointers[row + i] = rows + i * row_step;

    int64_t k = 0;
    if (shares && conv->input.strides[WIDTH] == 1 && depth == column_floats * window->kernel[WIDTH])
        k = gather_quads(conv, request->a, pixel, column_sizes, (count - 1) * stride + window->kernel[WIDTH],
                         rows);
    struct cursor tap = cursor_at(column_sizes, request->slice.offset + k); // its `image` counts columns
    for (; k < min_int(column_floats, depth); k++, cursor_advance(&tap, column_sizes, 1)) {
        int64_t columns = divide_up(depth - k, column_floats);
        const float *line = line_under(conv, request->a, pixel, &tap);
        int64_t x = input_at(window, WIDTH, pixel->at[WIDTH], tap.image);
        if (shares) {
            copy_along_line(conv, line, x, 1, (count - 1) * stride + columns, rows + k, column_floats);
            continue;
        }
        for (int64_t column = 0; column < columns; column++, x += window->dilation[WIDTH])
            copy_along_line(conv, line, x, stride, count, rows + k + column * column_floats, COPY_STRIDE);
    }
}

static void gather_windows(const void *source, const struct row_request *request)
{
    const struct conv *conv = ((const struct job *)source)->conv;
    const int64_t *size = conv->shape.window.output;
    struct cursor pixel = cursor_at(size, request->row);
    for (int64_t row = 0, count; row < request->rows; row += count) {
        count = min_int(request->rows - row, size[WIDTH] - pixel.at[WIDTH]);
        gather_line(conv, request, &pixel, row, count);
        cursor_advance(&pixel, size, count);
    }
}

static size_t gathered_scratch_bytes(const struct target *target, const struct conv *conv, int threads)
{
    (void)target;
    (void)conv;
    return product_scratch_bytes(true, true, threads);
}

static void run_gathered(const struct machine *machine, const struct conv *conv)
{
    struct job job = {machine->target, conv};
    struct product product = describe_product(&job);
    product.segments = 1;
    product.segment_depth = group_depth(&conv->shape);
    product.copies_rows = true;
    product.find_rows = gather_windows;
    product_run(machine, &product);
}

const struct conv_algorithm conv_gathered = {packed_floats, pack, gathered_scratch_bytes, run_gathered};
