// A profile as tables and as a timeline. All of these only inside try_call(); results live in the arena.
#ifndef INGOT_EXPLAIN_PROFILE_REPORT_H
#define INGOT_EXPLAIN_PROFILE_REPORT_H

#include <jansson.h>

#include "base/text.h"
#include "trace/snapshot.h"

// docs/profiling.md lists the members.
json_t *profile_tables(struct arena *arena, const struct ingot_profile *profile, bool ceilings);

// Those tables as text, each cut to the `most_rows` with the largest totals.
const char *profile_text(struct arena *arena, const json_t *tables, int most_rows);

// In Chrome's trace event format.
struct text profile_timeline(struct arena *arena, const struct ingot_profile *profile);

#endif
