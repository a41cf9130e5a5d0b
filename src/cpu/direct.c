// Convolution as one product for each group, with a row for each output pixel.
//
// Direct: each tap is a segment of the row, read where it lies. Gathered, for few channels in any layout: the
// windows of a block of pixels are copied into rows, in the weights' own order.
#include "cpu/conv.h"
#include "cpu/pack.h"
#include "cpu/product.h"

struct job {
    const struct target *target;
    const struct conv *conv;
};

static int64_t group_depth(const struct conv_shape *shape)
{
    return shape->input_channels / shape->groups * volume(shape->window.kernel);
}

static int64_t group_panels(const struct target *target, const struct conv_shape *shape)
{
    return divide_up(shape->output_channels / shape->groups, target->tile_columns);
}

static int64_t packed_floats(const struct target *target, const struct conv_shape *shape, int variant)
{
    (void)variant;
    return shape->groups * group_panels(target, shape) * group_depth(shape) * target->tile_columns;
}

// Puts every `taps`-th weight next to each other.
static void pack_panel(const struct conv_packing *packing, int64_t index, int64_t taps)
{
    const struct conv_shape *shape = packing->shape;
    int64_t width = packing->target->tile_columns, depth = group_depth(shape);
    int64_t panels = group_panels(packing->target, shape), outputs = shape->output_channels / shape->groups;
    int64_t column = index % panels * width, channel = index / panels * outputs + column;
    struct unpacked source = {
        .rows = depth / taps,
        .columns = min_int(width, outputs - column),
        .row_stride = taps,
        .column_stride = depth,
        .scale = packing->scale ? packing->scale + channel : NULL,
    };
    for (int64_t tap = 0; tap < taps; tap++) {
        source.data = weights_at(packing->weights, channel * depth + tap);
        pack_panels(packing->target, &source, packing->packed + (index * depth + tap * source.rows) * width,
                    0);
    }
}

static void pack_by_taps(void *argument, int64_t index, int thread)
{
    (void)thread;
    const struct conv_packing *packing = argument;
    pack_panel(packing, index, volume(packing->shape->window.kernel));
}

static void pack_in_order(void *argument, int64_t index, int thread)
{
    (void)thread;
    pack_panel(argument, index, 1);
}

static void pack_groups(struct pool *pool, struct conv_packing *packing, pool_task *task)
{
    const struct conv_shape *shape = packing->shape;
    run_packing(pool, packed_floats(packing->target, shape, 0),
                shape->groups * group_panels(packing->target, shape), task, packing);
}

static struct operands find_group(const void *source, int64_t group)
{
    const struct job *job = source;
    const struct conv *conv = job->conv;
    const struct conv_shape *shape = &conv->shape;
    int64_t column = group * (shape->output_channels / shape->groups);
    struct operands operands = {conv->input.data, conv->packed, results_at(conv_results(conv), 0, column), 0,
                                column};
    if (operands.a)
        operands.a += group * (shape->input_channels / shape->groups) * conv->input.channel_stride;
    if (operands.b)
        operands.b += group * (packed_floats(job->target, shape, 0) / shape->groups);
    return operands;
}

static struct product describe_product(const struct job *job)
{
    const struct conv_shape *shape = &job->conv->shape;
    return (struct product){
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

static void pack_direct(struct pool *pool, struct conv_packing *packing)
{
    pack_groups(pool, packing, pack_by_taps);
}

static size_t direct_scratch_bytes(const struct target *target, const struct conv *conv, int threads)
{
    (void)target;
    (void)conv;
    return product_scratch_bytes(false, true, threads);
}

static void run_direct(const struct machine *machine, const struct conv *conv)
{
    struct job job = {machine->target, conv};
    struct product product = describe_product(&job);
    int64_t taps = volume(conv->shape.window.kernel);
    product.segments = max_int(taps, 1);
    product.segment_depth = group_depth(&conv->shape) / product.segments;
    product.depth_unit = 16;
    product.find_rows = point_at_taps;
    product_run(machine, &product);
}

const struct conv_algorithm conv_direct = {packed_floats, pack_direct, direct_scratch_bytes, run_direct};

// ---- Gathered ----

// Slices hold whole lines of the window, unless a line is too long for one.
static int64_t gathered_unit(const struct window *window)
{
    return window->kernel[WIDTH] > 0 && window->kernel[WIDTH] <= BLOCK_DEPTH ? window->kernel[WIDTH] : 1;
}

// Where the elements of a slice lie, from the window's corner.
struct pattern {
    int64_t offsets[BLOCK_DEPTH];
    int64_t run;   // elements come in runs of this many neighbours
    int64_t reach; // gather_runs reads nothing from this offset on
    int64_t end;   // of the input, from the group's first element
    struct cursor first_tap;
};

static void find_pattern(const struct job *job, const struct row_request *request, struct pattern *pattern)
{
    const struct conv_shape *shape = &job->conv->shape;
    const struct window *window = &shape->window;
    const struct images *input = &job->conv->input;
    struct cursor tap = pattern->first_tap = cursor_at(window->kernel, request->slice.offset);
    pattern->run = window->dilation[WIDTH] * input->strides[WIDTH] == 1 ? gathered_unit(window) : 1;
    pattern->reach = 0;
    for (int64_t k = 0; k < request->slice.depth; k++, cursor_advance(&tap, window->kernel, 1)) {
        pattern->offsets[k] = tap.image * input->channel_stride;
        for (int axis = 0; axis < WINDOW_AXES; axis++)
            pattern->offsets[k] += tap.at[axis] * window->dilation[axis] * input->strides[axis];
        pattern->reach =
            max_int(pattern->reach, pattern->offsets[k] + (pattern->run > 1 ? job->target->lanes : 1));
    }
    pattern->end = 1 + max_int((shape->batch - 1) * input->batch_stride, 0) +
                   max_int((shape->input_channels / shape->groups - 1) * input->channel_stride, 0);
    for (int axis = 0; axis < WINDOW_AXES; axis++)
        pattern->end += max_int((window->input[axis] - 1) * input->strides[axis], 0);
}

static bool holds(struct range range, int64_t index)
{
    return index >= range.begin && index < range.end;
}

// For a window that reaches into the padding, or to the very end of the input.
static void gather_edge(const struct window *window, const struct row_request *request,
                        const struct pattern *pattern, const struct range *inside, int64_t corner,
                        float *copy)
{
    memset(copy, 0, (size_t)request->slice.depth * sizeof(float));
    struct cursor tap = pattern->first_tap;
    for (int64_t k = 0, count; k < request->slice.depth; k += count) {
        int64_t first = tap.at[WIDTH];
        count = min_int(request->slice.depth - k, window->kernel[WIDTH] - first);
        if (holds(inside[DEPTH], tap.at[DEPTH]) && holds(inside[HEIGHT], tap.at[HEIGHT])) {
            int64_t end = k + min_int(count, inside[WIDTH].end - first);
            for (int64_t i = k + max_int(inside[WIDTH].begin - first, 0); i < end; i++)
                copy[i] = request->a[corner + pattern->offsets[i]];
        }
        cursor_advance(&tap, window->kernel, count);
    }
}

// For `count` pixels of one line.
static void gather_line(const struct job *job, const struct row_request *request,
                        const struct pattern *pattern, const struct cursor *pixel, int64_t count, float *copy)
{
    const struct window *window = &job->conv->shape.window;
    const struct images *input = &job->conv->input;
    const struct kernels *kernels = kernels_for(job->target);
    struct range inside[WINDOW_AXES];
    int64_t line = pixel->image * input->batch_stride;
    bool is_whole = true;
    for (int axis = DEPTH; axis < WIDTH; axis++) {
        inside[axis] = taps_inside(window, axis, pixel->at[axis]);
        is_whole = is_whole && inside[axis].end - inside[axis].begin == window->kernel[axis];
        line += input_at(window, axis, pixel->at[axis], 0) * input->strides[axis];
    }
    for (int64_t x = pixel->at[WIDTH]; x < pixel->at[WIDTH] + count; x++, copy += COPY_STRIDE) {
        inside[WIDTH] = taps_inside(window, WIDTH, x);
        int64_t corner = line + input_at(window, WIDTH, x, 0) * input->strides[WIDTH];
        if (is_whole && inside[WIDTH].end - inside[WIDTH].begin == window->kernel[WIDTH] &&
            corner + pattern->reach <= pattern->end)
            kernels->gather_runs(copy, request->a + corner, pattern->offsets, request->slice.depth,
                                 pattern->run);
        else
            gather_edge(window, request, pattern, inside, corner, copy);
    }
}

static void gather_windows(const void *source, const struct row_request *request)
{
    const struct job *job = source;
    const struct window *window = &job->conv->shape.window;
    struct pattern pattern;
    find_pattern(job, request, &pattern);
    struct cursor pixel = cursor_at(window->output, request->row);
    for (int64_t row = 0, count; row < request->rows; row += count) {
        count = min_int(request->rows - row, window->output[WIDTH] - pixel.at[WIDTH]);
        gather_line(job, request, &pattern, &pixel, count, request->copies + row * COPY_STRIDE);
        cursor_advance(&pixel, window->output, count);
    }
    for (int64_t row = 0; row < request->rows; row++)
        request->pointers[row] = request->copies + row * COPY_STRIDE;
}

static void pack_gathered(struct pool *pool, struct conv_packing *packing)
{
    pack_groups(pool, packing, pack_in_order);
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
    product.depth_unit = gathered_unit(&conv->shape.window);
    product.copies_rows = true;
    product.find_rows = gather_windows;
    product_run(machine, &product);
}

const struct conv_algorithm conv_gathered = {packed_floats, pack_gathered, gathered_scratch_bytes,
                                             run_gathered};
