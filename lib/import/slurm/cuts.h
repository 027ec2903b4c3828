/*
 * Tells text that was cut from text that is whole. A missing final newline is no proof, so the
 * evidence is what Slurm always prints, and what the record or row before had.
 */
#ifndef CL_IMPORT_SLURM_CUTS_H
#define CL_IMPORT_SLURM_CUTS_H

#include "import/slurm/dump.h"

/* How far a record of key=value pairs got. Zeroed, it has no lines. */
struct slurm_progress {
	bool is_verbatim; /* it has a key that only scontrol prints, and that excerpts leave out */
	bool is_closed;   /* an empty line follows it */
	bool is_open;     /* its last line has no newline */
	bool ends_in_key; /* its last word has no "=" yet */
	int last_field;   /* or -1 */
	int closing_keys; /* how many it has of the keys that come last */
};

void slurm_note_progress(struct slurm_progress *, enum slurm_kind, const char *line);
void slurm_note_blank(struct slurm_progress *, bool is_open);
/* before is of the record just before it, if that is of the same kind; else NULL. */
bool slurm_record_is_cut(const struct slurm_draft *, const struct slurm_progress *,
                         const struct slurm_progress *before);
/* For the last value of a table that has no final newline. above is "" in the first row. */
bool slurm_value_is_cut(enum slurm_kind, int field, const char *value, const char *above);

#endif
