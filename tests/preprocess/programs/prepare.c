// prepare MODEL PHOTO OUTPUT.npy HOW: saves the model's first output. HOW is a config, "center", or "" for no
// options at all.
#include <stdio.h>
#include <string.h>

#include <ingot/preprocess.h>

int main(int argc, char **argv)
{
    static char bytes[1 << 20];
    FILE *photo = argc == 5 ? fopen(argv[2], "rb") : NULL;
    if (!photo)
        return 2;
    int64_t size = (int64_t)fread(bytes, 1, sizeof bytes, photo), one = 1;
    fclose(photo);

    ingot_image_options image = INGOT_IMAGE_OPTIONS_INIT;
    image.crop = INGOT_CROP_CENTER;
    ingot_preprocess preprocess = INGOT_PREPROCESS_INIT;
    if (strcmp(argv[4], "center") == 0)
        preprocess.image = &image;
    else if (*argv[4])
        preprocess.config = argv[4];
    ingot_options options = INGOT_OPTIONS_INIT;
    options.no_jit = 1;
    options.preprocess = &preprocess;

    ingot_model *model = NULL;
    ingot_context *context = NULL;
    ingot_tensor file = {INGOT_UINT8, 1, &size, bytes}, result;
    int failed = ingot_load(argv[1], &options, &model) || ingot_context_create(model, &context) ||
                 ingot_set_input(context, "x", &(ingot_tensor){INGOT_SEQUENCE, 1, &one, &file}) ||
                 ingot_run(context) || ingot_get_output(context, 0, &result) ||
                 ingot_tensor_write(argv[3], &result);
    if (failed)
        fprintf(stderr, "%s\n", ingot_error_message());
    ingot_context_free(context);
    ingot_model_free(model);
    return failed;
}
