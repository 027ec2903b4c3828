/* One remedy in the making, and the single changes that it is made of. */
#pragma once

#include "edit/edit.h"
#include "why/page.h"
#include "why/remedy.h"

#define CL_ROOM_RULES                                                                              \
	(CL_RULE_BIT(CL_RULE_RESOURCES) | CL_RULE_BIT(CL_RULE_DEVICES) |                           \
	 CL_RULE_BIT(CL_RULE_CLAIMS))
/* The rules that the end of a job on the same node can satisfy. */
#define CL_CROWDING_RULES                                                                          \
	(CL_ROOM_RULES | CL_RULE_BIT(CL_RULE_PORTS) | CL_RULE_BIT(CL_RULE_EXCLUSIVE) |             \
	 CL_RULE_BIT(CL_RULE_APART) | CL_RULE_BIT(CL_RULE_OTHERS_APART))

/* A node that only room keeps the job off. */
struct cl_near_node {
	cl_id node;
	int32_t max_tasks; /* the tasks that its free resources are enough for */
	bool has_more;     /* it could take another if it were emptied */
	double shortage;   /* the largest part of one more task that it lacks */
	cl_time idle;      /* when its jobs will have ended; set only where that is compared */
};

struct cl_remedy_builder {
	struct cl_remedy_search *search;
	cl_ledger *ledger;
	cl_id job;
	cl_id lead;        /* the member of its gang that is most blocked, or the job */
	cl_id_vec members; /* the job, or its gang's waiting members */
	struct cl_editor editor;
	CL_VEC(const char *) edit;
	struct cl_text text; /* each change adds its words, in the imperative and in lower case */
	bool drastic;        /* the change asks much of the job, whatever its kind */

	CL_VEC(struct cl_near_node) near; /* nearest first; see cl_find_near_nodes */
	const void *near_key;
};

/* Where a trial began, in the ledger, the edit and the text. */
struct cl_trial {
	cl_mark mark;
	size_t edit, text;
};

/* The nodes on which its rules allow a task, to be freed. */
uint64_t *cl_nodes_open_to(const struct cl_query *);

/* A change that makes its own rules hold, given that those in rest are waived. */
typedef bool cl_fix(struct cl_remedy_builder *, cl_rule_set own, cl_rule_set rest);
/* A first change, which need not be enough. It is drastic if the job may then be preempted. */
typedef bool cl_choice(struct cl_remedy_builder *, cl_sym choice);

static inline enum cl_system
cl_system_of(const struct cl_remedy_builder *builder)
{
	return builder->search->site->terms.system;
}

/* remedy_builder.c */

struct cl_trial cl_begin_trial(struct cl_remedy_builder *);
void cl_discard_trial(struct cl_remedy_builder *, struct cl_trial);
/* Keeps the trial if the job can then start with these rules waived, and otherwise discards it. */
bool cl_keep_if_it_works(struct cl_remedy_builder *, struct cl_trial, cl_rule_set waived);
bool cl_could_start(struct cl_remedy_builder *, cl_rule_set waived);
/* Each applies one of cledit's options, and adds it to the edit. */
bool cl_apply(struct cl_remedy_builder *, const char *option, const char *format, ...)
	CL_PRINTF(3, 4);
bool cl_apply_to(struct cl_remedy_builder *, const char *option, enum cl_kind, cl_ids);
/* --jobs, for these members. */
bool cl_choose_members(struct cl_remedy_builder *, cl_ids);
/* The tasks that the members with the lead's request need. Unless NULL, alike gets them. */
int64_t cl_tasks_like_lead(const struct cl_remedy_builder *, cl_id_vec *alike);
/* Keeps in the remedy the records that its edit names, as they are now. */
void cl_note_changed(struct cl_remedy_builder *, struct cl_remedy *);

/* fix_selector.c */
cl_choice cl_correct_selector;
/* It returns whether it has changed the requirement. */
typedef bool cl_rewriter(struct cl_remedy_builder *, struct cl_requirement *, cl_sym choice);
/* Sets the members' selectors to what the rewriter makes of the lead's. False if that is the same.
 */
bool cl_rewrite_require(struct cl_remedy_builder *, cl_rewriter *, cl_sym choice);

/* slurm/fix.c */
cl_fix cl_fix_whole_nodes;
cl_choice cl_change_partition, cl_change_qos;
/* The other names of a scope, "partition" or "qos", that the input shows. */
void cl_list_choices(const struct cl_remedy_builder *, const char *scope, cl_sym_vec *);

/* fix_job.c */
cl_fix cl_fix_hold, cl_fix_submit, cl_fix_time_limit, cl_fix_request, cl_fix_tasks, cl_fix_tolerate,
	cl_fix_relax, cl_fix_replicas;
/* Whether a job cannot drop its requirement on this node label. */
bool cl_is_fixed_label(const struct cl_constraints *, cl_sym key);
/* "cpu=2": a setting for --request, and its words. False if the amount is too small to ask for. */
bool cl_propose_request(struct cl_remedy_builder *, size_t resource, cl_qty most,
                        struct cl_text *settings);
bool cl_apply_request(struct cl_remedy_builder *, const struct cl_text *settings);

/* fix_claims.c */
cl_fix cl_fix_claim_count, cl_fix_claim_terms, cl_fix_volume_size;

/* fix_node.c */
cl_fix cl_fix_uncordon, cl_fix_restore, cl_fix_untaint, cl_fix_add_nodes;
/* Whether a member does not tolerate the taint. */
bool cl_is_kept_off_by(const struct cl_remedy_builder *, const struct cl_taint *);
/* The nodes that the members would take with these rules waived. */
void cl_find_nodes_waiving(struct cl_remedy_builder *, cl_rule_set waived, cl_id_vec *nodes);
void cl_find_near_nodes(struct cl_remedy_builder *, cl_rule_set waived);

/* fix_others.c */
cl_fix cl_fix_dependencies, cl_fix_move, cl_fix_finish, cl_fix_finish_peers;

/* fix_quota.c */
cl_fix cl_fix_quota_or_limit, cl_fix_demand;
/* The causes for which these quota and limit rules refuse the members together. */
void cl_find_shortfalls(struct cl_remedy_builder *, cl_rule_set own, cl_rule_set rest, cl_causes *);
