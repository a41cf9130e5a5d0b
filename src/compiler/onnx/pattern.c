// Compiles RE2's syntax into the steps of an automaton, by Thompson's construction.
#include "compiler/onnx/pattern.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/onnx/lowering.h"

enum { MAX_PATTERN_STEPS = 10000, MAX_PATTERN_DEPTH = 50, MAX_REPEAT = 1000, NO_LIMIT = -1 };

struct parser {
    struct arena *arena;
    const char *at;
    LIST(struct pattern_step) steps;
};

static _Noreturn void refuse(const char *what)
{
    throw_error(INGOT_UNSUPPORTED, "its pattern has %s, which is not implemented", what);
}

static bool accept(struct parser *parser, const char *text)
{
    bool found = strncmp(parser->at, text, strlen(text)) == 0;
    parser->at += found ? strlen(text) : 0;
    return found;
}

// Steps lead to one another by distances, so a finished part of the pattern can be moved or copied.
static void insert_step(struct parser *parser, int place, struct pattern_step step)
{
    if (parser->steps.count == MAX_PATTERN_STEPS)
        refuse("too many parts once its repeats are written out");
    LIST_PUSH(parser->arena, &parser->steps, step);
    struct pattern_step *slot = &parser->steps.items[place];
    memmove(slot + 1, slot, (size_t)(parser->steps.count - 1 - place) * sizeof step);
    *slot = step;
}

static void add_step(struct parser *parser, struct pattern_step step)
{
    insert_step(parser, parser->steps.count, step);
}

// ---- Characters ----

static void add_ranges(struct character_set *set, const char *pairs, bool negated)
{
    for (int c = 1; c < ASCII; c++) {
        bool inside = false;
        for (const char *pair = pairs; *pair; pair += 2)
            inside |= c >= pair[0] && c <= pair[1];
        set->ascii[c / 32] |= (uint32_t)(inside != negated) << c % 32;
    }
    set->beyond |= negated ? ANY_BEYOND_ASCII : 0;
}

static bool accept_named_set(struct parser *parser, struct character_set *set, bool in_brackets)
{
    static const struct {
        const char *name, *opposite, *pairs;
    } sets[] = {
        {"\\d", "\\D", "09"},
        {"\\s", "\\S", "\t\n\f\r  "},
        {"\\w", "\\W", "09AZ__az"},
        {"[:alnum:]", "[:^alnum:]", "09AZaz"},
        {"[:alpha:]", "[:^alpha:]", "AZaz"},
        {"[:digit:]", "[:^digit:]", "09"},
        {"[:lower:]", "[:^lower:]", "az"},
        {"[:punct:]", "[:^punct:]", "!/:@[`{~"},
        {"[:space:]", "[:^space:]", "\t\r  "},
        {"[:upper:]", "[:^upper:]", "AZ"},
        {"[:xdigit:]", "[:^xdigit:]", "09AFaf"},
    };
    for (int i = 0; i < COUNT_OF(sets) && (in_brackets || sets[i].name[0] == '\\'); i++) {
        bool negated = accept(parser, sets[i].opposite);
        if (negated || accept(parser, sets[i].name)) {
            add_ranges(set, sets[i].pairs, negated);
            return true;
        }
    }
    return false;
}

static char parse_ascii(struct parser *parser)
{
    static const char letters[] = "afnrtv";
    static const char controls[] = "\a\f\n\r\t\v";
    bool escaped = accept(parser, "\\");
    char c = *parser->at;
    if (!c)
        invalid("its pattern ends too soon");
    if ((unsigned char)c >= ASCII)
        refuse("a character beyond ASCII in brackets or after a backslash");
    parser->at++;
    if (escaped && strchr(letters, c))
        return controls[strchr(letters, c) - letters];
    if (escaped && ((c >= '0' && c <= '9') || ((c | ' ') >= 'a' && (c | ' ') <= 'z')))
        refuse(arena_format(parser->arena, "the escape \\%c", c));
    return c;
}

static void parse_brackets(struct parser *parser, struct character_set *set)
{
    bool negated = accept(parser, "^");
    do {
        if (accept_named_set(parser, set, true))
            continue;
        if (accept(parser, "[:"))
            refuse("a named class that is rare or unknown");
        char pair[3] = {parse_ascii(parser)};
        pair[1] = pair[0];
        if (parser->at[0] == '-' && parser->at[1] != ']' && accept(parser, "-"))
            pair[1] = parse_ascii(parser);
        if (pair[1] < pair[0])
            invalid("its pattern has a range that runs backwards");
        add_ranges(set, pair, false);
    } while (!accept(parser, "]"));
    for (int i = 0; i < COUNT_OF(set->ascii) && negated; i++)
        set->ascii[i] = ~set->ascii[i];
    set->beyond ^= negated ? ANY_BEYOND_ASCII : 0;
}

static struct character_set parse_character(struct parser *parser)
{
    struct character_set set = {0};
    if ((unsigned char)*parser->at >= ASCII) {
        set.beyond = take_character(&parser->at);
        if (set.beyond == NOT_A_CHARACTER)
            invalid("its pattern is not UTF-8");
    } else if (accept(parser, ".")) {
        add_ranges(&set, "\n\n", true);
    } else if (accept(parser, "[")) {
        parse_brackets(parser, &set);
    } else if (!accept_named_set(parser, &set, false)) {
        char c = parse_ascii(parser);
        add_ranges(&set, (char[]){c, c, 0}, false);
    }
    return set;
}

// ---- Structure ----

static void parse_choice(struct parser *parser, int depth);

// A brace that starts no count is a plain character.
static bool accept_repeat(struct parser *parser, long *least, long *most)
{
    static const char digits[] = "0123456789";
    char c = *parser->at;
    if (c && strchr("*+?", c)) {
        *least = c == '+';
        *most = c == '?' ? 1 : NO_LIMIT;
        parser->at++;
        return true;
    }
    if (c != '{' || !strspn(parser->at + 1, digits))
        return false;
    char *end = NULL;
    *least = *most = strtol(parser->at + 1, &end, 10);
    if (*end == ',')
        *most = strspn(++end, digits) ? strtol(end, &end, 10) : NO_LIMIT;
    if (*end != '}')
        return false;
    if (*least > MAX_REPEAT || *most > MAX_REPEAT || (*most >= 0 && *most < *least))
        invalid("its pattern has an impossible count");
    parser->at = end + 1;
    return true;
}

static void parse_group(struct parser *parser, int depth)
{
    if (accept(parser, "?P<")) {
        parser->at += strcspn(parser->at, ">");
        accept(parser, ">");
    } else if (!accept(parser, "?:") && *parser->at == '?') {
        refuse("a flag or a special group");
    }
    parse_choice(parser, depth + 1);
    if (!accept(parser, ")"))
        invalid("its pattern lacks a closing parenthesis");
}

static void parse_atom(struct parser *parser, int depth)
{
    static const struct {
        const char *text;
        enum pattern_op op;
    } anchors[] = {{"^", PATTERN_START}, {"\\A", PATTERN_START},    {"$", PATTERN_END},
                   {"\\z", PATTERN_END}, {"\\b", PATTERN_BOUNDARY}, {"\\B", PATTERN_NO_BOUNDARY}};
    for (int i = 0; i < COUNT_OF(anchors); i++) {
        if (accept(parser, anchors[i].text)) {
            add_step(parser, (struct pattern_step){.op = anchors[i].op});
            return;
        }
    }
    if (accept_repeat(parser, &(long){0}, &(long){0}))
        invalid("its pattern repeats nothing, or repeats a repeat");
    if (accept(parser, "("))
        parse_group(parser, depth);
    else
        add_step(parser, (struct pattern_step){.op = PATTERN_CHARACTER, .set = parse_character(parser)});
}

// Of the steps from `first` on: x{2,3} becomes x x x?, and x{2,} becomes x x+.
static void repeat(struct parser *parser, int first, long least, long most)
{
    int size = parser->steps.count - first;
    if (size == 0)
        return;
    if (least == 0)
        insert_step(
            parser, first++,
            (struct pattern_step){.op = most == 0 ? PATTERN_JUMP : PATTERN_FORK, .distance = size + 1});
    for (long copy = 1; copy < max_int(least, most); copy++) {
        if (copy >= least)
            add_step(parser, (struct pattern_step){.op = PATTERN_FORK, .distance = size + 1});
        for (int i = 0; i < size; i++)
            add_step(parser, parser->steps.items[first + i]);
    }
    // A leading fork that skips x lands on this one, which only offers x again.
    if (most == NO_LIMIT)
        add_step(parser, (struct pattern_step){.op = PATTERN_FORK, .distance = -size});
}

static void parse_sequence(struct parser *parser, int depth)
{
    while (*parser->at && !strchr("|)", *parser->at)) {
        int first = parser->steps.count;
        parse_atom(parser, depth);
        long least = 0;
        long most = 0;
        if (accept_repeat(parser, &least, &most)) {
            accept(parser, "?"); // being lazy does not change whether the whole string matches
            repeat(parser, first, least, most);
        }
    }
}

// Each alternative but the last has a fork before it, and a jump to the next one's end after it.
static void parse_choice(struct parser *parser, int depth)
{
    if (depth > MAX_PATTERN_DEPTH)
        refuse("groups that are nested very deeply");
    for (int jump = -1;;) {
        int first = parser->steps.count;
        parse_sequence(parser, depth);
        bool goes_on = accept(parser, "|");
        if (goes_on)
            insert_step(
                parser, first,
                (struct pattern_step){.op = PATTERN_FORK, .distance = parser->steps.count - first + 2});
        if (jump >= 0)
            parser->steps.items[jump].distance = parser->steps.count - jump;
        if (!goes_on)
            return;
        jump = parser->steps.count;
        add_step(parser, (struct pattern_step){.op = PATTERN_JUMP});
    }
}

struct pattern compile_pattern(struct arena *arena, const char *text)
{
    struct parser parser = {.arena = arena, .at = text};
    parse_choice(&parser, 0);
    if (*parser.at)
        invalid("its pattern lacks an opening parenthesis");
    add_step(&parser, (struct pattern_step){.op = PATTERN_MATCH});
    return (struct pattern){parser.steps.count, parser.steps.items};
}
