// One pass over a loader. The caller keeps `prefetch` batches open, and workers claim their samples one at a
// time, in order, so none waits for another at the end of a batch. Whichever finishes one takes it to the
// device.
#include <stdlib.h>
#include <string.h>

#include "base/status.h"
#include "base/types.h"
#include "image/loader.h"
#include "os/clock.h"
#include "os/fork.h"
#include "os/thread.h"
#include "trace/trace.h"

struct slot {
    ingot_batch *batch;
    int64_t filled;
};

struct ingot_epoch {
    const ingot_loader *loader;
    uint64_t number;
    int64_t *order;
    int64_t sample_count, batch_count;
    int64_t delivered;         // batches
    struct uploader *uploader; // NULL for the host
    pthread_t *workers;
    int worker_count;
    unsigned fork_generation; // that the workers and the lock belong to; 0 for none
    ingot_span waiting;       // for the next batch; it may take several calls

    pthread_mutex_t lock; // guards what follows
    pthread_cond_t batch_opened, batch_filled;
    int64_t opened;  // batches
    int64_t claimed; // samples
    bool stopping;
    struct slot slots[];
};

static struct slot *slot_of(ingot_epoch *epoch, int64_t batch)
{
    return &epoch->slots[batch % epoch->loader->options.prefetch];
}

static int64_t samples_in(const ingot_epoch *epoch, int64_t batch)
{
    int64_t size = epoch->loader->options.batch_size;
    return min_int(size, epoch->sample_count - batch * size);
}

static void *work(void *argument)
{
    ingot_epoch *epoch = argument;
    const ingot_loader *loader = epoch->loader;
    pthread_mutex_lock(&epoch->lock);
    while (!epoch->stopping && epoch->claimed < epoch->sample_count) {
        int64_t batch = epoch->claimed / loader->options.batch_size;
        if (batch == epoch->opened) {
            pthread_cond_wait(&epoch->batch_opened, &epoch->lock);
            continue;
        }
        int64_t place = epoch->claimed++ % loader->options.batch_size;
        struct slot *slot = slot_of(epoch, batch);
        pthread_mutex_unlock(&epoch->lock);
        batch_fill(slot->batch, loader, epoch->number, place);
        pthread_mutex_lock(&epoch->lock);
        if (epoch->uploader && slot->filled + 1 == samples_in(epoch, batch)) {
            pthread_mutex_unlock(&epoch->lock);
            batch_send(slot->batch, epoch->uploader);
            pthread_mutex_lock(&epoch->lock);
        }
        if (++slot->filled == samples_in(epoch, batch))
            pthread_cond_signal(&epoch->batch_filled);
    }
    pthread_mutex_unlock(&epoch->lock);
    return NULL;
}

// Stops early if memory runs out.
static void open_batches(ingot_epoch *epoch)
{
    const ingot_loader *loader = epoch->loader;
    while (epoch->opened < min_int(epoch->delivered + loader->options.prefetch, epoch->batch_count)) {
        ingot_batch *batch = batch_create(loader, epoch->order + epoch->opened * loader->options.batch_size,
                                          samples_in(epoch, epoch->opened));
        if (!batch)
            return;
        pthread_mutex_lock(&epoch->lock);
        *slot_of(epoch, epoch->opened++) = (struct slot){batch, 0};
        pthread_cond_broadcast(&epoch->batch_opened);
        pthread_mutex_unlock(&epoch->lock);
    }
}

static bool has_lost_device(const ingot_loader *loader)
{
    return loader->device && loader->fork_generation != fork_generation();
}

static bool ensure_uploader(ingot_epoch *epoch, struct error *error)
{
    const struct device *device = epoch->loader->device;
    if (has_lost_device(epoch->loader))
        return fail(error, INGOT_BAD_ARGUMENT,
                    "a forked child cannot use its parent's %s; start the process afresh, or load to the cpu",
                    device->name);
    return !device || epoch->uploader || (epoch->uploader = uploader_create(device, error));
}

// A forked child has none of its parent's workers, and they may have held the lock. It starts its own, which
// fill the open batches again. Fewer workers than were asked for will do.
static bool ensure_workers(ingot_epoch *epoch, struct error *error)
{
    const ingot_loader *loader = epoch->loader;
    if (!ensure_uploader(epoch, error))
        return false;
    if (epoch->fork_generation != fork_generation()) {
        epoch->fork_generation = fork_generation();
        epoch->worker_count = 0;
        epoch->claimed = epoch->delivered * loader->options.batch_size;
        for (int i = 0; i < loader->options.prefetch; i++)
            epoch->slots[i].filled = 0;
        pthread_mutex_init(&epoch->lock, NULL);
        pthread_cond_init(&epoch->batch_opened, NULL);
        pthread_cond_init(&epoch->batch_filled, NULL);
    }
    if (epoch->worker_count)
        return true;
    int status = 0;
    while (status == 0 && epoch->worker_count < min_int(loader->options.threads, epoch->sample_count)) {
        status = thread_start(&epoch->workers[epoch->worker_count], work, epoch);
        epoch->worker_count += status == 0;
    }
    return status == 0 || epoch->worker_count ||
           fail(error, INGOT_NO_MEMORY, "could not start the loader's threads: %s", strerror(status));
}

// Takes over the order, which is NULL if the error is set.
static ingot_status start(const ingot_loader *loader, uint64_t number, int64_t *order, int64_t sample_count,
                          struct error *error, ingot_epoch **started)
{
    *started = NULL;
    if (!order)
        return api_fail(error);
    ingot_epoch *epoch = calloc(1, sizeof *epoch + (size_t)loader->options.prefetch * sizeof(struct slot));
    if (!epoch) {
        free(order);
        return api_refuse(INGOT_NO_MEMORY, "out of memory");
    }
    epoch->loader = loader;
    epoch->number = number;
    epoch->order = order;
    epoch->sample_count = sample_count;
    epoch->batch_count = divide_up(sample_count, loader->options.batch_size);
    epoch->workers = calloc((size_t)loader->options.threads, sizeof *epoch->workers);
    if (!epoch->workers) {
        fail_no_memory(error);
    } else if (ensure_workers(epoch, error)) {
        open_batches(epoch);
        *started = epoch;
        return INGOT_OK;
    }
    ingot_epoch_free(epoch);
    return api_fail(error);
}

ingot_status ingot_epoch_start(const ingot_loader *loader, uint64_t number, ingot_epoch **started)
{
    if (!loader || !started)
        return api_refuse(INGOT_BAD_ARGUMENT, "ingot_epoch_start: the loader or the epoch's address is NULL");
    struct error error = {0};
    return start(loader, number, loader_order(loader, number, &error), loader->sample_count, &error, started);
}

ingot_status ingot_epoch_start_sampled(const ingot_loader *loader, uint64_t number, const int64_t *indices,
                                       size_t count, ingot_epoch **started)
{
    if (!loader || !started || (count && !indices))
        return api_refuse(
            INGOT_BAD_ARGUMENT,
            "ingot_epoch_start_sampled: the loader, the indices or the epoch's address is NULL");
    struct error error = {0};
    return start(loader, number, loader_sampled_order(loader, indices, count, &error),
                 without_dropped(loader, (int64_t)count), &error, started);
}

// Makes sure that the next batch is on its way.
static bool begin_wait(ingot_epoch *epoch, struct error *error)
{
    if (!ensure_workers(epoch, error))
        return false;
    open_batches(epoch);
    if (epoch->opened == epoch->delivered)
        return fail(error, INGOT_NO_MEMORY, "out of memory for a batch of images");
    if (!epoch->waiting.begin)
        epoch->waiting = trace_begin(INGOT_OPERATOR_LEVEL);
    return true;
}

// With the lock held.
static bool is_next_filled(ingot_epoch *epoch)
{
    return slot_of(epoch, epoch->delivered)->filled == samples_in(epoch, epoch->delivered);
}

int ingot_epoch_wait(ingot_epoch *epoch, int milliseconds)
{
    struct error error = {0}; // for ingot_epoch_next() to meet again
    if (!epoch || epoch->delivered == epoch->batch_count || !begin_wait(epoch, &error)) {
        error_clear(&error);
        return true;
    }
    int64_t deadline = monotonic_nanoseconds() + (int64_t)milliseconds * NANOSECONDS_PER_MILLISECOND;
    pthread_mutex_lock(&epoch->lock);
    while (!is_next_filled(epoch) && condition_wait_until(&epoch->batch_filled, &epoch->lock, deadline))
        continue;
    bool filled = is_next_filled(epoch);
    pthread_mutex_unlock(&epoch->lock);
    return filled;
}

ingot_status ingot_epoch_next(ingot_epoch *epoch, ingot_batch **batch)
{
    if (!epoch || !batch)
        return api_refuse(INGOT_BAD_ARGUMENT, "ingot_epoch_next: the epoch or the batch's address is NULL");
    struct error error = {0};
    *batch = NULL;
    if (epoch->delivered == epoch->batch_count)
        return INGOT_OK;
    if (!begin_wait(epoch, &error))
        return api_fail(&error);
    pthread_mutex_lock(&epoch->lock);
    while (!is_next_filled(epoch))
        pthread_cond_wait(&epoch->batch_filled, &epoch->lock);
    pthread_mutex_unlock(&epoch->lock);
    *batch = slot_of(epoch, epoch->delivered++)->batch;
    open_batches(epoch);
    if (!epoch->uploader)
        batch_close_gaps(*batch);
    trace_end(epoch->waiting, "wait for batch", INGOT_EVENT_DATA_LOADER, INGOT_ROLE_ORDINARY);
    epoch->waiting.begin = 0;
    if (batch_arrived(*batch, &error))
        return INGOT_OK;
    ingot_batch_free(*batch);
    *batch = NULL;
    return api_fail(&error);
}

static void stop_workers(ingot_epoch *epoch)
{
    pthread_mutex_lock(&epoch->lock);
    epoch->stopping = true;
    pthread_cond_broadcast(&epoch->batch_opened);
    pthread_mutex_unlock(&epoch->lock);
    for (int i = 0; i < epoch->worker_count; i++)
        pthread_join(epoch->workers[i], NULL);
    pthread_cond_destroy(&epoch->batch_opened);
    pthread_cond_destroy(&epoch->batch_filled);
    pthread_mutex_destroy(&epoch->lock);
}

void ingot_epoch_free(ingot_epoch *epoch)
{
    if (!epoch)
        return;
    if (epoch->fork_generation == fork_generation())
        stop_workers(epoch);
    if (!has_lost_device(epoch->loader)) { // the driver may not answer in a child
        for (int64_t batch = epoch->delivered; batch < epoch->opened; batch++)
            ingot_batch_free(slot_of(epoch, batch)->batch);
        uploader_free(epoch->uploader);
    }
    free(epoch->order);
    free(epoch->workers);
    free(epoch);
}
