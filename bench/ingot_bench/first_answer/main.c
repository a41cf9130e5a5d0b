// Usage: PROGRAM MODEL THREADS OUTPUT_NAME OUTPUT_BYTES [INPUT_NAME TYPE BYTES RANK SIZE...]... <INPUT_DATA
//
// Writes the monotonic clock's nanoseconds at the moment when it has the answer, and then the answer.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "answer.h"

void give_up(const char *message)
{
    fprintf(stderr, "%s\n", message);
    exit(EXIT_FAILURE);
}

static const char *next_word(char ***words)
{
    if (!**words)
        give_up("too few arguments");
    return *(*words)++;
}

static long next_number(char ***words)
{
    return strtol(next_word(words), NULL, 10);
}

static void read_input(struct question *question, char ***words)
{
    size_t index = question->input_count++;
    ingot_tensor *input = &question->inputs[index];
    question->names[index] = next_word(words);
    input->type = (ingot_type)next_number(words);
    question->bytes[index] = (size_t)next_number(words);
    input->rank = (int)next_number(words);
    int64_t *shape = calloc((size_t)input->rank + 1, sizeof *shape);
    input->shape = shape;
    input->data = malloc(question->bytes[index]);
    if (!shape || !input->data || fread(input->data, question->bytes[index], 1, stdin) != 1)
        give_up("cannot read an input");
    for (int axis = 0; axis < input->rank; axis++)
        shape[axis] = next_number(words);
}

int main(int argc, char **argv)
{
    static struct question question;
    char **words = argv + (argc > 0);
    question.model = next_word(&words);
    question.threads = (int)next_number(&words);
    question.output_name = next_word(&words);
    size_t output_bytes = (size_t)next_number(&words);
    while (*words && question.input_count < MOST_INPUTS)
        read_input(&question, &words);

    const void *output = answer(&question);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t nanoseconds = (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
    fwrite(&nanoseconds, sizeof nanoseconds, 1, stdout);
    fwrite(output, output_bytes, 1, stdout);
    _Exit(fflush(stdout) != 0); // an engine's teardown is not timed, so it need not be waited for
}
