// The GPU's schedules for a map and for a nest with reductions. struct gpu_grid says how threads share them.
#include "gpu/codegen/print.h"

enum { MOST_UNROLLED_INSTRUCTIONS = 12 };

struct kernel {
    struct code code;
    const struct nest *nest;
    enum nest_variant variant;
    int width;
};

// A short body has too few loads in flight to hide their latency, unless each is a quad.
static const char *unrolling(const struct kernel *kernel, const struct stage *stage)
{
    return kernel->variant == NEST_SINGLES && stage->instruction_count <= MOST_UNROLLED_INSTRUCTIONS
               ? "UNROLL_4"
               : "ONCE";
}

static void print_map(struct kernel *kernel)
{
    struct code *code = &kernel->code;
    const struct nest *nest = kernel->nest;
    code_line(code, "const ux item = (ux)BLOCK * THREADS + THREAD, group = (item >> shift) / shares;");
    code_line(code, "const ux row = (group << shift) + (item & ((1 << shift) - 1));");
    code_line(code, "if (row >= (ux)numbers.grid.units) return;");
    print_positions(code, nest, 0, nest_row_loops(nest), "row");
    code_open(code, "%s for (ux i = ((item >> shift) - group * shares) * %d; i < length; i += shares * %d)",
              unrolling(kernel, nest->stages), kernel->width, kernel->width);
    print_positions(code, nest, nest_row_loops(nest), nest->loop_count, "i");
    for (const struct stage *stage = nest->stages; stage < nest->stages + nest->stage_count; stage++) {
        code_open(code, "%s", "");
        print_gpu_stage(
            &(struct gpu_stage){.code = code, .nest = nest, .stage = stage, .width = kernel->width});
        code_close(code);
    }
    code_close(code);
}

// A thread with no unit, or none in this phase, is not `active`, but still comes to every barrier.
static void print_team(struct kernel *kernel)
{
    struct code *code = &kernel->code;
    const struct nest *nest = kernel->nest;
    code_line(code, "SHARED u64 exchange[THREADS];");
    code_line(code, "const int phase = numbers.grid.phase, team = 1 << shift, teams = THREADS >> shift;");
    if (nest->by_columns)
        code_line(code, "const int spacing = teams, member = THREAD / teams, slot = THREAD & (teams - 1);");
    else
        code_line(code, "const int spacing = 1, member = THREAD & (team - 1), slot = THREAD >> shift;");
    code_line(code, "const ux units = numbers.grid.units, unit_blocks = numbers.grid.unit_blocks;");
    code_line(code, "const ux share = shares == 1 ? 0 : BLOCK / unit_blocks;");
    code_line(code, "const ux unit = (BLOCK - share * unit_blocks) * teams + slot;");
    code_line(code, "bool active = unit < units;");
    code_line(code, "const ux outer = active ? unit : 0;");
    print_positions(code, nest, 0, nest->outer_count, "outer");
    for (int i = 0; i < nest->local_count; i++) {
        struct local local = nest->locals[i];
        if (local.kind != LOCAL_ELEMENT)
            code_line(code, "%s local%d = %s;", spell_lane(local.lane), i,
                      spell_constant(code->text.arena, local.lane, reduction_start(local.kind, local.lane)));
    }
}

// In a later phase than its own, a reduction's values are those that each share left in the scratch.
static void print_combination(struct kernel *kernel, int index, int phase)
{
    struct code *code = &kernel->code;
    struct local local = kernel->nest->locals[index];
    const char *lane = spell_lane(local.lane), *op = spell_op(reduction_op(local.kind));
    code_line(code, "GLOBAL u64 *const left%d = (GLOBAL u64 *)scratch + (%d * (u64)units + outer) * shares;",
              index, index);
    code_open(code, "if (active && phase > %d)", phase);
    code_line(code,
              "ONCE for (ux i = member; i < shares; i += team) local%d = %s_%s(local%d, *(GLOBAL %s "
              "*)(left%d + i));",
              index, op, lane, index, lane, index);
    code_close(code);
    code_line(code, "COMBINE_%s(%s, %s_%s, local%d)", kernel->nest->by_columns ? "SPACED" : "ADJACENT", lane,
              op, lane, index);
    code_line(code, "if (active && phase == %d && !member) *(GLOBAL %s *)(left%d + share) = local%d;", phase,
              lane, index, index);
}

static void print_inner_stage(struct kernel *kernel, const struct stage *stage, int phase)
{
    struct code *code = &kernel->code;
    const struct nest *nest = kernel->nest;
    code_open(code, "if (active && phase <= %d)", phase);
    code_open(code, "%s for (ux i = (share * team + member) * %d; i < length; i += shares * team * %d)",
              unrolling(kernel, stage), kernel->width, kernel->width);
    print_positions(code, nest, nest->outer_count, nest->loop_count, "i");
    print_gpu_stage(&(struct gpu_stage){.code = code, .nest = nest, .stage = stage, .width = kernel->width});
    code_close(code);
    code_close(code);
    for (int k = 0; k < stage->instruction_count; k++)
        if (stage->instructions[k].kind == INSTRUCTION_PUT)
            print_combination(kernel, stage->instructions[k].index, phase);
}

static void print_reductions(struct kernel *kernel)
{
    struct code *code = &kernel->code;
    const struct nest *nest = kernel->nest;
    print_team(kernel);
    int phase = 0;
    for (const struct stage *stage = nest->stages; stage < nest->stages + nest->stage_count; stage++) {
        if (stage->inner) {
            print_inner_stage(kernel, stage, phase);
            if (stage_reduces(nest, stage))
                code_line(code, "active &= phase != %d;", phase++);
            continue;
        }
        // Every thread computes it, in every phase from its own on, and one stores.
        code_open(code, "if (active)");
        const char *may_store = arena_format(code->text.arena, "!member && !share && phase <= %d", phase);
        print_gpu_stage(&(struct gpu_stage){
            .code = code, .nest = nest, .stage = stage, .width = 1, .may_store = may_store});
        code_close(code);
    }
}

static bool can_take_quads(const struct nest *nest)
{
    int loop = nest_vector_loop(nest);
    if (loop == NO_LOOP || (nest->by_columns && !nest_is_map(nest)))
        return false;
    return nest->extents[loop].dim != NO_OPERAND || nest->extents[loop].constant % QUAD == 0;
}

struct family print_gpu_nest(struct arena *arena, const struct nest_launch *launch)
{
    const struct nest *nest = &launch->nest;
    struct family family = start_family(arena, "struct gpu_grid grid;", "", "RESTRICT ", count_nest(launch));
    struct nest rewritten = nest->local_count ? recompute_elements(arena, nest) : *nest;
    for (int variant = can_take_quads(nest) ? NEST_QUADS : NEST_SINGLES; variant < NEST_VARIANTS; variant++) {
        struct kernel kernel = {
            {.text.arena = arena, .depth = 1}, &rewritten, variant, variant == NEST_QUADS ? QUAD : 1};
        int bits = variant == NEST_LONG ? 64 : 32;
        code_line(&kernel.code, "typedef i%d ix;", bits);
        code_line(&kernel.code, "typedef u%d ux;", bits);
        print_operands(&kernel.code, nest, (struct nest_counts){0});
        code_line(&kernel.code, "const ux shares = numbers.grid.shares, length = numbers.grid.length;");
        code_line(&kernel.code, "const int shift = numbers.grid.shift;");
        (nest_is_map(nest) ? print_map : print_reductions)(&kernel);
        family.bodies[variant] = text_string(&kernel.code.text);
    }
    return family;
}
