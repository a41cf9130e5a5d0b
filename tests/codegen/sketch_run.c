// Running test nests between guards, and comparing what they leave.
#include "sketch.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "codegen/jit.h"
#include "kernels/fused/elements.h"
#include "kernels/fused/evaluator.h"
#include "testing.h"

enum { GUARD_BYTE = 0xa5, GUARD_BYTES = 256 };

static enum isa isa_of(int back_end)
{
    return IS_EMULATED ? target_host().isa : (enum isa)(back_end / 2);
}

int back_end_count(void)
{
    return IS_EMULATED ? 2 : 2 * ((int)target_host().isa + 1);
}

void compile_sketches(struct sketch **sketches, int count)
{
    struct arena *arena = sketches[0]->arena;
    struct jit_item *items = NEW_ARRAY(arena, struct jit_item, count);
    for (int isa = 0; isa < back_end_count() / 2; isa++) {
        struct target target = target_for(isa_of(2 * isa));
        for (int i = 0; i < count; i++)
            items[i].nest = &sketches[i]->nest;
        struct jit_result result = jit_build(arena, &target, items, count, 2, NULL);
        if (result.failure)
            fail_msg("%s", result.failure);
        for (int i = 0; i < count; i++)
            sketches[i]->functions[isa] = items[i].function;
    }
}

// Guard bytes, the data, and then a page that can be neither read nor written.
struct fenced {
    unsigned char *mapping, *data;
    size_t mapped;
};

static struct fenced fence(size_t bytes)
{
    int64_t page = sysconf(_SC_PAGESIZE);
    size_t open = (size_t)round_up((int64_t)bytes + GUARD_BYTES, page);
    unsigned char *mapping = mmap(NULL, open + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(mapping, open, PROT_READ | PROT_WRITE), 0);
    memset(mapping, GUARD_BYTE, open);
    return (struct fenced){mapping, mapping + open - bytes, open + page};
}

static void check_and_free(struct fenced fenced)
{
    for (int i = 1; i <= GUARD_BYTES; i++)
        assert_int_equal(fenced.data[-i], GUARD_BYTE);
    munmap(fenced.mapping, fenced.mapped);
}

static size_t bytes_of(struct sketch_buffer buffer)
{
    return (size_t)buffer.count * type_size(buffer.type);
}

struct outcome copy_buffers(const struct sketch *sketch)
{
    struct outcome outcome = {.buffers = NEW_ARRAY(sketch->arena, void *, sketch->buffers.count)};
    for (int k = 0; k < sketch->buffers.count; k++)
        outcome.buffers[k] =
            arena_copy(sketch->arena, sketch->buffers.items[k].data, bytes_of(sketch->buffers.items[k]));
    return outcome;
}

static int64_t next_cut(uint64_t *split, int64_t begin, int64_t end)
{
    return *split && begin < end ? min_int(end, begin + 1 + random_below(split, end / 2 + 1)) : end;
}

static void call_in_pieces(const struct sketch *sketch, int back_end, struct nest_call *call, uint64_t split)
{
    enum isa isa = isa_of(back_end);
    int64_t rows = nest_rows(&sketch->nest, call->dims), columns = nest_columns(&sketch->nest, call->dims);
    do {
        call->row_begin = call->row_end;
        call->row_end = next_cut(&split, call->row_begin, rows);
        call->column_end = 0;
        do {
            call->column_begin = call->column_end;
            call->column_end = next_cut(&split, call->column_begin, columns);
            if (back_end % 2)
                sketch->functions[back_end / 2](call);
            else
                evaluate_nest(isa, &sketch->nest, call);
        } while (call->column_end < columns);
    } while (call->row_end < rows);
}

struct outcome run_sketch(const struct sketch *sketch, int back_end, uint64_t split)
{
    struct outcome outcome = copy_buffers(sketch);
    struct fenced *fences = NEW_ARRAY(sketch->arena, struct fenced, sketch->buffers.count);
    void **buffers = NEW_ARRAY(sketch->arena, void *, sketch->buffers.count);
    for (int k = 0; k < sketch->buffers.count; k++) {
        fences[k] = fence(bytes_of(sketch->buffers.items[k]));
        buffers[k] = memcpy(fences[k].data, outcome.buffers[k], bytes_of(sketch->buffers.items[k]));
    }
    size_t scratch_bytes =
        (back_end % 2 ? nest_scratch_bytes : evaluator_scratch_bytes)(&sketch->nest, sketch->dims.items);
    assert_int_equal(scratch_bytes % 64, 0);
    struct fenced scratch = fence(scratch_bytes);

    struct nest_call call = {
        .buffers = buffers, .dims = sketch->dims.items, .scratch = scratch.data, .fault = &outcome.fault};
    call_in_pieces(sketch, back_end, &call, split);

    check_and_free(scratch);
    for (int k = 0; k < sketch->buffers.count; k++) {
        memcpy(outcome.buffers[k], buffers[k], bytes_of(sketch->buffers.items[k]));
        check_and_free(fences[k]);
    }
    return outcome;
}

void assert_same_values(const struct sketch *sketch, struct outcome got, struct outcome expected,
                        int back_end)
{
    assert_int_equal(got.fault.raised, expected.fault.raised);
    for (int k = 0; k < sketch->buffers.count; k++) {
        struct sketch_buffer buffer = sketch->buffers.items[k];
        for (int64_t i = 0; i < buffer.count; i++) {
            double a = element_as_double(buffer.type, got.buffers[k], i);
            double b = element_as_double(buffer.type, expected.buffers[k], i);
            if ((a == b || (isnan(a) && isnan(b))) && element_as_int(buffer.type, got.buffers[k], i) ==
                                                          element_as_int(buffer.type, expected.buffers[k], i))
                continue;
            struct target target = target_host();
            fputs(jit_source(sketch->arena, &target, &sketch->nest), stderr);
            fail_msg("back end %d, buffer %d, element %" PRId64 ": %.17g, not %.17g", back_end, k, i, a, b);
        }
    }
}

void assert_splits_agree(const struct sketch *sketch, int back_end)
{
    struct outcome whole = run_sketch(sketch, back_end, 0);
    for (uint64_t split = 1; split <= 2; split++) {
        struct outcome pieces = run_sketch(sketch, back_end, split);
        for (int k = 0; k < sketch->buffers.count; k++) {
            size_t bytes = bytes_of(sketch->buffers.items[k]);
            if (memcmp(pieces.buffers[k], whole.buffers[k], bytes) == 0)
                continue;
            struct target target = target_host();
            fputs(jit_source(sketch->arena, &target, &sketch->nest), stderr);
            fail_msg("back end %d: buffer %d depends on the split", back_end, k);
        }
    }
}
