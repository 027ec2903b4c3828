/* Each search proposes packings. The rule check judges them, and the cheapest legal one stands. */
#include "repack/repack.h"

#include "base/json.h"
#include "ledger/accounts.h"
#include "place/pass.h"
#include "repack/project.h"

enum { MOST_INSERTED = 64, MOST_ROUNDS = 3, STEPS_A_CHECK = 1500 };

/* The ledger is without the packing's jobs while one of these is at work. */
struct search {
	struct cl_projection projection; /* first, so that a problem's context leads here */
	struct cl_repack *repack;
	cl_ledger *ledger;
	struct cl_packing best, proposed, projected;
	size_t placed; /* how many of best's assignments have entries */
	bool improved;
};

int64_t
cl_repack_cost(const struct cl_repack *repack)
{
	const cl_ledger *ledger = cl_placer_ledger(repack->placer);
	int64_t cost = 0;

	for (cl_id node = 0; node < ledger->node_count; node++)
		if (repack->nodes[node].cost > 0 && cl_node_is_used(ledger, node))
			cost += repack->nodes[node].cost;
	return cost;
}

static bool
keeps_to_pools(const struct cl_repack *repack, const cl_ledger *ledger)
{
	int64_t *used = cl_calloc(repack->pools.count + 1, sizeof(*used));
	bool kept = true;

	for (cl_id node = 0; node < ledger->node_count; node++) {
		if (!repack->nodes[node].draws.count || !cl_node_is_used(ledger, node))
			continue;
		kept &= cl_may_draw(used, repack->pools.at, &repack->nodes[node]);
		cl_draw(used, &repack->nodes[node], 1);
	}
	free(used);
	return kept;
}

/* Where the jobs of best are in the ledger now. Returns how many are somewhere. */
static size_t
capture(const struct search *search, struct cl_packing *packing)
{
	size_t placed = 0;

	cl_packing_cut(packing, 0);
	CL_EACH (assignment, search->best.assignments) {
		cl_packing_add(packing, search->ledger, assignment->job);
		placed += cl_job_at(search->ledger, assignment->job)->state == CL_ASSIGNED;
	}
	return placed;
}

static bool
takes_parts_of_devices(const struct search *search)
{
	return CL_ANY(assignment, search->proposed.assignments,
	              cl_device_use(cl_job_at(search->ledger, assignment->job)->request) >
	                      CL_WHOLE_DEVICES);
}

/* Devices are chosen task by task, so parts that do not fit in queue order may, largest first. */
static bool
take_proposed(struct search *search)
{
	struct cl_packing sorted = { 0 };
	cl_mark mark = cl_trial(search->ledger);
	bool taken = cl_packing_take(&search->proposed, search->ledger, NULL);

	(taken ? cl_keep : cl_rollback)(search->ledger, mark);
	if (taken || !takes_parts_of_devices(search))
		return taken;
	search->repack->search_budget->spent +=
		STEPS_A_CHECK * (int64_t)search->proposed.assignments.count;
	cl_packing_by_size(&sorted, &search->proposed, search->ledger);
	taken = cl_packing_take(&sorted, search->ledger, NULL);
	cl_packing_free(&sorted);
	return taken;
}

/* Returns whether the proposed packing is legal, and makes it the best if it is better. */
static bool
judge(struct search *search)
{
	struct cl_repack *repack = search->repack;
	cl_mark mark = cl_trial(search->ledger);
	bool legal = take_proposed(search) && keeps_to_pools(repack, search->ledger);

	repack->search_budget->spent += STEPS_A_CHECK * (int64_t)search->proposed.assignments.count;
	if (legal) {
		int64_t cost = cl_repack_cost(repack);
		size_t placed = capture(search, &search->proposed);

		if (placed > search->placed || (placed == search->placed && cost < repack->cost)) {
			struct cl_packing worse = search->best;

			search->best = search->proposed;
			search->proposed = worse;
			search->placed = placed;
			search->improved = true;
			repack->cost = cost;
		}
	}
	cl_rollback(search->ledger, mark);
	return legal;
}

static bool
accept(void *context, const cl_id *bins)
{
	struct search *search = context;

	cl_unproject(&search->projection, bins, &search->proposed);
	return judge(search);
}

static struct cl_bins *
project_best(struct search *search, enum cl_projecting how)
{
	cl_bins_free(&search->projection.problem);
	cl_packing_cut(&search->projected, 0);
	CL_EACH (assignment, search->best.assignments)
		cl_packing_copy(&search->projected, &search->best, assignment);
	cl_project(&search->projection, search->repack, &search->projected, how);
	search->projection.problem.accept = accept;
	return &search->projection.problem;
}

static bool
is_worth_more(struct search *search)
{
	return search->repack->cost > search->repack->bound &&
	       cl_can_go_on(search->repack->search_budget);
}

static bool
nodes_differ(const struct cl_bins *problem)
{
	return problem->kinds.count > 1 &&
	       cl_bin_of_kind(problem, &problem->kinds.at[problem->kinds.count - 2])->cost > 0;
}

/* Ends a trial in which the jobs were placed anew, and judges where they got to. */
static void
judge_trial(struct search *search, cl_mark mark, bool complete)
{
	bool cheaper = complete && cl_repack_cost(search->repack) < search->repack->cost;

	if (cheaper)
		capture(search, &search->proposed);
	cl_rollback(search->ledger, mark);
	if (cheaper)
		judge(search);
}

static void
try_greedy_packings(struct search *search, bool every_node_order)
{
	for (int node_order = 0;
	     node_order < (every_node_order ? CL_NODE_ORDERS : 1) && is_worth_more(search);
	     node_order++) {
		cl_mark mark = cl_trial(search->ledger);

		judge_trial(search, mark,
		            cl_open_for_packing(search->repack, &search->best,
		                                (enum cl_node_order)node_order));
	}
	if (search->projection.plain || !is_worth_more(search))
		return;
	cl_mark mark = cl_trial(search->ledger);
	bool taken = cl_packing_take(&search->best, search->ledger, NULL);

	if (taken)
		cl_close_light_nodes(search->repack, &search->best);
	judge_trial(search, mark, taken);
}

static void
search_exactly(struct search *search, int64_t until)
{
	struct cl_repack *repack = search->repack;
	int64_t sunk = search->projection.sunk;

	repack->bound = sunk + cl_bins_exact(&search->projection.problem, repack->cost - sunk,
	                                     repack->bound - sunk, repack->search_budget, until);
}

static void
descend(struct search *search, struct cl_bins *problem, int64_t until)
{
	struct cl_repack *repack = search->repack;
	struct cl_search_budget *search_budget = repack->search_budget;
	int64_t allowed = search_budget->allowed;

	search_budget->allowed = until;
	cl_bins_descend(problem, repack->cost - repack->bound, !search->projection.plain,
	                search_budget);
	search_budget->allowed = search_budget->allowed ? allowed : 0;
}

/* Part of the search budget is kept for a proof, where the input is small enough for one. */
static void
search_locally(struct search *search)
{
	struct cl_repack *repack = search->repack;
	struct cl_search_budget *search_budget = repack->search_budget;
	struct cl_bins *problem = project_best(search, CL_RESTRICTED);
	bool small = problem->items.count <= CL_MOST_EXACT;

	/* Most inputs are settled by a short descent, before their patterns are worth listing. */
	if (search->projection.plain && cl_bins_are_alike(problem)) {
		descend(search, problem, cl_search_budget_part(search_budget, 6, 60000000));
		if (is_worth_more(search))
			cl_bins_cover(project_best(search, CL_RESTRICTED),
			              repack->cost - repack->bound, search_budget);
		if (!is_worth_more(search))
			return;
		problem = project_best(search, CL_RESTRICTED);
	}
	descend(search, problem,
	        small ? cl_search_budget_part(search_budget, 2, 100000000)
	              : search_budget->allowed);
	if (small && is_worth_more(search)) {
		project_best(search, CL_RELAXED);
		search_exactly(search, search_budget->allowed);
	}
}

static void
improve(struct search *search)
{
	struct cl_repack *repack = search->repack;
	const struct cl_bins *problem = project_best(search, CL_RELAXED);

	repack->bound = search->projection.sunk + cl_bins_bound(problem, repack->search_budget);
	try_greedy_packings(search, nodes_differ(problem));
	if (is_worth_more(search))
		search_exactly(search, cl_search_budget_part(repack->search_budget, 8, 5000000));
	if (is_worth_more(search))
		search_locally(search);
}

/* Whether a job that was left waiting lacks nothing but room on one node. */
static bool
may_be_inserted(const struct cl_repack *repack, cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	struct cl_subject subject = cl_job_subject(job);
	cl_id tenant = cl_tenant_of(ledger, id);
	struct cl_query query;

	if (!cl_is_waiting(job) || job->gang != CL_NONE || job->tasks > 1 || job->extra->plan ||
	    job->constraints->daemon || !cl_selects(repack->jobs, &subject) ||
	    !cl_holds_its_place(repack->placer, id))
		return false;
	if (tenant != CL_NONE &&
	    (cl_tenant_at(ledger, tenant)->fifo || cl_tenant_at(ledger, tenant)->flavors.count))
		return false;
	cl_query_open(&query, ledger, id, cl_window_now(ledger, id), 0);
	CL_EACH (need, query.needs)
		if (ledger->columns.at[need->resource].total_free < need->per_task)
			return false;
	return job->state == CL_ADMITTED || cl_job_max_tasks(&query, 1, NULL) > 0;
}

static void
add_leftovers(struct search *search)
{
	cl_ids queue = cl_queue(search->ledger);

	CL_EACH (job, queue)
		if (search->best.assignments.count < search->placed + MOST_INSERTED &&
		    may_be_inserted(search->repack, search->ledger, *job))
			cl_packing_add(&search->best, search->ledger, *job);
}

/* Moves the assignments that have no entries to the end of leftovers. */
static void
set_aside(struct cl_packing *packing, cl_id_vec *leftovers)
{
	size_t kept = 0;

	CL_EACH (assignment, packing->assignments)
		if (assignment->count)
			packing->assignments.at[kept++] = *assignment;
		else
			CL_PUSH(*leftovers, assignment->job);
	packing->assignments.count = kept;
}

/* Any packing will do, since it is made cheaper afterwards. */
static void
insert_exactly(struct search *search, cl_id job, int64_t until)
{
	int64_t any = INT64_MAX / 4;

	cl_packing_add(&search->best, search->ledger, job);
	cl_bins_exact(project_best(search, CL_RELAXED), any, any - 1, search->repack->search_budget,
	              until);
	search->best.assignments.count = search->placed;
}

/* Where nodes are capped, it may take other nodes altogether to make room for one more job. */
static void
insert_leftovers(struct search *search)
{
	struct cl_search_budget *search_budget = search->repack->search_budget;
	cl_id_vec leftovers = { 0 };

	if (search->best.assignments.count > search->placed && cl_can_go_on(search_budget))
		cl_bins_insert(project_best(search, CL_RESTRICTED), search_budget);
	set_aside(&search->best, &leftovers);
	int64_t until = cl_search_budget_part(search_budget, 3, 20000000);

	CL_EACH (job, leftovers)
		if (search->placed < CL_MOST_EXACT && search_budget->spent < until)
			insert_exactly(search, *job, until);
	free(leftovers.at);
}

/* Returns whether anything moved. */
static bool
rearrange(struct cl_repack *repack)
{
	cl_ledger *ledger = cl_placer_ledger(repack->placer);
	struct search search = { .repack = repack, .ledger = ledger };

	repack->cost = cl_repack_cost(repack);
	cl_packing_of_assigned(&search.best, ledger, repack->jobs);
	search.placed = search.best.assignments.count;
	add_leftovers(&search);
	cl_mark mark = cl_trial(ledger);

	cl_packing_lift(&search.best, ledger);
	insert_leftovers(&search);
	improve(&search);
	bool moved = search.improved && cl_packing_take(&search.best, ledger, NULL);

	(moved ? cl_keep : cl_rollback)(ledger, mark);
	repack->cost = cl_repack_cost(repack);
	cl_bins_free(&search.projection.problem);
	cl_packing_free(&search.best);
	cl_packing_free(&search.proposed);
	cl_packing_free(&search.projected);
	return moved;
}

static size_t
count_waiting(cl_ledger *ledger)
{
	cl_ids queue = cl_queue(ledger);

	return CL_SUM(size_t, job, queue, cl_is_waiting(cl_job_at(ledger, *job)));
}

/* Where pools limit the number of nodes, large nodes may place jobs that good value would not. */
static enum cl_node_order
first_node_order(const struct cl_repack *repack, cl_ledger *ledger)
{
	size_t waiting[2];

	if (!repack->pools.count)
		return CL_BEST_VALUE;
	for (int node_order = CL_BEST_VALUE; node_order <= CL_LARGEST; node_order++) {
		cl_mark mark = cl_trial(ledger);

		cl_open_for_queue(repack, (enum cl_node_order)node_order);
		waiting[node_order] = count_waiting(ledger);
		cl_rollback(ledger, mark);
	}
	return waiting[CL_LARGEST] < waiting[CL_BEST_VALUE] ? CL_LARGEST : CL_BEST_VALUE;
}

void
cl_repack(struct cl_repack *repack)
{
	cl_ledger *ledger = cl_placer_ledger(repack->placer);
	enum cl_node_order node_order = first_node_order(repack, ledger);

	cl_open_for_queue(repack, node_order);
	/* A tighter packing may have left room for a job that had none. */
	for (int round = 0; round < MOST_ROUNDS && rearrange(repack); round++) {
		size_t waiting = count_waiting(ledger);

		cl_open_for_queue(repack, node_order);
		if (count_waiting(ledger) == waiting)
			break;
	}
	repack->cost = cl_repack_cost(repack);
}

int64_t
cl_repack_bound(const struct cl_repack *repack, const struct cl_packing *packing)
{
	struct cl_projection projection;

	cl_project(&projection, repack, packing, CL_RELAXED);
	int64_t bound = projection.sunk + cl_bins_bound(&projection.problem, repack->search_budget);

	cl_bins_free(&projection.problem);
	return bound;
}

bool
cl_price_nodes(const cl_ledger *ledger, struct cl_bin *nodes)
{
	cl_qty least = INT64_MAX, most = CL_UNSET;

	CL_EACH (node, ledger->model->nodes)
		if (!node->removed && node->price != CL_UNSET) {
			least = CL_MIN(least, node->price);
			most = CL_MAX(most, node->price);
		}
	for (cl_id id = 0; id < ledger->node_count; id++) {
		const struct cl_node *node = cl_node_at(ledger, id);
		cl_qty price = least >= most ? 1 : node->price == CL_UNSET ? most : node->price;

		nodes[id] = (struct cl_bin){ .cost = node->removed ? CL_UNSET : price };
	}
	return least < most;
}

void
cl_note_bound(struct cl_text *totals, int64_t cost, int64_t bound, bool is_price)
{
	cl_json_thousandths(totals, "lower_bound", (cl_sum)bound * (is_price ? 1 : CL_UNIT));
	cl_json_real(totals, "gap", cost ? (double)(cost - bound) / (double)cost : 0);
	cl_json_bool(totals, "optimal", cost == bound);
}

static bool
place_by_score(struct cl_pass *pass, cl_id job)
{
	cl_pass_place(pass, job, pass->context);
	return true;
}

void
cl_place_waiting(cl_placer *placer, const struct cl_selector *jobs, bool explain)
{
	cl_run_pass(&(struct cl_pass){ .placer = placer,
	                               .jobs = jobs,
	                               .explain = explain,
	                               .only_if_room = true,
	                               .retry = true,
	                               .try_job = place_by_score,
	                               .context = &(struct cl_how){ 0 } });
}
