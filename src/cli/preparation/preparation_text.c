// Says in words what is done to the photos.
#include <stdlib.h>
#include <string.h>

#include "preparation/preparation.h"

const char *const interpolation_names[] = {[INGOT_BILINEAR] = "bilinear",
                                           [INGOT_BICUBIC] = "bicubic",
                                           [INGOT_NEAREST] = "nearest",
                                           [INGOT_LINEAR] = "linear"};

static void write_whole(FILE *stream, const struct preparation *preparation)
{
    const ingot_image_options *image = &preparation->image;
    const ingot_preprocess *preprocess = &preparation->preprocess;
    if (image->crop == INGOT_CROP_GIVEN)
        fprintf(stream, "the box %d,%d,%d,%d, ", image->box.left, image->box.top, image->box.width,
                image->box.height);
    if (preprocess->short_side)
        fprintf(stream, "short side to %d", preprocess->short_side);
    else if (image->height)
        fprintf(stream, "stretched to %dx%d", image->height, image->width);
    else
        fputs("not resized", stream);
    if (preprocess->long_side)
        fprintf(stream, " and long side to at most %d", preprocess->long_side);
}

static void write_geometry(FILE *stream, const struct preparation *preparation)
{
    const ingot_image_options *image = &preparation->image;
    if (image->crop == INGOT_CROP_CENTER) {
        if (image->resize)
            fprintf(stream, "short side to %d", image->resize);
        else if (image->resize_height)
            fprintf(stream, "stretched to %dx%d", image->resize_height, image->resize_width);
        else
            fputs("resized to cover", stream);
        fprintf(stream, ", centre %dx%d", image->height, image->width);
    } else if (image->crop == INGOT_CROP_LETTERBOX) {
        fprintf(stream, "letterbox %dx%d on %d,%d,%d", image->height, image->width, image->fill[0],
                image->fill[1], image->fill[2]);
    } else {
        write_whole(stream, preparation);
    }
    fprintf(stream, ", %s%s%s", interpolation_names[image->interpolation], image->fast ? ", fast" : "",
            image->ignore_exif ? ", EXIF orientation ignored" : "");
}

static void write_channels(FILE *stream, const char *name, const double *numbers, int count)
{
    fprintf(stream, ", %s ", name);
    for (int i = 0; i < count; i++)
        fprintf(stream, "%s%g", i ? "," : "", numbers[i]);
}

static void write_colours(FILE *stream, const struct preparation *preparation)
{
    const ingot_image_options *image = &preparation->image;
    const char *type = text_at(preparation->input, "type");
    int count = number_at(preparation->input, "channels") == 1 ? 1 : 3;
    const char *order = image->channels == INGOT_CHANNELS_BGR ? "BGR" : "RGB";
    fprintf(stream, "%s, %s, %s", count == 1 ? "grey" : order, text_at(preparation->input, "layout"), type);
    if (strcmp(type, "uint8") == 0) {
        fputs(", not normalised", stream);
        return;
    }
    fprintf(stream, ", divided by %g", image->rescale ? 1 / image->rescale : UINT8_MAX);
    write_channels(stream, "mean", image->mean, count);
    write_channels(stream, "std", image->std, count);
}

static char *put_in_words(const struct preparation *preparation,
                          void write(FILE *stream, const struct preparation *preparation))
{
    struct text text;
    write(text_start(&text), preparation);
    return text_finish(&text);
}

char *preparation_steps(const struct preparation *preparation)
{
    char *geometry = put_in_words(preparation, write_geometry),
         *colours = put_in_words(preparation, write_colours);
    char *steps = format_text("%s; %s", geometry, colours);
    free(colours);
    free(geometry);
    return steps;
}

void note_preparation(const struct preparation *preparation, const char *config, bool has_flags)
{
    char *source = config ? format_text("as '%s' says", config) : format_text("as for ImageNet");
    char *geometry = put_in_words(preparation, write_geometry),
         *colours = put_in_words(preparation, write_colours);
    note("images for '%s' are prepared %s%s:", text_at(preparation->input, "name"), source,
         has_flags ? ", but for the flags" : "");
    note_line("  %s", geometry);
    note_line("  %s", colours);
    free(colours);
    free(geometry);
    free(source);
}
