// The reader: each form of tensor and attribute, damaged files, and the rules for external data.
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto.h"
#include "testing.h"

static const float weights[] = {1, 2, 3, 4};
static char folder[64];
static struct error error;

// ---- Messages, by the field numbers of onnx.proto ----

static struct bytes tensor_head(ingot_type type, int64_t count)
{
    return JOIN(proto_int(1, count), proto_int(2, type), proto_text(8, "w"));
}

static struct bytes raw(const void *data, size_t size)
{
    return proto_bytes(9, (struct bytes){data, size});
}

static struct bytes model_of(struct bytes graph)
{
    return JOIN(proto_int(1, 10), proto_bytes(7, graph),
                MESSAGE(8, proto_text(1, "ai.onnx"), proto_int(2, 18)));
}

static struct bytes model_with_tensor(struct bytes tensor)
{
    return model_of(proto_bytes(5, tensor));
}

static struct bytes small_model(void)
{
    struct bytes shape =
        MESSAGE(2, MESSAGE(1, proto_text(2, "n")), MESSAGE(1, proto_int(1, 4)), MESSAGE(1, proto_int(1, -1)));
    struct bytes type = MESSAGE(1, proto_int(1, INGOT_FLOAT32), shape);
    struct bytes node = MESSAGE(
        1, proto_text(1, "x"), proto_text(1, ""), proto_text(2, "y"), proto_text(4, "Op"),
        MESSAGE(5, proto_text(1, "alpha"), proto_float(2, 0.5F), proto_int(20, 1)),
        MESSAGE(5, proto_text(1, "zero"), proto_int(20, 2)),
        MESSAGE(5, proto_text(1, "untyped"), proto_int(8, -7), MESSAGE(8, proto_varint(8), proto_varint(9))));
    return model_of(JOIN(
        node, MESSAGE(5, tensor_head(INGOT_FLOAT32, 4), raw(weights, sizeof weights)),
        MESSAGE(11, proto_text(1, "x"), MESSAGE(2, type)),
        MESSAGE(12, proto_text(1, "y"), MESSAGE(2, MESSAGE(9, MESSAGE(1, MESSAGE(4, MESSAGE(1, type))))))));
}

static struct bytes external_tensor(const char *location, const char *offset)
{
    return MESSAGE(5, tensor_head(INGOT_FLOAT32, 2),
                   MESSAGE(13, proto_text(1, "location"), proto_text(2, location)),
                   MESSAGE(13, proto_text(1, "offset"), proto_text(2, offset)), proto_int(14, 1));
}

// ---- Reading ----

struct request {
    const char *path;
    struct bytes bytes;
    const struct onnx_model *model;
};

static void serve(void *argument)
{
    struct request *request = argument;
    request->model =
        onnx_read(&proto_arena, (struct onnx_source){.path = request->path, .bytes = request->bytes});
}

static const struct onnx_model *read_well(struct request request)
{
    if (!try_call(serve, &request, &error))
        fail_msg("%s", error_message(&error));
    return request.model;
}

static void assert_refused(struct request request, ingot_status status, const char *phrase)
{
    assert_false(try_call(serve, &request, &error));
    if (!strstr(error_message(&error), phrase))
        fail_msg("'%s' is not in '%s'", phrase, error_message(&error));
    assert_int_equal(error.status, status);
}

static const void *data_of(struct bytes tensor)
{
    return read_well((struct request){.bytes = model_with_tensor(tensor)})->graph.initializers.items[0].data;
}

static const char *path_of(const char *name)
{
    return arena_format(&proto_arena, "%s/%s", folder, name);
}

static const char *save(const char *name, struct bytes bytes)
{
    assert_true(file_replace(path_of(name), &bytes, 1, &error));
    return path_of(name);
}

static struct request saved_with_external(const char *location, const char *offset)
{
    return (struct request){.path = save("model/m.onnx", model_of(external_tensor(location, offset)))};
}

static int set_up(void **state __attribute__((unused)))
{
    snprintf(folder, sizeof folder, "/tmp/ingot-reader-XXXXXX");
    if (!mkdtemp(folder) || mkdir(path_of("model"), 0700) || mkdir(path_of("model/sub"), 0700))
        return -1;
    save("model/data", (struct bytes){weights, sizeof weights});
    save("outside", (struct bytes){weights, sizeof weights});
    return 0;
}

static int remove_entry(const char *path, const struct stat *status __attribute__((unused)),
                        int kind __attribute__((unused)), struct FTW *walk __attribute__((unused)))
{
    return remove(path);
}

static int tear_down(void **state __attribute__((unused)))
{
    arena_free(&proto_arena);
    error_clear(&error);
    return nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

// ---- Tests ----

TEST(reads_nodes_and_attributes)
{
    const struct onnx_model *model = read_well((struct request){.bytes = small_model()});
    assert_int_equal(onnx_opset_version(&model->opsets, ""), 18);
    const struct onnx_node *node = &model->graph.nodes.items[0];
    assert_string_equal(node->op, "Op");
    assert_string_equal(node->name, "");
    assert_int_equal(node->inputs.count, 2);
    assert_true(onnx_find_attribute(node, "alpha")->floats.items[0] == 0.5F);
    assert_int_equal(onnx_find_attribute(node, "zero")->ints.items[0], 0);
    const struct onnx_attribute *list = onnx_find_attribute(node, "untyped");
    assert_true(list->kind == ATTRIBUTE_INT && list->is_list && list->ints.count == 3);
    assert_memory_equal(list->ints.items, ((int64_t[]){-7, 8, 9}), 3 * sizeof(int64_t));
    assert_null(onnx_find_attribute(node, "absent"));
}

TEST(reads_types)
{
    const struct onnx_graph *graph = &read_well((struct request){.bytes = small_model()})->graph;
    const struct onnx_dim *dims = graph->inputs.items[0].type.dims.items;
    assert_string_equal(dims[0].name, "n");
    assert_true(dims[0].size == -1 && dims[1].size == 4 && dims[2].size == -1);
    const struct onnx_type *type = &graph->outputs.items[0].type;
    assert_true(type->kind == ONNX_OPTIONAL && type->inner->kind == ONNX_SEQUENCE);
    assert_int_equal(type->inner->inner->element, INGOT_FLOAT32);
}

TEST(leaves_large_tensors_where_they_are)
{
    static float large[5000] = {[4999] = 7};
    const int fields[] = {9, 4}; // raw data, and packed floats
    for (int i = 0; i < COUNT_OF(fields); i++) {
        struct bytes bytes =
            model_with_tensor(JOIN(tensor_head(INGOT_FLOAT32, COUNT_OF(large)),
                                   proto_bytes(fields[i], (struct bytes){large, sizeof large})));
        const struct request requests[] = {{.bytes = bytes}, {.path = save("large.onnx", bytes)}};
        for (int j = 0; j < COUNT_OF(requests); j++) {
            const struct onnx_tensor *tensor = read_well(requests[j])->graph.initializers.items;
            assert_null(tensor->data);
            assert_memory_equal(onnx_tensor_data(&proto_arena, tensor), large, sizeof large);
        }
    }
}

TEST(reads_typed_fields_packed_or_not)
{
    struct bytes floats =
        JOIN(proto_float(4, 1), proto_bytes(4, (struct bytes){weights + 1, 3 * sizeof(float)}));
    assert_memory_equal(data_of(JOIN(tensor_head(INGOT_FLOAT32, 4), floats)), weights, sizeof weights);
    assert_memory_equal(data_of(JOIN(proto_int(5, -2), proto_int(5, 300), tensor_head(INGOT_INT16, 2))),
                        ((int16_t[]){-2, 300}), 4);
    assert_memory_equal(data_of(JOIN(tensor_head(INGOT_INT64, 1), proto_int(7, INT64_MIN))),
                        &(int64_t){INT64_MIN}, 8);
    assert_memory_equal(data_of(JOIN(tensor_head(INGOT_UINT32, 1), proto_int(11, UINT32_MAX))),
                        &(uint32_t){UINT32_MAX}, 4);
    const char *const *strings =
        data_of(JOIN(tensor_head(INGOT_STRING, 2), proto_text(6, ""), proto_text(6, "b")));
    assert_string_equal(strings[1], "b");
    assert_non_null(data_of(tensor_head(INGOT_FLOAT32, 0)));
}

TEST(gives_narrow_elements_a_byte_each)
{
    assert_memory_equal(data_of(JOIN(tensor_head(INGOT_INT4, 3), raw("\xf1\x07", 2))), "\x01\x0f\x07", 3);
    assert_memory_equal(data_of(JOIN(tensor_head(INGOT_UINT2, 3), proto_int(5, 0x39))), "\1\2\3", 3);
    assert_memory_equal(data_of(JOIN(tensor_head(INGOT_BOOL, 3), raw("\0\1\xff", 3))), "\0\1\1", 3);
}

static struct request sparse(int64_t rows, struct bytes indices)
{
    struct bytes values = MESSAGE(1, tensor_head(INGOT_UINT8, 2), raw("\5\6", 2));
    return (struct request){
        .bytes = model_of(MESSAGE(15, values, proto_bytes(2, indices), proto_int(3, rows), proto_int(3, 3)))};
}

TEST(makes_sparse_tensors_dense)
{
    struct bytes flat = JOIN(tensor_head(INGOT_INT64, 2), raw((int64_t[]){1, 5}, 16));
    struct bytes pairs = JOIN(proto_int(1, 2), tensor_head(INGOT_INT64, 2), raw((int64_t[]){0, 1, 1, 2}, 32));
    assert_memory_equal(read_well(sparse(2, flat))->graph.initializers.items[0].data, "\0\5\0\0\0\6", 6);
    assert_memory_equal(read_well(sparse(2, pairs))->graph.initializers.items[0].data, "\0\5\0\0\0\6", 6);
    assert_refused(sparse(1, flat), INGOT_BAD_MODEL, "the index 5 into 3 elements");
    assert_refused(sparse((int64_t)1 << 40, flat), INGOT_LIMIT, "when dense");
}

TEST(checks_data_against_the_shape)
{
    const struct {
        struct bytes tensor;
        const char *phrase;
    } cases[] = {
        {JOIN(tensor_head(INGOT_FLOAT32, 5), raw(weights, 16)),
         "'w' is float32 [5], so expected 20 bytes, but found 16"},
        {JOIN(tensor_head(INGOT_INT64, 1), proto_int(7, 1), proto_int(7, 2)),
         "expected 1 numbers, but found 2"},
        {tensor_head(INGOT_FLOAT32, (int64_t)1 << 40), "but found 0"},
        {tensor_head(INGOT_FLOAT32, -1), "impossible shape [-1]"},
        {JOIN(proto_int(1, (int64_t)1 << 32), tensor_head(INGOT_FLOAT32, (int64_t)1 << 32)),
         "impossible shape"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_refused((struct request){.bytes = model_with_tensor(cases[i].tensor)}, INGOT_BAD_MODEL,
                       cases[i].phrase);
}

// Each copy has an allocation of its own, so that AddressSanitizer sees a read past its end.
TEST(refuses_every_truncation)
{
    struct bytes whole = small_model();
    for (size_t size = 1; size < whole.size; size++) {
        void *part = memcpy(malloc(size), whole.data, size);
        assert_refused((struct request){.bytes = {part, size}}, INGOT_BAD_MODEL, "truncated");
        free(part);
    }
}

TEST(reads_or_refuses_every_changed_byte)
{
    struct bytes whole = small_model();
    uint8_t *copy = malloc(whole.size);
    for (size_t at = 0; at < whole.size * 8; at++) {
        memcpy(copy, whole.data, whole.size);
        copy[at / 8] ^= 1 << at % 8;
        if (!try_call(serve, &(struct request){.bytes = {copy, whole.size}}, &error))
            assert_true(error.status == INGOT_BAD_MODEL || error.status == INGOT_LIMIT);
    }
    free(copy);
}

TEST(names_files_that_are_not_models)
{
    static const char *const cases[][2] = {
        {"", "found an empty file"},
        {"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "found a Git LFS pointer"},
        {"PK\3\4archive/data.pkl", "PyTorch checkpoint"},
        {"<!DOCTYPE html>", "found a web page"},
        {"{\"model_type\": \"bert\"}", "expected a field of a ModelProto at byte 0, but found 0x7b"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        struct request request = {.path =
                                      save("other.onnx", (struct bytes){cases[i][0], strlen(cases[i][0])})};
        assert_refused(request, INGOT_BAD_MODEL, cases[i][1]);
        assert_refused(request, INGOT_BAD_MODEL, "other.onnx");
    }
}

TEST(bounds_nesting)
{
    struct bytes graph = proto_text(2, "innermost");
    for (int depth = 1; depth < ONNX_MAX_NESTING; depth++)
        graph = MESSAGE(1, MESSAGE(5, proto_bytes(6, graph)));
    read_well((struct request){.bytes = model_of(graph)});
    assert_refused((struct request){.bytes = model_of(MESSAGE(1, MESSAGE(5, proto_bytes(6, graph))))},
                   INGOT_LIMIT, "nested");
}

TEST(reads_external_data_once)
{
    struct bytes bytes = model_of(JOIN(external_tensor("data", "0"), external_tensor("./sub/../data", "8")));
    const struct onnx_model *model = read_well((struct request){.path = save("model/m.onnx", bytes)});
    assert_int_equal(model->files.count, 2);
    assert_string_equal(model->files.items[1]->path, path_of("model/data"));
    assert_memory_equal(model->graph.initializers.items[0].data, weights, 8);
    assert_memory_equal(model->graph.initializers.items[1].data, weights + 2, 8);
    assert_refused((struct request){.bytes = bytes}, INGOT_BAD_MODEL, "loaded by its path");
}

TEST(keeps_external_data_in_the_folder)
{
    const char *locations[] = {path_of("model/data"), "../outside", "sub/../../outside",
                               "../model/data",       "",           "."};
    for (int i = 0; i < COUNT_OF(locations); i++)
        assert_refused(saved_with_external(locations[i], "0"), INGOT_BAD_MODEL, "inside the model's folder");
}

TEST(checks_external_ranges)
{
    assert_refused(saved_with_external("data", "9"), INGOT_BAD_MODEL, "has only 16 bytes");
    assert_refused(saved_with_external("data", "9223372036854775807"), INGOT_BAD_MODEL, "has only 16 bytes");
    assert_refused(saved_with_external("data", "-8"), INGOT_BAD_MODEL, "found '-8'");
    assert_refused(saved_with_external("absent", "0"), INGOT_IO_ERROR, "model/absent");
}

// As in the Hugging Face cache, where the model and its data are both links into another folder.
TEST(follows_links_to_where_the_model_really_is)
{
    save("blob", model_of(external_tensor("linked.data", "4")));
    assert_int_equal(symlink("../blob", path_of("model/linked.onnx")), 0);
    assert_int_equal(symlink("../outside", path_of("model/linked.data")), 0);
    const struct onnx_model *model = read_well((struct request){.path = path_of("model/linked.onnx")});
    assert_memory_equal(model->graph.initializers.items[0].data, weights + 1, 8);
}

TEST(follows_no_other_link_out_of_the_folder)
{
    assert_int_equal(mkdir(path_of("model2"), 0700), 0);
    const char *links[][3] = {{"../outside", "model/relative", "relative"},
                              {path_of("outside"), "model/absolute", "absolute"},
                              {"relative", "model/second", "second"},
                              {"..", "model/up", "up/outside"},
                              {save("model2/data", (struct bytes){weights, 16}), "model/sibling", "sibling"}};
    for (int i = 0; i < COUNT_OF(links); i++) {
        assert_int_equal(symlink(links[i][0], path_of(links[i][1])), 0);
        assert_refused(saved_with_external(links[i][2], "0"), INGOT_BAD_MODEL, "leads out of it");
    }
    const struct onnx_model *model = read_well(saved_with_external("up/model/data", "8"));
    assert_memory_equal(model->graph.initializers.items[0].data, weights + 2, 8);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(reads_nodes_and_attributes),
        CASE(reads_types),
        CASE(leaves_large_tensors_where_they_are),
        CASE(reads_typed_fields_packed_or_not),
        CASE(gives_narrow_elements_a_byte_each),
        CASE(makes_sparse_tensors_dense),
        CASE(checks_data_against_the_shape),
        CASE(refuses_every_truncation),
        CASE(reads_or_refuses_every_changed_byte),
        CASE(names_files_that_are_not_models),
        CASE(bounds_nesting),
        CASE(reads_external_data_once),
        CASE(keeps_external_data_in_the_folder),
        CASE(checks_external_ranges),
        CASE(follows_links_to_where_the_model_really_is),
        CASE(follows_no_other_link_out_of_the_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
