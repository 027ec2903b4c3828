/* The command that makes a remedy on the real cluster. Nothing here runs one. */
#pragma once

#include "why/remedy.h"

/* Who may run it. Each may also do what those before it may. */
enum cl_who { CL_OWNER, CL_OTHER_OWNER, CL_ADMINISTRATOR };

struct cl_recipe {
	const cl_ledger *ledger;
	const struct cl_site *site;
	const struct cl_job *job; /* the one that is to start */
	struct cl_text line;      /* for a shell, and empty if there is no such command */
	struct cl_text effect;    /* sentences on what else it does */
	enum cl_who who;
	bool is_costly; /* it loses the workload's own work, or needs more quota too */
	bool fails;
};

/* The ledger is as it was before the remedy. */
struct cl_recipe cl_recipe_for(const cl_ledger *, const struct cl_site *, cl_id job,
                               const struct cl_remedy *);
void cl_recipe_free(struct cl_recipe *);

/* For the two below. Begins a command, after those that are there. */
void cl_begin_command(struct cl_recipe *, enum cl_who, const char *words);
/* Adds one word, whatever it holds. Only the format may start it with a dash. */
void cl_add_word(struct cl_recipe *, const char *format, ...) CL_PRINTF(2, 3);
void cl_add_effect(struct cl_recipe *, const char *format, ...) CL_PRINTF(2, 3);
const struct cl_job *cl_job_before(const struct cl_recipe *, const struct cl_changed *);

/* Each adds the commands for one of the remedy's changes, or returns false. */
bool cl_kubectl_for(struct cl_recipe *, const struct cl_remedy *, const struct cl_changed *);
bool cl_scontrol_for(struct cl_recipe *, const struct cl_remedy *, const struct cl_changed *);
