// Escapes and shortens text.
#include "base/printable.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Long words are cut first, so that a huge name does not crowd out what a message says about it.
enum { LONGEST_WORD = 500 };

static const char ellipsis[] = "...";
enum { ELLIPSIS_BYTES = sizeof ellipsis - 1 };

static bool continues_a_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

int utf8_decode(const char *text, uint32_t *code)
{
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    uint32_t first = *code = (unsigned char)*text;
    if (first < 0xc0 || first >= 0xf8)
        return first < 0x80;
    int length = 2 + (first >= 0xe0) + (first >= 0xf0);
    uint32_t value = first & 0x7fU >> length;
    for (int i = 1; i < length; i++) {
        if (!continues_a_character(text[i]))
            return 0;
        value = value << 6 | (text[i] & 0x3fU);
    }
    if (value < least[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *code = value;
    return length;
}

int utf8_length(const char *text)
{
    uint32_t code;
    return utf8_decode(text, &code);
}

// The last two are forbidden in XML, and so in a drawing.
static bool needs_escape(uint32_t code)
{
    return code < ' ' || (code >= 0x7f && code <= 0x9f) || code == 0x61c || code == 0x200e ||
           code == 0x200f || (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069) ||
           code == 0xfffe || code == 0xffff;
}

struct spelling {
    size_t taken, length; // of the character in the text, and of `bytes`
    char bytes[sizeof "\\uffff"];
};

static struct spelling spell(const char *text, bool is_message)
{
    uint32_t code;
    size_t length = (size_t)utf8_decode(text, &code);
    struct spelling spelling = {.taken = length ?: 1, .length = length};
    if (length && (!needs_escape(code) || (is_message && strncmp(text, "\n  ", 3) == 0)))
        memcpy(spelling.bytes, text, length);
    else
        spelling.length = (size_t)snprintf(spelling.bytes, sizeof spelling.bytes,
                                           code > 0xff ? "\\u%04x" : "\\x%02x", code & 0xffff);
    return spelling;
}

static size_t spelled_length(const char *text, bool is_message)
{
    size_t length = 0;
    while (*text) {
        struct spelling spelling = spell(text, is_message);
        text += spelling.taken;
        length += spelling.length;
    }
    return length;
}

static bool is_printable(const char *text, size_t spelled, size_t most_bytes)
{
    return spelled <= most_bytes && spelled == strlen(text);
}

// `result` has room for `most_bytes` and a NUL.
static char *spell_all(char *result, size_t most_bytes, const char *text, size_t spelled, bool is_message)
{
    size_t kept = spelled <= most_bytes ? spelled : (most_bytes - ELLIPSIS_BYTES) / 2; // at each end
    char *end = result;
    bool has_cut = false;
    for (size_t position = 0; *text;) {
        struct spelling spelling = spell(text, is_message);
        if (position + spelling.length <= kept || position >= spelled - kept) {
            end = mempcpy(end, spelling.bytes, spelling.length);
        } else if (!has_cut) {
            end = mempcpy(end, ellipsis, ELLIPSIS_BYTES);
            has_cut = true;
        }
        text += spelling.taken;
        position += spelling.length;
    }
    *end = '\0';
    return result;
}

const char *printable_within(struct arena *arena, const char *text, size_t most_bytes)
{
    size_t spelled = spelled_length(text, false);
    if (is_printable(text, spelled, most_bytes))
        return text;
    return spell_all(arena_alloc(arena, most_bytes + 1, 1), most_bytes, text, spelled, false);
}

const char *printable(struct arena *arena, const char *text)
{
    return printable_within(arena, text, LONGEST_PRINTED_NAME);
}

char *printable_into(char *result, size_t most_bytes, const char *text)
{
    return spell_all(result, most_bytes, text, spelled_length(text, false), false);
}

size_t printable_bytes(const char *text)
{
    return spelled_length(text, false);
}

static char *move_to(char *place, const char *text, size_t length)
{
    return (char *)memmove(place, text, length) + length;
}

// The nearest place at or before `at` that is not inside a character.
static size_t character_start(const char *text, size_t at)
{
    for (int steps = 0; steps < 3 && continues_a_character(text[at]); steps++)
        at--;
    return at;
}

static void shorten_words(char *message)
{
    enum { KEPT = LONGEST_WORD / 2 - 8 }; // at each end, so that a second pass changes nothing
    char *end = message;
    for (const char *word = message; *word;) {
        size_t length = strcspn(word + 1, " ") + 1;
        size_t rest = 0;
        if (length > LONGEST_WORD) {
            rest = character_start(word, length - KEPT);
            end = move_to(end, word, character_start(word, KEPT));
            end = move_to(end, ellipsis, ELLIPSIS_BYTES);
        }
        end = move_to(end, word + rest, length - rest);
        word += length;
    }
    *end = '\0';
}

char *printable_message(char *message)
{
    bool is_huge = strlen(message) > LONGEST_MESSAGE; // its block is not worth keeping
    shorten_words(message);
    size_t spelled = spelled_length(message, true);
    if (!is_huge && is_printable(message, spelled, LONGEST_MESSAGE))
        return message;
    char *result = malloc(LONGEST_MESSAGE + 1);
    if (result)
        spell_all(result, LONGEST_MESSAGE, message, spelled, true);
    free(message);
    return result;
}
