/* Finds each job's limit usages, and keeps what each limit usage has used. */
#include "ledger/charges.h"
#include "ledger/domain_counts.h"

void
cl_limit_usages_build(cl_ledger *ledger)
{
	struct cl_limit_accounts *limits = &ledger->accounts->limits;

	for (cl_id id = 0; id < ledger->model->limits.count; id++) {
		const struct cl_limit *limit = cl_limit_at(ledger, id);

		cl_index_selector(&limits->index, limit->match, id, NULL);
		limits->by_node |= limit->nodes != NULL;
		limits->personal |= limit->match && cl_selector_is_personal(limit->match);
		CL_EACH (key, limit->per)
			limits->personal |= *key == cl_intern("@name");
		ledger->accounts->submissions.limited |=
			limit->max_submitted != CL_UNLIMITED || limit->max_requested.count;
	}
}

void
cl_limit_usages_match_nodes(cl_ledger *ledger)
{
	struct cl_limit_accounts *limits = &ledger->accounts->limits;

	cl_map_free(&limits->confines);
	CL_EACH (account, limits->limit_usages) {
		struct cl_limit_usage *limit_usage = &(*account)->limit_usage;

		if (limit_usage->nodes)
			limit_usage->nodes = cl_nodes_matching(
				ledger, cl_limit_at(ledger, limit_usage->limit)->nodes);
	}
}

void
cl_limit_usages_free(struct cl_limit_accounts *limits)
{
	CL_EACH (account, limits->limit_usages) {
		CL_FREE_ALL((*account)->limit_usage.used, (*account)->limit_usage.hours,
		            (*account)->limit_usage.left);
		cl_usage_timeline_free(&(*account)->usage_timeline);
		free(*account);
	}
	cl_map_free(&limits->by_values);
	cl_map_free(&limits->node_uses);
	cl_map_free(&limits->confines);
	cl_label_index_free(&limits->index);
	CL_FREE_ALL(limits->limit_usages.at, limits->matches.at);
}

static void
add_limit_usage(cl_ledger *ledger, cl_id id, const cl_sym *values)
{
	struct cl_limit_accounts *limits = &ledger->accounts->limits;
	const struct cl_limit *limit = cl_limit_at(ledger, id);
	struct cl_limit_usage_account *account = cl_calloc(1, sizeof(*account));

	account->limit_usage = (struct cl_limit_usage){
		.limit = id,
		.nodes = limit->nodes ? cl_nodes_matching(ledger, limit->nodes) : NULL,
		.values = values,
		.used = cl_calloc(limit->max.count, sizeof(cl_sum)),
		.left = cl_calloc(limit->max.count + 1, sizeof(struct cl_cached_free)),
		.hours = cl_calloc(limit->max_hours.count, sizeof(struct cl_hours)),
	};
	account->usage_timeline.limit_usage = (cl_id)limits->limit_usages.count;
	CL_PUSH(limits->limit_usages, account);
}

static cl_id
find_limit_usage(cl_ledger *ledger, cl_id limit, const struct cl_subject *subject)
{
	struct cl_limit_accounts *limits = &ledger->accounts->limits;
	cl_sym_vec key = { 0 };

	CL_PUSH(key, limit);
	CL_EACH (label, cl_limit_at(ledger, limit)->per)
		CL_PUSH(key, cl_subject_value(subject, *label));
	const cl_sym *shared = cl_share(key.at, key.count * sizeof(*key.at));
	free(key.at);
	uint64_t *slot = cl_map_put(&limits->by_values, (uintptr_t)shared);
	if (!*slot) {
		add_limit_usage(ledger, limit, shared + 1);
		*slot = limits->limit_usages.count;
	}
	return (cl_id)(*slot - 1);
}

static cl_ids
match_job(cl_ledger *ledger, cl_id job)
{
	struct cl_limit_accounts *limits = &ledger->accounts->limits;
	struct cl_subject subject = cl_job_subject(cl_job_at(ledger, job));
	cl_id_vec found = { 0 };
	cl_ids limit_usages = { 0 };

	/* A job is judged as what it would become, and keeps the same limit usages all its life. */
	subject.state = cl_intern(cl_state_names[CL_RUNNING]);
	cl_index_subject(&limits->index, &subject, CL_NONE, &found);
	CL_EACH (limit, found)
		if (cl_selects(cl_limit_at(ledger, *limit)->match, &subject))
			found.at[limit_usages.count++] = find_limit_usage(ledger, *limit, &subject);
	if (limit_usages.count)
		limit_usages.at = cl_arena_copy(&ledger->accounts->arena, found.at,
		                                limit_usages.count * sizeof(*found.at));
	free(found.at);
	return limit_usages;
}

cl_ids
cl_limit_usages_of(cl_ledger *ledger, cl_id job)
{
	if (!ledger->model->limits.count)
		return (cl_ids){ 0 };
	struct cl_limit_accounts *limits = &cl_current_accounts(ledger)->limits;
	size_t index = limits->personal ? job : cl_job_at(ledger, job)->owner->id;
	CL_EXTEND(limits->matches, index + 1);
	if (!CL_CACHING || !limits->matches.at[index].known)
		limits->matches.at[index] = (struct cl_matches){ true, match_job(ledger, job) };
	return limits->matches.at[index].limit_usages;
}

const struct cl_limit_usage *
cl_limit_usage_at(const cl_ledger *ledger, cl_id limit_usage)
{
	return &ledger->accounts->limits.limit_usages.at[limit_usage]->limit_usage;
}

bool
cl_limit_usage_binds(const cl_ledger *ledger, cl_id limit_usage, cl_id job)
{
	const struct cl_limit *limit =
		cl_limit_at(ledger, cl_limit_usage_at(ledger, limit_usage)->limit);

	return !limit->binds || cl_selects_running(limit->binds, cl_job_at(ledger, job));
}

bool
cl_limit_usage_covers(const cl_ledger *ledger, const struct cl_limit_usage *limit_usage,
                      const struct cl_node_set *set)
{
	for (size_t word = 0; limit_usage->nodes && word < ledger->words; word++)
		if (set->bits[word] & ~limit_usage->nodes->bits[word])
			return false;
	return set->count > 0;
}

static bool
keeps_within(cl_ledger *ledger, cl_selectors require, const struct cl_limit_usage *limit_usage)
{
	size_t matched = 0;

	for (size_t i = 0; i < CL_MAX(require.count, 1); i++) {
		const struct cl_node_set *set =
			cl_nodes_matching(ledger, require.count ? require.at[i] : NULL);

		if (set->count && !cl_limit_usage_covers(ledger, limit_usage, set))
			return false;
		matched += set->count;
	}
	return matched > 0;
}

bool
cl_limit_usage_confines(cl_ledger *ledger, const struct cl_limit_usage *limit_usage, cl_id job)
{
	const struct cl_constraints *constraints = cl_job_at(ledger, job)->constraints;

	if (!limit_usage->nodes)
		return true;
	uint64_t *slot = cl_map_put(&ledger->accounts->limits.confines,
	                            cl_pair(constraints->id, limit_usage->nodes->id));
	if (!CL_CACHING || !*slot)
		*slot = 1 + keeps_within(ledger, constraints->require, limit_usage);
	return *slot == 2;
}

bool
cl_limit_usage_uses_node(const cl_ledger *ledger, cl_id limit_usage, cl_id node)
{
	const uint64_t *uses =
		cl_map_get(&ledger->accounts->limits.node_uses, cl_pair(limit_usage, node));

	return uses && *uses;
}

/* Jobs that share a node count it once, so an admission cannot know what it will add. */
static cl_sum
node_charge(cl_ledger *ledger, cl_id limit_usage, const struct cl_alloc *alloc, int sign)
{
	if (alloc->node == CL_NONE)
		return 0;
	uint64_t *uses =
		cl_map_put(&ledger->accounts->limits.node_uses, cl_pair(limit_usage, alloc->node));
	return (sign > 0 ? (*uses)++ : --*uses) == 0 ? CL_UNIT : 0;
}

static void
charge_hours(struct cl_hours *hours, cl_sum amount, struct cl_charged_time charged_time, int sign)
{
	cl_sum product;

	if (!amount)
		return;
	if (charged_time.until == CL_FOREVER ||
	    __builtin_mul_overflow(amount, charged_time.until, &product) || product > CL_PLENTY ||
	    product < -CL_PLENTY) {
		hours->endless += sign;
	} else if (charged_time.admission) {
		hours->admitted += sign * product;
	} else {
		hours->rate += sign * amount;
		hours->ends += sign * product;
	}
}

cl_sum
cl_hours_left(const struct cl_hours *hours, cl_time instant)
{
	cl_sum spent;

	if (hours->endless)
		return CL_PLENTY;
	if (__builtin_mul_overflow(hours->rate, instant, &spent))
		return hours->admitted;
	return hours->admitted + CL_MAX(0, hours->ends - spent);
}

void
cl_limit_usage_charge(cl_ledger *ledger, struct cl_job_usage *job_usage,
                      const struct cl_alloc *alloc, bool once, int sign)
{
	cl_id id = job_usage->limit_usage;
	const struct cl_job *job = cl_job_at(ledger, alloc->job);
	struct cl_limit_usage *limit_usage =
		&ledger->accounts->limits.limit_usages.at[id]->limit_usage;
	const struct cl_limit *limit = cl_limit_at(ledger, limit_usage->limit);
	bool admission = alloc->node == CL_NONE;
	cl_time end = (alloc->leaving ? alloc->when : cl_span_to_limit(job, alloc->when)).end;
	struct cl_charged_time charged_time = { admission ? job->time_limit : end, admission };

	limit_usage->running += once ? sign : 0;
	for (size_t i = 0; i < limit->max.count; i++) {
		size_t resource = limit->max.at[i].resource;

		limit_usage->used[i] +=
			sign * (resource == CL_NODES
		                        ? node_charge(ledger, id, alloc, sign)
		                        : cl_alloc_charge(ledger, alloc, resource, once));
	}
	if (once && sign > 0)
		job_usage->charged_time = charged_time;
	for (size_t i = 0; i < limit->max_hours.count; i++) {
		size_t resource = limit->max_hours.at[i].resource;

		charge_hours(&limit_usage->hours[i],
		             cl_alloc_charge(ledger, alloc, resource, false), charged_time, sign);
		if (once)
			charge_hours(&limit_usage->hours[i],
			             cl_amount_or(job->request->charges, resource, 0),
			             job_usage->charged_time, sign);
	}
}

bool
cl_limit_is_plain(const struct cl_limit *limit)
{
	return !limit->max_hours.count && cl_amount_or(limit->max, CL_NODES, CL_UNSET) == CL_UNSET;
}
