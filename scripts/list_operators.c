// Prints docs/operators.md from the operator table.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/onnx/operators.h"

static const char introduction[] =
    "# Operators\n"
    "\n"
    "The ONNX operators that Ingot runs, with the opsets in which it accepts each.\n"
    "A model that needs another is refused at load, with a list of the nodes at fault.\n"
    "So is a node with an attribute or an input that its operator lacks at that opset.\n"
    "The domain `com.microsoft` need not be imported. Its operators do what ONNX Runtime's CPU kernels do,\n"
    "but for [a few differences](onnxruntime.md#results-that-differ).\n"
    "This page is generated: `build/list_operators > docs/operators.md`.\n"
    "\n"
    "## Choices and limits\n"
    "\n"
    "| operators | behaviour |\n"
    "|---|---|\n"
    "| random operators, Dropout in training | With a `seed`, a node gives the same numbers on every run "
    "and at any thread count. Without one, every run differs. The numbers are not another runtime's. |\n"
    "| RNN, GRU, LSTM | float64 runs as plain scalar code. A sequence whose length is given as 0 ends with a "
    "state of "
    "zeros. |\n"
    "| TopK, Unique | NaN is the greatest number, and ties go to the lower index. |\n"
    "| scatters | Updates apply in order, so the last write to a place wins. |\n"
    "| DFT, STFT, Det | Computed in float64. A transform of any length takes O(n log n) time. |\n"
    "| DequantizePacked | The formats with vector codebooks (IQ1, IQ2 and IQ3) are refused. |\n"
    "| ImageDecoder | JPEG, PNG, WebP, BMP, TIFF and PNM; any other format is refused by name when it is "
    "met. The EXIF "
    "orientation is not applied. |\n"
    "| PrepareImages | Only the option [`preprocess`](image-models.md) can add it to a model. |\n"
    "| Div, Mod, Pow, reductions | On integers, a result that does not exist fails the run: a division by 0, "
    "0 to a negative power, the mean of nothing. Overflow wraps. |\n"
    "| models of `ai.onnx.ml` | As in ONNX Runtime, a single column of scores takes no `post_transform` but "
    "PROBIT, "
    "and SVMRegressor takes none. A tree ensemble has at most 1,048,576 classes or targets. |\n"
    "| MoE, QMoE | QMoE's weights, of 2, 4 or 8 bits, are widened to float32. These are refused: a third "
    "layer, SwiGLU "
    "that is not interleaved, the sparse mixer, and prepacked, float4 or float8 weights. |\n"
    "| Tokenizer | It takes a `tokenexp`, in RegexFullMatch's syntax. `separators` and `mark` are refused. "
    "|\n"
    "| CausalConvWithState and LinearAttention of `com.microsoft` | Attributes that the standard operators "
    "lack are "
    "refused. |\n"
    "| `com.microsoft.nchwc` | Refused. ONNX Runtime writes these when it saves a fully optimised model: use "
    "the "
    "original. |\n"
    "| Einsum | Operands are multiplied in the cheapest order, eight at a time. |\n"
    "| Attention, MultiHeadAttention and GroupQueryAttention of `com.microsoft` | These are refused: "
    "Attention's `do_rotary`, `past_present_share_buffer` and masks of four axes; `cache_indirection`; a "
    "quantised or sliding cache; `q_norm_weight` and `k_norm_weight`. |\n";

static int compare_rows(const void *first, const void *second)
{
    const struct operator_row *a = first;
    const struct operator_row *b = second;
    int order = strcmp(a->domain, b->domain);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : a->first_opset - b->first_opset;
}

static void print_row(const struct operator_row *row)
{
    if (row->first_opset == row->last_opset)
        printf("| %s | %d |\n", row->name, row->first_opset);
    else
        printf("| %s | %d to %d |\n", row->name, row->first_opset, row->last_opset);
}

int main(void)
{
    int count = 1;
    while (operator_at(count))
        count++;
    struct operator_row *rows = calloc((size_t)count, sizeof *rows);
    if (!rows)
        return EXIT_FAILURE;
    for (int i = 0; i < count; i++)
        rows[i] = *operator_at(i);
    qsort(rows, (size_t)count, sizeof *rows, compare_rows);

    fputs(introduction, stdout);
    for (int i = 0; i < count; i++) {
        if (i == 0 || strcmp(rows[i].domain, rows[i - 1].domain) != 0)
            printf("\n## %s\n\n| operator | opsets |\n|---|---|\n",
                   rows[i].domain[0] ? rows[i].domain : "The standard domain");
        print_row(&rows[i]);
    }
    free(rows);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
