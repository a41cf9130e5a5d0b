// Translates RE2's syntax into POSIX's.
#include <stdlib.h>
#include <string.h>

#include "onnx/text.h"

// regcomp() writes out each counted repeat, and needs memory that grows with the square of the result.
enum { MAX_PATTERN_SIZE = 2000, MAX_PATTERN_DEPTH = 50, MAX_REPEAT = 1000, ASCII = 128 };

struct parser {
    const char *at;
    struct text out;
};

// What is known of a part of the pattern.
struct piece {
    int size;
    bool may_be_empty, has_anchor;
};

struct set {
    bool ascii[ASCII];
    bool beyond; // every other character
};

static _Noreturn void refuse(const char *what)
{
    abandon(INGOT_UNSUPPORTED, "its pattern has %s, which is not implemented", what);
}

static bool accept(struct parser *parser, const char *text)
{
    bool found = strncmp(parser->at, text, strlen(text)) == 0;
    parser->at += found ? strlen(text) : 0;
    return found;
}

// ---- Characters ----

static void add_ranges(struct set *set, const char *pairs, bool negated)
{
    for (int c = 1; c < ASCII; c++) {
        bool inside = false;
        for (const char *pair = pairs; *pair; pair += 2)
            inside |= c >= pair[0] && c <= pair[1];
        set->ascii[c] |= inside != negated;
    }
    set->beyond |= negated;
}

static bool accept_named_set(struct parser *parser, struct set *set, bool in_brackets)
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
        refuse(arena_format(parser->out.arena, "the escape \\%c", c));
    return c;
}

static void parse_brackets(struct parser *parser, struct set *set)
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
    for (int c = 1; c < ASCII; c++)
        set->ascii[c] ^= negated;
    set->beyond ^= negated;
}

static void write_set(struct text *out, const struct set *set)
{
    text_add(out, "([\xFF"); // no text holds this byte; it keeps the brackets from being empty
    for (int c = 1; c < ASCII; c++)
        if (set->ascii[c])
            text_add(out, strchr("[]-", c) ? "[.%c.]" : "%c", c);
    text_add(out, "]%s)", set->beyond ? "|[\xC2-\xF4][\x80-\xBF]+" : "");
}

static void parse_character(struct parser *parser)
{
    struct set set = {0};
    size_t length = 1;
    if ((unsigned char)*parser->at >= ASCII) {
        while ((parser->at[length] & 0xC0) == 0x80)
            length++;
        text_add(&parser->out, "(%.*s)", (int)length, parser->at);
        parser->at += length;
        return;
    }
    if (accept(parser, "."))
        add_ranges(&set, "\n\n", true);
    else if (accept(parser, "["))
        parse_brackets(parser, &set);
    else if (!accept_named_set(parser, &set, false))
        set.ascii[(int)parse_ascii(parser)] = true;
    write_set(&parser->out, &set);
}

// ---- Structure ----

static struct piece parse_choice(struct parser *parser, int depth);

// A brace that starts no count is a plain character. `most` is -1 for no limit.
static bool accept_repeat(struct parser *parser, long *least, long *most)
{
    static const char digits[] = "0123456789";
    char c = *parser->at;
    if (c && strchr("*+?", c)) {
        *least = c == '+';
        *most = c == '?' ? 1 : -1;
        parser->at++;
        return true;
    }
    if (c != '{' || !strspn(parser->at + 1, digits))
        return false;
    char *end = NULL;
    *least = *most = strtol(parser->at + 1, &end, 10);
    if (*end == ',')
        *most = strspn(++end, digits) ? strtol(end, &end, 10) : -1;
    if (*end != '}')
        return false;
    if (*least > MAX_REPEAT || *most > MAX_REPEAT || (*most >= 0 && *most < *least))
        invalid("its pattern has an impossible count");
    parser->at = end + 1;
    return true;
}

static struct piece parse_group(struct parser *parser, int depth)
{
    if (accept(parser, "?P<") && strchr(parser->at, '>'))
        parser->at = strchr(parser->at, '>') + 1;
    else if (!accept(parser, "?:") && *parser->at == '?')
        refuse("a flag or a special group");
    struct piece piece = parse_choice(parser, depth + 1);
    if (!accept(parser, ")"))
        invalid("its pattern lacks a closing parenthesis");
    return piece;
}

static struct piece parse_atom(struct parser *parser, int depth)
{
    static const char *const anchors[][2] = {{"^", "\\`"},   {"\\A", "\\`"}, {"$", "\\'"},
                                             {"\\z", "\\'"}, {"\\b", "\\b"}, {"\\B", "\\B"}};
    for (int i = 0; i < COUNT_OF(anchors); i++) {
        if (accept(parser, anchors[i][0])) {
            text_add(&parser->out, "%s", anchors[i][1]);
            return (struct piece){MAX_PATTERN_SIZE / 16, true, true}; // regcomp() copies what follows each
        }
    }
    if (accept_repeat(parser, &(long){0}, &(long){0}))
        invalid("its pattern repeats nothing, or repeats a repeat");
    if (accept(parser, "("))
        return parse_group(parser, depth);
    parse_character(parser);
    return (struct piece){.size = 1};
}

static struct piece parse_repeated(struct parser *parser, int depth)
{
    struct piece piece = parse_atom(parser, depth);
    long least = 0;
    long most = 0;
    if (!accept_repeat(parser, &least, &most))
        return piece;
    accept(parser, "?"); // being lazy does not change whether the whole string matches
    // glibc loses the anchors in what it copies, and takes exponential time over empty repeats.
    if (piece.has_anchor || (piece.may_be_empty && most != 1))
        refuse("a repeat of an anchor, or of what may be empty");
    text_add(&parser->out, most < 0 ? "{%ld,}" : "{%ld,%ld}", least, most);
    return (struct piece){piece.size * (int)max_int(least + 1, most), piece.may_be_empty || least == 0,
                          false};
}

static struct piece parse_choice(struct parser *parser, int depth)
{
    if (depth > MAX_PATTERN_DEPTH)
        refuse("groups that are nested very deeply");
    struct piece whole = {0};
    const char *opening = "(";
    do {
        text_add(&parser->out, "%s", opening);
        opening = "|";
        bool may_be_empty = true;
        for (whole.size++; *parser->at && !strchr("|)", *parser->at) && whole.size <= MAX_PATTERN_SIZE;) {
            struct piece piece = parse_repeated(parser, depth);
            whole.size += piece.size;
            whole.has_anchor |= piece.has_anchor;
            may_be_empty &= piece.may_be_empty;
        }
        if (whole.size > MAX_PATTERN_SIZE)
            refuse("too many parts once its repeats are written out");
        whole.may_be_empty |= may_be_empty;
    } while (accept(parser, "|"));
    text_add(&parser->out, ")");
    return whole;
}

const char *translate_pattern(struct arena *arena, const char *pattern)
{
#ifndef __GLIBC__
    abandon(INGOT_UNSUPPORTED, "it needs the regular expressions of the GNU C library");
#endif
    struct parser parser = {pattern, {.arena = arena}};
    parse_choice(&parser, 0);
    if (*parser.at)
        invalid("its pattern lacks an opening parenthesis");
    return arena_format(arena, "\\`%s\\'", text_string(&parser.out));
}
