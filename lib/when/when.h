/* clwhen: forecasts of each waiting job's start, from the site's history. */
#pragma once

#include "stages/stage.h"

struct cl_when_config {
	bool backtest, compare;
	int64_t seed;
};

extern const struct cl_option cl_when_options[];

/* Writes into the notes, and changes no record. jobs is --jobs, or NULL. */
int cl_when(struct cl_model *, const struct cl_scheduler *, const struct cl_selector *jobs,
            const struct cl_when_config *, struct cl_notes *, struct cl_error *);
