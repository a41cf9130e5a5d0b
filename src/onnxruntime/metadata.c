// What a model's file says of itself. An OrtModelMetadata is a reference to its description.
#include "session.h"

static status SessionGetModelMetadata(const struct session *session, json_t **metadata)
{
    *metadata = json_incref(session->description);
    return NULL;
}

static void ReleaseModelMetadata(json_t *metadata)
{
    json_decref(metadata);
}

#define TEXT(name, key) \
    static status name(const json_t *metadata, struct allocator *allocator, char **text) \
    { \
        return allocate_text(allocator, json_string_value(json_object_get(metadata, key)) ?: "", text); \
    }
TEXT(ModelMetadataGetProducerName, "producer")
TEXT(ModelMetadataGetGraphName, "graph_name")
TEXT(ModelMetadataGetDomain, "domain")
TEXT(ModelMetadataGetDescription, "doc")
TEXT(ModelMetadataGetGraphDescription, "graph_doc")

static status ModelMetadataGetVersion(const json_t *metadata, int64_t *version)
{
    *version = json_integer_value(json_object_get(metadata, "version")) ?: INT64_MAX;
    return NULL;
}

static status ModelMetadataLookupCustomMetadataMap(const json_t *metadata, struct allocator *allocator,
                                                   const char *key, char **text)
{
    const char *found = json_string_value(json_object_get(json_object_get(metadata, "metadata"), key));
    *text = NULL;
    return found ? allocate_text(allocator, found, text) : NULL;
}

static status ModelMetadataGetCustomMetadataMapKeys(const json_t *metadata, struct allocator *allocator,
                                                    char ***keys, int64_t *count)
{
    json_t *map = json_object_get(metadata, "metadata");
    *keys = NULL;
    *count = 0;
    status failure = json_object_size(map)
                         ? allocate(allocator, json_object_size(map) * sizeof **keys, (void *)keys)
                         : NULL;
    for (void *at = json_object_iter(map); at && *keys && !failure; at = json_object_iter_next(map, at)) {
        failure = allocate_text(allocator, json_object_iter_key(at), &(*keys)[*count]);
        *count += !failure;
    }
    while (failure && *count > 0)
        allocator->release(allocator, (*keys)[--*count]);
    if (failure && *keys)
        allocator->release(allocator, (void *)*keys);
    return failure;
}

const struct entry metadata_entries[] = {
    ENTRY(SessionGetModelMetadata),
    ENTRY(ReleaseModelMetadata),
    ENTRY(ModelMetadataGetProducerName),
    ENTRY(ModelMetadataGetGraphName),
    ENTRY(ModelMetadataGetDomain),
    ENTRY(ModelMetadataGetDescription),
    ENTRY(ModelMetadataGetGraphDescription),
    ENTRY(ModelMetadataGetVersion),
    ENTRY(ModelMetadataLookupCustomMetadataMap),
    ENTRY(ModelMetadataGetCustomMetadataMapKeys),
    {0},
};
