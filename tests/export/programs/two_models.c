// Uses two libraries at once, through their own headers: conv_run gives x * w + 1, and model_2_b_run x * x.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "2-b.h"
#include "conv.h"

#define EXPECT(condition) ((condition) ? (void)0 : (printf("line %d\n", __LINE__), exit(1)))

enum { ROWS = 3, COLUMNS = 2, THREADS = 4 };
static const int64_t shape[] = {ROWS, COLUMNS};
static float x[ROWS * COLUMNS] = {1, 2, 3, 4, 5, 6};
static const ingot_tensor input = {INGOT_FLOAT32, 2, shape, x};

// The weights swap the columns.
static void expect_swapped(const void *result)
{
    for (int i = 0; i < ROWS * COLUMNS; i++)
        EXPECT(((const float *)result)[i] == x[i ^ 1] + 1);
}

static void *give(void *memory, size_t index, const ingot_tensor *wanted)
{
    EXPECT(index == 0 && wanted->type == INGOT_FLOAT32 && wanted->shape[0] == ROWS);
    return memory;
}

static void use_callers_memory(conv_context *context)
{
    size_t bytes = 0;
    ingot_tensor output, only_a_shape = {INGOT_FLOAT32, 2, shape, NULL};
    EXPECT(conv_workspace_bytes(context, &only_a_shape, &bytes) == INGOT_OK && bytes > 0);
    char *workspace = aligned_alloc(64, bytes + 64);
    memset(workspace, 0x7f, bytes + 64);
    EXPECT(conv_set_workspace(context, workspace + 1, bytes) == INGOT_BAD_ARGUMENT);
    EXPECT(conv_set_workspace(context, workspace, bytes - 1) == INGOT_OK);
    EXPECT(conv_run(context, &input, &output) == INGOT_BAD_ARGUMENT);
    EXPECT(strstr(conv_error_message(), "these inputs need"));

    float result[ROWS * COLUMNS];
    EXPECT(conv_set_workspace(context, workspace, bytes) == INGOT_OK);
    EXPECT(conv_run_into(context, &input, &output, give, NULL) == INGOT_BAD_ARGUMENT);
    EXPECT(conv_run_into(context, &input, &output, give, result) == INGOT_OK && output.data == result);
    expect_swapped(result);
    EXPECT(workspace[3] != 0x7f && workspace[bytes] == 0x7f && conv_workspace_used(context) == bytes);
    EXPECT(conv_set_workspace(context, NULL, 0) == INGOT_OK);
    free(workspace);
}

static void *work(void *model)
{
    conv_context *context = NULL;
    ingot_tensor output;
    EXPECT(conv_context_create(model, &context) == INGOT_OK);
    for (int i = 0; i < 200; i++) {
        use_callers_memory(context);
        EXPECT(conv_run(context, &(ingot_tensor){INGOT_INT32, 2, shape, x}, &output) == INGOT_BAD_INPUT);
        EXPECT(strstr(conv_error_message(), "input 'x': expected type float32, got int32"));
        EXPECT(conv_run(context, &input, &output) == INGOT_OK);
        expect_swapped(output.data);
    }
    conv_context_free(context);
    return NULL;
}

// It also reverses the rows, so a run that wrote over its input would show.
static void feed_back(void)
{
    model_2_b_model *model = NULL;
    model_2_b_context *context = NULL;
    EXPECT(model_2_b_model_open(1, &model) == INGOT_OK);
    EXPECT(model_2_b_context_create(model, &context) == INGOT_OK);
    ingot_tensor value = input;
    for (int i = 0; i < 3; i++)
        EXPECT(model_2_b_run(context, &value, &value) == INGOT_OK);
    EXPECT(((float *)value.data)[0] == 390625 && ((float *)value.data)[5] == 256);
    model_2_b_context_free(context);
    model_2_b_model_close(model);
}

int main(void)
{
    EXPECT(strcmp(conv_input(0)->dim_names[0], "n") == 0 && !conv_input(1));
    EXPECT(strcmp(model_2_b_output(0)->name, "squares") == 0);
    conv_model *model = NULL;
    EXPECT(conv_model_open(-1, &model) == INGOT_BAD_ARGUMENT && !model);
    EXPECT(conv_model_open(2, &model) == INGOT_OK);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, model);
    feed_back();
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    conv_model_close(model);
    puts("done");
    return 0;
}
