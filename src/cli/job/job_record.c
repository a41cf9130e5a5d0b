// Describes a job in JSON, with hashes in place of what is large. Speed's options and the photos are left
// out.
#include "job/job_record.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <ingot/output.h>
#include <xxhash.h>

#include "files/output_files.h"
#include "session/classes.h"

static json_t *hash_to_json(uint64_t hash)
{
    return json_sprintf("%016" PRIx64, hash);
}

static uint64_t hash_file(const char *path)
{
    FILE *stream = fopen(path, "re");
    char chunk[1 << 16];
    uint64_t hash = 0;
    while (stream && !feof(stream) && !ferror(stream))
        hash = XXH3_64bits_withSeed(chunk, fread(chunk, 1, sizeof chunk, stream), hash);
    if (!stream || ferror(stream))
        stop_unreadable(path);
    fclose(stream);
    return hash;
}

static uint64_t hash_text(const char *text, uint64_t hash)
{
    return XXH3_64bits_withSeed(text, strlen(text), hash);
}

static uint64_t hash_labels(const json_t *labels)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < json_array_size(labels); i++)
        hash = hash_text(json_string_value(json_array_get(labels, i)), hash);
    return hash;
}

static uint64_t hash_elements(const ingot_tensor *tensor)
{
    if (tensor->type != INGOT_STRING)
        return XXH3_64bits(tensor->data, tensor_count(tensor) * ingot_type_size(tensor->type));
    uint64_t hash = 0;
    for (size_t i = 0; i < tensor_count(tensor); i++)
        hash = hash_text(((const char *const *)tensor->data)[i], hash);
    return hash;
}

// A sum, since their order means nothing.
static uint64_t hash_other_inputs(const struct arguments *arguments, const struct session *session)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < session->file_count; i++)
        sum += hash_text(session->files[i].name, hash_file(session->files[i].path));
    for (size_t i = 0; i < arguments->load.constant_count; i++)
        sum += hash_text(arguments->constants[i].name, hash_elements(&arguments->constants[i].tensor));
    return sum;
}

// The model's own file comes first.
static uint64_t hash_external_data(const ingot_model *model)
{
    uint64_t hash = 0;
    for (size_t i = 1; ingot_model_file(model, i); i++)
        hash = XXH3_64bits_withSeed(&hash, sizeof hash, hash_file(ingot_model_file(model, i)));
    return hash;
}

// Messages use the keys. A record from an earlier release lacks the last two.
static json_t *describe_job(const struct arguments *arguments, const struct session *session,
                            const json_t *labels)
{
    char *steps = preparation_steps(arguments->preparation);
    const ingot_image_options *image = &arguments->preparation->image;
    json_int_t top = labels && !arguments->top ? DEFAULT_TOP : arguments->top;
    // A lower precision makes it another model, to a record of any age.
    json_t *job =
        json_pack("{so ss sI so so so s[bb]}", "model",
                  hash_to_json(hash_file(arguments->model) + arguments->load.precision), "preparation", steps,
                  "--top", top, "list of labels", hash_to_json(hash_labels(labels)), "value of an input",
                  hash_to_json(hash_other_inputs(arguments, session)), "model, whose external data differs",
                  hash_to_json(hash_external_data(session->model)), "preparation, which rounds otherwise",
                  image->center_rounds_down, image->horizontal_first);
    free(steps);
    return required(job);
}

static void compare_jobs(const char *results, const char *record, json_t *job)
{
    json_t *earlier = json_load_file(record, 0, NULL), *value = NULL;
    if (!earlier)
        note("cannot read '%s', so the earlier lines are taken to be from the same model and flags", record);
    const char *key = NULL;
    json_object_foreach(earlier, key, value)
    {
        if (!json_equal(value, json_object_get(job, key)))
            stop(EXIT_BAD_USAGE,
                 "cannot resume: '%s' was made with another %s; write to a new file, or remove '%s' to go on "
                 "all the same",
                 results, key, record);
    }
    json_decref(earlier);
}

void job_record_keep(const struct results_file *results, const struct arguments *arguments,
                     const struct session *session, const json_t *labels)
{
    char *path = results->is_regular_file ? realpath(results->path, NULL) : NULL;
    if (!path)
        return;
    const char *name = strrchr(path, '/') + 1;
    char *record = format_text("%.*s.%s.job", (int)(name - path), path, name);
    json_t *job = describe_job(arguments, session, labels);
    if (results->earlier_count)
        compare_jobs(results->path, record, job);
    char *text = json_to_text(job, 2);
    clear_detour(record);
    if (ingot_file_write(record, text, strlen(text)) != INGOT_OK)
        note("cannot write '%s', so --resume will not notice another model or other flags", record);
    free(text);
    json_decref(job);
    free(record);
    free(path);
}
