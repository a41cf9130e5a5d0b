// Reads a few photos into a sequence.
#include "session/photo_input.h"

#include <stdlib.h>
#include <string.h>

struct photo_input *photo_input_read(const struct arguments *arguments)
{
    struct photo_input *photos = allocate(1, sizeof *photos);
    photos->paths = allocate(arguments->input_count, sizeof *photos->paths);
    photos->files = allocate(arguments->input_count, sizeof *photos->files);
    for (size_t i = 0; i < arguments->input_count; i++) {
        const struct operand *operand = &arguments->inputs[i];
        if (operand->kind == OPERAND_TENSOR)
            continue;
        if (operand->kind != OPERAND_PHOTO)
            stop(EXIT_BAD_USAGE, "only 'ingot run' takes a folder or a list, such as '%s'", operand->path);
        struct whole_file file = whole_file_read(operand->path, LARGEST_PHOTO);
        if (file.error)
            stop(EXIT_BAD_DATA, "'%s': %s", operand->path, file.error);
        photos->files[photos->count] = file;
        photos->paths[photos->count++] = operand->path;
    }
    int64_t fixed = (int64_t)number_at(arguments->preparation->input, "batch");
    photos->length = fixed > (int64_t)photos->count ? fixed : (int64_t)photos->count;
    ingot_tensor *items = allocate((size_t)photos->length, sizeof *items);
    for (size_t i = 0; i < (size_t)photos->length; i++)
        items[i] = i < photos->count ? whole_file_tensor(&photos->files[i]) : items[i - photos->count];
    photos->sequence = (ingot_tensor){INGOT_SEQUENCE, 1, &photos->length, items};
    return photos;
}

void photo_input_free(struct photo_input *photos)
{
    for (size_t i = 0; i < photos->count; i++)
        free(photos->files[i].data);
    free(photos->sequence.data);
    free(photos->files);
    free(photos->paths);
    free(photos);
}

void photo_input_blame(const struct photo_input *photos, const char *message)
{
    static const char mark[] = "(PrepareImages): image ";
    const char *found = strstr(message, mark);
    char *rest = NULL;
    size_t index = found ? strtoul(found + strlen(mark), &rest, 10) : photos->count;
    if (index < photos->count)
        stop(EXIT_BAD_DATA, "'%s'%s", photos->paths[index], rest);
}

void photo_input_drop_filling(struct photo_input *photos, ingot_tensor *output)
{
    if (output->type == INGOT_SEQUENCE || output->rank < 1 || output->shape[0] != photos->length)
        return;
    output->shape = memcpy(photos->shape, output->shape, (size_t)output->rank * sizeof *output->shape);
    photos->shape[0] = (int64_t)photos->count;
}
