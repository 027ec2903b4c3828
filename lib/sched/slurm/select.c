/* Which nodes select/cons_tres gives a job. */
#include "sched/slurm/select.h"

#include <math.h>

#include "ledger/life.h"
#include "ledger/quotas.h"
#include "rules/reservation.h"
#include "rules/resources.h"
#include "rules/verify.h"
#include "sched/slurm/choice.h"
#include "sched/slurm/reservation.h"

/* Reservations are the schedulers' own concern, and Slurm checks limits after it has chosen. */
#define WAIVED (CL_RULE_BIT(CL_RULE_RESERVATION) | CL_RULE_BIT(CL_RULE_NODE_LIMIT))

struct selection {
	struct cl_slurm *slurm;
	const struct cl_slurm_search *search;
	const struct cl_slurm_job_desc *desc;
	struct cl_query query;
	struct cl_slurm_choice *choice;
	cl_qty task_cpus;
	const uint64_t *preferred; /* the nodes of a reservation that it may also leave, or NULL */
};

static int64_t
weight_of(const struct selection *selection, cl_id node)
{
	bool is_outside = selection->preferred && !cl_bit(selection->preferred, node);

	return selection->slurm->weights[node] + is_outside * (INT64_C(1) << 32);
}

static bool
is_serial(const struct selection *selection)
{
	return selection->slurm->config->topologies.packs_serial_at_end &&
	       selection->query.job->tasks == 1 &&
	       cl_slurm_job_total(selection->query.job, CL_CPU) <= CL_UNIT;
}

/* From 26.05 on, a job with -N1 or -n1 takes the first of the lightest, whatever the topology. */
static bool
takes_first(const struct selection *selection)
{
	return selection->choice->version >= 2605 && selection->query.job->tasks == 1 &&
	       !selection->choice->wishes.has_no_max_nodes &&
	       !selection->search->partition->least_loaded && !is_serial(selection);
}

/* A node's free CPUs, as far as it has memory for them in whole tasks. */
static cl_qty
cpus_offered(const struct selection *selection, cl_id node, cl_qty cpus)
{
	const struct cl_slurm_job_desc *desc = selection->desc;

	if (desc->memory_per_cpu < 1)
		return cpus;

	double memory =
		cl_slurm_units(CL_MEMORY, cl_least_free(selection->slurm->ledger, node, CL_MEMORY,
	                                                selection->query.window));
	int64_t whole = CL_MIN(cpus / CL_UNIT, (int64_t)(memory / desc->memory_per_cpu));

	return (whole - whole % desc->cpus_per_task) * CL_UNIT;
}

static cl_id
leaf_of(const cl_ledger *ledger, const struct cl_slurm_topology *topology, cl_id node)
{
	const uint64_t *index =
		topology->plugin == CL_SLURM_FLAT
			? NULL
			: cl_map_get(&topology->by_name,
	                             cl_label_value(cl_node_at(ledger, node)->labels,
	                                            topology->label));

	return index && topology->units.at[*index - 1].level == 0 ? (cl_id)(*index - 1) : CL_NONE;
}

/* Among nodes of one weight, a job likes the one that gives it more GPUs. */
static struct cl_slurm_avail_node
describe(const struct selection *selection, cl_id node, int32_t tasks)
{
	const struct cl_job *job = selection->query.job;
	cl_ledger *ledger = selection->slurm->ledger;
	cl_amounts capacity = cl_node_at(ledger, node)->capacity;
	cl_qty all_cpus = cl_amount_or(capacity, CL_CPU, 0);
	cl_id gpu = job->request->device_resource;
	struct cl_slurm_avail_node candidate = {
		.node = node,
		.leaf = leaf_of(ledger, selection->choice->topology, node),
		.weight = weight_of(selection, node) * 256 + 255,
		.tasks = tasks,
		.cpus = tasks,
	};

	if (all_cpus > 0) {
		/* A node that has room for a task of its own size is idle. */
		cl_qty cpus =
			all_cpus == selection->task_cpus
				? all_cpus
				: cl_least_free(ledger, node, CL_CPU, selection->query.window);

		if (ledger->model->reservations.count)
			cpus = (cl_qty)CL_MIN(
				cpus,
				cl_unreserved(&selection->query, node, CL_CPU, all_cpus).amount);
		candidate.free_share = (double)cpus / (double)all_cpus;
		/* With GPUs and --ntasks-per-node, it is offered only the CPUs that it needs. */
		if (gpu == CL_NONE || !selection->desc->has_tasks_per_node)
			candidate.cpus = cpus_offered(selection, node, cpus);
	}
	if (gpu == CL_NONE)
		return candidate;

	cl_sum gpus = job->constraints->exclusive
	                      ? cl_amount_or(capacity, gpu, 0)
	                      : (cl_sum)tasks * cl_amount_or(job->request->requests, gpu, 0);

	candidate.weight -= (int64_t)CL_MIN(gpus / CL_UNIT, 255);
	return candidate;
}

/* Adds the other nodes of their leaf switches or base blocks. */
static void
widen(const cl_ledger *ledger, const struct cl_slurm_topology *topology, uint64_t *nodes)
{
	bool *is_met = cl_calloc(topology->units.count + 1, sizeof(*is_met));
	cl_id leaf;

	CL_EACH_BIT (node, nodes, ledger->words)
		if ((leaf = leaf_of(ledger, topology, node)) != CL_NONE)
			is_met[leaf] = true;
	for (cl_id node = 0; node < ledger->node_count; node++)
		if ((leaf = leaf_of(ledger, topology, node)) != CL_NONE && is_met[leaf])
			cl_bit_set(nodes, node);
	free(is_met);
}

void
cl_slurm_whole_topo(const struct cl_slurm *slurm, const struct cl_slurm_search *search,
                    uint64_t *nodes)
{
	if (cl_slurm_is_whole_topo(cl_job_at(slurm->ledger, search->job)))
		widen(slurm->ledger,
		      cl_slurm_topology_of(&slurm->config->topologies, search->partition->name),
		      nodes);
}

void
cl_slurm_avoid_kept_topos(const struct cl_slurm *slurm, const struct cl_slurm_search *search,
                          const uint64_t *offered, uint64_t *usable)
{
	if (slurm->config->tuning.version < 2505 ||
	    !cl_slurm_is_whole_topo(cl_job_at(slurm->ledger, search->job)))
		return;

	uint64_t *kept = cl_slurm_nodes(slurm, offered);

	cl_bits_remove(kept, usable, slurm->ledger->words);
	cl_slurm_whole_topo(slurm, search, kept);
	cl_bits_remove(usable, kept, slurm->ledger->words);
	free(kept);
}

/* A job with --exclusive=topo keeps others out of its blocks, and enters none that has any. */
static void
avoid_whole_topos(const struct selection *selection, uint64_t *nodes)
{
	const struct cl_slurm *slurm = selection->slurm;
	const struct cl_slurm_topologies *topologies = &slurm->config->topologies;
	const cl_ledger *ledger = slurm->ledger;
	uint64_t *busy = cl_slurm_nodes(slurm, NULL);
	uint64_t *whole = cl_calloc(topologies->all.count * ledger->words + 1, sizeof(*whole));

	CL_EACH (alloc, ledger->allocs) {
		if (alloc->job == CL_NONE || alloc->node == CL_NONE || alloc->planned ||
		    !cl_alloc_meets(alloc, selection->query.window))
			continue;
		cl_bit_set(busy, alloc->node);
		if (!cl_slurm_is_whole_topo(cl_job_at(ledger, alloc->job)))
			continue;

		cl_sym partition = cl_slurm_job_desc(slurm->config, alloc->job)->partition;
		size_t own =
			(size_t)(cl_slurm_topology_of(topologies, partition) - topologies->all.at);

		cl_bit_set(whole + own * ledger->words, alloc->node);
	}
	if (!cl_slurm_is_whole_topo(selection->query.job) ||
	    selection->choice->topology->plugin != CL_SLURM_BLOCK)
		memset(busy, 0, ledger->words * sizeof(*busy));
	for (size_t i = 0; i < topologies->all.count; i++) {
		if (cl_bit_next(whole + i * ledger->words, ledger->words, 0) != CL_NONE)
			widen(ledger, &topologies->all.at[i], whole + i * ledger->words);
		cl_bits_or(busy, whole + i * ledger->words, ledger->words);
	}
	cl_slurm_whole_topo(slurm, selection->search, busy);
	cl_bits_remove(nodes, busy, ledger->words);
	CL_FREE_ALL(busy, whole);
}

/* Whether every node that the narrowing leaves takes one task, so that no rule need be asked. */
static bool
takes_one_each(const struct cl_query *query)
{
	cl_rule_set others = query->rules & CL_NODE_RULES & ~CL_RULE_BIT(CL_RULE_RESOURCES) &
	                     ~CL_RULE_BIT(CL_RULE_MAX_PER_NODE);

	return CL_CACHING && !others && !query->ledger->planned &&
	       query->ledger->first_alloc.at[query->id] == CL_NONE &&
	       !query->job->request->node_requests.count &&
	       (query->job->constraints->max_per_node == 1 ||
	        cl_fills_a_node(query->ledger, query->needs));
}

/* Returns how many tasks they could take in all. */
static int64_t
find_candidates(struct selection *selection)
{
	const cl_ledger *ledger = selection->slurm->ledger;
	struct cl_query *query = &selection->query;
	uint64_t *nodes = cl_slurm_nodes(selection->slurm, selection->search->usable);
	bool wants_one = CL_CACHING && takes_first(selection) && !query->job->constraints->within;
	bool is_one_each = takes_one_each(query);
	int64_t total = 0, lightest = INT64_MAX;

	cl_bits_and(nodes, query->allowed->bits, ledger->words);
	if (query->window.planned) {
		cl_earliest_fit_narrow(selection->slurm->run->placer, query, nodes);
	} else {
		if (!query->job->request->node_requests.count)
			cl_keep_roomy(ledger, query->needs, nodes);
		cl_narrow(query, query->rules & CL_NODE_RULES, nodes);
	}
	if (selection->slurm->config->topologies.has_blocks)
		avoid_whole_topos(selection, nodes);
	CL_RESERVE(selection->choice->candidates,
	           wants_one ? 1 : cl_bits_common(nodes, nodes, ledger->words));
	CL_EACH_BIT (node, nodes, ledger->words) {
		if (wants_one && weight_of(selection, node) >= lightest)
			continue;

		int32_t tasks =
			is_one_each ? 1 : cl_node_max_tasks(query, node, query->job->tasks, NULL);

		tasks = CL_MIN(tasks, query->job->tasks);
		if (tasks <= 0)
			continue;
		CL_PUSH(selection->choice->candidates, describe(selection, node, tasks));
		total += tasks;
		lightest = weight_of(selection, node);
	}
	free(nodes);
	return total;
}

/* For a "within" that no topology of Slurm's explains: its fullest domain that is enough. */
static bool
keep_one_domain(struct selection *selection, cl_sym level)
{
	const struct cl_domains *domains = cl_domains_of(selection->slurm->ledger, level);
	struct cl_slurm_choice *choice = selection->choice;
	int64_t *tasks = cl_calloc(domains->count + 1, sizeof(*tasks));
	cl_id best = CL_NONE;

	CL_EACH (each, choice->candidates)
		if (domains->of[each->node] != CL_NONE)
			tasks[domains->of[each->node]] += each->tasks;
	for (cl_id i = 0; i < domains->count; i++)
		if (tasks[i] >= choice->asked.tasks && (best == CL_NONE || tasks[i] < tasks[best]))
			best = i;
	free(tasks);
	CL_KEEP_IF(each, choice->candidates, domains->of[each->node] == best);
	return best != CL_NONE;
}

static enum cl_slurm_found
search_first(struct cl_slurm_choice *choice)
{
	cl_id lightest = 0;

	for (cl_id i = 0; i < choice->candidates.count; i++)
		if (choice->candidates.at[i].weight / 256 <
		    choice->candidates.at[lightest].weight / 256)
			lightest = i;
	cl_slurm_take(choice, &choice->candidates.at[lightest]);
	return CL_SLURM_FOUND;
}

static enum cl_slurm_found
search_once(struct selection *selection)
{
	struct cl_slurm_choice *choice = selection->choice;
	const struct cl_slurm_topologies *topologies = &selection->slurm->config->topologies;

	choice->left = choice->asked;
	choice->reason = NULL;
	CL_EACH (each, choice->candidates) {
		each->is_open = true;
		each->is_taken = false;
	}
	if ((int64_t)choice->candidates.count < choice->asked.least_nodes)
		return CL_SLURM_NO_FIT;
	if (takes_first(selection))
		return search_first(choice);
	if (choice->topology->plugin == CL_SLURM_BLOCK &&
	    CL_ANY(each, choice->candidates, each->leaf != CL_NONE))
		return cl_slurm_search_blocks(choice);
	if (selection->search->partition->least_loaded)
		return cl_slurm_search_least_loaded(choice);
	if (is_serial(selection))
		return cl_slurm_search_from_end(choice);
	if (choice->topology->plugin == CL_SLURM_TREE && !choice->wishes.is_contiguous &&
	    (!topologies->is_optional || choice->wishes.switches > 0))
		return cl_slurm_search_tree(choice);
	return cl_slurm_search_rows(choice);
}

/* Its free CPUs and GPUs: their sum before 26.05, and since then their product. */
static double
size_of(const struct selection *selection, cl_id node)
{
	cl_ledger *ledger = selection->slurm->ledger;
	struct cl_window window = selection->query.window;
	cl_id gpu = selection->query.job->request->device_resource;
	double cpus = cl_slurm_units(
		CL_CPU, cpus_offered(selection, node, cl_least_free(ledger, node, CL_CPU, window)));
	double gpus =
		gpu == CL_NONE ? 1 : cl_slurm_units(gpu, cl_least_free(ledger, node, gpu, window));

	return selection->choice->version >= 2605 ? cpus * gpus : cpus + gpus;
}

/* The smallest, or CL_NONE. Before 26.05 that is never one of the largest. */
static cl_id
node_to_leave_out(const struct selection *selection, enum cl_slurm_found found)
{
	const struct cl_slurm_choice *choice = selection->choice;
	bool is_recent = choice->version >= 2605;
	bool of_taken = is_recent && found == CL_SLURM_RETRY_TAKEN &&
	                CL_ANY(each, choice->candidates, each->is_taken);
	double least = INFINITY, most = 0;
	cl_id smallest = CL_NONE;

	CL_EACH (each, choice->candidates) {
		double size = size_of(selection, each->node);

		most = CL_MAX(most, size);
		if ((each->is_taken || !of_taken) && size < least) {
			smallest = each->node;
			least = size;
		}
	}
	return is_recent || least < most ? smallest : CL_NONE;
}

/* The right number of nodes may have too little between them, where others would not. */
static enum cl_slurm_found
search_exactly(struct selection *selection)
{
	const struct cl_slurm_demand *left = &selection->choice->left;
	enum cl_slurm_found found = search_once(selection);

	return left->is_exact && left->nodes <= 0 && (left->tasks > 0 || left->nodes < 0)
	               ? CL_SLURM_RETRY
	               : found;
}

/* Slurm tries again and again, each time with one node less. It keeps its first reason. */
static bool
search_again(struct selection *selection)
{
	struct cl_slurm_choice *choice = selection->choice;
	enum cl_slurm_found found = search_exactly(selection);
	const char *reason = choice->reason;

	for (cl_id node;
	     found >= CL_SLURM_RETRY && (node = node_to_leave_out(selection, found)) != CL_NONE;) {
		CL_KEEP_IF(each, choice->candidates, each->node != node);
		found = search_exactly(selection);
	}
	choice->reason = reason;
	return found == CL_SLURM_FOUND;
}

/* Where tasks are whole shares of nodes, Slurm counts nodes; otherwise it fills as few as it can.
 */
static struct cl_slurm_demand
demand_of(const struct cl_job *job, bool is_uneven, int64_t least, int64_t room)
{
	if (job->constraints->max_per_node == 1)
		return (struct cl_slurm_demand){ job->tasks, least, least, false };
	if (is_uneven && cl_slurm_job_nodes(job) <= least)
		return (struct cl_slurm_demand){ cl_slurm_job_nodes(job), cl_slurm_job_nodes(job),
			                         least, true };
	return (struct cl_slurm_demand){ 1, 1, CL_MIN(room, job->tasks), false };
}

/* The caller frees the choice's candidates. */
static bool
choose(struct cl_slurm *slurm, const struct cl_slurm_search *search, cl_time when,
       struct cl_slurm_choice *choice)
{
	cl_ledger *ledger = slurm->ledger;
	const struct cl_slurm_topologies *topologies = &slurm->config->topologies;
	const struct cl_job *job = cl_job_at(ledger, search->job);
	struct selection selection = { .slurm = slurm,
		                       .search = search,
		                       .choice = choice,
		                       .task_cpus = cl_amount_or(job->request->requests, CL_CPU, 0),
		                       .preferred = cl_slurm_preferred_nodes(slurm, search->job),
		                       .desc = cl_slurm_job_desc(slurm->config, search->job) };
	int64_t least = CL_MAX(cl_job_least(ledger->model, job), 1);
	cl_sym within = job->constraints->within;

	*choice = (struct cl_slurm_choice){
		.topology = cl_slurm_topology_of(topologies, search->partition->name),
		.wishes = cl_slurm_wishes_of(topologies, job, ledger->now),
		.version = slurm->config->tuning.version,
	};
	cl_query_open(&selection.query, ledger, search->job,
	              when > ledger->now ? cl_window_at(ledger, search->job, when)
	                                 : cl_window_now(ledger, search->job),
	              WAIVED);

	int64_t room = find_candidates(&selection);

	choice->asked = demand_of(job, selection.desc->is_uneven, least, room);
	return room >= least &&
	       (!within || cl_slurm_is_level(choice->topology, within) ||
	        keep_one_domain(&selection, within)) &&
	       search_again(&selection);
}

bool
cl_slurm_choose(struct cl_slurm *slurm, const struct cl_slurm_search *search, cl_time when)
{
	struct cl_slurm_choice choice;
	bool fits = choose(slurm, search, when, &choice);

	if (fits)
		memset(search->chosen, 0, slurm->ledger->words * sizeof(uint64_t));
	CL_EACH (each, choice.candidates)
		if (fits && each->is_taken)
			cl_bit_set(search->chosen, each->node);
	CL_VEC_FREE(choice.candidates);
	return fits;
}

/* Slurm fills each node as it takes it, so the last one has the fewest tasks. */
static bool
assign_as_taken(struct cl_slurm *slurm, const struct cl_slurm_search *search)
{
	cl_ledger *ledger = slurm->ledger;
	struct cl_slurm_choice choice;
	bool fits = choose(slurm, search, ledger->now, &choice);
	struct cl_placement *placement =
		cl_calloc(1, sizeof(*placement) + choice.candidates.count * sizeof(*placement->at));

	CL_EACH (each, choice.candidates)
		if (each->is_taken)
			placement->at[placement->count++] =
				(struct cl_placement_entry){ each->node, (int32_t)each->given,
				                             .end = CL_UNSET, .slot = -1 };
	fits = fits && cl_take_checked(ledger, search->job, placement,
	                               cl_window_now(ledger, search->job), NULL);
	if (fits)
		cl_assign(ledger, search->job);
	CL_FREE_ALL(placement, choice.candidates.at);
	return fits;
}

bool
cl_slurm_assign(struct cl_slurm *slurm, const struct cl_slurm_search *search)
{
	size_t nodes = cl_bit_count(search->chosen, slurm->ledger->words);

	/* Only the placer chooses a flavor. */
	return (!cl_has_flavors(slurm->ledger) && nodes > 1 &&
	        nodes < (size_t)cl_job_at(slurm->ledger, search->job)->tasks &&
	        assign_as_taken(slurm, search)) ||
	       cl_place(slurm->run->placer, search->job,
	                &(struct cl_how){ .nodes = search->chosen }) == CL_YES;
}

const char *
cl_slurm_busy_reason(struct cl_slurm *slurm, const struct cl_slurm_search *search)
{
	struct cl_slurm_choice choice = { 0 };
	bool is_named = slurm->run->explain && slurm->config->tuning.version >= 2605 &&
	                !choose(slurm, search, slurm->ledger->now, &choice) && choice.reason;

	CL_VEC_FREE(choice.candidates);
	return is_named ? choice.reason : "Resources";
}

bool
cl_slurm_explain_topology(struct cl_slurm *slurm, cl_id job)
{
	cl_slurm_partitions partitions = cl_slurm_partitions_of(slurm, job);
	uint64_t *usable = cl_slurm_nodes(slurm, NULL), *chosen = cl_slurm_nodes(slurm, NULL);
	const char *wishes =
		cl_slurm_wishes_of(&slurm->config->topologies, cl_job_at(slurm->ledger, job), 0)
			.words;
	bool fits = cl_job_at(slurm->ledger, job)->gang != CL_NONE ||
	            (!wishes &&
	             CL_ALL(each, slurm->config->topologies.all, each->plugin == CL_SLURM_FLAT));

	CL_EACH (partition, partitions) {
		for (size_t i = 0; i < slurm->ledger->words; i++)
			usable[i] = slurm->open[i] & partition->nodes[i];
		fits = fits || cl_slurm_choose(slurm,
		                               &(struct cl_slurm_search){ .job = job,
		                                                          .partition = partition,
		                                                          .usable = usable,
		                                                          .chosen = chosen },
		                               slurm->ledger->now);
	}
	if (!fits)
		cl_block(slurm->ledger, job, CL_FRAGMENTED, "topology",
		         "enough nodes are free, but not in a shape that Slurm's topology "
		         "allows%s%s",
		         wishes ? " for " : "", wishes ? wishes : "");
	CL_FREE_ALL(usable, chosen);
	return !fits;
}
