// Lays a program's intermediate buffers out in one block, so that those whose lives do not overlap share
// memory.
#ifndef INGOT_RUNTIME_EXECUTOR_WORKSPACE_H
#define INGOT_RUNTIME_EXECUTOR_WORKSPACE_H

#include "runtime/program.h"

// A buffer that is alive, and the gap that follows it.
struct workspace_block {
    size_t end, gap;
    int before, after;  // its neighbours in memory, or NONE
    int previous, next; // among the blocks whose gaps are of one class
};

// The caller supplies the arrays: an offset for each buffer, and a block for each and one more.
struct workspace {
    size_t *offsets;
    struct workspace_block *blocks;
    size_t size;
    size_t red_zone; // bytes left free after each buffer on the host; see red_zones.h
};

// Rounded up to a cache line, or to a GPU's unit of alignment. False if the buffer is absurdly large.
bool buffer_bytes(const struct buffer *buffer, const int64_t *dims, size_t *bytes, struct error *error);
// An empty buffer passes that test whatever its other sizes are, so a tensor that is handed on needs this
// one.
bool shape_is_possible(const ingot_tensor *tensor, struct error *error);

// Sets the offsets of that placement's buffers, and the size.
bool workspace_lay_out(struct workspace *workspace, const struct program *program, int placement,
                       const int64_t *dims, struct error *error);

#endif
