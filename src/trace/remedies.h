// What a user could change to make a kernel faster. The compiler knows which apply (compiler/remedies.c), and
// the summaries of a plan and of a profile say which matter (explain/advice.c).
#ifndef INGOT_TRACE_REMEDIES_H
#define INGOT_TRACE_REMEDIES_H

enum remedy {
    REMEDY_OPTIMIZE,        // it is off
    REMEDY_JIT,             // the evaluator was asked for
    REMEDY_COMPILER,        // the evaluator stands in for one
    REMEDY_INSTRUCTION_SET, // the environment names a lesser one
    REMEDY_LOADER,          // of no kernel: the time goes to waiting for batches
    REMEDY_THREADS,         // there are cores to spare
    REMEDY_STREAM,          // it updates a cache, in place if a stream runs it
    REMEDY_FAST_DECODE,
    REMEDY_INT8,
    REMEDY_BFLOAT16,
    REMEDY_BATCH, // it multiplies any number of rows by weights
    REMEDY_COUNT
};

#endif
