// The roofline model: a call takes at least as long as its arithmetic at the peak rate, and as its bytes at
// the copy rate for a working set of their size.
#include <math.h>

#include "explain/profile/profile.h"
#include "kernels/ceilings.h"

static double ratio(double amount, double per)
{
    return per > 0 ? amount / per : 0;
}

void roofline_add(struct roofline *roofline, const struct profile_event *event, bool ceilings)
{
    roofline->flops += (double)event->flops;
    roofline->bytes += (double)event->bytes;
    if (event->threads > roofline->threads)
        roofline->threads = event->threads;
    // The ceilings are the host's.
    if (!ceilings || event->device)
        return;
    double executed = (double)event->flops * (1 - event->kernel->flops_saved);
    double arithmetic =
        executed > 0 ? ratio(executed, ceiling_flops(event->threads, event->kernel->operands)) : 0;
    double memory =
        event->bytes > 0 ? ratio((double)event->bytes, ceiling_bandwidth(event->threads, event->bytes)) : 0;
    roofline->arithmetic_seconds += arithmetic;
    roofline->memory_seconds += memory;
    roofline->least_seconds += fmax(arithmetic, memory);
}

static json_t *giga_rate(double amount, double seconds)
{
    return seconds > 0 ? json_real(amount / seconds * 1e-9) : json_null();
}

json_t *roofline_json(const struct profile_row *row)
{
    const struct roofline *roofline = &row->roofline;
    double seconds = row->timing.total * 1e-9, calls = (double)row->timing.calls;
    double executed = roofline->flops * (1 - row->kernel->flops_saved);
    bool judged = roofline->least_seconds > 0 && seconds > 0;
    const char *bound = roofline->arithmetic_seconds > roofline->memory_seconds ? "arithmetic" : "memory";
    return json_pack("{si sf sf so so so so so so so so}", "threads", roofline->threads, "flops",
                     roofline->flops / calls, "bytes", roofline->bytes / calls, "gflops",
                     giga_rate(roofline->flops, seconds), "executed_gflops", giga_rate(executed, seconds),
                     "gbytes_per_second", giga_rate(roofline->bytes, seconds), "ceiling_gflops",
                     giga_rate(executed, roofline->arithmetic_seconds), "ceiling_gbytes_per_second",
                     giga_rate(roofline->bytes, roofline->memory_seconds), "bound",
                     judged ? json_string(bound) : json_null(), "efficiency",
                     judged ? json_real(roofline->least_seconds / seconds) : json_null(), "seconds_to_win",
                     judged ? json_real(fmax(seconds - roofline->least_seconds, 0)) : json_null());
}
