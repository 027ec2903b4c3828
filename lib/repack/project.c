#include "repack/project.h"

#include "ledger/claims.h"

enum { MOST_ITEMS = 200000, MOST_COUNTED = 12 };

/* What the problem expresses in full, or what does not depend on the choice of nodes. */
#define PLAIN_RULES                                                                                \
	(CL_JOB_RULES | CL_STATIC_RULES | CL_RULE_BIT(CL_RULE_RESOURCES) |                         \
	 CL_RULE_BIT(CL_RULE_BOOT) | CL_RULE_BIT(CL_RULE_RESERVATION))
/* A refusal by these stands, whatever else is placed. */
#define LASTING_RULES                                                                              \
	(CL_RULE_BIT(CL_RULE_PORTS) | CL_RULE_BIT(CL_RULE_DEVICES) |                               \
	 CL_RULE_BIT(CL_RULE_EXCLUSIVE) | CL_RULE_BIT(CL_RULE_APART) |                             \
	 CL_RULE_BIT(CL_RULE_OTHERS_APART) | CL_RULE_BIT(CL_RULE_BOOT) |                           \
	 CL_RULE_BIT(CL_RULE_RESERVATION) | CL_RULE_BIT(CL_RULE_CLAIMS) |                          \
	 CL_RULE_BIT(CL_RULE_VOLUMES))

/* A resource; a count of the tasks of one request that the devices take, or of one job; or a
 * measure.
 */
struct dimension {
	cl_id resource;
	const struct cl_request *request;
	cl_id job;
	enum cl_measure_of_devices measure;
};

/* Some job's term depends on which domain of key the matching jobs are in. */
struct tie {
	const struct cl_selector *match;
	cl_sym key;
};

struct builder {
	struct cl_projection *projection;
	cl_ledger *ledger;
	bool relaxed;
	CL_VEC(struct dimension) dims;
	size_t counted;
	CL_VEC(struct tie) ties;
	struct cl_map seen;
	cl_mig_model_vec models;
	cl_id_vec pinned; /* assignments */
	uint64_t *nodes;
};

static const struct cl_job *
job_of(const struct cl_projection *projection, cl_id assignment)
{
	return cl_job_at(cl_placer_ledger(projection->repack->placer),
	                 projection->packing->assignments.at[assignment].job);
}

static bool
shuns(cl_ledger *ledger, const struct cl_job *job, const struct cl_job *other)
{
	CL_EACH (term, job->constraints->apart)
		if (!term->weight && cl_selects_running(term->match, other) &&
		    cl_domains_of(ledger, term->by)->labelled == ledger->node_summary.present)
			return true;
	return false;
}

static bool
share_a_port(const struct cl_constraints *first, const struct cl_constraints *second)
{
	CL_EACH (a, first->ports)
		CL_EACH (b, second->ports)
			if (a->number == b->number && a->protocol == b->protocol &&
			    (!a->address || !b->address || a->address == b->address))
				return true;
	return false;
}

/* If either does not, it can join the other. */
static bool
both_heed(const cl_ledger *ledger, const struct cl_job *a, const struct cl_job *b,
          enum cl_filter_plugin filter)
{
	return cl_profile_runs(cl_profile_of(ledger->model, a), filter) &&
	       cl_profile_runs(cl_profile_of(ledger->model, b), filter);
}

static bool
clash(void *context, const struct cl_item *first, const struct cl_item *second)
{
	const struct cl_projection *projection = context;
	cl_ledger *ledger = cl_placer_ledger(projection->repack->placer);
	const struct cl_job *a = job_of(projection, first->owner),
			    *b = job_of(projection, second->owner);

	if (a == b ? a->constraints->max_per_node == 1
	           : cl_shuts_out(a->constraints, b->constraints->exclusive) &&
	                     !b->constraints->daemon)
		return true;
	return (share_a_port(a->constraints, b->constraints) &&
	        both_heed(ledger, a, b, CL_FILTER_PORTS)) ||
	       ((shuns(ledger, a, b) || shuns(ledger, b, a)) &&
	        both_heed(ledger, a, b, CL_FILTER_POD_AFFINITY));
}

static bool
job_may_clash(const struct cl_job *job)
{
	return job->constraints->exclusive || job->constraints->ports.count ||
	       cl_any_required(job->constraints->apart) ||
	       (job->constraints->max_per_node == 1 && job->tasks > 1);
}

static void
add_tie(struct builder *builder, const struct cl_selector *match, cl_sym key)
{
	const uint64_t parts[] = { (uintptr_t)match, key };

	if (!(*cl_map_put(&builder->seen, (uintptr_t)cl_share(parts, sizeof(parts))))++)
		CL_PUSH(builder->ties, (struct tie){ match, key });
}

static void
add_ties(struct builder *builder, const struct cl_constraints *constraints)
{
	CL_EACH (term, constraints->near)
		if (!term->weight)
			add_tie(builder, term->match, term->by);
	CL_EACH (term, constraints->spread)
		if (!term->soft)
			add_tie(builder, term->match, term->by);
	CL_EACH (term, constraints->apart)
		if (!term->weight && !cl_domains_of(builder->ledger, term->by)->single)
			add_tie(builder, term->match, term->by);
}

/* Narrows builder->nodes to the node's domain, and returns false if that is the node alone. */
static bool
keep_in_domain(struct builder *builder, cl_sym key, cl_id node)
{
	const struct cl_domains *domains = cl_domains_of(builder->ledger, key);
	uint64_t *same = cl_no_nodes(builder->ledger);

	if (domains->of[node] != CL_NONE)
		cl_domain_add(builder->ledger, domains, domains->of[node], same);
	cl_bits_and(builder->nodes, same, builder->ledger->words);
	free(same);
	return !domains->single && domains->of[node] != CL_NONE;
}

/* Narrows builder->nodes to where a task on the node can go without any domain noticing. */
static bool
confine(struct builder *builder, const struct cl_job *job, cl_id node)
{
	const struct cl_constraints *constraints = job->constraints;
	cl_sym of_gang =
		job->gang == CL_NONE ? 0 : builder->ledger->model->gangs.at[job->gang].within;
	bool loose = (!constraints->within || keep_in_domain(builder, constraints->within, node)) &&
	             (!of_gang || keep_in_domain(builder, of_gang, node));

	CL_EACH (term, constraints->near)
		loose &= term->weight || keep_in_domain(builder, term->by, node);
	CL_EACH (term, constraints->spread)
		loose &= term->soft || keep_in_domain(builder, term->by, node);
	CL_EACH (term, constraints->apart)
		loose &= term->weight || cl_domains_of(builder->ledger, term->by)->single ||
		         keep_in_domain(builder, term->by, node);
	CL_EACH (tie, builder->ties)
		loose = loose && (!cl_selects_running(tie->match, job) ||
		                  keep_in_domain(builder, tie->key, node));
	return loose;
}

static const struct cl_node_set *
allowed_for(struct builder *builder, const struct cl_assignment *assignment)
{
	const struct cl_repack *repack = builder->projection->repack;
	cl_ledger *ledger = builder->ledger;
	cl_mark mark = cl_trial(ledger);
	cl_rule_set lasting = LASTING_RULES;
	struct cl_query query;

	cl_edit_job(ledger, assignment->job)->flavor = assignment->flavor;
	cl_query_open(&query, ledger, assignment->job, cl_window_now(ledger, assignment->job),
	              builder->relaxed ? CL_RULE_BIT(CL_RULE_FLAVOR) : 0);
	memcpy(builder->nodes, query.allowed->bits, ledger->words * sizeof(uint64_t));
	if (cl_device_use(query.job->request) > CL_WHOLE_DEVICES) {
		cl_drop_full_devices(ledger, query.job->request, builder->nodes);
		lasting &= ~CL_RULE_BIT(CL_RULE_DEVICES); /* too slow for each job on each node */
	}
	cl_narrow(&query, query.rules & lasting, builder->nodes);
	if (repack->late && cl_bit(repack->prompt, assignment->job))
		cl_bits_remove(builder->nodes, repack->late, ledger->words);
	/* A running job may stay where it could not start. */
	CL_EACH_ENTRY (entry, builder->projection->packing, assignment)
		cl_bit_set(builder->nodes, entry->node);
	builder->projection->plain &= !(query.rules & ~PLAIN_RULES) &&
	                              cl_device_use(query.job->request) <= CL_WHOLE_DEVICES;
	cl_rollback(ledger, mark);
	return cl_node_set_share(ledger, builder->nodes);
}

static void
add_dimension(struct builder *builder, struct dimension added)
{
	CL_EACH (dim, builder->dims)
		if (dim->resource == added.resource && dim->request == added.request &&
		    dim->job == added.job && dim->measure == added.measure)
			return;
	if (added.resource != CL_NONE || added.measure || builder->counted++ < MOST_COUNTED)
		CL_PUSH(builder->dims, added);
}

static void
add_dimensions(struct builder *builder, cl_id id)
{
	const struct cl_job *job = cl_job_at(builder->ledger, id);
	cl_needs needs = cl_needs_of(builder->ledger, job->request);

	CL_EACH (need, needs)
		add_dimension(builder,
		              (struct dimension){ (cl_id)need->resource, NULL, CL_NONE, 0 });
	for (enum cl_measure_of_devices each = CL_DEVICE_BYTES; each <= CL_MIG_SLICES; each++)
		if (cl_measure_task(job->request, each, &builder->models))
			add_dimension(builder, (struct dimension){ CL_NONE, NULL, CL_NONE, each });
	if (cl_device_use(job->request) > CL_WHOLE_DEVICES || job->request->device_within ||
	    job->request->device_memory || CL_ANY(claim, job->request->claims, !claim->shared))
		add_dimension(builder, (struct dimension){ CL_NONE, job->request, CL_NONE, 0 });
	if (job->constraints->max_per_node > 1 && job->tasks > job->constraints->max_per_node)
		add_dimension(builder, (struct dimension){ CL_NONE, NULL, id, 0 });
}

/* Returns false if its tasks are to stay where they are. */
static bool
add_items(struct builder *builder, cl_id index)
{
	const struct cl_packing *packing = builder->projection->packing;
	const struct cl_assignment *assignment = &packing->assignments.at[index];
	const struct cl_job *job = cl_job_at(builder->ledger, assignment->job);
	struct cl_bins *problem = &builder->projection->problem;
	int64_t tasks = cl_assignment_tasks(packing, assignment);

	if ((int64_t)problem->items.count + tasks > MOST_ITEMS ||
	    (!builder->relaxed && tasks > 1 && job->request->node_requests.count))
		return false;
	const struct cl_node_set *allowed = allowed_for(builder, assignment);
	struct cl_item item = { allowed->bits, CL_NONE, index, job_may_clash(job) };

	if (!assignment->count)
		CL_PUSH(problem->items, item);
	CL_EACH_ENTRY (entry, packing, assignment) {
		if (!builder->relaxed) {
			memcpy(builder->nodes, allowed->bits,
			       builder->ledger->words * sizeof(uint64_t));
			if (!confine(builder, job, entry->node))
				memset(builder->nodes, 0,
				       builder->ledger->words * sizeof(uint64_t));
			cl_bit_set(builder->nodes, entry->node);
			item.allowed = cl_node_set_share(builder->ledger, builder->nodes)->bits;
		}
		item.bin = entry->node;
		for (int32_t task = 0; task < entry->tasks; task++)
			CL_PUSH(problem->items, item);
	}
	add_dimensions(builder, assignment->job);
	return true;
}

static cl_qty
size_in(const struct builder *builder, const struct dimension *dim, cl_id index)
{
	const struct cl_assignment *assignment =
		&builder->projection->packing->assignments.at[index];
	const struct cl_job *job = cl_job_at(builder->ledger, assignment->job);
	cl_needs needs = cl_needs_of(builder->ledger, job->request);
	bool alone = !assignment->count ||
	             (assignment->count == 1 &&
	              builder->projection->packing->entries.at[assignment->first].tasks == 1);

	if (dim->measure)
		return cl_measure_task(job->request, dim->measure, &builder->models);
	CL_EACH (need, needs)
		if (need->resource == dim->resource)
			return need->per_task + (alone ? need->per_node : 0);
	return dim->request == job->request || dim->job == assignment->job;
}

static cl_qty
capacity_in(const struct builder *builder, const struct dimension *dim, cl_id node)
{
	cl_ledger *ledger = builder->ledger;
	struct cl_window window = { { ledger->now, builder->relaxed ? ledger->now : CL_FOREVER },
		                    false };
	struct cl_node_devices view;

	if (dim->job != CL_NONE)
		return cl_job_at(ledger, dim->job)->constraints->max_per_node;
	if (dim->measure) {
		cl_node_devices(ledger, node, CL_NONE, &window, &view);
		return cl_measure_free(ledger, &view, dim->measure);
	}
	if (!dim->request)
		return cl_least_free(ledger, node, dim->resource, window);
	int32_t claiming =
		dim->request->claims.count
			? cl_claim_max_tasks(&(struct cl_claimant){ ledger, dim->request, node,
	                                                            &window, NULL },
	                                     NULL)
			: INT32_MAX;

	cl_node_devices(ledger, node, dim->request->device_resource, &window, &view);
	return CL_MIN(claiming, cl_device_max_tasks(ledger, &view, dim->request));
}

/*
 * Amounts are in units of their common divisor. Where those are too fine, sizes are rounded down
 * for a bound and up for a search, whose bins are then widened to hold what they start with.
 */
static void
fill_dimension(struct builder *builder, size_t index)
{
	struct cl_bins *problem = &builder->projection->problem;
	const struct dimension *dim = &builder->dims.at[index];
	cl_qty *capacities = cl_calloc(2 * problem->bins.count + 1, sizeof(*capacities)), group = 0,
	       most = 0;
	int64_t *loads = capacities + problem->bins.count;
	cl_sum total = 0;

	CL_EACH (item, problem->items) {
		cl_qty size = size_in(builder, dim, item->owner);

		group = cl_common_divisor(size, group);
		total += size;
		most = CL_MAX(most, size);
	}
	for (cl_id node = 0; node < problem->bins.count; node++) {
		cl_qty capacity = problem->bins.at[node].cost == CL_UNSET
		                          ? 0
		                          : capacity_in(builder, dim, node);

		capacities[node] = (cl_qty)CL_MIN(CL_MAX(capacity, 0), total);
		most = CL_MAX(most, capacities[node]);
	}
	group = CL_MAX(group, 1);
	group *= most / group / CL_LARGEST_SIZE + 1;
	for (size_t i = 0; i < problem->items.count; i++) {
		cl_qty size = size_in(builder, dim, problem->items.at[i].owner);

		size = size / group + (!builder->relaxed && size % group);
		problem->sizes[i * problem->dims + index] = (int32_t)size;
		if (!builder->relaxed && problem->items.at[i].bin != CL_NONE)
			loads[problem->items.at[i].bin] += size;
	}
	for (cl_id node = 0; node < problem->bins.count; node++)
		problem->capacities[node * problem->dims + index] =
			(int32_t)CL_MAX(capacities[node] / group, loads[node]);
	free(capacities);
}

static void
sink(struct cl_projection *projection, cl_id node)
{
	struct cl_bin *bin = &projection->problem.bins.at[node];

	projection->sunk += CL_MAX(bin->cost, 0);
	bin->cost = CL_MIN(bin->cost, 0);
}

static void
add_bins(struct builder *builder)
{
	struct cl_projection *projection = builder->projection;
	struct cl_bins *problem = &projection->problem;

	for (cl_id node = 0; node < builder->ledger->node_count; node++) {
		CL_PUSH(problem->bins, projection->repack->nodes[node]);
		if (cl_node_is_used(builder->ledger, node))
			sink(projection, node);
	}
	/* A node with a task that can go nowhere else stays in use. */
	CL_EACH (item, problem->items)
		if (!builder->relaxed && item->bin != CL_NONE &&
		    cl_bit_count(item->allowed, builder->ledger->words) == 1)
			sink(projection, item->bin);
}

/* Takes the allocations of a job that has no items. */
static void
pin(struct builder *builder, const struct cl_assignment *assignment)
{
	struct cl_alloc alloc = { .job = assignment->job,
		                  .when = cl_window_now(builder->ledger, assignment->job).span };

	CL_EACH_ENTRY (entry, builder->projection->packing, assignment) {
		alloc = cl_alloc_of_entry(alloc, entry);
		cl_take(builder->ledger, &alloc);
	}
}

void
cl_project(struct cl_projection *projection, const struct cl_repack *repack,
           const struct cl_packing *packing, enum cl_projecting how)
{
	cl_ledger *ledger = cl_placer_ledger(repack->placer);
	struct builder builder = { .projection = projection,
		                   .ledger = ledger,
		                   .relaxed = how == CL_RELAXED,
		                   .models = cl_mig_models_in_use(ledger),
		                   .nodes = cl_no_nodes(ledger) };
	struct cl_bins *problem = &projection->problem;
	cl_mark mark = cl_trial(ledger);

	*projection = (struct cl_projection){ .repack = repack, .packing = packing, .plain = true };
	*problem = (struct cl_bins){ .pools = { repack->pools.at, repack->pools.count },
		                     .clash = clash,
		                     .context = projection };
	cl_summarise_nodes(ledger);
	CL_EACH (assignment, packing->assignments)
		add_ties(&builder, cl_job_at(ledger, assignment->job)->constraints);
	for (cl_id i = 0; i < packing->assignments.count; i++)
		if (!add_items(&builder, i) && !builder.relaxed)
			CL_PUSH(builder.pinned, i);
	CL_EACH (index, builder.pinned)
		pin(&builder, &packing->assignments.at[*index]);
	add_bins(&builder);
	problem->dims = builder.dims.count;
	problem->sizes = cl_calloc(problem->items.count * problem->dims + 1, sizeof(int32_t));
	problem->capacities = cl_calloc(problem->bins.count * problem->dims + 1, sizeof(int32_t));
	for (size_t dim = 0; dim < problem->dims; dim++)
		fill_dimension(&builder, dim);
	cl_bins_classify(problem);
	cl_rollback(ledger, mark);
	cl_map_free(&builder.seen);
	CL_FREE_ALL(builder.models.at, builder.dims.at, builder.ties.at, builder.pinned.at,
	            builder.nodes);
}

/* The nodes that gain a task, where every device is chosen afresh. */
static uint64_t *
changed_nodes(const struct cl_projection *projection, const cl_id *bins)
{
	uint64_t *changed = cl_no_nodes(cl_placer_ledger(projection->repack->placer));

	for (size_t i = 0; i < projection->problem.items.count; i++)
		if (bins[i] != projection->problem.items.at[i].bin)
			cl_bit_set(changed, bins[i]);
	return changed;
}

void
cl_unproject(const struct cl_projection *projection, const cl_id *bins, struct cl_packing *packing)
{
	const struct cl_bins *problem = &projection->problem;
	uint64_t *changed = changed_nodes(projection, bins);
	size_t next = 0;

	cl_packing_cut(packing, 0);
	for (size_t index = 0; index < projection->packing->assignments.count; index++) {
		size_t first = next;
		bool same = true;

		for (; next < problem->items.count && problem->items.at[next].owner == index;
		     next++)
			same &= bins[next] == CL_NONE || !cl_bit(changed, bins[next]);
		cl_packing_copy(packing, projection->packing,
		                &projection->packing->assignments.at[index]);
		if (same)
			continue;
		packing->entries.count = packing->assignments.at[index].first;
		packing->assignments.at[index].count = next - first;
		for (size_t item = first; item < next; item++)
			CL_PUSH(packing->entries,
			        (struct cl_placement_entry){ bins[item], 1, .end = CL_UNSET,
			                                     .slot = -1 });
	}
	free(changed);
}
