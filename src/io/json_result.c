// Jansson values into text that the caller owns.
#include "io/json_result.h"

#include "base/status.h"
#include "base/types.h"

struct question {
    void (*describe)(struct arena *arena, json_t *answer, const void *subject);
    const void *subject;
    struct arena arena;
    const char *text;
};

static void answer_question(void *argument)
{
    struct question *question = argument;
    json_t *answer = keep_json(&question->arena, json_object());
    question->describe(&question->arena, answer, question->subject);
    question->text = spell_json(&question->arena, answer, 0);
}

ingot_status answer_in_json(void (*describe)(struct arena *arena, json_t *answer, const void *subject),
                            const void *subject, char **text)
{
    struct question question = {.describe = describe, .subject = subject};
    struct error error = {0};
    *text = NULL;
    ingot_status status =
        try_call(answer_question, &question, &error) ? public_text(question.text, text) : api_fail(&error);
    arena_free(&question.arena);
    return status;
}

static void copy_members(struct arena *arena, json_t *answer, const void *value)
{
    (void)arena;
    set_members(answer, json_incref((json_t *)value));
}

ingot_status public_json(json_t *value, char **text)
{
    ingot_status status = answer_in_json(copy_members, value, text);
    json_decref(value);
    return status;
}

void add_port(json_t *list, const ingot_port *port)
{
    json_t *item = add_item(list, json_pack("{so}", "name", json_text(port->name)));
    set_member(item, "type",
               json_sprintf("%s%s%s", port->kind & INGOT_KIND_OPTIONAL ? "optional " : "",
                            port->kind & INGOT_KIND_SEQUENCE ? "sequence of " : "", type_name(port->type)));
    json_t *shape = set_member(item, "shape", port->rank < 0 ? json_null() : json_array());
    for (int i = 0; i < port->rank; i++)
        add_item(shape, port->dim_names[i] ? json_text(port->dim_names[i]) : json_integer(port->shape[i]));
}
