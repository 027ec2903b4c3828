/* Progressive filling: the tenant with the least share sends its next job, until none is left. */
#include "base/json.h"
#include "place/pass.h"
#include "stages/drf/tree.h"
#include "stages/ordering.h"

struct config {
	const char *resources;
	int score; /* an index of cl_scorers, or -1 */
	bool flat;
};

/* A job, at its position in the queue. A gang's first member stands for it. */
struct entry {
	cl_id job;       /* with its followers */
	uint32_t next;   /* the next job or gang of its tenant */
	uint32_t member; /* the next member of its gang */
	bool startable;  /* it is worth trying to place */
};

struct filling {
	const struct cl_run *run;
	struct cl_ordering ordering;
	struct cl_drf_tree tree;
	struct entry *entries;
	cl_id_vec order;
	int64_t starts;
	cl_qty *least; /* by the tree's resources: the smallest request, or 0; NULL with no groups
	                */
};

static void
add_resource(const cl_ledger *ledger, size_t id, cl_drf_resources *resources)
{
	cl_sum total = id < ledger->columns.count ? ledger->columns.at[id].total : 0;

	if (total > 0 && id != CL_PODS)
		CL_PUSH(*resources,
		        (struct cl_drf_resource){ id, total, 1 / (double)total, false });
}

static int
choose_resources(const cl_ledger *ledger, const char *list, cl_drf_resources *resources,
                 struct cl_error *err)
{
	if (!list)
		for (size_t id = 0; id < ledger->columns.count; id++)
			add_resource(ledger, id, resources);
	while (list) {
		size_t size = strcspn(list, ",");
		cl_sym name = cl_model_alias(ledger->model, cl_intern_bytes(list, size));
		cl_id id = cl_resource_find(cl_name(name));

		if (id == CL_NONE || id == CL_PODS || id == CL_NODES)
			return cl_error_set(err,
			                    "--resources: no node offers \"%s\" to be requested",
			                    cl_name(name));
		add_resource(ledger, id, resources);
		list = list[size] ? list + size + 1 : NULL;
	}
	return 0;
}

/* Each gang's members are chained behind the first, which alone is then marked startable. */
static void
chain_gangs(struct filling *filling)
{
	cl_ids jobs = filling->ordering.jobs;
	struct cl_map last = { 0 };

	for (uint32_t i = 0; i < jobs.count; i++) {
		cl_id gang = cl_job_at(filling->run->ledger, jobs.at[i])->gang;
		uint64_t *slot = gang == CL_NONE ? NULL : cl_map_put(&last, gang);

		filling->entries[i] =
			(struct entry){ .member = CL_NONE, .startable = !slot || !*slot };
		if (slot && *slot)
			filling->entries[*slot - 1].member = i;
		if (slot)
			*slot = i + 1;
	}
	cl_map_free(&last);
}

static void
chain_jobs(struct filling *filling)
{
	const cl_ledger *ledger = filling->run->ledger;
	cl_ids jobs = filling->ordering.jobs;
	bool has_gangs = ledger->model->gangs.count > 0;

	if (has_gangs)
		chain_gangs(filling);
	for (uint32_t i = (uint32_t)jobs.count; i-- > 0;) {
		struct entry *entry = &filling->entries[i];

		entry->job = jobs.at[i];
		if (!has_gangs)
			entry->member = CL_NONE;
		else if (!entry->startable)
			continue;
		struct cl_drf_member *leaf =
			cl_drf_leaf(&filling->tree, cl_tenant_of(ledger, jobs.at[i]));
		entry->next = leaf->head;
		entry->startable = cl_may_fit(filling->run->placer, jobs.at[i]);
		leaf->head = i;
		leaf->startable += entry->startable;
	}
}

static void
find_least_requests(struct filling *filling)
{
	const cl_drf_resources *resources = &filling->tree.resources;

	filling->least = cl_calloc(resources->count, sizeof(*filling->least));
	CL_EACH (job, filling->ordering.jobs)
		for (size_t i = 0; i < resources->count; i++) {
			cl_qty amount =
				cl_task_amount(cl_job_at(filling->run->ledger, *job)->request,
			                       resources->at[i].id);

			if (amount && (!filling->least[i] || amount < filling->least[i]))
				filling->least[i] = amount;
		}
}

/* A resource is exhausted when no waiting task could have what is left. True if one now is. */
static bool
find_exhausted(struct filling *filling)
{
	bool changed = false;

	for (size_t i = 0; filling->least && i < filling->tree.resources.count; i++) {
		struct cl_drf_resource *resource = &filling->tree.resources.at[i];
		cl_sum left = filling->run->ledger->columns.at[resource->id].total_free;

		if (!resource->exhausted && left < CL_MAX(filling->least[i], 1))
			changed = resource->exhausted = true;
	}
	return changed;
}

static void
give_up(struct filling *filling, struct cl_drf_member *leaf)
{
	for (uint32_t i = leaf->head; leaf->startable && i != CL_NONE;
	     i = filling->entries[i].next) {
		struct entry *entry = &filling->entries[i];
		cl_id job = entry->job;
		bool blocked = leaf->is_held_up &&
		               cl_job_at(filling->run->ledger, job)->state == CL_QUEUED;

		if (entry->startable && (blocked || !cl_may_fit(filling->run->placer, job))) {
			entry->startable = false;
			leaf->startable--;
		}
	}
}

static void
note_share(const struct filling *filling, const struct cl_drf_member *leaf)
{
	for (uint32_t i = leaf->head; i != CL_NONE; i = filling->entries[i].member)
		cl_drf_write_share(
			cl_note(filling->run->notes, CL_NOTED_JOB, filling->ordering.jobs.at[i]),
			&filling->tree.resources, cl_usage_row(filling->tree.usage, leaf->tenant));
}

static void
note_starts(struct filling *filling, size_t first)
{
	for (size_t i = first; i < filling->order.count; i++) {
		bool starts = cl_is_placed(cl_job_at(filling->run->ledger, filling->order.at[i]));

		cl_json_bool(cl_note(filling->run->notes, CL_NOTED_JOB, filling->order.at[i]),
		             "starts", starts);
		filling->starts += starts;
	}
}

/* Ranks the leaf's next job or gang. */
static inline void
rank_head(struct filling *filling, struct cl_drf_member *leaf)
{
	const struct entry *entry = &filling->entries[leaf->head];

	for (uint32_t i = leaf->head; i != CL_NONE; i = filling->entries[i].member)
		CL_PUSH(filling->order, filling->entries[i].job);
	leaf->startable -= entry->startable;
	leaf->head = entry->next;
}

static bool
charged_others(const struct filling *filling, const struct cl_drf_member *leaf, size_t first)
{
	for (size_t i = first + 1; i < filling->order.count; i++)
		if (cl_tenant_of(filling->run->ledger, filling->order.at[i]) != leaf->tenant)
			return true;
	return false;
}

static void
try_job(struct filling *filling, struct cl_drf_member *leaf)
{
	cl_id job = filling->entries[leaf->head].job;
	size_t first = filling->order.count;

	if (filling->run->notes)
		note_share(filling, leaf);
	bool starts = filling->entries[leaf->head].startable &&
	              cl_may_be_placed(filling->run->placer, job) &&
	              cl_ordering_place(&filling->ordering, job) == CL_YES;
	if (starts && cl_has_followers(filling->run->ledger, job)) {
		CL_PUSH(filling->order, job);
		filling->entries[leaf->head].job = cl_next_alike(filling->run->ledger, job);
	} else {
		rank_head(filling, leaf);
	}
	if (filling->run->notes)
		note_starts(filling, first);
	if (leaf->startable && !leaf->is_held_up &&
	    cl_blocks_its_tenant(filling->run->placer, job)) {
		leaf->is_held_up = true;
		give_up(filling, leaf);
	}
	if (starts && find_exhausted(filling)) {
		for (size_t i = 0; i < filling->tree.leaf_count; i++)
			give_up(filling, &filling->tree.leaves[i]);
		cl_drf_measure(&filling->tree);
	} else if (starts && charged_others(filling, leaf, first)) {
		cl_drf_measure(&filling->tree);
	} else {
		cl_drf_served(&filling->tree, leaf);
	}
}

static void
fill(struct filling *filling)
{
	struct cl_drf_member *leaf;

	chain_jobs(filling);
	if (filling->tree.groups.count > 1)
		find_least_requests(filling);
	find_exhausted(filling);
	cl_drf_measure(&filling->tree);
	while ((leaf = cl_drf_next(&filling->tree))) {
		/* Usual in a replay: this tenant can start nothing, so its share is final. */
		if (!leaf->startable && !filling->run->notes &&
		    cl_drf_leads(&filling->tree, leaf)) {
			while (leaf->head != CL_NONE)
				rank_head(filling, leaf);
			cl_drf_served(&filling->tree, leaf);
		} else {
			try_job(filling, leaf);
		}
	}
}

static void
fill_and_note(struct filling *filling)
{
	struct cl_notes *notes = filling->run->notes;
	struct cl_usage before = cl_drf_snapshot(&filling->tree);

	fill(filling);
	cl_json_integer(&notes->totals, "would_start", filling->starts);
	cl_drf_note_tenants(&filling->tree, &before, notes);
	free(before.at);
}

static int
run_drf(const struct cl_run *run, const void *options, struct cl_error *err)
{
	const struct config *config = options;
	struct filling filling = { .run = run };
	cl_drf_resources resources = { 0 };

	if (choose_resources(run->ledger, config->resources, &resources, err) < 0) {
		free(resources.at);
		return -1;
	}
	cl_ordering_open(&filling.ordering, run);
	filling.ordering.scorer = config->score < 0 ? NULL : cl_scorers[config->score];
	cl_ids jobs = filling.ordering.jobs;
	if (!run->notes && (jobs.count < 2 || !run->ledger->model->tenants.count) &&
	    !run->ledger->model->gangs.count) {
		free(resources.at);
		cl_ordering_close(&filling.ordering, jobs);
		return 0;
	}
	cl_drf_tree_open(&filling.tree, run->ledger, resources, config->flat);
	filling.entries = cl_resize(NULL, jobs.count, sizeof(*filling.entries));
	CL_RESERVE(filling.order, jobs.count);
	cl_mark trial = cl_trial(run->ledger);
	(run->notes ? fill_and_note : fill)(&filling);
	cl_rollback(run->ledger, trial);
	cl_ordering_close(&filling.ordering, CL_IDS(filling.order));
	cl_drf_tree_close(&filling.tree);
	CL_FREE_ALL(filling.entries, filling.order.at, filling.least);
	return 0;
}

static const struct cl_option options[] = {
	CL_OPT(TEXT, "resources", config, resources, "NAME,...",
	       "count shares of only these resources"),
	CL_OPT_FLAG("flat", config, flat, "compare all tenants directly, whatever their parents"),
	CL_OPT(CHOICE, "score", config, score, "NAME",
	       "choose nodes as clpack does with this score", .choice = cl_scorer_name),
	{ 0 },
};

static unsigned
minds(const void *given, const struct cl_model *model)
{
	const struct config *config = given;

	if (cl_score_reads_workload(config->score))
		return CL_MINDS_EVERY_JOB;
	return !config->flat && CL_ANY(tenant, model->tenants, tenant->parent != CL_NONE)
	               ? CL_MINDS_SLEEPERS
	               : CL_MINDS_SURPLUS;
}

const struct cl_stage cl_drf_stage = {
	.name = "cldrf",
	.purpose = "order the queue by dominant resource fairness",
	.options = options,
	.defaults = &(const struct config){ .score = -1 },
	.config_size = sizeof(struct config),
	.run = run_drf,
	.minds = minds,
};
