// The public calls that escape text and save a file.
#include <ingot/output.h>

#include "base/printable.h"
#include "base/status.h"
#include "memory/public.h"
#include "os/file.h"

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
