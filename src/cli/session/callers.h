// Timing a model that several threads run at once, as a server's would.
#ifndef INGOT_CLI_SESSION_CALLERS_H
#define INGOT_CLI_SESSION_CALLERS_H

#include "session/session.h"

struct timed_runs {
    double *milliseconds; // of each, for free()
    size_t count;
    double seconds; // from the start of the first to the end of the last
};

// Each caller has a context with the session's inputs, and starts a run as soon as its last has ended.
// Together they make `fewest` runs, and then go on for the rest of `seconds` or up to `most`.
struct timed_runs time_callers(const struct session *session, size_t callers, size_t fewest, size_t most,
                               double seconds);

#endif
