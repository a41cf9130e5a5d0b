// Writes protobuf messages for the reader's tests. Each call gives the bytes of one or more fields.
#ifndef INGOT_TESTS_ONNX_PROTO_H
#define INGOT_TESTS_ONNX_PROTO_H

#include "compiler/onnx/model.h"

extern struct arena proto_arena;

struct bytes proto_join(const struct bytes *parts, size_t count);
#define JOIN(...) \
    proto_join((struct bytes[]){__VA_ARGS__}, sizeof((struct bytes[]){__VA_ARGS__}) / sizeof(struct bytes))

struct bytes proto_varint(int64_t value); // with no tag
struct bytes proto_int(int field, int64_t value);
struct bytes proto_float(int field, float value);
struct bytes proto_bytes(int field, struct bytes payload);
struct bytes proto_text(int field, const char *text);
#define MESSAGE(field, ...) proto_bytes(field, JOIN(__VA_ARGS__))

#endif
