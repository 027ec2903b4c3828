#include "ledger/claims.h"

#include "ledger/stock.h"

/* Devices tried for one task; and tasks counted on one node. */
enum { MOST_STEPS = 20000, MOST_TASKS = 1024 };

enum suitability { UNSELECTED, TAINTED, SUITABLE };

/* A request, or one of its alternatives. */
struct want {
	const struct cl_claim *claim;
	const struct cl_claim_request *request;
	uint8_t *suits; /* by device */
	int32_t count;
	bool is_met; /* its claim is shared, and has its devices already */
	size_t next; /* the first want of the next request */
};

struct pick {
	const struct want *want;
	size_t device;
};

struct search {
	const struct cl_claimant *claimant;
	struct cl_stock stock;
	CL_VEC(struct want) wants;
	CL_VEC(struct pick) picks;
	uint8_t *suits;
	int steps;
};

static struct cl_claim_grant
grant_of(const struct search *search, struct pick pick)
{
	const struct cl_stocked *stocked = &search->stock.devices.at[pick.device];

	return (struct cl_claim_grant){ pick.want->claim->name, pick.want->request->name,
		                        stocked->pool->name, stocked->device->name, 0 };
}

static void
judge_devices(struct search *search, struct want *want)
{
	const struct cl_claim_request *request = want->request;
	const uint64_t *selected = NULL;
	int32_t all = 0;

	for (size_t i = 0; i < search->stock.devices.count; i++) {
		const struct cl_stocked *each = &search->stock.devices.at[i];
		struct cl_claim_grant grant = grant_of(search, (struct pick){ want, i });

		if (!i || each[-1].pool != each->pool)
			selected =
				cl_selected_devices(search->claimant->ledger, request, each->pool);
		if (!cl_bit(selected, (size_t)(each->device - each->pool->devices.at)))
			continue;
		if (all++ && request->falls_back)
			break;
		if (cl_may_grant(search->claimant, &grant))
			want->suits[i] = CL_ALL(taint, each->device->taints,
			                        cl_tolerates(request->tolerate, taint))
			                         ? SUITABLE
			                         : TAINTED;
	}
	want->count = request->falls_back                         ? 1
	              : request->all && cl_is_understood(request) ? CL_MAX(all, 1)
	                                                          : request->count;
}

static void
open_search(struct search *search, const struct cl_claimant *claimant)
{
	*search = (struct search){ .claimant = claimant };
	cl_stock_open(&search->stock, claimant->ledger, claimant->node, claimant->window);
	CL_EACH (claim, claimant->request->claims)
		CL_EACH (request, claim->requests)
			CL_PUSH(search->wants, (struct want){ .claim = claim, .request = request });
	search->suits = cl_calloc(search->wants.count + 1, search->stock.devices.count + 1);
	for (size_t i = search->wants.count; i--;) {
		struct want *want = &search->wants.at[i];
		bool has_next = i + 1 < search->wants.count && want[1].claim == want->claim &&
		                want[1].request->group == want->request->group;

		want->next = has_next ? want[1].next : i + 1;
		want->suits = search->suits + i * search->stock.devices.count;
		judge_devices(search, want);
	}
}

static void
close_search(struct search *search)
{
	cl_stock_close(&search->stock);
	CL_FREE_ALL(search->wants.at, search->picks.at, search->suits);
}

static const struct cl_attribute *
attribute_of(const struct search *search, size_t device, const struct cl_claim_match *match)
{
	const struct cl_stocked *stocked = &search->stock.devices.at[device];

	return cl_attribute_of(stocked->device->attributes, stocked->pool->driver,
	                       cl_name(match->attribute));
}

static bool
agree(const struct search *search, const struct cl_claim_match *match, size_t first, size_t second)
{
	const struct cl_attribute *a = attribute_of(search, first, match),
				  *b = attribute_of(search, second, match);

	return a && b && a->type == b->type && a->value == b->value;
}

static bool
keeps_matches(const struct search *search, const struct want *want, size_t device)
{
	CL_EACH (match, want->claim->match) {
		const struct pick *first =
			CL_FIND(pick, search->picks,
		                pick->want->claim == want->claim &&
		                        cl_match_binds(match, pick->want->request));

		if (cl_match_binds(match, want->request) &&
		    !agree(search, match, first ? first->device : device, device))
			return false;
	}
	return true;
}

/* One who only watches may have a device that is in use, but not twice for one claim. */
static bool
is_available(const struct search *search, const struct want *want, size_t device)
{
	const struct cl_stocked *stocked = &search->stock.devices.at[device];
	bool admin = want->request->admin;

	return want->suits[device] == SUITABLE && (admin || !stocked->holder) &&
	       !CL_ANY(pick, search->picks,
	               pick->device == device && (!admin || pick->want->claim == want->claim)) &&
	       cl_stock_covers(&search->stock, stocked, 1);
}

static int32_t
count_available(const struct search *search, const struct want *want, size_t from)
{
	int32_t count = 0;

	for (size_t device = from; device < search->stock.devices.count; device++)
		count += is_available(search, want, device);
	return count;
}

/* Whether nothing in the task's claims tells two devices apart, so that one stands for both. */
static bool
are_twins(const struct search *search, size_t first, size_t second)
{
	const struct cl_stocked *a = &search->stock.devices.at[first],
				*b = &search->stock.devices.at[second];

	if (a->pool != b->pool || a->device->consumes.at != b->device->consumes.at ||
	    a->holder != b->holder ||
	    CL_ANY(pick, search->picks, pick->device == first || pick->device == second))
		return false;
	return CL_ALL(
		want, search->wants,
		want->suits[first] == want->suits[second] &&
			CL_ALL(match, want->claim->match, agree(search, match, first, second)));
}

static bool meet(struct search *, size_t want);

/* Picks so many more devices for the want, from this one on, and then meets the rest. */
static bool
pick_devices(struct search *search, const struct want *want, size_t from, int32_t left)
{
	size_t failed = SIZE_MAX;

	if (!left && want->request->falls_back) {
		want = CL_FIND(first, search->wants, first->next == want->next);
		return pick_devices(search, want, 0, want->count - 1);
	}
	if (!left)
		return meet(search, want->next);
	int32_t spare = left > 1 ? count_available(search, want, from) - left : INT32_MAX;

	for (size_t i = from; i < search->stock.devices.count && spare >= 0 && search->steps > 0;
	     i++) {
		if (!is_available(search, want, i))
			continue;
		spare--;
		if (!keeps_matches(search, want, i) ||
		    (failed != SIZE_MAX && are_twins(search, failed, i)))
			continue;
		search->steps--;
		CL_PUSH(search->picks, (struct pick){ want, i });
		cl_stock_consume(&search->stock, &search->stock.devices.at[i], 1);
		if (pick_devices(search, want, i + 1, left - 1))
			return true;
		cl_stock_consume(&search->stock, &search->stock.devices.at[i], -1);
		search->picks.count--;
		failed = i;
	}
	return false;
}

/* Meets the request whose alternatives start here, and all those after it. */
static bool
meet(struct search *search, size_t first)
{
	while (first < search->wants.count && search->wants.at[first].is_met)
		first++;
	if (first == search->wants.count)
		return true;
	const struct want *wants = search->wants.at;
	int32_t had = CL_SUM(int32_t, pick, search->picks, pick->want->claim == wants[first].claim);

	for (size_t i = first; i < wants[first].next; i++)
		if (had + wants[i].count <= CL_MAX_CLAIMED &&
		    pick_devices(search, &wants[i], 0, wants[i].count))
			return true;
	return false;
}

static struct cl_claim_refusal
refusal_of(const struct search *search, const struct want *want, enum cl_claim_fault fault,
           int32_t have)
{
	return (struct cl_claim_refusal){
		fault, (size_t)(want->claim - search->claimant->request->claims.at),
		(size_t)(want->request - want->claim->requests.at), want->count, have
	};
}

/* CL_NO_COMBINATION if there are enough devices for it alone. */
static struct cl_claim_refusal
judge_alone(const struct search *search, const struct want *want)
{
	int32_t have[] = { 0, 0, count_available(search, want, 0) };

	for (size_t i = 0; i < search->stock.devices.count; i++) {
		have[CL_TOO_FEW_SELECTED] += want->suits[i] != UNSELECTED;
		have[CL_TOO_FEW_TOLERATED] += want->suits[i] == SUITABLE;
	}
	for (enum cl_claim_fault fault = CL_TOO_FEW_SELECTED; fault <= CL_TOO_FEW_FREE; fault++)
		if (have[fault] < want->count)
			return refusal_of(search, want, fault, have[fault]);
	return refusal_of(search, want,
	                  want->count > CL_MAX_CLAIMED ? CL_TOO_MANY_DEVICES : CL_NO_COMBINATION,
	                  want->count);
}

/* Whether each request could be met alone, which spares the search most of its failures. */
static bool
each_could_be_met(const struct search *search, struct cl_claim_refusal *why)
{
	const struct want *wants = search->wants.at;

	for (size_t first = 0; first < search->wants.count; first = wants[first].next) {
		if (wants[first].is_met)
			continue;
		*why = judge_alone(search, &wants[first]);
		for (size_t i = first + 1; i < wants[first].next; i++) {
			struct cl_claim_refusal other = judge_alone(search, &wants[i]);

			if (other.fault > why->fault ||
			    (other.fault == why->fault &&
			     other.have - other.need > why->have - why->need))
				*why = other;
		}
		if (why->fault != CL_NO_COMBINATION)
			return false;
	}
	return true;
}

static bool
meet_task(struct search *search, struct cl_claim_refusal *why)
{
	search->picks.count = 0;
	search->steps = MOST_STEPS;
	if (!each_could_be_met(search, why))
		return false;
	*why = (struct cl_claim_refusal){ .fault = CL_NO_COMBINATION };
	if (meet(search, 0))
		return true;
	why->fault = search->steps > 0 ? CL_NO_COMBINATION : CL_SEARCH_GAVE_UP;
	return false;
}

/* Whether the holder's devices for the claim are this node's to use for the whole window. */
static bool
can_share(const struct search *search, const struct cl_alloc *holder, const struct cl_claim *claim)
{
	const cl_ledger *ledger = search->claimant->ledger;

	CL_EACH (grant, *holder->grants) {
		if (grant->claim != claim->name || !grant->device)
			continue;
		const struct cl_stocked *stocked = cl_stock_find(&search->stock, grant);
		const struct cl_claim_request *request =
			cl_request_granted(search->claimant->request->claims, grant);

		if (holder->node != search->claimant->node &&
		    (!stocked ||
		     cl_device_granted(cl_node_at(ledger, holder->node)->pools, grant) ||
		     cl_device_granted(cl_node_at(ledger, search->claimant->node)->pools, grant)))
			return false;
		if (!cl_may_grant(search->claimant, grant) ||
		    (stocked && !(request && request->admin) &&
		     (stocked->holder != claim->name ||
		      !cl_stock_covers(&search->stock, stocked, 0))))
			return false;
	}
	return true;
}

static bool
has_all_for(const struct cl_alloc *alloc, const struct cl_alloc *other, cl_sym claim)
{
	return CL_ALL(grant, *other->grants,
	              grant->claim != claim || !grant->device ||
	                      CL_ANY(own, *alloc->grants, !memcmp(own, grant, sizeof(*own))));
}

/* Appends the devices that a shared claim has, if any. Returns how many more tasks may share them.
 */
static int32_t
share(struct search *search, const struct cl_claim *claim, cl_grant_vec *grants,
      enum cl_claim_fault *fault)
{
	const struct cl_claimant *claimant = search->claimant;
	cl_ids holders = cl_holders_of(claimant->ledger, cl_claim_key(claim->name));
	const struct cl_alloc *first = NULL;
	int64_t room = CL_MAX_SHARERS;

	*fault = CL_HELD_ELSEWHERE;
	CL_EACH (id, holders) {
		const struct cl_alloc *holder = cl_alloc_at(claimant->ledger, *id);

		if (!claimant->window || !cl_alloc_meets(holder, *claimant->window) ||
		    !CL_ANY(grant, *holder->grants, grant->claim == claim->name && grant->device))
			continue;
		CL_EACH (want, search->wants)
			want->is_met |= want->claim == claim;
		if (!can_share(search, holder, claim) ||
		    (first && !(has_all_for(first, holder, claim->name) &&
		                has_all_for(holder, first, claim->name))))
			return 0;
		room -= holder->tasks;
		if (!first || cl_grants_compare(holder->grants, first->grants) < 0)
			first = holder;
	}
	*fault = CL_TOO_MANY_SHARERS;
	if (first && grants)
		CL_EACH (grant, *first->grants)
			if (grant->claim == claim->name && grant->device)
				CL_PUSH(*grants, *grant);
	return (int32_t)CL_MAX(room, 0);
}

static int32_t
share_all(struct search *search, cl_grant_vec *grants, struct cl_claim_refusal *why)
{
	cl_claims claims = search->claimant->request->claims;
	int32_t least = INT32_MAX;

	CL_EACH (claim, claims) {
		struct cl_claim_refusal refusal = { .claim = (size_t)(claim - claims.at) };
		int32_t room =
			claim->shared ? share(search, claim, grants, &refusal.fault) : INT32_MAX;

		if (room < least) {
			least = room;
			*why = refusal;
		}
	}
	return least;
}

bool
cl_grant_devices(const struct cl_claimant *claimant, cl_grant_vec *grants)
{
	struct cl_claim_refusal why;
	struct search search;

	open_search(&search, claimant);
	bool found = share_all(&search, grants, &why) && meet_task(&search, &why);

	CL_EACH (pick, search.picks)
		CL_PUSH(*grants, grant_of(&search, *pick));
	close_search(&search);
	return found;
}

/* Makes the picks final. Returns whether they leave the next task any less. */
static bool
keep_picks(struct search *search)
{
	CL_EACH (pick, search->picks) {
		struct cl_stocked *stocked = &search->stock.devices.at[pick->device];

		if (pick->want->request->admin)
			cl_stock_consume(&search->stock, stocked, -1);
		else
			stocked->holder = CL_NONE;
	}
	CL_EACH (want, search->wants)
		want->is_met = want->claim->shared;
	return CL_ANY(pick, search->picks, !pick->want->request->admin);
}

static int32_t
count_tasks(const struct cl_claimant *claimant, struct cl_claim_refusal *why)
{
	struct cl_claim_refusal crowded = { 0 }, unmet = { .fault = CL_SEARCH_GAVE_UP };
	struct search search;
	int32_t tasks = 0;

	open_search(&search, claimant);
	int32_t room = share_all(&search, NULL, &crowded);

	while (tasks < CL_MIN(room, MOST_TASKS) && meet_task(&search, &unmet))
		tasks = keep_picks(&search) ? tasks + 1 : room;
	/* As kube-scheduler does, it blames a shared claim only if the others can be met. */
	*why = tasks == room && (room || meet_task(&search, &unmet)) ? crowded : unmet;
	close_search(&search);
	return tasks;
}

/* NULL unless the answer depends only on the node's record and on what it holds now. */
static struct cl_claim_answer *
kept_answer(const struct cl_claimant *claimant)
{
	enum { MOST_ANSWERS = 1 << 20 };
	cl_ledger *ledger = claimant->ledger;
	struct cl_holdings *holdings = ledger->holdings;

	if (!CL_CACHING || !claimant->window || claimant->window->planned || claimant->only ||
	    ledger->nodes.at[claimant->node].planned || ledger->model->device_pools.count ||
	    CL_ANY(claim, claimant->request->claims, claim->shared))
		return NULL;
	uint64_t *place = cl_map_put(&holdings->askers, (uintptr_t)claimant->request->claims.at);

	if (!*place && holdings->answers.count * ledger->node_count > MOST_ANSWERS)
		return NULL;
	*place = *place ? *place : holdings->answers.count + 1;
	CL_EXTEND(holdings->answers, *place);
	CL_EXTEND(holdings->answers.at[*place - 1], ledger->node_count);
	return &holdings->answers.at[*place - 1].at[claimant->node];
}

int32_t
cl_claim_max_tasks(const struct cl_claimant *claimant, struct cl_claim_refusal *why)
{
	const cl_ledger *ledger = claimant->ledger;
	struct cl_claim_answer fresh = { 0 }, *answer = kept_answer(claimant);
	uint64_t changed = ledger->nodes.at[claimant->node].changed;

	answer = answer ? answer : &fresh;
	if (answer->epoch != ledger->epoch || answer->changed != changed) {
		*answer = (struct cl_claim_answer){ .epoch = ledger->epoch, .changed = changed };
		answer->tasks = count_tasks(claimant, &answer->why);
	}
	if (why)
		*why = answer->why;
	return answer->tasks;
}
