// Runs the model on each batch of a job, and turns its outputs into a line for each photo.
#include "job/photo_job.h"

#include <stdlib.h>
#include <string.h>

#include "files/csv.h"
#include "job/job_record.h"
#include "job/photo_batches.h"
#include "job/stacked_outputs.h"
#include "session/classes.h"
#include "session/library.h"
#include "session/session.h"

enum { DEFAULT_BATCH = 8 };

struct job {
    const struct arguments *arguments;
    const json_t *labels;
    struct session session; // the model itself, which takes pixels
    const ingot_port *input;
    struct results_file results;
    struct stacked_outputs *stacked; // for a .npy or .npz, which then gets the outputs in place of the lines
    struct progress progress;
    struct photo_batches batches;
};

bool is_photo_job(const struct arguments *arguments)
{
    size_t photos = 0;
    for (size_t i = 0; i < arguments->input_count; i++) {
        if (arguments->inputs[i].kind == OPERAND_FOLDER || arguments->inputs[i].kind == OPERAND_LIST)
            return true;
        photos += arguments->inputs[i].kind == OPERAND_PHOTO;
    }
    bool has_job_option = arguments->given_groups & JOB_OPTIONS;
    if (has_job_option && !photos)
        stop(EXIT_BAD_USAGE, "--batch, --shard and --resume need photos, a folder or a list");
    // A pattern may match one photo, and its file should be like that of many.
    bool names_a_file =
        result_format_of(arguments->output) != RESULTS_UNNAMED && !names_a_library(arguments->model);
    return photos > 1 || has_job_option || (photos && names_a_file);
}

// ---- Batching ----

// Whether the output's first axis is the input's batch.
static bool has_a_row_each(const struct job *job, const ingot_port *output)
{
    const ingot_port *input = job->input;
    if (input->rank != 4 || output->rank < 1 || output->shape[0] != input->shape[0])
        return false;
    return input->shape[0] >= 0 || strcmp(input->dim_names[0], output->dim_names[0]) == 0;
}

static const ingot_port *output_without_rows(const struct job *job)
{
    for (size_t i = 0; i < ingot_output_count(job->session.model); i++)
        if (!has_a_row_each(job, ingot_output(job->session.model, i)))
            return ingot_output(job->session.model, i);
    return NULL;
}

static void choose_batch(struct job *job)
{
    const struct arguments *arguments = job->arguments;
    size_t fixed = (size_t)number_at(arguments->preparation->input, "batch"),
           asked = (size_t)arguments->batch;
    const ingot_port *mixed = output_without_rows(job);
    bool sizes_vary = !arguments->preparation->image.height;
    // Another input may have a batch axis too.
    bool is_alone = mixed || sizes_vary || job->session.file_count;
    size_t size = fixed ?: asked ?: is_alone ? 1 : DEFAULT_BATCH;
    if (fixed && asked && asked != fixed)
        stop(EXIT_BAD_USAGE, "input '%s' has a fixed batch of %zu, but got --batch %zu", job->input->name,
             fixed, asked);
    if (size > 1 && mixed)
        stop(EXIT_BAD_USAGE, "output '%s' has no row for each photo, so the batch must be 1, not %zu",
             mixed->name, size);
    if (size > 1 && sizes_vary)
        stop(EXIT_BAD_USAGE, "each photo gets a size of its own, so a batch of %zu needs a --size", size);
    job->batches.size = size;
    job->batches.is_fixed = fixed;
}

// ---- Lines ----

static ingot_tensor output_for(const struct job *job, size_t index, size_t row)
{
    ingot_tensor tensor = session_output(&job->session, index);
    return has_a_row_each(job, ingot_output(job->session.model, index)) ? tensor_row(&tensor, row) : tensor;
}

// Of the first output that holds the classes. Several rows of scores, as a detector has, give a list each.
static json_t *top_classes(const struct job *job, size_t index, size_t row)
{
    ingot_tensor whole = session_output(&job->session, index);
    ingot_tensor scores = output_for(job, index, row);
    int64_t shape[] = {0, (int64_t)class_count(&whole)};
    shape[0] = (int64_t)tensor_count(&scores) / shape[1];
    json_t *rows = best_classes(&(ingot_tensor){scores.type, 2, shape, scores.data},
                                (size_t)job->arguments->top ?: DEFAULT_TOP, job->labels);
    json_t *top = json_incref(shape[0] == 1 ? json_array_get(rows, 0) : rows);
    json_decref(rows);
    return top;
}

// The count of outputs if neither --top nor --labels is given.
static size_t output_with_classes(const struct job *job)
{
    size_t count = ingot_output_count(job->session.model);
    if (job->labels)
        session_check_labels(&job->session, job->labels, job->arguments->labels);
    if (!job->labels && !job->arguments->top)
        return count;
    for (size_t i = 0; i < count; i++) {
        ingot_tensor tensor = session_output(&job->session, i);
        size_t classes = class_count(&tensor);
        bool is_batch = tensor.rank == 1 && has_a_row_each(job, ingot_output(job->session.model, i));
        if (classes && !is_batch && (!job->labels || classes == json_array_size(job->labels)))
            return i;
    }
    stop(EXIT_BAD_DATA, "no output holds scores of classes, so leave out --top and --labels");
}

// Whether every photo gives it the same shape.
static bool has_fixed_shape(const struct job *job, const ingot_port *output)
{
    bool is_fixed = output->kind == INGOT_KIND_TENSOR && output->rank >= 0;
    for (int axis = has_a_row_each(job, output); is_fixed && axis < output->rank; axis++)
        is_fixed = output->shape[axis] >= 0;
    return is_fixed;
}

static json_t *other_outputs(const struct job *job, size_t ranked, size_t row)
{
    json_t *outputs = required(json_object());
    for (size_t i = 0; i < ingot_output_count(job->session.model); i++) {
        if (i == ranked)
            continue;
        const ingot_port *port = ingot_output(job->session.model, i);
        ingot_tensor tensor = output_for(job, i, row);
        json_t *name = json_from_text(port->name), *values = tensor_to_json(&tensor);
        if (job->results.format == RESULTS_CSV && json_is_array(values) && !has_fixed_shape(job, port))
            values = json_in_one_cell(values);
        json_object_set_new(outputs, json_string_value(name), values);
        json_decref(name);
    }
    return outputs;
}

static void stack_outputs(const struct job *job, const struct photo_batch *batch, size_t row)
{
    stacked_add_photo(job->stacked, batch->paths[row]);
    for (size_t i = 0; i < ingot_output_count(job->session.model) && !batch->errors[row]; i++) {
        ingot_tensor tensor = output_for(job, i, row);
        stacked_set_output(job->stacked, i, &tensor);
    }
}

static void add_results(const struct job *job, const struct photo_batch *batch, size_t row, json_t *line)
{
    size_t count = ingot_output_count(job->session.model), ranked = output_with_classes(job);
    if (ranked < count)
        json_object_set_new(line, "top", top_classes(job, ranked, row));
    if (ranked < count && count == 1)
        return;
    if (!job->stacked)
        json_object_set_new(line, "outputs", other_outputs(job, ranked, row));
    for (size_t i = BATCH_CROP; i < BATCH_TENSORS; i++) {
        ingot_tensor values = tensor_row(&batch->tensors[i], row);
        json_object_set_new(line, batch_tensor_names[i], tensor_to_json(&values));
    }
}

// ---- The job ----

// Where sizes vary, a photo may have one that the model cannot take.
static void run_model(struct job *job, struct photo_batch *batch)
{
    check(ingot_set_input(job->session.context, job->input->name, &batch->tensors[BATCH_PIXELS]));
    ingot_status status = ingot_run(job->session.context);
    if (status == INGOT_BAD_INPUT && !job->arguments->preparation->image.height)
        batch->errors[0] = required(strdup(ingot_error_message()));
    else
        check(status);
}

static void run_batch(struct job *job, struct photo_batch *batch)
{
    bool any_is_good = false;
    for (size_t i = 0; i < batch->count; i++)
        any_is_good |= !batch->errors[i];
    if (any_is_good)
        run_model(job, batch);
    if (job->results.is_terminal)
        erase_status();
    for (size_t i = 0; i < batch->count; i++) {
        json_t *line = results_line(batch->paths[i]);
        if (batch->errors[i])
            json_object_set_new(line, "error", json_from_text(batch->errors[i]));
        else
            add_results(job, batch, i, line);
        if (job->stacked)
            stack_outputs(job, batch, i);
        results_write(&job->results, line);
        job->progress.failed += batch->errors[i] != NULL;
    }
    job->progress.done += batch->count;
}

static void report_end(const struct job *job)
{
    const struct progress *progress = &job->progress;
    size_t passed_over = job->batches.walk.passed_over;
    double seconds = seconds_now() - progress->start;
    if (passed_over)
        note("passed over %zu file%s not named as an image", passed_over, passed_over == 1 ? "" : "s");
    if (job->batches.position == 0)
        stop(EXIT_BAD_DATA, "found no photos");
    if (progress->resumed)
        note("%zu had a line in '%s' already", (size_t)progress->resumed, job->results.path);
    note("%zu photo%s in %.1f s, %.1f a second, in batches of %zu", progress->done,
         progress->done == 1 ? "" : "s", seconds, (double)progress->done / seconds, job->batches.size);
    if (progress->failed)
        stop(EXIT_BAD_DATA, "%zu failed; see the lines with \"error\"", progress->failed);
}

void photo_job_run(const struct arguments *arguments, const json_t *labels)
{
    if (arguments->resume && !arguments->output)
        stop(EXIT_BAD_USAGE, "--resume needs -o FILE, the results to go on with");
    struct job job = {.arguments = arguments, .labels = labels};
    job.batches =
        (struct photo_batches){.arguments = arguments, .results = &job.results, .progress = &job.progress};
    photo_batches_load(&job.batches);
    job.session = session_start_for_pixels(arguments, &job.input);
    // The decoding reads none of the other inputs, but a run needs them all.
    for (const struct input_file *file = job.session.files; file < job.session.files + job.session.file_count;
         file++)
        check(ingot_set_input(job.batches.context, file->name, file->tensor));
    choose_batch(&job);
    job.results = results_open(arguments->output, arguments->resume);
    if (job.results.format == RESULTS_NPY || job.results.format == RESULTS_NPZ)
        job.stacked = stacked_create(arguments->output, job.session.model);
    job_record_keep(&job.results, arguments, &job.session, labels);

    progress_start(&job.progress, arguments);
    photo_batches_start(&job.batches);
    for (struct photo_batch *batch; (batch = photo_batches_next(&job.batches)); photo_batch_free(batch)) {
        run_batch(&job, batch);
        progress_draw(&job.progress);
    }
    progress_end(&job.progress);
    photo_batches_end(&job.batches);
    results_close(&job.results);
    if (job.stacked)
        stacked_save_and_free(job.stacked);
    session_end(&job.session);
    report_end(&job);
}
