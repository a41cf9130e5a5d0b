// Every option, and how its value is read.
#include "arguments/options.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define UNUSED __attribute__((unused))

enum { LARGEST_BATCH = 4096, MOST_ITEMS = 1 << 20, MOST_CALLERS = 1024 };

static _Noreturn void refuse(const struct option_row *row, const char *expected, const char *value)
{
    stop(EXIT_BAD_USAGE, "--%s expects %s, but got '%s'", row->name, expected, value);
}

// ---- Options that set one field ----

// It does not compile unless the field has that type.
#define FIELD(type, field) \
    .offset = _Generic((struct arguments){0}.field, __typeof__(type) : offsetof(struct arguments, field))

#define SWITCH(field) .apply = set_switch, FIELD(int, field)
#define TEXT(field) .apply = set_text, FIELD(const char *, field)
#define PATH(field) .apply = set_path, FIELD(const char *, field)
#define INTEGER(field, from, to) .apply = set_integer, FIELD(int, field), .least = (from), .most = (to)

static void *field_of(const struct option_row *row, struct arguments *arguments)
{
    return (char *)arguments + row->offset;
}

static void set_switch(const struct option_row *row, struct arguments *arguments, char *value UNUSED)
{
    *(int *)field_of(row, arguments) = true;
}

static void set_text(const struct option_row *row, struct arguments *arguments, char *value)
{
    *(const char **)field_of(row, arguments) = value;
}

static void set_path(const struct option_row *row, struct arguments *arguments, char *value)
{
    if (!*value)
        stop(EXIT_BAD_USAGE, "--%s expects a path, but got nothing", row->name);
    set_text(row, arguments, value);
}

static void set_integer(const struct option_row *row, struct arguments *arguments, char *value)
{
    AUTO_FREE char *option = format_text("--%s", row->name);
    *(int *)field_of(row, arguments) = (int)parse_integer(option, value, row->least, row->most);
}

// ---- Options with a form of their own ----

static void set_seconds(const struct option_row *row, struct arguments *arguments, char *value)
{
    char *end = NULL;
    arguments->seconds = strtod(value, &end);
    if (*end || !isfinite(arguments->seconds) || arguments->seconds <= 0)
        refuse(row, "a positive number", value);
}

static void set_tolerance(const struct option_row *row, struct arguments *arguments, char *value)
{
    char *end = NULL;
    arguments->tolerance = strtod(value, &end);
    if (*end || end == value || !(arguments->tolerance >= 0 && arguments->tolerance < 1))
        refuse(row, "a number from 0 to below 1", value);
}

// Such as 512M, 1.5G or 2GiB. Every unit is a power of 1024.
static void set_max_run_bytes(const struct option_row *row, struct arguments *arguments, char *value)
{
    static const char units[] = "KMGT";
    char *rest = NULL;
    double bytes = strtod(value, &rest);
    const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    if (unit) {
        bytes = ldexp(bytes, 10 * (int)(unit + 1 - units));
        rest += strcasecmp(rest + 1, "iB") == 0 ? 2 : 1;
    }
    if (!isdigit((unsigned char)*value) || (*rest && strcasecmp(rest, "B") != 0) || bytes >= 0x1p63)
        refuse(row, "a size such as 65536, 512M or 1.5G", value);
    arguments->load.max_run_bytes = (size_t)ceil(bytes);
}

// The value's place among the names, which end in NULL.
static int choose(const struct option_row *row, const char *value, const char *expected, const char **names)
{
    for (int place = 0; names[place]; place++)
        if (strcmp(value, names[place]) == 0)
            return place;
    refuse(row, expected, value);
}

static void set_precision(const struct option_row *row, struct arguments *arguments, char *value)
{
    arguments->load.precision =
        choose(row, value, "exact, int8 or bfloat16", (const char *[]){"exact", "int8", "bfloat16", NULL});
}

static void set_format(const struct option_row *row, struct arguments *arguments, char *value)
{
    static const enum result_format formats[] = {RESULTS_TABLE, RESULTS_CSV, RESULTS_JSON_LINES};
    arguments->format =
        formats[choose(row, value, "table, csv or jsonl", (const char *[]){"table", "csv", "jsonl", NULL})];
}

static void set_softmax_axis(const struct option_row *row UNUSED, struct arguments *arguments, char *value)
{
    arguments->softmax_axis = (int)parse_integer("--softmax-axis", value, 1, INT_MAX - 1);
    arguments->softmax = true;
}

static void set_fold(const struct option_row *row UNUSED, struct arguments *arguments, char *value)
{
    arguments->drawing.fold_depth = (int)parse_integer("--fold", value, 0, INT_MAX) ?: INGOT_FOLD_NONE;
}

static void set_optimize(const struct option_row *row UNUSED, struct arguments *arguments, char *value)
{
    arguments->load.no_optimize = parse_integer("-O", value, 0, 1) == 0;
}

// Cuts the value in two at `separator`, which is NULL if it has none, and returns the second part.
static const char *cut_at(const struct option_row *row, const char *value, char *separator)
{
    if (!separator || separator == value)
        stop(EXIT_BAD_USAGE, "expected --%s %s, but got '%s'", row->name, row->value, value);
    *separator = '\0';
    return separator + 1;
}

static void set_shard(const struct option_row *row, struct arguments *arguments, char *value)
{
    const char *second = cut_at(row, value, strchr(value, '/'));
    int64_t count = parse_integer("the N of --shard I/N", second, 1, INT_MAX);
    arguments->shard = (size_t)parse_integer("the I of --shard I/N", value, 0, count - 1);
    arguments->shard_count = (size_t)count;
}

static void add_list(const struct option_row *row UNUSED, struct arguments *arguments, char *value)
{
    arguments->operands[arguments->operand_count++] = (struct operand){OPERAND_LIST, .path = value};
}

static void add_dim(const struct option_row *row, struct arguments *arguments, char *value)
{
    int64_t size = parse_integer("--dim", cut_at(row, value, strchr(value, '=')), 0, INT_MAX);
    arguments->dims[arguments->load.dim_count++] = (ingot_dim_size){value, size};
}

// A number, a bool or a list of them. The C API converts it to the input's type. Its type is undefined for
// any other value.
static ingot_tensor constant_from_json(json_t *value)
{
    json_auto_t *list = json_is_array(value) ? json_incref(value) : required(json_pack("[O]", value));
    size_t count = json_array_size(list);
    ingot_tensor tensor = {INGOT_INT64, json_is_array(value), NULL, allocate(count, sizeof(double))};
    tensor.shape = memcpy(allocate(1, sizeof(int64_t)), &(int64_t){(int64_t)count}, sizeof(int64_t));
    for (size_t i = 0; i < count; i++)
        tensor.type = json_is_real(json_array_get(list, i)) ? INGOT_FLOAT64 : tensor.type;
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_array_get(list, i);
        if (!json_is_number(item) && !json_is_boolean(item))
            return (ingot_tensor){0};
        if (tensor.type == INGOT_FLOAT64)
            ((double *)tensor.data)[i] = json_is_true(item) ? 1 : json_number_value(item);
        else
            ((int64_t *)tensor.data)[i] = json_is_true(item) ? 1 : json_integer_value(item);
    }
    return tensor;
}

static void add_constant(const struct option_row *row, struct arguments *arguments, char *value)
{
    const char *text = cut_at(row, value, strchr(value, '='));
    json_auto_t *json = json_loads(text, JSON_DECODE_ANY, NULL);
    ingot_tensor *file = NULL;
    if (!json && access(text, F_OK) == 0)
        check(ingot_tensor_read(text, &file));
    ingot_tensor tensor = json ? constant_from_json(json) : file ? *file : (ingot_tensor){0};
    if (tensor.type == INGOT_UNDEFINED)
        refuse(row, "a number, true, false, a list such as [1,2] or a file", text);
    arguments->constants[arguments->load.constant_count++] = (ingot_named_tensor){value, tensor};
}

// A node's name may hold '=', and a device's may not.
static void add_pin(const struct option_row *row, struct arguments *arguments, char *value)
{
    const char *device = cut_at(row, value, strrchr(value, '='));
    arguments->pins[arguments->load.pin_count++] = (ingot_pin){value, device};
}

// ---- Images. The C API lays these over the config's preparation. ----

// Up to `most` of them, each perhaps a fraction such as 1/255. Returns their count, or 0 for any other text.
static int parse_numbers(const char *text, double *numbers, int most)
{
    for (int count = 0; count < most;) {
        char *end = NULL;
        double number = strtod(text, &end);
        if (end != text && *end == '/')
            number /= strtod(text = end + 1, &end);
        if (end == text || !isfinite(number) || (*end && *end != ','))
            return 0;
        numbers[count++] = number;
        if (!*end)
            return count;
        text = end + 1;
    }
    return 0;
}

// Likewise, for whole numbers from `least` on, which an 'x' may also separate.
static int parse_sizes(const char *text, int *sizes, int most, int least)
{
    for (int count = 0; count < most;) {
        char *end = NULL;
        long size = strtol(text, &end, 10);
        if (end == text || size < least || size > INT_MAX || (*end && !strchr(",x", *end)))
            return 0;
        sizes[count++] = (int)size;
        if (!*end)
            return count;
        text = end + 1;
    }
    return 0;
}

static void parse_channels(const struct option_row *row, const char *value, double numbers[3])
{
    int count = parse_numbers(value, numbers, 3);
    if (count != 1 && count != 3)
        refuse(row, "one number, or three with commas between", value);
    if (count == 1)
        numbers[1] = numbers[2] = numbers[0];
}

static void set_size(const struct option_row *row, struct arguments *arguments, char *value)
{
    int sides[2], count = parse_sizes(value, sides, 2, 1);
    if (!count)
        refuse(row, "a side or HEIGHTxWIDTH", value);
    arguments->image.height = sides[0];
    arguments->image.width = sides[count - 1];
}

static void set_short_side(const struct option_row *row, struct arguments *arguments, char *value)
{
    int sides[2] = {0};
    if (!parse_sizes(value, sides, 2, 1))
        refuse(row, "a length, and perhaps a limit for the other side", value);
    arguments->preprocess.short_side = sides[0];
    arguments->preprocess.long_side = sides[1];
}

static void set_crop(const struct option_row *row, struct arguments *arguments, char *value)
{
    static const ingot_crop crops[] = {INGOT_CROP_CENTER, INGOT_CROP_CENTER, INGOT_CROP_LETTERBOX,
                                       INGOT_CROP_NONE};
    const char *names[] = {"center", "centre", "letterbox", "none", NULL};
    int box[4] = {0};
    arguments->image.crop =
        parse_sizes(value, box, 4, 0) == 4
            ? INGOT_CROP_GIVEN
            : crops[choose(row, value, "center, letterbox, none or LEFT,TOP,WIDTH,HEIGHT", names)];
    arguments->image.box = (ingot_box){box[0], box[1], box[2], box[3]};
    arguments->preprocess.overrides |= INGOT_OVERRIDE_CROP;
}

static void set_interpolation(const struct option_row *row, struct arguments *arguments, char *value)
{
    const char *names[] = {"bilinear", "bicubic", "nearest", "linear", NULL};
    arguments->image.interpolation = choose(row, value, "bilinear, bicubic, nearest or linear", names);
    arguments->preprocess.overrides |= INGOT_OVERRIDE_INTERPOLATION;
}

static void set_rescale(const struct option_row *row, struct arguments *arguments, char *value)
{
    if (!parse_numbers(value, &arguments->image.rescale, 1) || arguments->image.rescale <= 0)
        refuse(row, "a positive number, such as 1 or 1/255", value);
}

static void set_mean(const struct option_row *row, struct arguments *arguments, char *value)
{
    parse_channels(row, value, arguments->image.mean);
    arguments->preprocess.overrides |= INGOT_OVERRIDE_MEAN;
}

static void set_std(const struct option_row *row, struct arguments *arguments, char *value)
{
    double *std = arguments->image.std;
    parse_channels(row, value, std);
    if (std[0] * std[1] * std[2] == 0)
        refuse(row, "numbers other than 0", value);
}

static void set_fill(const struct option_row *row, struct arguments *arguments, char *value)
{
    double fill[3];
    parse_channels(row, value, fill);
    for (size_t i = 0; i < COUNT_OF(fill); i++) {
        if (fill[i] < 0 || fill[i] > UINT8_MAX || fill[i] != floor(fill[i]))
            refuse(row, "whole numbers from 0 to 255", value);
        arguments->image.fill[i] = (uint8_t)fill[i];
    }
}

static void set_bgr(const struct option_row *row UNUSED, struct arguments *arguments, char *value UNUSED)
{
    arguments->image.channels = INGOT_CHANNELS_BGR;
}

static void set_max_pixels(const struct option_row *row UNUSED, struct arguments *arguments, char *value)
{
    arguments->image.max_pixels = parse_integer("--max-pixels", value, 1, INT64_MAX);
}

// ---- The table, in the order of --help ----

// clang-format off
const struct option_row option_rows[] = {
    {RESULT_OPTIONS, "output", "PATH", "a .npy, .npz, .csv, .json or .jsonl file, or a folder for a .npy each",
     PATH(output), .letter = 'o'},
    {RESULT_OPTIONS, "top", "K", "print the K classes with the highest scores", INTEGER(top, 1, INT_MAX)},
    {RESULT_OPTIONS, "softmax", NULL, "turn the scores of the classes into probabilities", SWITCH(softmax)},
    {RESULT_OPTIONS, "softmax-axis", "N", "likewise, if the classes are on axis N and not on the last",
     .apply = set_softmax_axis},
    {RESULT_OPTIONS, "labels", "FILE", "the classes' names (default: those beside the model)", PATH(labels)},

    {JOB_OPTIONS, "list", "FILE", "the paths of photos, one a line; - is standard input", .apply = add_list},
    {JOB_OPTIONS, "format", "FORM", "print a table (the default on a terminal), csv or jsonl", .apply = set_format},
    {JOB_OPTIONS, "batch", "N", "photos in a run of the model (default: 8)",
     INTEGER(batch, 1, LARGEST_BATCH)},
    {JOB_OPTIONS, "shard", "I/N", "take every Nth photo, from number I on; the first is 0",
     .apply = set_shard},
    {JOB_OPTIONS, "resume", NULL, "go on with the file or folder that -o names", SWITCH(resume)},

    {PROFILE_OPTIONS, "summary", NULL, "print the summary alone, without the tables", SWITCH(summary)},
    {PROFILE_OPTIONS, "trace", "FILE", "write a timeline for Perfetto or chrome://tracing", PATH(trace)},
    {PROFILE_OPTIONS, "level", "N", "keep events up to this level (default: 4; 5 adds tasks)",
     INTEGER(profiler.level, 0, INGOT_MAX_LEVEL)},
    {PROFILE_OPTIONS, "rows", "N", "the most rows of a table, or 0 for all (default: 20)",
     INTEGER(rows, 0, INT_MAX)},

    {GRAPH_OPTIONS, "output", "FILE", ".html to explore; .svg, .png, .dot; .txt for the IR (default: print DOT)",
     PATH(output), .letter = 'o'},
    {GRAPH_OPTIONS, "after", "PASS", "onnx, lower or a pass (default: the kernels)", TEXT(drawing.after)},
    {GRAPH_OPTIONS, "each-pass", "DIR", "write DIR/NN-<pass>.dot, with changes marked", PATH(each_pass)},
    {GRAPH_OPTIONS, "around", "NODE", "only what is near a node, tensor, module or 'kernel N'",
     TEXT(drawing.around)},
    {GRAPH_OPTIONS, "radius", "N", "how near, in operators or kernels (default: 2)",
     INTEGER(drawing.radius, 1, INT_MAX)},
    {GRAPH_OPTIONS, "fold", "DEPTH", "a box for each module this deep; 0 for none (default: as fits)",
     .apply = set_fold},
    {GRAPH_OPTIONS, "profile", NULL, "run the model, and colour its kernels by time", SWITCH(profile)},

    {EXPLAIN_OPTIONS, "summary", NULL, "print the summary alone, without the kernels", SWITCH(summary)},
    {EXPLAIN_OPTIONS, "source", NULL, "print each kernel's generated code", SWITCH(source)},

    {CHECK_OPTIONS, "expect", "DIR", "also compare with the .npy, .npz and .pb files of another engine", PATH(expect)},
    {CHECK_OPTIONS, "tolerance", "T", "the relative error allowed (default: 0.001)", .apply = set_tolerance},

    {LIBRARY_OPTIONS, "output", "FILE", "NAME.so or NAME.a; NAME.h is written beside it",
     PATH(output), .letter = 'o'},
    {LIBRARY_OPTIONS, "name", "NAME", "the prefix of its symbols (default: from the file's name)",
     TEXT(library.name)},
    {LIBRARY_OPTIONS, "target", "ISA", "native (default), portable, avx2, avx512, avx512-vnni, aarch64, ...",
     TEXT(library.target)},

    {BENCH_OPTIONS, "callers", "N", "threads that run the model at once, as in a server (default: 1)",
     INTEGER(callers, 1, MOST_CALLERS)},
    {TIMING_OPTIONS, "batch", "N", "items in a run; the rows of a file are repeated to make them",
     INTEGER(batch, 1, MOST_ITEMS)},
    {TIMING_OPTIONS, "seconds", "S", "how long to measure (default: 2)", .apply = set_seconds},
    {TIMING_OPTIONS, "runs", "N", "measure this many runs instead", INTEGER(runs, 1, INT_MAX)},

    {SIZE_OPTIONS, "dim", "NAME=SIZE", "fix a symbolic dim", .apply = add_dim},
    {SIZE_OPTIONS, "const", "INPUT=VALUE", "fix an input to a number, a [list] or a file",
     .apply = add_constant},

    {COMPILER_OPTIONS, "precision", "TYPE", "of products: exact (the default), int8 or bfloat16",
     .apply = set_precision},
    {COMPILER_OPTIONS, "optimize", "LEVEL", "-O0 switches rewriting and fusion off",
     .apply = set_optimize, .letter = 'O'},
    {COMPILER_OPTIONS, "no-cache-hints", NULL, "never let large tensors bypass the cache",
     SWITCH(load.no_cache_hints)},
    {TIME_PASSES_OPTION, "time-passes", NULL, "say where the compile time went", SWITCH(time_passes)},

    {MACHINE_OPTIONS, "threads", "N", "that share a run (default: INGOT_THREADS, or else the usable cores)",
     INTEGER(load.threads, 0, INT_MAX)},
    {MACHINE_OPTIONS, "device", "NAME", "cpu (the default), cuda[:N,...] or opencl[:N,...]", TEXT(load.device)},
    {MACHINE_OPTIONS, "pin", "NODE=DEVICE", "run one node elsewhere", .apply = add_pin},
    {MACHINE_OPTIONS, "no-jit", NULL, "use the evaluator in place of a C compiler", SWITCH(load.no_jit)},
    {MEMORY_OPTION, "max-run-bytes", "SIZE", "fail a run that needs more memory, such as 512M or 2G",
     .apply = set_max_run_bytes},

    {PREPROCESS_OPTION, "preprocess", "HOW", "take images: auto, imagenet or the path of a config",
     PATH(preprocess.config)},
    {IMAGE_OPTIONS, "size", "HxW", "the images' size, if the model leaves it open", .apply = set_size},
    {IMAGE_OPTIONS, "crop", "HOW", "center, letterbox, none or LEFT,TOP,WIDTH,HEIGHT", .apply = set_crop},
    {IMAGE_OPTIONS, "resize", "N", "the short side before a centre crop", INTEGER(image.resize, 1, INT_MAX)},
    {IMAGE_OPTIONS, "short-side", "N[,M]", "keep proportions: short side N, long side at most M",
     .apply = set_short_side},
    {IMAGE_OPTIONS, "interpolation", "HOW", "bilinear, bicubic, nearest or linear",
     .apply = set_interpolation},
    {IMAGE_OPTIONS, "rescale", "F", "multiply pixels by this (default: 1/255)", .apply = set_rescale},
    {IMAGE_OPTIONS, "mean", "M[,M,M]", "then subtract this", .apply = set_mean},
    {IMAGE_OPTIONS, "std", "S[,S,S]", "and divide by this", .apply = set_std},
    {IMAGE_OPTIONS, "fill", "R[,G,B]", "the colour of a letterbox (default: 0)", .apply = set_fill},
    {IMAGE_OPTIONS, "bgr", NULL, "the model takes blue first", .apply = set_bgr},
    {IMAGE_OPTIONS, "fast", NULL, "let the JPEG decoder scale down first", SWITCH(image.fast)},
    {IMAGE_OPTIONS, "no-exif", NULL, "take images as they are stored, not upright", SWITCH(image.ignore_exif)},
    {IMAGE_OPTIONS, "max-pixels", "N", "refuse a larger image (default: 178956970)", .apply = set_max_pixels},

    {JSON_OPTION, "json", NULL, "print the result as JSON", SWITCH(json)},
    {HELP_OPTION, "help", NULL, "print this text", .letter = 'h'},
};
// clang-format on

const size_t option_count = COUNT_OF(option_rows);

const char *heading_of(enum option_group group)
{
    static const struct {
        unsigned groups;
        const char *heading;
    } headings[] = {
        {RESULT_OPTIONS, "Results"},
        {JOB_OPTIONS, "Many photos"},
        {PROFILE_OPTIONS | EXPLAIN_OPTIONS, "What to show"},
        {GRAPH_OPTIONS, "What to draw"},
        {CHECK_OPTIONS, "What to compare"},
        {LIBRARY_OPTIONS, "The library"},
        {BENCH_OPTIONS | TIMING_OPTIONS, "What to measure"},
        {SIZE_OPTIONS, "The model's inputs"},
        {COMPILER_OPTIONS | TIME_PASSES_OPTION, "Compiling"},
        {MACHINE_OPTIONS | MEMORY_OPTION, "Running"},
        {PREPROCESS_OPTION | IMAGE_OPTIONS,
         "Preparing photos (by default, as the config beside the model says)"},
    };
    for (size_t i = 0; i < COUNT_OF(headings); i++)
        if (headings[i].groups & group)
            return headings[i].heading;
    return "Other";
}
