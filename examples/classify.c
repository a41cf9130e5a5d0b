// Classifies a digit: classify examples/digits/digits.onnx examples/digits/seven.npy
#include <stdio.h>

#include <ingot/ingot.h>

int main(int argc, char **argv)
{
    ingot_model *model = NULL;
    ingot_context *context = NULL;
    ingot_tensor *image = NULL, result;
    int failed = argc != 3 || ingot_load(argv[1], NULL, &model) || ingot_context_create(model, &context) ||
                 ingot_tensor_read(argv[2], &image) || ingot_set_input(context, "image", image) ||
                 ingot_run(context) || ingot_get_output(context, 0, &result);
    if (failed)
        fprintf(stderr, "%s\n", argc != 3 ? "usage: classify MODEL IMAGE.npy" : ingot_error_message());
    for (int digit = 0; !failed && digit < 10; digit++)
        printf("%d: %.4f\n", digit, ((const float *)result.data)[digit]);
    ingot_free(image);
    ingot_context_free(context);
    ingot_model_free(model);
    return failed;
}
