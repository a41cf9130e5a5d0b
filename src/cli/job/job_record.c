// Describes a job in JSON, with hashes in place of what is large. Speed's options and the photos are left
// out.
#include "job/job_record.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <xxhash.h>

#include "files/lines.h"
#include "files/output_files.h"

static const char labels_key[] = "list of labels", softmax_key[] = "choice of --softmax";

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
static uint64_t hash_other_inputs(const struct session *session)
{
    const struct arguments *arguments = session->arguments;
    uint64_t sum = 0;
    for (size_t i = 0; i < session->input_count; i++)
        sum += hash_text(session->inputs[i].name, hash_file(session->paths[i]));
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

// A square centre that fills the resized image has one spelling, in a record of any age.
static json_t *in_one_spelling(const char *steps)
{
    static const char covered[] = "resized to cover, centre ";
    char *rest = NULL;
    long height =
        strncmp(steps, covered, strlen(covered)) == 0 ? strtol(steps + strlen(covered), &rest, 10) : 0;
    if (height && *rest && height == strtol(rest + 1, NULL, 10))
        return json_sprintf("short side to %ld%s", height, strchr(steps, ','));
    return json_string(steps);
}

// 0 for none, -1 for the last axis, or else the axis.
static int softmax_code(const struct arguments *arguments)
{
    return arguments->softmax_axis ?: -arguments->softmax;
}

// Messages use the keys. A record from release 0.1.0 lacks the last three.
static json_t *describe_job(const struct session *session, const struct ranking *ranking)
{
    const struct arguments *arguments = session->arguments;
    const json_t *input = arguments->image_input, *options = json_object_get(input, "options");
    // A lower precision makes it another model, to a record of any age.
    return required(
        json_pack("{so so sI so so so s[OO] si}", "model",
                  hash_to_json(hash_file(arguments->model) + arguments->load.precision), "preparation",
                  json_sprintf("%s; %s", text_at(input, "geometry"), text_at(input, "colours")), "--top",
                  (json_int_t)ranking->top, labels_key, hash_to_json(hash_labels(ranking->labels)),
                  "value of an input", hash_to_json(hash_other_inputs(session)),
                  "model, whose external data differs", hash_to_json(hash_external_data(session->model)),
                  "preparation, which rounds otherwise", json_object_get(options, "center_rounds_down"),
                  json_object_get(options, "horizontal_first"), softmax_key, softmax_code(arguments)));
}

// The file's lines as they stand, if each holds the label of its place. Release 0.1.0 took them so, with any
// number in front.
static json_t *whole_lines(const struct ranking *ranking)
{
    struct stat status;
    json_t *whole = required(json_array());
    if (stat(ranking->file, &status) != 0 || !S_ISREG(status.st_mode))
        return whole;
    struct lines lines = lines_open(ranking->file);
    for (size_t i = 0; i < json_array_size(ranking->labels); i++) {
        const char *line = lines_next(&lines, true);
        if (line && strstr(line, json_string_value(json_array_get(ranking->labels, i))))
            json_array_append_new(whole, json_string(line));
    }
    lines_close(&lines);
    return whole;
}

// The rest of a job names its classes as its first lines do. They have no labels if none were found then.
static void keep_earlier_labels(const json_t *earlier, struct ranking *ranking)
{
    uint64_t hash = strtoull(text_at(earlier, labels_key), NULL, 16);
    if (!earlier || !ranking->labels || hash == hash_labels(ranking->labels))
        return;
    json_auto_t *labels = ranking->is_asked ? whole_lines(ranking) : NULL;
    if (hash == hash_labels(labels) && (hash || !ranking->is_asked)) {
        json_decref(ranking->labels);
        ranking->labels = json_incref(labels);
    }
}

void job_record_keep(const struct results_file *results, const struct session *session,
                     struct ranking *ranking)
{
    AUTO_FREE char *path = results->is_regular_file ? realpath(results->path, NULL) : NULL;
    if (!path)
        return;
    const char *name = strrchr(path, '/') + 1;
    AUTO_FREE char *record = format_text("%.*s.%s.job", (int)(name - path), path, name);
    json_auto_t *earlier = results->earlier_count ? json_load_file(record, 0, NULL) : NULL;
    if (results->earlier_count && !earlier)
        note("cannot read '%s', so the earlier lines are taken to be from the same model and flags", record);
    json_object_set_new(earlier, "preparation", in_one_spelling(text_at(earlier, "preparation")));
    json_object_update_missing_new(earlier, json_pack("{si}", softmax_key, 0));
    keep_earlier_labels(earlier, ranking);

    json_auto_t *job = describe_job(session, ranking);
    const char *key;
    json_t *value;
    json_object_foreach (earlier, key, value) {
        if (!json_equal(value, json_object_get(job, key)))
            stop(EXIT_BAD_USAGE,
                 "cannot resume: '%s' was made with another %s; write to a new file, or remove '%s' to go on "
                 "all the same",
                 results->path, key, record);
    }
    remove_link_or_device(record);
    if (save_text(record, json_to_text(job, 2)) != INGOT_OK)
        note("cannot write '%s', so --resume will not notice another model or other flags", record);
}
