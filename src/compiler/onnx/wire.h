// The protobuf wire format. It never reads outside its bytes, and throws where they are malformed.
#ifndef INGOT_COMPILER_ONNX_WIRE_H
#define INGOT_COMPILER_ONNX_WIRE_H

#include <stdint.h>

#include "os/file.h"

enum wire_type { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };

// The part of a message that is still to be read.
struct wire {
    const uint8_t *origin; // of the file, for positions in messages
    const uint8_t *next, *end;
    const char *message;    // such as "GraphProto"
    struct wire_file *file; // NULL if all the bytes are in memory
};

struct field {
    uint32_t number;
    enum wire_type type;
    uint64_t value;      // unless the type is WIRE_BYTES
    struct wire payload; // its bytes after the tag and the length
};

struct wire wire_open(const void *data, size_t size, const char *message);
// Reads only those parts of the file that are looked at. They last as long as the arena.
struct wire wire_open_file(struct arena *arena, const struct open_file *file, const char *message);
struct bytes wire_peek(const struct wire *wire, size_t most);
bool wire_next(struct wire *wire, struct field *field); // false at the end

// Each checks the field's wire type.
int64_t field_int(const struct field *field);
struct bytes field_bytes(const struct field *field);
struct wire field_message(const struct field *field, const char *message);
const char *field_string(struct arena *arena, const struct field *field);
// Where a field's bytes lie in `whole`, which stands for all the wire's bytes. They are not read.
struct bytes field_within(const struct field *field, struct bytes whole);

// The numbers of a repeated field, packed or not, for wire_number() to take one by one.
struct wire field_numbers(const struct field *field, enum wire_type type);
bool wire_number(struct wire *numbers, enum wire_type type, uint64_t *number); // false at the end

#endif
