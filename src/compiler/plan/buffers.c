// Gives dims their places and stored values their buffers, and works out when each buffer is born and dies.
#include <string.h>

#include "compiler/plan/planner.h"

int plan_dim(struct planner *planner, const struct dim *dim)
{
    return dim_table_add(&planner->dims, dim);
}

const int *plan_dims(struct planner *planner, const struct dim *const *dims, int count)
{
    int *places = NEW_ARRAY(planner->arena, int, count);
    for (int i = 0; i < count; i++)
        places[i] = plan_dim(planner, dims[i]);
    planner->widest_step = (int)max_int(planner->widest_step, count);
    return places;
}

void plan_late_symbols(struct planner *planner, const struct node *node)
{
    for (int i = 0; i < node->dim_count; i++)
        dim_table_make_late(&planner->dims, node->dims[i]);
}

const void *plan_constant(struct planner *planner, const struct value *constant)
{
    struct digest digest = value_digest(constant);
    bool has_texts = constant->type == INGOT_STRING;
    if (has_texts) // they go into the program's arena, so no other program may share them
        digest_add(&digest, (const void *)&planner->arena, sizeof(void *));
    const void *planned = weight_table_find(planner->weights->table, digest);
    if (!planned) {
        size_t bytes = value_bytes(constant);
        void *copy = weight_table_add(planner->weights->table, digest, bytes);
        value_copy(constant, copy);
        const char **texts = copy;
        for (size_t i = 0; has_texts && i < bytes / sizeof *texts; i++) {
            budget_take_memory(&planner->module->budget, strlen(texts[i]));
            texts[i] = arena_text(planner->arena, texts[i]);
        }
        planned = copy;
    }
    if (constant->weight) // it may be packed too
        constant->weight->data = planned;
    return planned;
}

static struct buffer describe_buffer(struct planner *planner, const struct value *value, int placement)
{
    struct buffer buffer = {.kind = BUFFER_WORKSPACE,
                            .placement = placement,
                            .profile_name = value->name,
                            .type = value->type,
                            .element_bytes = (int)type_size(value->type),
                            .count = plan_dim(planner, shape_count(planner->module, &value->shape))};
    const int *output = map_get(&planner->output_numbers, &value->id, sizeof value->id);
    if (value_is_constant(value)) {
        buffer.kind = BUFFER_CONSTANT;
        if (placement == ON_HOST)
            buffer.data = plan_constant(planner, value);
        else
            buffer.index = plan_upload(planner, value);
    } else if (!value->producer) {
        buffer.kind = BUFFER_INPUT;
    } else if (output) {
        buffer.kind = BUFFER_OUTPUT;
        buffer.index = *output;
    } else if (planner->dims.entries.items[buffer.count].late) {
        buffer.kind = BUFFER_LATE;
    }
    return buffer;
}

int add_buffer(struct planner *planner, struct buffer buffer)
{
    int step = planner->steps.count;
    LIST_PUSH(planner->scratch, &planner->buffers, buffer);
    LIST_PUSH(planner->scratch, &planner->lifetimes, (struct lifetime){step, step});
    return planner->buffers.count - 1;
}

int plan_buffer(struct planner *planner, struct value *value)
{
    while (value->home)
        value = value->home;
    int placement = value_is_constant(value) ? planner->placement : value->placement;
    int key[] = {value->id, placement};
    int *place = map_number(planner->scratch, &planner->buffer_places, key, sizeof key);
    if (*place == NONE)
        *place = add_buffer(planner, describe_buffer(planner, value, placement));
    planner->lifetimes.items[*place].last = planner->steps.count;
    return *place;
}

struct operand plan_operand(struct planner *planner, struct value *value, const struct shape *shape)
{
    struct strided view;
    if (!value)
        return (struct operand){.place.buffer = NONE};
    if (!value_as_strided(planner->module, value, shape, &view))
        throw_error(INGOT_INTERNAL, "an operand of shape %s has no strides",
                    shape_text(planner->module, shape));
    struct operand operand = {.type = value->type, .rank = shape->rank};
    operand.place.buffer = plan_buffer(planner, view.base);
    operand.place.offset = plan_dim(planner, view.offset);
    operand.sizes = plan_dims(planner, shape->dims, shape->rank);
    operand.strides = plan_dims(planner, view.strides, shape->rank);
    return operand;
}

struct step_buffers {
    LIST(int) born, dying;
};

int plan_lifetimes(struct planner *planner)
{
    struct step_buffers *events = NEW_ARRAY(planner->scratch, struct step_buffers, planner->steps.count);
    for (int i = 0; i < planner->buffers.count; i++) {
        enum buffer_kind kind = planner->buffers.items[i].kind;
        if (kind == BUFFER_INPUT || kind == BUFFER_CONSTANT || kind == BUFFER_BLOCK)
            continue;
        LIST_PUSH(planner->scratch, &events[planner->lifetimes.items[i].first].born, i);
        if (kind != BUFFER_OUTPUT)
            LIST_PUSH(planner->scratch, &events[planner->lifetimes.items[i].last].dying, i);
    }
    int slot_count = 0;
    LIST(int) *free_slots =
        arena_alloc(planner->scratch, 1 + (size_t)planner->program->gpu_placements, sizeof *free_slots);
    for (int i = 0; i < planner->steps.count; i++) {
        struct step *step = &planner->steps.items[i];
        step->born_count = events[i].born.count;
        step->born = LIST_COPY(planner->arena, events[i].born);
        step->dying_count = events[i].dying.count;
        step->dying = LIST_COPY(planner->arena, events[i].dying);
        for (int j = 0; j < step->born_count; j++) {
            struct buffer *buffer = &planner->buffers.items[step->born[j]];
            __auto_type slots = &free_slots[buffer->placement];
            if (buffer->kind == BUFFER_LATE)
                buffer->index = slots->count ? slots->items[--slots->count] : slot_count++;
        }
        for (int j = 0; j < step->dying_count; j++) {
            const struct buffer *buffer = &planner->buffers.items[step->dying[j]];
            if (buffer->kind == BUFFER_LATE)
                LIST_PUSH(planner->scratch, &free_slots[buffer->placement], buffer->index);
        }
    }
    return slot_count;
}
