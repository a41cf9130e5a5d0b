// Fuzzes an ONNX model's whole way: reading, lowering, passes, planning, and runs with the evaluator.
// A hash of the file chooses the options and the inputs, so that seeds are plain files.
#include <ingot/explain.h>
#include <ingot/preprocess.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/random.h"
#include "fuzz/target.h"
#include "kernels/fused/elements.h"

enum { MOST_INPUT_ELEMENTS = 1 << 16, MOST_RUN_BYTES = 16 << 20, RUNS = 2 };

// A run is cancelled at the first tick of CPU time, and whatever is still going at the last has hung.
enum { TICK_MICROSECONDS = 100 * 1000, LAST_TICK = 50 };

struct trial {
    struct arena arena;
    struct bytes file;
    uint64_t seed, draws;
    ingot_options options;
    ingot_model *model;
    ingot_context *context;
};

static ingot_context *volatile running;
static volatile sig_atomic_t ticks;

static void tick(int signal)
{
    (void)signal;
    if (running)
        ingot_cancel(running); // NOLINT(bugprone-signal-handler): it only sets a flag
    if (++ticks == LAST_TICK)
        abort();
}

static void set_clock(int microseconds)
{
    ticks = 0;
    signal(SIGVTALRM, tick);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

static int draw(struct trial *trial, int choices)
{
    return (int)(random_bits(trial->seed, trial->draws++) % (uint64_t)choices);
}

static bool succeeded(ingot_status status)
{
    return accepted(status, ingot_error_message());
}

// ---- Runs ----

static void fill(struct trial *trial, const ingot_tensor *tensor, int64_t count)
{
    static const char *const words[] = {"", "a", "Two words", "-1.5", "7", "\xc3\x89"};
    int spread = 2 + draw(trial, 4);
    int least = draw(trial, 4) ? 0 : -2;
    for (int64_t i = 0; i < count; i++) {
        if (tensor->type == INGOT_STRING)
            ((const char **)tensor->data)[i] = words[draw(trial, COUNT_OF(words))];
        else if (type_is_float(tensor->type))
            element_from_double(tensor->type, tensor->data, i, least + 0.5 * draw(trial, 2 * spread));
        else
            element_from_int(tensor->type, tensor->data, i, least + draw(trial, spread));
    }
}

// Most open dims get `size`, since many must agree. A tensor that would be too large has no data.
static ingot_tensor make_tensor(struct trial *trial, const ingot_port *port, int size)
{
    int rank = port->rank < 0 ? draw(trial, 4) : port->rank;
    int64_t *shape = NEW_ARRAY(&trial->arena, int64_t, rank);
    for (int axis = 0; axis < rank; axis++) {
        bool fixed = port->rank >= 0 && port->shape[axis] >= 0;
        shape[axis] = fixed ? port->shape[axis] : draw(trial, 16) ? size : draw(trial, 3);
    }
    ingot_tensor tensor = {port->type, rank, shape, NULL};
    int64_t count = 0;
    if (count_elements(rank, shape, &count) && count <= MOST_INPUT_ELEMENTS) {
        tensor.data = arena_alloc(&trial->arena, (size_t)count, type_size(port->type));
        fill(trial, &tensor, count);
    }
    return tensor;
}

static ingot_tensor make_input(struct trial *trial, const ingot_port *port, int size)
{
    if (port->kind & INGOT_KIND_OPTIONAL && draw(trial, 3) == 0)
        return (ingot_tensor){.type = INGOT_NONE};
    if (!(port->kind & INGOT_KIND_SEQUENCE))
        return make_tensor(trial, port, size);
    int64_t *length = NEW(&trial->arena, int64_t);
    *length = draw(trial, 4);
    ingot_tensor *items = NEW_ARRAY(&trial->arena, ingot_tensor, *length);
    for (int i = 0; i < *length; i++)
        items[i] = make_tensor(trial, port, size);
    return (ingot_tensor){INGOT_SEQUENCE, 1, length, items};
}

static void read_output(ingot_tensor output)
{
    if (output.type == INGOT_SEQUENCE)
        for (int64_t i = 0; i < output.shape[0]; i++)
            read_output(((const ingot_tensor *)output.data)[i]);
    else if (output.type != INGOT_NONE)
        read_all_of(output);
}

static void run(struct trial *trial)
{
    static const int sizes[] = {0, 1, 2, 3, 3, 4, 7, 18};
    int size = sizes[draw(trial, COUNT_OF(sizes))];
    for (size_t i = 0; i < ingot_input_count(trial->model); i++) {
        const ingot_port *port = ingot_input(trial->model, i);
        ingot_tensor input = make_input(trial, port, size);
        if (!succeeded(ingot_set_input(trial->context, port->name, &input)))
            return;
    }
    running = trial->context;
    bool ran = succeeded(ingot_run(trial->context));
    running = NULL;
    for (size_t i = 0; ran && i < ingot_output_count(trial->model); i++) {
        ingot_tensor output;
        require(ingot_get_output(trial->context, i, &output) == INGOT_OK, "a run gives every output",
                ingot_error_message());
        read_output(output);
    }
}

static void load_and_run(void *argument)
{
    static const uint8_t weights[256] = {1, 2, 3};
    struct trial *trial = argument;
    const ingot_file files[] = {{"model.onnx", trial->file.data, trial->file.size},
                                {"weights.bin", weights, sizeof weights}};
    if (!succeeded(ingot_load_files(files, COUNT_OF(files), &trial->options, &trial->model)) ||
        !succeeded(ingot_context_create(trial->model, &trial->context)))
        return;
    for (int i = 0; i < RUNS; i++)
        run(trial);
}

// ---- Reports ----

// These calls take a path. The file gets an empty folder, which is all that external data can reach.
static void report(struct trial *trial)
{
    char folder[] = P_tmpdir "/ingot-fuzz-XXXXXX";
    require(mkdtemp(folder), "there is a temporary folder", folder);
    const char *path = arena_format(&trial->arena, "%s/model.onnx", folder);
    struct error error = {0};
    require(file_replace(path, &trial->file, 1, &error), "a model can be saved", path);
    char *text = NULL;
    int choice = draw(trial, 4);
    if (choice == 0)
        succeeded(ingot_explain(path, &trial->options, true, &text));
    else if (choice == 1)
        succeeded(ingot_draw(path, &trial->options, NULL, &text));
    else
        succeeded(ingot_inspect(path, &trial->options, &text));
    ingot_free(text);
    unlink(path);
    rmdir(folder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct trial trial = {.file = {data, size}, .options = INGOT_OPTIONS_INIT};
    for (size_t i = 0; i < size; i++)
        trial.seed = trial.seed * 31 + data[i];
    trial.options.threads = 1;
    trial.options.no_jit = true;
    trial.options.no_optimize = draw(&trial, 4) == 0;
    trial.options.max_run_bytes = MOST_RUN_BYTES;
    ingot_preprocess preprocess = INGOT_PREPROCESS_INIT;
    trial.options.preprocess = draw(&trial, 64) == 0 ? &preprocess : NULL;

    set_clock(TICK_MICROSECONDS);
    struct error error = {0};
    require(try_call(load_and_run, &trial, &error), "inputs can be made", "");
    ingot_context_free(trial.context);
    ingot_model_free(trial.model);
    if (draw(&trial, 8) == 0)
        report(&trial);
    set_clock(0);
    arena_free(&trial.arena);
    return 0;
}
