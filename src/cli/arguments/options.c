// Every option, and how its value is read.
#include "arguments/options.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <ingot/profile.h>

#include "arguments/constant.h"

#define UNUSED __attribute__((unused))

enum { LARGEST_BATCH = 4096 };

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
#define IMAGE_FLAG(flag) TEXT(preparation_flags.values[flag])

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
    *(const char **)field_of(row, arguments) = value ?: "";
}

static void set_path(const struct option_row *row, struct arguments *arguments, char *value)
{
    if (!*value)
        stop(EXIT_BAD_USAGE, "--%s expects a path, but got nothing", row->name);
    set_text(row, arguments, value);
}

static void set_integer(const struct option_row *row, struct arguments *arguments, char *value)
{
    char *option = format_text("--%s", row->name);
    *(int *)field_of(row, arguments) = (int)parse_integer(option, value, row->least, row->most);
    free(option);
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

static void set_precision(const struct option_row *row, struct arguments *arguments, char *value)
{
    static const char *const names[] = {"exact", "int8", "bfloat16"}; // as ingot_precision numbers them
    size_t place = 0;
    while (place < COUNT_OF(names) && strcmp(value, names[place]) != 0)
        place++;
    if (place == COUNT_OF(names))
        refuse(row, "exact, int8 or bfloat16", value);
    arguments->load.precision = (ingot_precision)place;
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
    arguments->inputs[arguments->input_count++] = (struct operand){OPERAND_LIST, .path = value};
}

static void add_dim(const struct option_row *row, struct arguments *arguments, char *value)
{
    int64_t size = parse_integer("--dim", cut_at(row, value, strchr(value, '=')), 0, INT_MAX);
    arguments->dims[arguments->load.dim_count++] = (ingot_dim_size){value, size};
}

static void add_constant(const struct option_row *row, struct arguments *arguments, char *value)
{
    ingot_tensor tensor = constant_parse(cut_at(row, value, strchr(value, '=')));
    arguments->constants[arguments->load.constant_count++] = (ingot_named_tensor){value, tensor};
}

// A node's name may hold '=', and a device's may not.
static void add_pin(const struct option_row *row, struct arguments *arguments, char *value)
{
    const char *device = cut_at(row, value, strrchr(value, '='));
    arguments->pins[arguments->load.pin_count++] = (ingot_pin){value, device};
}

// ---- The table, in the order of --help ----

// clang-format off
const struct option_row option_rows[] = {
    {RESULT_OPTIONS, "output", "PATH", "a .npy, .npz, .csv, .json or .jsonl file, or a folder for a .npy each",
     PATH(output), .letter = 'o'},
    {RESULT_OPTIONS, "top", "K", "print the K classes with the highest scores", INTEGER(top, 1, INT_MAX)},
    {RESULT_OPTIONS, "labels", "FILE", "the classes' names, one a line", TEXT(labels)},

    {JOB_OPTIONS, "list", "FILE", "the paths of photos, one a line; - is standard input", .apply = add_list},
    {JOB_OPTIONS, "batch", "N", "photos in a run of the model (default: 8)",
     INTEGER(batch, 1, LARGEST_BATCH)},
    {JOB_OPTIONS, "shard", "I/N", "take every Nth photo, from number I on; the first is 0",
     .apply = set_shard},
    {JOB_OPTIONS, "resume", NULL, "go on with the file that -o names", SWITCH(resume)},

    {PROFILE_OPTIONS, "trace", "FILE", "write a timeline for Perfetto or chrome://tracing", PATH(trace)},
    {PROFILE_OPTIONS, "level", "N", "keep events up to this level (default: 4; 5 adds tasks)",
     INTEGER(level, 0, INGOT_MAX_LEVEL)},
    {PROFILE_OPTIONS, "rows", "N", "the most rows of a table, or 0 for all (default: 20)",
     INTEGER(rows, 0, INT_MAX)},

    {GRAPH_OPTIONS, "output", "FILE", ".dot, .svg, .png, or .txt for the IR (default: print DOT)",
     PATH(output), .letter = 'o'},
    {GRAPH_OPTIONS, "after", "PASS", "onnx, lower or a pass (default: the kernels)", TEXT(drawing.after)},
    {GRAPH_OPTIONS, "each-pass", "DIR", "write DIR/NN-<pass>.dot, with changes marked", PATH(each_pass)},
    {GRAPH_OPTIONS, "around", "NODE", "only what is near a node, tensor, module or 'kernel N'",
     TEXT(drawing.around)},
    {GRAPH_OPTIONS, "radius", "N", "how near, in operators or kernels (default: 2)",
     INTEGER(drawing.radius, 1, INT_MAX)},
    {GRAPH_OPTIONS, "fold", "DEPTH", "draw each module at this depth as one box",
     INTEGER(drawing.fold_depth, 0, INT_MAX)},
    {GRAPH_OPTIONS, "profile", NULL, "run the model, and colour its kernels by time", SWITCH(profile)},

    {EXPLAIN_OPTIONS, "source", NULL, "print each kernel's generated code", SWITCH(source)},

    {CHECK_OPTIONS, "tolerance", "T", "the relative error allowed (default: 0.001)", .apply = set_tolerance},

    {LIBRARY_OPTIONS, "output", "FILE", "NAME.so or NAME.a; NAME.h is written beside it",
     PATH(output), .letter = 'o'},
    {LIBRARY_OPTIONS, "name", "NAME", "the prefix of its symbols (default: from the file's name)",
     TEXT(library_name)},
    {LIBRARY_OPTIONS, "target", "ISA", "native (default), portable, avx2, avx512, avx512-vnni, aarch64, ...",
     TEXT(target)},

    {TIMING_OPTIONS, "seconds", "S", "how long to measure (default: 2)", .apply = set_seconds},
    {TIMING_OPTIONS, "runs", "N", "measure this many runs instead", INTEGER(runs, 1, INT_MAX)},

    {MODEL_OPTIONS, "dim", "NAME=SIZE", "fix a symbolic dim", .apply = add_dim},
    {MODEL_OPTIONS, "const", "INPUT=VALUE", "fix an input to a number, a [list] or a file",
     .apply = add_constant},
    {MODEL_OPTIONS, "threads", "N", "default: INGOT_THREADS, or else the usable cores",
     INTEGER(load.threads, 0, INT_MAX)},
    {MODEL_OPTIONS, "device", "NAME", "cpu (the default), cuda[:N,...] or opencl[:N,...]", TEXT(load.device)},
    {MODEL_OPTIONS, "pin", "NODE=DEVICE", "run one node elsewhere", .apply = add_pin},
    {MODEL_OPTIONS, "precision", "TYPE", "of products: exact (the default), int8 or bfloat16", .apply = set_precision},
    {MODEL_OPTIONS, "optimize", "LEVEL", "-O0 switches rewriting and fusion off",
     .apply = set_optimize, .letter = 'O'},
    {MODEL_OPTIONS, "no-jit", NULL, "use the evaluator in place of a C compiler", SWITCH(load.no_jit)},
    {MODEL_OPTIONS, "no-cache-hints", NULL, "never let large tensors bypass the cache",
     SWITCH(load.no_cache_hints)},
    {MODEL_OPTIONS, "max-run-bytes", "SIZE", "fail a run that needs more memory, such as 512M or 2G",
     .apply = set_max_run_bytes},
    {MODEL_OPTIONS, "time-passes", NULL, "say where the compile time went", SWITCH(time_passes)},
    {MODEL_OPTIONS, "preprocess", "HOW", "take images: auto, imagenet or a preprocessor_config.json",
     TEXT(preparation_flags.source)},

    {IMAGE_OPTIONS, "size", "HxW", "the images' size, if the model leaves it open", IMAGE_FLAG(FLAG_SIZE)},
    {IMAGE_OPTIONS, "crop", "HOW", "center, letterbox, none or LEFT,TOP,WIDTH,HEIGHT", IMAGE_FLAG(FLAG_CROP)},
    {IMAGE_OPTIONS, "resize", "N", "the short side before a centre crop", IMAGE_FLAG(FLAG_RESIZE)},
    {IMAGE_OPTIONS, "short-side", "N[,M]", "keep proportions: short side N, long side at most M",
     IMAGE_FLAG(FLAG_SHORT_SIDE)},
    {IMAGE_OPTIONS, "interpolation", "HOW", "bilinear, bicubic, nearest or linear",
     IMAGE_FLAG(FLAG_INTERPOLATION)},
    {IMAGE_OPTIONS, "rescale", "F", "multiply pixels by this (default: 1/255)", IMAGE_FLAG(FLAG_RESCALE)},
    {IMAGE_OPTIONS, "mean", "M[,M,M]", "then subtract this", IMAGE_FLAG(FLAG_MEAN)},
    {IMAGE_OPTIONS, "std", "S[,S,S]", "and divide by this", IMAGE_FLAG(FLAG_STD)},
    {IMAGE_OPTIONS, "fill", "R[,G,B]", "the colour of a letterbox (default: 0)", IMAGE_FLAG(FLAG_FILL)},
    {IMAGE_OPTIONS, "bgr", NULL, "the model takes blue first", IMAGE_FLAG(FLAG_BGR)},
    {IMAGE_OPTIONS, "fast", NULL, "let the JPEG decoder scale down first", IMAGE_FLAG(FLAG_FAST)},
    {IMAGE_OPTIONS, "no-exif", NULL, "take images as they are stored, not upright", IMAGE_FLAG(FLAG_NO_EXIF)},
    {IMAGE_OPTIONS, "max-pixels", "N", "refuse a larger image (default: 178956970)", IMAGE_FLAG(FLAG_MAX_PIXELS)},

    {REPORT_OPTIONS, "json", NULL, "print the result as JSON", SWITCH(json)},
    {REPORT_OPTIONS, "help", NULL, "print this text", .letter = 'h'},
};
// clang-format on

const size_t option_count = COUNT_OF(option_rows);
