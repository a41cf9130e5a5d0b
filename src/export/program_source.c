// Prints a Program, field by field, as initializers of its own structs.
#include "export/program_source.h"

#include <inttypes.h>

#include "codegen/cpu_nest.h"

// FIELDS lists every field of `*x`, in order. Each item prints its field by name, and then stands for it in a
// positional initializer, so that a field that is added to the struct and not to the list fails the build.
#pragma GCC diagnostic error "-Wmissing-field-initializers"
#define FIELDS(...) (put(source, "{"), (void)(__typeof__(*x)){__VA_ARGS__}, put(source, "}"))
#define PRINTED(field, how) (put(source, "." #field "="), how, put(source, ","))
#define FIELD(field, how) (PRINTED(field, how), x->field)

#define LEFT_OUT(field) x->field // a library has no use for it, and it is zero there
#define NUMBER(field) (put_number(source, #field, (int64_t)(x->field | 0)), x->field)
#define FLOAT(field) FIELD(field, put_float(&source->data, x->field))
#define TEXT(field) FIELD(field, put_text(&source->data, x->field))
#define INTS(field) FIELD(field, put_ints(&source->data, x->field))
#define DATA(field) FIELD(field, put_data(&source->data, x->field))
#define SIZES(field) \
    { \
        (PRINTED(field, put_sizes(&source->data, x->field, COUNT_OF(x->field))), 0) \
    }
#define STRUCT(field, type) FIELD(field, put_##type(source, &x->field))
#define ARRAY(field, type, count) \
    FIELD(field, put_array(source, #type, x->field, (size_t)(count), sizeof *x->field, put_##type))
#define ALLOCATED(field) \
    (x->field ? sized_arena_size(source->data.sized_arena, x->field) / sizeof *x->field : 0)

typedef void item_printer(struct program_source *source, const void *item);
static item_printer put_step, put_program;

static void put(struct program_source *source, const char *text)
{
    text_add(&source->data.text, "%s", text);
}

static void put_number(struct program_source *source, const char *field, int64_t number)
{
    if (number)
        text_add(&source->data.text, ".%s=%" PRId64 ",", field, number);
}

static void put_items(struct program_source *source, const void *items, size_t count, size_t size,
                      item_printer *print)
{
    put(source, "{");
    for (size_t i = 0; i < count; i++) {
        print(source, (const char *)items + i * size);
        put(source, ",\n");
    }
    put(source, count ? "}" : "{0}}");
}

static void put_array(struct program_source *source, const char *type, const void *items, size_t count,
                      size_t size, item_printer *print)
{
    text_add(&source->data.text, count ? "(struct %s[])" : "0", type);
    if (count)
        put_items(source, items, count, size, print);
}

// ---- Fused kernels ----

static void put_place(struct program_source *source, const void *item)
{
    const struct place *x = item;
    FIELDS(NUMBER(buffer), NUMBER(offset));
}

static void put_amount(struct program_source *source, const void *item)
{
    const struct amount *x = item;
    FIELDS(NUMBER(constant), NUMBER(dim));
}

static void put_local(struct program_source *source, const void *item)
{
    const struct local *x = item;
    FIELDS(NUMBER(kind), NUMBER(lane));
}

// Only the evaluator reads the stages.
static void put_nest(struct program_source *source, const struct nest *x)
{
    FIELDS(NUMBER(by_columns), NUMBER(stores_rows), NUMBER(outer_count), NUMBER(loop_count),
           ARRAY(extents, amount, x->loop_count), LEFT_OUT(stage_count), NUMBER(local_count),
           LEFT_OUT(stages), ARRAY(locals, local, x->local_count), NUMBER(buffer_count), NUMBER(dim_count));
}

static void put_function(struct program_source *source, const struct nest *nest)
{
    struct arena *arena = source->functions.arena;
    const char *body = print_cpu_nest(arena, nest);
    const char *name = map_get_name(&source->function_names, body);
    if (!name) {
        name = arena_format(arena, "fused_%zu", source->function_names.count);
        map_put_name(arena, &source->function_names, body, name);
        text_add(&source->declarations, "nest_function %s;\n", name);
        text_add(&source->functions, "void %s(const struct nest_call *call)\n%s", name, body);
    }
    put(source, name);
}

static void put_nest_launch(struct program_source *source, const void *item)
{
    const struct nest_launch *x = item;
    FIELDS(STRUCT(nest, nest), FIELD(function, put_function(source, &x->nest)), LEFT_OUT(name),
           ARRAY(buffers, place, x->nest.buffer_count), INTS(dims), INTS(sites), NUMBER(cost));
}

// ---- Steps ----

static void put_operand(struct program_source *source, const void *item)
{
    const struct operand *x = item;
    FIELDS(STRUCT(place, place), NUMBER(type), NUMBER(rank), INTS(sizes), INTS(strides));
}

static void put_window(struct program_source *source, const struct window *x)
{
    FIELDS(SIZES(kernel), SIZES(stride), SIZES(dilation), SIZES(pad_before), SIZES(pad_after), SIZES(input),
           SIZES(output));
}

static void put_conv_shape(struct program_source *source, const struct conv_shape *x)
{
    FIELDS(NUMBER(batch), NUMBER(groups), NUMBER(input_channels), NUMBER(output_channels),
           STRUCT(window, window));
}

static void put_weight_format(struct program_source *source, const struct weight_format *x)
{
    FIELDS(NUMBER(algorithm), NUMBER(tile), NUMBER(halves), NUMBER(variant), NUMBER(gates_weights),
           NUMBER(merged_groups), NUMBER(has_zeros), NUMBER(bits), NUMBER(run), NUMBER(has_float_rows),
           NUMBER(has_levels));
}

static void put_rounding(struct program_source *source, const struct rounding *x)
{
    FIELDS(FLOAT(low), FLOAT(high), NUMBER(zero));
}

static void put_requantization(struct program_source *source, const struct requantization *x)
{
    FIELDS(NUMBER(type), FLOAT(low), FLOAT(high), FLOAT(step), STRUCT(first, rounding),
           STRUCT(second, rounding), NUMBER(rounds_twice), FLOAT(factor), FLOAT(residual_factor),
           NUMBER(residual_zero));
}

static void put_integer_step(struct program_source *source, const void *item)
{
    const struct integer_step *x = item;
    FIELDS(STRUCT(zero, operand), STRUCT(weight_zero, operand), STRUCT(scale, operand),
           STRUCT(row_scale, operand), DATA(offset), DATA(table), STRUCT(requantization, requantization),
           NUMBER(block));
}

static void put_heavy_step(struct program_source *source, const struct heavy_step *x)
{
    FIELDS(STRUCT(input, operand), STRUCT(weights, operand), STRUCT(residual, operand),
           STRUCT(result, operand), STRUCT(gate, operand), DATA(packed), NUMBER(packed_bytes), DATA(bias),
           FLOAT(low), FLOAT(high), NUMBER(silu), STRUCT(shape, conv_shape), INTS(pads),
           STRUCT(format, weight_format), NUMBER(pooling), LEFT_OUT(packed_buffer), LEFT_OUT(bias_buffer),
           LEFT_OUT(weight_nest), ARRAY(integer, integer_step, x->integer != NULL));
}

static void put_chain_mask(struct program_source *source, const void *item)
{
    const struct chain_mask *x = item;
    FIELDS(STRUCT(operand, operand), NUMBER(hides_where), FLOAT(fill), FLOAT(gain));
}

static void put_chain_step(struct program_source *source, const struct chain_step *x)
{
    FIELDS(NUMBER(link_count), ARRAY(links, step, x->link_count), ARRAY(mask, chain_mask, x->mask != NULL));
}

static void put_kernel(struct program_source *source, const struct builtin_kernel *kernel)
{
    const char *symbol = find_kernel_symbol(kernel)->symbol;
    text_add(&source->declarations, "extern const struct builtin_kernel %s;\n", symbol);
    text_add(&source->data.text, "&%s", symbol);
}

static void put_builtin_step(struct program_source *source, const struct builtin_step *x)
{
    FIELDS(FIELD(kernel, put_kernel(source, x->kernel)), NUMBER(input_count), NUMBER(output_count),
           NUMBER(dim_count), ARRAY(operands, operand, ALLOCATED(operands)), INTS(dims), DATA(parameters));
}

static void put_bind_step(struct program_source *source, const struct bind_step *x)
{
    FIELDS(STRUCT(values, place), NUMBER(first_symbol), NUMBER(symbol_count), NUMBER(least));
}

static void put_check(struct program_source *source, const void *item)
{
    const struct check *x = item;
    const int64_t values[COUNT_OF(x->values)] = {x->values[0], x->values[1]};
    FIELDS(NUMBER(condition), {(PRINTED(values, put_sizes(&source->data, values, COUNT_OF(values))), 0)},
           TEXT(message), NUMBER(source));
}

static void put_nested_program(struct program_source *source, const void *item)
{
    const struct program *program = *(const struct program *const *)item;
    put_array(source, "program", program, program != NULL, sizeof *program, put_program);
}

static void put_result_symbols(struct program_source *source, const void *item)
{
    put_ints(&source->data, *(const int *const *)item);
}

static void put_symbols(struct program_source *source, const struct control_step *x)
{
    put(source, ALLOCATED(symbols) ? "(const int *const[])" : "0");
    if (ALLOCATED(symbols))
        put_items(source, x->symbols, ALLOCATED(symbols), sizeof *x->symbols, put_result_symbols);
}

static void put_control_step(struct program_source *source, const struct control_step *x)
{
    FIELDS(NUMBER(number), NUMBER(program_count), NUMBER(carried_count), NUMBER(result_count),
           {(PRINTED(programs, put_items(source, x->programs, COUNT_OF(x->programs), sizeof x->programs[0],
                                         put_nested_program)),
             NULL)},
           ARRAY(operands, operand, ALLOCATED(operands)), FIELD(symbols, put_symbols(source, x)));
}

// The member of the step's union.
static void put_particulars(struct program_source *source, const struct step *x)
{
    switch (x->kind) {
    case STEP_NESTS:
    case STEP_TRANSFER: // a library has none
        return;
    case STEP_MATMUL:
    case STEP_CONV:
    case STEP_POOL:
        PRINTED(heavy, put_heavy_step(source, &x->heavy));
        return;
    case STEP_CHAIN:
        PRINTED(chain, put_chain_step(source, &x->chain));
        return;
    case STEP_BUILTIN:
        PRINTED(builtin, put_builtin_step(source, &x->builtin));
        return;
    case STEP_BIND:
        PRINTED(bind, put_bind_step(source, &x->bind));
        return;
    case STEP_CHECK:
        PRINTED(check, put_check(source, &x->check));
        return;
    case STEP_IF:
    case STEP_LOOP:
    case STEP_RESULTS:
        PRINTED(control, put_control_step(source, &x->control));
        return;
    }
}

static void put_step(struct program_source *source, const void *item)
{
    const struct step *x = item;
    note_parts(&source->parts, x);
    FIELDS(NUMBER(kind), NUMBER(kernel), NUMBER(source), NUMBER(dims_end), NUMBER(flops), NUMBER(bytes),
           LEFT_OUT(placement), NUMBER(born_count), NUMBER(dying_count), INTS(born), INTS(dying),
           NUMBER(nest_count), ARRAY(nests, nest_launch, x->nest_count),
           {(put_particulars(source, x), x->heavy)});
}

// ---- Programs ----

static void put_constant(struct program_source *source, const struct buffer *x)
{
    if (x->data && x->type == INGOT_STRING)
        put_texts(&source->data, x->data,
                  sized_arena_size(source->data.sized_arena, x->data) / sizeof(char *));
    else
        put_data(&source->data, x->data);
}

static void put_buffer(struct program_source *source, const void *item)
{
    const struct buffer *x = item;
    FIELDS(NUMBER(kind), NUMBER(index), NUMBER(count), NUMBER(element_bytes), NUMBER(type),
           FIELD(data, put_constant(source, x)), LEFT_OUT(profile_name), LEFT_OUT(first_step),
           LEFT_OUT(last_step), LEFT_OUT(placement));
}

static void put_ingot_port(struct program_source *source, const void *item)
{
    const ingot_port *x = item;
    size_t rank = (size_t)max_int(x->rank, 0);
    FIELDS(TEXT(name), NUMBER(type), NUMBER(rank),
           FIELD(shape, (put(source, "(const int64_t[])"), put_sizes(&source->data, x->shape, rank))),
           FIELD(dim_names, put_texts(&source->data, x->dim_names, rank)), NUMBER(kind));
}

static void put_program_port(struct program_source *source, const void *item)
{
    const struct program_port *x = item;
    FIELDS(STRUCT(port, ingot_port), INTS(dims), NUMBER(buffer), NUMBER(kind), NUMBER(item_type),
           LEFT_OUT(split_axis), LEFT_OUT(split_inner), NUMBER(is_in_place), NUMBER(past), NUMBER(room_axis),
           NUMBER(room), NUMBER(past_room), NUMBER(spare));
}

static void put_dim_entry(struct program_source *source, const void *item)
{
    const struct dim_entry *x = item;
    FIELDS(NUMBER(op), NUMBER(late), NUMBER(left), NUMBER(right), NUMBER(value));
}

static void put_source(struct program_source *source, const void *item)
{
    const struct source *x = item;
    FIELDS(TEXT(name), TEXT(op), LEFT_OUT(module_path));
}

// Each architecture numbers the instruction sets in its own way.
static void put_target(struct program_source *source, const struct target *x)
{
    FIELDS(FIELD(isa, text_add(&source->data.text, "ISA_%s", isa_flags[x->isa].upper_name)), TEXT(name),
           NUMBER(features), NUMBER(lanes), NUMBER(allows_bfloat16), NUMBER(l1_bytes), NUMBER(l2_bytes),
           NUMBER(last_level_bytes));
}

static void put_program(struct program_source *source, const void *item)
{
    const struct program *x = item;
    FIELDS(STRUCT(target, target), NUMBER(input_count), NUMBER(output_count), NUMBER(dim_count),
           NUMBER(symbol_count), NUMBER(check_count), NUMBER(buffer_count), NUMBER(late_slot_count),
           NUMBER(step_count), NUMBER(source_count), NUMBER(control_count),
           ARRAY(inputs, program_port, x->input_count), ARRAY(outputs, program_port, x->output_count),
           ARRAY(dims, dim_entry, x->dim_count), ARRAY(checks, check, x->check_count),
           ARRAY(buffers, buffer, x->buffer_count), ARRAY(steps, step, x->step_count),
           FIELD(sources, put(source, "sources")), NUMBER(kernel_count), LEFT_OUT(kernels),
           NUMBER(widest_step), LEFT_OUT(gpu_placements));
}

static void put_entry(struct program_source *source, const struct deployment *deployment)
{
    const char *texts[] = {deployment->destination.name, deployment->program->target.name,
                           deployment->description};
    put(source, "ENTRY_V1(");
    for (int i = 0; i < COUNT_OF(texts); i++) {
        put_text(&source->data, texts[i]);
        put(source, ", ");
    }
    text_add(&source->data.text, "%d, %zu)", deployment->program->kernel_count, source->data.weight_bytes);
}

struct program_source print_program(struct arena *arena, const struct deployment *deployment)
{
    const struct program *program = deployment->program;
    struct program_source printed = {
        .data = {.text.arena = arena, .texts.arena = arena, .sized_arena = deployment->sized_arena},
        .declarations.arena = arena,
        .functions.arena = arena};
    struct program_source *source = &printed;
    text_add(&source->functions, "%s", cpu_prelude);
    text_add(&source->declarations, "#include \"export/standalone/state.h\"\n"
                                    "extern const char model_weights[];\n"
                                    "static const int no_ints[1];\n");
    put(source, "static const struct source sources[] = ");
    put_items(source, program->sources, (size_t)program->source_count, sizeof *program->sources, put_source);
    put(source, ";\nconst ingot_port model_inputs[] = ");
    put_items(source, deployment->inputs, (size_t)program->input_count, sizeof(ingot_port), put_ingot_port);
    put(source, ";\nconst ingot_port model_outputs[] = ");
    put_items(source, deployment->outputs, (size_t)program->output_count, sizeof(ingot_port), put_ingot_port);
    put(source, ";\nconst struct program model_program = ");
    put_program(source, program);
    put(source, ";\nconst ingot_entry_v1 model_entry = ");
    put_entry(source, deployment);
    put(source, ";\n");
    text_add(&source->declarations, "#define model_texts (model_weights + %zu)\n", source->data.weight_bytes);
    LIST_PUSH(arena, &source->data.weights, {source->data.texts.data, source->data.texts.length});
    return printed;
}
