// Follows every way through a pattern's steps at once, a character at a time.
#include "kernels/builtin/match.h"

#include <string.h>

#include "base/printable.h"
#include "kernels/builtin/rows.h"

uint32_t take_character(const char **text)
{
    int length = (unsigned char)**text < ASCII ? 1 : utf8_length(*text);
    uint32_t character = length ? 0 : NOT_A_CHARACTER;
    for (int i = 0; i < length; i++)
        character = character << 8 | (unsigned char)*(*text)++;
    return character;
}

static bool set_holds(const struct character_set *set, uint32_t character)
{
    if (character < ASCII)
        return set->ascii[character / 32] >> character % 32 & 1;
    return set->beyond == ANY_BEYOND_ASCII || set->beyond == character;
}

static bool is_in_word(uint32_t character)
{
    static const struct character_set word = {
        .ascii = {0, 0x03FF0000, 0x87FFFFFE, 0x07FFFFFE}}; // 0-9 A-Z _ a-z
    return set_holds(&word, character);
}

// The steps that the text so far can lead to.
struct reached {
    int count;
    int *steps;
    bool *holds; // for each step of the pattern
};

static void reach(struct reached *reached, int step)
{
    if (!reached->holds[step])
        reached->steps[reached->count++] = step;
    reached->holds[step] = true;
}

// Whether a step leads to the next one between two characters, where 0 stands for an end of the text.
static bool falls_through(enum pattern_op op, uint32_t before, uint32_t after)
{
    switch (op) {
    case PATTERN_START:
        return before == 0;
    case PATTERN_END:
        return after == 0;
    case PATTERN_BOUNDARY:
    case PATTERN_NO_BOUNDARY:
        return (is_in_word(before) != is_in_word(after)) == (op == PATTERN_BOUNDARY);
    default:
        return op == PATTERN_FORK;
    }
}

// Adds the steps that are reached without taking a character.
static void take_closure(const struct pattern_step *pattern, struct reached *reached, uint32_t before,
                         uint32_t after)
{
    for (int i = 0; i < reached->count; i++) {
        int step = reached->steps[i];
        if (pattern[step].op == PATTERN_JUMP || pattern[step].op == PATTERN_FORK)
            reach(reached, step + pattern[step].distance);
        if (falls_through(pattern[step].op, before, after))
            reach(reached, step + 1);
    }
}

// Keeps what follows the steps that take the character. The new list is never longer than the part read.
static void advance(const struct pattern_step *pattern, struct reached *reached, uint32_t character)
{
    int count = reached->count;
    for (int i = 0; i < count; i++)
        reached->holds[reached->steps[i]] = false;
    reached->count = 0;
    for (int i = 0; i < count && character && character != NOT_A_CHARACTER; i++) {
        int step = reached->steps[i];
        if (pattern[step].op == PATTERN_CHARACTER && set_holds(&pattern[step].set, character))
            reach(reached, step + 1);
    }
}

struct match {
    const char *end; // NULL if there is none
    int64_t characters;
};

// The longest that starts here, after the character `before`. Leaves `reached` empty, as it found it.
static struct match longest_match(const struct builtin_call *call, struct reached *reached, const char *text,
                                  uint32_t before)
{
    struct match match = {0};
    reach(reached, 0);
    for (int64_t characters = 0; reached->count; characters++) {
        const char *here = text;
        uint32_t next = is_cancelled(reached->count) ? NOT_A_CHARACTER : take_character(&text);
        take_closure(call->parameters, reached, before, next);
        if (reached->holds[call->dims[0] - 1])
            match = (struct match){here, characters};
        advance(call->parameters, reached, next);
        before = next;
    }
    return match;
}

static bool start_reached(const struct builtin_call *call, struct reached *reached, struct error *error)
{
    size_t bytes = (size_t)call->dims[0] * (sizeof(int) + sizeof(bool));
    int *scratch = builtin_scratch(call, bytes, error);
    if (scratch)
        *reached =
            (struct reached){.steps = memset(scratch, 0, bytes), .holds = (bool *)(scratch + call->dims[0])};
    return scratch != NULL;
}

static bool run_match(const struct builtin_call *call, struct error *error)
{
    struct reached reached;
    if (!start_reached(call, &reached, error))
        return false;
    const char *const *texts = call->inputs[0].data;
    bool *results = call->outputs[0].data;
    for (int64_t i = 0, count = element_count(call->outputs); i < count && !is_cancelled(call->dims[0]);
         i++) {
        const char *end = longest_match(call, &reached, texts[i], 0).end;
        results[i] = end && !*end;
    }
    return true;
}

// Returns their number, or -1 on failure. With `tokens` it also copies them there.
static int64_t find_tokens(const struct builtin_call *call, struct reached *reached, const char *text,
                           const char **tokens, struct error *error)
{
    int64_t count = 0;
    for (uint32_t before = 0; *text && !is_cancelled(call->dims[0]);) {
        struct match match = longest_match(call, reached, text, before);
        bool is_token = match.characters >= call->dims[1];
        if (is_token && tokens &&
            !(tokens[count] = heap_string(call->heap, text, (size_t)(match.end - text), error)))
            return -1;
        count += is_token;
        for (int64_t i = is_token ? match.characters : 1; i > 0; i--)
            before = take_character(&text);
        if (before == NOT_A_CHARACTER) {
            fail(error, INGOT_BAD_INPUT, "a string is not UTF-8");
            return -1;
        }
    }
    return count;
}

static bool run_tokens(const struct builtin_call *call, struct error *error)
{
    struct reached reached;
    if (!start_reached(call, &reached, error))
        return false;
    const ingot_tensor *result = &call->outputs[0];
    int64_t width = result->type == INGOT_STRING ? size_from_end(result, 1) : 0;
    for (int64_t i = 0, rows = element_count(call->inputs); i < rows; i++) {
        const char **tokens = width ? (const char **)result->data + i * width : NULL;
        int64_t count =
            find_tokens(call, &reached, ((const char *const *)call->inputs[0].data)[i], tokens, error);
        if (count < 0)
            return false;
        if (result->type == INGOT_INT64)
            ((int64_t *)result->data)[i] = count;
        while (tokens && count < width)
            tokens[count++] = *(const char *const *)call->inputs[1].data;
    }
    return true;
}

const struct builtin_kernel match_kernel = {"match", run_match, FOLD_NEVER};
const struct builtin_kernel tokens_kernel = {"tokens", run_tokens, FOLD_NEVER};
