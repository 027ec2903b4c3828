/* Every setting of slurm.conf, a partition or a QoS, and the values that it takes. */
#pragma once

#include "import/slurm/restate.h"

enum slurm_bearing {
	SLURM_READ,     /* the importer reads it */
	SLURM_UNREAD,   /* it can change a schedule, and is not read */
	SLURM_HARMLESS, /* it cannot */
};

/* Sets the field if it is read. For an unknown key it returns -1, and names the nearest. */
int slurm_classify(const char *key, struct slurm_setting *, struct cl_error *);
/* Refuses a value that the importer would take, and Slurm would not. */
int slurm_check_value(const struct slurm_setting *, struct cl_error *);

/* What is Slurm's own in a record, and so tells nothing of a site. */

/* A setting or limit in its usual spelling, such as "MaxTRESPU". */
bool slurm_is_field_name(const char *word);
/* A member of "slurm" that is written or read. */
bool slurm_is_own_key(const char *key);
/* A word in such a member's value. */
bool slurm_is_own_word(const char *word);
/* How much of the start of a job's Reason is Slurm's code or set phrase. The rest may be a site's.
 */
size_t slurm_own_reason_size(const char *reason);
/* job_row.c: a job's state in full, in any case. */
bool slurm_is_state(const char *word);
