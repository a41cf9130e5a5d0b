// Says what a user could do to make a model faster: the remedies of the kernels that take the time.
#include "explain/summary.h"

// Each `text` follows "N% of the time ", and is broken to fit 100 columns. A remedy that only undoes a choice
// needs less of the time to be worth a mention than one that has a cost.
static const struct advice {
    const char *flag, *option; // of the command and of Python; either may be NULL
    int least_percent;
    const char *text;
} advice[REMEDY_COUNT] = {
    [REMEDY_OPTIMIZE] = {"-O1", "optimize=True", 1,
                         "is in kernels that are not fused. Leave out -O0 (optimize=False)."},
    [REMEDY_JIT] = {NULL, "jit=True", 1,
                    "is in kernels that the evaluator runs. Leave out --no-jit (jit=False)."},
    [REMEDY_COMPILER] = {NULL, NULL, 1,
                         "is in kernels that the evaluator runs, as no C compiler works. Install one,\n"
                         "or name it in INGOT_CC."},
    [REMEDY_INSTRUCTION_SET] =
        {NULL, NULL, 10, "is in kernels that use narrower vectors than this processor's. Unset INGOT_ISA."},
    [REMEDY_LOADER] = {NULL, "fast=True", 10,
                       "is spent waiting for a Loader. Give it more `threads` if there are cores to\n"
                       "spare, or fast=True if the photos are JPEGs of twice the size or more."},
    [REMEDY_THREADS] = {"--threads 0", "threads=0", 50,
                        "is in large kernels, and some cores are left out. If nothing else needs\n"
                        "them, leave out --threads (threads=) and INGOT_THREADS."},
    [REMEDY_STREAM] = {NULL, "model.stateful()", 0,
                       "copies caches from inputs to outputs, and that grows with their length. A\n"
                       "stream, from model.stateful() or ingot_stream_create(), updates them in place."},
    [REMEDY_FAST_DECODE] = {"--fast", "preprocess={\"fast\": True}", 20,
                            "decodes photos. For JPEGs of twice the model's size or more, --fast\n"
                            "(\"fast\": True in preprocess) lets the decoder scale them down first."},
    [REMEDY_INT8] = {"--precision int8", "precision=\"int8\"", 30,
                     "is in products that are faster here in 8 bits. Try --precision int8\n"
                     "(precision=\"int8\"); 'ingot check' with that flag measures how far the outputs move."},
    [REMEDY_BFLOAT16] = {"--precision bfloat16", "precision=\"bfloat16\"", 30,
                         "is in products that are faster here in bfloat16, which keeps more precision\n"
                         "than 8 bits. Try --precision bfloat16 (precision=\"bfloat16\")."},
    [REMEDY_BATCH] = {"--batch", NULL, 50,
                      "reads weights for a row or two, so a batch of inputs would take little\n"
                      "longer than one. 'ingot bench --batch 8' measures that."},
};

// Some remedies depend on the sizes of a call, which the compiler does not know.
static bool helps(const struct kernel_cost *cost, enum remedy remedy)
{
    enum {
        SHARED_FLOPS = 2000000, // or bytes, from which a second thread surely gains
        SHARED_BYTES = 1 << 20,
        STREAMED_BYTES = 64 << 10, // of weights, that outgrow the first cache
        FLOPS_A_BYTE = 4           // of one row by weights of 4 bits; of float32, it takes 8 rows
    };
    if (!(cost->remedies >> remedy & 1))
        return false;
    if (remedy == REMEDY_THREADS)
        return cost->flops >= SHARED_FLOPS || cost->bytes >= SHARED_BYTES;
    if (remedy == REMEDY_BATCH)
        return cost->bytes >= STREAMED_BYTES && cost->flops < FLOPS_A_BYTE * cost->bytes;
    return true;
}

static double share_helped(const struct summary *summary, enum remedy remedy)
{
    double time = 0;
    for (int i = 0; i < summary->kernels.count; i++)
        time += helps(&summary->kernels.items[i], remedy) ? summary->kernels.items[i].time : 0;
    return remedy == REMEDY_LOADER ? summary->loader_share : time > 0 ? time / summary->time : 0;
}

static void write_advice(struct summary *summary, json_t *list, const struct advice *row, double share)
{
    struct arena *arena = summary->text.arena;
    char *sentences = (char *)arena_format(arena, "%s%.0f%% of the time %s", share < 0.01 ? "Under " : "",
                                           share < 0.01 ? 1 : 100 * share, row->text);
    text_add(&summary->text, "  * ");
    for (char *at = sentences; *at; at++) {
        text_add(&summary->text, *at == '\n' ? "%c    " : "%c", *at);
        if (*at == '\n')
            *at = ' ';
    }
    text_add(&summary->text, "\n");
    add_item(list, json_pack("{ss? ss? sf ss}", "flag", row->flag, "option", row->option, "share", share,
                             "text", sentences));
}

void finish_summary(struct summary *summary, json_t *report)
{
    json_t *list = add_list(report, "advice");
    if (summary->time > 0 || summary->loader_share > 0)
        text_add(&summary->text, "\nWhat you could do\n");
    for (enum remedy remedy = 0; remedy < REMEDY_COUNT; remedy++) {
        double share = share_helped(summary, remedy);
        if (share > 0 && 100 * share >= advice[remedy].least_percent)
            write_advice(summary, list, &advice[remedy], share);
    }
    if ((summary->time > 0 || summary->loader_share > 0) && !json_array_size(list))
        text_add(&summary->text, "  No other option is likely to make this faster here.\n");
    set_text(report, "summary", text_string(&summary->text));
}
