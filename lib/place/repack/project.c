#include "place/repack/project.h"

#include <string.h>

#include "ledger/devices.h"
#include "ledger/tally.h"
#include "ledger/timeline.h"
#include "place/repack/measures.h"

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
	 CL_RULE_BIT(CL_RULE_RESERVATION))

/* A resource; a count of the tasks of one size that the devices take, or of one job; or a measure.
 */
struct dimension {
	cl_id resource;
	const struct cl_size *size;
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
	cl_id_vec pinned; /* berths */
	uint64_t *nodes;
};

static const struct cl_job *
job_of(const struct cl_projection *projection, cl_id berth)
{
	return cl_job_at(cl_placer_ledger(projection->repack->placer),
	                 projection->layout->berths.at[berth].job);
}

static bool
shuns(cl_ledger *ledger, const struct cl_job *job, const struct cl_job *other)
{
	CL_EACH (term, job->terms->apart)
		if (!term->weight && cl_selects_running(term->match, other) &&
		    cl_domains_of(ledger, term->by)->labelled == ledger->census.present)
			return true;
	return false;
}

static bool
share_a_port(const struct cl_terms *first, const struct cl_terms *second)
{
	CL_EACH (a, first->ports)
		CL_EACH (b, second->ports)
			if (a->number == b->number && a->protocol == b->protocol &&
			    (!a->address || !b->address || a->address == b->address))
				return true;
	return false;
}

static bool
clash(void *context, const struct cl_item *first, const struct cl_item *second)
{
	const struct cl_projection *projection = context;
	cl_ledger *ledger = cl_placer_ledger(projection->repack->placer);
	const struct cl_job *a = job_of(projection, first->owner),
			    *b = job_of(projection, second->owner);

	if (a == b ? a->terms->max_per_node == 1
	           : cl_shuts_out(a->terms, b->terms->exclusive) && !b->terms->daemon)
		return true;
	return share_a_port(a->terms, b->terms) || shuns(ledger, a, b) || shuns(ledger, b, a);
}

static bool
is_touchy(const struct cl_job *job)
{
	return job->terms->exclusive || job->terms->ports.count ||
	       cl_any_required(job->terms->apart) ||
	       (job->terms->max_per_node == 1 && job->tasks > 1);
}

static void
add_tie(struct builder *builder, const struct cl_selector *match, cl_sym key)
{
	const uint64_t parts[] = { (uintptr_t)match, key };

	if (!(*cl_map_put(&builder->seen, (uintptr_t)cl_share(parts, sizeof(parts))))++)
		CL_PUSH(builder->ties, (struct tie){ match, key });
}

static void
add_ties(struct builder *builder, const struct cl_terms *terms)
{
	CL_EACH (term, terms->near)
		if (!term->weight)
			add_tie(builder, term->match, term->by);
	CL_EACH (term, terms->spread)
		if (!term->soft)
			add_tie(builder, term->match, term->by);
	CL_EACH (term, terms->apart)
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
leash(struct builder *builder, const struct cl_job *job, cl_id node)
{
	const struct cl_terms *terms = job->terms;
	cl_sym of_gang =
		job->gang == CL_NONE ? 0 : builder->ledger->model->gangs.at[job->gang].within;
	bool loose = (!terms->within || keep_in_domain(builder, terms->within, node)) &&
	             (!of_gang || keep_in_domain(builder, of_gang, node));

	CL_EACH (term, terms->near)
		loose &= term->weight || keep_in_domain(builder, term->by, node);
	CL_EACH (term, terms->spread)
		loose &= term->soft || keep_in_domain(builder, term->by, node);
	CL_EACH (term, terms->apart)
		loose &= term->weight || cl_domains_of(builder->ledger, term->by)->single ||
		         keep_in_domain(builder, term->by, node);
	CL_EACH (tie, builder->ties)
		loose = loose && (!cl_selects_running(tie->match, job) ||
		                  keep_in_domain(builder, tie->key, node));
	return loose;
}

static const struct cl_node_set *
allowed_for(struct builder *builder, const struct cl_berth *berth)
{
	const struct cl_repack *repack = builder->projection->repack;
	cl_ledger *ledger = builder->ledger;
	cl_mark mark = cl_trial(ledger);
	cl_rule_set lasting = LASTING_RULES;
	struct cl_ask ask;

	cl_edit_job(ledger, berth->job)->flavor = berth->flavor;
	cl_ask_open(&ask, ledger, berth->job, cl_window_now(ledger, berth->job),
	            builder->relaxed ? CL_RULE_BIT(CL_RULE_FLAVOR) : 0);
	memcpy(builder->nodes, ask.allowed->bits, ledger->words * sizeof(uint64_t));
	if (cl_device_use(ask.job->size) > CL_WHOLE_DEVICES) {
		cl_drop_full_devices(ledger, ask.job->size, builder->nodes);
		lasting &= ~CL_RULE_BIT(CL_RULE_DEVICES); /* too slow for each job on each node */
	}
	cl_narrow(&ask, ask.rules & lasting, builder->nodes);
	if (repack->late && cl_bit(repack->prompt, berth->job))
		cl_bits_remove(builder->nodes, repack->late, ledger->words);
	/* A running job may stay where it could not start. */
	CL_EACH_SPOT (spot, builder->projection->layout, berth)
		cl_bit_set(builder->nodes, spot->node);
	builder->projection->plain &=
		!(ask.rules & ~PLAIN_RULES) && cl_device_use(ask.job->size) <= CL_WHOLE_DEVICES;
	cl_rollback(ledger, mark);
	return cl_node_set_share(ledger, builder->nodes);
}

static void
add_dimension(struct builder *builder, struct dimension added)
{
	CL_EACH (dim, builder->dims)
		if (dim->resource == added.resource && dim->size == added.size &&
		    dim->job == added.job && dim->measure == added.measure)
			return;
	if (added.resource != CL_NONE || added.measure || builder->counted++ < MOST_COUNTED)
		CL_PUSH(builder->dims, added);
}

static void
add_dimensions(struct builder *builder, cl_id id)
{
	const struct cl_job *job = cl_job_at(builder->ledger, id);
	cl_needs needs = cl_needs_of(builder->ledger, job->size);

	CL_EACH (need, needs)
		add_dimension(builder,
		              (struct dimension){ (cl_id)need->resource, NULL, CL_NONE, 0 });
	for (enum cl_measure_of_devices each = CL_DEVICE_BYTES; each <= CL_MIG_SLICES; each++)
		if (cl_measure_task(job->size, each, &builder->models))
			add_dimension(builder, (struct dimension){ CL_NONE, NULL, CL_NONE, each });
	if (cl_device_use(job->size) > CL_WHOLE_DEVICES || job->size->device_within ||
	    job->size->device_memory)
		add_dimension(builder, (struct dimension){ CL_NONE, job->size, CL_NONE, 0 });
	if (job->terms->max_per_node > 1 && job->tasks > job->terms->max_per_node)
		add_dimension(builder, (struct dimension){ CL_NONE, NULL, id, 0 });
}

/* Returns false if its tasks are to stay where they are. */
static bool
add_items(struct builder *builder, cl_id index)
{
	const struct cl_layout *layout = builder->projection->layout;
	const struct cl_berth *berth = &layout->berths.at[index];
	const struct cl_job *job = cl_job_at(builder->ledger, berth->job);
	struct cl_bins *problem = &builder->projection->problem;
	int64_t tasks = cl_berth_tasks(layout, berth);

	if ((int64_t)problem->items.count + tasks > MOST_ITEMS ||
	    (!builder->relaxed && tasks > 1 && job->size->node_requests.count))
		return false;
	const struct cl_node_set *allowed = allowed_for(builder, berth);
	struct cl_item item = { allowed->bits, CL_NONE, index, is_touchy(job) };

	if (!berth->count)
		CL_PUSH(problem->items, item);
	CL_EACH_SPOT (spot, layout, berth) {
		if (!builder->relaxed) {
			memcpy(builder->nodes, allowed->bits,
			       builder->ledger->words * sizeof(uint64_t));
			if (!leash(builder, job, spot->node))
				memset(builder->nodes, 0,
				       builder->ledger->words * sizeof(uint64_t));
			cl_bit_set(builder->nodes, spot->node);
			item.allowed = cl_node_set_share(builder->ledger, builder->nodes)->bits;
		}
		item.bin = spot->node;
		for (int32_t task = 0; task < spot->tasks; task++)
			CL_PUSH(problem->items, item);
	}
	add_dimensions(builder, berth->job);
	return true;
}

static cl_qty
size_in(const struct builder *builder, const struct dimension *dim, cl_id index)
{
	const struct cl_berth *berth = &builder->projection->layout->berths.at[index];
	const struct cl_job *job = cl_job_at(builder->ledger, berth->job);
	cl_needs needs = cl_needs_of(builder->ledger, job->size);
	bool alone =
		!berth->count || (berth->count == 1 &&
	                          builder->projection->layout->spots.at[berth->first].tasks == 1);

	if (dim->measure)
		return cl_measure_task(job->size, dim->measure, &builder->models);
	CL_EACH (need, needs)
		if (need->resource == dim->resource)
			return need->per_task + (alone ? need->per_node : 0);
	return dim->size == job->size || dim->job == berth->job;
}

static cl_qty
room_in(const struct builder *builder, const struct dimension *dim, cl_id node)
{
	cl_ledger *ledger = builder->ledger;
	struct cl_window window = { { ledger->now, builder->relaxed ? ledger->now : CL_FOREVER },
		                    false };
	struct cl_node_devices view;

	if (dim->job != CL_NONE)
		return cl_job_at(ledger, dim->job)->terms->max_per_node;
	if (dim->measure) {
		cl_node_devices(ledger, node, CL_NONE, &window, &view);
		return cl_measure_room(ledger, &view, dim->measure);
	}
	if (!dim->size)
		return cl_least_free(ledger, node, dim->resource, window);
	cl_node_devices(ledger, node, dim->size->device_resource, &window, &view);
	return cl_device_room(ledger, &view, dim->size);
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
	cl_qty *rooms = cl_alloc(2 * problem->bins.count + 1, sizeof(*rooms)), unit = 0, most = 0;
	int64_t *loads = rooms + problem->bins.count;
	cl_sum total = 0;

	CL_EACH (item, problem->items) {
		cl_qty size = size_in(builder, dim, item->owner);

		unit = cl_common_divisor(size, unit);
		total += size;
		most = CL_MAX(most, size);
	}
	for (cl_id node = 0; node < problem->bins.count; node++) {
		cl_qty room =
			problem->bins.at[node].cost == CL_UNSET ? 0 : room_in(builder, dim, node);

		rooms[node] = (cl_qty)CL_MIN(CL_MAX(room, 0), total);
		most = CL_MAX(most, rooms[node]);
	}
	unit = CL_MAX(unit, 1);
	unit *= most / unit / CL_LARGEST_SIZE + 1;
	for (size_t i = 0; i < problem->items.count; i++) {
		cl_qty size = size_in(builder, dim, problem->items.at[i].owner);

		size = size / unit + (!builder->relaxed && size % unit);
		problem->sizes[i * problem->dims + index] = (int32_t)size;
		if (!builder->relaxed && problem->items.at[i].bin != CL_NONE)
			loads[problem->items.at[i].bin] += size;
	}
	for (cl_id node = 0; node < problem->bins.count; node++)
		problem->capacities[node * problem->dims + index] =
			(int32_t)CL_MAX(rooms[node] / unit, loads[node]);
	free(rooms);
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

/* Holds the room of a job that has no items. */
static void
pin(struct builder *builder, const struct cl_berth *berth)
{
	struct cl_hold hold = { .job = berth->job,
		                .when = cl_window_now(builder->ledger, berth->job).span };

	CL_EACH_SPOT (spot, builder->projection->layout, berth) {
		hold = cl_hold_of_spot(hold, spot);
		cl_take(builder->ledger, &hold);
	}
}

void
cl_project(struct cl_projection *projection, const struct cl_repack *repack,
           const struct cl_layout *layout, enum cl_projecting how)
{
	cl_ledger *ledger = cl_placer_ledger(repack->placer);
	struct builder builder = { .projection = projection,
		                   .ledger = ledger,
		                   .relaxed = how == CL_RELAXED,
		                   .models = cl_mig_models_in_use(ledger),
		                   .nodes = cl_no_nodes(ledger) };
	struct cl_bins *problem = &projection->problem;
	cl_mark mark = cl_trial(ledger);

	*projection = (struct cl_projection){ .repack = repack, .layout = layout, .plain = true };
	*problem = (struct cl_bins){ .pools = { repack->pools.at, repack->pools.count },
		                     .clash = clash,
		                     .context = projection };
	cl_take_census(ledger);
	CL_EACH (berth, layout->berths)
		add_ties(&builder, cl_job_at(ledger, berth->job)->terms);
	for (cl_id i = 0; i < layout->berths.count; i++)
		if (!add_items(&builder, i) && !builder.relaxed)
			CL_PUSH(builder.pinned, i);
	CL_EACH (index, builder.pinned)
		pin(&builder, &layout->berths.at[*index]);
	add_bins(&builder);
	problem->dims = builder.dims.count;
	problem->sizes = cl_alloc(problem->items.count * problem->dims + 1, sizeof(int32_t));
	problem->capacities = cl_alloc(problem->bins.count * problem->dims + 1, sizeof(int32_t));
	for (size_t dim = 0; dim < problem->dims; dim++)
		fill_dimension(&builder, dim);
	cl_bins_classify(problem);
	cl_rollback(ledger, mark);
	cl_map_free(&builder.seen);
	free(builder.models.at);
	free(builder.dims.at);
	free(builder.ties.at);
	free(builder.pinned.at);
	free(builder.nodes);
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
cl_unproject(const struct cl_projection *projection, const cl_id *bins, struct cl_layout *layout)
{
	const struct cl_bins *problem = &projection->problem;
	uint64_t *changed = changed_nodes(projection, bins);
	size_t next = 0;

	cl_layout_cut(layout, 0);
	for (size_t index = 0; index < projection->layout->berths.count; index++) {
		size_t first = next;
		bool same = true;

		for (; next < problem->items.count && problem->items.at[next].owner == index;
		     next++)
			same &= bins[next] == CL_NONE || !cl_bit(changed, bins[next]);
		cl_layout_copy(layout, projection->layout, &projection->layout->berths.at[index]);
		if (same)
			continue;
		layout->spots.count = layout->berths.at[index].first;
		layout->berths.at[index].count = next - first;
		for (size_t item = first; item < next; item++)
			CL_PUSH(layout->spots, (struct cl_spot){ bins[item], 1, 0, CL_UNSET, -1 });
	}
	free(changed);
}
