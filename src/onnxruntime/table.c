// The table, and the functions that lead to it.
#include "table.h"

#include <pthread.h>

enum { NEWEST_VERSION = 32 };

#define X(name) \
    static status lacks_##name(void) \
    { \
        return refuse(ORT_NOT_IMPLEMENTED, "Ingot does not implement %s", #name); \
    }
#include "slots.inc"
#undef X

#define X(name) #name,
static const char *const names[] = {
#include "slots.inc"
};
#undef X

#define X(name) (void (*)(void)) lacks_##name,
static void (*table[])(void) = {
#include "slots.inc"
};
#undef X

static void fill_table(void)
{
    static const struct entry *const lists[] = {
        status_entries,  memory_entries,   option_entries, type_entries,    value_entries, string_entries,
        session_entries, metadata_entries, run_entries,    binding_entries, other_entries, NULL};
    // These return no status, and wrappers call them on the NULL that a refusal has left.
    for (size_t slot = 0; slot < sizeof names / sizeof names[0]; slot++)
        if (strncmp(names[slot], "Release", strlen("Release")) == 0)
            table[slot] = (void (*)(void))do_nothing;
    for (const struct entry *const *list = lists; *list; list++)
        for (const struct entry *entry = *list; entry->name; entry++)
            for (size_t slot = 0; slot < sizeof names / sizeof names[0]; slot++)
                table[slot] = strcmp(names[slot], entry->name) == 0 ? entry->function : table[slot];
}

static const void *get_api(uint32_t version)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_table);
    return version >= 1 && version <= NEWEST_VERSION ? (const void *)table : NULL;
}

static const char *get_version(void)
{
    return INGOT_ONNXRUNTIME_VERSION;
}

INGOT_API const void *OrtGetApiBase(void)
{
    static const struct {
        const void *(*get_api)(uint32_t version);
        const char *(*get_version)(void);
    } base = {get_api, get_version};
    return &base;
}

INGOT_API status OrtSessionOptionsAppendExecutionProvider_CPU(void)
{
    return do_nothing();
}

INGOT_API status OrtSessionOptionsAppendExecutionProvider_CUDA(void)
{
    return refuse(ORT_INVALID_ARGUMENT, "Ingot has no execution provider 'CUDA'");
}
