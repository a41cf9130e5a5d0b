// Uses of the public API. The folder holds model.onnx, perhaps with weights.data, and the feeds of its runs
// as RUN-INPUT.npy; or image.bin; or tensor.bin; or library.so.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ingot/compiled.h>
#include <ingot/explain.h>
#include <ingot/profile.h>

#include "trial.h"

enum { MOST_RUNS = 4, MOST_INPUTS = 4 };

static const char model_path[] = "model.onnx";

// Made by a job's prepare(), and kept.
static ingot_tensor *feeds[MOST_RUNS][MOST_INPUTS];
static ingot_file files[2];
static ingot_model *kept_model;
static ingot_profile *kept_profile;

static ingot_file read_file(const char *path)
{
    struct stat status;
    int descriptor = open(path, O_RDONLY);
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        return (ingot_file){path, NULL, 0};
    void *bytes = malloc((size_t)status.st_size);
    ingot_file file = {path, bytes, (size_t)read(descriptor, bytes, (size_t)status.st_size)};
    close(descriptor);
    return file;
}

static void found_file(const char *path)
{
    ingot_file file = read_file(path);
    found_bytes(file.bytes, file.size);
    free((void *)file.bytes);
}

// ---- Runs ----

static void read_files(void)
{
    if (files[0].name)
        return;
    files[0] = read_file(model_path);
    files[1] = read_file("weights.data");
    for (int i = 0; i < MOST_RUNS * MOST_INPUTS; i++) {
        char path[32];
        snprintf(path, sizeof path, "%d-%d.npy", i / MOST_INPUTS, i % MOST_INPUTS);
        ingot_tensor_read(path, &feeds[i / MOST_INPUTS][i % MOST_INPUTS]);
    }
}

static void keep_model(void)
{
    read_files();
    RETRIED(ingot_load(model_path, &options, &kept_model));
}

// An input that is a sequence gets one item.
static void run_once(ingot_model *model, ingot_context *context, ingot_tensor **inputs, bool takes)
{
    for (size_t i = 0; i < ingot_input_count(model); i++) {
        const ingot_port *port = ingot_input(model, i);
        static const int64_t one = 1;
        ingot_tensor sequence = {INGOT_SEQUENCE, 1, &one, inputs[i]};
        RETRIED(
            ingot_set_input(context, port->name, port->kind == INGOT_KIND_TENSOR ? inputs[i] : &sequence));
    }
    RETRIED(ingot_run(context));
    for (size_t i = 0; i < ingot_output_count(model); i++) {
        ingot_tensor output;
        RETRIED((takes ? ingot_take_output : ingot_get_output)(context, i, &output));
        found_tensor(&output);
        ingot_free(takes ? output.data : NULL);
    }
}

static void run_all(ingot_model *model)
{
    ingot_context *context;
    RETRIED(ingot_context_create(model, &context));
    for (int run = 0; run < MOST_RUNS && feeds[run][0]; run++)
        run_once(model, context, feeds[run], run % 2);
    ingot_context_free(context);
}

static void run(void)
{
    trial_arm();
    run_all(kept_model);
}

static void specialise(void)
{
    ingot_model *model;
    RETRIED(ingot_load(model_path, &options, &model));
    trial_arm();
    run_all(model);
    ingot_model_free(model);
}

// ---- Loads ----

// A load that got by without some allocation must have made a model that works.
static void finish_load(ingot_status status, ingot_model *model)
{
    if (!succeeded(status, "a load")) {
        if (model)
            trial_fail("a load failed", "but gave a model");
        trial_give_up();
        return;
    }
    trial_disarm();
    found_bytes(ingot_model_description(model), strlen(ingot_model_description(model)));
    run_all(model);
    ingot_model_free(model);
}

static void load_path(void)
{
    ingot_model *model;
    trial_arm();
    ingot_status status = ingot_load(model_path, &options, &model);
    finish_load(status, model);
}

static void load_tiny_model(void)
{
    ingot_model *model;
    trial_arm();
    RETRIED(ingot_load("tiny/model.onnx", &options, &model));
    ingot_model_free(model);
}

static void load_bytes(void)
{
    ingot_model *model;
    trial_arm();
    ingot_status status = ingot_load_bytes(files[0].bytes, files[0].size, &options, &model);
    finish_load(status, model);
}

static void load_files(void)
{
    ingot_model *model;
    trial_arm();
    ingot_status status = ingot_load_files(files, files[1].bytes ? 2 : 1, &options, &model);
    finish_load(status, model);
}

static void load_with_a_cold_cache(void)
{
    static char setting[64];
    static int serial;
    snprintf(setting, sizeof setting, "INGOT_CACHE_DIR=/proc/self/cwd/cache-%d", serial++);
    putenv(setting);
    load_path();
}

static void open_library(void)
{
    ingot_model *model;
    char *stats;
    trial_arm();
    RETRIED(ingot_load_compiled("./library.so", &options, &model));
    run_all(model);
    RETRIED(ingot_model_stats(model, &stats));
    found_text(stats);
    ingot_model_free(model);
}

// ---- Reports ----

static void stats(void)
{
    char *text;
    trial_arm();
    RETRIED(ingot_model_stats(kept_model, &text));
    found_text(text);
}

// Such a call leaves nothing that a second one could use.
static void finish_report(ingot_status status, char **text)
{
    if (succeeded(status, "a report"))
        found_text(*text);
    else
        trial_give_up();
}

static void inspect(void)
{
    char *text;
    trial_arm();
    finish_report(ingot_inspect(model_path, &options, &text), &text);
}

static void image_input(void)
{
    char *text;
    trial_arm();
    finish_report(ingot_image_input(model_path, &options, &text), &text);
}

static void explain(void)
{
    char *text;
    trial_arm();
    finish_report(ingot_explain(model_path, &options, true, &text), &text);
}

static void take_drawing(void *argument, const char *name, const char *text)
{
    (void)argument, (void)name;
    found_bytes(text, strlen(text));
}

static void draw(void)
{
    ingot_draw_options drawing = {sizeof drawing, .around = "y", .fold_depth = 1};
    char *text;
    trial_arm();
    if (!succeeded(ingot_draw_passes(model_path, &options, &drawing, take_drawing, NULL),
                   "drawing the passes"))
        trial_give_up();
    else
        finish_report(
            ingot_draw(model_path, &options, &(ingot_draw_options){sizeof drawing, .as_text = true}, &text),
            &text);
}

static void check(void)
{
    ingot_named_tensor input = {"x", *feeds[0][0]};
    char *text;
    trial_arm();
    const ingot_expected expected = {
        NULL, (ingot_named_tensor[]){input, {"output_0", input.tensor}, {"stray", input.tensor}}, 3};
    finish_report(
        ingot_check_against(model_path, &options, &input, 1, &expected, INGOT_DEFAULT_TOLERANCE, &text),
        &text);
}

// ---- Profiles ----

static ingot_profile *record_runs(void)
{
    ingot_profiler *profiler;
    ingot_profile *profile = NULL;
    RETRIED(ingot_profiler_start(NULL, &profiler));
    ingot_span span = ingot_event_begin(INGOT_DEFAULT_LEVEL);
    run_all(kept_model);
    ingot_event_end_copy(span, "caf\xc3\xa9 \xff", INGOT_DEFAULT_TYPE, INGOT_DEFAULT_ROLE);
    succeeded(ingot_profiler_stop(profiler, &profile), "ingot_profiler_stop");
    return profile;
}

// Events may be lost for lack of memory, but then the profile says so.
static void record(void)
{
    static size_t event_count;
    trial_arm();
    ingot_profile *profile = record_runs();
    event_count = event_count ?: ingot_profile_event_count(profile);
    if (profile && ingot_profile_event_count(profile) + ingot_profile_dropped_count(profile) < event_count)
        trial_fail("events were lost", "without a word");
    ingot_profile_free(profile);
}

static void keep_profile(void)
{
    keep_model();
    kept_profile = record_runs();
}

static void report_profile(void)
{
    ingot_report_options report = {sizeof report, .no_ceilings = true};
    char *text;
    trial_arm();
    RETRIED(ingot_profile_json(kept_profile, &report, &text));
    found_text(text);
    RETRIED(ingot_profile_summary(kept_profile, &report, &text));
    found_text(text);
    // In memory, since waiting for a disk at each trial would take long.
    char path[32];
    int descriptor = memfd_create("trace", 0);
    snprintf(path, sizeof path, "/dev/fd/%d", descriptor);
    RETRIED(ingot_profile_export_trace(kept_profile, path));
    trial_disarm();
    found_file(path);
    close(descriptor);
}

// ---- Tensors and images ----

static void copy_tensor_file(void)
{
    ingot_tensor *tensor;
    trial_arm();
    RETRIED(ingot_tensor_read("tensor.bin", &tensor));
    RETRIED(ingot_tensor_write("copy.npy", tensor));
    trial_disarm();
    found_tensor(tensor);
    ingot_free(tensor);
    found_file("copy.npy");
    unlink("copy.npy");
}

static const ingot_image image = {.kind = INGOT_IMAGE_FILE, .name = "image.bin"};
static const ingot_image_options image_options = {sizeof image_options, .height = 8, .width = 8,
                                                  .type = INGOT_UINT8};

static void decode(void)
{
    uint8_t pixels[3 * 8 * 8];
    ingot_placement placement;
    trial_arm();
    RETRIED(ingot_image_place(&image, &image_options, NULL, &placement));
    RETRIED(ingot_image_decode(&image, &image_options, NULL, pixels, sizeof pixels, NULL));
    found_bytes(&placement.crop, sizeof placement.crop);
    found_bytes(pixels, sizeof pixels);
}

// Whether the pass got to its end. An image that could not be decoded is listed in its batch.
static bool make_a_pass(const ingot_loader *loader)
{
    ingot_epoch *epoch;
    RETRIED(ingot_epoch_start(loader, 0, &epoch));
    bool is_whole = true;
    for (ingot_batch *batch;
         is_whole && (is_whole = succeeded(ingot_epoch_next(epoch, &batch), "a batch")) && batch;) {
        for (size_t i = 0; i < batch->failure_count; i++)
            if (batch->failures[i].status != INGOT_NO_MEMORY)
                trial_fail("an image failed", batch->failures[i].message);
        is_whole = !batch->failure_count;
        if (is_whole)
            found_tensor(&batch->images);
        ingot_batch_free(batch);
    }
    ingot_epoch_free(epoch);
    return is_whole;
}

static void load_images(void)
{
    ingot_loader_options loading = {sizeof loading, .batch_size = 2, .shuffle = true, .threads = 2};
    ingot_loader *loader;
    trial_arm();
    RETRIED(ingot_loader_create((ingot_image[]){image, image, image}, 3, &image_options, &loading, &loader));
    if (!make_a_pass(loader))
        trial_give_up();
    ingot_loader_free(loader);
}

const struct job jobs[] = {
    {"load", read_files, load_path, NULL},
    {"load-tiny", NULL, load_tiny_model, NULL},
    {"load-beyond-tiny", read_files, load_path, "load-tiny"},
    {"load-bytes", read_files, load_bytes, "load"},
    {"load-files", read_files, load_files, "load"},
    {"load-cold", read_files, load_with_a_cold_cache, "load"},
    {"run", keep_model, run, NULL},
    {"specialise", read_files, specialise, "load"},
    {"library", read_files, open_library, NULL},
    {"stats", keep_model, stats, NULL},
    {"inspect", NULL, inspect, "load"},
    {"image-input", NULL, image_input, NULL},
    {"explain", NULL, explain, "load"},
    {"draw", NULL, draw, "load"},
    {"check", read_files, check, "load"},
    {"record", keep_model, record, NULL},
    {"profile", keep_profile, report_profile, NULL},
    {"tensor", NULL, copy_tensor_file, NULL},
    {"decode", NULL, decode, NULL},
    {"loader", NULL, load_images, NULL},
    {NULL, NULL, NULL, NULL},
};
