// Pooling, and convolution in small groups. A thread walks one pixel's window for four channels, which lie a
// quarter of the channels apart so that neighbouring threads read neighbouring floats.
const u32 item = BLOCK * THREADS + THREAD;
const int i = (int)(item / h.column_tiles), first_column = (int)(item % h.column_tiles), batch = 0;
if (i >= h.m)
    return;
int corner[3];
i64 window;
FIND_WINDOW(i, corner, window)
number sums[QUAD];
i64 a_own[QUAD];
int channels[QUAD];
UNROLL for (int e = 0; e < QUAD; e++) {
    const int channel = channels[e] = min_i32(first_column + e * h.column_tiles, h.n - 1);
    sums[e] = IS_MAX ? f32_from_bits(0xff800000) : 0;
    a_own[e] = window + (IS_CONV ? quotient(channel, h.group_outputs) * h.group_inputs.value : channel) * h.a_depth;
}

// Along each axis, the taps from `first` up to `last` lie inside the input.
int first[3], last[3];
f32 divisor = 1;
UNROLL for (int axis = 0; axis < 3; axis++) {
    const struct gpu_axis along = h.axes[axis];
    const int step = max_i32(along.dilation, 1), taps = (int)along.taps.value;
    const int before = max_i32(-corner[axis], 0), inside = max_i32(along.input - corner[axis], 0);
    first[axis] = step == 1 ? before : (int)((u32)(before + step - 1) / step);
    last[axis] = min_i32(step == 1 ? inside : (int)(((u32)inside + step - 1) / step), taps);
    if (!IS_CONV && !IS_MAX) {
        const i64 padded = max_i64((i64)along.input + along.pad_after - corner[axis], 0);
        const int counted = (int)min_i64((padded + step - 1) / step, taps);
        divisor *= h.counts_padding ? counted : max_i32(last[axis] - first[axis], 0);
    }
}
const int depth = !IS_CONV || IS_DEPTHWISE ? 1 : h.k ? (int)h.group_inputs.value : 0;
ONCE for (int z = first[0]; z < last[0]; z++) {
    ONCE for (int y = first[1]; y < last[1]; y++) {
        const i64 line = z * h.axes[0].dilation * h.axes[0].input_stride + y * h.axes[1].dilation * h.axes[1].input_stride;
        const int line_tap = (z * (int)h.axes[1].taps.value + y) * (int)h.axes[2].taps.value;
        ONCE for (int x = first[2]; x < last[2]; x++) {
            const i64 pixel = line + x * h.axes[2].dilation * h.axes[2].input_stride;
            const int taps[3] = {z, y, x};
            ONCE for (int k = 0; k < depth; k++) {
                const int place = (line_tap + x) * (int)h.b_tap + k * (int)h.b_depth;
                UNROLL for (int e = 0; e < QUAD; e++) {
                    const number element = a[a_own[e] + pixel + k * h.a_depth];
                    if (IS_CONV) {
                        FIND_WEIGHT(channels[e] * (int)h.b_column + place, k, channels[e])
                        WEIGHT
                        sums[e] = MULTIPLY_ADD(element, weight, sums[e]);
                    } else {
                        sums[e] = IS_MAX ? max_f32(sums[e], element) : sums[e] + element;
                    }
                }
            }
        }
    }
}

const i64 residual_start = 0, c_start = 0;
UNROLL for (int e = 0; e < QUAD; e++) {
    const int j = first_column + e * h.column_tiles;
    if (j >= h.n)
        continue;
    FIND_RESULT(i, j, IS_CONV || IS_MAX ? sums[e] : (number)(sums[e] / divisor))
    if (IS_CONV) {
        FINISH_SUM(i)
    }
    EPILOGUE
}
