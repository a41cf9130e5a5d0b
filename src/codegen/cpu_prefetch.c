// Memory would stand idle while later stages work on a row that is in cache. So the costliest of them
// prefetches the next row, or group of rows, as it goes, both of what is read and of what is written, unless
// that streams.
#include "codegen/cpu_prefetch.h"

#include "codegen/cpu_streaming.h"

enum {
    // Two longer rows of each buffer would not stay in L2.
    LONGEST_PREFETCHED_ROW = 16384,
    // Smaller tensors are often in cache already, where prefetching only costs time.
    LEAST_PREFETCHED_ELEMENTS = 1 << 20
};

// Whether it is a load or a store of 4-byte elements that goes straight along a row, and on to another row.
static bool goes_along_rows(const struct nest *nest, const struct instruction *instruction)
{
    if (!is_access(instruction))
        return false;
    const struct amount *strides = instruction->access.strides;
    return instruction->operands[0] == NO_OPERAND && type_size(instruction->access.type) == 4 &&
           amount_is(strides[nest->loop_count - 1], 1) && !amount_is(strides[nest->loop_count - 2], 0);
}

static bool is_pass(const struct nest *nest, const struct stage *stage)
{
    return stage->inner || nest->by_columns;
}

static bool prefetches(const struct cpu_stage *plan)
{
    const struct nest *nest = plan->nest;
    if (!plan->vectorised || nest->loop_count < 2 || nest_row_loops(nest) != nest->loop_count - 1)
        return false;
    bool is_costliest = false;
    int greatest = 0, passes = 0;
    for (int i = 0; i < nest->stage_count; i++) {
        const struct stage *stage = &nest->stages[i];
        int cost = is_pass(nest, stage) && passes++ ? plan_cpu_stage(plan->code, nest, stage).cost : 0;
        if (cost > greatest) {
            greatest = cost;
            is_costliest = stage == plan->stage;
        }
    }
    return is_costliest;
}

// For access `index` of the stage `owner`.
typedef void access_printer(const struct cpu_stage *owner, int index);

static void for_each_prefetched_buffer(const struct cpu_stage *plan, access_printer *print)
{
    if (!prefetches(plan))
        return;
    const struct nest *nest = plan->nest;
    bool *seen = NEW_ARRAY(plan->code->text.arena, bool, nest->buffer_count);
    for (const struct stage *stage = nest->stages; stage < nest->stages + nest->stage_count; stage++) {
        // The stages of a map are the sides of a concat, which read the same rows under other names.
        if (nest->by_columns ? stage != plan->stage : !stage->inner)
            continue;
        struct cpu_stage owner = plan_cpu_stage(plan->code, nest, stage);
        for (int k = 0; k < stage->instruction_count; k++) {
            int buffer = stage->instructions[k].access.buffer;
            if (!goes_along_rows(nest, &stage->instructions[k]) || seen[buffer])
                continue;
            seen[buffer] = true;
            print(&owner, k);
        }
    }
}

// The address is null where there is nothing to gain.
static void print_address(const struct cpu_stage *owner, int index)
{
    const struct nest *nest = owner->nest;
    const struct access *access = &owner->stage->instructions[index].access;
    struct arena *arena = owner->code->text.arena;
    const char *length = spell_amount(arena, nest->extents[nest->loop_count - 1]), *elements = length;
    for (int loop = 0; loop < nest->loop_count - 1; loop++)
        elements = arena_format(arena, "%s * %s", spell_amount(arena, nest->extents[loop]), elements);
    const char *row = arena_format(arena, "(f32 *)b%d + (%s + %s * %s)", access->buffer,
                                   spell_offset(arena, access->strides, nest->loop_count - 1, NO_LOOP),
                                   nest->by_columns ? "1" : "group",
                                   spell_amount(arena, access->strides[nest->loop_count - 2]));
    code_line(owner->code, "const f32 *const next%d = (i64)%s < %d || %s > %d || (%s) ? 0 : %s;",
              access->buffer, elements, LEAST_PREFETCHED_ELEMENTS, length, LONGEST_PREFETCHED_ROW,
              streaming_mark(owner, index) ? streaming_test(owner, index, row) : "0", row);
}

static void print_prefetch(const struct cpu_stage *owner, int index)
{
    int buffer = owner->stage->instructions[index].access.buffer;
    code_line(owner->code, "if (next%d)", buffer);
    code_line(owner->code, "    __builtin_prefetch(next%d + i);", buffer);
}

void print_prefetch_addresses(const struct cpu_stage *plan)
{
    for_each_prefetched_buffer(plan, print_address);
}

void print_prefetches(const struct cpu_stage *plan)
{
    for_each_prefetched_buffer(plan, print_prefetch);
}
