/* Which nodes select/cons_tres gives a job. */
#include "sched/slurm/select.h"

/* Reservations are the schedulers' own concern, and Slurm checks limits after it has chosen. */
#define WAIVED (CL_RULE_BIT(CL_RULE_RESERVATION) | CL_RULE_BIT(CL_RULE_NODE_LIMIT))

struct candidate {
	cl_id node;
	int32_t max_tasks;
	int64_t weight;
	cl_qty cpus; /* that it offers the job */
};

/* Neighbouring candidates of one weight. */
struct row {
	size_t first, count;
	int64_t max_tasks;
	cl_sum cpus;
};

struct choice {
	struct cl_slurm *slurm;
	const struct cl_slurm_search *search;
	struct cl_query query;
	CL_VEC(struct candidate) candidates;
	CL_VEC(struct row) rows;
	int64_t max_tasks, wanted;
	const struct cl_slurm_job_desc *desc;
};

/* A node's free CPUs, as far as it has memory for them in whole tasks. */
static cl_qty
cpus_offered(const struct choice *choice, cl_id node)
{
	cl_ledger *ledger = choice->slurm->ledger;
	cl_qty cpus = cl_least_free(ledger, node, CL_CPU, choice->query.window);

	if (choice->desc->memory_per_cpu < 1)
		return cpus;

	double memory = cl_slurm_units(
		CL_MEMORY, cl_least_free(ledger, node, CL_MEMORY, choice->query.window));
	int64_t whole = CL_MIN(cpus / CL_UNIT, (int64_t)(memory / choice->desc->memory_per_cpu));

	return (whole - whole % choice->desc->cpus_per_task) * CL_UNIT;
}

/* Among nodes of one weight, a job likes the one that gives it more GPUs. */
static struct candidate
describe(const struct choice *choice, cl_id node, int32_t max_tasks)
{
	const struct cl_job *job = choice->query.job;
	cl_ledger *ledger = choice->slurm->ledger;
	cl_id gpu = job->request->device_resource;
	struct candidate candidate = { node, max_tasks, choice->slurm->weights[node] * 256,
		                       max_tasks };
	cl_sum gpus = (cl_sum)max_tasks * cl_amount_or(job->request->requests, gpu, 0);

	/* With GPUs and --ntasks-per-node, it is offered only the CPUs that it needs. */
	if ((gpu == CL_NONE || !choice->desc->has_tasks_per_node) &&
	    cl_amount_or(cl_node_at(ledger, node)->capacity, CL_CPU, 0) > 0)
		candidate.cpus = cpus_offered(choice, node);
	if (gpu != CL_NONE && job->constraints->exclusive)
		gpus = cl_amount_or(cl_node_at(ledger, node)->capacity, gpu, 0);
	candidate.weight -= (int64_t)CL_MIN(gpus / CL_UNIT, 255);
	return candidate;
}

static void
find_candidates(struct choice *choice)
{
	const cl_ledger *ledger = choice->slurm->ledger;
	int32_t tasks = choice->query.job->tasks;
	uint64_t *nodes = cl_slurm_nodes(choice->slurm, choice->search->usable);

	for (size_t i = 0; i < ledger->words; i++)
		nodes[i] &= choice->query.allowed->bits[i];
	if (!choice->query.window.planned)
		cl_narrow(&choice->query, choice->query.rules & CL_NODE_RULES, nodes);
	CL_EACH_BIT (node, nodes, ledger->words) {
		int32_t max_tasks = cl_node_max_tasks(&choice->query, node, tasks, NULL);

		if (max_tasks <= 0)
			continue;
		CL_PUSH(choice->candidates, describe(choice, node, CL_MIN(max_tasks, tasks)));
		choice->max_tasks += CL_MIN(max_tasks, tasks);
	}
	free(nodes);
}

/* Keeps the candidates of the fullest switch at this level that has room enough, if one has. */
static bool
keep_one_switch(struct choice *choice, cl_sym level)
{
	const struct cl_domains *switches = cl_domains_of(choice->slurm->ledger, level);
	int64_t *max_tasks = cl_calloc(switches->count + 1, sizeof(*max_tasks));
	cl_id best = CL_NONE;

	CL_EACH (candidate, choice->candidates)
		if (switches->of[candidate->node] != CL_NONE)
			max_tasks[switches->of[candidate->node]] += candidate->max_tasks;
	for (cl_id i = 0; i < switches->count; i++)
		if (max_tasks[i] >= choice->wanted &&
		    (best == CL_NONE || max_tasks[i] < max_tasks[best]))
			best = i;
	free(max_tasks);
	if (best == CL_NONE)
		return false;
	CL_KEEP_IF(candidate, choice->candidates, switches->of[candidate->node] == best);
	return true;
}

static void
keep_lowest_switch(struct choice *choice)
{
	cl_syms levels = choice->slurm->ledger->model->cluster.topology;
	int64_t lightest = INT64_MAX, max_tasks = 0;

	/* Weight comes before topology, so heavier nodes are used only if they must be. */
	CL_EACH (candidate, choice->candidates)
		lightest = CL_MIN(lightest, candidate->weight);
	CL_EACH (candidate, choice->candidates)
		max_tasks += candidate->weight == lightest ? candidate->max_tasks : 0;
	CL_KEEP_IF(candidate, choice->candidates,
	           max_tasks < choice->wanted || candidate->weight == lightest);
	for (size_t i = levels.count; i-- > 0;)
		if (keep_one_switch(choice, levels.at[i]))
			return;
}

static void
form_rows(struct choice *choice)
{
	for (size_t i = 0; i < choice->candidates.count; i++) {
		const struct candidate *own = &choice->candidates.at[i];

		if (i == 0 || own[-1].node + 1 != own->node || own[-1].weight != own->weight ||
		    choice->search->partition->least_loaded)
			CL_PUSH(choice->rows, (struct row){ .first = i });

		struct row *row = &choice->rows.at[choice->rows.count - 1];

		row->count++;
		row->max_tasks += own->max_tasks;
		row->cpus += own->cpus;
	}
}

/* The lightest; then the smallest that is enough, or else the largest. */
static bool
is_better(const struct choice *choice, const struct row *row, const struct row *best)
{
	int64_t weight = choice->candidates.at[row->first].weight -
	                 choice->candidates.at[best->first].weight;

	if (weight != 0)
		return weight < 0;
	if (choice->search->partition->least_loaded)
		return row->cpus > best->cpus;
	if (row->max_tasks >= choice->wanted)
		return best->max_tasks < choice->wanted || row->cpus < best->cpus;
	return best->max_tasks < choice->wanted && row->cpus > best->cpus;
}

/* The tightest node that can finish the job, or else the row from its start. */
static void
take_from(struct choice *choice, const struct row *row)
{
	const struct candidate *all = choice->candidates.at + row->first, *tightest = NULL;

	for (size_t i = 0; i < row->count; i++)
		if (all[i].max_tasks >= choice->wanted &&
		    (!tightest || all[i].cpus < tightest->cpus))
			tightest = &all[i];
	for (size_t i = 0; i < row->count && choice->wanted > 0; i++) {
		if (tightest && tightest != &all[i])
			continue;
		cl_bit_set(choice->search->chosen, all[i].node);
		choice->wanted -= all[i].max_tasks;
	}
}

static void
take_rows(struct choice *choice)
{
	memset(choice->search->chosen, 0, choice->slurm->ledger->words * sizeof(uint64_t));
	while (choice->wanted > 0) {
		struct row *best = NULL;

		CL_EACH (row, choice->rows)
			if (row->count > 0 && (!best || is_better(choice, row, best)))
				best = row;
		if (!best)
			return;
		take_from(choice, best);
		best->count = 0;
	}
}

bool
cl_slurm_choose(struct cl_slurm *slurm, const struct cl_slurm_search *search, cl_time when)
{
	cl_ledger *ledger = slurm->ledger;
	struct choice choice = { .slurm = slurm, .search = search };

	cl_query_open(&choice.query, ledger, search->job,
	              when > ledger->now ? cl_window_at(ledger, search->job, when)
	                                 : cl_window_now(ledger, search->job),
	              WAIVED);
	choice.desc = cl_slurm_job_desc(slurm->config, search->job);
	find_candidates(&choice);

	bool fits = choice.max_tasks >= CL_MAX(cl_job_least(ledger->model, choice.query.job), 1);

	choice.wanted = CL_MIN(choice.max_tasks, choice.query.job->tasks);
	if (fits && choice.query.job->constraints->within)
		fits = keep_one_switch(&choice, choice.query.job->constraints->within);
	if (fits && slurm->config->tuning.uses_topology && !search->partition->least_loaded)
		keep_lowest_switch(&choice);
	if (fits) {
		form_rows(&choice);
		take_rows(&choice);
	}
	CL_VEC_FREE(choice.candidates);
	CL_VEC_FREE(choice.rows);
	return fits;
}
