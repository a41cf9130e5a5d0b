// Usage: PROGRAM MODEL THREADS NANOSECONDS OUTPUT_NAME OUTPUT_BYTES [NAME TYPE BYTES RANK SIZE...]... <INPUTS
//
// Writes the monotonic clock's nanoseconds at the moment when it has the first answer, the median
// latency of the runs that follow for so many nanoseconds, and the answer.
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

static int64_t nanoseconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static int compare(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static int64_t median_latency(const struct question *question, int64_t end)
{
    enum { MOST_RUNS = 1 << 16 };
    static int64_t latencies[MOST_RUNS];
    size_t runs = 0;
    for (int64_t start; (start = nanoseconds_now()) < end || runs == 0;) {
        answer(question);
        latencies[runs++] = nanoseconds_now() - start;
        if (runs == MOST_RUNS)
            break;
    }
    qsort(latencies, runs, sizeof latencies[0], compare);
    return latencies[runs / 2];
}

int main(int argc, char **argv)
{
    static struct question question;
    char **words = argv + (argc > 0);
    question.model = next_word(&words);
    question.threads = (int)next_number(&words);
    int64_t duration = next_number(&words);
    question.output_name = next_word(&words);
    size_t output_bytes = (size_t)next_number(&words);
    while (*words && question.input_count < MOST_INPUTS)
        read_input(&question, &words);

    open_model(&question);
    const void *output = answer(&question);
    int64_t times[2] = {nanoseconds_now()};
    if (duration > 0) {
        times[1] = median_latency(&question, times[0] + duration);
        output = answer(&question);
    }
    fwrite(times, sizeof times, 1, stdout);
    fwrite(output, output_bytes, 1, stdout);
    _Exit(fflush(stdout) != 0); // an engine's teardown is not timed, so it need not be waited for
}
