/* What cldrf shows of each tenant's shares. */
#ifndef CL_STAGES_DRF_SHARES_H
#define CL_STAGES_DRF_SHARES_H

#include "stages/drf/tree.h"

/* A copy of what each tenant holds now, its descendants' included, for the caller to free. */
struct cl_usage cl_drf_snapshot(const struct cl_drf_tree *);
/* Writes "share", and "dominant" unless nothing is used. */
void cl_drf_write_share(struct cl_text *, const cl_drf_resources *, const cl_sum *used);
/* Each tenant's shares before and after the filling, on its record and in the totals. */
void cl_drf_note_tenants(const struct cl_drf_tree *, const struct cl_usage *before,
                         struct cl_notes *);

#endif
