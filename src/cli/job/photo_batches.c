// Decodes ahead with a second load of the model, whose only outputs are the image operator's. One batch is in
// the making and one waits, so memory does not grow with the job.
#include "job/photo_batches.h"

#include <stdlib.h>
#include <string.h>

#include "files/photo_file.h"

enum { MOST_BATCH_BYTES = 256 << 20 }; // of files; a batch that reaches it is cut short

const char *const batch_tensor_names[] = {"pixels", "errors", "crop", "scale", "offset", "padding"};

static const char *input_name(const struct photo_batches *batches)
{
    return text_at(batches->session->arguments->image_input, "name");
}

static void load_decoder(struct photo_batches *batches)
{
    const struct arguments *arguments = batches->session->arguments;
    char *names[BATCH_TENSORS];
    for (size_t i = 0; i < BATCH_TENSORS; i++)
        names[i] = format_text("%s.%s", input_name(batches), batch_tensor_names[i]);
    ingot_preprocess preprocess = arguments->preprocess;
    preprocess.skip_errors = true;
    ingot_options options = INGOT_OPTIONS_INIT;
    options.threads = arguments->load.threads;
    options.max_run_bytes = arguments->load.max_run_bytes;
    options.no_jit = true;
    options.dims = arguments->load.dims;
    options.dim_count = arguments->load.dim_count;
    options.constants = arguments->load.constants;
    options.constant_count = arguments->load.constant_count;
    options.outputs = (const char *const *)names;
    options.output_count = BATCH_TENSORS;
    options.preprocess = &preprocess;
    check(ingot_load(arguments->model, &options, &batches->model));
    for (size_t i = 0; i < BATCH_TENSORS; i++)
        free(names[i]);
}

// ---- The decoding thread ----

static char *next_photo(struct photo_batches *batches, bool wait)
{
    char *path;
    for (; (path = photo_walk_next(&batches->walk, wait)) && results_claim(batches->results, path);
         free(path))
        batches->progress->resumed++;
    return path;
}

static void decode(const struct photo_batches *batches, struct photo_batch *batch,
                   const struct photo_file *files)
{
    int64_t rows = (int64_t)(batches->is_fixed ? batches->size : batch->count);
    AUTO_FREE ingot_tensor *items = allocate((size_t)rows, sizeof *items);
    for (int64_t i = 0; i < rows; i++)
        items[i] = photo_file_tensor(&files[i]);
    // The decoding reads none of the other inputs, but a run needs them all.
    size_t count = batches->session->input_count;
    AUTO_FREE ingot_named_tensor *inputs = allocate(count + 1, sizeof *inputs);
    for (size_t i = 0; i < count; i++)
        inputs[i] = batches->session->inputs[i];
    inputs[count] = (ingot_named_tensor){input_name(batches), {INGOT_SEQUENCE, 1, &rows, items}};
    check(ingot_model_run(batches->model, inputs, count + 1, NULL, batch->values, BATCH_TENSORS, NULL));
    const char *const *errors = ingot_value_tensor(batch->values[BATCH_ERRORS])->data;
    for (size_t i = 0; i < batch->count; i++)
        batch->errors[i] = files[i].error ?: *errors[i] ? required(strdup(errors[i])) : NULL;
}

// A batch does not wait for a list that comes slowly through a pipe. NULL after the last.
static struct photo_batch *make_batch(struct photo_batches *batches)
{
    char *path = next_photo(batches, true);
    if (!path)
        return NULL;
    struct photo_batch *batch = allocate(1, sizeof *batch);
    batch->paths = allocate(batches->size, sizeof *batch->paths);
    batch->errors = allocate(batches->size, sizeof *batch->errors);
    AUTO_FREE struct photo_file *files = allocate(batches->size, sizeof *files);
    for (int64_t bytes = 0; path;) {
        files[batch->count] = photo_file_read(path);
        bytes += files[batch->count].size;
        batch->paths[batch->count++] = path;
        path = batch->count < batches->size && bytes < MOST_BATCH_BYTES ? next_photo(batches, false) : NULL;
    }
    decode(batches, batch, files);
    for (size_t i = 0; i < batch->count; i++)
        free(files[i].data);
    return batch;
}

static void *decode_ahead(void *argument)
{
    struct photo_batches *batches = argument;
    for (bool is_over = false; !is_over;) {
        struct photo_batch *batch = make_batch(batches);
        pthread_mutex_lock(&batches->lock);
        while (batches->waiting)
            pthread_cond_wait(&batches->changed, &batches->lock);
        batches->waiting = batch;
        is_over = batches->is_over = !batch;
        pthread_cond_signal(&batches->changed);
        pthread_mutex_unlock(&batches->lock);
    }
    return NULL;
}

// ---- The model's thread ----

void photo_batches_start(struct photo_batches *batches)
{
    load_decoder(batches);
    batches->walk = (struct photo_walk){.arguments = batches->session->arguments};
    pthread_mutex_init(&batches->lock, NULL);
    pthread_cond_init(&batches->changed, NULL);
    int failure = pthread_create(&batches->thread, NULL, decode_ahead, batches);
    if (failure)
        stop(EXIT_BAD_DATA, "cannot start a thread: %s", strerror(failure));
}

struct photo_batch *photo_batches_next(struct photo_batches *batches)
{
    pthread_mutex_lock(&batches->lock);
    while (!batches->waiting && !batches->is_over)
        pthread_cond_wait(&batches->changed, &batches->lock);
    struct photo_batch *batch = batches->waiting;
    batches->waiting = NULL;
    pthread_cond_signal(&batches->changed);
    pthread_mutex_unlock(&batches->lock);
    return batch;
}

void photo_batch_free(struct photo_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        free(batch->paths[i]);
        free(batch->errors[i]);
    }
    for (size_t i = 0; i < BATCH_TENSORS; i++)
        ingot_value_free(batch->values[i]);
    free(batch->paths);
    free(batch->errors);
    free(batch);
}

void photo_batches_end(struct photo_batches *batches)
{
    pthread_join(batches->thread, NULL);
    pthread_cond_destroy(&batches->changed);
    pthread_mutex_destroy(&batches->lock);
    ingot_model_free(batches->model);
}
