// A thread writes one element.
const struct gpu_splice s = numbers.splice;
const i64 item = (i64)BLOCK * THREADS + THREAD, width = s.last - s.first;
const i64 row = item / width, i = s.first + item % width;
if (row >= s.rows)
    return;
element value = 0;
if (i < s.begin)
    value = ((const GLOBAL element *)(past + s.past_at))[row * s.past_row + i];
else if (i < s.end)
    value = ((const GLOBAL element *)(slice + s.slice_at))[row * s.slice_row + i - s.begin];
((GLOBAL element *)(result + s.result_at))[row * s.result_row + i] = value;
