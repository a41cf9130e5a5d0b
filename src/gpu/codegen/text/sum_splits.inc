// A thread adds up one result's sums over the splits of the depth, in order.
const u32 item = BLOCK * THREADS + THREAD;
const int j = (int)(item % h.n), i = (int)(item / h.n % h.m), batch = (int)(item / h.n / h.m);
if (batch < h.batches) {
    FIND_BATCH(batch)
    number sum = 0;
    UNROLL_4 for (int split = 0; split < h.splits; split++)
        sum += SPLIT_SUM(split, i, j);
    FIND_RESULT(i, j, sum)
    FINISH_SUM(i)
    EPILOGUE
}
