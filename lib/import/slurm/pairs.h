/* Key=value text: what scontrol prints, slurm.conf and topology.conf. */
#ifndef CL_IMPORT_SLURM_PAIRS_H
#define CL_IMPORT_SLURM_PAIRS_H

#include "import/slurm/cuts.h"

/* The record being read, which may span lines. */
struct slurm_pairs {
	struct slurm_dump *dump;
	struct slurm_draft draft;
	struct slurm_progress progress, before;
	bool has_before; /* the record before it is of its kind */
	bool is_open;
	bool continues;        /* its last line ended with a backslash */
	bool in_detail;        /* inside a job's "Nodes=... CPU_IDs=..." */
	struct cl_text detail; /* for JOB_DETAIL */
};

/* Whether the line starts a record, and whether it is a setting, which may be one of no interest.
 */
bool slurm_starts_record(const char *line);
bool slurm_is_setting(const char *line, bool *is_read);

/* False if the line is none of those, and continues no record. The line is overwritten. */
bool slurm_pairs_line(struct slurm_pairs *, char *line, struct cl_origin);
/* Submits the open record, or reports that it is cut. */
void slurm_pairs_end(struct slurm_pairs *);

#endif
