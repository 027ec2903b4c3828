#include "sched/slurm/state.h"

#include "ledger/life.h"
#include "sched/slurm/licenses.h"

void
cl_slurm_open(struct cl_slurm *slurm, struct cl_slurm_config *config, const struct cl_run *run)
{
	cl_ledger *ledger = run->ledger;

	*slurm = (struct cl_slurm){ .run = run, .ledger = ledger, .config = config };
	slurm->weights = cl_arena_alloc(&slurm->arena, (ledger->node_count + 1) * sizeof(int64_t));

	uint64_t *open = cl_arena_alloc(&slurm->arena, (ledger->words + 1) * sizeof(*open));

	for (cl_id id = 0; id < ledger->node_count; id++) {
		const struct cl_node *node = cl_node_at(ledger, id);

		if (cl_node_is_up(node) && !node->unschedulable)
			cl_bit_set(open, id);
		slurm->weights[id] = cl_slurm_node_weight(node);
	}
	slurm->open = open;
	slurm->ready = cl_arena_alloc(&slurm->arena, (ledger->words + 1) * sizeof(*open));
}

void
cl_slurm_close(struct cl_slurm *slurm)
{
	cl_map_free(&slurm->job_index);
	cl_map_free(&slurm->partition_index);
	CL_VEC_FREE(slurm->jobs);
	CL_VEC_FREE(slurm->partition_lists);
	CL_VEC_FREE(slurm->waited);
	CL_VEC_FREE(slurm->entries);
	cl_map_free(&slurm->class_index);
	CL_FREE_ALL((void *)slurm->classes.at, slurm->suspended.at, slurm->causes.at);
	cl_arena_free(&slurm->arena);
}

struct cl_slurm_job *
cl_slurm_job(struct cl_slurm *slurm, cl_id job)
{
	uint64_t *index = cl_map_put(&slurm->job_index, job);

	if (!*index) {
		CL_PUSH(slurm->jobs, (struct cl_slurm_job){ .start = CL_FOREVER });
		*index = slurm->jobs.count;
	}
	return &slurm->jobs.at[*index - 1];
}

void
cl_slurm_say(struct cl_slurm *slurm, cl_id job, const char *reason, bool is_firm)
{
	struct cl_slurm_job *record = cl_slurm_job(slurm, job);

	record->reason = reason;
	record->is_firm = is_firm;
}

static struct cl_slurm_partition
partition_named(struct cl_slurm *slurm, cl_sym name)
{
	const struct cl_slurm_scope *settings = cl_slurm_scope(&slurm->config->partitions, name);
	struct cl_requirement member = { .key = cl_slurm_label("partition", cl_name(name)),
		                         .op = CL_EXISTS };
	const struct cl_node_set *nodes =
		cl_nodes_matching(slurm->ledger, cl_selector_share(&member, 1));

	return (struct cl_slurm_partition){
		.name = name,
		.nodes = (nodes->count > 0 ? nodes : cl_nodes_matching(slurm->ledger, NULL))->bits,
		.tier = settings->tier,
		.least_loaded = slurm->config->tuning.least_loaded || settings->least_loaded,
	};
}

CL_DESCENDING(higher_tier_first, struct cl_slurm_partition, tier)

cl_slurm_partitions
cl_slurm_partitions_of(struct cl_slurm *slurm, cl_id id)
{
	cl_sym key = cl_slurm_job_desc(slurm->config, id)->partitions;
	uint64_t *known = cl_map_put(&slurm->partition_index, key);
	CL_VEC(struct cl_slurm_partition) all = { 0 };

	if (*known)
		return slurm->partition_lists.at[*known - 1];
	for (const char *rest = cl_name(key); *rest || all.count == 0; rest += *rest == ',') {
		CL_PUSH(all, partition_named(slurm, cl_intern_bytes(rest, strcspn(rest, ","))));
		rest += strcspn(rest, ",");
	}
	cl_sort(all.at, all.count, sizeof(*all.at), higher_tier_first, NULL);

	cl_slurm_partitions list = {
		cl_arena_copy(&slurm->arena, all.at, all.count * sizeof(*all.at)), all.count
	};

	CL_VEC_FREE(all);
	CL_PUSH(slurm->partition_lists, list);
	*known = slurm->partition_lists.count;
	return list;
}

const struct cl_node_set *
cl_slurm_named_nodes(const struct cl_slurm *slurm, cl_id id)
{
	const struct cl_constraints *constraints = cl_job_at(slurm->ledger, id)->constraints;

	if (constraints->require.count > 0 &&
	    CL_ANY(term, constraints->require.at[0]->all,
	           term->op == CL_IN && term->key == cl_sym_find("@name")))
		return cl_nodes_matching(slurm->ledger, constraints->require.at[0]);
	return NULL;
}

struct cl_slurm_refusal
cl_slurm_judge(struct cl_slurm *slurm, cl_id id)
{
	cl_ledger *ledger = slurm->ledger;
	struct cl_query query;

	cl_slurm_choose_license(slurm, id);

	cl_mark trial = cl_trial(ledger);

	if (cl_job_at(ledger, id)->state == CL_ADMITTED)
		cl_release_admission(ledger, id);
	slurm->causes.count = 0;
	cl_query_open(&query, ledger, id, cl_window_now(ledger, id), 0);
	cl_job_max_tasks(&query, CL_MAX(cl_job_least(ledger->model, query.job), 1), &slurm->causes);
	CL_KEEP_IF(cause, slurm->causes, !cl_slurm_is_license(ledger, cause));

	struct cl_slurm_refusal refusal =
		cl_slurm_first_refusal(slurm->config, &query, &slurm->causes);

	cl_rollback(ledger, trial);
	return cl_slurm_test_licenses(slurm, id, refusal);
}

bool
cl_slurm_may_not_reserve(struct cl_slurm *slurm, cl_id id)
{
	const struct cl_job *job = cl_job_at(slurm->ledger, id);

	return (slurm->config->tuning.least_priority > 0 &&
	        cl_slurm_job(slurm, id)->priority < slurm->config->tuning.least_priority) ||
	       (slurm->config->tuning.least_age > 0 &&
	        cl_first_start(job) > slurm->ledger->now - slurm->config->tuning.least_age);
}

uint64_t *
cl_slurm_nodes(const struct cl_slurm *slurm, const uint64_t *from)
{
	size_t size = slurm->ledger->words * sizeof(*from);
	uint64_t *nodes = cl_resize(NULL, 1, size);

	return from ? memcpy(nodes, from, size) : memset(nodes, 0, size);
}

bool
cl_slurm_within(const struct cl_slurm *slurm, const uint64_t *some, const uint64_t *all)
{
	for (size_t i = 0; i < slurm->ledger->words; i++)
		if (some[i] & ~all[i])
			return false;
	return true;
}
