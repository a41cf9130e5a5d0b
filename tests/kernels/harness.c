// Support for the tests of the heavy kernels.
#include "kernels/harness.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_MAPPINGS = 64, GUARD_BYTES = 256, FILLING = 0xff };

static struct mapping {
    unsigned char *start, *data;
    size_t bytes;
} mappings[MAX_MAPPINGS];
static int mapping_count;
struct pool *pools[MOST_SHARERS];

void *guarded(size_t bytes)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t usable = (bytes + GUARD_BYTES + page - 1) / page * page;
    unsigned char *start =
        mmap(NULL, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(start != MAP_FAILED && mapping_count < MAX_MAPPINGS);
    assert_int_equal(mprotect(start + usable, page, PROT_NONE), 0);
    memset(start, FILLING, usable);
    mappings[mapping_count++] = (struct mapping){start, start + usable - bytes, usable + page};
    return start + usable - bytes;
}

static void release_down_to(int count)
{
    while (mapping_count > count) {
        struct mapping mapping = mappings[--mapping_count];
        for (const unsigned char *guard = mapping.data - GUARD_BYTES; guard < mapping.data; guard++)
            assert_int_equal(*guard, FILLING);
        munmap(mapping.start, mapping.bytes);
    }
}

void release_guarded(void)
{
    release_down_to(0);
}

int64_t random_between(int64_t low, int64_t high)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return low + (int64_t)(state >> 33) % (high - low + 1);
}

float *random_floats(int64_t count)
{
    float *floats = guarded((size_t)count * sizeof(float));
    for (int64_t i = 0; i < count; i++)
        floats[i] = (float)random_between(-1000000, 1000000) / 1000000;
    return floats;
}

const void *misaligned(const float *floats, int64_t count)
{
    size_t bytes = (size_t)count * sizeof(float);
    return memcpy(guarded(bytes + 1), floats, bytes);
}

int64_t *even_offsets(int64_t rows, int64_t stride)
{
    int64_t *offsets = guarded((size_t)rows * sizeof *offsets);
    for (int64_t row = 0; row < rows; row++)
        offsets[row] = row * stride;
    return offsets;
}

void random_epilogue(struct epilogue *epilogue, int64_t columns)
{
    epilogue->bias = random_between(0, 2) ? random_floats(columns) : NULL;
    epilogue->low = random_between(0, 2) ? -INFINITY : -0.5F;
    epilogue->high = random_between(0, 2) ? INFINITY : 4;
}

double apply_epilogue(const struct epilogue *epilogue, double sum, int64_t column)
{
    sum += epilogue->bias ? epilogue->bias[column] : 0;
    return sum < epilogue->low ? epilogue->low : sum > epilogue->high ? epilogue->high : sum;
}

// ---- Trials ----

struct watch {
    const struct trial *trial;
    int threads;
    float *seen;
    atomic_uchar *visits;
    atomic_bool strayed;
};

// Takes the results away, so that a later write shows.
static void collect(void *argument, int thread, int64_t row_begin, int64_t row_end, int64_t column_begin,
                    int64_t column_end)
{
    struct watch *watch = argument;
    const struct trial *trial = watch->trial;
    if (thread < 0 || thread >= watch->threads || row_begin < 0 || row_begin >= row_end ||
        row_end > trial->rows || column_begin < 0 || column_begin >= column_end ||
        column_end > trial->columns) {
        watch->strayed = true;
        return;
    }
    size_t bytes = (size_t)(column_end - column_begin) * sizeof(float);
    for (int64_t row = row_begin; row < row_end; row++) {
        float *results = trial->output + trial->row_offsets[row] + column_begin;
        memcpy(watch->seen + row * trial->columns + column_begin, results, bytes);
        memset(results, FILLING, bytes);
        for (int64_t column = column_begin; column < column_end; column++)
            watch->visits[row * trial->columns + column]++;
    }
}

static void run_once(struct trial *trial, const struct target *target, int threads, float *results)
{
    int64_t count = trial->rows * trial->columns;
    int mappings_before = mapping_count;
    struct watch watch = {trial, threads, results, guarded((size_t)count), false};
    memset(watch.visits, 0, (size_t)count);
    trial->epilogue->hook = collect;
    trial->epilogue->hook_argument = &watch;
    trial->run(trial->subject, target, pools[threads - 1]);
    trial->epilogue->hook_argument = NULL;
    bool covered = !watch.strayed;
    for (int64_t i = 0; i < count; i++)
        covered = covered && watch.visits[i] == 1;
    if (!covered)
        fail_msg("%s, %s, %d threads: the hook did not see each result once", trial->description,
                 target->name, threads);
    const unsigned char *bytes = (const unsigned char *)trial->output;
    for (size_t i = 0; i < (size_t)trial->output_floats * sizeof(float); i++)
        if (bytes[i] != FILLING)
            fail_msg("%s, %s: a stray or late write to float %zu", trial->description, target->name, i / 4);
    release_down_to(mappings_before);
}

static void compare(const struct trial *trial, const struct target *target, const float *results)
{
    int64_t count = trial->rows * trial->columns;
    double largest = 1;
    for (int64_t i = 0; i < count; i++)
        if (isfinite(trial->expected[i]))
            largest = fmax(largest, fabs(trial->expected[i]));
    for (int64_t i = 0; i < count; i++) {
        double expected = trial->expected[i];
        if (results[i] != expected && !(isnan(expected) && isnan(results[i])) &&
            !(fabs(results[i] - expected) <= trial->tolerance * largest))
            fail_msg("%s, %s: row %ld, column %ld is %.9g, not %.9g", trial->description, target->name,
                     (long)(i / trial->columns), (long)(i % trial->columns), results[i], expected);
    }
}

void run_trial(struct trial *trial)
{
    size_t bytes = (size_t)(trial->rows * trial->columns) * sizeof(float);
    float *first = guarded(bytes), *again = guarded(bytes);
    int best = (int)target_host().isa;
    for (int isa = IS_EMULATED ? best : ISA_PORTABLE; isa <= best; isa++) {
        struct target target = target_for((enum isa)isa);
        run_once(trial, &target, 1, first);
        compare(trial, &target, first);
        for (int threads = 2; threads <= MOST_SHARERS; threads++) {
            run_once(trial, &target, threads, again);
            if (memcmp(first, again, bytes) != 0)
                fail_msg("%s, %s: %d threads give other bits", trial->description, target.name, threads);
        }
    }
    release_guarded();
}

void make_channels_first(struct trial *trial, int64_t batch, const struct window *window)
{
    int64_t count = trial->rows * trial->columns, channels = trial->columns;
    int64_t pixels = window->output[0] * window->output[1] * window->output[2];
    double *expected = guarded((size_t)count * sizeof *expected);
    for (int64_t i = 0; i < count; i++)
        expected[i] =
            trial->expected[(i / pixels / channels * pixels + i % pixels) * channels + i / pixels % channels];
    trial->expected = expected;
    trial->rows = batch * channels * window->output[0] * window->output[1];
    trial->columns = window->output[2];
    trial->output_floats = count;
    trial->output = guarded((size_t)count * sizeof(float));
    trial->row_offsets = even_offsets(trial->rows, trial->columns);
}

int start_pools(void **state)
{
    (void)state;
    struct error error = {0};
    for (int threads = 2; threads <= MOST_SHARERS; threads++)
        if (!(pools[threads - 1] = pool_create_uncapped(threads, &error)))
            return -1;
    return 0;
}

int stop_pools(void **state)
{
    (void)state;
    for (int i = 0; i < MOST_SHARERS; i++)
        pool_free(pools[i]);
    return 0;
}

// ---- Windows ----

void fit_output(struct window *window, bool rounds_up)
{
    for (int axis = 0; axis < WINDOW_AXES; axis++) {
        int64_t room = window->input[axis] + window->pad_before[axis] + window->pad_after[axis] -
                       (window->kernel[axis] - 1) * window->dilation[axis] - 1;
        room += rounds_up ? window->stride[axis] - 1 : 0;
        window->output[axis] = room < 0 ? 0 : room / window->stride[axis] + 1;
    }
}

struct window square_window(int axes, int64_t input, int64_t kernel, int64_t stride, int64_t pad)
{
    struct window window = {
        .kernel = {1, 1, 1}, .stride = {1, 1, 1}, .dilation = {1, 1, 1}, .input = {1, 1, 1}};
    for (int axis = WINDOW_AXES - axes; axis < WINDOW_AXES; axis++) {
        window.input[axis] = input;
        window.kernel[axis] = kernel;
        window.stride[axis] = stride;
        window.pad_before[axis] = window.pad_after[axis] = pad;
    }
    fit_output(&window, false);
    return window;
}

struct window random_window(int axes)
{
    struct window window = square_window(0, 1, 1, 1, 0);
    for (int axis = WINDOW_AXES - axes; axis < WINDOW_AXES; axis++) {
        window.input[axis] = random_between(0, 30) ? random_between(1, 36 / axes - 4) : 0;
        window.kernel[axis] = random_between(1, 9 / axes);
        window.stride[axis] = random_between(1, 3);
        window.dilation[axis] = random_between(0, 2) ? 1 : random_between(2, 3);
        window.pad_before[axis] = random_between(0, 3);
        window.pad_after[axis] = random_between(0, 3);
    }
    fit_output(&window, random_between(0, 1));
    return window;
}

struct images random_images(int64_t batch, int64_t channels, const int64_t *sizes, bool channels_first)
{
    struct images images = {.channel_stride = 1};
    int64_t stride = channels_first ? 1 : channels + random_between(0, 1), last = 0;
    bool is_empty = batch == 0 || channels == 0;
    for (int axis = WINDOW_AXES - 1; axis >= 0; axis--) {
        images.strides[axis] = stride;
        last += (sizes[axis] - 1) * stride;
        is_empty = is_empty || sizes[axis] == 0;
        stride = stride * sizes[axis] + random_between(0, 1);
    }
    if (channels_first)
        images.channel_stride = stride;
    images.batch_stride = channels_first ? stride * channels : stride;
    last += (channels - 1) * images.channel_stride + (batch - 1) * images.batch_stride;
    images.data = random_floats(is_empty ? 0 : last + 1);
    return images;
}

bool locate_tap(const struct window *window, const struct images *images, int64_t row, int64_t tap,
                int64_t *at, int64_t *offset)
{
    bool inside = true;
    *offset = 0;
    for (int axis = WINDOW_AXES - 1; axis >= 0; axis--) {
        at[axis] = row % window->output[axis] * window->stride[axis] - window->pad_before[axis] +
                   tap % window->kernel[axis] * window->dilation[axis];
        inside = inside && at[axis] >= 0 && at[axis] < window->input[axis];
        *offset += at[axis] * images->strides[axis];
        row /= window->output[axis];
        tap /= window->kernel[axis];
    }
    *offset += row * images->batch_stride;
    return inside;
}
