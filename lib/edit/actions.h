/* The functions behind the table of edits. */
#pragma once

#include "edit/edit.h"
#include "ledger/copy.h"

typedef int cl_edit_action(struct cl_editor *, const char *value, struct cl_error *);
typedef void cl_node_edit(struct cl_editor *, cl_ids nodes);
/* Returns whether the job was in a state for it. */
typedef bool cl_job_edit(struct cl_editor *, cl_id job);

/* An action, and what tells apart the options that share it. */
struct cl_edit_row {
	cl_edit_action *run;
	cl_node_edit *on_nodes;
	cl_job_edit *on_job;
	enum cl_kind kind;
	const char *word; /* the cause of evictions, the state that a job needs, or a key */
};

/* choose.c */
cl_edit_action cl_edit_choose, cl_edit_choose_flavor, cl_edit_copies;
/* Fails unless records of this kind are chosen. */
int cl_need_chosen(struct cl_editor *, enum cl_kind, struct cl_error *);
/* CL_NONE, with an error that offers a near name, if there is no such record. */
cl_id cl_find_named(const struct cl_model *, enum cl_kind, const char *name, struct cl_error *);
/* Moves the next item of a list with commas into item. False at the end. */
bool cl_next_item(const char **list, struct cl_text *item);

/* effect.c */
/* Says which records the edit in hand is about. Ending it warns if it changed and said nothing. */
void cl_watch(struct cl_editor *, enum cl_kind, cl_ids);
void cl_end_watch(struct cl_editor *, const char *option, const char *value);
/* After the last edit. old_resources is how many there were before the first. */
void cl_warn_of_unread(const struct cl_editor *, const struct cl_edit_config *,
                       size_t old_resources);

/* nodes.c */
cl_node_edit cl_edit_cordon, cl_edit_uncordon, cl_edit_drain, cl_edit_fail, cl_edit_restore,
	cl_edit_remove;
cl_edit_action cl_edit_nodes, cl_edit_add, cl_edit_taint, cl_edit_untaint;
/* Replaces a node, and stops what a new NoExecute taint or a smaller capacity drives off it. */
void cl_replace_node(struct cl_editor *, cl_id, const struct cl_node *);

/* peak.c */
cl_edit_action cl_edit_peak;

/* pressure.c */
cl_edit_action cl_edit_pressure;

/* jobs.c */
cl_job_edit cl_edit_finish, cl_edit_cancel, cl_edit_evict, cl_edit_hold, cl_edit_release;
cl_edit_action cl_edit_jobs, cl_edit_submit, cl_edit_sbatch, cl_edit_advance;
/* Replaces a job's keys. One that runs stays where it is if it can, and is requeued if not. */
void cl_replace_job(struct cl_editor *, cl_id, const struct cl_job *);
/* Adds it, or replaces the one of its name. */
void cl_put_limit(cl_ledger *, const struct cl_limit *);

/* keys.c */
cl_edit_action cl_edit_set, cl_edit_amounts, cl_edit_label, cl_edit_claim, cl_edit_tolerate,
	cl_edit_relax;
/* Sets one amount. Where all of the "gpu" are "gpu:a100", a change to one is a change to both. */
cl_amounts cl_amounts_with_twin(cl_amounts, size_t resource, cl_qty value);
/* Drops what the emulation keeps about a pod's old requests. */
void cl_forget_pod_requests(struct cl_constraints *);

/* resize.c */
cl_edit_action cl_edit_request;

/* moves.c */
cl_edit_action cl_edit_move, cl_edit_apply_moves;

/* slurm.c */
int cl_edit_slurm(struct cl_editor *, const char *settings, struct cl_error *);
int cl_edit_clamp(struct cl_editor *, const char *unused, struct cl_error *);
