// Prints a nest's loops for a CPU: the rows, the blocks of columns, and each stage's inner and vector loops.
#include "codegen/cpu_nest.h"

#include "codegen/cpu_prefetch.h"
#include "codegen/cpu_stage.h"
#include "codegen/cpu_streaming.h"
#include "codegen/cpu_tiles.h"

enum {
    // The additions to an F32 sum before it is carried into a double.
    ROW_SUM_RUN = 1024, // spread over all lanes and partial results
    COLUMN_SUM_RUN = 64,
    // The positions of the inner loop that a vector of columns takes in registers. Each is a stream for the
    // processor to prefetch, unless the columns are few.
    JAMMED_RUN = 8,
    LONG_JAMMED_RUN = 64,
    FEW_COLUMNS = 64,
    LONG_COPY = 1024 // in elements: the C library then has quicker ways
};

typedef void reduction_printer(const struct cpu_stage *plan, int number, struct local local);

static const char *extent(struct code *code, const struct nest *nest, int loop)
{
    return loop == NO_LOOP ? "1" : spell_amount(code->text.arena, nest->extents[loop]);
}

static const char *start_of(const struct cpu_stage *plan, struct local local)
{
    return spell_constant(plan->code->text.arena, local.lane, reduction_start(local.kind, local.lane));
}

static void for_each_reduction(const struct cpu_stage *plan, reduction_printer *print)
{
    for (int k = 0; k < plan->stage->instruction_count; k++) {
        const struct instruction *put = &plan->stage->instructions[k];
        if (put->kind != INSTRUCTION_PUT)
            continue;
        struct local local = plan->nest->locals[put->index];
        if (local.kind != LOCAL_ROW && local.kind != LOCAL_ELEMENT)
            print(plan, put->index, local);
    }
}

static bool has_f32_sum(const struct cpu_stage *plan)
{
    for (int k = 0; k < plan->stage->instruction_count; k++) {
        const struct instruction *put = &plan->stage->instructions[k];
        if (put->kind == INSTRUCTION_PUT && local_is_f32_sum(plan->nest->locals[put->index]))
            return true;
    }
    return false;
}

typedef void body_printer(const struct cpu_stage *plan, enum body body);

// A compiler copies a few bytes without a call, if it knows how many.
static void print_loop_of_scalars(const struct cpu_stage *plan)
{
    const char *copy = spell_copy(plan, "begin", "end - begin");
    if (!copy) {
        print_scalar_loop(plan, "begin");
        return;
    }
    struct amount length = plan->nest->extents[nest_vector_loop(plan->nest)];
    const char *count = spell_amount(plan->code->text.arena, length);
    if (length.dim == NO_OPERAND && length.constant < SHORT_LOOP)
        code_line(plan->code, "if (end - begin == %s) %s else", count, spell_copy(plan, "begin", count));
    code_line(plan->code, "%s", copy);
}

static void print_vector_loop(const struct cpu_stage *plan, bool may_have_tail, body_printer *print)
{
    struct code *code = plan->code;
    if (!plan->vectorised) {
        print_loop_of_scalars(plan);
        return;
    }
    code_line(code, "i64 i = begin;");
    print_streaming_loop(plan);
    const char *copy = plan->tile_width ? NULL : spell_copy(plan, "i", "end - i");
    if (copy)
        code_line(code, "if (end - i >= %d) { %s i = end; }", LONG_COPY, copy);
    code_open(code, "for (; i <= end - LANES; i += LANES)");
    print(plan, BODY_WHOLE);
    code_close(code);
    if (!may_have_tail)
        return;
    code_open(code, "if (i < end)");
    code_line(code, "const i64 count = end - i;");
    if (plan->scalar_tail)
        print_scalar_loop(plan, "end - count");
    else
        print(plan, BODY_TAIL);
    code_close(code);
}

// Opens the inner loops before `end`.
static void open_inner_loops(const struct cpu_stage *plan, int end)
{
    for (int loop = plan->nest->outer_count; loop < end; loop++)
        code_open(plan->code, "for (i64 p%d = 0; p%d < %s; p%d++)", loop, loop,
                  extent(plan->code, plan->nest, loop), loop);
}

static void close_to(struct code *code, int depth)
{
    while (code->depth > depth)
        code_close(code);
}

// ---- Nests that go by rows ----

// Whether the sum is of one run, and so needs no double.
static bool is_short_sum(const struct cpu_stage *plan)
{
    const struct nest *nest = plan->nest;
    return plan->vectorised && nest->loop_count == nest->outer_count + 1 &&
           nest->extents[nest->outer_count].dim == NO_OPERAND &&
           nest->extents[nest->outer_count].constant <= ROW_SUM_RUN;
}

static void start_row_reduction(const struct cpu_stage *plan, int number, struct local local)
{
    if (local_is_f32_sum(local))
        code_line(plan->code, "%s total%d = 0;", is_short_sum(plan) ? "f32" : "f64", number);
    else
        code_line(plan->code, "local%d = %s;", number, start_of(plan, local));
}

static void finish_row_reduction(const struct cpu_stage *plan, int number, struct local local)
{
    if (local_is_f32_sum(local))
        code_line(plan->code, "local%d = (f32)total%d;", number, number);
}

// Those of 8 bytes are an array of lanes.
static void start_partials(const struct cpu_stage *plan, int number, struct local local)
{
    const char *lane = spell_lane(local.lane), *start = start_of(plan, local);
    for (int k = 0; k < plan->partials && plan->vectorised && lane_size(local.lane) == 4; k++)
        code_line(plan->code, "vector_%s partial%d_%d = splat_%s(%s);", lane, number, k, lane, start);
    if (plan->vectorised && lane_size(local.lane) == 8 && !plan->jammed) {
        code_line(plan->code, "%s partial%d[LANES];", lane, number);
        code_line(plan->code, "for (int l = 0; l < LANES; l++) partial%d[l] = %s;", number, start);
    }
}

// Leaves the result in the first.
static void combine_partials(const struct cpu_stage *plan, int number, struct local local)
{
    for (int half = plan->partials / 2; half; half /= 2) {
        for (int k = 0; k < half; k++)
            code_line(plan->code, "partial%d_%d = vector_%s_%s(partial%d_%d, partial%d_%d);", number, k,
                      spell_op(reduction_op(local.kind)), spell_lane(local.lane), number, k, number,
                      k + half);
    }
}

static void fold_partials(const struct cpu_stage *plan, int number, struct local local)
{
    if (!plan->vectorised)
        return;
    const char *lane = spell_lane(local.lane), *op = spell_op(reduction_op(local.kind));
    if (lane_size(local.lane) == 8) {
        code_line(plan->code, "FOLD_LANES(%s_%s, partial%d);", op, lane, number);
        code_line(plan->code, "local%d = %s_%s(*partial%d, local%d);", number, op, lane, number, number);
        return;
    }
    combine_partials(plan, number, local);
    if (local_is_f32_sum(local))
        code_line(plan->code, "total%d += fold_add_f32(partial%d_0);", number, number);
    else
        code_line(plan->code, "local%d = %s_%s(fold_%s_%s(partial%d_0), local%d);", number, op, lane, op,
                  lane, number, number);
}

// The inner positions before the vector loop's first.
static const char *positions_passed(struct code *code, const struct nest *nest)
{
    const char *passed = "0";
    for (int loop = nest->outer_count; loop < nest->loop_count - 1; loop++)
        passed =
            arena_format(code->text.arena, "(%s + p%d) * %s", passed, loop, extent(code, nest, loop + 1));
    return passed;
}

static void print_inner_row_stage(const struct cpu_stage *plan)
{
    struct code *code = plan->code;
    const struct nest *nest = plan->nest;
    int depth = code->depth, loop = nest_vector_loop(nest);
    const char *length = extent(code, nest, loop);
    struct amount known = loop == NO_LOOP ? (struct amount){1, NO_OPERAND} : nest->extents[loop];

    for_each_reduction(plan, start_row_reduction);
    open_inner_loops(plan, nest->loop_count - 1);
    bool in_runs = plan->vectorised && has_f32_sum(plan);
    if (in_runs && (known.dim != NO_OPERAND || known.constant > ROW_SUM_RUN)) {
        code_open(code, "for (i64 begin = 0; begin < %s; begin += %d)", length, ROW_SUM_RUN);
        code_line(code, "const i64 end = min_i64(begin + %d, %s);", ROW_SUM_RUN, length);
    } else {
        code_open(code, "if (%s > 0)", length);
        code_line(code, "const i64 begin = 0, end = %s;", length);
    }
    print_prefetch_addresses(plan);
    code_line(code, "const i64 passed = %s;", positions_passed(code, nest));
    print_hoisted(plan);
    for_each_reduction(plan, start_partials);
    print_vector_loop(plan, known.dim != NO_OPERAND || known.constant % WIDEST_VECTOR != 0, print_body);
    for_each_reduction(plan, fold_partials);
    close_to(code, depth);
    for_each_reduction(plan, finish_row_reduction);
}

// The scratch is laid out as nest_scratch_bytes() counts it.
static void declare_row_locals(struct code *code, const struct nest *nest)
{
    struct text positions = {.arena = code->text.arena};
    for (int loop = nest->outer_count; loop < nest->loop_count; loop++)
        text_add(&positions, " * %s", extent(code, nest, loop));
    code_line(code, "const i64 pitch = (max_i64((i64)1%s, 1) + %d) & -%d;", text_string(&positions),
              WIDEST_VECTOR - 1, WIDEST_VECTOR);
    code_line(code, "const i64 group = max_i64(min_i64(%d / pitch, %d), 1);", GROUP_ELEMENTS, GROUP_ROWS);
    for (int k = 0; k < nest->local_count; k++) {
        const char *lane = spell_lane(nest->locals[k].lane);
        if (nest->locals[k].kind != LOCAL_ELEMENT) {
            code_line(code, "%s group%d[%d];", lane, k, GROUP_ROWS);
            continue;
        }
        code_line(code, "%s *const group%d = (%s *)scratch;", lane, k, lane);
        code_line(code, "scratch += sizeof(%s) * group * pitch + 64;", lane);
    }
}

static bool stage_has(const struct stage *stage, enum instruction_kind kind, int local)
{
    for (int k = 0; k < stage->instruction_count; k++)
        if (stage->instructions[k].kind == kind && stage->instructions[k].index == local)
            return true;
    return false;
}

// For each row of the group, from `top` to `bottom`.
static void print_row_stage(const struct cpu_stage *plan)
{
    struct code *code = plan->code;
    const struct nest *nest = plan->nest;
    code_open(code, "for (i64 row = 0; row < bottom - top; row++)");
    if (nest->outer_count)
        code_line(code, "const i64 p%d = top + row;", nest->outer_count - 1);
    for (int k = 0; k < nest->local_count; k++) {
        const char *lane = spell_lane(nest->locals[k].lane);
        if (nest->locals[k].kind == LOCAL_ELEMENT)
            code_line(code, "%s *const local%d = group%d + row * pitch;", lane, k, k);
        else if (stage_has(plan->stage, INSTRUCTION_PUT, k))
            code_line(code, "%s local%d;", lane, k);
        else if (stage_has(plan->stage, INSTRUCTION_GET, k))
            code_line(code, "const %s local%d = group%d[row];", lane, k, k);
    }
    (plan->looped ? print_inner_row_stage : print_hoisted)(plan);
    for (int k = 0; k < nest->local_count; k++)
        if (nest->locals[k].kind != LOCAL_ELEMENT && stage_has(plan->stage, INSTRUCTION_PUT, k))
            code_line(code, "group%d[row] = local%d;", k, k);
    code_close(code);
}

// ---- Nests that go by columns ----

static bool carries_sums(const struct cpu_stage *plan)
{
    const struct nest *nest = plan->nest;
    bool is_short = nest->loop_count == nest->outer_count + 1 &&
                    nest->extents[nest->outer_count].dim == NO_OPERAND &&
                    nest->extents[nest->outer_count].constant <= COLUMN_SUM_RUN;
    return has_f32_sum(plan) && !is_short;
}

static void start_column_reduction(const struct cpu_stage *plan, int number, struct local local)
{
    if (local_is_f32_sum(local) && carries_sums(plan)) {
        code_line(plan->code, "start_sums(local%d, total%d, end - begin);", number, number);
        return;
    }
    bool vectors = lane_size(local.lane) == 4;
    const char *lane = spell_lane(local.lane);
    code_open(plan->code, "for (i64 i = 0; i < end - begin; i += %s)", vectors ? "LANES" : "1");
    if (vectors)
        code_line(plan->code, "*(unaligned_%s *)&local%d[i] = splat_%s(%s);", lane, number, lane,
                  start_of(plan, local));
    else
        code_line(plan->code, "local%d[i] = %s;", number, start_of(plan, local));
    code_close(plan->code);
}

static void carry_column_sum(const struct cpu_stage *plan, int number, struct local local)
{
    if (local_is_f32_sum(local))
        code_line(plan->code, "carry_sums(local%d, total%d, end - begin);", number, number);
}

static void finish_column_sum(const struct cpu_stage *plan, int number, struct local local)
{
    if (local_is_f32_sum(local))
        code_line(plan->code, "finish_sums(local%d, total%d, end - begin);", number, number);
}

static void keep_partials(const struct cpu_stage *plan, int number, struct local local)
{
    if (lane_size(local.lane) != 4)
        return;
    const char *lane = spell_lane(local.lane);
    const char *kept =
        arena_format(plan->code->text.arena, "*(unaligned_%s *)&local%d[i - begin]", lane, number);
    combine_partials(plan, number, local);
    code_line(plan->code, "%s = vector_%s_%s(partial%d_0, %s);", kept, spell_op(reduction_op(local.kind)),
              lane, number, kept);
}

static void open_run(const struct cpu_stage *plan)
{
    int loop = plan->nest->loop_count - 1;
    code_open(plan->code, "for (i64 p%d = first; p%d < last; p%d++)", loop, loop, loop);
}

static void print_jammed_body(const struct cpu_stage *plan, enum body body)
{
    for_each_reduction(plan, start_partials);
    open_run(plan);
    print_hoisted(plan);
    print_body(plan, body);
    code_close(plan->code);
    for_each_reduction(plan, keep_partials);
}

// A tile's rows are one run.
static void open_inner_column_loops(const struct cpu_stage *plan)
{
    struct code *code = plan->code;
    const struct nest *nest = plan->nest;
    if (plan->tile_width && !plan->jammed)
        open_run(plan);
    if (!plan->tile_width)
        open_inner_loops(plan, nest->loop_count - plan->jammed);
    if (plan->tile_width || !plan->jammed)
        return;
    const char *length = extent(code, nest, nest->loop_count - 1);
    code_line(code, "const i64 run = %s <= %d ? %d : %d;", extent(code, nest, nest_vector_loop(nest)),
              FEW_COLUMNS, LONG_JAMMED_RUN, JAMMED_RUN);
    code_open(code, "for (i64 first = 0; first < %s; first += run)", length);
    code_line(code, "const i64 last = min_i64(first + run, %s);", length);
}

static void print_column_stage(const struct cpu_stage *plan)
{
    struct code *code = plan->code;
    int depth = code->depth;
    bool carries = carries_sums(plan);
    for_each_reduction(plan, start_column_reduction);
    if (carries)
        code_line(code, "u64 added = 0;");
    if (plan->stage->inner)
        open_inner_column_loops(plan);
    if (!plan->jammed) {
        print_prefetch_addresses(plan);
        print_hoisted(plan);
    }
    print_vector_loop(plan, true, plan->jammed ? print_jammed_body : print_body);
    if (carries) {
        code_open(code, "if (++added %% %d == 0)", COLUMN_SUM_RUN / (plan->jammed ? JAMMED_RUN : 1));
        for_each_reduction(plan, carry_column_sum);
    }
    close_to(code, depth);
    if (carries)
        for_each_reduction(plan, finish_column_sum);
}

static void declare_column_locals(struct code *code, const struct nest *nest)
{
    for (int k = 0; k < nest->local_count; k++) {
        const char *lane = spell_lane(nest->locals[k].lane);
        code_line(code, "%s *const local%d = (%s *)(scratch + %d);", lane, k, lane, k * COLUMN_LOCAL_BYTES);
        if (local_is_f32_sum(nest->locals[k]))
            code_line(code, "f64 *const total%d = (f64 *)(local%d + %d);", k, k, COLUMN_BLOCK);
    }
}

// ---- The function ----

// The arguments are copied, or the compiler would read them again after every store.
static void print_arguments(struct code *code, const struct nest *nest)
{
    code_line(code, "i64 rows = call->row_end - call->row_begin;");
    if (nest->by_columns)
        code_line(code, "const i64 column_begin = call->column_begin, column_end = call->column_end;");
    code_line(code, "if (rows <= 0%s)", nest->by_columns ? " || column_begin >= column_end" : "");
    code_line(code, "    return;");
    for (int k = 0; k < nest->dim_count; k++)
        code_line(code, "const i64 d%d = call->dims[%d];", k, k);
    for (int k = 0; k < nest->buffer_count; k++)
        code_line(code, "void *const b%d = call->buffers[%d];", k, k);
    if (nest->local_count)
        code_line(code, "char *scratch = call->scratch;");
}

static void print_first_row(struct code *code, const struct nest *nest)
{
    int loops = nest_row_loops(nest);
    if (loops)
        code_line(code, "i64 p0 = call->row_begin;");
    for (int loop = loops - 1; loop > 0; loop--) {
        code_line(code, "i64 p%d = rem_u64(p0, %s);", loop, extent(code, nest, loop));
        code_line(code, "p0 = div_u64(p0, %s);", extent(code, nest, loop));
    }
}

static void print_next_row(struct code *code, const struct nest *nest)
{
    int depth = code->depth, loops = nest_row_loops(nest);
    for (int loop = loops - 1; loop > 0; loop--) {
        code_open(code, "if (++p%d == %s)", loop, extent(code, nest, loop));
        code_line(code, "p%d = 0;", loop);
    }
    if (loops)
        code_line(code, "p0++;");
    close_to(code, depth);
}

static void print_stages(struct code *code, const struct nest *nest, int tile_width)
{
    for (int k = 0; k < nest->stage_count; k++) {
        struct cpu_stage plan = plan_cpu_stage(code, nest, &nest->stages[k]);
        plan.tile_width = tile_width;
        code_open(code, "%s", "");
        (nest->by_columns ? print_column_stage : print_row_stage)(&plan);
        code_close(code);
    }
}

static void open_column_blocks(struct code *code, const char *from, const char *to, int width)
{
    code_open(code, "for (i64 begin = %s; begin < %s; begin += %d)", from, to, width);
    code_line(code, "const i64 end = min_i64(begin + %d, %s);", width, to);
}

// Takes the rows from `top` to `bottom` of the last row loop, at most so many, and moves to the last of them.
static void take_rows(struct code *code, const struct nest *nest, const char *most)
{
    int loop = nest_row_loops(nest) - 1;
    code_line(code, "const i64 top = p%d, bottom = min_i64(top + min_i64(rows, %s), %s);", loop, most,
              extent(code, nest, loop));
    code_line(code, "p%d = bottom - 1;", loop);
    code_line(code, "rows -= bottom - top - 1;");
}

// The stages then start from the first of the rows.
static void print_joined_rows(struct code *code, const struct nest *nest)
{
    struct text adjoin = {.arena = code->text.arena};
    int loop = nest->loop_count - 2;
    for (const struct stage *stage = nest->stages; stage < nest->stages + nest->stage_count; stage++) {
        for (int k = 0; k < stage->instruction_count; k++) {
            const struct amount *strides = stage->instructions[k].access.strides;
            if (is_access(&stage->instructions[k]) && !amount_is(strides[loop], 0))
                text_add(&adjoin, "%s == width && ", spell_amount(adjoin.arena, strides[loop]));
        }
    }
    code_line(code, "const i64 width = column_end - column_begin;");
    take_rows(code, nest, arena_format(adjoin.arena, "%srows ? rows : 1", text_string(&adjoin)));
    code_open(code, "%s", "");
    code_line(code, "const i64 p%d = top, begin = column_begin, end = begin + (bottom - top) * width;", loop);
}

// A loop of its own lets the compiler step addresses along the last of several row loops.
static void print_rows(struct code *code, const struct nest *nest)
{
    int last = nest_row_loops(nest) - 1;
    if (!nest->by_columns && last < 0) {
        code_line(code, "const i64 top = 0, bottom = 1;");
    } else if (!nest->by_columns) {
        take_rows(code, nest, "group");
    } else if (nest->local_count) {
        open_column_blocks(code, "column_begin", "column_end", COLUMN_BLOCK);
    } else if (rows_may_join(nest)) {
        print_joined_rows(code, nest);
    } else {
        code_line(code, "const i64 begin = column_begin, end = column_end;");
        if (last > 0) {
            take_rows(code, nest, "rows");
            code_open(code, "for (i64 p%d = top; p%d < bottom; p%d++)", last, last, last);
        }
    }
    print_stages(code, nest, 0);
}

static void print_row_of_tiles(struct code *code, const struct nest *nest, const struct tiling *tiling)
{
    const char *height = arena_format(code->text.arena, "%d", tiling->height);
    bool is_turned = tiling->order == TILES_OF_SHORT_ROWS;
    if (tiling->order != TILES_OF_INNER_LOOP)
        take_rows(code, nest, is_turned ? "rows" : height);
    if (tiling->order == TILES_OF_ROWS)
        code_line(code, "const i64 first = top, last = bottom;");
    else if (nest_is_map(nest))
        code_line(code, "const i64 first = column_begin, last = column_end;");
    else
        code_line(code, "const i64 first = 0, last = %s;", height);
    open_column_blocks(code, is_turned ? "top" : "column_begin", is_turned ? "bottom" : "column_end",
                       tiling->width);
    for (int k = 0; k < nest->local_count; k++)
        code_line(code, "_Alignas(64) %s local%d[%d];", spell_lane(nest->locals[k].lane), k,
                  tiling->width * (nest->locals[k].kind == LOCAL_ELEMENT ? tiling->height : 1));
    print_tile_loads(code, tiling);
    print_stages(code, &tiling->nest, tiling->width);
    print_tile_stores(code, tiling);
}

const char *print_cpu_nest(struct arena *arena, const struct nest *nest)
{
    struct code code = {.text = {.arena = arena}};
    struct tiling tiling = plan_tiles(arena, nest);
    code_open(&code, "%s", "");
    print_arguments(&code, nest);
    if (tiling.order == NO_TILES)
        (nest->by_columns ? declare_column_locals : declare_row_locals)(&code, nest);
    print_first_row(&code, nest);
    code_open(&code, "for (; rows > 0; rows--)");
    int depth = code.depth;
    if (tiling.order == NO_TILES)
        print_rows(&code, nest);
    else
        print_row_of_tiles(&code, nest, &tiling);
    close_to(&code, depth);
    print_next_row(&code, nest);
    code_close(&code);
    for (int k = 0; k < nest->stage_count; k++) {
        struct cpu_stage plan = plan_cpu_stage(&code, &tiling.nest, &tiling.nest.stages[k]);
        print_streaming_fences(&plan);
    }
    code_close(&code);
    return text_string(&code.text);
}
