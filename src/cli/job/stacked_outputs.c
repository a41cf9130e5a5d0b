// Appends each photo's outputs to growing arrays.
#include "job/stacked_outputs.h"

#include <stdlib.h>
#include <string.h>

#include "files/result_format.h"
#include "session/tensor.h"

static const char paths_name[] = "file";

struct stack {
    ingot_tensor row; // the type and shape of each; INGOT_UNDEFINED until there is one
    int64_t shape[1 + MOST_AXES];
    struct text bytes;
};

struct stacked_outputs {
    const char *path;
    const ingot_model *model;
    struct stack *stacks;
    json_t *photos;
};

struct stacked_outputs *stacked_create(const char *path, const ingot_model *model)
{
    check_arrays_fit(path, model);
    struct stacked_outputs *stacked = allocate(1, sizeof *stacked);
    *stacked = (struct stacked_outputs){
        path, model, allocate(ingot_output_count(model), sizeof(struct stack)), required(json_array())};
    for (size_t i = 0; i < ingot_output_count(model); i++) {
        const ingot_port *output = ingot_output(model, i);
        if (output->type == INGOT_STRING ||
            (strcmp(output->name, paths_name) == 0 && result_format_of(path) == RESULTS_NPZ))
            stop(EXIT_BAD_USAGE, "a job's '%s' cannot hold output '%s'; write a .jsonl", path, output->name);
        text_start(&stacked->stacks[i].bytes);
    }
    return stacked;
}

void stacked_add_photo(struct stacked_outputs *stacked, const char *photo)
{
    json_array_append_new(stacked->photos, json_from_text(photo));
}

static size_t row_bytes(const struct stack *stack)
{
    return tensor_count(&stack->row) * ingot_type_size(stack->row.type);
}

// A float of 16 bits or more is NaN if all its bits are set.
static void fill_to(struct stack *stack, size_t rows)
{
    int filling = is_float_type(stack->row.type) && ingot_type_size(stack->row.type) > 1 ? UINT8_MAX : 0;
    for (size_t i = (size_t)stack->shape[0] * row_bytes(stack); i < rows * row_bytes(stack); i++)
        fputc(filling, stack->bytes.stream);
    stack->shape[0] = (int64_t)rows;
}

void stacked_set_output(struct stacked_outputs *stacked, size_t index, const ingot_tensor *row)
{
    const char *name = ingot_output(stacked->model, index)->name;
    check_is_array(&(ingot_named_tensor){name, *row});
    struct stack *stack = &stacked->stacks[index];
    bool is_first = stack->row.type == INGOT_UNDEFINED, fits = is_first || row->rank == stack->row.rank;
    if (is_first)
        stack->row = (ingot_tensor){row->type, row->rank, stack->shape + 1, NULL};
    for (int axis = 0; axis < row->rank && fits; axis++) {
        fits = is_first || row->shape[axis] == stack->shape[1 + axis];
        stack->shape[1 + axis] = row->shape[axis];
    }
    if (!fits)
        stop(EXIT_BAD_DATA,
             "output '%s' has another shape for each photo, so '%s' cannot hold it; give -o a folder", name,
             stacked->path);
    fill_to(stack, json_array_size(stacked->photos) - 1);
    if (row_bytes(stack) && fwrite(row->data, row_bytes(stack), 1, stack->bytes.stream) != 1)
        stop(EXIT_BAD_DATA, "out of memory");
    stack->shape[0]++;
}

void stacked_save_and_free(struct stacked_outputs *stacked)
{
    size_t count = ingot_output_count(stacked->model), rows = json_array_size(stacked->photos);
    AUTO_FREE ingot_named_tensor *arrays = allocate(count + 1, sizeof *arrays);
    for (size_t i = 0; i < count; i++) {
        struct stack *stack = &stacked->stacks[i];
        fill_to(stack, rows);
        arrays[i] = (ingot_named_tensor){
            ingot_output(stacked->model, i)->name,
            {stack->row.type, stack->row.rank + 1, stack->shape, text_finish(&stack->bytes)}};
    }
    const char **photos = allocate(rows, sizeof *photos);
    for (size_t i = 0; i < rows; i++)
        photos[i] = json_string_value(json_array_get(stacked->photos, i));
    arrays[count] = (ingot_named_tensor){paths_name, {INGOT_STRING, 1, &(int64_t){(int64_t)rows}, photos}};
    if (arrays->tensor.type != INGOT_UNDEFINED)
        save_arrays(stacked->path, arrays, count + 1);
    for (size_t i = 0; i <= count; i++)
        free(arrays[i].tensor.data);
    json_decref(stacked->photos);
    free(stacked->stacks);
    free(stacked);
}
