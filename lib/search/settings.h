/* The knobs of a scheduler that the cluster's own settings tune, as slurm.conf does Slurm. */
#pragma once

#include "place/scheduler.h"
#include "search/search.h"

/*
 * The scheduler that the cluster's cycle emulates; without a cycle, the one whose priorities the
 * input states; else the native one.
 */
const struct cl_scheduler *cl_scheduler_of_site(const struct cl_model *);
/* Its usual cycle, with --like on each stage. */
cl_sym cl_cycle_like(const struct cl_scheduler *);

static inline bool
cl_has_settings(const struct cl_scheduler *scheduler)
{
	return scheduler->schedule;
}

/* A knob at 0 leaves the input's value. With spare_stated, a value that the input gives has none.
 */
void cl_settings_knobs(const struct cl_model *, bool spare_stated, struct cl_knob *knobs);
/* As cledit --slurm does. Unless lines is NULL, it gets each setting that changed, as it is now. */
int cl_apply_settings(const struct cl_variant *, struct cl_model *, cl_sym_vec *lines,
                      struct cl_error *);
/* The changes, as cledit --slurm takes them. */
void cl_text_settings(struct cl_text *, const struct cl_model *, const struct cl_variant *);
