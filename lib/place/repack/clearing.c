#include "place/repack/clearing.h"

#include "base/heap.h"
#include "ledger/devices.h"
#include "ledger/life.h"
#include "place/repack/subsets.h"
#include "rules/resources.h"
#include "rules/verify.h"

enum { OPENINGS_A_SIZE = 2048, MOST_CHAINS = 24, MOST_LINKS = 32, MOST_FAILURES = 3000 };
enum { PARTS_FOR_DOMAINS = 256 };

/* The search for room for one task. */
struct hunt {
	struct cl_mover *mover;
	struct cl_ask ask;
	CL_VEC(struct cl_site) sites;
	size_t largest; /* number of residents */
	struct cl_openings openings;
	struct cl_layout best, tried;
	struct cl_toll toll; /* of best */
	cl_id node;          /* of best, or CL_NONE */
	size_t failures;
};

static void
ask_about(struct cl_ask *ask, cl_ledger *ledger, cl_id job)
{
	cl_ask_open(ask, ledger, job, cl_window_now(ledger, job), 0);
}

static void
open_hunt(struct hunt *hunt, struct cl_mover *mover, cl_id job, const uint64_t *nodes)
{
	struct cl_site site;

	*hunt = (struct hunt){ .mover = mover, .node = CL_NONE, .toll = { INT64_MAX, 0 } };
	ask_about(&hunt->ask, mover->ledger, job);
	CL_EACH_BIT (node, nodes, mover->ledger->words)
		if (cl_survey_site(&site, mover, &hunt->ask, node)) {
			CL_PUSH(hunt->sites, site);
			hunt->largest = CL_MAX(hunt->largest, site.residents.count);
		}
}

static void
close_hunt(struct hunt *hunt)
{
	CL_EACH (site, hunt->sites)
		free(site->residents.at);
	free(hunt->sites.at);
	free(hunt->openings.all.at);
	free(hunt->openings.victims.at);
	cl_layout_free(&hunt->best);
	cl_layout_free(&hunt->tried);
}

static int
by_toll(const void *a, const void *b, void *unused)
{
	return cl_toll_compare(((const struct cl_opening *)a)->toll,
	                       ((const struct cl_opening *)b)->toll);
}

static void
list_openings(struct hunt *hunt, size_t size)
{
	size_t each = CL_MAX(OPENINGS_A_SIZE / (hunt->sites.count + 1), 2);

	/* In a large cluster, a few sites mean one domain of many that are yet to be tried. */
	each = CL_MIN(each, CL_MAX(OPENINGS_A_SIZE / hunt->mover->ledger->node_count, 4));
	hunt->openings.all.count = hunt->openings.victims.count = 0;
	CL_EACH (site, hunt->sites)
		if (site->least <= (int64_t)size && size <= site->residents.count &&
		    cl_can_go_on(hunt->mover->effort))
			cl_list_openings(site, hunt->mover, &hunt->ask, size, each,
			                 &hunt->openings);
	cl_sort(hunt->openings.all.at, hunt->openings.all.count, sizeof(struct cl_opening), by_toll,
	        NULL);
}

static bool
take_task(cl_ledger *ledger, cl_id job, cl_id node)
{
	struct cl_ask ask;

	ask_about(&ask, ledger, job);
	if (cl_node_room(&ask, node, 1, NULL) < 1)
		return false;
	cl_take_with_devices(ledger, &(struct cl_hold){ .job = job,
	                                                .node = node,
	                                                .tasks = 1,
	                                                .slot = -1,
	                                                .when = ask.window.span });
	return true;
}

/* Lifts the victims, takes the room, and finds them new places. The caller undoes a failure. */
static bool
use_opening(struct hunt *hunt, const struct cl_opening *opening, bool chains)
{
	struct cl_layout from = { 0 };
	bool done = true;

	for (size_t i = 0; done && i < opening->count; i++)
		done = !cl_lift(hunt->mover, hunt->openings.victims.at[opening->first + i], &from)
		                .obstacle;
	done = done && take_task(hunt->mover->ledger, hunt->ask.id, opening->node) &&
	       cl_relocate(hunt->mover, &from, chains) == CL_NONE;
	cl_layout_free(&from);
	return done;
}

bool
cl_displace_for(struct cl_mover *mover, cl_id job)
{
	struct hunt hunt;
	bool done = false;

	open_hunt(&hunt, mover, job, mover->targets);
	for (size_t size = 1; !done && size <= hunt.largest && hunt.failures < MOST_LINKS; size++) {
		list_openings(&hunt, size);
		for (size_t i = 0; !done && i < CL_MIN(hunt.openings.all.count, 8 * MOST_LINKS);
		     i++) {
			struct cl_moment moment = cl_mover_try(mover);

			done = use_opening(&hunt, &hunt.openings.all.at[i], false);
			cl_mover_end(mover, moment, done);
			hunt.failures++;
		}
	}
	close_hunt(&hunt);
	return done;
}

static bool
make_moves(struct hunt *hunt, const struct cl_layout *moves, cl_id node, bool keep)
{
	struct cl_moment moment = cl_mover_try(hunt->mover);
	bool made = cl_carry_out(hunt->mover, moves) &&
	            take_task(hunt->mover->ledger, hunt->ask.id, node);

	cl_mover_end(hunt->mover, moment, made && keep);
	return made;
}

static void
try_opening(struct hunt *hunt, const struct cl_opening *opening, bool chains)
{
	struct cl_moment moment = cl_mover_try(hunt->mover);
	bool done = use_opening(hunt, opening, chains);

	cl_moves_since(hunt->mover, moment, &hunt->tried);
	cl_mover_end(hunt->mover, moment, false);
	struct cl_toll toll = cl_toll_of_moves(hunt->mover->ledger, &hunt->tried);

	if (!done || cl_toll_compare(toll, hunt->toll) >= 0 ||
	    !make_moves(hunt, &hunt->tried, opening->node, false)) {
		hunt->failures++;
		return;
	}
	struct cl_layout worse = hunt->best;

	hunt->best = hunt->tried;
	hunt->tried = worse;
	hunt->toll = toll;
	hunt->node = opening->node;
}

/* A chain has at least one more move than the opening that it starts from. */
static void
try_openings(struct hunt *hunt, bool chains, int64_t until)
{
	struct cl_effort *effort = hunt->mover->effort;
	size_t most = chains ? MOST_CHAINS : MOST_FAILURES;

	hunt->failures = 0;
	for (size_t size = 1; size <= hunt->largest && (int64_t)size + chains <= hunt->toll.moves &&
	                      hunt->failures < most && effort->spent < until;
	     size++) {
		list_openings(hunt, size);
		CL_EACH (opening, hunt->openings.all) {
			struct cl_toll least = { opening->toll.moves + chains, opening->toll.lost };

			if (cl_toll_compare(least, hunt->toll) >= 0 || hunt->failures >= most ||
			    effort->spent >= until || !cl_can_go_on(effort))
				break;
			try_opening(hunt, opening, chains);
		}
	}
}

/* Takes a hold for one more task, where there is room or where it is cheapest to make some. */
static bool
seat_task(struct cl_mover *mover, cl_id job, const uint64_t *nodes)
{
	struct cl_ask ask;
	struct hunt hunt;

	ask_about(&ask, mover->ledger, job);
	if (!cl_can_go_on(mover->effort) || cl_job_room(&ask, 1, NULL) < 1)
		return false;
	CL_EACH_BIT (node, nodes, mover->ledger->words) {
		mover->effort->spent += 30;
		if (cl_node_room(&ask, node, 1, NULL) > 0)
			return take_task(mover->ledger, job, node);
	}
	open_hunt(&hunt, mover, job, nodes);
	try_openings(&hunt, false, cl_effort_part(mover->effort, 2, 100000000));
	try_openings(&hunt, true,
	             cl_effort_part(mover->effort, 4, hunt.node == CL_NONE ? 30000000 : 1000000));
	bool seated = hunt.node != CL_NONE && make_moves(&hunt, &hunt.best, hunt.node, true);

	close_hunt(&hunt);
	return seated;
}

/* Seats each waiting member's minimum, and then what the gang's own still lacks. */
static bool
seat_unit(struct cl_mover *mover, cl_id job, const uint64_t *nodes)
{
	cl_ledger *ledger = mover->ledger;
	cl_id gang = cl_job_at(ledger, job)->gang;
	cl_ids unit = cl_unit_of(ledger, &job);

	CL_EACH (id, unit) {
		const struct cl_job *member = cl_job_at(ledger, *id);
		int32_t least = CL_MAX(cl_job_least(ledger->model, member), *id == job);

		cl_release_admission(ledger, *id);
		for (int32_t task = 0; cl_is_waiting(member) && task < least; task++)
			if (!seat_task(mover, *id, nodes))
				return false;
	}
	CL_EACH (id, unit)
		while (gang != CL_NONE && cl_is_waiting(cl_job_at(ledger, *id)) &&
		       cl_held_tasks(ledger, *id, false) < cl_job_at(ledger, *id)->tasks &&
		       !cl_gang_is_whole(ledger, gang, false) && seat_task(mover, *id, nodes))
			continue;
	return true;
}

static bool
move_and_place(struct cl_mover *mover, const struct cl_layout *moves, cl_id job, bool keep)
{
	struct cl_moment moment = cl_mover_try(mover);
	bool placed = cl_carry_out(mover, moves) &&
	              cl_place(mover->placer, job, &(struct cl_how){ 0 }) == CL_YES;

	cl_mover_end(mover, moment, placed && keep);
	return placed;
}

/* Replaces best if moves on these nodes do the job for less. */
static void
try_among(struct cl_mover *mover, cl_id job, const uint64_t *nodes, struct cl_layout *best)
{
	struct cl_moment moment = cl_mover_try(mover);
	struct cl_layout moves = { 0 };

	if (seat_unit(mover, job, nodes))
		cl_moves_since(mover, moment, &moves);
	cl_mover_end(mover, moment, false);
	if (moves.berths.count &&
	    (!best->berths.count || cl_toll_compare(cl_toll_of_moves(mover->ledger, &moves),
	                                            cl_toll_of_moves(mover->ledger, best)) < 0) &&
	    move_and_place(mover, &moves, job, false)) {
		cl_layout_free(best);
		*best = moves;
	} else {
		cl_layout_free(&moves);
	}
}

bool
cl_is_enough_free(cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_needs needs = cl_needs_of(ledger, job->size);

	CL_EACH (need, needs)
		if (ledger->columns.at[need->resource].total_free <
		    (cl_sum)need->per_task * cl_job_least(ledger->model, job))
			return false;
	return true;
}

/* The label whose domains must be tried one by one, or 0. */
static cl_sym
confinement_of(const cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);

	if (job->gang != CL_NONE && ledger->model->gangs.at[job->gang].within)
		return ledger->model->gangs.at[job->gang].within;
	return job->tasks > 1 ? job->terms->within : 0;
}

/* The roomiest first. Once one has done the job, the rest get a small part of the effort. */
static void
try_domains(struct cl_mover *mover, cl_id job, cl_sym key, struct cl_layout *best)
{
	cl_ledger *ledger = mover->ledger;
	int64_t until = cl_effort_part(mover->effort, PARTS_FOR_DOMAINS, INT64_MAX);
	cl_needs needs = cl_needs_of(ledger, cl_job_at(ledger, job)->size);
	const struct cl_domains *domains = cl_domains_of(ledger, key);
	cl_heap order = { 0 };

	for (cl_id domain = 0; domain < domains->count; domain++) {
		int64_t room = 0;

		for (cl_id i = domains->first[domain]; i < domains->first[domain + 1]; i++)
			room += cl_column_room(ledger, needs, domains->nodes[i], false);
		cl_heap_push(&order, (struct cl_heap_item){ -room, domain, 0 });
	}
	mover->effort->spent += 20 * (int64_t)ledger->node_count;
	while (order.count && (!best->berths.count || mover->effort->spent < until)) {
		uint64_t *nodes = cl_no_nodes(ledger);

		cl_domain_add(ledger, cl_domains_of(ledger, key), cl_heap_pop(&order).id, nodes);
		try_among(mover, job, nodes, best);
		free(nodes);
	}
	free(order.at);
}

bool
cl_clear_for(struct cl_mover *mover, cl_id job)
{
	cl_ledger *ledger = mover->ledger;
	cl_sym key = confinement_of(ledger, job);
	struct cl_layout best = { 0 };

	if (key)
		try_domains(mover, job, key, &best);
	else
		try_among(mover, job, mover->targets, &best);
	bool cleared = best.berths.count && move_and_place(mover, &best, job, true);

	cl_layout_free(&best);
	return cleared;
}

static int64_t
nodes_of_unit(const cl_ledger *ledger, cl_id job)
{
	cl_ids unit = cl_unit_of(ledger, &job);
	int64_t nodes = 0;

	CL_EACH (member, unit)
		CL_EACH_JOB_HOLD (hold, ledger, *member)
			nodes += hold->pays_node;
	return nodes;
}

/* So many nodes must gain room, each needs so many to leave, and one move leaves so many nodes. */
int64_t
cl_least_moves_for(struct cl_mover *mover, cl_id job, int64_t tasks)
{
	cl_ledger *ledger = mover->ledger;
	int64_t least = INT32_MAX, most_tasks = 1, widest = 1;
	struct hunt hunt;

	open_hunt(&hunt, mover, job, mover->targets);
	CL_EACH_BIT (node, hunt.ask.allowed->bits, ledger->words)
		tasks -= cl_column_room(ledger, hunt.ask.needs, node, false);
	CL_EACH (site, hunt.sites) {
		int64_t gain = cl_column_room(ledger, hunt.ask.needs, site->node, true) -
		               cl_column_room(ledger, hunt.ask.needs, site->node, false);

		least = CL_MIN(least, site->least);
		most_tasks = CL_MAX(most_tasks, gain);
		CL_EACH (resident, site->residents) {
			int64_t nodes = nodes_of_unit(ledger, resident->job);

			widest = CL_MAX(widest, nodes);
		}
	}
	close_hunt(&hunt);
	if (tasks <= 0 || least == INT32_MAX)
		return 0;
	return CL_MAX(least, ((tasks + most_tasks - 1) / most_tasks * least + widest - 1) / widest);
}
