// Replays the program's steps against a best-fit allocator. That takes microseconds, so it is simply done
// again for each new shape, with the true sizes.
#include "runtime/executor/workspace.h"

#include <inttypes.h>

#include "base/text.h"

enum { GPU_ALIGNMENT = 256 };

// Gaps are classed by their highest bit. Trying only the latest of a class keeps a wide graph's layout
// linear.
enum { CLASS_COUNT = 64, MOST_TRIED = 32 };

struct replay {
    struct workspace *workspace;
    int last;                // the block that is highest in memory
    uint64_t classes_in_use; // a bit for each
    int firsts[CLASS_COUNT]; // of those in use
};

bool buffer_bytes(const struct buffer *buffer, const int64_t *dims, size_t *bytes, struct error *error)
{
    int64_t count = dims[buffer->count];
    if (count < 0 || count > MAX_ELEMENTS)
        return fail(error, INGOT_LIMIT, "a tensor would have %" PRId64 " elements", count);
    *bytes = (size_t)round_up(count * buffer->element_bytes,
                              buffer->placement == ON_HOST ? LINE_BYTES : GPU_ALIGNMENT);
    return true;
}

bool shape_is_possible(const ingot_tensor *tensor, struct error *error)
{
    char shape[SHAPE_TEXT_BYTES];
    return count_elements(tensor->rank, tensor->shape, &(int64_t){0}) ||
           fail(error, INGOT_LIMIT, "a tensor of shape %s would have too many elements, were it not empty",
                format_sizes(shape, tensor->rank, tensor->shape));
}

static int class_of(size_t bytes)
{
    return CLASS_COUNT - 1 - __builtin_clzll(bytes);
}

static void remove_gap(struct replay *replay, int index)
{
    struct workspace_block *blocks = replay->workspace->blocks, *block = &blocks[index];
    if (!block->gap)
        return;
    int class = class_of(block->gap);
    *(block->previous == NONE ? &replay->firsts[class] : &blocks[block->previous].next) = block->next;
    if (block->next != NONE)
        blocks[block->next].previous = block->previous;
    if (replay->firsts[class] == NONE)
        replay->classes_in_use &= ~(UINT64_C(1) << class);
    block->gap = 0;
}

// After a block that has none.
static void add_gap(struct replay *replay, int index, size_t bytes)
{
    struct workspace_block *blocks = replay->workspace->blocks, *block = &blocks[index];
    if (!bytes)
        return;
    int class = class_of(bytes);
    block->gap = bytes;
    block->previous = NONE;
    block->next = replay->classes_in_use >> class & 1 ? replay->firsts[class] : NONE;
    if (block->next != NONE)
        blocks[block->next].previous = index;
    replay->firsts[class] = index;
    replay->classes_in_use |= UINT64_C(1) << class;
}

static bool fits_better(const struct workspace_block *a, const struct workspace_block *b)
{
    return a->gap < b->gap || (a->gap == b->gap && a->end < b->end);
}

// The block whose gap suits best, or NONE if no gap is large enough.
static int find_gap(const struct replay *replay, size_t bytes)
{
    const struct workspace_block *blocks = replay->workspace->blocks;
    int best = NONE;
    uint64_t classes = replay->classes_in_use >> class_of(bytes) << class_of(bytes);
    for (; classes && best == NONE; classes &= classes - 1) {
        int index = replay->firsts[__builtin_ctzll(classes)];
        for (int tried = 0; index != NONE && tried < MOST_TRIED; index = blocks[index].next, tried++)
            if (blocks[index].gap >= bytes && (best == NONE || fits_better(&blocks[index], &blocks[best])))
                best = index;
    }
    return best;
}

// Returns the buffer's offset.
static size_t take(struct replay *replay, int buffer, size_t bytes)
{
    struct workspace *workspace = replay->workspace;
    int found = find_gap(replay, bytes), before = found == NONE ? replay->last : found;
    struct workspace_block *blocks = workspace->blocks;
    size_t offset = blocks[before].end, room = blocks[before].gap;
    int after = blocks[before].after;
    blocks[buffer] = (struct workspace_block){.end = offset + bytes, .before = before, .after = after};
    blocks[before].after = buffer;
    *(after == NONE ? &replay->last : &blocks[after].before) = buffer;
    remove_gap(replay, before);
    if (room >= bytes)
        add_gap(replay, buffer, room - bytes);
    else
        workspace->size = offset + bytes;
    return offset;
}

static void give_back(struct replay *replay, int buffer)
{
    struct workspace_block *blocks = replay->workspace->blocks;
    int before = blocks[buffer].before, after = blocks[buffer].after;
    size_t joined = blocks[buffer].end + blocks[buffer].gap - blocks[before].end;
    blocks[before].after = after;
    *(after == NONE ? &replay->last : &blocks[after].before) = before;
    remove_gap(replay, buffer);
    remove_gap(replay, before);
    add_gap(replay, before, joined);
}

bool workspace_lay_out(struct workspace *workspace, const struct program *program, int placement,
                       const int64_t *dims, struct error *error)
{
    workspace->size = 0;
    struct replay replay = {workspace, .last = program->buffer_count};
    workspace->blocks[replay.last] = (struct workspace_block){.before = NONE, .after = NONE}; // at offset 0
    for (const struct step *step = program->steps; step < program->steps + program->step_count; step++) {
        for (int i = 0; i < step->born_count + step->dying_count; i++) {
            bool born = i < step->born_count;
            int buffer = born ? step->born[i] : step->dying[i - step->born_count];
            size_t bytes = 0;
            if (program->buffers[buffer].kind != BUFFER_WORKSPACE ||
                program->buffers[buffer].placement != placement)
                continue;
            if (!buffer_bytes(&program->buffers[buffer], dims, &bytes, error))
                return false;
            bytes += bytes && placement == ON_HOST ? workspace->red_zone : 0;
            if (born)
                workspace->offsets[buffer] = bytes ? take(&replay, buffer, bytes) : 0;
            else if (bytes)
                give_back(&replay, buffer);
            if (workspace->size > PTRDIFF_MAX / 2)
                return fail(error, INGOT_LIMIT, "the workspace would not fit in any memory");
        }
    }
    return true;
}
