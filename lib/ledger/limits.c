/* Finds each job's buckets, and keeps what each bucket has used. */
#include "ledger/tabs.h"
#include "ledger/tally.h"

static void
index_limit(struct cl_limit_accounts *limits, cl_id limit, const struct cl_requirement *needs)
{
	if (!cl_syms_have(CL_SYMS(limits->keys), needs->key))
		CL_PUSH(limits->keys, needs->key);
	CL_EACH (value, needs->values) {
		uint64_t *slot = cl_map_put(&limits->by_label, cl_pair(needs->key, *value));
		cl_id_vec *list;

		if (!*slot) {
			CL_PUSH(limits->lists, (cl_id_vec){ 0 });
			*slot = limits->lists.count;
		}
		list = &limits->lists.at[*slot - 1];
		if (!list->count || list->at[list->count - 1] != limit)
			CL_PUSH(*list, limit);
	}
}

static const struct cl_requirement *
narrowest_list(const struct cl_selector *selector)
{
	const struct cl_requirement *best = NULL;

	if (selector)
		CL_EACH (each, selector->all)
			if (each->op == CL_IN && (!best || each->values.count < best->values.count))
				best = each;
	return best;
}

void
cl_buckets_build(cl_ledger *ledger)
{
	struct cl_limit_accounts *limits = &ledger->accounts->limits;

	for (cl_id id = 0; id < ledger->model->limits.count; id++) {
		const struct cl_limit *limit = cl_limit_at(ledger, id);
		const struct cl_requirement *needs = narrowest_list(limit->match);

		if (needs)
			index_limit(limits, id, needs);
		else
			CL_PUSH(limits->unindexed, id);
		limits->personal |= limit->match && cl_selector_is_personal(limit->match);
		CL_EACH (key, limit->per)
			limits->personal |= *key == cl_intern("@name");
		ledger->accounts->submissions.limited |=
			limit->max_submitted != CL_UNLIMITED || limit->max_requested.count;
	}
}

void
cl_buckets_free(struct cl_limit_accounts *limits)
{
	CL_EACH (account, limits->buckets) {
		free((*account)->bucket.used);
		free((*account)->bucket.hours);
		cl_diary_free(&(*account)->diary);
		free(*account);
	}
	CL_EACH (list, limits->lists)
		free(list->at);
	cl_map_free(&limits->by_values);
	cl_map_free(&limits->node_uses);
	cl_map_free(&limits->confines);
	cl_map_free(&limits->by_label);
	free(limits->buckets.at);
	free(limits->lists.at);
	free(limits->keys.at);
	free(limits->unindexed.at);
	free(limits->matches.at);
}

static void
add_bucket(cl_ledger *ledger, cl_id id, const cl_sym *values)
{
	struct cl_limit_accounts *limits = &ledger->accounts->limits;
	const struct cl_limit *limit = cl_limit_at(ledger, id);
	struct cl_bucket_account *account = cl_alloc(1, sizeof(*account));

	account->bucket = (struct cl_bucket){
		.limit = id,
		.nodes = limit->nodes ? cl_nodes_matching(ledger, limit->nodes) : NULL,
		.values = values,
		.used = cl_alloc(limit->max.count, sizeof(cl_sum)),
		.hours = cl_alloc(limit->max_hours.count, sizeof(struct cl_hours)),
	};
	account->diary.bucket = (cl_id)limits->buckets.count;
	CL_PUSH(limits->buckets, account);
}

static cl_id
find_bucket(cl_ledger *ledger, cl_id limit, const struct cl_subject *subject)
{
	struct cl_limit_accounts *limits = &ledger->accounts->limits;
	cl_sym_vec key = { 0 };
	const cl_sym *shared;
	uint64_t *slot;

	CL_PUSH(key, limit);
	CL_EACH (label, cl_limit_at(ledger, limit)->per)
		CL_PUSH(key, cl_subject_value(subject, *label));
	shared = cl_share(key.at, key.count * sizeof(*key.at));
	free(key.at);
	slot = cl_map_put(&limits->by_values, (uintptr_t)shared);
	if (!*slot) {
		add_bucket(ledger, limit, shared + 1);
		*slot = limits->buckets.count;
	}
	return (cl_id)(*slot - 1);
}

static void
add_matching(const cl_ledger *ledger, const cl_id_vec *limits, const struct cl_subject *subject,
             cl_id_vec *found)
{
	CL_EACH (limit, *limits)
		if (cl_selects(cl_limit_at(ledger, *limit)->match, subject))
			CL_PUSH(*found, *limit);
}

static cl_ids
match_job(cl_ledger *ledger, cl_id job)
{
	struct cl_limit_accounts *limits = &ledger->accounts->limits;
	struct cl_subject subject = cl_job_subject(cl_job_at(ledger, job));
	cl_id_vec found = { 0 };
	cl_ids buckets = { 0 };

	/* A job is judged as what it would become, and stays in the same buckets all its life. */
	subject.state = cl_intern(cl_state_names[CL_RUNNING]);
	add_matching(ledger, &limits->unindexed, &subject, &found);
	CL_EACH (key, limits->keys) {
		uint64_t label = cl_pair(*key, cl_subject_value(&subject, *key));
		const uint64_t *slot = cl_map_get(&limits->by_label, label);

		if (slot)
			add_matching(ledger, &limits->lists.at[*slot - 1], &subject, &found);
	}
	CL_SORT(found, cl_id_compare);
	CL_EACH (id, found)
		*id = find_bucket(ledger, *id, &subject);
	if (found.count)
		buckets.at = cl_arena_copy(&ledger->accounts->arena, found.at,
		                           found.count * sizeof(*found.at));
	buckets.count = found.count;
	free(found.at);
	return buckets;
}

cl_ids
cl_buckets_of(cl_ledger *ledger, cl_id job)
{
	struct cl_limit_accounts *limits;
	size_t index;

	if (!ledger->model->limits.count)
		return (cl_ids){ 0 };
	limits = &cl_current_accounts(ledger)->limits;
	index = limits->personal ? job : cl_job_at(ledger, job)->owner->id;
	CL_EXTEND(limits->matches, index + 1);
	if (!limits->matches.at[index].known)
		limits->matches.at[index] = (struct cl_matches){ true, match_job(ledger, job) };
	return limits->matches.at[index].buckets;
}

const struct cl_bucket *
cl_bucket_at(const cl_ledger *ledger, cl_id bucket)
{
	return &ledger->accounts->limits.buckets.at[bucket]->bucket;
}

bool
cl_bucket_binds(const cl_ledger *ledger, cl_id bucket, cl_id job)
{
	const struct cl_limit *limit = cl_limit_at(ledger, cl_bucket_at(ledger, bucket)->limit);

	return !limit->binds || cl_selects_running(limit->binds, cl_job_at(ledger, job));
}

bool
cl_bucket_covers(const cl_ledger *ledger, const struct cl_bucket *bucket,
                 const struct cl_node_set *set)
{
	for (size_t word = 0; bucket->nodes && word < ledger->words; word++)
		if (set->bits[word] & ~bucket->nodes->bits[word])
			return false;
	return set->count > 0;
}

static bool
keeps_within(cl_ledger *ledger, cl_selectors require, const struct cl_bucket *bucket)
{
	size_t matched = 0;

	for (size_t i = 0; i < CL_MAX(require.count, 1); i++) {
		const struct cl_node_set *set =
			cl_nodes_matching(ledger, require.count ? require.at[i] : NULL);

		if (set->count && !cl_bucket_covers(ledger, bucket, set))
			return false;
		matched += set->count;
	}
	return matched > 0;
}

bool
cl_bucket_confines(cl_ledger *ledger, const struct cl_bucket *bucket, cl_id job)
{
	const struct cl_terms *terms = cl_job_at(ledger, job)->terms;
	uint64_t *slot;

	if (!bucket->nodes)
		return true;
	slot = cl_map_put(&ledger->accounts->limits.confines,
	                  cl_pair(terms->id, bucket->nodes->id));
	if (!*slot)
		*slot = 1 + keeps_within(ledger, terms->require, bucket);
	return *slot == 2;
}

bool
cl_bucket_uses_node(const cl_ledger *ledger, cl_id bucket, cl_id node)
{
	const uint64_t *uses =
		cl_map_get(&ledger->accounts->limits.node_uses, cl_pair(bucket, node));

	return uses && *uses;
}

/* Jobs that share a node count it once, so an admission cannot know what it will add. */
static cl_sum
node_charge(cl_ledger *ledger, cl_id bucket, const struct cl_hold *hold, int sign)
{
	uint64_t *uses;

	if (hold->node == CL_NONE)
		return 0;
	uses = cl_map_put(&ledger->accounts->limits.node_uses, cl_pair(bucket, hold->node));
	return (sign > 0 ? (*uses)++ : --*uses) == 0 ? CL_UNIT : 0;
}

static void
charge_hours(struct cl_hours *hours, cl_sum amount, struct cl_term term, int sign)
{
	cl_sum product;

	if (!amount)
		return;
	if (term.until == CL_FOREVER || __builtin_mul_overflow(amount, term.until, &product) ||
	    product > CL_PLENTY || product < -CL_PLENTY) {
		hours->endless += sign;
	} else if (term.admission) {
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
cl_bucket_charge(cl_ledger *ledger, struct cl_line *line, const struct cl_hold *hold, bool once,
                 int sign)
{
	cl_id id = line->bucket;
	const struct cl_job *job = cl_job_at(ledger, hold->job);
	struct cl_bucket *bucket = &ledger->accounts->limits.buckets.at[id]->bucket;
	const struct cl_limit *limit = cl_limit_at(ledger, bucket->limit);
	bool admission = hold->node == CL_NONE;
	struct cl_term term = { admission ? job->time_limit : hold->when.end, admission };

	bucket->running += once ? sign : 0;
	for (size_t i = 0; i < limit->max.count; i++) {
		size_t resource = limit->max.at[i].resource;

		bucket->used[i] += sign * (resource == CL_NODES
		                                   ? node_charge(ledger, id, hold, sign)
		                                   : cl_hold_charge(ledger, hold, resource, once));
	}
	if (once && sign > 0)
		line->term = term;
	for (size_t i = 0; i < limit->max_hours.count; i++) {
		size_t resource = limit->max_hours.at[i].resource;

		charge_hours(&bucket->hours[i], cl_hold_charge(ledger, hold, resource, false), term,
		             sign);
		if (once)
			charge_hours(&bucket->hours[i],
			             cl_amount_or(job->size->charges, resource, 0), line->term,
			             sign);
	}
}
