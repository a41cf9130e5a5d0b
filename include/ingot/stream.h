// Streams: runs of one model that each go on from the state that the last one left, such as a decoder's
// caches.
#ifndef INGOT_STREAM_H
#define INGOT_STREAM_H

#include <ingot/ingot.h>
#include <ingot/links.h>

#ifdef __cplusplus
extern "C" {
#endif

// One thread at a time may use it. Any number of streams may share a model, which must outlive them.
typedef struct ingot_stream ingot_stream;

// With no links, outputs feed the inputs of the usual names: present.* feeds past_key_values.*, and so on. A
// stream starts with empty caches, or with zeros where a state's size is fixed.
INGOT_API ingot_status ingot_stream_create(ingot_model *model, const ingot_link *links, size_t link_count,
                                           ingot_stream **stream);
INGOT_API void ingot_stream_free(ingot_stream *stream); // accepts NULL

// Valid as long as the stream. NULL past the end.
INGOT_API const ingot_link *ingot_stream_link(const ingot_stream *stream, size_t index);

// As ingot_model_run, with the inputs that are not state. An output that is state gets NULL. After a failure
// the stream is as it was before the call.
INGOT_API ingot_status ingot_stream_run(ingot_stream *stream, const ingot_named_tensor *inputs,
                                        size_t input_count, const char *const *output_names,
                                        ingot_value **outputs, size_t output_count,
                                        const ingot_run_options *options);

// The positions that its caches hold.
INGOT_API int64_t ingot_stream_length(const ingot_stream *stream);

// Keeps the first `length` positions of every cache. It is refused if a state has no positions.
INGOT_API ingot_status ingot_stream_rewind(ingot_stream *stream, int64_t length);

// Makes it as it was at its start. Accepts NULL.
INGOT_API void ingot_stream_reset(ingot_stream *stream);

#ifdef __cplusplus
}
#endif

#endif
