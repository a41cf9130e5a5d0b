// A product for each group, with a row for each window. Its depth is the window's lines, each a segment of
// whole words.
//
// With a and w as stored, sum((a - za)(w - zw)) = sum(aw) - za x sum(w - zw) - zw x sum(a). A group's packed
// weights hold sum(w - zw) for each column, then zw, then each panel's `weight_squares` for short runs, then
// the panels.
#include <string.h>

#include "kernels/tuned/integer/driver.h"

enum {
    MAX_ROWS = 384,
    BARE_COLUMNS = 16 * BLOCK_COLUMNS, // between looks for a cancel
    LEAST_SHORT_RUN_USES = 32,         // with fewer, making them costs what they save
    OUTLIER_COST = 256,    // of finding one, in uses of it; each of which costs about what a short run saves
    LEAST_LONE_USES = 768, // likewise for a lone row, which then gains on nibbles with an outlier in each run
    CENTRE_SAMPLE = 1024,
    LINE_COLUMNS = LINE_BYTES / sizeof(int32_t),
    ROWS_SHARE = 4, // a task's rows may fill this part of L2
};

struct layout {
    int64_t groups, channels, columns; // once merged; the last two of one group
    int64_t segments, words;           // of a segment
    int64_t zeros_at, squares_at, panels_at, group_bytes;
};

static struct layout layout_of(const struct conv_shape *shape, struct weight_format format)
{
    const int64_t *kernel = shape->window.kernel;
    struct layout layout = {.groups = shape->groups / format.merged_groups};
    layout.channels = shape->input_channels / layout.groups;
    layout.columns = shape->output_channels / layout.groups;
    layout.segments = kernel[DEPTH] * kernel[HEIGHT];
    layout.words = divide_up(kernel[WIDTH] * layout.channels, WORD_BYTES);
    layout.zeros_at = round_up(layout.columns, LINE_COLUMNS) * (int64_t)sizeof(int32_t);
    layout.panels_at = layout.squares_at = layout.zeros_at * (format.has_zeros ? 2 : 1);
    if (tile_of(format)->dot == DOT_WIDENED && layout.channels % SHORT_RUN == 0)
        layout.panels_at +=
            round_up(divide_up(layout.columns, tile_of(format)->columns) * WORD_BYTES, LINE_BYTES);
    int64_t words = layout.segments * layout.words * round_up(layout.columns, tile_of(format)->lanes);
    layout.group_bytes = layout.panels_at + round_up(words * WORD_BYTES, LINE_BYTES);
    return layout;
}

static size_t packed_bytes(const struct packing *packing)
{
    struct layout layout = layout_of(packing->shape, packing->format);
    return (size_t)(layout.groups * layout.group_bytes);
}

// ---- Packing ----

typedef uint8_t bytes16 __attribute__((vector_size(16)));
typedef int32_t words4 __attribute__((vector_size(16), may_alias));
typedef uint32_t bits4 __attribute__((vector_size(16)));

struct panel {
    struct layout layout;
    int64_t column, columns, width; // the first among all the groups'
    uint8_t *data;
};

// Any shape. In merged groups, a column's weight for another group's channel is its zero point.
static void pack_column(const struct packing *packing, const struct panel *panel, int64_t index)
{
    const struct conv_shape *shape = packing->shape;
    const struct layout *layout = &panel->layout;
    int64_t column = panel->column + index, own = shape->input_channels / shape->groups;
    int64_t first = column / (shape->output_channels / shape->groups) % packing->format.merged_groups * own;
    int64_t line = shape->window.kernel[WIDTH], down = panel->width * WORD_BYTES;
    int zero = weight_zero(packing->weights, column);
    for (int64_t segment = 0; segment < layout->segments; segment++) {
        uint8_t *words = panel->data + segment * layout->words * down + index * WORD_BYTES;
        for (int64_t x = 0, k = 0; x < line; x++)
            for (int64_t channel = -first; channel < layout->channels - first; channel++, k++)
                words[(k >> 2) * down + (k & 3)] =
                    (uint8_t)((uint64_t)channel < (uint64_t)own
                                  ? weight_at(packing->weights, column, channel, segment * line + x)
                                  : zero);
    }
}

// A matrix whose columns are adjacent, in whole words. Returns how many columns it has done.
static int64_t pack_across(const struct weight_matrix *weights, const struct panel *panel)
{
    enum { STEP = sizeof(bytes16) };
    int64_t done = panel->columns / STEP * STEP;
    uint8_t flip = weights->is_signed ? 0 : 128;
    for (int64_t word = 0; word < panel->layout.words; word++) {
        const uint8_t *first = (const uint8_t *)weights->data + word * WORD_BYTES * weights->channel_stride;
        for (int64_t column = 0; column < done; column += STEP) {
            bytes16 rows[WORD_BYTES];
            for (int i = 0; i < WORD_BYTES; i++)
                memcpy(&rows[i], first + i * weights->channel_stride + panel->column + column, STEP);
#define LOW(a, b) SHUFFLE_AS(bytes16, a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23)
#define HIGH(a, b) SHUFFLE_AS(bytes16, a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31)
            bytes16 even[] = {LOW(rows[0], rows[2]) ^ flip, HIGH(rows[0], rows[2]) ^ flip};
            bytes16 odd[] = {LOW(rows[1], rows[3]) ^ flip, HIGH(rows[1], rows[3]) ^ flip};
            bytes16 words[] = {LOW(even[0], odd[0]), HIGH(even[0], odd[0]), LOW(even[1], odd[1]),
                               HIGH(even[1], odd[1])};
            memcpy(panel->data + (word * panel->width + column) * WORD_BYTES, words, sizeof words);
        }
    }
    return done;
}

// Likewise for one whose channels are adjacent.
static int64_t pack_down(const struct weight_matrix *weights, const struct panel *panel)
{
    uint32_t flip = weights->is_signed ? 0 : 0x80808080, *target = (uint32_t *)panel->data;
    const uint8_t *first = (const uint8_t *)weights->data + panel->column * weights->column_stride;
    for (int64_t begin = 0; begin < panel->layout.words; begin += LINE_COLUMNS) {
        int64_t end = min_int(begin + LINE_COLUMNS, panel->layout.words);
        for (int64_t column = 0; column < panel->columns; column++) {
            for (int64_t word = begin; word < end; word++) {
                uint32_t bytes;
                memcpy(&bytes, first + column * weights->column_stride + word * WORD_BYTES, sizeof bytes);
                target[word * panel->width + column] = bytes ^ flip;
            }
        }
    }
    return panel->columns;
}

// Adds up each column. A tile that widens takes a word's even bytes first, so there the middle two swap.
static void sum_columns(const struct panel *panel, bool swaps, int32_t *sums)
{
    words4 *word = (words4 *)panel->data;
    for (int64_t row = panel->layout.segments * panel->layout.words; row > 0; row--) {
        for (int64_t column = 0; column < panel->width; column += QUAD, word++) {
            bits4 bits = (bits4)*word;
            *(words4 *)(sums + column) +=
                (words4)(((words4)(bits << 24) >> 24) + ((words4)(bits << 16) >> 24) +
                         ((words4)(bits << 8) >> 24) + (*word >> 24));
            if (swaps)
                *word = (words4)((bits & 0xff0000ff) | (bits >> 8 & 0xff00) | (bits << 8 & 0xff0000));
        }
    }
}

// The greatest sum of the squares of a run's weights that meet in one half of a word.
static int32_t largest_squares(const struct panel *panel)
{
    typedef int16_t halves8 __attribute__((vector_size(16)));
    typedef uint16_t bits8 __attribute__((vector_size(16)));
    enum { RUN_WORDS = SHORT_RUN / WORD_BYTES };
    const int64_t across = panel->width / QUAD;
    const words4 *run = (const words4 *)panel->data;
    halves8 largest = {0}; // in eighths, so that they fit
    for (int64_t left = panel->layout.segments * panel->layout.words; left > 0; left -= RUN_WORDS) {
        for (int64_t i = 0; i < across; i++) {
            halves8 sum = {0};
            for (int64_t word = 0; word < RUN_WORDS; word++) {
                bits8 pair = (bits8)run[word * across + i];
                halves8 low = (halves8)(pair << 8) >> 8, high = (halves8)pair >> 8;
                sum += (halves8)(((bits8)(low * low) + (bits8)(high * high) + 7) >> 3);
            }
            largest = (sum & (sum > largest)) | (largest & (sum <= largest));
        }
        run += RUN_WORDS * across;
    }
    int64_t most = 0;
    for (int i = 0; i < 2 * QUAD; i++)
        most = max_int(most, largest[i]);
    return (int32_t)most * 8;
}

static void pack_panel(void *argument, int64_t index, int thread)
{
    (void)thread;
    const struct packing *packing = argument;
    const struct weight_matrix *weights = packing->weights;
    struct panel panel = {.layout = layout_of(packing->shape, packing->format)};
    const struct layout *layout = &panel.layout;
    int64_t panels = divide_up(layout->columns, packing->tile->columns),
            words = layout->segments * layout->words;
    int64_t group = index / panels, column = index % panels * packing->tile->columns;
    char *packed = (char *)packing->packed + group * layout->group_bytes;
    panel.column = group * layout->columns + column;
    panel.width = panel_width(packing->tile, column, layout->columns);
    panel.columns = min_int(panel.width, layout->columns - column);
    panel.data = (uint8_t *)packed + layout->panels_at + column * words * WORD_BYTES;

    int64_t taps = volume(packing->shape->window.kernel), done = 0;
    bool is_matrix = taps == 1 && packing->format.merged_groups == 1 && layout->channels % WORD_BYTES == 0;
    if (!is_matrix || panel.columns < panel.width)
        memset(panel.data, 0, (size_t)(words * panel.width * WORD_BYTES));
    if (is_matrix && weights->channel_stride == 1)
        done = pack_down(weights, &panel);
    else if (is_matrix && weights->column_stride == 1)
        done = pack_across(weights, &panel);
    for (; done < panel.columns; done++)
        pack_column(packing, &panel, done);

    int32_t *sums = (int32_t *)packed + column, *zeros = (int32_t *)(packed + layout->zeros_at) + column;
    sum_columns(&panel, packing->tile->dot == DOT_WIDENED, sums);
    if (layout->squares_at < layout->panels_at)
        ((int32_t *)(packed + layout->squares_at))[index % panels] = largest_squares(&panel);
    for (int64_t i = 0; i < panel.width && packing->format.has_zeros; i++) {
        zeros[i] = i < panel.columns ? weight_zero(weights, panel.column + i) : 0;
        sums[i] = (int32_t)(sums[i] - zeros[i] * taps * layout->channels);
    }
}

static void pack(struct pool *pool, struct packing *packing)
{
    struct layout layout = layout_of(packing->shape, packing->format);
    for (int64_t group = 0; group < layout.groups && layout.group_bytes > 0; group++) {
        char *packed = (char *)packing->packed + group * layout.group_bytes;
        memset(packed, 0, (size_t)layout.panels_at);
        memset(packed + layout.group_bytes - LINE_BYTES, 0, LINE_BYTES); // which the panels may not fill
    }
    run_packing(pool, layout.groups * layout.group_bytes / WORD_BYTES,
                layout.groups * divide_up(layout.columns, packing->tile->columns), pack_panel, packing);
}

// ---- Running ----

static bool widens(const struct integer_plan *plan)
{
    return plan->tile->dot == DOT_WIDENED;
}

static int64_t prepare(struct integer_plan *plan)
{
    struct layout layout = layout_of(&plan->product.shape, plan->product.format);
    plan->groups = layout.groups;
    plan->channels = layout.channels;
    plan->columns = layout.columns;
    int64_t row_bytes = max_int(layout.channels, 1) * (widens(plan) ? 2 : 1);
    return min_int(max_int(plan->machine->target->l2_bytes / ROWS_SHARE / row_bytes, BLOCK_ROWS), MAX_ROWS);
}

// A copy becomes twice as many bytes, whether it is widened or made into short runs.
static double thread_bytes(const struct integer_plan *plan)
{
    double copy = widens(plan) ? staged_copy_bytes(plan, true) : 0;
    return BLOCK_BYTES + staging_bytes(plan, widens(plan)) + room_for(2 * room_for(copy)) +
           room_for((copy / SHORT_RUN + SPARE_OUTLIERS) * sizeof(struct outlier)) +
           2 * room_for((double)volume(plan->largest.count) * sizeof(int32_t));
}

// What the tile sees taken off each row's inputs.
struct centres {
    const uint8_t *first;
    int64_t stride;
};

// Any is exact. Short runs need one that most inputs are near: each row's zero point, or else the mean.
static struct centres find_centres(const struct integer_task *task, const struct staged *staged,
                                   int64_t first_row, uint8_t *only)
{
    const struct integer_plan *plan = task->plan;
    int64_t stride = plan->product.zero.row_stride, sample = min_int(staged->copy_bytes, CENTRE_SAMPLE);
    *only = (uint8_t)input_shift(plan->tile);
    if (!widens(plan))
        return (struct centres){only, 0};
    if (stride)
        return (struct centres){task->zeros + first_row * stride, stride};
    if (sample > 0)
        *only = (uint8_t)(plan->kernels->sum_bytes(staged->copy + (staged->copy_bytes - sample) / 2, sample) /
                          sample);
    return (struct centres){only, 0};
}

static int32_t *sum_rows(struct integer_task *task, const struct staged *staged, struct centres centres)
{
    const struct integer_plan *plan = task->plan;
    int64_t rows = volume(task->box.count), bytes = plan->window.kernel[WIDTH] * plan->channels;
    int32_t *sums = take_memory(task, rows * (int64_t)sizeof *sums);
    for (int64_t row = 0; row < rows; row++) {
        int64_t sum = -centres.first[row * centres.stride] * staged->segments * bytes;
        for (int64_t segment = 0; segment < staged->segments; segment++)
            sum += plan->kernels->sum_bytes(staged->rows[row] + staged->offsets[segment], bytes);
        sums[row] = (int32_t)sum;
    }
    return sums;
}

// How far each row's zero point lies from the one that all the sums start with.
static int32_t *offset_zeros(struct integer_task *task, int64_t first_row)
{
    int64_t rows = volume(task->box.count), stride = task->plan->product.zero.row_stride;
    int32_t *offsets = take_memory(task, rows * (int64_t)sizeof *offsets);
    for (int64_t row = 0; row < rows; row++)
        offsets[row] = task->zeros[(first_row + row) * stride] - task->zero;
    return offsets;
}

static bool make_short_runs(struct integer_task *task, const struct staged *staged, struct short_runs *runs)
{
    const struct integer_plan *plan = task->plan;
    int64_t count = staged->copy_bytes / SHORT_RUN;
    if (!plan->kernels->make_short_runs || plan->channels % SHORT_RUN != 0 || count == 0 ||
        staged->copy_bytes > INT32_MAX)
        return false;
    double uses = (double)(task->column_end - task->column_begin) * (double)volume(task->box.count) *
                  (double)(volume(plan->window.kernel) * plan->channels) / (double)staged->copy_bytes;
    runs->outliers = take_memory(task, (count + SPARE_OUTLIERS) * (int64_t)sizeof *runs->outliers);
    bool is_lone = volume(task->box.count) == 1;
    double share = is_lone ? uses >= LEAST_LONE_USES : (uses - LEAST_SHORT_RUN_USES) / (uses + OUTLIER_COST);
    if (share <= 0)
        return false;
    const int32_t *squares =
        (const int32_t *)(task->packed + layout_of(&plan->product.shape, plan->product.format).squares_at);
    for (int64_t column = task->column_begin; column < task->column_end; column += plan->tile->columns)
        runs->weight_squares = (int32_t)max_int(runs->weight_squares, squares[column / plan->tile->columns]);
    runs->is_unsigned = !is_lone && runs->parts == 1 && *runs->centres <= HIGHEST_UNSIGNED_CENTRE;
    return plan->kernels->make_short_runs(runs, share);
}

// The middle bytes of each word swap, as the weights' have.
static void split_nibbles(uint32_t *target, const uint8_t *source, int64_t count)
{
    for (; count > 0; count -= WORD_BYTES, source += WORD_BYTES) {
        uint32_t word;
        memcpy(&word, source, sizeof word);
        word = (word & 0xff0000ff) | (word >> 8 & 0xff00) | (word << 8 & 0xff0000);
        *target++ = word & 0x0f0f0f0f;
        *target++ = word >> 4 & 0x0f0f0f0f;
    }
}

// What the copy becomes without a dot product.
enum recoding { AS_IT_IS, SHORT_RUNS, NIBBLES, WIDENED };

// Nibbles have no centre.
static enum recoding recode_rows(struct integer_task *task, const struct staged *staged,
                                 struct centres *centres, struct short_runs *runs)
{
    static const uint8_t no_centre = 0;
    const struct integer_plan *plan = task->plan;
    int64_t rows = volume(task->box.count), parts = centres->stride ? rows : 1;
    int64_t half = round_up(staged->copy_bytes + LINE_BYTES, LINE_BYTES);
    *runs = (struct short_runs){staged->copy,    centres->first,
                                parts,           staged->copy_bytes / parts,
                                centres->stride, .bytes = take_memory(task, 2 * half),
                                .notes_at = half};
    if (make_short_runs(task, staged, runs))
        return SHORT_RUNS;
    if (rows == 1 && plan->kernels->multiply_short_runs && plan->channels % WORD_BYTES == 0) {
        split_nibbles((uint32_t *)runs->bytes, staged->copy, staged->copy_bytes);
        *centres = (struct centres){&no_centre, 0};
        return NIBBLES;
    }
    for (int64_t part = 0; part < parts; part++)
        plan->kernels->widen((int16_t *)runs->bytes + part * runs->length, staged->copy + part * runs->length,
                             runs->length + WORD_BYTES, centres->first[part * centres->stride]);
    return WIDENED;
}

// Sums that need no finishing can be added up where they belong. A lone row gains, as in a recurrence's step.
static bool wants_bare_sums(const struct integer_plan *plan)
{
    const struct integer_product *product = &plan->product;
    return product->requantization.type == INGOT_INT32 && !product->hook && !product->offset &&
           !product->zero.row_stride && plan->groups == 1 && (plan->columns & (plan->tile->lanes - 1)) == 0;
}

static void run(struct integer_task *task)
{
    const struct integer_plan *plan = task->plan;
    const struct integer_product *product = &plan->product;
    struct layout layout = layout_of(&product->shape, product->format);
    int32_t *sums = take_memory(task, BLOCK_BYTES);
    struct staged staged = stage_windows(task, widens(plan));
    int64_t rows = volume(task->box.count), first_row = box_row(&task->box, plan->window.output);
    const int32_t *weight_sums = (const int32_t *)task->packed;
    uint8_t centre;
    struct centres centres = find_centres(task, &staged, first_row, &centre);
    struct short_runs runs;
    enum recoding recoding = widens(plan) ? recode_rows(task, &staged, &centres, &runs) : AS_IT_IS;
    bool is_short = recoding == SHORT_RUNS;
    struct correction corrections[2];
    int count = 0;
    if (product->format.has_zeros)
        corrections[count++] = (struct correction){sum_rows(task, &staged, centres),
                                                   (const int32_t *)(task->packed + layout.zeros_at)};
    if (product->zero.row_stride && !centres.stride)
        corrections[count++] = (struct correction){offset_zeros(task, first_row), weight_sums};
    if (recoding != AS_IT_IS)
        move_windows(task, &staged, runs.bytes, is_short ? 1 : 2);
    integer_multiply *multiply =
        is_short || recoding == NIBBLES ? plan->kernels->multiply_short_runs : plan->dot->multiply;

    int64_t column_bytes = layout.segments * layout.words * WORD_BYTES;
    bool is_bare = rows == 1 && multiply == plan->kernels->multiply_short_runs && wants_bare_sums(plan);
    int32_t zero = centres.stride ? 0 : task->zero - *centres.first;
    if (is_bare)
        corrections[count++] = (struct correction){&zero, weight_sums};
    struct column_terms terms;
    struct integer_block block = {
        .segments = staged.segments,
        .words = layout.words,
        .offsets = staged.offsets,
        .runs = is_short ? &runs : NULL,
        .correction_count = count,
        // The strips share the next block of weights evenly, so that it arrives at a steady rate.
        .ahead_step = divide_up((int64_t)plan->tile->columns * WORD_BYTES,
                                divide_up(rows, is_short ? SHORT_ROWS : plan->tile->rows)),
    };
    for (int64_t column = task->column_begin; column < task->column_end; column += block.columns) {
        if (is_cancelled(MUCH_WORK))
            return;
        block.columns = min_int(is_bare ? BARE_COLUMNS : BLOCK_COLUMNS, task->column_end - column);
        block.panels = task->packed + layout.panels_at + column * column_bytes;
        block.ahead = (uintptr_t)block.panels + (uintptr_t)(block.columns * column_bytes);
        if (!is_bare)
            find_terms(task, column, block.columns, weight_sums, zero, &terms);
        for (int64_t row = 0; row < rows; row += block.rows) {
            block.rows = product->hook ? block_rows(rows - row) : rows;
            block.a = staged.rows + row;
            for (int i = 0; i < count; i++)
                block.corrections[i] =
                    (struct correction){corrections[i].rows + row, corrections[i].columns + column};
            block.to = destination_at(task, is_bare ? NULL : &terms, sums, first_row + row, column);
            block.ahead = multiply(&block);
            report_block(task, sums, first_row + row, block.rows, column, block.columns);
        }
    }
}

const struct integer_method integer_direct = {packed_bytes, pack, prepare, thread_bytes, run};
