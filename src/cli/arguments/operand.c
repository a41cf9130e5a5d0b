// Splits an operand into its name and path, and tells its kind from the path or the file.
#include "arguments/operand.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ingot/image.h>

#include "files/pipes.h"
#include "support/checked.h"

static const char tensor_extensions[] = ".npy.npz.pb.";

bool has_extension(const char *path, const char *extensions)
{
    const char *dot = strrchr(path, '.');
    if (!dot || !dot[1])
        return false;
    for (const char *at = extensions; (at = strcasestr(at, dot)); at++)
        if (at[strlen(dot)] == '.')
            return true;
    return false;
}

bool is_named_as_image(const char *path)
{
    return has_extension(
        path, ".jpg.jpeg.jpe.jfif.png.webp.avif.bmp.dib.gif.heic.heif.jp2.jxl.pbm.pgm.pnm.ppm.tif.tiff.");
}

static enum operand_kind kind_of(const char *path)
{
    struct stat status = {0};
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return OPERAND_FOLDER;
    if (strcmp(path, "-") == 0 || has_extension(path, ".txt.lst.list."))
        return OPERAND_LIST;
    if (is_named_as_image(path))
        return OPERAND_PHOTO;
    bool holds_image =
        S_ISREG(status.st_mode) && !has_extension(path, tensor_extensions) &&
        ingot_image_place(&(ingot_image){.name = path}, NULL, NULL, &(ingot_placement){0}) == INGOT_OK;
    return holds_image ? OPERAND_PHOTO : OPERAND_TENSOR;
}

// A pipe that is not named as a list or a photo shows what it is by its first bytes.
static struct operand take_pipe(struct operand operand)
{
    if (operand.kind != OPERAND_TENSOR && strcmp(operand.path, "-") != 0)
        return operand;
    bool may_be_list = !has_extension(operand.path, tensor_extensions);
    enum pipe_contents contents = pipe_prepare(&operand.path);
    if (contents != NO_PIPE)
        operand.kind = contents == PIPE_OF_TEXT && may_be_list ? OPERAND_LIST : kind_of(operand.path);
    return operand;
}

// Names and paths may both hold '=', so the split is where the rest is a file that exists.
static const char *find_path(const char *argument)
{
    if (access(argument, F_OK) == 0)
        return argument;
    const char *first = strchr(argument, '=');
    for (const char *equals = first; equals; equals = strchr(equals + 1, '='))
        if (access(equals + 1, F_OK) == 0)
            return equals + 1;
    return first ? first + 1 : argument;
}

struct operand operand_parse(const char *argument)
{
    const char *path = find_path(argument);
    char *name = path == argument ? NULL : required(strndup(argument, (size_t)(path - 1 - argument)));
    return take_pipe((struct operand){kind_of(path), name, path});
}
