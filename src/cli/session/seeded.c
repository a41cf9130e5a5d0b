// Chooses sizes for symbolic dims, and values that suit what an input's name says it is.
#include "session/seeded.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "session/batch.h"
#include "support/model.h"

static const struct plan {
    int64_t length;   // of a sequence, and of any dim with no better guess
    int64_t id_limit; // integers are below this
} plans[SEEDED_ATTEMPTS] = {{128, 100}, {128, 2}, {16, 100}, {16, 2}, {1, 2}, {1, 1}};

enum { IMAGE_SIDE = 224, IMAGE_CHANNELS = 3, SAMPLE_RATE = 16000 };

static bool mentions(const char *name, const char *word)
{
    return strcasestr(name, word) != NULL;
}

// What decides the sizes in one attempt.
struct guessing {
    const ingot_model *model;
    const struct plan *plan;
    int64_t batch;
    json_t *chosen; // the sizes of the names met so far
};

// onnxruntime-genai leaves the size of a cache's heads open, but the output that it feeds shows it. 0 if none
// does.
static int64_t size_in_outputs(const ingot_model *model, const char *name)
{
    json_auto_t *description = model_description(model);
    for (size_t i = 0; i < ingot_output_count(model); i++) {
        const ingot_port *output = ingot_output(model, i);
        const json_t *declared =
            json_object_get(json_array_get(json_object_get(description, "outputs"), i), "shape");
        for (int axis = 0; axis < output->rank; axis++)
            if (output->shape[axis] > 0 &&
                strcmp(json_string_value(json_array_get(declared, (size_t)axis)) ?: "?", name) == 0)
                return output->shape[axis];
    }
    return 0;
}

static int64_t guess_size(const struct guessing *guessing, const ingot_port *port, int axis)
{
    const struct plan *plan = guessing->plan;
    const char *name = port->dim_names[axis] ?: "";
    if (mentions(name, "batch") || axis == batch_axis(guessing->model, port))
        return guessing->batch;
    // An empty key-value cache makes "past + sequence" and "total" equal to the sequence's length.
    if (mentions(name, "past") && !mentions(name, "+"))
        return 0;
    if (mentions(name, "seq") || mentions(name, "length"))
        return plan->length;
    int64_t head_size = mentions(port->name, "past") ? size_in_outputs(guessing->model, name) : 0;
    if (head_size)
        return head_size;
    if (port->rank == 4)
        return mentions(name, "channel") || (axis == 1 && port->shape[3] != IMAGE_CHANNELS) ? IMAGE_CHANNELS
                                                                                            : IMAGE_SIDE;
    return plan->length;
}

static int64_t choose_size(const struct guessing *guessing, const ingot_port *port, int axis)
{
    if (port->shape[axis] >= 0)
        return port->shape[axis];
    const char *name = port->dim_names[axis];
    const json_t *known = name ? json_object_get(guessing->chosen, name) : NULL;
    if (known)
        return json_integer_value(known);
    int64_t size = guess_size(guessing, port, axis);
    if (name)
        json_object_set_new_nocheck(guessing->chosen, name, json_integer(size));
    return size;
}

enum filling { UNIFORM, IDS, POSITIONS, ZEROS, ONES, RATE };

static enum filling choose_filling(const char *name, const ingot_tensor *tensor)
{
    if (mentions(name, "mask"))
        return ONES;
    if (is_float_type(tensor->type))
        return UNIFORM;
    if (tensor->type == INGOT_BOOL)
        return tensor_count(tensor) == 1 ? ZEROS : IDS;
    if (mentions(name, "type") || mentions(name, "segment"))
        return ZEROS;
    if (mentions(name, "position"))
        return POSITIONS;
    if (strcmp(name, "sr") == 0 || mentions(name, "_rate"))
        return RATE;
    return tensor_count(tensor) == 1 ? ONES : IDS;
}

// Fractions have no more bits than the type keeps, so that none is rounded up to 1.
static void fill(const ingot_tensor *tensor, enum filling filling, const struct plan *plan, uint16_t seed[3])
{
    size_t count = tensor_count(tensor), bytes = ingot_type_size(tensor->type);
    size_t row = tensor->rank ? (size_t)tensor->shape[tensor->rank - 1] : 1;
    double steps = bytes > 2 ? 1 << 24 : bytes == 2 ? 1 << 8 : 2;
    double id_limit = tensor->type == INGOT_BOOL ? 2 : (double)plan->id_limit;
    for (size_t i = 0; i < count; i++) {
        double uniform = erand48(seed);
        const double values[] = {
            [UNIFORM] = floor(uniform * steps) / steps,
            [IDS] = floor(uniform * id_limit),
            [POSITIONS] = (double)(i % row),
            [ZEROS] = 0,
            [ONES] = 1,
            [RATE] = SAMPLE_RATE,
        };
        check(ingot_convert(INGOT_FLOAT64, &values[filling], tensor->type, element_at(tensor, i), 1));
    }
}

static ingot_tensor allocate_input(const struct guessing *guessing, const ingot_port *port)
{
    if (port->rank < 0 || !is_real_type(port->type))
        stop(EXIT_BAD_DATA, "cannot make up input '%s', %s; give it a file", port->name,
             port->rank < 0 ? "whose rank the model leaves open" : "which holds no real numbers");
    int64_t *shape = allocate((size_t)port->rank, sizeof *shape);
    size_t count = 1;
    for (int axis = 0; axis < port->rank; axis++) {
        shape[axis] = choose_size(guessing, port, axis);
        if (__builtin_mul_overflow(count, shape[axis], &count))
            stop(EXIT_BAD_DATA, "an input has too many elements to fit in memory");
    }
    void *data = calloc(count ?: 1, ingot_type_size(port->type));
    if (!data)
        stop(EXIT_BAD_DATA, "out of memory for an input of %zu %s elements", count,
             ingot_type_name(port->type));
    return (ingot_tensor){port->type, port->rank, shape, data};
}

void seed_inputs(const ingot_model *model, int attempt, int batch, ingot_named_tensor *inputs)
{
    const struct plan *plan = &plans[attempt];
    json_auto_t *chosen = required(json_object());
    uint16_t seed[3] = {1, 2, 3};
    for (size_t i = 0; i < ingot_input_count(model); i++) {
        const ingot_port *port = ingot_input(model, i);
        ingot_tensor *tensor = &inputs[i].tensor;
        free((void *)tensor->shape);
        free(tensor->data);
        *tensor = allocate_input(&(struct guessing){model, plan, batch, chosen}, port);
        inputs[i].name = inputs[i].name ?: format_text("%s", port->name);
        // The last attempt's integers are all 0, the one index that every table has.
        bool only_zeros = plan->id_limit == 1 && !is_float_type(port->type);
        fill(tensor, only_zeros ? ZEROS : choose_filling(port->name, tensor), plan, seed);
    }
}

static void note_seeded_input(const ingot_port *port, const ingot_tensor *input)
{
    struct text text;
    FILE *stream = text_start(&text);
    for (int axis = 0; axis < port->rank; axis++) {
        const char *name = port->dim_names[axis];
        fprintf(stream, "%s%s%s%lld", axis ? ", " : "", name ?: "", name ? "=" : "",
                (long long)input->shape[axis]);
    }
    AUTO_FREE char *sizes = text_finish(&text);
    note_line("  %s  %s [%s]", port->name, ingot_type_name(port->type), sizes);
}

void note_seeded_inputs(const ingot_model *model, const ingot_named_tensor *inputs)
{
    note("no inputs were given, so these are seeded (--dim NAME=SIZE sets a size):");
    for (size_t i = 0; i < ingot_input_count(model); i++)
        note_seeded_input(ingot_input(model, i), &inputs[i].tensor);
}
