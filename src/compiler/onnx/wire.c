// Reads protobuf's tags, varints and lengths.
#include "compiler/onnx/wire.h"

#include <inttypes.h>
#include <string.h>

#include "base/types.h"
#include "kernels/cancel.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are used as they lie in the file");

enum { BLOCK_BYTES = 16 << 10, FIELD_HEAD_BYTES = 20 };

// Protobuf's own limit on a message. A file may be larger by the tensors that stay in it.
#define MOST_BYTES_READ ((size_t)2 << 30)

struct wire_file {
    struct open_file file;
    uint8_t *room; // for all its bytes
    bool *is_read; // for each block
    size_t bytes_read;
};

static size_t position(const struct wire *wire)
{
    return (size_t)(wire->next - wire->origin);
}

static const uint8_t *take(struct wire *wire, uint64_t size)
{
    size_t left = (size_t)(wire->end - wire->next);
    if (size > left)
        throw_error(INGOT_BAD_MODEL,
                    "the data is truncated or damaged: expected %" PRIu64 " more byte%s of a %s at byte %zu, "
                    "but found %zu",
                    size, size == 1 ? "" : "s", wire->message, position(wire), left);
    wire->next += size;
    return wire->next - size;
}

static uint64_t take_number(struct wire *wire, enum wire_type type)
{
    uint64_t number = 0;
    if (type != WIRE_VARINT) {
        size_t size = type == WIRE_FIXED32 ? 4 : 8;
        memcpy(&number, take(wire, size), size);
        return number;
    }
    for (int shift = 0; shift < 64; shift += 7) {
        uint8_t byte = *take(wire, 1);
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    throw_error(INGOT_BAD_MODEL, "the data is damaged: expected a number of at most 10 bytes before byte %zu",
                position(wire));
}

struct wire wire_open(const void *data, size_t size, const char *message)
{
    const uint8_t *start = size ? data : (const uint8_t *)"";
    return (struct wire){start, start, start + size, message, NULL};
}

struct wire wire_open_file(struct arena *arena, const struct open_file *file, const char *message)
{
    uint8_t *room = reserve_pages(arena, file->size + file->size / BLOCK_BYTES + 1, true);
    struct wire wire = wire_open(room, file->size, message);
    wire.file = NEW(arena, struct wire_file);
    *wire.file = (struct wire_file){*file, room, (bool *)room + file->size, 0};
    return wire;
}

static void read_block(struct wire_file *file, size_t start)
{
    size_t size = (size_t)min_int((int64_t)(file->file.size - start), BLOCK_BYTES);
    throw_if_cancelled();
    file->bytes_read += size;
    if (file->bytes_read > MOST_BYTES_READ)
        throw_error(INGOT_LIMIT, "besides its weights, it is larger than the limit of %zu bytes",
                    MOST_BYTES_READ);
    file_read_part(&file->file, start, size, file->room + start);
    file->is_read[start / BLOCK_BYTES] = true;
}

struct bytes wire_peek(const struct wire *wire, size_t most)
{
    size_t left = (size_t)(wire->end - wire->next), size = left < most ? left : most;
    for (size_t block = position(wire) / BLOCK_BYTES;
         wire->file && block * BLOCK_BYTES < position(wire) + size; block++)
        if (!wire->file->is_read[block])
            read_block(wire->file, block * BLOCK_BYTES);
    return (struct bytes){wire->next, size};
}

bool wire_next(struct wire *wire, struct field *field)
{
    if (wire_peek(wire, FIELD_HEAD_BYTES).size == 0)
        return false;
    size_t start = position(wire);
    uint64_t tag = take_number(wire, WIRE_VARINT);
    unsigned type = tag & 7;
    bool known = type == WIRE_VARINT || type == WIRE_FIXED64 || type == WIRE_BYTES || type == WIRE_FIXED32;
    if (!known || tag < 8 || tag > UINT32_MAX)
        throw_error(INGOT_BAD_MODEL, "expected a field of a %s at byte %zu, but found 0x%02x", wire->message,
                    start, wire->origin[start]);

    *field = (struct field){.number = (uint32_t)(tag >> 3), .type = type, .payload = *wire};
    if (type == WIRE_BYTES)
        field->payload.next = take(wire, take_number(wire, WIRE_VARINT));
    else
        field->value = take_number(wire, type);
    field->payload.end = wire->next;
    return true;
}

static const char *wire_type_name(enum wire_type type)
{
    if (type == WIRE_VARINT)
        return "an integer";
    if (type == WIRE_BYTES)
        return "text or a message";
    return type == WIRE_FIXED32 ? "a 4-byte number" : "an 8-byte number";
}

static void expect(const struct field *field, enum wire_type type)
{
    if (field->type != type)
        throw_error(INGOT_BAD_MODEL, "expected %s in field %" PRIu32 " of a %s at byte %zu, but found %s",
                    wire_type_name(type), field->number, field->payload.message, position(&field->payload),
                    wire_type_name(field->type));
}

int64_t field_int(const struct field *field)
{
    expect(field, WIRE_VARINT);
    return (int64_t)field->value;
}

struct bytes field_bytes(const struct field *field)
{
    expect(field, WIRE_BYTES);
    return wire_peek(&field->payload, SIZE_MAX);
}

struct bytes field_within(const struct field *field, struct bytes whole)
{
    expect(field, WIRE_BYTES);
    return (struct bytes){(const char *)whole.data + position(&field->payload),
                          (size_t)(field->payload.end - field->payload.next)};
}

struct wire field_message(const struct field *field, const char *message)
{
    expect(field, WIRE_BYTES);
    struct wire wire = field->payload;
    wire.message = message;
    return wire;
}

const char *field_string(struct arena *arena, const struct field *field)
{
    struct bytes bytes = field_bytes(field);
    return arena_string(arena, bytes.data, bytes.size);
}

struct wire field_numbers(const struct field *field, enum wire_type type)
{
    if (field->type != WIRE_BYTES)
        expect(field, type);
    wire_peek(&field->payload, SIZE_MAX);
    return field->payload;
}

bool wire_number(struct wire *numbers, enum wire_type type, uint64_t *number)
{
    if (numbers->next == numbers->end)
        return false;
    *number = take_number(numbers, type);
    return true;
}
