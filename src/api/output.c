// The public calls that convert numbers, escape text and save a file.
#include <ingot/output.h>

#include "base/printable.h"
#include "base/status.h"
#include "base/types.h"
#include "kernels/fused/elements.h"
#include "memory/public.h"
#include "os/file.h"

static bool is_real(ingot_type type)
{
    return type_is_float(type) || type_is_integer(type) || type == INGOT_BOOL;
}

ingot_status ingot_convert(ingot_type from_type, const void *from, ingot_type to_type, void *to, size_t count)
{
    if (!is_real(from_type) || !is_real(to_type) || (count && (!from || !to)))
        return api_refuse(INGOT_BAD_ARGUMENT, "cannot convert %s to %s, or their data is NULL",
                          type_name(from_type), type_name(to_type));
    for (int64_t i = 0; i < (int64_t)count; i++) {
        if (type_is_float(from_type) || type_is_float(to_type))
            element_from_double(to_type, to, i, element_as_double(from_type, from, i));
        else
            element_from_int(to_type, to, i, element_as_int(from_type, from, i));
    }
    return INGOT_OK;
}

ingot_status ingot_printable(const char *text, char **printable)
{
    if (!text || !printable)
        return api_refuse(INGOT_BAD_ARGUMENT, "the text or the place for its copy is NULL");
    size_t bytes = printable_bytes(text);
    *printable = public_alloc(bytes + 1);
    if (!*printable)
        return api_refuse(INGOT_NO_MEMORY, "out of memory");
    printable_into(*printable, bytes, text);
    return INGOT_OK;
}

ingot_status ingot_file_write(const char *path, const void *bytes, size_t size)
{
    if (!path || (size && !bytes))
        return api_refuse(INGOT_BAD_ARGUMENT, "the file's path or its bytes are NULL");
    struct error error = {0};
    return file_save(path, &(struct bytes){bytes, size}, 1, &error) ? INGOT_OK : api_fail(&error);
}
