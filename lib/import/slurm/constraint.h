/* Partitions, features, reservations and node lists, as node selectors. */
#ifndef CL_IMPORT_SLURM_CONSTRAINT_H
#define CL_IMPORT_SLURM_CONSTRAINT_H

#include "import/slurm/request.h"

/* Sets require and prefer, and the partition that the job counts in. False for bad text. */
bool slurm_constrain(struct slurm_shaper *, struct slurm_request *, struct cl_terms *,
                     cl_sym *partition);
/* Appends "KEY in (a,b)" or "KEY notin (a,b)" to a selector's text; nothing if there are no names.
 */
void slurm_select(struct cl_text *, const char *key, bool in, const slurm_names *);
/* Appends "KEY=VALUE", or the bare key for a value of 0. */
void slurm_select_one(struct cl_text *, const char *key, cl_sym value);

#endif
