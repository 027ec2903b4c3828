/* clwhy: why a job waits or was evicted, what would help, and what runs on a node. */
#pragma once

#include "stages/stage.h"
#include "stream/stream.h"

struct cl_why_config {
	const char *job, *node;
	bool count, json;
};

extern const struct cl_option cl_why_options[];

/* Appends the answer. The ledger's decisions are the same afterwards. */
int cl_explain_in_words(const struct cl_run *, struct cl_stream *, const struct cl_why_config *,
                        bool colour, struct cl_text *, struct cl_error *);
