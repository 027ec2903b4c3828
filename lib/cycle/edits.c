#include "cycle/edits.h"

#include <string.h>

#include "cycle/view.h"
#include "ledger/accounts.h"
#include "ledger/life.h"
#include "ledger/queue.h"
#include "stream/kinds.h"

enum right {
	FIXED,
	FREE,
	UNSTATED, /* only where the input says nothing */
	ELSEWHERE /* a decision, or a key that is compared by hand */
};

static const struct {
	enum cl_kind kind;
	enum right right;
	const char *keys; /* each between spaces */
} rights[] = {
	{ CL_KIND_JOB, FREE, " priority prefer prefer_within deadline bypassed time_limit " },
	{ CL_KIND_JOB, UNSTATED,
	  " labels hold not_before require near apart spread within max_per_node exclusive "
	  "preempts " },
	{ CL_KIND_JOB, ELSEWHERE,
	  " state flavor rank placement node start end reason blockers plan evictions gang after "
	  "duration observed " },
	{ CL_KIND_NODE, UNSTATED, " labels taints unschedulable " },
	{ CL_KIND_TENANT, FREE, " weight preempt history history_at " },
	{ CL_KIND_TENANT, UNSTATED, " quota borrow lend fifo " },
	{ CL_KIND_TENANT, ELSEWHERE, " parent " },
	{ CL_KIND_CLUSTER, ELSEWHERE, " now " },
};

struct review {
	cl_ledger *ledger;
	const struct cl_model *answer;
	struct cl_map *authored;
	struct cl_error *err;
	/* The record in hand, as the ledger and the answer have it. */
	enum cl_kind kind;
	cl_sym name;
	const void *ours, *theirs;
};

static enum right
right_to(enum cl_kind kind, const char *key)
{
	for (size_t i = 0; i < CL_COUNT(rights); i++)
		for (const char *at = rights[i].keys; kind == rights[i].kind && at[1];
		     at = strchr(at + 1, ' '))
			if (cl_starts_with(at + 1, key) && at[1 + strlen(key)] == ' ')
				return rights[i].right;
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
	struct cl_text path = { 0 };
	uint64_t slot;

	cl_text_printf(&path, "%s.%s.%s", cl_kind_name(review->kind), key, cl_name(label));
	slot = cl_pair(review->name, cl_intern(path.at));
	cl_text_free(&path);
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
		enum right right = changed & 1 ? right_to(review->kind, key->name) : ELSEWHERE;

		if (right == FIXED)
			return refuse(review, key->name, CL_NOT_POLICY);
		if (right == UNSTATED && !claim_key(review, key))
			return refuse(review, key->name,
			              "a policy may set that only where the input does not");
		edits += right != ELSEWHERE;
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
changed_past(const struct review *review, const struct cl_job *job, const struct cl_job *twin)
{
	const struct cl_model *model = review->ledger->model;

	if (name_at(model, CL_KIND_GANG, job->gang) !=
	    name_at(review->answer, CL_KIND_GANG, twin->gang))
		return "gang";
	if (!cl_view_keeps_dependencies(model, job, twin))
		return "after";
	if (twin->rare->observed)
		return "observed";
	if (twin->rare->evictions.count < job->rare->evictions.count)
		return "evictions";
	if (twin->start != job->start &&
	    (!cl_is_waiting(job) || cl_is_waiting(twin) || twin->start != review->ledger->now))
		return "start";
	if (twin->end != job->end && twin->state == job->state)
		return "end";
	return twin->time_limit != job->time_limit && !cl_is_waiting(job) ? "time_limit" : NULL;
}

/* A job's shape may change only while it has no hold, so its holds are put back afterwards. */
static void
edit_job(cl_ledger *ledger, cl_id id, const struct cl_job *twin)
{
	CL_VEC(struct cl_hold) holds = { 0 };
	struct cl_job *job;

	if (cl_job_at(ledger, id)->time_limit != twin->time_limit)
		cl_drop_plan(ledger, id);
	CL_EACH_JOB_HOLD (hold, ledger, id)
		CL_PUSH(holds, *hold);
	cl_release_job(ledger, id, true);
	cl_release_job(ledger, id, false);
	job = cl_edit_job(ledger, id);
	job->terms = twin->terms;
	job->owner = twin->owner;
	job->traits = twin->traits;
	job->priority = twin->priority;
	job->time_limit = twin->time_limit;
	job->hold = twin->hold;
	cl_edit_rare(ledger, id)->deadline = twin->rare->deadline;
	cl_edit_rare(ledger, id)->not_before = twin->rare->not_before;
	cl_edit_rare(ledger, id)->bypassed = twin->rare->bypassed;
	cl_accounts_job(ledger, id);
	cl_queue_changed(ledger, id);
	while (holds.count)
		cl_take(ledger, &holds.at[--holds.count]);
	CL_VEC_FREE(holds);
}

static int
adopt_job(const struct review *review, cl_id id)
{
	const char *key = changed_past(review, review->ours, review->theirs);
	int edits = key ? refuse(review, key, CL_NOT_POLICY) : review_keys(review);

	if (edits > 0)
		edit_job(review->ledger, id, review->theirs);
	return edits;
}

static int
adopt_node(const struct review *review, cl_id id)
{
	const struct cl_node *twin = review->theirs;
	struct cl_node node = *cl_node_at(review->ledger, id);
	int edits = node.removed || twin->removed ? 0 : review_keys(review);

	node.labels = twin->labels;
	node.taints = twin->taints;
	node.unschedulable = twin->unschedulable;
	if (edits > 0)
		cl_set_node(review->ledger, id, &node);
	return edits;
}

static int
adopt_tenant(const struct review *review, cl_id id)
{
	const struct cl_tenant *twin = review->theirs;
	struct cl_tenant tenant = *cl_tenant_at(review->ledger, id);
	int edits;

	if (name_at(review->ledger->model, CL_KIND_TENANT, tenant.parent) !=
	    name_at(review->answer, CL_KIND_TENANT, twin->parent))
		return refuse(review, "parent", CL_NOT_POLICY);
	if ((edits = review_keys(review)) <= 0)
		return edits;
	tenant.weight = twin->weight;
	tenant.quota = twin->quota;
	tenant.within = twin->within;
	tenant.reclaim = twin->reclaim;
	tenant.fair = twin->fair;
	tenant.fifo = twin->fifo;
	tenant.history = twin->history;
	tenant.history_at = twin->history_at;
	cl_set_tenant(review->ledger, id, &tenant);
	return edits;
}

/* New nodes are decisions, and the view has seen to it that the jobs are the same ones. */
static int
adopt_record(struct review *review, enum cl_kind kind, cl_id twin)
{
	cl_sym name = name_at(review->answer, kind, twin);
	cl_id id =
		kind == CL_KIND_EVENT ? CL_NONE : cl_model_find(review->ledger->model, kind, name);

	if (id == CL_NONE)
		return kind == CL_KIND_NODE
		               ? 0
		               : cl_error_set(review->err, "%s %s was not in its input",
		                              cl_kind_name(kind), cl_name(name));
	review->kind = kind;
	review->name = name;
	review->ours = cl_model_record(review->ledger->model, kind, id);
	review->theirs = cl_model_record(review->answer, kind, twin);
	if (kind == CL_KIND_JOB)
		return adopt_job(review, id);
	if (kind == CL_KIND_NODE)
		return adopt_node(review, id);
	return kind == CL_KIND_TENANT ? adopt_tenant(review, id) : review_keys(review);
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
		    cl_model_find(review->answer, kind, name_at(model, kind, id)) == CL_NONE)
			return cl_error_set(review->err,
			                    "%s %s is missing; a filter writes back every record",
			                    cl_kind_name(kind), cl_name(name_at(model, kind, id)));
	return 0;
}

int
cl_adopt_edits(cl_ledger *ledger, const struct cl_model *answer, struct cl_map *authored,
               struct cl_error *err)
{
	struct review review = { .ledger = ledger,
		                 .answer = answer,
		                 .authored = authored,
		                 .err = err,
		                 .kind = CL_KIND_CLUSTER,
		                 .ours = &ledger->model->cluster,
		                 .theirs = &answer->cluster };
	bool final = !ledger->trials;

	if (final && answer->cluster.now != CL_UNSET && answer->cluster.now != ledger->now)
		return refuse(&review, "now", CL_NOT_POLICY);
	if (final && review_keys(&review) < 0)
		return -1;
	for (enum cl_kind kind = CL_KIND_NODE; kind < CL_KIND_SUMMARY; kind++) {
		if (final && check_none_missing(&review, kind) < 0)
			return -1;
		for (cl_id twin = 0; twin < cl_model_count(answer, kind); twin++)
			if (adopt_record(&review, kind, twin) < 0 && final)
				return -1;
	}
	return 0;
}
