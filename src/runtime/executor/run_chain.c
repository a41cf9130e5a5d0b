// Runs a chain of a matmul, a row kernel and a matmul over blocks of rows, each block on one thread. When
// there are too few rows for that, as in a decoder's step, they are one block and the threads share each
// link.
//
// The links address the scores and the weights made of them as if those were whole. Each is handed an address
// that puts the rows of the present block into its own memory, where the weights take the scores' place.
#include <math.h>
#include <string.h>

#include "runtime/executor/chain_mask.h"

// A block and the keys fit in L2. With fewer rows, reading the keys again for each block shows.
// The cut depends on no thread count, since a product of very few rows sums in another order.
enum {
    BLOCK_FLOATS = 32 << 10,
    LEAST_ROWS = 48,
    WANTED_TASKS = 8,
    MOST_PACKED_BLOCKS = 8, // bounds the copy that each thread keeps of the keys, and of the values
    LEAST_SHARED_WORK = 300000,
    LEAST_LINK_WORK = 1000000, // that pays for handing the threads each link in turn
    LEAST_SKIPPED_PART = 8,    // one in so many columns, which pays for looking at the operands
    COLUMN_STEP = 16,
};
enum { FIRST, ROWS, SECOND, LINKS };

// The scratch holds each thread's room for a nest. Then, for each thread or for the one block that all share,
// come the scores, the keys and the values as they are kept, what was last hidden from each block of a batch,
// and a product's scratch.
struct chain {
    struct executor *executor;
    const struct step *links;
    const struct chain_mask *mask; // or NULL
    struct matmul products[LINKS]; // whole
    int64_t block_rows, blocks;    // of one batch
    int64_t sharers;               // batches in a row that have the same keys
    struct nest_room room;
    size_t score_bytes, packed_bytes[LINKS], hidden_bytes, product_bytes;
};

// What a thread keeps of a right operand for as long as its blocks belong to the same head.
struct kept {
    const float *packed_from, *measured_from;
    float largest;
    _Alignas(LINE_BYTES) float panels[];
};

struct block {
    const struct chain *chain;
    int thread;        // 0 if it has the pool
    struct pool *pool; // or NULL
    int64_t first_row; // among all the batches'
    int64_t columns;   // of the scores, but for those that are skipped
    const struct nest_launch *launch;
};

static size_t block_bytes(const struct chain *chain)
{
    return chain->score_bytes + 2 * sizeof(struct kept) + chain->packed_bytes[FIRST] +
           chain->packed_bytes[SECOND] + chain->hidden_bytes + chain->product_bytes;
}

static size_t block_offset(const struct chain *chain, int thread)
{
    return (size_t)chain->executor->threads * nest_room_bytes(chain->room) +
           (size_t)thread * block_bytes(chain);
}

static char *block_memory(const struct chain *chain, int thread)
{
    return chain->executor->scratch->data + block_offset(chain, thread);
}

static struct kept *kept_operand(const struct chain *chain, int thread, int link)
{
    size_t keys_bytes = sizeof(struct kept) + chain->packed_bytes[FIRST];
    return (struct kept *)(block_memory(chain, thread) + chain->score_bytes +
                           (link == FIRST ? 0 : keys_bytes));
}

static struct hidden_columns *last_hidden(const struct chain *chain, int thread)
{
    return (struct hidden_columns *)(block_memory(chain, thread + 1) - chain->product_bytes -
                                     chain->hidden_bytes);
}

static const float *pack_once(const struct block *block, int link, const struct matmul *part)
{
    struct kept *kept = kept_operand(block->chain, block->thread, link);
    if (kept->packed_from != part->b.data)
        matmul_pack(&block->chain->executor->program->target, NULL, part->k, part->n,
                    &(struct weight_matrix){part->b.data, part->b.column_stride,
                                            .channel_stride = part->b.row_stride, .halves = part->halves},
                    kept->panels);
    kept->packed_from = part->b.data;
    return kept->panels;
}

static float measure_once(const struct block *block, int link, const struct matmul *part)
{
    struct kept *kept = kept_operand(block->chain, block->thread, link);
    if (kept->measured_from != part->b.data)
        kept->largest = matrix_magnitude(&block->chain->executor->program->target, &part->b, part->halves,
                                         part->k, part->n);
    kept->measured_from = part->b.data;
    return kept->largest;
}

static void run_nest(void *argument, int thread, int64_t row_begin, int64_t row_end, int64_t column_begin,
                     int64_t column_end)
{
    const struct block *block = argument;
    const struct chain *chain = block->chain;
    const struct executor *executor = chain->executor;
    const struct nest_launch *launch = block->launch;
    thread += block->thread;
    char *memory = executor->scratch->data + (size_t)thread * nest_room_bytes(chain->room);
    struct nest_call call = nest_call_in(executor, launch, chain->room, memory, thread);
    uintptr_t skipped = (uintptr_t)(block->first_row * chain->products[FIRST].n) * sizeof(float);
    for (int i = 0; i < launch->nest.buffer_count; i++)
        if (executor->program->buffers[launch->buffers[i].buffer].kind == BUFFER_BLOCK)
            ((void **)memory)[i] = displaced(block_memory(chain, block->thread), -skipped);
    if (chain->mask && launch == chain->links[ROWS].nests)
        ((int64_t *)call.dims)[launch->nest.dim_count - 1] = block->columns;
    call.row_begin = block->first_row + row_begin;
    call.row_end = block->first_row + row_end;
    call.column_begin = column_begin;
    call.column_end = column_end;
    call_nest(executor, launch, &call);
}

static void run_row(void *block, int64_t row, int thread)
{
    run_nest(block, thread, row, row + 1, 0, 1);
}

static void run_product(struct block *block, int link, struct matmul *part)
{
    const struct chain *chain = block->chain;
    int64_t skipped = chain->products[FIRST].n - block->columns;
    if (chain->packed_bytes[link]) {
        part->packed = pack_once(block, link, part);
        part->halves = INGOT_UNDEFINED;
    }
    if (link == FIRST) {
        part->c.data = block_memory(chain, block->thread);
        part->n = block->columns;
        part->unused_columns = skipped;
    } else {
        part->a.data = block_memory(chain, block->thread);
        part->k = block->columns;
        part->unused_rows = skipped;
    }
    block->launch = chain->links[link].nests;
    part->epilogue.hook = chain->links[link].nest_count ? run_nest : NULL;
    part->epilogue.hook_argument = block;
    char *scratch = block_memory(chain, block->thread + 1) - chain->product_bytes;
    matmul_run(&(struct machine){&chain->executor->program->target, block->pool, scratch}, part);
}

static void run_links(struct block *block, struct matmul *first, struct matmul *second)
{
    int64_t rows = count_batches(&first->batches) * first->m;
    run_product(block, FIRST, first);
    block->launch = block->chain->links[ROWS].nests;
    if (block->pool)
        pool_run(block->pool, rows, run_row, block);
    else
        run_nest(block, 0, 0, rows, 0, 1);
    run_product(block, SECOND, second);
}

// One hidden column stays, to stand for all. The others may go only if no key or value there could have made
// a NaN, and no score could have outweighed the mask.
static int64_t columns_needed(const struct block *block, struct hidden_columns *hidden,
                              const struct matmul *first, const struct matmul *second)
{
    const struct chain *chain = block->chain;
    *hidden = find_hidden_columns(chain->executor, chain->mask, block->first_row, first->m, *hidden);
    int64_t needed = round_up(hidden->first + 1, COLUMN_STEP);
    if (first->n - needed <= first->n / LEAST_SKIPPED_PART || !isfinite(measure_once(block, SECOND, second)))
        return first->n;
    double largest = 0;
    if (chain->mask->gain > 0)
        largest = (double)first->k * measure_once(block, FIRST, first) *
                  matrix_magnitude(&chain->executor->program->target, &first->a, INGOT_UNDEFINED, first->m,
                                   first->k);
    return stay_hidden(chain->mask, *hidden, largest) ? needed : first->n;
}

static void move_to_block(struct matrix *matrix, const struct batches *position, int64_t row)
{
    if (matrix->data)
        matrix->data = displaced(batch_data(matrix, position, sizeof(float)),
                                 (uintptr_t)(row * matrix->row_stride) * sizeof(float));
}

static struct matmul part_of(const struct chain *chain, int link, int64_t batch, int64_t row)
{
    struct matmul part = chain->products[link];
    struct batches position;
    locate_batch(&part.batches, batch, &position);
    move_to_block(&part.a, &position, row);
    part.b.data = batch_data(&part.b, &position, float_bytes(part.halves));
    move_to_block(&part.c, &position, row);
    move_to_block(&part.residual, &position, row);
    part.batches.rank = 0;
    part.m = min_int(chain->block_rows, part.m - row);
    return part;
}

// Heads that share their keys take turns at each block, while its rows of the mask are in cache.
static void run_block(void *argument, int64_t index, int thread)
{
    const struct chain *chain = argument;
    int64_t turn = index / chain->sharers, row = turn % chain->blocks * chain->block_rows;
    int64_t batch = turn / chain->blocks * chain->sharers + index % chain->sharers;
    struct matmul first = part_of(chain, FIRST, batch, row), second = part_of(chain, SECOND, batch, row);
    struct block block = {
        .chain = chain, .thread = thread, .first_row = batch * chain->products[FIRST].m + row};
    bool may_skip = chain->mask && first.n > 0 && !matmul_is_thin(&chain->products[SECOND]);
    struct hidden_columns *hidden = last_hidden(chain, thread) + turn % chain->blocks;
    block.columns = may_skip ? columns_needed(&block, hidden, &first, &second) : first.n;
    run_links(&block, &first, &second);
}

// Heads that share their keys and values become more rows, if both products allow it.
static void find_products(struct chain *chain)
{
    struct matmul merged[LINKS];
    for (int link = FIRST; link <= SECOND; link += SECOND - FIRST) {
        merged[link] = chain->products[link] = matmul_of(chain->executor, &chain->links[link].heavy);
        matmul_merge_batches(&merged[link]);
    }
    if (merged[FIRST].m == merged[SECOND].m && chain->products[FIRST].m < LEAST_ROWS) {
        chain->products[FIRST] = merged[FIRST];
        chain->products[SECOND] = merged[SECOND];
    }
}

// Under a causal mask, lower blocks leave more columns out.
static void cut_rows(struct chain *chain, int64_t batches, int tile_rows)
{
    int64_t rows = chain->products[FIRST].m, columns = chain->products[FIRST].n;
    int64_t blocks = max_int(rows / LEAST_ROWS, 1);
    bool is_causal =
        blocks > 1 && chain->mask && columns > 0 &&
        find_hidden_columns(chain->executor, chain->mask, 0, 1, (struct hidden_columns){0}).first < columns;
    if (!is_causal)
        blocks = min_int(blocks,
                         max_int(divide_up(rows * columns, BLOCK_FLOATS), divide_up(WANTED_TASKS, batches)));
    chain->block_rows = min_int(round_up(divide_up(rows, blocks), tile_rows), rows);
    chain->blocks = divide_up(rows, chain->block_rows);
}

static int64_t count_sharers(const struct matmul *product)
{
    int axis = product->batches.rank - 1;
    return axis >= 0 && product->b.batch_strides[axis] == 0 ? product->batches.along[axis] : 1;
}

static size_t room_to_pack(const struct chain *chain, const struct matmul *product)
{
    bool is_used_once = chain->blocks == 1 && (count_sharers(product) == 1 || matmul_is_thin(product));
    size_t bytes = matmul_packed_bytes(&chain->executor->program->target, product->k, product->n);
    if (is_used_once || bytes > MOST_PACKED_BLOCKS * chain->score_bytes)
        return 0;
    return (size_t)round_up((int64_t)bytes, LINE_BYTES);
}

// For a block on each thread, or one of all the batches.
static bool reserve_memory(struct chain *chain, const struct step *step, bool is_one_block,
                           struct error *error)
{
    struct executor *executor = chain->executor;
    int64_t rows = chain->block_rows * (is_one_block ? count_batches(&chain->products[FIRST].batches) : 1);
    chain->score_bytes =
        (size_t)round_up(rows * chain->products[FIRST].n * (int64_t)sizeof(float), LINE_BYTES);
    chain->hidden_bytes =
        (size_t)round_up(chain->blocks * (int64_t)sizeof(struct hidden_columns), LINE_BYTES);
    chain->room = nest_room_for(executor, step);
    for (int link = FIRST; link <= SECOND; link += SECOND - FIRST) {
        struct matmul part = is_one_block ? chain->products[link] : part_of(chain, link, 0, 0);
        size_t bytes =
            matmul_scratch_bytes(&executor->program->target, &part, is_one_block ? executor->threads : 1);
        chain->product_bytes =
            (size_t)max_int((int64_t)chain->product_bytes, round_up((int64_t)bytes, LINE_BYTES));
        chain->packed_bytes[link] = room_to_pack(chain, &chain->products[link]);
    }
    int blocks = is_one_block ? 1 : executor->threads;
    if (!reserve_scratch(executor, block_offset(chain, blocks), error))
        return false;
    for (int thread = 0; thread < blocks; thread++) {
        *kept_operand(chain, thread, FIRST) = *kept_operand(chain, thread, SECOND) = (struct kept){0};
        memset(last_hidden(chain, thread), 0, chain->hidden_bytes);
    }
    return true;
}

bool run_chain(struct executor *executor, const struct step *step, struct error *error)
{
    struct chain chain = {.executor = executor, .links = step->chain.links, .mask = step->chain.mask};
    find_products(&chain);
    struct matmul first = chain.products[FIRST], second = chain.products[SECOND];
    int64_t batches = count_batches(&second.batches);
    if (batches == 0 || second.m == 0 || second.n == 0)
        return true;

    int tile_rows = tile_table[plain_tile(&executor->program->target)].rows;
    cut_rows(&chain, batches, tile_rows);
    chain.sharers = count_sharers(&first);
    double work = (double)batches * (double)max_int(second.m, tile_rows) * (double)second.k *
                  (double)(second.n + first.k);
    // A thin product sums in the same order however it is shared.
    bool is_one_block = matmul_is_thin(&first) && matmul_is_thin(&second) && work >= LEAST_LINK_WORK &&
                        batches % executor->threads != 0 &&
                        batches < (int64_t)WANTED_TASKS / 2 * executor->threads;
    if (!admit_broadcasts(executor, &chain.links[FIRST], error) ||
        !admit_broadcasts(executor, &chain.links[SECOND], error) ||
        !reserve_memory(&chain, step, is_one_block, error))
        return blame(executor, step->source, error);
    if (is_one_block)
        run_links(&(struct block){.chain = &chain, .pool = executor->pool, .columns = first.n}, &first,
                  &second);
    else
        pool_run(work >= LEAST_SHARED_WORK ? executor->pool : NULL, batches * chain.blocks, run_block,
                 &chain);
    return true;
}
