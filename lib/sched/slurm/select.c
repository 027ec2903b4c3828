/* Which nodes select/cons_tres gives a job, and when it expects to be able to. */
#include "sched/slurm/state.h"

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

static cl_time *
ready_times_of(struct cl_slurm *slurm, const struct cl_request *request)
{
	size_t nodes = slurm->ledger->node_count;
	uint64_t *index = cl_map_put(&slurm->ready_index, request->id);

	if (!*index) {
		CL_PUSH(slurm->ready_times,
		        (struct cl_slurm_ready){
				UINT64_MAX,
				cl_arena_alloc(&slurm->arena, (nodes + 1) * sizeof(cl_time)) });
		*index = slurm->ready_times.count;
	}
	struct cl_slurm_ready *ready_times = &slurm->ready_times.at[*index - 1];

	for (size_t i = 0; ready_times->starts != slurm->starts && i < nodes; i++)
		ready_times->ready[i] = CL_UNSET;
	ready_times->starts = slurm->starts;
	return ready_times->ready;
}

bool
cl_slurm_might_fit(struct cl_slurm *slurm, const struct cl_slurm_search *search, cl_time when)
{
	cl_ledger *ledger = slurm->ledger;
	const struct cl_job *job = cl_job_at(ledger, search->job);
	int64_t most = job->constraints->max_per_node ? job->constraints->max_per_node : job->tasks;
	int64_t wanted = CL_MAX(cl_job_least(ledger->model, job), 1);
	cl_time *ready = ready_times_of(slurm, job->request);

	CL_EACH_BIT (node, search->usable, ledger->words) {
		if (ready[node] == CL_UNSET)
			ready[node] =
				cl_first_fit_time(ledger, node, cl_needs_of(ledger, job->request),
			                          1, 1, ledger->now, CL_FOREVER);
		if (ready[node] <= when && (wanted -= most) <= 0)
			return true;
	}
	return false;
}

static bool
fits_at(struct cl_slurm *slurm, const struct cl_slurm_search *search, cl_time when)
{
	return cl_slurm_might_fit(slurm, search, when) && cl_slurm_choose(slurm, search, when);
}

static int
compare_ends(const void *first, const void *second)
{
	const struct cl_slurm_end *a = first, *b = second;

	return a->time != b->time ? CL_COMPARE(a->time, b->time) : CL_COMPARE(a->job, b->job);
}

static void
list_ends(struct cl_slurm *slurm)
{
	if (slurm->ends.count > 0 && slurm->ends_starts == slurm->starts)
		return;
	slurm->ends_starts = slurm->starts;
	slurm->ends.count = 0;
	CL_EACH (alloc, slurm->ledger->allocs)
		if (alloc->job != CL_NONE && alloc->node != CL_NONE && !alloc->planned)
			CL_PUSH(slurm->ends,
			        (struct cl_slurm_end){ alloc->when.end, alloc->job, alloc->node });
	CL_SORT(slurm->ends, compare_ends);
}

/* Moves past the next job's allocations. True if one is on a usable node. */
static bool
pass_job(const struct cl_slurm *slurm, const uint64_t *usable, size_t *next)
{
	const struct cl_slurm_end *first = &slurm->ends.at[*next];
	bool matters = false;

	for (; *next < slurm->ends.count && compare_ends(first, &slurm->ends.at[*next]) == 0;
	     ++*next)
		matters |= cl_bit(usable, slurm->ends.at[*next].node);
	return matters;
}

/*
 * Slurm does not try again after each job that ends. It lets them go in batches, over a span that
 * doubles, and gives the time of the last job in the first batch that is enough.
 */
cl_time
cl_slurm_foresee(struct cl_slurm *slurm, const struct cl_slurm_search *search, cl_time latest)
{
	cl_time base = CL_UNSET, span = 30 * CL_SECOND, step = slurm->config->tuning.window_step;

	if (fits_at(slurm, search, slurm->ledger->now))
		return slurm->ledger->now;
	list_ends(slurm);
	for (size_t next = 0; next < slurm->ends.count;) {
		cl_time last = CL_FOREVER;

		while (next < slurm->ends.count) {
			cl_time time = slurm->ends.at[next].time;

			if (!pass_job(slurm, search->usable, &next))
				continue;
			last = time;
			if (base == CL_UNSET && time != CL_FOREVER)
				base = time - time % span + span;
			if (next < slurm->ends.count &&
			    slurm->ends.at[next].time > cl_after(base, span))
				break;
		}
		if (last == CL_FOREVER || last > latest)
			break;
		if (fits_at(slurm, search, last))
			return last;

		cl_time coming = next < slurm->ends.count ? slurm->ends.at[next].time : base;

		if (coming == CL_FOREVER)
			break;
		do
			span += step ? step * CL_MAX((coming - base - span) / step, 1) : span;
		while (coming - base > span);
	}
	return CL_FOREVER;
}

/* Which limit on nodes the chosen ones would break, if any. */
static const char *
node_limit_reason(struct cl_slurm *slurm, const struct cl_slurm_search *search)
{
	cl_ledger *ledger = slurm->ledger;
	cl_mark trial = cl_trial(ledger);
	struct cl_query query;

	slurm->causes.count = 0;
	cl_query_open(&query, ledger, search->job, cl_window_now(ledger, search->job),
	              CL_NODE_RULES & ~CL_RULE_BIT(CL_RULE_NODE_LIMIT));
	CL_EACH_BIT (node, search->chosen, ledger->words) {
		if (cl_node_max_tasks(&query, node, 1, &slurm->causes) < 1)
			break;
		cl_take(ledger, &(struct cl_alloc){ .job = search->job,
		                                    .node = node,
		                                    .tasks = 1,
		                                    .slot = -1,
		                                    .when = query.window.span });
	}
	const char *reason = cl_slurm_first_refusal(slurm->config, &query, &slurm->causes).reason;

	cl_rollback(ledger, trial);
	return reason;
}

enum cl_slurm_outcome
cl_slurm_start(struct cl_slurm *slurm, const struct cl_slurm_search *search)
{
	cl_placer *placer = slurm->run->placer;
	bool alone = cl_job_at(slurm->ledger, search->job)->gang == CL_NONE;

	if (alone && (!cl_may_fit(placer, search->job) ||
	              !cl_slurm_choose(slurm, search, slurm->ledger->now)))
		return CL_SLURM_BUSY;
	/* Rules that Slurm lacks may need other nodes than those that it would choose. */
	if ((alone && cl_place(placer, search->job, &(struct cl_how){ .nodes = search->chosen }) ==
	                      CL_YES) ||
	    cl_place(placer, search->job, &(struct cl_how){ .nodes = search->usable }) == CL_YES) {
		slurm->starts++;
		return CL_SLURM_STARTED;
	}
	const char *reason = alone ? node_limit_reason(slurm, search) : NULL;

	if (reason)
		cl_slurm_say(slurm, search->job, reason, true);
	return reason ? CL_SLURM_LIMITED : CL_SLURM_BUSY;
}
