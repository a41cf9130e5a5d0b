// ONNX Runtime's C API, on Ingot's. Each file offers some of the table's entries, by their names. Their
// parameters are those of onnxruntime_c_api.h, whose enums are ints, and whose objects are opaque to callers.
#ifndef INGOT_ONNXRUNTIME_TABLE_H
#define INGOT_ONNXRUNTIME_TABLE_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <ingot/onnxruntime.h>

struct entry {
    const char *name; // NULL ends a list
    void (*function)(void);
};
#define ENTRY_AS(name, function) \
    { \
#name, (void (*)(void))(function) \
    }
#define ENTRY(name) ENTRY_AS(name, name)

extern const struct entry status_entries[], memory_entries[], option_entries[], type_entries[],
    value_entries[], string_entries[], session_entries[], metadata_entries[], run_entries[],
    binding_entries[], other_entries[];

// ---- status.c ----

enum { ORT_FAIL = 1, ORT_INVALID_ARGUMENT = 2, ORT_NO_SUCHFILE = 3, ORT_NOT_IMPLEMENTED = 9 };

// The caller's to release. NULL is success.
typedef struct status *status;

status make_failure(int code, const char *format, ...) __attribute__((format(printf, 2, 3)));
status memory_failure(void);

// Tells the analyser too that those never give NULL.
#define NOT_NULL(failure) ((failure) ?: (__builtin_unreachable(), (status)NULL))
#define refuse(...) NOT_NULL(make_failure(__VA_ARGS__))
#define no_memory() NOT_NULL(memory_failure())

status status_of(ingot_status result); // of the call to Ingot that has just returned that
status do_nothing(void);               // for an entry that only tunes ONNX Runtime's own machinery
void release_status(status failure);

// Sets *place to a copy of `bytes`, for free(). With NULL bytes it is zeros.
status make_object(const void *bytes, size_t size, void *place);

// ---- memory.c ----

struct memory_info {
    int allocator_type, id, memory_type, device_type;
    char name[64];
};

// The start of OrtAllocator, which callers call and may supply.
struct allocator {
    uint32_t version;
    void *(*allocate)(struct allocator *self, size_t bytes);
    void (*release)(struct allocator *self, void *memory);
    const struct memory_info *(*info)(const struct allocator *self);
    void *(*later[8])(void); // each may be NULL
};

extern const struct memory_info host_memory;
extern struct allocator host_allocator;

status check_host_memory(const struct memory_info *info);
status allocate(struct allocator *allocator, size_t bytes, void *place);
status allocate_text(struct allocator *allocator, const char *text, char **copy);

#endif
