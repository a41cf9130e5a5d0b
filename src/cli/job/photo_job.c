// Runs the model on each batch of a job, and turns its outputs into a line for each photo.
#include "job/photo_job.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "files/csv.h"
#include "job/job_record.h"
#include "job/output_folder.h"
#include "job/photo_batches.h"
#include "job/stacked_outputs.h"
#include "session/softmax.h"

enum { DEFAULT_BATCH = 8 };

struct job {
    const struct arguments *arguments;
    struct ranking *ranking;
    struct session *session; // the model itself, which takes pixels
    const ingot_port *input;
    bool sizes_vary;
    size_t ranked; // the output of the last run whose classes are ranked, or else the count of outputs
    struct results_file results;
    struct stacked_outputs *stacked; // for a .npy or .npz, which then gets the outputs in place of the lines
    bool fills_folder;               // which does likewise
    struct progress progress;
    struct photo_batches batches;
};

bool is_photo_job(const struct arguments *arguments)
{
    size_t photos = arguments->photo_count;
    for (size_t i = 0; i < photos; i++)
        if (arguments->photos[i].kind != OPERAND_PHOTO)
            return true;
    bool has_job_option = arguments->given_groups & JOB_OPTIONS;
    if (has_job_option && !photos)
        stop(EXIT_BAD_USAGE, "--batch, --shard, --resume and --format need photos, a folder or a list");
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
    for (size_t i = 0; i < ingot_output_count(job->session->model); i++)
        if (!has_a_row_each(job, ingot_output(job->session->model, i)))
            return ingot_output(job->session->model, i);
    return NULL;
}

static void choose_batch(struct job *job)
{
    const struct arguments *arguments = job->arguments;
    size_t fixed = (size_t)number_at(arguments->image_input, "batch"), asked = (size_t)arguments->batch;
    const ingot_port *mixed = output_without_rows(job);
    // Another input may have a batch axis too.
    bool is_alone = mixed || job->sizes_vary || job->session->input_count;
    size_t size = fixed ?: asked ?: is_alone ? 1 : DEFAULT_BATCH;
    if (fixed && asked && asked != fixed)
        stop(EXIT_BAD_USAGE, "input '%s' has a fixed batch of %zu, but got --batch %zu", job->input->name,
             fixed, asked);
    if (size > 1 && mixed)
        stop(EXIT_BAD_USAGE, "output '%s' has no row for each photo, so the batch must be 1, not %zu",
             mixed->name, size);
    if (size > 1 && job->sizes_vary)
        stop(EXIT_BAD_USAGE, "each photo gets a size of its own, so a batch of %zu needs a --size", size);
    job->batches.size = size;
    job->batches.is_fixed = fixed;
}

// ---- Lines ----

static ingot_tensor output_for(const struct job *job, size_t index, size_t row)
{
    const ingot_tensor *tensor = &job->session->outputs[index].tensor;
    return has_a_row_each(job, ingot_output(job->session->model, index)) ? tensor_row(tensor, row) : *tensor;
}

// Several rows of scores, as a detector has, give a list each.
static json_t *top_classes(const struct job *job, size_t index, size_t row)
{
    ingot_tensor scores = output_for(job, index, row);
    json_auto_t *rows =
        best_classes(job->ranking, &scores, class_count(&job->session->outputs[index].tensor));
    return json_incref(json_array_size(rows) == 1 ? json_array_get(rows, 0) : rows);
}

// The first that has a class for each label, or else the first with any.
static size_t output_with_classes(const struct job *job)
{
    size_t count = ingot_output_count(job->session->model), first = count;
    for (size_t i = 0; i < count; i++) {
        const ingot_tensor *tensor = &job->session->outputs[i].tensor;
        bool is_batch = tensor->rank == 1 && has_a_row_each(job, ingot_output(job->session->model, i));
        if (!is_ranked(job->ranking, tensor) || is_batch)
            continue;
        if (class_count(tensor) == json_array_size(job->ranking->labels))
            return i;
        first = first < count ? first : i;
    }
    if (first == count)
        stop(EXIT_BAD_DATA, "no output holds scores of classes, so leave out --top and --labels");
    return first;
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
    for (size_t i = 0; i < ingot_output_count(job->session->model); i++) {
        if (i == ranked)
            continue;
        const ingot_port *port = ingot_output(job->session->model, i);
        ingot_tensor tensor = output_for(job, i, row);
        json_auto_t *values =
            (job->results.format == RESULTS_TABLE ? view_of_output : tensor_to_json)(&tensor);
        bool is_one_cell =
            job->results.format == RESULTS_CSV && json_is_array(values) && !has_fixed_shape(job, port);
        put_member(outputs, port->name, is_one_cell ? json_in_one_cell(values) : json_incref(values));
    }
    return outputs;
}

static void stack_outputs(const struct job *job, const struct photo_batch *batch, size_t row)
{
    stacked_add_photo(job->stacked, batch->paths[row]);
    for (size_t i = 0; i < ingot_output_count(job->session->model) && !batch->errors[row]; i++) {
        ingot_tensor tensor = output_for(job, i, row);
        stacked_set_output(job->stacked, i, &tensor);
    }
}

static json_t *save_in_folder(const struct job *job, const char *photo, size_t row)
{
    size_t count = ingot_output_count(job->session->model);
    AUTO_FREE ingot_named_tensor *outputs = allocate(count, sizeof *outputs);
    for (size_t i = 0; i < count; i++)
        outputs[i] = (ingot_named_tensor){job->session->outputs[i].name, output_for(job, i, row)};
    AUTO_FREE char *path = output_folder_save(job->arguments, photo, outputs, count);
    return json_from_text(strrchr(path, '/') + 1);
}

static void add_results(const struct job *job, const struct photo_batch *batch, size_t row, json_t *line)
{
    size_t count = ingot_output_count(job->session->model), ranked = job->ranked;
    if (ranked < count)
        json_object_set_new(line, "top", top_classes(job, ranked, row));
    if (job->fills_folder)
        json_object_set_new(line, "saved", save_in_folder(job, batch->paths[row], row));
    if (ranked < count && count == 1)
        return;
    if (job->results.format == RESULTS_TABLE || !(job->stacked || job->fills_folder))
        json_object_set_new(line, "outputs", other_outputs(job, ranked, row));
    for (size_t i = BATCH_CROP; i < BATCH_TENSORS; i++) {
        ingot_tensor values = tensor_row(ingot_value_tensor(batch->values[i]), row);
        json_object_set_new(line, batch_tensor_names[i], tensor_to_json(&values));
    }
}

// ---- The job ----

// Where sizes vary, a photo may have one that the model cannot take.
static void run_model(struct job *job, struct photo_batch *batch)
{
    const ingot_tensor *pixels = ingot_value_tensor(batch->values[BATCH_PIXELS]);
    check(ingot_set_input(job->session->context, job->input->name, pixels));
    ingot_status status = ingot_run(job->session->context);
    if (status == INGOT_BAD_INPUT && job->sizes_vary) {
        batch->errors[0] = required(strdup(ingot_error_message()));
        return;
    }
    check(status);
    size_t count = ingot_output_count(job->session->model);
    ranking_fit(job->ranking, session_outputs(job->session), count);
    size_t scores = job->arguments->softmax
                        ? apply_softmax(job->session, job->ranking, pixels->rank == 4 ? pixels->shape[0] : 1)
                        : count;
    job->ranked = !job->ranking->top ? count : scores < count ? scores : output_with_classes(job);
    if (!job->results.view.width) // the labels are settled only now
        job->results.view = view_create(job->ranking->labels);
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
        note("passed over %zu file%s not named as an image", passed_over, plural(passed_over));
    if (job->batches.walk.found == 0)
        stop(EXIT_BAD_DATA, "found no photos");
    if (progress->resumed)
        note("%zu had a line in '%s' already", (size_t)progress->resumed, job->results.path);
    note("%zu photo%s in %.1f s, %.1f a second, in batches of %zu", progress->done, plural(progress->done),
         seconds, (double)progress->done / seconds, job->batches.size);
    if (progress->failed)
        stop(EXIT_BAD_DATA, "%zu failed; see the lines with \"error\"", progress->failed);
}

// For people, unless a program reads it.
static enum result_format printed_format(const struct arguments *arguments)
{
    return arguments->format
               ?: arguments->json || !isatty(STDOUT_FILENO) ? RESULTS_JSON_LINES
                                                            : RESULTS_TABLE;
}

static void open_results(struct job *job, const char *path)
{
    const struct arguments *arguments = job->arguments;
    job->results = results_open(path, arguments->resume, printed_format(arguments));
    if (path && !job->results.path)
        job->stacked = stacked_create(path, job->session->model);
    job_record_keep(&job->results, job->session, job->ranking);
}

void photo_job_run(const struct arguments *arguments, struct ranking *ranking)
{
    if (arguments->resume && !arguments->output)
        stop(EXIT_BAD_USAGE, "--resume needs -o FILE, the results to go on with");
    enum result_format named = result_format_of(arguments->output);
    if (arguments->format && arguments->output && named != RESULTS_NPY && named != RESULTS_NPZ)
        stop(EXIT_BAD_USAGE, "--format is for what is printed; the name after -o gives the format of a file");
    struct job job = {arguments, ranking, .fills_folder = names_a_folder(arguments->output)};
    job.sizes_vary = !count_at(json_object_get(arguments->image_input, "options"), "size");
    job.session = session_start_for_pixels(arguments);
    job.input = needed_input(job.session->model, text_at(arguments->image_input, "name"));
    job.batches =
        (struct photo_batches){.session = job.session, .results = &job.results, .progress = &job.progress};
    choose_batch(&job);
    AUTO_FREE char *in_folder = job.fills_folder ? output_folder_open(arguments) : NULL;
    open_results(&job, in_folder ?: arguments->output);

    photo_batches_start(&job.batches);
    progress_start(&job.progress, arguments);
    for (struct photo_batch *batch; (batch = photo_batches_next(&job.batches)); photo_batch_free(batch)) {
        run_batch(&job, batch);
        progress_draw(&job.progress);
    }
    progress_end(&job.progress);
    photo_batches_end(&job.batches);
    results_close(&job.results);
    if (job.stacked)
        stacked_save_and_free(job.stacked);
    session_end(job.session);
    report_end(&job);
}
