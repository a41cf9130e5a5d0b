// The kernels that put tensors into boxes and take them out.
#include "kernels/builtin/boxes.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

static size_t bytes_of(const ingot_tensor *tensor)
{
    return (size_t)element_count(tensor) * type_size(tensor->type);
}

ingot_tensor *box_create(struct heap *heap, ingot_type type, int rank, const int64_t *shape,
                         struct error *error)
{
    size_t shape_bytes = (size_t)rank * sizeof *shape;
    size_t bytes = bytes_of(&(ingot_tensor){type, rank, shape, NULL});
    ingot_tensor *tensor = (may_hold_addresses(type) ? heap_alloc_linked : heap_alloc)(
        heap, sizeof *tensor + shape_bytes + bytes, error);
    if (!tensor)
        return NULL;
    int64_t *sizes = (int64_t *)(tensor + 1);
    for (int axis = 0; axis < rank; axis++)
        sizes[axis] = shape[axis];
    *tensor = (ingot_tensor){type, rank, sizes, sizes + rank};
    return tensor;
}

// Copies between an item and its stretch of each row of the whole, which starts at `*offset`.
static void copy_rows(const ingot_tensor *whole, int axis, const ingot_tensor *item, size_t *offset,
                      bool into_whole)
{
    if (bytes_of(item) == 0)
        return;
    size_t rows = (size_t)count_between(whole, 0, axis);
    size_t stride = bytes_of(whole) / rows;
    size_t width = bytes_of(item) / rows;
    for (size_t row = 0; row < rows; row++) {
        char *in_whole = (char *)whole->data + row * stride + *offset;
        char *in_item = (char *)item->data + row * width;
        memcpy(into_whole ? in_whole : in_item, into_whole ? in_item : in_whole, width);
    }
    *offset += width;
}

static bool run_box(const struct builtin_call *call, struct error *error)
{
    box *boxes = call->outputs[0].data;
    for (int i = 0; i < call->input_count; i++) {
        const ingot_tensor *x = &call->inputs[i];
        boxes[i] = box_create(call->heap, x->type, x->rank, x->shape, error);
        if (!boxes[i])
            return false;
        copy_rows(x, 0, boxes[i], &(size_t){0}, false);
    }
    return true;
}

static bool lengths_fit(const ingot_tensor *lengths, int64_t size)
{
    for (int64_t i = 0; i < lengths->shape[0]; i++) {
        int64_t length = ((const int64_t *)lengths->data)[i];
        if (length < 0 || length > size)
            return false;
        size -= length;
    }
    return size == 0;
}

static bool run_split(const struct builtin_call *call, struct error *error)
{
    const ingot_tensor *x = &call->inputs[0];
    const int64_t *lengths = call->inputs[1].data;
    int axis = (int)call->dims[0];
    if (!lengths_fit(&call->inputs[1], x->shape[axis]))
        return fail(error, INGOT_BAD_INPUT, "expected lengths from 0 up that add up to %" PRId64,
                    x->shape[axis]);
    box *boxes = call->outputs[0].data;
    size_t offset = 0;
    for (int64_t i = 0; i < call->inputs[1].shape[0]; i++) {
        int64_t shape[MAX_RANK] = {0};
        int rank = 0;
        for (int j = 0; j < x->rank; j++)
            if (j != axis || !call->dims[1])
                shape[rank++] = j == axis ? lengths[i] : x->shape[j];
        boxes[i] = box_create(call->heap, x->type, rank, shape, error);
        if (!boxes[i])
            return false;
        copy_rows(x, axis, boxes[i], &offset, false);
    }
    return true;
}

static bool run_joined_shape(const struct builtin_call *call, struct error *error)
{
    const box *boxes = call->inputs[0].data;
    int64_t *sizes = call->outputs[0].data;
    int axis = (int)call->dims[0];
    bool new_axis = call->dims[1];
    int rank = (int)call->outputs[0].shape[0] - new_axis;
    sizes[axis] = 0;
    for (int64_t i = 0; i < call->inputs[0].shape[0]; i++) {
        char first[SHAPE_TEXT_BYTES];
        char other[SHAPE_TEXT_BYTES];
        if (boxes[i]->rank != rank)
            return fail(error, INGOT_BAD_INPUT, "expected an item of rank %d, got %s", rank,
                        format_sizes(other, boxes[i]->rank, boxes[i]->shape));
        for (int j = 0; j < rank; j++) {
            if (j == axis && !new_axis)
                continue;
            if (boxes[i]->shape[j] != boxes[0]->shape[j])
                return fail(error, INGOT_BAD_INPUT, "cannot join items of the shapes %s and %s",
                            format_sizes(first, rank, boxes[0]->shape),
                            format_sizes(other, rank, boxes[i]->shape));
            sizes[j + (new_axis && j >= axis)] = boxes[i]->shape[j];
        }
        sizes[axis] += new_axis ? 1 : boxes[i]->shape[axis];
    }
    return true;
}

static bool run_join(const struct builtin_call *call, struct error *error)
{
    (void)error;
    const box *boxes = call->inputs[0].data;
    size_t offset = 0;
    for (int64_t i = 0; i < call->inputs[0].shape[0]; i++)
        copy_rows(&call->outputs[0], (int)call->dims[0], boxes[i], &offset, true);
    return true;
}

const struct builtin_kernel box_kernel = {"box", run_box, FOLD_NEVER};
const struct builtin_kernel split_kernel = {"split-to-boxes", run_split, FOLD_NEVER};
const struct builtin_kernel joined_shape_kernel = {"shape-of-boxes", run_joined_shape, FOLD_NEVER};
const struct builtin_kernel join_kernel = {"join-boxes", run_join, FOLD_NEVER};
