// Runs a chain of a matmul, a row kernel and a matmul over blocks of rows, each block on one thread.
//
// The links address the scores and the weights made of them as if those were whole. Each is handed an address
// that puts the rows of the present block into the thread's own memory.
#include "runtime/executor/state.h"

// Two blocks and the keys fit in L2. With fewer rows, reading the keys again for each block shows.
// The cut depends on shapes alone, since a product of very few rows sums in another order.
enum {
    BLOCK_FLOATS = 32 << 10,
    LEAST_ROWS = 48,
    WANTED_TASKS = 8,
    MOST_PACKED_BLOCKS = 8, // bounds the copy that each thread keeps of the keys, and of the values
    LEAST_SHARED_WORK = 300000,
};
enum { FIRST, ROWS, SECOND, LINKS };

struct chain {
    struct executor *executor;
    const struct step *links;
    struct matmul products[LINKS]; // whole
    int64_t block_rows, blocks;    // of one batch
    // A thread's memory: two blocks, a nest's arguments and scratch, the keys and the values if they are
    // packed for several blocks, and a product's scratch.
    struct nest_room room;
    size_t block_bytes, packed_bytes[LINKS], product_bytes;
};

// A right operand that a thread keeps for as long as its blocks belong to the same head.
struct packed {
    const float *source;
    _Alignas(LINE_BYTES) float panels[];
};

struct block {
    const struct chain *chain;
    int thread;
    char *memory;
    int64_t batch, row, rows, first_row;
    const struct nest_launch *launch;
    struct nest_call call;
};

static size_t thread_bytes(const struct chain *chain)
{
    return 2 * chain->block_bytes + nest_room_bytes(chain->room) + chain->packed_bytes[FIRST] +
           chain->packed_bytes[SECOND] + chain->product_bytes;
}

static char *thread_memory(const struct chain *chain, int thread)
{
    return chain->executor->scratch->data + (size_t)thread * thread_bytes(chain);
}

static struct packed *packed_operand(const struct chain *chain, int thread, int link)
{
    char *end = thread_memory(chain, thread + 1) - chain->product_bytes;
    return (struct packed *)(end - chain->packed_bytes[SECOND] -
                             (link == FIRST ? chain->packed_bytes[FIRST] : 0));
}

static const float *pack_once(const struct block *block, int link, const struct matmul *part)
{
    struct packed *packed = packed_operand(block->chain, block->thread, link);
    if (packed->source != part->b.data)
        matmul_pack(&block->chain->executor->program->target, NULL, part->k, part->n,
                    &(struct weight_matrix){part->b.data, part->b.column_stride,
                                            .channel_stride = part->b.row_stride},
                    packed->panels);
    packed->source = part->b.data;
    return packed->panels;
}

static float *block_data(const struct block *block, int buffer)
{
    bool scores = buffer == block->chain->links[FIRST].heavy.result.place.buffer;
    return (float *)(block->memory + (scores ? 0 : block->chain->block_bytes));
}

static void prepare_nest(struct block *block, const struct nest_launch *launch)
{
    const struct chain *chain = block->chain;
    struct executor *executor = chain->executor;
    char *memory = block->memory + 2 * chain->block_bytes;
    block->launch = launch;
    block->call = nest_call_in(executor, launch, chain->room, memory, block->thread);
    uintptr_t skipped = (uintptr_t)(block->first_row * chain->products[FIRST].n) * sizeof(float);
    for (int i = 0; i < launch->nest.buffer_count; i++) {
        int buffer = launch->buffers[i].buffer;
        if (executor->program->buffers[buffer].kind == BUFFER_BLOCK)
            ((void **)memory)[i] = displaced(block_data(block, buffer), -skipped);
    }
}

static void run_rows(void *argument, int thread, int64_t row_begin, int64_t row_end, int64_t column_begin,
                     int64_t column_end)
{
    struct block *block = argument;
    (void)thread;
    block->call.row_begin = block->first_row + row_begin;
    block->call.row_end = block->first_row + row_end;
    block->call.column_begin = column_begin;
    block->call.column_end = column_end;
    call_nest(block->chain->executor, block->launch, &block->call);
}

static void move_to_block(struct matrix *matrix, const struct batches *position, int64_t row)
{
    if (matrix->data)
        matrix->data = displaced(batch_data(matrix, position, sizeof(float)),
                                 (uintptr_t)(row * matrix->row_stride) * sizeof(float));
}

static void run_product(struct block *block, int link)
{
    const struct chain *chain = block->chain;
    const struct step *step = &chain->links[link];
    struct matmul part = chain->products[link];
    struct batches position;
    locate_batch(&part.batches, block->batch, &position);
    move_to_block(&part.a, &position, block->row);
    move_to_block(&part.b, &position, 0);
    move_to_block(&part.c, &position, block->row);
    move_to_block(&part.residual, &position, block->row);
    if (link == FIRST)
        part.c.data = block_data(block, step->heavy.result.place.buffer);
    else
        part.a.data = block_data(block, step->heavy.input.place.buffer);
    part.batches.rank = 0;
    part.m = block->rows;
    if (chain->packed_bytes[link])
        part.packed = pack_once(block, link, &part);
    if (step->nest_count) {
        prepare_nest(block, step->nests);
        part.epilogue.hook = run_rows;
        part.epilogue.hook_argument = block;
    }
    char *scratch = block->memory + thread_bytes(chain) - chain->product_bytes;
    matmul_run(&(struct machine){.target = &chain->executor->program->target, .scratch = scratch}, &part);
}

static void run_block(void *argument, int64_t index, int thread)
{
    const struct chain *chain = argument;
    int64_t rows = chain->products[FIRST].m;
    struct block block = {.chain = chain,
                          .thread = thread,
                          .batch = index / chain->blocks,
                          .row = index % chain->blocks * chain->block_rows,
                          .memory = thread_memory(chain, thread)};
    block.rows = min_int(chain->block_rows, rows - block.row);
    block.first_row = block.batch * rows + block.row;
    run_product(&block, FIRST);
    prepare_nest(&block, chain->links[ROWS].nests);
    run_rows(&block, thread, 0, block.rows, 0, 1);
    run_product(&block, SECOND);
}

static size_t room_to_pack(const struct chain *chain, int link)
{
    const struct matmul *product = &chain->products[link];
    size_t bytes = matmul_packed_bytes(&chain->executor->program->target, product->k, product->n);
    if (chain->blocks == 1 || bytes > MOST_PACKED_BLOCKS * chain->block_bytes)
        return 0;
    return sizeof(struct packed) + (size_t)round_up((int64_t)bytes, LINE_BYTES);
}

static void forget_packed(const struct chain *chain, int link)
{
    for (int thread = 0; thread < chain->executor->threads && chain->packed_bytes[link]; thread++)
        packed_operand(chain, thread, link)->source = NULL;
}

static void size_memory(struct chain *chain, const struct step *step)
{
    const struct program *program = chain->executor->program;
    chain->block_bytes =
        (size_t)round_up(chain->block_rows * chain->products[FIRST].n * (int64_t)sizeof(float), LINE_BYTES);
    chain->room = nest_room_for(chain->executor, step);
    chain->packed_bytes[FIRST] = room_to_pack(chain, FIRST);
    chain->packed_bytes[SECOND] = room_to_pack(chain, SECOND);
    size_t first = matmul_scratch_bytes(&program->target, &chain->products[FIRST], 1);
    size_t second = matmul_scratch_bytes(&program->target, &chain->products[SECOND], 1);
    chain->product_bytes = (size_t)round_up((int64_t)(first > second ? first : second), LINE_BYTES);
}

bool run_chain(struct executor *executor, const struct step *step, struct error *error)
{
    struct chain chain = {.executor = executor, .links = step->chain.links};
    chain.products[FIRST] = matmul_of(executor, &chain.links[FIRST].heavy);
    chain.products[SECOND] = matmul_of(executor, &chain.links[SECOND].heavy);
    const struct matmul *second = &chain.products[SECOND];
    int64_t batches = count_batches(&second->batches);
    if (batches == 0 || second->m == 0 || second->n == 0)
        return true;

    int64_t blocks =
        max_int(divide_up(second->m * second->k, BLOCK_FLOATS), divide_up(WANTED_TASKS, batches));
    blocks = min_int(blocks, max_int(second->m / LEAST_ROWS, 1));
    int tile_rows = tile_table[plain_tile(&executor->program->target)].rows;
    chain.block_rows = round_up(divide_up(second->m, blocks), tile_rows);
    chain.blocks = divide_up(second->m, chain.block_rows);
    size_memory(&chain, step);
    if (!admit_broadcasts(executor, &chain.links[FIRST], error) ||
        !admit_broadcasts(executor, &chain.links[SECOND], error) ||
        !reserve_scratch(executor, thread_bytes(&chain) * (size_t)executor->threads, error))
        return blame(executor, step->source, error);
    forget_packed(&chain, FIRST);
    forget_packed(&chain, SECOND);
    double work = (double)batches * (double)max_int(second->m, tile_rows) * (double)second->k *
                  (double)(second->n + chain.products[FIRST].k);
    pool_run(work >= LEAST_SHARED_WORK ? executor->pool : NULL, batches * chain.blocks, run_block, &chain);
    return true;
}
