/* Taints on nodes and devices, and tolerations of them. */
#pragma once

#include "base/selector.h"

enum cl_effect { CL_ANY_EFFECT, CL_NO_SCHEDULE, CL_PREFER_NO_SCHEDULE, CL_NO_EXECUTE };

/* A taint, or a toleration. In a toleration a key or value of 0 matches any. */
struct cl_taint {
	cl_sym key, value; /* a taint with no value has the empty name */
	enum cl_effect effect;
};

typedef CL_LIST(struct cl_taint) cl_taints;

/* How long a toleration keeps a job on a node with a NoExecute taint. */
struct cl_toleration_limit {
	struct cl_taint toleration;
	int32_t unused; /* in place of padding */
	cl_time time;
};

typedef CL_LIST(struct cl_toleration_limit) cl_toleration_limits;

bool cl_tolerates(cl_taints tolerations, const struct cl_taint *);
/* By the first toleration that matches: CL_FOREVER if that has no limit, and 0 if there is none. */
cl_time cl_toleration_time(cl_taints tolerations, cl_toleration_limits, const struct cl_taint *);
/* "key=value:Effect"; a toleration may also be "key", lack the effect, or be "*" or "*:Effect". */
int cl_taint_parse(const char *text, bool toleration, struct cl_taint *, struct cl_error *);
void cl_text_taint(struct cl_text *, const struct cl_taint *);
/* Keeps "key=", which tolerates only an empty value, apart from "key". */
void cl_text_toleration(struct cl_text *, const struct cl_taint *);
