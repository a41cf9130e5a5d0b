// Describes a tensor at which something was found.
#include <math.h>

#include "explain/check/check.h"
#include "kernels/fused/elements.h"

static json_t *number_json(double number)
{
    if (isfinite(number))
        return json_real(number);
    return json_string(isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity");
}

json_t *element_json(const ingot_tensor *tensor, int64_t index)
{
    if (tensor->type == INGOT_STRING)
        return json_text(((char **)tensor->data)[index]);
    if (tensor->type == INGOT_SEQUENCE)
        return json_string("a tensor");
    return number_json(element_as_double(tensor->type, tensor->data, index));
}

void set_shape(json_t *finding, const char *key, const ingot_tensor *tensor)
{
    json_t *shape = add_list(finding, key);
    for (int i = 0; i < tensor->rank; i++)
        add_item(shape, json_integer(tensor->shape[i]));
}

void set_index(json_t *finding, const ingot_tensor *tensor, int64_t index)
{
    json_t *position = add_list(finding, "index");
    int64_t stride = element_count(tensor);
    for (int i = 0; i < tensor->rank; i++) {
        stride /= tensor->shape[i];
        add_item(position, json_integer(index / stride % tensor->shape[i]));
    }
}

json_t *start_finding(const struct checker *checker, json_t *report, const char *key, const char *name,
                      const ingot_tensor *tensor)
{
    const struct probe *probe = map_get_name(&checker->names, name);
    bool made = probe && probe->node;
    json_t *finding = set_member(report, key,
                                 json_pack("{so so so ss}", "tensor", json_text(name), "node",
                                           made ? json_text(probe->node_name) : json_null(), "operator",
                                           made ? json_text(probe->node->op) : json_null(), "type",
                                           type_name(tensor->type)));
    set_shape(finding, "shape", tensor);
    set_integer(finding, "elements", element_count(tensor));
    return finding;
}

void set_difference(json_t *finding, struct difference difference, const ingot_named_tensor sides[2])
{
    if (!difference.same_shape)
        return;
    set_integer(finding, "count", difference.count);
    set_member(finding, "error", number_json(difference.error));
    set_index(finding, &sides->tensor, difference.index);
    for (int i = 0; i < 2; i++)
        set_member(finding, sides[i].name, element_json(&sides[i].tensor, difference.index));
}
