// Batches of a job's photos, which another thread reads and decodes while the model runs.
#ifndef INGOT_CLI_JOB_PHOTO_BATCHES_H
#define INGOT_CLI_JOB_PHOTO_BATCHES_H

#include <pthread.h>

#include "job/photo_walk.h"
#include "job/progress.h"
#include "job/results_file.h"
#include "session/session.h"

// The tensors that the image operator gives, each with a row for each photo.
enum { BATCH_PIXELS, BATCH_ERRORS, BATCH_CROP, BATCH_SCALE, BATCH_OFFSET, BATCH_PADDING, BATCH_TENSORS };
extern const char *const batch_tensor_names[BATCH_TENSORS];

struct photo_batch {
    size_t count; // of photos; for a model whose batch is fixed, blank rows may follow them
    char **paths;
    char **errors; // NULL for a good photo
    ingot_value *values[BATCH_TENSORS];
};

// The caller sets the first group, and may read `walk` after photo_batches_end().
struct photo_batches {
    const struct session *session;
    struct results_file *results; // whose photos are left out
    struct progress *progress;
    size_t size;
    bool is_fixed;

    struct photo_walk walk;
    ingot_model *model; // the image operator alone
    pthread_t thread;
    pthread_mutex_t lock; // for the rest
    pthread_cond_t changed;
    struct photo_batch *waiting;
    bool is_over;
};

void photo_batches_start(struct photo_batches *batches);
struct photo_batch *photo_batches_next(struct photo_batches *batches); // NULL after the last
void photo_batch_free(struct photo_batch *batch);
void photo_batches_end(struct photo_batches *batches); // after the last

#endif
