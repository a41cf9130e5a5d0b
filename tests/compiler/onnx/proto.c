// The writing side of the wire format.
#include "proto.h"

#include <string.h>

#include "base/text.h"
#include "compiler/onnx/wire.h"

struct arena proto_arena;

struct bytes proto_join(const struct bytes *parts, size_t count)
{
    struct text joined = {.arena = &proto_arena};
    for (size_t i = 0; i < count; i++)
        text_append(&joined, parts[i].data, parts[i].size);
    return (struct bytes){text_string(&joined), joined.length};
}

struct bytes proto_varint(int64_t value)
{
    uint8_t *bytes = arena_alloc(&proto_arena, 10, 1);
    size_t size = 0;
    uint64_t rest = (uint64_t)value;
    for (; rest >= 0x80; rest >>= 7)
        bytes[size++] = (uint8_t)(rest | 0x80);
    bytes[size++] = (uint8_t)rest;
    return (struct bytes){bytes, size};
}

static struct bytes tag(int field, enum wire_type type)
{
    return proto_varint((int64_t)field << 3 | type);
}

struct bytes proto_int(int field, int64_t value)
{
    return JOIN(tag(field, WIRE_VARINT), proto_varint(value));
}

struct bytes proto_float(int field, float value)
{
    return JOIN(tag(field, WIRE_FIXED32), {&value, sizeof value});
}

struct bytes proto_bytes(int field, struct bytes payload)
{
    return JOIN(tag(field, WIRE_BYTES), proto_varint((int64_t)payload.size), payload);
}

struct bytes proto_text(int field, const char *text)
{
    return proto_bytes(field, (struct bytes){text, strlen(text)});
}
