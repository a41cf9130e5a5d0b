// Says what is done to a model's images, in words and as options.
#include "base/text.h"
#include "image/image.h"
#include "preprocess/preprocess.h"

const char *const interpolation_names[] = {[INGOT_BILINEAR] = "bilinear",
                                           [INGOT_BICUBIC] = "bicubic",
                                           [INGOT_NEAREST] = "nearest",
                                           [INGOT_LINEAR] = "linear"};

// ---- Words. A job's record holds them, so one that an earlier release used keeps its spelling. ----

static void add_resize(struct text *text, const struct image_parameters *parameters)
{
    const ingot_image_options *image = &parameters->options;
    if (image->crop == INGOT_CROP_GIVEN)
        text_add(text, "the box %d,%d,%d,%d, ", image->box.left, image->box.top, image->box.width,
                 image->box.height);
    if (image->crop == INGOT_CROP_RANDOM)
        text_add(text, "a random box, ");
    if (parameters->short_side)
        text_add(text, "short side to %d", parameters->short_side);
    else if (image->height)
        text_add(text, "stretched to %dx%d", image->height, image->width);
    else
        text_add(text, "not resized");
    if (parameters->long_side)
        text_add(text, " and long side to at most %d", parameters->long_side);
}

const char *geometry_in_words(struct arena *arena, const struct image_preparation *preparation)
{
    const ingot_image_options *image = &preparation->parameters.options;
    struct text text = {.arena = arena};
    if (image->crop == INGOT_CROP_CENTER) {
        if (image->resize)
            text_add(&text, "short side to %d", image->resize);
        else if (image->resize_height)
            text_add(&text, "stretched to %dx%d", image->resize_height, image->resize_width);
        else
            text_add(&text, "resized to cover");
        text_add(&text, ", centre %dx%d", image->height, image->width);
    } else if (image->crop == INGOT_CROP_LETTERBOX) {
        text_add(&text, "letterbox %dx%d on %d,%d,%d", image->height, image->width, image->fill[0],
                 image->fill[1], image->fill[2]);
    } else {
        add_resize(&text, &preparation->parameters);
    }
    text_add(&text, ", %s%s%s%s", interpolation_names[image->interpolation], image->fast ? ", fast" : "",
             image->ignore_exif ? ", EXIF orientation ignored" : "",
             image->flip ? ", mirrored at random" : "");
    return text_string(&text);
}

static const char *layout_name(ingot_layout layout)
{
    return layout == INGOT_NCHW ? "NCHW" : "NHWC";
}

const char *colours_in_words(struct arena *arena, const struct image_preparation *preparation)
{
    static const char *const orders[] = {"RGB", "BGR", "grey"};
    const ingot_image_options *image = &preparation->parameters.options;
    struct text text = {.arena = arena};
    text_add(&text, "%s, %s, %s, ", orders[image->channels], layout_name(image->layout),
             type_name(preparation->input.port->type.element));
    if (image->type == INGOT_UINT8) {
        text_add(&text, "not normalised");
        return text_string(&text);
    }
    text_add(&text, "divided by %g", 1 / image->rescale);
    for (int i = 0; i < image_channel_count(image); i++)
        text_add(&text, "%s%g", i ? "," : ", mean ", image->mean[i]);
    for (int i = 0; i < image_channel_count(image); i++)
        text_add(&text, "%s%g", i ? "," : ", std ", image->std[i]);
    return text_string(&text);
}

// ---- JSON ----

static json_t *channels_json(const ingot_image_options *image, const double *numbers)
{
    return json_pack(image_channel_count(image) == 1 ? "[f]" : "[fff]", numbers[0], numbers[1], numbers[2]);
}

// With the names that Python gives them.
static void describe_options(json_t *options, const struct image_parameters *parameters)
{
    static const char *const crops[] = {NULL, NULL, "center", "letterbox", "random"};
    static const char *const orders[] = {"rgb", "bgr", "grey"};
    const ingot_image_options *image = &parameters->options;
    ingot_box box = image->box;
    if (image->height)
        set_member(options, "size", json_pack("[ii]", image->height, image->width));
    if (parameters->short_side)
        set_members(options, json_pack("{si si}", "short_side", parameters->short_side, "long_side",
                                       parameters->long_side));
    set_member(options, "crop",
               image->crop == INGOT_CROP_GIVEN ? json_pack("[iiii]", box.left, box.top, box.width, box.height)
                                               : json_pack("s?", crops[image->crop]));
    if (image->resize || image->resize_height)
        set_member(options, "resize",
                   image->resize ? json_integer(image->resize)
                                 : json_pack("[ii]", image->resize_height, image->resize_width));
    if (image->crop == INGOT_CROP_RANDOM)
        set_members(options, json_pack("{s[ff] s[ff] si}", "area", image->min_area, image->max_area, "aspect",
                                       image->min_aspect, image->max_aspect, "attempts", image->attempts));
    set_members(options,
                json_pack("{sb ss sb sb sb sb s[iii] ss}", "center_rounds_down", image->center_rounds_down,
                          "interpolation", interpolation_names[image->interpolation], "horizontal_first",
                          image->horizontal_first, "exif", !image->ignore_exif, "fast", image->fast, "flip",
                          image->flip, "fill", image->fill[0], image->fill[1], image->fill[2], "channels",
                          orders[image->channels]));
    if (image->type != INGOT_UINT8)
        set_members(options,
                    json_pack("{sf so so}", "rescale", image->rescale, "mean",
                              channels_json(image, image->mean), "std", channels_json(image, image->std)));
}

void describe_image_input(json_t *object, const struct image_input *input)
{
    set_members(object, json_pack("{so ss ss sb sI sI sI sI}", "name", json_text(input->port->name), "type",
                                  type_name(input->port->type.element), "layout", layout_name(input->layout),
                                  "has_batch_axis", input->has_batch_axis, "batch", (json_int_t)input->batch,
                                  "channels", (json_int_t)input->channels, "height",
                                  (json_int_t)input->height, "width", (json_int_t)input->width));
}

void describe_preparation(struct arena *arena, json_t *object, const struct image_preparation *preparation)
{
    const struct image_parameters *parameters = &preparation->parameters;
    const char *geometry = geometry_in_words(arena, preparation);
    const char *colours = colours_in_words(arena, preparation);
    describe_image_input(object, &preparation->input);
    set_members(object, json_pack("{ss ss ss ss}", "frames", parameters->bgr_frames ? "bgr" : "rgb",
                                  "on_error", parameters->skip_errors ? "skip" : "raise", "geometry",
                                  geometry, "colours", colours));
    describe_options(set_member(object, "options", json_object()), parameters);
}
