/* Days, weeks from Monday and months. A clock that starts near 0 counts 1, 7 or 30 days from 0. */
#pragma once

#include "metrics/view.h"

enum cl_period { CL_NO_PERIOD, CL_DAILY, CL_WEEKLY, CL_MONTHLY };

/* CL_NO_PERIOD unless it is "day", "week" or "month". */
enum cl_period cl_period_named(const char *);
/* The one that holds the instant, in the view's zone. name gets "2025-03-03", "2025-03" or "day 1".
 */
struct cl_span cl_period_at(const struct cl_view *, enum cl_period, cl_time, cl_sym *name);
