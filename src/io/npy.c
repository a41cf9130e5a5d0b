// Reads and writes .npy: a magic string, a version, a Python dict literal and the elements.
#include "io/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/types.h"
#include "io/npy_strings.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the byte order '<' is taken to be native");

static const char magic[] = "\x93NUMPY";
enum { MAGIC_BYTES = 6, VERSION_BYTES = 2, DATA_ALIGNMENT = 64 };

static const char *const type_codes[TYPE_COUNT] = {
    [INGOT_BOOL] = "b1",      [INGOT_INT8] = "i1",        [INGOT_INT16] = "i2",   [INGOT_INT32] = "i4",
    [INGOT_INT64] = "i8",     [INGOT_UINT8] = "u1",       [INGOT_UINT16] = "u2",  [INGOT_UINT32] = "u4",
    [INGOT_UINT64] = "u8",    [INGOT_FLOAT16] = "f2",     [INGOT_FLOAT32] = "f4", [INGOT_FLOAT64] = "f8",
    [INGOT_COMPLEX64] = "c8", [INGOT_COMPLEX128] = "c16",
};

struct header {
    ingot_type type;
    size_t item_bytes;
    size_t word_bytes; // of the parts of an item that have a byte order
    bool big_endian, fortran_order;
    int rank;
    int64_t shape[MAX_RANK];
};

struct scanner {
    struct arena *arena;
    const char *next, *end;
};

// ---- The header ----

static _Noreturn void malformed(const char *expected)
{
    throw_error(INGOT_BAD_INPUT, "the .npy header is damaged: expected %s", expected);
}

static bool take(struct scanner *scanner, const char *token)
{
    while (scanner->next < scanner->end && isspace((unsigned char)*scanner->next))
        scanner->next++;
    size_t length = strlen(token);
    if ((size_t)(scanner->end - scanner->next) < length || memcmp(scanner->next, token, length) != 0)
        return false;
    scanner->next += length;
    return true;
}

static void expect(struct scanner *scanner, const char *token)
{
    if (!take(scanner, token))
        malformed(arena_format(scanner->arena, "'%s'", token));
}

static const char *scan_string(struct scanner *scanner)
{
    if (!take(scanner, "'") && !take(scanner, "\""))
        malformed("a string");
    const char *start = scanner->next;
    const char *close = memchr(start, start[-1], (size_t)(scanner->end - start));
    if (!close)
        malformed("the end of a string");
    scanner->next = close + 1;
    return arena_string(scanner->arena, start, (size_t)(close - start));
}

static int64_t scan_size(struct scanner *scanner)
{
    const char *start = scanner->next;
    int64_t size = 0;
    for (; scanner->next < scanner->end && isdigit((unsigned char)*scanner->next); scanner->next++)
        size = min_int(size * 10 + (*scanner->next - '0'), MAX_ELEMENTS + 1);
    if (scanner->next == start)
        malformed("a size");
    take(scanner, "L"); // Python 2's long integers
    return size;
}

static void scan_shape(struct scanner *scanner, struct header *header)
{
    expect(scanner, "(");
    for (header->rank = 0; !take(scanner, ")");) {
        if (header->rank == MAX_RANK)
            throw_error(INGOT_LIMIT, "the array has more than %d axes", MAX_RANK);
        header->shape[header->rank++] = scan_size(scanner);
        take(scanner, ",");
    }
}

static const char *why_unsupported(const char *code)
{
    if (code[0] == 'O')
        return "it holds pickled Python objects; save an array of numbers, or of the dtype str";
    if (code[0] == 'V' || strcmp(code, "f1") == 0)
        return "NumPy saves bfloat16 and the other ml_dtypes types without their names; use a .pb file";
    if (strcmp(code, "U0") == 0 || strcmp(code, "S0") == 0)
        return "its strings have no width; save them with the dtype U1";
    return "ONNX has no such type";
}

// Such as "U12" or "S3". The width is capped where NumPy caps it.
static bool read_string_code(const char *code, struct header *header)
{
    if ((code[0] != 'U' && code[0] != 'S') || !isdigit((unsigned char)code[1]))
        return false;
    char *end = NULL;
    unsigned long long length = strtoull(code + 1, &end, 10);
    header->type = INGOT_STRING;
    header->word_bytes = code[0] == 'U' ? CODE_POINT_BYTES : 1;
    header->item_bytes = length * header->word_bytes;
    return !*end && length > 0 && length <= INT32_MAX / header->word_bytes;
}

static bool read_number_code(const char *code, struct header *header)
{
    for (ingot_type type = INGOT_FLOAT32; type < (ingot_type)TYPE_COUNT; type++) {
        if (type == INGOT_STRING || strcmp(code, type_codes[type] ?: type_name(type)) != 0)
            continue;
        bool is_complex = type == INGOT_COMPLEX64 || type == INGOT_COMPLEX128;
        header->type = type;
        header->item_bytes = type_size(type);
        header->word_bytes = type_size(type) / (is_complex ? 2 : 1);
        return true;
    }
    return false;
}

static void scan_type(struct scanner *scanner, struct header *header)
{
    if (take(scanner, "["))
        throw_error(INGOT_UNSUPPORTED, "it is a structured array; save one of its fields");
    const char *description = scan_string(scanner);
    const char *code = description + strspn(description, "<>|=");
    header->big_endian = description[0] == '>';
    if (!read_number_code(code, header) && !read_string_code(code, header))
        throw_error(INGOT_UNSUPPORTED, "cannot use the dtype '%.40s': %s", description,
                    why_unsupported(code));
}

static struct header scan_header(struct scanner *scanner)
{
    struct header header = {.rank = -1};
    expect(scanner, "{");
    while (!take(scanner, "}")) {
        const char *key = scan_string(scanner);
        expect(scanner, ":");
        if (strcmp(key, "descr") == 0) {
            scan_type(scanner, &header);
        } else if (strcmp(key, "shape") == 0) {
            scan_shape(scanner, &header);
        } else if (strcmp(key, "fortran_order") == 0) {
            header.fortran_order = take(scanner, "True");
            if (!header.fortran_order)
                expect(scanner, "False");
        } else {
            malformed("'descr', 'fortran_order' or 'shape'");
        }
        take(scanner, ",");
    }
    if (header.type == INGOT_UNDEFINED || header.rank < 0)
        malformed("both 'descr' and 'shape'");
    return header;
}

static void need_header_bytes(struct bytes file, size_t count)
{
    if (file.size < count)
        throw_error(INGOT_BAD_INPUT, "the file is truncated: its header needs %zu bytes, but it has %zu",
                    count, file.size);
}

// The data starts where the scanner ends.
static struct scanner find_header(struct arena *arena, struct bytes file)
{
    const char *start = file.data;
    size_t offset = MAGIC_BYTES + VERSION_BYTES;
    need_header_bytes(file, offset);
    int version = (unsigned char)start[MAGIC_BYTES];
    if (version < 1 || version > 3)
        throw_error(INGOT_UNSUPPORTED, "expected .npy version 1, 2 or 3, but got %d", version);

    uint32_t length = 0;
    size_t length_bytes = version == 1 ? 2 : 4;
    need_header_bytes(file, offset + length_bytes);
    memcpy(&length, start + offset, length_bytes);
    offset += length_bytes;
    need_header_bytes(file, offset + length);
    return (struct scanner){arena, start + offset, start + offset + length};
}

// ---- The elements ----

// Copies elements in row-major order out of an array whose first axis varies fastest.
static void copy_from_fortran_order(char *to, const char *from, const struct header *header, int64_t count)
{
    size_t size = header->item_bytes;
    int64_t strides[MAX_RANK] = {0}, index[MAX_RANK] = {0}, offset = 0;
    for (int axis = 0; axis < header->rank; axis++)
        strides[axis] = axis ? strides[axis - 1] * header->shape[axis - 1] : (int64_t)size;
    for (int64_t i = 0; i < count; i++, to += size) {
        memcpy(to, from + offset, size);
        for (int axis = header->rank - 1; axis >= 0; axis--) {
            offset += strides[axis];
            if (++index[axis] < header->shape[axis])
                break;
            offset -= strides[axis] * header->shape[axis];
            index[axis] = 0;
        }
    }
}

static void swap_bytes(char *data, size_t bytes, size_t word)
{
    for (size_t start = 0; start < bytes; start += word) {
        for (char *low = data + start, *high = low + word - 1; low < high; low++, high--) {
            char kept = *low;
            *low = *high;
            *high = kept;
        }
    }
}

// The elements in row-major order and this machine's byte order.
static const char *read_elements(struct arena *arena, const struct header *header, const char *stored,
                                 int64_t count)
{
    if (!header->fortran_order && !header->big_endian && header->type != INGOT_BOOL)
        return stored;
    size_t bytes = (size_t)count * header->item_bytes;
    char *data = arena_alloc_data(arena, bytes);
    if (header->fortran_order)
        copy_from_fortran_order(data, stored, header, count);
    else
        memcpy(data, stored, bytes);
    if (header->big_endian)
        swap_bytes(data, bytes, header->word_bytes);
    for (size_t i = 0; header->type == INGOT_BOOL && i < bytes; i++)
        data[i] = (char)(data[i] != 0);
    return data;
}

static int64_t count_present_elements(const struct header *header, size_t present_bytes)
{
    int64_t count = 0;
    if (!count_elements(header->rank, header->shape, &count))
        throw_error(INGOT_LIMIT, "the array has more than %" PRId64 " elements", MAX_ELEMENTS);
    // Counting an empty array's other axes too keeps the strides of Fortran order from overflowing.
    int64_t span = (int64_t)header->item_bytes;
    for (int axis = 0; axis < header->rank; axis++)
        if (__builtin_mul_overflow(span, header->shape[axis] ?: 1, &span))
            throw_error(INGOT_LIMIT, "the array has more than %" PRId64 " bytes", INT64_MAX);
    size_t bytes = (size_t)count * header->item_bytes;
    char shape[SHAPE_TEXT_BYTES];
    if (present_bytes < bytes)
        throw_error(INGOT_BAD_INPUT, "the file is truncated: %s %s needs %zu bytes of data, but it has %zu",
                    type_name(header->type), format_sizes(shape, header->rank, header->shape), bytes,
                    present_bytes);
    return count;
}

bool npy_has_magic(struct bytes file)
{
    return file.size >= MAGIC_BYTES && memcmp(file.data, magic, MAGIC_BYTES) == 0;
}

ingot_tensor npy_parse(struct arena *arena, struct bytes file)
{
    if (!npy_has_magic(file))
        throw_error(INGOT_BAD_INPUT, "it does not start as a .npy file does; write it with numpy.save");
    struct scanner scanner = find_header(arena, file);
    struct header header = scan_header(&scanner);
    int64_t count =
        count_present_elements(&header, (size_t)((const char *)file.data + file.size - scanner.end));
    const void *data = read_elements(arena, &header, scanner.end, count);
    if (header.type == INGOT_STRING) {
        struct padded_strings padded = {header.word_bytes == CODE_POINT_BYTES, header.item_bytes, data};
        data = strings_unpad(arena, padded, count);
    }
    return (ingot_tensor){header.type, header.rank, arena_copy(arena, header.shape, sizeof header.shape),
                          (void *)data};
}

// ---- Writing ----

static struct bytes write_header(struct arena *arena, const ingot_tensor *tensor, const char *dtype)
{
    enum { PREFIX_BYTES = MAGIC_BYTES + VERSION_BYTES + 2 };
    struct text text = {.arena = arena};
    text_append(&text, magic, MAGIC_BYTES);
    text_append(&text, "\1\0\0\0", PREFIX_BYTES - MAGIC_BYTES);

    text_add(&text, "{'descr': '%s', 'fortran_order': False, 'shape': (", dtype);
    for (int axis = 0; axis < tensor->rank; axis++)
        text_add(&text, "%s%" PRId64, axis ? ", " : "", tensor->shape[axis]);
    text_add(&text, "%s), }", tensor->rank == 1 ? "," : "");
    text_add(&text, "%*s\n", (int)(DATA_ALIGNMENT - 1 - text.length % DATA_ALIGNMENT), "");

    uint16_t length = (uint16_t)(text.length - PREFIX_BYTES);
    memcpy(text.data + MAGIC_BYTES + VERSION_BYTES, &length, sizeof length);
    return (struct bytes){text.data, text.length};
}

void npy_encode(struct arena *arena, const ingot_tensor *tensor, struct bytes pieces[NPY_PIECES])
{
    int64_t count = 0;
    count_elements(tensor->rank, tensor->shape, &count);
    const char *dtype = type_name(tensor->type);
    size_t size = type_size(tensor->type);
    pieces[1] = (struct bytes){tensor->data, (size_t)count * size};
    if (type_codes[tensor->type]) {
        dtype = arena_format(arena, "%c%s", size == 1 ? '|' : '<', type_codes[tensor->type]);
    } else if (tensor->type == INGOT_STRING) {
        struct padded_strings padded = strings_pad(arena, tensor->data, count);
        dtype = padded.is_unicode ? arena_format(arena, "<U%zu", padded.width / CODE_POINT_BYTES)
                                  : arena_format(arena, "|S%zu", padded.width);
        pieces[1] = (struct bytes){padded.data, (size_t)count * padded.width};
    }
    pieces[0] = write_header(arena, tensor, dtype);
}
