// A program that runs a model: main.c, with one interface's file.
#ifndef INGOT_BENCH_ANSWER_H
#define INGOT_BENCH_ANSWER_H

#include <ingot/types.h>

enum { MOST_INPUTS = 8 };

struct question {
    const char *model, *output_name;
    int threads;
    size_t input_count; // in the model's order
    const char *names[MOST_INPUTS];
    ingot_tensor inputs[MOST_INPUTS];
    size_t bytes[MOST_INPUTS];
};

void open_model(const struct question *question);

// The data of the model's first output, until the next call.
const void *answer(const struct question *question);

_Noreturn void give_up(const char *message);

#endif
