// Replays the program's steps against a best-fit allocator. That takes microseconds, so it is simply done
// again for each new shape, with the true sizes.
#include "runtime/workspace.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

enum { LINE_BYTES = 64, GPU_ALIGNMENT = 256 };

// Each buffer is tried in every gap, so past this many the smallest is given up.
enum { MAX_GAPS = 256 };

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

static void remove_gap(struct workspace *workspace, int place)
{
    struct gap *gap = &workspace->gaps[place];
    memmove(gap, gap + 1, (size_t)(--workspace->gap_count - place) * sizeof *gap);
}

static size_t take(struct workspace *workspace, size_t bytes)
{
    struct gap *best = NULL;
    for (struct gap *gap = workspace->gaps; gap < workspace->gaps + workspace->gap_count; gap++)
        if (gap->size >= bytes && (!best || gap->size < best->size))
            best = gap;
    if (best) {
        size_t offset = best->offset;
        *best = (struct gap){offset + bytes, best->size - bytes};
        if (!best->size)
            remove_gap(workspace, (int)(best - workspace->gaps));
        return offset;
    }
    size_t offset = workspace->size;
    const struct gap *last = workspace->gap_count ? &workspace->gaps[workspace->gap_count - 1] : NULL;
    if (last && last->offset + last->size == workspace->size) {
        offset = last->offset;
        workspace->gap_count--;
    }
    workspace->size = offset + bytes;
    return offset;
}

// Gaps are kept in order, and never touch.
static void give_back(struct workspace *workspace, struct gap freed)
{
    struct gap *gaps = workspace->gaps;
    int place = workspace->gap_count;
    while (place > 0 && gaps[place - 1].offset > freed.offset)
        place--;
    if (place < workspace->gap_count && freed.offset + freed.size == gaps[place].offset) {
        freed.size += gaps[place].size;
        remove_gap(workspace, place);
    }
    if (place > 0 && gaps[place - 1].offset + gaps[place - 1].size == freed.offset) {
        gaps[place - 1].size += freed.size;
        return;
    }
    memmove(&gaps[place + 1], &gaps[place], (size_t)(workspace->gap_count++ - place) * sizeof freed);
    gaps[place] = freed;
    if (workspace->gap_count <= MAX_GAPS)
        return;
    for (int i = 0; i < workspace->gap_count; i++)
        place = gaps[i].size < gaps[place].size ? i : place;
    remove_gap(workspace, place);
}

bool workspace_lay_out(struct workspace *workspace, const struct program *program, int placement,
                       const int64_t *dims, struct error *error)
{
    workspace->size = 0;
    workspace->gap_count = 0;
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
                workspace->offsets[buffer] = bytes ? take(workspace, bytes) : 0;
            else if (bytes)
                give_back(workspace, (struct gap){workspace->offsets[buffer], bytes});
            if (workspace->size > PTRDIFF_MAX / 2)
                return fail(error, INGOT_LIMIT, "the workspace would not fit in any memory");
        }
    }
    return true;
}
