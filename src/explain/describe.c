// What several reports say, as JSON.
#include "explain/describe.h"

#include "model/model.h"

static void add_ports(json_t *list, const ingot_port *ports, int count)
{
    for (const ingot_port *port = ports; port < ports + count; port++) {
        json_t *item = add_item(list, json_pack("{so}", "name", json_text(port->name)));
        set_member(item, "type", json_sprintf("%s%s", kind_prefix(port->kind), type_name(port->type)));
        json_t *shape = set_member(item, "shape", port->rank < 0 ? json_null() : json_array());
        for (int i = 0; i < port->rank; i++)
            add_item(shape,
                     port->dim_names[i] ? json_text(port->dim_names[i]) : json_integer(port->shape[i]));
    }
}

void set_ports(json_t *report, const ingot_model *model)
{
    add_ports(add_list(report, "inputs"), model->inputs, model->input_count);
    add_ports(add_list(report, "outputs"), model->outputs, model->output_count);
}

json_t *add_tensor(json_t *list, const struct module *module, const char *name, const struct value *value)
{
    json_t *item =
        add_item(list, json_pack("{so ss}", "name", json_text(name), "type", type_name(value->type)));
    if (module->placing.batch)
        set_text(item, "sharing", value->split ? "split" : "copied");
    if (value->split)
        set_integer(item, "split_axis", value->split->axis);
    return item;
}

json_t *add_kernel(json_t *list, const struct trace_kernel *kernel, const char *device,
                   const char *operators_key)
{
    json_t *item = add_item(list, json_pack("{si ss ss so}", "id", kernel->id, "kind", kernel->kind, "device",
                                            device, "name", json_text(kernel->name)));
    json_t *nodes = add_list(item, "nodes"), *operators = add_list(item, operators_key);
    for (int i = 0; i < kernel->node_count; i++) {
        add_item(nodes, json_text(kernel->nodes[i].name));
        add_item(operators, json_text(kernel->nodes[i].op_type));
    }
    return item;
}

void set_fallbacks(json_t *report, const struct placement_summary *summary)
{
    json_t *list = add_list(report, "host_fallbacks");
    for (int i = 0; i < summary->fallbacks.count; i++) {
        const struct fallback *fallback = &summary->fallbacks.items[i];
        add_item(list, json_pack("{so so so}", "node", json_text(fallback->node), "op",
                                 json_text(fallback->op), "reason", json_text(fallback->reason)));
    }
}

const char *operator_name(struct arena *arena, const struct onnx_node *node)
{
    return *node->domain ? arena_format(arena, "%s.%s", node->domain, node->op) : node->op;
}
