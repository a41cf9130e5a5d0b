// The table of options, which drives both their parsing and --help.
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <ingot/profile.h>

#include "command.h"
#include "constant.h"

enum { LARGEST_BATCH = 4096 };

// Options with a short form are numbered by its letter.
enum option_id {
    OPTION_HELP = 'h',
    OPTION_OUTPUT = 'o',
    OPTION_OPTIMIZE = 'O',
    OPTION_TOP = UCHAR_MAX + 1,
    OPTION_LABELS,
    OPTION_RUNS,
    OPTION_SECONDS,
    OPTION_DIM,
    OPTION_CONST,
    OPTION_THREADS,
    OPTION_DEVICE,
    OPTION_PIN,
    OPTION_NO_JIT,
    OPTION_NO_CACHE_HINTS,
    OPTION_TIME_PASSES,
    OPTION_TRACE,
    OPTION_LEVEL,
    OPTION_ROWS,
    OPTION_AFTER,
    OPTION_EACH_PASS,
    OPTION_AROUND,
    OPTION_RADIUS,
    OPTION_FOLD,
    OPTION_PROFILE,
    OPTION_SOURCE,
    OPTION_TOLERANCE,
    OPTION_NAME,
    OPTION_TARGET,
    OPTION_JSON,
    OPTION_LIST,
    OPTION_BATCH,
    OPTION_SHARD,
    OPTION_RESUME,
    OPTION_PREPROCESS,
    OPTION_IMAGE_FLAG, // plus an enum image_flag
    OPTION_LAST_IMAGE_FLAG = OPTION_IMAGE_FLAG + IMAGE_FLAG_COUNT - 1,
};

static const struct option_row {
    enum option_id id;
    enum option_group group;
    const char *name, *value, *help;
} option_rows[] = {
    {OPTION_OUTPUT, RESULT_OPTIONS, "output", "DIR",
     "write each output to DIR/<name>.npy; for many photos, a file"},
    {OPTION_TOP, RESULT_OPTIONS, "top", "K", "print the K classes with the highest scores"},
    {OPTION_LABELS, RESULT_OPTIONS, "labels", "FILE", "the classes' names, one a line"},
    {OPTION_LIST, RESULT_OPTIONS, "list", "FILE", "the paths of photos, one a line; - is standard input"},
    {OPTION_BATCH, RESULT_OPTIONS, "batch", "N", "photos in a run of the model (default: 8)"},
    {OPTION_SHARD, RESULT_OPTIONS, "shard", "I/N", "take every Nth photo, from number I on; the first is 0"},
    {OPTION_RESUME, RESULT_OPTIONS, "resume", NULL, "go on with the file that -o names"},
    {OPTION_TRACE, PROFILE_OPTIONS, "trace", "FILE", "write a timeline for Perfetto or chrome://tracing"},
    {OPTION_LEVEL, PROFILE_OPTIONS, "level", "N", "keep events up to this level (default: 4; 5 adds tasks)"},
    {OPTION_ROWS, PROFILE_OPTIONS, "rows", "N", "the most rows of a table, or 0 for all (default: 20)"},
    {OPTION_OUTPUT, GRAPH_OPTIONS, "output", "FILE",
     ".dot, .svg, .png, or .txt for the IR (default: print DOT)"},
    {OPTION_AFTER, GRAPH_OPTIONS, "after", "PASS", "onnx, lower or a pass (default: the kernels)"},
    {OPTION_EACH_PASS, GRAPH_OPTIONS, "each-pass", "DIR", "write DIR/NN-<pass>.dot, with changes marked"},
    {OPTION_AROUND, GRAPH_OPTIONS, "around", "NODE",
     "only what is near a node, tensor, module or 'kernel N'"},
    {OPTION_RADIUS, GRAPH_OPTIONS, "radius", "N", "how near, in operators or kernels (default: 2)"},
    {OPTION_FOLD, GRAPH_OPTIONS, "fold", "DEPTH", "draw each module at this depth as one box"},
    {OPTION_PROFILE, GRAPH_OPTIONS, "profile", NULL, "run the model, and colour its kernels by time"},
    {OPTION_SOURCE, EXPLAIN_OPTIONS, "source", NULL, "print each kernel's generated code"},
    {OPTION_TOLERANCE, CHECK_OPTIONS, "tolerance", "T", "the relative error allowed (default: 0.001)"},
    {OPTION_OUTPUT, LIBRARY_OPTIONS, "output", "FILE", "NAME.so or NAME.a; NAME.h is written beside it"},
    {OPTION_NAME, LIBRARY_OPTIONS, "name", "NAME",
     "the prefix of its symbols (default: from the file's name)"},
    {OPTION_TARGET, LIBRARY_OPTIONS, "target", "ISA", "native (default), portable, avx2, avx512 or aarch64"},
    {OPTION_SECONDS, TIMING_OPTIONS, "seconds", "S", "how long to measure (default: 2)"},
    {OPTION_RUNS, TIMING_OPTIONS, "runs", "N", "measure this many runs instead"},
    {OPTION_DIM, MODEL_OPTIONS, "dim", "NAME=SIZE", "fix a symbolic dim"},
    {OPTION_CONST, MODEL_OPTIONS, "const", "INPUT=VALUE", "fix an input to a number, a [list] or a file"},
    {OPTION_THREADS, COMPILE_OPTIONS, "threads", "N", "default: INGOT_THREADS, or else the usable cores"},
    {OPTION_DEVICE, COMPILE_OPTIONS, "device", "NAME", "cpu (the default), cuda[:N,...] or opencl[:N,...]"},
    {OPTION_PIN, COMPILE_OPTIONS, "pin", "NODE=DEVICE", "run one node elsewhere"},
    {OPTION_OPTIMIZE, COMPILE_OPTIONS, "optimize", "LEVEL", "-O0 switches rewriting and fusion off"},
    {OPTION_NO_JIT, COMPILE_OPTIONS, "no-jit", NULL, "use the evaluator in place of a C compiler"},
    {OPTION_NO_CACHE_HINTS, COMPILE_OPTIONS, "no-cache-hints", NULL,
     "never let large tensors bypass the cache"},
    {OPTION_TIME_PASSES, COMPILE_OPTIONS, "time-passes", NULL, "say where the compile time went"},
    {OPTION_PREPROCESS, MODEL_OPTIONS, "preprocess", "HOW",
     "take images: auto, imagenet or a preprocessor_config.json"},
    {OPTION_IMAGE_FLAG + FLAG_SIZE, MODEL_OPTIONS, "size", "HxW",
     "the images' size, if the model leaves it open"},
    {OPTION_IMAGE_FLAG + FLAG_CROP, MODEL_OPTIONS, "crop", "HOW",
     "center, letterbox, none or LEFT,TOP,WIDTH,HEIGHT"},
    {OPTION_IMAGE_FLAG + FLAG_RESIZE, MODEL_OPTIONS, "resize", "N", "the short side before a centre crop"},
    {OPTION_IMAGE_FLAG + FLAG_SHORT_SIDE, MODEL_OPTIONS, "short-side", "N[,M]",
     "keep proportions: short side N, long side at most M"},
    {OPTION_IMAGE_FLAG + FLAG_INTERPOLATION, MODEL_OPTIONS, "interpolation", "HOW",
     "bilinear, bicubic, nearest or linear"},
    {OPTION_IMAGE_FLAG + FLAG_RESCALE, MODEL_OPTIONS, "rescale", "F",
     "multiply pixels by this (default: 1/255)"},
    {OPTION_IMAGE_FLAG + FLAG_MEAN, MODEL_OPTIONS, "mean", "M[,M,M]", "then subtract this"},
    {OPTION_IMAGE_FLAG + FLAG_STD, MODEL_OPTIONS, "std", "S[,S,S]", "and divide by this"},
    {OPTION_IMAGE_FLAG + FLAG_FILL, MODEL_OPTIONS, "fill", "R[,G,B]",
     "the colour of a letterbox (default: 0)"},
    {OPTION_IMAGE_FLAG + FLAG_BGR, MODEL_OPTIONS, "bgr", NULL, "the model takes blue first"},
    {OPTION_IMAGE_FLAG + FLAG_FAST, MODEL_OPTIONS, "fast", NULL, "let the JPEG decoder scale down first"},
    {OPTION_IMAGE_FLAG + FLAG_NO_EXIF, MODEL_OPTIONS, "no-exif", NULL,
     "take images as they are stored, not upright"},
    {OPTION_IMAGE_FLAG + FLAG_MAX_PIXELS, MODEL_OPTIONS, "max-pixels", "N",
     "refuse a larger image (default: 2^28)"},
    {OPTION_JSON, REPORT_OPTIONS, "json", NULL, "print the result as JSON"},
    {OPTION_HELP, REPORT_OPTIONS, "help", NULL, "print this text"},
};

static bool has_short_form(const struct option_row *row)
{
    return row->id <= UCHAR_MAX;
}

static _Noreturn void show_help(const struct command *command)
{
    printf("Usage: ingot %s %s [OPTION...]\n\n%s\n\n", command->name, command->operands, command->summary);
    for (const struct option_row *row = option_rows; row < option_rows + COUNT_OF(option_rows); row++) {
        if (!(row->group & command->option_groups))
            continue;
        int width = has_short_form(row) ? printf("  -%c, ", row->id) : printf("      ");
        width += printf("--%s %s", row->name, row->value ?: "");
        printf("%*s%s\n", 28 - width, "", row->help);
    }
    fflush(stdout);
    _Exit(EXIT_SUCCESS);
}

int64_t parse_integer(const char *option, const char *text, int64_t least, int64_t most)
{
    char *end = NULL;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (errno || end == text || *end || value < least || value > most)
        stop(EXIT_BAD_USAGE, "%s expects a whole number from %lld to %lld, but got '%s'", option,
             (long long)least, (long long)most, text);
    return value;
}

static double parse_seconds(const char *text)
{
    char *end = NULL;
    double value = strtod(text, &end);
    if (*end || !isfinite(value) || value <= 0)
        stop(EXIT_BAD_USAGE, "--seconds expects a positive number, but got '%s'", text);
    return value;
}

static double parse_tolerance(const char *text)
{
    char *end = NULL;
    double value = strtod(text, &end);
    if (*end || end == text || !(value >= 0 && value < 1))
        stop(EXIT_BAD_USAGE, "--tolerance expects a number from 0 to below 1, but got '%s'", text);
    return value;
}

// Cuts NAME=VALUE in two, and returns the value.
static const char *cut_pair(char *pair, const char *usage)
{
    char *equals = strchr(pair, '=');
    if (!equals || equals == pair)
        stop(EXIT_BAD_USAGE, "expected %s, but got '%s'", usage, pair);
    *equals = '\0';
    return equals + 1;
}

static void parse_shard(struct arguments *arguments, char *text)
{
    char *slash = strchr(text, '/');
    if (!slash)
        stop(EXIT_BAD_USAGE, "expected --shard I/N, but got '%s'", text);
    *slash = '\0';
    int64_t count = parse_integer("the N of --shard I/N", slash + 1, 1, INT_MAX);
    arguments->shard = (size_t)parse_integer("the I of --shard I/N", text, 0, count - 1);
    arguments->shard_count = (size_t)count;
}

static void apply_to_job(struct arguments *arguments, enum option_id id, char *value)
{
    arguments->has_job_option = true;
    if (id == OPTION_LIST)
        arguments->inputs[arguments->input_count++] = (struct operand){OPERAND_LIST, NULL, value};
    if (id == OPTION_BATCH)
        arguments->batch = (size_t)parse_integer("--batch", value, 1, LARGEST_BATCH);
    if (id == OPTION_SHARD)
        parse_shard(arguments, value);
    arguments->resume |= id == OPTION_RESUME;
}

// A node's name may hold '=', and a device's may not.
static ingot_pin parse_pin(char *pair)
{
    char *equals = strrchr(pair, '=');
    if (!equals || equals == pair)
        stop(EXIT_BAD_USAGE, "expected --pin NODE=DEVICE, but got '%s'", pair);
    *equals = '\0';
    return (ingot_pin){pair, equals + 1};
}

static void apply(struct arguments *arguments, enum option_id id, char *value)
{
    ingot_options *load = &arguments->load;
    switch (id) {
    case OPTION_OUTPUT:
        if (!*value)
            stop(EXIT_BAD_USAGE, "-o expects a path, but got nothing");
        arguments->output_folder = arguments->drawing_file = value;
        break;
    case OPTION_TOP:
        arguments->top = parse_integer("--top", value, 1, INT_MAX);
        break;
    case OPTION_LABELS:
        arguments->labels = value;
        break;
    case OPTION_RUNS:
        arguments->runs = parse_integer("--runs", value, 1, INT_MAX);
        break;
    case OPTION_SECONDS:
        arguments->seconds = parse_seconds(value);
        break;
    case OPTION_DIM:
        arguments->dims[load->dim_count++] =
            (ingot_dim_size){value, parse_integer("--dim", cut_pair(value, "--dim NAME=SIZE"), 0, INT_MAX)};
        break;
    case OPTION_CONST:
        arguments->constants[load->constant_count++] =
            (ingot_named_tensor){value, constant_parse(cut_pair(value, "--const INPUT=VALUE"))};
        break;
    case OPTION_THREADS:
        load->threads = (int)parse_integer("--threads", value, 0, INT_MAX);
        break;
    case OPTION_DEVICE:
        load->device = value;
        break;
    case OPTION_PIN:
        arguments->pins[load->pin_count++] = parse_pin(value);
        break;
    case OPTION_OPTIMIZE:
        load->no_optimize = parse_integer("-O", value, 0, 1) == 0;
        break;
    case OPTION_NO_JIT:
        load->no_jit = true;
        break;
    case OPTION_NO_CACHE_HINTS:
        load->no_cache_hints = true;
        break;
    case OPTION_TIME_PASSES:
        arguments->time_passes = true;
        break;
    case OPTION_TRACE:
        if (!*value)
            stop(EXIT_BAD_USAGE, "--trace expects a file, but got nothing");
        arguments->trace = value;
        break;
    case OPTION_LEVEL:
        arguments->level = (int)parse_integer("--level", value, 0, INGOT_MAX_LEVEL);
        break;
    case OPTION_ROWS:
        arguments->rows = (int)parse_integer("--rows", value, 0, INT_MAX) ?: INT_MAX;
        break;
    case OPTION_AFTER:
        arguments->drawing.after = value;
        break;
    case OPTION_EACH_PASS:
        if (!*value)
            stop(EXIT_BAD_USAGE, "--each-pass expects a folder, but got nothing");
        arguments->each_pass = value;
        break;
    case OPTION_AROUND:
        arguments->drawing.around = value;
        break;
    case OPTION_RADIUS:
        arguments->drawing.radius = (int)parse_integer("--radius", value, 1, INT_MAX);
        break;
    case OPTION_FOLD:
        arguments->drawing.fold_depth = (int)parse_integer("--fold", value, 0, INT_MAX);
        break;
    case OPTION_PROFILE:
        arguments->profile = true;
        break;
    case OPTION_SOURCE:
        arguments->source = true;
        break;
    case OPTION_TOLERANCE:
        arguments->tolerance = parse_tolerance(value);
        break;
    case OPTION_NAME:
        arguments->library_name = value;
        break;
    case OPTION_TARGET:
        arguments->target = value;
        break;
    case OPTION_JSON:
        arguments->json = true;
        break;
    case OPTION_LIST ... OPTION_RESUME:
        apply_to_job(arguments, id, value);
        break;
    case OPTION_PREPROCESS:
        arguments->preparation_flags.source = value;
        break;
    case OPTION_IMAGE_FLAG ... OPTION_LAST_IMAGE_FLAG:
        arguments->preparation_flags.values[id - OPTION_IMAGE_FLAG] = value ?: "";
        arguments->preparation_flags.any = true;
        break;
    case OPTION_HELP:
        break;
    }
}

struct getopt_tables {
    struct option long_forms[COUNT_OF(option_rows) + 1];
    char short_forms[2 * COUNT_OF(option_rows) + 2];
};

static struct getopt_tables make_tables(const struct command *command)
{
    struct getopt_tables tables = {.short_forms = ":"};
    struct option *long_form = tables.long_forms;
    char *short_form = tables.short_forms + 1;
    for (const struct option_row *row = option_rows; row < option_rows + COUNT_OF(option_rows); row++) {
        if (!(row->group & command->option_groups))
            continue;
        *long_form++ =
            (struct option){row->name, row->value ? required_argument : no_argument, NULL, row->id};
        if (!has_short_form(row))
            continue;
        *short_form++ = (char)row->id;
        if (row->value)
            *short_form++ = ':';
    }
    return tables;
}

static _Noreturn void refuse_option(const struct command *command, const char *word)
{
    char letter[] = {'-', (char)optopt, '\0'};
    stop(EXIT_BAD_USAGE, "'ingot %s' has no option '%s'; 'ingot %s --help' lists them", command->name,
         optopt && optopt <= UCHAR_MAX ? letter : word, command->name);
}

struct arguments arguments_parse(const struct command *command, int word_count, char **words)
{
    struct arguments arguments = {
        .load = INGOT_OPTIONS_INIT,
        .drawing = INGOT_DRAW_OPTIONS_INIT,
        .tolerance = INGOT_DEFAULT_TOLERANCE,
        .level = INGOT_DEFAULT_LEVEL,
        .shard_count = 1,
        .inputs = allocate((size_t)word_count, sizeof(struct operand)),
        .dims = allocate((size_t)word_count, sizeof(ingot_dim_size)),
        .constants = allocate((size_t)word_count, sizeof(ingot_named_tensor)),
        .pins = allocate((size_t)word_count, sizeof(ingot_pin)),
    };
    arguments.load.dims = arguments.dims;
    arguments.load.constants = arguments.constants;
    arguments.load.pins = arguments.pins;

    struct getopt_tables tables = make_tables(command);
    for (int id; (id = getopt_long(word_count, words, tables.short_forms, tables.long_forms, NULL)) != -1;) {
        if (id == OPTION_HELP)
            show_help(command);
        if (id == ':')
            stop(EXIT_BAD_USAGE, "%s needs a value", words[optind - 1]);
        if (id == '?')
            refuse_option(command, words[optind - 1]);
        apply(&arguments, id, optarg);
    }

    int models = *command->operands != '\0';
    if (optind + models > word_count || (!command->takes_inputs && optind + models < word_count))
        stop(EXIT_BAD_USAGE, "usage: ingot %s %s [OPTION...]", command->name, command->operands);
    arguments.model = words[optind];
    for (int i = optind + 1; i < word_count; i++)
        arguments.inputs[arguments.input_count++] = operand_parse(words[i]);
    preparation_choose(&arguments);
    return arguments;
}

void arguments_free(struct arguments *arguments)
{
    for (size_t i = 0; i < arguments->load.constant_count; i++)
        tensor_free(&arguments->constants[i].tensor);
    for (size_t i = 0; i < arguments->input_count; i++)
        free(arguments->inputs[i].name);
    preparation_free(arguments->preparation);
    free(arguments->inputs);
    free(arguments->constants);
    free(arguments->dims);
    free(arguments->pins);
}
