// Writes a piece's expressions as instructions, stage by stage.
#include <math.h>
#include <string.h>

#include "compiler/ir/nests/expression.h"

struct writer {
    const struct piece *piece;
    struct arena *arena;
    struct bound_nest bound;
    LIST(struct local) locals;
    LIST(struct stage) stages;
    struct map strides; // by buffer and address, so that later stages pass the same arguments
    int stage;
    LIST(struct instruction) instructions; // of this stage
    struct map written, written_dims;      // their places, by content and by a varying dim's id and lane
};

static int write_expression(struct writer *writer, struct expression *expression);

static struct instruction blank(enum instruction_kind kind, enum lane lane)
{
    return (struct instruction){.kind = kind, .lane = lane, .operands = {NO_OPERAND, NO_OPERAND, NO_OPERAND}};
}

static int append(struct writer *writer, struct instruction instruction)
{
    int64_t key[] = {instruction.kind,        instruction.lane,        instruction.operands[0],
                     instruction.operands[1], instruction.operands[2], instruction.op,
                     instruction.index,       instruction.constant.i64};
    int unshared = NO_OPERAND;
    int *place =
        instruction.access.strides ? &unshared : map_number(writer->arena, &writer->written, key, sizeof key);
    if (*place < 0) {
        *place = writer->instructions.count;
        LIST_PUSH(writer->arena, &writer->instructions, instruction);
    }
    return *place;
}

static struct amount amount_of(struct writer *writer, const struct dim *dim)
{
    if (dim_is_constant(dim))
        return (struct amount){dim_value(dim), NO_OPERAND};
    int place = 0;
    while (place < writer->bound.dims.count && writer->bound.dims.items[place] != dim)
        place++;
    if (place == writer->bound.dims.count)
        LIST_PUSH(writer->arena, &writer->bound.dims, dim);
    return (struct amount){0, place};
}

// A fixed size that the code would gain nothing by knowing is an argument too, so that layers which differ
// only in such sizes share one function.
static struct amount argument_of(struct writer *writer, const struct dim *dim)
{
    const struct body *body = writer->piece->body;
    bool is_full =
        writer->bound.dims.count >= FEW_DIMS && takes_few_arguments(body->module, body->kernel->root);
    if (!dim_is_constant(dim) || dim_is(dim, 0) || dim_is(dim, 1) || is_full)
        return amount_of(writer, dim);
    LIST_PUSH(writer->arena, &writer->bound.dims, dim);
    return (struct amount){0, writer->bound.dims.count - 1};
}

static int write_integer_op(struct writer *writer, enum scalar_op op, int left, int right)
{
    if (left == NO_OPERAND)
        return right;
    struct instruction instruction = blank(INSTRUCTION_SCALAR, writer->instructions.items[left].lane);
    instruction.op = op;
    instruction.operands[0] = left;
    instruction.operands[1] = right;
    return append(writer, instruction);
}

// Of an I64. Sums and products wrap, so a dim that fits in an I32 can be worked out in those.
static int in_lane(struct writer *writer, int place, enum lane lane)
{
    struct instruction instruction = blank(INSTRUCTION_CONVERT, lane);
    instruction.operands[0] = place;
    return lane == LANE_I64 ? place : append(writer, instruction);
}

static int write_dim(struct writer *writer, const struct dim *dim, enum lane lane);

static int write_atom(struct writer *writer, const struct atom *atom, enum lane lane)
{
    if (atom->kind == ATOM_VARIABLE && atom->owner)
        return in_lane(writer, write_expression(writer, atom->owner), lane);
    if (atom->kind == ATOM_VARIABLE) {
        struct instruction instruction = blank(INSTRUCTION_POSITION, lane);
        while (writer->piece->loops.items[instruction.index].variable != atom->self)
            instruction.index++;
        return append(writer, instruction);
    }
    bool natural = atom->left->low >= 0 && atom->right->low >= 0;
    enum scalar_op op = atom->kind == ATOM_DIV   ? (natural ? SCALAR_DIV : SCALAR_FLOOR_DIV)
                        : atom->kind == ATOM_MOD ? (natural ? SCALAR_REM : SCALAR_MOD)
                                                 : SCALAR_MUL;
    int left = write_dim(writer, atom->left, LANE_I64);
    return in_lane(writer, write_integer_op(writer, op, left, write_dim(writer, atom->right, LANE_I64)),
                   lane);
}

static int write_term(struct writer *writer, const struct term *term, struct dim_pool *pool, enum lane lane)
{
    const struct dim *factor = dim_constant(pool, term->coefficient);
    int product = NO_OPERAND;
    for (int i = 0; i < term->degree; i++) {
        if (term->atoms[i]->self->varies)
            product = write_integer_op(writer, SCALAR_MUL, product, write_atom(writer, term->atoms[i], lane));
        else
            factor = dim_mul(factor, term->atoms[i]->self);
    }
    return dim_is(factor, 1) ? product
                             : write_integer_op(writer, SCALAR_MUL, product, write_dim(writer, factor, lane));
}

static int write_varying_dim(struct writer *writer, const struct dim *dim, enum lane lane)
{
    const struct dim *fixed = dim_constant(dim->pool, 0);
    int sum = NO_OPERAND;
    for (int i = 0; i < dim->term_count; i++) {
        const struct dim *term = dim_of_term(dim->pool, &dim->terms[i]);
        if (term->varies)
            sum = write_integer_op(writer, SCALAR_ADD, sum,
                                   write_term(writer, &dim->terms[i], dim->pool, lane));
        else
            fixed = dim_add(fixed, term);
    }
    return dim_is(fixed, 0) ? sum : write_integer_op(writer, SCALAR_ADD, sum, write_dim(writer, fixed, lane));
}

static int write_dim(struct writer *writer, const struct dim *dim, enum lane lane)
{
    if (!dim->varies) {
        struct amount amount = amount_of(writer, dim);
        struct instruction instruction =
            blank(amount.dim == NO_OPERAND ? INSTRUCTION_CONSTANT : INSTRUCTION_DIM, LANE_I64);
        instruction.constant.i64 = amount.constant;
        instruction.index = (int)max_int(amount.dim, 0);
        return in_lane(writer, append(writer, instruction), lane);
    }
    int key[] = {dim->id, lane};
    int *place = map_number(writer->arena, &writer->written_dims, key, sizeof key);
    if (*place < 0)
        *place = write_varying_dim(writer, dim, lane);
    return *place;
}

static int buffer_slot(struct writer *writer, struct value *value, const struct dim *offset)
{
    for (int i = 0; i < writer->bound.buffers.count; i++)
        if (writer->bound.buffers.items[i].value == value && writer->bound.buffers.items[i].offset == offset)
            return i;
    LIST_PUSH(writer->arena, &writer->bound.buffers, (struct nest_buffer){value, offset});
    return writer->bound.buffers.count - 1;
}

// An epilogue works on a block that is in the cache already.
static struct amount stream_mark(struct writer *writer, const struct value *value)
{
    const struct kernel *kernel = writer->piece->body->kernel;
    const struct cache_hint *hint = kernel->heavy ? NULL : kernel_hint(kernel, value);
    if (!hint || dim_is(hint->stream, 0))
        return (struct amount){0, NO_OPERAND};
    return (struct amount){1, amount_of(writer, hint->stream).dim};
}

static int vector_loop(const struct piece *piece)
{
    int loop = piece->loops.count - 1;
    while (piece->by_columns && piece->loops.items[loop].inner)
        loop--;
    return loop;
}

static bool is_on_host(const struct piece *piece)
{
    return piece->body->kernel->root->placement == ON_HOST;
}

// The code is shaped by a stride along the vector loop, unless a transpose takes it.
static const struct amount *strides_of(struct writer *writer, const struct address *address)
{
    const struct piece *piece = writer->piece;
    int count = piece->loops.count, vector = vector_loop(piece);
    const struct dim *step = address->strides[vector];
    bool is_transposed = is_on_host(piece) && !piece->body->kernel->frame.input && count > 1 &&
                         dim_is(address->strides[count - 2], 1) && dim_is(address->irregular, 0) &&
                         step->low > 2;
    struct amount *strides = NEW_ARRAY(writer->arena, struct amount, count);
    for (int i = 0; i < count; i++)
        strides[i] = (i == vector && !is_transposed ? amount_of : argument_of)(writer, address->strides[i]);
    return strides;
}

static struct instruction access_of(struct writer *writer, const struct expression *expression)
{
    bool stores = expression->kind == EXPRESSION_STORE;
    struct instruction instruction = blank(stores ? INSTRUCTION_STORE : INSTRUCTION_LOAD, expression->lane);
    struct address address = address_of(expression->at, &writer->piece->loops);
    if (!dim_is(address.irregular, 0))
        instruction.operands[0] = write_dim(writer, address.irregular, LANE_I64);
    int key[] = {buffer_slot(writer, expression->value, address.fixed), expression->at->id};
    void **strides = map_slot(writer->arena, &writer->strides, key, sizeof key);
    *strides = *strides ? *strides : (void *)strides_of(writer, &address);
    instruction.access =
        (struct access){key[0], expression->type, *strides, stream_mark(writer, expression->value)};
    return instruction;
}

// Writes the checks that come with an expression, and returns the rest.
static struct expression *after_checks(struct writer *writer, struct expression *expression)
{
    for (expression = expression_chosen(expression); expression->kind == EXPRESSION_AFTER;
         expression = expression_chosen(expression->operands[0])) {
        for (int i = 1; i < expression->operand_count; i++)
            write_expression(writer, expression->operands[i]);
    }
    return expression;
}

// A store narrows what it is given. A half that is only moved is moved as its bits.
static int write_store(struct writer *writer, const struct expression *store)
{
    struct instruction instruction = access_of(writer, store);
    struct expression *value = expression_chosen(store->operands[0]);
    if (value->kind == EXPRESSION_NARROW && value->type == store->type && value->local == UNSET)
        value = value->operands[0];
    value = type_is_half(store->type) ? after_checks(writer, value) : value;
    if (value->kind == EXPRESSION_LOAD && value->type == store->type && type_is_half(store->type)) {
        struct instruction load = access_of(writer, value);
        load.lane = instruction.lane = LANE_I32;
        load.access.type = instruction.access.type = INGOT_UINT16;
        instruction.operands[1] = append(writer, load);
    } else {
        instruction.operands[1] = write_expression(writer, value);
    }
    return append(writer, instruction);
}

static int write_operation(struct writer *writer, const struct expression *expression)
{
    static const enum instruction_kind kinds[] = {
        [EXPRESSION_CONSTANT] = INSTRUCTION_CONSTANT, [EXPRESSION_SCALAR] = INSTRUCTION_SCALAR,
        [EXPRESSION_CONVERT] = INSTRUCTION_CONVERT,   [EXPRESSION_NARROW] = INSTRUCTION_NARROW,
        [EXPRESSION_INDEX] = INSTRUCTION_INDEX,
    };
    struct instruction instruction = blank(kinds[expression->kind], expression->lane);
    for (int i = 0; i < expression->operand_count; i++)
        instruction.operands[i] = write_expression(writer, expression->operands[i]);
    instruction.op = expression->op;
    instruction.constant = expression->constant;
    instruction.index = (int)expression->type;
    if (expression->kind == EXPRESSION_INDEX) {
        instruction.index = writer->bound.sites.count;
        LIST_PUSH(writer->arena, &writer->bound.sites, expression->node);
    }
    return append(writer, instruction);
}

static int write_new(struct writer *writer, struct expression *expression)
{
    if (expression->local != UNSET) {
        struct instruction instruction = blank(INSTRUCTION_GET, expression->lane);
        instruction.index = expression->local;
        return append(writer, instruction);
    }
    switch (expression->kind) {
    case EXPRESSION_DIM:
        return write_dim(writer, expression->at, expression->lane);
    case EXPRESSION_LOAD:
        return append(writer, access_of(writer, expression));
    case EXPRESSION_STORE:
        return write_store(writer, expression);
    case EXPRESSION_AFTER:
        return write_expression(writer, after_checks(writer, expression));
    default:
        return write_operation(writer, expression);
    }
}

static int write_expression(struct writer *writer, struct expression *expression)
{
    expression = expression_chosen(expression);
    if (expression->emitted_in != writer->stage) {
        expression->instruction = write_new(writer, expression);
        expression->emitted_in = writer->stage;
    }
    return expression->instruction;
}

static void write_put(struct writer *writer, struct expression *expression)
{
    static const enum local_kind reductions[] = {[REDUCE_SUM] = LOCAL_SUM,
                                                 [REDUCE_PRODUCT] = LOCAL_PRODUCT,
                                                 [REDUCE_MAX] = LOCAL_MAX,
                                                 [REDUCE_MIN] = LOCAL_MIN};
    bool reduces = expression->kind == EXPRESSION_REDUCE;
    struct local local = {expression->inner ? LOCAL_ELEMENT : LOCAL_ROW, expression->lane};
    if (reduces)
        local.kind = reductions[expression->node->attributes.reduce.kind];
    struct instruction instruction = blank(INSTRUCTION_PUT, expression->lane);
    instruction.operands[0] = write_expression(writer, reduces ? expression->operands[0] : expression);
    instruction.index = expression->local = writer->locals.count;
    LIST_PUSH(writer->arena, &writer->locals, local);
    append(writer, instruction);
}

// A compiler has better code for these ops on integers if it knows the second operand.
static bool gains_by_constant(const struct instruction *user)
{
    enum scalar_op op = user->op;
    return user->kind == INSTRUCTION_SCALAR && user->lane != LANE_F32 && user->lane != LANE_F64 &&
           (op == SCALAR_DIV || op == SCALAR_REM || op == SCALAR_FLOOR_DIV || op == SCALAR_MOD ||
            op == SCALAR_POW || op == SCALAR_SHIFT_LEFT || op == SCALAR_SHIFT_RIGHT);
}

// Numbers are passed as the bits of dims, so that layers which differ only in them share one function. Those
// that make up logic stay in the code.
static void pass_numbers(struct writer *writer)
{
    struct instruction *all = writer->instructions.items;
    bool *stays = NEW_ARRAY(writer->arena, bool, writer->instructions.count);
    for (int i = writer->instructions.count - 1; i >= 0; i--) {
        if (gains_by_constant(&all[i]))
            stays[all[i].operands[1]] = true;
        union lane_value number = all[i].constant;
        int64_t bits = lane_size(all[i].lane) == 4 ? number.i32 : number.i64;
        bool is_nan =
            all[i].lane == LANE_F32 ? isnan(number.f32) : all[i].lane == LANE_F64 && isnan(number.f64);
        if (all[i].kind != INSTRUCTION_CONSTANT || stays[i] || is_nan || (bits >= -1 && bits <= 1))
            continue;
        all[i].kind = INSTRUCTION_DIM;
        all[i].index = argument_of(writer, dim_constant(&writer->piece->body->module->dims, bits)).dim;
    }
}

static void write_stage(struct writer *writer)
{
    memset(&writer->instructions, 0, sizeof writer->instructions);
    writer->written = writer->written_dims = (struct map){0};
    for (int i = 0; i < writer->piece->expressions.count; i++) {
        struct expression *expression = writer->piece->expressions.items[i];
        if (stage_that_keeps(expression) != writer->stage)
            continue;
        if (expression->kind == EXPRESSION_STORE)
            write_expression(writer, expression);
        else
            write_put(writer, expression);
    }
    if (is_on_host(writer->piece))
        pass_numbers(writer);
    if (writer->instructions.count)
        LIST_PUSH(writer->arena, &writer->stages,
                  (struct stage){writer->stage % 2, writer->instructions.count, writer->instructions.items});
}

static bool stores_rows(const struct stage *stages, int count)
{
    for (const struct stage *stage = stages; stage < stages + count; stage++)
        for (int i = 0; i < stage->instruction_count && !stage->inner; i++)
            if (stage->instructions[i].kind == INSTRUCTION_STORE)
                return true;
    return false;
}

// A row's length decides whether it has a tail, which only a long one does not notice. A call's columns are a
// range, so other extents matter only where generated code might go by tiles.
static bool shapes_code(const struct piece *piece, int loop)
{
    enum { LONG_ROW = 1024 };
    int last = piece->loops.count - 1;
    const struct loop *loops = piece->loops.items;
    if (!piece->by_columns && loop == last)
        return !is_on_host(piece) || loops[loop].extent->high <= LONG_ROW;
    if (!is_on_host(piece) || loop < last - 1 || loops[loop].extent->high >= SHORT_LOOP)
        return false;
    return loop == last || loops[last].extent->high < (piece->by_columns ? SHORT_LOOP : SHORT_REDUCTION) ||
           goes_across(piece, loop);
}

struct bound_nest nest_of_piece(const struct piece *piece)
{
    struct writer writer = {.piece = piece, .arena = piece->body->module->scratch};
    struct amount *extents = NEW_ARRAY(writer.arena, struct amount, piece->loops.count);
    int outer_count = 0;
    for (int i = 0; i < piece->loops.count; i++) {
        extents[i] = (shapes_code(piece, i) ? amount_of : argument_of)(&writer, piece->loops.items[i].extent);
        outer_count += !piece->loops.items[i].inner;
    }
    for (int count = assign_stages(piece); writer.stage < count; writer.stage++)
        write_stage(&writer);
    writer.bound.nest = (struct nest){
        .by_columns = piece->by_columns,
        .stores_rows = stores_rows(writer.stages.items, writer.stages.count),
        .outer_count = outer_count,
        .loop_count = piece->loops.count,
        .extents = extents,
        .stage_count = writer.stages.count,
        .local_count = writer.locals.count,
        .stages = writer.stages.items,
        .locals = writer.locals.items,
        .buffer_count = writer.bound.buffers.count,
        .dim_count = writer.bound.dims.count,
    };
    return writer.bound;
}
