// Reads an ONNX file into a tree of fields, and writes it back.
#include "fuzz/message_tree.h"

#include "base/text.h"

enum { MOST_DEPTH = 120, FIELD_NUMBERS = 26 };

// By message and field number. MODEL is never a field, so it stands for those that are not listed.
static const enum meaning schema[LAST_MESSAGE + 1][FIELD_NUMBERS] = {
    [MODEL] = {[7] = GRAPH, [8] = OPSET, [14] = PROPERTY, [25] = FUNCTION},
    [GRAPH] = {[1] = NODE, [5] = TENSOR, [11] = PORT, [12] = PORT, [15] = SPARSE_TENSOR},
    [FUNCTION] = {[1] = OPERATOR_NAME,
                  [4] = TENSOR_NAME,
                  [5] = TENSOR_NAME,
                  [7] = NODE,
                  [9] = OPSET,
                  [11] = ATTRIBUTE},
    [NODE] = {[1] = TENSOR_NAME, [2] = TENSOR_NAME, [4] = OPERATOR_NAME, [5] = ATTRIBUTE, [9] = PROPERTY},
    [ATTRIBUTE] = {[1] = ATTRIBUTE_NAME,
                   [3] = INTEGER,
                   [5] = TENSOR,
                   [6] = GRAPH,
                   [8] = INTEGER,
                   [14] = TYPE,
                   [21] = ATTRIBUTE_NAME,
                   [22] = SPARSE_TENSOR},
    [TENSOR] = {[1] = INTEGER,
                [2] = ELEMENT_TYPE,
                [4] = RAW_DATA,
                [5] = INTEGER,
                [7] = INTEGER,
                [8] = TENSOR_NAME,
                [9] = RAW_DATA,
                [13] = PROPERTY},
    [SPARSE_TENSOR] = {[1] = TENSOR, [2] = TENSOR, [3] = INTEGER},
    [PORT] = {[1] = TENSOR_NAME, [2] = TYPE},
    [TYPE] = {[1] = TENSOR_TYPE, [4] = HOLDER_TYPE, [9] = HOLDER_TYPE},
    [TENSOR_TYPE] = {[1] = ELEMENT_TYPE, [2] = SHAPE},
    [HOLDER_TYPE] = {[1] = TYPE},
    [SHAPE] = {[1] = DIM},
    [DIM] = {[1] = INTEGER},
    [OPSET] = {[2] = OPSET_VERSION},
};

static enum meaning meaning_of(const struct branch *message, const struct field *field)
{
    enum meaning meaning = field->number < FIELD_NUMBERS ? schema[message->meaning][field->number] : MODEL;
    return meaning == MODEL || (meaning <= LAST_MESSAGE && field->type != WIRE_BYTES) ? OTHER : meaning;
}

static void read_message(struct arena *arena, struct branch *message, struct wire wire, int depth)
{
    if (depth > MOST_DEPTH)
        throw_error(INGOT_LIMIT, "too deep");
    struct branch *last = NULL;
    for (struct field field; wire_next(&wire, &field);) {
        struct branch branch = {field.number, field.type, meaning_of(message, &field), .value = field.value};
        if (branch.meaning == INTEGER && field.type == WIRE_BYTES) {
            branch.type = WIRE_VARINT;
            while (wire_number(&field.payload, WIRE_VARINT, &branch.value))
                last = tree_insert(arena, message, last, &branch);
            continue;
        }
        last = tree_insert(arena, message, last, &branch);
        if (branch.meaning <= LAST_MESSAGE)
            read_message(arena, last, field.payload, depth + 1);
        else if (field.type == WIRE_BYTES)
            last->bytes = field_bytes(&field);
    }
}

struct branch *tree_read(struct arena *arena, struct bytes model)
{
    struct branch *root = NEW(arena, struct branch);
    read_message(arena, root, wire_open(model.data, model.size, "ModelProto"), 0);
    return root;
}

static void write_varint(struct text *text, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        text_append(text, &(char){(char)(value | 0x80)}, 1);
    text_append(text, &(char){(char)value}, 1);
}

struct bytes tree_write(struct arena *arena, const struct branch *message)
{
    struct text text = {.arena = arena};
    for (const struct branch *branch = message->first; branch; branch = branch->next) {
        write_varint(&text, (uint64_t)branch->number << 3 | branch->type);
        if (branch->type == WIRE_VARINT) {
            write_varint(&text, branch->value);
        } else if (branch->type == WIRE_BYTES) {
            struct bytes payload = branch->first ? tree_write(arena, branch) : branch->bytes;
            write_varint(&text, payload.size);
            text_append(&text, payload.data, payload.size);
        } else {
            text_append(&text, (const char *)&branch->value, branch->type == WIRE_FIXED32 ? 4 : 8);
        }
    }
    return (struct bytes){text_string(&text), text.length};
}

static void list_under(struct arena *arena, const struct branch *parent, branch_list *list)
{
    for (struct branch *branch = parent->first; branch; branch = branch->next) {
        LIST_PUSH(arena, list, branch);
        list_under(arena, branch, list);
    }
}

branch_list tree_list(struct arena *arena, const struct branch *root)
{
    branch_list list = {0};
    list_under(arena, root, &list);
    return list;
}

struct branch *tree_child(const struct branch *parent, uint32_t number)
{
    struct branch *child = parent ? parent->first : NULL;
    while (child && child->number != number)
        child = child->next;
    return child;
}

struct branch *tree_insert(struct arena *arena, struct branch *parent, struct branch *previous,
                           const struct branch *branch)
{
    struct branch *copy = arena_copy(arena, branch, sizeof *branch);
    copy->parent = parent;
    copy->first = NULL;
    struct branch *last = NULL;
    for (const struct branch *child = branch->first; child; child = child->next)
        last = tree_insert(arena, copy, last, child);
    struct branch **link = previous ? &previous->next : &parent->first;
    copy->next = *link;
    return *link = copy;
}

void tree_remove(struct branch *branch)
{
    struct branch **link = &branch->parent->first;
    while (*link != branch)
        link = &(*link)->next;
    *link = branch->next;
}
