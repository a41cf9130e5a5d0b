// Classifies a digit: classify examples/digits/digits.onnx examples/digits/seven.npy
#include <stdio.h>

#include <ingot/ingot.h>

int main(int argc, char **argv)
{
    ingot_model *model = NULL;
    ingot_tensor *image = NULL;
    ingot_value *result = NULL;
    int failed = argc != 3 || ingot_load(argv[1], NULL, &model) || ingot_tensor_read(argv[2], &image) ||
                 ingot_model_run(model, &(ingot_named_tensor){"image", *image}, 1, NULL, &result, 1, NULL);
    if (failed)
        fprintf(stderr, "%s\n", argc != 3 ? "usage: classify MODEL IMAGE.npy" : ingot_error_message());
    for (int digit = 0; !failed && digit < 10; digit++)
        printf("%d: %.4f\n", digit, ((const float *)ingot_value_tensor(result)->data)[digit]);
    ingot_value_free(result);
    ingot_free(image);
    ingot_model_free(model);
    return failed;
}
