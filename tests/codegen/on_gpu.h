// Runs steps on a GPU, between guards. It is the device that INGOT_TEST_DEVICE names, or else opencl:0.
#ifndef INGOT_TESTS_ON_GPU_H
#define INGOT_TESTS_ON_GPU_H

#include "gpu/launch/code.h"
#include "sketch.h"

// A simulator is slow, so tests then leave out some of their cases. It also has guards of its own.
#define IS_SIMULATED (getenv("INGOT_TEST_SIMULATED") != NULL)

// Skips the test if there is none.
const struct device *test_device(void);

// A step over a sketch's buffers, whose dims start with the sketch's.
struct trial {
    struct sketch *sketch;
    struct step step;
    int packed, bias; // buffers, or NONE
    struct gpu_code code;
    // How to run it:
    int processors; // that the device claims to have
    int skew;       // elements between each buffer and an aligned address
    // What the last run did:
    int launches, blamed;
    unsigned variants; // a bit for each that was launched
};

// The step has the sketch's nest, if that has a stage.
struct trial *trial_create(struct sketch *sketch, enum step_kind kind);
int trial_dim(struct trial *trial, int64_t value);

void compile_trials(struct trial **trials, int count);
struct outcome run_trial(struct trial *trial);

// The source that trials blame for a fault at a site.
static inline int source_of_site(int site)
{
    return 100 + site;
}

#endif
