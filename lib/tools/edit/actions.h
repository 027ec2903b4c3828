/* The functions behind the table of edits. */
#ifndef CL_TOOLS_EDIT_ACTIONS_H
#define CL_TOOLS_EDIT_ACTIONS_H

#include "tools/edit/edit.h"

typedef int cl_edit_action(struct cl_editor *, const char *value, struct cl_error *);

/* choose.c */
cl_edit_action cl_edit_choose_jobs, cl_edit_choose_nodes, cl_edit_choose_tenant,
	cl_edit_choose_limit, cl_edit_choose_flavor, cl_edit_copies;
/* Fails unless records of this kind are chosen. */
int cl_need_chosen(struct cl_editor *, enum cl_kind, struct cl_error *);
/* CL_NONE, with an error that offers a near name, if there is no such record. */
cl_id cl_find_named(const struct cl_model *, enum cl_kind, const char *name, struct cl_error *);
/* The stem, or with numbered set or if that is taken, the first free "STEM-N" from *number on. */
cl_sym cl_free_name(const cl_ledger *, enum cl_kind, const char *stem, bool numbered,
                    int64_t *number);
/* Moves the next item of a list with commas into item. False at the end. */
bool cl_next_item(const char **list, struct cl_text *item);

/* nodes.c */
cl_edit_action cl_edit_cordon, cl_edit_uncordon, cl_edit_drain, cl_edit_fail, cl_edit_restore,
	cl_edit_remove, cl_edit_add, cl_edit_taint, cl_edit_untaint;
/* Replaces a node, and stops what a new NoExecute taint or a smaller capacity drives off it. */
void cl_replace_node(struct cl_editor *, cl_id, const struct cl_node *);

/* pressure.c */
cl_edit_action cl_edit_pressure;

/* jobs.c */
cl_edit_action cl_edit_submit, cl_edit_sbatch, cl_edit_finish, cl_edit_cancel, cl_edit_evict,
	cl_edit_hold, cl_edit_release, cl_edit_advance;
/* Replaces a job's keys. One that runs stays where it is if it can, and is requeued if not. */
void cl_replace_job(struct cl_editor *, cl_id, const struct cl_job *);

/* keys.c */
cl_edit_action cl_edit_set, cl_edit_request, cl_edit_capacity, cl_edit_quota, cl_edit_label,
	cl_edit_tolerate, cl_edit_relax;

/* moves.c */
cl_edit_action cl_edit_move, cl_edit_apply_moves;

static inline cl_ids
cl_ids_of(const cl_id_vec *ids)
{
	return (cl_ids){ ids->at, ids->count };
}

#endif
