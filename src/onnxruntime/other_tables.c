// The tables beside the main one. Some bindings read them all at start-up, so none may be NULL.
#include "value.h"

enum { SLOTS = 256, CREATE_VALUE_INFO = 5 }; // more than any has; a slot of the model editor's

typedef void (*table[SLOTS])(void);

static status lacks_entry(void)
{
    return refuse(
        ORT_NOT_IMPLEMENTED,
        "Ingot does not implement the tables for compiling or editing models, for providers or for interop");
}

static const void *get_empty_table(void)
{
    static const table empty = {[0 ... SLOTS - 1] = (void (*)(void))lacks_entry};
    return (const void *)empty;
}

// ---- A name with a type, which is how C++ lists a session's inputs ----

struct value_info {
    char *name;
    struct type_info *type;
};

static void ReleaseValueInfo(struct value_info *info)
{
    if (!info)
        return;
    free(info->name);
    type_info_free(info->type);
    free(info);
}

static status create_value_info(const char *name, const struct type_info *type, struct value_info **made)
{
    status failure = make_object(NULL, sizeof **made, (void *)made) ?: type_info_copy(type, &(*made)->type);
    if (!failure && !((*made)->name = strdup(name)))
        failure = no_memory();
    if (failure) {
        ReleaseValueInfo(*made);
        *made = NULL;
    }
    return failure;
}

static status GetValueInfoName(const struct value_info *info, const char **name)
{
    *name = info->name;
    return NULL;
}

static status GetValueInfoTypeInfo(const struct value_info *info, const struct type_info **type)
{
    *type = info->type;
    return NULL;
}

static const void *GetModelEditorApi(void)
{
    static const table editor = {[0 ... CREATE_VALUE_INFO - 1] = (void (*)(void))lacks_entry,
                                 [CREATE_VALUE_INFO] = (void (*)(void))create_value_info,
                                 [CREATE_VALUE_INFO + 1 ... SLOTS - 1] = (void (*)(void))lacks_entry};
    return (const void *)editor;
}

const struct entry other_entries[] = {
    ENTRY(GetModelEditorApi),
    ENTRY_AS(GetCompileApi, get_empty_table),
    ENTRY_AS(GetEpApi, get_empty_table),
    ENTRY_AS(GetInteropApi, get_empty_table),
    ENTRY(GetValueInfoName),
    ENTRY(GetValueInfoTypeInfo),
    ENTRY(ReleaseValueInfo),
    {0},
};
