/* What an outside command changed besides its decisions. Each such edit lasts, or is an error. */
#include "cycle/view.h"
#include "ledger/accounts.h"
#include "ledger/life.h"
#include "stream/kinds.h"

enum permission {
	FIXED,
	FREE,
	UNSTATED, /* only where the input says nothing */
	ELSEWHERE /* a decision, or a key that is compared by hand */
};

static const struct {
	enum cl_kind kind;
	enum permission permission;
	const char *keys; /* each between spaces */
} rights[] = {
	{ CL_KIND_JOB, FREE,
	  " priority prefer prefer_within deadline bypassed time_limit estimate " },
	{ CL_KIND_JOB, UNSTATED,
	  " labels hold not_before require near apart spread within max_per_node exclusive "
	  "preempts " },
	{ CL_KIND_JOB, ELSEWHERE,
	  " state flavor rank placement node start end reason blockers scheduler_reason plan "
	  "evictions gang after workload "
	  "duration observed " },
	{ CL_KIND_NODE, UNSTATED, " labels taints unschedulable " },
	{ CL_KIND_TENANT, FREE, " weight preempt history history_at " },
	{ CL_KIND_TENANT, UNSTATED, " quota borrow lend fifo " },
	{ CL_KIND_TENANT, ELSEWHERE, " parent " },
	{ CL_KIND_CLUSTER, ELSEWHERE, " now " },
};

struct review {
	cl_ledger *ledger;
	const struct cl_model *proposal;
	struct cl_map *authored;
	struct cl_error *err;
	/* The record in hand, as the ledger and the proposal have it. */
	enum cl_kind kind;
	cl_sym name;
	const void *ours, *theirs;
};

static enum permission
right_to(enum cl_kind kind, const char *key)
{
	for (size_t i = 0; i < CL_COUNT(rights); i++)
		for (const char *at = rights[i].keys; kind == rights[i].kind && at[1];
		     at = strchr(at + 1, ' '))
			if (cl_starts_with(at + 1, key) && at[1 + strlen(key)] == ' ')
				return rights[i].permission;
	return FIXED;
}

static int
refuse(const struct review *review, const char *key, const char *why)
{
	return cl_error_set(review->err, "%s%s%s: %s: %s", cl_kind_name(review->kind),
	                    review->name ? " " : "", cl_name(review->name), key, why);
}

/* Whether the key, or one label under it, is the policy's. One that is unset becomes so. */
static bool
claim(const struct review *review, const char *key, cl_sym label, bool unset)
{
	cl_sym path = cl_internf("%s.%s.%s", cl_kind_name(review->kind), key, cl_name(label));
	uint64_t slot = cl_pair(review->name, path);

	if (unset && !review->ledger->trials)
		*cl_map_put(review->authored, slot) = true;
	return unset || cl_map_get(review->authored, slot);
}

static cl_labels
labels_of(enum cl_kind kind, const void *record)
{
	return kind == CL_KIND_JOB ? ((const struct cl_job *)record)->owner->labels
	                           : ((const struct cl_node *)record)->labels;
}

static bool
claim_labels(const struct review *review)
{
	cl_labels ours = labels_of(review->kind, review->ours),
		  theirs = labels_of(review->kind, review->theirs);

	CL_EACH (label, ours)
		if (cl_label_value(theirs, label->key) != label->value &&
		    !claim(review, "labels", label->key, false))
			return false;
	CL_EACH (label, theirs)
		if (!cl_label_value(ours, label->key))
			claim(review, "labels", label->key, true);
	return true;
}

static bool
claim_key(const struct review *review, const struct cl_key *key)
{
	struct cl_parts ours = cl_record_parts(review->kind, review->ours),
			blank = cl_blank_parts(review->kind);

	if (!strcmp(key->name, "labels"))
		return claim_labels(review);
	return claim(review, key->name, 0, cl_key_same(key, &ours, &blank));
}

/* Returns how many keys were edited, or -1. */
static int
review_keys(const struct review *review)
{
	const struct cl_key_table *table = cl_kind_table(review->kind);
	struct cl_parts ours = cl_record_parts(review->kind, review->ours),
			theirs = cl_record_parts(review->kind, review->theirs);
	cl_key_set changed = cl_keys_changed(table, &ours, &theirs);
	int edits = 0;

	for (const struct cl_key *key = table->keys; changed; key++, changed >>= 1) {
		enum permission permission =
			changed & 1 ? right_to(review->kind, key->name) : ELSEWHERE;

		/* It follows from the unknown keys, in which a policy may keep its memory. */
		if (!strcmp(key->name, "unmodelled"))
			continue;
		if (permission == FIXED)
			return refuse(review, key->name, CL_NOT_POLICY);
		if (permission == UNSTATED && !claim_key(review, key))
			return refuse(review, key->name,
			              "a policy may set that only where the input does not");
		edits += permission != ELSEWHERE;
	}
	return edits;
}

/* The name of a record that another refers to, or 0. */
static cl_sym
name_at(const struct cl_model *model, enum cl_kind kind, cl_id id)
{
	return id == CL_NONE ? 0 : *(const cl_sym *)cl_model_record(model, kind, id);
}

/* The first key of a job that the tables cannot judge, and that should not have changed. */
static const char *
changed_past(const struct review *review, const struct cl_job *job, const struct cl_job *remote_job)
{
	const struct cl_model *model = review->ledger->model;

	if (name_at(model, CL_KIND_GANG, job->gang) !=
	    name_at(review->proposal, CL_KIND_GANG, remote_job->gang))
		return "gang";
	if (!cl_view_keeps_dependencies(model, job, remote_job))
		return "after";
	if (remote_job->extra->observed)
		return "observed";
	if (remote_job->extra->evictions.count < job->extra->evictions.count)
		return "evictions";
	if (remote_job->start != job->start && (!cl_is_waiting(job) || cl_is_waiting(remote_job) ||
	                                        remote_job->start != review->ledger->now))
		return "start";
	if (remote_job->end != job->end && remote_job->state == job->state)
		return "end";
	if (remote_job->estimate != job->estimate && !cl_is_waiting(job))
		return "estimate";
	return remote_job->time_limit != job->time_limit && !cl_is_waiting(job) ? "time_limit"
	                                                                        : NULL;
}

/* A job's shape may change only while it has no allocation, so its allocations are put back
 * afterwards. */
static void
edit_job(cl_ledger *ledger, cl_id id, const struct cl_job *remote_job)
{
	CL_VEC(struct cl_alloc) allocs = { 0 };

	if (cl_expected_run(cl_job_at(ledger, id)) != cl_expected_run(remote_job) ||
	    cl_job_at(ledger, id)->time_limit != remote_job->time_limit)
		cl_drop_plan(ledger, id);
	CL_EACH_JOB_ALLOC (alloc, ledger, id)
		CL_PUSH(allocs, *alloc);
	cl_release_job(ledger, id, true);
	cl_release_job(ledger, id, false);
	struct cl_job *job = cl_edit_job(ledger, id);
	job->constraints = remote_job->constraints;
	job->owner = remote_job->owner;
	job->lifecycle = remote_job->lifecycle;
	job->priority = remote_job->priority;
	job->time_limit = remote_job->time_limit;
	job->estimate = remote_job->estimate;
	job->hold = remote_job->hold;
	cl_edit_extra(ledger, id)->deadline = remote_job->extra->deadline;
	cl_edit_extra(ledger, id)->not_before = remote_job->extra->not_before;
	cl_edit_extra(ledger, id)->bypassed = remote_job->extra->bypassed;
	cl_accounts_job(ledger, id);
	cl_queue_changed(ledger, id);
	while (allocs.count)
		cl_take(ledger, &allocs.at[--allocs.count]);
	CL_VEC_FREE(allocs);
}

static int
merge_job(const struct review *review, cl_id id)
{
	const char *key = changed_past(review, review->ours, review->theirs);
	int edits = key ? refuse(review, key, CL_NOT_POLICY) : review_keys(review);

	if (edits > 0)
		edit_job(review->ledger, id, review->theirs);
	return edits;
}

static int
merge_node(const struct review *review, cl_id id)
{
	const struct cl_node *remote_job = review->theirs;
	struct cl_node node = *cl_node_at(review->ledger, id);
	int edits = node.removed || remote_job->removed ? 0 : review_keys(review);

	node.labels = remote_job->labels;
	node.taints = remote_job->taints;
	node.unschedulable = remote_job->unschedulable;
	if (edits > 0)
		cl_set_node(review->ledger, id, &node);
	return edits;
}

static int
merge_tenant(const struct review *review, cl_id id)
{
	const struct cl_tenant *remote_job = review->theirs;
	struct cl_tenant tenant = *cl_tenant_at(review->ledger, id);
	int edits;

	if (name_at(review->ledger->model, CL_KIND_TENANT, tenant.parent) !=
	    name_at(review->proposal, CL_KIND_TENANT, remote_job->parent))
		return refuse(review, "parent", CL_NOT_POLICY);
	if ((edits = review_keys(review)) <= 0)
		return edits;
	tenant.weight = remote_job->weight;
	tenant.quota = remote_job->quota;
	tenant.within = remote_job->within;
	tenant.reclaim = remote_job->reclaim;
	tenant.fair = remote_job->fair;
	tenant.fifo = remote_job->fifo;
	tenant.history = remote_job->history;
	tenant.history_at = remote_job->history_at;
	cl_set_tenant(review->ledger, id, &tenant);
	return edits;
}

/* New nodes and their daemons are decisions. The view has seen to it that no other job is new. */
static int
merge_record(struct review *review, enum cl_kind kind, cl_id remote_job)
{
	cl_sym name = name_at(review->proposal, kind, remote_job);
	cl_id id =
		kind == CL_KIND_EVENT ? CL_NONE : cl_model_find(review->ledger->model, kind, name);

	if (kind == CL_KIND_JOB && (id == CL_NONE || cl_job_at(review->ledger, id)->removed) &&
	    cl_is_daemon_beyond(review->proposal, &review->proposal->jobs.at[remote_job],
	                        review->ledger->model))
		return 0;
	if (id == CL_NONE)
		return kind == CL_KIND_NODE
		               ? 0
		               : cl_error_set(review->err, "%s %s was not in its input",
		                              cl_kind_name(kind), cl_name(name));
	review->kind = kind;
	review->name = name;
	review->ours = cl_model_record(review->ledger->model, kind, id);
	review->theirs = cl_model_record(review->proposal, kind, remote_job);
	if (kind == CL_KIND_JOB)
		return merge_job(review, id);
	if (kind == CL_KIND_NODE)
		return merge_node(review, id);
	return kind == CL_KIND_TENANT ? merge_tenant(review, id) : review_keys(review);
}

static bool
may_be_missing(const struct cl_model *model, enum cl_kind kind, cl_id id)
{
	return kind == CL_KIND_TENANT ? model->tenants.at[id].implied
	                              : kind == CL_KIND_GANG && model->gangs.at[id].implied;
}

static int
check_none_missing(const struct review *review, enum cl_kind kind)
{
	const struct cl_model *model = review->ledger->model;

	if (kind == CL_KIND_JOB || kind == CL_KIND_NODE || kind == CL_KIND_EVENT)
		return 0;
	for (cl_id id = 0; id < cl_model_count(model, kind); id++)
		if (!may_be_missing(model, kind, id) &&
		    cl_model_find(review->proposal, kind, name_at(model, kind, id)) == CL_NONE)
			return cl_error_set(review->err,
			                    "%s %s is missing; a filter writes back every record",
			                    cl_kind_name(kind), cl_name(name_at(model, kind, id)));
	return 0;
}

int
cl_merge_edits(cl_ledger *ledger, const struct cl_model *proposal, struct cl_map *authored,
               struct cl_error *err)
{
	struct review review = { .ledger = ledger,
		                 .proposal = proposal,
		                 .authored = authored,
		                 .err = err,
		                 .kind = CL_KIND_CLUSTER,
		                 .ours = &ledger->model->cluster,
		                 .theirs = &proposal->cluster };
	bool final = !ledger->trials;

	if (final && proposal->cluster.now != CL_UNSET && proposal->cluster.now != ledger->now)
		return refuse(&review, "now", CL_NOT_POLICY);
	if (final && review_keys(&review) < 0)
		return -1;
	for (enum cl_kind kind = CL_KIND_NODE; kind < CL_KIND_SUMMARY; kind++) {
		if (final && check_none_missing(&review, kind) < 0)
			return -1;
		for (cl_id remote_job = 0; remote_job < cl_model_count(proposal, kind);
		     remote_job++)
			if (merge_record(&review, kind, remote_job) < 0 && final)
				return -1;
	}
	return 0;
}
