#include "place/repack/subsets.h"

#include "ledger/tally.h"

enum { MOST_NEEDS = 16, VISITS_AN_OPENING = 100 };

struct lack {
	size_t count;
	size_t resources[MOST_NEEDS];
	cl_sum amounts[MOST_NEEDS];
};

struct enumeration {
	struct cl_site *site;
	struct cl_mover *mover;
	const struct cl_ask *ask;
	struct cl_openings *openings;
	struct lack lack;
	cl_sum *frees, *most; /* by resident and lack: its own, and the most from there on */
	cl_id_vec chosen;
	size_t size, wanted;
	int64_t visits;
};

static struct lack
lack_on(const struct cl_ask *ask, cl_id node)
{
	bool first = !cl_hold_on(ask->ledger, ask->id, node, false);
	struct lack lack = { 0 };

	CL_EACH (need, ask->needs) {
		const cl_qty *free = ask->ledger->columns.at[need->resource].free;
		cl_sum amount = (cl_sum)need->per_task + (first ? need->per_node : 0) -
		                (free ? free[node] : 0);

		if (amount > 0 && lack.count < MOST_NEEDS) {
			lack.resources[lack.count] = need->resource;
			lack.amounts[lack.count++] = amount;
		}
	}
	return lack;
}

/* For each resident and lack, what its leaving frees. To be freed. */
static cl_sum *
amounts_freed(const struct cl_site *site, cl_ledger *ledger, const struct lack *lack)
{
	cl_sum *frees = cl_alloc(2 * (site->residents.count + 1) * lack->count + 1, sizeof(*frees));

	CL_EACH_NODE_HOLD (hold, ledger, site->node) {
		cl_needs needs = cl_needs_of(ledger, cl_job_at(ledger, hold->job)->size);
		cl_id lead = cl_lead_of(ledger, hold->job);
		size_t index = 0;

		while (index < site->residents.count && site->residents.at[index].job != lead)
			index++;
		for (size_t i = 0;
		     !hold->planned && index < site->residents.count && i < lack->count; i++)
			CL_EACH (need, needs)
				if (need->resource == lack->resources[i])
					frees[index * lack->count + i] += cl_hold_takes(hold, need);
	}
	return frees;
}

static void
add_residents(cl_id_vec *leads, const struct cl_mover *mover, cl_id node,
              const struct cl_selector *match)
{
	CL_EACH_NODE_HOLD (hold, mover->ledger, node)
		if (!hold->planned && !mover->obstacles[hold->job] &&
		    (!match || cl_selects_running(match, cl_job_at(mover->ledger, hold->job))))
			CL_PUSH(*leads, cl_lead_of(mover->ledger, hold->job));
}

/* Besides those on the node, the jobs in its domains that the task must be apart from. */
static void
find_residents(struct cl_site *site, struct cl_mover *mover, const struct cl_ask *ask)
{
	cl_id_vec leads = { 0 };

	add_residents(&leads, mover, site->node, NULL);
	CL_EACH (term, ask->job->terms->apart) {
		const struct cl_domains *domains = cl_domains_of(ask->ledger, term->by);
		cl_id domain = domains->of[site->node];

		if (term->weight || domains->single || domain == CL_NONE)
			continue;
		for (cl_id i = domains->first[domain]; i < domains->first[domain + 1]; i++)
			add_residents(&leads, mover, domains->nodes[i], term->match);
		mover->effort->spent +=
			200 * (int64_t)(domains->first[domain + 1] - domains->first[domain]);
	}
	cl_sort_ids(&leads);
	CL_EACH (lead, leads)
		if (!cl_hindrance_of(mover, *lead).obstacle)
			CL_PUSH(site->residents,
			        (struct cl_resident){ *lead, cl_toll_of_unit(ask->ledger, *lead),
			                              0 });
	mover->effort->spent += 100 + (int64_t)(leads.count * (100 + leads.count));
	free(leads.at);
}

static int
descending(const void *a, const void *b)
{
	return CL_COMPARE(*(const cl_sum *)b, *(const cl_sum *)a);
}

static bool
could_ever_hold(const struct cl_ask *ask, cl_id node)
{
	CL_EACH (need, ask->needs) {
		const cl_qty *capacity = ask->ledger->columns.at[need->resource].capacity;

		if (!capacity || capacity[node] < need->per_task)
			return false;
	}
	return cl_bit(ask->allowed->bits, node);
}

bool
cl_survey_site(struct cl_site *site, struct cl_mover *mover, const struct cl_ask *ask, cl_id node)
{
	*site = (struct cl_site){ .node = node, .least = 1 };
	if (!could_ever_hold(ask, node))
		return false;
	find_residents(site, mover, ask);
	struct lack lack = lack_on(ask, node);
	size_t count = site->residents.count;
	cl_sum *frees = amounts_freed(site, ask->ledger, &lack),
	       *sorted = frees + count * lack.count;
	bool possible = count > 0;

	for (size_t i = 0; possible && i < lack.count; i++) {
		cl_sum left = lack.amounts[i];
		size_t taken = 0;

		for (size_t j = 0; j < count; j++) {
			sorted[j] = frees[j * lack.count + i];
			site->residents.at[j].relief +=
				(double)CL_MIN(sorted[j], left) / (double)left;
		}
		qsort(sorted, count, sizeof(*sorted), descending);
		while (left > 0 && taken < count)
			left -= sorted[taken++];
		site->least = CL_MAX(site->least, (int64_t)taken);
		possible = left <= 0;
	}
	free(frees);
	if (!possible)
		CL_VEC_FREE(site->residents);
	return possible;
}

/* Asks the rules, with the chosen residents gone. Budgets are left out of it unless they count. */
static bool
would_fit(const struct enumeration *walk, bool within_budgets)
{
	struct cl_moment moment = cl_mover_try(walk->mover);
	bool fits = true;

	CL_EACH (job, walk->chosen) {
		cl_ids unit = cl_unit_of(walk->mover->ledger, job);

		if (within_budgets) {
			fits = fits && !cl_lift(walk->mover, *job, NULL).obstacle;
			continue;
		}
		CL_EACH (member, unit)
			cl_release_job(walk->mover->ledger, *member, false);
	}
	fits = fits && cl_node_room(walk->ask, walk->site->node, 1, NULL) > 0;
	walk->mover->effort->spent += 300 + 100 * (int64_t)walk->chosen.count;
	cl_mover_end(walk->mover, moment, false);
	return fits;
}

static void
choose_from(struct enumeration *walk, size_t first, struct cl_toll toll)
{
	size_t left = walk->size - walk->chosen.count, lacks = walk->lack.count;

	walk->mover->effort->spent += 20;
	for (size_t i = 0; i < lacks; i++)
		if (walk->most[first * lacks + i] * (cl_sum)left < walk->lack.amounts[i])
			return;
	if (!left && would_fit(walk, true)) {
		CL_PUSH(walk->openings->all,
		        (struct cl_opening){ walk->site->node, toll, walk->openings->victims.count,
		                             walk->size });
		CL_EACH (job, walk->chosen)
			CL_PUSH(walk->openings->victims, *job);
		walk->wanted--;
	}
	for (size_t next = first; left && next + left <= walk->site->residents.count &&
	                          walk->wanted && walk->visits-- > 0;
	     next++) {
		const struct cl_resident *resident = &walk->site->residents.at[next];

		CL_PUSH(walk->chosen, resident->job);
		for (size_t i = 0; i < lacks; i++)
			walk->lack.amounts[i] -= walk->frees[next * lacks + i];
		choose_from(walk, next + 1, cl_toll_sum(toll, resident->toll));
		for (size_t i = 0; i < lacks; i++)
			walk->lack.amounts[i] += walk->frees[next * lacks + i];
		walk->chosen.count--;
	}
}

static int
by_toll(const void *a, const void *b, void *unused)
{
	return cl_toll_compare(((const struct cl_resident *)a)->toll,
	                       ((const struct cl_resident *)b)->toll);
}

static int
by_relief(const void *a, const void *b, void *unused)
{
	return CL_COMPARE(((const struct cl_resident *)b)->relief,
	                  ((const struct cl_resident *)a)->relief);
}

static void
enumerate(struct enumeration *walk, int (*order)(const void *, const void *, void *))
{
	struct cl_site *site = walk->site;
	size_t lacks = walk->lack.count, count = site->residents.count;

	cl_sort(site->residents.at, count, sizeof(*site->residents.at), order, NULL);
	walk->frees = amounts_freed(site, walk->ask->ledger, &walk->lack);
	walk->most = walk->frees + count * lacks;
	for (size_t at = count * lacks; at-- > 0;)
		walk->most[at] = CL_MAX(walk->most[at + lacks], walk->frees[at]);
	walk->mover->effort->spent += (int64_t)(count * (60 + count));
	walk->visits = (int64_t)(VISITS_AN_OPENING * walk->wanted + count);
	choose_from(walk, 0, (struct cl_toll){ 0 });
	free(walk->frees);
}

void
cl_list_openings(struct cl_site *site, struct cl_mover *mover, const struct cl_ask *ask,
                 size_t size, size_t most, struct cl_openings *openings)
{
	struct enumeration walk = { .site = site,
		                    .mover = mover,
		                    .ask = ask,
		                    .openings = openings,
		                    .lack = lack_on(ask, site->node),
		                    .size = size,
		                    .wanted = most };

	if (!site->judged) {
		CL_EACH (resident, site->residents)
			CL_PUSH(walk.chosen, resident->job);
		site->judged = true;
		site->hopeless = !would_fit(&walk, false);
		walk.chosen.count = 0;
	}
	if (!site->hopeless)
		enumerate(&walk, by_toll);
	/* Where the cheap ones are too many to go through, the large ones make a set at once. */
	if (!site->hopeless && walk.wanted == most && walk.visits <= 0)
		enumerate(&walk, by_relief);
	free(walk.chosen.at);
}
