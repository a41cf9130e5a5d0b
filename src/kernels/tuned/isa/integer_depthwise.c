// A run of a depthwise convolution: stacks its lines into words, then slides the window's columns over them.
#include "kernels/tuned/isa/requantize.h"

struct stack {
    const uint8_t *lines[WORD_BYTES];
    int64_t steps[WORD_BYTES];
};

// Padding is a line whose every place is the same vector.
INLINE struct stack stack_at(const struct depthwise_run *run, int64_t index, int64_t channel,
                             const void *padding)
{
    struct stack stack;
    UNROLL
    for (int i = 0; i < WORD_BYTES; i++) {
        const uint8_t *line = run->lines[index * WORD_BYTES + i];
        stack.lines[i] = line ? line + run->channel + channel : padding;
        stack.steps[i] = line ? run->step : 0;
    }
    return stack;
}

INLINE void store_place(int vectors, int32_t *target, const words *stacked)
{
    UNROLL
    for (int64_t v = 0; v < vectors; v++)
        store_words(target + v * LANES, stacked[v]);
}

INLINE void stack_lines(bool pairs, int vectors, const struct depthwise_run *run, struct stack stack,
                        int64_t count)
{
    const bytes nothing = {0};
    const int lines = pairs ? 2 : WORD_BYTES;
    words stacked[GROUP_VECTORS];
    int32_t *target = run->words + run->before * BLOCK_COLUMNS;
    for (int64_t place = run->inside; place > 0; place--, target += BLOCK_COLUMNS) {
        bytes x[WORD_BYTES];
        UNROLL
        for (int i = 0; i < lines; i++) {
            x[i] = load_bytes(stack.lines[i], count);
            stack.lines[i] += stack.steps[i];
        }
        if (pairs)
            stack_bytes(x[0], nothing, x[1], nothing, stacked);
        else
            stack_bytes(x[0], x[1], x[2], x[3], stacked);
        store_place(vectors, target, stacked);
    }
}

INLINE void pad_lines(bool pairs, int vectors, const struct depthwise_run *run)
{
    words padding = (words){0} + (int32_t)(run->zero * (pairs ? 0x10001U : 0x1010101U));
    const words stacked[GROUP_VECTORS] = {padding, padding, padding, padding};
    for (int64_t place = 0; place < run->before; place++)
        store_place(vectors, run->words + place * BLOCK_COLUMNS, stacked);
    for (int64_t place = 0; place < run->after; place++)
        store_place(vectors, run->words + (run->before + run->inside + place) * BLOCK_COLUMNS, stacked);
}

// Adds `width` columns of the window to sums that lie `from_step` apart. Their weights stay in registers.
INLINE void slide(enum dot dot, bool pairs, int width, int vectors, const struct depthwise_run *run,
                  const int32_t *places, const int32_t *weights, const int32_t *from, int64_t from_step,
                  int32_t *sums)
{
    words held[3][GROUP_VECTORS];
    UNROLL
    for (int64_t x = 0; x < width; x++) {
        UNROLL
        for (int64_t v = 0; v < vectors; v++)
            held[x][v] = load_words(weights + x * BLOCK_COLUMNS + v * LANES);
    }
    int64_t tap_step = run->dilation * BLOCK_COLUMNS, step = run->stride * BLOCK_COLUMNS;
    for (int64_t pixel = run->pixels; pixel > 0;
         pixel--, places += step, from += from_step, sums += BLOCK_COLUMNS) {
        UNROLL
        for (int64_t v = 0; v < vectors; v++) {
            words sum = load_words(from + v * LANES);
            UNROLL
            for (int64_t x = 0; x < width; x++)
                sum = (pairs ? add_pairs : add_bytes)(dot, sum, load_words(places + x * tap_step + v * LANES),
                                                      held[x][v]);
            store_words(sums + v * LANES, sum);
        }
    }
}

// Any window, through memory.
INLINE void run_line(enum dot dot, bool pairs, int vectors, const struct depthwise_run *run, int64_t row,
                     int64_t channel, int64_t count)
{
    const bytes padding = (bytes){0} + run->zero;
    const int32_t *from = run->to.terms->start + channel, *weights = run->weights + channel;
    for (int64_t index = 0, from_step = 0; index < run->stacks; index++) {
        stack_lines(pairs, vectors, run, stack_at(run, row * run->stacks + index, channel, &padding), count);
        for (int64_t x = 0, width; x < run->width; x += width, weights += width * BLOCK_COLUMNS) {
            const int32_t *places = run->words + x * run->dilation * BLOCK_COLUMNS;
            width = min_int(run->width - x, 3);
            if (width == 3)
                slide(dot, pairs, 3, vectors, run, places, weights, from, from_step, run->sums);
            else if (width == 2)
                slide(dot, pairs, 2, vectors, run, places, weights, from, from_step, run->sums);
            else
                slide(dot, pairs, 1, vectors, run, places, weights, from, from_step, run->sums);
            from = run->sums;
            from_step = BLOCK_COLUMNS;
        }
    }
    ISA_NAME(finish_sums)(&run->to, run->sums, row * run->pixels, run->pixels, channel, count);
}

// The next place of a stack of three lines.
INLINE void next_place(struct stack *stack, uint64_t *place, uint64_t inside, bytes padding, int64_t count,
                       words *stacked)
{
    if (__builtin_expect((*place)++ >= inside, 0)) {
        UNROLL
        for (int v = 0; v < GROUP_VECTORS; v++)
            stacked[v] = (words)padding;
        return;
    }
    bytes x[3];
    UNROLL
    for (int i = 0; i < 3; i++) {
        x[i] = load_bytes(stack->lines[i], count);
        stack->lines[i] += stack->steps[i];
    }
    stack_bytes(x[0], x[1], x[2], x[2], stacked);
}

// A window of 3 x 3, from bytes to results in registers. Each place adds to the sums of the windows over it.
INLINE void run_square(enum dot dot, enum finishing how, int stride, int vectors,
                       const struct depthwise_run *run, int64_t channel, int64_t count)
{
    const bytes padding = (bytes){0} + run->zero;
    const int32_t *start = run->to.terms->start + channel;
    struct finisher finisher = start_finishing(how, vectors, count, &run->to, 0, channel);
    words held[3][GROUP_VECTORS], x[GROUP_VECTORS], first[GROUP_VECTORS], second[GROUP_VECTORS];
#define EACH_VECTOR(statement) \
    UNROLL \
    for (int64_t v = 0; v < vectors; v++) \
    statement
    UNROLL
    for (int64_t tap = 0; tap < 3; tap++) {
        EACH_VECTOR(held[tap][v] = load_words(run->weights + channel + tap * BLOCK_COLUMNS + v * LANES));
    }
    for (int64_t row = 0; row < run->rows; row++) {
        struct stack stack = stack_at(run, row, channel, &padding);
        uint64_t place = (uint64_t)-run->before, inside = (uint64_t)run->inside;
        next_place(&stack, &place, inside, padding, count, x);
        EACH_VECTOR(first[v] = add_bytes(dot, load_words(start + v * LANES), x[v], held[0][v]));
        if (stride == 1) {
            next_place(&stack, &place, inside, padding, count, x);
            EACH_VECTOR(second[v] = add_bytes(dot, first[v], x[v], held[1][v]));
            EACH_VECTOR(first[v] = add_bytes(dot, load_words(start + v * LANES), x[v], held[0][v]));
        }
        for (int64_t pixel = run->pixels; pixel > 0; pixel--) {
            words sums[GROUP_VECTORS];
            if (stride == 2) {
                next_place(&stack, &place, inside, padding, count, x);
                EACH_VECTOR(second[v] = add_bytes(dot, first[v], x[v], held[1][v]));
            }
            next_place(&stack, &place, inside, padding, count, x);
            EACH_VECTOR(sums[v] = add_bytes(dot, second[v], x[v], held[2][v]));
            if (stride == 1) {
                EACH_VECTOR(second[v] = add_bytes(dot, first[v], x[v], held[1][v]));
            }
            EACH_VECTOR(first[v] = add_bytes(dot, load_words(start + v * LANES), x[v], held[0][v]));
            finish_row(how, vectors, &finisher, sums);
        }
    }
}

// The next place of three lines, as a pair and a single one.
INLINE void next_pairs(struct stack *stack, uint64_t *place, uint64_t inside, words padding, words *stacked)
{
    stacked[0] = stacked[1] = padding;
    if (__builtin_expect((*place)++ >= inside, 0))
        return;
    stacked[0] = pair_bytes(stack->lines[0], stack->lines[1]);
    stacked[1] = widen_to_words(stack->lines[2]);
    UNROLL
    for (int i = 0; i < 3; i++)
        stack->lines[i] += stack->steps[i];
}

// As run_square(), for one vector of channels in 16-bit numbers. It leaves their sums in a block.
INLINE void add_square_pairs(enum dot dot, int stride, const struct depthwise_run *run, int64_t first_row,
                             int64_t rows, int64_t channel)
{
    const bytes padding = (bytes){0} + run->zero;
    const words start = load_words(run->to.terms->start + channel), padded = (words)padding & 0xff00ff;
    int32_t *sums = run->sums + channel;
    words held[2 * 3], x[2], first, second = start;
    UNROLL
    for (int64_t i = 0; i < 2L * 3; i++)
        held[i] = load_words(run->weights + channel + i * BLOCK_COLUMNS);
#define PLUS_TAP(sum, tap) add_pairs(dot, add_pairs(dot, sum, x[0], held[tap]), x[1], held[3 + (tap)])
    for (int64_t row = first_row; row < first_row + rows; row++) {
        struct stack stack;
        UNROLL
        for (int64_t i = 0; i < 3; i++) {
            const uint8_t *line = run->lines[(2 * row + i / 2) * WORD_BYTES + i % 2];
            stack.lines[i] = line ? line + run->channel + channel : (const uint8_t *)&padding;
            stack.steps[i] = line ? run->step : 0;
        }
        uint64_t place = (uint64_t)-run->before, inside = (uint64_t)run->inside;
        next_pairs(&stack, &place, inside, padded, x);
        first = PLUS_TAP(start, 0);
        if (stride == 1) {
            next_pairs(&stack, &place, inside, padded, x);
            second = PLUS_TAP(first, 1);
            first = PLUS_TAP(start, 0);
        }
        for (int64_t pixel = run->pixels; pixel > 0; pixel--, sums += BLOCK_COLUMNS) {
            if (stride == 2) {
                next_pairs(&stack, &place, inside, padded, x);
                second = PLUS_TAP(first, 1);
            }
            next_pairs(&stack, &place, inside, padded, x);
            store_words(sums, PLUS_TAP(second, 2));
            if (stride == 1)
                second = PLUS_TAP(first, 1);
            first = PLUS_TAP(start, 0);
        }
    }
}

// Returns how many channels it has done. If any are left, they start at a multiple of two vectors.
INLINE int64_t run_square_pairs(enum dot dot, const struct depthwise_run *run)
{
    int64_t count = run->channels % LANES ? run->channels & -(2 * LANES) : run->channels;
    for (int64_t row = 0, rows; row < run->rows && count > 0; row += rows) {
        rows = min_int(BLOCK_ROWS / run->pixels, run->rows - row);
        for (int64_t channel = 0; channel < count; channel += LANES) {
            if (run->stride == 1)
                add_square_pairs(dot, 1, run, row, rows, channel);
            else
                add_square_pairs(dot, 2, run, row, rows, channel);
        }
        ISA_NAME(finish_sums)(&run->to, run->sums, row * run->pixels, rows * run->pixels, 0, count);
    }
    return count;
}

INLINE void run_group(enum dot dot, bool pairs, int vectors, const struct depthwise_run *run, int64_t channel,
                      int64_t count)
{
    bool is_square = !pairs && run->stacks == 1 && run->height <= 3 && run->width == 3 &&
                     run->dilation == 1 && run->to.terms->how == TO_BYTES;
    if (is_square && run->stride == 1) {
        run_square(dot, TO_BYTES, 1, vectors, run, channel, count);
    } else if (is_square && run->stride == 2) {
        run_square(dot, TO_BYTES, 2, vectors, run, channel, count);
    } else {
        pad_lines(pairs, vectors, run);
        for (int64_t row = 0; row < run->rows; row++)
            run_line(dot, pairs, vectors, run, row, channel, count);
    }
}

INLINE void run_groups(enum dot dot, bool pairs, const struct depthwise_run *run)
{
    bool is_square = pairs && run->height == 3 && run->width == 3 && run->dilation == 1 && run->stride <= 2;
    for (int64_t channel = is_square ? run_square_pairs(dot, run) : 0; channel < run->channels;
         channel += VECTOR_BYTES) {
        int64_t count = min_int(run->channels - channel, VECTOR_BYTES);
        if (count > VECTOR_BYTES / 2)
            run_group(dot, pairs, GROUP_VECTORS, run, channel, count);
        else
            run_group(dot, pairs, GROUP_VECTORS / 2, run, channel, count);
    }
}

#define DEFINE_DEPTHWISE(name, dot, pairs) \
    void ISA_NAME(name)(const struct depthwise_run *run) \
    { \
        run_groups(dot, pairs, run); \
    }
#define DEFINE_DOT(name, dot) DEFINE_DEPTHWISE(depthwise_##name, dot, false)

DEFINE_DEPTHWISE(depthwise_pairs, DOT_WIDENED, true)
EACH_BYTE_DOT(DEFINE_DOT)
