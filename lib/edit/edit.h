/*
 * What-if edits, as cledit's options spell them. clwhy tries its remedies through the same table.
 * A trial undoes every edit but --advance, --peak, --sbatch and --slurm.
 */
#pragma once

#include "base/options.h"
#include "ledger/outage.h"

struct cl_edit_config {
	cl_option_uses edits;
	const char *survive, *maintenance, *names;
	bool json, anonymise;
};

extern const struct cl_option cl_edit_options[];

/* A key that an edit set, on the first of its records. */
struct cl_edited {
	enum cl_kind kind;
	cl_id id;
	const char *key;
};

struct cl_editor {
	cl_ledger *ledger;
	struct cl_notes *notes;        /* or NULL */
	const struct cl_edit_row *row; /* of the edit in hand */
	const struct cl_zone *zone;    /* of the times that edits give */
	/* Appends a file's text: the script of --sbatch. */
	int (*read_file)(const char *name, struct cl_text *, struct cl_error *);

	/* The records that --set and its like change, and whether any edit has used them. */
	enum cl_kind kind;
	cl_id_vec chosen;
	bool idle;
	cl_sym flavor;
	int64_t copies;                 /* for the next --add or --submit, or 0 */
	const struct cl_outfit *outfit; /* for --add, if the caller has opened the right one */

	/* For effect.c: the records that the edit in hand is about, and what all the edits set. */
	enum cl_kind watched_kind;
	cl_id_vec watched;
	uint64_t fingerprint;
	CL_VEC(struct cl_edited) edited;
	CL_VEC(cl_sym) new_labels;
	uint64_t resources[CL_MAX_RESOURCES / 64]; /* a bit for each */

	bool evicts_later; /* a toleration runs out, and that has been said */
	struct cl_outage outage;
	int64_t added, submitted, finished, moved, changed;
	cl_amounts freed; /* by requests that follow usage or a share; below 0 if they grew */
};

/* name is the option's, without dashes. An edit that is refused concludes CL_NO in the notes. */
int cl_edit(struct cl_editor *, const char *name, const char *value, struct cl_error *);
/* Applies the edits in order, ends the cycle, and writes the totals. */
int cl_edit_all(struct cl_editor *, const struct cl_edit_config *, struct cl_error *);
void cl_editor_close(struct cl_editor *);

/*
 * The nodes or jobs that a selector matches, or that a list of names with commas gives, in input
 * order. It is an error if there are none.
 */
int cl_select_records(cl_ledger *, enum cl_kind, const char *text, cl_id_vec *, struct cl_error *);
/* The names that a selector confines itself to, if any, so that nothing else need be looked at. */
const cl_syms *cl_names_selected(const struct cl_selector *);
/* Whether it is one of the taints in which Kubernetes mirrors the state of a node. */
bool cl_is_condition(const struct cl_taint *);
/* "@name=a", or "@name in (a,b)". */
void cl_text_choice(struct cl_text *, const cl_ledger *, enum cl_kind, cl_ids);
